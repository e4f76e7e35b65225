//! What someone new meets first: help, `doctor` with nothing set up, pipes, and the library.

use std::io::Read;

use sweep_planner::{ErrorKind, Options, Sweep};

use crate::support::{REPOSITORY, Sandbox, assert_contains};

#[test]
fn every_command_has_an_example_that_parses() {
    let sandbox = Sandbox::new();
    let help = sandbox.sweep(&["--help"]).success().stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let commands: Vec<&str> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.len() > 15);
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        let help = sandbox.sweep(&[command, "--help"]).success().stdout;
        let ending = help.split("Examples:\n").nth(1).unwrap_or_default();
        let examples: Vec<&str> = ending.lines().filter(|line| line.starts_with("  sweep ")).collect();
        assert!(!examples.is_empty(), "`{command}` has no example");
        for example in examples {
            let words = shlex::split(example.split(['>', '|']).next().unwrap()).unwrap();
            // clap refuses what is wrong before it comes to `--help`.
            let mut words: Vec<&str> = words[1..].iter().map(String::as_str).take_while(|word| *word != "--").collect();
            assert_eq!(words[0], command);
            words.push("--help");
            sandbox.sweep(&words).success();
        }
    }
}

#[test]
fn doctor_says_what_is_missing_where_nothing_is_set_up() {
    let sandbox = Sandbox::new();
    let report = sandbox.sweep(&["doctor"]).exits(1).says("found 1 problem").stdout;
    assert_contains(&report, "there is no kubeconfig");
    assert_contains(&report, "--target local");
    assert_contains(&sandbox.sweep(&["doctor", "--target", "local"]).success().stdout, "passes the checks");
}

#[test]
fn a_reader_that_leaves_is_no_error() {
    let sandbox = Sandbox::with("command = 'x'\nimage = 'i'\ngrid.n = 'range(900)'");
    for args in [&["plan", "sweep.toml", "-o", "json"][..], &["apply", "sweep.toml", "--dry-run"]] {
        let mut child = sandbox.spawn(args);
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        assert_eq!(sandbox.finish(child).success().stderr, "");
    }
}

#[test]
fn colour_is_for_terminals_and_yields_to_no_color() {
    let is_coloured = |sandbox: Sandbox| sandbox.refusal(&[]).contains('\u{1b}');
    let forced = || Sandbox::with("comand = 'x'").env("CLICOLOR_FORCE", "1");
    assert!(is_coloured(forced()));
    assert!(!is_coloured(forced().env("NO_COLOR", "1")) && !is_coloured(Sandbox::with("comand = 'x'")));
}

#[test]
fn the_library_plans_and_renders_as_the_command_does() {
    let (file, sandbox) = (format!("{REPOSITORY}/sweeps/lr.toml"), Sandbox::new());
    let plan = Sweep::load(&file, &Options::default().set("grid.seed=[5]")).unwrap().plan("x").unwrap();
    let expected = sandbox.sweep(&["plan", &file, "--set", "grid.seed=[5]", "-o", "json"]).success().json();
    assert_eq!(plan.runs().len(), 4);
    for (run, expected) in plan.runs().zip(expected["runs"].as_array().unwrap()) {
        let config: serde_json::Value = serde_json::from_str(&run.config_json).unwrap();
        let fields = ["index", "id", "name", "config", "argv", "container"].map(|field| &expected[field]);
        assert_eq!(
            serde_json::json!([run.index, run.id, run.name, config, run.argv, run.container]),
            serde_json::json!(fields)
        );
    }
    assert_contains(&plan.render().unwrap(), "name: lr-x-0");

    let error = Sweep::load(&file, &Options::default().set("imge=x")).err().unwrap().to_string();
    assert!(error.contains("did you mean `image`") && !error.contains('\u{1b}'), "{error}");
}

#[test]
fn the_librarys_errors_have_kinds() {
    let kind = |file: &str, set: &str, launch_id: &str| {
        let sweep = Sweep::load(format!("{REPOSITORY}/sweeps/{file}"), &Options::default().set(set));
        sweep.and_then(|sweep| sweep.plan(launch_id)).err().map(|error| error.kind())
    };
    assert_eq!(kind("lr.toml", "name=a", "x"), None);
    assert_eq!(kind("absent.toml", "name=a", "x"), Some(ErrorKind::NotFound));
    assert_eq!(kind("lr.toml", "imge=a", "x"), Some(ErrorKind::InvalidSweep));
    assert_eq!(kind("lr.toml", "nodes=2", "x"), Some(ErrorKind::InvalidSweep));
    assert_eq!(kind("lr.toml", "name=a", "no id"), Some(ErrorKind::Usage));
}
