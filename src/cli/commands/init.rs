use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use crate::cli::ui;
use crate::model::error::{Diagnostic, Result};
use crate::model::value::text::shell_words;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write it
    #[arg(default_value = "sweep.toml")]
    file: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let name = args.file.to_string_lossy();
    let write = || {
        args.file.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::create_new(&args.file)?.write_all(include_bytes!("../../../templates/init.toml"))
    };
    write().map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Diagnostic::error(format!("`{name}` is there already"))
            .hint("name another file: sweep init sweeps/new.toml"),
        _ => Diagnostic::error(format!("cannot write `{name}`: {error}")).hint("check the path and its permissions"),
    })?;
    ui::say(format!("wrote {name}; see what it means with: {}", shell_words(["sweep", "plan", &name])));
    Ok(())
}
