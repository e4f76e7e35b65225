//! `[after]`: the sweep that this one follows, and which of its runs are parents.

use std::path::PathBuf;

use super::read::{At, Many, section};
use super::scalars::Whole;
use crate::model::error::{Diagnostic, Span};
use crate::model::value::KeyPath;
use crate::planner::expr::Expr;

section! {
    /// Makes this sweep a later stage of another, whose runs are its parents. Expressions see each as `parent`.
    pub struct AfterTable {
        /// The file of that sweep.
        sweep: At<String>,
        /// How many of the best, by its first metric. Default: every run that succeeded.
        top: At<Whole<1, { After::MAX_PARENTS as u32 }>>,
        /// Keys of that sweep. `top` then counts for each combination of their values.
        per: Many<At<String>>,
        /// Keys such as "seed". `top` then counts configs, ranked by their mean. Default: that sweep's `mean_over`.
        mean_over: Many<At<String>>,
        /// Only the runs of that sweep for which these expressions hold count, as with `--only`.
        only: Many<Expr>,
        /// Profiles to lay over that sweep.
        profiles: Many<String>,
        /// Whether the parent's config lies beneath `base`. Default: false.
        inherit: bool,
    }
}

#[derive(Clone, Debug)]
pub struct After {
    pub file: PathBuf,
    /// Where the file is named.
    pub span: Span,
    pub top: Option<At<usize>>,
    pub per: Vec<At<KeyPath>>,
    pub mean_over: Option<Vec<At<KeyPath>>>,
    pub only: Vec<Expr>,
    pub profiles: Vec<String>,
    pub inherits: bool,
}

impl After {
    /// Each parent's config is stored with every batch.
    pub const MAX_PARENTS: usize = 10_000;

    pub(super) fn new(table: At<AfterTable>) -> Result<Self, Diagnostic> {
        let AfterTable { sweep, top, per, mean_over, only, profiles, inherit } = table.value;
        let Some(sweep) = sweep else {
            let error = Diagnostic::error("[after] does not say after which sweep").at(&table.key);
            return Err(error.hint("add sweep = \"pretrain.toml\""));
        };
        let paths =
            |keys: Many<At<String>>| keys.0.into_iter().map(|key| key.map(|key| KeyPath::parse(&key))).collect();
        let (per, mean_over): (Vec<_>, Option<Vec<_>>) = (per.map(paths).unwrap_or_default(), mean_over.map(paths));
        if let Some(key) = per.iter().chain(mean_over.iter().flatten()).next().filter(|_| top.is_none()) {
            let error = Diagnostic::error("without `top` every run that succeeded is a parent, so this does nothing");
            return Err(error.at(&key.span).hint("add top = 1 to [after]"));
        }
        Ok(Self {
            file: sweep.span.source().folder.join(&sweep.value),
            span: sweep.span,
            top: top.map(|top| top.map(|top| top.0 as usize)),
            per,
            mean_over,
            only: Many::or_none(only),
            profiles: Many::or_none(profiles),
            inherits: inherit.unwrap_or(false),
        })
    }
}
