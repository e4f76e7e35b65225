//! Metrics in CSV and JSON files, and the working folders that those lie in.

use serde_json::{Value, json};

use crate::scripted::ID;
use crate::shell::Shell;
use crate::support::{Sandbox, column, eventually};

fn rows(sandbox: &Sandbox) -> Value {
    sandbox.sweep(&["results", ID, "-o", "json", "--series", "--sort", "x"]).success().json()
}

pub fn tables_are_read_as_people_save_them(shell: Shell) {
    let cases: [(&str, &[f64]); 13] = [
        (
            "epoch,step,val_loss,other\n0,9,,1\n0,9,0.123456789012345,\n1,19,,2\n1,19,2e-3,\n",
            &[0.123456789012345, 2e-3],
        ),
        ("\u{feff}step,val_loss\r\n9,1\r\n19,2", &[1.0, 2.0]),
        ("#{\"t\": 1}\n\n  note, val_loss ,step\n\"a, \"\"b\"\"\nc\",\"3\",9\nd,4,19\n", &[3.0, 4.0]),
        ("step\tval_loss\n9\t5\n19\t6\n", &[5.0, 6.0]),
        ("step;val_loss\n9;0,5\n", &[0.5]),
        ("step,val_loss\n9,1\nstep,acc,val_loss\n19,7,2\n", &[1.0, 2.0]),
        (r#"{"step": 9, "val_loss": 1, "note": "was \"val_loss\": 7, val_loss: 8 }"}"#, &[1.0]),
        (r#"[{"step": 1, "a": 7}, {"step": 9, "val_loss": 1}, {"val_loss": 2, "step": 19}]"#, &[1.0, 2.0]),
        (r#"{"val_loss": [1, 2], "step": [9, 19], "other": [{"val_loss": 7}]}"#, &[1.0, 2.0]),
        (
            "{\"step\": 9, \"val_loss\": 1}\n{\"step\": 10, \"val_loss\": 7\n{\"val_loss\": 2, \"step\": 19}\n{\"val_loss\": 0.12",
            &[1.0, 2.0],
        ),
        ("{\n  \"a\": {\n    \"val_loss\": 9\n  },\n  \"val_loss\": 8,\n  \"step\": 9\n}", &[8.0]),
        ("[{\"step\": 9, \"val_loss\": 1}, {\"step\": 19, \"val_loss\": 2}]", &[1.0, 2.0]),
        ("{\n  \"val_loss\": 0.5,\n  \"st", &[]),
    ];
    let metric = "metrics.loss = { goal = 'min', from = 'lo+gs/**/m.*', name = 'val_loss' }";
    let script =
        r#"mkdir -p "$SWEEP_RUN_DIR/lo+gs/a b"; cat text$i >"$SWEEP_RUN_DIR/lo+gs/a b/m.txt"; echo val_loss=99"#;
    let sandbox = shell.sweep(script, &format!("node_fraction = 0.1\ngrid.x = 'range({})'\n{metric}", cases.len()));
    cases.iter().enumerate().for_each(|(run, (text, _))| _ = sandbox.write(&format!("text{run}"), text));
    let applied = sandbox.apply_and_wait();
    if !shell.has_awk() {
        applied.exits(3).says("the image has no awk");
        return;
    }
    applied.success().says("sought only in each run's `run.dir`");
    let rows = rows(&sandbox);
    for (run, (text, values)) in cases.into_iter().enumerate() {
        let series = &rows[run]["series"]["loss"];
        let found = json!([rows[run]["metrics"]["loss"], series["values"], series["steps"]]);
        let steps = &[9.0, 19.0][..values.len()];
        assert_eq!(found, json!([values.last(), values, steps]), "{text}");
    }
    assert_eq!(sandbox.logs_of(&["0"]), "val_loss=99\n");
}

pub fn only_whole_rows_of_this_run_count(shell: Shell) {
    // All runs append to one file and write another anew. The last is killed in the middle of a number.
    let script = r#"[ -e log.csv ] || echo step,loss >log.csv; echo '{"acc": 7}' >last.json
        case $i in 0) printf '1,5\n2,0.1' >>log.csv; await go; echo 25 >>log.csv ;; 1) echo 1,8 >>log.csv ;; 3) printf 1,0.1 >>log.csv; sleep 3; exit 1 ;; esac"#;
    let metrics = "[metrics]\nloss = { goal = 'min', from = 'log.csv', reduce = 'best' }\nacc = { goal = 'max', from = '*.json' }";
    let sandbox = shell.sweep(&format!("sleep 1; {script}"), &format!("grid.x = 'range(4)'\n{metrics}"));
    if !shell.has_awk() {
        sandbox.apply_and_wait().exits(3).says("the image has no awk");
        return;
    }
    sandbox.start();
    eventually("the first row shows", || sandbox.of_runs(ID, "latest")[0] == json!({ "loss": 5.0, "acc": 7.0 }));
    sandbox.write("go", "").sweep(&["wait", ID]).exits(3);
    let expected = [json!(0.125), json!(8.0), Value::Null, Value::Null].map(|loss| json!({ "loss": loss, "acc": 7.0 }));
    assert_eq!(column(&rows(&sandbox), "metrics"), json!(expected));
}

pub fn packed_runs_each_have_their_own_working_folder(shell: Shell) {
    let script = r#"[ ! -e ckpt/best ] || echo resumed=1; echo $i >ckpt/best; echo $i >>shipped; note "$MEET/ready$i"
        for n in $(seq 600); do [ ! -e "$MEET/ready$((1 - i))" ] || break; [ $n != 600 ] || exit 99; sleep 0.1; done
        echo loss=$(cat ckpt/best) lines=$(grep -c . shipped); [ $i$SWEEP_ATTEMPT != 11 ]"#;
    let sandbox = shell.sweep(script, "");
    let settings = "node_fraction = 0.5\ngrid.x = [0, 1]\noutput = '../out'\nretries = 1\nsetup = 'mkdir ckpt'\n\
                    code = { from = 'snapshot', private = true }\nmetrics = { loss = 'min', resumed = 'max' }";
    sandbox.define(&format!("{settings}\nenv.MEET = '{}'", sandbox.path("../home").display()));
    // This is more than a pipe holds, so it is still being read when its link in a run's folder is replaced.
    sandbox.write("large", "x".repeat(500_000));
    sandbox.write("shipped", "one\n").apply_and_wait().success();
    let rows = rows(&sandbox);
    assert_eq!(column(&rows, "metrics"), json!([{ "loss": 0.0, "resumed": null }, { "loss": 1.0, "resumed": 1.0 }]));
    assert_eq!(sandbox.logs_of(&["0"]), "loss=0 lines=2\n");
    let kept = |run: usize| sandbox.read(&format!("{}/ckpt/best", rows[run]["dir"].as_str().unwrap()));
    assert_eq!([kept(0), kept(1), sandbox.read("shipped")], ["0\n", "1\n", "one\n"]);
    assert!(!sandbox.has("ckpt") && !sandbox.has(&format!("{}/run.sh", rows[0]["dir"].as_str().unwrap())));
}

pub fn a_run_that_resumes_keeps_its_best_value(shell: Shell) {
    let script = "if [ $SWEEP_ATTEMPT = 1 ]; then echo loss=0.1; exit 1; fi; echo loss=0.4";
    let metrics = "metrics = { loss = { goal = 'min', reduce = 'best' }, last = { goal = 'min', name = 'loss' } }";
    let sandbox = shell.sweep(script, &format!("grid.x = [0]\noutput = 'out'\nretries = 1\n{metrics}"));
    sandbox.apply_and_wait().success();
    assert_eq!(rows(&sandbox)[0]["metrics"], json!({ "loss": 0.1, "last": 0.4 }));
}

pub fn a_value_from_a_doubtful_file_is_marked(shell: Shell) {
    let script = r#"case $i in
        0) printf 'step,loss\n1,0.1\n2,0.5\n' >m.csv ;;
        1) printf 'step,loss\n1,0.1\n2,0.5\n3,0.6\n' >m.csv ;;
        2) printf 'step,loss\n1,7\n2,"1,234.5"\n' >m.csv ;;
        3) echo '{"loss": 3}' >m.csv ;;
        4) note began; await go; printf 'loss\n8\n' >m.csv ;;
        5) printf '{"key": "%0290d%s"}' 0 "$KEY" >m.csv ;;
        esac"#;
    let rest = "grid.x = 'range(6)'\nmetrics.loss = { goal = 'min', from = 'm.csv', reduce = 'best' }\nsecrets.KEY.env = 'KEY'";
    let sandbox = shell.sweep(script, rest).env("KEY", "hf_SECRET0123456789");
    if !shell.has_awk() {
        sandbox.apply_and_wait().exits(3).says("the image has no awk");
        return;
    }
    sandbox.start().await_note("began");
    sandbox.sweep(&["apply", "sweep.toml", "--set=name=other", "--only=x == 0", "--wait"]).success();
    sandbox.write("go", "").sweep(&["wait", ID]).success();
    let is_marked: Vec<bool> = rows(&sandbox).as_array().unwrap().iter().map(|row| row["reason"].is_string()).collect();
    assert_eq!(is_marked, [false, true, true, true, true, false]);
    assert!(!sandbox.logs_of(&[]).contains("hf_"));
}
