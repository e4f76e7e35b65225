//! Reads a part of each of many logs in one round trip.

use std::collections::HashMap;
use std::sync::Mutex;

use super::cluster::Cluster;
use crate::model::error::Result;
use crate::targets::lock::lock;
use crate::targets::submission::new_call_id;

/// A command that has asked for this many logs is likely to want them all.
const READS_BEFORE_AHEAD: usize = 3;
const LOGS_AHEAD: usize = 100;
/// A log of this many bytes or more is worth a round trip of its own.
const LARGE_LOG: usize = 128 << 10;

/// Each line of stdin is `KEY OFFSET PATH`. One `wc` opens all files, which makes NFS look at their sizes anew.
const POLL: &str = r#"wanted=$(cat)
cd "$folder" || exit 0
sizes=" $(echo "$wanted" | cut -d ' ' -f 3 | xargs wc -c 2>/dev/null | tr '\n' ' ')"
echo "$wanted" | while read -r key offset path; do
  case $sizes in *" $path "*) size=${sizes%%" $path "*} ;; *) continue ;; esac
  printf '%s' "$marker$key "
  if [ "$offset" = 0 ]; then
    head -c "$chunk" "$path" || exit
  elif [ "${size##* }" -gt "$offset" ]; then
    tail -c +$((offset + 1)) "$path" | head -c "$chunk"
  fi
done"#;

/// Returns up to `most` bytes of each path from its offset on, or `None` if it is not there. The paths are within the folder
/// of launches, and have no spaces.
pub fn read_chunks(cluster: &Cluster, wanted: &[(&str, usize)], most: usize) -> Result<Vec<Option<Vec<u8>>>> {
    let lines: String =
        wanted.iter().enumerate().map(|(key, (path, offset))| format!("{key} {offset} {path}\n")).collect();
    let marker = format!("<{}{}>", new_call_id(), new_call_id());
    let reply = cluster.ask(&[("marker", &marker), ("chunk", &most.to_string())], POLL, lines.as_bytes())?;
    let pattern = regex::bytes::Regex::new(&marker).expect("the marker is plain text");
    let mut chunks = vec![None; wanted.len()];
    for piece in pattern.split(&reply).skip(1) {
        let (key, bytes) = piece.split_at(piece.iter().position(|&byte| byte == b' ').map_or(0, |at| at + 1));
        let key = String::from_utf8_lossy(key).trim().parse::<usize>();
        if let Some(chunk) = key.ok().and_then(|key| chunks.get_mut(key)) {
            *chunk = Some(bytes.to_vec());
        }
    }
    Ok(chunks)
}

#[derive(Default)]
struct Fetched {
    reads: usize,
    /// By path, each log that has been fetched. It is `None` if that is large or missing, or has been handed out.
    logs: HashMap<String, Option<Vec<u8>>>,
}

/// Fetches the small logs of ended containers before they are asked for, since a launch may have thousands.
#[derive(Default)]
pub struct ReadAhead(Mutex<Fetched>);

impl ReadAhead {
    /// Returns the whole log, unless it has to be read by itself. `from_here_on` gives the paths of the logs that can no
    /// longer grow, beginning with this one if it is among them.
    pub fn take(
        &self,
        cluster: &Cluster,
        path: &str,
        from_here_on: impl Iterator<Item = String>,
    ) -> Result<Option<Vec<u8>>> {
        let mut fetched = lock(&self.0);
        fetched.reads += 1;
        if fetched.reads > READS_BEFORE_AHEAD && !fetched.logs.contains_key(path) {
            let paths: Vec<_> =
                from_here_on.take(LOGS_AHEAD).take_while(|own| !fetched.logs.contains_key(own)).collect();
            if paths.first().is_some_and(|first| first == path) {
                // Logs that nobody has asked for must not fill the memory.
                if fetched.logs.values().flatten().count() > 8 * LOGS_AHEAD {
                    fetched.logs.clear();
                }
                let wanted: Vec<_> = paths.iter().map(|path| (path.as_str(), 0)).collect();
                let logs = read_chunks(cluster, &wanted, LARGE_LOG)?;
                let small = logs.into_iter().map(|log| log.filter(|log| log.len() < LARGE_LOG));
                fetched.logs.extend(paths.into_iter().zip(small));
            }
        }
        Ok(fetched.logs.get_mut(path).and_then(Option::take))
    }
}
