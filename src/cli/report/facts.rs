//! Says what a report covers, where its results came from, and when it was made.

use std::time::SystemTime;

use itertools::Itertools;

use crate::analysis::results::{Results, Row};
use crate::cli::ui::minute;

/// How the command line chose the runs, and when.
pub struct Scope {
    /// Whether launches were named after the first.
    pub has_more: bool,
    pub all: bool,
    pub profiles: Vec<String>,
    pub sets: Vec<String>,
    pub only: Vec<String>,
    pub made: SystemTime,
}

/// Returns the labels and texts beneath the page's title.
pub fn describe(results: &Results, scope: &Scope) -> Vec<[String; 2]> {
    let fact = |label: &str, text: String| (!text.is_empty()).then(|| [label.to_owned(), text]);
    let distinct = |singular: &str, plural: &str, field: fn(&Row) -> Option<&str>| {
        let all = results.rows.iter().filter_map(field).unique().collect_vec();
        match all.len() {
            0..=1 => fact(singular, all.concat()),
            2..=3 => fact(plural, all.join(", ")),
            many => fact(plural, format!("{many}, named in the table of runs")),
        }
    };
    let whole = if scope.has_more {
        "several launches"
    } else if scope.all {
        "every run that the sweep ever had"
    } else if results.launch.is_some() {
        "one launch"
    } else {
        "the sweep file, across its launches"
    };
    // The value of a `--set` may be a secret, so only its key is named.
    let mut set_keys = scope.sets.iter().filter_map(|set| Some(set.split_once('=')?.0.trim()));
    let facts = [
        fact("covers", if scope.only.is_empty() { whole.to_owned() } else { format!("part of {whole}") }),
        fact("--only", scope.only.join("; ")),
        fact("--profile", scope.profiles.join(", ")),
        fact("--set", set_keys.join(", ")),
        distinct("launch", "launches", |row| row.launch.as_deref()),
        distinct("commit", "commits", |row| row.commit.as_deref()),
        fact("destination", results.destination.clone()),
        fact("made", format!("{} by sweep {}", minute(scope.made), env!("CARGO_PKG_VERSION"))),
    ];
    facts.into_iter().flatten().chain(notes(results)).collect()
}

/// Returns each launch's note. It names its launch if the report covers several.
fn notes(results: &Results) -> Vec<[String; 2]> {
    let launches = results.rows.iter().filter_map(|row| Some((row.launch.as_deref()?, row.note.as_deref())));
    let launches = launches.unique().collect_vec();
    let label = |id: &str| if launches.len() == 1 { "note".to_owned() } else { format!("note on {id}") };
    launches.iter().filter_map(|(id, note)| Some([label(id), (*note)?.to_owned()])).collect()
}
