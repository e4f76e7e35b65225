//! `[secrets]`: where each value is found. No value is known before a launch is submitted.

use std::fmt;

use super::command::check_variable_name;
use super::names::ObjectName;
use super::read::{Named, Reader, Sections, Setting, section};
use crate::model::error::{Diagnostic, Span};
use crate::planner::document::Node;

section! {
    /// Where one variable's value is found.
    pub struct SecretTable {
        /// A Secret in the launch's namespace.
        secret: ObjectName,
        /// Its key. Default: the variable's name.
        key: String,
        /// A variable of this machine.
        env: String,
        /// A file of this machine, relative to this file or to ~/.
        file: String,
        /// A host, such as api.wandb.ai, whose password is in ~/.netrc.
        netrc: String,
        /// Leave the variable out if there is no value.
        optional: bool,
    }
}

#[derive(Clone, Debug)]
pub struct Secret {
    pub name: String,
    pub source: SecretSource,
    pub optional: bool,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SecretSource {
    Cluster { secret: String, key: String },
    Env(String),
    File(String),
    Netrc(String),
}

impl Secret {
    pub fn is_from_this_machine(&self) -> bool {
        !matches!(self.source, SecretSource::Cluster { .. })
    }
}

impl fmt::Display for SecretSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster { secret, key } => write!(f, "the key `{key}` of the Secret `{secret}`"),
            Self::Env(name) => write!(f, "the variable {name}"),
            Self::File(path) => write!(f, "the file {path}"),
            Self::Netrc(host) => write!(f, "the netrc entry for {host}"),
        }
    }
}

#[derive(Clone, Debug, Default, schemars::JsonSchema)]
#[schemars(with = "Sections<SecretTable>")]
pub struct Secrets(pub Vec<Secret>);

impl Setting for Secrets {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let entries = Named::<Node>::read(node, reader)?;
        let secret = |(name, node): (String, Node)| {
            let secret = read_one(name, &node, reader);
            reader.diagnostics.keep(secret)
        };
        Ok(Self(entries.0.into_iter().filter_map(secret).collect()))
    }
}

fn read_one(name: String, node: &Node, reader: &mut Reader<'_>) -> Result<Secret, Diagnostic> {
    let ways =
        "write { env = \"NAME\" }, { file = \"path\" }, { netrc = \"host\" } or { secret = \"name\", key = \"key\" }";
    // This may be the value itself, so the error shows no line of the file.
    if node.entries().is_none() {
        let (source, line) = (node.key.source(), node.key.line_number());
        let error = format!("the secret {name} at {}:{line} must say where its value is, and not hold it", source.name);
        return Err(Diagnostic::error(error).hint(ways));
    }
    check_variable_name(&name, &node.key)?;
    let table: SecretTable = reader.read_whole(node)?;
    let source = match (table.secret, table.key, table.env, table.file, table.netrc) {
        (Some(secret), key, None, None, None) => {
            SecretSource::Cluster { secret: secret.0, key: key.unwrap_or_else(|| name.clone()) }
        }
        (None, None, Some(variable), None, None) => SecretSource::Env(variable),
        (None, None, None, Some(path), None) => SecretSource::File(path),
        (None, None, None, None, Some(host)) => SecretSource::Netrc(host),
        _ => return Err(Diagnostic::error("a secret needs exactly one source").at(&node.span).hint(ways)),
    };
    Ok(Secret { name, source, optional: table.optional.unwrap_or(false), span: node.key.clone() })
}
