//! Everything that is printed or asked. Data goes to stdout, and all else to stderr.

mod diagnostic;
mod table;

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

pub use diagnostic::render;
pub use table::{Table, clip, wrap};

use crate::model::error::{Diagnostic, Diagnostics, Error, Kind, Result};

/// The width that is assumed where there is no terminal.
const COLUMNS: usize = 80;

pub fn width() -> usize {
    let measured = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| usize::from(size.ws_col));
    if measured == 0 { COLUMNS } else { measured.max(40) }
}

/// Stdout, buffered.
pub struct Out(BufWriter<Stdout>);

impl Out {
    pub fn new() -> Self {
        Self(BufWriter::with_capacity(1 << 16, io::stdout()))
    }

    pub fn write(&mut self, text: impl AsRef<[u8]>) -> Result<()> {
        self.0.write_all(text.as_ref()).map_err(write_error)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.0.flush().map_err(write_error)
    }
}

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    io::stdout().write_all(text.as_ref()).and_then(|()| io::stdout().flush()).map_err(write_error)
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    print(format!("{value:#}\n"))
}

fn write_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Error { kind: Kind::ClosedPipe, diagnostics: Vec::new() },
        _ => Diagnostic::error(format!("cannot write the output: {error}")).into(),
    }
}

/// A line on stderr. If that fails there is nowhere left to say so.
pub fn say(line: impl AsRef<str>) {
    _ = io::stderr().write_all(format!("{}\n", printable(line.as_ref())).as_bytes());
}

pub fn report(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        _ = writeln!(anstream::stderr(), "{}", render(diagnostic));
    }
}

pub fn flush(diagnostics: &mut Diagnostics) {
    report(&diagnostics.take());
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks only on a terminal. Anything but yes ends the command.
pub fn confirm(question: &str) -> Result<()> {
    if !can_ask() {
        return Ok(());
    }
    _ = write!(io::stderr(), "{} [y/N] ", printable(question));
    let mut answer = String::new();
    _ = io::stdin().read_line(&mut answer);
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Diagnostic::notice("nothing was changed").into()),
    }
}

/// A bar on stderr, drawn only on a terminal.
pub fn progress(what: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {bar:24} {pos}/{len} {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style).with_prefix(printable(what))
}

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

#[cfg(test)]
mod tests {
    #[test]
    fn a_log_line_keeps_its_colours_and_nothing_else() {
        let shown = super::printable_log(b"\x1b[31mred\x1b]0;title\x07\x1b[2J\t\xff");
        assert_eq!(shown, "\x1b[31mred\\u{1b}]0;title\\u{7}J\t\u{fffd}\x1b[0m");
    }
}
