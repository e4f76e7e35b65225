//! Converts another tool's sweep, given as a parsed file or a command line, to a sweep file with the same runs, or
//! the same search.
//!
//! Each reader fills a `Draft` and reports what it could not carry over. Only `write` produces TOML.

mod draft;
mod fields;
mod hydra;
mod ranges;
mod sbatch;
mod search;
mod seml;
pub mod spell;
mod wandb;
mod write;

use draft::Draft;

use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::planner::document::Node;
use crate::planner::load::Files;

/// The keys that show a file to be a Hydra config.
const HYDRA_KEYS: [&str; 2] = ["hydra", "defaults"];

fn has_any(file: &Node, keys: &[&str]) -> bool {
    keys.iter().any(|key| file.get(key).is_some())
}

/// Imports a W&B or seml file, which are told apart by their keys. Returns the text of the sweep file.
pub fn from_file(root: &Node, diagnostics: &mut Diagnostics) -> Result<String> {
    let draft = if has_any(root, &["seml"]) {
        seml::read(root, diagnostics)
    } else if has_any(root, &["method", "parameters"]) && !has_any(root, &HYDRA_KEYS) {
        wandb::read(root, diagnostics)
    } else {
        let name = &root.span.source().name;
        let group = hydra::override_for(root).map(|word| format!(" {word}")).unwrap_or_default();
        let error = if has_any(root, &HYDRA_KEYS) {
            Diagnostic::error("a Hydra config needs its command line too")
                .hint(format!("with your program's name, run: sweep import {name} -- python train.py -m{group}"))
        } else {
            Diagnostic::error("this is neither a W&B sweep nor a seml file")
                .hint("a W&B sweep has `method` and `parameters`, and a seml file has `seml`")
        };
        diagnostics.push(error.at(&root.span));
        return Err(diagnostics.fail());
    };
    finish(&draft, diagnostics)
}

/// Imports a Hydra multirun, given as separate words or as one string. Returns the text of the sweep file. `config` is
/// the program's primary config, or the file of one of its groups. The other files that it needs come from `files`.
pub fn from_command_line(
    words: &[String],
    config: Option<&Node>,
    files: &dyn Files,
    diagnostics: &mut Diagnostics,
) -> Result<String> {
    if let Some(file) = config.filter(|file| has_any(file, &["seml", "parameters"]) && !has_any(file, &HYDRA_KEYS)) {
        let error = Diagnostic::error("this is a W&B sweep or a seml file, so it adds nothing to the command line");
        diagnostics.push(error.at(&file.span).hint("import the file alone, or the command line alone"));
    }
    let draft = hydra::read(words, config, files, diagnostics);
    finish(&draft, diagnostics)
}

fn finish(draft: &Draft, diagnostics: &mut Diagnostics) -> Result<String> {
    draft.check(diagnostics);
    let text = write::sweep_file(draft, diagnostics);
    diagnostics.check().map(|()| text)
}
