//! A `PATH` that holds one shell as `sh`, and only the tools that come with it.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use crate::scripted::scripted;
use crate::support::Sandbox;

/// All that the runner and the scenarios may call.
const TOOLS: &str = "cat cut date env fold grep head mkdir mkfifo mv rm seq sleep tr";
/// Those that it does without.
const OPTIONAL_TOOLS: &str = "getconf nproc stdbuf";

#[derive(Clone, Copy, PartialEq)]
pub enum Shell {
    /// The system's `sh`, which on Debian and Ubuntu is dash.
    Own,
    Busybox,
    BashWithoutSetsid,
    /// As on macOS.
    BashWithoutProc,
}

pub fn find(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

fn require(program: &str) -> PathBuf {
    find(program).unwrap_or_else(|| panic!("this test needs `{program}`"))
}

impl Shell {
    /// Like `scripted`. Each runner's exit code is added to the file `runner-exits`.
    pub fn sweep(self, script: &str, rest: &str) -> Sandbox {
        let sandbox = scripted(script, rest);
        let (bin, real) = (sandbox.path("../bin"), sandbox.path("../sh"));
        let (shell, setsid) = match self {
            Self::Own => ("sh", find("setsid")),
            Self::Busybox => ("busybox", Some(require("busybox"))),
            Self::BashWithoutSetsid | Self::BashWithoutProc => ("bash", None),
        };
        // Called `sh`, bash is in POSIX mode.
        symlink(require(shell), &real).unwrap();
        let lead = match self {
            Self::BashWithoutProc => format!(
                r#"{} -rm /bin/sh -c '{} -t tmpfs none /proc && exec "$@"' -"#,
                require("unshare").display(),
                require("mount").display()
            ),
            _ => String::new(),
        };
        sandbox.write("../bin/sh", format!("#!/bin/sh\n{lead} '{}' \"$@\"\necho $? >>runner-exits\n", real.display()));
        std::fs::set_permissions(bin.join("sh"), PermissionsExt::from_mode(0o755)).unwrap();

        let is_busybox = self == Self::Busybox;
        let needed = TOOLS.split(' ').map(|tool| (tool, Some(require(if is_busybox { shell } else { tool }))));
        let optional = OPTIONAL_TOOLS.split(' ').map(|tool| (tool, find(tool).filter(|_| !is_busybox)));
        let own = [("setsid", setsid), ("busybox", is_busybox.then(|| require(shell)))];
        for (name, path) in needed.chain(optional).chain(own) {
            path.into_iter().for_each(|path| symlink(path, bin.join(name)).unwrap());
        }
        sandbox.env("PATH", bin)
    }

    /// Whether the runner can find a process that has left its run's process group.
    pub fn finds_strays(self) -> bool {
        cfg!(target_os = "linux") && self != Self::BashWithoutProc
    }
}
