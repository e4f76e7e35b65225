//! Reads a Hydra multirun's command line, and optionally the program's config, into a draft.

mod compose;
mod dimension;
mod functions;
mod grammar;
mod line;
mod missing;
mod multirun;
mod overrides;
mod passing;
mod submitit;
mod sweepers;
mod term;
mod tree;

use indexmap::IndexMap;

use compose::Config;
pub use compose::override_for;
use dimension::Dimension;
pub use passing::{keep_unquoted_meaning, pass_keys};

use crate::model::error::{Diagnostic, Diagnostics};
use crate::planner::document::Node;
use crate::planner::import::draft::{CommandWord, Draft, Parameter, Variation, is_beneath};
use crate::planner::load::Files;

/// `named` is the config that the user has named. The files that it leads to are read from `files`.
pub fn read(words: &[String], named: Option<&Node>, files: &dyn Files, diagnostics: &mut Diagnostics) -> Draft {
    let mut draft = Draft::default();
    draft.args.style = "hydra";
    let line = line::read(words, diagnostics);
    let Some(line) = diagnostics.keep(line) else { return draft };
    let mut written = Vec::new();
    for (word, span) in line.overrides.iter().cloned() {
        let parsed = overrides::parse(word, span, diagnostics);
        written.extend(diagnostics.keep(parsed));
    }
    let chosen = compose::choices(&written);
    let config = match named {
        Some(named) => compose::compose(named, &chosen, files, diagnostics),
        None => {
            diagnostics.keep(missing::check_groups(&line, &chosen, files));
            Config { without_file: chosen.clone(), ..Config::empty(&line.span) }
        }
    };
    let mut multirun = multirun::read(&config, written, diagnostics);
    let (mut search, dimensions) = sweepers::read(&mut multirun, diagnostics);
    search.optimized_metric = multirun.optimized_metric;
    // A repeated key keeps its first position and takes its last value.
    let dimensions: IndexMap<_, _> = dimensions.into_iter().map(|dimension| (dimension.name(), dimension)).collect();

    let swept = dimensions.values().find(|dimension| !dimension.is_fixed);
    let is_multirun = line.is_multirun || multirun.is_on_by_mode;
    match swept {
        None if diagnostics.errors() == 0 && (is_multirun || named.is_some() || search.span.is_some()) => {
            diagnostics.push(missing::nothing_swept(&line, &chosen, &config, named));
        }
        Some(swept) if !is_multirun => {
            let notice = Diagnostic::notice("there is no -m, so the config is taken to set `hydra.mode: MULTIRUN`");
            diagnostics.push(notice.at(&swept.span));
            multirun.is_on_by_mode = true;
        }
        _ => {}
    }
    if named.is_none() && diagnostics.errors() == 0 {
        let notice = Diagnostic::notice("the program's config was not read, so any sweep that it defines is missing");
        let hint = "if it has `hydra.sweeper` or `hydra.mode`, name it too: sweep import conf/config.yaml -- …";
        diagnostics.push(notice.hint(hint));
    }
    draft.command = line.command.into_iter().map(CommandWord::Text).collect();
    if multirun.is_on_by_mode {
        draft.command.push(CommandWord::Text("hydra.mode=RUN".to_owned()));
    }
    draft.tables.push(("env", line.env.into_iter().map(|(name, value)| (name, value.into())).collect()));
    let passed = add_dimensions(dimensions.into_values(), &search.method.variation(), &mut draft, diagnostics);
    if diagnostics.errors() == 0 {
        search.write(&passed, &mut draft, diagnostics);
    }
    if let Some(settings) = &multirun.submitit {
        submitit::write(settings, &mut draft, diagnostics);
    }
    draft
}

/// Makes each dimension a parameter, or a word of the command. Returns those that became parameters.
fn add_dimensions(
    dimensions: impl Iterator<Item = Dimension>,
    swept: &Variation,
    draft: &mut Draft,
    diagnostics: &mut Diagnostics,
) -> Vec<Dimension> {
    let mut passed: Vec<Dimension> = Vec::new();
    for item in dimensions {
        let is_directive = item.prefix == "~" || item.key.starts_with("hydra.") || item.key.starts_with("hydra/");
        // Directives go before the other arguments. A group's option may do so too, since Hydra applies groups first.
        let listed = item.values.listed();
        let may_be_group = !listed.is_empty() && listed.iter().all(|value| value.as_str().is_some());
        let is_overruled = |earlier: &&Dimension| {
            earlier.key == item.key || (is_beneath(&earlier.key, &item.key) && (is_directive || !may_be_group))
        };
        if let Some(earlier) = passed.iter().find(is_overruled) {
            diagnostics.push(
                Diagnostic::error(format!("this has to follow `{}`, and that order cannot be kept", earlier.key))
                    .at(&item.span)
                    .label(&earlier.span, "it changes what this sets")
                    .hint("keep one of them, or put this one first"),
            );
        } else if is_directive && item.is_fixed {
            draft.command.push(CommandWord::Text(item.word));
        } else {
            draft.common.parameters.push(Parameter {
                key: item.key.clone(),
                span: item.span.clone(),
                variation: if item.is_fixed { Variation::Fixed } else { swept.clone() },
                values: item.values.clone(),
            });
            passed.push(item);
        }
    }
    pass_keys(draft, |index| passed[index].prefix.as_str());
    passing::keep_references_and_tables(draft);
    passed
}
