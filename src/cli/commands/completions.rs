//! `sweep completions`: a script that has the shell ask this program, which knows the launch ids.

use clap::builder::PossibleValuesParser;
use clap_complete::engine::ValueCompleter;
use clap_complete::env::Shells;
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate, PathCompleter};
use itertools::Itertools;

use crate::cli::ui;
use crate::engine::find::LAST;
use crate::engine::instance::usual_state_dir;
use crate::engine::ledger::Ledger;
use crate::model::error::Result;

/// The script sets this to the shell's name when it asks.
const VARIABLE: &str = "SWEEP_COMPLETE";

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = PossibleValuesParser::new(["bash", "zsh", "fish"]))]
    shell: String,
}

pub fn run(args: &Args) -> Result<()> {
    let mut script = Vec::new();
    if let Some(shell) = Shells::builtins().completer(&args.shell) {
        _ = shell.write_registration(VARIABLE, "sweep", "sweep", "sweep", &mut script);
    }
    ui::print(script)
}

/// If a shell is asking, answers and exits.
pub fn answer(command: fn() -> clap::Command) {
    let with_ids = |arg: clap::Arg| {
        let names = arg.get_value_names().unwrap_or_default().iter().join("");
        let (takes_id, takes_file) = (names.starts_with("ID"), names.contains("FILE"));
        if !arg.is_positional() || !takes_id {
            return arg;
        }
        arg.add(ArgValueCompleter::new(move |typed: &std::ffi::OsStr| {
            let mut found = launch_ids();
            found.retain(|id| id.get_value().as_encoded_bytes().starts_with(typed.as_encoded_bytes()));
            found.extend(takes_file.then(|| PathCompleter::file().complete(typed)).into_iter().flatten());
            found
        }))
    };
    let completing = || command().mut_subcommands(|subcommand| subcommand.mut_args(with_ids));
    CompleteEnv::with_factory(completing).var(VARIABLE).complete();
}

/// Returns the ids that the ledger has, newest first. A key press must not wait for a cluster, nor print a warning.
fn launch_ids() -> Vec<CompletionCandidate> {
    let state_dir = usual_state_dir().ok().filter(|state_dir| Ledger::path(state_dir).exists());
    let entries = state_dir.and_then(|state_dir| Ledger::open(&state_dir).ok()?.entries().ok()).unwrap_or_default();
    let headers = entries.into_iter().rev().filter(|entry| !entry.deleted).map(|entry| entry.header);
    let ids = headers.unique_by(|header| header.id.clone());
    let ids = ids.map(|header| CompletionCandidate::new(header.id).help(Some(ui::printable(&header.sweep).into())));
    ids.chain([CompletionCandidate::new(LAST).help(Some("your latest launch".into()))]).collect()
}
