//! Data flows one way through `src`, and the pure stages do no I/O.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{REPOSITORY, files_beneath};

/// Each stage may import only those before it. `true` marks the pure ones.
const STAGES: [(&str, bool); 22] = [
    ("error", true),
    ("value", true),
    ("run", true),
    ("document", true),
    ("import", true),
    ("expr", true),
    ("pack", true),
    ("load", false),
    ("spec", true),
    ("expand", true),
    ("args", true),
    ("plan", true),
    ("render", true),
    ("net", false),
    ("project", false),
    ("target", false),
    ("ledger", false),
    ("results", true),
    ("report", true),
    ("ui", false),
    ("view", true),
    ("commands", false),
];

fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = files_beneath(folder).into_iter().filter(|path| path.extension().is_some_and(|found| found == "rs"));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn no_stage_imports_a_later_one() {
    let src = Path::new(REPOSITORY).join("src");
    assert_eq!(
        fs::read_dir(&src).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir()).count(),
        STAGES.len()
    );
    for (position, (stage, is_pure)) in STAGES.into_iter().enumerate() {
        for (path, text) in sources(&src.join(stage)) {
            for (later, _) in &STAGES[position + 1..] {
                let import = regex::Regex::new(&format!(r"crate::(\{{[^}}]*)?\b{later}\b")).unwrap();
                assert!(!import.is_match(&text), "{} imports {later}", path.display());
            }
            for effect in
                ["std::fs", "std::env", "std::process", "std::net", "SystemTime", "Instant", "fastrand", "println!"]
            {
                assert!(!(is_pure && text.contains(effect)), "{} uses {effect}", path.display());
            }
            assert!(
                path.starts_with(src.join("target/kubernetes")) || !text.contains("kube::"),
                "{} uses kube",
                path.display()
            );
        }
    }
}
