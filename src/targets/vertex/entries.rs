//! Reads jobs' lines from Cloud Logging, where they arrive late, out of order, and sometimes in pieces.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Call, Client};
use super::jobs::{Job, Time};
use crate::model::error::Result;

/// For this long after a job's end, more of its log may come.
pub const LATE: Duration = Duration::from_secs(90);
/// Entries do not become visible quite in the order in which they were received.
const OVERLAP: Duration = Duration::from_secs(15);
/// A filter holds 20,000 characters.
const JOBS_AT_ONCE: usize = 100;
const ONLY_RECORDS: &str = r##"(textPayload:"#sweep" OR jsonPayload.message:"#sweep" OR split.uid:*)"##;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Page {
    entries: Vec<Entry>,
    next_page_token: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    insert_id: String,
    timestamp: Option<Time>,
    receive_timestamp: Option<Time>,
    resource: Value,
    text_payload: Option<String>,
    json_payload: Value,
    split: Option<Split>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Split {
    uid: String,
    index: usize,
    total_splits: usize,
}

/// An entry's text, which sorts by when it was written.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogText {
    time: Option<Time>,
    id: String,
    pub text: String,
}

/// How far one job's log has been read.
pub struct Cursor {
    job: String,
    created: SystemTime,
    /// When the newest entry was received, as of the last read that was completed.
    newest: Option<SystemTime>,
    /// The entries that the next read may bring again, and when each was received.
    seen: HashMap<(String, Option<SystemTime>), Option<SystemTime>>,
    pieces: HashMap<String, BTreeMap<usize, LogText>>,
    /// What has been read and not yet taken.
    pub fresh: Vec<LogText>,
}

impl Cursor {
    pub fn new(job: &Job) -> Self {
        Self {
            job: job.id.clone(),
            created: job.create_time.map_or(SystemTime::UNIX_EPOCH, |time| time.0),
            newest: None,
            seen: HashMap::new(),
            pieces: HashMap::new(),
            fresh: Vec::new(),
        }
    }

    /// Returns this job's part of the filter. It goes by the time of receipt, which finds an entry however late it is.
    pub(super) fn clause(&self) -> String {
        let since = self.newest.map(|newest| format!(" AND receiveTimestamp>=\"{}\"", before(newest, OVERLAP)));
        format!("(resource.labels.job_id=\"{}\"{})", self.job, since.unwrap_or_default())
    }

    pub(super) fn add(&mut self, entry: Entry) {
        let (key, received) = ((entry.insert_id.clone(), entry.timestamp.map(|time| time.0)), entry.receive_timestamp);
        if self.seen.insert(key, received.map(|time| time.0)).is_some() {
            return;
        }
        let text = entry.text_payload.unwrap_or_else(|| match &entry.json_payload {
            Value::Null => String::new(),
            payload => payload["message"].as_str().map_or_else(|| payload.to_string(), str::to_owned),
        });
        let written = LogText { time: entry.timestamp, id: entry.insert_id, text };
        let Some(split) = entry.split else { return self.fresh.push(written) };
        // A piece is never a line by itself: it could begin with what a run printed, and pass for a record.
        let pieces = self.pieces.entry(split.uid.clone()).or_default();
        pieces.insert(split.index, written);
        if pieces.len() >= split.total_splits {
            let pieces = self.pieces.remove(&split.uid).into_iter().flat_map(BTreeMap::into_values);
            self.fresh.extend(pieces.reduce(|whole, piece| LogText { text: whole.text + &piece.text, ..whole }));
        }
    }

    pub(super) fn advance(&mut self) {
        self.newest = self.seen.values().flatten().max().copied();
        let newest = self.newest;
        self.seen.retain(|_, received| {
            received.zip(newest).is_none_or(|(received, newest)| received + 2 * OVERLAP >= newest)
        });
    }
}

fn before(time: SystemTime, margin: Duration) -> impl std::fmt::Display {
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH.max(time - margin))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    All,
    /// Only the runner's own lines are wanted, though some others may come too.
    Records,
}

/// Reads what is new in the logs of many jobs with few calls. `on_page` may take it as it comes.
pub fn read(
    client: &Client,
    cursors: &mut [&mut Cursor],
    wanted: Wanted,
    on_page: &mut dyn FnMut(&mut Cursor) -> Result<()>,
) -> Result<()> {
    for cursors in cursors.chunks_mut(JOBS_AT_ONCE) {
        // Without a bound on `timestamp`, a search can take minutes.
        let created = cursors.iter().map(|cursor| cursor.created).min().unwrap_or(SystemTime::UNIX_EPOCH);
        let mut filter = format!(
            "resource.type=\"ml_job\" AND timestamp>=\"{}\" AND ({})",
            before(created, LATE),
            cursors.iter().map(|cursor| cursor.clause()).join(" OR ")
        );
        if wanted == Wanted::Records {
            filter += &format!(" AND {ONLY_RECORDS}");
        }
        let project = format!("projects/{}", client.site.project);
        let mut body =
            json!({ "resourceNames": [project], "filter": filter, "orderBy": "timestamp asc", "pageSize": 1000 });
        loop {
            let page: Page = client.send(Call::Logs, |http| http.post(&client.site.entries).json(&body))?;
            for entry in page.entries {
                if let Some(cursor) = cursors.iter_mut().find(|cursor| entry.resource["labels"]["job_id"] == cursor.job)
                {
                    cursor.add(entry);
                }
            }
            cursors.iter_mut().try_for_each(|cursor| on_page(cursor))?;
            // An empty page with a token means that the search goes on.
            if page.next_page_token.is_empty() {
                break;
            }
            body["pageToken"] = page.next_page_token.into();
        }
        cursors.iter_mut().for_each(|cursor| cursor.advance());
    }
    Ok(())
}

impl LogText {
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.strip_suffix('\n').unwrap_or(&self.text).split('\n')
    }
}
