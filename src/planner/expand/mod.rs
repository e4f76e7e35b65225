//! Expands a checked sweep into its runs, in order. Each has its resolved config, its id and its needs.

mod added;
mod axes;
mod derived;
mod describe;
mod identity;
mod keys;
mod maker;
mod needs;
mod overlaps;
mod run;
mod sampling;
mod search;
mod unknown;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

pub use added::expand_added;
use axes::ConfigSpace;
pub use derived::{ValueBudget, late_keys};
pub use describe::describe;
use identity::Hasher;
pub use keys::assign;
use needs::Needs;
pub use run::Run;
pub use search::{Place, Searches};
use unknown::UnknownNames;

use crate::model::error::{Diagnostic, Diagnostics, Result, count, grouped};
use crate::model::run::RunId;
use crate::planner::expr::{StepBudget, Template};
use crate::planner::spec::{Budget, Keyed, Spec, Steps, Variant};

/// How many combinations a sweep may have, before `where` drops any.
const MAX_RUNS: u128 = 1_000_000;
/// How many config values its runs may hold in all, which bounds time and memory.
const MAX_VALUES: u128 = 200_000_000;

/// Returns the runs that the sweep lists. Those of a search are chosen later, and are only checked here.
///
/// Fails if `diagnostics` holds an error, whether from here or from an earlier stage.
pub fn expand(spec: &Spec, diagnostics: &mut Diagnostics) -> Result<Vec<Run>> {
    let base = spec.base.to_table();
    // Parents have much the same keys, so the first one's serve to find misspelt ones.
    let known = spec.variants[0].base_over_inherited(&base);
    keys::check(spec, &known, diagnostics);
    let spaces: Vec<_> = StepBudget::once(|| {
        let spaces = spec.variants.iter().map(|variant| ConfigSpace::new(spec, variant, &base, diagnostics)).collect();
        spec.variants.iter().for_each(|variant| needs::check_constants(variant, diagnostics));
        spaces
    });
    let Some(spaces) = spaces.into_iter().collect::<Option<Vec<_>>>() else { return Err(diagnostics.fail()) };
    keys::check_swept_tables(spec, spaces.iter().flat_map(ConfigSpace::listed), &known, diagnostics);
    for (variant, space) in spec.overrides().iter().zip(&spaces) {
        overlaps::check(variant, space, &known, diagnostics);
    }
    // With part of the config missing after a mistake, errors in expressions would only follow from that mistake.
    if diagnostics.keep(check_size(spec, &spaces)).is_none() || !spec.configs_are_whole {
        return Err(diagnostics.fail());
    }
    diagnostics.keep(check_budget(spec, &spaces));
    let mut collected = Collected {
        spec,
        runs: Vec::new(),
        seen: HashMap::new(),
        repeats: 0,
        has_any: false,
        soonest: None,
        budget: ValueBudget::default(),
        unknown: UnknownNames::new(spec),
    };
    let mut step_budget = StepBudget::for_runs(spaces.iter().map(|space| space.size() as usize).sum());
    for (index, space) in spaces.into_iter().enumerate() {
        collected.add_variant(index, space, &mut step_budget, diagnostics);
    }
    if diagnostics.errors() == 0 {
        collected.unknown.report(diagnostics);
    }
    let early_stop = spec.steering.early_stop.as_ref().zip(collected.soonest);
    early_stop
        .and_then(|(early_stop, soonest)| early_stop.check_after(soonest))
        .into_iter()
        .for_each(|said| diagnostics.push(said));
    if collected.repeats > 0 && diagnostics.errors() == 0 {
        let left = count(collected.runs.len(), "run");
        let notice = Diagnostic::notice(format!("{} dropped, leaving {left}", count(collected.repeats, "duplicate")));
        diagnostics.push(notice.hint("to repeat a config, sweep a seed"));
    }
    if !collected.has_any && diagnostics.errors() == 0 {
        let condition = spec.variants.iter().flat_map(|variant| &variant.conditions).next();
        let error = Diagnostic::error("`where` drops every run").at(condition.map(|condition| condition.span()));
        diagnostics.push(error.hint("loosen it; a number never equals a string"));
    }
    diagnostics.check().map(|()| collected.runs)
}

fn check_budget(spec: &Spec, spaces: &[ConfigSpace<'_>]) -> Result<(), Diagnostic> {
    let replicas = spaces.iter().map(ConfigSpace::replicas).max().unwrap_or(1);
    if !matches!(spec.steering.budget, Some(Budget::FullRuns(budget)) if budget < replicas as f64) {
        return Ok(());
    }
    let error =
        Diagnostic::error(format!("this budget is less than the {replicas} runs that `mean_over` gives one config"));
    Err(error.at(&spec.steering.budget_span).hint("it counts runs, so multiply it by that number"))
}

fn check_size(spec: &Spec, spaces: &[ConfigSpace<'_>]) -> Result<(), Diagnostic> {
    let total = spaces.iter().fold(0, |total: u128, space| total.saturating_add(space.size()));
    let values =
        spaces.iter().fold(0, |total: u128, space| total.saturating_add(space.size().saturating_mul(space.weight())));
    let message = match total {
        u128::MAX => format!("this sweep has more than 10^38 runs; the limit is {}", grouped(MAX_RUNS)),
        _ if total > MAX_RUNS => format!("this sweep has {} runs; the limit is {}", grouped(total), grouped(MAX_RUNS)),
        _ if values > MAX_VALUES => {
            format!(
                "these {} runs hold {} config values; the limit is {}",
                grouped(total),
                grouped(values),
                grouped(MAX_VALUES)
            )
        }
        _ => return Ok(()),
    };
    let axes = spaces.iter().max_by_key(|space| space.size()).into_iter().flat_map(ConfigSpace::lengths);
    let error = axes
        .take(50)
        .fold(Diagnostic::error(message), |error, (span, length)| error.label(span, count(length, "value")));
    let overrides = (spec.overrides().len() > 1)
        .then(|| format!("these are the axes of the largest of {} overrides", spec.overrides().len()));
    let parents = spec.parents.as_ref().map(|own| format!("they are crossed with {}", count(own.runs.len(), "parent")));
    Err(error
        .maybe_hint(overrides)
        .maybe_hint(parents)
        .hint("shorten an axis, or draw `samples` from them under [random]"))
}

struct Collected<'a> {
    spec: &'a Spec,
    runs: Vec<Run>,
    /// For each id, its run and more of its hash, to tell a repeat from a collision.
    seen: HashMap<RunId, (usize, u64)>,
    repeats: usize,
    /// Whether `where` has let any run pass, be it one of a search.
    has_any: bool,
    /// Of the run that may be pruned at the smallest share of its length.
    soonest: Option<Steps>,
    budget: ValueBudget,
    unknown: UnknownNames<'a>,
}

impl Collected<'_> {
    fn add_variant(
        &mut self,
        index: usize,
        mut space: ConfigSpace<'_>,
        step_budget: &mut StepBudget,
        diagnostics: &mut Diagnostics,
    ) {
        let variant = &self.spec.variants[index];
        let late = late_keys(variant, space.config());
        derived::refuse_late_reads(variant, &late, diagnostics);
        late.iter().for_each(|key| self.unknown.expect(&key.path));
        let early: Vec<&Keyed> =
            variant.derived.iter().filter(|key| late.iter().all(|late| late.path != key.path)).collect();
        let mut hasher = Hasher::new(self.spec, variant, &late);
        let mut needs = Needs::new(variant);
        let (errors, mut kept) = (diagnostics.errors(), 0);
        for point in 0..space.size() as usize {
            let _share = step_budget.next_run();
            let Some(mut config) = diagnostics.keep(space.config_at(point)) else { return };
            let failed = derived::apply(self.spec, variant, &early, &mut config, diagnostics);
            let foreseen = if point == 0 { space.size() - 1 } else { 0 };
            diagnostics.keep(self.budget.charge(&early, &config, foreseen));
            if let (Some(own), Some(previous)) = (Arc::get_mut(&mut config), self.runs.last()) {
                own.share_keys_with(&previous.config);
            }
            let scope = variant.scope(&config);
            self.unknown.see(&scope);
            let blame = |error: Diagnostic| error.maybe_hint(describe(variant, &config));
            // One condition may guard the next, so they stop at the first that is false.
            let mut results = variant.conditions.iter().map(|condition| condition.holds(&scope).map_err(blame));
            let wanted = results.find(|holds| !matches!(holds, Ok(true))).unwrap_or(Ok(true));
            if diagnostics.errors() == errors && diagnostics.keep(wanted) == Some(true) {
                let fraction = diagnostics.keep(needs.fraction(&scope).map_err(blame));
                let seconds = diagnostics.keep(needs.seconds(&scope).map_err(blame));
                if let Some(early_stop) = &self.spec.steering.early_stop {
                    let steps = diagnostics.keep(early_stop.steps(&scope).map_err(blame));
                    let share = |steps: &Steps| steps.length.map_or(0.0, |length| steps.after / length);
                    self.soonest =
                        self.soonest.into_iter().chain(steps).min_by(|one, other| share(one).total_cmp(&share(other)));
                }
                (kept, self.has_any) = (kept + 1, true);
                if let (Some(fraction), Some(seconds), false) = (fraction, seconds, self.spec.is_searched(variant)) {
                    let ((id, check), variant, index) = (hasher.hash(&config), index, self.runs.len());
                    let run = Run { index, id, variant, config, fraction, seconds, is_added: false, draw: None };
                    diagnostics.keep(self.add(run, check));
                }
            }
            if diagnostics.errors() > errors {
                // The other expressions may be wrong for reasons of their own.
                let others = variant.deciding_expressions().filter(|expr| !failed.iter().any(|key| expr.reads(key)));
                return others.filter_map(|expr| expr.undefined_name(&scope)).for_each(|error| diagnostics.push(error));
            }
        }
        if kept == 0 && self.spec.variants.len() > 1 && variant.parent.is_none() {
            diagnostics.push(Diagnostic::warning("`where` drops every run of this override").at(&variant.span));
        }
    }

    fn add(&mut self, run: Run, check: u64) -> Result<(), Diagnostic> {
        let (first, first_check) = match self.seen.entry(run.id) {
            Entry::Occupied(seen) => *seen.get(),
            Entry::Vacant(unseen) => {
                unseen.insert((run.index, check));
                self.runs.push(run);
                return Ok(());
            }
        };
        if first_check != check {
            let error = Diagnostic::error(format!("two different configs have the id {}, by rare chance", run.id));
            return Err(error.hint("change the sweep's `name`, which changes every id"));
        }
        self.repeats += 1;
        let first = &self.runs[first];
        let (one, other) = (&self.spec.variants[first.variant], &self.spec.variants[run.variant]);
        let same_env = || {
            let written =
                |variant: &'_ Variant, name: &str| variant.env.0.get(name).map(Template::written).map(str::to_owned);
            one.env.0.keys().chain(other.env.0.keys()).all(|name| written(one, name) == written(other, name))
        };
        let late_formulas = |variant, config| -> HashMap<_, _> {
            let keys = late_keys(variant, config).into_iter();
            keys.filter_map(|key| Some((&key.path, key.formula.expr()?.text()))).collect()
        };
        let difference = match () {
            () if first.fraction != run.fraction => "node_fraction",
            () if first.variant == run.variant => return Ok(()),
            () if one.shape.resources != other.shape.resources => "resources",
            () if one.shape.image != other.shape.image => "image",
            () if one.shape.setup != other.shape.setup => "setup",
            () if !same_env() => "env",
            () if late_formulas(one, &first.config) != late_formulas(other, &run.config) => "derived",
            () => return Ok(()),
        };
        Err(Diagnostic::error(format!("two runs have the same config, and so the same id, but differ in `{difference}`"))
            .at(other.span.as_ref().or(other.node_fraction.as_ref().map(|fraction| &fraction.span)))
            .label(one.span.as_ref().filter(|_| first.variant != run.variant), "the other is from here")
            .hint("tell them apart by a key, such as set.variant = \"a\"; args.omit = [\"variant\"] keeps it from the program"))
    }
}
