//! `sweep shell` in a container.

use super::Machine;
use crate::engine::Engine;
use crate::pty::{Pty, http_get, piped};
use crate::scripted::ID;
use crate::support::eventually;

on_both_engines!(a_shell_has_a_terminal_and_a_port_and_can_be_attached_again);

fn a_shell_has_a_terminal_and_a_port_and_can_be_attached_again(engine: Engine) {
    let machine = Machine::new(engine);
    let mut pty = Pty::start(&machine, &["shell", "--yes", "--launch-id", ID, "--env", "A=b c", "--port", "0:8123"]);
    let port = pty.forwarded_port();
    assert_eq!(pty.await_shell().ask("echo $A $SWEEP_LAUNCH_ID"), format!("b c {ID}"));
    pty.resize(31, 101);
    eventually("the size arrives", || pty.ask("stty size") == "31 101");
    pty.ask("echo served >/tmp/page; httpd -p 127.0.0.1:8123 -h /tmp >/dev/null");
    eventually("the page is served", || http_get(port, "/page").ends_with("served\n"));
    pty.type_in("exit 5\n").exits(5);

    let again = piped(&machine, &["shell", ID, "--", "cat", "/tmp/page", "-"], "typed\n");
    assert_eq!(again.success().stdout, "served\ntyped\n");
    machine.delete();
}
