//! What a cluster allows, as `templates/slurm/inspect.sh` prints it.

use std::collections::HashMap;

use crate::planner::spec::slurm::TimeLimit;

/// Slurm's default for MaxArraySize.
const USUAL_ARRAY_SIZE: usize = 1001;
/// Each task reads its array's plan up to its own line, so that file must stay small.
const LARGEST_ARRAY: usize = 10_000;

#[derive(Clone, Debug)]
pub struct Site {
    /// The folder with the launches, from the root.
    pub folder: String,
    pub version: String,
    /// The path of `sweep` on the cluster, if a job is to steer.
    pub program: String,
    /// How many tasks an array may have. It is 0 where arrays are turned off.
    pub array_size: usize,
    pub preempts: bool,
    /// Whether it finds a job's processes by their parents, and not by a cgroup.
    pub tracks_by_parents: bool,
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    pub name: String,
    pub max_time: Option<TimeLimit>,
    /// The limit of a job that asks for none.
    pub default_time: Option<TimeLimit>,
    pub max_nodes: Option<u32>,
}

impl Site {
    /// Returns what a dry run assumes, since it asks nobody.
    pub fn assumed(folder: &str) -> Self {
        let (folder, version, program) = (folder.to_owned(), String::new(), "sweep".to_owned());
        Self {
            folder,
            version,
            program,
            array_size: USUAL_ARRAY_SIZE,
            preempts: true,
            tracks_by_parents: false,
            partitions: Vec::new(),
        }
    }

    pub fn parse(folder: &str, config: &str, partitions: &str) -> Self {
        let settings = config.lines().filter_map(|line| line.split_once('='));
        let config: HashMap<_, _> = settings.map(|(key, value)| (key.trim(), value.trim())).collect();
        let setting = |key| config.get(key).copied().unwrap_or_default();
        let tasks = setting("SchedulerParameters").split(',').find_map(|word| word.strip_prefix("max_array_tasks="));
        let limits = tasks.into_iter().chain([setting("MaxArraySize")]).filter_map(|limit| limit.parse().ok());
        Self {
            folder: folder.to_owned(),
            version: setting("SLURM_VERSION").to_owned(),
            program: String::new(),
            array_size: limits.min().unwrap_or(USUAL_ARRAY_SIZE).min(LARGEST_ARRAY),
            preempts: !["preempt/none", "(null)"].contains(&setting("PreemptType")),
            tracks_by_parents: setting("ProctrackType") == "proctrack/linuxproc",
            partitions: partitions.lines().filter_map(Partition::parse).collect(),
        }
    }

    pub fn batch_folder(&self, launch_id: &str, batch: u32) -> String {
        format!("{}/{launch_id}/round-{batch}", self.folder)
    }
}

impl Partition {
    fn parse(line: &str) -> Option<Self> {
        let field = |key: &str| line.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
        let max_time = field("MaxTime").and_then(TimeLimit::parse);
        Some(Self {
            name: field("PartitionName")?.to_owned(),
            max_time,
            default_time: field("DefaultTime").and_then(TimeLimit::parse).or(max_time),
            max_nodes: field("MaxNodes").and_then(|nodes| nodes.parse().ok()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lower_of_the_two_limits_on_arrays_holds() {
        let config = "MaxArraySize   = 1001\nPreemptType = (null)\nSchedulerParameters = a=1,max_array_tasks=50,b";
        let partitions = "CLUSTER: x\nPartitionName=main DefaultTime=NONE MaxNodes=UNLIMITED MaxTime=1-00:00:00";
        let site = Site::parse("/f", config, partitions);
        assert_eq!((site.array_size, site.preempts), (50, false));
        let day = Some(TimeLimit { minutes: 1440 });
        assert_eq!(
            site.partitions,
            [Partition { name: "main".into(), max_time: day, default_time: day, max_nodes: None }]
        );
    }
}
