//! Splits a command line into environment variables, the program, Hydra's flags and its overrides.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::error::{Diagnostic, Diagnostics, Source, Span};
use crate::model::value::text;

const SOURCE: &str = "command line";
const CONFIG_FLAGS: [&str; 6] = ["--config-name", "-cn", "--config-path", "-cp", "--config-dir", "-cd"];
const OPERATORS: [&str; 10] = ["|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"];
const EXAMPLE: &str = "sweep import -- python train.py -m lr=0.1,0.01";

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new("^[A-Za-z_][A-Za-z0-9_]*=").expect("it is valid"));
static EXPANSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$[A-Za-z_(]|`").expect("it is valid"));

pub struct Line {
    pub span: Span,
    pub env: Vec<(String, String)>,
    /// The program, then the flags that every run needs.
    pub command: Vec<String>,
    pub is_multirun: bool,
    pub overrides: Vec<(String, Span)>,
}

impl Line {
    /// Returns the value of one of Hydra's flags, which has a long and a short name.
    pub fn flag(&self, long: &str, short: &str) -> Option<&str> {
        self.command.iter().enumerate().find_map(|(at, word)| match word.split_once('=') {
            Some((name, value)) if name == long || name == short => Some(value),
            None if word == long || word == short => self.command.get(at + 1).map(String::as_str),
            _ => None,
        })
    }
}

pub fn read(words: &[String], diagnostics: &mut Diagnostics) -> Result<Line, Diagnostic> {
    let (span, words) = with_spans(&split(words, diagnostics)?);
    let mut words = &words[..];
    let mut line = Line { span, env: Vec::new(), command: Vec::new(), is_multirun: false, overrides: Vec::new() };
    if let Some((word, span)) = words.iter().find(|(word, _)| OPERATORS.contains(&word.as_str())) {
        let error = Diagnostic::error(format!("no shell runs the command, so `{word}` has no meaning in it")).at(span);
        return Err(error.hint("give only the Hydra command"));
    }
    while let Some(((word, _), rest)) = words.split_first().filter(|((word, _), _)| VARIABLE.is_match(word)) {
        let (name, value) = word.split_once('=').unwrap_or_default();
        line.env.retain(|(earlier, _)| earlier != name);
        line.env.push((name.to_owned(), value.to_owned()));
        words = rest;
    }
    let (program, arguments) = words.split_at(program_length(words));
    if program.first().is_none_or(|(word, _)| !is_program_word(word)) {
        let error = Diagnostic::error("this command line does not start with a program").at(&line.span);
        return Err(error.hint(format!("give all of it: {EXAMPLE}")));
    }
    line.command.extend(program.iter().map(|(word, _)| word.clone()));
    let mut arguments = arguments.iter();
    while let Some((word, span)) = arguments.next() {
        match word.as_str() {
            "-m" | "--multirun" => line.is_multirun = true,
            flag if CONFIG_FLAGS.contains(&flag) => {
                let missing = || Diagnostic::error(format!("`{flag}` needs a value")).at(span).hint("add it");
                line.command.extend([word.clone(), arguments.next().ok_or_else(missing)?.0.clone()]);
            }
            flag if flag.split_once('=').is_some_and(|(flag, _)| CONFIG_FLAGS.contains(&flag)) => {
                line.command.push(word.clone());
            }
            flag if flag.starts_with('-') => diagnostics.push(
                Diagnostic::error(format!("`{flag}` is not one of the flags of a Hydra multirun"))
                    .at(span)
                    .hint("import without it; if the program needs it, add it to `command` afterwards"),
            ),
            _ => line.overrides.push((word.clone(), span.clone())),
        }
    }
    Ok(line)
}

/// Returns the words of the command line. A single word is taken as a whole quoted line, and split as a shell would.
fn split(words: &[String], diagnostics: &mut Diagnostics) -> Result<Vec<String>, Diagnostic> {
    let [line] = words else { return Ok(words.to_vec()) };
    let source = Source::inline(SOURCE, line);
    if let Some(found) = EXPANSION.find(line) {
        let warning = Diagnostic::warning("no shell expands this, so it stays text");
        diagnostics.push(warning.at(&Span::new(&source, found.range())).hint("write the value in its place"));
    }
    shlex::split(line).ok_or_else(|| {
        Diagnostic::error("this cannot be split into words").at(&Span::whole(&source)).hint("is a quote left open?")
    })
}

/// Joins the words into one line that messages can point into. Returns the line's span, and each word with its own.
fn with_spans(words: &[String]) -> (Span, Vec<(String, Span)>) {
    let source = Source::inline(SOURCE, text::shell_words(words.iter().map(String::as_str)));
    let mut start = 0;
    let locate = |word: &String| {
        let range = start..start + text::shell_words([word.as_str()]).len();
        start = range.end + 1;
        (word.clone(), Span::new(&source, range))
    };
    (Span::whole(&source), words.iter().map(locate).collect())
}

/// Returns whether `word` is neither a flag nor an override, and so may be part of the program.
fn is_program_word(word: &str) -> bool {
    !word.is_empty()
        && !word.starts_with('-')
        && !word.contains('=')
        && (!word.starts_with('~') || word.starts_with("~/"))
}

/// Returns how many words name the program. It ends with a script or with Python's own `-m module`, or else where the
/// flags and overrides begin.
fn program_length(words: &[(String, Span)]) -> usize {
    let ends_program = |at: usize| {
        let (word, before) = (words[at].0.as_str(), at.checked_sub(1).map(|at| words[at].0.as_str()));
        is_program_word(word) && (word.ends_with(".py") || before == Some("-m"))
    };
    match (0..words.len()).find(|at| ends_program(*at)) {
        Some(last) => last + 1,
        None => words.iter().take_while(|(word, _)| is_program_word(word)).count(),
    }
}
