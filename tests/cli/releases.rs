//! What each release stored opens whole. `tests/record-release` wrote the files, with that release's own binary.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::{Value, json};
use tiny_http::Response;

use crate::http::Server;
use crate::support::{REPOSITORY, Sandbox, column};

fn releases() -> Vec<PathBuf> {
    let folders = fs::read_dir(format!("{REPOSITORY}/tests/data/releases")).unwrap().map(|entry| entry.unwrap().path());
    let releases: Vec<PathBuf> = folders.filter(|folder| !folder.ends_with("sweeps")).collect();
    assert!(!releases.is_empty());
    releases
}

fn expected(release: &Path, name: &str) -> Value {
    serde_json::from_slice(&fs::read(release.join(format!("expected/{name}.json"))).unwrap()).unwrap()
}

/// Later releases may add fields.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, ignored: &[&str]) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, then) in then.iter().filter(|(key, _)| !ignored.contains(&key.as_str())) {
                assert_holds(now.get(key).unwrap_or_else(|| panic!("`{key}` is gone")), then, ignored);
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, ignored));
        }
        _ => assert_eq!(now, then),
    }
}

fn with_sweeps(release: &Path) -> Sandbox {
    let sandbox = Sandbox::new();
    for file in fs::read_dir(release.join("sweeps")).unwrap().flatten() {
        fs::copy(file.path(), sandbox.path("").join(file.file_name())).unwrap();
    }
    sandbox
}

fn json_of(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox.sweep(&[args, &["-o", "json"]].concat()).success().json()
}

#[test]
fn sweep_files_give_the_same_runs_with_the_same_ids() {
    for release in releases() {
        let sandbox = with_sweeps(&release);
        for name in ["outcomes", "drawn", "sobol"] {
            // Release 0.1 had no queues.
            let plan = json_of(&sandbox, &["plan", &format!("{name}.toml"), "--target", "local", "--set=refill=false"]);
            // Command lines may hold the run's folder, which lies in the state directory.
            let ignored: &[&str] = if name == "drawn" { &["argv"] } else { &[] };
            assert_holds(&plan, &expected(&release, &format!("plan-{name}")), ignored);
        }
    }
}

#[test]
fn the_ledger_and_local_launches_open_whole() {
    for release in releases() {
        let sandbox = with_sweeps(&release);
        let state = GzDecoder::new(File::open(release.join("state.tar.gz")).unwrap());
        tar::Archive::new(state).unpack(sandbox.path("..")).unwrap();
        assert_holds(&json_of(&sandbox, &["list", "--all"]), &expected(&release, "list"), &["current"]);
        for (command, id) in [("status", "here"), ("results", "here"), ("status", "gone"), ("results", "gone")] {
            assert_holds(&json_of(&sandbox, &[command, id]), &expected(&release, &format!("{command}-{id}")), &[]);
        }
        assert_eq!(sandbox.sweep(&["logs", "here", "2"]).success().stdout, "loss=0.9\nloss=0.2\n");
        // If what is hashed beside the ids had changed, these would be stale.
        let plan = json_of(&sandbox, &["plan", "outcomes.toml", "--target", "local"]);
        assert_eq!(column(&plan["runs"], "standing"), json!(["done", "done", "done", "failed"]));
        sandbox.sweep(&["delete", "here"]).success();
        ["here", "gone"].into_iter().for_each(|id| assert_shows_its_file(&sandbox, &[id]));
    }
}

/// The file that `show` prints makes the runs that the launch has.
#[track_caller]
fn assert_shows_its_file(sandbox: &Sandbox, launch: &[&str]) {
    sandbox.write("shown.toml", sandbox.sweep(&[&["show"], launch].concat()).success().stdout);
    let planned = column(&json_of(sandbox, &["plan", "shown.toml"])["runs"], "id");
    let launched = column(&json_of(sandbox, &[&["status"], launch].concat())["runs"], "id");
    assert!(
        launched.as_array().unwrap().iter().all(|id| planned.as_array().unwrap().contains(id)),
        "{launched} {planned}"
    );
}

fn objects(release: &Path, name: &str) -> Vec<Value> {
    let file = File::open(release.join(format!("cluster/{name}.json.gz"))).unwrap();
    let list: Value = serde_json::from_reader(GzDecoder::new(file)).unwrap();
    list.as_array().or(list["items"].as_array()).unwrap().clone()
}

/// Only a fake can give back objects with the status that they had.
fn serving(release: &Path) -> (Sandbox, Server) {
    let (logs, jobs) = (release.join("cluster"), objects(release, "vertex"));
    let mut objects = ["objects", "jobset", "runai"].map(|name| objects(release, name)).concat();
    for metadata in objects.iter_mut().map(|object| &mut object["metadata"]).filter(|own| own["uid"].is_null()) {
        metadata["uid"] = metadata["name"].clone();
    }
    let server = Server::on("127.0.0.1", move |request| {
        let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
        let selector = form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == "labelSelector");
        let selector = selector.map(|(_, selector)| selector.into_owned()).unwrap_or_default();
        let is_selected = |object: &&Value| {
            let labels = &object["metadata"]["labels"];
            selector.split_terminator(',').all(|term| match (term.split_once('='), term.strip_prefix('!')) {
                (Some((key, value)), _) => labels[key] == value,
                (None, absent) => labels[absent.unwrap_or(term)].is_null() == absent.is_some(),
            })
        };
        let of_kind = |plural: &'_ str| {
            let is_of_kind = |object: &&Value| object["kind"].as_str().unwrap().to_lowercase() + "s" == plural;
            objects.iter().filter(is_of_kind).filter(is_selected).collect::<Vec<_>>()
        };
        let queued = |(number, job): (usize, &Value)| {
            let mut job = job.clone();
            job["name"] = format!("projects/1/locations/us-central1/customJobs/{number}").into();
            (job["state"], job["createTime"]) = ("JOB_STATE_QUEUED".into(), "2026-01-01T00:00:00Z".into());
            job
        };
        let body = match path.split("/namespaces/").last().unwrap().split('/').skip(1).collect::<Vec<_>>()[..] {
            ["pods", pod, "log"] => return Response::from_data(fs::read(logs.join(format!("{pod}.log"))).unwrap()),
            [.., "customJobs"] => json!({ "customJobs": jobs.iter().enumerate().map(queued).collect::<Vec<_>>() }),
            [plural] => json!({ "metadata": {}, "items": of_kind(plural) }),
            [plural, name] => json!(of_kind(plural).into_iter().find(|object| object["metadata"]["name"] == name)),
            _ => json!({}),
        };
        Response::from_string(body.to_string())
    });
    let sandbox = ["AIPLATFORM", "LOGGING"].into_iter().fold(with_sweeps(release), |sandbox, service| {
        sandbox.env(&format!("CLOUDSDK_API_ENDPOINT_OVERRIDES_{service}"), &server.url)
    });
    let config = json!({
        "current-context": "c",
        "clusters": [{ "name": "c", "cluster": { "server": server.url } }],
        "contexts": [{ "name": "c", "context": { "cluster": "c", "namespace": "release" } }],
    });
    sandbox.write("../home/kubeconfig", config.to_string());
    (sandbox.env("CLOUDSDK_AUTH_ACCESS_TOKEN", "token"), server)
}

#[test]
fn cluster_objects_describe_their_launches_to_a_machine_that_has_never_seen_them() {
    for release in releases() {
        let (sandbox, _server) = serving(&release);
        for (command, id) in [("status", "plain"), ("results", "plain"), ("status", "indexed"), ("results", "indexed")]
        {
            assert_holds(&json_of(&sandbox, &[command, id]), &expected(&release, &format!("{command}-{id}")), &[]);
        }
        ["plain", "indexed"].into_iter().for_each(|id| assert_shows_its_file(&sandbox, &[id]));
        let standings = column(&json_of(&sandbox, &["plan", "outcomes.toml"])["runs"], "standing");
        assert_eq!(standings, json!(["done", "done", "done", "failed"]));

        let planned = &expected(&release, "plan-outcomes")["runs"];
        for (target, place) in [("jobset", "release"), ("runai", "release"), ("vertex", "some-project")] {
            assert_shows_its_file(&sandbox, &[target, "--target", target, "-n", place]);
            let results = json_of(&sandbox, &["results", target, "--target", target, "-n", place]);
            assert_eq!(
                ["id", "config"].map(|field| column(&results, field)),
                ["id", "config"].map(|field| column(planned, field))
            );
        }
    }
}
