//! A `PATH` that holds one shell as `sh`, one `awk`, and only the tools that come with them.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use crate::scripted::scripted;
use crate::support::Sandbox;

/// All that the runner and the scenarios may call.
const TOOLS: &str =
    "cat cp cut date env find fold grep gzip head mkdir mkfifo mv rm sed seq sha256sum sleep sort tar tr uniq wc xargs";
/// Those that it does without.
const OPTIONAL_TOOLS: &str = "getconf nproc stdbuf";

#[derive(Clone, Copy, PartialEq)]
pub enum Shell {
    /// The system's `sh` and `awk`, which on Debian and Ubuntu are dash and mawk.
    Own,
    WithoutAwk,
    Busybox,
    BashWithGawk,
    /// Bash with no `setsid` and no `/proc`, and the awk of macOS.
    LikeMacos,
}

pub fn find(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

pub fn require(program: &str) -> PathBuf {
    find(program).unwrap_or_else(|| panic!("this test needs `{program}`"))
}

impl Shell {
    /// Like `scripted`. Each runner's exit code is added to the file `runner-exits`.
    pub fn sweep(self, script: &str, rest: &str) -> Sandbox {
        let sandbox = scripted(script, rest);
        let (bin, real) = (sandbox.path("../bin"), sandbox.path("../sh"));
        let (shell, setsid) = match self {
            Self::Own | Self::WithoutAwk => ("sh", find("setsid")),
            Self::Busybox => ("busybox", Some(require("busybox"))),
            Self::BashWithGawk => ("bash", find("setsid")),
            Self::LikeMacos => ("bash", None),
        };
        // Called `sh`, bash is in POSIX mode.
        symlink(require(shell), &real).unwrap();
        let lead = match self {
            Self::LikeMacos => format!(
                r#"{} -rm /bin/sh -c '{} -t tmpfs none /proc && exec "$@"' -"#,
                require("unshare").display(),
                require("mount").display()
            ),
            _ => String::new(),
        };
        Self::add_tool(&sandbox, "sh", &format!("{lead} '{}' \"$@\"\necho $? >>runner-exits", real.display()));

        let is_busybox = self == Self::Busybox;
        let needed = TOOLS.split(' ').map(|tool| (tool, Some(require(if is_busybox { shell } else { tool }))));
        let optional = OPTIONAL_TOOLS.split(' ').map(|tool| (tool, find(tool).filter(|_| !is_busybox)));
        let awk = self.awk().map(|command| command.trim_end_matches(" awk").into());
        let own = [("setsid", setsid), ("busybox", is_busybox.then(|| require(shell))), ("awk", awk)];
        for (name, path) in needed.chain(optional).chain(own) {
            path.into_iter().for_each(|path| symlink(path, bin.join(name)).unwrap());
        }
        sandbox.env("PATH", bin)
    }

    /// Puts a script on the `PATH`, in place of any tool of that name.
    pub fn add_tool(sandbox: &Sandbox, name: &str, script: &str) {
        let name = format!("../bin/{name}");
        _ = std::fs::remove_file(sandbox.path(&name));
        sandbox.write(&name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(sandbox.path(&name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Returns the command that is its `awk`.
    pub fn awk(self) -> Option<String> {
        let (program, applet) = match self {
            Self::WithoutAwk => return None,
            Self::Own => ("awk", ""),
            Self::Busybox => ("busybox", " awk"),
            Self::BashWithGawk => ("gawk", ""),
            Self::LikeMacos => ("original-awk", ""),
        };
        Some(format!("{}{applet}", require(program).display()))
    }

    pub fn has_awk(self) -> bool {
        self != Self::WithoutAwk
    }

    /// Whether the runner can find a process that has left its run's process group.
    pub fn finds_strays(self) -> bool {
        cfg!(target_os = "linux") && self != Self::LikeMacos
    }
}
