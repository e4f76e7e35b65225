//! Why a container has not started, and whether it ever will by itself. It does no I/O.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;

use super::objects::{container_statuses, is_suspended, pod_condition};
use super::render::jobset::{IF_GATED, TOPOLOGY_GATE};
use crate::model::run::{Reason, ReasonCode, RunStatus, State};

#[derive(Clone, Debug)]
pub struct Clue {
    state: State,
    reason: Option<Reason>,
    remedy: Option<&'static str>,
    stuck: bool,
}

impl Clue {
    pub fn queued(reason: impl Into<String>, remedy: Option<&'static str>) -> Self {
        Self { state: State::Queued, reason: Some(ReasonCode::Waiting.because(reason)), remedy, stuck: false }
    }

    pub fn stuck(state: State, reason: impl Into<String>, remedy: &'static str) -> Self {
        Self { state, reason: Some(ReasonCode::Waiting.because(reason)), remedy: Some(remedy), stuck: true }
    }

    pub fn starting(reason: impl Into<String>, remedy: Option<&'static str>) -> Self {
        Self { state: State::Starting, ..Self::queued(reason, remedy) }
    }

    /// A launch's Secret is made after its first Job, and the node looks again only every 10 to 15 seconds.
    pub fn awaits_secret() -> Self {
        Self {
            reason: Some(ReasonCode::AwaitingSecret.because("waiting for the launch's Secret")),
            ..Self::plain(State::Starting)
        }
    }

    fn is_awaiting_secret(&self) -> bool {
        self.reason.as_ref().is_some_and(|reason| reason.code == ReasonCode::AwaitingSecret)
    }

    pub fn is_stuck(&self) -> bool {
        self.stuck
    }

    pub fn into_words(self) -> Option<String> {
        self.reason.map(|reason| reason.text)
    }

    fn plain(state: State) -> Self {
        Self { state, reason: None, remedy: None, stuck: false }
    }

    pub fn applied_to(self, run: RunStatus) -> RunStatus {
        RunStatus {
            state: self.state,
            reason: self.reason,
            remedy: self.remedy.map(str::to_owned),
            stuck: self.stuck,
            ..run
        }
    }
}

/// `fetched` is what the Job's Workload, or a dry run of its pod, has said.
pub fn of_job(job: &Job, fetched: Option<&Clue>) -> Clue {
    match fetched {
        Some(clue) => clue.clone(),
        None if is_suspended(job) => {
            Clue::queued("its Job is suspended, as a queue keeps it until there is room", None)
        }
        None => Clue::plain(State::Queued),
    }
}

/// `fetched` is what the pod's events have said.
pub fn of_pod(pod: &Pod, fetched: Option<&Clue>) -> Clue {
    if let Some(gate) = pod.spec.as_ref().and_then(|spec| spec.scheduling_gates.as_ref()?.first()) {
        let remedy = match gate.name.starts_with(TOPOLOGY_GATE) {
            true => IF_GATED,
            false => "it starts when the controller that owns this gate lifts it",
        };
        return Clue::queued(format!("held by the scheduling gate `{}`", gate.name), Some(remedy));
    }
    if let Some(condition) = pod_condition(pod, "PodScheduled", "False") {
        let message = condition.message.as_deref().unwrap_or("no reason given");
        // The scheduler goes on to say what else it has tried in vain.
        let asides =
            [" no new claims to deallocate", " preemption:"].into_iter().filter_map(|aside| message.find(aside));
        let message = &message[..asides.min().unwrap_or(message.len())];
        return match message.contains("persistentvolumeclaim") && message.contains("not found") {
            true => Clue::stuck(
                State::Queued,
                format!("missing volume: {message}"),
                "create the claim, or correct [[mounts]]",
            ),
            false => Clue::queued(
                format!("unschedulable: {message}"),
                Some("it starts when a node has room; if none ever will, check [resources] and the node selector"),
            ),
        };
    }
    let Some(spec) = pod.spec.as_ref().filter(|spec| spec.node_name.is_some()) else {
        return match pod
            .spec
            .as_ref()
            .and_then(|spec| spec.scheduler_name.as_deref())
            .filter(|name| *name != "default-scheduler")
        {
            Some(scheduler) => Clue::queued(
                format!("waiting for the scheduler `{scheduler}`"),
                Some("if nothing happens, check `kubernetes.scheduler`, and the scheduler's own queue"),
            ),
            None => Clue::plain(State::Queued),
        };
    };
    for waiting in container_statuses(pod).filter_map(|status| status.state.as_ref()?.waiting.as_ref()) {
        let (reason, message) =
            (waiting.reason.as_deref().unwrap_or_default(), waiting.message.as_deref().unwrap_or_default());
        let remedy = match reason {
            _ if fetched.is_some_and(Clue::is_awaiting_secret) => break,
            // A node that is given many pods at once rations its pulls.
            _ if message.contains("pull QPS exceeded") => return Clue::starting("waiting its turn to pull", None),
            "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull"
                if spec.image_pull_secrets.is_none() =>
            {
                "check `image`; a private one needs `kubernetes.image_pull_secrets`"
            }
            "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
                "check `image` and its pull secrets"
            }
            "CreateContainerConfigError" | "CreateContainerError" => {
                "create what is missing, or `sweep delete` the launch and correct it"
            }
            _ => continue,
        };
        return Clue::stuck(State::Starting, format!("{reason}: {message}"), remedy);
    }
    fetched.cloned().unwrap_or(Clue::plain(State::Starting))
}
