//! `sweep` connects wherever kubectl does, and nowhere else. `cases.py` has the table, and `check.py` the renewals.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::api::Proxy;
use crate::cluster::{Cluster, python_image};
use crate::pty::{Pty, http_get, piped};
use crate::support::{REPOSITORY, Sandbox, eventually};

const NEW: [&str; 4] = ["shell", "--yes", "--launch-id", "x"];

fn check(part: &str) {
    let (sandbox, script) = (Sandbox::new(), format!("{REPOSITORY}/tests/e2e/connecting/check.py"));
    let mut python = sandbox.program("python3");
    python.args(["-B", &script, part, env!("CARGO_BIN_EXE_sweep")]).arg(sandbox.path(""));
    sandbox.finish(python.spawn().unwrap()).success();
}

#[test]
#[ignore = "needs kubectl and openssl"]
fn sweep_and_kubectl_agree_on_every_kubeconfig() {
    check("agreement");
}

#[test]
#[ignore = "needs kubectl and openssl"]
fn a_login_is_renewed_through_its_failures() {
    check("renewal");
}

fn cluster_for_shells() -> Cluster {
    let cluster = Cluster::with("");
    cluster.write("../home/.config/sweep/config.toml", format!("image = '{}'", python_image()));
    cluster
}

/// From now on the administrator's own credentials come from a plugin, so that kubectl carries the connection.
fn use_plugin(cluster: &Cluster) {
    const VERSION: &str = "client.authentication.k8s.io/v1";
    let mut config: Value = serde_json::from_str(&cluster.read("../home/admin")).unwrap();
    let user = &mut config["users"][0]["user"];
    let pem = |key| user[key].as_str().map(|data| String::from_utf8(BASE64_STANDARD.decode(data).unwrap()).unwrap());
    let (certificate, key) = (pem("client-certificate-data"), pem("client-key-data"));
    let status = json!({ "token": user["token"], "clientCertificateData": certificate, "clientKeyData": key });
    cluster.write("../login", json!({ "apiVersion": VERSION, "kind": "ExecCredential", "status": status }).to_string());
    let args = [cluster.path("../login")];
    *user = json!({ "exec": { "apiVersion": VERSION, "command": "cat", "args": args, "interactiveMode": "Never" } });
    cluster.write("../home/kubeconfig", config.to_string());
}

#[test]
#[ignore = "needs a cluster"]
fn kubectl_carries_logs_shells_ports_and_files() {
    let cluster = cluster_for_shells();
    use_plugin(&cluster);
    let far = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut pty = Pty::start(&cluster, &[&NEW[..], &["--port", &format!("0:{far}")]].concat());
    let near = pty.forwarded_port();
    pty.await_shell();
    pty.type_in(&format!("cd $SWEEP_RUN_DIR; echo served >page; python3 -m http.server -b 127.0.0.1 {far}\n"))
        .expect("Serving HTTP");
    assert!((0..2).all(|_| http_get(near, "/page").ends_with("served\n")));
    pty.type_in("\x03").expect("exiting");
    pty.type_in("exit 7\n").exits(7);

    cluster.sweep(&["cp", "x", "--to", "copied"]).success();
    assert!(crate::support::files_beneath(&cluster.path("copied")).iter().any(|path| path.ends_with("page")));
    let id = cluster.sweep(&["run", "--wait", "--", "echo", "hello"]).success().stdout;
    assert_eq!(cluster.sweep(&["logs", "-f", id.trim(), "0"]).success().stdout, "hello\n");
    cluster.sweep(&["delete", "x"]).success();
}

/// Relays to `upstream`, but hides that the client knows version 5 of the exec protocol. The API server and the
/// container runtime then speak version 4, which is all that Kubernetes 1.29 has.
fn as_before_1_30(upstream: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            let Ok(mut far) = TcpStream::connect(&upstream) else { return };
            let (mut from_far, mut to_near) = (far.try_clone().unwrap(), near.try_clone().unwrap());
            std::thread::spawn(move || (io::copy(&mut from_far, &mut to_near), to_near.shutdown(Shutdown::Both)));
            std::thread::spawn(move || {
                let mut chunk = vec![0; 1 << 16];
                while let Ok(length @ 1..) = near.read(&mut chunk) {
                    if let Some(at) = memchr::memmem::find(&chunk[..length], b"v5.channel.k8s.io") {
                        chunk[at + 1] = b'0';
                    }
                    _ = far.write_all(&chunk[..length]);
                }
                far.shutdown(Shutdown::Both)
            });
        }
    });
    url
}

#[test]
#[ignore = "needs a cluster"]
fn piped_input_ends_without_ending_the_session_on_an_old_cluster() {
    let cluster = cluster_for_shells();
    let proxy = Proxy::start(cluster.kubectl_command());
    cluster.use_server(&as_before_1_30(proxy.address.clone()));
    cluster.sweep(&[&NEW[..], &["--detach"]].concat()).success();
    eventually("the shell runs", || cluster.status("x")["runs"][0]["state"] == "running");
    let count = ["shell", "x", "--", "sh", "-c", "wc -l; exit 5"];
    assert_eq!(piped(&cluster, &count, "a\nb\n").exits(5).stdout, "2\n");
    let alone = cluster.colleague().env("SWEEP_KUBECTL", cluster.path("missing"));
    piped(&alone, &["shell", "x", "--", "sleep", "60"], "").exits(1).says("install kubectl");
    cluster.sweep(&["delete", "x"]).success();
}
