//! Converts the options that another tool gives `sbatch` to `[resources]` and `[slurm]`.

use indexmap::IndexMap;

use super::draft::{Draft, Settings};
use super::fields::{self, left_out};
use crate::model::error::Diagnostics;
use crate::model::value::{Table, Value};
use crate::planner::document::Node;
use crate::planner::spec::slurm::check_option_name;

const LONG_NAMES: [(&str, &str); 13] = [
    ("A", "account"),
    ("C", "constraint"),
    ("G", "gpus"),
    ("J", "job-name"),
    ("N", "nodes"),
    ("c", "cpus-per-task"),
    ("d", "dependency"),
    ("n", "ntasks"),
    ("p", "partition"),
    ("q", "qos"),
    ("t", "time"),
    ("w", "nodelist"),
    ("x", "exclude"),
];

/// Each option by its long name, with the key under which the user wrote it.
#[derive(Default)]
pub struct SbatchOptions(IndexMap<String, (String, Node)>);

impl SbatchOptions {
    /// An option that is given again replaces the earlier one.
    pub fn add(&mut self, option: &str, key: &str, node: Node) {
        let option = option.trim_start_matches('-');
        let long = LONG_NAMES.iter().find(|(short, _)| *short == option).map_or(option, |(_, long)| long);
        self.0.insert(long.replace('_', "-"), (key.to_owned(), node));
    }

    pub fn write(&self, draft: &mut Draft, diagnostics: &mut Diagnostics) {
        let nodes = self.0.get("nodes").and_then(|(_, node)| fields::positive_integer(node).ok()).unwrap_or(1);
        let mut tables = Tables { nodes, ..Tables::default() };
        for (option, (key, node)) in &self.0 {
            if let Err(hint) = tables.add(option, node) {
                diagnostics.push(left_out(key, node).hint(hint));
            }
        }
        let Tables { resources, mut slurm, options, .. } = tables;
        if !options.is_empty() {
            slurm.push(("options".to_owned(), options.into_iter().collect::<Table>().into()));
        }
        draft.settings.insert(0, ("target".to_owned(), "slurm".into()));
        draft.tables.extend([("resources", resources), ("slurm", slurm)]);
    }
}

#[derive(Default)]
struct Tables {
    nodes: i64,
    resources: Settings,
    slurm: Settings,
    options: Settings,
}

impl Tables {
    /// Fails with what to do instead.
    fn add(&mut self, option: &str, node: &Node) -> Result<(), String> {
        let text = fields::string(node).map_err(|_| "give it one value, as `sbatch` takes it")?;
        let count = fields::positive_integer(node).ok();
        match option {
            _ if text.contains("${") => return Err("its `${…}` cannot be looked up here, so write its value".into()),
            "partition" | "account" | "qos" | "constraint" | "time" => self.slurm.push((option.into(), text.into())),
            "nodes" if count == Some(1) => {}
            "nodes" => self.set_resource("nodes", count.map(Value::Int))?,
            "cpus-per-task" => self.set_resource("cpu", count.map(Value::Int))?,
            "mem" => self.set_resource("memory", memory(&text))?,
            "ntasks" if count == Some(self.nodes) => {}
            "ntasks-per-node" if count == Some(1) => {}
            "ntasks" | "ntasks-per-node" => {
                return Err("the command starts once on each node, with one task's CPUs; have torchrun start the \
                            rest, and raise [resources] to what they need together"
                    .into());
            }
            "gpus" => self.set_gpus(&text, self.nodes)?,
            "gpus-per-node" | "gpus-per-task" => self.set_gpus(&text, 1)?,
            "gres" if text == "gpu" => self.set_gpus("1", 1)?,
            "gres" if text.starts_with("gpu:") => self.set_gpus(&text["gpu:".len()..], 1)?,
            _ => {
                check_option_name(option).map_err(|refusal| refusal.hints.concat())?;
                match node.scalar() {
                    Some(Value::Bool(false)) => {}
                    Some(Value::Bool(true)) => self.options.push((option.into(), Value::Bool(true))),
                    _ => self.options.push((option.into(), text.into())),
                }
            }
        }
        Ok(())
    }

    fn set_resource(&mut self, key: &str, value: Option<Value>) -> Result<(), String> {
        match value {
            Some(value) if self.resources.iter().all(|(known, _)| known != key) => {
                self.resources.push((key.to_owned(), value));
                Ok(())
            }
            _ => Err(format!("set `resources.{key}` yourself")),
        }
    }

    /// Reads a request of the form `count`, `kind` or `kind:count`, which is shared among that many nodes.
    fn set_gpus(&mut self, request: &str, nodes: i64) -> Result<(), String> {
        let (kind, count) = match request.rsplit_once(':') {
            Some(parts) => parts,
            None if request.parse::<u32>().is_ok() => ("", request),
            None => (request, "1"),
        };
        let count = count.parse::<u32>().ok().map(i64::from).filter(|count| count % nodes == 0);
        self.set_resource("gpu", count.filter(|_| !request.contains(',')).map(|count| Value::Int(count / nodes)))?;
        if kind.is_empty() { Ok(()) } else { self.set_resource("accelerator", Some(kind.into())) }
    }
}

/// Converts an amount of memory. Slurm's units are powers of 1024, and a bare number is in mebibytes.
fn memory(text: &str) -> Option<Value> {
    let text = text.to_uppercase();
    let text = text.strip_suffix('B').unwrap_or(&text);
    let (amount, unit) = text.split_at(text.find(['K', 'M', 'G', 'T']).unwrap_or(text.len()));
    let amount = amount.trim().parse::<u32>().ok()?;
    if amount == 0 || unit.len() > 1 {
        return None;
    }
    Some(format!("{amount}{}i", if unit.is_empty() { "M" } else { unit }).into())
}
