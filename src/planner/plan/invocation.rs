//! What one run executes: its words, its own variables and its config file.

use std::sync::Arc;

use super::parallel::in_parallel;
use super::placed::{Placed, Plan};
use crate::model::error::{Diagnostic, Diagnostics, grouped};
use crate::planner::args::{Words, Writer};
use crate::planner::expand::describe;
use crate::planner::expr::{Scope, StepBudget, Template};
use crate::planner::spec::{Spec, Variant, wandb};

/// Linux allows 2 MiB for arguments and variables together, and macOS 1 MiB.
const MAX_COMMAND_LINE: usize = 1_000_000;

#[derive(Debug, Default)]
pub struct Invocation<'a> {
    pub words: Words,
    /// The variables that the container does not already have for all of its runs.
    pub env: Vec<(&'a str, String)>,
    /// The name of each config file within the run's folder, and its text.
    pub files: Vec<(&'static str, String)>,
}

/// Makes invocations one at a time: a large sweep's would not fit in memory together.
pub struct Invoker<'a> {
    plan: &'a Plan,
    variants: Vec<PreparedVariant<'a>>,
    current: Invocation<'a>,
}

struct PreparedVariant<'a> {
    writer: Writer<'a>,
    env: Vec<(&'a str, &'a Template)>,
    has_templates: bool,
    names_its_file: bool,
}

/// Returns whether a variable has one value for the whole launch, and so can be the container's.
pub fn is_shared(spec: &Spec, name: &str, value: &Template) -> bool {
    let everywhere =
        |variant: &Variant| variant.env.0.get(name).is_some_and(|other| other.written() == value.written());
    value.is_constant() && spec.overrides().iter().all(everywhere)
}

impl<'a> Invoker<'a> {
    pub fn new(plan: &'a Plan, diagnostics: &mut Diagnostics) -> Self {
        let spec = &plan.spec;
        let prepare = |variant: &'a Variant| {
            let env = variant.env.0.iter().map(|(name, value)| (name.as_str(), value));
            let templates = || variant.command.0.iter().chain(variant.env.0.values());
            PreparedVariant {
                writer: Writer::new(spec, variant, diagnostics),
                env: env.filter(|(name, value)| !is_shared(spec, name, value)).collect(),
                has_templates: templates().any(|template| !template.is_constant()),
                names_its_file: templates()
                    .flat_map(Template::expressions)
                    .any(|expr| expr.text().contains("config_file")),
            }
        };
        Self { plan, variants: spec.variants.iter().map(prepare).collect(), current: Invocation::default() }
    }

    /// Makes an invoker that gives no warnings, for a plan that has already been checked.
    pub fn quiet(plan: &'a Plan) -> Self {
        Self::new(plan, &mut Diagnostics::default())
    }

    pub fn invocation(&mut self, placed: &Placed) -> Result<&Invocation<'a>, Diagnostic> {
        let (prepared, variant) = (&self.variants[placed.run.variant], self.plan.variant_of(placed));
        let file_name = prepared.writer.file_name();
        let scope = prepared.has_templates.then(|| Scope {
            config: Some(placed.run.config.clone()),
            given: Arc::new(self.plan.names_for(placed, file_name)),
        });
        let render = |template: &Template| template.render(scope.as_ref().unwrap_or(&NO_NAMES));
        let Invocation { words, env, files } = &mut self.current;
        words.clear();
        for word in &variant.command.0 {
            words.push(&fitting(render(word)?, 0, word)?);
        }
        env.clear();
        for &(name, value) in &prepared.env {
            env.push((name, fitting(render(value)?, name.len() + 1, value)?));
        }
        let dir = self.plan.dir_of(placed);
        files.clear();
        files.extend(file_name.zip(prepared.writer.write(&placed.run.config, &dir, words)?));
        if self.plan.spec.fills_wandb_config {
            files.push((wandb::CONFIG_FILE, wandb::config_file(&placed.run.config)));
        }
        if let Some(name) = file_name.filter(|_| !prepared.names_its_file) {
            words.push(&format!("{dir}/{name}"));
        }
        if words.size() + env.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_COMMAND_LINE {
            return Err(Diagnostic::error(format!(
                "a command line may take {} bytes",
                grouped(MAX_COMMAND_LINE as u128)
            ))
            .at(variant.command.0[0].span())
            .hint("pass the config as a file, with args = \"json\" or \"yaml\""));
        }
        Ok(&self.current)
    }

    /// Finds what cannot be passed before anything runs, and returns the size of each invocation.
    pub(super) fn check_all(&mut self, diagnostics: &mut Diagnostics) -> Vec<usize> {
        let plan = self.plan;
        for (name, value) in
            plan.spec.variants[0].env.0.iter().filter(|(name, value)| is_shared(&plan.spec, name, value))
        {
            diagnostics.keep(value.render(&NO_NAMES).and_then(|text| fitting(text, name.len() + 1, value)));
        }
        for runs in plan.runs.chunk_by(|one, next| one.run.variant == next.run.variant) {
            let configs = runs.iter().map(|placed| &*placed.run.config);
            self.variants[runs[0].run.variant].writer.warn_of_lost_meaning(configs, diagnostics);
        }
        let mut steps = StepBudget::for_runs(plan.runs.len());
        let sizes_of = |runs: &[Placed]| {
            let (mut invoker, mut steps) = (Invoker::quiet(plan), steps.clone());
            let size_of = |placed| {
                let _share = steps.next_run();
                Some(invoker.invocation(placed).ok()?.size())
            };
            let sizes = runs.iter().map(size_of).collect::<Option<Vec<usize>>>()?;
            Some((sizes, steps))
        };
        if let Some(parts) = in_parallel(&plan.runs, sizes_of).into_iter().collect::<Option<Vec<_>>>()
            && StepBudget::suffices_for(parts.iter().map(|(_, steps)| steps))
        {
            return parts.into_iter().flat_map(|(sizes, _)| sizes).collect();
        }
        // One mistake usually fails every run, and finding its span is slow.
        let failures = plan.runs.iter().filter_map(|placed| {
            let _share = steps.next_run();
            Some(self.invocation(placed).err()?.maybe_hint(describe(plan.variant_of(placed), &placed.run.config)))
        });
        failures.take(200).for_each(|failure| diagnostics.push(failure));
        Vec::new()
    }
}

impl Invocation<'_> {
    fn size(&self) -> usize {
        self.words.size()
            + self.env.iter().chain(&self.files).map(|(name, text)| name.len() + text.len()).sum::<usize>()
    }
}

static NO_NAMES: std::sync::LazyLock<Scope> = std::sync::LazyLock::new(Scope::default);

fn fitting(text: String, overhead: usize, template: &Template) -> Result<String, Diagnostic> {
    if text.len() + overhead <= Words::MAX_WORD {
        return Ok(text);
    }
    Err(Diagnostic::error(format!("one argument or variable may hold {} bytes", grouped(Words::MAX_WORD as u128)))
        .at(template.span())
        .hint("pass the config as a file, with args = \"json\" or \"yaml\""))
}
