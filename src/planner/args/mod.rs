//! Turns a resolved config into the arguments, or the file, that pass it to the program.
//!
//! `select` picks the values to pass and names them. A style then writes each one, or refuses it.

mod absl;
mod dialect;
mod entry;
mod farconf;
mod flags;
mod hydra;
mod json;
mod literal;
mod marks;
mod meaning;
mod nest;
mod omegaconf;
mod options;
mod pairs;
mod select;
mod tyro;
mod unused;
mod words;
mod yaml;

use flags::Flags;
use hydra::Hydra;
use options::Options;
use select::{Rules, Selection};
pub use words::Words;

use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::Table;
use crate::planner::spec::args::Style;
use crate::planner::spec::{Spec, Variant};

/// Writes the arguments of one variant's runs.
pub struct Writer<'a> {
    options: Options<'a>,
    style: StyleWriter<'a>,
}

/// The writer for the sweep's style. The `flags`, `pairs`, `absl` and `tyro` styles share `Flags`.
enum StyleWriter<'a> {
    Flags(Flags<'a>),
    Hydra(Hydra),
    Farconf,
    Json,
    Yaml,
    None,
}

impl<'a> Writer<'a> {
    pub fn new(spec: &'a Spec, variant: &'a Variant, diagnostics: &mut Diagnostics) -> Self {
        let options = Options::new(spec, variant);
        // The options belong to the whole sweep, so only the first variant checks them.
        if std::ptr::eq(variant, &spec.variants[0]) {
            unused::warn_of_unmatched_options(spec, diagnostics);
        }
        let style = match spec.args.style() {
            Style::Flags => StyleWriter::Flags(Flags::new(&spec.args, &dialect::FLAGS)),
            Style::Pairs => StyleWriter::Flags(Flags::new(&spec.args, pairs::dialect(&spec.args))),
            Style::Absl => StyleWriter::Flags(Flags::new(&spec.args, &absl::DIALECT)),
            Style::Tyro => StyleWriter::Flags(Flags::new(&spec.args, &tyro::DIALECT)),
            Style::Hydra => StyleWriter::Hydra(Hydra::new(&options, diagnostics)),
            Style::Farconf => StyleWriter::Farconf,
            Style::Json => StyleWriter::Json,
            Style::Yaml => StyleWriter::Yaml,
            Style::None => {
                unused::warn_of_unread_axes(&options, diagnostics);
                StyleWriter::None
            }
        };
        Self { options, style }
    }

    /// Returns the name of the config file within the run's folder, if the style writes one.
    pub fn file_name(&self) -> Option<&'static str> {
        match self.style {
            StyleWriter::Json => Some("sweep-config.json"),
            StyleWriter::Yaml => Some("sweep-config.yaml"),
            _ => None,
        }
    }

    /// Warns about what the program would take differently from how a base file meant it.
    pub fn warn_of_lost_meaning<'c>(
        &self,
        configs: impl Iterator<Item = &'c Table> + Clone,
        diagnostics: &mut Diagnostics,
    ) {
        let (rules, lists_are_json) = match &self.style {
            StyleWriter::Flags(flags) => (flags.rules(), flags.lists_are_json()),
            StyleWriter::Hydra(_) => (hydra::RULES, false),
            StyleWriter::Farconf => (farconf::RULES, true),
            StyleWriter::Json | StyleWriter::Yaml => (Rules::LEAVES, false),
            StyleWriter::None => return,
        };
        meaning::warn(&self.options, configs, rules, lists_are_json, diagnostics);
    }

    /// Appends the arguments that follow `command`. Returns the text of the config file, if the style writes one.
    pub fn write(&self, config: &Table, run_dir: &str, words: &mut Words) -> Result<Option<String>, Diagnostic> {
        let options = &self.options;
        let select = |rules| Selection::of(config, options, rules);
        match &self.style {
            StyleWriter::Flags(flags) => flags.write(options, &select(flags.rules())?, words)?,
            StyleWriter::Hydra(hydra) => hydra.write(options, config, &select(hydra::RULES)?, run_dir, words)?,
            StyleWriter::Farconf => farconf::write(options, &select(farconf::RULES)?, words)?,
            StyleWriter::Json => return json::file(options, &select(Rules::LEAVES)?).map(Some),
            StyleWriter::Yaml => return yaml::file(options, &select(Rules::LEAVES)?).map(Some),
            StyleWriter::None => {}
        }
        Ok(None)
    }
}
