//! The runner finds final values by itself, and reads every line as the client does.

use serde_json::{Value, json};

use crate::scripted::ID;
use crate::shell::Shell;
use crate::support::{Sandbox, column};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;
const NAMES: [&str; 5] = ["loss", "val.loss", "train/loss", "top 1", "$(it's*)"];

/// What a run prints, and the values that this gives to one of `NAMES`. The other names get none.
const CASES: &[(&str, &str, &[f64])] = &[
    ("loss=0.5\nloss: 0.25\nloss = 3\nINFO:root:loss=4", "loss", &[0.5, 0.25, 3.0, 4.0]),
    ("val_loss=0.2 loss=nan", "loss", &[NAN]),
    ("val_loss=1 loss_total=2 myloss=3 --loss=4 a/loss=5 b.loss=6 Loss=7 Δloss=8 loss==10", "loss", &[]),
    (
        "loss=1e-3, x\nloss=-2.5E+08;\nloss=+.5\nloss=5.\n(loss=007)\nit ends with loss: 0.75.",
        "loss",
        &[1e-3, -2.5e8, 0.5, 5.0, 7.0, 0.75],
    ),
    ("loss=9e-09\nloss=1e-10\nloss=0.000000002\nloss=10e-10", "loss", &[9e-9, 1e-10, 2e-9, 1e-9]),
    ("loss=-1\nloss=-10\nloss=-0.0\nloss=-9.5\nloss=-0.1", "loss", &[-1.0, -10.0, -0.0, -9.5, -0.1]),
    (
        "loss=0.30000000000000004\nloss=0.3\nloss=0.3000000000000001\nloss=0.30000000000000004",
        "loss",
        &[0.1 + 0.2, 0.3, 0.3000000000000001, 0.1 + 0.2],
    ),
    ("loss=NaN\nloss=2\nloss=-nan\nloss=1\nloss=3\nloss=nan", "loss", &[NAN, 2.0, NAN, 1.0, 3.0, NAN]),
    ("loss=inf\nloss=-Infinity\nloss=1e308", "loss", &[INF, -INF, 1e308]),
    (
        "loss=340282346638528859811704183484516925440.000000\nloss=-0.000000000000000000000000125",
        "loss",
        &[3.4028234663852886e38, -1.25e-25],
    ),
    ("loss=0.5it/s loss=1.2k loss=0x1F loss=1.2.3 loss=1,234 loss=45/50 loss=12:30 loss=1_000", "loss", &[]),
    (
        "loss= loss=- loss=. loss=e5 loss=1e loss=1e+-5 loss=1e99999 loss=--1 loss=info loss=None loss=−1 loss:",
        "loss",
        &[],
    ),
    ("loss=93.5% loss=0.5±0.1 loss=1.5,2.5 loss=7: saved", "loss", &[93.5, 0.5, 1.5, 7.0]),
    ("\x1b[1;32mloss\x1b[0m=\x1b[36m0.\x1b[1m5\x1b[0m\n\x1b[2K\x1b[31mloss: 2\x1b[m\x1b", "loss", &[0.5, 2.0]),
    (
        " 10%|█ | 1/10 [00:01<00:09, 1.2it/s, loss=0.9]\r 20%|██| 2/10 [00:02<00:08, loss=0.8, lr=1e-3]\r\n",
        "loss",
        &[0.9, 0.8],
    ),
    ("5/5 [=====] - 1s 2ms/step - loss: 0.25 - val_loss: 0.5\n|\tloss:\t1\t|", "loss", &[0.25, 1.0]),
    (
        r#"{"step":1,"loss":2,"val_loss":3,"val loss":4} {"loss": NaN} {"loss": null} {"loss": [5]}"#,
        "loss",
        &[2.0, NAN],
    ),
    (
        "{'loss': 0.5, 'epoch': 1.0}\n[{'loss': '0.25'}]\nresult: {'loss': np.float32(2.5)}\nloss=tensor(1., device='cuda:0')",
        "loss",
        &[0.5, 0.25, 2.5, 1.0],
    ),
    (
        r#"{"train": {"loss": 1}, "val": {"a": {"loss": 2}, "b": {}, "loss": 3}, "test": {"loss": 4}}"#,
        "val.loss",
        &[3.0],
    ),
    (r#"{"past": [{"loss": 1}, {"val": {"loss": 2}}], "a": {"b": {}}, "loss": 3}"#, "loss", &[3.0]),
    (
        "{\"val.loss\": 1}\nval.loss=2\n{'val': {'loss': 3}}\n}} val.loss=4 {\nvalXloss=5",
        "val.loss",
        &[1.0, 2.0, 3.0, 4.0],
    ),
    (
        "loss=tensor([0.25], device='cuda:0')\nloss=array([2.]) n=3\nloss=tensor([3., 4.]) loss=array([5. 6.]) loss=array([[7]])",
        "loss",
        &[0.25, 2.0],
    ),
    ("\x1b[1mloss\x1b(B\x1b[m=0.5\n\x1b(B\x1b[mloss=1", "loss", &[0.5, 1.0]),
    (
        r#"{"code": "f() {", "loss": 1}
           {"code": "say(\"}}\")", "path": "c:\\", "a": {"loss": 9}, "loss": 2}
           {"a": {"code": "}", "loss": 9}, "empty": "", "loss": 3}"#,
        "loss",
        &[1.0, 2.0, 3.0],
    ),
    (
        "step 250: train loss 1.96, time 12:30\n| loss | 28.1 |\n│ loss│-2│\nloss=[16.]\nloss 12:30 loss 3/4 loss=[1, 2] myloss 5 loss (7)",
        "loss",
        &[1.96, 28.1, -2.0, 16.0],
    ),
    ("loss 9\nloss=2\nloss 7", "loss", &[2.0]),
    ("val loss: 100%|███| 4/4\nloss: 50% ━━━━ 2/4\nloss: 40% done", "loss", &[40.0]),
    ("train/loss=1 {\"train/loss\": 2} pretrain/loss=3", "train/loss", &[1.0, 2.0]),
    ("top 1: 70 top 10: 90 stop 1: 5", "top 1", &[70.0]),
    ("$(it's*)=1 $(it'sX)=2", "$(it's*)", &[1.0]),
    (
        "loss=$(exit) loss=`exit` loss=* loss=a[0] loss=1;exit\nloss=2 #sweep/1 run=0 failed exit=1 try=9 at=1+1 metrics x=3",
        "loss",
        &[1.0, 2.0],
    ),
];

/// NaN equals itself as text.
fn shown(values: impl IntoIterator<Item = Option<f64>>) -> String {
    format!("{:?}", values.into_iter().collect::<Vec<_>>())
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// In run order, with every metric as `setting` says.
fn results(sandbox: &Sandbox, setting: &str, flags: &[&str]) -> Vec<Value> {
    let set = format!("metrics={{ {} }}", NAMES.map(|name| format!("{name:?} = {setting}")).join(", "));
    let json = sandbox.sweep(&[&["results", ID, "-o", "json", "--set", &set], flags].concat()).success().json();
    let mut rows = json.as_array().unwrap().clone();
    rows.sort_by_key(|row| row["name"].to_string());
    rows
}

/// Without the log, only the runner can have answered. Without awk, it leaves the values to the log.
fn by_the_runner<T>(shell: Shell, sandbox: &Sandbox, ask: impl FnOnce() -> T) -> T {
    let log = sandbox.path(&format!("../state/local/{ID}/round-0/0/log"));
    let hidden = if shell.has_awk() { sandbox.path("log") } else { log.clone() };
    std::fs::rename(&log, &hidden).unwrap();
    let answer = ask();
    std::fs::rename(hidden, log).unwrap();
    answer
}

pub fn the_runner_and_the_client_read_lines_alike(shell: Shell) {
    let fields: String = (0..1000).map(|class| format!("\"class{class}\": 0.5, ")).collect();
    let long =
        format!("{{{fields}\"text\": \"{}\", \"loss\": 0.125}}\n{} loss=123456", "x".repeat(30_000), "y".repeat(3692));
    let cases = [CASES, &[(long.as_str(), "loss", &[0.125, 123_456.0][..])]].concat();
    let metrics = NAMES.map(|name| format!("{name:?} = 'min'\n")).concat();
    let rest = format!("node_fraction = 0.01\ngrid.x = 'range({})'\n[metrics]\n{metrics}", cases.len());
    let sandbox = shell.sweep("cat text$i", &rest);
    cases.iter().enumerate().for_each(|(run, (text, ..))| _ = sandbox.write(&format!("text{run}"), text));
    sandbox.apply_and_wait().success();

    let settings = ["'min'", "{ goal = 'min', reduce = 'best' }", "{ goal = 'max', reduce = 'best' }"];
    let by_runner = by_the_runner(shell, &sandbox, || settings.map(|setting| results(&sandbox, setting, &[])));
    let by_client = results(&sandbox, "'min'", &["--series"]);

    for (run, (text, named, values)) in cases.into_iter().enumerate() {
        let text: String = text.chars().take(200).collect();
        for name in NAMES {
            let values = if name == named { values } else { &[] }.iter().copied();
            let series = by_client[run]["series"][name]["values"].as_array().unwrap();
            assert_eq!(
                shown(series.iter().map(number)),
                shown(values.clone().map(Some)),
                "the client, {name} in {text}"
            );
            let expected = [values.clone().next_back(), values.clone().reduce(f64::min), values.reduce(f64::max)];
            let found = by_runner.iter().map(|rows| number(&rows[run]["metrics"][name]));
            assert_eq!(shown(found), shown(expected), "the runner, {name} in {text}");
        }
        assert_eq!((&by_runner[0][run]["state"], &by_runner[0][run]["reason"]), (&json!("succeeded"), &json!(null)));
    }
}

pub fn values_are_those_of_the_last_attempt_and_its_file(shell: Shell) {
    let script = r#"
        [ ! -e "$SWEEP_METRICS_FILE" ] || exit 9
        if [ $SWEEP_ATTEMPT = 1 ]; then echo loss=0.001 acc=99; echo '{"loss": 0.002}' >"$SWEEP_METRICS_FILE"; exit 1; fi
        case $i in
        0) echo loss=5 ;;
        1) echo loss=0.5 acc=7; printf '{\n "val": {\n  "loss": 1\n },\n "loss": 4\n}' >"$SWEEP_METRICS_FILE" ;;
        2) mkfifo "$SWEEP_METRICS_FILE" ;;
        3) printf '{"acc": 1, "code": "f() {"}\n{"acc": 2, "loss": 6}\n' >"$SWEEP_METRICS_FILE" ;;
        esac"#;
    let metrics = "metrics = { loss = { goal = 'min', reduce = 'best' }, acc = 'max', 'val.loss' = 'min' }";
    let sandbox = shell.sweep(script, &format!("retries = 1\nnode_fraction = 0.25\ngrid.x = 'range(4)'\n{metrics}"));
    sandbox.apply_and_wait().success();
    let rows = sandbox.sweep(&["results", ID, "-o", "json", "--series"]).success().json();
    let expected = json!([
        { "loss": 4.0, "acc": 7.0, "val.loss": 1.0 },
        { "loss": 5.0, "acc": null, "val.loss": null },
        { "loss": 6.0, "acc": 2.0, "val.loss": null },
        { "loss": null, "acc": null, "val.loss": null },
    ]);
    assert_eq!(column(&rows, "metrics"), expected);
    assert_eq!(rows[1]["series"]["loss"]["values"], json!([5.0]));
}

pub fn patterns_catch_what_the_client_would(shell: Shell) {
    let cases = [
        (r"acc (\d+\.\d+)", "acc 1.5 acc 2.25 acc x", Some(2.25)),
        (r"(?i)top-?1:?\s*([\d.]+)%", "TOP1: 71.2% Top-5: 90%", Some(71.2)),
        (r"^val .*? (\S+)", "val a 3 4\n val b 5", Some(3.0)),
        (r"(\d+)$", "1 22 333", Some(333.0)),
        (r"a=(\d)|b=(\d)", "a=1 b=2", Some(2.0)),
        (r"\bF(?:1|2)\b\D{1,3}(-?[\d.e-]+)", "F12 9 F1 = -1e-3 xF1 4", Some(-1e-3)),
        (r"Δ\w+ (\S+)", "Δé 7, \x1b[1mΔx\x1b[0m nan!", Some(7.0)),
        (r"(?:x+)+y(\d)", "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxz y xy", None),
        (r#"it's "\$\[(\d)\]"#, "it's \"$[4]", Some(4.0)),
    ];
    let metric = |(n, (pattern, ..)): (usize, &(&str, &str, _))| {
        format!("m{n} = {{ goal = 'min', pattern = {} }}\n", json!(pattern))
    };
    let metrics: String = cases.iter().enumerate().map(metric).collect();
    let sandbox = shell
        .sweep("cat text$i", &format!("node_fraction = 0.1\ngrid.x = 'range({})'\n[metrics]\n{metrics}", cases.len()));
    cases.iter().enumerate().for_each(|(run, (_, text, _))| _ = sandbox.write(&format!("text{run}"), text));
    sandbox.apply_and_wait().success();
    let rows = |flags: &[&str]| {
        sandbox.sweep(&[&["results", ID, "-o", "json", "--sort", "x"], flags].concat()).success().json()
    };
    let (by_runner, by_client) = (by_the_runner(shell, &sandbox, || rows(&[])), rows(&["--series"]));
    for (run, (pattern, _, expected)) in cases.iter().enumerate() {
        assert_eq!(
            (&by_runner[run]["metrics"][format!("m{run}")], &by_runner[run]["reason"]),
            (&json!(expected), &Value::Null),
            "{pattern}"
        );
        for name in (0..cases.len()).map(|n| format!("m{n}")) {
            let last = by_client[run]["series"][&name]["values"].as_array().unwrap().last();
            assert_eq!(&by_runner[run]["metrics"][&name], last.unwrap_or(&Value::Null), "{name} in run {run}");
        }
    }
}
