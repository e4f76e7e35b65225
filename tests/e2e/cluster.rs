//! A namespace of its own on the real cluster that `SWEEP_TEST_KUBECONFIG` names, and a sandbox that leads there.

use std::io::Write;
use std::ops::Deref;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::api::{self, Api, Proxy, items};
use crate::support::{Output, REPOSITORY, Sandbox, eventually};

pub fn setting(name: &str) -> String {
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

/// Returns the block of YAML in docs/targets/kubernetes.md that holds `text`.
pub fn from_the_manual(text: &str) -> String {
    let manual = std::fs::read_to_string(format!("{REPOSITORY}/docs/targets/kubernetes.md")).unwrap();
    let mut blocks = manual.split("```yaml\n").skip(1).map(|block| block.split("```").next().unwrap());
    blocks.find(|block| block.contains(text)).unwrap().to_owned()
}

/// Top-level lines that keep Jobs from making pods, for tests that are only about submitting.
pub const SUSPENDED: &str = "kubernetes.patch.spec.suspend = true\n";

/// The kinds that sweep makes, and the query that picks its own objects.
const KINDS: [&str; 7] = [
    api::JOBS,
    api::PODS,
    "api/v1/configmaps",
    "api/v1/secrets",
    api::JOBSETS,
    api::TRAINING_WORKLOADS,
    api::INTERACTIVE_WORKLOADS,
];
const MADE_BY_SWEEP: &str = "?labelSelector=app.kubernetes.io/managed-by%3Dsweep";

const ROLES: &str = "apis/rbac.authorization.k8s.io/v1/roles";
const ROLE_BINDINGS: &str = "apis/rbac.authorization.k8s.io/v1/rolebindings";
const ACCESS_REVIEWS: &str = "apis/authorization.k8s.io/v1/subjectaccessreviews";

static ADMIN: LazyLock<Value> = LazyLock::new(|| read_context(None).expect("the kubeconfig has no current context"));

/// A cluster that has no such user lets its administrator act as one.
static MEMBER: LazyLock<Value> = LazyLock::new(|| {
    read_context(Some("member")).unwrap_or_else(|| {
        let mut config = ADMIN.clone();
        config["users"][0]["user"]["as"] = "member".into();
        config
    })
});

/// One context of the given kubeconfig, whole in itself.
fn read_context(context: Option<&str>) -> Option<Value> {
    let sandbox = Sandbox::new().env("KUBECONFIG", setting("SWEEP_TEST_KUBECONFIG"));
    let mut view = sandbox.program("kubectl");
    view.args(["config", "view", "--raw", "--minify", "--flatten", "-o", "json"]);
    view.args(context.map(|context| format!("--context={context}")));
    let output = sandbox.finish(view.spawn().expect("kubectl is needed"));
    (output.code == 0).then(|| output.json())
}

fn in_namespace(config: &Value, namespace: &str) -> String {
    let mut config = config.clone();
    config["contexts"][0]["context"]["namespace"] = namespace.into();
    config.to_string()
}

fn kubectl_in(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.program("kubectl");
    // Left to itself, it spends much of its short life on collecting garbage and on idle threads.
    command.env("KUBECONFIG", sandbox.path("../home/admin")).env("GOGC", "800").env("GOMAXPROCS", "1");
    command
}

pub struct Cluster {
    pub api: Api,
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
        let namespace = format!("sweep-test-{:08x}", fastrand::u32(..));
        sandbox.write("../home/admin", in_namespace(&ADMIN, &namespace));
        let api = Api::new(Proxy::start(kubectl_in(&sandbox)), &namespace);
        api.demand("POST", "api/v1/namespaces", &json!({ "metadata": { "name": namespace } }));
        let cluster = Self { api, sandbox, namespace };
        cluster.use_admin();
        let account = cluster.api.path("api/v1/serviceaccounts", "/default");
        eventually("the namespace is ready", || cluster.api.read(&account).is_some());
        cluster
    }

    pub fn use_admin(&self) {
        self.write("../home/kubeconfig", self.read("../home/admin"));
    }

    /// From now on `sweep` acts as `member`, with those Roles of docs/targets/kubernetes.md that are named.
    pub fn use_member(&self, roles: &[&str]) {
        self.feed(&["apply", "-f", "-"], &from_the_manual("{name: sweep}")).success();
        for role in roles {
            self.api.demand("GET", &self.api.path(ROLES, &format!("/{role}")), &Value::Null);
            let binding = json!({
                "metadata": { "name": role },
                "roleRef": { "kind": "Role", "name": role },
                "subjects": [{ "kind": "User", "name": "member" }],
            });
            self.api.demand("POST", &self.api.path(ROLE_BINDINGS, ""), &binding);
        }
        self.write("../home/kubeconfig", in_namespace(&MEMBER, &self.namespace));
        if !roles.is_empty() {
            let action = json!({ "namespace": self.namespace, "verb": "create", "group": "batch", "resource": "jobs" });
            let review = json!({ "spec": { "user": "member", "resourceAttributes": action } });
            eventually("the rights hold", || {
                self.api.demand("POST", ACCESS_REVIEWS, &review)["status"]["allowed"] == true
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
    pub fn kubectl_command(&self) -> Command {
        kubectl_in(self)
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
        let mut objects = Vec::new();
        for plural in kinds.split(',') {
            let kind = KINDS.iter().find(|kind| kind.rsplit('/').next() == Some(plural));
            let kind = kind.expect("sweep makes no such kind");
            let list = self.api.demand("GET", &self.api.path(kind, MADE_BY_SWEEP), &Value::Null);
            // As kubectl gives them.
            for mut object in items(&list["items"]).iter().cloned() {
                object["apiVersion"] = list["apiVersion"].clone();
                object["kind"] = list["kind"].as_str().unwrap().trim_end_matches("List").into();
                object["metadata"].as_object_mut().unwrap().shift_remove("managedFields");
                objects.push(object);
            }
        }
        objects
    }

    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        let left: Vec<Value> =
            self.get("jobs,pods,configmaps,secrets").iter().map(|object| object["metadata"]["name"].clone()).collect();
        assert_eq!(left, Vec::<Value>::new());
    }

    pub fn has_live_pods(&self) -> bool {
        self.get("pods").iter().any(|pod| !matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed")))
    }

    /// Makes a folder that each run of `sweep.toml` has as `/marks`, and returns it.
    pub fn mount_marks(&self) -> std::path::PathBuf {
        let marks = self.path("").with_file_name("marks");
        std::fs::create_dir(&marks).unwrap();
        let mount = format!("mounts = [{{ host_path = '{}', path = '/marks' }}]\n", marks.display());
        self.write("sweep.toml", mount + &self.read("sweep.toml"));
        marks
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

    /// The logs of each pod's default container. A pod that has none yet, or is going, adds nothing.
    pub fn pod_logs(&self) -> String {
        let log_of = |pod: &Value| {
            let name = pod["metadata"]["name"].as_str().unwrap();
            let default = pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"].as_str();
            let container = default.or(pod["spec"]["containers"][0]["name"].as_str()).unwrap();
            self.api.read(&self.api.path(api::PODS, &format!("/{name}/log?container={container}")))
        };
        self.get("pods").iter().filter_map(log_of).collect()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.api.request("DELETE", &format!("api/v1/namespaces/{}", self.namespace), &Value::Null);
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
