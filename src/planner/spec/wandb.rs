//! `[wandb]`: where the runs report.

use super::command::Env;
use super::read::{At, choice, section};
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::planner::expr::Template;

section! {
    /// Names and groups the runs in Weights & Biases.
    pub struct Wandb {
        entity: Template,
        project: Template,
        mode: At<WandbMode>,
        /// Default: the launch's name and id.
        group: Template,
    }
}

choice! {
    pub enum WandbMode {
        Online = "online",
        Offline = "offline",
        Disabled = "disabled",
    }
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
            ("WANDB_RUN_ID", fixed("{{ launch.id }}-{{ run.id }}")),
            ("WANDB_RESUME", fixed("allow")),
        ];
        Env(variables.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect())
    }
}
