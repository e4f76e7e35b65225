//! What every style needs to know about one variant, and how each refuses a value.

use super::marks::Marks;
use super::words::Words;
use crate::model::error::{Diagnostic, grouped};
use crate::model::value::{KeyPath, Value};
use crate::planner::spec::args::{Patterns, Style, YamlReader};
use crate::planner::spec::{Spec, Variant};

/// This hint suits every refusal, since a file can hold any config.
pub const USE_A_FILE: &str = "pass the config in a file, with args = \"json\" or \"yaml\"";

pub struct Options<'a> {
    pub spec: &'a Spec,
    pub variant: &'a Variant,
    /// The base config. Under `only_overrides` it is what the program loads, without the changes of later layers.
    pub base: Value,
    pub marks: Marks<'a>,
    pub only_overrides: bool,
}

fn matches(patterns: Option<&Patterns>, key: &str) -> bool {
    patterns.is_some_and(|patterns| patterns.all.matches(key))
}

impl<'a> Options<'a> {
    pub fn new(spec: &'a Spec, variant: &'a Variant) -> Self {
        let only_overrides = spec.args.only_overrides.unwrap_or(false);
        let mut base = variant.base_over_inherited(&spec.base.to_table());
        if only_overrides {
            for change in &spec.base_changes {
                match &change.before {
                    Some(value) => _ = base.set(&change.path, value.clone()),
                    None => _ = base.unset(&change.path),
                }
            }
        }
        Self { spec, variant, base: base.into(), marks: Marks::new(spec, variant), only_overrides }
    }

    pub fn omits(&self, key: &str) -> bool {
        matches(self.spec.args.omit.as_ref(), key)
    }

    pub fn is_raw(&self, key: &str) -> bool {
        matches(self.spec.args.raw.as_ref(), key)
    }

    /// Returns whether OmegaConf reads what is passed, and so gives `${…}` and `???` a meaning.
    pub fn is_for_omegaconf(&self) -> bool {
        self.spec.args.style() == Style::Hydra || self.spec.args.reader.as_deref() == Some(&YamlReader::OmegaConf)
    }

    /// Returns whether `text` is OmegaConf's mark of a missing value, and is what `base` has at `key`.
    pub fn is_left_missing(&self, key: &str, text: &str) -> bool {
        let in_base = || self.base.as_table()?.at(&KeyPath::parse(key))?.as_str();
        text == "???" && self.is_for_omegaconf() && in_base() == Some(text)
    }

    pub fn adds(&self, key: &str) -> bool {
        matches(self.spec.args.add.as_deref(), key)
    }

    pub fn renames(&self, key: &str) -> bool {
        self.spec.args.rename.as_ref().is_some_and(|renames| renames.0.contains_key(key))
    }

    /// Returns the error that the style cannot pass `key`. It points at where the key's value came from.
    pub fn refuse(&self, key: &str, reason: &str, hint: &str) -> Diagnostic {
        Diagnostic::error(format!("the `{}` style cannot pass `{key}`: {reason}", self.spec.args.style()))
            .at(self.spec.origin(self.variant, &KeyPath::parse(key)))
            .hint(hint)
    }

    /// Returns the error that `key` and `other` would both be passed as `name`.
    pub fn refuse_clash(&self, key: &str, other: &str, name: &str) -> Diagnostic {
        let renames = self.spec.args.rename.iter().flat_map(|renames| &renames.0);
        let renames = renames.filter(|(renamed, _)| [key, other].contains(&renamed.as_str()));
        let error = self
            .refuse(key, &format!("it and `{other}` would both be `{name}`"), "`omit` one of them, or `rename` it")
            .label(self.spec.origin(self.variant, &KeyPath::parse(other)), "the other");
        renames.fold(error, |error, (_, name)| error.label(&name.span, "renamed here"))
    }

    /// Adds the argument that `write` makes for `key`. Fails if no program could be started with that argument.
    pub fn push_word(
        &self,
        words: &mut Words,
        key: &str,
        write: impl FnOnce(&mut String) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let mut written = Ok(());
        let word = words.push_with(|out| written = write(out));
        written?;
        if word.len() > Words::MAX_WORD {
            let (length, limit) = (grouped(word.len() as u128), grouped(Words::MAX_WORD as u128));
            return Err(self.refuse(
                key,
                &format!("its argument has {length} bytes; the limit is {limit}"),
                USE_A_FILE,
            ));
        }
        if word.as_bytes().contains(&0) {
            return Err(self.refuse(key, "no argument can hold a NUL character", USE_A_FILE));
        }
        Ok(())
    }
}
