//! A real podman with a configuration and a store of its own, and the real docker client talking to it.
//! It needs root, podman, runc and a static busybox, which `tests/end-to-end` installs.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Output, Sandbox, eventually};

/// Static busybox, which every engine starts with.
pub const IMAGE: &str = "localhost/busybox:test";

pub struct Engine {
    /// `podman` or `docker`: what a sweep file names as `docker.engine`.
    pub program: &'static str,
    folder: TempDir,
    service: Option<Child>,
}

impl Engine {
    pub fn podman() -> Self {
        // Short, since a socket's path and podman's `runroot` must be.
        let folder = tempfile::Builder::new().prefix("engine").tempdir_in("/tmp").unwrap();
        let root = folder.path().display();
        // crun fails on hybrid cgroups, the default ulimits cannot be set in CI, and there is no systemd.
        let containers = format!(
            "[containers]\nnetns = 'host'\ndefault_ulimits = ['nofile=1024:1024', 'nproc=4096:4096']\n\
             [network]\nnetwork_config_dir = '{root}/networks'\n\
             [engine]\nruntime = 'runc'\ncgroup_manager = 'cgroupfs'\nevents_logger = 'file'\n\
             lock_type = 'file'\ntmp_dir = '{root}/tmp'\n"
        );
        let storage = format!("[storage]\ndriver = 'vfs'\ngraphroot = '{root}/store'\nrunroot = '{root}/run'\n");
        // A pull can reach only a registry that a test starts on 127.0.0.1.
        let registries = "[[registry]]\nlocation = 'localhost'\nblocked = true\n\
             [[registry]]\nlocation = 'docker.io'\nblocked = true\n\
             [[registry]]\nlocation = '127.0.0.1'\ninsecure = true\n";
        for (name, text) in [("containers", &*containers), ("storage", &storage), ("registries", registries)] {
            fs::write(folder.path().join(format!("{name}.conf")), text).unwrap();
        }
        fs::write(folder.path().join("auth.json"), "{}").unwrap();
        let engine = Self { program: "podman", folder, service: None };
        engine.import(IMAGE, &[], &[]);
        engine
    }

    /// The docker client, with podman's service for its daemon.
    pub fn docker() -> Self {
        let mut engine = Self::podman();
        engine.program = "docker";
        engine.start_service();
        engine
    }

    pub fn start_service(&mut self) {
        let mut service = self.command("podman");
        service.args(["system", "service", "--time=0"]).arg(format!("unix://{}", self.path("socket").display()));
        self.service = Some(service.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually("podman's service listens", || UnixStream::connect(self.path("socket")).is_ok());
    }

    /// The containers go on, as they do when docker's daemon restarts with `live-restore`.
    pub fn stop_service(&mut self) {
        if let Some(mut service) = self.service.take() {
            _ = service.kill();
            _ = service.wait();
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What leads both programs here, and never to this machine's own engine.
    pub fn env(&self) -> [(&'static str, PathBuf); 6] {
        [
            ("CONTAINERS_CONF", self.path("containers.conf")),
            ("CONTAINERS_STORAGE_CONF", self.path("storage.conf")),
            ("CONTAINERS_REGISTRIES_CONF", self.path("registries.conf")),
            ("REGISTRY_AUTH_FILE", self.path("auth.json")),
            ("DOCKER_CONFIG", self.path("docker")),
            ("DOCKER_HOST", format!("unix://{}", self.path("socket").display()).into()),
        ]
    }

    /// Makes whatever runs in the sandbox use this engine.
    pub fn serve(&self, sandbox: Sandbox) -> Sandbox {
        self.env().into_iter().fold(sandbox, |sandbox, (name, value)| sandbox.env(name, value))
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.folder.path());
        // conmon leaves a file in its working directory when a container runs out of memory.
        command.envs(self.env()).current_dir(self.folder.path()).stdin(Stdio::null());
        command
    }

    /// Runs podman itself, whichever program `sweep` uses.
    pub fn run(&self, args: &[&str]) -> Output {
        let output = self.command("podman").args(args).output().expect("podman is needed");
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Output { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    /// The names of all containers, running or not.
    #[track_caller]
    pub fn containers(&self) -> Vec<String> {
        self.run(&["ps", "--all", "--format={{.Names}}"]).success().stdout.lines().map(str::to_owned).collect()
    }

    /// Makes an image of busybox, `without` some of its programs, and with `changes` as in a Dockerfile.
    pub fn import(&self, name: &str, without: &[&str], changes: &[&str]) {
        let root = TempDir::new_in(self.folder.path()).unwrap();
        for (folder, mode) in [("", 0o755), ("bin", 0o755), ("tmp", 0o1777)] {
            fs::create_dir_all(root.path().join(folder)).unwrap();
            fs::set_permissions(root.path().join(folder), fs::Permissions::from_mode(mode)).unwrap();
        }
        let path = std::env::var_os("PATH").unwrap();
        let busybox = std::env::split_paths(&path).map(|folder| folder.join("busybox")).find(|file| file.exists());
        fs::copy(busybox.expect("a static busybox is needed"), root.path().join("bin/busybox")).unwrap();
        let programs = String::from_utf8(self.command("busybox").arg("--list").output().unwrap().stdout).unwrap();
        for program in programs.lines().filter(|program| *program != "busybox" && !without.contains(program)) {
            symlink("busybox", root.path().join("bin").join(program)).unwrap();
        }
        let archive = self.path("image.tar");
        let mut builder = tar::Builder::new(fs::File::create(&archive).unwrap());
        builder.follow_symlinks(false);
        builder.append_dir_all(".", root.path()).and_then(|()| builder.finish()).unwrap();
        let changes = ["ENV PATH=/bin"].iter().chain(changes).flat_map(|change| ["--change", change]);
        let args: Vec<&str> = ["import"].into_iter().chain(changes).chain([archive.to_str().unwrap(), name]).collect();
        self.run(&args).success();
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.run(&["rm", "--all", "--force", "--time=0"]);
        self.stop_service();
    }
}
