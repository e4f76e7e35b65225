//! Which program builds images and runs containers on this machine.

use std::os::unix::fs::PermissionsExt;

use crate::model::error::Diagnostic;

/// Returns the program that `docker.engine` names, else the first of docker and podman on `PATH`. Nothing is run.
pub fn find_container_engine(named: Option<&str>) -> Result<String, Diagnostic> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_installed = |program: &&str| {
        let mut files = std::env::split_paths(&path).filter_map(|folder| folder.join(program).metadata().ok());
        files.any(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    named.or_else(|| ["docker", "podman"].into_iter().find(is_installed)).map(str::to_owned).ok_or_else(|| {
        Diagnostic::error("neither docker nor podman is on PATH").hint("install one, or set `docker.engine`")
    })
}
