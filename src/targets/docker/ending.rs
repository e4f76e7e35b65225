//! How a container ended, and what that means for the runs that have no ending of their own.

use serde::{Deserialize, Serialize};

use crate::model::error::Diagnostic;
use crate::model::run::record::FAILURE_CODES;
use crate::model::run::{ReasonCode, RunStatus, State};
use crate::targets::host::folder::{ContainerFolder, write_whole};

const FILE: &str = "ending.json";
const KILLED: i32 = 137;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The container never started. This holds the engine's error.
    NeverStarted(String),
    Exited {
        code: i32,
        out_of_memory: bool,
    },
    /// Someone else removed the container before its end was seen.
    Removed,
}

impl Ending {
    pub fn of(container: &ContainerFolder) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(container.folder.join(FILE)).ok()?).ok()
    }

    pub fn save(&self, container: &ContainerFolder) -> Result<(), Diagnostic> {
        write_whole(&container.folder.join(FILE), &serde_json::to_vec(self).unwrap_or_default())
    }

    /// Returns the run's status given this ending. No exit code makes a run succeed: an entrypoint may end with 0 and
    /// never have started the runner.
    pub fn applied_to(&self, run: RunStatus, launch_id: &str) -> RunStatus {
        let failed = |why: String, remedy: Option<&str>| RunStatus {
            remedy: remedy.map(str::to_owned),
            ..run.clone().inferred(State::Failed, ReasonCode::ContainerFailed, why)
        };
        let was_killed = run.state == State::Failed
            && run.exit_code == Some(KILLED)
            && run.reason_code() != Some(ReasonCode::Timeout);
        match *self {
            Self::Exited { code, out_of_memory: true } if was_killed || (code == KILLED && !run.state.has_ended()) => {
                RunStatus { recorded: was_killed, ..run.out_of_memory(launch_id) }
            }
            _ if run.state.has_ended() => run,
            Self::NeverStarted(ref why) => failed(format!("its container could not start: {why}"), remedy(why)),
            Self::Removed => run.inferred(
                State::Unknown,
                ReasonCode::OutcomeLost,
                "its container was removed, and no outcome was seen",
            ),
            Self::Exited { code: KILLED, .. } => failed("its container was killed".to_owned(), None),
            Self::Exited { code, .. } if run.state == State::Queued => failed(
                format!("its container ended with exit code {code} before the run started; see its log"),
                Some("the image needs /bin/sh and a writable /tmp, and a kept entrypoint must run its arguments"),
            ),
            Self::Exited { code, .. } if code == 0 || FAILURE_CODES.contains(&code) => run.inferred(
                State::Unknown,
                ReasonCode::OutcomeLost,
                "its container has ended, and the record of this run is lost",
            ),
            Self::Exited { code, .. } => failed(format!("its container failed: exit code {code}"), None),
        }
    }
}

fn remedy(complaint: &str) -> Option<&'static str> {
    let remedies = [
        (
            &["pull", "manifest", "docker://", "short-name", "no such image", "image not known"][..],
            "check the image's name, and log in to its registry",
        ),
        (&["/bin/sh"], "the image needs a POSIX shell at /bin/sh"),
        (&["[gpu]", "cdi", "nvidia"], "GPUs need the NVIDIA Container Toolkit, and podman its CDI file"),
        (&["already allocated", "already in use"], "free that port, or take it out of `container.ports`"),
    ];
    let complaint = complaint.to_lowercase();
    remedies.into_iter().find(|(signs, _)| signs.iter().any(|sign| complaint.contains(sign))).map(|(_, remedy)| remedy)
}
