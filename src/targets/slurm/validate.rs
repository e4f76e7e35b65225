//! Asks a cluster what it allows, and whether it would take a batch.

use std::collections::HashMap;

use itertools::Itertools;

use super::arrays::shapes;
use super::check::check_time;
use super::cluster::{Cluster, last_words, sections};
use super::options::request;
use super::reasons::remedy_for_refusal;
use super::site::{Partition, Site};
use super::steerer;
use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Result, count};
use crate::model::value::text::shell_words;
use crate::planner::plan::{Batch, Container};
use crate::targets::runner::shell::stripped;

/// Something that must be on the cluster, with the function of `inspect.sh` that looks for it.
struct Need {
    test: &'static str,
    path: String,
    key: &'static str,
    remedy: &'static str,
}

fn needs(batch: &Batch) -> Vec<Need> {
    let (plan, mut needs) = (&batch.plan, Vec::new());
    if batch.header.output {
        let remedy = "name a folder of yours on the cluster's shared disk";
        needs.push(Need { test: "can_write", path: plan.run_dirs.clone(), key: "`output`", remedy });
    }
    if let Some(project) = &batch.header.project {
        let remedy = "name the login node in `slurm.host`, and send the code with code.from = \"snapshot\"";
        needs.push(Need { test: "exists", path: project.to_string_lossy().into_owned(), key: "the project", remedy });
    }
    let images = plan.spec.variants.iter().filter_map(|variant| variant.shape.image.clone()).unique();
    for path in images.filter(|image| image.starts_with('/') && plan.spec.slurm.container.is_some()) {
        needs.push(Need { test: "exists", path, key: "`image`", remedy: "give its path on the cluster's shared disk" });
    }
    needs
}

/// It takes one round trip, and makes nothing.
pub fn validate(cluster: &Cluster, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<Site> {
    let (plan, needs) = (&batch.plan, needs(batch));
    let shapes = shapes(plan);
    let mut script = "ask_about_batch() {\ncan_write own \"$folder\"\n".to_owned();
    for (number, need) in needs.iter().enumerate() {
        script += &format!("{} need-{number} {}\n", need.test, shell_words([need.path.as_str()]));
    }
    for (number, shape) in shapes.iter().enumerate() {
        let options = request(plan, &plan.containers[shape[0]]);
        script +=
            &format!("try_array shape-{number} {} {}\n", shape.len(), shell_words(options.iter().map(String::as_str)));
    }
    if steerer::is_wanted(batch) {
        let own = cluster.environment.supervisor.as_ref().filter(|_| cluster.on_host().is_empty());
        script += &format!("find_program {}\n", shell_words(own.and_then(|program| program.to_str())));
        script += &format!("try_array steerer 1 {}\n", shell_words(steerer::request(batch).iter().map(String::as_str)));
    }
    script += &format!("}}\n{}", stripped(include_str!("../../../templates/slurm/inspect.sh")));
    let reply = String::from_utf8_lossy(&cluster.ask(&[], &script, &[])?).into_owned();
    let answers: HashMap<_, _> = sections(&reply).into_iter().collect();
    let answer = |name: &str| answers.get(name).copied().unwrap_or_default();

    let site = Site::parse(answer("folder"), answer("config"), answer("partitions"));
    let (site, on_host) = (Site { program: answer("program").to_owned(), ..site }, cluster.on_host());
    let refusal = |message: String| Diagnostic::error(message).kind(ErrorKind::Refused);
    if site.array_size == 0 {
        return Err(refusal("this cluster has turned job arrays off, and sweep submits nothing else".to_owned()).into());
    }
    if answer("own").trim() != "yes" {
        let error = refusal(format!("cannot write to {}{on_host}", site.folder));
        diagnostics.push(error.hint("set `slurm.folder` to a folder of yours on the cluster's shared disk"));
    }
    for (number, Need { test, path, key, remedy }) in needs.iter().enumerate() {
        if answer(&format!("need-{number}")).trim() != "yes" {
            let fault = if *test == "exists" { "is not there" } else { "cannot be written to" };
            diagnostics.push(refusal(format!("{key}, {path}, {fault}{on_host}")).hint(*remedy));
        }
    }
    for (number, shape) in shapes.iter().enumerate() {
        let container = &plan.containers[shape[0]];
        match answer(&format!("shape-{number}")).split_once('\n').unwrap_or_default() {
            ("0", said) => check_partitions(batch, container, &partitions_of(batch, &site, said), diagnostics),
            (_, said) => {
                let asked = shell_words(request(plan, container).iter().map(String::as_str));
                diagnostics
                    .push(refused(said).hint(format!("it was asked for {} with {asked}", count(shape.len(), "job"))));
            }
        }
    }
    if steerer::is_wanted(batch) && site.program.is_empty() {
        let error = refusal(format!("`steer.job` needs `sweep`{on_host}, in a version that has the slurm target"));
        diagnostics.push(error.hint("install it there, on PATH or in ~/.local/bin; or let this machine steer"));
    }
    if let Some((_, said)) = answer("steerer").split_once('\n').filter(|(code, _)| *code != "0") {
        diagnostics.push(refused(said).hint("this is about the job that steers; `steer.partition` gives it another"));
    }
    diagnostics.check().map_err(|error| error.or_kind(ErrorKind::Refused))?;
    Ok(site)
}

/// Returns the error for what sbatch has said.
pub fn refused(said: &str) -> Diagnostic {
    let error = Diagnostic::error(format!("Slurm refuses the jobs: {}", last_words(said)));
    error.kind(ErrorKind::Refused).maybe_hint(remedy_for_refusal(said))
}

/// `said` is the answer of `sbatch --test-only`, which names the partition if the sweep does not.
fn partitions_of<'s>(batch: &Batch, site: &'s Site, said: &str) -> Vec<&'s Partition> {
    let chosen = || said.rsplit_once(" in partition ")?.1.split_whitespace().next();
    let names = batch.plan.spec.slurm.partition.as_ref().map(|names| names.0.as_str()).or_else(chosen);
    let is_named = |partition: &&Partition| names.unwrap_or_default().split(',').contains(partition.name.as_str());
    site.partitions.iter().filter(is_named).collect()
}

/// Slurm takes a job that is over its partition's limits, and lets it wait for ever.
fn check_partitions(batch: &Batch, container: &Container, partitions: &[&Partition], diagnostics: &mut Diagnostics) {
    let (slurm, nodes) = (&batch.plan.spec.slurm, batch.plan.shape_of(container).resources.nodes);
    let Some(roomiest) = partitions.iter().max_by_key(|own| own.max_time.map_or(u32::MAX, |limit| limit.minutes))
    else {
        return;
    };
    // A QOS may lift a partition's limits, and only the accounting knows which does.
    let level = if slurm.qos.is_some() { Diagnostic::warning } else { Diagnostic::error };
    let has_less_time = slurm.options().any(|(name, _)| name == "time-min");
    match (&slurm.time, roomiest.max_time) {
        (Some(time), Some(limit)) if time.minutes > limit.minutes && !has_less_time => diagnostics.push(
            level(format!(
                "the partition `{}` allows {limit}, so jobs of {} would never start",
                roomiest.name, time.value
            ))
            .at(&time.span)
            .hint(format!("set slurm.time = \"{limit}\"; with `output`, longer runs go on in the next job")),
        ),
        (Some(_), _) => {}
        (None, _) => roomiest.default_time.into_iter().for_each(|limit| check_time(batch, limit, None, diagnostics)),
    }
    if partitions.iter().all(|partition| partition.max_nodes.is_some_and(|most| nodes > most)) {
        let message = format!("the partition `{}` does not allow jobs of {nodes} nodes", roomiest.name);
        diagnostics.push(level(message).hint("lower `resources.nodes`, or choose another `slurm.partition`"));
    }
}
