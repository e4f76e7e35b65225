//! What `plan` shows, and how it packs.

use serde_json::json;

use crate::support::{Sandbox, assert_contains, column};

fn sweep(text: &str) -> Sandbox {
    Sandbox::with(&format!("name = 'lr'\ncommand = ['train']\nimage = 'x'\n{text}"))
}

#[track_caller]
fn table(text: &str) -> String {
    let shown = sweep(text).sweep(&["plan", "sweep.toml"]).success().stdout;
    assert!(shown.lines().all(|line| line.chars().count() <= 80), "{shown}");
    shown
}

fn containers(text: &str) -> usize {
    sweep(text).plan(&[])["containers"].as_array().unwrap().len()
}

#[test]
fn three_runs() {
    insta::assert_snapshot!(table(
        "node_fraction = 0.4\nbase.steps = 5\ngrid.x = [2.0, '1e-5', 3]\nresources.gpu = 1\nduration = '90m'"
    ));
}

#[test]
fn thirty_thousand_runs() {
    insta::assert_snapshot!(table(
        "resources.gpu = 1\n[grid]\noptim.lr = 'logspace(1e-5, 1e-2, 10)'\nseed = 'range(1500)'\n\
         [[overrides]]\nname = 'small'\nnode_fraction = 0.3\n[[overrides]]\nname = 'large'\nset.width = 1024\nnode_fraction = 0.4"
    ));
}

#[test]
fn many_keys_get_lines_of_their_own() {
    let keys: String = (0..9).map(|key| format!("a_rather_long_key_{key} = ['a\\tb', \"\\u001b[2J\"]\n")).collect();
    insta::assert_snapshot!(table(&format!("[zip]\n{keys}")));
}

#[test]
fn json_has_the_promised_fields() {
    let plan = sweep("node_fraction = 0.25\nresources.gpu = 1\ngrid.x = [2.0, 1e-5, 3, nan]").sweep(&[
        "plan",
        "sweep.toml",
        "-o",
        "json",
    ]);
    insta::assert_snapshot!(plan.success().stdout);
}

#[test]
fn shares_that_add_up_to_one_share_a_container() {
    assert_eq!(containers("node_fraction = 0.05\ngrid.n = 'range(20)'"), 1);
    assert_eq!(containers("node_fraction = 'n'\ngrid.n = [0.1, 0.2, 0.7]"), 1);
    assert_eq!(containers("node_fraction = '1/3'\ngrid.n = 'range(3)'"), 1);
    assert_eq!(containers("node_fraction = 0.334\ngrid.n = 'range(3)'"), 2);
}

#[test]
fn the_packing_is_optimal_where_first_fit_is_not() {
    assert_contains(
        &table("node_fraction = 'f'\ngrid = { f = [0.4, 0.3], n = 'range(36)' }"),
        "72 runs in 27 containers (optimal: no fewer hold them all)",
    );
}

#[test]
fn a_packing_without_a_proof_shows_its_bound() {
    let text = "node_fraction = 'f'\nsamples = 400\nrandom.f = 'uniform(0.2, 0.5)'";
    let plan = sweep(text).plan(&[]);
    assert!(plan["lower_bound"].as_u64().unwrap() < plan["containers"].as_array().unwrap().len() as u64);
    assert_contains(&table(text), &format!("(at least {} are needed)", plan["lower_bound"]));
}

#[test]
fn no_device_is_oversubscribed() {
    let plan = sweep("resources.gpu = 8\nnode_fraction = '0.15 / 8'\ngrid.n = 'range(53)'").plan(&[]);
    let places: Vec<String> =
        plan["runs"].as_array().unwrap().iter().map(|run| format!("{} {}", run["container"], run["gpus"])).collect();
    assert_eq!(plan["containers"].as_array().unwrap().len(), 2);
    assert_eq!(places.iter().map(|place| places.iter().filter(|other| *other == place).count()).max(), Some(6));
}

#[test]
fn a_run_above_one_device_gets_whole_ones_and_a_notice() {
    let output = sweep("resources.gpu = 4\nnode_fraction = 0.3\ngrid.n = 'range(3)'").sweep(&[
        "plan",
        "sweep.toml",
        "-o",
        "json",
    ]);
    let plan = output.success().says("needs 1.2 GPUs gets 2").json();
    assert_eq!(column(&plan["runs"], "gpus"), json!([[0, 1], [2, 3], [0, 1]]));
}

#[test]
fn runs_of_like_length_share_a_container() {
    let plan = sweep(
        "resources.gpu = 1\nnode_fraction = 0.5\nduration = 'hours * 3600'\ngrid = { n = [0, 1], hours = [1, 10] }",
    )
    .plan(&[]);
    assert_eq!((column(&plan["containers"], "runs"), &plan["gpu_hours"]), (json!([[0, 2], [1, 3]]), &json!(11.0)));
}

#[test]
fn runs_of_different_shapes_never_share() {
    let with =
        |line: &str| containers(&format!("node_fraction = 0.25\n[[overrides]]\n[[overrides]]\nset.b = 1\n{line}"));
    assert_eq!(["env.A = 1", "resources.cpu = 2", "image = 'y'", "setup = 'true'"].map(with), [1, 2, 2, 2]);
}

#[test]
fn a_reader_that_leaves_early_is_no_error() {
    let sandbox = sweep("grid.n = 'range(20000)'");
    let mut plan = sandbox.spawn(&["plan", "sweep.toml", "--all"]);
    drop(plan.stdout.take());
    assert_eq!(sandbox.finish(plan).success().stderr, "");
}

#[test]
fn long_values_show_where_they_differ() {
    for length in [30, 60, 200] {
        let shown = table(&format!("grid.path = ['/{0}/step-1', '/{0}/step-2']", "x".repeat(length)));
        assert!(shown.contains("/step-1") && shown.contains("/step-2"), "{shown}");
    }
}

#[test]
fn a_plan_that_is_written_in_parts_is_whole_and_in_order() {
    let plan = sweep(&format!("grid.n = 'range(5000)'\nbase.s = '{}'", "x".repeat(2000))).plan(&["--only", "n != 0"]);
    let seen = plan["runs"].as_array().unwrap().iter().map(|run| (run["index"].clone(), run["argv"][2].clone()));
    assert!(seen.eq((1..5000).map(|n| (json!(n), json!(format!("--n={n}"))))));
}
