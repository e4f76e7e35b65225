//! Looks at launches: one round trip and one `squeue` for all of them, however large they are.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::cluster::{Cluster, flag, sections};
use super::description::{Description, sweep_key};
use super::launch::{Files, Launch, assemble};
use super::note::Notes;
use super::queue::Queue;
use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Result};
use crate::model::run::check_launch_id;
use crate::targets::lock::lock;
use crate::targets::runner::shell::stripped;
use crate::targets::target::{Listed, Which};

/// What the last look at a launch has found.
#[derive(Clone)]
struct Remembered {
    /// That of its jobs, which tells it from another launch of its id.
    name: String,
    settled: Arc<Files>,
    launch: Arc<Launch>,
    /// By `Clock::elapsed`.
    at: Duration,
}

pub struct Observer {
    pub cluster: Cluster,
    pub notes: Notes,
    remembered: Mutex<HashMap<String, Remembered>>,
}

impl Observer {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, notes: Notes::default(), remembered: Mutex::default() }
    }

    /// `known` has the files to leave out.
    fn ask(&self, which: Which<'_>, only_headers: bool, known: &str) -> Result<String> {
        let (id, key) = match which {
            Which::All => ("*", "*".to_owned()),
            Which::Sweep(sweep) => ("*", sweep_key(sweep)),
            Which::Launch(id) if check_launch_id(id).is_err() => return Ok(String::new()),
            Which::Launch(id) => (id, "*".to_owned()),
        };
        let variables = [("id", id), ("key", &key), ("only_headers", flag(only_headers))];
        let script = stripped(include_str!("../../../templates/slurm/look.sh"));
        // A file may be unreadable because its launch is being deleted, which a second look no longer finds.
        for _ in 0..2 {
            let reply = String::from_utf8_lossy(&self.cluster.ask(&variables, &script, known.as_bytes())?).into_owned();
            if !reply.contains("\n==> unreadable <==\n") {
                return Ok(reply);
            }
        }
        let message = format!("some files in {} cannot be read", self.cluster.destination()?.namespace);
        Err(Diagnostic::error(message)
            .kind(ErrorKind::Unreachable)
            .hint("check the shared disk, and their permissions")
            .into())
    }

    pub fn list(&self, which: Which<'_>) -> Result<Vec<Listed>> {
        let reply = self.ask(which, true, "")?;
        let listed = |(id, files): (&str, Files)| Listed {
            id: id.to_owned(),
            header: files.get("round-0/description").and_then(|text| Description::parse_header(text).ok()),
        };
        Ok(by_launch(&sections(&reply)).into_iter().map(listed).collect())
    }

    pub fn observe(&self, which: Which<'_>, diagnostics: &mut Diagnostics) -> Result<Vec<Arc<Launch>>> {
        let mut before = lock(&self.remembered).clone();
        before.retain(|_, remembered| which.includes(&remembered.launch.status.header));
        let known = before.iter().flat_map(|(id, own)| own.settled.keys().map(move |path| format!("{id}/{path}\n")));
        let at = self.cluster.environment.clock.elapsed();
        let reply = self.ask(which, false, &known.collect::<String>())?;
        let sections = sections(&reply);
        let section = |wanted| sections.iter().find(|(name, _)| *name == wanted).map_or("", |(_, text)| *text);
        let (queue, now) = (Queue::parse(section("squeue")), section("now").trim().parse().unwrap_or_default());

        let (found, mut launches) = (by_launch(&sections), Vec::new());
        lock(&self.remembered).retain(|id, _| found.contains_key(id.as_str()) || !before.contains_key(id));
        for (id, mut files) in found {
            let name = files["name"].trim().to_owned();
            if let Some(earlier) = before.get(id) {
                if earlier.name != name {
                    lock(&self.remembered).remove(id);
                    return self.observe(which, diagnostics);
                }
                files.extend(earlier.settled.iter().map(|(path, text)| (path.clone(), text.clone())));
            }
            self.notes.remember(&name, files.get("note").map_or("", String::as_str), at);
            match assemble(&name, &files, &queue, now) {
                Ok(launch) => {
                    let settled = Arc::new(launch.settled.iter().filter_map(|path| files.remove_entry(path)).collect());
                    let launch = Arc::new(launch);
                    lock(&self.remembered)
                        .insert(id.to_owned(), Remembered { name, settled, launch: launch.clone(), at });
                    launches.push(launch);
                }
                Err(error) => which.pass_over(id, error, diagnostics)?,
            }
        }
        Ok(launches)
    }

    /// Returns the launch as it was last seen, unless that was longer ago than `age`.
    pub fn remembered(&self, id: &str, age: Duration) -> Option<Arc<Launch>> {
        let now = self.cluster.environment.clock.elapsed();
        lock(&self.remembered).get(id).filter(|own| now.saturating_sub(own.at) <= age).map(|own| own.launch.clone())
    }

    /// Like `remembered`, but it looks again if it has to.
    pub fn recent(&self, id: &str, age: Duration) -> Result<Option<Arc<Launch>>> {
        match self.remembered(id, age) {
            Some(launch) => Ok(Some(launch)),
            None => Ok(self.observe(Which::Launch(id), &mut Diagnostics::default())?.pop()),
        }
    }
}

fn by_launch<'a>(sections: &[(&'a str, &str)]) -> BTreeMap<&'a str, Files> {
    let mut launches = BTreeMap::<_, Files>::new();
    for (path, text) in sections {
        if let Some((id, path)) = path.split_once('/') {
            launches.entry(id).or_default().insert(path.to_owned(), (*text).to_owned());
        }
    }
    launches.retain(|id, files| files.contains_key("name") && check_launch_id(id).is_ok());
    launches
}
