//! What the runai target renders and refuses, with no cluster.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains};

fn sweep(text: &str) -> Sandbox {
    Sandbox::with(&format!("name = 's'\ntarget = 'runai'\ncommand = ['train']\nimage = 'me/train:1'\n{text}"))
}

#[track_caller]
fn object(sandbox: &Sandbox, sets: &[&str]) -> Value {
    let command = ["apply", "sweep.toml", "--dry-run", "--launch-id", "a", "-o", "json"];
    let args: Vec<_> = command.into_iter().chain(sets.iter().flat_map(|set| ["--set", set])).collect();
    sandbox.sweep(&args).success().json()["items"][0].take()
}

const LAB: &str = r#"
runai = { project = "lab-ada", node_type = "G10", node_pools = "h100", gpu_fraction = 0.5, backoff_limit = 2 }
resources = { gpu = 1, cpu = 4, cpu_limit = "none", memory = "8G", memory_limit = "16G" }
container = { keep_entrypoint = true, pull = "always", host_ipc = true, ports = [8888] }
identity = { user = "ada", uid = 1234, gid = 77, groups = [5, 6], folder = "/scratch/homes/ada" }
mounts = [{ pvc = "scratch", path = "/scratch" }]
secrets.HF_TOKEN = { secret = "tokens", key = "hf" }
"#;

#[test]
fn a_dry_run_shows_a_job_for_the_scheduler() {
    let job = object(&sweep(LAB), &[]);
    let (metadata, pod) = (&job["spec"]["template"]["metadata"], &job["spec"]["template"]["spec"]);
    assert_eq!((&job["kind"], &job["metadata"]["namespace"]), (&json!("Job"), &json!("runai-lab-ada")));
    assert_eq!(
        (&pod["schedulerName"], &pod["nodeSelector"]),
        (&json!("runai-scheduler"), &json!({ "run.ai/type": "G10" }))
    );
    assert_eq!(
        (&metadata["labels"]["project"], &metadata["labels"]["runai/node-pool"]),
        (&json!("lab-ada"), &json!("h100"))
    );
    assert_eq!((&metadata["annotations"]["gpu-fraction"], &job["spec"]["backoffLimit"]), (&json!("0.5"), &json!(12)));
    let resources = json!({ "requests": { "cpu": "4", "memory": "8G" }, "limits": { "memory": "16G" } });
    assert_eq!(pod["containers"][0]["resources"], resources);
    assert_eq!(job["metadata"]["labels"]["priorityClassName"], Value::Null);
}

#[test]
fn plan_counts_a_part_of_a_gpu_as_that_part() {
    let sandbox = sweep("grid.x = [1, 2, 3]\nduration = '2h'\nresources.gpu = 1\nrunai.gpu_fraction = 0.35");
    let text = sandbox.sweep(&["plan", "sweep.toml"]).success().stdout;
    assert_contains(&text, "1.05 GPUs requested, 100% full, for 2.1 GPU-hours");
    let plan = sandbox.plan(&[]);
    assert_eq!((&plan["gpus"], &plan["containers"][0]["gpus"]), (&json!(1.05), &json!(0.35)));
    assert_eq!(sandbox.plan(&["--target", "kubernetes"])["gpus"], json!(3));
}

#[test]
fn kai_has_queues_and_no_namespace_of_its_own() {
    let job = object(&sweep(LAB), &["kubernetes.scheduler=kai-scheduler", "interactive=true"]);
    let labels = &job["metadata"]["labels"];
    assert_eq!((&labels["kai.scheduler/queue"], &labels["priorityClassName"]), (&json!("lab-ada"), &json!("build")));
    assert_eq!(job["metadata"]["namespace"], Value::Null);
}

#[test]
fn a_workload_has_each_setting_as_a_field() {
    let workload = object(&sweep(LAB), &["runai.form=workloads"]);
    let spec = workload["spec"].as_object().unwrap();
    let values: Value =
        spec.iter().filter_map(|(name, field)| Some((name.clone(), field.get("value")?.clone()))).collect();
    let start = "echo $sweep_start_0 | base64 -d | gzip -dc >/tmp/sweep-start && unset sweep_start_0";
    let expected = json!({
        "name": "s-a-0", "arguments": format!("/bin/sh -c '{start} && exec /bin/sh /tmp/sweep-start'"),
        "gpu": "0.5", "cpu": "4", "memory": "8G", "memoryLimit": "16G", "nodeType": "G10", "nodePools": "h100",
        "backoffLimit": 2, "image": "me/train:1", "imagePullPolicy": "Always", "hostIpc": true, "runAsUser": true,
        "runAsUid": 1234, "runAsGid": 77, "supplementalGroups": "5;6", "username": "ada",
        "allowPrivilegeEscalation": true, "serviceType": "ClusterIP",
    });
    assert_eq!((&workload["kind"], values), (&json!("TrainingWorkload"), expected));
    let variable = |name: &str| &spec["environment"]["items"][name]["value"];
    assert_eq!((variable("NB_UID"), variable("HF_TOKEN")), (&json!("1234"), &json!("SECRET:tokens,hf")));
    let claim = json!({ "claimName": "scratch", "existingPvc": true, "path": "/scratch", "readOnly": false });
    assert_eq!(spec["pvcs"]["items"]["pvc--0"]["value"], claim);

    let interactive = object(&sweep(LAB), &["runai.form=workloads", "interactive=true"]);
    assert_eq!(
        (&interactive["kind"], &interactive["spec"]["backoffLimit"]),
        (&json!("InteractiveWorkload"), &Value::Null)
    );
}

#[test]
fn what_a_form_cannot_honour_is_refused() {
    for (text, message) in [
        ("runai.form = 'workloads'\nkubernetes.ttl = '1d'", "workload cannot honour `kubernetes.ttl`"),
        ("runai.form = 'workloads'\nmounts = [{ host_path = '/a', path = '/a' }]", "`host_path` mounts"),
        ("runai.form = 'workloads'\nmax_parallel = 1\ngrid.x = [1, 2]", "`max_parallel`"),
        ("runai = { form = 'jobs', node_pools = ['a', 'b'] }", "Job cannot honour several `node_pools`"),
        ("runai.service_type = 'NodePort'\nkubernetes.queue = 'q'", "asks for workloads"),
        ("runai.patch.spec.command.value = 'true'", "what it runs"),
        ("runai.gpu_fraction = 0.5\nresources.gpu = 2", "a part of one GPU"),
        ("runai.gpu_fraction = 1", "from 0.01 to 0.99"),
        ("resources.nodes = 2", "`--target jobset`"),
    ] {
        assert_contains(&sweep(text).refusal(&[]), message);
    }
}

#[test]
fn only_the_runners_stop_counts_as_preemption_and_not_a_sidecars() {
    let job = object(&sweep("runai.form = 'jobs'"), &[]);
    let stopped = json!({ "containerName": "runs", "operator": "In", "values": [143] });
    assert_eq!(job["spec"]["podFailurePolicy"]["rules"][1], json!({ "action": "Count", "onExitCodes": stopped }));
}
