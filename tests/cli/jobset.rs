//! What the jobset target renders and refuses, with no cluster.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, column};

fn sweep(text: &str) -> Sandbox {
    Sandbox::with(&format!("name = 's'\ntarget = 'jobset'\ncommand = ['train']\nimage = 'me/train:1'\n{text}"))
}

#[track_caller]
fn set_of(sandbox: &Sandbox, args: &[&str]) -> Value {
    let command = ["apply", "sweep.toml", "--dry-run", "--launch-id", "a", "-o", "json"];
    sandbox.sweep(&[&command, args].concat()).success().json()["items"][0].take()
}

fn job(set: &Value, number: usize) -> &Value {
    &set["spec"]["replicatedJobs"][number]["template"]["spec"]
}

fn pod(set: &Value, number: usize) -> &Value {
    &job(set, number)["template"]["spec"]
}

fn input(set: &Value) -> &str {
    pod(set, 0)["containers"][0]["args"][0].as_str().unwrap()
}

#[test]
fn several_gpu_nodes_are_one_job_that_restarts_whole() {
    let sandbox = sweep(
        "retries = 2\nduration = '1h'\nresources = { accelerator = 'h100-80gb-8', nodes = 4 }\nenv.MASTER_ADDR = 'mine'\n\
         kubernetes = { queue = 'q', ttl = '1h' }",
    );
    let set = set_of(&sandbox, &[]);
    assert_eq!((&job(&set, 0)["completions"], &job(&set, 0)["parallelism"]), (&json!(4), &json!(4)));
    assert_eq!(pod(&set, 0)["nodeSelector"], json!({ "cloud.google.com/gke-accelerator": "nvidia-h100-80gb" }));
    assert_eq!(pod(&set, 0)["containers"][0]["resources"]["limits"], json!({ "nvidia.com/gpu": "8" }));
    assert_eq!(set["spec"]["failurePolicy"]["maxRestarts"], 2);
    assert_contains(input(&set), " GPUS_PER_NODE=8 JAX_COORDINATOR_ADDRESS=s-a-0-worker-0-0.s-a-0:6002");
    assert!(!input(&set).contains(" MASTER_ADDR="));

    // Both belong to the set alone: Kueue would queue a labelled Job again, and a Job that expired would be made again.
    assert_eq!(set["metadata"]["labels"]["kueue.x-k8s.io/queue-name"], "q");
    assert_eq!(set["spec"]["ttlSecondsAfterFinished"], 3600);
    let below = set["spec"]["replicatedJobs"].to_string();
    assert!(!below.contains("queue-name") && !below.contains("ttlSeconds"));
    assert_contains(
        &sandbox.sweep(&["plan", "sweep.toml"]).success().stdout,
        "32 GPUs requested, 100% full, for 32.0 GPU-hours",
    );
}

#[test]
fn torchrun_is_told_what_the_usual_variables_say_whoever_has_set_them() {
    let told_with = |rest: &str| {
        let sandbox = sweep(&format!("resources = {{ gpu = 8, nodes = 2 }}\ngrid.n = [7]\n{rest}"));
        let set = set_of(&sandbox, &[]);
        let exports: Vec<_> = input(&set).lines().filter(|line| line.starts_with("export ")).collect();
        let show = r#"echo "$PET_NODE_RANK/$PET_NNODES $PET_MASTER_ADDR:$PET_MASTER_PORT $PET_NPROC_PER_NODE""#;
        let variables = pod(&set, 0)["containers"][0]["env"].as_array().unwrap().iter();
        let mut shell = sandbox.program("sh");
        shell.envs(variables.map(|own| (own["name"].as_str().unwrap(), own["value"].as_str().unwrap_or("referred"))));
        shell.env("sweep_slice", "0").env("JOB_COMPLETION_INDEX", "1");
        shell.args(["-c", &format!("{}\n{show}", exports.join("\n").replace("$$", "$"))]);
        sandbox.finish(shell.spawn().unwrap()).success().stdout
    };
    let told = |env: &str| told_with(&format!("env = {{ {env} }}"));
    assert_eq!(told_with("secrets.MASTER_ADDR.secret = 'team'"), "1/2 referred:29500 8\n");
    assert_eq!(told(""), "1/2 s-a-0-worker-0-0.s-a-0:29500 8\n");
    assert_eq!(told("MASTER_ADDR = 'mine', GPUS_PER_NODE = '4', NNODES = '3', NODE_RANK = '0'"), "0/3 mine:29500 4\n");
    assert_eq!(told("MASTER_ADDR = 'a $b {{ n }}', MASTER_PORT = '{{ 1000 + n }}'"), "1/2 a $b 7:1007 8\n");
    assert_eq!(told("MASTER_ADDR = 'mine', PET_MASTER_ADDR = 'its'"), "1/2 its:29500 8\n");
}

#[test]
fn a_tpu_pod_is_privileged_only_by_a_patch() {
    let sandbox = sweep("resources = { accelerator = 'v5p-128', slices = 2 }");
    assert!(!set_of(&sandbox, &[]).to_string().contains("privileged"));
    let patch = "kubernetes.patch.spec.template.spec.containers=[{name='runs',securityContext={privileged=true}}]";
    let set = set_of(&sandbox, &["--set", patch]);
    assert_eq!(pod(&set, 0)["containers"][0]["securityContext"], json!({ "privileged": true }));
}

#[test]
fn mega_nodes_are_kept_close_by_kueue_or_else_by_a_gate() {
    let sandbox = sweep("resources = { accelerator = 'h100-mega-80gb-8', nodes = 2 }");
    let means = |args: &[&str]| {
        let set = set_of(&sandbox, args);
        let annotation =
            &job(&set, 0)["template"]["metadata"]["annotations"]["kueue.x-k8s.io/podset-preferred-topology"];
        json!([pod(&set, 0)["schedulingGates"][0]["name"], annotation])
    };
    assert_eq!(means(&[]), json!(["gke.io/topology-aware-auto-s-a-0", null]));
    assert_eq!(means(&["--set", "kubernetes.queue=q"]), json!([null, "kubernetes.io/hostname"]));
    assert_eq!(means(&["--set", "jobset.topology=none"]), json!([null, null]));
}

#[test]
fn a_tpu_type_gives_the_shape_of_each_slice() {
    let sandbox = sweep("resources = { accelerator = 'v5p-128', slices = 2 }");
    let set = set_of(&sandbox, &[]);
    assert_eq!((&set["spec"]["replicatedJobs"][0]["replicas"], &job(&set, 0)["completions"]), (&json!(2), &json!(16)));
    let selector = json!({ "cloud.google.com/gke-tpu-accelerator": "tpu-v5p-slice", "cloud.google.com/gke-tpu-topology": "4x4x4" });
    assert_eq!(pod(&set, 0)["nodeSelector"], selector);
    assert_eq!(pod(&set, 0)["tolerations"], json!([{ "key": "google.com/tpu", "operator": "Exists" }]));
    assert_eq!(pod(&set, 0)["containers"][0]["resources"]["limits"], json!({ "google.com/tpu": "4" }));
    assert_eq!(
        set["metadata"]["annotations"]["alpha.jobset.sigs.k8s.io/exclusive-topology"],
        "cloud.google.com/gke-nodepool"
    );
    assert_contains(&sandbox.sweep(&["plan", "sweep.toml"]).success().stdout, "128 TPU chips requested");
    assert_contains(&sandbox.refusal(&["--target", "kubernetes"]), "`--target jobset` gives a run several nodes");
}

#[test]
fn under_pathways_the_command_runs_once_and_holds_no_chip() {
    let sandbox =
        sweep("resources = { accelerator = 'v5litepod-16', slices = 2 }\njobset.pathways.scratch = 'gs://b/tmp/'");
    let set = set_of(&sandbox, &[]);
    assert_eq!(column(&set["spec"]["replicatedJobs"], "replicas"), json!([1, 2]));
    assert_eq!(set["spec"]["successPolicy"]["targetReplicatedJobs"], json!(["pathways-head"]));
    assert_eq!(pod(&set, 0)["nodeSelector"], json!({ "cloud.google.com/gke-nodepool": "cpu-np" }));
    assert_eq!(pod(&set, 0)["containers"][0]["resources"], Value::Null);
    assert_contains(input(&set), "JAX_BACKEND_TARGET=grpc://s-a-0-pathways-head-0-0.s-a-0:29000");
    let manager = [
        "--server_port=29001",
        "--gcs_scratch_location=gs://b/tmp",
        "--node_type=resource_manager",
        "--instance_count=2",
        "--instance_type=tpuv5e:4x4",
    ];
    assert_eq!(pod(&set, 0)["initContainers"][1]["args"], json!(manager));
    assert_eq!((&job(&set, 1)["completions"], &pod(&set, 1)["hostNetwork"]), (&json!(4), &json!(true)));
    assert_eq!(pod(&set, 1)["containers"][0]["resources"]["limits"], json!({ "google.com/tpu": "4" }));
}

#[test]
fn each_run_has_its_output_path_and_its_tensorboard() {
    let sandbox =
        sweep("[jobset]\nproject = 'p'\nlocation = 'us-east5-b'\noutput_path = 'gs://b/runs'\ntensorboard = 'tb'");
    let (set, id) = (set_of(&sandbox, &[]), sandbox.plan(&[])["runs"][0]["id"].as_str().unwrap().to_owned());
    assert_contains(input(&set), &format!("SWEEP_OUTPUT_PATH=gs://b/runs/{id} EXPERIMENT_NAME=a-{id}"));
    let env = pod(&set, 0)["containers"][0]["env"].as_array().unwrap();
    assert!(env.contains(&json!({ "name": "TENSORBOARD_REGION", "value": "us-east5" })));
}

#[test]
fn a_name_starts_with_a_letter_and_leaves_room_for_the_pods() {
    let set = set_of(&sweep(""), &["--set", &format!("name='7{}'", "b".repeat(90))]);
    let name = set["metadata"]["name"].as_str().unwrap();
    assert!(name.starts_with("s7b") && name.len() <= 35, "{name}");
}

#[test]
fn what_cannot_be_honoured_is_refused() {
    for (text, message) in [
        ("node_fraction = 0.5\nresources.nodes = 2", "cannot share them"),
        ("node_fraction = 0.5\nresources.accelerator = 'v6e-4'", "cannot share them"),
        ("resources.accelerator = 'v5p-100'", "v5p- is followed by one of 8, 16, 32"),
        ("resources = { accelerator = 'v5p-128', nodes = 2 }", "has 16 nodes"),
        ("resources = { accelerator = 'v5p-128', gpu = 1 }", "has no GPUs"),
        ("resources = { accelerator = 'v4-8', slices = 2 }", "more than one node"),
        ("resources.slices = 2", "only TPUs"),
        ("max_parallel = 1\ngrid.x = [1, 2]", "cannot honour `max_parallel`"),
        ("jobset.pathways.scratch = 'gs://b'", "only TPUs"),
        ("[jobset.pathways]", "needs a `scratch`"),
        ("jobset.output_path = '/data'", "gs://BUCKET/FOLDER"),
        ("jobset.cluster = 'c'", "needs its `project`"),
        ("jobset.patch.metadata.labels.launch-id = 'other'", "sweep's own labels"),
        ("jobset.patch.metadata.annotations.'sweep-planner/runs' = ''", "sweep's own labels"),
        (
            "jobset.patch.spec.replicatedJobs = [{ name = 'worker', template.spec.template.metadata.labels = 1 }]",
            "own labels",
        ),
        ("jobset.patch.spec.successPolicy.operator = 'Any'", "when it has succeeded"),
        ("jobset.patch.spec.replicatedJobs = [{ name = 'worker', replicas = 0 }]", "what its workers run"),
    ] {
        assert_contains(&sweep(text).refusal(&[]), message);
    }
}

#[test]
fn a_gke_cluster_that_the_kubeconfig_lacks_gets_its_gcloud_command() {
    let sandbox = sweep("jobset = { cluster = 'big', project = 'lab-1', location = 'us-east5' }");
    let command = "gcloud container clusters get-credentials big --location us-east5 --project lab-1";
    sandbox.sweep(&["apply", "sweep.toml"]).exits(1).says("there is no kubeconfig").says(command);
    sandbox.write("../home/kubeconfig", "apiVersion: v1\nkind: Config\n");
    sandbox.sweep(&["apply", "sweep.toml"]).exits(1).says("no context `gke_lab-1_us-east5_big`").says(command);
}
