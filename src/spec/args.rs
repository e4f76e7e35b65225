//! `args`: the style in which a config becomes command-line words, and that style's options.

use super::read::{At, Named, choice, section};
use crate::value::KeyGlobs;

section! {
    /// How the config reaches the program.
    pub struct ArgsTable {
        /// Default: flags.
        style: At<Style>,
        /// Pass only the keys that are set, swept or derived.
        only_overrides: bool,
        /// Keys that count in the id and the results, but are not passed.
        omit: KeyGlobs,
        /// Pass a key first and under another name.
        rename: Named<At<String>>,
        /// Keys whose strings are passed unquoted.
        raw: KeyGlobs,
    }
}

choice! {
    #[derive(Default)]
    pub enum Style {
        #[default]
        Flags = "flags",
        Pairs = "pairs",
        Hydra = "hydra",
        Farconf = "farconf",
        Absl = "absl",
        Tyro = "tyro",
        Json = "json",
        Yaml = "yaml",
        None = "none",
    }
}
