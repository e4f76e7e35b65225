//! The runner, and the shell text that tells it what to run.
//!
//! Every line about a run is a whole command and no value holds a raw newline, so that a
//! container's lines can be joined into one and picked from a shard by number.

mod attach;
mod code;
mod identity;
mod metrics;
mod options;
mod part;
mod secrets;
pub mod shell;

use std::cell::OnceCell;
use std::fmt::Write;
use std::sync::LazyLock;

use itertools::Itertools;

pub use attach::attach_command;
pub use options::RunnerOptions;
use shell::{stripped, write_word};

use crate::model::error::Diagnostic;
use crate::model::run::Header;
use crate::planner::plan::{Batch, Container, Invoker, is_shared};

/// Returns `templates/runner.sh` without comments and indentation, since every Job carries a copy.
pub fn runner() -> &'static str {
    static STRIPPED: LazyLock<String> = LazyLock::new(|| stripped(include_str!("../../../templates/runner.sh")));
    &STRIPPED
}

/// Returns whether the runner needs its Job's uid, in `sweep_job`. A dry run's manifests may be created any number of
/// times, and only the uid tells this time's marks in `output` from earlier ones.
pub fn needs_job_uid(header: &Header) -> bool {
    header.created == 0 && header.output
}

pub struct Script<'a> {
    batch: &'a Batch,
    invoker: Invoker<'a>,
    parts: OnceCell<Parts>,
}

/// The parts that a launch needs, joined once for all its containers.
struct Parts {
    text: String,
    prepare: String,
}

impl Parts {
    fn new(batch: &Batch, options: &RunnerOptions<'_>) -> Self {
        let spec = &batch.plan.spec;
        let identity = identity::part(&spec.identity).filter(|_| options.is_container);
        let parts = [secrets::part(&spec.secrets), identity, code::part(batch, options), metrics::part(batch)];
        let parts = parts.into_iter().flatten().collect_vec();
        let texts = parts.iter().flat_map(|part| [stripped(part.functions), part.at_once.clone()]);
        Self {
            text: texts.filter(|text| !text.is_empty()).map(|text| format!("\n{text}")).collect(),
            prepare: parts.iter().map(|part| &part.prepare).filter(|prepare| !prepare.is_empty()).join("; "),
        }
    }
}

impl<'a> Script<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        Self { batch, invoker: Invoker::quiet(&batch.plan), parts: OnceCell::new() }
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

    /// Writes the settings and the parts for containers like this one. `gpus` and `millicpus` are those of a whole
    /// node.
    pub fn write_settings(
        &self,
        container: &Container,
        options: &RunnerOptions<'_>,
        gpus: u32,
        millicpus: Option<u64>,
        out: &mut String,
    ) {
        let Batch { plan, header, .. } = self.batch;
        let parts = self.parts.get_or_init(|| Parts::new(self.batch, options));
        let flag = |is_set: bool| is_set.then(|| "1".to_owned());
        let settings = [
            ("work", options.work.map(str::to_owned)),
            ("input", Some(options.input.to_owned())),
            ("report", options.report.map(str::to_owned)),
            ("dirs", Some(plan.run_dirs.clone())),
            ("keeps", flag(header.output)),
            ("crowded", flag(options.crowded)),
            ("token", Some(format!("{}.{}", header.id, header.created))),
            ("round", Some(header.batch.number.to_string())),
            ("gpus", Some(gpus.to_string())),
            ("millicpus", millicpus.map(|millicpus| millicpus.to_string())),
            ("timeout", Some(plan.spec.timeout.map_or(0, |timeout| timeout.0).to_string())),
            ("retries", Some(plan.spec.retries.to_string())),
            ("grace", Some(plan.spec.grace.0.to_string())),
            ("prepare", Some(parts.prepare.clone()).filter(|prepare| !prepare.is_empty())),
            ("setup", Some(plan.shape_of(container).setup.join("\n")).filter(|setup| !setup.is_empty())),
        ];
        for (name, value) in settings.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            _ = write!(out, "sweep_{name}=");
            write_word(out, &value);
            out.push(' ');
        }
        out.pop();
        if needs_job_uid(header) {
            out.push_str("; sweep_token=$sweep_token.$sweep_job");
        }
        out.push_str(&parts.text);
    }

    /// Writes two commands for each run, each after a `separator`.
    pub fn write_runs(&mut self, container: &Container, separator: char, out: &mut String) -> Result<(), Diagnostic> {
        for &position in &container.runs {
            let (placed, member) = (&self.batch.plan.runs[position], &self.batch.members[position]);
            let (index, fraction, devices) = (member.index, placed.run.fraction, &placed.devices);
            _ = write!(out, "{separator}sweep_add {index} {} {}/{}", member.id, fraction.numer(), fraction.denom());
            _ = write!(
                out,
                " {} {} {} {} {}",
                devices.start,
                devices.end,
                placed.port,
                member.earlier_attempts,
                u8::from(member.reset_output_dir)
            );
            _ = write!(out, "{separator}sweep_run_{index}() {{ ");
            let invocation = self.invoker.invocation(placed)?;
            if let Some((name, text)) = &invocation.file {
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

    /// Returns the command line of the run at `position` in the plan.
    pub fn argv(&mut self, position: usize) -> Result<Vec<String>, Diagnostic> {
        Ok(self.invoker.invocation(&self.batch.plan.runs[position])?.words.iter().map(str::to_owned).collect())
    }
}
