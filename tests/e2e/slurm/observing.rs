//! What `status` makes of all that Slurm may say, or fail to say.

use serde_json::json;

use super::Slurm;
use crate::scripted::ID;
use crate::support::{assert_contains, column, eventually};

fn forget_all(slurm: &Slurm) {
    std::fs::remove_dir_all(slurm.path("../state")).unwrap();
}

#[test]
#[ignore = "needs Slurm"]
fn the_folder_tells_all_with_no_accounting_no_ledger_and_no_job() {
    let slurm = Slurm::new();
    slurm.reconfigure("MinJobAge=2");
    slurm.runs("echo loss=$i; exit $((i * 7))", "metrics.loss = 'min'\ngrid.x = ['a', 'b']").start();
    forget_all(&slurm);
    eventually("Slurm has forgotten the jobs", || slurm.admin("squeue -h -t all").is_empty());
    let status = slurm.sweep(&["status", ID, "-o", "json"]).success();
    assert_eq!(status.stderr, "");
    let runs = &status.json()["runs"];
    assert_eq!([column(runs, "state"), column(runs, "exit_code")], [json!(["succeeded", "failed"]), json!([0, 7])]);
    let best = &slurm.sweep(&["results", ID, "-o", "json"]).success().json()[0];
    assert_eq!([&best["config"], &best["metrics"]], [&json!({ "x": "a" }), &json!({ "loss": 0.0 })]);
    assert_eq!(slurm.logs_of(&["1"]), "loss=1\n");
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_id_that_comes_round_again_belongs_to_its_new_job() {
    let slurm = Slurm::with_accounting();
    slurm.runs("await never", "").start();
    let old_id = slurm.jobs("ArrayJobID").remove(0);
    slurm.await_states(ID, json!(["running"]));
    slurm.user(&format!("scancel {old_id}"));
    slurm.await_jobs("State", &[]);
    slurm.admin(&format!(
        "pid=$(cat /run/slurmctld.pid); kill $pid; timeout 60 tail --pid $pid -f /dev/null
        rm {}/job_state*; echo FirstJobId={old_id} >>/etc/slurm/slurm.conf; slurmctld -i",
        slurm.file("state").display()
    ));
    slurm.await_controller();
    assert_eq!(slurm.user("sbatch --parsable -a 0 -J other --wrap 'sleep 600'"), old_id);
    slurm.await_jobs("State", &["RUNNING"]);

    forget_all(&slurm);
    assert_eq!(slurm.of_runs(ID, "state"), json!(["cancelled"]));
    slurm.sweep(&["cancel", ID]);
    slurm.sweep(&["delete", ID]).success();
    assert_eq!(slurm.jobs("State"), ["RUNNING"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_is_alive_in_any_state_and_partition_and_while_the_controller_is_silent() {
    let slurm = Slurm::new();
    slurm.put(".bashrc", "export SQUEUE_PARTITION=main SQUEUE_STATES=RUNNING");
    slurm.admin("scontrol update PartitionName=main State=DOWN");
    slurm.runs("await go", "").start();
    let job = slurm.jobs("ArrayJobID").remove(0);
    // The controller refuses this while it is weighing the job.
    let update = format!("! scontrol update JobId={job} Partition=scavenge || echo done");
    eventually("the job has moved", || slurm.admin(&update) == "done");
    slurm.await_states(ID, json!(["running"]));
    let is_alive = || {
        let state = &slurm.of_runs(ID, "state")[0];
        assert!(["queued", "starting", "running"].iter().any(|alive| state == alive), "{state}");
    };
    slurm.admin(&format!("scontrol update PartitionName=scavenge Hidden=YES; scontrol suspend {job}"));
    assert_eq!(slurm.jobs("State"), ["SUSPENDED"]);
    is_alive();
    slurm.admin(&format!("scontrol resume {job}"));

    // No release of Slurm has this state yet.
    slurm.site_program("squeue", r#"/usr/bin/squeue "$@" | sed s/RUNNING/THAWING/"#);
    is_alive();

    slurm.site_program("squeue", r#"/usr/bin/squeue "$@"; code=$?; echo $code >>"$HOME/answered"; exit $code"#);
    let waiting = slurm.spawn(&["wait", ID]);
    eventually("`wait` has looked", || !slurm.marks("answered").is_empty());
    slurm.signal_controller("STOP");
    let status = slurm.sweep(&["status", ID, "-o", "json"]);
    assert!(status.code == 1 || status.json()["runs"][0]["state"] == "running", "{status:?}");
    eventually("`wait` has had no answer either", || {
        slurm.marks("answered").iter().filter(|code| *code != "0").count() > 1
    });
    slurm.signal_controller("CONT");
    is_alive();
    slurm.put("go", "");
    slurm.finish(waiting).success();
}

#[test]
#[ignore = "needs Slurm"]
fn a_waiting_task_that_is_cancelled_alone_is_remembered_beside_others_arrays() {
    let slurm = Slurm::new();
    slurm.user(
        "id=$(sbatch --parsable -H -a 0-9%2 --wrap true); scancel ${id}_5; sbatch -H -a 0-20:2 -J 'a|b' --wrap true",
    );
    let others = slurm.jobs("ArrayTaskID");
    slurm.runs("mark started; await go", "max_parallel = 1\ngrid.x = 'range(4)'").start();
    slurm.await_marks("started", &["0"]);
    slurm.sweep(&["cancel", ID, "2"]).success();
    forget_all(&slurm);
    slurm.await_states(ID, json!(["running", "queued", "cancelled", "queued"]));
    slurm.put("go", "");
    slurm.sweep(&["wait", ID]).exits(3).says("3 succeeded, 1 cancelled");
    assert_eq!(slurm.marks("started"), ["0", "1", "3"]);
    slurm.sweep(&["delete", ID]).success();
    assert_eq!(slurm.jobs("ArrayTaskID"), others);
}

#[test]
#[ignore = "needs Slurm"]
fn running_out_of_memory_is_named_even_beside_a_success() {
    let slurm = Slurm::new();
    // Without cgroups, Slurm kills the whole job. With them it kills one process and says so at the job's end, which
    // the second run does in its stead.
    let script = r#"[ $i = 1 ] || { hoard=$(yes | head -c 200000000); sleep 170; }
        echo 'slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch. Some of the step tasks have been OOM Killed.' \
            >>"$(echo "$HOME"/.sweep/*/round-0)/0_1.log""#;
    slurm.runs(script, "resources.memory = '100Mi'\ngrid.x = [0, 1]").apply_and_wait().exits(3);
    assert_eq!(slurm.of_runs(ID, "state"), json!(["failed", "succeeded"]));
    assert_contains(slurm.of_runs(ID, "reason")[0].as_str().unwrap_or_default(), "memory");
    assert_contains(slurm.of_runs(ID, "reason")[1].as_str().unwrap_or_default(), "oom_kill");
    assert_contains(slurm.of_runs(ID, "remedy")[0].as_str().unwrap_or_default(), "resources.memory");
    slurm.sweep(&["status", ID]).success().says("2 jobs ran out of memory");
}

#[test]
#[ignore = "needs Slurm"]
fn a_wait_that_needs_a_person_is_explained() {
    let slurm = Slurm::new();
    slurm.admin("scontrol update PartitionName=main State=DOWN");
    slurm.runs("true", "slurm.time = '2:00:00'").start();
    slurm.admin("scontrol update PartitionName=main MaxTime=60 State=UP");
    slurm.await_jobs("Reason", &["PartitionTimeLimit"]);
    assert_eq!(slurm.of_runs(ID, "state"), json!(["queued"]));
    assert_contains(slurm.of_runs(ID, "remedy")[0].as_str().unwrap_or_default(), "TimeLimit=");
    slurm.sweep(&["wait", ID, "--timeout", "170s"]).exits(1);
    // `sbatch --test-only` passes such a job, which would then wait for ever.
    slurm.sweep(&["apply", "sweep.toml", "--set=name=other"]).exits(1).says("slurm.time");
}

#[test]
#[ignore = "needs Slurm"]
fn the_logs_of_many_ended_jobs_come_whole_in_few_round_trips() {
    let slurm = Slurm::new();
    slurm.runs("seq $((i == 9 ? 30000 : i + 1))", "grid.x = 'range(16)'").apply_and_wait().success();
    let logs = slurm.sweep(&["logs", ID, "--verbose"]).success();
    let lines_of = |run: usize| (1..=if run == 9 { 30_000 } else { run + 1 }).map(move |line| (run, line));
    let expected: Vec<_> = (0..16).flat_map(lines_of).map(|(run, line)| format!("[t-{run:03}] {line}")).collect();
    assert!(logs.stdout.lines().eq(&expected));
    assert!((2..10).contains(&logs.stderr.matches("running a script").count()), "{}", logs.stderr);
}
