//! The hash that tells whether a finished run is stale.

use sha2::{Digest, Sha256};

use crate::model::value::{Table, Value, write_canonical};
use crate::planner::spec::{Spec, Variant};

/// The hashes of a sweep's variants.
pub struct EnvironmentHashes {
    pub current: Vec<u32>,
    /// Release 0.1 counted other files as code, and its runs must stay done.
    pub as_of_0_1: Vec<u32>,
}

impl EnvironmentHashes {
    pub fn accept(&self, variant: usize, hash: u32) -> bool {
        hash == self.current[variant] || hash == self.as_of_0_1[variant]
    }
}

/// Returns, for each variant, a hash of what is recorded beside a run's id. It is stored, so it must never change.
/// `spec` must have been read with the stand-in for a launch id, which says nothing about what ran.
pub fn environment_hashes(spec: &Spec, uses_image: bool, snapshot: Option<&str>) -> Vec<u32> {
    let environment_hash = |variant: &Variant| {
        let text = |text: &str| Value::from(text);
        let image = variant.shape.image.as_deref().filter(|_| uses_image);
        let env: Table = variant.env.0.iter().map(|(name, value)| (name, value.written().into())).collect();
        let setup = variant.shape.setup.iter().map(|line| text(line)).collect();
        let optional = [image.map_or(Value::Null, text), snapshot.map_or(Value::Null, Value::from)];
        let always = [env.into(), setup, spec.args_as_written.clone()];
        let workdir = workdir(spec).map(Value::from);
        let parent = launches_of_ancestors(variant);
        let mut bytes = Vec::new();
        write_canonical(&mut bytes, &optional.into_iter().chain(always).chain(workdir).chain(parent).collect());
        let digest = Sha256::digest(bytes);
        u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
    };
    spec.variants.iter().map(environment_hash).collect()
}

/// A parent that runs again keeps its id but gets new files and metrics, which makes the runs that use them stale.
fn launches_of_ancestors(variant: &Variant) -> Option<Value> {
    let ancestors = variant.ancestors_read_for(&["dir", "metrics"]);
    (!ancestors.is_empty()).then(|| ancestors.iter().map(|ancestor| Value::from(ancestor.text("launch"))).collect())
}

fn workdir(spec: &Spec) -> Option<String> {
    let in_run_dir = spec.code.workdir_in_run_dir.as_ref().map(|folder| format!("{{{{ run.dir }}}}/{folder}"));
    in_run_dir.or_else(|| spec.code.workdir.as_deref().cloned())
}

/// Names the settings in which the hashes of two variants differ.
pub fn changed_settings(old: (&Spec, usize), new: (&Spec, usize), uses_image: bool) -> Vec<String> {
    let (then, now) = (&old.0.variants[old.1], &new.0.variants[new.1]);
    let settings = [
        ("image", uses_image && then.shape.image != now.shape.image),
        ("setup", then.shape.setup != now.shape.setup),
        ("args", old.0.args_as_written != new.0.args_as_written),
        ("code.workdir", workdir(old.0) != workdir(new.0)),
    ];
    let value = |variant: &Variant, name: &str| variant.env.0.get(name).map(|value| value.written().to_owned());
    let variables = then.env.0.keys().chain(now.env.0.keys()).filter(|name| value(then, name) != value(now, name));
    let settings = settings.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| format!("`{name}`"));
    let parent = (launches_of_ancestors(then) != launches_of_ancestors(now)).then(|| "the parent's results".to_owned());
    settings.chain(variables.map(|name| format!("`env.{name}`"))).chain(parent).collect()
}
