//! A namespace of its own on the real cluster that `SWEEP_TEST_KUBECONFIG` names, and a sandbox that leads there.

use std::io::Write;
use std::ops::Deref;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Output, REPOSITORY, Sandbox, eventually};

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run these tests through tests/end-to-end"))
}

pub fn busybox_image() -> String {
    setting("SWEEP_TEST_BUSYBOX_IMAGE")
}

pub fn python_image() -> String {
    setting("SWEEP_TEST_PYTHON_IMAGE")
}

pub fn git_image() -> String {
    setting("SWEEP_TEST_GIT_IMAGE")
}

pub fn slim_image() -> String {
    setting("SWEEP_TEST_SLIM_IMAGE")
}

/// Top-level lines that keep Jobs from making pods, for tests that are only about submitting.
pub const SUSPENDED: &str = "kubernetes.patch.spec.suspend = true\n";

pub struct Cluster {
    sandbox: Sandbox,
    pub namespace: String,
}

impl Deref for Cluster {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Cluster {
    /// `sweep.toml` is `text`, after a line that sets `image` to busybox.
    pub fn with(text: &str) -> Self {
        let sandbox = Sandbox::with(&format!("image = \"{}\"\n{text}", busybox_image()));
        let cluster = Self { sandbox, namespace: format!("sweep-test-{:08x}", fastrand::u32(..)) };
        cluster.write(
            "../home/admin",
            cluster.kubeconfig(None).expect("the kubeconfig has no current context").to_string(),
        );
        cluster.use_admin();
        cluster.kubectl(&["create", "namespace", &cluster.namespace]).success();
        eventually("the namespace is ready", || cluster.kubectl(&["get", "serviceaccount", "default"]).code == 0);
        cluster
    }

    /// One context of the given kubeconfig, whole in itself and set to this test's namespace.
    fn kubeconfig(&self, context: Option<&str>) -> Option<Value> {
        let mut view = self.program("kubectl");
        view.env("KUBECONFIG", setting("SWEEP_TEST_KUBECONFIG")).args([
            "config",
            "view",
            "--raw",
            "--minify",
            "--flatten",
            "-o",
            "json",
        ]);
        let output = self.finish(
            view.args(context.map(|context| format!("--context={context}"))).spawn().expect("kubectl is needed"),
        );
        let mut config = (output.code == 0).then(|| output.json())?;
        config["contexts"][0]["context"]["namespace"] = self.namespace.as_str().into();
        Some(config)
    }

    pub fn use_admin(&self) {
        self.write("../home/kubeconfig", self.read("../home/admin"));
    }

    /// From now on `sweep` acts as `member`, with those Roles of docs/targets/kubernetes.md that are named.
    pub fn use_member(&self, roles: &[&str]) {
        let manual = std::fs::read_to_string(format!("{REPOSITORY}/docs/targets/kubernetes.md")).unwrap();
        let blocks = manual.split("```yaml\n").skip(1).map(|block| block.split("```").next().unwrap());
        blocks
            .filter(|block| block.contains("kind: Role\n"))
            .for_each(|block| _ = self.feed(&["apply", "-f", "-"], block).success());
        for role in roles {
            self.kubectl(&["get", "role", role]).success();
            self.kubectl(&["create", "rolebinding", role, "--role", role, "--user", "member"]).success();
        }
        // A cluster that has no such user lets its administrator act as one.
        let config = self.kubeconfig(Some("member")).unwrap_or_else(|| {
            let mut config = self.kubeconfig(None).unwrap();
            config["users"][0]["user"]["as"] = "member".into();
            config
        });
        self.write("../home/kubeconfig", config.to_string());
        if !roles.is_empty() {
            eventually("the rights hold", || {
                self.kubectl(&["auth", "can-i", "create", "jobs", "--as", "member"]).code == 0
            });
        }
    }

    /// From now on `sweep` talks to this address, with no credentials of its own.
    pub fn use_server(&self, url: &str) {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "relay",
            "clusters": [{ "name": "relay", "cluster": { "server": url } }],
            "users": [{ "name": "relay", "user": {} }],
            "contexts": [{ "name": "relay", "context": { "cluster": "relay", "user": "relay", "namespace": self.namespace } }],
        });
        self.write("../home/kubeconfig", config.to_string());
    }

    /// Another person's machine: the same cluster, but no ledger and no files.
    pub fn colleague(&self) -> Sandbox {
        let sandbox = Sandbox::new().env("USER", "grace");
        sandbox.write("../home/kubeconfig", self.read("../home/kubeconfig"));
        sandbox
    }

    /// kubectl as the administrator, whoever `sweep` is.
    pub fn kubectl_command(&self) -> std::process::Command {
        let mut command = self.program("kubectl");
        // It is started thousands of times, and would spend a fifth of its time collecting garbage.
        command.env("KUBECONFIG", self.path("../home/admin")).env("GOGC", "800");
        command
    }

    pub fn kubectl(&self, args: &[&str]) -> Output {
        self.finish(self.kubectl_command().args(args).spawn().unwrap())
    }

    pub fn feed(&self, args: &[&str], input: &str) -> Output {
        let mut child = self.kubectl_command().args(args).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        self.finish(child)
    }

    /// The objects of these kinds, such as `jobs,pods`, that sweep made.
    #[track_caller]
    pub fn get(&self, kinds: &str) -> Vec<Value> {
        let list =
            self.kubectl(&["get", kinds, "-l", "app.kubernetes.io/managed-by=sweep", "-o", "json"]).success().json();
        list["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        let left: Vec<Value> =
            self.get("jobs,pods,configmaps,secrets").iter().map(|object| object["metadata"]["name"].clone()).collect();
        assert_eq!(left, Vec::<Value>::new());
    }

    /// Applies `sweep.toml` with further arguments, and gives the launch id.
    #[track_caller]
    pub fn apply(&self, args: &[&str]) -> String {
        self.sweep(&[&["apply", "sweep.toml"], args].concat()).success().stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn status(&self, id: &str) -> Value {
        self.sweep(&["status", id, "-o", "json"]).success().json()
    }

    /// The logs of all pods, as kubectl gives them. Left to itself, it stops at a pod that has none yet or is going.
    pub fn pod_logs(&self) -> String {
        let logs = self.kubectl(&["logs", "-l", "app.kubernetes.io/managed-by=sweep", "--tail=-1", "--ignore-errors"]);
        logs.stdout.split_inclusive('\n').filter(|line| !line.starts_with("error: ")).collect()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.kubectl(&["delete", "namespace", &self.namespace, "--wait=false"]);
    }
}

/// Whether a Job or pod has this condition.
pub fn has_condition(object: &Value, kind: &str) -> bool {
    object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|condition| condition["type"] == kind && condition["status"] == "True")
}
