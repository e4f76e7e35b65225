//! The functions of Hydra's override grammar, applied while importing.

use std::cmp::Ordering;

use itertools::Itertools;

use super::term::{Parsed, Term, plain_values};
use crate::model::error::{Diagnostic, did_you_mean};
use crate::model::value::{Table, Value, text};
use crate::planner::import::fields::as_float;

/// Each function's name, its usage for a hint, and the keywords of its arguments in order.
const FUNCTIONS: [(&str, &str, &[&str]); 10] = [
    ("choice", "choice(a, b)", &[]),
    ("range", "range(start, stop, step), with finite numbers", &["start", "stop", "step"]),
    ("interval", "interval(start, end), with start below end", &["start", "end"]),
    ("tag", "tag(log, interval(a, b))", &["sweep"]),
    ("sort", "sort(a, b, reverse=true), with all numbers or all text", &["sweep", "list", "reverse"]),
    ("shuffle", "shuffle(a, b), around a sweep", &["sweep"]),
    ("int", "int(a), with a finite number", &["value"]),
    ("float", "float(a), with a number", &["value"]),
    ("str", "str(a), around values", &["value"]),
    ("bool", "bool(a), with true, false or a number", &["value"]),
];

pub fn call(name: &str, arguments: Vec<(Option<&str>, Term)>, notices: &mut Vec<Diagnostic>) -> Parsed<Term> {
    if name == "glob" {
        let error = Diagnostic::error("`glob` picks from the program's config folder, which is not read");
        return Err(error.hint("list the options, as in db=mysql,postgresql"));
    }
    let Some((_, usage, keywords)) = FUNCTIONS.into_iter().find(|(known, ..)| *known == name) else {
        let error = Diagnostic::error(format!("Hydra has no function `{name}`"));
        return Err(error.hint(did_you_mean(name, FUNCTIONS.map(|(name, ..)| name))));
    };
    match name {
        "shuffle" => notices.push(Diagnostic::notice("`shuffle` is left out, so the runs keep the order written")),
        "str" => notices.push(Diagnostic::notice(
            "`str` gives text here, whereas a multirun turns text that looks like a number or a boolean back into one",
        )),
        _ => {}
    }
    let result = to_positional(name, keywords, arguments).and_then(|(terms, reverse)| apply(name, terms, reverse));
    result.ok_or_else(|| {
        Diagnostic::error(format!("`{name}` cannot take these arguments")).hint(format!("write {usage}"))
    })
}

/// Returns the arguments as positional ones, and the value of `reverse`. Returns `None` if they do not fit the
/// function.
fn to_positional(name: &str, keywords: &[&str], arguments: Vec<(Option<&str>, Term)>) -> Option<(Vec<Term>, bool)> {
    let (mut terms, mut named, mut reverse) = (Vec::new(), Vec::new(), false);
    for (keyword, term) in arguments {
        match (keyword, term) {
            (None, term) if named.is_empty() => terms.push(term),
            (Some("reverse"), Term::One(Value::Bool(value))) if name == "sort" => reverse = value,
            (Some("reverse"), _) => return None,
            (keyword, term) => named.push((keywords.iter().position(|known| Some(*known) == keyword)?, term)),
        }
    }
    named.sort_by_key(|(position, _)| *position);
    for (position, term) in named {
        // In `range(stop, step=2)`, the start is left out.
        if name == "range" && terms.len() == 1 && position == 2 {
            terms.insert(0, Term::One(Value::Int(0)));
        }
        if ["range", "interval"].contains(&name) && position != terms.len() {
            return None;
        }
        terms.push(term);
    }
    Some((terms, reverse))
}

/// Returns the function's result, or `None` if it cannot take these arguments.
fn apply(name: &str, mut terms: Vec<Term>, reverse: bool) -> Option<Term> {
    let numbers = |terms| {
        let is_finite = |value: &Value| value.as_number().is_some_and(f64::is_finite);
        plain_values(terms).ok().filter(|values| values.iter().all(is_finite))
    };
    let as_one_term = |mut terms: Vec<Term>| match terms.len() {
        0 | 1 => terms.pop(),
        _ => plain_values(terms).ok().map(Term::Choice),
    };
    match name {
        "choice" => match as_one_term(terms)? {
            Term::One(value) => Some(Term::Choice(vec![value])),
            choice @ Term::Choice(_) => Some(choice),
            Term::Range(_) | Term::Interval { .. } => None,
        },
        "range" => Some(Term::Range(match &numbers(terms)?[..] {
            [stop] => [Value::Int(0), stop.clone(), Value::Int(1)],
            [start, stop] => [start.clone(), stop.clone(), Value::Int(1)],
            all => <&[Value; 3]>::try_from(all).ok()?.clone(),
        })),
        "interval" => {
            let (low, high) = numbers(terms)?.iter().map(as_float).collect_tuple().filter(|(low, high)| low <= high)?;
            Some(Term::Interval { low: Value::Float(low), high: Value::Float(high), log: false })
        }
        "tag" => match terms.pop()? {
            Term::One(_) => None,
            Term::Interval { low, high, .. } => {
                Some(Term::Interval { low, high, log: terms.contains(&Term::One("log".into())) })
            }
            sweep => Some(sweep),
        },
        "shuffle" => as_one_term(terms).filter(|term| matches!(term, Term::Choice(_) | Term::Range(_))),
        "sort" => sort(as_one_term(terms)?, reverse),
        _ => cast_term(name, as_one_term(terms)?),
    }
}

fn sort(term: Term, reverse: bool) -> Option<Term> {
    let sorted = |values: &[Value]| {
        let are_numbers = values.iter().all(|value| value.as_number().is_some_and(|number| !number.is_nan()));
        let ascending = |a: &Value, b: &Value| match (a, b) {
            (Value::Int(a), Value::Int(b)) => a.cmp(b),
            _ => (as_float(a), a.as_str()).partial_cmp(&(as_float(b), b.as_str())).unwrap_or(Ordering::Equal),
        };
        let order = |a: &Value, b: &Value| if reverse { ascending(b, a) } else { ascending(a, b) };
        let are_strings = values.iter().all(|value| value.as_str().is_some());
        if are_numbers || are_strings { Some(values.iter().cloned().sorted_by(order).collect_vec()) } else { None }
    };
    match term {
        Term::Choice(values) => sorted(&values).map(Term::Choice),
        Term::One(Value::List(items)) => Some(Term::One(sorted(&items)?.into_iter().collect())),
        // Hydra reverses a range by swapping its ends, which shifts the values unless the step divides the distance.
        Term::Range([start, stop, step]) if (as_float(&start) < as_float(&stop)) == reverse => {
            let minus_step = |end: &Value| match (end, &step) {
                (Value::Int(end), Value::Int(step)) => end.checked_sub(*step).map(Value::Int),
                _ => {
                    let difference = as_float(end) - as_float(&step);
                    difference.is_finite().then_some(Value::Float(difference))
                }
            };
            Some(Term::Range([minus_step(&stop)?, minus_step(&start)?, minus_step(&Value::Int(0))?]))
        }
        Term::Interval { .. } => None,
        unchanged => Some(unchanged),
    }
}

fn cast_term(kind: &str, term: Term) -> Option<Term> {
    let number = |value: &Value| cast(kind, value).filter(|value| value.as_number().is_some());
    Some(match term {
        Term::One(value) => Term::One(cast(kind, &value)?),
        Term::Choice(values) => Term::Choice(values.iter().map(|value| cast(kind, value)).collect::<Option<_>>()?),
        Term::Range([start, stop, step]) => Term::Range([number(&start)?, number(&stop)?, number(&step)?]),
        Term::Interval { low, high, log } => Term::Interval { low: number(&low)?, high: number(&high)?, log },
    })
}

/// Applies the cast named `kind`, which is `int`, `float`, `str` or `bool`, to every scalar in `value`.
pub fn cast(kind: &str, value: &Value) -> Option<Value> {
    Some(match (kind, value) {
        (_, Value::Null) => return None,
        (_, Value::List(items)) => items.iter().map(|item| cast(kind, item)).collect::<Option<_>>()?,
        (_, Value::Table(table)) => {
            table.iter().map(|(key, item)| Some((key, cast(kind, item)?))).collect::<Option<Table>>()?.into()
        }
        ("str", Value::Float(number)) if number.is_finite() => python_float(*number).into(),
        ("str", _) => text::plain(value).into(),
        ("bool", Value::Str(text)) => Value::Bool(text.to_lowercase().parse().ok()?),
        ("bool", Value::Bool(_)) | ("int", Value::Int(_)) => value.clone(),
        ("bool", _) => Value::Bool(as_float(value) != 0.0),
        (_, Value::Bool(value)) => cast(kind, &Value::Int((*value).into()))?,
        ("int", Value::Str(text)) => Value::Int(text.trim().parse().ok()?),
        ("int", _) => Value::Int(value.as_number().filter(|number| number.abs() < 9e18)? as i64),
        (_, Value::Str(text)) => Value::Float(text.trim().parse().ok()?),
        _ => Value::Float(as_float(value)),
    })
}

/// Formats a float as Python does, with a sign and at least two digits in any exponent.
fn python_float(number: f64) -> String {
    let text = format!("{number:?}");
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}
