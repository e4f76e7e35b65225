//! The tables of a sweep file that belong to one target each.

pub struct TargetTable {
    pub name: &'static str,
    /// The keys that say where a launch is, which a retry cannot change.
    pub address_keys: &'static [&'static str],
}

pub const TARGET_TABLES: [TargetTable; 6] = [
    TargetTable { name: "kubernetes", address_keys: &["context", "namespace"] },
    TargetTable { name: "jobset", address_keys: &[] },
    TargetTable { name: "runai", address_keys: &["project"] },
    TargetTable { name: "vertex", address_keys: &["project", "region"] },
    TargetTable { name: "slurm", address_keys: &["host", "folder"] },
    TargetTable { name: "docker", address_keys: &["engine"] },
];
