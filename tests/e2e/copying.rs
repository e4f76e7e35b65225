//! The pod in which `sweep cp` reads run folders. What every target does for that command is in `conformance`.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::api::JOBS;
use crate::cluster::{Cluster, slim_image};
use crate::scripted::ID;
use crate::support::{eventually, signal};

/// A namespace with the claim `disk`, whose volume is a folder of the node, and a launch that has come and gone.
fn after_a_launch(script: &str, rest: &str) -> (Cluster, std::path::PathBuf) {
    let command = json!(["sh", "-c", format!("cd $SWEEP_RUN_DIR; {script}")]);
    let cluster = Cluster::with(&format!("name = 't'\ncommand = {command}\noutput = '/disk/t'\n{rest}"));
    let disk = cluster.write("../disk/.keep", "").path("../disk").canonicalize().unwrap();
    std::fs::set_permissions(&disk, std::fs::Permissions::from_mode(0o777)).unwrap();
    let (name, size) = (&cluster.namespace, json!({ "storage": "1Gi" }));
    // The volume goes with the namespace that owns it.
    let uid = &cluster.api.demand("GET", &format!("api/v1/namespaces/{name}"), &Value::Null)["metadata"]["uid"];
    let owner = json!({ "apiVersion": "v1", "kind": "Namespace", "name": name, "uid": uid });
    let volume = json!({ "capacity": size, "accessModes": ["ReadWriteOnce"], "hostPath": { "path": disk } });
    let volume = json!({ "metadata": { "name": name, "ownerReferences": [owner] }, "spec": volume });
    cluster.api.demand("POST", "api/v1/persistentvolumes", &volume);
    let claim = json!({
        "accessModes": ["ReadWriteOnce"], "storageClassName": "", "volumeName": name, "resources": { "requests": size },
    });
    cluster.api.create("api/v1/persistentvolumeclaims", &json!({ "metadata": { "name": "disk" }, "spec": claim }));
    cluster.apply_and_wait().success();
    cluster.sweep(&["delete", ID]).success();
    (cluster, disk)
}

fn await_no_reader(cluster: &Cluster) {
    eventually("the reading pod and its Job are gone", || cluster.get("jobs,pods").is_empty());
}

#[test]
#[ignore = "needs a cluster"]
fn the_reading_pod_has_the_runs_identity_and_volume_and_needs_only_the_roles_of_the_manual() {
    // The volume and the identity come from the patch alone.
    let patch = "[kubernetes.patch.spec.template.spec]\n\
        volumes = [{ name = 'disk', persistentVolumeClaim.claimName = 'disk' }]\n\
        securityContext = { runAsNonRoot = true, runAsUser = 1234, seccompProfile.type = 'RuntimeDefault' }\n\
        [[kubernetes.patch.spec.template.spec.containers]]\nname = 'runs'\nvolumeMounts = [{ name = 'disk', mountPath = '/disk' }]\n\
        securityContext = { readOnlyRootFilesystem = true, allowPrivilegeEscalation = false, capabilities.drop = ['ALL'] }";
    let (cluster, _) = after_a_launch("umask 077; echo own >own; mkdir shut; : >barred; chmod 0 shut barred", patch);
    let restrict = "pod-security.kubernetes.io/enforce=restricted";
    cluster.kubectl(&["label", "namespace", &cluster.namespace, restrict]).success();
    let cp = |args: &[&str]| cluster.sweep(&[&["cp", ID, "--to=got"], args].concat());

    cluster.use_member(&["sweep"]);
    cp(&[]).exits(1).says("pods/exec").says("`sweep-shell`");
    cluster.assert_nothing_is_left();
    cluster.kubectl(&["create", "rolebinding", "shell", "--role=sweep-shell", "--user=member"]).success();
    let may_exec = ["auth", "can-i", "create", "pods", "--subresource=exec", "--as=member"];
    eventually("the right holds", || cluster.kubectl(&may_exec).code == 0);
    for image in [&[][..], &["--image", &slim_image()]] {
        cp(image).exits(1).says("cannot copy t-000/barred: Permission denied").says("cannot list all of t-000");
        assert_eq!(cluster.read("got/t-000/own"), "own\n");
        assert!(!cluster.has("got/t-000/barred"));
        std::fs::remove_dir_all(cluster.path("got")).unwrap();
    }
    await_no_reader(&cluster);

    cluster.kubectl(&["create", "quota", "none", "--hard=pods=0"]).success();
    eventually("the quota counts", || {
        cluster.kubectl(&["get", "quota", "none", "-o=json"]).json()["status"]["hard"].is_object()
    });
    cp(&[]).exits(1).says("exceeded quota");
    cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn the_reading_pod_takes_no_gpu_and_goes_however_the_command_ends() {
    let settings = "mounts = [{ pvc = 'disk', path = '/disk' }]\nresources.gpu = 1\ncontainer.pull = 'never'";
    let (cluster, disk) = after_a_launch("echo a >a", settings);
    cluster
        .sweep(&["cp", ID, "--to=got", "--image=localhost/none:test"])
        .exits(1)
        .says("cannot start: ErrImageNeverPull");
    await_no_reader(&cluster);

    // It takes no room, and no test lasts long enough to copy it.
    let folder = disk.join("t").join(cluster.sweep(&["results", ID, "-o=json"]).json()[0]["id"].as_str().unwrap());
    std::fs::File::create(folder.join("vast")).unwrap().set_len(1 << 40).unwrap();
    let parts = || {
        let names = std::fs::read_dir(cluster.path("got/t-000")).into_iter().flatten().flatten();
        names.filter(|entry| entry.file_name().to_string_lossy().starts_with(".sweep-part-")).count()
    };
    let copying = || {
        let child = KilledOnDrop(Some(cluster.spawn(&["cp", ID, "--to=got", "--include=vast"])));
        eventually("the copy has begun", || parts() == 1);
        child
    };
    let mut child = copying();
    signal(child.0.as_ref().unwrap(), Signal::INT);
    cluster.finish(child.0.take().unwrap()).exits(130);
    assert_eq!((parts(), cluster.has("got/t-000/vast")), (0, false));
    await_no_reader(&cluster);

    drop(copying());
    let (job, pod) = (&cluster.get("jobs")[0], &cluster.get("pods")[0]);
    let container = &pod["spec"]["containers"][0];
    assert!(!container["resources"].to_string().contains("gpu"), "{container}");
    assert_eq!(container["volumeMounts"][0]["readOnly"], true);
    assert_eq!(cluster.colleague().sweep(&["list", "--all", "-o=json"]).success().json(), json!([]));
    cluster.sweep(&["apply", "sweep.toml", "--dry-run=server"]).success();
    // Nothing moves its deadline any more. That is brought forward here, rather than waited for.
    assert!(job["spec"]["activeDeadlineSeconds"].is_u64());
    let now = json!({ "spec": { "activeDeadlineSeconds": 1 } });
    cluster.api.patch(JOBS, job["metadata"]["name"].as_str().unwrap(), &now);
    await_no_reader(&cluster);
}

/// A copy that a failed test left running would fill the disk.
struct KilledOnDrop(Option<std::process::Child>);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            _ = child.kill();
            _ = child.wait();
        }
    }
}
