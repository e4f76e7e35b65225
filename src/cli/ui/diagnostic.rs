//! A diagnostic as rustc would show it.

use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Renderer, Snippet};
use itertools::Itertools;

use super::text::printable;
use crate::model::error::{Diagnostic, Level, Span};

/// With colours, which the stream takes out again where they are not wanted.
pub fn render(diagnostic: &Diagnostic) -> String {
    let level = match diagnostic.level {
        Level::Error => annotate_snippets::Level::ERROR,
        Level::Warning => annotate_snippets::Level::WARNING,
        Level::Notice => annotate_snippets::Level::NOTE,
    };
    let mut group = Group::with_title(level.primary_title(printable(&diagnostic.message)));
    for source in diagnostic.labels.iter().map(|(span, _)| span.source()).unique_by(|source| Arc::as_ptr(source)) {
        let labels = diagnostic.labels.iter().enumerate().filter(|(_, (span, _))| Arc::ptr_eq(span.source(), source));
        let annotations = labels.map(|(position, (span, text))| {
            let kind = if position == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(first_line(span)).label((!text.is_empty()).then(|| printable(text)))
        });
        group = group.element(Snippet::source(&source.text).path(printable(&source.name)).annotations(annotations));
    }
    let hints = diagnostic.hints.iter().map(|hint| annotate_snippets::Level::HELP.message(printable(hint)));
    Renderer::styled().render(&[group.elements(hints)])
}

pub fn plain_text(diagnostic: &Diagnostic) -> String {
    anstream::adapter::strip_str(&render(diagnostic)).to_string()
}

/// A value may fill pages, and its start is enough to find it.
fn first_line(span: &Span) -> std::ops::Range<usize> {
    let start = span.range().start;
    start..start + span.text().find('\n').unwrap_or(span.text().len())
}
