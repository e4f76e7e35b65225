use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::cli::ui;
use crate::model::error::{Diagnostic, Result};
use crate::model::value::text::{shell_words, slug};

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
        let template = include_str!("../../../templates/init.toml");
        File::create_new(&args.file)?.write_all(template.replacen("NAME", &sweep_name(&args.file), 1).as_bytes())
    };
    write().map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Diagnostic::error(format!("`{name}` is there already"))
            .hint("name another file: sweep init sweeps/new.toml"),
        _ => Diagnostic::error(format!("cannot write `{name}`: {error}")).hint("check the path and its permissions"),
    })?;
    ui::say(format!("wrote {name}; see what it means with: {}", shell_words(["sweep", "plan", &name])));
    Ok(())
}

/// Where git cannot tell two projects apart, only their names do.
fn sweep_name(file: &Path) -> String {
    let project = std::env::current_dir().unwrap_or_default();
    let parts = [std::env::var_os("USER"), project.file_name().map(Into::into), file.file_stem().map(Into::into)];
    let parts = parts.into_iter().flatten().map(|part| format!("{:.24}", slug(&part.to_string_lossy())));
    let name = parts.filter(|part| !part.is_empty() && part != "sweep").join("-");
    if name.is_empty() { "sweep".to_owned() } else { name }
}
