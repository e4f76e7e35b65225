//! `[inline_files]`: a sweep file may carry the text of files that it names, and so stand alone.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::Files;
use crate::model::error::{Diagnostic, Diagnostics, Source, Span};
use crate::planner::document::Node;

pub const KEY: &str = "inline_files";

/// The files that the layers so far carry, and behind them the real ones.
pub struct WithInlineFiles<'a> {
    real: &'a dyn Files,
    inline: HashMap<PathBuf, Arc<Source>>,
}

impl<'a> WithInlineFiles<'a> {
    pub fn new(real: &'a dyn Files) -> Self {
        Self { real, inline: HashMap::new() }
    }

    /// Takes the table out of a layer, since it is no setting.
    pub fn take_from(&mut self, layer: &mut Node, diagnostics: &mut Diagnostics) {
        let Some(table) = layer.entries_mut().and_then(|entries| entries.shift_remove(KEY)) else { return };
        let mistake = |node: &Node| {
            let error = Diagnostic::error(format!("[{KEY}] has the text of each file, and this is {}", node.kind()));
            error.at(&node.span).hint("put a file's name in quotes, as in \"base.yaml\" = 'dropout: null'")
        };
        let Some(entries) = table.entries() else { return diagnostics.push(mistake(&table)) };
        for (name, node) in entries {
            let Some(text) = node.as_str() else {
                diagnostics.push(mistake(node));
                continue;
            };
            let carrier = node.span.source();
            let path = carrier.folder.join(name);
            let folder = path.parent().unwrap_or(&path).to_owned();
            self.inline.insert(path, Source::new(format!("{name} in {}", carrier.name), text.to_owned(), folder));
        }
    }
}

impl Files for WithInlineFiles<'_> {
    fn read(&self, path: &Path, named_at: Option<&Span>) -> Result<Arc<Source>, Diagnostic> {
        match self.inline.get(path) {
            Some(source) => Ok(source.clone()),
            None => self.real.read(path, named_at),
        }
    }

    fn canonical(&self, path: &Path) -> PathBuf {
        if self.inline.contains_key(path) { path.to_owned() } else { self.real.canonical(path) }
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        self.real.absolute(path)
    }
}
