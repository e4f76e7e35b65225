//! Reaching the cluster from a laptop, through a real sshd.

use serde_json::json;

use super::Slurm;
use crate::pty::Pty;
use crate::scripted::ID;
use crate::support::eventually;

#[test]
#[ignore = "needs Slurm"]
fn every_login_shell_works_through_a_banner_and_noisy_rc_files_with_one_login() {
    let slurm = Slurm::new();
    std::fs::write(slurm.file("banner"), "Permission denied to all but 12 users\n").unwrap();
    slurm.user("mkdir -p .config/fish plain; ln -s /usr/bin/* plain; rm plain/sbatch plain/squeue plain/scontrol plain/scancel");
    // This user finds Slurm only once the profile has been read.
    slurm.put(".bashrc", "printf Welcome8; echo 'error: no modules' >&2; trap 'echo Bye' EXIT; PATH=$HOME/plain");
    slurm.put(".cshrc", "printf Welcome8\nset backslash_quote noclobber\n");
    slurm.put(".config/fish/config.fish", "printf Welcome8");
    let text = "it's \\\\ \"so\"! $HOME\né";
    slurm.write("data.txt", text);
    let settings =
        format!("output = {:?}\ncode = {{ from = 'snapshot', include = ['data.txt'] }}", slurm.file("home/runs"));
    slurm.runs(r#"cat data.txt; cp data.txt "$SWEEP_RUN_DIR""#, &settings);
    for host in ["login", "login-tcsh", "login-fish"] {
        let logins = slurm.logins();
        let settings = [format!("--set=slurm.host={host}"), format!("--set=name={host}")];
        slurm.sweep(&["apply", "sweep.toml", "--launch-id", host, "--wait", &settings[0], &settings[1]]).success();
        assert_eq!(slurm.sweep(&["logs", host, "0"]).success().stdout, format!("{text}\n"));
        slurm.sweep(&["cp", host, "--to=../got"]).success();
        assert_eq!(slurm.read(&format!("../got/{host}-000/data.txt")), text);
        assert_eq!(slurm.logins(), logins + 1, "{host}");
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_second_factor_is_asked_once_and_only_on_a_terminal() {
    let slurm = Slurm::new();
    slurm.runs(
        "echo loss=$i",
        "slurm.host = 'login-2fa'\nmetrics.loss = 'min'\nbudget = 2\nmax_parallel = 1\nrandom.x = 'uniform(0, 1)'",
    );
    slurm.sweep(&["apply", "sweep.toml"]).exits(1).says("no terminal");
    let logins = slurm.logins();
    let mut terminal = Pty::start(&slurm, &["apply", "sweep.toml", "--launch-id", ID, "--yes"]);
    terminal.expect("password:");
    terminal.type_in("123456\n").exits(0);
    drop(terminal);

    // Neither the steerer, which has to add the second run, nor these commands have a terminal. They are more than the
    // ten that one connection carries at once.
    slurm.await_states(ID, json!(["succeeded", "succeeded"]));
    slurm.site_program("squeue", r#"sleep 2; exec /usr/bin/squeue "$@""#);
    let commands: Vec<_> = (0..13).map(|_| slurm.spawn(&["status", ID])).collect();
    commands.into_iter().for_each(|command| _ = slurm.finish(command).success());
    assert_eq!(slurm.logins(), logins + 1);
}

#[test]
#[ignore = "needs Slurm"]
fn the_users_own_connection_is_used_and_losing_it_loses_no_line() {
    let slurm = Slurm::new();
    let sharing = format!("ControlMaster auto\nControlPersist 5m\nControlPath {}", slurm.path("../master").display());
    slurm.configure_ssh(&sharing);
    let ssh =
        |options: &[&str]| slurm.program("ssh").args(["-F", "../home/ssh_config"]).args(options).status().unwrap();
    assert!(ssh(&["login", "true"]).success());
    let logins = slurm.logins();
    slurm.runs("echo before; await go; echo after", "").start();
    let mut following = slurm.program(env!("CARGO_BIN_EXE_sweep"));
    following.args(["logs", ID, "0", "--follow"]).stdout(std::fs::File::create(slurm.path("../followed")).unwrap());
    let (following, waiting) = (following.spawn().unwrap(), slurm.spawn(&["wait", ID]));
    eventually("the first line has come", || slurm.read("../followed") == "before\n");
    assert_eq!(slurm.logins(), logins);

    // Each try to connect now leaves a line, and fails.
    slurm.configure_ssh(&format!("ProxyCommand sh -c 'echo >>{}'\n{sharing}", slurm.file("home/tries").display()));
    assert!(ssh(&["-O", "exit", "login"]).success());
    eventually("the commands have tried again", || slurm.marks("tries").len() >= 3);
    slurm.sweep(&["status", ID]).exits(1).says("cannot reach `login`");
    slurm.put("go", "");
    slurm.configure_ssh(&sharing);
    slurm.finish(waiting).success();
    slurm.finish(following).success();
    assert_eq!(slurm.read("../followed"), "before\nafter\n");
}

#[test]
#[ignore = "needs Slurm"]
fn a_connection_that_falls_silent_is_given_up_for_a_new_one() {
    let slurm = Slurm::new();
    slurm.runs("true", "").apply_and_wait().success();
    let logins = slurm.logins();
    slurm.admin("kill -STOP $(ps -u tester -o pid=,comm= | awk '/sshd/ { print $1 }')");
    let mut status = slurm.spawn(&["status", ID]);
    eventually("`status` has ended", || status.try_wait().unwrap().is_some());
    slurm.finish(status).success();
    assert_eq!(slurm.logins(), logins + 1);
}

#[test]
#[ignore = "needs Slurm"]
fn no_setting_becomes_an_option_or_shell_text() {
    let slurm = Slurm::new();
    slurm.runs("echo \"$SLURM_JOB_PARTITION\"", "");
    let logins = slurm.logins();
    for host in ["-V", "login true", "login;true", "ada@-V"] {
        slurm.sweep(&["apply", "sweep.toml", &format!("--set=slurm.host={host}")]).exits(1).says("host");
    }
    assert_eq!(slurm.logins(), logins);

    let text = "a b'c\"$(touch ran);`touch ran`*";
    let settings = format!("slurm.folder = {:?}\nslurm.options.comment = {text:?}", format!("~/{text}"));
    slurm.runs("await go; echo done", &settings).start();
    assert_eq!(slurm.jobs("Comment"), [text]);
    slurm.put("go", "");
    slurm.sweep(&["wait", ID]).success();
    assert_eq!(slurm.logs_of(&["0"]), "done\n");
    assert!(slurm.file("home").join(text).is_dir());
    assert_eq!(slurm.admin("find . -name ran"), "");
}
