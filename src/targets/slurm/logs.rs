//! Reads containers' logs from the shared disk. All logs that are followed share one round trip for each poll.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::chunks::read_chunks;
use super::cluster::{Cluster, exit};
use crate::model::error::{Error, ErrorKind, Result};
use crate::targets::lock::lock;
use crate::targets::watch::LONGEST_OUTAGE;

const USUAL_LINE_BYTES: usize = 200;
/// One poll brings at most this many bytes of each log.
const CHUNK: usize = 1 << 19;
const TICK: Duration = Duration::from_millis(50);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A log that is cut in the middle of a line loses that line.
const READ: &str = r#"[ -e "$folder/$path" ] || exit 12
if [ -n "$bytes" ] && [ "$(wc -c <"$folder/$path")" -gt "$bytes" ]; then
  tail -c "$bytes" "$folder/$path" | tail -n +2
else
  cat "$folder/$path"
fi"#;

type OnLine<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;

/// Gives whole lines to `line`. The runner writes no other, so one without its newline is still being written.
struct Lines<'a, 'b> {
    pending: Vec<u8>,
    line: &'a mut OnLine<'b>,
    /// Why `line` wants no more.
    refusal: Option<Error>,
}

impl Lines<'_, '_> {
    fn take(&mut self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.pending.extend(piece);
            if let Some(text) = self.pending.strip_suffix(b"\n") {
                (self.line)(text)?;
                self.pending.clear();
            }
        }
        Ok(())
    }
}

impl Write for Lines<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.refusal = self.take(bytes).err();
        if self.refusal.is_some() { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads a log as it is now. `path` is within the folder of launches. Returns whether it is there.
pub fn read(cluster: &Cluster, path: &str, last_lines: Option<usize>, line: &mut OnLine<'_>) -> Result<bool> {
    let bytes = last_lines.map(|lines| (lines * USUAL_LINE_BYTES).to_string()).unwrap_or_default();
    let mut lines = Lines { pending: Vec::new(), line, refusal: None };
    let script = cluster.script(&[("path", path), ("bytes", &bytes)], READ)?;
    let reply = cluster.login.stream(&script, &mut io::empty(), &mut lines);
    match lines.refusal.map_or(reply, Err)? {
        reply if [0, exit::NO_LAUNCH].contains(&reply.code) => Ok(reply.code == 0),
        reply => Err(cluster.failure(&reply).into()),
    }
}

/// Does the same as `read` for a log that is at hand.
pub fn replay(log: &[u8], line: &mut OnLine<'_>) -> Result<bool> {
    Lines { pending: Vec::new(), line, refusal: None }.take(log).map(|()| true)
}

struct Followed {
    path: String,
    offset: usize,
    /// What the latest poll has brought, until its follower takes it. The inner `None` is a log that is not there.
    news: Option<Option<Vec<u8>>>,
}

#[derive(Default)]
struct Polls {
    followed: HashMap<u64, Followed>,
    last: Option<Instant>,
    last_news: Option<Instant>,
}

/// Whichever follower finds that a poll is due makes it for all.
#[derive(Default)]
pub struct Feed(Mutex<Polls>);

impl Feed {
    /// Reads until `unwanted` is set, or until the log is complete after `may_grow` has said no.
    pub fn follow(
        &self,
        cluster: &Cluster,
        path: &str,
        may_grow: &dyn Fn() -> Result<bool>,
        unwanted: &AtomicBool,
        line: &mut OnLine<'_>,
    ) -> Result<bool> {
        let key = fastrand::u64(..);
        lock(&self.0).followed.insert(key, Followed { path: path.to_owned(), offset: 0, news: None });
        let mut lines = Lines { pending: Vec::new(), line, refusal: None };
        let (mut was_there, mut outage_began, mut is_urgent, mut goes_on) = (false, None, true, true);
        let mut step = || -> Result<bool> {
            // This is asked first, because the log of a container that had ended by then is complete.
            if goes_on && !may_grow()? {
                goes_on = false;
                // What is waiting may be from before the end, so it does not count as the last of the log.
                let earlier = lock(&self.0).followed.get_mut(&key).and_then(|own| own.news.take());
                lines.take(&earlier.flatten().unwrap_or_default())?;
            }
            let Some(news) = self.next(cluster, key, is_urgent || !goes_on)? else { return Ok(true) };
            was_there |= news.is_some();
            let bytes = news.unwrap_or_default();
            is_urgent = bytes.len() == CHUNK;
            lines.take(&bytes).map(|()| goes_on || is_urgent)
        };
        let outcome = loop {
            match step() {
                Ok(true) if !unwanted.load(Ordering::Relaxed) => outage_began = None,
                Err(error) if error.kind == ErrorKind::Unreachable && !unwanted.load(Ordering::Relaxed) => {
                    if outage_began.get_or_insert_with(Instant::now).elapsed() > LONGEST_OUTAGE {
                        break Err(error);
                    }
                    std::thread::sleep(SHORTEST_PAUSE);
                }
                Err(error) if error.kind != ErrorKind::Unreachable => break Err(error),
                _ => break Ok(()),
            }
        };
        lock(&self.0).followed.remove(&key);
        outcome.map(|()| was_there)
    }

    /// Returns the follower's news, or `None` after a short pause if there is none yet.
    fn next(&self, cluster: &Cluster, key: u64, is_urgent: bool) -> Result<Option<Option<Vec<u8>>>> {
        let mut polls = lock(&self.0);
        let quiet = polls.last_news.map_or(Duration::ZERO, |time| time.elapsed());
        let pause = if is_urgent { TICK } else { (quiet / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE) };
        if polls.followed[&key].news.is_none() && polls.last.is_none_or(|last| last.elapsed() >= pause) {
            let polled = polls.poll(cluster);
            polls.last = Some(Instant::now());
            polled?;
        }
        let news = polls.followed.get_mut(&key).and_then(|own| own.news.take());
        drop(polls);
        if news.is_none() {
            std::thread::sleep(TICK);
        }
        Ok(news)
    }
}

impl Polls {
    /// A follower that has not taken its last news is left out, so that a slow one does not fill the memory.
    fn poll(&mut self, cluster: &Cluster) -> Result<()> {
        let hungry: Vec<_> = self.followed.values_mut().filter(|own| own.news.is_none()).collect();
        let wanted: Vec<_> = hungry.iter().map(|own| (own.path.as_str(), own.offset)).collect();
        let chunks = read_chunks(cluster, &wanted, CHUNK)?;
        for (own, bytes) in hungry.into_iter().zip(chunks) {
            let length = bytes.as_ref().map_or(0, Vec::len);
            if length > 0 || self.last_news.is_none() {
                self.last_news = Some(Instant::now());
            }
            (own.offset, own.news) = (own.offset + length, Some(bytes));
        }
        Ok(())
    }
}
