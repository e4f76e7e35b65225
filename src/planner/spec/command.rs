//! `command` and `[env]`: what a run executes, and with which variables.

use indexmap::IndexMap;

use super::read::{At, Many, Named, Reader, Setting, expected, schema};
use crate::model::error::{Diagnostic, Span};
use crate::planner::document::{Content, Node};
use crate::planner::expr::Template;

/// The words of a command. There is at least one.
#[derive(Clone, Debug)]
pub struct Command(pub Vec<Template>);

schema!(Command, { "type": ["array", "string"], "items": { "type": ["string", "number", "boolean"] }, "minItems": 1 });

impl Setting for Command {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let example = "write command = [\"python3\", \"train.py\"]";
        let words = match (&node.content, node.as_str()) {
            (Content::List(items), _) if !items.is_empty() => Many::read(node, reader)?.0,
            (_, Some(line)) if !line.trim().is_empty() => split(line, node)?,
            _ => return Err(expected("a program and its arguments", node).hint(example)),
        };
        let program = words.first().map_or("?", Template::written);
        let refuse = |message: &str| Diagnostic::error(message).at(&node.span);
        if program.is_empty() || program.starts_with('-') {
            return Err(refuse("the first word of `command` must be a program").hint(example));
        }
        if program.split_once('=').is_some_and(|(name, _)| is_variable_name(name)) {
            return Err(refuse("no shell runs `command`, so this sets no variable").hint("put it under [env]"));
        }
        if words.len() == 1 && node.as_str().is_none() && words[0].is_constant() && program.contains(' ') {
            let warning = Diagnostic::warning("this whole text is taken as the program's name").at(&node.span);
            reader.diagnostics.push(warning.hint(example));
        }
        Ok(Self(words))
    }
}

fn split(line: &str, node: &Node) -> Result<Vec<Template>, Diagnostic> {
    let refuse = |message: &str| Diagnostic::error(message).at(&node.span);
    let as_list = "write `command` as a list, with one string for each word";
    if line.contains('\0') || line.contains(['“', '”']) {
        return Err(refuse("`command` holds curly quotes or a NUL character").hint(as_list));
    }
    // A shell would drop a comment and act on an operator; here they would be lost, or become arguments.
    let marked = |c: char| Template::split_words(&line.replace(&format!(" {c}"), &format!(" \\\u{1}{c}")));
    let is_bare = |c: char| marked(c).into_iter().flatten().any(|word| word.starts_with('\u{1}'));
    if let Some(special) = ['#', '&', '|', ';', '>', '<'].into_iter().find(|&c| is_bare(c)) {
        return Err(refuse(&format!("no shell runs `command`, so `{special}` has no meaning in it"))
            .hint(format!("to pass it as text, {as_list}"))
            .hint("for a shell, write [\"sh\", \"-c\", \"prepare && python3 train.py \\\"$@\\\"\", \"sh\"]"));
    }
    let words = Template::split_words(line).filter(|words| !words.is_empty());
    let words =
        words.ok_or_else(|| refuse("`command` cannot be split into words; is a quote left open?").hint(as_list))?;
    words.iter().map(|word| Template::compile(word, &node.span)).collect()
}

#[derive(Clone, Debug, Default)]
pub struct Env(pub IndexMap<String, Template>);

schema!(Env, { "type": "object", "additionalProperties": { "type": ["string", "number", "boolean"] } });

/// The variables that every run is given.
const GIVEN: [&str; 8] = [
    "SWEEP_RUN_ID",
    "SWEEP_RUN_NAME",
    "SWEEP_RUN_INDEX",
    "SWEEP_RUN_DIR",
    "SWEEP_ATTEMPT",
    "SWEEP_LAUNCH_ID",
    "SWEEP_NAME",
    "SWEEP_NODE_FRACTION",
];

/// A shell resets these, or refuses to set them, so the run would not see the value.
const SHELL_OWNED: &str = "_ IFS OPTIND OPTERR PWD OLDPWD PPID EUID UID GROUPS RANDOM SRANDOM SECONDS EPOCHSECONDS \
    EPOCHREALTIME LINENO SHLVL SHELLOPTS PS1 PS2 PS4 FUNCNAME DIRSTACK HISTCMD COMP_WORDBREAKS BASH BASHOPTS BASHPID \
    BASH_ALIASES BASH_ARGC BASH_ARGV BASH_ARGV0 BASH_CMDS BASH_COMMAND BASH_EXECUTION_STRING BASH_LINENO BASH_SOURCE \
    BASH_SUBSHELL BASH_VERSINFO BASH_VERSION";

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn check_variable_name(name: &str, span: &Span) -> Result<(), Diagnostic> {
    let why = match name {
        name if !is_variable_name(name) => "a name has only letters, digits and _, and starts with no digit",
        name if GIVEN.contains(&name) || name.starts_with("sweep_") => "sweep sets it for each run",
        name if SHELL_OWNED.split(' ').any(|owned| owned == name) => "the shell that starts the runs owns it",
        _ => return Ok(()),
    };
    let error = Diagnostic::error(format!("`{name}` cannot be set: {why}")).at(span);
    Err(error.hint("choose another name, or start `command` with \"env\", \"NAME=value\""))
}

impl Setting for Env {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let variables = Named::<At<Template>>::read(node, reader)?.0;
        for (name, value) in &variables {
            reader.diagnostics.keep(check_variable_name(name, &value.key));
        }
        Ok(Self(variables.into_iter().map(|(name, value)| (name, value.value)).collect()))
    }
}
