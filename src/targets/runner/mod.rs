//! The runner, and the shell text that tells it what to run.
//!
//! Every line about a run is a whole command and no value holds a raw newline, so that a
//! container's lines can be joined into one and picked from a shard by number.

mod attach;
mod awk;
mod code;
mod description;
mod files;
mod folder;
mod identity;
mod metrics;
mod options;
mod part;
mod pattern;
mod secrets;
mod settings;
pub mod shell;
mod stage;

use std::cell::OnceCell;
use std::fmt::Write;
use std::sync::LazyLock;

use itertools::Itertools;

pub use attach::attach_command;
use description::Describer;
pub use options::RunnerOptions;
use part::RunnerPart;
pub use settings::{Hardware, needs_job_uid};
use shell::{call, stripped, write_word};

use crate::model::error::Diagnostic;
use crate::model::run::{Member, Recipient};
use crate::planner::pack::{LONGEST_QUEUE, Need};
use crate::planner::plan::{Batch, Container, Invoker, is_shared};

/// Returns the files that every runner needs as one script, without comments and indentation.
pub fn runner() -> &'static str {
    static SCRIPT: LazyLock<String> = LazyLock::new(|| {
        let files = [
            include_str!("../../../templates/runner/queue.sh"),
            include_str!("../../../templates/runner/inbox.sh"),
            include_str!("../../../templates/runner/supervisor.sh"),
            include_str!("../../../templates/runner/records.sh"),
            include_str!("../../../templates/runner/attempt.sh"),
            include_str!("../../../templates/runner/lines.sh"),
            &awk::assignment("sweep_lines_awk", include_str!("../../../templates/runner/lines.awk")),
            &awk::assignment("sweep_usage_awk", include_str!("../../../templates/runner/usage.awk")),
            include_str!("../../../templates/runner.sh"),
        ];
        stripped(&files.join("\n"))
    });
    &SCRIPT
}

/// Returns the word that cancels a run which was handed over to be repeated. Its index may be in the recipient's cancel
/// list already, to keep its earlier container from starting it again.
pub fn cancel_word(member: &Member) -> Option<String> {
    (member.earlier_attempts > 0).then(|| format!("{}a{}", member.index, member.earlier_attempts))
}

pub struct Script<'a> {
    batch: &'a Batch,
    invoker: Invoker<'a>,
    /// It is set if the runs have folders that last.
    describer: Option<Describer<'a>>,
    parts: OnceCell<String>,
}

/// Returns the parts that a batch needs, which are the same for all of its containers.
fn parts(batch: &Batch, describer: Option<&Describer<'_>>, options: &RunnerOptions<'_>) -> String {
    let spec = &batch.plan.spec;
    let identity = identity::part(&spec.identity).filter(|_| options.is_container);
    // Metrics' files are sought in a run's own copy of the code, and must be read before they are moved out of it.
    let (copy, keep) = code::private_part(batch).map(|[copy, keep]| (copy, keep)).unzip();
    let parts = [
        secrets::part(&spec.secrets),
        identity,
        describer.map(folder::part),
        code::part(batch, options),
        copy,
        metrics::part(batch),
        files::part(batch),
        keep,
        wandb_part(batch),
        stage::part(spec),
    ];
    let parts = parts.into_iter().flatten().collect_vec();
    let texts = parts.iter().flat_map(|part| [stripped(part.functions), part.at_once.clone()]);
    let mut text: String = texts.filter(|text| !text.is_empty()).map(|text| format!("\n{text}")).collect();
    let prepare = parts.iter().map(|part| &part.prepare).filter(|prepare| !prepare.is_empty()).join("; ");
    if !prepare.is_empty() {
        text.push_str("\nsweep_hook_prepare=");
        write_word(&mut text, &prepare);
    }
    text
}

/// With no `output` to resume from, a later attempt starts over, and W&B would drop its steps from the earlier one's run.
fn wandb_part(batch: &Batch) -> Option<RunnerPart> {
    let hook = r#"{ [ $SWEEP_ATTEMPT = 1 ] || [ "$WANDB_RUN_ID" != "$SWEEP_LAUNCH_ID-$SWEEP_RUN_ID" ] || WANDB_RUN_ID=$WANDB_RUN_ID-$SWEEP_ATTEMPT; }"#;
    let has_ids = batch.plan.spec.variants.iter().any(|variant| variant.env.0.contains_key("WANDB_RUN_ID"));
    (has_ids && !batch.header.output)
        .then(|| RunnerPart { at_once: call("sweep_add_hook exec", &[hook]), ..RunnerPart::default() })
}

impl<'a> Script<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        let describer = batch.header.output.then(|| Describer::new(batch));
        Self { batch, invoker: Invoker::quiet(&batch.plan), describer, parts: OnceCell::new() }
    }

    /// Returns the variables that are the same for every run of the launch.
    pub fn shared_env(&self) -> Vec<(&'a str, &'a str)> {
        let (spec, header) = (&self.batch.plan.spec, &self.batch.header);
        let own = spec.variants[0].env.0.iter().filter(|(name, value)| is_shared(spec, name, value));
        let given = [("SWEEP_LAUNCH_ID", header.id.as_str()), ("SWEEP_NAME", header.sweep.as_str())];
        given.into_iter().chain(own.map(|(name, value)| (name.as_str(), value.written()))).collect()
    }

    /// Returns `shared_env` and the variables that `[identity]` gives a container and its entrypoint.
    pub fn container_env(&self) -> Vec<(&'a str, &'a str)> {
        let shared = self.shared_env();
        let identity = self.batch.plan.spec.identity.env.iter().map(|(name, value)| (*name, value.as_str()));
        let identity = identity.filter(|(name, _)| shared.iter().all(|(own, _)| own != name)).collect_vec();
        [shared, identity].concat()
    }

    pub fn write_exports(variables: &[(&str, impl AsRef<str>)], out: &mut String) {
        out.push_str("export");
        for (name, value) in variables {
            _ = write!(out, " {name}=");
            write_word(out, value.as_ref());
        }
    }

    /// Writes the settings for containers like this one.
    pub fn write_settings(
        &self,
        container: &Container,
        options: &RunnerOptions<'_>,
        hardware: Hardware,
        out: &mut String,
    ) {
        settings::write(self.batch, container, options, hardware, out);
    }

    /// Returns the parts that the batch needs, each on a new line. They follow the settings.
    pub fn parts(&self, options: &RunnerOptions<'_>) -> &str {
        self.parts.get_or_init(|| parts(self.batch, self.describer.as_ref(), options))
    }

    /// Writes two commands for each run, each after a `separator`.
    pub fn write_runs(&mut self, container: &Container, separator: char, out: &mut String) -> Result<(), Diagnostic> {
        for &position in &container.runs {
            let (placed, member) = (&self.batch.plan.runs[position], &self.batch.members[position]);
            let (index, fraction) = (member.index, placed.run.fraction);
            let Need { of_each_slot, slots } = self.batch.plan.need_of(placed);
            _ = write!(out, "{separator}sweep_add {index} {} {}/{}", member.id, fraction.numer(), fraction.denom());
            _ = write!(out, " {of_each_slot} {slots} {} {}", placed.devices.start, placed.port);
            _ = write!(out, " {} {}", member.earlier_attempts, u8::from(member.reset_output_dir));
            _ = write!(out, "{separator}sweep_run_{index}() {{ ");
            if let Some(describer) = &self.describer {
                describer.write_run(position, out);
            }
            stage::write_checks(self.batch.plan.variant_of(placed), out);
            let invocation = self.invoker.invocation(placed)?;
            for (name, text) in &invocation.files {
                _ = write!(out, "sweep_file {name} ");
                write_word(out, text);
                out.push_str("; ");
            }
            if !invocation.env.is_empty() {
                Self::write_exports(&invocation.env, out);
                out.push_str("; ");
            }
            out.push_str("sweep_exec");
            for word in invocation.words.iter() {
                out.push(' ');
                write_word(out, word);
            }
            out.push_str("; }");
        }
        Ok(())
    }

    /// Returns the message for an inbox that hands over the container's runs.
    pub fn message(&mut self, container: &Container, recipient: Recipient) -> Result<String, Diagnostic> {
        let mut text = format!("sweep_is_with {} || return 0", recipient.first_run);
        for member in container.runs.iter().map(|&position| &self.batch.members[position]) {
            text.extend(cancel_word(member).map(|word| format!("\nsweep_cancel_word_of_{}={word}", member.index)));
        }
        self.write_runs(container, '\n', &mut text)?;
        // A container that can take no more would keep its successor waiting.
        Ok(format!("{text}\n[ $sweep_count -lt {LONGEST_QUEUE} ] || sweep_is_dismissed=1\n"))
    }

    /// Returns the command line of the run at `position` in the plan.
    pub fn argv(&mut self, position: usize) -> Result<Vec<String>, Diagnostic> {
        Ok(self.invoker.invocation(&self.batch.plan.runs[position])?.words.iter().map(str::to_owned).collect())
    }
}
