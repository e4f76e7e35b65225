//! Finds the uses of `**` that the template engine reads differently from Python, which would silently change a value.

/// Returns a message that explains the difference, if `text` has such a use.
pub fn difference_from_python(text: &str) -> Option<&'static str> {
    if has_negated_power(text) {
        return Some("`-a ** b` means `(-a) ** b` here, but `-(a ** b)` in Python");
    }
    if has_chained_power(text) {
        return Some("`a ** b ** c` means `(a ** b) ** c` here, but `a ** (b ** c)` in Python");
    }
    None
}

/// Returns, for each `**` outside a string, the text before its base.
fn text_before_bases(text: &str) -> impl Iterator<Item = &str> {
    let prefixes = text.match_indices("**").map(|(at, _)| text[..at].trim_end());
    prefixes.filter(|before| before.matches(['\'', '"']).count().is_multiple_of(2)).filter_map(strip_operand)
}

fn has_chained_power(text: &str) -> bool {
    text_before_bases(text).any(|before| before.trim_end().ends_with("**"))
}

/// Returns whether a unary minus stands directly before the base of a `**`.
fn has_negated_power(text: &str) -> bool {
    text_before_bases(text).any(|before| {
        before.trim_end().strip_suffix('-').is_some_and(|before| {
            let last_word =
                before.trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
            let is_exponent_sign = before.ends_with(['e', 'E']) && last_word.starts_with(|c: char| c.is_ascii_digit());
            let follows_operand = before.trim_end().ends_with([')', ']', '\'', '"'])
                || !["", "if", "else", "and", "or", "not", "in"].contains(&last_word);
            !is_exponent_sign && !follows_operand
        })
    })
}

/// Returns `text` without the name, number, call or parenthesis that ends it, or `None` if nothing is left.
fn strip_operand(text: &str) -> Option<&str> {
    let mut depth = 0_usize;
    for (at, c) in text.char_indices().rev() {
        match c {
            ')' | ']' => depth += 1,
            '(' | '[' if depth > 0 => depth -= 1,
            _ if depth > 0 || c.is_alphanumeric() || c == '_' || c == '.' => {}
            _ => return Some(&text[..at + c.len_utf8()]),
        }
    }
    None
}
