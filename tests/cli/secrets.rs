//! `[secrets]` from this machine: they reach the run, and nothing else.

use std::fs;
use std::path::Path;

use crate::scripted::{ID, scripted};
use crate::support::{Sandbox, assert_contains};

const VALUE: &str = "s3cr3t $(x) 'a\"b\\*";

fn received(sandbox: &Sandbox) -> String {
    sandbox.apply_and_wait().success();
    sandbox.read("got")
}

fn taking(source: &str) -> Sandbox {
    scripted(r#"printf %s "${KEY-unset}" >got"#, &format!("secrets.KEY = {source}"))
}

fn holds_value(path: &Path) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| holds_value(&entry.path())),
        Err(_) => path.is_file() && String::from_utf8_lossy(&fs::read(path).unwrap()).contains("s3cr3t"),
    }
}

#[test]
fn a_value_reaches_the_run_and_neither_the_log_nor_the_state() {
    let script = r#"printf %s "$KEY" >got; echo "a${KEY}b $KEY"; { cat /proc/[0-9]*/cmdline || ps -Aww -o args; } >commands; true"#;
    let sandbox = scripted(script, "setup = 'set -x; true \"$KEY\"'\nsecrets.KEY = { env = 'MINE' }");
    let sandbox = sandbox.env("MINE", "s3cr3t-*[x]\\y");
    let applied = sandbox.apply_and_wait().success().says("the secret KEY is read from the variable MINE");
    assert_eq!(sandbox.read("got"), "s3cr3t-*[x]\\y");
    assert_contains(&sandbox.logs_of(&[]), "a[secret]b [secret]\n");
    assert!(!applied.stderr.contains("s3cr3t"));
    assert!(!holds_value(&sandbox.path("../state")) && !holds_value(&sandbox.path("commands")));
    assert!(holds_value(&sandbox.path("got")));
    assert_contains(&String::from_utf8_lossy(&fs::read(sandbox.path("commands")).unwrap()), "run.sh");
}

#[test]
fn a_file_is_relative_to_the_sweep_or_the_home_and_loses_an_editors_marks() {
    for (source, file) in [("keys/k", "keys/k"), ("~/k", "../home/k")] {
        let sandbox = taking(&format!("{{ file = '{source}' }}"));
        sandbox.write(file, format!("\u{feff}{VALUE} \r\n \r\n"));
        assert_eq!(received(&sandbox), VALUE);
    }
}

#[test]
fn every_line_of_a_key_is_kept_and_hidden() {
    let key = "-----BEGIN KEY-----\ns3cr3t-line-one\n-----END KEY-----\n";
    let sandbox = scripted(r#"printf %s "$KEY" | tee got"#, "secrets.KEY.file = 'k'");
    sandbox.write("k", key);
    assert_eq!(received(&sandbox), key);
    assert_eq!(sandbox.logs_of(&["0"]), "[secret]\n".repeat(3));
}

#[test]
fn a_line_is_hidden_without_its_spaces_and_carriage_return_too() {
    let sandbox = scripted(r#"echo $KEY >got; cat got"#, "secrets.KEY.file = 'k'");
    sandbox.write("k", "  s3cr3t-one \r\ns3cr3t-two\r\n");
    assert_contains(&received(&sandbox), "s3cr3t-two");
    let logs = sandbox.logs_of(&["0"]);
    assert!(logs.matches("[secret]").count() == 2 && !logs.contains("s3cr3t"), "{logs}");
}

#[test]
fn netrc_gives_the_password_of_that_host_and_never_the_default() {
    let netrc = "#my logins\r\nmachine other login a password no\r\nmachine api.wandb.ai\r\n  login user\r\n  password abc123\r\n\
        \r\n# password old\r\ndefault login a password any\r\n";
    for (host, expected) in [("api.wandb.ai", "abc123"), ("example.org", "unset")] {
        let sandbox = taking(&format!("{{ netrc = '{host}', optional = true }}"));
        sandbox.write("../home/.netrc", netrc);
        assert_eq!(received(&sandbox), expected);
    }
}

#[test]
fn a_missing_value_is_left_out_if_optional_and_else_an_error_before_the_launch() {
    assert_eq!(received(&taking("{ netrc = 'api.wandb.ai', optional = true }")), "unset");
    let sandbox = taking("{ netrc = 'api.wandb.ai' }");
    sandbox.apply_and_wait().exits(1).says("the netrc entry for api.wandb.ai is missing").says("sweep.toml:4");
    sandbox.sweep(&["status", ID]).exits(1).says("there is no launch");
}

#[test]
fn no_error_quotes_a_value() {
    let broken = taking("{ netrc = 'h' }");
    broken.write("../home/.netrc", "machine h login a s3cr3t\n");
    let binary = taking("{ file = 'k' }");
    binary.write("k", b"s3cr3t\0");
    let endless = taking("{ file = '/dev/zero' }");
    for (sandbox, why) in [
        (broken, "has a mistake in it"),
        (binary, "is not UTF-8 text"),
        (endless, "more than 100,000 bytes"),
        (taking("'s3cr3t'"), "sweep.toml:4 must say where its value is"),
    ] {
        assert!(!sandbox.apply_and_wait().exits(1).says(why).stderr.contains("s3cr3t"));
    }
}

#[test]
fn a_plan_and_a_dry_run_read_no_secret() {
    let sandbox = Sandbox::with("command = 'x'\nimage = 'i'\nsecrets = { A.env = 'MINE', B.file = 'absent' }");
    let manifests = sandbox.env("MINE", VALUE).sweep(&["apply", "sweep.toml", "--dry-run"]).success();
    assert_contains(&manifests.stdout, "secretKeyRef");
    assert!(!manifests.stdout.contains("s3cr3t"));
}

#[test]
fn a_retry_reads_the_secret_again_and_a_later_layer_replaces_its_source() {
    let sandbox = scripted(r#"[ "$KEY" = right ]"#, "secrets.KEY.file = 'k'").env("OTHER", "wrong");
    sandbox.write("k", "wrong").apply_and_wait().exits(3);
    sandbox.write("k", "right").sweep(&["retry", ID, "--wait", "--set", "secrets.KEY.env=OTHER"]).exits(3);
    sandbox.sweep(&["retry", ID, "--wait", "--set", "secrets.KEY.file=k"]).success();
}

#[test]
fn mistakes_in_secrets_identity_and_limits_are_found_by_plan() {
    for (text, message) in [
        ("secrets.A = { env = 'A', file = 'a' }", "exactly one source"),
        ("secrets.A.env = 'A'\nenv.A = 'x'", "in both [env] and [secrets]"),
        ("secrets.'a.b'.env = 'A'", "`a.b` cannot be set"),
        ("identity = { user = 'ada', links = ['.ssh/'] }", "`links` need a `folder`"),
        ("identity = { user = 'ada', folder = '/v', links = ['../x'] }", "must be a relative path"),
        ("identity = { user = 'ada', folder = '/v' }", "`identity.folder` lies on no volume"),
        ("identity.user = 'a/b'", "not the name of an account"),
        ("resources = { cpu = 4, cpu_limit = 2 }", "this limit is below"),
        ("resources.nodes = 2", "--target jobset"),
    ] {
        assert_contains(&Sandbox::with(&format!("command = 'x'\nimage = 'i'\n{text}")).refusal(&[]), message);
    }
}
