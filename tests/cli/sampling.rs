//! Random and Sobol draws. The seed is fixed, so the statistical tests always give the same answer.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::minimal::{configs, refuses, remarks, sweep, values};
use crate::support::{assert_contains, column};

const SAMPLERS: [&str; 2] = ["random", "sobol"];
const DRAWS: usize = 4096;

/// `tag` keeps equal draws from collapsing into one run.
fn draws(sampler: &str, distribution: &str) -> Vec<Value> {
    let text =
        format!("sampler = '{sampler}'\nsamples = {DRAWS}\nrandom.x = '{distribution}'\nrandom.tag = 'uniform(0, 1)'");
    let drawn: Vec<Value> = serde_json::from_value(values(&text, "x")).unwrap();
    assert_eq!(drawn.len(), DRAWS);
    drawn
}

fn normal(z: f64) -> f64 {
    0.5 * libm::erfc(-z / std::f64::consts::SQRT_2)
}

/// A Kolmogorov-Smirnov test at the 0.1% level.
#[track_caller]
fn assert_law(distribution: &str, below: impl Fn(f64) -> f64) {
    for sampler in SAMPLERS {
        let mut points: Vec<f64> = draws(sampler, distribution).iter().map(|x| below(x.as_f64().unwrap())).collect();
        points.sort_by(f64::total_cmp);
        assert!(points[0] >= 0.0 && points[DRAWS - 1] <= 1.0, "{distribution} leaves its bounds");
        let gaps = points.iter().enumerate().map(|(rank, point)| (point - (rank as f64 + 0.5) / DRAWS as f64).abs());
        let distance = gaps.fold(0.0, f64::max);
        assert!(distance < 1.95 / (DRAWS as f64).sqrt(), "{sampler} {distribution}: {distance}");
    }
}

/// Only these values, each within four standard deviations of its share.
#[track_caller]
fn assert_shares(distribution: &str, outcomes: Value, weights: &[f64]) {
    let (outcomes, total) = (outcomes.as_array().unwrap(), weights.iter().sum::<f64>());
    for sampler in SAMPLERS {
        let drawn = draws(sampler, distribution);
        assert_eq!(drawn.iter().find(|x| !outcomes.contains(x)), None, "{distribution}");
        for (outcome, weight) in outcomes.iter().zip(weights) {
            let (seen, expected) = (drawn.iter().filter(|x| *x == outcome).count(), weight / total * DRAWS as f64);
            let deviation = (expected * (1.0 - weight / total)).sqrt();
            assert!((seen as f64 - expected).abs() <= 4.0 * deviation, "{sampler} {distribution}: {seen} of {outcome}");
        }
    }
}

#[test]
fn continuous_distributions_follow_their_laws() {
    assert_law("uniform(-1, 3)", |x| (x + 1.0) / 4.0);
    assert_law("loguniform(1e-5, 1e-1)", |x| (x.log10() + 5.0) / 4.0);
    assert_law("normal(3, 2)", |x| normal((x - 3.0) / 2.0));
    assert_law("lognormal(-1, 0.5)", |x| normal((x.ln() + 1.0) / 0.5));
}

#[test]
fn discrete_distributions_have_their_shares() {
    assert_shares("randint(-1, 2)", json!([-1, 0, 1, 2]), &[1.0; 4]);
    assert_shares("[1, none, 1.0]", json!([1, null, 1.0]), &[1.0; 3]);
    assert_shares("choice([5, 6, 7, 8], weights=[1, 0, 3, 0])", json!([5, 6, 7, 8]), &[1.0, 0.0, 3.0, 0.0]);
}

#[test]
fn a_step_gives_multiples_within_the_bounds() {
    assert_shares("randint(0, 50, step=10)", json!([0, 10, 20, 30, 40, 50]), &[1.0; 6]);
    assert_shares("randint(-3, 7, step=2)", json!([-2, 0, 2, 4, 6]), &[1.0; 5]);
    assert_shares("uniform(0, 0.3, step=0.1)", json!([0.0, 0.1, 0.2, 0.3]), &[1.0, 2.0, 2.0, 1.0]);
    assert_shares("loguniform(1, 3, step=1)", json!([1, 2, 3]), &[1.5, 2.5 / 1.5, 3.0 / 2.5].map(f64::ln));
    let tail = normal(-1.0);
    assert_shares(
        "normal(0, 5, step=10)",
        json!([0, -10, 10, -20, 20]),
        &[1.0 - 2.0 * tail, tail - normal(-3.0), tail - normal(-3.0), normal(-3.0), normal(-3.0)],
    );
}

#[test]
fn keys_are_independent_and_sobol_leaves_no_cell_empty() {
    let cells = |sampler: &str| {
        let runs = configs(&format!(
            "sampler = '{sampler}'\nsamples = 256\nrandom = {{ a = 'uniform(0, 16)', b = 'uniform(0, 16)' }}"
        ));
        let cell = |run: &Value| ["a", "b"].map(|key| run[key].as_f64().unwrap() as u8);
        runs.as_array().unwrap().iter().map(cell).collect::<BTreeSet<_>>().len()
    };
    assert_eq!(cells("sobol"), 256);
    // Independent points fill 162 cells, give or take 5.
    assert!((142..=182).contains(&cells("random")));
}

const EVERY_KIND: &str = "[random]\nu = 'uniform(0, 1)'\nl = 'loguniform(1e-5, 1e-1)'\ni = 'randint(0, 999)'
    n = 'normal(0, 1)'\ng = 'lognormal(0, 1)'\ns = 'randint(0, 990, step=10)'\nc = ['a', 'b', 'c']
    w = 'choice([1, 2], weights=[1, 3])'";

/// Draws are part of run ids, so these values must hold in every release.
#[test]
fn draws_never_change() {
    assert_eq!(
        configs(&format!("samples = 2\n{EVERY_KIND}")),
        json!([
            {"u": 0.0583636516978, "l": 0.0334710798634, "i": 180, "n": 1.52391820592,
             "g": 0.16117078042, "s": 80, "c": "b", "w": 2},
            {"u": 0.750181391939, "l": 0.0603168489592, "i": 340, "n": -1.04862476971,
             "g": 1.52822959186, "s": 560, "c": "b", "w": 1},
        ])
    );
    assert_eq!(
        configs(&format!("samples = 2\nsampler = 'sobol'\n{EVERY_KIND}")),
        json!([
            {"u": 0.594999611378, "l": 0.0184795117566, "i": 715, "n": 0.461989812791,
             "g": 1.09703679282, "s": 900, "c": "a", "w": 2},
            {"u": 0.486915767193, "l": 0.0000197983805315, "i": 75, "n": -0.824065303495,
             "g": 0.905810043541, "s": 170, "c": "c", "w": 2},
        ])
    );
    assert_eq!(
        values(&format!("samples = 2\nsample_seed = 7\n{EVERY_KIND}"), "u"),
        json!([0.44273862404, 0.646680369674])
    );
    assert_eq!(
        values("samples = 2\nsample_seed = 7\nsampler = 'sobol'\nrandom.u = 'uniform(0, 1)'", "u"),
        json!([0.680877745152, 0.0289911627769])
    );
}

#[test]
fn raising_samples_keeps_the_earlier_runs() {
    for sampler in SAMPLERS {
        let runs = |samples| {
            sweep(&format!("sampler = '{sampler}'\nsamples = {samples}\n{EVERY_KIND}")).plan(&[])["runs"].take()
        };
        let (few, many) = (column(&runs(5), "id"), column(&runs(50), "id"));
        assert_eq!(few.as_array().unwrap()[..], many.as_array().unwrap()[..5]);
    }
}

#[test]
fn adding_a_key_keeps_the_draws_of_the_others() {
    let alone = values("samples = 9\nrandom.m = 'normal(0, 1)'", "m");
    assert_eq!(values("samples = 9\nrandom = { a = [1, 2], m = 'normal(0, 1)', z = 'uniform(0, 1)' }", "m"), alone);
    assert_eq!(values("samples = 9\nrandom.m = 'normal(0, 1)'\n[[overrides]]\nrandom.a = [1, 2]", "m"), alone);
}

#[test]
fn twenty_draws_from_three_values_are_three_runs() {
    let sandbox = sweep("samples = 20\nrandom.a = [1, 2, 3]");
    assert_eq!(sandbox.configs(&[]).as_array().unwrap().len(), 3);
    assert_contains(&remarks(&sandbox, &[]), "17 duplicates dropped, leaving 3 runs");
}

#[test]
fn impossible_distributions_are_refused_at_their_line() {
    for (distribution, why) in [
        ("uniform(0, 1, stp=2)", "stp"),
        ("loguniform(0, 1)", "must be above 0"),
        ("uniform(2, 1)", "is above the upper bound"),
        ("randint(0.5, 3)", "expected an integer"),
        ("randint(1, 9, step=10)", "no multiple of the step"),
        ("normal(0, 0)", "sigma must be above 0"),
        ("choice([1, 2], weights=[1])", "2 values but 1 weights"),
        ("[uniform(0, 1)]", "must be the whole value"),
    ] {
        let message = sweep(&format!("samples = 2\nrandom.a = '{distribution}'")).refusal(&[]);
        assert_contains(&message, why);
        assert_contains(&message, "sweep.toml:5:");
    }
    refuses("random.a = [1]", "needs `samples`");
    refuses("grid.a = 'uniform(0, 1)'", "move it under [random]");
}
