//! `[build]`: how `image` is made before a launch.

use indexmap::IndexMap;

use super::code::PathInProject;
use super::names::Image;
use super::read::{At, Many, Named, section};
use super::scalars::Text;
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::run::Git;
use crate::model::value::text::slug;

const MAX_TAG: usize = 128;

section! {
    /// Builds and pushes `image` before the launch.
    pub struct BuildTable {
        /// The folder to build, relative to the project root. Default: the root.
        context: PathInProject,
        /// Relative to the project root. Default: the context's Dockerfile or Containerfile.
        dockerfile: At<PathInProject>,
        /// Values for its ARG lines. They are stored with the launch, so none may be a secret.
        args: At<Named<Text>>,
        /// The stage to build. Default: the last.
        stage: At<Text>,
        /// The containers' platform, such as linux/amd64. Default: this machine's.
        platform: At<Text>,
        /// Shell lines that build and push $SWEEP_IMAGE, in place of the engine.
        script: Many<Text>,
        /// Default: true, except for the docker target.
        push: bool,
        /// The program that builds. Default: `docker.engine`, else docker, else podman.
        engine: Text,
    }
}

#[derive(Clone, Debug)]
pub struct Build {
    pub span: Span,
    /// The top level's `image`, with its tag.
    pub image: String,
    pub context: String,
    pub dockerfile: Option<At<String>>,
    pub args: IndexMap<String, String>,
    pub stage: Option<String>,
    pub platform: Option<String>,
    pub script: Option<String>,
    pub push: Option<bool>,
    pub engine: Option<String>,
}

impl Build {
    /// Gives `image` its default tag. Returns `None` if there is nothing to build.
    pub(super) fn new(
        table: At<BuildTable>,
        image: Option<&mut Image>,
        git: Option<&Git>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        let At { value: table, key: span, .. } = table;
        let Some(Image(image)) = image else {
            let error = Diagnostic::error("[build] needs an `image` to name what it builds").at(&span);
            diagnostics
                .push(error.hint("add image = \"registry.example.com/me/train\" above the first [table] header"));
            return None;
        };
        if image.contains('@') {
            diagnostics.push(Diagnostic::notice("`image` has a digest, so nothing is built").at(&span));
            return None;
        }
        if repository(image) == image {
            *image = format!("{image}:{}", default_tag(git));
        }
        let script = table.script.map(|lines| lines.0.into_iter().map(|line| line.0).collect::<Vec<_>>().join("\n"));
        let for_engine = [
            table.dockerfile.as_ref().map(|setting| &setting.key),
            table.args.as_ref().map(|setting| &setting.key),
            table.stage.as_ref().map(|setting| &setting.key),
            table.platform.as_ref().map(|setting| &setting.key),
        ];
        if let Some(key) = for_engine.into_iter().flatten().next().filter(|_| script.is_some()) {
            let error = Diagnostic::error("`build.script` does the building, so this would have no effect").at(key);
            diagnostics.push(error.hint("say it in the script"));
        }
        let args = Named::or_none(table.args.map(|args| args.value));
        Some(Self {
            span,
            image: image.clone(),
            context: table.context.map(|context| context.0).unwrap_or_default(),
            dockerfile: table.dockerfile.map(|file| file.map(|file| file.0)),
            args: args.into_iter().map(|(name, value)| (name, value.0)).collect(),
            stage: table.stage.map(|stage| stage.value.0),
            platform: table.platform.map(|platform| platform.value.0),
            script,
            push: table.push,
            engine: table.engine.map(|engine| engine.0),
        })
    }

    /// Returns the image's name without its tag.
    pub fn repository(&self) -> &str {
        repository(&self.image)
    }
}

/// Strips the tag. A colon before a slash is a registry's port.
fn repository(image: &str) -> &str {
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(repository, _)| repository)
}

fn default_tag(git: Option<&Git>) -> String {
    let Some(git) = git else { return "latest".to_owned() };
    let mut tag =
        git.named_branch().map(slug).filter(|tag| !tag.is_empty()).unwrap_or_else(|| git.short_commit().into());
    tag.truncate(MAX_TAG);
    tag
}
