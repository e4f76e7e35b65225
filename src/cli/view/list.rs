//! Launches for reading, and as JSON.

use serde_json::{Map, Value, json};

use crate::cli::ui::{Table, clip, duration};
use crate::engine::list::ListedLaunch;
use crate::model::run::State;

pub fn table(rows: &[ListedLaunch], now_millis: i64) -> String {
    let mut table = Table::new(["LAUNCH", "SWEEP", "USER", "AGE", "STATE", "SUCCEEDED", "WHERE"]);
    for row @ ListedLaunch { launch, .. } in rows {
        let header = &launch.header;
        table.row([
            header.id.clone(),
            clip(&header.sweep, 20),
            clip(&header.user, 12),
            duration((now_millis - header.created) / 1000),
            format!("{}{}", launch.state().word(), if row.is_dated() { "?" } else { "" }),
            match launch.count(State::Pruned) {
                0 => format!("{}/{}", launch.count(State::Succeeded), header.runs),
                pruned => format!(
                    "{}/{}, {pruned} pruned",
                    launch.count(State::Succeeded),
                    header.runs.saturating_sub(pruned)
                ),
            },
            if row.deleted { "(deleted)".to_owned() } else { row.destination.to_string() },
        ]);
    }
    table.render(usize::MAX)
}

pub fn json(rows: &[ListedLaunch]) -> Value {
    let unless_empty = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let launch = |ListedLaunch { destination, launch, deleted, is_current }: &ListedLaunch| {
        let counts = State::ALL.map(|state| (state.word().to_owned(), launch.count(state).into()));
        json!({
            "launch_id": launch.header.id,
            "name": launch.header.sweep,
            "user": launch.header.user,
            "created": launch.header.created / 1000,
            "state": launch.state().word(),
            "runs": Map::from_iter(counts),
            "target": destination.target,
            "server": unless_empty(&destination.server),
            "namespace": unless_empty(&destination.namespace),
            "deleted": deleted,
            "current": is_current,
        })
    };
    rows.iter().map(launch).collect()
}
