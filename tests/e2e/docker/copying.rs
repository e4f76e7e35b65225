//! The container in which `sweep cp` reads run folders.

use rustix::process::Signal;

use super::Machine;
use crate::engine::Engine;
use crate::scripted::ID;
use crate::support::{eventually, signal};

on_both_engines!(a_volume_is_read_in_a_container_that_goes_however_the_command_ends);

fn a_volume_is_read_in_a_container_that_goes_however_the_command_ends(engine: Engine) {
    let machine = Machine::new(engine);
    machine.engine.run(&["volume", "create", "data"]).success();
    let script = "cd $SWEEP_RUN_DIR; echo a >a; dd if=/dev/null of=large bs=1M seek=300";
    machine.script(script, "output = '/volume/t'\n[[mounts]]\npvc = 'data'\npath = '/volume'");
    machine.apply_and_wait().success();
    machine.delete();

    for how in [Signal::INT, Signal::KILL] {
        let to = format!("got{}", how.as_raw());
        let child = machine.spawn(&["cp", ID, "--to", &to]);
        eventually("the first file is there", || machine.has(&format!("{to}/t-000/a")));
        signal(&child, how);
        machine.finish(child);
        eventually("the container is gone", || machine.engine.containers().is_empty());
        assert_eq!(machine.read(&format!("{to}/t-000/a")), "a\n");
    }

    machine.engine.run(&["volume", "rm", "data"]).success();
    machine.sweep(&["cp", ID, "--to=late"]).exits(1).says("cannot mount `data`");
}
