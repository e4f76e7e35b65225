//! Whose a run is, and when it is stale.

use serde_json::json;

use crate::scripted::{ID, scripted};
use crate::support::{Sandbox, column};

fn apply(sandbox: &Sandbox, flags: &[&str]) -> crate::support::Output {
    sandbox.sweep(&[&["apply", "sweep.toml", "--wait"], flags].concat()).success()
}

fn standings(sandbox: &Sandbox) -> serde_json::Value {
    column(&sandbox.plan(&[])["runs"], "standing")
}

#[test]
fn two_projects_with_one_sweep_file_each_have_their_own_results() {
    let one = scripted("echo loss=1", "metrics.loss = 'min'");
    let other = scripted("echo loss=2", "metrics.loss = 'min'").env("SWEEP_STATE_DIR", one.path("../state"));
    apply(&one, &[]);
    assert_eq!(standings(&other), json!(["new"]));
    apply(&other, &[]).says("1 succeeded");
    for (sandbox, loss) in [(&one, 1.0), (&other, 2.0)] {
        assert_eq!(
            sandbox.sweep(&["results", "sweep.toml", "-o", "json"]).success().json()[0]["metrics"]["loss"],
            loss
        );
        assert_eq!(standings(sandbox), json!(["done"]));
    }
}

#[test]
fn init_gives_two_users_two_names() {
    let name = |user: &str| {
        let sandbox = Sandbox::new().env("USER", user);
        sandbox.sweep(&["init"]).success();
        sandbox.plan(&[])["name"].clone()
    };
    assert_eq!([name("ada"), name("Grace \"H\"")], ["ada-project", "grace-h-project"]);
}

#[test]
fn an_edit_of_the_live_project_makes_its_runs_stale_and_is_named() {
    let sandbox = scripted("echo >>starts; echo 'a: 1' >written.yaml", "env.A = 1");
    apply(sandbox.write("lib/model.py", "a = 1"), &[]);
    sandbox.write(".venv/x.py", "").write("notes.md", "");
    assert_eq!(standings(&sandbox), json!(["done"]));
    sandbox.write("lib/model.py", "a = 2").define("env.A = 2");
    let said = "before a change of `lib/model.py` and `env.A`";
    apply(&sandbox, &[]).says(said).says("nothing to launch");
    sandbox.sweep(&["plan", "sweep.toml"]).says(said);
    sandbox.sweep(&["results", "sweep.toml"]).says(said);
    apply(&sandbox, &["--rerun", "stale"]);
    assert_eq!((sandbox.read("starts").len(), standings(&sandbox)), (2, json!(["done"])));
}

#[test]
fn a_retry_after_a_fix_is_of_the_fixed_code() {
    let sandbox = scripted(". ./part.sh", "");
    sandbox.write("part.sh", "false").apply_and_wait().exits(3);
    sandbox.write("part.sh", "true").sweep(&["retry", ID, "--wait"]).success();
    assert_eq!(standings(&sandbox), json!(["done"]));
}

#[test]
fn a_run_that_started_during_an_edit_is_stale_even_once_that_is_undone() {
    let rest = "grid.x = [0, 1]\ncode = { from = 'snapshot', include = ['*.sh'] }";
    let sandbox = scripted("note began$i; await go", rest);
    sandbox.write("part.sh", "a").start().await_note("began0");
    sandbox.write("part.sh", "b").write("go", "").sweep(&["wait", ID]).success();
    assert_eq!(standings(sandbox.write("part.sh", "a")), json!(["done", "stale"]));
    sandbox.sweep(&["results", ID]).says("between a launch and the start of its run");
}

#[test]
fn other_sweep_files_and_best_configs_are_no_code() {
    let sandbox = scripted("echo loss=1", "grid.x = [1]\nmetrics.loss = 'min'\ncode.from = 'snapshot'");
    apply(sandbox.write("pyproject.toml", "a = 1"), &[]);
    sandbox.write("best.toml", sandbox.sweep(&["results", "last", "--best"]).success().stdout);
    sandbox.write("sweeps/next.toml", "extends = '../sweep.toml'\ngrid.y = [1]");
    assert_eq!(standings(&sandbox), json!(["done"]));
    apply(sandbox.write("pyproject.toml", "a = 2"), &[]).says("a change of `pyproject.toml`;");
}

#[test]
fn a_finished_folder_that_no_launch_is_known_for_counts_or_is_moved_aside() {
    let sandbox = scripted(r#"echo $WHO >>"$SWEEP_RUN_DIR/checkpoint""#, "output = 'out'").env("WHO", "ada");
    apply(&sandbox, &[]);
    let other_state = sandbox.path("../other-state");
    let colleague = sandbox.env("SWEEP_STATE_DIR", other_state).env("WHO", "grace");
    colleague.sweep(&["apply", "sweep.toml"]).success().says("nothing to launch");
    // A named launch does not look into the folders first, as none does on a cluster.
    std::fs::remove_dir_all(colleague.path("../other-state")).unwrap();
    apply(&colleague, &["--launch-id", "second"]);
    let files =
        crate::support::files_beneath(&colleague.path("out")).into_iter().filter(|file| file.ends_with("checkpoint"));
    let mut texts: Vec<String> = files.map(|file| std::fs::read_to_string(file).unwrap()).collect();
    texts.sort();
    assert_eq!(texts, ["ada\n", "grace\n"]);
}

#[test]
fn a_key_at_the_programs_default_is_no_part_of_an_id() {
    let ids = |rest: &str| {
        column(
            &Sandbox::with(&format!("command = 'train'\nimage = 'i'\ngrid.lr = [1]\n{rest}")).plan(&[])["runs"],
            "id",
        )
    };
    let widened = ids("grid.model.dropout = [0.1, 0.0]\nprogram_defaults.model.dropout = 0");
    assert!(widened[1] == ids("")[0] && widened[0] == ids("grid.model.dropout = [0.1]")[0], "{widened}");
}

#[test]
fn runs_can_start_in_their_own_folders() {
    let sandbox = scripted(
        "echo $i >mine; [ -f \"$SWEEP_CODE_DIR/run.sh\" ]",
        "grid.x = [0, 1]\nnode_fraction = 0.5\ncode.workdir = '{{ run.dir }}/w'",
    );
    sandbox.apply_and_wait().success();
    let dirs = sandbox.of_runs(ID, "dir");
    assert_eq!([0, 1].map(|run| sandbox.read(&format!("{}/w/mine", dirs[run].as_str().unwrap()))), ["0\n", "1\n"]);
}

#[test]
fn a_retry_that_starts_over_is_a_new_run_to_wandb() {
    for (rest, expected) in
        [("[wandb]", "ID\nID-2\n"), ("output = 'out'\n[wandb]", "ID\nID\n"), ("wandb.run_id = false", "\n\n")]
    {
        let sandbox = scripted("echo $WANDB_RUN_ID >>ids; [ $SWEEP_ATTEMPT = 2 ]", &format!("retries = 1\n{rest}"));
        sandbox.apply_and_wait().success();
        let id = format!("{ID}-{}", sandbox.of_runs(ID, "id")[0].as_str().unwrap());
        assert_eq!(sandbox.read("ids").replace(&id, "ID"), expected, "{rest}");
    }
}

#[test]
fn a_script_in_any_language_is_code_and_a_copy_of_it_is_not() {
    let sandbox = scripted("", "[[overrides]]\ncommand = ['sh', './train.odd']");
    apply(sandbox.write("train.odd", "mkdir -p logs/1; cp run.sh logs/1"), &[]);
    assert_eq!(standings(&sandbox), json!(["done"]));
    assert_eq!(standings(sandbox.write("train.odd", "true")), json!(["stale"]));
}

#[test]
fn a_config_of_the_programs_own_is_code_whatever_its_name_and_files_beside_the_workdir_are_kept() {
    let code = "output = '../out'\ncode = { from = 'snapshot', private = true, workdir = 'src' }";
    let sandbox = scripted("mkdir ../saved; echo 1 >../saved/ckpt", code);
    sandbox.write("src/run.sh", sandbox.read("run.sh")).write("conf/best.yaml", "a: 1").apply_and_wait().success();
    assert_eq!(sandbox.read(&format!("{}/saved/ckpt", sandbox.of_runs(ID, "dir")[0].as_str().unwrap())), "1\n");
    assert_eq!(standings(sandbox.write("conf/best.yaml", "a: 2")), json!(["stale"]));
}
