//! What `apply --dry-run` renders for Kubernetes, with no cluster.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, column};

const HEAD: &str = "command = ['train']\nimage = 'me/train:1'\n";

fn sweep(text: &str) -> Sandbox {
    Sandbox::with(&format!("{HEAD}{text}"))
}

#[track_caller]
fn objects(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    let command = ["apply", "sweep.toml", "--dry-run", "--launch-id", "12345", "-o", "json"];
    sandbox.sweep(&[&command, args].concat()).success().json()["items"].as_array().unwrap().clone()
}

fn jobs(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    objects(sandbox, args).into_iter().filter(|object| object["kind"] == "Job").collect()
}

fn pod(job: &Value) -> &Value {
    &job["spec"]["template"]["spec"]
}

#[test]
fn a_job_with_every_setting() {
    let sandbox = sweep(
        r#"node_fraction = 0.5
timeout = "1d12h"
retries = 2
grace = "1m"
output = "/data/runs"
mounts = [{ pvc = "data", path = "/data" }, { pvc = "data", path = "/ro", read_only = true }]
base.s = "a$b"
grid.x = [2.0, 1e-5]
env = { P = "$$", OWN = "{{ run.name }}" }
labels = { v = 5, ok = "no", version = 1.10, "example.com/by" = "{{ user }}" }
annotations.note = "yes"
resources = { accelerator = "A100", cpu = 4, memory = "20G" }

[kubernetes]
namespace = "lab"
queue = "team"
queue_priority = "low"
priority = "high"
service_account = "trainer"
node_selector = { spot = true }
accelerator_label = "cloud.google.com/gke-accelerator"
tolerations = [{ key = "gpu", operator = "Exists" }]
image_pull_secrets = ["registry"]
scheduler = "volcano"
ttl = "7d"
"#,
    );
    let yaml = sandbox
        .sweep(&["apply", "sweep.toml", "--dry-run", "--launch-id", "12345"])
        .success()
        .says("the whole plan")
        .stdout;
    let filters = [
        (r"(?s)(- -c\n +- )\|-\n.*?(\n +- sweep\n)", "$1[the runner]$2"),
        (r"(recipe: )\S+", "$1[packed]"),
        (r"(?s)sweep_claim_folder\(\).*?hook ended \S+", "[the part for output]"),
    ];
    insta::with_settings!({ filters => filters }, { insta::assert_snapshot!(yaml) });
}

#[test]
fn an_indexed_job_is_the_default_only_where_it_is_needed() {
    let layout = |text: &str| {
        let jobs = jobs(&sweep(text), &[]);
        (jobs.len(), json!([jobs[0]["spec"]["completions"], jobs[0]["spec"]["parallelism"]]))
    };
    assert_eq!(layout("grid.n = 'range(5)'\nmax_parallel = 5"), (5, json!([null, null])));
    assert_eq!(layout("grid.n = 'range(5)'\nmax_parallel = 2"), (1, json!([5, 2])));
    assert_eq!(layout("grid.n = 'range(1001)'"), (1, json!([1001, 1001])));
    assert_eq!(layout("grid.n = 'range(1001)'\nkubernetes.queue = 'q'"), (1001, json!([null, null])));
    assert_eq!(layout("grid.n = 'range(2)'\nkubernetes.layout = 'indexed'"), (1, json!([2, 2])));
}

#[test]
fn under_a_queue_an_indexed_job_runs_one_container_at_a_time() {
    let jobs = jobs(&sweep("grid.n = 'range(5)'\nmax_parallel = 3\nkubernetes.queue = 'q'"), &[]);
    let specs = column(&jobs.into(), "spec");
    assert_eq!([column(&specs, "completions"), column(&specs, "parallelism")], [json!([2, 2, 1]), json!([1, 1, 1])]);
    assert_eq!(specs[0]["backoffLimitPerIndex"], 10);
    assert_eq!(
        column(&specs[0]["podFailurePolicy"]["rules"], "action"),
        json!(["Count", "Count", "Count", "FailIndex", "FailIndex"])
    );
}

#[test]
fn a_deleted_pod_is_replaced_whichever_container_it_was_in_unless_it_has_a_deadline() {
    let counted = |patch: &str| {
        let job = jobs(&sweep(&format!("kubernetes.patch.spec.template.spec = {patch}")), &[]).remove(0);
        let rules = job["spec"]["podFailurePolicy"]["rules"].as_array().unwrap().iter();
        let counted = rules.filter(|rule| rule["action"] == "Count");
        counted.filter_map(|rule| rule["onExitCodes"].get("containerName").cloned()).collect::<Value>()
    };
    let inits = "[{ name = 'data', image = 'i' }, { name = 'sidecar', image = 'i', restartPolicy = 'Always' }]";
    assert_eq!(counted(&format!("{{ initContainers = {inits} }}")), json!(["runs", "data"]));
    assert_eq!(counted("{ activeDeadlineSeconds = 60 }"), json!([]));
}

#[test]
fn a_pod_tolerates_the_taint_of_the_gpus_that_it_asks_for() {
    let keys = |text: &str| match &pod(&jobs(&sweep(text), &[])[0])["tolerations"] {
        Value::Null => json!([]),
        tolerations => column(tolerations, "key"),
    };
    let (gpu, slice) = ("nvidia.com/gpu", "nvidia.com/mig-1g.5gb");
    assert_eq!(keys(""), json!([]));
    assert_eq!(keys("resources.gpu = 1\ntarget = 'runai'\nrunai.gpu_fraction = 0.5"), json!([gpu]));
    assert_eq!(keys(&format!("resources.gpu = 1\nkubernetes.gpu_resource = '{slice}'")), json!([slice, gpu]));
    assert_eq!(keys("resources.gpu = 1\nkubernetes.gpu_resource = 'amd.com/gpu'"), json!(["amd.com/gpu"]));
    assert_eq!(keys("resources.gpu = 1\nkubernetes.tolerations = [{ key = 'nvidia.com/gpu' }]"), json!([gpu]));
}

#[test]
fn a_disk_is_asked_of_each_target_that_can_give_one() {
    let sandbox = sweep("resources.disk = '2Gi'");
    let dry_run = |args: &[&str]| sandbox.sweep(&[&["apply", "sweep.toml", "--dry-run"], args].concat()).success();
    assert_contains(&dry_run(&[]).stdout, "ephemeral-storage: 2Gi");
    assert_contains(&dry_run(&["--target=slurm"]).stdout, "--tmp=2048M");
    let vertex = dry_run(&["--target=vertex", "-n", "lab"]).stdout.replace('"', "");
    assert_contains(&vertex, "bootDiskSizeGb: 103");
}

#[test]
fn a_key_that_does_nothing_is_named() {
    for (text, key) in [
        ("target = 'docker'\nresources.disk = '1G'", "resources.disk"),
        ("target = 'slurm'\nresources.memory_limit = '1G'", "resources.memory_limit"),
        ("container.host_ipc = true\nresources.shm = '1G'", "resources.shm"),
        ("target = 'jobset'\njobset.topology = 'gate'", "jobset.topology"),
        ("target = 'runai'\nrunai.preemptible = true", "runai.preemptible"),
        ("target = 'runai'\nrunai.service_type = 'NodePort'", "runai.service_type"),
    ] {
        sweep(text).sweep(&["plan", "sweep.toml"]).success().says(&format!("`{key}` does nothing"));
    }
}

#[test]
fn a_max_parallel_that_cannot_be_kept_is_refused_at_plan() {
    let separate = sweep("grid.n = 'range(3)'\nmax_parallel = 2\nkubernetes.layout = 'jobs'");
    assert_contains(&separate.refusal(&[]), "cannot share a `max_parallel`");
    let shapes = sweep("max_parallel = 1\n[[overrides]]\n[[overrides]]\nset.big = true\nresources.gpu = 2");
    assert_contains(&shapes.refusal(&[]), "raise `max_parallel` to 2");
}

#[test]
fn a_part_filled_container_shrinks_to_the_devices_that_it_uses() {
    let sandbox = sweep(
        "node_fraction = '1/8'\ngrid.n = 'range(11)'\nresources = { gpu = 8, cpu = 64, memory = '512Gi', shrink = true }",
    );
    let limits = |args| {
        jobs(&sandbox, args)
            .iter()
            .map(|job| pod(job)["containers"][0]["resources"]["limits"].clone())
            .collect::<Vec<_>>()
    };
    let (whole, part) = (
        json!({ "cpu": "64", "memory": "512Gi", "nvidia.com/gpu": "8" }),
        json!({ "cpu": "24", "memory": "192Gi", "nvidia.com/gpu": "3" }),
    );
    assert_eq!(limits(&[]), [whole.clone(), part.clone()]);
    assert_eq!(limits(&["--set=kubernetes.layout=indexed"]), [whole.clone(), part.clone()]);
    assert_eq!(limits(&["--set=max_parallel=1"]), std::slice::from_ref(&whole));
    assert_eq!(sandbox.plan(&["--set=max_parallel=1"])["gpus"], 8);
    sandbox
        .sweep(&["plan", "sweep.toml", "--set=max_parallel=1", "--set=refill=false"])
        .success()
        .says("`shrink` is off");
    assert_eq!(sandbox.plan(&["--set=max_parallel=1", "--set=refill=false"])["gpus"], 16);
}

#[test]
fn long_names_stay_valid_and_distinct() {
    let name = |name: String| {
        jobs(&sweep(&format!("name = '{name}'")), &[])[0]["metadata"]["name"].as_str().unwrap().to_owned()
    };
    let (one, other) = (name("x".repeat(80) + "a"), name("x".repeat(80) + "b"));
    assert!(one != other && one.len() <= 63 && one.starts_with("xxxx") && one.ends_with("-12345-0"), "{one} {other}");
}

const OWN_TEMPLATE: &str = r#"apiVersion: batch/v1
kind: Job
metadata:
  name: ignored
  labels: {launch-id: stolen, count: {{ vars.count }}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: {{ container.image }}
          command: {{ container.command }}
          args: {{ container.args }}
          workingDir: /home/{{ user }}/{{ launch.id }}
          env:
            {% for variable in container.env if variable.name != 'MODE' %}
            - {{ variable }}
            {% endfor %}
            - {name: WORD, value: {{ vars.word }}}
            - {name: QUOTED, value: "{{ vars.count }}"}
            - {name: ID, value: {{ launch.id }}}
            - {name: CONFIG, value: {{ runs[0].config.s }}}
            - {name: EXPANDED, value: $(WORD)}
"#;

#[test]
fn a_template_of_ones_own_keeps_values_and_cannot_lose_the_labels() {
    let sandbox = sweep(
        "kubernetes.template = 'job.yaml.j2'\nlabels.ok = 'no'\nbase.s = '$(WORD)'\nvars = { count = 3, word = \"no\\nhostPID: true\" }",
    );
    sandbox.write("job.yaml.j2", OWN_TEMPLATE);
    let job = &jobs(&sandbox, &[])[0];
    assert_eq!(job["metadata"]["name"], "sweep-12345-0");
    for labels in [&job["metadata"]["labels"], &job["spec"]["template"]["metadata"]["labels"]] {
        assert_eq!(
            json!([labels["launch-id"], labels["app.kubernetes.io/managed-by"], labels["ok"]]),
            json!(["12345", "sweep", "no"])
        );
    }
    assert_eq!(job["metadata"]["labels"]["count"], "3");
    let container = &pod(job)["containers"][0];
    assert_eq!(container["workingDir"], "/home/ada/12345");
    assert_eq!(
        column(&container["env"], "value"),
        json!(["12345", "sweep", "no\nhostPID: true", "3", "12345", "$$(WORD)", "$(WORD)"])
    );
    let actions = column(&job["spec"]["podFailurePolicy"]["rules"], "action");
    assert_eq!(
        actions,
        json!(["Count", "Count", "FailJob", "FailJob"]),
        "without rules, it would repeat finished runs"
    );
}

#[test]
fn a_template_can_extend_the_built_in_blocks() {
    let sandbox = sweep("kubernetes.template = 'mine.j2'\nvars.ipc = true");
    sandbox.write(
        "mine.j2",
        "{% extends 'job.yaml.j2' %}\n{% block pod_spec %}\n{{ super() }}\n      hostIPC: {{ vars.ipc }}\n{% endblock %}\n\
         {% block env %}\n{{ super() }}\n            - {name: EXTRA, value: x}\n{% endblock %}",
    );
    let job = &jobs(&sandbox, &[])[0];
    assert_eq!(json!([pod(job)["hostIPC"], pod(job)["restartPolicy"]]), json!([true, "Never"]));
    assert_eq!(column(&pod(job)["containers"][0]["env"], "name"), json!(["SWEEP_LAUNCH_ID", "SWEEP_NAME", "EXTRA"]));
}

#[test]
fn a_patch_merges_tables_and_named_items() {
    let sandbox = sweep(
        "env.A = '1'\n[kubernetes.patch.spec.template.spec]\nhostIPC = true\ncontainers = [\
         { name = 'runs', env = [{ name = 'A', value = '2' }, { name = 'B', value = '$(A)-{{ launch.id }}' }] }, { name = 'side', image = 'x' }]",
    );
    let job = &jobs(&sandbox, &[])[0];
    assert_eq!(column(&pod(job)["containers"], "image"), json!(["me/train:1", "x"]));
    assert_eq!(column(&pod(job)["containers"][0]["env"], "value"), json!(["12345", "sweep", "2", "$(A)-12345"]));
}

#[test]
fn a_job_that_could_succeed_without_doing_its_runs_is_refused_at_plan() {
    for (patch, expected) in [
        ("template.spec.containers = [{ name = 'runs', command = ['true'] }]", "does not start the runs"),
        ("template.spec.containers = [{ name = 'main', tty = true }]", "by its name, \"runs\""),
        ("completions = 0", "would not run each container once"),
        ("parallelism = 2", "would not run each container once"),
        ("template.spec.restartPolicy = 'OnFailure'", "would restart finished runs"),
    ] {
        assert_contains(&sweep(&format!("kubernetes.patch.spec.{patch}")).refusal(&[]), expected);
    }
}

#[test]
fn a_template_that_drops_what_the_runs_need_is_refused_at_plan() {
    let sandbox =
        sweep("kubernetes.template = 'mine.j2'\nenv.MODE = 'fast'\nvars = { count = 1, word = 'w' }\nbase.s = 1");
    sandbox.write("mine.j2", OWN_TEMPLATE);
    assert_contains(&sandbox.refusal(&[]), "lacks the variable MODE");
    sandbox.write("mine.j2", "{% extends 'job.yaml.j2' %}{% block volume_mounts %}{% endblock %}");
    assert_contains(&sandbox.refusal(&["--set=code.from=snapshot"]), "lacks the volume at /etc/sweep");
}

#[test]
fn mistakes_in_a_template_are_shown_at_their_line() {
    let sandbox = sweep("kubernetes.template = 'mine.j2'");
    let refusal = |template: &str| sandbox.write("mine.j2", template).refusal(&[]);
    insta::assert_snapshot!(
        [
            refusal(
                "{% extends 'job.yaml.j2' %}\n{% block pod_spec %}\n      hostname: {{ vars.nope }}\n{% endblock %}"
            ),
            refusal("kind: Job\n{% for %}"),
            refusal("kind: {{ user }}\n  spec: ["),
        ]
        .concat()
    );
}

#[test]
fn what_a_job_cannot_hold_is_refused_at_plan() {
    let sandbox = sweep(&format!("node_fraction = 0.01\ngrid.n = 'range(100)'\nbase.s = '{}'", "x".repeat(20_000)));
    assert_contains(&sandbox.refusal(&[]), "kubernetes.layout = \"indexed\"");
    assert_eq!(objects(&sandbox, &["--set=kubernetes.layout=indexed"]).len(), 3);
    assert_contains(&sweep(&format!("base.s = '{}'", "x".repeat(200_000))).refusal(&[]), "json");
    assert_contains(&sweep("output = '/data'").refusal(&[]), "lies on no volume");
}

#[test]
fn no_argument_of_the_container_is_too_long() {
    let job = &jobs(&sweep(&format!("args = 'json'\nbase.s = '{}'", "é$".repeat(100_000))), &[])[0];
    let args = pod(job)["containers"][0]["args"]
        .as_array()
        .unwrap()
        .iter()
        .map(|arg| arg.as_str().unwrap().replace("$$", "$"));
    assert!(args.clone().all(|arg| arg.len() <= 131_071));
    assert_contains(&args.collect::<String>(), &"é$".repeat(100_000));
}

#[test]
fn without_an_image_plan_warns_and_apply_refuses() {
    let sandbox = Sandbox::with("command = ['train']");
    sandbox.sweep(&["plan"]).success().says("warning: a launch on Kubernetes needs an `image`");
    assert_eq!(sandbox.sweep(&["apply", "--dry-run"]).exits(1).says("--target local").stdout, "");
}

#[test]
fn a_filter_on_captured_text_sees_the_values() {
    let sandbox = sweep("kubernetes.template = 'mine.j2'\nvars.host = 'Node_1'");
    sandbox.write(
        "mine.j2",
        "{% extends 'job.yaml.j2' %}\n{% block pod_spec %}\n{{ super() }}\n{% set h %}{{ vars.host }}-x{% endset %}\n\
         \x20     seen: [{{ h }}, {{ h | slug }}, {{ h | upper }}, {{ h | replace('Node', 'z') }}, {{ h | length }}, {{ h | tojson }}, {{ h ~ '!' }}]\n{% endblock %}",
    );
    assert_eq!(
        pod(&jobs(&sandbox, &[])[0])["seen"],
        json!(["Node_1-x", "node-1-x", "NODE_1-X", "z_1-x", 8, "Node_1-x", "Node_1-x!"])
    );
}

#[test]
fn no_setting_is_dropped_in_silence() {
    let sandbox = sweep("kubernetes.template = 'mine.j2'\nvars = { count = 1, word = 'w' }\nbase.s = 1");
    sandbox.write("mine.j2", OWN_TEMPLATE);
    for (setting, expected) in [
        ("resources.gpu=8", "lacks the resource nvidia.com/gpu"),
        ("kubernetes.node_selector.a=b", "nodeSelector"),
        ("kubernetes.service_account=sa", "serviceAccountName"),
        ("kubernetes.ttl=1d", "ttlSecondsAfterFinished"),
        ("kubernetes.patch.metadata.namespace=other", "set `kubernetes.namespace` instead"),
    ] {
        assert_contains(&sandbox.refusal(&["--set", setting]), expected);
    }
    sweep("kubernetes.ttl = 0").sweep(&["plan"]).success().says("so short a `ttl`");
}

#[test]
fn a_pod_mounts_one_shard_unless_it_runs_alone_and_max_parallel_still_holds() {
    // Each run has 100 kB that do not compress, so a shard holds about ten of them.
    let mut random = fastrand::Rng::with_seed(0);
    let values: Vec<String> = (0..30).map(|_| (0..100_000).map(|_| random.alphanumeric()).collect()).collect();
    let sandbox = Sandbox::with(&format!(
        "command = 'true'\nimage = 'x'\nrefill = false\nkubernetes.layout = 'indexed'\ngrid.s = {values:?}"
    ));
    for slots in [30, 7, 1] {
        let flags = ["apply", "sweep.toml", "--dry-run", "-o", "json", "--set", &format!("max_parallel={slots}")];
        let objects = sandbox.sweep(&flags).success().json()["items"].as_array().unwrap().clone();
        let jobs: Vec<_> = objects.iter().filter(|object| object["kind"] == "Job").collect();
        let sum = |field: &str| jobs.iter().map(|job| job["spec"][field].as_u64().unwrap()).sum::<u64>();
        assert_eq!((sum("completions"), sum("parallelism")), (30, slots));
        for job in &jobs {
            let shards = job["spec"]["template"]["spec"]["volumes"].to_string().matches(r#""key":"plan-"#).count();
            assert_eq!(shards == 1, slots > 1, "{shards}");
            let [work, share] = ["completions", "parallelism"].map(|field| job["spec"][field].as_u64().unwrap());
            assert!(work <= share * 30_u64.div_ceil(slots));
        }
    }
}
