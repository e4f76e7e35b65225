//! The functions of Hydra's override grammar, applied while importing.

use std::cmp::Ordering;

use itertools::Itertools;

use super::term::{Parsed, Term, plain_values};
use crate::model::error::{Diagnostic, did_you_mean};
use crate::model::value::{Table, Value, text};
use crate::planner::import::fields::size;

/// Each function with its form, and the names that its arguments may be given by, in order.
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
    let Some((_, form, keywords)) = FUNCTIONS.into_iter().find(|(known, ..)| *known == name) else {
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
    let result = in_order(name, keywords, arguments).and_then(|(terms, reverse)| apply(name, terms, reverse));
    result
        .ok_or_else(|| Diagnostic::error(format!("`{name}` cannot take these arguments")).hint(format!("write {form}")))
}

/// The arguments as positional ones, and the value of `reverse`.
fn in_order(name: &str, keywords: &[&str], arguments: Vec<(Option<&str>, Term)>) -> Option<(Vec<Term>, bool)> {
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
        if let ("range", [_], 2) = (name, &terms[..], position) {
            terms.insert(0, Term::One(Value::Int(0)));
        }
        if ["range", "interval"].contains(&name) && position != terms.len() {
            return None;
        }
        terms.push(term);
    }
    Some((terms, reverse))
}

fn apply(name: &str, mut terms: Vec<Term>, reverse: bool) -> Option<Term> {
    let numbers = |terms| {
        let is_finite = |value: &Value| value.as_number().is_some_and(f64::is_finite);
        plain_values(terms).ok().filter(|values| values.iter().all(is_finite))
    };
    let together = |mut terms: Vec<Term>| match terms.len() {
        0 | 1 => terms.pop(),
        _ => plain_values(terms).ok().map(Term::Choice),
    };
    match name {
        "choice" => match together(terms)? {
            Term::One(value) => Some(Term::Choice(vec![value])),
            sweep => matches!(sweep, Term::Choice(_)).then_some(sweep),
        },
        "range" => Some(Term::Range(match &numbers(terms)?[..] {
            [stop] => [Value::Int(0), stop.clone(), Value::Int(1)],
            [start, stop] => [start.clone(), stop.clone(), Value::Int(1)],
            all => <&[Value; 3]>::try_from(all).ok()?.clone(),
        })),
        "interval" => {
            let (low, high) = numbers(terms)?.iter().map(size).collect_tuple().filter(|(low, high)| low <= high)?;
            Some(Term::Interval { low: Value::Float(low), high: Value::Float(high), log: false })
        }
        "tag" => match terms.pop()? {
            Term::One(_) => None,
            Term::Interval { low, high, .. } => {
                Some(Term::Interval { low, high, log: terms.contains(&Term::One("log".into())) })
            }
            sweep => Some(sweep),
        },
        "shuffle" => together(terms).filter(|term| matches!(term, Term::Choice(_) | Term::Range(_))),
        "sort" => sort(together(terms)?, reverse),
        _ => cast_term(name, together(terms)?),
    }
}

fn sort(term: Term, reverse: bool) -> Option<Term> {
    let sorted = |values: &[Value]| {
        let are_numbers = values.iter().all(|value| value.as_number().is_some_and(|number| !number.is_nan()));
        let ascending = |a: &Value, b: &Value| match (a, b) {
            (Value::Int(a), Value::Int(b)) => a.cmp(b),
            _ => (size(a), a.as_str()).partial_cmp(&(size(b), b.as_str())).unwrap_or(Ordering::Equal),
        };
        let order = |a: &Value, b: &Value| if reverse { ascending(b, a) } else { ascending(a, b) };
        (are_numbers || values.iter().all(|value| value.as_str().is_some()))
            .then(|| values.iter().cloned().sorted_by(order).collect_vec())
    };
    match term {
        Term::Choice(values) => sorted(&values).map(Term::Choice),
        Term::One(Value::List(items)) => Some(Term::One(sorted(&items)?.into_iter().collect())),
        // Hydra turns a range around by its ends, which moves the values unless the step divides the distance.
        Term::Range([start, stop, step]) if (size(&start) < size(&stop)) == reverse => {
            let minus_step = |end: &Value| match (end, &step) {
                (Value::Int(end), Value::Int(step)) => end.checked_sub(*step).map(Value::Int),
                _ => Some(size(end) - size(&step)).filter(|end| end.is_finite()).map(Value::Float),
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

fn cast(kind: &str, value: &Value) -> Option<Value> {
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
        ("bool", _) => Value::Bool(size(value) != 0.0),
        (_, Value::Bool(value)) => cast(kind, &Value::Int((*value).into()))?,
        ("int", Value::Str(text)) => Value::Int(text.trim().parse().ok()?),
        ("int", _) => Value::Int(value.as_number().filter(|number| number.abs() < 9e18)? as i64),
        (_, Value::Str(text)) => Value::Float(text.trim().parse().ok()?),
        _ => Value::Float(size(value)),
    })
}

fn python_float(number: f64) -> String {
    let text = format!("{number:?}");
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}
