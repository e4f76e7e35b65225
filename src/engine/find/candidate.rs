//! A launch that the user may mean.

use crate::engine::instance::Connection;
use crate::engine::ledger::Entry;
use crate::model::run::Header;
use crate::targets::target::Listed;

pub struct Candidate {
    pub id: String,
    /// `None` if its description cannot be read.
    pub header: Option<Header>,
    /// Orders launches by when they were first made.
    pub sequence: i64,
    pub whereabouts: Whereabouts,
}

pub enum Whereabouts {
    /// A target has just listed it.
    Listed(Connection),
    Remembered(Box<Entry>),
}

impl Candidate {
    /// The ledger's order is preferred, since it also follows what this machine has seen.
    pub fn listed(Listed { id, header }: Listed, connection: &Connection, entries: &[Entry]) -> Self {
        let sequence = header.as_ref().map_or(0, |header| {
            let entry = entries.iter().find(|entry| entry.header.is_same_launch(header));
            entry.map_or(header.batch.sequence, |entry| entry.sequence)
        });
        Self { id, header, sequence, whereabouts: Whereabouts::Listed(connection.clone()) }
    }

    pub fn remembered(entry: &Entry) -> Self {
        Self {
            id: entry.header.id.clone(),
            header: Some(entry.header.clone()),
            sequence: entry.sequence,
            whereabouts: Whereabouts::Remembered(Box::new(entry.clone())),
        }
    }

    pub fn is_deleted(&self) -> bool {
        matches!(&self.whereabouts, Whereabouts::Remembered(entry) if entry.deleted)
    }

    pub fn sweep(&self) -> Option<&str> {
        self.header.as_ref().map(|header| header.sweep.as_str())
    }

    pub fn user(&self) -> Option<&str> {
        self.header.as_ref().map(|header| header.user.as_str())
    }
}
