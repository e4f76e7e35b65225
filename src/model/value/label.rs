//! Checks the syntax of DNS labels and of Kubernetes labels.

/// Returns whether `text` starts and ends with an `is_letter` character, and holds only those and the `inner` ones.
fn is_made_of(text: &str, is_letter: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(is_letter) && text.ends_with(is_letter) && text.chars().all(|c| is_letter(c) || inner.contains(c))
}

/// Returns whether `text` can be one dot-separated part of a host name.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_made_of(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

/// Returns whether `text` can be a Kubernetes label's value, or its name after any prefix. It must not be empty.
pub fn is_label_word(text: &str) -> bool {
    text.len() <= 63 && is_made_of(text, |c| c.is_ascii_alphanumeric(), "-_.")
}
