//! `sweep shell` and `sweep run` in real pods.

use std::net::TcpListener;

use rustix::process::Signal;

use crate::cluster::{Cluster, busybox_image, python_image, slim_image};
use crate::pty::{Pty, http_get, piped};
use crate::support::{eventually, signal};

const ID: &str = "brave-otter";
const NEW: [&str; 4] = ["shell", "--yes", "--launch-id", ID];

fn cluster_with(image: &str, config: &str) -> Cluster {
    let cluster = Cluster::with("");
    cluster.write("../home/.config/sweep/config.toml", format!("image = '{image}'\n{config}"));
    cluster
}

#[test]
#[ignore = "needs a cluster"]
fn a_shell_has_a_real_terminal_and_is_attached_again_from_elsewhere() {
    let cluster = cluster_with(
        &busybox_image(),
        "setup = 'export FROM_SETUP=yes'\nenv.ODD = \"it's 100% \\\\n\\né\"\n\
         identity = { user = 'ada', uid = 1234, gid = 55, home = '/home/ada' }\n\
         secrets = { TOKEN.file = '~/token', NONE = { env = 'NOPE', optional = true } }",
    );
    cluster.write("../home/token", "s3cr3t-value").write("src/file", "from the snapshot");
    let mut pty = Pty::start(&cluster, &[&NEW[..], &["--include", "src", "--set", "code.workdir=src"]].concat());
    pty.await_shell();
    assert_eq!(pty.ask("cat file"), "from the snapshot");
    assert_eq!(pty.ask("echo $FROM_SETUP $TOKEN ${NONE-unset} $TERM"), "yes s3cr3t-value unset vt100");
    assert_eq!(pty.ask("printf %s \"$ODD\""), "it's 100% \\n\né");
    assert_eq!(pty.ask("echo $(id -u):$(id -g) $HOME"), "1234:55 /home/ada");
    assert_eq!(pty.ask("find ../.. /tmp $HOME -type f | xargs grep -l $TOKEN | wc -l"), "0");
    eventually("the first size arrives", || pty.ask("stty size") == "24 80");
    pty.resize(31, 101);
    eventually("the new size arrives", || pty.ask("stty size") == "31 101");
    pty.type_in("sh -c 'echo a\"\"sleep; exec sleep 600'\n").expect("asleep");
    pty.type_in("\x03").expect("^C");
    assert_eq!(pty.ask("echo $?"), "130");
    pty.type_in("echo kept >note; exit 7\n").exits(7).expect("stays up for another");

    let colleague = cluster.colleague();
    let output = piped(&colleague, &["shell", ID], "cat note; echo oops >&2; exit 5").exits(5).says("oops");
    assert_eq!(output.stdout, "kept\n");
    let long = "0123456789\n".repeat(100_000);
    assert!(piped(&colleague, &["shell", ID, "--", "cat"], &long).success().stdout == long);

    for ending in [Signal::TERM, Signal::HUP] {
        let mut pty = Pty::start(&colleague, &["shell", ID]);
        signal(&pty.await_shell().child, ending);
        pty.exits(130);
    }

    let mut pty = Pty::start(&colleague, &["shell", ID]);
    pty.await_shell();
    cluster.sweep(&["delete", ID]).success();
    assert!(!pty.expect("shell-000").contains("stays up"));
    cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn a_shell_ends_at_its_time_limit_and_that_is_no_failure() {
    // The machine's `sleep` begins only once both are attached, however long that takes. Busybox would prefer its own.
    let setup = r#"setup = """
        mkdir /tmp/bin
        printf '#!/bin/sh\\n: >/tmp/held; until [ -e /tmp/attached ]; do /usr/bin/sleep 0.1; done; exec /usr/bin/sleep $1' >/tmp/bin/sleep
        chmod +x /tmp/bin/sleep; export PATH=/tmp/bin:$PATH""""#;
    let cluster = cluster_with(&slim_image(), setup);
    let mut pty = Pty::start(&cluster, &[&NEW[..], &["--time-limit", "1s"]].concat());
    pty.await_shell();
    let script = cluster.spawn(&["shell", ID, "--", "sh", "-c", "mv /tmp/held /tmp/attached && exec sleep 600"]);
    pty.exits(0).expect("has reached its time limit");
    cluster.finish(script).exits(124);
    cluster.sweep(&["wait", ID]).success();
}

#[test]
#[ignore = "needs a cluster"]
fn a_member_with_the_role_forwards_a_port() {
    let cluster = cluster_with(&python_image(), "");
    cluster.use_member(&["sweep"]);
    cluster.sweep(&NEW).exits(1).says("you lack rights on pods/exec");
    cluster.assert_nothing_is_left();
    cluster.kubectl(&["create", "rolebinding", "shell", "--role", "sweep-shell", "--user", "member"]).success();
    eventually("the rights hold", || {
        cluster.kubectl(&["auth", "can-i", "get", "pods", "--subresource=exec", "--as", "member"]).code == 0
    });

    // The pods of a test cluster may share this machine's network.
    let far = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut pty = Pty::start(&cluster, &[&NEW[..], &["--port", &format!("0:{far}")]].concat());
    let near = pty.forwarded_port();
    pty.await_shell();
    assert_eq!(http_get(near, "/"), "");
    pty.expect(&format!("cannot reach port {far}: nothing listens there"));

    let serve = format!("cd /tmp; seq 300000 >page; python3 -m http.server -b 127.0.0.1 {far}\n");
    pty.type_in(&serve).expect("Serving HTTP");
    let page: String = (1..=300_000).map(|number| format!("{number}\n")).collect();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert!(http_get(near, "/page").ends_with(&page)));
        }
    });
    pty.type_in("\x03").expect("exiting");
    pty.type_in("exit 0\n").exits(0);
    cluster.sweep(&["delete", ID]).success();
}

#[test]
#[ignore = "needs a cluster"]
fn a_shell_says_why_it_is_waiting() {
    let cluster = cluster_with(&busybox_image(), "");
    let mut pty = Pty::start(&cluster, &[&NEW[..], &["--cpu", "5000"]].concat());
    pty.expect("Insufficient cpu");
    pty.type_in("\x03").exits(130).expect(&format!("sweep cancel {ID}"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_command_runs_in_its_folder_of_the_snapshot_each_time_it_is_typed() {
    let cluster = cluster_with(&busybox_image(), "code.from = 'snapshot'");
    cluster.write("src/show.sh", "printf '<%s>' \"${PWD##*/}\" \"$@\"");
    cluster.finish(cluster.program("git").arg("init").spawn().unwrap()).success();
    let launch = || {
        let mut sweep = cluster.program(env!("CARGO_BIN_EXE_sweep"));
        sweep.current_dir(cluster.path("src")).args(["run", "--wait", "--", "sh", "show.sh", "{{ a }}", "$(HOME) $$"]);
        sweep.spawn().unwrap()
    };
    for child in [launch(), launch()] {
        let id = cluster.finish(child).success().stdout;
        assert_eq!(cluster.sweep(&["logs", id.trim(), "0"]).success().stdout, "<src><{{ a }}><$(HOME) $$>\n");
    }
    assert_eq!(cluster.get("jobs").len(), 2);
}
