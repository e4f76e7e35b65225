//! `[container]`: how containers are started, on every target that has them.

use itertools::Itertools;

use super::read::{Many, choice, section};
use super::scalars::Whole;

section! {
    /// How containers are started.
    pub struct ContainerTable {
        /// Start the image's entrypoint, with the runner as its arguments.
        keep_entrypoint: bool,
        /// When the image is pulled. Default: the target's own rule.
        pull: Pull,
        /// Share the node's IPC namespace and its /dev/shm.
        host_ipc: bool,
        /// Share the node's network.
        host_network: bool,
        /// Ports that the runs listen on.
        ports: Many<Whole<1, 65_535>>,
    }
}

choice! {
    pub enum Pull {
        Always = "always",
        Missing = "missing",
        Never = "never",
    }
}

#[derive(Clone, Debug, Default)]
pub struct ContainerSettings {
    pub keep_entrypoint: bool,
    pub pull: Option<Pull>,
    pub host_ipc: bool,
    pub host_network: bool,
    pub ports: Vec<u16>,
}

impl ContainerTable {
    pub fn finish(self) -> ContainerSettings {
        ContainerSettings {
            keep_entrypoint: self.keep_entrypoint.unwrap_or(false),
            pull: self.pull,
            host_ipc: self.host_ipc.unwrap_or(false),
            host_network: self.host_network.unwrap_or(false),
            ports: Many::or_none(self.ports).into_iter().map(|port| port.0 as u16).unique().collect(),
        }
    }
}

impl ContainerSettings {
    pub fn never_pulls(&self) -> bool {
        self.pull == Some(Pull::Never)
    }
}

impl Pull {
    /// Returns the matching `imagePullPolicy` of a pod.
    pub fn policy(self) -> &'static str {
        match self {
            Self::Always => "Always",
            Self::Missing => "IfNotPresent",
            Self::Never => "Never",
        }
    }
}
