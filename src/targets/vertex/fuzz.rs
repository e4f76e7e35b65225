//! This folder's parsers, for `src/fuzz.rs`.

use std::time::SystemTime;

use super::entries::{Cursor, LogText};
use super::jobs::{Description, Job};
use super::journal::Journal;
use super::states::JobView;
use crate::model::run::{Header, Member};

/// Parses a job, and then its log's entries, one on each line.
pub fn job(text: &str, member: Member) {
    let (job, entries) = text.split_once('\n').unwrap_or((text, ""));
    let Ok(job) = serde_json::from_str::<Job>(job) else { return };
    let mut cursor = Cursor::new(&job);
    entries.lines().filter_map(|entry| serde_json::from_str(entry).ok()).for_each(|entry| cursor.add(entry));
    cursor.advance();
    cursor.clause();
    cursor.fresh.sort();
    let journal = Journal::new(cursor.fresh.iter().flat_map(LogText::lines));
    let description = job.describe().unwrap_or_else(|_| Description {
        header: Header::default(),
        members: vec![member],
        timeout: Some(60),
        exit_code_is_the_runners: true,
    });
    let seen = JobView { job: &job, description: &description, journal: Some(&journal), now: SystemTime::UNIX_EPOCH };
    seen.is_active();
    assert_eq!(seen.runs().count(), description.members.len());
}
