//! A resolved config in; the words that carry it to the program out, or the file that does.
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
    form: Form<'a>,
}

enum Form<'a> {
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
        // The options belong to the whole sweep, so once is enough.
        if std::ptr::eq(variant, &spec.variants[0]) {
            unused::warn_of_idle_options(spec, diagnostics);
        }
        let form = match spec.args.style() {
            Style::Flags => Form::Flags(Flags::new(&spec.args, &dialect::FLAGS)),
            Style::Pairs => Form::Flags(Flags::new(&spec.args, pairs::dialect(&spec.args))),
            Style::Absl => Form::Flags(Flags::new(&spec.args, &absl::DIALECT)),
            Style::Tyro => Form::Flags(Flags::new(&spec.args, &tyro::DIALECT)),
            Style::Hydra => Form::Hydra(Hydra::new(&options, diagnostics)),
            Style::Farconf => Form::Farconf,
            Style::Json => Form::Json,
            Style::Yaml => Form::Yaml,
            Style::None => {
                unused::warn_of_unread_axes(&options, diagnostics);
                Form::None
            }
        };
        Self { options, form }
    }

    /// The name, within the run's folder, of the file that holds the config, if the style has one.
    pub fn file_name(&self) -> Option<&'static str> {
        match self.form {
            Form::Json => Some("sweep-config.json"),
            Form::Yaml => Some("sweep-config.yaml"),
            _ => None,
        }
    }

    /// Appends the words that follow `command`, and gives the text of the style's file, if it has one.
    pub fn write(&self, config: &Table, run_dir: &str, words: &mut Words) -> Result<Option<String>, Diagnostic> {
        let options = &self.options;
        let select = |rules| Selection::of(config, options, rules);
        match &self.form {
            Form::Flags(flags) => flags.write(options, &select(flags.rules())?, words)?,
            Form::Hydra(hydra) => hydra.write(options, config, &select(hydra::RULES)?, run_dir, words)?,
            Form::Farconf => farconf::write(options, &select(farconf::RULES)?, words)?,
            Form::Json => return json::file(options, &select(Rules::LEAVES)?).map(Some),
            Form::Yaml => return yaml::file(options, &select(Rules::LEAVES)?).map(Some),
            Form::None => {}
        }
        Ok(None)
    }
}
