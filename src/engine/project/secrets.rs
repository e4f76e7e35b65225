//! The values of the secrets that come from this machine.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::model::error::{Diagnostic, Diagnostics, Result, grouped};
use crate::model::secret_values::SecretValues;
use crate::planner::spec::{Secret, SecretSource, Spec};
use crate::targets::host::home::expand_home;

/// One variable holds at most 131,071 bytes.
const MAX_VALUE: usize = 100_000;

/// An optional secret that has no value is empty, and the runner then leaves it out.
pub fn read_secrets(secrets: &[Secret]) -> Result<SecretValues> {
    let (mut values, mut diagnostics) = (Vec::new(), Diagnostics::default());
    for secret in secrets.iter().filter(|secret| secret.is_from_this_machine()) {
        tracing::debug!(name = secret.name, "reading a secret");
        let refuse = |why: &str| {
            Diagnostic::error(format!("cannot read the secret {}: {} {why}", secret.name, secret.source))
                .at(&secret.span)
        };
        match find(&secret.source).map(|value| value.filter(|value| !value.is_empty())) {
            Ok(Some(value)) => values.push((secret.name.clone(), value)),
            Ok(None) if secret.optional => values.push((secret.name.clone(), String::new())),
            Ok(None) => diagnostics
                .push(refuse("is missing or empty").hint("provide it, or add `optional = true` to go without")),
            Err(why) => diagnostics.push(refuse(&why).hint("a secret is one variable; a volume suits all else")),
        }
    }
    diagnostics.check().map(|()| SecretValues::new(values))
}

/// Returns the files that hold the sweep's secrets and credentials, wherever links lead. None is opened.
pub fn secret_files(spec: &Spec) -> impl Iterator<Item = PathBuf> {
    let file = |secret: &Secret| match &secret.source {
        SecretSource::File(path) => Some(expand_home(path)),
        SecretSource::Netrc(_) => Some(expand_home(&netrc_path())),
        SecretSource::Cluster { .. } | SecretSource::Env(_) => None,
    };
    let credentials = spec.docker.credentials.iter().map(|file| expand_home(&file.value.0));
    spec.secrets.iter().filter_map(file).chain(credentials).filter_map(|file| file.canonicalize().ok())
}

fn netrc_path() -> String {
    std::env::var("NETRC").ok().filter(|path| !path.is_empty()).unwrap_or_else(|| "~/.netrc".to_owned())
}

/// An error says what is wrong with the source, and never quotes it.
fn find(source: &SecretSource) -> Result<Option<String>, String> {
    match source {
        SecretSource::Cluster { .. } => Ok(None),
        SecretSource::Env(name) => std::env::var_os(name).map(|value| as_text(value.into_encoded_bytes())).transpose(),
        SecretSource::File(path) => Ok(read_file(&expand_home(path))?.map(without_trailing_blanks)),
        SecretSource::Netrc(host) => {
            let path = netrc_path();
            let Some(text) = read_file(&expand_home(&path))? else { return Ok(None) };
            netrc_password(&text, host).map_err(|()| format!("cannot be found, as {path} has a mistake in it"))
        }
    }
}

pub(super) fn netrc_password(text: &str, host: &str) -> Result<Option<String>, ()> {
    let text = text.replace("\r\n", "\n");
    // The parser takes the words of some comments for entries, and so an old password for the present one.
    let mut lines = text.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with('#'));
    // Its errors quote the file.
    let netrc = lines.join("\n").parse::<netrc::Netrc>().map_err(drop)?;
    // The `default` entry is never used, since that password is meant for whatever the user's own tools visit.
    match netrc.hosts.get(host).filter(|_| host != "default") {
        // A quote that is left open takes in the lines below, with other hosts' passwords.
        Some(entry) if entry.password.contains('\n') => Err(()),
        entry => Ok(entry.map(|entry| entry.password.clone())),
    }
}

fn read_file(path: &Path) -> Result<Option<String>, String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_VALUE as u64 + 1).read_to_end(&mut bytes)) {
        Ok(_) => as_text(bytes).map(Some),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(format!("cannot be opened: {error}")),
    }
}

fn as_text(bytes: Vec<u8>) -> Result<String, String> {
    if bytes.len() > MAX_VALUE {
        return Err(format!("has more than {} bytes", grouped(MAX_VALUE as u128)));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') { Err("is not UTF-8 text".to_owned()) } else { Ok(text.into_owned()) }
}

/// Strips the trailing blanks that an editor may have added to a token. A key of several lines is left alone, since it
/// needs its last line break.
pub(super) fn without_trailing_blanks(text: String) -> String {
    let line = text.trim_end();
    if line.contains('\n') { text } else { line.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::netrc_password;

    #[test]
    fn a_password_never_takes_in_another_hosts() {
        let netrc = |password: &str| format!("machine a password {password}\nmachine b password other\n");
        assert_eq!(netrc_password(&netrc("\"x y\" # password old"), "a"), Ok(Some("x y".to_owned())));
        assert_eq!(netrc_password(&netrc("\"x y"), "a"), Err(()));
    }
}
