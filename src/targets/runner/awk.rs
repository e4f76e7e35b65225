//! Writes the awk programs that the runner carries.

use std::fmt::Write;

use super::shell::stripped;

/// Returns a shell command that sets `variable` to a program. No program holds a single quote.
pub fn assignment(variable: &str, program: &str) -> String {
    format!("{variable}='{}'", stripped(program))
}

/// Returns a string literal that every awk reads alike, and that no shell or service finds anything to expand in.
pub fn string(text: &[u8]) -> String {
    let mut literal = String::from('"');
    for &byte in text {
        if byte.is_ascii_alphanumeric() || b" _-+.,:=/%?~".contains(&byte) {
            literal.push(byte.into());
        } else {
            _ = write!(literal, "\\{byte:03o}");
        }
    }
    literal + "\""
}
