//! Reads a Hydra multirun's command line, and optionally the program's config, into a draft.

mod functions;
mod grammar;
mod line;
mod overrides;
mod passing;
mod search;
mod term;

use indexmap::IndexMap;

use overrides::Override;
pub use passing::{keep_unquoted_meaning, pass_keys};
use search::{Search, read_config};
use term::Term;

use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::draft::{CommandWord, DEFAULT_SAMPLES, Draft, Parameter, Values, Variation, is_beneath};
use crate::planner::import::fields::as_float;
use crate::planner::import::ranges::{self, Arithmetic};
use crate::planner::import::spell;

pub fn read(words: &[String], config: Option<&Node>, diagnostics: &mut Diagnostics) -> Draft {
    let mut draft = Draft::default();
    draft.args.style = "hydra";
    let line = line::read(words, diagnostics);
    let Some(line) = diagnostics.keep(line) else { return draft };
    let mut search = Search::default();
    let mut written = config.map(|config| read_config(config, &mut search, diagnostics)).unwrap_or_default();
    let config_override_count = written.len();
    written.extend(line.overrides);
    // A repeated key keeps its first position and takes its last value.
    let mut overrides = IndexMap::new();
    for (word, span) in written {
        let parsed = overrides::parse(word, span, diagnostics);
        if let Some(parsed) = diagnostics.keep(parsed)
            && !search.consume(&parsed, diagnostics)
        {
            overrides.insert(format!("{}{}", parsed.prefix, parsed.key), parsed);
        }
    }
    let overrides: Vec<Override> = overrides.into_values().collect();
    let sweep = overrides.iter().find(|item| !matches!(item.term, Term::One(_)));
    if !line.is_multirun && !search.is_multirun_by_mode && (sweep.is_some() || config_override_count > 0) {
        let notice = Diagnostic::notice("there is no -m, so the config is taken to set `hydra.mode: MULTIRUN`");
        diagnostics.push(notice.at(sweep.map(|sweep| &sweep.span)));
        search.is_multirun_by_mode = true;
    }
    if config.is_none() && diagnostics.errors() == 0 {
        let notice = Diagnostic::notice("the program's config was not read, so any sweep that it defines is missing");
        let hint = "if it has `hydra.sweeper` or `hydra.mode`, name it too: sweep import conf/config.yaml -- …";
        diagnostics.push(notice.hint(hint));
    }
    draft.command = line.command.into_iter().map(CommandWord::Text).collect();
    if search.is_multirun_by_mode {
        draft.command.push(CommandWord::Text("hydra.mode=RUN".to_owned()));
    }
    draft.tables.push(("env", line.env.into_iter().map(|(name, value)| (name, value.into())).collect()));
    add_overrides(&overrides, &search, &mut draft, diagnostics);
    draft
}

fn add_overrides(overrides: &[Override], search: &Search, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let mut passed: Vec<&Override> = Vec::new();
    for item in overrides {
        let is_fixed = matches!(item.term, Term::One(_));
        let is_directive = item.prefix == "~" || item.key.starts_with("hydra.") || item.key.starts_with("hydra/");
        // Directives go before the other arguments. A group's option may do so too, since Hydra applies groups first.
        let may_be_group = match &item.term {
            Term::One(value) => value.as_str().is_some(),
            Term::Choice(values) => values.iter().all(|value| value.as_str().is_some()),
            _ => false,
        };
        let is_overruled = |earlier: &&&Override| {
            earlier.key == item.key || (is_beneath(&earlier.key, &item.key) && (is_directive || !may_be_group))
        };
        if let Some(earlier) = passed.iter().find(is_overruled) {
            diagnostics.push(
                Diagnostic::error(format!("this has to follow `{}`, and that order cannot be kept", earlier.key))
                    .at(&item.span)
                    .label(&earlier.span, "it changes what this sets")
                    .hint("keep one of them, or put this one first"),
            );
        } else if is_directive && is_fixed {
            draft.command.push(CommandWord::Text(item.word.clone()));
        } else {
            let values = values(item, diagnostics);
            let Some(values) = diagnostics.keep(values) else { continue };
            let variation = if is_fixed {
                Variation::Fixed
            } else if search.sampled_at.is_some() {
                Variation::Random
            } else {
                Variation::Grid
            };
            draft.common.parameters.push(Parameter {
                key: item.key.clone(),
                span: item.span.clone(),
                variation,
                values,
            });
            passed.push(item);
        }
    }
    pass_keys(draft, |index| passed[index].prefix.as_str());
    passing::keep_references_and_tables(draft);
    if draft.common.parameters.iter().any(|parameter| parameter.variation == Variation::Random) {
        let samples = search.trials.unwrap_or(DEFAULT_SAMPLES);
        draft.common.samples = Some(samples);
        diagnostics.push(
            Diagnostic::warning(format!("a sweeper plugin's search becomes {samples} random draws of every swept key"))
                .at(&search.sampled_at)
                .hint("set `samples` to the number that you want; a `range` leaves out its end, as in plain Hydra"),
        );
    }
}

fn values(item: &Override, diagnostics: &mut Diagnostics) -> Result<Values, Diagnostic> {
    if item.prefix == "~" {
        return Err(Diagnostic::error("a deletion cannot be swept")
            .at(&item.span)
            .hint(format!("write ~{}", item.key)));
    }
    match &item.term {
        Term::One(value) => Ok(Values::Listed(vec![value.clone()])),
        Term::Choice(values) => Ok(Values::Listed(values.clone())),
        Term::Range(numbers) => ranges::range(numbers, Arithmetic::Hydra, &item.span, diagnostics),
        Term::Interval { low, log: true, .. } if as_float(low) <= 0.0 => {
            Err(Diagnostic::error("a log interval must start above 0")
                .at(&item.span)
                .hint("give values, not exponents"))
        }
        Term::Interval { low, high, log } => {
            let (function, step) = match (matches!(low, Value::Int(_)), log) {
                (true, true) => ("loguniform", Some(&Value::Int(1))),
                (false, true) => ("loguniform", None),
                (true, false) => ("randint", None),
                (false, false) => ("uniform", None),
            };
            Ok(Values::Distribution(spell::call(function, &[low, high], step)))
        }
    }
}
