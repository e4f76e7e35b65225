//! Stand-ins for the controllers that the test cluster lacks. Each reconciles one namespace until it is dropped.

mod jobset;
mod runai;

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

pub use jobset::install_crd as install_jobset_crd;

use crate::api::Api;
use crate::cluster::Cluster;
use crate::support::eventually;

pub struct Controller {
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Controller {
    /// Needs the real CRD, from `SWEEP_TEST_DATA`. A cluster that has JobSet's own controller gets no stand-in.
    pub fn jobset(cluster: &Cluster) -> Option<Self> {
        jobset::install_crd(cluster);
        let webhooks = "apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
        let webhook = cluster.api.read(&format!("{webhooks}/jobset-validating-webhook-configuration"));
        webhook.is_none().then(|| Self::start(cluster, jobset::reconcile))
    }

    /// Makes the pods of workloads, and schedules those of plain Jobs.
    pub fn runai(cluster: &Cluster) -> Self {
        runai::install_crds(cluster);
        Self::start(cluster, runai::reconcile)
    }

    fn start(cluster: &Cluster, reconcile: fn(&Api)) -> Self {
        let (api, (stop, stopped)) = (cluster.api.clone(), channel());
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(Duration::from_millis(400)) == Err(RecvTimeoutError::Timeout) {
                reconcile(&api);
            }
        });
        Self { running: Some((stop, thread)) }
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        let ended = self.running.take().map(|(stop, thread)| {
            drop(stop);
            thread.join()
        });
        assert!(thread::panicking() || matches!(ended, Some(Ok(()))), "the stand-in controller failed");
    }
}

/// Installs the CRD of `kind` unless it is served. Tests take turns, since the server works for seconds on a large one.
fn install(cluster: &Cluster, kind: &str, crd: impl Fn() -> String) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let (version, plural) = kind.rsplit_once('/').unwrap();
    let is_discovered = || cluster.api.read(version).is_some_and(|kinds| kinds.contains(&format!("\"{plural}\"")));
    let is_served = || is_discovered() && cluster.api.read(&cluster.api.path(kind, "")).is_some();
    if !is_served() {
        // Another process may be installing it too.
        let created = cluster.feed(&["create", "--validate=false", "-f", "-"], &crd());
        assert!(created.code == 0 || created.stderr.contains("AlreadyExists"), "{}", created.stderr);
        eventually(&format!("{plural} are served"), is_served);
    }
}

/// Installs a real CRD, from this file of `SWEEP_TEST_DATA`.
fn install_outside(cluster: &Cluster, kind: &str, file: &str) {
    let data = std::env::var("SWEEP_TEST_DATA").expect("SWEEP_TEST_DATA must name the folder with the CRDs");
    install(cluster, kind, || std::fs::read_to_string(format!("{data}/{file}")).unwrap());
}

/// Installs the real CRD of one of Kueue's kinds, such as `workloads`.
pub fn install_kueue_crd(cluster: &Cluster, plural: &str) {
    install_outside(
        cluster,
        &format!("apis/kueue.x-k8s.io/v1beta2/{plural}"),
        &format!("kueue.x-k8s.io_{plural}.yaml"),
    );
}

fn owned_by(owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    json!([{ "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true }])
}

fn is_owned_by(object: &Value, owner: &Value) -> bool {
    object["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
}
