//! Pathways: the run is one process beside two servers on a CPU node, and each TPU node runs a third.

use super::workers::{JOB_INDEX, WORKER, address, from_annotation};
use crate::model::value::{Table, Value};
use crate::planner::expr::table;
use crate::planner::spec::jobset::Pathways;
use crate::targets::kubernetes::render::context::{self, variable};
use crate::targets::kubernetes::render::form::Unit;
use crate::targets::kubernetes::render::tree::{self, int, list, present};
use crate::targets::kubernetes::render::{devices, metadata, names};

pub const HEAD: &str = "pathways-head";
const IMAGES: &str = "us-docker.pkg.dev/cloud-tpu-v2-images/pathways";
const PROXY_PORT: u32 = 29_000;
const MANAGER_PORT: u32 = 29_001;
const WORKER_PORT: u32 = 29_005;

pub fn head_selector(settings: &Pathways) -> Table {
    let usual = || Table::from_iter([("cloud.google.com/gke-nodepool", "cpu-np".into())]);
    settings.head_selector.as_ref().map_or_else(usual, |labels| metadata::texts(&labels.0))
}

pub fn client_variables(set: &str) -> Vec<(&'static str, String)> {
    let head = address(set, HEAD);
    vec![
        ("JAX_PLATFORMS", "proxy".to_owned()),
        ("JAX_BACKEND_TARGET", format!("grpc://{head}:{PROXY_PORT}")),
        ("XCLOUD_ENVIRONMENT", "GCP".to_owned()),
        ("PATHWAYS_HEAD", head),
    ]
}

struct Server<'a> {
    name: &'a str,
    image: String,
    /// The server listens on the first of these ports.
    ports: &'a [u32],
    args: Vec<String>,
    env: &'a [(&'a str, &'a str)],
    limits: Value,
}

impl Server<'_> {
    fn container(self, settings: &Pathways) -> Table {
        let scratch = settings.scratch.iter().map(|folder| format!("--gcs_scratch_location={}", folder.0));
        let args = [format!("--server_port={}", self.ports[0])].into_iter().chain(scratch).chain(self.args);
        Table::from_iter([
            ("name", self.name.into()),
            ("image", self.image.into()),
            ("args", args.map(Value::from).collect()),
            ("env", self.env.iter().map(|(name, value)| variable(name, value)).collect()),
            ("ports", self.ports.iter().map(|port| table([("containerPort", int(*port))])).collect()),
            ("resources", table([("limits", self.limits)])),
        ])
    }
}

fn server_image(settings: &Pathways) -> String {
    settings.server_image.as_ref().map_or_else(|| format!("{IMAGES}/server:latest"), |image| image.0.clone())
}

fn manager_flag(head: &str) -> String {
    format!("--resource_manager_address={head}:{MANAGER_PORT}")
}

/// Returns the init containers that go on beside the run, and end with it.
pub fn head_servers(unit: &Unit<'_>, settings: &Pathways) -> [Value; 2] {
    let head = &*address(unit.name, HEAD);
    let limits = |cpu: &str, memory: &str| table([("cpu", cpu.into()), ("memory", memory.into())]);
    let proxy = Server {
        name: "pathways-proxy",
        image: settings
            .proxy_image
            .as_ref()
            .map_or_else(|| format!("{IMAGES}/proxy_server:latest"), |image| image.0.clone()),
        ports: &[PROXY_PORT],
        args: vec![manager_flag(head)],
        env: &[("PATHWAYS_HEAD", head)],
        limits: limits("16", "100G"),
    };
    let slice =
        unit.resources.tpu.iter().map(|tpu| format!("--instance_type={}:{}", tpu.family.pathways_name, tpu.topology));
    let role = ["--node_type=resource_manager".to_owned(), format!("--instance_count={}", unit.resources.slices)];
    let manager = Server {
        name: "pathways-rm",
        image: server_image(settings),
        ports: &[MANAGER_PORT, 29_002],
        args: role.into_iter().chain(slice).collect(),
        env: &[
            ("HOST_ADDRESS", head),
            ("JOBSET_NAME", unit.name),
            ("REPLICATED_JOB_NAME", HEAD),
            ("TPU_SKIP_MDS_QUERY", "true"),
        ],
        limits: limits("8", "32G"),
    };
    [proxy, manager].map(|server| {
        let mut container = server.container(settings);
        container.insert("restartPolicy", "Always".into());
        container.into()
    })
}

/// Makes the spec of a slice's Job from that of the head's Job.
pub fn worker_job(unit: &Unit<'_>, settings: &Pathways, head_job: &Table) -> Table {
    let (spec, resources, head) = (&unit.batch.plan.spec, unit.resources, &*address(unit.name, HEAD));
    let (device, chips) = devices::request(spec, resources);
    let server = Server {
        name: "pathways-worker",
        image: server_image(settings),
        ports: &[WORKER_PORT, 29_006, 8471, 8080],
        args: vec![manager_flag(head)],
        env: &[
            ("PATHWAYS_HEAD", head),
            ("JOBSET_NAME", unit.name),
            ("REPLICATED_JOB_NAME", WORKER),
            ("MEGASCALE_NUM_SLICES", &resources.slices.to_string()),
            ("MEGASCALE_COORDINATOR_ADDRESS", head),
            ("MEGASCALE_GRPC_ENABLE_XOR_TRACER", "false"),
            ("XCLOUD_ENVIRONMENT", "GCP"),
            ("TPU_MIN_LOG_LEVEL", "0"),
            ("TF_CPP_MIN_LOG_LEVEL", "0"),
        ],
        limits: table([(device, chips.to_string().into())]),
    };
    let mut container = server.container(settings);
    tree::append(&mut container, "env", [from_annotation("MEGASCALE_SLICE_ID", JOB_INDEX)]);
    container.insert("volumeMounts", list([table([("name", "shared-tmp".into()), ("mountPath", "/tmp".into())])]));

    let placement = context::kubernetes(spec, resources).as_table().cloned().unwrap_or_default();
    let inherited =
        ["serviceAccountName", "priorityClassName", "schedulerName", "imagePullSecrets", "hostNetwork", "dnsPolicy"]
            .map(|field| (field, tree::get(head_job, &format!("template.spec.{field}")).unwrap_or(Value::Null)));
    let tmp = table([("path", "/tmp".into()), ("type", "DirectoryOrCreate".into())]);
    let pod = present(inherited.into_iter().chain([
        ("restartPolicy", "OnFailure".into()),
        ("nodeSelector", tree::table_at(&placement, "node_selector").into()),
        ("tolerations", tree::list_at(&placement, "tolerations").into_iter().collect()),
        ("containers", list([container.into()])),
        ("volumes", list([table([("name", "shared-tmp".into()), ("hostPath", tmp)])])),
    ]));
    let mut metadata = tree::table_at(head_job, "template.metadata");
    metadata.unset(&crate::model::value::KeyPath::parse("annotations").child(names::RUNNER_CONTAINER));
    let template = table([("metadata", metadata.into()), ("spec", pod.into())]);
    Table::from_iter([("backoffLimit", int(4 * resources.nodes)), ("template", template)])
}
