//! What a run is given: arguments, variables, files and devices.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::scripted::ID;
use crate::shell::Shell;
use crate::support::Sandbox;

const NOTES_ENV: &str = "env >env$i";

fn env_of(sandbox: &Sandbox, run: usize) -> HashMap<String, String> {
    let text = sandbox.read(&format!("env{run}"));
    text.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.into(), value.into())).collect()
}

fn of_each(sandbox: &Sandbox, runs: usize, name: &str) -> Value {
    (0..runs).map(|run| json!(env_of(sandbox, run).get(name))).collect()
}

pub fn awkward_values_arrive_unchanged(shell: Shell) {
    let values = [
        "it's \"quoted\" \\ \\n \\'",
        "\nlines\n\n# more\r\n",
        "`note hacked` $(note hacked) ${HOME} a$$b !! ; & | > *",
        "āĂ€😀\u{81}\u{88}\u{1}\u{7f}",
        "  ",
        "~",
        "",
    ];
    let script = r#"printf '%s\0' "$@" "$OWN" "$S0" "$S1" "$S2" "$S3" "$S4" "$S5" "${S6-unset}" >got$i"#;
    let quoted = |text: &str| json!(text).to_string().replace('\u{7f}', "\\u007f");
    let shared: String = values.iter().enumerate().map(|(n, value)| format!("S{n} = {}\n", quoted(value))).collect();
    let rest = format!(
        "node_fraction = 0.1\ngrid.x = [{}]\n[env]\nOWN = '{{{{ config.x }}}}'\n{shared}",
        values.map(quoted).join(", ")
    );
    let sandbox = shell.sweep(script, &rest);
    sandbox.apply_and_wait().success();
    for (run, value) in values.iter().enumerate() {
        assert_eq!(sandbox.read(&format!("got{run}")), format!("--x={value}\0{value}\0{}\0", values.join("\0")));
    }
    assert!(!sandbox.has("hacked"));
}

pub fn setup_prepares_the_runs(shell: Shell) {
    let setup = "['echo once >>setups', 'export MADE=yes', 'export PATH=$PATH:/more', 'set -aCfux', 'IFS=:']";
    let sandbox = shell.sweep(NOTES_ENV, &format!("node_fraction = 0.5\ngrid.x = [0, 1]\nsetup = {setup}"));
    sandbox.apply_and_wait().success();
    assert_eq!(sandbox.read("setups"), "once\n");
    assert_eq!(of_each(&sandbox, 2, "MADE"), json!(["yes", "yes"]));
    assert_eq!(env_of(&sandbox, 1)["PATH"], format!("{}:/more", sandbox.path("../bin").display()));
    assert!(!sandbox.read("env0").contains("sweep_"), "{}", sandbox.read("env0"));
}

pub fn the_users_path_is_theirs_alone(shell: Shell) {
    let sandbox = shell.sweep("echo $PATH", "env.PATH = '/nowhere'");
    sandbox.apply_and_wait().success();
    assert_eq!(sandbox.logs_of(&["0"]), "/nowhere\n");

    let rest = "env.PATH = '/nowhere'\nsetup = ['echo $PATH', 'PATH=/venv:/usr/bin:/bin']";
    let sandbox = shell.sweep("echo $PATH", rest);
    sandbox.apply_and_wait().success();
    assert_eq!(sandbox.logs_of(&["0"]), "/venv:/usr/bin:/bin\n");
    sandbox.sweep(&["logs", ID, "0"]).says("[setup] /nowhere\n");
}

pub fn a_run_is_told_who_it_is(shell: Shell) {
    let script = r#"[ -d "$SWEEP_RUN_DIR" ] && ! read -r line && env >env$i"#;
    let sandbox = shell.sweep(script, "node_fraction = 0.25\noutput = 'my out'\ngrid.x = [0, 1]");
    sandbox.apply_and_wait().success();
    let (env, id) = (env_of(&sandbox, 1), sandbox.of_runs(ID, "id")[1].as_str().unwrap().to_owned());
    let dir = sandbox.path("my out").join(&id);
    for (name, value) in [
        ("SWEEP_RUN_ID", id.as_str()),
        ("SWEEP_RUN_NAME", "t-001"),
        ("SWEEP_RUN_INDEX", "1"),
        ("SWEEP_RUN_DIR", dir.to_str().unwrap()),
        ("SWEEP_ATTEMPT", "1"),
        ("SWEEP_LAUNCH_ID", ID),
        ("SWEEP_NAME", "t"),
        ("SWEEP_NODE_FRACTION", "1/4"),
        ("PYTHONUNBUFFERED", "1"),
    ] {
        assert_eq!(env[name], value, "{name}");
    }
    assert!(!env.contains_key("LC_ALL"));
    assert_eq!(sandbox.read("runner-exits"), "0\n");
}

pub fn a_hundred_runs_share_a_container(shell: Shell) {
    let text = "x".repeat(2000);
    let rest = format!("node_fraction = 0.01\nbase.text = '{text}'\ngrid.n = 'range(100)'");
    let sandbox = shell.sweep(r#"echo "$@"; [ $i != 70 ]"#, &rest);
    sandbox.apply_and_wait().exits(3).says("99 succeeded, 1 failed");
    let printed: HashSet<String> = sandbox.logs_of(&[]).lines().map(str::to_owned).collect();
    assert!(printed == (0..100).map(|n| format!("[t-{n:03}] --text={text} --n={n}")).collect());
    assert_eq!(sandbox.read("runner-exits"), "96\n");
}

pub fn a_large_value_arrives_in_a_file(shell: Shell) {
    let text = "é'%s\\n $x\n".repeat(20_000);
    let sandbox = shell.sweep(r#"cat "$1" >got"#, &format!("args = 'json'\nbase.text = {}", json!(text)));
    sandbox.apply_and_wait().success();
    assert!(serde_json::from_str::<Value>(&sandbox.read("got")).unwrap() == json!({ "text": text }));
}

pub fn each_run_gets_its_own_device(shell: Shell) {
    let rest = "node_fraction = 0.25\nresources.gpu = 4\ngrid.x = 'range(4)'";
    let sandbox = shell.sweep(NOTES_ENV, rest).env("CUDA_VISIBLE_DEVICES", "4,5,6,7");
    sandbox.apply_and_wait().success();
    assert_eq!(of_each(&sandbox, 4, "CUDA_VISIBLE_DEVICES"), json!(["4", "5", "6", "7"]));
    assert_eq!(of_each(&sandbox, 1, "XLA_PYTHON_CLIENT_MEM_FRACTION"), json!([null]));

    let sets = ["--set", "node_fraction=0.5", "--set", "grid.x=[8, 9]"];
    sandbox.sweep(&[&["apply", "sweep.toml", "--wait"], &sets[..]].concat()).success();
    assert_eq!(of_each(&sandbox, 2, "CUDA_VISIBLE_DEVICES"), json!(["4,5", "6,7"]));
}

pub fn neighbours_get_their_shares(shell: Shell) {
    let rest = "node_fraction = 0.5\nresources = { gpu = 1, cpu = 1 }\n\
                [[overrides]]\nset.x = 0\n[[overrides]]\nset.x = 1\nnode_fraction = 0.1\n\
                [[overrides]]\nset.x = 2\nnode_fraction = 0.1\n\
                env = { OMP_NUM_THREADS = 9, MASTER_PORT = 1234, XLA_PYTHON_CLIENT_MEM_FRACTION = '.9' }\n\
                [[overrides]]\nset.x = 3\nnode_fraction = 1";
    let sandbox = shell.sweep(NOTES_ENV, rest).env("CUDA_VISIBLE_DEVICES", "3");
    sandbox.apply_and_wait().success();
    assert_eq!(of_each(&sandbox, 4, "OMP_NUM_THREADS"), json!(["1", "1", "9", "1"]));
    assert_eq!(of_each(&sandbox, 4, "XLA_PYTHON_CLIENT_MEM_FRACTION"), json!(["0.375", "0.075", ".9", null]));
    let ports = of_each(&sandbox, 4, "MASTER_PORT");
    assert!(ports[0].is_string() && ports[1].is_string() && ports[0] != ports[1], "{ports}");
    assert_eq!([&ports[2], &ports[3]], [&json!("1234"), &Value::Null]);
    assert_eq!(of_each(&sandbox, 3, "PET_MASTER_PORT"), json!(ports.as_array().unwrap()[..3]));
}

pub fn variables_that_a_shell_minds_arrive_or_are_refused(shell: Shell) {
    let inherited =
        [("SHELLOPTS", "errexit:noglob"), ("my-flag", "it's $1"), ("run", "a"), ("run_id", "b"), ("index", "c")];
    let sandbox = shell.sweep("", "[[overrides]]\ncommand = ['/usr/bin/env']");
    let sandbox = inherited.iter().fold(sandbox, |sandbox, (name, value)| sandbox.env(name, value));
    sandbox.apply_and_wait().success();
    let log = sandbox.logs_of(&["0"]);
    inherited
        .iter()
        .for_each(|(name, value)| assert!(log.lines().any(|line| line == format!("{name}={value}")), "{name}: {log}"));
    assert!(!log.contains("sweep_"), "{log}");
    assert!(sandbox.refusal(&["--set", "env.FUNCNAME=f"]).contains("`FUNCNAME` cannot be set"));
}

pub fn devices_are_those_that_the_container_has(shell: Shell) {
    let launch = |visible: &str| {
        let setup = format!("setup = ['unset CUDA_VISIBLE_DEVICES', 'export NVIDIA_VISIBLE_DEVICES={visible}']");
        let rest = format!("node_fraction = 0.5\nresources.gpu = 2\ngrid.x = [0, 1]\n{setup}");
        let sandbox = shell.sweep(NOTES_ENV, &rest).env("CUDA_VISIBLE_DEVICES", "0,1");
        (sandbox.apply_and_wait(), sandbox)
    };
    for (visible, expected) in [("MIG-a,MIG-b", ["MIG-a", "MIG-b"]), ("GPU-a,GPU-b", ["0", "1"])] {
        let (output, sandbox) = launch(visible);
        output.success();
        assert_eq!(of_each(&sandbox, 2, "CUDA_VISIBLE_DEVICES"), json!(expected));
    }
    let (output, sandbox) = launch("GPU-a,GPU-a");
    output.exits(3).says("too few devices");
    assert!(!sandbox.has("env0"));
}

pub fn a_part_of_a_gpu_or_of_a_core_is_all_that_a_run_takes(shell: Shell) {
    // The tests of Run:ai's manifests show that `gpu_fraction = 0.25` becomes this setting.
    let rest = "resources = { gpu = 1, cpu = '200m' }\nsetup = 'sweep_gpu_thousandths=250'";
    for (runs, expected) in [("grid.x = [0]", "0.187"), ("node_fraction = 0.5\ngrid.x = [0, 1]", "0.093")] {
        let sandbox = shell.sweep(NOTES_ENV, &format!("{rest}\n{runs}")).env("CUDA_VISIBLE_DEVICES", "0");
        sandbox.apply_and_wait().success();
        let env = env_of(&sandbox, 0);
        assert_eq!([&env["XLA_PYTHON_CLIENT_MEM_FRACTION"], &env["OMP_NUM_THREADS"]], [expected, "1"]);
    }
}

pub fn ports_and_temporary_folders_are_each_runs_own(shell: Shell) {
    let script = r#"[ -d "$TMPDIR" ] && printf '%s\n' $MASTER_PORT "$TMPDIR" "$TRITON_CACHE_DIR" "$TORCHINDUCTOR_CACHE_DIR" >>own"#;
    let sandbox = shell.sweep(script, "node_fraction = 0.5\ngrid.x = [0, 1]");
    sandbox.apply_and_wait().success();
    sandbox.sweep(&["apply", "sweep.toml", "--wait", "--set", "name=other"]).success();
    let own = sandbox.read("own");
    assert_eq!(own.lines().collect::<HashSet<_>>().len(), 16, "{own}");
    assert!(own.lines().all(|line| !std::path::Path::new(line).exists()), "{own}");
}

pub fn runs_that_only_take_turns_have_no_neighbours(shell: Shell) {
    let sandbox = shell.sweep(NOTES_ENV, "grid.x = [0, 1]\nenv.TMPDIR = '/tmp'");
    sandbox.apply_and_wait().success();
    assert_eq!(
        [of_each(&sandbox, 2, "TMPDIR"), of_each(&sandbox, 2, "TRITON_CACHE_DIR")],
        [json!(["/tmp", "/tmp"]), json!([null, null])]
    );
}
