//! `[secrets]`, `[identity]` and `[container]` in real pods.

use std::os::unix::fs::{MetadataExt, chown};

use serde_json::json;

use crate::cluster::{Cluster, SUSPENDED};
use crate::relay::{Fault, Relay};
use crate::support::{assert_contains, column, eventually};

const VALUE: &str = "s3cr3t $$ $(HOME) é";
/// Prints the values so that the runner does not know them again.
const SHOW: &str = r#"command = ["sh", "-c", "echo \"$A\"; echo \"${A-unset}|${B-unset}|${C-unset}\" | tr a-z A-Z"]
args = "none"
"#;

#[test]
#[ignore = "needs a cluster"]
fn secrets_reach_the_pod_and_go_with_the_launch() {
    let cluster = Cluster::with(&format!(
        "{SHOW}grid.i = [0, 1]\n[secrets]\nA.file = 'a'\nB = {{ secret = 'team', key = 'k' }}\nC = {{ env = 'NOPE', optional = true }}"
    ));
    cluster.write("a", VALUE).sweep(&["apply", "sweep.toml"]).exits(1).says("there is no Secret `team`");
    cluster.kubectl(&["create", "secret", "generic", "team", "--from-literal=k=theirs"]).success();
    cluster.sweep(&["apply", "sweep.toml", "--set", "secrets.B.key=kk"]).exits(1).says("has no key `kk`");
    cluster.assert_nothing_is_left();

    cluster.use_member(&["sweep", "sweep-secrets"]);
    eventually("the rights hold", || {
        cluster.kubectl(&["auth", "can-i", "create", "secrets", "--as", "member"]).code == 0
    });
    let id = "x".to_owned();
    let said = cluster.sweep(&["-vv", "apply", "sweep.toml", "--launch-id", &id, "--wait"]).success().says("/secrets");
    // The second is the start of the value in base64, as the Secret has it.
    assert!(["s3cr3t", "czNjcjN0", "Bearer"].iter().all(|secret| !said.stderr.contains(secret)), "{}", said.stderr);
    assert_eq!(cluster.sweep(&["logs", &id, "1"]).success().stdout, "[secret]\nS3CR3T $$ $(HOME) é|THEIRS|UNSET\n");
    assert!(!json!(cluster.get("jobs,pods")).to_string().contains("s3cr3t"));
    assert_eq!(cluster.get("secrets")[0]["metadata"]["ownerReferences"].as_array().unwrap().len(), 2);
    cluster.sweep(&["delete", &id]).success();
    cluster.assert_nothing_is_left();
    cluster.kubectl(&["get", "secret", "team"]).success();
}

#[test]
#[ignore = "needs a cluster"]
fn the_secret_stays_until_its_last_job_goes() {
    let cluster = Cluster::with(&format!("{SUSPENDED}{SHOW}grid.i = [0, 1]\nsecrets.A.file = 'a'"));
    cluster.write("a", VALUE);
    cluster.apply(&["--launch-id", "x"]);
    cluster.kubectl(&["delete", "job", "sweep-x-0"]).success();
    eventually("one owner is left", || {
        cluster.get("secrets")[0]["metadata"]["ownerReferences"].as_array().unwrap().len() == 1
    });
    cluster.kubectl(&["delete", "job", "sweep-x-1"]).success();
    eventually("the Secret is gone", || cluster.get("secrets").is_empty());
}

#[test]
#[ignore = "needs a cluster"]
fn a_secret_that_went_with_the_first_job_is_made_again_for_the_others() {
    let cluster = Cluster::with(&format!("{SUSPENDED}{SHOW}grid.i = [0, 1]\nsecrets.A.file = 'a'"));
    cluster.write("a", VALUE);
    let mut is_first = true;
    let relay = Relay::start(&cluster, move |request| match request.creates_job() && !std::mem::take(&mut is_first) {
        true => Fault::Refuse(429, "TooManyRequests"),
        false => Fault::None,
    });
    let apply = cluster.spawn(&["apply", "sweep.toml", "--launch-id", "x"]);
    eventually("the Secret is there", || !cluster.get("secrets").is_empty());
    let data = cluster.get("secrets")[0]["data"].clone();
    // As its `ttl` would.
    cluster.kubectl(&["delete", "job", "sweep-x-0"]).success();
    eventually("the Secret is gone", || cluster.get("secrets").is_empty());
    relay.set_rule(|_| Fault::None);
    cluster.finish(apply).success();
    let secret = &cluster.get("secrets")[0];
    assert_eq!(secret["data"], data);
    assert_eq!(column(&secret["metadata"]["ownerReferences"], "name"), json!(["sweep-x-1"]));
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_is_quicker_than_its_secret_is_not_stuck() {
    let cluster = Cluster::with(&format!("{SUSPENDED}{SHOW}secrets.A.file = 'a'"));
    cluster.write("a", VALUE);
    cluster.apply(&["--launch-id", "x"]);
    cluster.kubectl(&["delete", "secrets", "--all"]).success();
    cluster.kubectl(&["patch", "job", "sweep-x-0", "-p", r#"{"spec":{"suspend":false}}"#]).success();
    eventually("the pod waits", || cluster.status("x")["runs"][0]["reason"] == "waiting for the launch's Secret");
}

#[test]
#[ignore = "needs a cluster"]
fn without_the_right_to_make_secrets_nothing_is_made() {
    let cluster = Cluster::with(&format!("{SHOW}secrets.A.file = 'a'"));
    cluster.write("a", VALUE);
    cluster.use_member(&["sweep"]);
    cluster.sweep(&["apply", "sweep.toml"]).exits(1).says("you lack rights");
    cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn a_colleagues_retry_reads_only_the_secrets_that_it_names() {
    let cluster = Cluster::with("command = ['sh', '-c', '[ $A = right ]']\nsecrets.A.file = '~/a'");
    cluster.write("../home/a", "wrong");
    cluster.sweep(&["apply", "sweep.toml", "--launch-id", "x", "--wait"]).exits(3);
    let colleague = cluster.colleague().env("MINE", "right");
    colleague.write("../home/a", "right").sweep(&["retry", "x"]).exits(1).says("would read the secret A");
    colleague.sweep(&["retry", "x", "--wait", "--set", "secrets.A.env=MINE"]).success();
}

fn with_identity(uid: u32, rest: &str) -> (Cluster, tempfile::TempDir) {
    let volume = tempfile::tempdir().unwrap();
    chown(volume.path(), Some(1234), Some(55)).unwrap();
    let mount = format!("mounts = [{{ host_path = '{}', path = '/scratch' }}]", volume.path().display());
    let identity = format!(
        "[identity]\nuser = '{{{{ user }}}}'\nuid = {uid}\ngid = 55\ngroups = [7]\nfolder = '/scratch/homes/ada'\n\
        links = ['.ssh/', '.history -> zsh history']"
    );
    (Cluster::with(&format!("{rest}\n{mount}\n{identity}")), volume)
}

#[test]
#[ignore = "needs a cluster"]
fn an_identity_owns_what_it_writes_through_its_links() {
    let script = "echo $(id -u) $(id -G) $USER $HOME; echo k >~/.ssh/key; echo h >>~/.history";
    let (cluster, volume) = with_identity(1234, &format!("command = ['sh', '-ec', '{script}']"));
    // The last link is there already, through the first.
    let id = cluster.apply(&["--wait", "--set", "identity.links=['.ssh/', '.history -> zsh history', '.ssh/key']"]);
    assert_eq!(cluster.sweep(&["logs", &id, "0"]).stdout, "1234 55 7 ada /home/ada\n");
    let folder = volume.path().join("homes/ada");
    assert_eq!(std::fs::read_to_string(folder.join("zsh history")).unwrap(), "h\n");
    assert_eq!(folder.join(".ssh/key").metadata().map(|key| (key.uid(), key.gid())).unwrap(), (1234, 55));
}

#[test]
#[ignore = "needs a cluster"]
fn a_wrong_uid_fails_the_runs_with_the_reason() {
    let (cluster, volume) = with_identity(999, "command = 'true'");
    std::fs::set_permissions(volume.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    cluster.sweep(&["apply", "sweep.toml", "--launch-id", "x", "--wait"]).exits(3);
    assert_contains(cluster.status("x")["runs"][0]["reason"].as_str().unwrap(), "links of [identity]");
}

#[test]
#[ignore = "needs a cluster"]
fn the_containers_settings_reach_the_pod() {
    let (cluster, _volume) = with_identity(
        0,
        "command = ['sh', '-c', 'echo $NB_USER $NB_UID $SCRATCH_HOME_ROOT $SYMLINK_PATHS $SYMLINK_TYPES']\n\
        container = { keep_entrypoint = true, pull = 'never', host_ipc = true, ports = [6006] }\n\
        resources = { cpu = 0.01, cpu_limit = 'none', memory = '50M', memory_limit = '1G' }\n\
        kubernetes.do_not_evict = true",
    );
    let id = cluster.apply(&["--wait"]);
    let told = "ada 0 /scratch/homes /home/ada/.ssh:/home/ada/.history dir:file\n";
    assert_eq!(cluster.sweep(&["logs", &id, "0"]).stdout, told);
    let pod = &cluster.get("pods")[0];
    let container = &pod["spec"]["containers"][0];
    assert_eq!(pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"], "true");
    assert_eq!(
        json!([pod["spec"]["hostIPC"], container["command"], container["imagePullPolicy"], container["resources"]]),
        json!([true, null, "Never", { "requests": { "cpu": "10m", "memory": "50M" }, "limits": { "memory": "1G" } }])
    );
    assert_eq!(container["ports"][0]["containerPort"], 6006);
}
