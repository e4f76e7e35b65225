//! `[wandb]`: where the runs report.

use super::command::Env;
use super::read::{At, choice, section};
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::text::{Spelling, YAML, write_literal};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::expr::{Template, table};

section! {
    /// Names and groups the runs in Weights & Biases.
    pub struct Wandb {
        entity: Template,
        project: Template,
        mode: At<WandbMode>,
        /// Default: the launch's name and id.
        group: Template,
        /// Whether each run's config is put in `wandb.config`, as a W&B sweep does. Default: false.
        config: bool,
        /// With false, W&B chooses the ids, as a program needs that calls `wandb.init` several times. Default: true.
        run_id: bool,
    }
}

choice! {
    pub enum WandbMode {
        Online = "online",
        Offline = "offline",
        Disabled = "disabled",
    }
}

pub const CONFIG_FILE: &str = "wandb-config.yaml";

/// Returns the file from which W&B fills `wandb.config`. A nested key is there under its dotted name too, since that is
/// what a W&B sweep calls it.
pub fn config_file(config: &Table) -> String {
    fn add(path: &KeyPath, value: &Value, entries: &mut Table) {
        entries.insert(&path.segments().join("."), table([("value", value.clone())]));
        for (key, inner) in value.as_table().into_iter().flat_map(Table::iter) {
            add(&path.child(key), inner, entries);
        }
    }
    let (mut entries, mut text) = (Table::default(), String::new());
    config.iter().for_each(|(key, value)| add(&KeyPath::default().child(key), value, &mut entries));
    write_literal(&mut text, &entries.into(), &Spelling { has_typed_keys: false, ..YAML });
    text + "\n"
}

impl Wandb {
    /// Returns the variables that the W&B client reads.
    pub fn env(self, sweep: &str, span: &Span, diagnostics: &mut Diagnostics) -> Env {
        if let Some(project) = self.project.as_ref().filter(|project| project.is_constant())
            && (project.written().contains(['/', '\\', '#', '?', '%', ':']) || project.written().chars().count() > 128)
        {
            let error = Diagnostic::error("W&B refuses this project name").at(project.span());
            diagnostics.push(error.hint(r"use up to 128 characters, and none of / \ # ? % :; a team goes in `entity`"));
        }
        let gives_ids = self.run_id != Some(false);
        let mut fixed = |text: &str| diagnostics.keep(Template::compile(text, span));
        let variables = [
            ("WANDB_ENTITY", self.entity),
            ("WANDB_PROJECT", self.project),
            ("WANDB_MODE", self.mode.and_then(|mode| fixed(&mode.to_string()))),
            (
                "WANDB_RUN_GROUP",
                self.group.or_else(|| fixed(&format!("{}-{{{{ launch.id }}}}", sweep.replace('{', "{{ '{' }}")))),
            ),
            ("WANDB_NAME", fixed("{{ run.name }}")),
            // W&B never accepts a deleted id again, and a trial must not join the real run.
            ("WANDB_RUN_ID", fixed("{{ launch.id }}-{{ run.id }}").filter(|_| gives_ids)),
            ("WANDB_RESUME", fixed("allow").filter(|_| gives_ids)),
            (
                "WANDB_SWEEP_PARAM_PATH",
                fixed(&format!("{{{{ run.dir }}}}/{CONFIG_FILE}")).filter(|_| self.config == Some(true)),
            ),
        ];
        Env(variables.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect())
    }
}
