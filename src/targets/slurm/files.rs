//! Makes a batch's files, and each array's options for sbatch.

use std::fmt::Write;

use super::arrays::{Array, arrays};
use super::description::{ArrayEntry, Description, Layout, job_name, sweep_key};
use super::options::request;
use super::scripts::Scripts;
use super::site::Site;
use super::steerer;
use crate::model::error::Diagnostic;
use crate::model::secret_values::SecretValues;
use crate::model::value::text::write_shell_word;
use crate::planner::plan::Batch;
use crate::targets::runner::runner;

pub struct BatchFiles<'a> {
    pub batch: &'a Batch,
    pub site: &'a Site,
    pub arrays: Vec<Array>,
}

impl<'a> BatchFiles<'a> {
    pub fn new(batch: &'a Batch, site: &'a Site) -> Self {
        Self { batch, site, arrays: arrays(&batch.plan, site.array_size) }
    }

    /// Returns all options of an array but its dependency, which needs another's job id.
    pub fn options(&self, number: usize) -> Vec<String> {
        let (Batch { plan, header, .. }, array) = (self.batch, &self.arrays[number]);
        let throttle = array.throttle.map(|limit| format!("%{limit}")).unwrap_or_default();
        let own = [
            format!("--job-name={}", job_name(header)),
            format!("--array=0-{}{throttle}", array.containers.len() - 1),
            format!("--chdir={}", self.site.batch_folder(&header.id, header.batch.number)),
            format!("--output={number}_%a.log"),
            // Otherwise a job that is queued again empties its log.
            "--open-mode=append".to_owned(),
        ];
        own.into_iter().chain(request(plan, &plan.containers[array.containers[0]])).collect()
    }

    fn description(&self) -> Description {
        let Batch { plan, header, members, .. } = self.batch;
        let entry = |array: &Array| {
            let first = &plan.containers[array.containers[0]];
            let nodes = plan.shape_of(first).resources.nodes;
            ArrayEntry { tasks: array.containers.len(), nodes, recipient: first.recipient }
        };
        let layout = Layout {
            version: Layout::VERSION,
            grace: plan.spec.grace.0,
            arrays: self.arrays.iter().map(entry).collect(),
        };
        let containers = self.arrays.iter().flat_map(|array| &array.containers);
        let members_of = |&position: &usize| plan.containers[position].runs.iter().map(|&run| members[run]).collect();
        Description { header: header.clone(), layout, members: containers.map(members_of).collect() }
    }

    /// Returns the tar archive that `templates/slurm/submit.sh` unpacks.
    pub fn archive(&self, secrets: &SecretValues, call: &str) -> Result<Vec<u8>, Diagnostic> {
        let Batch { plan, header, recipe, snapshot, live_code, .. } = self.batch;
        let mut archive = tar::Builder::new(Vec::new());
        let mut add = |path: &str, content: &[u8]| {
            let mut entry = tar::Header::new_gnu();
            entry.set_size(content.len() as u64);
            entry.set_mode(0o600);
            archive.append_data(&mut entry, path, content).expect("the path is plain, and memory takes any write");
        };
        let (id, mut scripts) = (&header.id, Scripts::new(self.batch, self.site));
        let in_batch = |name: &str| format!("{id}/round-{}/{name}", header.batch.number);
        if header.batch.number == 0 {
            add(&format!("{id}/name"), format!("{} {}\n", sweep_key(&header.sweep), job_name(header)).as_bytes());
            // It is there from the start, since NFS remembers for a while that a file is missing.
            add(&format!("{id}/inbox"), b"");
        }
        snapshot.iter().for_each(|snapshot| add(&format!("{id}/code.tar.gz"), snapshot));
        add(&in_batch("call"), call.as_bytes());
        add(&in_batch("description"), self.description().to_text().as_bytes());
        add(&in_batch("recipe"), recipe.as_bytes());
        add(&in_batch("runner.sh"), runner().as_bytes());
        add(&in_batch("plan.sh"), scripts.common_plan().as_bytes());
        if steerer::is_wanted(self.batch) {
            add(&in_batch("array-steer.sh"), steerer::batch_script(self.batch, self.site).as_bytes());
        }
        if !live_code.is_empty() {
            add(&in_batch("code.sha256"), self.batch.code_checksums().as_bytes());
        }
        if secrets.iter().next().is_some() {
            add(&in_batch("secrets"), exports(secrets).as_bytes());
        }
        for (number, array) in self.arrays.iter().enumerate() {
            let first = &plan.containers[array.containers[0]];
            add(&in_batch(&format!("array-{number}.sh")), scripts.batch_script(number, first).as_bytes());
            add(&in_batch(&format!("array-{number}.plan")), scripts.array_plan(array)?.as_bytes());
            scripts.offer(first)?.iter().for_each(|offer| add(&in_batch(&format!("offer-{number}")), offer.as_bytes()));
        }
        // `tar` may take an archive that was cut off between two files for a whole one.
        add("complete", b"");
        Ok(archive.into_inner().expect("memory takes any write"))
    }
}

fn exports(secrets: &SecretValues) -> String {
    let mut text = String::new();
    for (name, value) in secrets.iter() {
        _ = write!(text, "export {name}=");
        write_shell_word(&mut text, value);
        text.push('\n');
    }
    text
}
