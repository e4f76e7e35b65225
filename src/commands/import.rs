//! `sweep import`: another tool's sweep as a sweep file.

use std::path::{Path, PathBuf};

use crate::document::{Node, parse_yaml};
use crate::error::{Diagnostics, Result};
use crate::import::{from_command_line, from_file};
use crate::load::read_source;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A W&B sweep or a seml file; before a command line, the Hydra config that has `hydra.sweeper.params`
    #[arg(required_unless_present = "command")]
    file: Option<PathBuf>,
    /// A Hydra multirun, as words or as one quoted string
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn sweep_file(args: &Args, diagnostics: &mut Diagnostics) -> Result<String> {
    let Some(file) = &args.file else { return from_command_line(&args.command, None, diagnostics) };
    if !args.command.is_empty() {
        let config = read_yaml(file, diagnostics)?;
        return from_command_line(&args.command, Some(&config), diagnostics);
    }
    // A quoted command line needs no `--` before it.
    match file.to_str().filter(|line| line.contains(' ') && line.contains('=') && !file.exists()) {
        Some(line) => from_command_line(&[line.to_owned()], None, diagnostics),
        None => from_file(&read_yaml(file, diagnostics)?, diagnostics),
    }
}

fn read_yaml(file: &Path, diagnostics: &mut Diagnostics) -> Result<Node> {
    parse_yaml(&read_source(file, None)?, diagnostics).ok_or_else(|| diagnostics.fail())
}
