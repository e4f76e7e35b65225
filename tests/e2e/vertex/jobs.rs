//! What a sweep file makes of a job, and what is refused at `plan`.

use serde_json::{Value, json};

use super::fake::rules;
use super::on_vertex;
use crate::support::{REPOSITORY, assert_contains};

/// The jobs of a dry run, each of which the service would take.
#[track_caller]
fn jobs(file: &str, rest: &str) -> Value {
    let (fake, sandbox) = on_vertex("true", rest);
    let jobs = sandbox.sweep(&["apply", file, "--dry-run", "-o", "json"]).success().json();
    jobs.as_array().unwrap().iter().for_each(|job| rules::job(job).unwrap());
    assert!(fake.state().calls.is_empty());
    jobs
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn the_smallest_machine_that_holds_the_resources_is_chosen() {
    for (settings, machine) in [
        ("resources = { cpu = 0.5 }", "n1-standard-4"),
        ("resources = { cpu = 4, memory = '20G' }", "n1-highmem-4"),
        ("resources = { gpu = 2, cpu = 32 }", "n1-standard-32"),
        ("resources = { accelerator = 'nvidia-l4', cpu = 10 }", "g2-standard-12"),
        ("resources = { accelerator = 'nvidia-tesla-a100', gpu = 3 }", "a2-highgpu-4g"),
        ("resources = { accelerator = 'NVIDIA-A100-SXM4-80GB' }", "a2-ultragpu-1g"),
        ("resources = { accelerator = 'nvidia-h100-mega-80gb', gpu = 8 }", "a3-megagpu-8g"),
        ("resources = { accelerator = 'h100', gpu = 8, shrink = true }\nnode_fraction = 0.25", "a3-highgpu-2g"),
        ("resources = { accelerator = 'h100' }\nvertex.accelerator = 'NVIDIA_L4'", "g2-standard-4"),
        ("resources.gpu = 2\nvertex.machine_type = 'a2-highgpu-2g'", "a2-highgpu-2g"),
        ("vertex.machine_type = 'e2-standard-8'", "e2-standard-8"),
    ] {
        assert_eq!(
            jobs("sweep.toml", settings)[0]["jobSpec"]["workerPoolSpecs"][0]["machineSpec"]["machineType"],
            machine,
            "{settings}"
        );
    }
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn every_setting_reaches_the_job() {
    let rest = "timeout = '5d'\nretries = 1\noutput = '/mnt/nfs/data/t'\nlabels = { team = 'vision', 'a.b/c' = 'd' }\n\
        [vertex]\nlabels.grant = '42'\nservice_account = 'a@b.com'\nspot = true\nweb_access = true\ndisk_gb = 500\n\
        network = 'projects/1/global/networks/n'\nnfs = { server = '10.0.0.2', path = '/share', name = 'data' }";
    let mut job = jobs("sweep.toml", rest)[0].take();
    assert_eq!((&job["labels"]["team"], &job["labels"]["grant"]), (&json!("vision"), &json!("42")));
    job["jobSpec"]["workerPoolSpecs"][0]["containerSpec"].take();
    let expected = json!({
        // Two attempts with their grace, and six hours to prepare.
        "scheduling": { "timeout": "885660s", "strategy": "SPOT" },
        "serviceAccount": "a@b.com",
        "network": "projects/1/global/networks/n",
        "enableWebAccess": true,
        "workerPoolSpecs": [{
            "machineSpec": { "machineType": "n1-standard-4" },
            "replicaCount": "1",
            "diskSpec": { "bootDiskSizeGb": 500 },
            "nfsMounts": [{ "server": "10.0.0.2", "path": "/share", "mountPoint": "data" }],
            "containerSpec": null,
        }],
    });
    assert_eq!(job["jobSpec"], expected);
    assert_eq!(jobs(&format!("{REPOSITORY}/sweeps/vertex.toml"), "").as_array().unwrap().len(), 6);
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn the_fake_refuses_what_google_would() {
    let job = jobs("sweep.toml", "")[0].to_string();
    for (from, to, why) in [
        ("\"replicaCount\":\"1\"", "\"replicaCount\":1", "must be of the type string"),
        ("\"scheduling\"", "\"schedule\"", "has no field schedule"),
        ("\"imageUri\":\"example/image\"", "\"imageUri\":\"\"", "is required"),
        ("\"managed-by\"", "\"a.b/managed-by\"", "bad label"),
        ("n1-standard-4", "a2-highgpu-1g", "there is no machine"),
    ] {
        assert_contains(&rules::job(&serde_json::from_str(&job.replace(from, to)).unwrap()).unwrap_err(), why);
    }
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn what_cannot_be_honoured_is_told_at_plan() {
    for (settings, code, said) in [
        ("secrets.KEY.env = 'KEY'", 1, "Secret Manager"),
        ("mounts = [{ pvc = 'a', path = '/a' }]", 1, "/gcs/"),
        ("output = 'gs://bucket/t'", 1, "write \"/gcs/bucket/t\""),
        ("output = '/mnt/nfs/data'", 1, "would vanish with its job"),
        ("max_parallel = 1\ngrid.x = [0, 1]", 1, "whatever `max_parallel` says"),
        ("vertex.region = 'us-central1/x'", 1, "is not a region"),
        ("vertex.labels.Team = 'a'", 1, "is not a label name"),
        ("vertex.labels.team = 'A'", 1, "is not a label value"),
        ("vertex.labels.launch-id = 'a'", 1, "sweep sets `launch-id` itself"),
        ("vertex.nfs = { server = 'a', path = '/a', name = 'a' }", 1, "set `vertex.network`"),
        ("vertex.machine_type = 'a2-highgpu-1g'", 1, "is not offered with no GPU"),
        ("resources = { accelerator = 'v6e-4' }", 1, "has no TPUs"),
        ("resources = { accelerator = 'v100' }", 1, "knows no machine"),
        ("resources = { accelerator = 't4', gpu = 8 }", 1, "no machine of Vertex AI has 8"),
        ("resources = { accelerator = 'a100', memory = '200G' }", 1, "asks for more than a2-highgpu-1g"),
        ("resources.cpu = 9\nvertex.machine_type = 'e2-standard-8'", 1, "more than e2-standard-8 has: 8 CPUs"),
        (
            "resources.memory = '1T'\nvertex.machine_type = 'e2-standard-8'",
            0,
            "cannot tell whether e2-standard-8 holds",
        ),
        ("resources = { accelerator = 'a100', gpu = 3 }", 0, "pays for, a2-highgpu-4g"),
        ("resources = { gpu = 1, shm = '1G' }", 0, "does not use `resources.shm`"),
        ("labels.'a.b/c' = 'd'", 0, "cannot have `a.b/c`"),
        ("timeout = '2h'\nvertex.timeout = '1h'", 0, "may be stopped before"),
    ] {
        on_vertex("true", settings).1.sweep(&["plan", "sweep.toml"]).exits(code).says(said);
    }
}
