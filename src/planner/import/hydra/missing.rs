//! Reports a multirun whose space is in a file that was not read, and names that file where it can.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::compose::{Choices, Config, option_file};
use super::line::Line;
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::text::shell_words;
use crate::planner::document::{Node, parse_yaml};
use crate::planner::load::Files;

/// Returns the folders in which projects usually keep their configs. Only the program knows which one it uses.
fn likely_folders(line: &Line) -> Vec<PathBuf> {
    let script = line.command.iter().find(|word| word.ends_with(".py")).map_or(Path::new(""), Path::new);
    let beside_script = script.parent().unwrap_or(script);
    let named = [(line.flag("--config-path", "-cp"), beside_script), (line.flag("--config-dir", "-cd"), Path::new(""))];
    let named = named.into_iter().filter_map(|(folder, start)| Some(start.join(folder?)));
    let starts = beside_script.ancestors().take(2).chain([Path::new("")]);
    let usual = starts.cartesian_product(["conf", "configs", "config"]).map(|(start, name)| start.join(name));
    named.chain(usual).unique().collect()
}

/// Fails if the command line, which came without a config, chooses a group's file that sets up a sweeper.
pub fn check_groups(line: &Line, chosen: &Choices, files: &dyn Files) -> Result<(), Diagnostic> {
    for (folder, (group, option)) in likely_folders(line).iter().cartesian_product(chosen) {
        let Some(path) = option.as_str().and_then(|name| option_file(group, name)) else { continue };
        let path = folder.join(path);
        let file = files.read(&path, Some(&option.span)).ok();
        let file = file.and_then(|source| parse_yaml(&source, &mut Diagnostics::default()));
        if file.is_some_and(|file| {
            group == "hydra/sweeper" || file.get("hydra").and_then(|hydra| hydra.get("sweeper")).is_some()
        }) {
            let path = shell_words([&*path.to_string_lossy()]);
            return Err(Diagnostic::error("this chooses a file that sets up the sweeper, and that file was not named")
                .at(&option.span)
                .hint(format!("run: sweep import {path} -- {}", line.span.text())));
        }
    }
    Ok(())
}

/// Returns the error for a multirun in which nothing varies. `named` is the config that the user has named.
pub fn nothing_swept(line: &Line, chosen: &Choices, config: &Config, named: Option<&Node>) -> Diagnostic {
    let error =
        Diagnostic::error("nothing is swept, so this would be one run of the program's defaults").at(&line.span);
    let is_about_search =
        |group: &&String| ["search", "sweep", "hparam", "hpo", "optuna", "tun"].iter().any(|word| group.contains(word));
    let unread =
        config.without_file.iter().filter(|(group, _)| chosen.contains_key(*group) && !group.starts_with("hydra/"));
    let unread = unread.max_by_key(|(group, _)| is_about_search(group));
    // A search that was chosen but not found is a likelier cause than a group that was left open.
    let is_search_unread = unread.is_some_and(|(group, _)| is_about_search(&group));
    let open = config.open_groups.iter().max_by_key(is_about_search).filter(|_| !is_search_unread);
    let unread = unread.and_then(|(group, option)| option_file(group, option.as_str()?));
    let hint = match (named, open, unread) {
        (Some(named), Some(group), _) => {
            let file = named.span.source().folder.join(group).join("NAME.yaml");
            format!("if the search is in a group's file such as {}, add {group}=NAME", file.display())
        }
        (_, _, Some(file)) => format!("if the search is in {0}, name that: sweep import conf/{0} -- …", file.display()),
        (None, _, None) => "name the config that has `hydra.sweeper`: sweep import conf/config.yaml -- …".to_owned(),
        (Some(_), None, None) => {
            "name the file that has the space under `hydra.sweeper`, or add lr=0.1,0.01".to_owned()
        }
    };
    error.hint(hint).maybe_hint(line.is_multirun.then_some("for a single run, leave out -m"))
}
