//! A Hydra multirun command line, and perhaps the program's config, in; a draft out.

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
use crate::planner::import::draft::{DEFAULT_SAMPLES, Draft, Parameter, Place, Values, Word, is_beneath};
use crate::planner::import::fields::{self, size};
use crate::planner::import::ranges::{self, Arithmetic};
use crate::planner::import::spell;

/// What only a multirun reads, and the one folder that it ignores but every run here would share.
const MULTIRUN_ONLY: [&str; 6] =
    ["hydra/launcher", "hydra.launcher", "hydra/sweeper", "hydra.sweeper", "hydra.sweep", "hydra.run.dir"];

const WHERE_IT_RUNS: &str = "`target`, [resources] and `output` say where runs go and where they write";

static OVERRIDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)^(\+\+|\+|~)?([A-Za-z0-9_$][A-Za-z0-9_$./-]*(?:@[A-Za-z0-9_$.-]*)?)(?:=(.*))?$")
        .expect("it is valid")
});

struct Override {
    word: String,
    span: Span,
    prefix: String,
    key: String,
    term: Term,
}

/// How the multirun chose its runs.
#[derive(Default)]
struct Search {
    /// Something else than `-m` turned it on, and would again in each run.
    by_mode: bool,
    /// What shows that a plugin drew the runs.
    sampled: Option<Span>,
    trials: Option<i64>,
}

pub fn read(words: &[String], config: Option<&Node>, diagnostics: &mut Diagnostics) -> Draft {
    let mut draft = Draft::default();
    draft.args.style = "hydra";
    let line = line::read(words, diagnostics);
    let Some(line) = diagnostics.keep(line) else { return draft };
    let mut search = Search::default();
    let mut written = config.map(|config| read_config(config, &mut search, diagnostics)).unwrap_or_default();
    let from_config = written.len();
    written.extend(line.overrides);
    // A repeated key keeps its first place and takes its last value.
    let mut overrides = IndexMap::new();
    for (word, span) in written {
        let parsed = parse(word, span, diagnostics);
        if let Some(parsed) = diagnostics.keep(parsed).filter(|parsed| !search.takes(parsed, diagnostics)) {
            overrides.insert(format!("{}{}", parsed.prefix, parsed.key), parsed);
        }
    }
    let overrides: Vec<Override> = overrides.into_values().collect();
    let sweep = overrides.iter().find(|one| !matches!(one.term, Term::One(_)));
    if !line.is_multirun && !search.by_mode && (sweep.is_some() || from_config > 0) {
        let notice = Diagnostic::notice("there is no -m, so the config is taken to set `hydra.mode: MULTIRUN`");
        diagnostics.push(notice.at(sweep.map(|sweep| &sweep.span)));
        search.by_mode = true;
    }
    if config.is_none() && diagnostics.errors() == 0 {
        let notice = Diagnostic::notice("the program's config was not read, so any sweep that it defines is missing");
        let remedy = "if it has `hydra.sweeper` or `hydra.mode`, name it too: sweep import conf/config.yaml -- …";
        diagnostics.push(notice.hint(remedy));
    }
    draft.command = line.command.into_iter().map(Word::Text).collect();
    draft.command.extend(search.by_mode.then(|| Word::Text("hydra.mode=RUN".to_owned())));
    draft.tables.push(("env", line.env.into_iter().map(|(name, value)| (name, value.into())).collect()));
    add_overrides(&overrides, &search, &mut draft, diagnostics);
    draft
}

/// The overrides in `hydra.sweeper.params`.
fn read_config(config: &Node, search: &mut Search, diagnostics: &mut Diagnostics) -> Vec<(String, Span)> {
    let Some(hydra) = config.get("hydra") else {
        let error = Diagnostic::error("this file has no `hydra` key, so it adds nothing to the command line");
        diagnostics.push(error.at(&config.span).hint("import the file alone, or the command line alone"));
        return Vec::new();
    };
    search.by_mode = hydra.get("mode").and_then(Node::as_str) == Some("MULTIRUN");
    let defaults = config.get("defaults").map(Node::one_or_many).unwrap_or_default();
    for (key, node) in defaults.iter().filter_map(Node::entries).flatten() {
        if key.ends_with("hydra/sweeper") && node.as_str() != Some("basic") {
            search.sampled = Some(node.span.clone());
        } else if key.ends_with("hydra/launcher") {
            diagnostics.push(fields::left_out("hydra/launcher", node).hint(WHERE_IT_RUNS));
        }
    }
    let mut written = Vec::new();
    if let Some(launcher) = hydra.get("launcher") {
        diagnostics.push(fields::left_out("hydra.launcher", launcher).hint(WHERE_IT_RUNS));
    }
    for (key, node) in hydra.get("sweeper").and_then(Node::entries).into_iter().flatten() {
        match key.as_str() {
            _ if node.scalar() == Some(&Value::Null) => {}
            "n_trials" => {
                search.trials = diagnostics.keep(fields::positive_integer(node));
                search.sampled.get_or_insert(node.key.clone());
            }
            "params" => {
                for (key, value) in diagnostics.keep(fields::table(node)).into_iter().flatten() {
                    let text = diagnostics.keep(fields::word(value));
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
    let parts = OVERRIDE.captures(&word).filter(|parts| word.starts_with('~') || parts.get(3).is_some());
    let Some([prefix, key, value]) =
        parts.map(|parts| [1, 2, 3].map(|at| parts.get(at).map_or("", |part| part.as_str())))
    else {
        let error = Diagnostic::error(format!("`{word}` is not a Hydra override")).at(&span);
        return Err(error.hint("write key=a,b with no spaces in it"));
    };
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
    /// Whether this override steers the multirun itself, and so is not for the runs.
    fn takes(&mut self, Override { key, span, term, .. }: &Override, diagnostics: &mut Diagnostics) -> bool {
        match (key.as_str(), term) {
            (_, Term::Interval { .. }) => {
                self.sampled.get_or_insert(span.clone());
                return false;
            }
            ("hydra.mode", _) => self.by_mode = true,
            ("hydra.sweeper.n_trials", Term::One(Value::Int(trials @ 1..))) => {
                self.trials = Some(*trials);
                self.sampled.get_or_insert(span.clone());
            }
            ("hydra/sweeper", _) => self.sampled = (*term != Term::One("basic".into())).then(|| span.clone()),
            _ if key.starts_with("hydra.sweeper.params") => diagnostics.push(
                Diagnostic::error("`hydra.sweeper.params` is read only from a config file")
                    .at(span)
                    .hint("write each of them as an override of its own, as in lr=0.1,0.01"),
            ),
            _ if MULTIRUN_ONLY.iter().any(|parent| key == parent || is_beneath(key, parent)) => {
                diagnostics
                    .push(Diagnostic::warning(format!("`{key}` is not carried over")).at(span).hint(WHERE_IT_RUNS));
            }
            _ => return false,
        }
        true
    }
}

fn add_overrides(overrides: &[Override], search: &Search, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let mut passed: Vec<&Override> = Vec::new();
    for one in overrides {
        let is_fixed = matches!(one.term, Term::One(_));
        let is_directive = one.prefix == "~" || one.key.starts_with("hydra.") || one.key.starts_with("hydra/");
        // These go before the other arguments. A group's option may, since Hydra applies groups first anyway.
        let is_group = match &one.term {
            Term::One(value) => value.as_str().is_some(),
            Term::Choice(values) => values.iter().all(|value| value.as_str().is_some()),
            _ => false,
        };
        let is_overruled = |earlier: &&&Override| {
            earlier.key == one.key || (is_beneath(&earlier.key, &one.key) && (is_directive || !is_group))
        };
        if let Some(earlier) = passed.iter().find(is_overruled) {
            diagnostics.push(
                Diagnostic::error(format!("this has to follow `{}`, and that order cannot be kept", earlier.key))
                    .at(&one.span)
                    .label(&earlier.span, "it changes what this sets")
                    .hint("keep one of them, or put this one first"),
            );
        } else if is_directive && is_fixed {
            draft.command.push(Word::Text(one.word.clone()));
        } else {
            let values = values(one, diagnostics);
            let Some(values) = diagnostics.keep(values) else { continue };
            let swept = if search.sampled.is_some() { Place::Random } else { Place::Grid };
            let place = if is_fixed { Place::Fixed } else { swept };
            draft.common.parameters.push(Parameter { key: one.key.clone(), span: one.span.clone(), place, values });
            passed.push(one);
        }
    }
    pass_keys(draft, |index| passed[index].prefix.as_str());
    passing::keep_references_and_tables(draft);
    if draft.common.parameters.iter().any(|parameter| parameter.place == Place::Random) {
        let samples = search.trials.unwrap_or(DEFAULT_SAMPLES);
        draft.common.samples = Some(samples);
        diagnostics.push(
            Diagnostic::warning(format!("a sweeper plugin's search becomes {samples} random draws of every swept key"))
                .at(&search.sampled)
                .hint("set `samples` to the number that you want; a `range` leaves out its end, as in plain Hydra"),
        );
    }
}

fn values(one: &Override, diagnostics: &mut Diagnostics) -> Result<Values, Diagnostic> {
    match &one.term {
        _ if one.prefix == "~" => {
            Err(Diagnostic::error("a deletion cannot be swept").at(&one.span).hint(format!("write ~{}", one.key)))
        }
        Term::One(value) => Ok(Values::Listed(vec![value.clone()])),
        Term::Choice(values) => Ok(Values::Listed(values.clone())),
        Term::Range(numbers) => ranges::range(numbers, Arithmetic::Hydra, &one.span, diagnostics),
        Term::Interval { low, log: true, .. } if size(low) <= 0.0 => {
            Err(Diagnostic::error("a log interval must start above 0").at(&one.span).hint("give values, not exponents"))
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
