//! Code from git and from a build, as far as that shows with no container.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains};

const COMMIT: &str = "git init -q; git add .; git commit -qm a";

fn from_git(settings: &str) -> Sandbox {
    Sandbox::with(&format!("command = ['true']\nimage = 'x'\n[code]\nfrom = 'git'\n{settings}"))
}

fn dry_run(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox.sweep(&[&["apply", "sweep.toml", "--dry-run", "-o", "json"], args].concat()).success().json()
}

#[test]
fn git_needs_a_repository_a_commit_and_a_remote() {
    let sandbox = from_git("");
    assert_contains(&sandbox.refusal(&[]), "the project is in no git repository");
    sandbox.plan(&["--target", "local"]);
    for (step, lack) in [
        ("git init -q", "has no commit yet"),
        (COMMIT, "has no remote"),
        ("git remote add origin ../elsewhere", "not a URL that containers can reach"),
    ] {
        sandbox.shell(step);
        assert_contains(&sandbox.refusal(&[]), lack);
    }
    sandbox.plan(&["--set", "code.url=/mnt/repository"]);
}

#[test]
fn containers_get_a_url_with_no_login_that_needs_no_key() {
    let sandbox = from_git("");
    sandbox.shell(&format!("{COMMIT}; git remote add origin x"));
    for remote in ["https://me:s3cr3t@git.invalid/a.git", "https://s3cr3t@git.invalid/a.git", "git@git.invalid:a.git"] {
        sandbox.shell(&format!("git remote set-url origin {remote}"));
        let output = sandbox.sweep(&["apply", "sweep.toml", "--dry-run"]).success().says("without your login");
        assert_contains(&output.stdout, "sweep_checkout https://git.invalid/a.git ");
        assert!(!format!("{output:?}").contains("s3cr3t"));
    }
}

#[test]
fn a_credential_in_the_file_is_refused_and_not_shown() {
    for setting in [
        "url = 'https://s3cr3t@git.invalid/a'",
        "cache.url = 'http://me:s3cr3t@cache.invalid'",
        "credential = 's3cr3t'",
    ] {
        let said = from_git(setting).refusal(&[]);
        assert_contains(&said, "sweep.toml:5");
        assert!(!said.contains("s3cr3t"), "{said}");
    }
}

#[test]
fn planning_runs_nothing_that_a_repository_or_a_build_names() {
    let sandbox = from_git("[build]\nscript = 'touch ../ran'");
    sandbox.write(".gitattributes", "* filter=own").write("train.py", "a").shell(&format!(
        "{COMMIT}; git remote add origin ssh://git.invalid/a; git remote add other ssh://git.invalid/b; echo b >train.py
         for key in core.fsmonitor core.sshCommand filter.own.clean; do git config $key 'touch ../ran; false'; done"
    ));
    sandbox.plan(&[]);
    sandbox
        .sweep(&["apply", "sweep.toml", "--dry-run"])
        .success()
        .says("does not check that your changes are committed");
    assert!(!sandbox.path("../ran").exists());
    sandbox.shell("git status");
    assert!(sandbox.path("../ran").exists());
}

#[test]
fn every_launch_records_its_commit() {
    let sandbox = Sandbox::with("command = ['true']\ntarget = 'local'");
    let launch = |id: &str| {
        sandbox.sweep(&["apply", "--wait", "--rerun", "all", "--launch-id", id]).success();
        let code = &sandbox.sweep(&["status", id, "-o", "json"]).success().json()["code"];
        json!([code["from"], code["commit"], code["branch"], code["dirty"]])
    };
    assert_eq!(launch("a"), json!(["local", null, null, null]));
    let commit = sandbox.shell(&format!("{COMMIT}; git rev-parse HEAD"));
    assert_eq!(launch("b"), json!(["local", commit, "main", false]));
    sandbox.write("new.py", "");
    assert_eq!(launch("c"), json!(["local", commit, "main", true]));
    let line = format!("commit {} on main, with uncommitted changes", &commit[..12]);
    assert_contains(&sandbox.sweep(&["status", "c"]).success().stdout, &line);

    // The commit is no part of this plan, so the id still names the same launch.
    sandbox.shell(COMMIT);
    sandbox.sweep(&["apply", "--rerun", "all", "--launch-id", "c"]).success().says("has been launched already");
}

#[test]
fn the_default_tag_is_the_branch_made_valid() {
    let sandbox = Sandbox::with("command = ['true']\nimage = 'host:5000/train'\n[build]");
    assert_contains(&sandbox.refusal(&[]), "Dockerfile to build");
    sandbox.write("Dockerfile", "");
    let image = |args: &[&str]| {
        dry_run(&sandbox, args)["items"][0]["spec"]["template"]["spec"]["containers"][0]["image"].clone()
    };
    assert_eq!(image(&[]), "host:5000/train:latest");
    let commit = sandbox.shell(&format!("{COMMIT}; git rev-parse --short=12 HEAD"));
    let (long, cut) = ("x".repeat(200), "x".repeat(128));
    for (branch, tag) in
        [("-b 'user/Fix_#3'", "user-fix-3"), (&format!("-b {long}"), &cut), ("-b 修正", &commit), ("--detach", &commit)]
    {
        sandbox.shell(&format!("git checkout -q {branch}"));
        assert_eq!(image(&[]), format!("host:5000/train:{tag}"));
    }
    assert_eq!(image(&["--set", "image=train:mine"]), "train:mine");
    assert_contains(
        &sandbox.refusal(&["--set", "build.script=make", "--set", "build.stage=a"]),
        "would have no effect",
    );
    assert_contains(&Sandbox::with("command = ['true']\n[build]").refusal(&[]), "[build] needs an `image`");
}

#[test]
fn only_what_a_build_can_see_changes_its_runs() {
    let sandbox = Sandbox::with("command = ['true']\nimage = 'train'\n[build]");
    sandbox
        .write("Dockerfile", "")
        .write(".dockerignore", "data\n!data/small\n*.md\nDockerfile")
        .write(".gitignore", "out")
        .write("out/tracked", "")
        .shell("git init -q; git add -f out");
    let stamps = || {
        dry_run(&sandbox, &[])["items"][0]["metadata"]["annotations"]["sweep-planner/runs"].as_str().unwrap().to_owned()
    };
    for (file, counts) in [
        ("data/big", false),
        ("a.md", false),
        ("out/log", false),
        ("out/tracked", true),
        ("data/small", true),
        ("lib/a.md", true),
        ("Dockerfile", true),
    ] {
        let before = stamps();
        sandbox.write(file, "new");
        assert_eq!(stamps() != before, counts, "{file}");
    }
}
