//! What `plan` makes of `max_parallel`, `refill` and `duration`.

use serde_json::json;

use crate::support::{Sandbox, assert_contains, column};

/// Fourteen runs of one hour and two of eight, four to a GPU.
fn uneven(rest: &str) -> Sandbox {
    let overrides =
        "[[overrides]]\ngrid.x = 'range(14)'\nduration = '1h'\n[[overrides]]\ngrid.x = [20, 21]\nduration = '8h'";
    Sandbox::with(&format!(
        "command = ['train']\nimage = 'i'\nresources.gpu = 1\nnode_fraction = 0.25\n{rest}\n{overrides}"
    ))
}

fn text(sandbox: &Sandbox) -> String {
    sandbox.sweep(&["plan", "sweep.toml"]).success().stdout.replace('\n', " ")
}

#[test]
fn queues_are_of_like_length_and_start_their_long_runs_first() {
    let plan = uneven("max_parallel = 2").plan(&[]);
    assert_eq!(
        json!([plan["optimal"], plan["gpus"], plan["gpu_hours"], plan["seconds"]]),
        json!([false, 2, 16.0, 8 * 3600])
    );
    assert_eq!(column(&plan["containers"], "waiting"), json!([4, 4]));
    assert_eq!([0, 1].map(|container| plan["containers"][container]["runs"][0].clone()), [14, 15]);
}

#[test]
fn without_refill_containers_take_turns() {
    let sandbox = uneven("max_parallel = 2\nrefill = false");
    let plan = sandbox.plan(&[]);
    assert_eq!((&plan["optimal"], column(&plan["containers"], "waiting")), (&json!(true), json!([0, 0, 0, 0])));
    assert_contains(&text(&sandbox), "2 containers at a time, about 8h00m in all");
}

#[test]
fn whole_runs_get_a_queue_on_a_cluster_only_if_asked() {
    let sandbox = uneven("max_parallel = 2");
    let containers = |refill: &[&str]| {
        sandbox.plan(&[&["--set=node_fraction=1"], refill].concat())["containers"].as_array().unwrap().len()
    };
    assert_eq!([containers(&[]), containers(&["--set=refill=true"])], [16, 2]);
}

#[test]
fn plan_says_what_fewer_containers_would_save_and_what_an_eviction_can_cost() {
    let all_at_once = text(&uneven(""));
    assert_contains(
        &all_at_once,
        "for 11.0 GPU-hours about 8h00m in all max_parallel = 1 would hold 8.0 GPU-hours, and take 8h00m",
    );
    assert!(!all_at_once.contains("eviction"));
    let queued = text(&uneven("max_parallel = 1"));
    assert_contains(&queued, "an eviction can repeat up to 16 runs (8.0 GPU-hours)");
    assert!(!queued.contains("optimal"));
    assert!(
        !text(&uneven("max_parallel = 1\noutput = '/d'\nmounts = [{ pvc = 'd', path = '/d' }]")).contains("eviction")
    );
}

#[test]
fn a_part_of_a_gpu_reaches_the_runner() {
    let sandbox = uneven("target = 'runai'\nrunai = { project = 'p', gpu_fraction = 0.25 }");
    assert_contains(
        &sandbox.sweep(&["apply", "sweep.toml", "--dry-run"]).success().stdout,
        "sweep_gpu_thousandths=250 ",
    );
}

#[test]
fn a_job_of_vertex_has_time_for_its_whole_queue() {
    let sandbox = uneven(
        "target = 'vertex'\nvertex.project = 'some-project'\nmax_parallel = 1\ntimeout = '30d'\nresources.accelerator = 'a100-1'",
    );
    assert_contains(
        &sandbox.sweep(&["apply", "sweep.toml", "--dry-run"]).success().stdout,
        &format!("{}s", 5 * (30 * 86_400 + 30) + 6 * 3600),
    );
    sandbox.sweep(&["plan", "sweep.toml", "--set=vertex.timeout=40d"]).success().says("may be stopped before");
}
