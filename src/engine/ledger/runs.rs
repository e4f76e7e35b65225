//! The table of runs. Some columns have the names that version 1 gave them.

use rusqlite::types::FromSqlError;
use rusqlite::{Connection, Result, Row, named_params};

use crate::model::run::{GpuTime, Member, ReasonCode, RunId, RunStatus, RunnerMetrics, State, Usage};

/// Returns a launch's runs, by index.
pub fn select(connection: &Connection, launch: i64) -> Result<Vec<RunStatus>> {
    let select = "SELECT * FROM runs WHERE launch = :launch ORDER BY run_index";
    connection.prepare_cached(select)?.query_map(named_params! { ":launch": launch }, run)?.collect()
}

fn run(row: &Row<'_>) -> Result<RunStatus> {
    let state = row.get_ref("state")?.as_str()?;
    let code = ReasonCode::from_word(row.get_ref("reason_code")?.as_str_or_null()?.unwrap_or_default());
    Ok(RunStatus {
        member: Member {
            index: row.get::<_, u32>("run_index")? as usize,
            id: RunId::parse(row.get_ref("id")?.as_str()?).ok_or(FromSqlError::InvalidType)?,
            environment_hash: row.get("stamp")?,
            earlier_attempts: row.get("earlier_attempts")?,
            reset_output_dir: row.get("afresh")?,
        },
        batch: row.get("round")?,
        state: State::ALL.into_iter().find(|known| known.word() == state).ok_or(FromSqlError::InvalidType)?,
        exit_code: row.get("exit_code")?,
        reason: row.get::<_, Option<String>>("reason")?.map(|text| code.because(text)),
        remedy: row.get("remedy")?,
        attempts: row.get("attempts")?,
        started: row.get("started")?,
        ended: row.get("ended")?,
        container_id: row.get("place")?,
        recorded: row.get("recorded")?,
        restarted: row.get("restarted")?,
        metrics: RunnerMetrics(row.get("metrics")?),
        has_lost_lines: row.get("has_lost_lines")?,
        usage: Usage::parse(row.get_ref("usage")?.as_str()?),
        earlier_gpu_time: GpuTime { used: millis(row, "earlier_gpu_used")?, held: millis(row, "earlier_gpu_held")? },
        pruning: row.get_ref("pruning")?.as_str_or_null()?.and_then(|json| serde_json::from_str(json).ok()),
        stuck: false,
        workers: Vec::new(),
    })
}

fn millis(row: &Row<'_>, column: &str) -> Result<u64> {
    row.get::<_, i64>(column).map(i64::unsigned_abs)
}

pub fn put<'a>(connection: &Connection, launch: i64, runs: impl IntoIterator<Item = &'a RunStatus>) -> Result<()> {
    let mut put = connection.prepare_cached(
        "INSERT OR REPLACE INTO runs (
            launch, run_index, id, stamp, earlier_attempts, afresh, round, state, exit_code, reason, reason_code,
            remedy, attempts, started, ended, place, recorded, restarted, metrics, has_lost_lines, usage,
            earlier_gpu_used, earlier_gpu_held, pruning
        ) VALUES (
            :launch, :run_index, :id, :stamp, :earlier_attempts, :afresh, :round, :state, :exit_code, :reason,
            :reason_code, :remedy, :attempts, :started, :ended, :place, :recorded, :restarted, :metrics,
            :has_lost_lines, :usage, :earlier_gpu_used, :earlier_gpu_held, :pruning
        )",
    )?;
    for run in runs {
        put.execute(named_params! {
            ":launch": launch,
            ":run_index": run.member.index as u32,
            ":id": run.member.id.to_string(),
            ":stamp": run.member.environment_hash,
            ":earlier_attempts": run.member.earlier_attempts,
            ":afresh": run.member.reset_output_dir,
            ":round": run.batch,
            ":state": run.state.word(),
            ":exit_code": run.exit_code,
            ":reason": run.reason.as_ref().map(|reason| &reason.text),
            ":reason_code": run.reason_code().map(ReasonCode::word),
            ":remedy": run.remedy,
            ":attempts": run.attempts,
            ":started": run.started,
            ":ended": run.ended,
            ":place": run.container_id,
            ":recorded": run.recorded,
            ":restarted": run.restarted,
            ":metrics": run.metrics.0,
            ":has_lost_lines": run.has_lost_lines,
            ":usage": run.usage.to_string(),
            ":earlier_gpu_used": run.earlier_gpu_time.used as i64,
            ":earlier_gpu_held": run.earlier_gpu_time.held as i64,
            ":pruning": run.pruning.as_ref().and_then(|pruning| serde_json::to_string(pruning).ok()),
        })?;
    }
    Ok(())
}
