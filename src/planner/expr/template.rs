//! Strings in which only `{{ … }}` is special, so that `${#x}` and `{% y %}` stay text.

use super::expression::Expr;
use super::scope::Scope;
use crate::model::error::{Diagnostic, Span};
use crate::model::value::{Value, text};

#[derive(Clone, Debug)]
pub struct Template {
    written: String,
    parts: Vec<Part>,
    span: Span,
}

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Value(Expr),
}

impl Template {
    pub fn compile(written: &str, span: &Span) -> Result<Self, Diagnostic> {
        let (mut parts, mut rest) = (Vec::new(), written);
        while let Some((before, inside)) = rest.split_once("{{") {
            let literal_hint = "for a literal {{, write {{ '{{' }}";
            let Some(end) = closing_braces(inside) else {
                return Err(Diagnostic::error("this `{{` is never closed").at(span).hint(literal_hint));
            };
            let value = Expr::compile(inside[..end].trim(), span).map_err(|error| error.hint(literal_hint))?;
            parts.extend([Part::Text(before.to_owned()), Part::Value(value)]);
            rest = &inside[end + 2..];
        }
        parts.push(Part::Text(rest.to_owned()));
        Ok(Self { written: written.to_owned(), parts, span: span.clone() })
    }

    /// Returns the template that renders as exactly `text`.
    pub fn escape(text: &str) -> String {
        text.replace("{{", "{{ '{{' }}")
    }

    /// Splits one string into words as a shell would, keeping each `{{ … }}` whole and as written.
    pub fn split_words(line: &str) -> Option<Vec<String>> {
        // NUL cannot be in a command, so it can stand for a template while the words are split.
        let (mut masked, mut templates, mut rest) = (String::new(), Vec::new(), line);
        while let Some((start, length)) =
            rest.find("{{").and_then(|at| Some((at, closing_braces(&rest[at + 2..])? + 4)))
        {
            masked.extend([&rest[..start], "\0"]);
            templates.push(&rest[start..start + length]);
            rest = &rest[start + length..];
        }
        masked.push_str(rest);
        let mut templates = templates.into_iter();
        let restore = |word: String| {
            let mut pieces = word.split('\0');
            let first = pieces.next().unwrap_or_default().to_owned();
            pieces.fold(first, |word, piece| word + templates.next().unwrap_or_default() + piece)
        };
        Some(shlex::split(&masked)?.into_iter().map(restore).collect())
    }

    pub fn written(&self) -> &str {
        &self.written
    }

    pub fn span(&self) -> &Span {
        &self.span
    }

    pub fn is_constant(&self) -> bool {
        self.parts.len() == 1
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.parts.iter().filter_map(|part| match part {
            Part::Value(value) => Some(value),
            Part::Text(_) => None,
        })
    }

    pub fn render(&self, scope: &Scope) -> Result<String, Diagnostic> {
        let mut out = String::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => out.push_str(text),
                Part::Value(expr) => match expr.eval(scope)? {
                    Value::Null => {
                        return Err(Diagnostic::error(format!("`{}` is null, which has no text", expr.text()))
                            .at(&self.span)
                            .hint(format!(
                                "say what to write: {{{{ 'None' if {0} is none else {0} }}}}",
                                expr.text()
                            )));
                    }
                    value => text::write_plain(&mut out, &value),
                },
            }
        }
        if out.contains('\0') {
            let error = Diagnostic::error("this holds a NUL character, which no argument or variable can");
            return Err(error.at(&self.span).hint("pass the value in a file, with args = \"json\""));
        }
        Ok(out)
    }
}

/// Returns the offset of the `}}` that ends an expression, skipping the expression's own strings and braces.
fn closing_braces(text: &str) -> Option<usize> {
    let (mut quote, mut escaped, mut depth) = (None, false, 0_usize);
    for (at, c) in text.char_indices() {
        match (quote, c) {
            (Some(_), _) if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '{') => depth += 1,
            (None, '}') if depth > 0 => depth -= 1,
            (None, '}') if text[at..].starts_with("}}") => return Some(at),
            _ => {}
        }
    }
    None
}
