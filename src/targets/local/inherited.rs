//! Takes the user's variables past the runner's shell, where that would drop them or act on them.

use std::ffi::OsStr;
use std::fmt::Write;
use std::process::Command;

use crate::planner::spec::is_variable_name;

/// With these, bash would change its options, and then pass on its own.
const OPTIONS: [&str; 2] = ["SHELLOPTS", "BASHOPTS"];

/// Gives the runner each such variable under a name of its own. Returns the commands that have it give them to each run.
pub fn carry_variables(runner: &mut Command) -> String {
    let passes = |name: &OsStr| name.to_str().is_some_and(|name| is_variable_name(name) && !OPTIONS.contains(&name));
    let (mut commands, mut words) = (String::new(), String::new());
    for (number, (name, value)) in std::env::vars_os().filter(|(name, _)| !passes(name)).enumerate() {
        runner.env_remove(&name).env(format!("sweep_inherited_{number}"), [name, value].join(OsStr::new("=")));
        _ = write!(commands, "sweep_carried_{number}=$sweep_inherited_{number}; unset sweep_inherited_{number}; ");
        _ = write!(words, r#""$sweep_carried_{number}" "#);
    }
    if !words.is_empty() {
        _ = write!(commands, r#"sweep_add_hook exec 'set -- /usr/bin/env -- {words}"$@"'; "#);
    }
    commands
}
