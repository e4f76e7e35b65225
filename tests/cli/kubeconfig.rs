//! Finding the cluster, and saying so when there is none. The only servers here are the tests' own.

use std::net::TcpListener;

use crate::support::Sandbox;

const SWEEP: &str = "command = ['true']\nimage = 'x'";

fn kubeconfig(name: &str, server: &str, user: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Config\ncurrent-context: {name}\nclusters: [{{name: {name}, cluster: {{server: '{server}'}}}}]\n\
         users: [{{name: {name}, user: {user}}}]\ncontexts: [{{name: {name}, context: {{cluster: {name}, user: {name}}}}}]\n"
    )
}

/// A server that closes every connection at once.
fn dead_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    url
}

#[test]
fn no_kubeconfig_is_an_error_that_offers_the_local_target() {
    insta::assert_snapshot!(Sandbox::with(SWEEP).sweep(&["apply", "sweep.toml"]).exits(1).stderr);
}

#[test]
fn a_server_that_is_dead_or_silent_is_named_once() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for server in [dead_server(), format!("http://{}", silent.local_addr().unwrap())] {
        let sandbox = Sandbox::with(SWEEP);
        sandbox.write("../home/kubeconfig", kubeconfig("lab", &server, "{}"));
        let output = sandbox
            .sweep(&["apply", "sweep.toml"])
            .exits(1)
            .says(&format!("cannot reach the cluster at {server}"))
            .says("VPN");
        assert_eq!(output.stderr.matches("error:").count(), 1);
    }
}

#[test]
fn several_files_merge_as_in_kubectl() {
    let (first, second) = (dead_server(), dead_server());
    let sandbox = Sandbox::with(SWEEP).env("KUBECONFIG", "missing:blank:first:second");
    sandbox
        .write("blank", "current-context: ''")
        .write("first", kubeconfig("one", &first, "{}"))
        .write("second", kubeconfig("two", &second, "{}"));
    sandbox.sweep(&["apply", "sweep.toml"]).exits(1).says(&first);
    sandbox.sweep(&["apply", "sweep.toml", "--set=kubernetes.context=two"]).exits(1).says(&second);
    sandbox.sweep(&["apply", "sweep.toml", "--set=kubernetes.context=two", "--context=one"]).exits(1).says(&first);
    sandbox.sweep(&["apply", "sweep.toml", "--context=twoo"]).exits(1).says("did you mean `two`?");
}

#[test]
fn credentials_never_reach_a_message() {
    let (sandbox, server) = (Sandbox::with(SWEEP).env("SWEEP_KUBECTL", "./missing"), dead_server());
    let plugin = "{exec: {apiVersion: client.authentication.k8s.io/v1, command: sh, args: [-c, 'echo hunter2; exit 1'], interactiveMode: Never}}";
    for (config, expected) in [
        (kubeconfig("lab", &server, "{token: hunter2, [}"), "line 5 is not valid"),
        (kubeconfig("lab", &server, "hunter2"), "line 5 is not valid"),
        (kubeconfig("lab", &server.replace("http", "https"), plugin), "cannot get credentials"),
        (kubeconfig("lab", &server.replace("//", "//me:hunter2@"), "{}"), "cannot reach"),
    ] {
        sandbox.write("../home/kubeconfig", config);
        let output = sandbox.sweep(&["apply", "sweep.toml"]).exits(1).says(expected);
        assert!(!output.stderr.contains("hunter2"), "{}", output.stderr);
    }
}

#[test]
fn plan_and_a_client_dry_run_neither_connect_nor_run_anything() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = Sandbox::with("command = ['touch', 'ran']\nimage = 'x'\nsetup = 'touch ran'");
    let plugin = "{exec: {apiVersion: client.authentication.k8s.io/v1, command: touch, args: [ran]}}";
    sandbox
        .write("../home/kubeconfig", kubeconfig("lab", &format!("https://{}", listener.local_addr().unwrap()), plugin));
    sandbox.sweep(&["plan"]).success();
    sandbox.sweep(&["apply", "--dry-run"]).success();
    sandbox.sweep(&["apply", "--dry-run", "--target=local"]).success();
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && !sandbox.path("ran").exists());
}

#[test]
fn a_server_that_is_no_web_address_is_refused() {
    let sandbox = Sandbox::with(SWEEP);
    sandbox.write("../home/kubeconfig", kubeconfig("lab", &dead_server().replace("http", "tcp"), "{}"));
    sandbox.sweep(&["apply", "sweep.toml"]).exits(1).says("not a whole URL");
}

#[test]
fn the_environments_proxy_is_not_used_for_this_machine() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let sandbox = Sandbox::with(SWEEP).env("HTTPS_PROXY", &url).env("HTTP_PROXY", &url);
    sandbox.write("../home/kubeconfig", kubeconfig("lab", &dead_server(), "{}"));
    sandbox.sweep(&["apply", "sweep.toml"]).exits(1).says("cannot reach");
    proxy.set_nonblocking(true).unwrap();
    assert!(proxy.accept().is_err());
}

#[test]
fn plan_does_not_run_kubectl_on_a_file_that_only_it_reads() {
    let sandbox = Sandbox::with(SWEEP).env("SWEEP_KUBECTL", "sh -c 'touch ran'");
    sandbox.write("../home/kubeconfig", kubeconfig("lab", &dead_server(), "{}") + "kind: Config\n");
    // The cluster matters to `plan` once the ledger knows the sweep.
    sandbox.sweep(&["apply", "sweep.toml", "--target=local", "--wait"]).success();
    sandbox.sweep(&["plan"]).success();
    sandbox.sweep(&["apply", "--dry-run"]).success();
    assert!(!sandbox.path("ran").exists());
    sandbox.sweep(&["apply", "sweep.toml"]).exits(1);
    assert!(sandbox.path("ran").exists());
}
