//! The docker target's command lines and refusals. Real containers run in `tests/e2e/docker`.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::scripted::ID;
use crate::support::{Sandbox, assert_contains};

fn sweep_of(rest: &str) -> Sandbox {
    Sandbox::with(&format!("name = 't'\ntarget = 'docker'\ncommand = 'train'\nimage = 'a:1'\n{rest}"))
}

/// `./engine` notes its arguments, describes itself with `info`, and can make no container.
fn with_engine(info: &str, rest: &str) -> Sandbox {
    let sandbox = sweep_of(&format!("docker.engine = './engine'\n{rest}"));
    sandbox.write("engine", format!("#!/bin/sh\necho \"$*\" >>calls\n[ $1 = info ] && echo '{info}'\n"));
    std::fs::set_permissions(sandbox.path("engine"), std::fs::Permissions::from_mode(0o755)).unwrap();
    sandbox
}

/// The options of the first container's `create`.
fn options(rest: &str) -> Vec<String> {
    let containers: Value = sweep_of(rest).sweep(&["apply", "sweep.toml", "--dry-run", "-o", "json"]).success().json();
    serde_json::from_value(containers[0]["commands"][0].clone()).unwrap()
}

#[test]
fn plan_and_a_dry_run_run_no_engine_and_read_no_secret() {
    let sandbox = with_engine("{}", "secrets.TOKEN.env = 'KEY'\ngrid.x = [\"a\\nb\"]").env("KEY", "hunter2");
    sandbox.plan(&[]);
    let shown = sandbox.sweep(&["apply", "sweep.toml", "--dry-run", "--launch-id", ID]).success().stdout;
    assert!(!sandbox.has("calls") && !shown.contains("hunter2"));
    let commands: Vec<&str> = shown.lines().filter(|line| !line.starts_with('#')).collect();
    assert_eq!(commands.len(), 2, "{shown}");
    assert_contains(commands[0], "--env=TOKEN");
    assert_contains(commands[1], &format!("/engine start --attach sweep-{ID}-0-0"));
    assert_contains(&shown, "# t-000: train ");
}

#[test]
fn settings_become_options() {
    for (rest, expected) in [
        ("docker.engine = 'docker'\nresources.gpu = 2", "--gpus=\"device=0,1\""),
        ("docker.engine = 'podman'\nresources.gpu = 2", "--device=nvidia.com/gpu=1"),
        ("resources = { cpu = 1, cpu_limit = '2500m' }", "--cpus=2.5"),
        ("resources.memory = '2G'", "--shm-size=2000000000"),
        ("container.pull = 'always'", "--pull=always"),
        ("container.host_ipc = true", "--ipc=host"),
        ("container.host_network = true", "--network=host"),
        ("container.ports = [6006]", "--publish=127.0.0.1:6006:6006"),
        ("container.ports = [6006]\nmax_parallel = 2\ngrid.x = [0, 1]", "--publish=127.0.0.1::6006"),
    ] {
        assert!(options(rest).iter().any(|option| option == expected), "{expected}: {:?}", options(rest));
    }
    let shared = options("container = { host_ipc = true, host_network = true, ports = [1] }");
    assert!(!shared.iter().any(|option| option.starts_with("--shm") || option.starts_with("--publish")));
}

#[test]
fn a_container_is_given_the_devices_that_it_claimed_in_its_engines_words() {
    let rest = "resources.gpu = 2\nenv.CUDA_VISIBLE_DEVICES = '5,GPU-ab,7'";
    for (info, expected) in [
        (r#"{"NCPU": 4}"#, "create --gpus=\"device=5,GPU-ab\" --name"),
        (r#"{"host": {"cpus": 4}}"#, "create --device=nvidia.com/gpu=5 --device=nvidia.com/gpu=GPU-ab --name"),
    ] {
        let sandbox = with_engine(info, rest);
        sandbox.apply_and_wait().exits(3).says("its container could not start");
        assert_contains(&sandbox.read("calls"), expected);
        assert!(!sandbox.read("calls").contains("CUDA_VISIBLE_DEVICES"));
    }
}

#[test]
fn gpus_are_looked_for_once() {
    let sandbox = with_engine("{}", "resources.gpu = 1");
    std::fs::copy(sandbox.path("engine"), sandbox.path("nvidia-smi")).unwrap();
    let path = sandbox.path("");
    let sandbox = sandbox.env("PATH", path);
    sandbox.apply_and_wait().exits(3).says("this machine shows no GPU");
    assert_eq!(sandbox.read("calls").matches("--query-gpu").count(), 1);
}

#[test]
fn what_an_engine_cannot_do_is_refused_by_plan() {
    for (rest, expected) in [
        ("output = 'results'", "`output` lies on no volume"),
        ("identity.gid = 5", "without `identity.uid`"),
        ("secrets.DOCKER_HOST.env = 'A'", "would steer the engine itself"),
        ("docker.credentials = 'key.json'", "must start with / or ~/"),
        ("mounts = [{ pvc = 'a', path = '/tmp' }]", "/tmp is in use already"),
        ("mounts = [{ pvc = 'a', path = '/a' }, { pvc = 'b', path = '/a/' }]", "is in use already"),
    ] {
        assert_contains(&sweep_of(rest).refusal(&[]), expected);
    }
}

#[test]
fn what_this_machine_lacks_is_found_before_a_launch() {
    sweep_of("").env("PATH", "/nowhere").apply_and_wait().exits(1).says("neither docker nor podman is on PATH");
    let down = with_engine(r#"{"ServerErrors": ["no daemon"]}"#, "");
    down.apply_and_wait().exits(1).says("does not answer: no daemon");
    let lacking = with_engine("{}", "mounts = [{ host_path = '/nowhere', path = '/data' }]");
    lacking.apply_and_wait().exits(1).says("there is no /nowhere to mount at /data");
    assert!(!lacking.has(&format!("../state/docker/{ID}")));
}
