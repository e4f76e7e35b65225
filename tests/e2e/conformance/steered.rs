//! What every target must do for a steered sweep. No run here goes by the clock: one that is behind ends only if it is
//! pruned.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Site;
use super::scenarios::define;
use crate::scripted::ID;
use crate::steerers::{DeleteOnDrop, Steerer, await_end};
use crate::support::{column, eventually};

/// Run 0 prints no metric, and holds the search open until it is cancelled. Runs 1 to 3 succeed, each better than the last.
/// Every later one is the worst so far, stays at a third of its length, and answers TERM with exit code 0.
const SEARCHED: &str = r#"trap 'exit 0' TERM; echo "in $CONTAINER"
    case $i in 0) ;; [123]) seq 9 | sed "s/.*/step=& loss=-$i/"; exit ;; *) seq 3 | sed "s/.*/step=& loss=$i/" ;; esac
    sleep 170 & wait"#;
const SEARCH: &str = r#"sampler = 'bayes'
    budget = 5
    max_parallel = 1
    node_fraction = 0.5
    random.x = 'uniform(0, 1)'
    early_stop = { steps = 9, after = 3 }
    metrics.loss = 'min'
    setup = 'export CONTAINER=$(od -An -N8 -tx8 /dev/urandom)'"#;

pub fn a_search_outlives_its_steerer_and_keeps_its_budget(site: &dyn Site, _: &str) {
    let (sandbox, _launch) = (site.sandbox(), DeleteOnDrop(site.sandbox(), ID));
    define(sandbox, SEARCHED, SEARCH);
    sandbox.start().kill_steerer(ID);
    assert!(sandbox.sweep(&["status", ID]).stdout.contains(&format!("`sweep steer {ID}`")));

    let steerers = [Steerer::start(sandbox, ID), Steerer::start(sandbox, ID)];
    eventually("run 1 has succeeded", || sandbox.of_runs(ID, "state")[1] == "succeeded");
    sandbox.sweep(&["cancel", ID, "0"]).success();
    steerers.into_iter().for_each(|steerer| steerer.exits(sandbox, 0));

    let status = sandbox.sweep(&["status", ID, "-o", "json"]).success().json();
    let (runs, steering) = (status["runs"].as_array().unwrap(), &status["steering"]);
    let states = column(&status["runs"], "state");
    assert_eq!(states.as_array().unwrap()[..5], ["cancelled", "succeeded", "succeeded", "succeeded", "pruned"]);
    for (index, run) in runs.iter().enumerate().skip(4) {
        let expected = json!(["pruned", 1, { "step": 3.0, "value": index as f64 }]);
        assert_eq!(json!([run["state"], run["attempts"], run["pruned"]]), expected);
    }
    let spent = 3.0 + (runs.len() - 4) as f64 / 3.0;
    assert!((3.9..=5.01).contains(&spent), "{status}");
    assert!((steering["spent"]["full_runs"].as_f64().unwrap() - spent).abs() < 0.01, "{steering}");
    assert_eq!([&steering["reason"], &steering["best"]["name"]], ["the budget is spent", "t-003"]);
    let ids: HashSet<&Value> = runs.iter().map(|run| &run["id"]).collect();
    assert_eq!(ids.len(), runs.len());

    eventually("every container has ended", || !site.is_busy());
    if site.refills_slots() {
        let log = sandbox.logs_of(&[]);
        let containers: HashSet<_> = log.lines().filter_map(|line| Some(line.split_once("] in ")?.1)).collect();
        // On a very busy machine, a container may have given up waiting once.
        assert!((1..=2).contains(&containers.len()), "{log}");
    }
    sandbox.sweep(&["delete", ID]).success();
    assert_eq!(site.belongings(), Vec::<String>::new());
}

pub fn failures_halt_a_sweep_and_cancel_and_delete_end_its_steering(site: &dyn Site, _: &str) {
    let sandbox = site.sandbox();
    let _launches = ["doomed", "cancelled", "deleted"].map(|id| DeleteOnDrop(sandbox, id));
    let waits = "trap 'exit 0' TERM; sleep 170 & wait";
    define(
        sandbox,
        &format!("[ $i = 2 ] || exit 7; {waits}"),
        "max_failures = 2\nnode_fraction = '1/3'\ngrid.x = 'range(3)'",
    );
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", "doomed", "--wait"]).exits(3).says("max_failures = 2");
    sandbox.await_states("doomed", json!(["failed", "failed", "cancelled"]));
    sandbox.sweep(&["steer", "doomed"]).exits(3);

    define(sandbox, waits, "budget = 9\nmax_parallel = 1\nrandom.x = 'uniform(0, 1)'");
    for (id, command) in [("cancelled", "cancel"), ("deleted", "delete")] {
        sandbox.sweep(&["apply", "sweep.toml", "--launch-id", id, &format!("--set=name={id}")]).success();
        let steerer = sandbox.steerer(id);
        sandbox.sweep(&[command, id]).success();
        await_end(steerer);
    }
    sandbox.await_states("cancelled", json!(["cancelled"]));
    assert_eq!(sandbox.steering("cancelled")["state"], "cancelled");
    eventually("every container has ended", || !site.is_busy());
    sandbox.sweep(&["delete", "doomed", "cancelled"]).success();
    assert_eq!(site.belongings(), Vec::<String>::new());
}
