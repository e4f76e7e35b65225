//! The keys of a sweep file, as they are written. The doc comments here are what editors show.

use super::after::AfterTable;
use super::args::{ArgsTable, Style};
use super::build::BuildTable;
use super::code::CodeTable;
use super::command::{Command, Env};
use super::container::ContainerTable;
use super::docker::Docker;
use super::identity::IdentityTable;
use super::jobset::Jobset;
use super::kubernetes::Kubernetes;
use super::metrics::Metric;
use super::mounts::Mount;
use super::names::{Annotations, Image, Labels};
use super::read::{At, Many, Named, Reader, Sections, Setting, choice, section};
use super::resources::ResourcesTable;
use super::runai::Runai;
use super::scalars::{Duration, Formula, Seconds, Text, Whole};
use super::secrets::Secrets;
use super::slurm::Slurm;
use super::steering_keys::{Budget, EarlyStopTable, SteerTable};
use super::target_name::TargetName;
use super::vertex::Vertex;
use super::wandb::Wandb;
use crate::model::error::Diagnostic;
use crate::model::value::{KeyGlobs, Table};
use crate::planner::document::Node;
use crate::planner::expr::Expr;

pub type Formulas = Named<At<Formula>>;

section! {
    /// A sweep: a base config, the overrides to try, and where to run them.
    pub struct File {
        /// Default: the file's name without its extension.
        name: At<String>,
        /// The program and its first arguments: a list, or one string that is split as a shell would.
        command: Command,
        /// The container image. Every target but `local` needs one.
        image: Image,
        /// Where the runs go. Default: kubernetes.
        target: TargetName,
        /// Sweep files that this one is laid over.
        extends: Many<String>,
        /// The text of files that this one names, by their paths. They are read from here, and not from the disk.
        inline_files: Named<String>,
        /// Settings that `--profile NAME` lays over this file.
        profiles: Sections<Profile>,
        /// The config that every run starts from: a table, a TOML, YAML or JSON file, or a list of those.
        base: Node,
        after: At<AfterTable>,
        /// Every combination of these lists; the last key varies fastest.
        grid: Formulas,
        /// Lists of equal length that advance together.
        zip: Many<Formulas>,
        /// Lists to choose from, or distributions such as "loguniform(1e-5, 1e-2)".
        random: Formulas,
        /// How many draws [random] makes; in a search, the most that it makes.
        samples: At<Whole<1, 1_000_000>>,
        /// With "bayes", later draws learn from the first metric of earlier runs. Default: random.
        sampler: Sampler,
        /// Default: 0.
        sample_seed: Whole<0, { u32::MAX }>,
        /// What the sweep may spend: a number of full runs, or GPU-hours such as "200h".
        budget: Budget,
        early_stop: At<EarlyStopTable>,
        /// Once this many runs have failed and none has succeeded, the rest are cancelled.
        max_failures: Whole<1, 1_000_000>,
        steer: At<SteerTable>,
        /// Keys computed from the resolved config, in file order.
        derived: Formulas,
        /// Runs for which one of these expressions is false are dropped.
        conditions as "where": Many<Expr>,
        /// Alternatives, each crossed with the top-level axes.
        overrides: Many<At<Override>>,
        /// Refuse a key that `base` lacks.
        strict: bool,
        /// A JSON Schema file that every resolved config must satisfy.
        schema: String,
        /// Keys that are left out of the run id.
        ignore: KeyGlobs,
        /// Values that the program has when a key is not passed. A key with that value is left out of the run id.
        program_defaults: Table,
        /// Keys such as "seed". Runs that differ only in these are judged by their mean.
        mean_over: Many<String>,
        /// How the config reaches the program: a style, or a table with `style` and its options.
        args: At<OrName<ArgsTable, Style>>,
        /// The share of a node that one run needs: a number or an expression in (0, 1], or "auto" to measure it.
        /// Default: 1.
        node_fraction: At<Formula>,
        /// The expected length of a run, such as "2h", or an expression that gives seconds.
        duration: At<Duration>,
        /// One container's GPUs, CPUs and memory, or the name of a preset.
        resources: At<OrName<ResourcesTable, String>>,
        /// Named sets of resources.
        presets: Sections<ResourcesTable>,
        /// A run that takes longer is stopped, and has failed.
        timeout: At<Seconds>,
        /// How often a failed run is repeated in its container. Default: 0.
        retries: Whole<0, 100>,
        /// The time from SIGTERM to SIGKILL. Default: 30s.
        grace: Seconds,
        /// A folder that outlives the container; `run.dir` is a folder in it.
        output: At<Text>,
        /// How many containers run at once. Default: all on a cluster, one on this machine.
        max_parallel: At<Whole<1, 100_000>>,
        /// Whether a container starts a waiting run as soon as it has room, when `max_parallel` holds runs back.
        /// Default: true on this machine, and elsewhere when runs share containers.
        refill: bool,
        /// Someone works in the container, so Run:ai gets an interactive workload. `sweep shell` sets it.
        interactive: bool,
        /// Shell lines that run once in each container, before its runs.
        setup: Many<Text>,
        /// Environment variables of the runs.
        env: Env,
        /// Labels of every Job and pod.
        labels: At<Labels>,
        /// Annotations of every Job and pod.
        annotations: At<Annotations>,
        /// Volumes in every container.
        mounts: At<Many<Mount>>,
        /// Where the code comes from.
        code: At<CodeTable>,
        build: At<BuildTable>,
        /// Variables whose values stay out of manifests, logs and the ledger.
        secrets: Secrets,
        container: At<ContainerTable>,
        identity: At<IdentityTable>,
        /// What the program prints; the first one ranks the runs.
        metrics: Sections<Metric>,
        wandb: At<Wandb>,
        kubernetes: At<Kubernetes>,
        jobset: At<Jobset>,
        runai: At<Runai>,
        vertex: At<Vertex>,
        slurm: At<Slurm>,
        docker: At<Docker>,
        /// Free values for your own template.
        vars: Table,
    }
}

section! {
    /// One alternative. A key that it sets or sweeps replaces the top-level axis of that key.
    pub struct Override {
        /// Shown by `plan`, and known to expressions as `run.override`.
        name: String,
        /// Config keys to change.
        set: Named<Node>,
        /// Config keys to remove.
        unset: Many<At<String>>,
        grid: Formulas,
        zip: Many<Formulas>,
        random: Formulas,
        samples: At<Whole<1, 1_000_000>>,
        derived: Formulas,
        /// Holds as well as the top-level `where`.
        conditions as "where": Many<Expr>,
        node_fraction: At<Formula>,
        duration: At<Duration>,
        /// A table that is laid over the top-level resources, or the name of a preset.
        resources: OrName<ResourcesTable, String>,
        command: Command,
        /// Laid over the top-level [env].
        env: Env,
        image: Image,
        setup: Many<Text>,
    }
}

choice! {
    #[derive(Default)]
    pub enum Sampler {
        #[default]
        Random = "random",
        Sobol = "sobol",
        Bayes = "bayes",
    }
}

/// A table that may be written as one word `W`. Loading has already turned the word into a table.
#[derive(Clone, Debug)]
pub struct OrName<T, W>(pub T, std::marker::PhantomData<W>);

impl<T: schemars::JsonSchema, W: schemars::JsonSchema> schemars::JsonSchema for OrName<T, W> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        format!("{}_or_name", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "anyOf": [generator.subschema_for::<W>(), generator.subschema_for::<T>()] })
    }
}

impl<T: Setting, W: schemars::JsonSchema> Setting for OrName<T, W> {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        T::read(node, reader).map(|table| Self(table, std::marker::PhantomData))
    }
}

/// A profile has its values checked when it is chosen, and its keys always.
#[derive(Clone, Debug, schemars::JsonSchema)]
#[schemars(with = "File")]
pub struct Profile;

impl Setting for Profile {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        for (key, value) in Named::<Node>::read(node, reader)?.0 {
            if !File::KEYS.contains(&key.as_str()) {
                reader.refuse_unknown_key(&key, &value, File::KEYS);
            }
        }
        Ok(Self)
    }
}

/// Returns a hint if `key`, which was found in a table, belongs at the top level.
pub fn misplaced_hint(key: &str) -> Option<String> {
    File::KEYS.contains(&key).then(|| super::read::move_to_top(key))
}
