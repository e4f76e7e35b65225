//! Builds and pushes the image, and finds the name under which it can never change.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::build_inputs::{context, dockerfile};
use crate::model::error::{Diagnostic, Result};
use crate::model::run::Built;
use crate::planner::spec::Build;
use crate::targets::host::container_engine::find_container_engine;

/// Takes each line that the build prints.
type OnOutput<'a> = dyn Fn(&[u8]) + 'a;

pub struct Builder {
    build: Build,
    context: PathBuf,
    /// `None` if a script builds.
    dockerfile: Option<PathBuf>,
    /// The engine's program. Not finding one is an error only once it is needed, since a script may do without.
    engine: Result<String, Diagnostic>,
    pub pushes: bool,
}

impl Builder {
    /// Prepares the build, and runs nothing yet.
    pub fn new(build: &Build, root: &Path, engine: Option<&str>, pushes: bool) -> Result<Self, Diagnostic> {
        let engine = find_container_engine(build.engine.as_deref().or(engine));
        let dockerfile = match (&build.script, &engine) {
            (Some(_), _) => None,
            (None, Ok(_)) => Some(dockerfile(root, build)?),
            (None, Err(error)) => return Err(error.clone()),
        };
        Ok(Self { build: build.clone(), context: context(root, build)?, dockerfile, engine, pushes })
    }

    /// Says what `run` will do.
    pub fn describe(&self) -> String {
        let (image, pushed) = (&self.build.image, if self.pushes { " and pushed" } else { "" });
        let by = match &self.engine {
            Ok(engine) if self.build.script.is_none() => engine,
            _ => "this script",
        };
        format!("{image} is built{pushed} on this machine, in {}, by {by}", self.context.display())
    }

    /// Returns the lines that the sweep file has `run` execute.
    pub fn script(&self) -> Vec<String> {
        self.build.script.iter().flat_map(|script| script.lines()).map(str::to_owned).collect()
    }

    pub fn run(&self, on_output: &OnOutput<'_>) -> Result<Built, Diagnostic> {
        let digest_file = tempfile::NamedTempFile::new()
            .map_err(|error| Diagnostic::error(format!("cannot make a temporary file: {error}")))?;
        let (build, digest_file) = (&self.build, digest_file.path());
        let written = || find_digest(&std::fs::read_to_string(digest_file).unwrap_or_default());
        let digest = if let Some(dockerfile) = &self.dockerfile {
            self.build_with_engine(dockerfile, on_output)?;
            if self.pushes {
                let announced = self.push(digest_file, on_output)?;
                written().or(announced)
            } else {
                None
            }
        } else {
            let mut script = Command::new("sh");
            script
                .arg("-ec")
                .args(&build.script)
                .env("SWEEP_IMAGE", &build.image)
                .env("SWEEP_DIGEST_FILE", digest_file);
            self.show("`build.script`", script.env("SWEEP_PUSH", if self.pushes { "1" } else { "" }), on_output)?;
            match written() {
                None if self.pushes => self.pushed_by_script(on_output)?,
                written => written,
            }
        };
        let pinned = match self.pushes {
            true => digest.map(|digest| format!("{}@{digest}", build.repository())),
            false => self.inspect("{{.Id}}").map(|id| format!("sha256:{}", id.trim_start_matches("sha256:"))),
        };
        let pinned = pinned.ok_or_else(|| {
            Diagnostic::error(format!("cannot tell which image {} now is", build.image)).at(&build.span).hint(
                match build.script {
                    Some(_) if self.pushes => {
                        "have the script push $SWEEP_IMAGE, and write its digest to $SWEEP_DIGEST_FILE"
                    }
                    Some(_) => "have the script leave $SWEEP_IMAGE in the engine",
                    None => "build it in `build.script`, or by hand and add --no-build",
                },
            )
        })?;
        Ok(Built { name: build.image.clone(), pinned })
    }

    fn engine(&self) -> Result<Command, Diagnostic> {
        self.engine.clone().map(Command::new)
    }

    fn build_with_engine(&self, dockerfile: &Path, on_output: &OnOutput<'_>) -> Result<(), Diagnostic> {
        let (build, mut engine) = (&self.build, self.engine()?);
        // Without `--load`, a builder other than docker's default would keep the image to itself, and an older image of
        // that name would be pushed.
        let load = (!self.is_podman() && self.ask(&["buildx", "version"]).is_some()).then_some("--load");
        engine.arg("build").args(load).arg(format!("--tag={}", build.image)).arg("--file").arg(dockerfile);
        engine.args(build.args.iter().map(|(name, value)| format!("--build-arg={name}={value}")));
        engine.args(build.stage.iter().map(|stage| format!("--target={stage}")));
        engine.args(build.platform.iter().map(|platform| format!("--platform={platform}")));
        self.show("the build", engine.arg("."), on_output).map(drop)
    }

    /// Returns the digest, if the engine says it. podman writes it to the file instead.
    fn push(&self, digest_file: &Path, on_output: &OnOutput<'_>) -> Result<Option<String>, Diagnostic> {
        let mut engine = self.engine()?;
        engine.arg("push");
        if self.is_podman() {
            engine.arg("--digestfile").arg(digest_file);
        }
        self.show("the push", engine.arg("--").arg(&self.build.image), on_output)
            .map_err(|error| error.hint("check that you are logged in to the registry that `image` names"))
    }

    /// Returns the registry's digest, if what it has is what the engine has. Either alone may be an older image.
    fn pushed_by_script(&self, on_output: &OnOutput<'_>) -> Result<Option<String>, Diagnostic> {
        let Some(built) = self.inspect("{{.Id}}") else { return Ok(None) };
        let said = self.show(
            "looking for the pushed image",
            self.engine()?.args(["pull", "--", &self.build.image]),
            on_output,
        )?;
        let listed = || {
            let names = self.inspect("{{range .RepoDigests}}{{println .}}{{end}}")?;
            let prefix = format!("{}@", self.build.repository());
            // An image has a digest from before it was compressed too, which the registry does not know.
            let mut names = names.lines().filter(|name| name.contains(&prefix));
            names.find(|name| self.ask(&["pull", "--", name]).is_some()).and_then(find_digest)
        };
        if self.inspect("{{.Id}}") != Some(built) {
            return Ok(None);
        }
        Ok(said.or_else(listed))
    }

    /// Asks the engine, since `docker` may be a link to podman.
    fn is_podman(&self) -> bool {
        self.ask(&["--version"]).is_some_and(|version| version.starts_with("podman"))
    }

    fn inspect(&self, format: &str) -> Option<String> {
        self.ask(&["image", "inspect", "--format", format, "--", &self.build.image])
    }

    fn ask(&self, args: &[&str]) -> Option<String> {
        let output = self.engine().ok()?.args(args).current_dir(&self.context).stdin(Stdio::null()).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// Runs the command, and returns the last digest that it announced. Its stderr is this process's.
    fn show(&self, what: &str, command: &mut Command, on_output: &OnOutput<'_>) -> Result<Option<String>, Diagnostic> {
        let program = command.get_program().display().to_string();
        // Its arguments are not logged, since build arguments may hold a token.
        tracing::debug!(program, what, "starting a step of the build");
        let failed =
            |error: io::Error| Diagnostic::error(format!("cannot run {program}: {error}")).at(&self.build.span);
        let child = command.current_dir(&self.context).stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
        let (mut child, mut digest) = (child.map_err(failed)?, None);
        for line in
            child.stdout.take().into_iter().flat_map(|stdout| BufReader::new(stdout).split(b'\n')).map_while(Result::ok)
        {
            on_output(&line);
            let line = String::from_utf8_lossy(&line).to_lowercase();
            digest = line.split_once("digest: ").and_then(|(_, rest)| find_digest(rest)).or(digest);
        }
        match child.wait().map_err(failed)? {
            status if status.success() => Ok(digest),
            status => Err(Diagnostic::error(format!("{what} failed ({status}), so nothing was launched"))
                .hint("--no-build launches the image as it is")),
        }
    }
}

pub(super) fn find_digest(text: &str) -> Option<String> {
    let digits = text.split_once("sha256:")?.1.get(..64)?;
    digits.bytes().all(|digit| digit.is_ascii_hexdigit()).then(|| format!("sha256:{digits}"))
}
