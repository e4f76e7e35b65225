//! Submits a batch in one round trip. `templates/slurm/submit.sh` makes all of it or nothing.

use std::fmt::Write;
use std::time::Duration;

use itertools::Itertools;

use super::cluster::{exit, flag, last_words};
use super::description::{job_name, sweep_key};
use super::files::BatchFiles;
use super::observe::Observer;
use super::site::Site;
use super::steerer;
use super::validate::refused;
use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::model::run::Header;
use crate::model::value::text::shell_words;
use crate::planner::spec::{SecretSource, is_variable_name};
use crate::targets::environment::interrupted;
use crate::targets::runner::shell::stripped;
use crate::targets::submission::{Submission, launch_is_gone, new_call_id};

/// How often the script is sent again after its connection has dropped.
const RESENDS: u32 = 3;

pub fn submit(observer: &Observer, site: &Site, submission: &Submission<'_>) -> Result<()> {
    let (cluster, header) = (&observer.cluster, &submission.batch.header);
    let (files, call) = (BatchFiles::new(submission.batch, site), new_call_id());
    let (archive, script) = (files.archive(submission.secrets, &call)?, script(observer, &files)?);
    let (mut no_rivals, mut resends) = (submission.known.to_vec(), 0);
    if cluster.environment.interrupt.happened() {
        return Err(interrupted());
    }
    loop {
        let variables = [
            ("id", header.id.as_str()),
            ("round", &header.batch.number.to_string()),
            ("name", &job_name(header)),
            ("key", &sweep_key(&header.sweep)),
            ("call", &call),
            ("resumes", flag(submission.resumes())),
            ("known", &last_batches(header, &no_rivals)),
        ];
        let reply = match cluster.run(&variables, &script, &archive) {
            Err(error)
                if matches!(error.kind, ErrorKind::Unreachable | ErrorKind::Interrupted) && resends < RESENDS =>
            {
                cluster.environment.clock.sleep(Duration::from_secs(resends.into()));
                resends += 1;
                continue;
            }
            Err(error) if resends > 0 => {
                let why = error.diagnostics.first().map(|cause| cause.message.clone()).unwrap_or_default();
                return Err(left_behind(header, &why).into());
            }
            reply => reply?,
        };
        return Err(match reply.code {
            0 => return Ok(()),
            exit::RIVALS => {
                let stdout = String::from_utf8_lossy(&reply.stdout);
                let others = stdout.lines().filter_map(|line| Header::from_json(line).ok()).collect_vec();
                // The script has found the launch's earlier batches, so they count as present.
                submission.refuse_if_outdated(&[submission.known, &others].concat())?;
                if others.iter().any(|other| !no_rivals.contains(other)) {
                    no_rivals.extend(others);
                    continue;
                }
                taken("another launch of this sweep is being made or deleted".to_owned())
            }
            exit::TAKEN => taken(format!("another command has just started `{}`", header.id)),
            exit::NO_LAUNCH => launch_is_gone(&header.id),
            exit::REFUSED => refused(&reply.stderr).hint("no job was left in the queue"),
            exit::LEFT_BEHIND => left_behind(header, &last_words(&reply.stderr)),
            _ => cluster.failure(&reply),
        }
        .into());
    }
}

fn taken(message: String) -> Diagnostic {
    Diagnostic::error(message).kind(ErrorKind::Conflict).hint("run this again, to launch only what that leaves")
}

fn left_behind(header: &Header, why: &str) -> Diagnostic {
    let id = &header.id;
    Diagnostic::error(format!("it is not known how far the submission of `{id}` has come: {why}"))
        .kind(ErrorKind::LeftBehind)
        .hint(format!("`sweep status {id}` shows that; `sweep delete {id}` removes all of it"))
}

/// Returns the script's `$known`. A one-off shares no run with another launch, so it has no rivals.
fn last_batches(own: &Header, no_rivals: &[Header]) -> String {
    if own.one_off.is_some() {
        return String::new();
    }
    let latest = no_rivals.iter().map(|header| (&header.id, header.batch.number)).into_grouping_map().max();
    latest.iter().fold(" ".to_owned(), |text, (id, batch)| format!("{text}{id}:{batch} "))
}

fn script(observer: &Observer, files: &BatchFiles<'_>) -> Result<String> {
    let (plan, id) = (&files.batch.plan, &files.batch.header.id);
    let mut text = "submit_batch() {\n".to_owned();
    // A job gets the variables of whoever submits it, and the controller stores them.
    for secret in &plan.spec.secrets {
        _ = writeln!(text, "unset {}", secret.name);
        if let SecretSource::Env(source) = &secret.source
            && is_variable_name(source)
        {
            _ = writeln!(text, "unset {source}");
        }
    }
    // Of two `--dependency` options only the last would count.
    let dependency = plan.spec.slurm.options().find(|(name, _)| *name == "dependency").and_then(|(_, value)| value);
    _ = writeln!(text, "dependency={}", shell_words([dependency.unwrap_or_default()]));
    let launch = if plan.hands_over() { observer.recent(id, Duration::MAX)? } else { None };
    for (number, array) in files.arrays.iter().enumerate() {
        let recipient = plan.containers[array.containers[0]].recipient;
        let mut live = launch.iter().flat_map(|launch| &launch.containers);
        if let Some((live, _)) = live.find(|(_, seen)| Some(seen.name) == recipient) {
            _ = write!(text, "offer {number} {} {}_{} || ", live.batch, live.array, live.task);
        }
        let after = array.after.map_or("-".to_owned(), |other| other.to_string());
        _ = writeln!(text, "array {number} {after} {}", shell_words(files.options(number).iter().map(String::as_str)));
    }
    if steerer::is_wanted(files.batch) {
        let options = steerer::options(files.batch, files.site);
        _ = writeln!(text, "array steer - {}", shell_words(options.iter().map(String::as_str)));
    }
    Ok(format!("{text}}}\n{}", stripped(include_str!("../../../templates/slurm/submit.sh"))))
}
