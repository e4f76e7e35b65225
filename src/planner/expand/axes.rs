//! One variant's axes as a numbered space of configs.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::keys::assign;
use super::sampling::Draws;
use crate::model::error::{Diagnostic, Diagnostics, Span, count, did_you_mean};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::expr::{self, Distribution, Scope, Values};
use crate::planner::spec::{Formula, Keyed, Spec, Variant, misplaced_hint};

/// A search draws as it goes. This many draws are made beforehand, only to find mistakes.
const TRIAL_DRAWS: usize = 200;
/// A suggestion takes a search through all of `base`, so only the first errors get one.
const MOST_SUGGESTIONS: usize = 10;

pub struct ConfigSpace<'a> {
    spec: &'a Spec,
    variant: &'a Variant,
    /// The last config made. Every step overwrites its key, so the next can start from it.
    config: Table,
    /// The key and the length of each dimension, with the slowest to vary first.
    dimensions: Vec<(&'a Span, usize)>,
    /// Shallow keys come first, so that a key beneath a swept table lands in that table.
    steps: Vec<Step<'a>>,
    /// What `base` and `set` give each random key.
    pub undrawn: Vec<Option<Value>>,
}

struct Step<'a> {
    path: &'a KeyPath,
    span: &'a Span,
    action: Action,
}

enum Action {
    Set(Value),
    Unset,
    Pick {
        dimension: usize,
        values: Values,
    },
    /// `axis` is the key's position among the variant's random keys.
    Draw {
        dimension: usize,
        axis: usize,
        distribution: Distribution,
        draws: Box<Draws>,
    },
}

impl<'a> ConfigSpace<'a> {
    pub fn new(spec: &'a Spec, variant: &'a Variant, base: &Table, diagnostics: &mut Diagnostics) -> Option<Self> {
        let (errors, base) = (diagnostics.errors(), &variant.base_over_inherited(base));
        let (dimensions, steps, undrawn) = Default::default();
        let mut space = Self { spec, variant, config: base.clone(), dimensions, steps, undrawn };
        space.apply_fixed(base, diagnostics);
        space.undrawn = variant.random.iter().map(|axis| space.config.at(&axis.path).cloned()).collect();
        refuse_varying_reads(variant, diagnostics);
        let scope = variant.scope(&Arc::new(space.config.clone()));
        for group in &variant.zips {
            space.add_lists(group, &scope, diagnostics);
        }
        space.add_random(&scope, diagnostics);
        for axis in &variant.grid {
            space.add_lists(std::slice::from_ref(axis), &scope, diagnostics);
        }
        space.steps.sort_by_key(|step| step.path.segments().len());
        if diagnostics.errors() == errors {
            diagnostics.keep(space.config_at(0))?;
        }
        (diagnostics.errors() == errors).then_some(space)
    }

    /// Applies `unset` and `set`. What lies beneath an axis has to wait for that axis's value.
    fn apply_fixed(&mut self, base: &Table, diagnostics: &mut Diagnostics) {
        let variant = self.variant;
        let swept: HashSet<&[String]> = variant.axes().map(|axis| axis.path.segments()).collect();
        let is_swept = |path: &KeyPath| path.parents().any(|parent| swept.contains(parent));
        let mut unset: Vec<_> = variant.unset.iter().collect();
        // Later list items are removed first, so that each index means the item that the user sees in `base`.
        unset.sort_by_key(|(path, _)| {
            std::cmp::Reverse((
                path.segments().len(),
                path.segments().last().and_then(|last| last.parse::<usize>().ok()),
            ))
        });
        for (path, span) in unset {
            if is_swept(path) {
                self.steps.push(Step { path, span, action: Action::Unset });
            } else if !self.config.unset(path) && base.at(path).is_none() && !variant.unset_axes.contains(path) {
                let hint = (diagnostics.errors() < MOST_SUGGESTIONS)
                    .then(|| did_you_mean(&path.to_string(), super::keys::all_keys(base).iter().map(String::as_str)));
                diagnostics.push(Diagnostic::error(format!("there is no `{path}` to unset")).at(span).maybe_hint(hint));
            }
        }
        let mut set: Vec<_> = variant.set.iter().collect();
        set.sort_by_key(|(path, _)| path.segments().len());
        for (path, node) in set {
            if is_swept(path) {
                self.steps.push(Step { path, span: &node.key, action: Action::Set(node.to_value()) });
            } else {
                diagnostics.keep(assign(self.spec, variant, &mut self.config, path, &node.key, node.to_value()));
            }
        }
    }

    /// Adds one dimension, along which all of `axes` advance.
    fn add_lists(&mut self, axes: &'a [Keyed], scope: &Scope, diagnostics: &mut Diagnostics) {
        let lists = axes.iter().filter_map(|axis| Some((axis, diagnostics.keep(list(axis, scope))?)));
        let lists: Vec<_> = lists.collect();
        let Some((first, length)) = lists.first().map(|(axis, values)| (*axis, values.len())) else { return };
        if lists.iter().any(|(_, values)| values.len() != length) {
            let error = Diagnostic::error("the lists of a zip group differ in length");
            let error = lists
                .iter()
                .fold(error, |error, (axis, values)| error.label(&axis.formula.span, count(values.len(), "value")));
            return diagnostics.push(error.hint("make them equally long, or use [grid] for every combination"));
        }
        let dimension = self.dimensions.len();
        self.dimensions.push((&first.formula.key, length));
        for (axis, values) in lists {
            self.steps.push(Step {
                path: &axis.path,
                span: &axis.formula.key,
                action: Action::Pick { dimension, values },
            });
        }
    }

    fn add_random(&mut self, scope: &Scope, diagnostics: &mut Diagnostics) {
        let variant = self.variant;
        let Some(first) = variant.random.first() else { return };
        let dimension = self.dimensions.len();
        let samples = variant.samples.filter(|_| !self.spec.is_searched(variant)).unwrap_or(TRIAL_DRAWS);
        self.dimensions.push((&first.formula.key, samples));
        for (own_position, axis) in variant.random.iter().enumerate() {
            let position = variant.drawn_keys.iter().take_while(|path| **path != axis.path).count();
            let distribution = diagnostics.keep(evaluate(axis, scope).and_then(|space| match space {
                expr::Space::Distribution(distribution) => Ok(distribution),
                other => filled(axis, other).map(Distribution::Even),
            }));
            let draws = diagnostics.keep(Draws::new(self.spec, axis, position, samples));
            if let (Some(distribution), Some(draws)) = (distribution, draws) {
                let action = Action::Draw { dimension, axis: own_position, distribution, draws: Box::new(draws) };
                self.steps.push(Step { path: &axis.path, span: &axis.formula.key, action });
            }
        }
    }

    pub fn size(&self) -> u128 {
        self.dimensions.iter().fold(1, |size: u128, (_, length)| size.saturating_mul(*length as u128))
    }

    /// Estimates how many values one config holds.
    pub fn weight(&self) -> u128 {
        let beyond_first = |step: &Step<'_>| match &step.action {
            Action::Pick { values: Values::Listed(items), .. }
            | Action::Draw { distribution: Distribution::Even(Values::Listed(items)), .. } => {
                (items.iter().map(Value::weight).sum::<u128>() / items.len() as u128).saturating_sub(items[0].weight())
            }
            _ => 0,
        };
        self.config.iter().map(|(_, value)| value.weight()).chain(self.steps.iter().map(beyond_first)).sum()
    }

    /// Returns the axes whose values may be tables or lists.
    pub fn listed(&self) -> impl Iterator<Item = (&KeyPath, &Span, &[Value])> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Pick { values: Values::Listed(items), .. }
            | Action::Draw { distribution: Distribution::Even(Values::Listed(items)) | Distribution::Weighted { values: Values::Listed(items), .. }, .. } => Some((step.path, step.span, &items[..])),
            _ => None,
        })
    }

    pub fn lengths(&self) -> impl Iterator<Item = (&Span, usize)> {
        self.dimensions.iter().copied()
    }

    /// Returns one config of this space, before `derived`.
    pub fn config(&self) -> &Table {
        &self.config
    }

    /// Returns the keys that advance along a dimension, with their values. The dimension of the draws has none.
    pub fn lists_of(&self, wanted: usize) -> impl Iterator<Item = (&KeyPath, &Values)> {
        self.steps.iter().filter_map(move |step| match &step.action {
            Action::Pick { dimension, values } if *dimension == wanted => Some((step.path, values)),
            _ => None,
        })
    }

    /// Whether a dimension's keys are in `mean_over`, so that the runs along it are judged together.
    pub fn has_replicas_along(&self, dimension: usize) -> bool {
        let mut lists = self.lists_of(dimension).peekable();
        lists.peek().is_some() && lists.all(|(path, _)| self.spec.mean_over.contains(path))
    }

    /// Returns how many runs are judged together.
    pub fn replicas(&self) -> usize {
        let lengths = self.lengths().enumerate().filter(|(dimension, _)| self.has_replicas_along(*dimension));
        lengths.map(|(_, (_, length))| length).product()
    }

    /// Returns the distribution of each random key.
    pub fn distributions(&self) -> impl Iterator<Item = &Distribution> {
        let all = self.steps.iter().filter_map(|step| match &step.action {
            Action::Draw { axis, distribution, .. } => Some((*axis, distribution)),
            _ => None,
        });
        all.sorted_by_key(|(axis, _)| *axis).map(|(_, distribution)| distribution)
    }

    /// Returns the value of each random key in the draw with this number.
    pub fn draw(&mut self, number: usize) -> Vec<Option<Value>> {
        let mut drawn = vec![None; self.variant.random.len()];
        for step in &mut self.steps {
            if let Action::Draw { axis, distribution, draws, .. } = &mut step.action {
                drawn[*axis] = Some(distribution.at(draws.point(number)));
            }
        }
        drawn
    }

    /// Returns a point's index along each dimension.
    pub fn indices_of(&self, point: usize) -> Vec<usize> {
        let mut rest = point;
        let mut indices = vec![0; self.dimensions.len()];
        for (index, (_, length)) in indices.iter_mut().zip(&self.dimensions).rev() {
            (*index, rest) = (rest % length, rest / length);
        }
        indices
    }

    pub fn config_at(&mut self, point: usize) -> Result<Arc<Table>, Diagnostic> {
        self.config_with(&self.indices_of(point), None)
    }

    /// `chosen` takes the place of the draw. A random key that has no value there is left out.
    pub fn config_with(
        &mut self,
        indices: &[usize],
        chosen: Option<&[Option<Value>]>,
    ) -> Result<Arc<Table>, Diagnostic> {
        for step in &mut self.steps {
            let value = match &mut step.action {
                Action::Unset => None,
                Action::Set(value) => Some(value.clone()),
                Action::Pick { dimension, values } => Some(values.get(indices[*dimension])),
                Action::Draw { dimension, axis, distribution, draws } => match chosen {
                    Some(chosen) => chosen[*axis].clone(),
                    None => Some(distribution.at(draws.point(indices[*dimension]))),
                },
            };
            let Some(value) = value else {
                self.config.unset(step.path);
                continue;
            };
            // Setting copies the tables on the way, which the runs so far share.
            if self.config.at(step.path) != Some(&value) || matches!(value, Value::Table(_) | Value::List(_)) {
                assign(self.spec, self.variant, &mut self.config, step.path, step.span, value)?;
            }
        }
        Ok(Arc::new(self.config.clone()))
    }
}

/// An axis is worked out once. It would silently see the base's value of a key that differs from run to run.
fn refuse_varying_reads(variant: &Variant, diagnostics: &mut Diagnostics) {
    for axis in variant.axes() {
        let Some(expr) = axis.formula.expr().filter(|expr| !expr.variables().is_empty()) else { continue };
        let mut others = variant.axes().chain(&variant.derived).filter(|key| key.path != axis.path);
        if let Some(other) = others.find(|key| expr.reads(&key.path)) {
            diagnostics.push(
                Diagnostic::error(format!("an axis cannot depend on `{}`, which is swept or derived", other.path))
                    .at(&axis.formula.span)
                    .label(&other.formula.key, "it gets its values here")
                    .hint("sweep all values and drop some with `where`, or sweep a factor and use [derived]"),
            );
        }
    }
}

fn evaluate(axis: &Keyed, scope: &Scope) -> Result<expr::Space, Diagnostic> {
    match &axis.formula.value {
        Formula::Value(Value::List(items)) => Ok(expr::Space::Values(Values::Listed(items.clone()))),
        Formula::Value(single) => Ok(expr::Space::Single(single.clone())),
        Formula::Expr(expr) => expr.space(scope).map_err(|error| {
            let is_one_word = expr.text().chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
            error.maybe_hint(is_one_word.then(|| format!("an axis is a list: [\"{}\"]", expr.text())))
        }),
    }
}

fn list(axis: &Keyed, scope: &Scope) -> Result<Values, Diagnostic> {
    filled(axis, evaluate(axis, scope)?)
}

fn filled(axis: &Keyed, space: expr::Space) -> Result<Values, Diagnostic> {
    let refuse = |message: String| Diagnostic::error(message).at(&axis.formula.span);
    match space {
        expr::Space::Values(values) if values.len() > 0 => Ok(values),
        expr::Space::Values(_) => Err(refuse(format!("`{}` has no values, so there would be no runs", axis.path))
            .hint("give it one, or remove it")),
        expr::Space::Distribution(_) => {
            Err(refuse("a distribution has no list of values".to_owned())
                .hint("move it under [random], and set `samples`"))
        }
        expr::Space::Single(value) => {
            Err(refuse(format!("an axis needs a list of values, and this is {}", value.kind())).hint(
                misplaced_hint(&axis.path.to_string())
                    .unwrap_or_else(|| "put it in [brackets], or move it to [base]".to_owned()),
            ))
        }
    }
}
