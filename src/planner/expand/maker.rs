//! Makes one variant's runs from values that a search has chosen, and tells which values a run was made from.

use std::sync::Arc;

use itertools::Itertools;

use super::axes::ConfigSpace;
use super::derived::{self, late_keys};
use super::identity::Hasher;
use super::needs::Needs;
use super::run::Run;
use crate::model::error::Diagnostics;
use crate::model::run::RunId;
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::expr::Scale;
use crate::planner::load::Draw;
use crate::planner::spec::{Keyed, Spec, Variant};

/// How many points of the other axes are tried for a run whose config does not show its own.
const MOST_GUESSES: usize = 1000;

/// A value for each random key. A run from before a key was added has none for it.
pub type Drawn = Vec<Option<Value>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Draws,
    /// Its keys are in `mean_over`, so the runs along it are judged together.
    Replicas,
    Other,
}

pub struct Maker<'a> {
    spec: &'a Spec,
    position: usize,
    pub variant: &'a Variant,
    pub space: ConfigSpace<'a>,
    /// The role and the length of each of the space's dimensions.
    pub dimensions: Vec<(Role, usize)>,
    /// One for each random key.
    pub scales: Vec<Scale>,
    early: Vec<&'a Keyed>,
    hasher: Hasher,
    needs: Needs<'a>,
}

impl<'a> Maker<'a> {
    /// The sweep must have been expanded without an error.
    pub fn new(spec: &'a Spec, position: usize, base: &Table) -> Option<Self> {
        let variant = &spec.variants[position];
        let space = ConfigSpace::new(spec, variant, base, &mut Diagnostics::default())?;
        let late = late_keys(variant, space.config());
        let role = |dimension: usize| match space.lists_of(dimension).next() {
            None => Role::Draws,
            Some(_) if space.has_replicas_along(dimension) => Role::Replicas,
            Some(_) => Role::Other,
        };
        Some(Self {
            spec,
            position,
            variant,
            dimensions: space.lengths().enumerate().map(|(dimension, (_, length))| (role(dimension), length)).collect(),
            scales: space.distributions().map(Scale::of).collect(),
            early: variant.derived.iter().filter(|key| late.iter().all(|late| late.path != key.path)).collect(),
            hasher: Hasher::new(spec, variant, &late),
            needs: Needs::new(variant),
            space,
        })
    }

    /// Returns `indices` with every combination along the dimensions of one role.
    pub fn along(&self, role: Role, indices: &[usize]) -> Vec<Vec<usize>> {
        let range =
            |(&(own, length), &index): (&(Role, usize), &usize)| if own == role { 0..length } else { index..index + 1 };
        self.dimensions.iter().zip(indices).map(range).multi_cartesian_product().collect()
    }

    /// Returns `indices` with 0 along all dimensions but those of one role.
    pub fn only(&self, role: Role, indices: &[usize]) -> Vec<usize> {
        self.dimensions.iter().zip(indices).map(|((own, _), index)| if *own == role { *index } else { 0 }).collect()
    }

    /// Returns the config and its id, whether or not `where` allows it.
    pub fn config(&mut self, indices: &[usize], drawn: &[Option<Value>]) -> Option<(Arc<Table>, RunId)> {
        let mut config = self.space.config_with(indices, Some(drawn)).ok()?;
        let failed = derived::apply(self.spec, self.variant, &self.early, &mut config, &mut Diagnostics::default());
        let (id, _) = self.hasher.hash(&config);
        failed.is_empty().then_some((config, id))
    }

    /// Returns `None` if `where` drops the run, or if an expression has no value for it. Its index is still to be set.
    pub fn run(&mut self, indices: &[usize], drawn: &[Option<Value>], is_modelled: bool) -> Option<Run> {
        let (config, id) = self.config(indices, drawn)?;
        let scope = self.variant.scope(&config);
        if !self.variant.conditions.iter().all(|condition| condition.holds(&scope).is_ok_and(|holds| holds)) {
            return None;
        }
        let (fraction, seconds) = (self.needs.fraction(&scope).ok()?, self.needs.seconds(&scope).ok()?);
        let values =
            self.variant.random.iter().zip(drawn).filter_map(|(axis, value)| Some((&axis.path, value.as_ref()?)));
        let hidden = values.filter(|(path, value)| config.at(path) != Some(value));
        let draw = Draw { is_modelled, hidden: hidden.map(|(path, value)| (path.clone(), value.clone())).collect() };
        let (variant, draw) = (self.position, Some(Arc::new(draw)));
        Some(Run { index: 0, id, variant, config, fraction, seconds, is_added: true, draw })
    }

    /// Returns what this variant would make `run` from. The id decides, so all else about the run must be the same.
    pub fn recognize(&mut self, run: &Run) -> Option<(Vec<usize>, Drawn)> {
        let value = |path: &KeyPath| {
            let hidden = run.draw.iter().flat_map(|draw| &draw.hidden).find(|(own, _)| own == path);
            hidden.map(|(_, value)| value).or(run.config.at(path)).or(self.spec.program_defaults.at(path)).cloned()
        };
        let drawn = self.variant.random.iter().map(|axis| value(&axis.path)).collect_vec();
        let guesses = |(dimension, &(role, length)): (usize, &(Role, usize))| {
            if role == Role::Draws {
                return vec![0];
            }
            let shows =
                |&at: &usize| self.space.lists_of(dimension).all(|(path, list)| value(path) == Some(list.get(at)));
            let shown = (0..length).filter(shows).collect_vec();
            if shown.is_empty() { (0..length).collect() } else { shown }
        };
        let guesses = self.dimensions.iter().enumerate().map(guesses).collect_vec();
        let mut points = guesses.into_iter().multi_cartesian_product().take(MOST_GUESSES);
        let indices = points.find(|indices| self.config(indices, &drawn).is_some_and(|(_, id)| id == run.id))?;
        Some((indices, drawn))
    }

    /// Returns the base config's value for each random key, where a draw could give that value.
    pub fn base(&self) -> Drawn {
        let value = |((axis, scale), own): ((&Keyed, &Scale), &Option<Value>)| {
            own.as_ref().or(self.spec.program_defaults.at(&axis.path)).filter(|value| scale.contains(value)).cloned()
        };
        self.variant.random.iter().zip(&self.scales).zip(&self.space.undrawn).map(value).collect()
    }

    pub fn coordinates(&self, drawn: &[Option<Value>]) -> Vec<f64> {
        let coordinate = |(scale, value): (&Scale, &Option<Value>)| value.as_ref().map(|value| scale.coordinate(value));
        self.scales.iter().zip(drawn).map(|both| coordinate(both).unwrap_or(f64::NAN)).collect()
    }

    pub fn contains(&self, drawn: &[Option<Value>]) -> bool {
        self.scales.iter().zip(drawn).all(|(scale, value)| value.as_ref().is_some_and(|value| scale.contains(value)))
    }
}
