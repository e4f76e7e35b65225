use std::path::Path;

use crate::cli::signals::{self, Signals};
use crate::cli::ui;
use crate::model::error::Result;
use crate::targets::registry;

pub fn run(folder: &Path) -> Result<()> {
    signals::give_children_the_defaults();
    // `apply` waits for this empty line.
    registry::supervise(folder, &Signals, || _ = ui::print("\n"))
}
