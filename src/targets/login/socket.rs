//! Where the control sockets of our ssh connections are kept.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use sha2::{Digest, Sha256};

use crate::model::error::{Diagnostic, ErrorKind};
use crate::model::value::hex;

/// Returns the socket for the connection that `identity` describes.
///
/// A socket's path may have about 85 bytes. The state directory and macOS's `$TMPDIR` can be too long for that, and
/// `$XDG_RUNTIME_DIR` goes at logout, while a steerer stays.
pub fn path_for(identity: &str) -> Result<PathBuf, Diagnostic> {
    let folder = PathBuf::from(format!("/tmp/sweep-ssh-{}", geteuid().as_raw()));
    make_private(&folder)?;
    Ok(folder.join(hex(&Sha256::digest(identity)[..10])))
}

/// Whoever can write to the folder could stand in for the login node, and would be sent the secrets.
fn make_private(folder: &Path) -> Result<(), Diagnostic> {
    let made = DirBuilder::new().mode(0o700).create(folder);
    let why = match fs::symlink_metadata(folder) {
        Ok(found) if found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o077 == 0 => return Ok(()),
        Ok(_) => "it is not a folder that only you can open".to_owned(),
        Err(error) => made.err().unwrap_or(error).to_string(),
    };
    Err(Diagnostic::error(format!("cannot keep an ssh connection in {}: {why}", folder.display()))
        .kind(ErrorKind::Storage)
        .hint("remove it, or set `ControlMaster auto`, `ControlPath` and `ControlPersist` in your ssh config"))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_folder_that_others_can_open_and_a_link_are_refused() {
        let root = tempfile::tempdir().unwrap();
        let (folder, link) = (root.path().join("sockets"), root.path().join("link"));
        assert!(make_private(&folder).is_ok() && make_private(&folder).is_ok());
        symlink(&folder, &link).unwrap();
        assert!(make_private(&link).is_err());
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o750)).unwrap();
        assert!(make_private(&folder).is_err());
    }
}
