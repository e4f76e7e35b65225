//! Reads a sweep's settings from its tree, and binds them to a launch id.

use super::after::After;
use super::build::Build;
use super::facts::Facts;
use super::file::File;
use super::flaws::Flaws;
use super::read::{At, Many, Reader, peek};
use super::scalars::{Seconds, Text};
use super::steering::Steering;
use super::sweep::Spec;
use super::{features, levels};
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::Git;
use crate::model::value::{KeyPath, Value};
use crate::planner::document::Node;
use crate::planner::expr::StepBudget;
use crate::planner::load::{Loaded, mentions};

/// A sweep's settings, read once. The launch id is not known then, so `Facts::NO_LAUNCH_ID` stands for it.
pub struct Settings {
    pub loaded: Loaded,
    /// The settings as they are with the stand-in.
    pub spec: Spec,
    file: File,
}

impl Settings {
    /// Goes on after a mistake, with that setting left out, so that later stages can report theirs too.
    pub fn read(loaded: Loaded, user: String, git: Option<Git>, diagnostics: &mut Diagnostics) -> Result<Self> {
        let facts = Facts::without_launch(user, git);
        let (scope, loaded_well) = (facts.scope(), diagnostics.errors() == 0);
        let mut reader = Reader { scope: &scope, top_level_keys: File::KEYS, diagnostics };
        let file: File = StepBudget::once(|| reader.read(&loaded.root).unwrap_or_default());
        let flaws = if diagnostics.errors() == 0 {
            Flaws::default()
        } else {
            StepBudget::once(|| Flaws::find(&loaded.root, &scope))
        };
        let mut spec = Spec::new(file.clone(), &loaded, facts, &flaws, diagnostics)?;
        spec.configs_are_whole &= loaded_well;
        Ok(Self { loaded, spec, file })
    }

    /// Returns the settings of one launch. Only the keys that name `launch` are evaluated with its id, and the only
    /// errors are those that the id brings, such as a label that it makes too long.
    pub fn bind(&self, launch_id: &str) -> Result<Spec> {
        let facts = Facts { launch_id: launch_id.to_owned(), ..self.spec.facts.clone() };
        let entries = self.loaded.root.entries().into_iter().flatten();
        let dependent: Vec<_> = entries.filter(|(_, node)| mentions(node, "launch")).collect();
        if dependent.is_empty() {
            return Ok(Spec { facts, ..self.spec.clone() });
        }
        let (mut file, scope, diagnostics) = (self.file.clone(), facts.scope(), &mut Diagnostics::default());
        let mut reader = Reader { scope: &scope, top_level_keys: File::KEYS, diagnostics };
        dependent.into_iter().for_each(|(key, node)| file.read_key(key, node, &mut reader));
        diagnostics.check()?;
        let spec = Spec::new(file, &self.loaded, facts, &Flaws::default(), diagnostics)?;
        diagnostics.check().map(|()| spec)
    }
}

/// Returns one text of a table, from a sweep or from the user's config alone, or `None` if it has a mistake.
pub fn peek_text(root: &Node, table: &str, key: &str, facts: &Facts) -> Option<String> {
    peek::<Text>(root.get(table)?.get(key)?, &facts.scope()).map(|text| text.0)
}

impl Spec {
    /// Checks the keys against each other, and fills in the defaults.
    fn new(
        mut file: File,
        loaded: &Loaded,
        facts: Facts,
        flaws: &Flaws,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self> {
        let name = file.name.take().and_then(|name| diagnostics.keep(checked_name(name))).unwrap_or_default();
        let build = file.build.take().filter(|_| !flaws.affect(&["image", "build"]));
        let build = build.and_then(|table| Build::new(table, file.image.as_mut(), facts.git.as_ref(), diagnostics));
        let fills_wandb_config = file.wandb.as_ref().is_some_and(|wandb| wandb.config == Some(true));
        let variants =
            levels::variants(&mut file, &name, loaded, flaws, diagnostics).ok_or_else(|| diagnostics.fail())?;
        if let Some(timeout) = file.timeout.as_ref().filter(|timeout| timeout.0 == 0) {
            let error = Diagnostic::error("a `timeout` of zero would stop every run at once").at(&timeout.span);
            diagnostics.push(error.hint("leave it out for no limit"));
        }
        let mut metrics = file.metrics.take().map(|metrics| metrics.0).unwrap_or_default();
        let mean_over: Vec<_> = Many::or_none(file.mean_over.take()).iter().map(|key| KeyPath::parse(key)).collect();
        let steering =
            flaws.suppress_follow_on_errors(&["metrics", "random", "overrides"], diagnostics, |diagnostics| {
                Steering::new(&file, &loaded.root, &variants, &metrics, &mean_over, diagnostics)
            });
        if let Some((_, first)) = metrics.first_mut() {
            first.is_checked_at_steps = steering.early_stop.is_some();
        }
        let args = file.args.map(|args| args.value.0).unwrap_or_default();
        flaws.suppress_follow_on_errors(&["args"], diagnostics, |diagnostics| args.check(diagnostics));
        let slurm = or_default(file.slurm);
        slurm.mistakes().for_each(|mistake| diagnostics.push(mistake));
        let secrets = file.secrets.unwrap_or_default().0;
        levels::refuse_secrets_in_env(&secrets, &variants, diagnostics);
        let (target, container) = (file.target.unwrap_or_default(), or_default(file.container).finish());
        let code = or_default(file.code.filter(|_| !flaws.affect(&["code"]))).finish();
        flaws.suppress_follow_on_errors(&["secrets"], diagnostics, |diagnostics| code.check(&secrets, diagnostics));
        let identity = flaws.suppress_follow_on_errors(&["identity", "container"], diagnostics, |diagnostics| {
            or_default(file.identity).finish(container.keep_entrypoint, diagnostics)
        });
        flaws.suppress_follow_on_errors(&["metrics"], diagnostics, |diagnostics| {
            super::metrics::check(&metrics, diagnostics)
        });
        let after = file.after.filter(|_| !flaws.affect(&["after"])).map(After::new).transpose();
        let after = diagnostics.keep(after);
        let mut spec = Self {
            name,
            facts,
            target,
            base: file.base.unwrap_or_else(|| Node::empty_table(loaded.root.span.clone())),
            base_changes: loaded.base_changes.clone(),
            configs_are_whole: !flaws.affect_configs() && after.is_some(),
            after: after.flatten(),
            parents: None,
            variants,
            sampler: file.sampler.unwrap_or_default(),
            sample_seed: file.sample_seed.map_or(0, |seed| seed.0),
            steering,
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
            refill: file.refill,
            interactive: file.interactive.unwrap_or(false),
            labels: file.labels.map(|labels| labels.value.0).unwrap_or_default(),
            annotations: file.annotations.map(|annotations| annotations.value.0).unwrap_or_default(),
            mounts: Many::or_none(file.mounts.map(|mounts| mounts.value)),
            code,
            build,
            identity,
            secrets,
            container,
            metrics,
            mean_over,
            fills_wandb_config,
            program_defaults: file.program_defaults.unwrap_or_default(),
            kubernetes: or_default(file.kubernetes),
            jobset: or_default(file.jobset),
            runai: or_default(file.runai),
            vertex: or_default(file.vertex),
            slurm,
            docker: or_default(file.docker),
            tables: features::tables(&loaded.root),
            template: loaded.template.clone(),
            vars: file.vars.unwrap_or_default(),
        };
        if let Some(parents) = &loaded.parents {
            spec.set_parents(parents);
            spec.check_stage(diagnostics);
        }
        Ok(spec)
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
