//! Slurm's words for why a job waits or is refused, in plain ones and with their remedies.

const SHORTER: &str = "lower `slurm.time`; for the jobs that wait now, `scontrol update JobId=JOB TimeLimit=…`";

/// Why a job is pending.
#[derive(Debug, PartialEq)]
pub struct Wait {
    pub text: String,
    pub remedy: Option<String>,
    /// Whether it will not start without someone's help.
    pub is_stuck: bool,
}

/// `job` is the array's id, which goes into commands.
pub fn explain(reason: &str, job: &str) -> Wait {
    let word = reason.split([',', ':']).next().unwrap_or_default().trim();
    let passes = |text: &str, remedy: Option<&str>| (text.to_owned(), remedy.map(str::to_owned), false);
    let stuck = |text: &str, remedy: &str| (text.to_owned(), Some(remedy.replace("JOB", job)), true);
    let smaller =
        "`sweep cancel` it, and `sweep apply` with less in [resources], or another `slurm.partition` or `slurm.qos`";
    let (text, remedy, is_stuck) = match word {
        "" | "None" => return Wait { text: "waiting for the scheduler".to_owned(), remedy: None, is_stuck: false },
        "Priority" => passes("other jobs are ahead of it", Some("a shorter `slurm.time` lets Slurm fit it into a gap")),
        "Resources" => passes("waiting for a node with enough room", None),
        "JobArrayTaskLimit" | "Dependency" => passes("waiting for other jobs to end", None),
        "BeginTime" => passes("waiting for its earliest start", None),
        "Reservation" => passes("waiting for its reservation", None),
        "ReqNodeNotAvail" | "Nodes required for job are DOWN" => passes(
            "the nodes that suit it are down, taken or reserved",
            Some("`sinfo -R` says why; before maintenance, only a `slurm.time` that ends in time starts"),
        ),
        "PartitionDown" | "PartitionInactive" => {
            passes("its partition starts no jobs now", Some("`sinfo` shows the others"))
        }
        "JobHeldUser" => stuck("its job is held", "scontrol release JOB"),
        "JobHeldAdmin" => stuck("an administrator has held its job", "ask them why"),
        "JobHoldMaxRequeue" => stuck("its job has failed to start too often", "scontrol release JOB"),
        _ if word.ends_with("requeued held") => stuck("its job failed to start, and is held", "scontrol release JOB"),
        "DependencyNeverSatisfied" => {
            stuck("a job that it depends on has failed", "scontrol update JobId=JOB Dependency=")
        }
        "PartitionTimeLimit" => stuck("its time limit is above the partition's", SHORTER),
        _ if word.contains("MaxWallDuration") => stuck("its time limit is above yours", SHORTER),
        "PartitionNodeLimit" | "PartitionConfig" | "BadConstraints" => {
            stuck("its partition has no such nodes for it", smaller)
        }
        "InvalidAccount" | "InvalidQOS" | "AccountNotAllowed" | "QOSNotAllowed" => {
            stuck("its account or QOS may not be used there", "check `slurm.account` and `slurm.qos`")
        }
        _ if word.contains("PerJob") || word.contains("PerNode") || word.starts_with("QOSMin") => {
            stuck("what it asks for is outside the limits for one job", smaller)
        }
        _ if word.contains("Minutes") && !word.contains("RunMinutes") => {
            stuck("its account has used up its time", "ask for more, or choose another `slurm.account`")
        }
        _ if ["QOS", "Assoc", "Max"].iter().any(|prefix| word.starts_with(prefix)) => passes(
            "you or your account have as much running as is allowed",
            Some("it starts when other jobs end; a smaller `node_fraction` gets more runs into each job"),
        ),
        _ => passes("waiting in Slurm's queue", None),
    };
    Wait { text: format!("{text} ({})", reason.trim()), remedy, is_stuck }
}

/// `said` is sbatch's complaint.
pub fn remedy_for_refusal(said: &str) -> Option<&'static str> {
    const REMEDIES: &[(&str, &str)] = &[
        (
            "Submit",
            "each container counts as a job: pack more runs into each, with a smaller `node_fraction`, \
             or with `max_parallel` and `refill = true`",
        ),
        ("MaxWall", "lower `slurm.time`; with `output`, longer runs go on in the next job"),
        ("time limit is invalid", "lower `slurm.time`; with `output`, longer runs go on in the next job"),
        ("account", "check `slurm.account`; `sacctmgr show associations user=$USER` lists yours"),
        ("qos", "check `slurm.qos`; `sacctmgr show associations user=$USER` lists yours"),
        ("partition", "check `slurm.partition`; `sinfo -s` lists them"),
        ("feature", "check `slurm.constraint`; `sinfo -o '%P %f'` lists the features"),
        ("option", "check `slurm.options` against `sbatch --help`"),
        ("node configuration", "compare [resources] with the nodes: `sinfo -o '%P %c %m %G'`"),
        ("gres", "compare [resources] with the nodes: `sinfo -o '%P %c %m %G'`"),
    ];
    REMEDIES.iter().find(|(word, _)| said.contains(word)).map(|(_, remedy)| *remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reason_that_needs_a_person_is_stuck() {
        let passing =
            ["Priority", "JobArrayTaskLimit", "QOSMaxGRESPerUser", "AssocGrpCPURunMinutesLimit", "SomethingNew"];
        assert!(passing.iter().all(|reason| !explain(reason, "7").is_stuck));
        let stuck = [
            "PartitionTimeLimit",
            "QOSMaxWallDurationPerJobLimit",
            "AssocGrpGRESMinutes",
            "launch failed requeued held",
        ];
        assert!(stuck.iter().all(|reason| explain(reason, "7").is_stuck));
        assert_eq!(explain("JobHeldUser", "7").remedy.unwrap(), "scontrol release 7");
        assert!(
            explain("ReqNodeNotAvail, UnavailableNodes:n1", "7")
                .text
                .ends_with("reserved (ReqNodeNotAvail, UnavailableNodes:n1)")
        );
    }
}
