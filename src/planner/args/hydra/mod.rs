//! The `hydra` style writes overrides, such as `optim.lr=0.001 tag="a,b"`.

mod syntax;

use syntax::{SYNTAX, is_name, overridden_key, quoted};

use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::args::entry::{Entry, KeyState, Segment};
use crate::planner::args::options::{Options, USE_A_FILE};
use crate::planner::args::select::{Lists, Rules, Selection};
use crate::planner::args::words::Words;
use crate::planner::spec::Variant;

pub const RULES: Rules = Rules { passes_whole, lists: Lists::ChangedItems, can_delete: true };

const INVALID_NAME: &str =
    "a part of a name has only ASCII letters, digits, `_`, `-` and `$`, and starts with no digit";

/// A table is passed whole if it is replaced, or if `base` has a null there, since Hydra cannot set a key beneath a
/// null. So is one with keys that are not text, since a part of a name is always text.
fn passes_whole(table: &Table, state: &KeyState<'_>) -> bool {
    table.has_typed_keys || state.is_replaced() || matches!(state.base, Some(Value::Null))
}

pub struct Hydra {
    /// The arguments that delete the keys in `unset`.
    deletions: Vec<String>,
    /// Hydra's setting for the output folder, or `None` if `command` already sets it.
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
        let deletions = variant.unset.iter().filter_map(|(path, _)| diagnostics.keep(deletion_words(options, path)));
        let deletions = deletions.flatten().collect();

        let command = || variant.command.0.iter().map(|word| word.written());
        let is_multirun = command().any(|word| word == "--multirun")
            || command().skip_while(|word| !word.ends_with(".py")).any(|word| word == "-m");
        let folder_key = if is_multirun { "hydra.sweep.dir" } else { "hydra.run.dir" };
        // The setting may be inside a script for `sh -c`, so any part of an argument counts.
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
        // `write_entry` allows no dot within a part of a name, so only a rename can make two names equal.
        if options.spec.args.rename.is_some() {
            selection.refuse_clashes(options, |entry, names| _ = names.push_with(|out| entry.write_name(out)))?;
        }
        // By default Hydra names the folder after the current second, which runs that start together would share.
        let Some(key) = self.folder_key else { return Ok(()) };
        if is_passed(options, config, selection, key) {
            return Ok(());
        }
        if run_dir.contains("${") {
            let error = Diagnostic::error("Hydra resolves `${…}` in its output folder, however it is escaped");
            let output = options.spec.output.as_ref().map(|output| &output.span);
            return Err(error.at(output).hint("choose an `output` without `${`; no shell expands it"));
        }
        options.push_word(words, key, |out| {
            out.extend([key, "="]);
            quoted(out, run_dir).map_err(|(reason, hint)| options.refuse(key, reason, hint))
        })
    }
}

/// Returns whether the config already passes a value under the name `key`, directly or through `rename`.
fn is_passed(options: &Options<'_>, config: &Table, selection: &Selection<'_>, key: &str) -> bool {
    let is_in_config = config.get("hydra").is_some() && config.at(&KeyPath::parse(key)).is_some();
    let mut renamed = selection.iter().take_while(Entry::is_renamed);
    (is_in_config && !options.omits(key) && !options.renames(key))
        || renamed.any(|entry| entry.keys().eq(key.split('.')))
}

fn write_entry(options: &Options<'_>, config: &Table, entry: &Entry<'_>, words: &mut Words) -> Result<(), Diagnostic> {
    let first = entry.keys().next().unwrap_or_default();
    // A name from `rename` may bring its own `+`, as a group that is new to the defaults list needs.
    let without_plus = if entry.is_renamed() { first.trim_start_matches('+') } else { first };
    if !entry.is_plain() && !is_name([without_plus].into_iter().chain(entry.keys().skip(1))) {
        return Err(options.refuse(entry.key, INVALID_NAME, "give it another name with `rename`").hint(USE_A_FILE));
    }
    // Hydra refuses `++` before a config group.
    let is_group = || {
        let is_also_a_parent = entry.name.len() == 1 && matches!(config.get(without_plus), Some(Value::Table(_)));
        without_plus.contains(['/', '@']) || (entry.is_renamed() && is_also_a_parent)
    };
    let plus = if options.adds(entry.key) && without_plus == first && !is_group() { "++" } else { "" };
    let mut push = |value: &Value| {
        options.push_word(words, entry.key, |out| {
            out.push_str(plus);
            entry.write_name(out);
            out.push('=');
            SYNTAX.write(out, options, entry.key, value)
        })
    };
    // Hydra merges a table into the existing one, and refuses to merge a list into it. A null clears it first.
    match (entry.value, entry.state.base) {
        (Value::Table(_), _) if entry.state.is_replaced() => push(&Value::Null)?,
        (Value::List(_), Some(Value::Table(_))) => push(&Value::Null)?,
        _ => {}
    }
    push(entry.value)
}

/// Returns the dotted name of `path` after `rename`.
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

/// Returns the arguments that delete `path`. There are none if a value that is passed whole already lacks the key.
fn deletion_words(options: &Options<'_>, path: &KeyPath) -> Result<Vec<String>, Diagnostic> {
    let (variant, key, name) = (options.variant, path.to_string(), passed_name(options, path));
    let in_base = |path: &KeyPath| options.base.as_table().and_then(|base| base.at(path));
    let mut parents = (1..path.segments().len()).map(|depth| KeyPath::from(&path.segments()[..depth]));
    let covers_deletion = |parent: KeyPath| {
        matches!(in_base(&parent), Some(Value::List(_))) || variant.unset.iter().any(|(other, _)| *other == parent)
    };
    let is_set_again = variant.changes().any(|(changed, ..)| changed.overlaps(path));
    if options.omits(&key) || name.starts_with('+') || is_set_again || parents.any(covers_deletion) {
        return Ok(Vec::new());
    }
    let (node, depth) = options.spec.base.toward(path);
    if !is_name(name.split('.')) || (depth == path.segments().len() && has_dotted_key(&options.base, path)) {
        return Err(options.refuse(&key, INVALID_NAME, USE_A_FILE).label(&node.key, "this cannot be deleted"));
    }
    // `~` fails on a key that is absent, `???` or null, or that refers to a null. Such a key is given a value first.
    let may_lack_value = match in_base(path) {
        Some(Value::Null) => true,
        Some(Value::Str(text)) if &**text == "???" || text.contains("${") => true,
        _ => options.adds(&key) && name == key && !name.contains(['/', '@']),
    };
    let delete = format!("~{name}");
    Ok(if may_lack_value { vec![format!("++{name}=0"), delete] } else { vec![delete] })
}

/// Returns whether `path` goes through a key that holds a dot. `path` must exist in `base`.
fn has_dotted_key(base: &Value, path: &KeyPath) -> bool {
    path.segments().iter().try_fold(base, |value, segment| value.as_table()?.get(segment)).is_none()
}

/// Fails if `command` has a flag after an override. Hydra needs all overrides in a row, and the config's come last.
fn check_command(variant: &Variant) -> Result<(), Diagnostic> {
    let (mut first_override, mut late_flag, mut follows_flag) = (None, None, false);
    for word in &variant.command.0[1..] {
        let text = word.written();
        if text.starts_with('-') {
            if let Some(first) = first_override {
                late_flag.get_or_insert((first, word));
            }
        } else if overridden_key(text).is_some() {
            first_override.get_or_insert(text);
        } else if !follows_flag || text.ends_with(".py") {
            // A program starts here, so what came before was for a launcher such as `env`.
            (first_override, late_flag) = (None, None);
        }
        follows_flag = text.starts_with('-') && !text.contains('=');
    }
    let Some((first, flag)) = late_flag else { return Ok(()) };
    Err(Diagnostic::error(format!("Hydra takes no more overrides after `{first}` and then `{}`", flag.written()))
        .at(flag.span())
        .hint("in `command`, put the flags before the overrides"))
}
