//! `sweep shell` on this machine.

use std::net::TcpListener;
use std::ops::Deref;

use rustix::process::Signal;
use serde_json::json;

use crate::pty::{Pty, http_get, piped};
use crate::scripted::{ID, scripted};
use crate::support::{Sandbox, assert_contains, signal};

const NEW: [&str; 4] = ["shell", "--yes", "--launch-id", ID];

/// A sandbox whose config chooses the local target. Its machine does not outlive the test.
struct Here(Sandbox);

impl Here {
    fn with(config: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("../home/.config/sweep/config.toml", format!("target = 'local'\n{config}"));
        Self(sandbox)
    }
}

impl Deref for Here {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Drop for Here {
    fn drop(&mut self) {
        self.sweep(&["delete", ID]);
    }
}

#[test]
fn a_shell_is_left_and_attached_again() {
    let here = Here::with("timeout = '1s'\nsetup = 'export FROM_SETUP=yes; mkdir -p inner; cd inner'");
    let mut pty = Pty::start(&here, &NEW);
    pty.await_shell();
    assert_eq!(pty.ask("echo $FROM_SETUP ${PWD##*/} $TERM ${BASH_VERSION:+bash}"), "yes inner vt100 bash");
    pty.resize(31, 101);
    assert_eq!(pty.ask("stty size"), "31 101");
    pty.type_in("sh -c 'echo a\"\"sleep; exec sleep 600'\n").expect("asleep");
    pty.type_in("\x03").expect("^C");
    assert_eq!(pty.ask("echo $?"), "130");
    pty.type_in("exit 7\n").exits(7).expect(&format!("`{ID}` stays up for another 1"));
    pty.expect(&format!("sweep delete {ID}"));

    let mut pty = Pty::start(&here, &["shell", "last"]);
    assert_eq!(pty.await_shell().ask("echo $FROM_SETUP"), "yes");
    signal(&pty.child, Signal::TERM);
    pty.exits(130).expect("stays up");

    let mut pty = Pty::start(&here, &["shell", ID]);
    pty.await_shell();
    here.sweep(&["cancel", ID]).success();
    pty.exits(129).expect("shell-000 cancelled");
    here.sweep(&["shell", ID]).exits(1).says("there is nothing to attach to");
}

#[test]
fn a_piped_shell_gets_every_byte_of_the_variables_and_none_is_written_down() {
    const ODD: &str = "it's \"100%\" \\n $(x) `y` é\n\nA=b\n";
    let here = Here::with("secrets.TOKEN.file = '~/token'");
    here.write("../home/token", "s3cr3t-value");
    let (odd, script) = (format!("ODD={ODD}"), "printf %s \"$ODD|$TOKEN\"; echo oops >&2; exit 5");
    let output = piped(&here, &[&NEW[..], &["--env", &odd]].concat(), script).exits(5).says("oops");
    assert_eq!(output.stdout, format!("{ODD}|s3cr3t-value"));
    let search = here.program("grep").args(["-r", "-D", "skip", "s3cr3t", "../state"]).spawn().unwrap();
    here.finish(search).exits(1);

    let mut other = here.program(env!("CARGO_BIN_EXE_sweep"));
    other.env("LATER", "1").args(["shell", ID, "--", "sh", "-c", "echo ${LATER-unset} $SWEEP_RUN_NAME"]);
    assert_eq!(here.finish(other.spawn().unwrap()).success().stdout, "unset shell-000\n");
}

#[test]
fn a_machine_that_reaches_its_time_limit_has_succeeded() {
    let here = Here::with("");
    let started = here.sweep(&[&NEW[..], &["--detach", "--time-limit", "1s"]].concat()).success();
    assert_eq!(started.stdout, format!("{ID}\n"));
    here.sweep(&["wait", ID]).success();
    here.sweep(&["shell", ID]).exits(1).says("has reached its time limit");
}

#[test]
fn a_machine_sleeps_for_twelve_hours_unless_told_otherwise() {
    let here = Here::with("timeout = '7d'");
    let command = |args: &[&str]| here.sweep(&[&["shell", "--dry-run"], args].concat());
    assert_contains(&command(&[]).success().stdout, "sleep 43200\n");
    assert_contains(&command(&["--time-limit", "90m"]).success().stdout, "sleep 5400\n");
    command(&["--time-limit", "0"]).exits(1).says("--> --time-limit");
}

#[test]
fn a_machine_can_be_started_from_the_shell_of_another() {
    let (here, sweep) = (Here::with(""), env!("CARGO_BIN_EXE_sweep"));
    let script = format!("'{sweep}' shell --launch-id inner -- sh -c 'echo $SWEEP_LAUNCH_ID'; '{sweep}' delete inner");
    assert_eq!(piped(&here, &NEW, &script).success().stdout, "inner\n");
}

#[test]
fn a_failed_setup_is_shown_in_place_of_a_shell() {
    Here::with("setup = 'echo no such module; false'").sweep(&NEW).exits(3).says("no such module");
}

#[test]
fn a_port_is_forwarded_on_the_loopback() {
    let here = Here::with("");
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let far = server.server_addr().to_ip().unwrap().port();
    here.sweep(&[&NEW[..], &["--port", &far.to_string()]].concat()).exits(1).says("`--port` cannot listen");
    assert_eq!(here.sweep(&["list", "-o", "json"]).success().json(), json!([]));

    let mut pty = Pty::start(&here, &[&NEW[..], &["--port", &format!("0:{far}")]].concat());
    let near = pty.forwarded_port();
    std::thread::spawn(move || server.recv().unwrap().respond(tiny_http::Response::from_string("hello")));
    assert!(http_get(near, "/").ends_with("hello"));
    // This would clash with a listener on all addresses.
    TcpListener::bind(("127.0.0.2", near)).unwrap();
    pty.await_shell().type_in("exit\n").exits(0);
    here.sweep(&["shell", ID, "--port", &far.to_string()]).success().says("is this machine's own");
}

#[test]
fn any_run_of_a_sweep_can_be_attached_to() {
    let sandbox = scripted("await go", "node_fraction = 0.5\ngrid.x = [5, 6]\nenv.X = '{{ config.x }}'");
    sandbox.start().await_states(ID, json!(["running", "running"]));
    sandbox.sweep(&["shell", ID]).exits(2).says("several runs");
    for (run, expected) in [("0", "5\n"), ("t-001", "6\n")] {
        assert_eq!(piped(&sandbox, &["shell", ID, run], "echo $X").success().says("goes on").stdout, expected);
    }
    sandbox.write("go", "").sweep(&["wait", ID]).success();
}

#[test]
fn what_cannot_work_is_refused_before_a_launch() {
    let sandbox = Sandbox::new();
    sandbox.sweep(&["shell", ID, "--gpu", "1"]).exits(2).says("cannot be used with");
    sandbox.sweep(&["shell", ID, "--dry-run"]).exits(2).says("cannot be used with");
    sandbox.sweep(&["shell", "--port", "80:0"]).exits(2).says("--port");
    let vertex = [
        "shell",
        "--dry-run",
        "--target",
        "vertex",
        "--image",
        "i",
        "--set",
        "vertex={ project = 'p-12345', region = 'us-central1' }",
    ];
    sandbox.sweep(&vertex).exits(1).says("the vertex target has no terminal");
}
