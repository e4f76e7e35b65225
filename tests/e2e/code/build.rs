//! `[build]`, with real podman, the real docker client and a real registry.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::cluster::{Cluster, SUSPENDED};
use crate::engine::{Engine, IMAGE};
use crate::support::{Output, Sandbox, assert_contains, eventually};

struct Registry {
    child: Child,
    host: String,
}

impl Registry {
    fn start(sandbox: &Sandbox) -> Self {
        let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let store = json!({ "filesystem": { "rootdirectory": sandbox.path("../registry") } });
        sandbox.write(
            "../registry.yml",
            json!({ "version": "0.1", "storage": store, "http": { "addr": host } }).to_string(),
        );
        let mut server = sandbox.program("docker-registry");
        let child =
            server.args(["serve", "../registry.yml"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the registry listens", || TcpStream::connect(&host).is_ok());
        Self { child, host }
    }

    /// The image `train` by the digest that the registry has for this tag.
    fn pinned(&self, sandbox: &Sandbox, tag: &str) -> String {
        let digest = sandbox
            .read(&format!("../registry/docker/registry/v2/repositories/train/_manifests/tags/{tag}/current/link"));
        format!("{}/train@{digest}", self.host)
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        _ = (self.child.kill(), self.child.wait());
    }
}

fn write_project(sandbox: &Sandbox) {
    sandbox.write("Dockerfile", format!("FROM {IMAGE}\nARG WHO\nENV WHO=$WHO\nCOPY run.sh /\n"));
    sandbox.write("run.sh", "echo first $WHO; [ -z \"$FAIL\" ]");
    sandbox.shell("git init -qb 'user/Fix_#3'; git add .; git commit -qm a");
}

struct Trial {
    registry: Registry,
    cluster: Cluster,
    engine: Engine,
}

impl Trial {
    /// The node cannot pull, so the Jobs are only looked at.
    fn new(engine: Engine, build: &str) -> Self {
        let cluster =
            Cluster::with(&format!("{SUSPENDED}command = ['true']\n[build]\nengine = '{}'\n{build}", engine.program));
        write_project(&cluster);
        Self { registry: Registry::start(&cluster), cluster, engine }
    }

    fn apply(&self, args: &[&str]) -> Output {
        let mut sweep = self.cluster.program(env!("CARGO_BIN_EXE_sweep"));
        sweep.args(["apply", "sweep.toml", "--set", &format!("image={}/train", self.registry.host)]).args(args);
        self.cluster.finish(sweep.envs(self.engine.env()).env("DOCKER_BUILDKIT", "0").spawn().unwrap())
    }

    fn images(&self) -> Vec<Value> {
        self.cluster
            .get("jobs")
            .iter()
            .map(|job| job["spec"]["template"]["spec"]["containers"][0]["image"].clone())
            .collect()
    }

    fn pushed(&self) -> String {
        self.registry.pinned(&self.cluster, "user-fix-3")
    }
}

#[test]
#[ignore = "needs a cluster, podman and a registry"]
fn the_launch_pins_what_was_pushed_under_the_branchs_name() {
    for engine in [Engine::podman(), Engine::docker()] {
        let trial = Trial::new(engine, "args.WHO = '{{ user }}'");
        trial.apply(&["--dry-run=server"]).success().says("train:user-fix-3 is built and pushed");
        assert!(!trial.engine.run(&["images"]).success().stdout.contains("train"));
        assert_eq!(trial.apply(&["--launch-id", "x"]).success().stdout, "x\n");
        assert_eq!(trial.images(), [trial.pushed()]);
        assert_eq!(trial.cluster.status("x")["code"]["built_image"], trial.pushed());
    }
}

#[test]
#[ignore = "needs a cluster, podman and a registry"]
fn a_launch_that_was_cut_short_is_completed_with_the_image_that_it_has() {
    let trial = Trial::new(Engine::podman(), "");
    let flags = ["--launch-id", "x", "--set", "grid.i=[0, 1]"];
    trial.apply(&flags).success();
    trial.cluster.kubectl(&["delete", "job", "sweep-x-1"]).success();
    std::fs::remove_dir_all(trial.cluster.path("../state")).unwrap();
    assert!(!trial.apply(&flags).success().stderr.contains("is built"));
    assert_eq!(trial.images(), [trial.pushed(), trial.pushed()]);
}

#[test]
#[ignore = "needs a cluster, podman and a registry"]
fn a_failed_build_launches_nothing_and_no_build_skips_it() {
    let trial = Trial::new(Engine::podman(), "");
    trial.cluster.write("Dockerfile", format!("FROM {IMAGE}\nCOPY nothing /\n"));
    trial.apply(&[]).exits(1).says("the build failed");
    trial.cluster.assert_nothing_is_left();
    let tagged = format!("image='{}/train:{{{{ launch.id }}}}'", trial.registry.host);
    trial.apply(&["--dry-run=server", "--launch-id", "x", "--set", &tagged]).success().says("train:x is built");
    trial.apply(&["--no-build"]).success();
    assert_eq!(trial.images(), [format!("{}/train:user-fix-3", trial.registry.host)]);
}

#[test]
#[ignore = "needs a cluster, podman and a registry"]
fn a_script_builds_and_only_what_it_has_pushed_is_pinned() {
    let trial = Trial::new(Engine::podman(), "script = ['podman build -t $SWEEP_IMAGE .', '. ../push.sh']");
    for (version, push) in
        ["podman push --digestfile $SWEEP_DIGEST_FILE $SWEEP_IMAGE", "podman push $SWEEP_IMAGE"].iter().enumerate()
    {
        trial.cluster.write("../push.sh", push).write("run.sh", version.to_string());
        trial.apply(&["--launch-id", "x"]).success().says("    podman build -t $SWEEP_IMAGE .");
        assert_eq!(trial.images(), [trial.pushed()]);
        trial.cluster.sweep(&["delete", "x"]).success();
    }
    trial.cluster.write("../push.sh", "").write("run.sh", "never pushed");
    trial.apply(&[]).exits(1).says("cannot tell which image");
    trial.cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs podman"]
fn the_docker_target_runs_the_build_unpushed_and_a_retry_keeps_it() {
    let engine = Engine::podman();
    let sandbox = engine.serve(Sandbox::with(
        "target = 'docker'\ndocker.engine = 'podman'\nimage = 'localhost/train'\ncommand = ['sh', '/run.sh']\nargs = 'none'\n\
         build.args.WHO = '{{ user }}'",
    ));
    write_project(&sandbox);
    let printed = |id: &str| sandbox.sweep(&["logs", id, "0"]).success().stdout;
    sandbox.sweep(&["apply", "--wait", "--launch-id", "x", "--set", "env.FAIL=yes"]).exits(3);
    // Another build moves the tag.
    sandbox
        .write("run.sh", "echo second")
        .sweep(&["apply", "--wait", "--launch-id", "y", "--set", "name=other"])
        .success();
    assert_eq!(printed("y"), "second\n");
    sandbox.sweep(&["retry", "x", "--wait", "--set", "env.FAIL=''"]).success();
    assert_contains(&printed("x"), "first ada");

    let standing = || sandbox.plan(&["--set", "name=other"])["runs"][0]["standing"].clone();
    sandbox.write("sweep.toml", sandbox.read("sweep.toml") + "\n# a remark");
    assert_eq!(standing(), "done");
    sandbox.write("run.sh", "echo third");
    assert_eq!(standing(), "stale");
}
