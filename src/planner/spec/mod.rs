//! A loaded tree and the facts of the launch in; the typed, checked sweep out. Also the file's JSON Schema.

mod accelerator;
pub mod args;
mod build;
pub mod code;
mod command;
mod container;
pub mod docker;
mod features;
mod file;
mod flaws;
mod folders;
mod identity;
pub mod jobset;
mod kubernetes;
mod levels;
pub mod metrics;
mod order;
mod place;
mod read;
mod resources;
pub mod runai;
mod scalars;
mod schema;
mod secrets;
mod variant;
pub mod vertex;
mod wandb;

use std::sync::Arc;

use indexmap::IndexMap;

pub use accelerator::Tpu;
use args::ArgsTable;
pub use build::Build;
pub use code::{Code, CodeSource};
pub use container::ContainerSettings;
pub use features::Feature;
use file::File;
pub use file::{Sampler, TargetName};
use flaws::Flaws;
pub use identity::Identity;
pub use kubernetes::{Kubernetes, Layout, Mount, Volume, is_sweeps_own};
pub use place::Place;
pub use read::{At, misplaced_hint};
use read::{Many, Reader};
pub use resources::Resources;
pub use scalars::{Formula, Seconds};
pub use schema::json_schema;
pub use secrets::{Secret, SecretSource};
pub use variant::{Keyed, Shape, Variant};

use crate::model::error::{Diagnostic, Diagnostics, Result, Source, Span};
use crate::model::run::Git;
use crate::model::value::{KeyGlobs, KeyPath, Table, Value};
use crate::planner::document::Node;
use crate::planner::expr::{Scope, table};
use crate::planner::load::{BaseChange, Loaded};

/// What templates know besides the config. It comes from outside, so that planning stays pure.
#[derive(Clone, Debug)]
pub struct Facts {
    pub launch_id: String,
    pub user: String,
    pub git: Option<Git>,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub name: String,
    pub facts: Facts,
    pub target: TargetName,
    pub place: Place,
    pub base: Node,
    pub base_changes: Vec<BaseChange>,
    /// False after a mistake in one of the keys that decide what the configs are.
    pub configs_are_whole: bool,
    /// One for each override, or one if there are none.
    pub variants: Vec<Variant>,
    pub sampler: Sampler,
    pub sample_seed: u32,
    pub strict: bool,
    pub schema: Option<Node>,
    pub ignore: KeyGlobs,
    pub args: ArgsTable,
    pub args_as_written: Value,
    pub timeout: Option<Seconds>,
    pub retries: u32,
    pub grace: Seconds,
    pub output: Option<At<String>>,
    pub max_parallel: Option<At<usize>>,
    pub interactive: bool,
    pub labels: IndexMap<String, String>,
    pub annotations: IndexMap<String, String>,
    pub mounts: Vec<Mount>,
    pub code: Code,
    pub build: Option<Build>,
    pub secrets: Vec<Secret>,
    pub container: ContainerSettings,
    pub identity: Identity,
    pub metrics: IndexMap<String, metrics::Metric>,
    pub kubernetes: Kubernetes,
    pub jobset: jobset::Jobset,
    pub runai: runai::Runai,
    pub vertex: vertex::Vertex,
    pub docker: docker::Docker,
    /// The tables that the file has, whatever is in them.
    tables: Vec<Feature>,
    pub template: Option<Arc<Source>>,
    pub vars: Table,
}

impl Facts {
    /// `launch`, `user` and `git`, as templates see them.
    pub fn names(&self) -> Table {
        let git = self
            .git
            .iter()
            .map(|git| ("git", table([("commit", (*git.commit).into()), ("branch", (*git.branch).into())])));
        [("launch", table([("id", (*self.launch_id).into())])), ("user", (*self.user).into())]
            .into_iter()
            .chain(git)
            .collect()
    }
}

impl Spec {
    /// Goes on after a mistake, with that setting left out, so that later stages can report theirs too.
    pub fn read(loaded: &Loaded, facts: Facts, diagnostics: &mut Diagnostics) -> Result<Self> {
        let scope = Scope { config: None, given: Arc::new(facts.names()) };
        let loaded_well = diagnostics.errors() == 0;
        let mut file: File = Reader { scope: &scope, diagnostics }.read(&loaded.root).unwrap_or_default();
        let flaws = if diagnostics.errors() == 0 { Flaws::default() } else { Flaws::find(&loaded.root, &scope) };
        let name = file.name.take().and_then(|name| diagnostics.keep(checked_name(name))).unwrap_or_default();
        let build = file.build.take().filter(|_| !flaws.touch(&["image", "build"]));
        let build = build.and_then(|table| Build::new(table, file.image.as_mut(), facts.git.as_ref(), diagnostics));
        let variants =
            levels::variants(&mut file, &name, loaded, &flaws, diagnostics).ok_or_else(|| diagnostics.fail())?;
        if let Some(timeout) = file.timeout.as_ref().filter(|timeout| timeout.0 == 0) {
            let error = Diagnostic::error("a `timeout` of zero would stop every run at once").at(&timeout.span);
            diagnostics.push(error.hint("leave it out for no limit"));
        }
        let args = file.args.map(|args| args.value.0).unwrap_or_default();
        flaws.suppress_follow_on_errors(&["args"], diagnostics, |diagnostics| args.check(diagnostics));
        let secrets = file.secrets.unwrap_or_default().0;
        secrets::refuse_clashes(&secrets, &variants, diagnostics);
        let (target, container) = (file.target.unwrap_or_default(), or_default(file.container).finish());
        let code = or_default(file.code.filter(|_| !flaws.touch(&["code"]))).finish();
        flaws.suppress_follow_on_errors(&["secrets"], diagnostics, |diagnostics| code.check(&secrets, diagnostics));
        let identity = flaws.suppress_follow_on_errors(&["identity", "container"], diagnostics, |diagnostics| {
            or_default(file.identity).finish(container.keep_entrypoint, diagnostics)
        });
        Ok(Self {
            name,
            place: Place::read(&loaded.root, target, &facts),
            facts,
            target,
            base: file.base.unwrap_or_else(|| Node::empty_table(loaded.root.span.clone())),
            base_changes: loaded.base_changes.clone(),
            configs_are_whole: loaded_well && !flaws.touch_configs(),
            variants,
            sampler: file.sampler.unwrap_or_default(),
            sample_seed: file.sample_seed.map_or(0, |seed| seed.0),
            strict: file.strict.unwrap_or(false),
            schema: loaded.schema.clone(),
            ignore: file.ignore.unwrap_or_default(),
            args,
            args_as_written: loaded.root.get("args").map_or(Value::Null, Node::to_value),
            timeout: file.timeout.map(|timeout| timeout.value),
            retries: file.retries.map_or(0, |retries| retries.0),
            grace: file.grace.unwrap_or(Seconds(30)),
            output: file.output.map(|output| output.map(|text| text.0)),
            max_parallel: file.max_parallel.map(|limit| limit.map(|limit| limit.0 as usize)),
            interactive: file.interactive.unwrap_or(false),
            labels: file.labels.map(|labels| labels.value.0).unwrap_or_default(),
            annotations: file.annotations.map(|annotations| annotations.value.0).unwrap_or_default(),
            mounts: Many::or_none(file.mounts.map(|mounts| mounts.value)),
            code,
            build,
            identity,
            secrets,
            container,
            metrics: file.metrics.map(|metrics| metrics.0).unwrap_or_default(),
            kubernetes: or_default(file.kubernetes),
            jobset: or_default(file.jobset),
            runai: or_default(file.runai),
            vertex: or_default(file.vertex),
            docker: or_default(file.docker),
            tables: features::tables(&loaded.root),
            template: loaded.template.clone(),
            vars: file.vars.unwrap_or_default(),
        })
    }

    pub fn lacks_an_image(&self) -> bool {
        self.variants.iter().any(|variant| variant.shape.image.is_none())
    }

    /// Where a run of `variant` got the value at `path`.
    pub fn origin<'a>(&'a self, variant: &'a Variant, path: &KeyPath) -> &'a Span {
        let changes = variant.changes().filter(|(changed, ..)| path.starts_with(changed));
        let change = changes.max_by_key(|(changed, ..)| changed.segments().len());
        change.map_or_else(|| &self.base.toward(path).0.span, |(.., value)| value)
    }
}

fn or_default<T: Default>(table: Option<At<T>>) -> T {
    table.map(|table| table.value).unwrap_or_default()
}

fn checked_name(name: At<String>) -> Result<String, Diagnostic> {
    if name.trim().is_empty() || name.len() > 250 || name.contains(char::is_control) {
        let error = Diagnostic::error("a sweep's name must be one line of 1 to 250 bytes").at(&name.span);
        return Err(error.hint("set `name` to something short"));
    }
    if name.contains("{{") {
        let error = Diagnostic::error("`name` cannot be a template, because run ids are made from it").at(&name.span);
        return Err(error.hint("put what changes in [labels], or use --set name=…"));
    }
    Ok(name.value)
}
