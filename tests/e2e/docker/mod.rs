//! The docker target, on real podman and through the real docker client. What all targets do is in `conformance`.

/// Makes a test of each function for each engine.
macro_rules! on_both_engines {
    ($($test:ident),* $(,)?) => {
        $(mod $test {
            #[test]
            #[ignore = "needs podman"]
            fn podman() {
                super::$test(crate::engine::Engine::podman())
            }

            #[test]
            #[ignore = "needs podman and the docker client"]
            fn docker() {
                super::$test(crate::engine::Engine::docker())
            }
        })*
    };
}

mod copying;
mod faults;
mod settings;
mod shell;

use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;

use crate::engine::{Engine, IMAGE};
use crate::scripted::ID;
use crate::support::{Sandbox, eventually};

/// Notes the engine's arguments and, for a client that attaches, its process and the supervisor's.
const SPY: &str = r#"printf '%s\n' "$*" >>"$HOME/calls"
[ "$1" != start ] || { echo $PPID >"$HOME/supervisor"; echo $$ >"$HOME/client"; }"#;

pub struct Machine {
    // Dropped first, so that no container outlives the folders that it has mounted.
    pub engine: Engine,
    sandbox: Sandbox,
}

impl Deref for Machine {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Machine {
    /// The user's config chooses the target, the image and the engine. Containers have only their own loopback.
    pub fn new(engine: Engine) -> Self {
        let sandbox = engine.serve(Sandbox::new());
        let spy = sandbox.path("../home/engine");
        sandbox.write("../home/engine", format!("#!/bin/sh\n{SPY}\nexec {} \"$@\"\n", engine.program));
        std::fs::set_permissions(&spy, std::fs::Permissions::from_mode(0o755)).unwrap();
        let config = format!(
            "target = 'docker'\nimage = '{IMAGE}'\ndocker = {{ engine = {spy:?}, options = '--network=none' }}"
        );
        sandbox.write("../home/.config/sweep/config.toml", config);
        Self { engine, sandbox }
    }

    /// The sweep `t`, whose runs see the project at /project. In `script`, `$i` is the run's index, and
    /// `await FILE` waits for a file of the project.
    fn script(&self, script: &str, rest: &str) -> &Self {
        let prelude = "i=$SWEEP_RUN_INDEX; await() { until [ -e /project/$1 ]; do sleep 0.05; done; }";
        self.write("run.sh", format!("{prelude}\n{script}\n"));
        let mount = format!("[[mounts]]\nhost_path = {:?}\npath = '/project'", self.path(""));
        self.write("sweep.toml", format!("name = 't'\ncommand = 'sh /project/run.sh'\n{rest}\n{mount}\n"));
        self
    }

    #[track_caller]
    fn await_log(&self, run: &str, text: &str) {
        eventually(text, || self.sweep(&["logs", ID, run]).stdout.contains(text));
    }

    #[track_caller]
    fn only_container(&self) -> String {
        let [name] = self.engine.containers().try_into().unwrap();
        name
    }

    #[track_caller]
    fn delete(&self) {
        self.sweep(&["delete", ID]).success();
        assert_eq!(self.engine.containers(), Vec::<String>::new());
        let entries = std::fs::read_dir(self.path("../state/docker")).unwrap().map(|entry| entry.unwrap().path());
        assert_eq!(entries.filter(|path| path.is_dir()).count(), 0);
    }
}
