//! What the runner measures of a run. `nvidia-smi` is a script here.

use serde_json::{Value, json};

use crate::scripted::ID;
use crate::shell::{Shell, require};
use crate::support::{assert_contains, eventually};

pub fn usage_is_measured_or_left_unknown(shell: Shell) {
    let program = "import os, time\nheld = b'x' * (200 << 20)\nwhile time.process_time() < 0.5: pass\n\
                   open('p', 'w').write(str(os.getpid())); os.rename('p', 'pid')\n\
                   while os.path.exists('run.sh') and not os.path.exists('go'): time.sleep(0.05)";
    let script = format!("PATH=$OWN_PATH '{}' -c \"{program}\"; sleep 1", require("python3").display());
    let sandbox = shell.sweep(&script, "resources = { gpu = 1, cpu = 64, memory = '64Gi' }");
    let sandbox = sandbox.env("CUDA_VISIBLE_DEVICES", "0").env("OWN_PATH", std::env::var_os("PATH").unwrap());
    let smi = "case $1 in --query-gpu*) echo '0, GPU-a, 30000, 80000' ;; *) [ ! -e pid ] || { echo \"$(cat pid), 20000\"; echo >>samples; } ;; esac";
    Shell::add_tool(&sandbox, "nvidia-smi", smi);
    sandbox.start().await_note("pid");
    let is_sampled = shell.has_awk() && shell.finds_strays();
    eventually("it has been sampled", || !is_sampled || (sandbox.has("samples") && sandbox.read("samples").len() > 1));
    sandbox.write("go", "").sweep(&["wait", ID]).success();

    let status = sandbox.sweep(&["status", ID, "-o", "json"]).success().json();
    let usage = &status["runs"][0]["usage"];
    assert_eq!(usage, &sandbox.sweep(&["results", ID, "-o", "json"]).success().json()[0]["usage"]);
    assert!((0.45..10.0).contains(&usage["cpu_seconds"].as_f64().unwrap()), "{usage}");
    let hours = ["used", "held"].map(|which| status["gpu_hours"][which].as_f64().unwrap());
    assert!(hours[0] <= hours[1], "{hours:?}");
    if !is_sampled {
        let unknown = [&usage["peak_memory"], &usage["peak_gpu_memory"], &status["suggested_node_fraction"]];
        return assert_eq!(unknown, [&Value::Null; 3]);
    }
    assert!((200 << 20..260 << 20).contains(&usage["peak_memory"].as_u64().unwrap()), "{usage}");
    assert_eq!(
        (&usage["peak_gpu_memory"], &status["suggested_node_fraction"]),
        (&json!(20_000_u64 << 20), &json!("1/3"))
    );
    assert_contains(&sandbox.sweep(&["status", ID]).stdout, "node_fraction = \"1/3\"");
    sandbox.sweep(&["results", ID]).success().says("node_fraction = \"1/3\"").says("GPU-hours");
}
