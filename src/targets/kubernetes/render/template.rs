//! Turns a minijinja template of YAML into a tree, such that no value can change its structure or its own type.
//!
//! `{{ value }}` prints a numbered token. The text is parsed as YAML, and only then do the values replace the tokens:
//! whole where a token stands alone, and as text inside a longer string.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior};

use crate::model::error::{Diagnostic, Diagnostics, Result, Source, Span};
use crate::model::value::{Table, Value, text};
use crate::planner::document::{Content, Node, parse_yaml};
use crate::planner::expr::{add_filters, from_jinja, to_jinja};

const BUILT_IN: (&str, &str) = ("job.yaml.j2", include_str!("../../../../templates/job.yaml.j2"));
/// The engine's name for the user's template, which may itself be called `job.yaml.j2`.
const OWN: &str = "kubernetes.template";
const FUEL: u64 = 10_000_000;
/// What a macro or `{% set %}` block gives has tokens in it, so these filters get the values put in first.
const TEXT_FILTERS: [&str; 19] = [
    "slug",
    "lower",
    "upper",
    "title",
    "capitalize",
    "replace",
    "split",
    "lines",
    "length",
    "count",
    "int",
    "float",
    "bool",
    "reverse",
    "first",
    "last",
    "list",
    "tojson",
    "format",
];
const OPEN: char = '‹';
const CLOSE: char = '›';

pub struct JobTemplate {
    engine: Environment<'static>,
    own: Option<Arc<Source>>,
    printed: Arc<Mutex<Vec<Value>>>,
    /// With tokens for values, nearly all Jobs have the same text.
    parsed: HashMap<String, Node>,
}

impl JobTemplate {
    pub fn new(own: Option<&Arc<Source>>) -> Result<Self> {
        let printed = Arc::new(Mutex::new(Vec::new()));
        let mut engine = Environment::new();
        engine.set_undefined_behavior(UndefinedBehavior::Strict);
        engine.set_fuel(Some(FUEL));
        engine.set_debug(true);
        engine.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .keep_trailing_newline(true)
                .build()
                .unwrap_or_default(),
        );
        // With escaping on, what a macro or `super()` gives is marked safe, and keeps its structure.
        engine.set_auto_escape_callback(|_| AutoEscape::Custom("yaml".into()));
        let values = printed.clone();
        engine.set_formatter(move |out, _, value| {
            if value.is_safe() {
                return Ok(write!(out, "{value}")?);
            }
            let mut values = values.lock().unwrap_or_else(PoisonError::into_inner);
            values.push(from_jinja(value)?);
            Ok(write!(out, "{OPEN}{}{CLOSE}", values.len() - 1)?)
        });
        add_filters(&mut engine);
        let plain = Arc::new(engine.clone());
        for name in TEXT_FILTERS {
            let (plain, values) = (plain.clone(), printed.clone());
            engine.add_filter(name, move |arguments: Rest<ValueOrKwargs>| {
                let values = values.lock().unwrap_or_else(PoisonError::into_inner).clone();
                let filled = |argument: minijinja::Value| match argument.as_str().filter(|_| argument.is_safe()) {
                    Some(captured) => fill_text(captured, &values).into(),
                    None => argument,
                };
                plain.empty_state().apply_filter(
                    name,
                    &arguments.0.into_iter().map(|argument| filled(argument.into_value())).collect::<Vec<_>>(),
                )
            });
        }
        let mut template = Self { engine, own: own.cloned(), printed, parsed: HashMap::new() };
        let own = own.map(|source| (OWN, source.text.clone()));
        for (name, text) in [(BUILT_IN.0, BUILT_IN.1.to_owned())].into_iter().chain(own) {
            template.engine.add_template_owned(name, text).map_err(|error| template.explain(&error))?;
        }
        Ok(template)
    }

    pub fn render(&mut self, context: Table) -> Result<Table> {
        let name = if self.own.is_some() { OWN } else { BUILT_IN.0 };
        let text = self.engine.get_template(name).and_then(|template| template.render(to_jinja(&context.into())));
        let values = std::mem::take(&mut *self.printed.lock().unwrap_or_else(PoisonError::into_inner));
        let text = text.map_err(|error| self.explain(&error))?;
        if !self.parsed.contains_key(&text) {
            let node = self.parse(&text)?;
            if self.parsed.len() >= 64 {
                self.parsed.clear();
            }
            self.parsed.insert(text.clone(), node);
        }
        Ok(fill(&self.parsed[&text], &values).as_table().cloned().unwrap_or_default())
    }

    fn parse(&self, text: &str) -> Result<Node> {
        let name = self.own.as_ref().map_or(BUILT_IN.0, |source| &source.name);
        let mut diagnostics = Diagnostics::default();
        parse_yaml(&Source::inline(format!("{name}, as rendered"), text), &mut diagnostics).ok_or_else(|| {
            diagnostics
                .fail()
                .and(Diagnostic::notice(format!("{OPEN}1{CLOSE} stands for a value that the template printed")))
        })
    }

    fn explain(&self, error: &minijinja::Error) -> Diagnostic {
        let causes = std::iter::successors(Some(error), |&error| std::error::Error::source(error)?.downcast_ref());
        let error = causes.last().unwrap_or(error);
        let source = self
            .own
            .clone()
            .filter(|_| error.name() == Some(OWN))
            .unwrap_or_else(|| Source::inline(BUILT_IN.0, BUILT_IN.1));
        let span = error
            .range()
            .map_or_else(|| Span::line(&source, error.line().unwrap_or(1)), |range| Span::new(&source, range));
        let hint = match error.kind() {
            ErrorKind::UndefinedError => {
                "a template has: job, container, kubernetes, resources, runs, sweep, launch, user, git, vars"
            }
            ErrorKind::TemplateNotFound => "the one template that can be extended is \"job.yaml.j2\"",
            ErrorKind::OutOfFuel => "loop over less",
            _ => "templates are written in minijinja, which is close to Jinja2",
        };
        let detail = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
        Diagnostic::error(format!("cannot render the template: {detail}")).at(&span).hint(hint)
    }
}

fn fill(node: &Node, values: &[Value]) -> Value {
    match &node.content {
        Content::List(items) => items.iter().map(|item| fill(item, values)).collect(),
        Content::Table(entries) => {
            entries.iter().map(|(key, node)| (fill_text(key, values), fill(node, values))).collect::<Table>().into()
        }
        Content::Scalar(Value::Str(text)) if text.contains(OPEN) => match next_token(text, values) {
            Some(("", value, "")) if node.span.text() == &**text => value.clone(),
            _ => fill_text(text, values).into(),
        },
        Content::Scalar(value) => value.clone(),
    }
}

fn fill_text<'a>(mut rest: &'a str, values: &'a [Value]) -> String {
    let mut out = String::new();
    while let Some((before, value, after)) = next_token(rest, values) {
        out.push_str(before);
        text::write_plain(&mut out, value);
        rest = after;
    }
    out + rest
}

fn next_token<'a>(text: &'a str, values: &'a [Value]) -> Option<(&'a str, &'a Value, &'a str)> {
    text.match_indices(OPEN).find_map(|(at, _)| {
        let (number, after) = text[at + OPEN.len_utf8()..].split_once(CLOSE)?;
        Some((&text[..at], values.get(number.parse::<usize>().ok()?)?, after))
    })
}
