//! Tokens, and where they may be sent.

use serde_json::json;

use super::fake::{Fault, TOKEN};
use super::{apply, on_vertex};
use crate::scripted::ID;

#[test]
#[ignore = "needs tests/end-to-end"]
fn a_token_that_expires_is_renewed() {
    let (fake, sandbox) = on_vertex("true", "grid.x = [0, 1]");
    let key = sandbox.program("openssl").args(["genpkey", "-algorithm", "RSA"]).spawn().unwrap();
    let key = sandbox.finish(key).success().stdout;
    let account =
        json!({ "private_key": key, "client_email": "a@example.com", "token_uri": format!("{}token", fake.url) });
    sandbox.write("../key.json", account.to_string());
    // With this variable set, the file is used or fails: nothing else is tried.
    let file = sandbox.path("../key.json");
    let sandbox = sandbox.env("GOOGLE_APPLICATION_CREDENTIALS", file).env("CLOUDSDK_AUTH_ACCESS_TOKEN", "");
    fake.inject("create", &[Fault::None, Fault::TokenExpires]);
    apply(&sandbox).success();
    assert_eq!((fake.calls("token"), fake.jobs().len()), (2, 2));

    sandbox.write("../key.json", "\"a secret\"");
    let refusal = sandbox.sweep(&["status", ID]).exits(1).says("must name a valid key of a service account");
    assert!(!refusal.stderr.contains("a secret"));
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn a_given_token_that_has_expired_is_explained_and_never_shown() {
    let (fake, sandbox) = on_vertex("true", "");
    fake.inject("list", &[Fault::TokenExpires]);
    let refusal = apply(&sandbox).exits(1).says("gcloud auth print-access-token").says("Bearer [token]");
    assert!(!refusal.stderr.contains(TOKEN));
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn requests_are_logged_without_the_token() {
    let (_fake, sandbox) = on_vertex("true", "");
    let said = sandbox.sweep(&["-vv", "apply", "sweep.toml"]).success().says("/customJobs").stderr;
    assert!(!said.contains(TOKEN), "{said}");
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn a_bad_place_or_endpoint_is_refused_before_any_request() {
    let (fake, sandbox) = on_vertex("true", "");
    sandbox.sweep(&["apply", "sweep.toml", "--context", "us-central1-a"]).exits(1).says("is not a region");
    sandbox.sweep(&["apply", "sweep.toml", "-n", "lab-project/x"]).exits(1).says("is not a Google Cloud project");
    let sandbox = sandbox.env("SWEEP_VERTEX_POLL", "often");
    apply(&sandbox).exits(1).says("SWEEP_VERTEX_POLL is `often`");
    let sandbox = sandbox.env("CLOUDSDK_API_ENDPOINT_OVERRIDES_LOGGING", format!("{}?a", fake.url));
    apply(&sandbox).exits(1).says("is not an address that a token can be sent to");
    let sandbox = sandbox.env("CLOUDSDK_CORE_PROJECT", "");
    apply(&sandbox).exits(1).says("needs a Google Cloud project");
    sandbox.sweep(&["apply", "sweep.toml", "--dry-run"]).success();
    assert!(fake.state().calls.is_empty());
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn a_users_login_brings_its_quota_project_and_no_other_identity_replaces_it() {
    let (fake, sandbox) = on_vertex("true", "");
    let tools = sandbox.path("../tools");
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let sandbox = sandbox.env("CLOUDSDK_AUTH_ACCESS_TOKEN", "").env("PATH", path);
    // With this file there, the metadata server is never asked.
    let log_in = |kind: &str, token: &str| {
        let login = json!({ "type": kind, "client_id": "c", "client_secret": "s", "refresh_token": token,
            "quota_project_id": "payer", "token_uri": format!("{}token", fake.url) });
        sandbox.write("../home/.config/gcloud/application_default_credentials.json", login.to_string());
    };
    sandbox.write("../tools/gcloud", format!("#!/bin/sh\necho \"$@\" >asked; echo {TOKEN}"));
    std::fs::set_permissions(tools.join("gcloud"), std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();

    log_in("authorized_user", "revoked");
    apply(&sandbox).exits(1).says("Token has been revoked").says("gcloud auth application-default login");
    assert!(fake.state().quota_projects.is_empty() && !sandbox.path("asked").exists());

    log_in("authorized_user", "valid");
    apply(&sandbox).success();
    fake.await_ends();
    sandbox.sweep(&["logs", ID, "0"]).success();
    log_in("impersonated_service_account", "");
    sandbox.sweep(&["list", "--target", "vertex"]).success();
    assert!(sandbox.read("asked").starts_with("auth application-default print-access-token"));
    assert!(fake.calls("logs") > 0 && fake.state().quota_projects.iter().all(|project| project == "payer"));
}
