//! Finds out which sweeper a multirun has, and reads its settings and its space.

mod ax;
mod constraint;
mod nevergrad;
mod optuna;
mod search;

use search::Search;

use super::dimension::{self, Dimension};
use super::multirun::Multirun;
use super::overrides::Override;
use super::term::Term;
use crate::model::error::{Diagnostic, Diagnostics};
use crate::planner::import::fields;
use crate::planner::import::search::Method;

#[derive(Clone, Copy, PartialEq)]
enum Sweeper {
    Basic,
    Optuna,
    Ax,
    Nevergrad,
    Unknown,
}

/// Each sweeper, with its option in the group `hydra/sweeper`, its class, and the settings that only it has.
const SWEEPERS: [(Sweeper, &str, &str, &[&str]); 4] = [
    (Sweeper::Basic, "basic", ".BasicSweeper", &[]),
    (Sweeper::Optuna, "optuna", ".OptunaSweeper", &["n_trials", "direction", "sampler", "search_space", "n_jobs"]),
    (Sweeper::Ax, "ax", ".AxSweeper", &["ax_config"]),
    (Sweeper::Nevergrad, "nevergrad", ".NevergradSweeper", &["optim", "parametrization"]),
];

/// Returns the search and all its keys, in order. A key may be there twice.
pub fn read(multirun: &mut Multirun, diagnostics: &mut Diagnostics) -> (Search, Vec<Dimension>) {
    let (sweeper, mut search) = identify(multirun);
    let settings = &mut multirun.sweeper;
    let mut dimensions = match sweeper {
        Sweeper::Optuna => optuna::read(settings, multirun.sampler.as_ref(), &mut search, diagnostics),
        Sweeper::Ax => ax::read(settings, &mut search, diagnostics),
        Sweeper::Nevergrad => nevergrad::read(settings, &mut search, diagnostics),
        Sweeper::Basic | Sweeper::Unknown => Vec::new(),
    };
    let mut overrides = dimension::read_each(settings.take("params"), diagnostics, dimension::parse_param);
    overrides.append(&mut multirun.overrides);
    let interval = overrides.iter().find(|item| matches!(item.term, Term::Interval { .. }));
    if sweeper == Sweeper::Unknown || (sweeper == Sweeper::Basic && interval.is_some()) {
        search.method = Method::Random;
        search.span = search.span.or(interval.map(|item| item.span.clone()));
        search.trials = settings.read("n_trials", fields::positive_integer, diagnostics);
        let warning =
            Diagnostic::warning("this needs a sweeper that is not known here, so every swept key is drawn at random");
        let hint = "to learn from earlier runs, add sampler = \"bayes\" and a metric";
        diagnostics.push(warning.at(&search.span).hint(hint));
    }
    for item in overrides {
        let dimension = of_override(item, sweeper, search.method, diagnostics);
        dimensions.extend(diagnostics.keep(dimension));
    }
    settings.report_rest(diagnostics);
    (search, dimensions)
}

/// Tells the sweeper by its class, else by its option, else by its settings. Returns it with a search that has not been
/// filled in.
fn identify(multirun: &mut Multirun) -> (Sweeper, Search) {
    let class = multirun.sweeper.take("_target_");
    let Some(named) = class.as_ref().or(multirun.plugin.as_ref()) else {
        let by_setting = SWEEPERS.iter().find_map(|(sweeper, _, _, keys)| {
            let key = keys.iter().find(|key| multirun.sweeper.has(key))?;
            Some((*sweeper, Some(multirun.sweeper.0.get(key)?.key.clone())))
        });
        let by_sampler = multirun.sampler.as_ref().map(|sampler| (Sweeper::Optuna, Some(sampler.span.clone())));
        let (sweeper, span) = by_setting.or(by_sampler).unwrap_or((Sweeper::Basic, None));
        return (sweeper, Search::new(span));
    };
    let name = named.as_str().unwrap_or_default().trim_end_matches(".yaml");
    let known = SWEEPERS.iter().find(|(_, option, class, _)| name == *option || name.ends_with(class));
    let sweeper = known.map_or(Sweeper::Unknown, |(sweeper, ..)| *sweeper);
    (sweeper, Search::new(Some(named.span.clone()).filter(|_| sweeper != Sweeper::Basic)))
}

fn of_override(
    item: Override,
    sweeper: Sweeper,
    method: Method,
    diagnostics: &mut Diagnostics,
) -> Result<Dimension, Diagnostic> {
    if item.prefix == "~" && !matches!(item.term, Term::One(_)) {
        return Err(Diagnostic::error("a deletion cannot be swept")
            .at(&item.span)
            .hint(format!("write ~{}", item.key)));
    }
    match sweeper {
        Sweeper::Optuna => optuna::of_override(item, method, diagnostics),
        Sweeper::Nevergrad => nevergrad::of_override(item, diagnostics),
        Sweeper::Basic | Sweeper::Ax | Sweeper::Unknown => Dimension::of_override(item, diagnostics),
    }
}
