//! The vertex target, against a fake that holds each request against Google's discovery documents.

mod access;
pub mod fake;
mod jobs;
mod outcomes;
mod submitting;

use fake::Fake;

use crate::scripted::{ID, scripted};
use crate::support::{Output, Sandbox};

/// A sweep whose runs are `script`, with `rest` as the end of its file.
fn on_vertex(script: &str, rest: &str) -> (Fake, Sandbox) {
    let fake = Fake::start();
    let sandbox = fake.serve(scripted(script, &format!("image = 'example/image'\n{rest}")));
    sandbox.write("sweep.toml", sandbox.read("sweep.toml").replace("'local'", "'vertex'"));
    (fake, sandbox)
}

/// Another machine, which has no ledger and no sweep file.
fn stranger(fake: &Fake) -> Sandbox {
    let sandbox = fake.serve(Sandbox::new());
    sandbox.write("../home/.config/sweep/config.toml", "target = 'vertex'");
    sandbox
}

fn apply(sandbox: &Sandbox) -> Output {
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", ID])
}
