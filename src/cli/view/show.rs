//! A launch's sweep file with a head of comments, and the same as JSON.

use std::time::{Duration, SystemTime};

use itertools::Itertools;
use serde_json::{Value, json};

use super::comparison::{change_in_words, changes_json};
use super::origin;
use crate::cli::ui::{minute, printable};
use crate::engine::provenance::{LaterBatch, Launched, SweepFile};
use crate::model::error::{count, grouped};
use crate::model::run::BatchKind;
use crate::model::value::text::shell_words;
use crate::planner::load::Parent;

pub fn text(launched: &Launched<'_>, file: &SweepFile) -> String {
    let (header, destination) = (launched.header(), &launched.site.destination);
    let mut facts = vec![("launch", format!("{}{}", header.id, if launched.is_deleted { " (deleted)" } else { "" }))];
    facts.extend(header.about.note.iter().flat_map(|note| note.lines()).map(|line| ("note", line.to_owned())));
    facts.push(("by", format!("{}, {}", header.user, time(header.created))));
    facts.push(match destination.server.as_str() {
        "" => ("where", destination.to_string()),
        server => ("where", format!("{}, {destination} ({server})", destination.target)),
    });
    facts.extend(header.about.file.clone().map(|path| ("file", path)));
    facts.extend(header.project.as_ref().map(|folder| ("project", folder.display().to_string())));
    facts.extend(origin::lines(header).into_iter().map(|line| ("code", line)));
    facts.extend(header.code.as_ref().map(|version| ("code", format!("version {}", short_version(version)))));
    facts.extend(runs(launched, file).into_iter().map(|line| ("runs", line)));
    facts.extend(parents(&file.parents).into_iter().map(|line| ("parents", line)));
    facts.extend(later_batches(&file.later_batches).into_iter().map(|line| ("later", line)));

    let (mut head, mut last_label) = (String::new(), "");
    for (label, fact) in facts {
        let shown = if label == last_label { String::new() } else { format!("{label}:") };
        // A line end in a fact would end its comment, and what follows would be a setting.
        head += &format!("# {shown:<8} {}\n", printable(&fact));
        last_label = label;
    }
    format!("{head}\n{}", file.text)
}

fn time(millis: i64) -> String {
    // A later time cannot be formatted, and only a damaged header has one.
    const END_OF_9999: i64 = 253_402_300_799_000;
    minute(SystemTime::UNIX_EPOCH + Duration::from_millis(millis.clamp(0, END_OF_9999) as u64))
}

fn short_version(version: &str) -> String {
    version.split('+').map(|hash| format!("{hash:.12}")).join("+")
}

fn runs(launched: &Launched<'_>, file: &SweepFile) -> Vec<String> {
    let (header, number) = (launched.header(), |runs: usize| grouped(runs as u128));
    let (listed, own) = file.listed_runs.unwrap_or((header.runs, header.runs));
    let added = launched.status.runs.len().saturating_sub(own);
    let mut lines = vec![match (own < listed, added > 0) {
        (false, false) => number(header.runs),
        (true, false) => format!("{} of the {} that this file makes", number(header.runs), number(listed)),
        (_, true) if own == 0 => format!("{}, all chosen as it went", number(header.runs)),
        (_, true) => format!("{}, of which {} were chosen as it went", number(header.runs), number(added)),
    }];
    if !header.about.only.is_empty() {
        let flags = header.about.only.iter().flat_map(|condition| ["--only", condition.as_str()]);
        lines.push(format!("chosen with {}", shell_words(flags)));
    } else if own < listed && header.steering.is_none() && launched.status.missing() == 0 && header.about.file.is_some()
    {
        // Release 0.1 recorded neither its file nor `--only`, so there the reason is not known.
        lines.push("the others were left to earlier launches".to_owned());
    }
    lines
}

fn parents(parents: &[Parent]) -> Vec<String> {
    const MOST_NAMED: usize = 10;
    let named =
        |parent: &Parent| format!("{} ({}) of {}", parent.text("name"), parent.text("id"), parent.text("launch"));
    let rest =
        (parents.len() > MOST_NAMED).then(|| format!("and {} more", grouped((parents.len() - MOST_NAMED) as u128)));
    parents.iter().take(MOST_NAMED).map(named).chain(rest).collect()
}

fn later_batches(batches: &[LaterBatch]) -> Vec<String> {
    let (retries, additions): (Vec<_>, Vec<_>) =
        batches.iter().partition(|batch| batch.header.kind == BatchKind::Retry);
    let mut lines = Vec::new();
    for LaterBatch { header, changes } in retries {
        let when = header.added.map(|added| format!(", {}", time(added))).unwrap_or_default();
        lines.push(match changes.as_deref() {
            None => format!("a retry{when}, whose settings are gone"),
            Some([]) => format!("a retry{when}, with the same settings"),
            Some(_) => format!("a retry{when}, which changed"),
        });
        lines.extend(changes.iter().flatten().map(|change| format!("  {}", change_in_words(change))));
    }
    lines.extend((!additions.is_empty()).then(|| format!("{} of runs", count(additions.len(), "addition"))));
    lines
}

pub fn json(launched: &Launched<'_>, file: &SweepFile) -> Value {
    let (header, destination) = (launched.header(), &launched.site.destination);
    let unless_empty = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let batch = |LaterBatch { header, changes }: &LaterBatch| {
        let changes = changes.as_deref().map(changes_json);
        json!({ "number": header.number, "kind": header.kind, "added": header.added.map(|added| added / 1000), "changes": changes })
    };
    json!({
        "launch_id": header.id,
        "name": header.sweep,
        "user": header.user,
        "created": header.created / 1000,
        "note": header.about.note,
        "target": destination.target,
        "server": unless_empty(&destination.server),
        "namespace": unless_empty(&destination.namespace),
        "deleted": launched.is_deleted,
        "file": header.about.file,
        "only": header.about.only,
        "code": origin::json(header),
        "code_version": header.code,
        "total": header.runs,
        "later_batches": file.later_batches.iter().map(batch).collect_vec(),
        "parents": file.parents.iter().map(Parent::to_value).collect_vec(),
        "settings": file.settings,
        "text": text(launched, file),
    })
}
