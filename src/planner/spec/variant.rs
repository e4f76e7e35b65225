//! One `[[overrides]]` entry laid over the top level: all that its runs have in common.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::command::{Command, Env};
use super::file::{Formulas, Override};
use super::keyed::Keyed;
use super::read::{At, Many, Named};
use super::resources::{Resources, ResourcesTable};
use super::scalars::Formula;
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::KeyPath;
use crate::planner::document::Node;
use crate::planner::expr::Expr;
use crate::planner::load::Parent;

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: Option<String>,
    /// Its `[[overrides]]` entry, if it has one.
    pub span: Option<Span>,
    /// In a stage, the run that its runs start from, and whether that one's config lies beneath `base`.
    pub parent: Option<Parent>,
    pub inherits: bool,
    pub set: Vec<(KeyPath, Node)>,
    pub unset: Vec<(KeyPath, Span)>,
    /// Those of `unset` that remove a top-level axis or formula, and so need not be in `base`.
    pub unset_axes: Vec<KeyPath>,
    pub zips: Vec<Vec<Keyed>>,
    pub random: Vec<Keyed>,
    /// The top level's random keys, sorted, and then the override's. A key's position is its Sobol dimension.
    pub drawn_keys: Vec<KeyPath>,
    /// The keys whose axis or formula is the top level's.
    pub top_level_keys: HashSet<KeyPath>,
    /// It is `None` only without [random], or in a search that a budget ends.
    pub samples: Option<usize>,
    pub grid: Vec<Keyed>,
    pub derived: Vec<Keyed>,
    pub conditions: Vec<Expr>,
    pub node_fraction: Option<At<Formula>>,
    /// Whether the share is measured. Until then it is one GPU, or a whole node that has none.
    pub has_auto_fraction: bool,
    pub duration: Option<At<Formula>>,
    pub command: Command,
    pub env: Env,
    pub shape: Shape,
}

/// What runs must agree on to share a container.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    pub resources: Resources,
    pub image: Option<String>,
    pub setup: Vec<String>,
}

/// The axes of the top level, or of one override.
struct Axes {
    zips: Vec<Vec<Keyed>>,
    random: Vec<Keyed>,
    grid: Vec<Keyed>,
}

fn keyed(table: &Option<Formulas>) -> Vec<Keyed> {
    let entries = table.iter().flat_map(|table| &table.0);
    entries.map(|(key, formula)| Keyed { path: KeyPath::parse(key), formula: formula.clone() }).collect()
}

impl Axes {
    fn of(level: &Override) -> Self {
        let zips = Many::or_none(level.zip.clone()).into_iter().map(|group| keyed(&Some(group)));
        Self {
            zips: zips.filter(|group| !group.is_empty()).collect(),
            random: keyed(&level.random),
            grid: keyed(&level.grid),
        }
    }

    fn keys(&self) -> impl Iterator<Item = (&KeyPath, &Span)> {
        self.zips.iter().flatten().chain(&self.random).chain(&self.grid).map(|axis| (&axis.path, &axis.formula.key))
    }
}

impl Variant {
    /// `top` holds the top-level keys that an override may also have. Returns `None` if there is no command.
    pub fn new(
        top: &Override,
        own: &Override,
        span: Option<&Span>,
        derived_layers: &[Vec<KeyPath>],
        presets: &IndexMap<String, ResourcesTable>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        // An empty table in `set` is nesting with nothing in it.
        let set = Named::or_none(own.set.clone()).into_iter().filter(|(_, node)| node.entries().is_none());
        let set: Vec<_> = set.map(|(key, node)| (KeyPath::parse(&key), node)).collect();
        let unset: Vec<_> =
            Many::or_none(own.unset.clone()).into_iter().map(|key| (KeyPath::parse(&key), key.span)).collect();

        let (top_level, axes) = (Axes::of(top), Axes::of(own));
        let claimed: Vec<_> = set.iter().map(|(path, node)| (path, &node.key)).chain(axes.keys()).collect();
        refuse_repeats(top_level.keys(), diagnostics);
        refuse_repeats(claimed.iter().copied(), diagnostics);
        let claims: HashMap<&KeyPath, &Span> = claimed.iter().copied().collect();
        let removals: HashMap<&[String], &Span> = unset.iter().map(|(path, span)| (path.segments(), span)).collect();
        let claimant = |path: &KeyPath| {
            let removed = path.parents().chain([path.segments()]).find_map(|path| removals.get(path).copied());
            claims.get(path).copied().or(removed)
        };

        let mut zips = top_level.zips.clone();
        zips.retain(|group| keeps_zip(group, claimant, diagnostics));
        zips.extend(axes.zips.iter().cloned());
        let random = lay_over(&top_level.random, &axes.random, |axis| claimant(&axis.path).is_some());
        let grid = lay_over(&top_level.grid, &axes.grid, |axis| claimant(&axis.path).is_some());
        // An override's own value beats a top-level formula, unless the formula works on that value.
        let derived = lay_over(&keyed(&top.derived), &keyed(&own.derived), |key| {
            claimant(&key.path).is_some() && !key.reads(&key.path)
        });

        let paths = |keys: &[Keyed]| keys.iter().map(|key| key.path.clone()).collect_vec();
        let own_derived = paths(&keyed(&own.derived));
        let layers = [derived_layers, std::slice::from_ref(&own_derived)].concat();
        let derived = diagnostics.keep(super::order::across_layers(&derived, &layers)).unwrap_or(derived);
        let drawn_keys =
            [&top_level.random, &axes.random].into_iter().flat_map(|keys| paths(keys).into_iter().sorted());
        let drawn_keys = drawn_keys.unique().collect();

        let top_keys: Vec<KeyPath> = top_level
            .keys()
            .map(|(path, _)| path.clone())
            .chain(keyed(&top.derived).into_iter().map(|key| key.path))
            .collect();
        let unset_axes = unset
            .iter()
            .map(|(path, _)| path.clone())
            .filter(|path| top_keys.iter().any(|key| key.starts_with(path)))
            .collect();

        let own_keys: HashSet<&KeyPath> = own_derived.iter().chain(claimed.iter().map(|(path, _)| *path)).collect();
        let top_level_keys = top_keys.into_iter().filter(|path| !own_keys.contains(path)).collect();

        let node_fraction = own.node_fraction.clone().or(top.node_fraction.clone());
        let has_auto_fraction =
            node_fraction.as_ref().is_some_and(|own| own.expr().is_some_and(|expr| expr.text() == "auto"));
        let table = |level: &Override| level.resources.clone().map(|table| table.0).unwrap_or_default();
        let resources = table(top).resolve(&ResourcesTable::default(), presets, diagnostics);
        let resources = table(own).resolve(&resources, presets, diagnostics).finish(diagnostics);
        let setup = Many::or_none(own.setup.clone().or(top.setup.clone())).into_iter().map(|line| line.0).collect();
        let duration = own.duration.clone().or(top.duration.clone());
        Some(Self {
            name: own.name.clone(),
            span: span.cloned(),
            parent: None,
            inherits: false,
            zips,
            samples: own.samples.as_ref().or(top.samples.as_ref()).map(|samples| samples.0 as usize),
            random,
            drawn_keys,
            top_level_keys,
            grid,
            derived,
            conditions: [top, own].into_iter().flat_map(|level| Many::or_none(level.conditions.clone())).collect(),
            node_fraction: node_fraction.filter(|_| !has_auto_fraction),
            has_auto_fraction,
            duration: duration.map(|duration| duration.map(|duration| duration.0)),
            command: own.command.clone().or(top.command.clone())?,
            env: Env([top, own].into_iter().flat_map(|level| level.env.clone().unwrap_or_default().0).collect()),
            shape: Shape { resources, image: own.image.clone().or(top.image.clone()).map(|image| image.0), setup },
            set,
            unset,
            unset_axes,
        })
    }

    pub fn axes(&self) -> impl Iterator<Item = &Keyed> + Clone {
        self.zips.iter().flatten().chain(&self.random).chain(&self.grid)
    }

    /// Returns the expressions of `where`, `node_fraction` and `duration`.
    pub fn deciding_expressions(&self) -> impl Iterator<Item = &Expr> {
        let needs = self.node_fraction.iter().chain(&self.duration).filter_map(|formula| formula.expr());
        self.conditions.iter().chain(needs)
    }

    /// Returns the expressions of the axes, `[derived]`, `command` and `[env]`.
    pub fn value_expressions(&self) -> impl Iterator<Item = &Expr> {
        let formulas = self.axes().chain(&self.derived).filter_map(|key| key.formula.expr());
        formulas.chain(self.command.0.iter().chain(self.env.0.values()).flat_map(|template| template.expressions()))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.deciding_expressions().chain(self.value_expressions())
    }

    /// Returns every key that is set, swept or derived, with the spans of its key and of its value.
    pub fn changes(&self) -> impl Iterator<Item = (&KeyPath, &Span, &Span)> + Clone {
        let formulas = self.axes().chain(&self.derived).map(|key| (&key.path, &key.formula.key, &key.formula.span));
        self.set.iter().map(|(path, node)| (path, &node.key, &node.span)).chain(formulas)
    }
}

/// Lays `own` over `top_level`. A key that both have keeps its top-level position, so that the order of runs is the
/// same in every override.
fn lay_over(top_level: &[Keyed], own: &[Keyed], is_replaced: impl Fn(&Keyed) -> bool) -> Vec<Keyed> {
    let own_paths: HashSet<&KeyPath> = own.iter().map(|key| &key.path).collect();
    let kept = top_level.iter().filter(|key| own_paths.contains(&key.path) || !is_replaced(key));
    kept.chain(own).map(|key| (&key.path, key)).collect::<IndexMap<_, _>>().into_values().cloned().collect()
}

fn keeps_zip<'a>(
    group: &[Keyed],
    claimant: impl Fn(&KeyPath) -> Option<&'a Span>,
    diagnostics: &mut Diagnostics,
) -> bool {
    let Some((axis, claim)) = group.iter().find_map(|axis| Some((axis, claimant(&axis.path)?))) else { return true };
    if let Some(partner) = group.iter().find(|axis| claimant(&axis.path).is_none()) {
        diagnostics.push(
            Diagnostic::error(format!("this replaces `{}`, which is only part of a zip group", axis.path))
                .at(claim)
                .label(&partner.formula.key, "advances together with it")
                .hint("replace every key of the group, or move the group into the overrides that use it"),
        );
    }
    false
}

fn refuse_repeats<'a>(keys: impl Iterator<Item = (&'a KeyPath, &'a Span)>, diagnostics: &mut Diagnostics) {
    let mut seen = IndexMap::new();
    for (path, span) in keys {
        if let Some(first) = seen.insert(path, span) {
            let error = Diagnostic::error(format!("`{path}` gets its values in two places")).at(span);
            diagnostics.push(error.label(first, "and here").hint("keep one of them"));
        }
    }
}
