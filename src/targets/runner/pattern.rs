//! Compiles a metric's pattern to the steps that `templates/runner/patterns.awk` follows.

use itertools::Itertools;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

/// A longer pattern is left to the client, since every Job would carry it.
const MOST_STEPS: usize = 500;
/// A class with more ranges, such as `\w`, is cut down to `KNOWN`.
const MOST_RANGES: usize = 16;
/// Latin letters, and the symbols that progress bars are drawn with. `is_in_class` has the same bounds.
const KNOWN: [(u32, u32); 2] = [(0, 0x24f), (0x2000, 0x2bff)];

pub struct Step {
    pub action: &'static str,
    pub argument: Vec<u8>,
}

pub struct Compiled {
    pub steps: Vec<Step>,
    /// Text that every match holds, and text that every match starts with. Either may be empty.
    pub needed: Vec<u8>,
    pub opening: Vec<u8>,
}

/// Returns `None` for a pattern that the runner cannot match exactly as the client does.
pub fn compile(pattern: &str) -> Option<Compiled> {
    let hir = ParserBuilder::new().utf8(false).build().parse(pattern).ok()?;
    let mut steps = steps_of(&hir)?;
    steps.push(step("done", ""));
    let parts = if let HirKind::Concat(parts) = hir.kind() { parts.as_slice() } else { &[] };
    let text = |part: &Hir| if let HirKind::Literal(literal) = part.kind() { literal.0.to_vec() } else { Vec::new() };
    let needed = parts.iter().map(text).max_by_key(Vec::len).unwrap_or_default();
    Some(Compiled { steps, needed, opening: parts.first().map(text).unwrap_or_default() })
}

fn step(action: &'static str, argument: impl ToString) -> Step {
    Step { action, argument: argument.to_string().into_bytes() }
}

fn steps_of(hir: &Hir) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    match hir.kind() {
        HirKind::Empty => {}
        // The filter gets each NUL as a space.
        HirKind::Literal(literal) if literal.0.contains(&0) => return None,
        HirKind::Literal(literal) => steps.push(Step { action: "text", argument: literal.0.to_vec() }),
        HirKind::Class(class) => steps.push(step("class", ranges(class)?)),
        HirKind::Look(look) => steps.push(look_step(*look)?),
        HirKind::Capture(group) => {
            steps.push(step("edge", 2 * group.index));
            steps.extend(steps_of(&group.sub)?);
            steps.push(step("edge", 2 * group.index + 1));
        }
        HirKind::Concat(parts) => {
            for part in parts {
                steps.extend(steps_of(part)?);
            }
        }
        HirKind::Alternation(choices) => {
            steps = steps_of(choices.last()?)?;
            for choice in choices.iter().rev().skip(1) {
                let mut first = steps_of(choice)?;
                first.insert(0, step("stay_or_jump", first.len() + 2));
                first.push(step("jump", steps.len() + 1));
                steps.splice(0..0, first);
            }
        }
        HirKind::Repetition(repetition) => steps = repeated(repetition)?,
    }
    (steps.len() <= MOST_STEPS).then_some(steps)
}

fn repeated(Repetition { min, max, greedy, sub }: &Repetition) -> Option<Vec<Step>> {
    // Engines differ in what a group catches when a loop goes round on no text.
    let may_loop_on_nothing = sub.properties().minimum_len() == Some(0) && *max != Some(1);
    if may_loop_on_nothing || max.unwrap_or(*min) as usize > MOST_STEPS {
        return None;
    }
    let choice = if *greedy { "stay_or_jump" } else { "jump_or_stay" };
    let (length, mut steps) = (steps_of(sub)?.len(), Vec::new());
    for _ in 0..*min {
        steps.extend(steps_of(sub)?);
    }
    let Some(max) = max else {
        steps.push(step(choice, length + 2));
        steps.extend(steps_of(sub)?);
        steps.push(step("jump", -(length as i64) - 1));
        return Some(steps);
    };
    for left in (1..=(max - min) as usize).rev() {
        steps.push(step(choice, left * (length + 1)));
        steps.extend(steps_of(sub)?);
    }
    Some(steps)
}

fn look_step(look: Look) -> Option<Step> {
    let letters = |pattern: &str| match regex_syntax::parse(pattern).ok()?.kind() {
        HirKind::Class(class) => ranges(class),
        _ => None,
    };
    Some(match look {
        Look::Start | Look::StartLF => step("start", ""),
        Look::End | Look::EndLF => step("end", ""),
        Look::WordUnicode => step("boundary", letters(r"\w")?),
        Look::WordUnicodeNegate => step("no_boundary", letters(r"\w")?),
        Look::WordAscii => step("boundary", letters("[[:word:]]")?),
        _ => return None,
    })
}

/// Returns the first and last code point of each range.
fn ranges(class: &Class) -> Option<String> {
    let class = match class {
        Class::Unicode(class) => class.clone(),
        Class::Bytes(class) => class.to_unicode_class()?,
    };
    let all = class.iter().map(|range| (u32::from(range.start()), u32::from(range.end()))).collect_vec();
    let written = |ranges: &[(u32, u32)]| ranges.iter().map(|(first, last)| format!("{first} {last}")).join(" ");
    if all.len() <= MOST_RANGES {
        return Some(written(&all));
    }
    let known = all.iter().cartesian_product(KNOWN).map(|(range, known)| (range.0.max(known.0), range.1.min(known.1)));
    Some(written(&known.filter(|(first, last)| first <= last).collect_vec()) + " ?")
}
