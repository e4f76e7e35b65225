//! Keeping a string a string in OmegaConf, which reads both Hydra's overrides and YAML files.

use std::borrow::Cow;

use super::literal::Refusal;

/// Quotes alone do not stop `${…}` from being resolved.
pub fn shield(text: &str) -> Result<Cow<'_, str>, Refusal> {
    if text == "???" {
        return Err((
            "OmegaConf takes `???` for a missing value",
            "give it a value, or name the key in `omit` or `raw`; args = \"json\" passes it as text",
        ));
    }
    if !text.as_bytes().contains(&b'$') {
        return Ok(text.into());
    }
    let mut shielded = String::with_capacity(text.len() + 8);
    escape_each(&mut shielded, text, "${");
    Ok(shielded.into())
}

/// Puts a backslash before each `mark`, and doubles the backslashes that were there.
pub fn escape_each(out: &mut String, mut text: &str, mark: &str) {
    while let Some((before, after)) = text.split_once(mark) {
        out.extend([before, final_backslashes(before), "\\", mark]);
        text = after;
    }
    out.push_str(text);
}

pub fn final_backslashes(text: &str) -> &str {
    &text[text.trim_end_matches('\\').len()..]
}
