//! Parses one override, such as `+optim.lr=0.1,0.01`.

use std::sync::LazyLock;

use regex::Regex;

use super::grammar;
use super::term::Term;
use crate::model::error::{Diagnostic, Diagnostics, Span};

static OVERRIDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)^(\+\+|\+|~)?([A-Za-z0-9_$][A-Za-z0-9_$./-]*(?:@[A-Za-z0-9_$.-]*)?)(?:=(.*))?$")
        .expect("it is valid")
});

pub struct Override {
    /// The whole override, as it was written.
    pub word: String,
    pub span: Span,
    /// The `+`, `++` or `~` before the key, if there is one.
    pub prefix: String,
    pub key: String,
    pub term: Term,
}

pub fn parse(word: String, span: Span, diagnostics: &mut Diagnostics) -> Result<Override, Diagnostic> {
    // Only a deletion may lack the `=` and the value.
    let Some(parts) = OVERRIDE.captures(&word).filter(|parts| word.starts_with('~') || parts.get(3).is_some()) else {
        let error = Diagnostic::error(format!("`{word}` is not a Hydra override")).at(&span);
        return Err(error.hint("write key=a,b with no spaces in it"));
    };
    let [prefix, key, value] = [1, 2, 3].map(|group| parts.get(group).map_or("", |part| part.as_str()));
    let mut notices = Vec::new();
    let term = grammar::parse(value, &mut notices).map_err(|error| error.at(&span))?;
    notices.into_iter().for_each(|notice| diagnostics.push(notice.at(&span)));
    if ["job.num", "job.id"].iter().any(|name| value.contains("${hydra") && value.contains(name)) {
        let error = Diagnostic::error("only a multirun numbers its jobs, so this reference would have no value");
        return Err(error.at(&span).hint("import without it, then set the key to \"run.index\" under [derived]"));
    }
    let (prefix, key) = (prefix.to_owned(), key.to_owned());
    Ok(Override { word, span, prefix, key, term })
}
