//! A launch's steering note, as the file `note`: its revision on the first line, and then its text.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use super::cluster::{Cluster, exit};
use super::description::job_name;
use crate::model::error::Result;
use crate::model::run::Header;
use crate::targets::lock::lock;
use crate::targets::submission::new_call_id;
use crate::targets::target::{StoredNote, no_launch_for_note};

/// Steering asks for the note twice a second, and each read would be a round trip and a visit to the shared disk.
/// No change is lost by that, since a swap compares revisions. Every look at the launch reads the note too.
const FRESH_FOR: Duration = Duration::from_secs(2);

const READ: &str = r#"enter_launch && [ "$name" = "$wanted" ] && [ -e note ] || exit 0
cat note"#;

const SWAP: &str = r#"enter_launch && [ "$name" = "$wanted" ] || exit 12
cat >"note.$revision" && [ "$(wc -c <"note.$revision")" -eq "$size" ] || { rm -f "note.$revision"; exit 1; }
swap() { [ "$(head -n 1 note 2>/dev/null)" != "$replaces" ] || mv "note.$revision" note; }
locked swap
code=$?
rm -f "note.$revision"
[ -e name ] || exit 12
[ $code = 0 ] && { [ ! -e note ] || cat note; }"#;

/// By the name of a launch's jobs, the file as it was last seen, and when by `Clock::elapsed`.
#[derive(Default)]
pub struct Notes(Mutex<HashMap<String, (String, Duration)>>);

impl Notes {
    /// `at` is when the reading began. A slow look must not undo what a later one has found.
    pub fn remember(&self, name: &str, file: &str, at: Duration) {
        let mut notes = lock(&self.0);
        if notes.get(name).is_none_or(|(_, known_at)| *known_at <= at) {
            notes.insert(name.to_owned(), (file.to_owned(), at));
        }
    }

    pub fn read(&self, cluster: &Cluster, launch: &Header) -> Result<Option<StoredNote>> {
        let (name, now) = (job_name(launch), cluster.environment.clock.elapsed());
        if let Some((file, _)) = lock(&self.0).get(&name).filter(|(_, at)| now.saturating_sub(*at) < FRESH_FOR) {
            return Ok(parse(file));
        }
        let file = cluster.ask(&[("id", &launch.id), ("wanted", &name)], READ, &[])?;
        let file = String::from_utf8_lossy(&file);
        self.remember(&name, &file, now);
        Ok(parse(&file))
    }

    /// Does what `Target::swap_note` describes.
    pub fn swap(&self, cluster: &Cluster, launch: &Header, text: &str, replaces: Option<&str>) -> Result<bool> {
        let (name, revision) = (job_name(launch), new_call_id());
        let file = format!("{revision}\n{text}");
        let variables = [
            ("id", launch.id.as_str()),
            ("wanted", &name),
            ("revision", &revision),
            ("replaces", replaces.unwrap_or_default()),
            ("size", &file.len().to_string()),
        ];
        lock(&self.0).remove(&name);
        let reply = cluster.run(&variables, SWAP, file.as_bytes())?;
        match reply.code {
            0 => {
                let now_there = String::from_utf8_lossy(&reply.stdout);
                self.remember(&name, &now_there, cluster.environment.clock.elapsed());
                Ok(now_there == file)
            }
            exit::NO_LAUNCH => Err(no_launch_for_note(launch)),
            _ => Err(cluster.failure(&reply).into()),
        }
    }
}

fn parse(file: &str) -> Option<StoredNote> {
    file.split_once('\n').map(|(revision, text)| StoredNote { revision: revision.to_owned(), text: text.to_owned() })
}
