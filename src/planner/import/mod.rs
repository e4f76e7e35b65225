//! Converts another tool's sweep, given as a parsed file or a command line, to a sweep file with the same runs.
//!
//! Each reader fills a `Draft` and reports what it could not carry over. Only `write` produces TOML.

mod draft;
mod fields;
mod hydra;
mod ranges;
mod seml;
mod spell;
mod wandb;
mod write;

use draft::Draft;

use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::planner::document::Node;

/// Imports a W&B or seml file, which are told apart by their keys. Returns the text of the sweep file.
pub fn from_file(root: &Node, diagnostics: &mut Diagnostics) -> Result<String> {
    let has_any = |keys: &[&str]| keys.iter().any(|key| root.get(key).is_some());
    let draft = if has_any(&["seml"]) {
        seml::read(root, diagnostics)
    } else if has_any(&["method", "parameters"]) && !has_any(&["hydra", "defaults"]) {
        wandb::read(root, diagnostics)
    } else {
        let name = &root.span.source().name;
        let hint = if has_any(&["hydra", "defaults"]) {
            format!("a Hydra config needs its command line too: sweep import {name} -- python train.py -m")
        } else {
            "a W&B sweep has `method` and `parameters`, and a seml file has `seml`".to_owned()
        };
        diagnostics.push(Diagnostic::error("this is neither a W&B sweep nor a seml file").at(&root.span).hint(hint));
        return Err(diagnostics.fail());
    };
    finish(&draft, diagnostics)
}

/// Imports a Hydra multirun, given as separate words or as one string. Returns the text of the sweep file. `config` is
/// the program's config, which is read for `hydra.sweeper.params`.
pub fn from_command_line(words: &[String], config: Option<&Node>, diagnostics: &mut Diagnostics) -> Result<String> {
    let draft = hydra::read(words, config, diagnostics);
    finish(&draft, diagnostics)
}

fn finish(draft: &Draft, diagnostics: &mut Diagnostics) -> Result<String> {
    draft.check(diagnostics);
    let text = write::sweep_file(draft, diagnostics);
    diagnostics.check().map(|()| text)
}
