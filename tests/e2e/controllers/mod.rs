//! Stand-ins for the controllers that the test cluster lacks. Each reconciles one namespace until it is dropped.

mod jobset;
mod runai;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

pub use jobset::install_crd as install_jobset_crd;

use crate::cluster::Cluster;
use crate::steering::poll;

const JOBS: &str = "apis/batch/v1/jobs";
const PODS: &str = "api/v1/pods";

pub struct Controller {
    proxy: Child,
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Controller {
    /// Needs the real CRD, from `SWEEP_TEST_DATA`. A cluster that has JobSet's own controller gets no stand-in.
    pub fn jobset(cluster: &Cluster) -> Option<Self> {
        jobset::install_crd(cluster);
        let webhook = ["get", "validatingwebhookconfiguration", "jobset-validating-webhook-configuration"];
        (cluster.kubectl(&webhook).code != 0).then(|| Self::start(cluster, jobset::reconcile))
    }

    /// Makes the pods of workloads, and schedules those of plain Jobs.
    pub fn runai(cluster: &Cluster) -> Self {
        runai::install_crds(cluster);
        Self::start(cluster, runai::reconcile)
    }

    fn start(cluster: &Cluster, reconcile: fn(&Api)) -> Self {
        let mut command = cluster.kubectl_command();
        let mut proxy =
            command.args(["proxy", "--address=127.0.0.1", "--port=0"]).stderr(Stdio::null()).spawn().unwrap();
        let mut greeting = String::new();
        BufReader::new(proxy.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        let address = greeting.trim().rsplit(' ').next().unwrap().to_owned();
        let (api, (stop, stopped)) = (Api { address, namespace: cluster.namespace.clone() }, channel());
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(Duration::from_millis(400)) == Err(RecvTimeoutError::Timeout) {
                reconcile(&api);
            }
        });
        Self { proxy, running: Some((stop, thread)) }
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        let ended = self.running.take().map(|(stop, thread)| {
            drop(stop);
            thread.join()
        });
        _ = self.proxy.kill();
        _ = self.proxy.wait();
        assert!(thread::panicking() || matches!(ended, Some(Ok(()))), "the stand-in controller failed");
    }
}

/// CRDs belong to the whole cluster, where other tests may be installing them too.
fn install(cluster: &Cluster, plural: &str, crd: impl Fn() -> String) {
    poll(&format!("{plural} are served"), || {
        let is_served = cluster.kubectl(&["get", plural]).code == 0;
        if !is_served {
            cluster.feed(&["create", "-f", "-"], &crd());
        }
        is_served
    });
}

/// The API server behind `kubectl proxy`. A kind is given as its path without the namespace.
struct Api {
    address: String,
    namespace: String,
}

impl Api {
    fn send(&self, method: &str, path: &str, body: &Value) -> Value {
        let (body, mut reply) = (if body.is_null() { String::new() } else { body.to_string() }, String::new());
        let content = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let head = format!("{method} /{path} HTTP/1.0\r\nhost: 127.0.0.1\r\ncontent-type: {content}");
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let reply: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap_or_default();
        // Anything else is a race with the test or another controller, and the next round sees to it.
        assert!(reply["code"] != 400 && reply["code"] != 422, "{method} {path}: {}", reply["message"]);
        reply
    }

    fn path(&self, kind: &str, rest: &str) -> String {
        let (group, plural) = kind.rsplit_once('/').unwrap();
        format!("{group}/namespaces/{}/{plural}{rest}", self.namespace)
    }

    fn list(&self, kind: &str) -> Vec<Value> {
        items(&self.send("GET", &self.path(kind, ""), &Value::Null)["items"]).to_vec()
    }

    fn create(&self, kind: &str, object: &Value) {
        self.send("POST", &self.path(kind, "?fieldValidation=Strict"), object);
    }

    /// `name` may go on to a subresource.
    fn patch(&self, kind: &str, name: &str, change: &Value) {
        self.send("PATCH", &self.path(kind, &format!("/{name}")), change);
    }

    fn delete(&self, kind: &str, name: &str) {
        self.send("DELETE", &self.path(kind, &format!("/{name}")), &json!({ "propagationPolicy": "Foreground" }));
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn owned_by(owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    json!([{ "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true }])
}

fn is_owned_by(object: &Value, owner: &Value) -> bool {
    object["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
}
