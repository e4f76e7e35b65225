//! Runs and their logs in; metrics and a ranking out.
