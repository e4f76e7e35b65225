//! `[jobset]`.

use super::command::Env;
use super::names::{Image, LabelValue, Labels};
use super::read::{At, Reader, Setting, choice, schema, section};
use super::scalars::Text;
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::Table;
use crate::planner::document::Node;
use crate::planner::expr::Template;

section! {
    /// What only the jobset target has.
    pub struct Jobset {
        /// The GKE cluster. With `project` and `location`, it names the kubeconfig context that gcloud makes.
        cluster: At<LabelValue>,
        /// The Google Cloud project.
        project: Text,
        /// The cluster's zone or region.
        location: LabelValue,
        /// How a run's nodes are kept close together. Default: "none", but for h100-mega-80gb-8 "kueue" if there is a
        /// queue and else "gate".
        topology: Topology,
        /// A gs:// folder, beneath which each run gets its own as SWEEP_OUTPUT_PATH.
        output_path: At<Bucket>,
        /// The name of a Vertex TensorBoard instance in `project`.
        tensorboard: At<LabelValue>,
        /// Default: the region of `location`.
        tensorboard_region: LabelValue,
        pathways: At<Pathways>,
        /// Merged into each JobSet; list items that have a name merge by name.
        patch: At<Table>,
    }
}

section! {
    /// Runs the command once, on a CPU node, from where it drives the TPUs through Pathways.
    pub struct Pathways {
        /// A gs:// folder for the servers' own files.
        scratch: Bucket,
        /// Labels of the node that the command runs on. Default: the node pool cpu-np.
        head_selector: Labels,
        server_image: Image,
        proxy_image: Image,
    }
}

choice! {
    pub enum Topology {
        Kueue = "kueue",
        Gate = "gate",
        None = "none",
    }
}

/// A folder in Cloud Storage, without a slash at its end.
#[derive(Clone, Debug)]
pub struct Bucket(pub String);

schema!(Bucket, { "type": "string" });

impl Setting for Bucket {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let text = Text::read(node, reader)?.0.trim_end_matches('/').to_owned();
        match text.starts_with("gs://") && !text.contains(['{', '}', '$']) && !text.contains(char::is_whitespace) {
            true => Ok(Self(text)),
            false => Err(Diagnostic::error("this is not a folder in Cloud Storage")
                .at(&node.span)
                .hint("write \"gs://BUCKET/FOLDER\", with no spaces, braces or $")),
        }
    }
}

impl Jobset {
    pub(super) fn check(&self, diagnostics: &mut Diagnostics) {
        let mut require = |is_given: bool, span: Option<&Span>, message: &str, hint: &str| {
            if !is_given && span.is_some() {
                diagnostics.push(Diagnostic::error(message).at(span).hint(hint));
            }
        };
        require(
            self.project.is_some() && self.location.is_some(),
            self.cluster.as_ref().map(|cluster| &cluster.key),
            "a GKE `cluster` needs its `project` and its `location`",
            "`gcloud container clusters list` shows the location",
        );
        require(
            self.project.is_some() && self.tensorboard_region().is_some(),
            self.tensorboard.as_ref().map(|name| &name.key),
            "a `tensorboard` needs a `project`, and a `location` or a `tensorboard_region`",
            "add them under [jobset]",
        );
        require(
            self.pathways.as_ref().is_some_and(|pathways| pathways.scratch.is_some()),
            self.pathways.as_ref().map(|pathways| &pathways.key),
            "Pathways needs a `scratch` folder",
            "add scratch = \"gs://BUCKET/tmp\", which the pods' service account can write to",
        );
    }

    /// A zone is its region and one more word.
    fn tensorboard_region(&self) -> Option<String> {
        let of_location = |location: &LabelValue| location.0.split('-').take(2).collect::<Vec<_>>().join("-");
        self.tensorboard_region.as_ref().map(|region| region.0.clone()).or(self.location.as_ref().map(of_location))
    }

    /// Returns the run's own output path, and the variables from which MaxText and its like find their TensorBoard.
    pub(super) fn env(&self, diagnostics: &mut Diagnostics) -> Env {
        let path =
            self.output_path.iter().map(|path| ("SWEEP_OUTPUT_PATH", path.0.clone() + "/{{ run.id }}", &path.span));
        let board = self.tensorboard.iter().flat_map(|name| {
            let project = self.project.as_ref().map(|project| project.0.replace('{', "{{ '{' }}"));
            [
                ("UPLOAD_DATA_TO_TENSORBOARD", "True".to_owned()),
                ("TENSORBOARD_PROJECT", project.unwrap_or_default()),
                ("TENSORBOARD_REGION", self.tensorboard_region().unwrap_or_default()),
                ("TENSORBOARD_NAME", name.0.clone()),
                ("EXPERIMENT_NAME", "{{ launch.id }}-{{ run.id }}".to_owned()),
            ]
            .map(|(variable, text)| (variable, text, &name.span))
        });
        let compile = |(name, text, span): (&str, String, &Span)| {
            Some((name.to_owned(), diagnostics.keep(Template::compile(&text, span))?))
        };
        Env(path.chain(board).filter_map(compile).collect())
    }
}
