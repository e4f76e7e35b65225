//! Which files a snapshot takes.

use std::os::unix::fs::symlink;

use base64::Engine;

use crate::pty::Pty;
use crate::support::{Sandbox, assert_contains};

fn project(code: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!("command = ['true']\nimage = 'x'\n[code]\nfrom = 'snapshot'\n{code}"));
    for file in ["train.py", "lib/model.py", "lib/data/big.txt", ".hidden", "out/log.py"] {
        sandbox.write(file, file);
    }
    sandbox.write(".gitignore", "out/");
    sandbox
}

fn archive(sandbox: &Sandbox) -> Vec<u8> {
    let objects = sandbox.sweep(&["apply", "sweep.toml", "--dry-run", "-o", "json"]).success().json();
    let pieces =
        objects["items"].as_array().unwrap().iter().filter_map(|item| item["binaryData"]["code.tar.gz"].as_str());
    pieces.flat_map(|piece| base64::prelude::BASE64_STANDARD.decode(piece).unwrap()).collect()
}

fn files(sandbox: &Sandbox) -> Vec<String> {
    sandbox.write("../code.tar.gz", archive(sandbox));
    let listed = sandbox.finish(sandbox.program("tar").args(["-tzf", "../code.tar.gz"]).spawn().unwrap());
    listed.success().stdout.lines().map(str::to_owned).collect()
}

#[test]
fn a_report_is_no_code_and_makes_no_run_stale() {
    let sandbox = project("");
    sandbox.write("index.html", "<!doctype html>");
    sandbox.sweep(&["apply", "sweep.toml", "--target", "local", "--wait"]).success();
    sandbox.sweep(&["report", "last"]).success();
    assert_eq!(files(&sandbox).iter().filter(|file| file.ends_with(".html")).collect::<Vec<_>>(), ["index.html"]);
    assert_eq!(sandbox.plan(&["--target", "local"])["runs"][0]["standing"], "done");
}

#[test]
fn globs_choose_files_beneath_the_root() {
    assert_eq!(
        files(&project("")),
        [".gitignore", ".hidden", "lib/data/big.txt", "lib/model.py", "sweep.toml", "train.py"]
    );
    assert_eq!(files(&project("include = ['*.py']")), ["train.py"]);
    assert_eq!(files(&project("include = ['**/*.py']")), ["lib/model.py", "train.py"]);
    assert_eq!(files(&project("include = ['lib']\nexclude = ['lib/data']")), ["lib/model.py"]);
    assert_eq!(files(&project("root = 'lib'\ninclude = ['*.py']")), ["model.py"]);
}

#[test]
fn credentials_and_what_lies_outside_the_root_stay_at_home() {
    let sandbox = project("root = 'lib'");
    for secret in ["lib/.env", "lib/.ssh/config", "lib/server.pem", "lib/.git/config"] {
        sandbox.write(secret, "secret");
    }
    symlink("../train.py", sandbox.path("lib/outside")).unwrap();
    symlink(".env", sandbox.path("lib/disguised")).unwrap();
    symlink("model.py", sandbox.path("lib/inside")).unwrap();
    assert_eq!(files(&sandbox), ["data/big.txt", "inside", "model.py"]);
    sandbox
        .sweep(&["plan"])
        .success()
        .says(".env: it looks like a credential")
        .says("outside: it links to nothing beneath the root");
}

#[test]
fn the_same_files_give_the_same_archive() {
    let (one, other) = (project(""), project(""));
    std::fs::File::open(other.path("train.py")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(archive(&one), archive(&other));
}

#[test]
fn a_snapshot_that_cannot_work_is_refused_at_plan() {
    assert_contains(&project("include = ['trian.py']").refusal(&[]), "sweep.toml:5");
    assert_contains(&project("include = ['../*']").refusal(&[]), "cannot leave the project root");
    assert_contains(&project("root = 'nowhere'").refusal(&[]), "is not a folder");
    assert_contains(&project("root_name = 'nowhere'").refusal(&[]), "is called `nowhere`");
    assert_contains(&project("workdir = 'nowhere'").refusal(&[]), "there is no folder `nowhere`");
    assert_contains(&project("workdir = '../home'").refusal(&[]), "must lie beneath the project root");
    let lacking = project("include = 'lib'").refusal(&["--set", "command=['python3', './train.py']"]);
    assert_contains(&lacking, "the snapshot lacks `train.py`");
    assert_contains(&project("").refusal(&["--set", "command=./trian"]), "the snapshot lacks `trian`");
}

#[test]
fn a_large_snapshot_names_its_largest_files() {
    let mut random = fastrand::Rng::with_seed(0);
    let sandbox = project("");
    sandbox.write("weights.bin", (0..1_100_000).map(|_| random.u8(..)).collect::<Vec<u8>>());
    sandbox.sweep(&["plan"]).success().says("keeps until `sweep delete`").says("weights.bin has 1,100,000 bytes");
    assert!(files(&sandbox).contains(&"weights.bin".to_owned()));
    let on_a_terminal = Pty::start(&sandbox, &["apply", "sweep.toml", "--dry-run"]).expect("cannot ask what is done");
    assert!(on_a_terminal.contains("a file or a pipe gets them all") && on_a_terminal.len() < 200_000);
    assert_contains(&sandbox.refusal(&["--target", "vertex"]), "up to 90,000 bytes travel with a launch");
    assert_eq!(
        sandbox.sweep(&["plan", "sweep.toml", "--set", "code.cache.url=http://cache.invalid"]).success().stderr,
        ""
    );
    std::fs::File::create(sandbox.path("data.bin")).unwrap().set_len(300_000_000).unwrap();
    assert_contains(&sandbox.refusal(&[]), "data.bin has 300,000,000 bytes");
}

#[test]
fn the_root_can_be_the_nearest_folder_of_a_name() {
    let sandbox = project("root_name = 'lib'\ninclude = '*.py'");
    sandbox.write("lib/data/sweep.toml", sandbox.read("sweep.toml"));
    let dry_run = |file| {
        sandbox.sweep(&["apply", file, "--dry-run", "-o", "json"]).success().json()["items"][0]["binaryData"].clone()
    };
    let by_name = dry_run("lib/data/sweep.toml");
    sandbox.write("sweep.toml", sandbox.read("sweep.toml").replace("root_name", "root"));
    assert!(by_name.is_object() && by_name == dry_run("sweep.toml"));
}

#[test]
fn local_runs_start_in_the_workdir_and_a_longer_grid_leaves_them_done() {
    let file =
        "command = ['sh', '-c', 'cat here']\ntarget = 'local'\ncode = { from = 'snapshot', workdir = './a b/' }\n";
    let sandbox = Sandbox::with(&format!("{file}grid.i = [0]"));
    sandbox.write("a b/here", "").sweep(&["apply", "--wait"]).success();
    sandbox.write("sweep.toml", format!("{file}grid.i = [0, 1]"));
    assert_eq!(sandbox.plan(&[])["runs"][0]["standing"], "done");
    assert_eq!(sandbox.plan(&["--set", "code.workdir=."])["runs"][0]["standing"], "stale");
}

#[test]
fn ignore_files_count_up_to_the_repository_and_no_further() {
    let sandbox = project("root = 'lib'");
    sandbox.write("../.gitignore", "*").write(".gitignore", "*.txt");
    assert_eq!(files(&sandbox), ["data/big.txt", "model.py"]);
    sandbox.write(".git/HEAD", "");
    assert_eq!(files(&sandbox), ["model.py"]);
}

#[test]
fn a_sweep_file_cannot_take_a_snapshot_of_the_users_settings() {
    for root in ["../home", "../home/.kube", "../home/.config/gh", "..", "/etc", "/dev"] {
        let sandbox = project(&format!("root = '{root}'"));
        sandbox.write("../home/.kube/config", "token").write("../home/.config/gh/hosts.yml", "token");
        assert_contains(&sandbox.refusal(&[]), "no place to take a snapshot of");
    }
}

#[test]
fn what_runs_write_is_no_part_of_the_code() {
    let sandbox = Sandbox::with("command = ['true']\ntarget = 'local'\noutput = './results/'\ncode.from = 'snapshot'");
    sandbox.sweep(&["apply", "--wait"]).success();
    assert_eq!(sandbox.plan(&[])["runs"][0]["standing"], "done");
}

#[test]
fn ignore_files_are_read_as_git_reads_them() {
    let sandbox = project("exclude = '**/.gitignore'");
    sandbox.write(".gitignore", b"\xef\xbb\xbf.hidden\r\n# donn\xe9es\r\ndata/\r\nout/\r\n{train,x}.py\r\n*.log\r\n");
    for file in ["lib/data/loader.py", "mine", "a.log", "module/b.log", "sub/kept.log"] {
        sandbox.write(file, "");
    }
    sandbox.write("sub/.gitignore", "!kept.log");
    sandbox.shell("git init -q; git add -f lib/data/loader.py; git init -q module");
    sandbox.write(".git/info/exclude", "mine");
    symlink("/dev/zero", sandbox.path("lib/.gitignore")).unwrap();
    assert_eq!(
        files(&sandbox),
        ["lib/data/loader.py", "lib/model.py", "module/b.log", "sub/kept.log", "sweep.toml", "train.py"]
    );
}

#[test]
fn the_files_that_hold_secrets_are_no_part_of_a_snapshot() {
    let sandbox = project("include = 'keys'\n[secrets]\nA.file = 'keys/../keys/hf.txt'\nB.netrc = 'h'");
    sandbox.write("keys/hf.txt", "secret").write("keys/logins", "secret").write("keys/README", "");
    symlink("hf.txt", sandbox.path("keys/disguised")).unwrap();
    assert_eq!(files(&sandbox.env("NETRC", "keys/logins")), ["keys/README"]);
}

#[test]
fn the_ignore_file_that_the_repositorys_config_names_counts() {
    let sandbox = project("include = 'lib'");
    sandbox.write("../home/mine", "*.txt").shell("git init -q; git config core.excludesFile '~/mine'");
    assert_eq!(files(&sandbox), ["lib/model.py"]);
}

#[test]
fn the_credentials_for_docker_are_no_part_of_a_snapshot() {
    let sandbox = project("include = 'lib'");
    let key = format!("docker.credentials = {:?}\n", sandbox.path("lib/data/big.txt"));
    sandbox.write("sweep.toml", key + &sandbox.read("sweep.toml"));
    assert_eq!(files(&sandbox), ["lib/model.py"]);
}

#[test]
fn a_secret_is_not_handed_to_a_build() {
    let with = |file: &str, rules: &str| {
        let sandbox = Sandbox::with("command = 'true'\nimage = 'x'\nsecrets.A.file = 'keys/hf'\n[build]");
        sandbox.write("Dockerfile", "").write("keys/hf", "secret").write(".dockerignore", "keys").write(file, rules);
        sandbox
    };
    for rules in ["keys/hf", "/keys/", "./keys//hf \r\n", "**/hf", "*\n!src", "\u{feff}# mine\nk[a-z]ys"] {
        assert_eq!(with(".dockerignore", rules).sweep(&["plan", "sweep.toml"]).success().stderr, "", "{rules:?}");
    }
    for rules in ["", "hf", "{keys,data}", "keys\n! keys/h*", "keys\n!**hf", "\u{feff}keys", "[!a]eys", " /keys"] {
        assert_contains(&with(".dockerignore", rules).refusal(&[]), "may end up in the image: `keys/hf`");
    }
    for preferred in [".containerignore", "Dockerfile.dockerignore"] {
        assert_contains(&with(preferred, "").refusal(&[]), &format!("last line of [sandbox]/project/{preferred}"));
    }
    let exposed = with(".dockerignore", "");
    let results = exposed.sweep(&["results", "sweep.toml"]);
    assert!(!results.stderr.contains("may end up in the image"), "{}", results.stderr);
    results.success();
    exposed.sweep(&["plan", "sweep.toml", "--set", "build.script=make"]).success().says("may end up in the image");
    exposed.write("image/Dockerfile", "").sweep(&["plan", "sweep.toml", "--set", "build.context=image"]).success();
}

#[test]
fn a_repository_of_dotfiles_does_not_make_the_home_the_root() {
    let sandbox = project("");
    sandbox.write("../home/.git/HEAD", "").write("../home/mine/sweep.toml", sandbox.read("sweep.toml"));
    sandbox.sweep(&["plan", "../home/mine/sweep.toml"]).exits(1).says("no place to take a snapshot of");
    sandbox.sweep(&["plan", "../home/mine/sweep.toml", "--set", "code.root=../home/mine"]).success();
}

#[test]
fn an_absolute_path_to_the_images_copy_is_warned_of() {
    let plan = |command: &str| project("").sweep(&["plan", "sweep.toml", "--set", command]).success();
    plan("command=['python3', '/app/lib/model.py']").says("the container's file, not the project's `lib/model.py`");
    assert_eq!(plan("command=['python3', '/opt/other.py']").stderr, "");
}
