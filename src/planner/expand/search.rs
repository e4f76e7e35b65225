//! A sweep as a number of searches. Each override with [random] has one for each point of its other axes, and a plain
//! grid is one. The runs of a search that differ only in `mean_over` are one trial.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::maker::{Drawn, Maker, Role};
use super::run::Run;
use super::sampling::SOBOL_SAMPLES;
use crate::model::run::RunId;
use crate::model::value::Value;
use crate::planner::spec::{Sampler, Spec, Steps};

/// After this many useless draws in a row, chance is not going to find anything new.
const MOST_MISSES: usize = 5_000;
/// A space of up to this many configs is then gone through in order.
const MOST_ENUMERATED: usize = 100_000;

/// Where a run lies in the sweep.
#[derive(Debug)]
pub struct Place {
    pub search: usize,
    pub variant: usize,
    /// The id of the trial's first replica.
    pub trial: RunId,
    /// A coordinate for each random key.
    pub point: Vec<f64>,
    /// Whether the sweep could make the run now. Before a range was narrowed, it made others too.
    pub is_inside: bool,
    pub steps: Steps,
    indices: Vec<usize>,
    drawn: Drawn,
}

struct Search {
    variant: usize,
    /// Its point of the other axes.
    indices: Vec<usize>,
    /// The draws before this one were used or are useless.
    next_draw: usize,
    /// The first run of each of those draws.
    passed: HashSet<RunId>,
    misses: usize,
}

/// Says whether the trial with these runs may be launched: it is new, and `--only` keeps it.
pub type IsWanted<'f> = &'f dyn Fn(&[Run]) -> bool;

pub struct Searches<'a> {
    spec: &'a Spec,
    makers: Vec<Maker<'a>>,
    searches: Vec<Search>,
    by_point: HashMap<(usize, Vec<usize>), usize>,
    places: HashMap<RunId, Option<Arc<Place>>>,
}

impl<'a> Searches<'a> {
    /// The sweep must have been expanded without an error.
    pub fn new(spec: &'a Spec) -> Self {
        let (base, steering) = (spec.base.to_table(), &spec.steering);
        let makers =
            (0..spec.variants.len()).map(|variant| Maker::new(spec, variant, &base)).collect::<Option<Vec<_>>>();
        let makers = makers.filter(|_| steering.draws_on_demand() || steering.early_stop.is_some()).unwrap_or_default();
        let mut searches =
            Self { spec, makers, searches: Vec::new(), by_point: HashMap::new(), places: HashMap::new() };
        for variant in 0..searches.makers.len() {
            for point in 0..searches.makers[variant].space.size() as usize {
                let maker = &mut searches.makers[variant];
                let indices = maker.space.indices_of(point);
                let draw = maker.dimensions.iter().position(|(role, _)| *role == Role::Draws);
                let drawn = draw.map(|dimension| maker.space.draw(indices[dimension])).unwrap_or_default();
                if let Some((id, place)) = searches.new_place(variant, indices, drawn) {
                    searches.places.entry(id).or_insert(Some(Arc::new(place)));
                }
            }
        }
        searches
    }

    fn new_place(&mut self, variant: usize, indices: Vec<usize>, drawn: Drawn) -> Option<(RunId, Place)> {
        let search = self.search_at(variant, &indices);
        let maker = &mut self.makers[variant];
        let (config, id) = maker.config(&indices, &drawn)?;
        let has_replicas = maker.dimensions.iter().any(|(role, _)| *role == Role::Replicas);
        let trial = if has_replicas { maker.config(&maker.only(Role::Other, &indices), &drawn)?.1 } else { id };
        let steps =
            self.spec.steering.early_stop.as_ref().map(|early_stop| early_stop.steps(&maker.variant.scope(&config)));
        let is_allowed = maker.variant.conditions.is_empty() || maker.run(&indices, &drawn, false).is_some();
        let (point, is_inside) = (maker.coordinates(&drawn), is_allowed && maker.contains(&drawn));
        let steps = steps.and_then(Result::ok).unwrap_or_default();
        Some((id, Place { search, variant, trial, point, is_inside, steps, indices, drawn }))
    }

    fn search_at(&mut self, variant: usize, indices: &[usize]) -> usize {
        let maker = &self.makers[variant];
        let is_one_trial = maker.dimensions.iter().all(|(role, _)| *role == Role::Replicas);
        let key = if is_one_trial {
            // Overrides that are one config each have only each other to be compared with.
            (usize::MAX, Vec::new())
        } else if maker.scales.is_empty() {
            (variant, Vec::new())
        } else {
            (variant, maker.only(Role::Other, indices))
        };
        *self.by_point.entry(key).or_insert_with_key(|(_, indices)| {
            let indices = indices.clone();
            self.searches.push(Search { variant, indices, next_draw: 0, passed: HashSet::new(), misses: 0 });
            self.searches.len() - 1
        })
    }

    /// Returns `None` for a run that differs from the sweep's in more than its random keys.
    pub fn place(&mut self, run: &Run) -> Option<Arc<Place>> {
        if let Some(known) = self.places.get(&run.id) {
            return known.clone();
        }
        let recognize = |(variant, maker): (usize, &mut Maker<'_>)| match maker.scales.is_empty() {
            true => None,
            false => maker.recognize(run).map(|found| (variant, found)),
        };
        let found = self.makers.iter_mut().enumerate().filter_map(recognize).collect_vec();
        let places =
            found.into_iter().filter_map(|(variant, (indices, drawn))| self.new_place(variant, indices, drawn));
        let place = places.map(|(_, place)| Arc::new(place)).min_by_key(|place| !place.is_inside);
        self.places.insert(run.id, place.clone());
        place
    }

    /// Returns the searches that draw their runs as they go, each with its variant.
    pub fn drawing(&self) -> impl Iterator<Item = (usize, usize)> {
        let all = self.searches.iter().map(|search| search.variant).enumerate();
        all.filter(|(_, variant)| self.spec.is_searched(&self.spec.variants[*variant]))
    }

    /// Returns the number of choices of each random key whose values have no order.
    pub fn choices(&self, search: usize) -> Vec<Option<usize>> {
        self.makers[self.searches[search].variant].scales.iter().map(|scale| scale.choices()).collect()
    }

    /// Returns the coordinates of the base config, with NaN for the keys whose base value no draw could give.
    pub fn base_point(&self, search: usize) -> Vec<f64> {
        let maker = &self.makers[self.searches[search].variant];
        maker.coordinates(&maker.base())
    }

    /// Returns the run at a place as the sweep makes it now.
    pub fn run_at(&mut self, place: &Place, is_modelled: bool) -> Option<Run> {
        self.makers[place.variant].run(&place.indices, &place.drawn, is_modelled)
    }

    pub fn replica_count(&self, variant: usize) -> usize {
        self.makers[variant].space.replicas()
    }

    /// Returns all runs of the trial that has a run at this place.
    pub fn replicas(&mut self, place: &Place, is_modelled: bool) -> Vec<Run> {
        self.trial(place.search, &place.drawn, is_modelled)
    }

    fn trial(&mut self, search: usize, drawn: &[Option<Value>], is_modelled: bool) -> Vec<Run> {
        let Search { variant, indices, .. } = &self.searches[search];
        let maker = &mut self.makers[*variant];
        let replicas = maker.along(Role::Replicas, indices);
        replicas.iter().filter_map(|indices| maker.run(indices, drawn, is_modelled)).unique_by(|run| run.id).collect()
    }

    fn wanted_trial(
        &mut self,
        search: usize,
        drawn: &Drawn,
        is_modelled: bool,
        is_wanted: IsWanted<'_>,
    ) -> Option<Vec<Run>> {
        Some(self.trial(search, drawn, is_modelled)).filter(|runs| is_wanted(runs))
    }

    /// Returns the trial of the base config, if that lies in the space and is wanted.
    pub fn base_trial(&mut self, search: usize, is_wanted: IsWanted<'_>) -> Option<Vec<Run>> {
        let base = self.makers[self.searches[search].variant].base();
        if base.contains(&None) { None } else { self.wanted_trial(search, &base, false, is_wanted) }
    }

    /// Returns the trial that is nearest to these coordinates, if it is wanted.
    pub fn trial_at(&mut self, search: usize, point: &[f64], is_wanted: IsWanted<'_>) -> Option<Vec<Run>> {
        let scales = &self.makers[self.searches[search].variant].scales;
        let drawn = scales.iter().zip(point).map(|(scale, coordinate)| Some(scale.value(*coordinate))).collect();
        self.wanted_trial(search, &drawn, true, is_wanted)
    }

    /// Returns the first of the seed's draws that is wanted, so a search that is rebuilt goes on where it was.
    /// Returns `None` if the space has nothing new.
    pub fn drawn_trial(&mut self, search: usize, is_wanted: IsWanted<'_>) -> Option<Vec<Run>> {
        let last_draw = if self.spec.sampler == Sampler::Sobol { SOBOL_SAMPLES } else { usize::MAX };
        let variant = self.searches[search].variant;
        while self.searches[search].misses < MOST_MISSES && self.searches[search].next_draw < last_draw {
            let drawn = self.makers[variant].space.draw(self.searches[search].next_draw);
            let runs = self.trial(search, &drawn, false);
            if is_wanted(&runs) {
                return Some(runs);
            }
            let own = &mut self.searches[search];
            let was_used =
                runs.first().is_some_and(|first| self.places.contains_key(&first.id) && own.passed.insert(first.id));
            (own.next_draw, own.misses) = (own.next_draw + 1, if was_used { 0 } else { own.misses + 1 });
        }
        let lists: Vec<_> =
            self.makers[variant].scales.iter().map(|scale| scale.all(MOST_ENUMERATED)).collect::<Option<_>>()?;
        let mut all = lists.into_iter().multi_cartesian_product().take(MOST_ENUMERATED);
        all.find_map(|values| self.wanted_trial(search, &values.into_iter().map(Some).collect(), false, is_wanted))
    }
}
