//! Which kinds of object each target has, and which of them a cluster serves. The targets share a namespace.

use futures::future::{join_all, try_join_all};
use http::Method;
use itertools::Itertools;

use super::client::{Client, Metadata, Partial, Request, Resource};
use super::failure::Failure;
use super::render::{Kind, names};
use super::shelves;
use crate::planner::spec::TargetName;
use crate::targets::target::Which;

pub const TARGETS: [TargetName; 3] = [TargetName::Kubernetes, TargetName::Jobset, TargetName::Runai];
/// The kinds whose controllers make Jobs or pods.
pub const CUSTOM: [Kind; 3] = [Kind::JobSet, Kind::Training, Kind::Interactive];

const IF_NO_JOBSETS: &str =
    "have the JobSet controller installed (https://jobset.sigs.k8s.io), or use `--target kubernetes`";

const IF_NO_RUNAI: &str = "Run:ai 3 and KAI have none: set runai.form = \"jobs\", or check `--context`";

pub fn resource_of(kind: Kind) -> Resource {
    match kind {
        Kind::Job | Kind::Steerer => Resource::Jobs,
        Kind::JobSet => Resource::Other("apis/jobset.x-k8s.io/v1alpha2", "jobsets"),
        Kind::Training => Resource::Other("apis/run.ai/v2alpha1", "trainingworkloads"),
        Kind::Interactive => Resource::Other("apis/run.ai/v2alpha1", "interactiveworkloads"),
        Kind::ConfigMap => Resource::ConfigMaps,
    }
}

/// Returns the kind's name as a manifest spells it.
pub fn name_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Job | Kind::Steerer => "Job",
        Kind::JobSet => "JobSet",
        Kind::Training => "TrainingWorkload",
        Kind::Interactive => "InteractiveWorkload",
        Kind::ConfigMap => "ConfigMap",
    }
}

/// Returns the API version, such as `batch/v1` or `v1`.
pub fn api_version(resource: Resource) -> String {
    resource.group().split('/').skip(1).join("/")
}

/// Returns the API group, such as `batch`. The core kinds have none.
pub fn api_group(resource: Resource) -> Option<String> {
    Some(api_version(resource).split_once('/')?.0.to_owned())
}

/// Returns whether its controller makes Jobs, and makes again one that is deleted.
pub fn makes_jobs(kind: Kind) -> bool {
    kind == Kind::JobSet
}

/// Returns the kinds that carry a launch's description.
pub fn of_target(target: TargetName) -> &'static [Kind] {
    match target {
        TargetName::Jobset => &[Kind::JobSet],
        TargetName::Runai => &[Kind::Job, Kind::Training, Kind::Interactive],
        _ => &[Kind::Job],
    }
}

/// Narrows a selector to what one target has made for its runs, which leaves out the steering Job.
pub fn within(target: TargetName, selector: &str) -> String {
    let selector = format!("{selector},!{}", names::STEERER_LABEL);
    match names::target_label(target) {
        Some((key, value)) => format!("{selector},{key}={value}"),
        None => format!("{selector},!{}", names::TARGET_LABEL),
    }
}

/// The server checks rights first, so a kind that it lacks may be refused rather than not found.
pub fn is_out_of_reach(failure: &Failure) -> bool {
    failure.code() == Some(404) || failure.lacks_rights()
}

async fn has_any(client: &Client, request: Request<'_>) -> Result<bool, Failure> {
    #[derive(serde::Deserialize)]
    struct Page {
        metadata: Metadata,
        items: Option<Vec<Partial>>,
    }
    let request = request.only_metadata().with("limit", 1);
    let mut token = String::new();
    loop {
        let page: Page = client.fetch(&request.clone().with("continue", &token)).await?;
        let is_found = page.items.is_some_and(|items| !items.is_empty());
        token = page.metadata.r#continue;
        if is_found || token.is_empty() {
            return Ok(is_found);
        }
    }
}

/// Returns those of the target's kinds that this user can reach here. Some Run:ai sites give their users only
/// workloads, and others only Jobs.
pub async fn served(client: &Client) -> Result<&[Kind], Failure> {
    let kinds = of_target(client.target());
    if kinds == [Kind::Job] {
        return Ok(kinds);
    }
    let find = async || {
        let ask = |kind: &Kind| has_any(client, Request::select(Method::GET, resource_of(*kind), names::LAUNCH_LABEL));
        let (mut served, mut refusal) = (Vec::new(), None);
        for (kind, answer) in kinds.iter().zip(join_all(kinds.iter().map(ask)).await) {
            match answer {
                Ok(_) => served.push(*kind),
                Err(failure) if is_out_of_reach(&failure) => {
                    _ = refusal.get_or_insert(explain_missing_kind(*kind, failure))
                }
                Err(failure) => return Err(failure),
            }
        }
        match refusal {
            Some(refusal) if served.is_empty() => Err(refusal),
            _ => Ok(served),
        }
    };
    client.served.get_or_try_init(find).await.map(Vec::as_slice)
}

/// Returns whether this is one of the target's kinds, but not one that this user can reach here.
pub async fn is_unavailable(client: &Client, kind: Kind) -> Result<bool, Failure> {
    Ok(of_target(client.target()).contains(&kind) && !served(client).await?.contains(&kind))
}

/// Rewords a 404 for a whole kind, which by itself says only "not found".
pub fn explain_missing_kind(kind: Kind, failure: Failure) -> Failure {
    let remedy = match kind {
        Kind::JobSet if failure.lacks_kind() => IF_NO_JOBSETS,
        Kind::Training | Kind::Interactive if failure.lacks_kind() => IF_NO_RUNAI,
        _ => return failure,
    };
    failure.saying(format!("it has no {}s of {}", name_of(kind), api_version(resource_of(kind)))).with_remedy(remedy)
}

/// Lists this target's objects that carry a description.
pub async fn list_metadata(client: &Client, selector: &str) -> Result<Vec<(Kind, Metadata)>, Failure> {
    let selector = &within(client.target(), selector);
    let list = async |kind: &Kind| {
        let found = match kind {
            Kind::Job => shelves::list_metadata(client, selector).await?,
            _ => client.list_metadata(resource_of(*kind), selector).await?,
        };
        Ok::<_, Failure>(found.into_iter().map(|metadata| (*kind, metadata)).collect_vec())
    };
    Ok(try_join_all(served(client).await?.iter().map(list)).await?.into_iter().flatten().collect())
}

/// Returns the other targets that have something in this namespace, as far as can be seen.
pub async fn neighbours(client: &Client, selector: &str) -> Vec<TargetName> {
    let others = TARGETS.into_iter().filter(|target| *target != client.target());
    let searches =
        others.flat_map(|target| of_target(target).iter().chain(&[Kind::ConfigMap]).map(move |kind| (target, *kind)));
    let look = async |(target, kind)| {
        let request = Request::select(Method::GET, resource_of(kind), &within(target, selector)).once();
        has_any(client, request).await.unwrap_or(false).then_some(target)
    };
    join_all(searches.map(look)).await.into_iter().flatten().dedup().collect()
}

/// Selects the objects of these launches, whichever target made them.
pub fn selector(which: Which<'_>) -> String {
    let managed = format!("{}={}", names::MANAGED_LABEL.0, names::MANAGED_LABEL.1);
    match which {
        Which::All => format!("{managed},{}", names::LAUNCH_LABEL),
        Which::Sweep(name) => format!("{managed},{}={}", names::SWEEP_LABEL, names::label_value(name)),
        Which::Launch(id) => names::selector(id),
    }
}
