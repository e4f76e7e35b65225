//! `[vertex]`, checked by Google's own rules.

use std::sync::LazyLock;

use regex::Regex;

use super::names::AbsolutePath;
use super::read::{At, Many, Named, Reader, Setting, section};
use super::scalars::{Seconds, Text, Whole, checked_text};
use crate::model::error::Diagnostic;
use crate::planner::document::Node;

section! {
    /// What only the vertex target has.
    pub struct Vertex {
        /// The Google Cloud project. Default: $CLOUDSDK_CORE_PROJECT, else $GOOGLE_CLOUD_PROJECT.
        project: Project,
        /// Default: $CLOUDSDK_AI_REGION, else us-central1.
        region: Region,
        /// Such as "a2-highgpu-1g". Default: the smallest that holds [resources].
        machine_type: At<MachineType>,
        /// Such as "NVIDIA_L4", in place of `resources.accelerator`.
        accelerator: At<Text>,
        /// Labels of each job, by which billing reports group costs.
        labels: Named<At<LabelValue>>,
        /// The address of the account as which the runs act.
        service_account: ServiceAccount,
        /// A peered VPC network: projects/NUMBER/global/networks/NAME.
        network: Network,
        /// Use Spot VMs, which cost less and may be taken away.
        spot: bool,
        /// Offer a shell in the browser while a job runs.
        web_access: bool,
        /// The longest that a job may run. Default: 7 days, or more if the runs' `timeout` needs it.
        timeout: At<Seconds>,
        /// The size of the boot disk. Default: 100, plus `resources.disk`.
        disk_gb: Whole<100, 64_000>,
        /// NFS shares in every container.
        nfs: At<Many<Share>>,
    }
}

section! {
    /// An NFS share, which appears at /mnt/nfs/<name>.
    pub struct ShareTable {
        /// The server's IP address.
        server: Text,
        /// The folder that it exports.
        path: AbsolutePath,
        name: ShareName,
    }
}

#[derive(Clone, Debug, schemars::JsonSchema)]
#[schemars(with = "ShareTable")]
pub struct Share {
    pub server: String,
    pub path: String,
    pub name: String,
}

impl Setting for Share {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        match reader.read_whole(node)? {
            ShareTable { server: Some(server), path: Some(path), name: Some(name) } => {
                Ok(Self { server: server.0, path: path.0, name: name.0 })
            }
            _ => Err(Diagnostic::error("a share needs `server`, `path` and `name`")
                .at(&node.span)
                .hint("for example: { server = \"10.0.0.2\", path = \"/share\", name = \"data\" }")),
        }
    }
}

/// Declares text that must match a pattern from end to end.
macro_rules! patterned {
    ($name:ident, $pattern:literal, $what:literal, $rule:literal) => {
        checked_text!(
            $name,
            "string",
            |text| {
                static PATTERN: LazyLock<Regex> =
                    LazyLock::new(|| Regex::new(concat!("^(?:", $pattern, ")$")).expect("the pattern is valid"));
                PATTERN.is_match(text)
            },
            $what,
            $rule
        );
    };
}

// These two go into URLs, and the region into the name of the host that is sent the token.
patterned!(
    Project,
    r"(?:[a-z0-9-]+(?:\.[a-z0-9-]+)+:)?[a-z][a-z0-9-]{4,28}[a-z0-9]|[0-9]{1,20}",
    "a Google Cloud project",
    "give its id, of 6 to 30 lower-case letters, digits and dashes, or its number; `gcloud projects list` shows both"
);
patterned!(
    Region,
    "[a-z]{2,20}-[a-z]{2,20}[0-9]{1,2}",
    "a region",
    "write it as us-central1 or europe-west4, with no zone"
);
patterned!(
    MachineType,
    "[a-z][a-z0-9]*(?:-[a-z0-9]+)+",
    "a machine type",
    "write it as n1-standard-8 or a2-highgpu-1g"
);
patterned!(
    ServiceAccount,
    r"[a-z0-9._-]+@[a-z0-9.-]+",
    "a service account",
    "give its address, such as trainer@my-project.iam.gserviceaccount.com"
);
patterned!(
    Network,
    "projects/[0-9]+/global/networks/[a-z][a-z0-9-]*",
    "the full name of a network",
    "write projects/NUMBER/global/networks/NAME, with the project's number and not its id"
);
patterned!(ShareName, "[A-Za-z0-9][A-Za-z0-9_-]*", "a name for a share", "use letters, digits, - and _");
patterned!(
    LabelKey,
    r"[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}",
    "a label name that Google Cloud takes",
    "use up to 63 lower-case letters, digits, - and _, starting with a letter"
);
patterned!(
    LabelValue,
    r"[\p{Ll}\p{Lo}\p{N}_-]{0,63}",
    "a label value that Google Cloud takes",
    "use up to 63 lower-case letters, digits, - and _; `| slug` makes one"
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_a_region_or_a_project_can_change_a_url() {
        assert!(Region::new("northamerica-northeast1").is_ok());
        assert!(["my-project", "example.com:my-project", "1234567"].iter().all(|text| Project::new(text).is_ok()));
        for text in
            ["", "example.com/", "us-central1.example.com#", "us-central1\n", "a@b-c1", "my-project/..", "..:abcdef"]
        {
            assert!(Region::new(text).is_err() && Project::new(text).is_err(), "{text}");
        }
    }
}
