//! Large snapshots that go to a cache.

use serde_json::json;
use tiny_http::Method;

use super::cache::Cache;
use super::{ON_THE_HOST, git_image, slim_image};
use crate::cluster::Cluster;
use crate::support::{Output, assert_contains, eventually};

fn project(settings: &str) -> Cluster {
    let code = "[code]\nfrom = 'snapshot'\nworkdir = 'lib'\nexclude = 'sweep.toml'";
    let cluster = Cluster::with(&format!("{ON_THE_HOST}command = ['sh', 'run.sh']\n{code}\n{settings}"));
    let mut random = fastrand::Rng::with_seed(0);
    cluster.write("lib/run.sh", "cat note; [ -s ../weights.bin ] && [ -z \"$FAIL\" ]").write("lib/note", "mine\n");
    cluster.write("weights.bin", (0..1_100_000).map(|_| random.u8(..)).collect::<Vec<u8>>());
    cluster
}

fn with_a_cache() -> (Cluster, Cache) {
    let cache = Cache::on("127.0.0.1");
    (project(&format!("cache.url = '{}'", cache.url())), cache)
}

#[test]
#[ignore = "needs a cluster"]
fn a_large_snapshot_is_uploaded_once_and_fetched_by_whichever_tool_the_image_has() {
    let (cluster, cache) = with_a_cache();
    cluster.sweep(&["plan"]).success();
    cluster.sweep(&["apply", "sweep.toml", "--dry-run"]).success().says("does not upload the snapshot");
    assert_eq!(cache.take_requests(), [""; 0]);
    cluster.sweep(&["apply", "sweep.toml", "--dry-run=server"]).success().says("goes to the cache");
    assert_eq!(cache.take_requests(), ["HEAD sweep"]);

    cache.state().faults = vec![(Method::Get, 503), (Method::Put, 507)];
    let id = cluster.apply(&["--wait"]);
    assert_eq!(cluster.printed(&id), "mine\n");
    assert_eq!(cache.take_requests(), ["HEAD sweep", "PUT sweep", "PUT sweep", "HEAD sweep", "GET Wget", "GET Wget"]);
    assert!(cache.state().blobs.contains_key(cluster.status(&id)["code"]["snapshot"].as_str().unwrap()));
    assert!(cluster.get("configmaps").is_empty());
    for (image, get) in [(slim_image(), "GET Python-urllib"), (git_image(), "GET curl")] {
        cache.state().faults = vec![(Method::Get, 503)];
        assert_eq!(cluster.printed(&cluster.apply(&["--wait", "--rerun", "all", "--set", &image])), "mine\n");
        assert_eq!(cache.take_requests(), ["HEAD sweep", get, get]);
    }

    let colleague = cluster.colleague();
    colleague.sweep(&["show", &id, "--code", "then"]).success().says("from the cache");
    assert_eq!(colleague.read("then/lib/note"), "mine\n");
    cache.state().forged = Some(b"other bytes".to_vec());
    colleague.sweep(&["show", &id, "--code", "forged"]).exits(1).says("does not match its checksum");
}

#[test]
#[ignore = "needs a cluster"]
fn runs_fail_if_the_cache_has_dropped_the_snapshot_or_serves_other_bytes() {
    let (cluster, cache) = with_a_cache();
    for (id, image) in [("wget", "retries=0".to_owned()), ("python", slim_image()), ("curl", git_image())] {
        cache.state().faults = vec![(Method::Get, 404)];
        assert_eq!(cluster.fails(id, &["--set", &image])["reason"], "the cache no longer has the code snapshot");
    }
    let sha256 = cluster.status("wget")["code"]["snapshot"].as_str().unwrap().to_owned();
    assert_contains(&cluster.pod_logs(), &format!("cannot get the code snapshot {sha256}"));
    cache.state().faults = vec![(Method::Get, 401)];
    assert_eq!(cluster.fails("locked", &[])["reason"], "the cache with the code snapshot could not be read");
    cache.state().forged = Some(b"other bytes".to_vec());
    assert_eq!(cluster.fails("forged", &[])["reason"], "the code snapshot does not match its checksum");
}

#[test]
#[ignore = "needs a cluster"]
fn retry_sends_a_dropped_snapshot_again_only_if_the_files_are_the_same() {
    let (cluster, cache) = with_a_cache();
    cluster.sweep(&["apply", "sweep.toml", "--launch-id", "x", "--wait", "--set", "env.FAIL=yes"]).exits(3);
    cache.state().blobs.clear();
    let retry = ["retry", "x", "--wait", "--set", "env.FAIL=''"];
    cluster.write("lib/note", "edited\n").sweep(&retry).exits(1).says("no longer has the snapshot");
    assert!(cache.state().blobs.is_empty());
    cluster.write("lib/note", "mine\n").sweep(&retry).success().says("goes to the cache");
    assert_eq!(cluster.printed("x"), "mine\n");
}

#[test]
#[ignore = "needs a cluster"]
fn the_variable_names_a_cache_and_its_login_stays_on_this_machine() {
    let (cluster, cache) = (project(""), Cache::on("127.0.0.1"));
    cache.state().writer = Some("Basic YWRhOnMzY3IzdA==");
    let apply = |login: &str| -> Output {
        let mut sweep = cluster.program(env!("CARGO_BIN_EXE_sweep"));
        sweep.env("REMOTE_CACHE_ADDRESS", cache.url().replace("http://", login));
        cluster.finish(sweep.args(["apply", "sweep.toml", "--wait"]).spawn().unwrap())
    };
    apply("").exits(1).says("answers 401");
    assert!(!apply("http://ada:wr0ng@").exits(1).stderr.contains("wr0ng"));
    cluster.assert_nothing_is_left();
    let said = apply("http://ada:s3cr3t@").success().stderr;
    assert!(!format!("{said}{}", json!(cluster.get("jobs"))).contains("s3cr3t"));
}

#[test]
#[ignore = "needs a cluster whose node is this machine"]
fn a_service_leads_to_the_replica_that_has_the_snapshot() {
    let cluster = project("cache.service = 'cache'");
    let namespace = format!("code.cache.namespace={}", cluster.namespace);
    let apply =
        |more: &[&str]| cluster.sweep(&[&["apply", "sweep.toml", "--wait", "--set", &namespace], more].concat());
    apply(&[]).exits(1).says("the Service `cache`").says("does not exist");

    // An EndpointSlice cannot name loopback.
    let address = "jsonpath={.items[0].status.addresses[?(@.type=='InternalIP')].address}";
    let addresses = cluster.kubectl(&["get", "nodes", "-o", address]).success().stdout;
    let host = addresses.split(' ').next().unwrap();
    let mut replicas = [Cache::on(host), Cache::on(host), Cache::on(host)];
    replicas.sort_by_key(|cache| cache.url().to_owned());
    let announce = |number: usize, port_name: &str, ready: bool| {
        let port: u16 = replicas[number].url().rsplit(':').next().unwrap().parse().unwrap();
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": { "name": format!("cache-{number}"), "labels": { "kubernetes.io/service-name": "cache" } },
            "addressType": "IPv4",
            "ports": [{ "name": port_name, "port": port }],
            "endpoints": [{ "addresses": [host], "conditions": { "ready": ready } }],
        });
        cluster.feed(&["apply", "-f", "-"], &slice.to_string()).success();
    };
    announce(0, "http-default", true);
    apply(&[]).exits(1).says("has no port named `http`, only `http-default`");
    announce(0, "http", false);
    apply(&[]).exits(1).says("has no ready endpoint");
    announce(1, "http", true);
    announce(2, "http", true);
    apply(&[]).success();
    assert_eq!(replicas[1].take_requests(), ["HEAD sweep", "PUT sweep", "HEAD sweep", "GET Wget"]);

    // As through a forwarded port, which may lead to any replica.
    cluster.write("lib/note", "edited\n");
    let upload = format!("code.cache.upload_url={}", replicas[2].url());
    let id = apply(&["--rerun", "stale", "--set", &upload]).success().stdout;
    assert_eq!(cluster.printed(id.trim()), "edited\n");
    assert_eq!(replicas.each_ref().map(|cache| cache.take_requests().len()), [0, 1, 4]);

    cluster.use_member(&["sweep"]);
    apply(&["--rerun", "all"]).exits(1).says("right to list endpointslices");
    cluster.use_member(&["sweep-cache"]);
    eventually("the rights hold", || {
        cluster.kubectl(&["auth", "can-i", "list", "endpointslices.discovery.k8s.io", "--as", "member"]).code == 0
    });
    apply(&["--rerun", "all", "--dry-run=server"]).success();
}
