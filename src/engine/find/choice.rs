//! Decides which launch a word means. A whole id comes first, then `last`, a sweep's name, and the start of an id.

use std::cmp::Reverse;

use itertools::Itertools;

use super::candidate::Candidate;
use crate::model::error::{Diagnostic, Error, ErrorKind, Result, did_you_mean, nearest};

pub const LAST: &str = "last";

/// The more a command can do, the less it guesses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Reading,
    /// It stops or starts runs, so it refuses a guess that is in doubt.
    Acting,
    /// It cannot be undone, so it takes only a whole id or `last`.
    Deleting,
}

pub struct Choice<'a> {
    pub typed: &'a str,
    pub purpose: Purpose,
    pub user: &'a str,
    /// Of two with one id, the first is meant.
    pub candidates: &'a [Candidate],
    /// Whether every target that was searched has answered.
    pub is_complete: bool,
    /// The names of the sweeps whose files are in the working directory, which may never have been launched.
    pub sweeps_here: &'a [String],
}

impl<'a> Choice<'a> {
    /// Returns `None` if nothing matches.
    pub fn decide(&self) -> Result<Option<&'a Candidate>> {
        if self.typed == LAST {
            return Ok(newest(self.candidates.iter().filter(|candidate| self.is_own(candidate))));
        }
        let exact = self.candidates.iter().find(|candidate| candidate.id == self.typed);
        let names_a_live_sweep = self.newest_of_sweep().is_some_and(|newest| !newest.is_deleted());
        if self.purpose == Purpose::Deleting || exact.is_some_and(|exact| !(exact.is_deleted() && names_a_live_sweep)) {
            return Ok(exact);
        }
        let (guess, doubt) = if let Some(newest) = self.newest_of_sweep() {
            (newest, self.doubt_of_owner(newest))
        } else if let Some(only) = self.only_with_prefix()? {
            (only, self.doubt_of_owner(only).or_else(|| self.doubt_of_prefix(only)))
        } else {
            return Ok(None);
        };
        match doubt {
            Some(doubt) if self.purpose == Purpose::Acting => {
                let error = Diagnostic::error(format!("`{}` may not mean `{}`: {doubt}", self.typed, guess.id));
                Err(Error::usage(error.hint(format!("if it does, type the whole id, {}", guess.id))))
            }
            _ => Ok(Some(guess)),
        }
    }

    /// Returns the error for a word that means no launch.
    pub fn not_found(&self) -> Diagnostic {
        let typed = self.typed;
        let ids = || self.candidates.iter().map(|candidate| candidate.id.as_str());
        let likely = (self.newest_of_sweep().map(|newest| newest.id.as_str()))
            .or_else(|| nearest(typed, ids()))
            .or_else(|| ids().find(|id| id.starts_with(typed)));
        let message =
            if typed == LAST { "you have made no launch".to_owned() } else { format!("there is no launch `{typed}`") };
        Diagnostic::error(message)
            .kind(ErrorKind::NotFound)
            .maybe_hint(likely.filter(|_| typed != LAST).map(|id| format!("did you mean `{id}`?")))
            .hint("`sweep list` shows launches; for one made elsewhere, pass `--context` and `-n`")
    }

    fn is_own(&self, candidate: &Candidate) -> bool {
        candidate.user() == Some(self.user)
    }

    /// Colleagues choose the same names, so the user's own launches come first. Of those, deleted ones come last.
    fn newest_of_sweep(&self) -> Option<&'a Candidate> {
        let of_sweep = self.candidates.iter().filter(|candidate| candidate.sweep() == Some(self.typed));
        newest(of_sweep.max_set_by_key(|candidate| (self.is_own(candidate), !candidate.is_deleted())).into_iter())
    }

    /// Deleted launches count only if no other id starts so.
    fn only_with_prefix(&self) -> Result<Option<&'a Candidate>> {
        let matching = self.candidates.iter().filter(|candidate| candidate.id.starts_with(self.typed));
        let matching = matching.unique_by(|candidate| &candidate.id).min_set_by_key(|candidate| candidate.is_deleted());
        if matching.len() > 1 {
            let error = Diagnostic::error(format!("several launches start with `{}`", self.typed));
            let ids = matching.iter().map(|candidate| candidate.id.as_str());
            return Err(Error::usage(error.hint(did_you_mean("", ids))));
        }
        Ok(matching.first().copied())
    }

    fn doubt_of_owner(&self, guess: &Candidate) -> Option<String> {
        match guess.user() {
            Some(user) if user == self.user => None,
            Some(user) => Some(format!("that launch is {user}'s")),
            None => Some("that launch may be someone else's".to_owned()),
        }
    }

    fn doubt_of_prefix(&self, guess: &Candidate) -> Option<String> {
        let launched = self.candidates.iter().filter_map(Candidate::sweep);
        let mut sweeps = launched.chain(self.sweeps_here.iter().map(String::as_str));
        if let Some(sweep) = sweeps.find(|sweep| sweep.starts_with(self.typed) && guess.sweep() != Some(sweep)) {
            return Some(format!("it may also mean the sweep `{sweep}`, which that launch is not of"));
        }
        if self.is_complete { None } else { Some("not every target could be asked for its launches".to_owned()) }
    }
}

/// Of equals, the first is kept.
fn newest<'a>(candidates: impl Iterator<Item = &'a Candidate>) -> Option<&'a Candidate> {
    candidates.min_by_key(|candidate| Reverse(candidate.sequence))
}
