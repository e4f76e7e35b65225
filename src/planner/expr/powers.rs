//! The uses of `**` that the engine reads otherwise than Python, and that would silently give another value.

pub fn difference_from_python(text: &str) -> Option<&'static str> {
    if has_negated_power(text) {
        return Some("`-a ** b` means `(-a) ** b` here, but `-(a ** b)` in Python");
    }
    has_chained_power(text).then_some("`a ** b ** c` means `(a ** b) ** c` here, but `a ** (b ** c)` in Python")
}

/// For each `**` outside a string, the text that stands before its base.
fn before_powers(text: &str) -> impl Iterator<Item = &str> {
    let befores = text.match_indices("**").map(|(at, _)| text[..at].trim_end());
    befores.filter(|before| before.matches(['\'', '"']).count().is_multiple_of(2)).filter_map(strip_operand)
}

fn has_chained_power(text: &str) -> bool {
    before_powers(text).any(|before| before.trim_end().ends_with("**"))
}

/// Whether a unary minus stands directly before the base of a `**`.
fn has_negated_power(text: &str) -> bool {
    before_powers(text).any(|before| {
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

/// The text without the name, number, call or parenthesis that ends it.
fn strip_operand(text: &str) -> Option<&str> {
    let mut depth = 0_usize;
    let boundary = text.char_indices().rev().find(|&(_, c)| {
        match c {
            ')' | ']' => depth += 1,
            '(' | '[' if depth > 0 => depth -= 1,
            _ => return depth == 0 && !(c.is_alphanumeric() || c == '_' || c == '.'),
        }
        false
    });
    boundary.map(|(at, c)| &text[..at + c.len_utf8()])
}
