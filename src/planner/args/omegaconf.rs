//! Escapes strings for OmegaConf, which reads both Hydra's overrides and YAML files.

use std::borrow::Cow;

use super::literal::Refusal;

/// Escapes each `${` in `text`, because quotes alone do not stop OmegaConf from resolving it.
pub fn escape_references(text: &str) -> Result<Cow<'_, str>, Refusal> {
    if text == "???" {
        return Err((
            "OmegaConf takes `???` for a missing value",
            "give it a value, or name the key in `omit` or `raw`; args = \"json\" passes it as text",
        ));
    }
    if !text.as_bytes().contains(&b'$') {
        return Ok(text.into());
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    escape_each(&mut escaped, text, "${");
    Ok(escaped.into())
}

/// Writes `text` with a backslash before each `pattern`, and doubles any backslashes that were already there.
pub fn escape_each(out: &mut String, mut text: &str, pattern: &str) {
    while let Some((before, after)) = text.split_once(pattern) {
        out.extend([before, trailing_backslashes(before), "\\", pattern]);
        text = after;
    }
    out.push_str(text);
}

pub fn trailing_backslashes(text: &str) -> &str {
    &text[text.trim_end_matches('\\').len()..]
}
