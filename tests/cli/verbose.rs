//! `-v` logs decisions, and `-vv` requests too. Neither logs a secret or a token.

use serde_json::json;
use tiny_http::Response;

use crate::http::{Server, header};
use crate::scripted::scripted;
use crate::support::Sandbox;

#[test]
fn decisions_are_logged_on_stderr_and_only_on_request() {
    let sandbox = scripted("echo $KEY", "grid.x = [0, 1]\nsecrets.KEY = { env = 'MINE' }");
    let sandbox = sandbox.env("MINE", "s3cr3t-value").env("RUST_LOG", "trace");
    let apply = |id: &str, flags: &[&str]| {
        let args = [&["apply", "sweep.toml", "--rerun=all", "--follow", "--launch-id", id], flags].concat();
        let output = sandbox.sweep(&args).success();
        assert!(output.stdout == format!("{id}\n") && !output.stderr.contains("s3cr3t"), "{output:?}");
        ["chose the runs to launch due=2", "judged a run"].map(|line| output.stderr.contains(line))
    };
    assert_eq!(apply("quiet", &[]), [false, false]);
    assert_eq!(apply("once", &["-v"]), [true, false]);
    assert_eq!(apply("twice", &["-vv"]), [true, true]);
}

#[test]
fn requests_are_logged_without_their_token() {
    let server = Server::on("127.0.0.1", |request| {
        // Like kubectl, `sweep` sends no token over plain HTTP.
        let is_fine = header(request, "Authorization").is_none();
        Response::from_string(r#"{"metadata": {}, "items": []}"#).with_status_code(if is_fine { 200 } else { 401 })
    });
    let config = json!({
        "current-context": "c",
        "clusters": [{ "name": "c", "cluster": { "server": server.url } }],
        "users": [{ "name": "u", "user": { "token": "s3cr3t" } }],
        "contexts": [{ "name": "c", "context": { "cluster": "c", "user": "u" } }],
    });
    let sandbox = Sandbox::new();
    sandbox.write("../home/kubeconfig", config.to_string());
    let said = sandbox.sweep(&["-vv", "list"]).success().says("/namespaces/default/jobs").says("status=200").stderr;
    assert!(!said.contains("s3cr3t"), "{said}");
    assert!(!sandbox.sweep(&["-v", "list"]).success().stderr.contains("status=200"));
}
