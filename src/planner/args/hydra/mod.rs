//! `hydra`: selected values in; overrides such as `optim.lr=0.001 tag="a,b"` out.

mod syntax;

use syntax::{SYNTAX, is_name, overridden_key, quoted};

use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::args::entry::{Entry, Place, Segment};
use crate::planner::args::options::{Options, USE_A_FILE};
use crate::planner::args::select::{Lists, Rules, Selection};
use crate::planner::args::words::Words;
use crate::planner::spec::Variant;

pub const RULES: Rules = Rules { sends_whole, lists: Lists::ChangedItems, deletes: true };

const BAD_NAME: &str = "a part of a name has only ASCII letters, digits, `_`, `-` and `$`, and starts with no digit";

/// Hydra cannot set a key beneath a null.
fn sends_whole(_: &Table, place: &Place<'_>) -> bool {
    place.is_replaced() || matches!(place.base, Some(Value::Null))
}

pub struct Hydra {
    /// The words that carry out `unset`.
    deletions: Vec<String>,
    /// The setting that decides the output folder, unless `command` has it.
    folder_key: Option<&'static str>,
}

impl Hydra {
    pub fn new(options: &Options<'_>, diagnostics: &mut Diagnostics) -> Self {
        let variant = options.variant;
        diagnostics.keep(check_command(variant));
        let changed = variant.changes().map(|(path, key, _)| (path, key));
        for (path, span) in changed.chain(variant.unset.iter().map(|(path, span)| (path, span))) {
            if passed_name(options, path).split('.').next() == Some("defaults") && !options.omits(&path.to_string()) {
                let error = Diagnostic::error("Hydra's `defaults` list cannot be changed by an override").at(span);
                diagnostics.push(error.hint("choose a group's option by its name, as in grid.db = [\"mysql\"]"));
            }
        }
        let deletions = variant.unset.iter().filter_map(|(path, _)| diagnostics.keep(deletion(options, path)));
        let deletions = deletions.flatten().collect();

        let command = || variant.command.0.iter().map(|word| word.written());
        let is_multirun = command().any(|word| word == "--multirun")
            || command().skip_while(|word| !word.ends_with(".py")).any(|word| word == "-m");
        let folder_key = if is_multirun { "hydra.sweep.dir" } else { "hydra.run.dir" };
        // It may be inside a script for `sh -c`.
        let is_set = command().any(|word| word.contains(&format!("{folder_key}=")));
        Self { deletions, folder_key: (!is_set).then_some(folder_key) }
    }

    pub fn write(
        &self,
        options: &Options<'_>,
        config: &Table,
        selection: &Selection<'_>,
        run_dir: &str,
        words: &mut Words,
    ) -> Result<(), Diagnostic> {
        for entry in selection.iter().filter(|entry| entry.name[0] != Segment::Key("defaults")) {
            write_entry(options, config, &entry, words)?;
        }
        self.deletions.iter().for_each(|word| words.push(word));
        // A name that passed the check above has no dot within a part, so only a rename can repeat one.
        if options.spec.args.rename.is_some() {
            selection.refuse_clashes(options, |entry, names| _ = names.push_with(|out| entry.write_name(out)))?;
        }
        // Hydra's own choice is the time to the second, which runs that start together would share.
        let Some(key) = self.folder_key.filter(|key| !sets(options, config, selection, key)) else { return Ok(()) };
        if run_dir.contains("${") {
            let error = Diagnostic::error("Hydra resolves `${…}` in its output folder, however it is escaped");
            let output = options.spec.output.as_ref().map(|output| &output.span);
            return Err(error.at(output).hint("choose an `output` without `${`; no shell expands it"));
        }
        options.push_word(words, key, |out| {
            out.extend([key, "="]);
            quoted(out, run_dir).map_err(|(why, remedy)| options.refuse(key, why, remedy))
        })
    }
}

fn sets(options: &Options<'_>, config: &Table, selection: &Selection<'_>, key: &str) -> bool {
    let is_in_config = config.get("hydra").is_some() && config.at(&KeyPath::parse(key)).is_some();
    let mut renamed = selection.iter().take_while(Entry::is_renamed);
    (is_in_config && !options.omits(key) && !options.renames(key))
        || renamed.any(|entry| entry.keys().eq(key.split('.')))
}

fn write_entry(options: &Options<'_>, config: &Table, entry: &Entry<'_>, words: &mut Words) -> Result<(), Diagnostic> {
    let first = entry.keys().next().unwrap_or_default();
    // A name from `rename` may bring its own `+`, as a group that is new to the defaults list needs.
    let bare = if entry.is_renamed() { first.trim_start_matches('+') } else { first };
    if !entry.is_plain() && !is_name([bare].into_iter().chain(entry.keys().skip(1))) {
        return Err(options.refuse(entry.key, BAD_NAME, "give it another name with `rename`").hint(USE_A_FILE));
    }
    // `++` is an error before a group.
    let is_group = || {
        let is_also_a_parent = entry.name.len() == 1 && matches!(config.get(bare), Some(Value::Table(_)));
        bare.contains(['/', '@']) || (entry.is_renamed() && is_also_a_parent)
    };
    let plus = if options.adds(entry.key) && bare == first && !is_group() { "++" } else { "" };
    let mut push = |value: &Value| {
        options.push_word(words, entry.key, |out| {
            out.push_str(plus);
            entry.write_name(out);
            out.push('=');
            SYNTAX.write(out, options, entry.key, value)
        })
    };
    // Hydra merges a table into the one that is there, and refuses to merge a list into it.
    match (entry.value, entry.place.base) {
        (Value::Table(_), _) if entry.place.is_replaced() => push(&Value::Null)?,
        (Value::List(_), Some(Value::Table(_))) => push(&Value::Null)?,
        _ => {}
    }
    push(entry.value)
}

/// The dotted name of `path` after `rename`.
fn passed_name(options: &Options<'_>, path: &KeyPath) -> String {
    let mut marks = Some(&options.marks);
    let mut name = Vec::new();
    for segment in path.segments() {
        marks = marks.and_then(|marks| marks.at(segment));
        match marks.and_then(|marks| marks.rename) {
            Some((_, renamed)) => name = vec![renamed],
            None => name.push(segment),
        }
    }
    name.join(".")
}

/// The words that delete `path`; none if a value that is passed whole already lacks it.
fn deletion(options: &Options<'_>, path: &KeyPath) -> Result<Vec<String>, Diagnostic> {
    let (variant, key, name) = (options.variant, path.to_string(), passed_name(options, path));
    let in_base = |path: &KeyPath| options.base.as_table().and_then(|base| base.at(path));
    let mut parents = (1..path.segments().len()).map(|depth| KeyPath::from(&path.segments()[..depth]));
    let goes_whole = |parent: KeyPath| {
        matches!(in_base(&parent), Some(Value::List(_))) || variant.unset.iter().any(|(other, _)| *other == parent)
    };
    let is_set_anew = variant.changes().any(|(changed, ..)| changed.overlaps(path));
    if options.omits(&key) || name.starts_with('+') || is_set_anew || parents.any(goes_whole) {
        return Ok(Vec::new());
    }
    let (node, depth) = options.spec.base.toward(path);
    if !is_name(name.split('.')) || (depth == path.segments().len() && has_dotted_key(&options.base, path)) {
        return Err(options.refuse(&key, BAD_NAME, USE_A_FILE).label(&node.key, "this cannot be deleted"));
    }
    // `~` fails on a key that is absent, missing or null, or that refers to a null.
    let may_be_nothing = match in_base(path) {
        Some(Value::Null) => true,
        Some(Value::Str(text)) if &**text == "???" || text.contains("${") => true,
        _ => options.adds(&key) && name == key && !name.contains(['/', '@']),
    };
    Ok(may_be_nothing.then(|| format!("++{name}=0")).into_iter().chain([format!("~{name}")]).collect())
}

/// Whether `path`, which `base` has, goes through a key that holds a dot.
fn has_dotted_key(base: &Value, path: &KeyPath) -> bool {
    path.segments().iter().try_fold(base, |value, segment| value.as_table()?.get(segment)).is_none()
}

/// Hydra takes its overrides as one unbroken run of words, and ours come last.
fn check_command(variant: &Variant) -> Result<(), Diagnostic> {
    let (mut first_override, mut flag, mut follows_flag) = (None, None, false);
    for word in &variant.command.0[1..] {
        let text = word.written();
        if text.starts_with('-') {
            flag = flag.or(first_override.map(|first| (first, word)));
        } else if overridden_key(text).is_some() {
            first_override = first_override.or(Some(text));
        } else if !follows_flag || text.ends_with(".py") {
            // A program starts here, so what came before was for a launcher such as `env`.
            (first_override, flag) = (None, None);
        }
        follows_flag = text.starts_with('-') && !text.contains('=');
    }
    flag.map_or(Ok(()), |(first, flag)| {
        Err(Diagnostic::error(format!("Hydra takes no more overrides after `{first}` and then `{}`", flag.written()))
            .at(flag.span())
            .hint("in `command`, put the flags before the overrides"))
    })
}
