//! The flags and `SWEEP_*` variables that stand in for a sweep file, and the keys that they set.

use std::path::Path;

use crate::model::error::{Diagnostic, Error, Result, Source, Span};
use crate::model::value::Value;
use crate::planner::document::{Content, Entries, Node};
use crate::planner::expr::Template;
use crate::planner::load::Fileless;

/// Each field has the text of the flag of that name.
#[derive(Default)]
pub struct OneOffSettings {
    pub name: Option<String>,
    pub image: Option<String>,
    pub preset: Option<String>,
    pub gpu: Option<String>,
    pub accelerator: Option<String>,
    pub cpu: Option<String>,
    pub memory: Option<String>,
    pub mount: Vec<String>,
    pub env: Vec<String>,
    pub code: Option<String>,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub time_limit: Option<String>,
}

/// How a flag changes the sweep.
#[derive(Clone, Copy)]
enum Effect {
    Text(&'static str),
    Count(&'static str),
    Include,
    Exclude,
    Mounts,
}

impl OneOffSettings {
    /// Returns the flags in the order in which they apply: a preset replaces all resources, and `--code` has the last word.
    fn flags(&self) -> [(&'static str, Effect, &[String]); 12] {
        [
            ("name", Effect::Text("name"), self.name.as_slice()),
            ("image", Effect::Text("image"), self.image.as_slice()),
            ("preset", Effect::Text("resources"), self.preset.as_slice()),
            ("gpu", Effect::Count("resources.gpu"), self.gpu.as_slice()),
            ("accelerator", Effect::Text("resources.accelerator"), self.accelerator.as_slice()),
            ("cpu", Effect::Text("resources.cpu"), self.cpu.as_slice()),
            ("memory", Effect::Text("resources.memory"), self.memory.as_slice()),
            ("mount", Effect::Mounts, &self.mount),
            ("include", Effect::Include, &self.include),
            ("exclude", Effect::Exclude, &self.exclude),
            ("code", Effect::Text("code.from"), self.code.as_slice()),
            ("time-limit", Effect::Text("timeout"), self.time_limit.as_slice()),
        ]
    }

    pub(super) fn add_variables(&self, layers: &mut Fileless<'_>) -> Result<()> {
        if let Some(profile) = variable("profile")? {
            layers.add_profile(profile.text());
        }
        let address = [("target", "target"), ("context", "kubernetes.context"), ("namespace", "kubernetes.namespace")];
        let address = address.into_iter().map(|(flag, key)| (flag, Effect::Text(key)));
        for (flag, effect) in self.flags().into_iter().map(|(flag, effect, _)| (flag, effect)).chain(address) {
            if let Some(value) = variable(flag)? {
                effect.apply(&if effect.takes_many() { words(&value)? } else { vec![value] }, layers)?;
            }
        }
        Ok(())
    }

    pub(super) fn add_flags(&self, layers: &mut Fileless<'_>) -> Result<()> {
        for (flag, effect, values) in self.flags() {
            let values: Vec<Span> = values.iter().map(|value| given(format!("--{flag}"), value)).collect();
            effect.apply(&values, layers)?;
        }
        for assignment in &self.env {
            let span = given("--env", assignment);
            let (name, value) = assignment.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or_else(|| {
                let error = Diagnostic::error("`--env` takes NAME=VALUE").at(&span);
                Error::usage(error.hint("for a value that must stay out of the Job, use [secrets]"))
            })?;
            layers.put("env", text_node(&Template::escape(value), &span).nested_under(name));
        }
        Ok(())
    }
}

impl Effect {
    fn takes_many(self) -> bool {
        matches!(self, Self::Include | Self::Exclude | Self::Mounts)
    }

    fn apply(self, values: &[Span], layers: &mut Fileless<'_>) -> Result<()> {
        let Some(first) = values.first() else { return Ok(()) };
        let as_typed = |value: &Span| text_node(value.text(), value);
        let list = |items| Node::new(Content::List(items), first.clone());
        match self {
            Self::Text(key) => layers.put(key, as_typed(first)),
            Self::Count(key) => {
                let count = first.text().parse().map_or_else(|_| first.text().into(), Value::Int);
                layers.put(key, Node::new(Content::Scalar(count), first.clone()));
            }
            Self::Include | Self::Exclude => {
                let is_include = matches!(self, Self::Include);
                if is_include || layers.get("code.from").is_none() {
                    layers.put("code.from", text_node("snapshot", first));
                }
                let key = if is_include { "code.include" } else { "code.exclude" };
                layers.put(key, list(values.iter().map(as_typed).collect()));
            }
            // The config's mounts stay, since its `output` and [identity] may lie on them.
            Self::Mounts => {
                let added = values.iter().map(mount).collect::<Result<Vec<_>>>()?;
                let path =
                    |mount: &Node| mount.get("path").and_then(Node::as_str).map(|path| Path::new(path).to_owned());
                let mut mounts = layers.get("mounts").map_or(Vec::new(), |mounts| mounts.one_or_many().to_vec());
                mounts.retain(|old| added.iter().all(|new| path(new) != path(old)));
                layers.put("mounts", list([mounts, added].concat()));
            }
        }
        Ok(())
    }
}

/// Returns a value that errors quote under the name of its flag or variable.
pub fn given(origin: impl Into<String>, value: &str) -> Span {
    Span::whole(&Source::inline(origin, value))
}

pub fn text_node(text: &str, span: &Span) -> Node {
    Node::new(Content::Scalar(text.into()), span.clone())
}

/// Returns the variable that stands for `--flag`, unless it is empty.
fn variable(flag: &str) -> Result<Option<Span>> {
    // Inside a run, SWEEP_NAME tells whose run it is.
    if flag == "name" && std::env::var_os("SWEEP_LAUNCH_ID").is_some() {
        return Ok(None);
    }
    let name = format!("SWEEP_{}", flag.to_uppercase().replace('-', "_"));
    let Some(value) = std::env::var_os(&name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let value = value.to_str().ok_or_else(|| Diagnostic::error(format!("{name} is not UTF-8 text")))?;
    Ok(Some(given(name, value)))
}

fn words(list: &Span) -> Result<Vec<Span>> {
    let words = shlex::split(list.text())
        .ok_or_else(|| Diagnostic::error("this cannot be split into words; is a quote left open?").at(list))?;
    Ok(words.iter().map(|word| given(&list.source().name, word)).collect())
}

fn mount(written: &Span) -> Result<Node> {
    let refuse = || {
        let error = Diagnostic::error("a mount is SOURCE:PATH or SOURCE:PATH:ro").at(written);
        Error::usage(error.hint("for a claim, datasets:/data; for a folder of the node, /scratch:/scratch"))
    };
    let (source, path, read_only) = match written.text().split(':').collect::<Vec<_>>()[..] {
        [source, path] | [source, path, "rw"] => (source, path, false),
        [source, path, "ro"] => (source, path, true),
        _ => return Err(refuse()),
    };
    let source = match source.chars().next().ok_or_else(refuse)? {
        '/' => ("host_path", text_node(source, written)),
        '.' => {
            let folder = Path::new(source).canonicalize();
            let folder =
                folder.map_err(|error| Diagnostic::error(format!("cannot find `{source}`: {error}")).at(written))?;
            ("host_path", text_node(&Template::escape(&folder.to_string_lossy()), written))
        }
        _ => ("pvc", text_node(source, written)),
    };
    let read_only = Node::new(Content::Scalar(Value::Bool(read_only)), written.clone());
    let entries = [source, ("path", text_node(path, written)), ("read_only", read_only)];
    let entries: Entries = entries.into_iter().map(|(key, node)| (key.to_owned(), node)).collect();
    Ok(Node::new(Content::Table(entries), written.clone()))
}
