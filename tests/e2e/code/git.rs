//! `code.from = "git"`, against git's own server.

use serde_json::json;

use super::{ON_THE_HOST, git_image};
use crate::cluster::Cluster;
use crate::git::serve;
use crate::http::Server;
use crate::support::assert_contains;

const TOKEN: &str = "t0ken $(x) 'q'";

/// A project that is pushed to `NAME.git`. Its run prints the file `note`.
fn project(name: &str, login: Option<&str>, settings: &str) -> (Cluster, Server) {
    let cluster = Cluster::with(&format!("{ON_THE_HOST}command = ['sh', 'run.sh']\n[code]\nfrom = 'git'\n{settings}"));
    let server = serve(cluster.path("../remotes"), login);
    cluster.write("run.sh", "cat note").write("note", "first\n").shell(&format!(
        "git init -q --bare ../remotes/{name}.git; git init -q; git add .; git commit -qm first
         git remote add origin {}/{name}.git; git remote set-url --push origin $PWD/../remotes/{name}.git
         git push -q origin main",
        server.url
    ));
    (cluster, server)
}

#[test]
#[ignore = "needs a cluster"]
fn containers_check_out_exactly_the_commit() {
    // The server `old` gives no commit by its hash, and this one is not the tip of its branch.
    let (cluster, server) = project("old", None, "");
    let first = cluster.shell("git rev-parse HEAD");
    cluster.shell("echo second >note; git commit -qam second; git push -q origin main; git checkout -q HEAD^");
    cluster.write("note", "edited\n");
    let id = cluster.apply(&["--wait", "--allow-dirty", "--set", &git_image()]);
    assert_eq!(cluster.printed(&id), "first\n");
    let recorded = json!({
        "from": "git", "commit": first, "branch": null, "dirty": true, "allow_dirty": true,
        "url": format!("{}/old.git", server.url), "snapshot": null, "built_image": null,
    });
    assert_eq!(cluster.colleague().sweep(&["status", &id, "-o", "json"]).success().json()["code"], recorded);
    assert_contains(&cluster.sweep(&["status", &id]).success().stdout, "(--allow-dirty)");
    let colleague = cluster.colleague();
    colleague.sweep(&["show", &id, "--code", "then"]).success().says("/old.git");
    assert_eq!(colleague.shell("cd then; git rev-parse HEAD"), first);

    cluster.shell("git checkout -qf main");
    assert_eq!(cluster.plan(&["--set", &git_image()])["runs"][0]["standing"], "stale");
    assert_eq!(cluster.printed(&cluster.apply(&["--wait", "--rerun", "stale", "--set", &git_image()])), "second\n");
}

#[test]
#[ignore = "needs a cluster"]
fn changes_and_commits_that_are_only_here_are_refused() {
    let (cluster, _server) = project("a", None, "");
    let apply = || cluster.sweep(&["apply", "sweep.toml", "--dry-run=server"]);
    cluster.write("note", "edited").write("new file.py", "");
    apply().exits(1).says("2 files: note, new file.py").says("--allow-dirty");
    cluster.shell("git checkout -qb 'user/Fix_#3'; git add .; git commit -qm mine");
    apply().exits(1).says("is on no remote").says("git push origin 'user/Fix_#3'");
    cluster.sweep(&["apply", "sweep.toml", "--allow-dirty"]).exits(1).says("is on no remote");
    cluster.assert_nothing_is_left();
    cluster.shell("git tag -am v1 v1; git push -q origin v1");
    apply().success();

    // A linked work tree, whose commit only a second remote has.
    cluster.shell(
        "git init -q --bare ../remotes/fork.git; git remote add fork $(git remote get-url origin | sed s/a.git/fork.git/)
         git worktree add -qb other ../linked; cd ../linked; git commit -q --allow-empty -m other; git push -q fork other",
    );
    let manifests = cluster.sweep(&["apply", "../linked/sweep.toml", "--dry-run=server"]).success().stdout;
    assert_contains(&manifests, "/fork.git");
    assert_contains(&manifests, &cluster.shell("git rev-parse other"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_private_repository_and_its_submodules_need_the_credential() {
    let settings = "root = 'app'\nworkdir = 'sub dir'\ncredential = 'GIT_TOKEN'\n[secrets]\nGIT_TOKEN.file = '~/token'";
    let (cluster, server) = project("a", Some(&format!("x-access-token:{TOKEN}")), settings);
    cluster.write("app/sub dir/run.sh", "cat ../../lib/note; ! grep -rsq t0ken ../../.git").shell(&format!(
        "git init -q ../lib; (cd ../lib; echo from lib >note; git add .; git commit -qm a; git clone -q --bare . ../remotes/lib.git)
         git submodule -q add $PWD/../remotes/lib.git lib; git config -f .gitmodules submodule.lib.url git@127.0.0.1:lib.git
         git add .; git commit -qm more; git push -q origin main; git remote set-url origin {}/a.git",
        server.url.replace("://", "://ada:0wn-passw0rd@")
    ));
    let failed = cluster.write("../home/token", "wrong").sweep(&["plan"]).success().says("unencrypted");
    let reason = &cluster.fails("x", &["--set", &git_image()])["reason"];
    assert_eq!(reason, "the repository or one of its submodules could not be fetched");
    assert_contains(&cluster.pod_logs(), "Authentication failed");

    // The retry has the launch's commit, wherever the work tree is by then.
    cluster.shell("git checkout -q HEAD^ 2>/dev/null");
    let retried = cluster.write("../home/token", TOKEN).sweep(&["retry", "x", "--wait"]).success();
    assert_eq!(cluster.printed("x"), "from lib\n");
    let seen = format!("{failed:?}{retried:?}{}{}", json!(cluster.get("jobs,pods")), cluster.pod_logs());
    assert!(!seen.contains("t0ken") && !seen.contains("passw0rd"), "{seen}");
    assert_eq!(cluster.shell("grep -rlE 't0ken|passw0rd' ../state || true"), "");
}

#[test]
#[ignore = "needs a cluster"]
fn runs_say_why_they_could_not_get_the_commit() {
    let (cluster, _server) = project("a", None, "");
    assert_eq!(cluster.fails("bare", &[])["reason"], "the image has no git");
    cluster.shell("mkdir empty");
    let run = cluster.fails("lost", &["--set", &git_image(), "--set", "code.workdir=empty"]);
    assert_eq!(run["reason"], "the code has no folder `code.workdir`");
    // As after someone else's forced push.
    cluster.shell("git commit -q --allow-empty -m gone; git update-ref refs/remotes/origin/main HEAD");
    assert_eq!(
        cluster.fails("gone", &["--set", &git_image()])["reason"],
        "the remote does not have the launch's commit"
    );
}
