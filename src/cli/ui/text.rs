//! Makes text safe to show on a terminal, and durations easy to read.

/// Text that a terminal shows rather than obeys.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

/// A line of a program's output for a terminal: its colours stay, and other control codes are spelled out.
pub fn printable_log(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    let plain = |text: &str| text.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    let mut pieces = line.split("\x1b[");
    let mut shown = plain(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (arguments, rest) =
            piece.split_at(piece.find(|c: char| !c.is_ascii_digit() && c != ';').unwrap_or(piece.len()));
        shown += &match rest.strip_prefix('m') {
            Some(rest) => format!("\x1b[{arguments}m{}", plain(rest)),
            // Progress bars move the cursor and erase, which means nothing once their lines are apart.
            None => plain(rest.strip_prefix(['A', 'K']).unwrap_or(rest)),
        };
    }
    if shown.contains('\x1b') { shown + "\x1b[0m" } else { shown }
}

/// `45s`, `12m05s`, `3h20m`, `2d04h`.
pub fn duration(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86400 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d{:02}h", seconds / 86400, seconds % 86400 / 3600),
    }
}

/// Formats a time as in `2026-01-31 09:05 UTC`.
pub fn minute(time: std::time::SystemTime) -> String {
    let exact = humantime::format_rfc3339_seconds(time).to_string();
    format!("{} {} UTC", &exact[..10], &exact[11..16])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_log_line_keeps_its_colours_and_nothing_else() {
        let shown = super::printable_log(b"\x1b[31mred\x1b]0;title\x07\x1b[2J\t\xff");
        assert_eq!(shown, "\x1b[31mred\\u{1b}]0;title\\u{7}J\t\u{fffd}\x1b[0m");
    }
}
