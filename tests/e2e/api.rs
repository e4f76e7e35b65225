//! The API server as its administrator, over plain HTTP. A request costs a hundredth of what starting kubectl does.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use serde_json::{Value, json};

pub const JOBS: &str = "apis/batch/v1/jobs";
pub const PODS: &str = "api/v1/pods";
pub const JOBSETS: &str = "apis/jobset.x-k8s.io/v1alpha2/jobsets";
pub const TRAINING_WORKLOADS: &str = "apis/run.ai/v2alpha1/trainingworkloads";
pub const INTERACTIVE_WORKLOADS: &str = "apis/run.ai/v2alpha1/interactiveworkloads";

/// `kubectl proxy` on loopback, which does the TLS and the login until it is dropped.
pub struct Proxy {
    process: Child,
    pub address: String,
}

impl Proxy {
    pub fn start(mut kubectl: Command) -> Self {
        kubectl.args(["proxy", "--address=127.0.0.1", "--port=0", "--reject-paths=^$"]).stderr(Stdio::null());
        let (mut process, mut greeting) = (kubectl.spawn().unwrap(), String::new());
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        Self { process, address: greeting.trim().rsplit(' ').next().unwrap().to_owned() }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Requests about one namespace. A kind is given as its path without the namespace, such as `JOBS`.
#[derive(Clone)]
pub struct Api {
    proxy: Arc<Proxy>,
    namespace: String,
}

impl Api {
    pub fn new(proxy: Proxy, namespace: &str) -> Self {
        Self { proxy: proxy.into(), namespace: namespace.to_owned() }
    }

    /// The reply's status code and body.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> (u16, String) {
        let (body, mut reply) = (if body.is_null() { String::new() } else { body.to_string() }, Vec::new());
        let content = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        // With `identity`, the server spends no time on compressing.
        let head = format!(
            "{method} /{path} HTTP/1.0\r\nhost: 127.0.0.1\r\naccept-encoding: identity\r\ncontent-type: {content}"
        );
        let mut stream = TcpStream::connect(&self.proxy.address).unwrap();
        stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
        stream.read_to_end(&mut reply).unwrap();
        let reply = String::from_utf8_lossy(&reply);
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    /// The body of the reply to a GET, if that succeeds.
    pub fn read(&self, path: &str) -> Option<String> {
        let (code, body) = self.request("GET", path, &Value::Null);
        (code == 200).then_some(body)
    }

    /// A request that must succeed.
    #[track_caller]
    pub fn demand(&self, method: &str, path: &str, body: &Value) -> Value {
        let (code, reply) = self.request(method, path, body);
        assert!(code < 300, "{method} {path}: {reply}");
        serde_json::from_str(&reply).unwrap()
    }

    /// A request of a stand-in controller, which fails the test only if it is malformed.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Value {
        let (code, reply) = self.request(method, path, body);
        // Anything else is a race with the test or another controller, and the next round sees to it.
        assert!(code != 400 && code != 422, "{method} {path}: {reply}");
        serde_json::from_str(&reply).unwrap_or_default()
    }

    pub fn path(&self, kind: &str, rest: &str) -> String {
        let (group, plural) = kind.rsplit_once('/').unwrap();
        format!("{group}/namespaces/{}/{plural}{rest}", self.namespace)
    }

    pub fn list(&self, kind: &str) -> Vec<Value> {
        items(&self.send("GET", &self.path(kind, ""), &Value::Null)["items"]).to_vec()
    }

    pub fn create(&self, kind: &str, object: &Value) {
        self.send("POST", &self.path(kind, "?fieldValidation=Strict"), object);
    }

    /// `name` may go on to a subresource.
    pub fn patch(&self, kind: &str, name: &str, change: &Value) {
        self.send("PATCH", &self.path(kind, &format!("/{name}")), change);
    }

    pub fn delete(&self, kind: &str, name: &str) {
        self.send("DELETE", &self.path(kind, &format!("/{name}")), &json!({ "propagationPolicy": "Foreground" }));
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
