//! Another tool's sweep in, as a parsed file or a command line; the text of a sweep file with the same runs out.
//!
//! Each reader fills a `Draft` and reports what it could not carry over. `write` alone produces TOML.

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

/// A W&B or seml file, told apart by its keys.
pub fn from_file(root: &Node, diagnostics: &mut Diagnostics) -> Result<String> {
    let has = |keys: &[&str]| keys.iter().any(|key| root.get(key).is_some());
    let draft = if has(&["seml"]) {
        seml::read(root, diagnostics)
    } else if has(&["method", "parameters"]) && !has(&["hydra", "defaults"]) {
        wandb::read(root, diagnostics)
    } else {
        let name = &root.span.source().name;
        let hint = match has(&["hydra", "defaults"]) {
            true => format!("a Hydra config needs its command line too: sweep import {name} -- python train.py -m"),
            false => "a W&B sweep has `method` and `parameters`, and a seml file has `seml`".to_owned(),
        };
        diagnostics.push(Diagnostic::error("this is neither a W&B sweep nor a seml file").at(&root.span).hint(hint));
        return Err(diagnostics.fail());
    };
    finish(&draft, diagnostics)
}

/// A Hydra multirun, as words or as one string. `config` is the program's config, for `hydra.sweeper.params`.
pub fn from_command_line(words: &[String], config: Option<&Node>, diagnostics: &mut Diagnostics) -> Result<String> {
    let draft = hydra::read(words, config, diagnostics);
    finish(&draft, diagnostics)
}

fn finish(draft: &Draft, diagnostics: &mut Diagnostics) -> Result<String> {
    draft.check(diagnostics);
    let text = write::sweep_file(draft, diagnostics);
    diagnostics.check().map(|()| text)
}
