//! Searches and early stopping on this machine, with a real steerer.

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::scripted::{ID, scripted};
use crate::support::{REPOSITORY, Sandbox, assert_contains, column, eventually};

const SEARCH: &str = "sampler = 'bayes'\nnode_fraction = 0.5\nmetrics.loss = 'min'\nrandom.x = 'uniform(0, 1)'";
/// Each start leaves a line, and the loss is `x`.
const QUICK: &str = "echo $SWEEP_RUN_ID >>starts; echo loss=${2:-${1#*=}}";

fn status(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.sweep(&["status", id, "-o", "json"]).success().json()
}

fn steerer(sandbox: &Sandbox) -> Pid {
    let steerer = status(sandbox, ID)["steering"]["steerer"].clone();
    let digits = steerer.as_str().unwrap().trim_matches(|c: char| !c.is_ascii_digit());
    Pid::from_raw(digits.parse().unwrap()).unwrap()
}

#[track_caller]
fn assert_each_started_once(sandbox: &Sandbox, runs: usize) {
    let starts = sandbox.read("starts");
    assert_eq!((starts.lines().count(), starts.lines().unique().count()), (runs, runs));
}

fn xs(sandbox: &Sandbox, args: &[&str]) -> Vec<f64> {
    let rows = sandbox.sweep(&[&["results", "-o", "json"], args].concat()).success().json();
    rows.as_array().unwrap().iter().map(|row| row["config"]["x"].as_f64().unwrap()).collect()
}

#[test]
fn the_shipped_search_tunes_the_shipped_trainer() {
    let sandbox = Sandbox::new();
    for name in ["search.toml", "train.py"] {
        sandbox.write(name, std::fs::read(format!("{REPOSITORY}/sweeps/{name}")).unwrap());
    }
    let apply = ["apply", "search.toml", "--target", "local", "--launch-id", ID, "--wait", "--set", "base.steps=5000"];
    sandbox.sweep(&apply).success().says("the budget is spent");
    let steering = &status(&sandbox, ID)["steering"];
    assert!(steering["best"]["value"].as_f64().unwrap() <= 0.009041, "{steering}");
    let (budget, spent) =
        (steering["budget"]["full_runs"].as_f64().unwrap(), steering["spent"]["full_runs"].as_f64().unwrap());
    assert!((budget - 1.0..budget + 4.0).contains(&spent), "{steering}");
}

#[test]
fn plan_shows_the_first_runs_the_checks_and_the_ceiling() {
    let rest =
        "budget = 40\nduration = '1h'\nresources.gpu = 2\nbase = { x = 0.5, epochs = 50 }\nearly_stop.steps = 'epochs'";
    let sandbox = Sandbox::with(&format!("command = ['t']\nimage = 'a:1'\n{SEARCH}\n{rest}"));
    let plan = sandbox.plan(&[]);
    assert_eq!((plan["runs"].as_array().unwrap().len(), &plan["runs"][0]["config"]["x"]), (8, &json!(0.5)));
    assert_eq!(plan["steering"]["budget"], json!({ "full_runs": 40.0 }));
    let said =
        |args: &[&str]| sandbox.sweep(&[&["plan", "sweep.toml"], args].concat()).success().stdout.replace('\n', " ");
    assert_contains(&said(&[]), "at most 40 full runs (about 40.0 GPU-hours)");
    assert_contains(&said(&["--set", "early_stop.after=7"]), "at steps 7, 21 of 50");
    assert_contains(&said(&["--set", "refill=false"]), "slots are not refilled");
    assert!(
        sandbox
            .configs(&["--only", "x > 0.9"])
            .as_array()
            .unwrap()
            .iter()
            .all(|config| config["x"].as_f64().unwrap() > 0.9)
    );
    assert_contains(&sandbox.refusal(&["--only", "x > 2"]), "`--only` drops every run");
    assert_contains(
        &sandbox.refusal(&["--set", "base.epochs=19", "--set", "early_stop.after=19"]),
        "no run could be pruned",
    );
    assert_contains(&sandbox.refusal(&["--set", "early_stop.steps=epoch"]), "did you mean `epochs`");
}

#[test]
fn a_pruned_run_is_replaced_in_its_slot_and_is_neither_best_nor_launched_again() {
    // Run 1 falls behind at the last check, and answers TERM with the best value of all.
    let script = r#"echo $SWEEP_RUN_ID >>starts; trap 'echo step=7 loss=-9; exit 0' TERM
        case $i in 0) echo step=6 loss=1; await started2;; 1) echo step=6 loss=5; await never;;
        3) echo step=6 loss=5; sleep 1;; esac
        note started$i ""; echo step=6 loss=0.5; echo step=10 loss=0.5"#;
    let sandbox = scripted(script, &format!("{SEARCH}\nsamples = 3\nearly_stop.steps = 10"));
    sandbox.apply_and_wait().success().says("drawn all of its `samples`");
    let status = status(&sandbox, ID);
    assert_eq!(column(&status["runs"], "state"), json!(["succeeded", "pruned", "succeeded"]));
    assert_eq!(
        (&status["state"], &status["runs"][1]["pruned"]),
        (&json!("succeeded"), &json!({ "step": 6.0, "value": 5.0 }))
    );
    assert_eq!(status["steering"]["best"]["value"], 0.5);
    assert_contains(&sandbox.sweep(&["status", ID]).stdout, "spent 2.7 full runs; pruning 1 run saved 0.3 full runs");

    sandbox.sweep(&["retry", ID, "1"]).exits(1).says("--rerun pruned");
    sandbox.sweep(&["apply", "sweep.toml"]).success().says("2 done, 1 pruned").says("nothing to launch");
    assert_each_started_once(&sandbox, 3);
    sandbox.sweep(&["apply", "sweep.toml", "--rerun", "pruned", "--wait"]).success();
    assert_eq!(sandbox.of_runs("last", "id"), json!([status["runs"][1]["id"]]));
    assert_eq!(sandbox.of_runs("last", "state"), json!(["succeeded"]));
}

#[test]
fn a_plain_grid_is_pruned_too_by_the_length_of_its_finished_runs() {
    let script = "[ $i = 0 ] && { echo loss=3; for n in 2 1; do echo epoch=$((5 - 2 * n)) loss=$n; done; echo epoch=6 loss=1; echo final loss=1; exit; }
        echo epoch=0 loss=9; echo epoch=1 loss=9; echo epoch=4 loss=9; await never";
    let sandbox = scripted(script, "grid.x = [0, 1]\nmetrics.loss = 'min'\n[early_stop]");
    sandbox.apply_and_wait().success();
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["succeeded", "pruned"]));
}

#[test]
fn a_killed_steerer_is_missed_at_once_and_wait_takes_over() {
    let sandbox = scripted(&format!("await go; {QUICK}"), &format!("{SEARCH}\nbudget = 8"));
    sandbox.start();
    kill_process(steerer(&sandbox), Signal::KILL).unwrap();
    sandbox.write("go", "").await_states(ID, json!(["succeeded", "succeeded"]));
    assert_eq!(status(&sandbox, ID)["state"], "queued");
    assert_contains(&sandbox.sweep(&["status", ID]).stdout.replace('\n', " "), "`sweep steer brave-otter` takes over");
    sandbox.sweep(&["wait", ID]).success();
    assert_each_started_once(&sandbox, 8);
}

#[test]
fn of_several_steerers_one_steers_and_another_follows_it() {
    let sandbox = scripted(&format!("await go; {QUICK}"), &format!("{SEARCH}\nbudget = 6"));
    let first = steerer(sandbox.start());
    sandbox.sweep(&["apply", "sweep.toml"]).success().says("at work on this sweep already");
    let standing_by = [sandbox.spawn(&["steer", ID]), sandbox.spawn(&["steer", ID])];
    assert_eq!(steerer(&sandbox), first);
    kill_process(first, Signal::KILL).unwrap();
    sandbox.write("go", "");
    standing_by.into_iter().for_each(|child| _ = sandbox.finish(child).success().says("the budget is spent"));
    assert_each_started_once(&sandbox, 6);
}

#[test]
fn cancel_and_delete_end_the_steering() {
    for command in ["cancel", "delete"] {
        let sandbox = scripted("echo $i >>starts; await never", &format!("{SEARCH}\nbudget = 8"));
        sandbox.start().await_states(ID, json!(["running", "running"]));
        sandbox.write("steerer", steerer(&sandbox).as_raw_nonzero().to_string());
        sandbox.sweep(&[command, ID]).success();
        sandbox.await_end_of("steerer");
        sandbox.await_states(ID, json!(["cancelled", "cancelled"]));
        assert_eq!(status(&sandbox, ID)["steering"]["state"], "cancelled");
    }
}

#[test]
fn a_search_goes_on_from_random_draws_and_through_an_edited_space() {
    let space = |rest: &str| format!("node_fraction = 0.25\nmetrics.loss = 'min'\nargs.omit = ['kind']\n{rest}");
    let sandbox = scripted(QUICK, &space("samples = 12\nrandom.x = 'uniform(0.2, 1)'\nrandom.kind = ['a', 'b']"));
    sandbox.apply_and_wait().success();
    sandbox
        .define(&space("sampler = 'bayes'\nbudget = 16\nrandom.x = 'uniform(0, 0.7)'\nrandom.kind = ['a', 'b', 'c']"));
    sandbox.sweep(&["plan", "sweep.toml"]).success().says("spent 12.0 of 16 full runs");
    sandbox.sweep(&["apply", "sweep.toml", "--wait"]).success();
    assert_each_started_once(&sandbox, 16);
    assert_eq!(sandbox.of_runs("last", "index"), json!([12, 13, 14, 15]));
    // The old runs have shown that less is better, so the new ones stay low, and go where no old one could.
    let new = xs(&sandbox, &["last"]);
    assert!(new.iter().all(|x| *x < 0.35) && new.iter().any(|x| *x < 0.2), "{new:?}");
    let inside = xs(&sandbox, &[ID]).into_iter().filter(|x| *x <= 0.7).count();
    assert_eq!((xs(&sandbox, &["sweep.toml"]).len(), xs(&sandbox, &["sweep.toml", "--all"]).len()), (inside + 4, 16));
    sandbox.sweep(&["apply", "sweep.toml"]).success().says("the budget is spent").says("nothing to launch");
}

#[test]
fn a_small_space_ends_before_its_budget_and_says_why() {
    let sandbox = scripted(QUICK, &format!("{}\nbudget = 50", SEARCH.replace("'uniform(0, 1)'", "[1, 2, 3]")));
    sandbox.apply_and_wait().success().says("there is no new config to try after 3 configs");
    assert_each_started_once(&sandbox, 3);
}

#[test]
fn a_budget_in_hours_starts_nothing_once_it_is_spent() {
    let sandbox = scripted(&format!("sleep 2; {QUICK}"), &format!("{SEARCH}\nbudget = '1s'"));
    sandbox.apply_and_wait().success().says("the budget is spent");
    assert_each_started_once(&sandbox, 2);
}

#[test]
fn cancel_prunes_by_hand_in_any_sweep() {
    let sandbox =
        scripted("echo step=3 loss=0.$i; await go$i", "node_fraction = 0.5\ngrid.x = [0, 1]\nmetrics.loss = 'min'");
    sandbox.start();
    eventually("both have printed", || sandbox.of_runs(ID, "step") == json!([3.0, 3.0]));
    sandbox.sweep(&["cancel", ID, "--prune"]).exits(2);
    sandbox.sweep(&["cancel", ID, "1", "--prune"]).success();
    sandbox.write("go0", "").sweep(&["wait", ID]).success();
    assert_eq!(sandbox.of_runs(ID, "pruned"), json!([null, { "step": 3.0, "value": 0.1 }]));
    sandbox.sweep(&["apply", "sweep.toml"]).success().says("1 done, 1 pruned");
    sandbox.sweep(&["steer", ID]).exits(1).says("is not steered");
}

#[test]
fn a_budget_pays_for_all_seeds_of_a_config_or_for_none_and_says_what_it_left_out() {
    let rest = "budget = 7\nmean_over = 'seed'\nnode_fraction = 0.25\nmetrics.loss = 'min'\ngrid.seed = [0, 1, 2]\ngrid.x = [1, 2, 3]";
    let sandbox = scripted("echo loss=${2#*=}; [ $i != 0 ]", rest);
    assert_contains(&sandbox.refusal(&["--set", "budget=2"]), "less than the 3 runs");
    sandbox.apply_and_wait().exits(3).says("at most 7 full runs").says("the budget is spent, with 3 runs not started");
    assert_eq!(xs(&sandbox, &[ID, "--mean-over", "seed"]), [1.0, 2.0]);
    let best = &status(&sandbox, ID)["steering"]["best"];
    assert_eq!((&best["keys"], &best["runs"]), (&json!({ "x": 1 }), &json!(2)));
}

#[test]
fn the_seeds_of_a_grid_start_together_and_are_pruned_together() {
    let script = "x=${2#*=}; echo step=6 loss=$x; [ $x = 1 ] || await never; echo step=10 loss=$x";
    let rest = "mean_over = 'seed'\nnode_fraction = 0.5\nmetrics.loss = 'min'\nearly_stop.steps = 10\ngrid.seed = [0, 1]\ngrid.x = [1, 2, 3]";
    let sandbox = scripted(script, rest);
    sandbox.apply_and_wait().success().says("2 succeeded, 4 pruned");
    let plan = sandbox.sweep(&["plan", "sweep.toml", "--set", "node_fraction=1"]).success().stdout;
    assert_contains(&plan, "pruning will save little");
}

#[test]
fn small_runs_fill_a_container_while_a_large_one_waits_for_it() {
    let overrides = "[[overrides]]\nset.large = false\n[[overrides]]\nset.large = true\nnode_fraction = 1";
    let sandbox =
        scripted(&format!("await go; {QUICK}"), &format!("{SEARCH}\nbudget = 4\nargs.omit = ['large']\n{overrides}"));
    sandbox.start().await_states(ID, json!(["running", "running"]));
    sandbox.write("go", "").sweep(&["wait", ID]).success();
    let rows = sandbox.sweep(&["results", ID, "-o", "json"]).success().json();
    assert_eq!(rows.as_array().unwrap().iter().filter(|row| row["config"]["large"] == true).count(), 2);
}

#[test]
fn logs_follow_a_search_to_its_end() {
    let sandbox = scripted(&format!("note began$i ''; await go; {QUICK}"), &format!("{SEARCH}\nbudget = 5"));
    sandbox.start().await_note("began0");
    let following = sandbox.spawn(&["logs", ID, "--follow"]);
    assert_eq!(sandbox.write("go", "").finish(following).success().stdout.matches("loss=").count(), 5);
}

#[test]
fn a_retry_after_the_end_is_steered_again_and_warns_of_the_budget() {
    let script = "[ $i = 0 ] && { echo step=6 loss=1; echo step=10 loss=1; exit; }; [ $FIX ] || exit 1; echo step=6 loss=9; await never";
    let sandbox = scripted(script, &format!("{SEARCH}\nsamples = 2\nbudget = 2\nearly_stop.steps = 10"));
    sandbox.apply_and_wait().exits(3);
    sandbox.sweep(&["apply", "sweep.toml"]).success().says("1 failed, 1 done").says("nothing to launch");
    sandbox.sweep(&["retry", ID, "--set", "env.FIX=1", "--wait"]).success().says("whatever is left of the budget");
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["succeeded", "pruned"]));
}
