//! What the slurm target renders and refuses, with no cluster.

use serde_json::Value;

use crate::support::{Sandbox, assert_contains};

fn sweep(text: &str) -> Sandbox {
    Sandbox::with(&format!("name = 's'\ntarget = 'slurm'\ncommand = ['train']\n{text}"))
}

#[track_caller]
fn arrays(text: &str) -> Vec<Value> {
    let shown = sweep(text).sweep(&["apply", "sweep.toml", "--dry-run", "--launch-id", "a", "-o", "json"]).success();
    shown.json().as_array().unwrap().clone()
}

/// Returns an array's options after the five that every array has.
fn request(array: &Value) -> String {
    let words: Vec<_> = array["sbatch"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    words[6..words.len() - 1].join(" ")
}

#[test]
fn resources_and_settings_become_sbatchs_options_and_the_users_own_replace_ours() {
    let found = arrays(
        "output = '/scratch/runs'\ngrace = '2m'
        resources = { gpu = 2, accelerator = 'a100', cpu = 2.5, memory = '2Gi' }
        slurm = { partition = 'a,b', time = '36h', options = { gres = 'tmp:10G', exclusive = true, nice = 5, spread-job = false } }",
    );
    assert_eq!(
        request(&found[0]),
        "--nodes=1 --ntasks-per-node=1 --cpus-per-task=3 --mem=2048M --gres=gpu:a100:2,tmp:10G --partition=a,b \
         --time=1-12:00:00 --signal=B:USR1@130 --requeue --exclusive --nice=5"
    );
    let found = arrays(
        "resources = { gpu = 1, memory = '2Gi' }\nslurm.options = { gres = 'shard:2', mem-per-cpu = '1G', requeue = false }",
    );
    assert_eq!(request(&found[0]), "--nodes=1 --ntasks-per-node=1 --gres=shard:2 --mem-per-cpu=1G --no-requeue");
}

#[test]
fn containers_share_an_array_if_they_ask_for_the_same() {
    let found = arrays(
        "max_parallel = 3\n[[overrides]]\ngrid.x = 'range(4)'\n[[overrides]]\ngrid.x = [4, 5]\nsetup = 'other'
        [[overrides]]\ngrid.x = [6, 7]\nresources.gpu = 1",
    );
    let sizes: Vec<_> = found.iter().map(|array| array["sbatch"][2].as_str().unwrap()).collect();
    assert_eq!(sizes, ["--array=0-5%2", "--array=0-1%1"]);
    assert_eq!(found[1]["runs"][1]["argv"], serde_json::json!(["train", "--x=7"]));
}

#[test]
fn pyxis_gets_the_image_and_every_folder_that_the_runner_needs() {
    let found = arrays(
        "image = 'nvcr.io/nvidia/pytorch:24.01'\noutput = '/scratch/runs'\nslurm = { container = 'pyxis', folder = '/f' }
        mounts = [{ host_path = '/sets', path = '/data', read_only = true }]",
    );
    assert_contains(
        found[0]["script"].as_str().unwrap(),
        "'--container-image=nvcr.io#nvidia/pytorch:24.01' --container-mounts=/sets:/data:ro,/f/a:/f/a,/scratch/runs:/scratch/runs \
         --container-writable /bin/sh /f/a/round-0/runner.sh",
    );
}

#[test]
fn what_slurm_cannot_honour_is_refused_by_plan() {
    for (text, message) in [
        ("slurm.time = 'soon'", "not a time limit"),
        ("slurm.time = 1\noutput = '/runs'\ngrace = '50s'", "60 seconds before the time limit of 00:01:00"),
        ("slurm.host = 'login'\noutput = 'runs'", "`output` must be a whole path"),
        ("slurm.host = '-oProxyCommand=true'", "is not a host"),
        ("slurm.folder = '/a/%j'", "is not a folder"),
        ("slurm.options.job = 'x'", "`job` cannot be set"),
        ("slurm.options.comment = \"a\\nb\"", "is not one line"),
        ("slurm.options.comment = true", "takes a value"),
        ("slurm.options.gpus = 2", "asks for 2 GPUs, but the runs are planned for 0"),
        ("resources.gpu = 1\nslurm.options.gres = 'tmp:5,gpu:a100:2'", "asks for 2 GPUs"),
        ("resources = { gpu = 2, nodes = 2 }\nslurm.options.gpus = 2", "planned for 4"),
        ("slurm.container = 'apptainer'", "needs an `image`"),
        ("mounts = [{ host_path = '/a', path = '/b' }]", "nothing can be mounted at /b"),
        ("resources.accelerator = 'v5p-8'", "has no TPUs"),
        ("max_failures = 1\nsteer.image = 'a/b:1'", "steer.job = true"),
    ] {
        sweep(text).sweep(&["plan", "sweep.toml"]).exits(1).says(message);
    }
}
