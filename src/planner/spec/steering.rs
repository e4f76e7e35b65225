//! How a sweep is steered while it runs.

use indexmap::IndexMap;

use super::file::{File, Sampler};
use super::metrics::Metric;
use super::read::At;
use super::scalars::Formula;
use super::steering_keys::{Budget, EarlyStopTable};
use super::target_name::TargetName;
use super::variant::Variant;
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::{KeyPath, text};
use crate::planner::document::Node;
use crate::planner::expr::Scope;

#[derive(Clone, Debug)]
pub struct EarlyStop {
    steps: Option<At<Formula>>,
    after: Option<At<Formula>>,
    pub keep: f64,
}

/// A run's length and the first step at which it may be pruned, on the step axis of the first metric.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Steps {
    /// It is `None` if the sweep does not say.
    pub length: Option<f64>,
    pub after: f64,
}

impl EarlyStop {
    fn new(table: EarlyStopTable) -> Result<Self, Diagnostic> {
        let hint = "give a share above 0 and below 1, such as 0.5 or \"1/4\"";
        let is_share = |keep: f64| keep > 0.0 && keep < 1.0;
        let keep = table.keep.map(|keep| number(&keep, &Scope::default(), is_share, hint)).transpose()?;
        Ok(Self { steps: table.steps, after: table.after, keep: keep.unwrap_or(1.0 / 3.0) })
    }

    pub fn has_length(&self) -> bool {
        self.steps.is_some()
    }

    /// Evaluates `steps` and `after` for the config in `scope`.
    pub fn steps(&self, scope: &Scope) -> Result<Steps, Diagnostic> {
        let hint = "give a number of steps, or an expression such as \"epochs\"";
        let length = self.steps.as_ref().map(|steps| number(steps, scope, |steps| steps > 0.0, hint)).transpose()?;
        let Some(formula) = &self.after else { return Ok(Steps { length, after: 0.0 }) };
        let after = number(formula, scope, |after| after >= 0.0, hint)?;
        Ok(Steps { length, after })
    }

    /// Says so if `after` leaves no room for pruning even in the run where it comes soonest.
    pub fn check_after(&self, soonest: Steps) -> Option<Diagnostic> {
        let (after, length) = (soonest.after, soonest.length?);
        let said = match after / length {
            1.0.. => Diagnostic::error(format!("no run could be pruned after step {after}, since it ends at {length}")),
            0.8.. => Diagnostic::warning(format!(
                "by step {after} of {length} a run is left to finish, unless it has diverged"
            )),
            _ => return None,
        };
        let said = said.at(self.after.as_ref().map(|after| &after.span));
        Some(
            said.label(self.steps.as_ref().map(|steps| &steps.span), "a full run's length")
                .hint("lower `after`, or take out [early_stop]"),
        )
    }
}

fn number(formula: &At<Formula>, scope: &Scope, is_valid: fn(f64) -> bool, hint: &str) -> Result<f64, Diagnostic> {
    let value = formula.eval(scope)?;
    value.as_number().filter(|number| number.is_finite() && is_valid(*number)).ok_or_else(|| {
        let message = format!("`{}` cannot be {}", formula.key.text(), text::json(&value));
        Diagnostic::error(message).at(&formula.span).hint(hint)
    })
}

#[derive(Clone, Debug, Default)]
pub struct Steering {
    pub is_bayesian: bool,
    pub early_stop: Option<EarlyStop>,
    pub budget: Option<Budget>,
    pub budget_span: Option<Span>,
    pub max_failures: Option<usize>,
    /// Whether an override has `node_fraction = "auto"`.
    pub measures_fractions: bool,
    pub image: Option<At<String>>,
    pub service_account: Option<String>,
    /// Whether a job of Slurm steers, and its partition if that is not the runs'.
    pub job: bool,
    pub partition: Option<String>,
}

impl Steering {
    /// Checks the keys against each other, and against the rest of the sweep.
    pub(super) fn new(
        file: &File,
        root: &Node,
        variants: &[Variant],
        metrics: &IndexMap<String, Metric>,
        mean_over: &[KeyPath],
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let steer = file.steer.clone().map(|steer| steer.value).unwrap_or_default();
        let steering = Self {
            is_bayesian: file.sampler == Some(Sampler::Bayes),
            early_stop: file.early_stop.clone().and_then(|table| diagnostics.keep(EarlyStop::new(table.value))),
            budget: file.budget,
            budget_span: root.get("budget").map(|budget| budget.span.clone()),
            max_failures: file.max_failures.map(|limit| limit.0 as usize),
            measures_fractions: variants.iter().any(|variant| variant.has_auto_fraction),
            image: steer.image.map(|image| image.map(|image| image.0)),
            service_account: steer.service_account.map(|name| name.0),
            job: steer.job.as_deref() == Some(&true),
            partition: steer.partition.map(|name| name.0),
        };
        if steering.job && steering.image.is_none() && file.target != Some(TargetName::Slurm) {
            let error = Diagnostic::error("only on Slurm can a job steer without an image");
            let span = steer.job.as_ref().map(|job| &job.key);
            diagnostics.push(error.at(span).hint("on Kubernetes, name an image that has `sweep` in `steer.image`"));
        }
        let key = |name: &str| root.get(name).map(|node| &node.key);
        let needs_metric = [("sampler", steering.is_bayesian), ("early_stop", file.early_stop.is_some())];
        if let Some((name, _)) = needs_metric.into_iter().find(|(_, is_set)| *is_set && metrics.is_empty()) {
            let error = Diagnostic::error("runs cannot be judged without a metric").at(key(name));
            diagnostics.push(error.hint("add one that the program prints, as in metrics.val_loss = \"min\""));
        }
        let drawn = || variants.iter().flat_map(|variant| &variant.random).filter(|_| steering.is_bayesian);
        if steering.is_bayesian && drawn().next().is_none() {
            let error =
                Diagnostic::error("a Bayesian search has nothing to choose without [random]").at(key("sampler"));
            diagnostics.push(error.hint("move the keys to tune there, as in random.lr = \"loguniform(1e-5, 1e-1)\""));
        }
        if let Some(axis) = drawn().find(|axis| mean_over.contains(&axis.path)) {
            let error = Diagnostic::error(format!("the search would tune `{}`, which is in `mean_over`", axis.path));
            diagnostics.push(error.at(&axis.formula.key).hint("list its values under [grid] instead"));
        }
        let is_swept =
            |path: &&KeyPath| variants.iter().any(|variant| variant.changes().any(|(own, ..)| own.overlaps(path)));
        if let Some(path) =
            mean_over.iter().find(|path| !is_swept(path)).filter(|_| steering.is_bayesian || file.early_stop.is_some())
        {
            let warning =
                Diagnostic::warning(format!("`{path}` is not swept, so each run is judged alone")).at(key("mean_over"));
            diagnostics.push(warning.hint(format!("list its values, as in grid.{path} = [0, 1, 2]")));
        }
        if file.steer.is_some() && file.early_stop.is_none() && !steering.is_wanted() {
            let warning = Diagnostic::warning("[steer] does nothing, since this sweep is not steered").at(key("steer"));
            diagnostics.push(warning.hint("take it out, or set `sampler = \"bayes\"`, [early_stop] or `max_failures`"));
        }
        for variant in variants.iter().filter(|variant| variant.has_auto_fraction) {
            if variant.shape.resources.workers() > 1 {
                let error = Diagnostic::error("a run on several nodes has no share of one to measure");
                let span = variant.span.as_ref().or(key("node_fraction"));
                diagnostics.push(error.at(span).hint("take out node_fraction = \"auto\""));
            }
        }
        steering
    }

    /// Whether the sweep is steered.
    pub fn is_wanted(&self) -> bool {
        self.draws_on_demand() || self.early_stop.is_some() || self.max_failures.is_some() || self.measures_fractions
    }

    /// Whether [random] is drawn from as slots come free, and not all at once.
    pub fn draws_on_demand(&self) -> bool {
        self.is_bayesian || self.budget.is_some()
    }
}
