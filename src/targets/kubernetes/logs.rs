//! One container's log, with no line lost or repeated when the connection drops.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use tokio::time::{sleep, timeout};

use super::client::{Client, Request, Resource};
use super::failure::Failure;
use super::objects;
use crate::model::error::{Error, Result};
use crate::targets::target::LogRequest;
use crate::targets::watch::LONGEST_OUTAGE;

/// A quiet log and a dead connection look the same, so after this long the log is opened anew.
const QUIET: Duration = Duration::from_secs(120);

enum Stop {
    Server(Failure),
    Reader(Error),
}

/// How far the log has been given out. The server resumes only at whole seconds.
#[derive(Default)]
struct LogPosition {
    last: Option<Timestamp>,
    /// How many of the lines given out have exactly the time `last`.
    at_last: usize,
}

pub async fn read(
    client: &Client,
    request: &LogRequest<'_>,
    line: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<bool> {
    let until_unwanted = async |unwanted: Option<&AtomicBool>| {
        while !unwanted.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        found = read_to_end(client, request, line) => found,
        () = until_unwanted(request.follow_until) => Ok(true),
    }
}

async fn read_to_end(
    client: &Client,
    request: &LogRequest<'_>,
    line: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<bool> {
    let (mut position, mut healthy_at) = (LogPosition::default(), Instant::now());
    let patience = if request.follow_until.is_some() { LONGEST_OUTAGE } else { Duration::from_secs(30) };
    loop {
        match read_once(client, request, &mut position, &mut healthy_at, line).await {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            Err(Stop::Reader(error)) => return Err(error),
            Err(Stop::Server(failure)) if matches!(failure.code(), Some(404 | 400)) => {
                return Ok(position.last.is_some());
            }
            Err(Stop::Server(failure)) if failure.may_pass() && healthy_at.elapsed() < patience => {}
            Err(Stop::Server(failure)) => return Err(client.error(failure)),
        }
        sleep(Duration::from_millis(200)).await;
    }
}

/// Returns whether the log is complete. A followed stream that ends proves nothing by itself, so only one that was
/// opened after the container's end counts.
async fn read_once(
    client: &Client,
    wanted: &LogRequest<'_>,
    position: &mut LogPosition,
    healthy_at: &mut Instant,
    line: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<bool, Stop> {
    let pod: Pod = client.fetch(&Request::get(Resource::Pods, wanted.container_id)).await.map_err(Stop::Server)?;
    let follows = wanted.follow_until.is_some() && !objects::is_over(&pod);
    if !objects::is_over(&pod) && !objects::is_running(&pod) {
        *healthy_at = Instant::now();
        return Ok(!follows);
    }
    let path = format!("{}/log", wanted.container_id);
    let mut request = Request::get(Resource::Pods, &path)
        .with("container", objects::runner_of(&pod))
        .with("timestamps", true)
        .with("follow", follows);
    if let Some(last) = position.last {
        request = request.with("sinceTime", format_args!("{last:.0}"));
    } else if let Some(lines) = wanted.last_lines {
        request = request.with("tailLines", lines);
    }
    let mut lines = client.stream(&request).await.map_err(Stop::Server)?;
    let mut to_skip = position.last.map(|last| (last, position.at_last));
    *healthy_at = Instant::now();
    while let Some(line_with_time) =
        timeout(QUIET, lines.next()).await.unwrap_or_else(|_| Err(Failure::silence())).map_err(Stop::Server)?
    {
        let (timestamp, text) =
            line_with_time.split_at(line_with_time.iter().position(|&byte| byte == b' ').unwrap_or(0));
        // A line without a time is an error message from the kubelet.
        let Some(time) = str::from_utf8(timestamp).ok().and_then(|timestamp| timestamp.parse::<Timestamp>().ok())
        else {
            continue;
        };
        match &mut to_skip {
            Some((last, _)) if time < *last => continue,
            Some((last, remaining)) if time == *last && *remaining > 0 => {
                *remaining -= 1;
                continue;
            }
            _ => to_skip = None,
        }
        position.at_last = if position.last == Some(time) { position.at_last + 1 } else { 1 };
        position.last = Some(time);
        line(&text[1..]).map_err(Stop::Reader)?;
        *healthy_at = Instant::now();
    }
    Ok(!follows)
}
