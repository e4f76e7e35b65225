//! Gives libFuzzer's inputs to the parser of `src/fuzz.rs` that `PARSER` names.

#![no_main]

static PARSER: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| std::env::var("PARSER").unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| sweep_planner::fuzz::parse(&PARSER, text));
