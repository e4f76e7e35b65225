//! Every parser that this project wrote, each as a function that no text may make panic.
//!
//! `tests/fuzz/run` gives them to libFuzzer, and the test below gives them their seeds, mutated.

use std::sync::Arc;

use crate::analysis::results;
use crate::cli::commands::shell::ports::Port;
use crate::cli::ui;
use crate::engine::disk::Disk;
use crate::engine::project;
use crate::model::error::{Diagnostics, Result, Source, Span};
use crate::model::run::record::Line;
use crate::model::run::{Header, Member, RunId, RunStatus, SteeringNote, check_launch_id};
use crate::model::value::text;
use crate::planner::document::{Node, parse_json, parse_toml, parse_yaml};
use crate::planner::expand::{Run, expand};
use crate::planner::expr::{Expr, Scope, Template};
use crate::planner::import;
use crate::planner::load::Loaded;
use crate::planner::plan::{Batch, Plan, Surroundings};
use crate::planner::spec::{Seconds, Settings, Spec};
use crate::targets::compress::unpack_recipe;
use crate::targets::kubernetes::render::{Marks, SCRATCH, manifests};
use crate::targets::registry;

type Parser = fn(&str, &mut Diagnostics) -> Result<()>;

/// Each one's name, and its seeds with a line of `%%` between them.
const PARSERS: [(&str, Parser, &str); 6] = [
    ("sweep", sweep, include_str!("../tests/data/seeds/sweep.txt")),
    ("base", base, include_str!("../tests/data/seeds/base.txt")),
    ("expression", expression, include_str!("../tests/data/seeds/expression.txt")),
    ("import", import, include_str!("../tests/data/seeds/import.txt")),
    ("log", log, include_str!("../tests/data/seeds/log.txt")),
    ("outside", outside, include_str!("../tests/data/seeds/outside.txt")),
];

/// Also renders each complaint, since a span that is off by one would panic there.
pub fn parse(name: &str, text: &str) {
    let (_, parser, _) = PARSERS.into_iter().find(|(known, ..)| *known == name).expect("there is no such parser");
    let diagnostics = &mut Diagnostics::default();
    let refusals = parser(text, diagnostics).err().into_iter().flat_map(|error| error.diagnostics);
    for diagnostic in refusals.chain(diagnostics.take()) {
        assert!(!ui::plain_text(&diagnostic).is_empty());
    }
}

fn source(text: &str) -> Arc<Source> {
    Source::new("input".to_owned(), text.to_owned(), "/nowhere".into())
}

fn settings(loaded: &Loaded, diagnostics: &mut Diagnostics) -> Result<Settings> {
    Settings::read(loaded.clone(), "ada".to_owned(), None, diagnostics)
}

/// A sweep file, down to its manifests. Its recipe must give the same runs, and a last line `--set …` is laid over that.
fn sweep(text: &str, diagnostics: &mut Diagnostics) -> Result<()> {
    let read = |loaded: &Loaded, diagnostics: &mut Diagnostics| -> Result<(Spec, Vec<Run>)> {
        let spec = settings(loaded, diagnostics)?.bind("id")?;
        expand(&spec, diagnostics).map(|runs| (spec, runs))
    };
    // Sweeps of up to a million runs are allowed, and would take all the time.
    if text.split(|c: char| !c.is_ascii_digit()).any(|digits| (3..8).contains(&digits.len())) {
        return Ok(());
    }
    let (text, set) = text.split_once("\n--set ").unwrap_or((text, "retries=1"));
    let loaded = Loaded::from_source(&Disk, &source(text), diagnostics)?;
    let (spec, runs) = read(&loaded, diagnostics)?;
    if runs.len() > 100 {
        return Ok(());
    }
    let member = |run: &Run| run.member(0);
    let members: Vec<Member> = runs.iter().map(member).collect();
    let header = Header { id: "id".to_owned(), sweep: spec.name.clone(), ..Header::default() };
    let plan = Plan::new(spec, runs, SCRATCH.to_owned(), &Surroundings::default(), diagnostics)?;

    let recipe = loaded.recipe(&[]);
    let recalled = Loaded::from_recipe(&Disk, &recipe, &[], diagnostics).and_then(|loaded| read(&loaded, diagnostics));
    let recalled = recalled.unwrap_or_else(|error| panic!("{recipe} cannot be retried: {:?}", error.diagnostics));
    assert_eq!(recalled.1.iter().map(member).collect::<Vec<_>>(), members, "{recipe}");
    read(&Loaded::from_recipe(&Disk, &recipe, &[set.to_owned()], diagnostics)?, diagnostics)?;

    let batch = Batch { live_code: Vec::new(), plan, header, members, recipe, snapshot: None };
    for manifest in manifests(&batch, &Marks::default())? {
        serde_json::from_str::<serde_json::Value>(&manifest.json).expect("a manifest is JSON");
    }
    Ok(())
}

/// The three formats of a base file. What is read as JSON must be what serde_json reads.
fn base(text: &str, diagnostics: &mut Diagnostics) -> Result<()> {
    let source = source(text);
    let json = parse_json(&source, diagnostics).filter(|_| diagnostics.errors() == 0);
    if let (Some(ours), Ok(theirs)) = (json, serde_json::from_str::<serde_json::Value>(text)) {
        let ours: serde_json::Value = serde_json::from_str(&text::json(&ours.to_value())).expect("this is JSON");
        assert!(ours == theirs || text.contains("-0"), "{ours} is not {theirs}");
    }
    for parse in [parse_toml, parse_yaml] {
        parse(&source, diagnostics).as_ref().map(Node::to_value);
    }
    Ok(())
}

/// An expression, a template, and a command that is one string.
fn expression(text: &str, diagnostics: &mut Diagnostics) -> Result<()> {
    let config = parse_toml(&source("n = 3\nlr = 0.1\nname = 'é'\nmodel.layers = [1, { k = true }]"), diagnostics);
    let scope = Scope { config: config.map(|config| Arc::new(config.to_table())), given: Arc::default() };
    let span = Span::whole(&source(text));
    Template::split_words(text);
    diagnostics.keep(Template::compile(text, &span).and_then(|template| template.render(&scope)));
    let expr = Expr::compile(text, &span)?;
    diagnostics.keep(expr.eval(&scope));
    diagnostics.keep(expr.space(&scope));
    Ok(())
}

/// A Hydra command line, a W&B sweep and a seml file. What is written must be TOML.
fn import(text: &str, diagnostics: &mut Diagnostics) -> Result<()> {
    let written = match text.contains('\n') {
        false => import::from_command_line(&[text.to_owned()], None, &Disk, diagnostics)?,
        true => {
            let root = parse_yaml(&source(text), diagnostics).ok_or_else(|| diagnostics.fail())?;
            import::from_file(&root, diagnostics)?
        }
    };
    toml::de::DeTable::parse(&written).unwrap_or_else(|error| panic!("{error} in\n{written}"));
    Ok(())
}

/// What comes back from a target: a container's log, and a launch's description of itself.
fn log(text: &str, diagnostics: &mut Diagnostics) -> Result<()> {
    let member = Member::parse_lines("0:000000000000:0:0:0")?[0][0];
    for line in text.lines() {
        assert!(!ui::printable_log(line.as_bytes()).contains('\u{7}'));
        let plain = results::line::uncoloured(line);
        results::line::values(&plain, &["loss", "a.b", "train/acc"]);
        results::line::caught_number(&plain);
        if let Line::Record(record) = Line::parse("lr", line.as_bytes()) {
            RunStatus::queued(member, 0).with_record(&record);
            record.metrics.get("loss");
        }
    }
    diagnostics.keep(Header::from_json(text));
    if let Some(note) = diagnostics.keep(SteeringNote::from_json(text)) {
        assert_eq!(SteeringNote::from_json(&note.to_json())?.to_json(), note.to_json());
    }
    for members in Member::parse_lines(text)? {
        let mut written = String::new();
        Member::write_line(members.iter().copied(), &mut written);
        assert_eq!(Member::parse_lines(&written)?, [members]);
    }
    Ok(())
}

/// The small formats of other programs, services and the command line. The first word says which.
fn outside(text: &str, diagnostics: &mut Diagnostics) -> Result<()> {
    let member = Member::parse_lines("0:000000000000:0:0:0")?[0][0];
    match text.split_once(' ').unwrap_or_default() {
        ("url", text) => project::fuzz::url(text, diagnostics),
        ("secret", text) => project::fuzz::secret(text),
        ("ignore", text) => project::fuzz::ignore(text),
        ("digest", text) => project::fuzz::digest(text),
        ("engine", text) => registry::fuzz::engine(text, member),
        ("vertex", text) => registry::fuzz::job(text, member),
        ("cluster", text) => registry::fuzz::object(text, member),
        ("word", text) => word(text, diagnostics)?,
        _ => {}
    }
    Ok(())
}

/// One word as each thing that a flag or a setting can be: a port, an id, a time, a size, an image, a TPU, a link.
fn word(text: &str, diagnostics: &mut Diagnostics) -> Result<()> {
    _ = (Port::parse(text), RunId::parse(text), check_launch_id(text), Seconds::parse(text), unpack_recipe(text));
    let file = "command = 'true'\nimage = @\nbuild = {}\ntimeout = @\nidentity.links = @\ncode.cache.url = @\n\
        resources = { cpu = @, memory = @, accelerator = @ }\nvertex = { project = @, region = @, machine_type = @ }";
    let loaded = Loaded::from_source(&Disk, &source(&file.replace('@', &text::json(&text.into()))), diagnostics)?;
    settings(&loaded, diagnostics).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIECES: [&str; 16] =
        ["é", "\"", "'", "\\", "\n", "{{", "[", "]", "(", ",", ".", "-", "0", "1e999", "9223372036854775807", ": "];

    fn mutated(seed: &str, random: &mut fastrand::Rng) -> String {
        let mut text = seed.to_owned();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..4));
            text.replace_range(start..end, random.choice(PIECES).filter(|_| random.bool()).unwrap_or_default());
        }
        text
    }

    #[test]
    fn no_parser_panics_on_its_seeds_or_on_mutations_of_them() {
        let random = &mut fastrand::Rng::with_seed(1);
        for (name, _, seeds) in PARSERS {
            for seed in seeds.trim_end().split("\n%%\n") {
                for text in std::iter::repeat_with(|| mutated(seed, random)).take(40).chain([seed.to_owned()]) {
                    assert!(std::panic::catch_unwind(|| parse(name, &text)).is_ok(), "{name} panics on {text:?}");
                }
            }
        }
    }
}
