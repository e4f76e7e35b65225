//! Writes the shell text that the runner reads.

use itertools::Itertools;

use crate::model::value::text::write_shell_word;

pub fn stripped(script: &str) -> String {
    script.lines().map(str::trim_start).filter(|line| !line.is_empty() && !line.starts_with('#')).join("\n")
}

/// Writes a shell word on one line. A newline is written as `$sweep_n`, which the runner defines.
pub fn write_word(out: &mut String, word: &str) {
    for (position, line) in word.split('\n').enumerate() {
        out.push_str(if position == 0 { "" } else { "\"$sweep_n\"" });
        write_shell_word(out, line);
    }
}

/// Returns a call of one of the runner's functions, with each of its words quoted.
pub fn call(function: &str, words: &[&str]) -> String {
    let mut text = function.to_owned();
    for word in words {
        text.push(' ');
        write_word(&mut text, word);
    }
    text
}

/// Returns an assignment.
pub fn variable(name: &str, value: &str) -> String {
    let mut text = format!("{name}=");
    write_word(&mut text, value);
    text
}
