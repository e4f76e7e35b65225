//! Texts that must have a certain form: names, labels, paths and images.

use indexmap::IndexMap;

use super::read::{At, Named, Reader, Setting};
use super::scalars::{Text, checked_text};
use crate::model::error::Diagnostic;
use crate::model::value::{is_dns_label, is_label_word};
use crate::planner::document::Node;

checked_text!(
    ObjectName,
    "string",
    is_subdomain,
    "a valid Kubernetes name",
    "use lower-case letters, digits, - and ., with a letter or digit at each end"
);
checked_text!(
    LabelKey,
    "string",
    is_label_key,
    "a valid label name",
    "use up to 63 letters, digits, -, _ and ., after an optional prefix such as example.com/"
);
checked_text!(
    LabelValue,
    ["string", "number", "boolean"],
    |text: &str| text.is_empty() || is_label_word(text),
    "a valid label value",
    "use up to 63 letters, digits, -, _ and ., with a letter or digit at each end; `| slug` makes one, and [annotations] take any text"
);
checked_text!(
    AbsolutePath,
    "string",
    |text: &str| text.starts_with('/') && !text.contains(':'),
    "a valid absolute path",
    "start it with /, and use no colon"
);
checked_text!(
    Image,
    "string",
    |text: &str| !text.is_empty()
        && !text.contains("://")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c)),
    "a valid image",
    "write it as for `docker pull`, such as python:3.13-slim; `| slug` makes a branch's name fit in a tag"
);

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

fn is_label_key(text: &str) -> bool {
    text.split_once('/').map_or(is_label_word(text), |(prefix, name)| is_subdomain(prefix) && is_label_word(name))
}

#[derive(Clone, Debug, Default, schemars::JsonSchema)]
#[schemars(with = "Named<LabelValue>")]
pub struct Labels(pub IndexMap<String, String>);

#[derive(Clone, Debug, Default, schemars::JsonSchema)]
#[schemars(with = "Named<LabelValue>")]
pub struct Annotations(pub IndexMap<String, String>);

impl Setting for Labels {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        read_metadata(node, reader, |value: LabelValue| value.0).map(Self)
    }
}

impl Setting for Annotations {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        read_metadata(node, reader, |value: Text| value.0).map(Self)
    }
}

fn read_metadata<T: Setting>(
    node: &Node,
    reader: &mut Reader<'_>,
    text: fn(T) -> String,
) -> Result<IndexMap<String, String>, Diagnostic> {
    let entries = Named::<At<T>>::read(node, reader)?.0;
    for (key, value) in &entries {
        reader.diagnostics.keep(LabelKey::new(key).map_err(|error| error.at(&value.key)));
        if is_sweeps_own(key) {
            let error =
                Diagnostic::error(format!("sweep sets `{key}` itself, to find the launch again")).at(&value.key);
            reader.diagnostics.push(error.hint("choose another name; `--launch-id` names the launch"));
        }
    }
    Ok(entries.into_iter().map(|(key, value)| (key, text(value.value))).collect())
}

/// Returns whether a label or annotation is one of those by which a launch is found again.
pub fn is_sweeps_own(key: &str) -> bool {
    ["launch-id", "app.kubernetes.io/managed-by"].contains(&key) || key.starts_with("sweep-planner/")
}
