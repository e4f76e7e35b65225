use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::{ask, assert_same_runs, imported, python};

const SWEEPS: &[&[&str]] = &[
    &["lr=0.1,0.01", "db=a,b", "steps=5"],
    &["a=1,2", "b=x", "a=3,4"],
    &["a=choice(1, 2.0, true, 'q')", "b=choice(only)"],
    &["a=[1,2],[3],[],[[a,b],{k:2}]", "b=[1, 2]"],
    &["a={x:1,y:[2,'p q']},{x:2},{}", "b={k:{deep:null}}", r"c={a\,b:1}"],
    &["a='x,y',\"it's\",'',' pad ','1','true','é→'"],
    &[r"a='b\'c','d\\','e\f',g\,h,i\ ,\(j\),k\l", r#"b="q\"""#],
    &["a=1_000,007,+5,-0,1e3,1.,.5,1E-05,1_0.0_1,1e,0x10,1.2.3,1__0,_1,01.5"],
    &["a=inf,-INF,nan,None,.inf,TRUE,yes"],
    &["a=null,inf,'a\\b',\"q'\",'x\ny',1e-7"],
    &["a=two words , s3://b/c:d,/p/*.txt,50%,a|b,x@y,$HOME,?", "empty="],
    &["a=${b},${oc.env:X,y}/z,'${b} = c',plain,'1',3", "b=[${a},'x,y']", "c=???", r"d='\${e}'"],
    &["+a=1,2", "++b=3,4", "~c", "~d=5", "+e=x", "++f.g=1"],
    &["db=mysql,pg", "db.port=1,2", "db_group=x", "server/db=a,b", "db@backup.one=c", "+x/y@z=1"],
    &["l.0.w=1,2", "a-b=1", "$c=2", "where=x,y", "node_fraction=1", "run=1", "config=2"],
    &["hydra.job.chdir=true,false", "hydra.job.name=x", "hydra/job_logging=none"],
    &["a=range(3)", "b=range(1,10,4)", "c=range(5,0,-2)"],
    &["a=range(start=1,stop=3)", "b=range(1,step=2,stop=6)", "c=range(5,step=2)"],
    &["a=float(range(1,3))", "b=int(range(1.5,4.5,1.5))", "c=range(0,2.5)"],
    &["a=sort(3,1,2.5)", "b=sort(b,c,a,reverse=true)", "c=sort([3,1,2])"],
    &["a=sort(range(9,0,-3))", "b=sort(sweep=range(0,10,3),reverse=true)", "c=sort(choice(2,1))"],
    &["a=int(1.9,-1.9,'7')", "b=float(1,'2e3')", "c=bool(0,'TRUE')", "d=int([1.5,{k:2.5}])", "e=str(abc)"],
    &["a=tag(x,y,choice(1,2))", "b=tag(log,range(2))", "c=[int(1.5),float(2)]"],
];

const REFUSED: &[&str] = &[
    "a=1,",
    "a=,1",
    "a=[1,2",
    "a=[1,]",
    "a='x",
    "a='x'y",
    "a=é",
    "a=b=c",
    "a=x#y",
    "a=f(1)",
    "a=(1,2)",
    "a={k}",
    "a={'k':1}",
    "a=choice()",
    "a=range(a)",
    "a=range(1,2,0)",
    "a=int(x)",
    "a=bool(maybe)",
    "a=sort(1,a)",
    "a=tag(log,1)",
    "a",
    "a b=1",
    "a..b=1",
    "+++a=1",
];

/// Checks that the planned command lines, read by Hydra, are the jobs of Hydra's own sweeper, in order.
fn compare(lines: &[Vec<&str>]) {
    let sandbox = Sandbox::new();
    let mut jobs: Vec<Vec<Value>> = Vec::new();
    for line in lines {
        let argvs = imported(&sandbox, &[&["--", "python", "train.py", "-m"], &line[..]].concat(), "argv");
        jobs.push(argvs.iter().map(|argv| json!(argv.as_array().unwrap()[2..])).collect());
    }
    let mut ours = ask(&sandbox, "hydra_jobs", json!(jobs.concat())).into_iter();
    let theirs = ask(&sandbox, "hydra_sweeps", json!(lines));
    for ((line, jobs), theirs) in lines.iter().zip(jobs).zip(theirs) {
        let theirs = theirs.as_array().unwrap_or_else(|| panic!("Hydra refuses {line:?}"));
        assert_same_runs(&ours.by_ref().take(jobs.len()).collect::<Vec<_>>(), theirs, &line.join(" "));
    }
}

#[test]
#[ignore = "needs Hydra"]
fn the_runs_are_the_basic_sweepers() {
    compare(&SWEEPS.iter().map(|line| line.to_vec()).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs Hydra"]
fn float_ranges_end_where_hydras_do() {
    let mut ranges = Vec::new();
    for start in [-3, 0, 1, 7] {
        for step in [1, 2, 3, -1] {
            for (steps, exponent) in [(2, -1), (3, -1), (7, -1), (10, -1), (4, -2), (5, -5)] {
                let stop = start + steps * step;
                ranges.push(format!("a=range({start}e{exponent},{stop}e{exponent},{step}e{exponent})"));
            }
        }
    }
    compare(&ranges.iter().map(|range| vec![range.as_str()]).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs Hydra"]
fn what_hydra_refuses_is_refused() {
    let sandbox = Sandbox::new();
    let theirs = ask(&sandbox, "hydra_sweeps", REFUSED.iter().map(|word| json!([word])).collect());
    for (word, theirs) in REFUSED.iter().zip(theirs) {
        assert_eq!(theirs, Value::Null, "{word}");
        assert_eq!(sandbox.sweep(&["import", "--", "python", "train.py", "-m", word]).exits(1).stdout, "");
    }
}

const APP: &str = r#"
import json
import hydra
from omegaconf import OmegaConf

@hydra.main(config_path="conf", config_name="other", version_base=None)
def main(config):
    print(json.dumps(OmegaConf.to_container(config, resolve=True)))

main()
"#;

const CONFIG: &str = "
defaults: [_self_, db: small]
lr: 1.0
tag: none
gone: 1
optim: {name: sgd, momentum: 0.9}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      lr: 5,6
      db: small,large
";

#[test]
#[ignore = "needs Hydra"]
fn a_real_program_gets_the_configs_of_its_own_multirun() {
    let sandbox = Sandbox::new();
    sandbox.write("app.py", APP).write("conf/main.yaml", CONFIG);
    sandbox.write("conf/db/small.yaml", "size: 1\nport: 1").write("conf/db/large.yaml", "size: 9\nport: 1");
    sandbox.write("conf/extra/one.yaml", "n: 1");
    let overrides =
        ["lr=0.1,0.2", "db.port=7", "+extra=one", "++new.key=x", "~gone", "optim={name:adam}", "tag=lr${lr}"];
    let line = [&["app.py"], &overrides[..], &["--config-name", "main"]].concat();
    let configs = |args: &[&str]| -> Vec<Value> {
        python(&sandbox, args).stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    };
    let argvs = imported(&sandbox, &[&["conf/main.yaml", "--", "python"], &line[..]].concat(), "argv");
    let run = |argv: &Value| {
        // The planned folder is a container's.
        let words = argv.as_array().unwrap()[1..].iter().map(|word| word.as_str().unwrap());
        configs(&words.filter(|word| !word.starts_with("hydra.run.dir=")).collect::<Vec<_>>())
    };
    let ours: Vec<Value> = argvs.iter().flat_map(run).collect();
    assert_eq!(ours.len(), 4);
    assert_same_runs(&ours, &configs(&line), "the composed configs");
}
