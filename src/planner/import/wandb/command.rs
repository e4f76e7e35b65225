//! Converts W&B's `command` and its macros to `command` and `args`.

use super::passing::{configure_args, rename_parents};
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::draft::{CommandWord, Draft};
use crate::planner::import::fields;

const DEFAULT_COMMAND: [&str; 4] = ["${env}", "${interpreter}", "${program}", "${args}"];
const UNKNOWN_PROGRAM: &str = "PROGRAM.py";

/// Each macro that passes the parameters, with the `args` style that replaces it.
const ARGS_MACROS: [(&str, &str); 8] = [
    ("${args}", "flags"),
    ("${args_no_equals}", "flags"),
    ("${args_no_boolean_flags}", "flags"),
    ("${args_no_hyphens}", "hydra"),
    ("${args_append_hydra}", "hydra"),
    ("${args_override_hydra}", "hydra"),
    ("${args_json_file}", "json"),
    ("${args_json}", "none"),
];

pub fn read(root: &Node, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let default_span =
        fields::optional(root, "program").or(root.get("parameters")).map_or(&root.span, |node| &node.key);
    let words = match fields::optional(root, "command") {
        Some(command) => diagnostics.keep(written_words(command)).unwrap_or_default(),
        None => DEFAULT_COMMAND.map(|word| (word.to_owned(), default_span)).to_vec(),
    };
    let mut args_macro = None;
    draft.args.style = "none";
    for (position, &(ref word, span)) in words.iter().enumerate() {
        let next = words.get(position + 1).map(|(next, _)| next.as_str());
        let Some(&(name, style)) = ARGS_MACROS.iter().find(|(name, _)| name == word) else {
            let word = expand(word, span, position == 0, next, root, diagnostics);
            draft.command.extend(word.map(CommandWord::Text));
            continue;
        };
        if args_macro.replace((name, span)).is_some() {
            let error = Diagnostic::error("the parameters can be passed in only one way").at(span);
            diagnostics.push(error.hint("keep one ${args…} macro"));
        }
        draft.args.style = style;
        match (name, next) {
            ("${args_json_file}", _) => draft.command.push(CommandWord::Template("{{ run.config_file }}")),
            ("${args_json}", _) => draft.command.push(CommandWord::Template("{{ config }}")),
            (_, Some(next)) => diagnostics.push(moved_to_the_end(next, span)),
            (_, None) => {}
        }
    }
    if diagnostics.errors() == 0 && !matches!(draft.command.first(), Some(CommandWord::Text(_))) {
        let command = root.get("command").map(|command| &command.key);
        diagnostics.push(Diagnostic::error("this command has no program").at(command).hint("start it with one"));
    }
    match args_macro {
        Some((name, span)) => configure_args(name, span, root, draft, diagnostics),
        None if diagnostics.errors() > 0 => {}
        None => rename_parents(draft),
    }
}

fn written_words(command: &Node) -> Result<Vec<(String, &Span)>, Diagnostic> {
    let word = |node: &Node| match node.scalar() {
        Some(Value::Bool(value)) => Ok(if *value { "True" } else { "False" }.to_owned()),
        _ => fields::string(node),
    };
    fields::list(command)?.iter().map(|node| Ok((word(node)?, &node.span))).collect()
}

/// Expands a macro other than those in `ARGS_MACROS`. Returns the word to write, or `None` if none is needed.
fn expand(
    word: &str,
    span: &Span,
    is_first: bool,
    next: Option<&str>,
    root: &Node,
    diagnostics: &mut Diagnostics,
) -> Option<String> {
    match word {
        "${env}" if is_first && next.is_some_and(|next| !next.contains('=') && !next.starts_with('-')) => return None,
        "${env}" => return Some("/usr/bin/env".to_owned()),
        "${interpreter}" => return Some("python".to_owned()),
        "${program}" => {
            let Some(program) = fields::optional(root, "program") else {
                let warning = Diagnostic::warning("the file names no `program`").at(span);
                diagnostics.push(warning.hint(format!("replace {UNKNOWN_PROGRAM} in `command`")));
                return Some(UNKNOWN_PROGRAM.to_owned());
            };
            return diagnostics.keep(fields::string(program));
        }
        _ if word.contains("${envvar:") => diagnostics.push(
            Diagnostic::error("a word of `command` cannot read an environment variable")
                .at(span)
                .hint("write the value in its place, or have the program read the variable"),
        ),
        _ if word.contains("${args") || DEFAULT_COMMAND.iter().any(|name| word.contains(name)) => diagnostics.push(
            Diagnostic::warning("this stays as it is written: only a known macro that is a whole word is replaced")
                .at(span),
        ),
        _ => {}
    }
    Some(word.to_owned())
}

/// Returns the warning or error for a command in which `next` follows the parameters, which will now come last. Options
/// can usually be reordered, but a subcommand or a positional argument cannot.
fn moved_to_the_end(next: &str, span: &Span) -> Diagnostic {
    if (next.starts_with('-') && next != "--") || next.contains('=') {
        let warning = Diagnostic::warning("the parameters are passed last, after the words that follow this");
        return warning.at(span).hint("where both set the same option, the parameter now wins");
    }
    Diagnostic::error(format!("the parameters can only be passed last, not before `{next}`"))
        .at(span)
        .hint("move this macro to the end, if the program allows that")
}
