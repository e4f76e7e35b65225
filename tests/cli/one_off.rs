//! `sweep run`: its flags, variables and config.

use serde_json::{Value, json};

use crate::scripted::{ID, scripted};
use crate::support::{Output, Sandbox, column, eventually};

const CONFIG: &str = "../home/.config/sweep/config.toml";

/// `sweep run` in a folder of the project. `line` is split as a shell would.
fn run_in(sandbox: &Sandbox, folder: &str, line: &str) -> Output {
    let mut command = sandbox.program(env!("CARGO_BIN_EXE_sweep"));
    command.current_dir(sandbox.path(folder)).arg("run").args(shlex::split(line).unwrap());
    sandbox.finish(command.spawn().unwrap())
}

fn run(sandbox: &Sandbox, line: &str) -> Output {
    run_in(sandbox, "", line)
}

/// The pod that these flags would make.
#[track_caller]
fn pod(sandbox: &Sandbox, flags: &str) -> Value {
    let list = run(sandbox, &format!("--dry-run -o json {flags} -- true")).success().json();
    list["items"].as_array().unwrap().last().unwrap()["spec"]["template"]["spec"].clone()
}

#[track_caller]
fn log_of(sandbox: &Sandbox, launched: Output) -> String {
    sandbox.sweep(&["logs", launched.success().stdout.trim(), "0"]).success().stdout
}

#[test]
fn the_words_of_the_command_are_data() {
    let sandbox = Sandbox::new();
    sandbox.write(CONFIG, "target = 'local'\nargs = 'flags'\ncommand = 'other'\nbase.lr = 1\ngrid.seed = [0, 1]");
    let words = ["{{ run.id }}", "{{{", "}} {{ '", "$HOME $(id)", "", "a\nb", "--gpu", "--", "1.10"];
    let start = ["run", "--wait", "-e", "A={{ b }}=c", "--", "sh", "-c", r#"printf '<%s>' "$A" "$@""#, "sh"];
    let log = log_of(&sandbox, sandbox.sweep(&[&start[..], &words].concat()));
    assert_eq!(log, format!("<{{{{ b }}}}=c><{}>\n", words.join("><")));
    run(&sandbox, "--wait -- sh -c 'exit 4'").exits(3).says("exit code 4");
    run(&sandbox, "--set args=flags -- true").exits(1).says("the whole command");
}

#[test]
fn flags_beat_variables_which_beat_the_config() {
    let config = "image = 'config'\nresources = { cpu = 1, memory = '1G', gpu = 1 }\n\
        presets.big = { cpu = 8, gpu = 4 }\nprofiles.p.image = 'profile'";
    let chosen = |sandbox: &Sandbox, flags| {
        let container = &pod(sandbox.write(CONFIG, config), flags)["containers"][0];
        let (requests, limits) = (&container["resources"]["requests"], &container["resources"]["limits"]);
        let values = [&container["image"], &requests["cpu"], &requests["memory"], &limits["nvidia.com/gpu"]];
        values.map(|value| value.to_string().replace('"', "")).join(" ")
    };
    assert_eq!(chosen(&Sandbox::new().env("SWEEP_IMAGE", ""), ""), "config 1 1G 1");
    let sandbox = Sandbox::new().env("SWEEP_IMAGE", "variable").env("SWEEP_CPU", "2").env("SWEEP_GPU", "2");
    assert_eq!(chosen(&sandbox, ""), "variable 2 1G 2");
    assert_eq!(chosen(&sandbox, "--profile p --memory 3G"), "profile 2 3G 2");
    assert_eq!(chosen(&sandbox, "--profile p --image flag --cpu 500m"), "flag 500m 1G 2");
    assert_eq!(chosen(&sandbox, "--gpu 3 --preset big"), "variable 8 null 3");
    assert_eq!(chosen(&sandbox, "--set image=set --image flag"), "set 2 1G 2");
}

#[test]
fn mounts_add_to_the_configs_and_an_accelerator_is_one_gpu() {
    let sandbox = Sandbox::new().env("SWEEP_MOUNT", "/a:/a 'old:/b c'");
    sandbox.write(CONFIG, "image = 'i'\nmounts = [{ pvc = 'home', path = '/home' }]").write("d/file", "");
    let pod = pod(&sandbox, "--mount 'new:/b c:ro' --mount ./d:/d --accelerator a100");
    let mount = |path: &str| {
        let mounts = pod["containers"][0]["volumeMounts"].as_array().unwrap();
        let mount = mounts.iter().find(|mount| mount["mountPath"] == path).unwrap();
        let volume = pod["volumes"].as_array().unwrap().iter().find(|volume| volume["name"] == mount["name"]).unwrap();
        json!([volume["persistentVolumeClaim"]["claimName"], volume["hostPath"]["path"], mount["readOnly"] == true])
    };
    assert_eq!(mount("/home"), json!(["home", null, false]));
    assert_eq!(mount("/a"), json!([null, "/a", false]));
    assert_eq!(mount("/b c"), json!(["new", null, true]));
    assert_eq!(mount("/d"), json!([null, sandbox.path("d"), false]));
    assert_eq!(pod["containers"][0]["resources"]["limits"]["nvidia.com/gpu"].to_string().replace('"', ""), "1");
    assert!(pod["nodeSelector"].as_object().unwrap().values().any(|value| value == "a100"));
}

#[test]
fn a_mistake_names_its_flag_or_variable() {
    let sandbox = Sandbox::new().env("SWEEP_IMAGE", "i");
    for (flag, value, code) in [
        ("--gpu", "two", 1),
        ("--cpu", "0", 1),
        ("--memory", "20", 1),
        ("--accelerator", "'a b'", 1),
        ("--preset", "nope", 1),
        ("--image", "'a b'", 1),
        ("--name", "''", 1),
        ("--time-limit", "soon", 1),
        ("--code", "svn", 1),
        ("--include", "'*.nothing'", 1),
        ("--mount", "data", 2),
        ("--mount", "data:relative", 1),
        ("--mount", "./nope:/x", 1),
        ("--env", "A", 2),
        ("--env", "1A=b", 1),
    ] {
        run(&sandbox, &format!("--dry-run {flag} {value} -- true")).exits(code).says(&format!("--> {flag}:"));
    }
    run(&sandbox.env("SWEEP_MEMORY", "lots"), "--dry-run -- true").exits(1).says("--> SWEEP_MEMORY:");
}

#[test]
fn inside_a_run_its_own_variables_are_no_defaults() {
    let sandbox = Sandbox::new().env("SWEEP_TARGET", "local").env("SWEEP_NAME", "outer");
    let inner = format!("{} run --dry-run -- python3 -u tools/Train_2.py", env!("CARGO_BIN_EXE_sweep"));
    let log = log_of(&sandbox, run(&sandbox, &format!("--wait -- {inner}")));
    assert!(log.contains("# train-2-000,"), "{log}");
    assert_eq!(sandbox.sweep(&["status", "last", "-o", "json"]).success().json()["name"], "outer");
}

#[test]
fn the_same_command_runs_as_often_as_it_is_typed_and_all_at_once() {
    let sandbox = scripted("echo $SWEEP_RUN_DIR >>dirs; await go", "").env("SWEEP_TARGET", "local");
    let args = ["run", "--wait", "--set", "output=out", "--", "sh", "run.sh"];
    sandbox.write("dirs", "");
    let children = [(); 3].map(|()| sandbox.spawn(&args));
    eventually("all three run", || sandbox.read("dirs").lines().count() == 3);
    sandbox.write("go", "");
    children.into_iter().for_each(|child| _ = sandbox.finish(child).success());
    sandbox.sweep(&args).success();
    assert_eq!(sandbox.read("dirs").lines().collect::<std::collections::HashSet<_>>().len(), 4);
}

#[test]
fn a_launch_id_makes_a_repeat_harmless_until_it_is_deleted() {
    let sandbox = Sandbox::new().env("SWEEP_TARGET", "local");
    let line = format!("--launch-id {ID} --wait -- sh -c 'echo x >>ran'");
    run(&sandbox, &line).success();
    run(&sandbox, &line).success().says("launched already");
    run(&sandbox, &format!("--launch-id {ID} -- true")).exits(1).says("is in use");
    assert_eq!(sandbox.read("ran"), "x\n");
    sandbox.sweep(&["delete", ID]).success();
    run(&sandbox, &line).success();
    assert_eq!(sandbox.read("ran"), "x\nx\n");
}

#[test]
fn a_run_past_its_time_limit_fails_and_can_be_retried() {
    let sandbox = scripted("await go", "").env("SWEEP_TARGET", "local");
    run(&sandbox, &format!("--launch-id {ID} --time-limit 1s --wait -- sh run.sh")).exits(3).says("timeout");
    sandbox.write("go", "").sweep(&["retry", ID, "--set", "timeout=1h", "--wait"]).success();
}

#[test]
fn set_can_make_several_runs_and_only_picks_among_them() {
    let line = "--target local --dry-run -o json --set 'grid.x=[1, 2, 3]' --only 'x > 1' -- true";
    assert_eq!(column(&run(&Sandbox::new(), line).success().json(), "name"), json!(["true-001", "true-002"]));
}

#[test]
fn it_starts_in_the_folder_where_it_was_typed() {
    let sandbox = Sandbox::new();
    sandbox.write("a b/c/file", "");
    sandbox.finish(sandbox.program("git").arg("init").spawn().unwrap()).success();
    let log = log_of(&sandbox, run_in(&sandbox, "a b/c", "--target local --wait -- pwd"));
    assert_eq!(log.trim_end(), sandbox.path("a b/c").to_str().unwrap());
}

#[test]
fn a_program_that_the_snapshot_lacks_is_an_error() {
    let sandbox = Sandbox::new().env("SWEEP_IMAGE", "i");
    sandbox.write("src/train.py", "").write("src/go.sh", "").write("tools/x.py", "").write("src/notes.txt", "");
    let try_with = |rest: &str| run_in(&sandbox, "src", &format!("--dry-run --set code.root=.. {rest}"));
    for program in ["./train.py", "../tools/x.py", "/bin/true", "python3"] {
        assert!(!try_with(&format!("--include '**/*.py' -- {program}")).success().stderr.contains("snapshot"));
    }
    for program in ["./go.sh", "./typo.py", "tools/x.py", "../../src/train.py"] {
        try_with(&format!("--include '**/*.py' -- {program}")).exits(1).says("the snapshot lacks `");
    }
    try_with("--exclude '**/*.sh' -- sh go.sh").exits(1).says("the snapshot lacks `src/go.sh`");
    // `setup` may make a program, and a run may write any other file.
    for words in ["--set setup=make -- ./go.sh", "-- python3 train.py notes.txt"] {
        try_with(&format!("--include '**/*.py' {words}")).success().says("is a file here, but not in the snapshot");
    }
    assert!(!try_with("--include '**/*.py' --set setup=make -- ./made").success().stderr.contains("snapshot"));
    try_with("-- python3 train.py").success().says("the code comes from the image");
}
