//! A sweep file with only what a test of the sweep language is about.

use serde_json::Value;

use crate::support::{Sandbox, assert_contains, column};

/// `text` starts on line 4. A file style carries every value, so no test depends on argument styles.
pub fn sweep(text: &str) -> Sandbox {
    Sandbox::with(&format!("command = [\"train\"]\nimage = \"i\"\nargs = \"json\"\n{text}\n"))
}

#[track_caller]
pub fn configs(text: &str) -> Value {
    sweep(text).configs(&[])
}

/// One config key of every run.
#[track_caller]
pub fn values(text: &str, key: &str) -> Value {
    column(&configs(text), key)
}

/// The messages of a plan that succeeds.
#[track_caller]
pub fn remarks(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.sweep(&[&["plan", "sweep.toml", "-o", "json"], args].concat()).success().stderr
}

#[track_caller]
pub fn refuses(text: &str, message: &str) {
    assert_contains(&sweep(text).refusal(&[]), message);
}
