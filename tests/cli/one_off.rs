//! `sweep run`: its flags, variables and config.
