//! The engine's logic, against a fake target and a fake clock. The ledger and the sweep files are real.

mod clocks;
mod finding;
mod growing;
mod history;
mod machine;
mod races;
mod steering;
mod watching;
