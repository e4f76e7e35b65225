//! One set of scenarios, run against every target.
