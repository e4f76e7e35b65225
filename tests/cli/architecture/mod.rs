//! The rules of `docs/architecture.md`: six wings, one-way imports, no circles, and what each wing may not do.

mod paths;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use paths::{Mention, Path, mentions};

use crate::support::{REPOSITORY, files_beneath};

/// Each may import only those before it.
const WINGS: [&str; 6] = ["model", "planner", "analysis", "targets", "engine", "cli"];
/// The folders of `targets` that serve all targets. Any other folder there is one target's.
const SHARED_BY_TARGETS: [&str; 3] = ["host", "login", "runner"];

const IO: &[&str] = &[
    "std::fs",
    "std::env",
    "std::process",
    "std::net",
    "fastrand",
    "tokio",
    "reqwest",
    "rusqlite",
    "rustix",
    ".exists",
    ".is_dir",
    ".read_dir",
    ".canonicalize",
    "std::path::absolute",
];
const CLOCK: &[&str] = &["SystemTime::now", "Instant::now", "std::thread::sleep", "thread::sleep"];
const TERMINAL: &[&str] = &[
    "print!",
    "println!",
    "eprint!",
    "eprintln!",
    "dbg!",
    "io::stdout",
    "io::stderr",
    "io::stdin",
    "std::io::stdout",
    "std::io::stderr",
    "std::io::stdin",
    "indicatif",
    "anstream",
    "clap",
];

/// The files of a crate, by their paths beneath `src`.
struct Sources(BTreeMap<String, Vec<Mention>>);

fn module_of(file: &str) -> Path {
    let words = file.trim_end_matches(".rs").split('/');
    words.filter(|word| !["mod", "lib"].contains(word)).map(str::to_owned).collect()
}

impl Sources {
    fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self(files.into_iter().map(|(file, text)| (file.to_owned(), mentions(text, &module_of(file)))).collect())
    }

    fn of_this_crate() -> Self {
        let src = std::path::Path::new(REPOSITORY).join("src");
        let read = |path: std::path::PathBuf| {
            (path.strip_prefix(&src).unwrap().to_str().unwrap().to_owned(), fs::read_to_string(&path).unwrap())
        };
        let files: Vec<_> =
            files_beneath(&src).into_iter().filter(|path| path.extension() == Some("rs".as_ref())).map(read).collect();
        Self::new(files.iter().map(|(file, text)| (file.as_str(), text.as_str())))
    }

    /// Each file with each other file that it imports. A re-export is an import too.
    fn imports(&self) -> BTreeSet<(&str, &str)> {
        let files: BTreeMap<Path, &str> = self.0.keys().map(|file| (module_of(file), file.as_str())).collect();
        let mut imports = BTreeSet::new();
        for (file, mentions) in &self.0 {
            for path in mentions.iter().filter_map(|mention| mention.within_crate(|path| files.contains_key(path))) {
                let imported = (0..=path.len()).rev().find_map(|length| files.get(&path[..length]));
                imports
                    .extend(imported.filter(|imported| **imported != file).map(|imported| (file.as_str(), *imported)));
            }
        }
        imports
    }

    fn imports_of_a_later_wing(&self) -> Vec<(&str, &str)> {
        // The files at the top, such as `library.rs`, come after every wing.
        let rank =
            |file: &str| WINGS.iter().position(|wing| file.starts_with(&format!("{wing}/"))).unwrap_or(WINGS.len());
        self.imports().into_iter().filter(|(file, imported)| rank(imported) > rank(file)).collect()
    }

    fn imports_of_another_target(&self) -> Vec<(&str, &str)> {
        fn target_of(file: &str) -> Option<&str> {
            let (folder, _) = file.strip_prefix("targets/")?.split_once('/')?;
            Some(folder).filter(|folder| !SHARED_BY_TARGETS.contains(folder))
        }
        // The registry names every target. Tests, fuzzers and benchmarks may pick one.
        let may_name_any =
            |file: &str| ["targets/registry.rs", "fuzz.rs", "bench.rs"].contains(&file) || file.contains("/tests/");
        let is_foreign = |(file, imported): &(&str, &str)| {
            target_of(imported).is_some() && target_of(imported) != target_of(file) && !may_name_any(file)
        };
        self.imports().into_iter().filter(is_foreign).collect()
    }

    /// The imports that lie on a circle, or between two. They are what is left when the loose ends are cut away.
    fn circles(&self) -> BTreeSet<(&str, &str)> {
        let mut imports = self.imports();
        loop {
            let (importing, imported): (BTreeSet<&str>, BTreeSet<&str>) = imports.iter().copied().unzip();
            let before = imports.len();
            imports.retain(|(from, to)| imported.contains(from) && importing.contains(to));
            if imports.len() == before {
                return imports;
            }
        }
    }

    /// Where the chosen files name one of `forbidden`, or something inside one.
    fn uses(&self, is_chosen: impl Fn(&str) -> bool, forbidden: &[&str]) -> BTreeSet<(&str, String)> {
        let mut found = BTreeSet::new();
        for (file, mentions) in self.0.iter().filter(|(file, _)| is_chosen(file)) {
            for path in mentions.iter().map(|mention| mention.path.join("::")) {
                if forbidden.iter().any(|name| path == *name || path.starts_with(&format!("{name}::"))) {
                    found.insert((file.as_str(), path));
                }
            }
        }
        found
    }
}

#[track_caller]
fn assert_none<T: std::fmt::Debug>(found: impl IntoIterator<Item = T>) {
    let lines: Vec<String> = found.into_iter().map(|one| format!("{one:?}")).collect();
    assert!(lines.is_empty(), "\n{}", lines.join("\n"));
}

#[test]
fn there_are_six_wings_and_none_imports_a_later_one() {
    let sources = Sources::of_this_crate();
    let folders: BTreeSet<&str> = sources.0.keys().filter_map(|file| Some(file.split_once('/')?.0)).collect();
    assert_eq!(folders, BTreeSet::from(WINGS));
    assert_none(sources.imports_of_a_later_wing());
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_none(Sources::of_this_crate().circles());
}

#[test]
fn only_the_registry_imports_a_target() {
    let sources = Sources::of_this_crate();
    assert_none(sources.imports_of_another_target());
    assert_none(sources.uses(|file| !file.starts_with("targets/kubernetes/"), &["kube", "k8s_openapi"]));
}

#[test]
fn the_pure_parts_do_no_io_and_read_no_clock() {
    let is_pure = |file: &str| {
        let is_rendering = file.starts_with("targets/") && (file.contains("/render/") || file.contains("/runner/"));
        is_rendering || WINGS[..3].iter().any(|wing| file.starts_with(wing))
    };
    assert_none(Sources::of_this_crate().uses(is_pure, &[IO, CLOCK].concat()));
}

#[test]
fn the_engine_knows_only_the_clock_the_signals_and_the_program_that_it_is_handed() {
    let sources = Sources::of_this_crate();
    assert_none(sources.uses(|file| file.starts_with("engine/"), CLOCK));
    let own_process = ["signal_hook", "std::env::current_exe", "env::current_exe"];
    assert_none(sources.uses(|file| !file.starts_with("cli/"), &own_process));
}

#[test]
fn only_the_command_prints_asks_or_knows_clap() {
    // `sweep shell` joins a container to this process's streams, and a credential plugin's prompts must reach the user.
    let relays = ["targets/kubernetes/terminal.rs", "targets/kubernetes/connect/kubectl.rs"];
    let may_print = |file: &str| file.starts_with("cli/") || relays.contains(&file);
    assert_none(Sources::of_this_crate().uses(|file| !may_print(file), TERMINAL));
}

#[test]
fn an_import_is_found_however_it_is_spelled() {
    let later = |text| {
        let sources = Sources::new([("model/a/b.rs", text), ("model/mod.rs", ""), ("cli/ui.rs", "")]);
        !sources.imports_of_a_later_wing().is_empty()
    };
    for text in [
        "use crate::cli::ui;",
        "use crate::{model::{a::{b}, c}, cli::{ui::{self, say}}};",
        "use super::super::super::cli::ui::*;",
        "use super::{super::{super::cli::ui as screen}};",
        "mod tests { use super::super::super::super::cli::ui; }",
        "fn f() { format!(\"{}\", crate::cli::ui::width::<u8>()) }",
        "macro_rules! m { () => { $crate::cli::ui::say() } }",
    ] {
        assert!(later(text), "{text}");
    }
    for text in ["// use crate::cli::ui;", "const A: &str = \"crate::cli::ui\";", "use super::super::cli::ui;"] {
        assert!(!later(text), "{text}");
    }
}

#[test]
fn a_circle_is_found_also_through_a_re_export() {
    let circles = |parent, child| Sources::new([("model/mod.rs", parent), ("model/a.rs", child)]).circles().len();
    assert_eq!(circles("mod a; pub use a::A;", "use super::B;"), 2);
    assert_eq!(circles("mod a; fn f() { a::g() }", "fn g() { super::f() }"), 2);
    assert_eq!(circles("mod a;", "use super::B;"), 0);
    assert_eq!(circles("mod a; pub use a::A;", "pub(super) struct A; mod tests { use super::*; }"), 0);
}

#[test]
fn a_sibling_target_and_a_forbidden_name_are_found() {
    let sources = Sources::new([
        ("targets/docker/mod.rs", "use std::{io, fs::{self, File}}; use super::{host::a, vertex::b}; println!();"),
        ("targets/host/mod.rs", ""),
        ("targets/vertex/mod.rs", ""),
    ]);
    assert_eq!(sources.imports_of_another_target(), [("targets/docker/mod.rs", "targets/vertex/mod.rs")]);
    assert_eq!((sources.uses(|_| true, IO).len(), sources.uses(|_| true, TERMINAL).len()), (2, 1));
}
