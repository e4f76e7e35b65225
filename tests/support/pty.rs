//! `sweep` on a real terminal, which a test types on, reads and resizes.
