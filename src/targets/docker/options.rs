//! The engine's command line for one container.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::engine::ContainerEngine;
use crate::model::run::Header;
use crate::model::value::hex;
use crate::planner::plan;
use crate::planner::spec::{Identity, Resources, Spec, Volume};
use crate::targets::host::folder::BatchFolder;
use crate::targets::host::home::expand_home;
use crate::targets::host::host_batch::HostBatch;
use crate::targets::host::runtime::REPORTING_SECONDS;
use crate::targets::labels::{LAUNCH_LABEL, MANAGED_LABEL, SWEEP_LABEL, USER_LABEL};
use crate::targets::runner::Script;

/// The runner's folder lies in the container's own layer, where any user may write. A folder of this machine would not
/// do: the runner's pipes cannot be made in one that a virtual machine shares.
pub const WORK: &str = "/tmp/sweep";
pub const INPUT: &str = "/etc/sweep";
/// Holds the plan, the credentials and the scratch folders.
pub const OWN: &str = "/sweep";
pub const SCRATCH: &str = "/sweep/runs";
pub const RUNNER_FILE: &str = "runner.sh";
const PLAN: &str = "/sweep/plan";
const CREDENTIALS: &str = "/sweep/credentials.json";
/// This amounts to no limit, as in a pod. The engines' own 64 MB breaks data loaders.
const ROOMY_SHM: u64 = 1 << 40;

/// Returns the container's name. It holds the launch's time, because ids can be used again and a leftover container
/// must never pass for a new one.
pub fn name(header: &Header, index: usize) -> String {
    format!("sweep-{}-{}-{index}-{:x}", header.id, header.batch.number, header.created)
}

/// Returns the label that tells a launch's containers from those of the same id in another state directory.
pub fn folder_label(launch_folder: &Path) -> String {
    format!("sweep-planner/folder={}", hex(&Sha256::digest(launch_folder.as_os_str().as_encoded_bytes())[..8]))
}

pub fn credentials(spec: &Spec) -> Option<PathBuf> {
    spec.docker.credentials.as_ref().map(|file| expand_home(&file.value.0))
}

/// Returns the folder that holds a home for each container, if the launch has to provide them.
pub fn homes(batch_folder: &BatchFolder) -> PathBuf {
    batch_folder.launch_folder().join("homes")
}

pub fn home(host_batch: &HostBatch<'_>, index: usize) -> PathBuf {
    homes(&host_batch.batch_folder).join(format!("{}-{index}", host_batch.batch.header.batch.number))
}

/// Returns all arguments of the engine's `create`. GPUs are claimed only as a container starts, so they are not among
/// its `options`.
pub fn create(engine: &ContainerEngine, devices: &[String], options: Vec<String>) -> Vec<String> {
    let gpus = match devices {
        [] => Vec::new(),
        _ if engine.is_podman => devices.iter().map(|device| format!("--device=nvidia.com/gpu={device}")).collect(),
        // The value is CSV, so without these quotes only the first device would count.
        _ => vec![format!("--gpus=\"device={}\"", devices.join(","))],
    };
    [vec!["create".to_owned()], gpus, options].concat()
}

pub fn options(engine: &ContainerEngine, host_batch: &HostBatch<'_>, container: &plan::Container) -> Vec<String> {
    let (batch, index) = (host_batch.batch, index_of(host_batch, container));
    let (spec, header) = (&batch.plan.spec, &batch.header);
    let own_labels =
        [(LAUNCH_LABEL, &*header.id), MANAGED_LABEL, (SWEEP_LABEL, &header.sweep), (USER_LABEL, &header.user)];
    let labels = spec.labels.iter().map(|(key, value)| (&**key, &**value)).chain(own_labels);
    let labels = labels
        .map(|(key, value)| format!("{key}={value}"))
        .chain([folder_label(host_batch.batch_folder.launch_folder())]);

    let mut env = host_batch.without_devices(Script::new(batch).container_env());
    env.extend(spec.docker.credentials.as_ref().map(|_| ("GOOGLE_APPLICATION_CREDENTIALS", CREDENTIALS)));
    // Given a bare name, the client takes the value from its own environment.
    let secrets = spec.secrets.iter().filter(|secret| secret.is_from_this_machine()).map(|secret| secret.name.clone());
    let env = env.into_iter().map(|(name, value)| format!("{name}={value}")).chain(secrets);

    let mut words = vec![format!("--name={}", name(header, index))];
    words.extend(labels.map(|label| format!("--label={label}")));
    words.extend(spec.container.pull.map(|pull| format!("--pull={pull}")));
    // The default log driver may be a journal, which drops lines, or a service that cannot be read back.
    words.extend(["--log-driver=json-file", "--stop-signal=TERM"].map(str::to_owned));
    words.push(format!("--stop-timeout={}", spec.grace.0 + REPORTING_SECONDS));
    words.extend(limits(engine, spec, &batch.plan.resources_of(container)));
    words.extend(network(host_batch).chain(user(&spec.identity)).chain(mounts(host_batch, index)));
    words.extend(env.map(|variable| format!("--env={variable}")));
    words.extend(spec.docker.options.iter().flat_map(|options| &options.0).map(|option| option.0.clone()));
    let image = batch.plan.shape_of(container).image.clone().unwrap_or_default();
    words.extend(match spec.container.keep_entrypoint {
        true => ["--".to_owned(), image, "/bin/sh".to_owned()],
        false => ["--entrypoint=/bin/sh".to_owned(), "--".to_owned(), image],
    });
    words.extend([format!("{INPUT}/{RUNNER_FILE}"), format!(". {PLAN}")]);
    words
}

/// Finds the image among the words that `options` returned.
pub fn image(options: &[String]) -> Option<&str> {
    options.iter().skip_while(|word| *word != "--").nth(1).map(String::as_str)
}

fn index_of(host_batch: &HostBatch<'_>, container: &plan::Container) -> usize {
    host_batch.batch.plan.runs[container.runs[0]].container
}

fn limits(engine: &ContainerEngine, spec: &Spec, resources: &Resources) -> Vec<String> {
    // Docker refuses a limit above what it has, and one below a hundredth.
    let most = engine.cpus.map_or(u64::MAX, |cpus| cpus * 1000);
    let cpus = resources.cpu_limit.map(|cpu| format!("--cpus={}", cpu.0.clamp(10, most) as f64 / 1000.0));
    let memory = resources
        .memory_limit
        .iter()
        .flat_map(|limit| ["memory", "memory-swap"].map(|flag| format!("--{flag}={}", limit.0)));
    let shm = match spec.container.host_ipc {
        true => "--ipc=host".to_owned(),
        false => format!("--shm-size={}", resources.shm.or(resources.memory).map_or(ROOMY_SHM, |size| size.0)),
    };
    cpus.into_iter().chain(memory).chain([shm]).collect()
}

fn network(host_batch: &HostBatch<'_>) -> impl Iterator<Item = String> {
    let settings = &host_batch.batch.plan.spec.container;
    // Containers that run side by side cannot all have the same port here, so the engine chooses theirs.
    let keeps_numbers = host_batch.at_once() == 1 && !host_batch.batch.plan.spec.interactive;
    let published = settings.ports.iter().filter(|_| !settings.host_network).map(move |port| {
        format!("--publish=127.0.0.1:{}:{port}", if keeps_numbers { port.to_string() } else { String::new() })
    });
    settings.host_network.then(|| "--network=host".to_owned()).into_iter().chain(published)
}

pub fn user(identity: &Identity) -> impl Iterator<Item = String> {
    let group = identity.gid.map(|gid| format!(":{gid}")).unwrap_or_default();
    let user = identity.uid.map(|uid| format!("--user={uid}{group}"));
    user.into_iter().chain(identity.groups.iter().map(|gid| format!("--group-add={gid}")))
}

/// Mounts one of the launch's own files or folders. `z` lets containers use it where SELinux is on.
pub fn own_mount(source: &Path, path: &str, mode: &str) -> String {
    format!("--volume={}:{path}:{mode},z", source.display())
}

fn mounts(host_batch: &HostBatch<'_>, index: usize) -> Vec<String> {
    let (batch_folder, spec) = (&host_batch.batch_folder, &host_batch.batch.plan.spec);
    let mut words = vec![
        own_mount(&batch_folder.0.join(BatchFolder::INPUT), INPUT, "ro"),
        own_mount(&batch_folder.container(index).plan(), PLAN, "ro"),
    ];
    words.extend(spec.output.is_none().then(|| own_mount(&batch_folder.scratch(), SCRATCH, "rw")));
    words.extend(spec.scratch_home().map(|path| own_mount(&home(host_batch, index), path, "rw")));
    words.extend(credentials(spec).map(|file| mount("bind", &file.to_string_lossy(), CREDENTIALS, true)));
    words.extend(spec.mounts.iter().map(|own| match &own.source {
        Volume::Claim(name) => mount("volume", name, &own.path, own.read_only),
        Volume::HostPath(folder) => mount("bind", folder, &own.path, own.read_only),
    }));
    words
}

/// Writes a `--mount`. Unlike `--volume`, it takes any path, and never makes an empty folder instead of a missing one.
pub fn mount(kind: &str, source: &str, path: &str, read_only: bool) -> String {
    let fields = [format!("type={kind}"), format!("source={source}"), format!("target={path}")];
    let as_csv = |field: String| match field.contains([',', '"', '\n']) {
        true => format!("\"{}\"", field.replace('"', "\"\"")),
        false => field,
    };
    // For a volume, podman 4 knows only this spelling.
    format!("--mount={}", fields.map(as_csv).into_iter().chain(read_only.then(|| "ro".to_owned())).join(","))
}
