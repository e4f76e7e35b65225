//! `flags`: `--optim.lr=0.001`, for argparse and click. `pairs`, `absl` and `tyro` are dialects of it.
//!
//! The program's declaration decides the type here, so what must arrive unchanged is the bytes.

use std::fmt::Write;

use super::dialect::{Dialect, USE_A_LITERAL};
use super::entry::{Entry, Segment};
use super::json;
use super::literal::{PYTHON, Syntax};
use super::options::{Options, USE_A_FILE};
use super::select::{Lists, Rules, Selection};
use super::words::Words;
use crate::model::error::Diagnostic;
use crate::model::value::{Value, text};
use crate::planner::spec::At;
use crate::planner::spec::args::{ArgsTable, BoolForm, ListForm, NullForm, Separator};

pub struct Flags<'a> {
    dialect: &'static Dialect,
    boolean: BoolForm,
    list: ListForm,
    null: NullForm,
    prefix: &'a str,
    dashes: bool,
    two_words: bool,
}

impl<'a> Flags<'a> {
    pub fn new(args: &'a ArgsTable, dialect: &'static Dialect) -> Self {
        fn chosen<T: Copy>(option: &Option<At<T>>, default: T) -> T {
            option.as_ref().map_or(default, |option| option.value)
        }
        let forms = args.forms();
        Self {
            dialect,
            boolean: chosen(&args.boolean, forms.bools[0]),
            list: chosen(&args.list, forms.lists[0]),
            null: chosen(&args.null, forms.nulls[0]),
            prefix: args.prefix.as_ref().map_or("", |prefix| prefix),
            dashes: chosen(&args.dashes, false),
            two_words: chosen(&args.separator, Separator::Equals) == Separator::Space,
        }
    }

    pub fn rules(&self) -> Rules {
        Rules {
            lists: if self.list == ListForm::Items { Lists::EveryItem } else { self.dialect.lists },
            ..Rules::LEAVES
        }
    }

    pub fn write(&self, options: &Options<'_>, selection: &Selection<'_>, words: &mut Words) -> Result<(), Diagnostic> {
        for entry in selection.iter() {
            self.write_entry(options, &entry, words)?;
        }
        let may_negate = |entry: Entry<'_>| entry.keys().any(|key| key.starts_with("no"));
        if selection.is_plain() && !(self.boolean == BoolForm::NoFlag && selection.iter().any(may_negate)) {
            return Ok(());
        }
        selection.refuse_clashes(options, |entry, names| {
            let dashes = self.dashes || self.dialect.folds_dashes;
            names.push_with(|out| self.write_name(out, entry, dashes, false));
            if self.boolean == BoolForm::NoFlag && matches!(entry.value, Value::Bool(_)) {
                names.push_with(|out| self.write_name(out, entry, dashes, true));
            }
        })
    }

    fn write_entry(&self, options: &Options<'_>, entry: &Entry<'_>, words: &mut Words) -> Result<(), Diagnostic> {
        let key = entry.key;
        let is_odd = |part: &str| {
            part.is_empty()
                || part.contains(|c: char| c == '=' || c.is_whitespace())
                || (self.dialect.syntax.is_some() && part.contains('.'))
        };
        if !entry.is_plain() && (entry.keys().any(is_odd) || entry.keys().take(1).any(|part| part.starts_with('-'))) {
            let why = "a name cannot be empty, start with `-`, or hold `=`, a space or (with `literals`) a dot";
            return Err(options.refuse(key, why, "give it another name with `rename`").hint(USE_A_FILE));
        }
        let literal = |syntax: &Syntax, words: &mut Words| {
            self.pair(options, entry, words, |out| syntax.write(out, options, key, entry.value))
        };
        match (entry.value, self.dialect.syntax) {
            (Value::Null, _) if self.null == NullForm::Omit => {
                leave_out(options, entry, "set null = \"python\" or \"lower\"")
            }
            (Value::Null, _) if self.null == NullForm::Refuse => {
                let remedy =
                    "set null = \"omit\" for the program's default, or \"python\" for None, or \"lower\" for null";
                Err(options.refuse(key, "it is null", remedy).hint(USE_A_FILE))
            }
            (_, Some(syntax)) => literal(syntax, words),
            // Only an empty table comes here, and it has no keys to pass.
            (Value::Table(_), _) => Ok(()),
            (Value::Bool(false), _) if self.boolean == BoolForm::Flag => {
                leave_out(options, entry, "set bool = \"no-flag\" or \"lower\"")
            }
            (&Value::Bool(value), _) if matches!(self.boolean, BoolForm::Flag | BoolForm::NoFlag) => {
                self.switch(options, entry, words, !value)
            }
            (Value::List(_), _) if self.list == ListForm::Json => literal(&json::SYNTAX, words),
            (Value::List(_), _) if self.list == ListForm::Python => literal(&PYTHON, words),
            (Value::List(items), _) => self.write_list(options, entry, items, words),
            (scalar, _) => {
                self.pair(options, entry, words, |out| self.scalar(out, options, key, scalar, self.two_words))
            }
        }
    }

    fn write_list(
        &self,
        options: &Options<'_>,
        entry: &Entry<'_>,
        items: &[Value],
        words: &mut Words,
    ) -> Result<(), Diagnostic> {
        let key = entry.key;
        match self.list {
            ListForm::Comma => self.pair(options, entry, words, |out| {
                items.iter().enumerate().try_for_each(|(index, item)| {
                    out.push_str(if index == 0 { "" } else { "," });
                    let start = out.len();
                    self.scalar(out, options, key, item, false)?;
                    let quoted = if options.is_raw(key) { Ok(()) } else { (self.dialect.quote_item)(out, start) };
                    quoted.map_err(|(why, remedy)| options.refuse(key, why, remedy))
                })
            }),
            ListForm::Repeat if items.is_empty() => {
                Err(options.refuse(key, "a repeated flag has no form for an empty list", USE_A_LITERAL))
            }
            ListForm::Repeat => items.iter().try_for_each(|item| {
                self.pair(options, entry, words, |out| self.scalar(out, options, key, item, self.two_words))
            }),
            _ => {
                self.switch(options, entry, words, false)?;
                items.iter().try_for_each(|item| {
                    self.lone_word(options, key, words, |out| self.scalar(out, options, key, item, true))
                })
            }
        }
    }

    fn write_name(&self, out: &mut String, entry: &Entry<'_>, dashes: bool, negated: bool) {
        out.push_str(self.dialect.lead);
        let start = out.len();
        out.push_str(self.prefix);
        for (depth, segment) in entry.name.iter().enumerate() {
            let dot = if depth == 0 { "" } else { "." };
            match segment {
                Segment::Index(index) if self.list == ListForm::Items => _ = write!(out, "[{index}]"),
                Segment::Index(index) => _ = write!(out, ".{index}"),
                // A name from `rename` is spelled as the user wants it.
                Segment::Key(key) if dashes && (!entry.is_renamed() || self.dialect.folds_dashes) => {
                    out.push_str(dot);
                    out.extend(key.chars().map(|c| if c == '_' { '-' } else { c }));
                }
                Segment::Key(key) => out.extend([dot, key]),
            }
        }
        if negated {
            (self.dialect.negate)(out, start);
        }
    }

    /// The name alone.
    fn switch(
        &self,
        options: &Options<'_>,
        entry: &Entry<'_>,
        words: &mut Words,
        negated: bool,
    ) -> Result<(), Diagnostic> {
        options.push_word(words, entry.key, |out| {
            self.write_name(out, entry, self.dashes, negated);
            Ok(())
        })
    }

    /// The name and the value that `write` makes.
    fn pair(
        &self,
        options: &Options<'_>,
        entry: &Entry<'_>,
        words: &mut Words,
        write: impl FnOnce(&mut String) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        if self.two_words {
            self.switch(options, entry, words, false)?;
            return self.lone_word(options, entry.key, words, write);
        }
        options.push_word(words, entry.key, |out| {
            self.write_name(out, entry, self.dashes, false);
            out.push('=');
            let start = out.len();
            write(out)?;
            if self.dialect.drops_double_dash && &out[start..] == "--" && !options.is_raw(entry.key) {
                let remedy = "if the program does take it, name the key in `raw`";
                return Err(options.refuse(entry.key, "argparse drops the value `--`", remedy).hint(USE_A_FILE));
            }
            Ok(())
        })
    }

    /// A value in a word of its own, where a leading dash would make it an option.
    fn lone_word(
        &self,
        options: &Options<'_>,
        key: &str,
        words: &mut Words,
        write: impl FnOnce(&mut String) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        options.push_word(words, key, |out| {
            let start = out.len();
            write(out)?;
            let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
            match out[start..].strip_prefix('-') {
                Some(rest) if !rest.is_empty() && !rest.splitn(2, '.').all(is_digits) && !options.is_raw(key) => {
                    let why = "a word that starts with `-` would be taken for an option";
                    let remedy = "join it to its flag, with list = \"repeat\" and the usual separator \"=\"";
                    Err(options.refuse(key, why, remedy).hint(USE_A_FILE))
                }
                _ => Ok(()),
            }
        })
    }

    fn null_word(&self) -> Option<&'static str> {
        match self.null {
            NullForm::Python => Some("None"),
            NullForm::Lower => Some("null"),
            NullForm::Refuse | NullForm::Omit => None,
        }
    }

    fn scalar(
        &self,
        out: &mut String,
        options: &Options<'_>,
        key: &str,
        value: &Value,
        is_lone: bool,
    ) -> Result<(), Diagnostic> {
        match value {
            Value::List(_) | Value::Table(_) => {
                return Err(options.refuse(key, &format!("it is a list that holds {}", value.kind()), USE_A_LITERAL));
            }
            Value::Null => {
                let word = self.null_word();
                out.push_str(word.ok_or_else(|| options.refuse(key, "it is a list that holds null", USE_A_LITERAL))?);
            }
            Value::Str(text) if self.null_word() == Some(text) && !options.is_raw(key) => {
                let remedy = "if the program takes it as a string, name the key in `raw`";
                return Err(options
                    .refuse(key, &format!("the string `{text}` reads as null"), remedy)
                    .hint(USE_A_FILE));
            }
            Value::Bool(_)
                if !options.spec.args.forms().bools.contains(&BoolForm::Lower) || self.boolean == BoolForm::Python =>
            {
                text::write_literal(out, value, &PYTHON.spelling);
            }
            // argparse knows `-0.00001` for a number, but takes `-1.0e-5` for an option.
            Value::Float(number) if is_lone && number.is_finite() && *number < 0.0 => {
                _ = write!(out, "{number}{}", if number.fract() == 0.0 { ".0" } else { "" });
            }
            _ => text::write_plain(out, value),
        }
        Ok(())
    }
}

/// Passes nothing, which leaves the program's own value. Under `only_overrides` that is the one in `base`.
fn leave_out(options: &Options<'_>, entry: &Entry<'_>, remedy: &str) -> Result<(), Diagnostic> {
    match entry.place.base {
        Some(base) if options.only_overrides && base != entry.value => {
            Err(options.refuse(entry.key, "with no argument the program would keep the value in `base`", remedy))
        }
        _ => Ok(()),
    }
}
