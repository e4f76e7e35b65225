//! GPUs, several nodes, containers, secrets and shells.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::Slurm;
use crate::pty::{Pty, http_get};
use crate::scripted::ID;
use crate::support::{assert_contains, eventually, files_beneath};

#[test]
#[ignore = "needs Slurm"]
fn on_the_login_node_packed_runs_get_the_gpus_that_slurm_gave() {
    let slurm = Slurm::new();
    // Another job has the node's first two GPUs.
    slurm.user("sbatch -w node3 --gres gpu:2 --wrap 'sleep 600'");
    slurm.await_jobs("State", &["RUNNING"]);
    let script =
        r#"echo "$SLURM_JOB_NODELIST $CUDA_VISIBLE_DEVICES $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE" >>"$HOME/got""#;
    let resources = "resources = { gpu = 2, accelerator = 'v100', cpu = 4, memory = '1Gi' }";
    slurm.runs(
        script,
        &format!("{resources}\nnode_fraction = 0.25\ngrid.x = 'range(4)'\nslurm.options.exclude = 'node4'"),
    );
    slurm.install_on_login_node();
    let logins = slurm.logins();
    slurm.sweep_there("doctor sweep.toml").success();
    slurm.sweep_there(&format!("apply sweep.toml --launch-id {ID} --wait")).success();
    assert_eq!(slurm.marks("got"), ["node3 2 4 1024", "node3 2 4 1024", "node3 3 4 1024", "node3 3 4 1024"]);
    assert_eq!(slurm.logins(), logins);
    // A laptop sees the same launch.
    assert_eq!(slurm.of_runs(ID, "state"), json!(vec!["succeeded"; 4]));
}

#[test]
#[ignore = "needs Slurm"]
fn a_run_on_several_nodes_gets_torchruns_variables_and_fails_with_any_of_them() {
    let slurm = Slurm::new();
    let script = r#"echo "$i $PET_NODE_RANK/$PET_NNODES $(hostname) $PET_MASTER_ADDR:$PET_MASTER_PORT" >>"$HOME/got"
        until [ "$(grep -c "^$i " "$HOME/got")" = 2 ]; do sleep 0.3; done
        case $i.$PET_NODE_RANK in 1.0) await never ;; 1.1) exit 7 ;; 2.1) sleep 3; exit 7 ;; esac"#;
    slurm.runs(script, "resources.nodes = 2\ngrid.x = [0, 1, 2]").apply_and_wait().exits(3);
    assert_eq!(slurm.of_runs(ID, "state"), json!(["succeeded", "failed", "failed"]));
    assert_eq!(slurm.of_runs(ID, "exit_code"), json!([0, 7, 7]));
    let got = slurm.marks("got");
    let words: Vec<Vec<&str>> = got.iter().map(|line| line.split([' ', ':']).collect()).collect();
    for [first, second] in words.as_chunks().0 {
        assert_eq!([first[1], second[1], first[3]], ["0/2", "1/2", first[2]], "{got:?}");
        assert!(first[2] != second[2] && first[3..] == second[3..], "{got:?}");
    }
    assert!(words[0][4] != words[2][4] && words.len() == 6, "{got:?}");

    // Slurm does this by itself to a job that it has once preempted.
    slurm.await_jobs("State", &[]);
    let records = slurm.user(&format!("cat .sweep/{ID}/round-0/0_2.records"));
    let task = records.split(' ').nth(2).unwrap();
    slurm.user(&format!("scontrol requeue {task} && scontrol update JobId={task} StartTime=now"));
    slurm.await_jobs("State", &[]);
    assert_eq!((slurm.marks("got"), slurm.of_runs(ID, "attempts")), (got, json!([1, 1, 1])));
}

#[test]
#[ignore = "needs Slurm"]
fn apptainer_runs_the_image_with_code_gpus_and_values_unchanged() {
    let slurm = Slurm::new();
    slurm.user(
        "mkdir -p image/bin image/dev image/etc image/proc image/sys image/tmp image/var/tmp; cd image; echo inside >which
        cp $(command -v busybox) bin; for name in $(busybox --list | grep -vx busybox); do ln -s busybox bin/$name; done",
    );
    let script = r#"cat /which code.txt; echo "$CUDA_VISIBLE_DEVICES $VALUE"; trap 'echo saved; exit' TERM
        : >"$SWEEP_RUN_DIR/ready"; [ $i = 0 ] || { sleep 170 & wait; }"#;
    let (image, output) = (slurm.file("home/image"), slurm.file("home/runs"));
    let settings = format!(
        "image = {image:?}\noutput = {output:?}\nslurm.container = 'apptainer'\nresources.gpu = 2\nnode_fraction = 0.5
        grid.x = [0, 1]\nenv.VALUE = '$(id) `id`, a'\ncode = {{ from = 'snapshot', include = ['code.txt'] }}"
    );
    slurm.runs(script, &settings).write("code.txt", "code\n").start();
    slurm.await_states(ID, json!(["succeeded", "running"]));
    eventually("both runs are ready", || {
        files_beneath(&output).iter().filter(|file| file.ends_with("ready")).count() == 2
    });
    let joined = slurm.sweep(&["shell", ID, "--", "sh", "-c", "cat /which code.txt; echo $CUDA_VISIBLE_DEVICES"]);
    assert_eq!(joined.success().stdout, "inside\ncode\n1\n");
    slurm.sweep(&["cancel", ID]).success();
    slurm.await_jobs("State", &[]);
    assert_eq!(slurm.logs_of(&["0"]), "inside\ncode\n0 $(id) `id`, a\n");
    assert_eq!(slurm.logs_of(&["1"]), "inside\ncode\n1 $(id) `id`, a\nsaved\n");
}

#[test]
#[ignore = "needs Slurm"]
fn a_secret_is_only_in_a_private_file_which_goes_with_the_launch() {
    const SECRET: &str = "hunter2,it's-$ecret";
    let slurm = Slurm::with_accounting();
    slurm.write("../home/token", SECRET);
    slurm.runs(
        r#"echo "$TOKEN"; printf %s "$TOKEN" | wc -c >"$HOME/length"; await go"#,
        "secrets.TOKEN = { file = '~/token' }",
    );
    slurm.sweep(&["apply", "sweep.toml", "--launch-id", ID, "--yes"]).success();
    slurm.await_marks("length", &[&SECRET.len().to_string()]);
    let holders = || {
        let files = ["home", "state", "spool", "log"].into_iter().flat_map(|folder| files_beneath(&slurm.file(folder)));
        let holds = |file: &std::path::PathBuf| {
            String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).contains("hunter2")
        };
        files
            .chain(files_beneath(&slurm.path("../state")))
            .filter(|file| file.is_file() && holds(file))
            .collect::<Vec<_>>()
    };
    let [file] = &holders()[..] else { panic!("{:?}", holders()) };
    assert!(file.starts_with(slurm.file("home/.sweep")) && file.metadata().unwrap().permissions().mode() & 0o077 == 0);
    assert!(!slurm.admin("scontrol show job; sacct -a -P -o SubmitLine; ps -eww -o args").contains("hunter2"));
    slurm.put("go", "");
    slurm.sweep(&["wait", ID]).success();
    assert_eq!(slurm.logs_of(&["0"]), "[secret]\n");
    slurm.sweep(&["delete", ID]).success();
    assert!(holders().is_empty());
}

#[test]
#[ignore = "needs Slurm"]
fn a_shell_joins_a_run_on_its_node_and_reaches_its_port() {
    let slurm = Slurm::new();
    let script = r#"mkdir "$HOME/www"; echo served >"$HOME/www/page"; busybox httpd -f -p 127.0.0.1:8123 -h "$HOME/www" & mark ready; wait"#;
    slurm.runs(script, "resources.gpu = 1\nslurm = { host = 'login-tcsh', options.nodelist = 'node2' }").start();
    slurm.await_marks("ready", &["0"]);
    slurm.put(".cshrc", "printf Welcome\n");
    let mut terminal = Pty::start(&slurm, &["shell", ID, "--port", "0:8123"]);
    let port = terminal.forwarded_port();
    assert_eq!(terminal.await_shell().ask("echo $(hostname) $SWEEP_RUN_NAME $CUDA_VISIBLE_DEVICES"), "node2 t-000 0");
    eventually("the page is served", || http_get(port, "/page").ends_with("served\n"));
    assert!(http_get(port, "/page").starts_with("HTTP/1.1 200"));
    terminal.type_in("exit 5\n").exits(5);
    assert_contains(
        &slurm.sweep(&["shell", ID, "--", "sh", "-c", "echo 'a!b' $SWEEP_RUN_INDEX"]).success().stdout,
        "a!b 0\n",
    );
    assert_eq!(slurm.of_runs(ID, "state"), json!(["running"]));

    let machine =
        slurm.sweep(&["shell", "--gpu", "2", "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES | tr -d 0-9; exit 4"]);
    assert_eq!(machine.exits(4).stdout, ",\n");
}

#[test]
#[ignore = "needs Slurm"]
fn pyxis_gets_the_image_and_the_mounts_on_sruns_command_line() {
    let slurm = Slurm::new();
    // There is no Pyxis here, so this notes its options and takes them out.
    slurm.site_program(
        "srun",
        r#"for word; do
            shift; case $word in --container-*) echo "$word" >>"$HOME/pyxis" ;; *) set -- "$@" "$word" ;; esac
        done; exec /usr/bin/srun "$@""#,
    );
    let settings = "image = 'example.org/lab/torch:1'\nslurm.container = 'pyxis'
        mounts = [{ host_path = '/tmp', path = '/data', read_only = true }]\nnode_fraction = 0.5\ngrid.x = [0, 1]";
    slurm.runs("exit $((i * 7))", settings).apply_and_wait().exits(3);
    assert_eq!(slurm.of_runs(ID, "exit_code"), json!([0, 7]));
    let launch = &slurm.launch_folders()[0];
    let mounts = format!("--container-mounts=/tmp:/data:ro,{launch}:{launch}");
    assert_eq!(slurm.marks("pyxis"), ["--container-image=example.org#lab/torch:1", &mounts, "--container-writable"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_steers_a_search_while_the_laptop_is_away() {
    let slurm = Slurm::new();
    let search = "steer.job = true\nsampler = 'bayes'\nbudget = 3\nmax_parallel = 1\nrandom.x = 'uniform(0, 1)'";
    slurm.runs("await go; echo loss=$i; mark ended", &format!("{search}\nmetrics.loss = 'min'"));
    slurm.install_on_login_node();
    slurm.start();
    // A process of the laptop could no longer reach the cluster.
    slurm.configure_ssh("NoSuchOption");
    slurm.put("go", "");
    slurm.await_marks("ended", &["0", "1", "2"]);
    slurm.await_jobs("State", &[]);
    slurm.configure_ssh("");
    let steering = slurm.steering(ID);
    assert_eq!([&steering["state"], &steering["best"]["name"]], ["finished", "t-000"]);
}
