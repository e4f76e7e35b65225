//! What a sweep file's settings come to inside a container.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::Machine;
use crate::engine::Engine;
use crate::scripted::ID;
use crate::support::{assert_contains, eventually};

on_both_engines!(
    a_container_has_its_limits_mounts_identity_and_secrets,
    a_snapshot_and_an_entrypoint_serve_a_retry_too
);

fn a_container_has_its_limits_mounts_identity_and_secrets(engine: Engine) {
    let machine = Machine::new(engine);
    // Podman's service for docker clients splits a mount at any comma.
    let data = if machine.engine.program == "podman" { "a,b c" } else { "a b" };
    let data_file = format!("{data}/file");
    let secret = "hunter2 '$x\"\nsecond line";
    let script = r#"exec 2>&-
id -u; id -G; touch "$HOME/a" "$SWEEP_RUN_DIR/a" /volume/a && echo "$HOME"
df -k /dev/shm | awk 'END { print $2 }'
cat "$GOOGLE_APPLICATION_CREDENTIALS" "$DATA/file"
echo x >>"$GOOGLE_APPLICATION_CREDENTIALS" || echo x >>"$DATA/file" || echo read-only
[ "$TOKEN" = "$(cat /project/token)" ] && echo "$TOKEN ${ABSENT-unset}"
await go"#;
    let rest = format!(
        "resources = {{ cpu = 1000, memory = '200Mi', shm = '100Mi' }}\nlabels.team = 'vision'\nenv.DATA = '/{data}'\n\
         identity = {{ user = 'ada', uid = 1234, gid = 56, groups = [78] }}\ndocker.credentials = '~/key.json'\n\
         secrets = {{ TOKEN.file = 'token', ABSENT = {{ env = 'ABSENT', optional = true }} }}\n\
         [[mounts]]\nhost_path = {:?}\npath = '/{data}'\nread_only = true\n[[mounts]]\npvc = 'data'\npath = '/volume'",
        machine.path(data)
    );
    machine.script(script, &rest).write("token", secret).write(&data_file, "data\n");
    let apply = || machine.sweep(&["apply", "sweep.toml", "--launch-id", ID]);
    apply().exits(1).says("there is no file [sandbox]/home/key.json");
    machine.write("../home/key.json", "key\n");
    apply().exits(1).says("has no volume `data`");
    machine.engine.run(&["volume", "create", "--opt=o=uid=1234", "data"]).success();
    for file in ["../home/key.json", &data_file] {
        std::os::unix::fs::chown(machine.path(file), Some(1234), None).unwrap();
    }
    apply().success().says("the containers can read the credentials in [sandbox]/home/key.json");

    machine.await_log("0", "unset");
    let container = &machine.engine.run(&["inspect", &machine.only_container()]).success().json()[0];
    let (limits, labels) = (&container["HostConfig"], &container["Config"]["Labels"]);
    assert_eq!([&limits["Memory"], &limits["MemorySwap"]], [200 << 20, 200 << 20]);
    let cpus = limits["NanoCpus"].as_u64().unwrap() / 1_000_000_000;
    assert!((1..1000).contains(&cpus), "{cpus}");
    assert_eq!([&labels["team"], &labels["launch-id"], &labels["sweep-planner/user"]], ["vision", ID, "ada"]);
    machine.write("go", "").sweep(&["wait", ID]).success();
    assert_eq!(
        machine.logs_of(&["0"]),
        "1234\n56 78\n/home/ada\n102400\nkey\ndata\nread-only\n[secret]\n[secret] unset\n"
    );

    assert_contains(&machine.read("../home/calls"), "--env=TOKEN ");
    let search = machine.program("grep").args(["-rl", "hunter2", "../state", "../home"]).spawn().unwrap();
    assert_eq!(machine.finish(search).exits(1).stdout, "");
    machine.delete();
}

fn a_snapshot_and_an_entrypoint_serve_a_retry_too(engine: Engine) {
    engine.import("localhost/entry:1", &[], &[r#"ENTRYPOINT ["/bin/env", "ENTERED=yes"]"#]);
    let machine = Machine::new(engine);
    let file = format!(
        "image = 'localhost/entry:1'\ncommand = 'sh code.sh'\ncode.from = 'snapshot'\ncontainer.keep_entrypoint = true\n\
         output = '/out'\nmounts = [{{ host_path = {:?}, path = '/out' }}]",
        machine.path("../home")
    );
    let code = "echo $ENTERED >>$SWEEP_RUN_DIR/seen; cat $SWEEP_RUN_DIR/seen; [ $SWEEP_ATTEMPT = 2 ]";
    machine.write("sweep.toml", file).write("code.sh", code).apply_and_wait().exits(3);
    machine.write("code.sh", "exit 9").sweep(&["retry", ID, "--wait"]).success();
    assert_eq!(machine.logs_of(&["0"]), "yes\nyes\n");
    let id = machine.of_runs(ID, "id")[0].as_str().unwrap().to_owned();
    machine.delete();
    assert!(machine.has(&format!("../home/{id}/seen")));
}

#[test]
#[ignore = "needs podman and the docker client"]
fn someone_who_is_not_root_can_delete_what_root_wrote() {
    const NOBODY: u32 = 65_534;
    let machine = Machine::new(Engine::docker());
    machine.script("mkdir $SWEEP_RUN_DIR/.a; touch $SWEEP_RUN_DIR/.a/b; chmod 500 $SWEEP_RUN_DIR/.a", "");
    // The build folder may be closed to others.
    std::fs::copy(env!("CARGO_BIN_EXE_sweep"), machine.path("sweep")).unwrap();
    let hand_over = format!("chown -R {NOBODY} .. \"${{DOCKER_HOST#*//}}\" && chmod o+x \"${{DOCKER_CONFIG%/*}}\"");
    machine.finish(machine.program("sh").args(["-c", &hand_over]).spawn().unwrap()).success();
    let sweep = |args: &[&str]| {
        let mut started = None;
        // Another test's child may still hold the copy open for writing.
        eventually("the copy starts", || {
            started = machine.program("./sweep").uid(NOBODY).gid(NOBODY).args(args).spawn().ok();
            started.is_some()
        });
        machine.finish(started.unwrap()).success()
    };
    sweep(&["apply", "sweep.toml", "--launch-id", ID, "--wait"]);
    let scratch = std::fs::read_dir(machine.path(&format!("../state/docker/{ID}/runs"))).unwrap();
    assert_eq!(scratch.map(|run| run.unwrap().path().join(".a/b").metadata().unwrap().uid()).collect::<Vec<_>>(), [0]);
    assert!(!sweep(&["delete", ID]).stderr.contains("warning"));
    let left = std::fs::read_dir(machine.path("../state/docker")).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!((left.filter(|path| path.is_dir()).count(), machine.engine.containers().len()), (0, 0));
}

#[test]
#[ignore = "needs podman"]
fn max_parallel_holds_and_launches_are_found_without_the_ledger() {
    let machine = Machine::new(Engine::podman());
    machine.script("await go$i", "max_parallel = 2\ngrid.x = [0, 1, 2]").start();
    machine.await_states(ID, json!(["running", "running", "queued"]));
    machine.write("go0", "").await_states(ID, json!(["succeeded", "running", "running"]));
    for file in ["../state/ledger.sqlite", "../home/.config/sweep/config.toml"] {
        std::fs::remove_file(machine.path(file)).unwrap();
    }
    assert_eq!(machine.of_runs("brave", "state"), json!(["succeeded", "running", "running"]));
    std::fs::remove_file(machine.path("../state/ledger.sqlite")).unwrap();
    let listed = machine.sweep(&["list", "-o", "json"]).success().json();
    assert_eq!([&listed[0]["launch_id"], &listed[0]["target"]], [ID, "docker"]);
    machine.delete();
}
