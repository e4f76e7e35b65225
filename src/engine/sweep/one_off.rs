//! Makes a sweep of one command, for `run` and `shell`, from flags, variables and the user's config.

use std::path::Path;

use super::one_off_settings::{OneOffSettings, given, text_node};
use super::read::{Sweep, SweepOptions};
use super::sources::has_its_own_files;
use crate::engine::disk::Disk;
use crate::engine::instance::Engine;
use crate::engine::project;
use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Result};
use crate::model::run::OneOff;
use crate::model::value::Value;
use crate::model::value::text::slug;
use crate::planner::document::{Content, Node};
use crate::planner::expand::Run;
use crate::planner::expr::Template;
use crate::planner::load::{Fileless, Loaded};
use crate::planner::spec::{Code, CodeSource, Feature, Seconds, TargetName};
use crate::targets::registry;

const SHELL_TIME_LIMIT: &str = "12h";

pub enum Work<'a> {
    Command {
        words: &'a [String],
        interactive: bool,
    },
    /// It does nothing but stay up until the time limit.
    Shell,
}

pub struct OneOffRequest<'a> {
    pub work: Work<'a>,
    pub settings: &'a OneOffSettings,
    pub options: &'a SweepOptions,
    pub launch_id: Option<&'a str>,
}

pub fn read_one_off(engine: &Engine, request: &OneOffRequest<'_>) -> Result<(Sweep, Vec<Run>)> {
    let read = engine.telling(|diagnostics| {
        let (mut loaded, one_off) = load_layers(engine, request, diagnostics)?;
        start_here(&mut loaded)?;
        let (sweep, runs) = Sweep::from_loaded(engine, loaded, Path::new(""), request.options, diagnostics)?;
        if let Work::Command { words, .. } = request.work {
            note_files_that_stay(&sweep, words, diagnostics);
        }
        diagnostics.check()?;
        Ok((Sweep { one_off: Some(one_off), ..sweep }, runs))
    });
    read.map_err(|error| error.or_kind(ErrorKind::InvalidSweep))
}

fn load_layers(
    engine: &Engine,
    request: &OneOffRequest<'_>,
    diagnostics: &mut Diagnostics,
) -> Result<(Loaded, OneOff)> {
    let OneOffRequest { work, settings, options, launch_id } = request;
    let own = given("the command line", "");
    let scalar = |value| Node::new(Content::Scalar(value), own.clone());
    let mut layers = Fileless::over(&Disk, engine.user_config.as_deref(), diagnostics)?;
    if matches!(work, Work::Shell) {
        // The config's `timeout` and `retries` are meant for training runs.
        layers.put("timeout", text_node(SHELL_TIME_LIMIT, &own));
        layers.take("retries");
    }
    settings.add_variables(&mut layers)?;
    options.profiles.iter().for_each(|name| layers.add_profile(name));
    settings.add_flags(&mut layers)?;
    layers.add_sets(&options.all_sets())?;
    if let Some(node) = ["command", "args"].into_iter().find_map(|key| layers.get(key)) {
        let error = Diagnostic::error(format!("`{}` has no meaning without a sweep file", node.key.text()));
        return Err(error.at(&node.key).hint("the words after `--` are the whole command").into());
    }

    let (words, name, one_off) = match work {
        Work::Command { words, .. } => (words.to_vec(), name_for(words), OneOff::Run),
        Work::Shell => {
            let seconds = time_limit(layers.take("timeout"))?;
            (vec!["sleep".to_owned(), seconds.to_string()], "shell".to_owned(), OneOff::Shell { seconds })
        }
    };
    let word = |word: &String| text_node(&Template::escape(word), &given("COMMAND", word));
    layers.put("command", Node::new(Content::List(words.iter().map(word).collect()), given("COMMAND", &words[0])));
    layers.put("args", text_node("none", &own));
    if matches!(work, Work::Shell | Work::Command { interactive: true, .. }) {
        layers.put("interactive", scalar(Value::Bool(true)));
    }
    // This gives the run an id, and so a folder, of its own. Under `--launch-id` a repeat is the same launch.
    let call = launch_id.map_or_else(|| format!("{:016x}", fastrand::u64(..)), str::to_owned);
    layers.put("base.invocation", text_node(&call, &own));
    Ok((layers.finish(&name), one_off))
}

fn time_limit(written: Option<Node>) -> Result<u32, Diagnostic> {
    let seconds = written.as_ref().and_then(Node::scalar).and_then(Seconds::from_value);
    seconds.map(|seconds| seconds.0).filter(|seconds| *seconds > 0).ok_or_else(|| {
        let error = Diagnostic::error("a shell needs a time limit above zero");
        error.at(written.as_ref().map(|node| &node.span)).hint(Seconds::HINT)
    })
}

/// Returns `train` for `python3 -u train.py`, and otherwise the program's own name.
fn name_for(words: &[String]) -> String {
    let script =
        words.iter().find(|word| !word.contains([' ', '=']) && (word.ends_with(".py") || word.ends_with(".sh")));
    let stem = script.or(words.first()).and_then(|word| Path::new(word).file_stem()).unwrap_or_default();
    let name = slug(&stem.to_string_lossy().chars().take(40).collect::<String>());
    if name.is_empty() { "run".to_owned() } else { name }
}

/// Sets `code.workdir` to the working directory, wherever the runs get the project around it.
fn start_here(loaded: &mut Loaded) -> Result<()> {
    let target = loaded.root.get("target").and_then(|target| TargetName::from_word(target.as_str()?));
    let code = Code::peek(&loaded.root);
    let slurm_has = |key| loaded.root.get("slurm").is_some_and(|slurm| slurm.get(key).is_some());
    let has_project = code.source != CodeSource::Image
        || !registry::definition(target.unwrap_or_default()).uses(Feature::Image)
        || (target == Some(TargetName::Slurm) && !slurm_has("host") && !slurm_has("container"));
    let is_chosen = loaded.root.get("code").is_some_and(|code| code.get("workdir").is_some());
    let here = project::folder_of(Path::new(""));
    let root = project::root(&here, &code);
    let folder = root.ok().and_then(|root| here.strip_prefix(root).ok()).filter(|_| has_project && !is_chosen);
    if let Some(folder) = folder.map(Path::to_string_lossy).filter(|folder| !folder.is_empty()) {
        let workdir = text_node(&folder, &given("the working directory", &folder));
        loaded.root.merge(workdir.nested_under("workdir").nested_under("code"))?;
    }
    Ok(())
}

/// Someone who types `sweep run -- python3 train.py` may well think that the file goes along.
fn note_files_that_stay(sweep: &Sweep, words: &[String], diagnostics: &mut Diagnostics) {
    let spec = sweep.spec();
    let has_only_the_image = has_its_own_files(spec) && spec.code.source == CodeSource::Image && spec.build.is_none();
    let is_here = |word: &&String| Path::new(word).is_relative() && Path::new(word).is_file();
    if let Some(word) = words.iter().find(is_here).filter(|_| has_only_the_image) {
        let notice = Diagnostic::notice(format!("`{word}` is a file here, but the code comes from the image"));
        diagnostics.push(notice.hint("`--code snapshot` sends this project along"));
    }
}
