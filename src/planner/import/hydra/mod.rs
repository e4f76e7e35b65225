//! Reads a Hydra multirun's command line, and optionally the program's config, into a draft.

mod functions;
mod grammar;
mod line;
mod passing;
mod term;

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

pub use passing::{keep_unquoted_meaning, pass_keys};
use term::Term;

use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::draft::{CommandWord, DEFAULT_SAMPLES, Draft, Parameter, Values, Variation, is_beneath};
use crate::planner::import::fields::{self, as_float};
use crate::planner::import::ranges::{self, Arithmetic};
use crate::planner::import::spell;

/// These keys are dropped. Only a multirun reads them, except for `hydra.run.dir`, which a multirun ignores but all the
/// imported runs would share.
const MULTIRUN_ONLY: [&str; 6] =
    ["hydra/launcher", "hydra.launcher", "hydra/sweeper", "hydra.sweeper", "hydra.sweep", "hydra.run.dir"];

const LAUNCHER_HINT: &str = "`target`, [resources] and `output` say where runs go and where they write";

static OVERRIDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)^(\+\+|\+|~)?([A-Za-z0-9_$][A-Za-z0-9_$./-]*(?:@[A-Za-z0-9_$.-]*)?)(?:=(.*))?$")
        .expect("it is valid")
});

struct Override {
    /// The whole override, as it was written.
    word: String,
    span: Span,
    /// The `+`, `++` or `~` before the key, if there is one.
    prefix: String,
    key: String,
    term: Term,
}

/// How the multirun chose its runs.
#[derive(Default)]
struct Search {
    /// Whether `hydra.mode` turned the multirun on, and not `-m`. It would then do so again in each run.
    is_multirun_by_mode: bool,
    /// The setting which shows that a sweeper plugin drew the runs at random, if there is one.
    sampled_at: Option<Span>,
    trials: Option<i64>,
}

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
        let parsed = parse(word, span, diagnostics);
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

/// Returns the overrides in `hydra.sweeper.params`, and records the config's other multirun settings in `search`.
fn read_config(config: &Node, search: &mut Search, diagnostics: &mut Diagnostics) -> Vec<(String, Span)> {
    let Some(hydra) = config.get("hydra") else {
        let error = Diagnostic::error("this file has no `hydra` key, so it adds nothing to the command line");
        diagnostics.push(error.at(&config.span).hint("import the file alone, or the command line alone"));
        return Vec::new();
    };
    search.is_multirun_by_mode = hydra.get("mode").and_then(Node::as_str) == Some("MULTIRUN");
    let defaults = config.get("defaults").map(Node::one_or_many).unwrap_or_default();
    for (key, node) in defaults.iter().filter_map(Node::entries).flatten() {
        if key.ends_with("hydra/sweeper") && node.as_str() != Some("basic") {
            search.sampled_at = Some(node.span.clone());
        } else if key.ends_with("hydra/launcher") {
            diagnostics.push(fields::left_out("hydra/launcher", node).hint(LAUNCHER_HINT));
        }
    }
    let mut written = Vec::new();
    if let Some(launcher) = hydra.get("launcher") {
        diagnostics.push(fields::left_out("hydra.launcher", launcher).hint(LAUNCHER_HINT));
    }
    for (key, node) in hydra.get("sweeper").and_then(Node::entries).into_iter().flatten() {
        if node.scalar() == Some(&Value::Null) {
            continue;
        }
        match key.as_str() {
            "n_trials" => {
                search.trials = diagnostics.keep(fields::positive_integer(node));
                search.sampled_at.get_or_insert(node.key.clone());
            }
            "params" => {
                for (key, value) in diagnostics.keep(fields::table(node)).into_iter().flatten() {
                    let text = diagnostics.keep(fields::string(value));
                    written.extend(text.map(|text| (format!("{key}={text}"), value.span.clone())));
                }
            }
            "search_space" | "custom_search_space" | "parametrization" => diagnostics.push(
                Diagnostic::error(format!("`{key}` is one plugin's own way to describe a sweep"))
                    .at(&node.key)
                    .hint("write it under `hydra.sweeper.params`, as in `lr: interval(0, 1)`"),
            ),
            _ => diagnostics.push(fields::left_out(&format!("hydra.sweeper.{key}"), node)),
        }
    }
    written
}

fn parse(word: String, span: Span, diagnostics: &mut Diagnostics) -> Result<Override, Diagnostic> {
    // Only a deletion may lack the `=` and the value.
    let Some(parts) = OVERRIDE.captures(&word).filter(|parts| word.starts_with('~') || parts.get(3).is_some()) else {
        let error = Diagnostic::error(format!("`{word}` is not a Hydra override")).at(&span);
        return Err(error.hint("write key=a,b with no spaces in it"));
    };
    let [prefix, key, value] = [1, 2, 3].map(|group| parts.get(group).map_or("", |part| part.as_str()));
    let mut notices = Vec::new();
    let term = grammar::parse(value, &mut notices).map_err(|error| error.at(&span))?;
    notices.into_iter().for_each(|notice| diagnostics.push(notice.at(&span)));
    if ["job.num", "job.id"].iter().any(|name| value.contains("${hydra") && value.contains(name)) {
        let error = Diagnostic::error("only a multirun numbers its jobs, so this reference would have no value");
        return Err(error.at(&span).hint("import without it, then set the key to \"run.index\" under [derived]"));
    }
    let (prefix, key) = (prefix.to_owned(), key.to_owned());
    Ok(Override { word, span, prefix, key, term })
}

impl Search {
    /// Records what an override says about the search. Returns true if it configures only the multirun itself, and so
    /// must not be passed to the runs.
    fn consume(&mut self, Override { key, span, term, .. }: &Override, diagnostics: &mut Diagnostics) -> bool {
        match (key.as_str(), term) {
            (_, Term::Interval { .. }) => {
                self.sampled_at.get_or_insert(span.clone());
                return false;
            }
            ("hydra.mode", _) => self.is_multirun_by_mode = true,
            ("hydra.sweeper.n_trials", Term::One(Value::Int(trials @ 1..))) => {
                self.trials = Some(*trials);
                self.sampled_at.get_or_insert(span.clone());
            }
            ("hydra/sweeper", _) => self.sampled_at = (*term != Term::One("basic".into())).then(|| span.clone()),
            _ if key.starts_with("hydra.sweeper.params") => diagnostics.push(
                Diagnostic::error("`hydra.sweeper.params` is read only from a config file")
                    .at(span)
                    .hint("write each of them as an override of its own, as in lr=0.1,0.01"),
            ),
            _ if MULTIRUN_ONLY.iter().any(|parent| key == parent || is_beneath(key, parent)) => {
                diagnostics
                    .push(Diagnostic::warning(format!("`{key}` is not carried over")).at(span).hint(LAUNCHER_HINT));
            }
            _ => return false,
        }
        true
    }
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
