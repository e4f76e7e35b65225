//! The indexed layout, and configs that outgrow one argument.

use serde_json::{Value, json};

use crate::cluster::{Cluster, SUSPENDED};
use crate::support::column;

#[test]
#[ignore = "needs a cluster"]
fn max_parallel_holds_across_shapes_and_a_failure_stops_nothing() {
    let cluster = Cluster::with(
        "command = ['sh', '-c', 'sleep 2; [ {{ config.n }}{{ config.big }} != 0false ]']\nmax_parallel = 2\ngrid.n = 'range(3)'\n\
         [[overrides]]\nset.big = false\n[[overrides]]\nset.big = true\nresources.memory = '100M'",
    );
    let id = cluster.sweep(&["apply", "sweep.toml", "--wait"]).exits(3).stdout;
    let runs = cluster.status(id.trim_end())["runs"].as_array().unwrap().clone();
    assert_eq!(column(&json!(runs), "exit_code"), json!([1, 0, 0, 0, 0, 0]));
    let time = |run: &Value, field: &str| run[field].as_i64().unwrap();
    let at_once =
        |moment: i64| runs.iter().filter(|run| (time(run, "started")..time(run, "ended")).contains(&moment)).count();
    assert!(runs.iter().all(|run| at_once(time(run, "started")) <= 2), "{runs:?}");
    assert_eq!(cluster.get("jobs").len(), 2);
}

#[test]
#[ignore = "needs a cluster"]
fn ten_thousand_containers_take_a_few_objects() {
    let wide = include_str!("../../benches/wide.toml").replace("image = \"python:3.13-slim\"\n", "");
    let cluster = Cluster::with(&format!("{SUSPENDED}{wide}"));
    let id = cluster.apply(&["--set=grid.seed=range(400)"]);
    let completions = cluster.get("jobs").into_iter().map(|job| job["spec"]["completions"].as_u64().unwrap());
    assert_eq!(completions.sum::<u64>(), 10_000);
    assert!(cluster.get("jobs,configmaps").len() <= 40);
    let status = cluster.colleague().sweep(&["status", &id]).success().stdout;
    assert!(status.starts_with(&format!("{id} (sweep): 40,000 queued")), "{status}");
    cluster.sweep(&["delete", &id]).success();
    cluster.assert_nothing_is_left();
}

/// Text that does not compress.
fn noise(length: usize, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.alphanumeric()).collect()
}

#[test]
#[ignore = "needs a cluster"]
fn each_pod_finds_its_own_line_in_its_own_shard() {
    let values: Vec<String> = (0..5).map(|seed| noise(500_000, seed)).collect();
    let cluster = Cluster::with(&format!(
        "command = ['sh', '-c', 'wc -c <\"$1\"; head -c 60 \"$1\"', 'sh']\nargs = 'json'\nkubernetes.layout = 'indexed'\ngrid.s = {values:?}"
    ));
    // Two Jobs share the slots, and the one with three containers has two shards.
    let id = cluster.apply(&["--wait", "--set", "max_parallel=2", "--set", "refill=false"]);
    assert!(cluster.get("configmaps").len() >= 4);
    assert_eq!(column(&column(&json!(cluster.get("jobs")), "spec"), "parallelism"), json!([1, 1]));
    for (index, value) in values.iter().enumerate() {
        let log = cluster.sweep(&["logs", &id, &index.to_string()]).success().stdout;
        assert!(log.starts_with("5000") && log.contains(&value[..40]), "{log}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_hundred_runs_with_long_values_share_one_container() {
    let cluster = Cluster::with(&format!(
        "command = ['sh', '-c', '[ \"$1\" = \"--s={0}\" ]', 'sh']\nnode_fraction = 0.01\nbase.s = '{0}'\ngrid.n = 'range(100)'",
        noise(2000, 0)
    ));
    let id = cluster.apply(&["--wait"]);
    assert_eq!(cluster.get("jobs").len(), 1);
    assert_eq!(column(&cluster.status(&id)["runs"], "exit_code"), json!(vec![0; 100]));
}
