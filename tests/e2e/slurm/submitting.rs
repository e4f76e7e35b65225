//! A launch is made whole and once, or not at all.

use std::collections::HashSet;

use serde_json::json;

use super::Slurm;
use crate::scripted::ID;
use crate::support::{assert_contains, eventually, files_beneath};

const APPLY: [&str; 4] = ["apply", "sweep.toml", "--launch-id", ID];

/// Has the first `sbatch` that submits wait for the file `go`, between the files `submitting` and `answered`.
fn gate_first_submission(slurm: &Slurm) {
    slurm.site_program(
        "sbatch",
        r#"case $* in *--test-only*) exec /usr/bin/sbatch "$@" ;; esac
        [ ! -e "$HOME/submitting" ] || exec /usr/bin/sbatch "$@"
        echo now >"$HOME/submitting"; until [ -e "$HOME/go" ]; do sleep 0.1; done
        /usr/bin/sbatch "$@"; code=$?; echo $code >"$HOME/answered"; exit $code"#,
    );
}

#[test]
#[ignore = "needs Slurm"]
fn a_reply_that_timed_out_gives_no_second_job() {
    let slurm = Slurm::new();
    gate_first_submission(slurm.runs("mark started", "grid.x = [0, 1]"));
    let applying = slurm.spawn(&APPLY);
    slurm.await_marks("submitting", &["now"]);
    slurm.signal_controller("STOP");
    slurm.put("go", "");
    slurm.await_marks("answered", &["1"]);
    slurm.signal_controller("CONT");
    // Whether that command could go on or not, repeating it is safe.
    slurm.finish(applying);
    slurm.apply_and_wait().success();
    slurm.await_jobs("State", &[]);
    assert_eq!(slurm.marks("started"), ["0", "1"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_client_that_dies_while_it_submits_leaves_a_launch_that_can_be_completed() {
    let slurm = Slurm::new();
    gate_first_submission(
        slurm.runs("mark started", "[[overrides]]\nset.x = 0\n[[overrides]]\nset.x = 1\nresources.gpu = 1"),
    );
    let mut applying = slurm.spawn(&APPLY);
    slurm.await_marks("submitting", &["now"]);
    applying.kill().and_then(|()| applying.wait()).unwrap();
    slurm.put("go", "");
    slurm.await_marks("answered", &["0"]);
    slurm.apply_and_wait().success();
    slurm.await_jobs("State", &[]);
    assert_eq!(slurm.marks("started"), ["0", "1"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_sites_remarks_and_the_clusters_name_are_not_taken_for_the_job_id() {
    let slurm = Slurm::with_accounting();
    // With `--clusters`, sbatch answers `5;test`.
    slurm.site_program(
        "sbatch",
        r#"echo 'sbatch: 42 credits left' >&2; echo 'Charged to 99'; exec /usr/bin/sbatch -M test "$@""#,
    );
    slurm.put(".bashrc", "printf Welcome8");
    slurm.runs("mark started; [ $i = 0 ] || await never", "grid.x = [0, 1]").start();
    slurm.await_states(ID, json!(["succeeded", "running"]));
    slurm.sweep(&["cancel", ID]).success();
    slurm.await_jobs("State", &[]);
    assert_eq!(slurm.marks("started"), ["0", "1"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_large_launch_is_split_at_the_sites_limit_and_takes_few_files_and_one_query() {
    let slurm = Slurm::new();
    slurm.admin("scontrol update PartitionName=main State=DOWN");
    slurm.runs("true", "grid.x = 'range(1002)'").start();
    let arrays = slurm.jobs("ArrayJobID");
    assert_eq!((arrays.len(), arrays.iter().collect::<HashSet<_>>().len()), (1002, 2));
    assert!(!slurm.jobs("Reason").iter().any(|reason| reason.starts_with("JobHeld")));
    assert!(files_beneath(&slurm.file("home/.sweep")).len() < 100);

    for program in ["squeue", "sacct", "scontrol", "sinfo"] {
        slurm.site_program(program, &format!(r#"echo {program} >>"$HOME/asked"; exec /usr/bin/{program} "$@""#));
    }
    assert_eq!(slurm.of_runs(ID, "state"), json!(vec!["queued"; 1002]));
    assert_eq!(slurm.marks("asked"), ["squeue"]);
    slurm.sweep(&["delete", ID]).success();
    assert_eq!((slurm.jobs("State"), slurm.launch_folders()), (vec![], vec![]));
}

#[test]
#[ignore = "needs Slurm"]
fn max_parallel_holds_across_the_parts_of_an_array_and_across_shapes() {
    let slurm = Slurm::new();
    slurm.reconfigure("MaxArraySize=3");
    let script = r#"mark started; : >"$HOME/live.$i"; sleep 3; ls "$HOME"/live.* | wc -l >>"$HOME/together"; rm "$HOME/live.$i""#;
    let shapes = "[[overrides]]\ngrid.x = 'range(5)'\n[[overrides]]\ngrid.x = [5, 6]\nresources.gpu = 1";
    slurm.runs(script, &format!("max_parallel = 2\n{shapes}")).apply_and_wait().success();
    assert_eq!(slurm.marks("started"), ["0", "1", "2", "3", "4", "5", "6"]);
    let together = slurm.marks("together");
    assert!(together.iter().all(|count| count == "1" || count == "2"), "{together:?}");
}

#[test]
#[ignore = "needs Slurm"]
fn a_cancel_lets_no_array_jump_its_turn_and_delete_takes_only_a_launchs_folder() {
    let slurm = Slurm::new();
    let shapes: String = (1..=3).map(|cpu| format!("[[overrides]]\nset.x = {cpu}\nresources.cpu = {cpu}\n")).collect();
    slurm.runs("await never", &format!("max_parallel = 1\n{shapes}")).start();
    slurm.await_states(ID, serde_json::json!(["running", "queued", "queued"]));
    slurm.sweep(&["cancel", ID, "1"]).success();
    let first = slurm.user("squeue -h -t RUNNING -o %F");
    assert_contains(&slurm.user("squeue -h -t PENDING -o %E"), &format!("afterany:{}", first.trim()));

    slurm.user(&format!("rm .sweep/{ID}/round-0/description; mkdir .sweep/data; echo Ada lovelace >.sweep/data/name"));
    std::fs::remove_dir_all(slurm.path("../state")).unwrap();
    slurm.sweep(&["delete", "data"]).exits(1).says("there is no launch");
    slurm.sweep(&["delete", ID]).success();
    assert_eq!(slurm.user("ls .sweep").trim(), "data");
}

#[test]
#[ignore = "needs Slurm"]
fn a_refusal_of_any_array_leaves_nothing_and_names_the_limit() {
    let slurm = Slurm::with_accounting();
    let shapes = |gpus: u32| {
        format!("[[overrides]]\ngrid.x = 'range(4)'\n[[overrides]]\ngrid.x = [4, 5]\nresources.gpu = {gpus}")
    };
    // Each array alone is within the limit of five jobs, so only submitting shows that both are not.
    for (settings, words) in [
        (format!("slurm.qos = 'small'\n{}", shapes(1)), &["QOSMaxSubmitJobPerUserLimit", "node_fraction"][..]),
        (shapes(5), &["Requested node configuration is not available"]),
        ("slurm.partition = 'mian'".to_owned(), &["mian"]),
    ] {
        let said = slurm.runs("mark started", &settings).sweep(&APPLY).exits(1).stderr;
        words.iter().for_each(|word| assert_contains(&said, word));
        assert_eq!((slurm.jobs("State"), slurm.launch_folders(), slurm.marks("started")), (vec![], vec![], vec![]));
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_launch_from_inside_a_job_inherits_nothing_but_the_sites_config() {
    let slurm = Slurm::new();
    let script = r#"echo "$i ${SLURM_MEM_PER_NODE:-none}" >>"$HOME/started""#;
    slurm.runs(script, "grid.x = [0, 1]\nslurm.options.mem-per-cpu = '100'").install_on_login_node();
    // These stand for a site whose commands work only with its `SLURM_CONF`.
    for program in ["sbatch", "squeue", "scontrol"] {
        slurm.site_program(program, &format!(r#"[ "$SLURM_CONF" ] && exec /usr/bin/{program} "$@""#));
    }
    let inner = format!("sweep apply sweep.toml --launch-id {ID} --wait 2>said; echo \\$? >code");
    slurm.user(&format!(
        "unset SWEEP_STATE_DIR; export SLURM_CONF=/etc/slurm/slurm.conf
        sbatch -a 3 --mem 2G --wrap \"export SBATCH_WAIT=1 SBATCH_ARRAY_INX=7 SQUEUE_PARTITION=scavenge; {inner}\""
    ));
    eventually("the inner command has ended", || !slurm.marks("code").is_empty());
    assert_eq!(slurm.marks("code"), ["0"], "{:?}", slurm.marks("said"));
    assert_eq!(slurm.marks("started"), ["0 none", "1 none"]);
}
