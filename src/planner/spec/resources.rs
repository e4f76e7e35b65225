//! `[resources]` and `[presets]`: the node that one container is.

use indexmap::IndexMap;

use super::accelerator::{GpuMachine, Tpu};
use super::names::LabelValue;
use super::read::{At, Reader, Setting, schema, section};
use super::scalars::Whole;
use crate::model::error::{Diagnostic, Diagnostics, count, did_you_mean};
use crate::model::value::text;
use crate::planner::document::Node;

section! {
    /// The GPUs, CPUs and memory of one container.
    pub struct ResourcesTable {
        /// Start from this one of [presets].
        preset: At<String>,
        /// GPUs. Default 0; 1 if `accelerator` names a GPU, and 8 if it names a whole machine.
        gpu: Whole<0, 1024>,
        /// Cores, such as 4, 0.5 or "500m".
        cpu: Cpu,
        /// Such as "20G" or "16Gi".
        memory: At<Bytes>,
        /// The most cores that a container may use, or "none". Default: `cpu`.
        cpu_limit: At<Limit<Cpu>>,
        /// The most memory that a container may use, or "none". Default: `memory`.
        memory_limit: At<Limit<Bytes>>,
        /// The size of /dev/shm. Default: as much as `memory`.
        shm: At<Bytes>,
        /// The room that a container may fill on its node's disk, outside its [[mounts]].
        disk: Bytes,
        /// The kind of GPU, as the nodes' label names it; or a type such as h100-80gb-8 or v5p-128.
        accelerator: At<LabelValue>,
        /// How many such nodes one run takes. Default: 1.
        nodes: At<Whole<1, 10_000>>,
        /// How many TPU slices one run takes. Default: 1.
        slices: At<Whole<1, 1_000>>,
        /// Let a part-filled container ask only for the GPUs that it uses, with CPU, memory and disk in proportion.
        shrink: At<bool>,
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resources {
    pub gpu: u32,
    pub cpu: Option<Cpu>,
    pub memory: Option<Bytes>,
    pub cpu_limit: Option<Cpu>,
    pub memory_limit: Option<Bytes>,
    pub shm: Option<Bytes>,
    pub disk: Option<Bytes>,
    pub accelerator: Option<String>,
    pub tpu: Option<Tpu>,
    /// The number of nodes. If there are slices, this many are in each.
    pub nodes: u32,
    pub slices: u32,
    pub shrink: bool,
}

impl ResourcesTable {
    fn over(self, weaker: Self) -> Self {
        Self {
            preset: None,
            gpu: self.gpu.or(weaker.gpu),
            cpu: self.cpu.or(weaker.cpu),
            memory: self.memory.or(weaker.memory),
            cpu_limit: self.cpu_limit.or(weaker.cpu_limit),
            memory_limit: self.memory_limit.or(weaker.memory_limit),
            nodes: self.nodes.or(weaker.nodes),
            slices: self.slices.or(weaker.slices),
            shm: self.shm.or(weaker.shm),
            disk: self.disk.or(weaker.disk),
            accelerator: self.accelerator.or(weaker.accelerator),
            shrink: self.shrink.or(weaker.shrink),
        }
    }

    /// Lays these settings over their preset or, if they name none, over `inherited`.
    pub fn resolve(self, inherited: &Self, presets: &IndexMap<String, Self>, diagnostics: &mut Diagnostics) -> Self {
        let Some(name) = &self.preset else { return self.over(inherited.clone()) };
        let error = match presets.get(name.as_str()) {
            Some(Self { preset: Some(inner), .. }) => Diagnostic::error("a preset cannot start from another preset")
                .at(&inner.span)
                .hint("spell out its keys"),
            Some(preset) => return self.over(preset.clone()),
            None => Diagnostic::error(format!("there is no [presets.{}]", name.value))
                .at(&name.span)
                .hint(did_you_mean(name, presets.keys().map(String::as_str))),
        };
        diagnostics.push(error);
        // Without their preset, the other keys would only be blamed for its absence.
        Self::default()
    }

    /// Returns the TPU slice that `accelerator` names, which the other keys must not contradict.
    fn tpu(&self, diagnostics: &mut Diagnostics) -> Option<Tpu> {
        let name = self.accelerator.as_ref();
        let tpu = name.map(|name| Tpu::named(&name.0).map_err(|error| error.at(&name.span)));
        let tpu = diagnostics.keep(tpu.unwrap_or(Ok(None)))?;
        let mut refuse = |span, message: String, hint: &str| {
            diagnostics.push(Diagnostic::error(message).at(span).hint(hint));
        };
        let slices = self.slices.as_ref().filter(|slices| slices.0 > 1).map(|slices| &slices.span);
        match &tpu {
            None if slices.is_some() => {
                let hint = "name a TPU type as `accelerator`, or count other machines with `nodes`";
                refuse(slices, "only TPUs come in `slices`".to_owned(), hint);
            }
            Some(tpu) if slices.is_some() && tpu.nodes() == 1 => {
                let message = "slices can be joined only if each has more than one node".to_owned();
                refuse(slices, message, "choose a larger type");
            }
            _ => {}
        }
        let tpu = tpu?;
        if let Some(nodes) = self.nodes.as_ref().filter(|nodes| nodes.0 != tpu.nodes()) {
            let message = format!("a slice of this type has {}", count(tpu.nodes() as usize, "node"));
            refuse(Some(&nodes.span), message, "leave `nodes` out; `slices` gives a run several slices");
        }
        if self.gpu.is_some_and(|gpu| gpu.0 > 0) {
            refuse(name.map(|name| &name.span), "a TPU node has no GPUs".to_owned(), "leave `gpu` out, or set it to 0");
        }
        Some(tpu)
    }

    pub fn finish(self, diagnostics: &mut Diagnostics) -> Resources {
        let tpu = self.tpu(diagnostics);
        let usual_gpus = match &self.accelerator {
            Some(name) if GpuMachine::named(&name.0).is_some() => GpuMachine::GPUS,
            name => u32::from(name.is_some() && tpu.is_none()),
        };
        let gpu = self.gpu.map_or(usual_gpus, |gpu| gpu.0);
        if let Some(shrink) = self.shrink.as_ref().filter(|shrink| shrink.value && gpu < 2) {
            diagnostics
                .push(Diagnostic::notice("`shrink` does nothing on a node with fewer than 2 GPUs").at(&shrink.span));
        }
        let memory = self.memory.as_ref().map(|memory| memory.value);
        let memory_span =
            self.memory_limit.as_ref().map(|limit| &limit.span).or(self.memory.as_ref().map(|at| &at.span));
        let memory_limit = Limit::above(self.memory_limit.as_ref(), memory, diagnostics);
        if let Some(shm) = self.shm.as_ref().filter(|shm| memory_limit.is_some_and(|limit| shm.value > limit)) {
            let warning =
                Diagnostic::warning("/dev/shm counts as memory, so it cannot grow to this size").at(&shm.span);
            diagnostics.push(warning.label(memory_span, "the limit").hint("raise `memory`"));
        }
        Resources {
            gpu,
            cpu: self.cpu,
            cpu_limit: Limit::above(self.cpu_limit.as_ref(), self.cpu, diagnostics),
            memory,
            memory_limit,
            nodes: tpu.as_ref().map_or(self.nodes.map_or(1, |nodes| nodes.0), Tpu::nodes),
            tpu,
            slices: self.slices.map_or(1, |slices| slices.0),
            shm: self.shm.map(|shm| shm.value),
            disk: self.disk,
            accelerator: self.accelerator.map(|accelerator| accelerator.value.0),
            shrink: self.shrink.is_some_and(|shrink| shrink.value),
        }
    }
}

impl Resources {
    /// Returns what a container asks for if its runs use only `used` of the GPUs.
    pub fn for_devices(&self, used: u32) -> Self {
        if !self.shrink || used >= self.gpu {
            return self.clone();
        }
        let part = |whole: u64| (u128::from(whole) * u128::from(used)).div_ceil(self.gpu.into()) as u64;
        Self {
            gpu: used,
            cpu: self.cpu.map(|cpu| Cpu(part(cpu.0))),
            memory: self.memory.map(|memory| Bytes(part(memory.0))),
            cpu_limit: self.cpu_limit.map(|cpu| Cpu(part(cpu.0))),
            memory_limit: self.memory_limit.map(|memory| Bytes(part(memory.0))),
            shm: self.shm.map(|shm| Bytes(part(shm.0))),
            disk: self.disk.map(|disk| Bytes(part(disk.0))),
            ..self.clone()
        }
    }

    /// Returns how many nodes one container stands for.
    pub fn workers(&self) -> u32 {
        (self.nodes * self.slices).max(1)
    }

    pub fn gpu_machine(&self) -> Option<GpuMachine> {
        GpuMachine::named(self.accelerator.as_ref()?)
    }

    pub fn has_limits(&self) -> bool {
        self.cpu.or(self.cpu_limit).is_some()
            || self.memory.or(self.memory_limit).or(self.shm).or(self.disk).is_some()
            || self.accelerator.is_some()
    }
}

/// An amount, or "none".
#[derive(Clone, Copy, Debug)]
pub struct Limit<T>(Option<T>);

schema!(Limit<Cpu>, { "type": ["number", "string"] });
schema!(Limit<Bytes>, { "type": ["string", "integer"] });

impl<T: Setting> Setting for Limit<T>
where
    Self: schemars::JsonSchema,
{
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        if node.as_str() == Some("none") {
            return Ok(Self(None));
        }
        Ok(Self(Some(T::read(node, reader)?)))
    }
}

impl<T: Copy + PartialOrd> Limit<T> {
    /// Returns the limit that holds, which is the request unless one is written.
    fn above(written: Option<&At<Self>>, request: Option<T>, diagnostics: &mut Diagnostics) -> Option<T> {
        let Some(written) = written else { return request };
        if written.0.zip(request).is_some_and(|(limit, request)| limit < request) {
            let error = Diagnostic::error("this limit is below what the container asks for").at(&written.span);
            diagnostics.push(error.hint("raise it, or write \"none\""));
        }
        written.0
    }
}

/// Reads a positive number and the unit after it.
fn quantity(node: &Node) -> Option<(f64, String)> {
    let written = text::plain(node.scalar()?);
    let unit_start = written.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(written.len());
    let number = written[..unit_start].parse().ok().filter(|number| *number > 0.0)?;
    Some((number, written[unit_start..].trim().to_owned()))
}

/// Thousandths of a core.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Cpu(pub u64);

schema!(Cpu, { "type": ["number", "string"] });

impl Setting for Cpu {
    fn read(node: &Node, _: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let millis = quantity(node).and_then(|(number, unit)| match unit.as_str() {
            "" => Some(number * 1000.0),
            "m" => Some(number),
            _ => None,
        });
        millis.filter(|millis| (1.0..=1e8).contains(millis)).map(|millis| Self(millis.round() as u64)).ok_or_else(
            || Diagnostic::error("this is not a number of cores").at(&node.span).hint("write 4, 0.5 or \"500m\""),
        )
    }
}

impl std::fmt::Display for Cpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.0.is_multiple_of(1000) { write!(f, "{}", self.0 / 1000) } else { write!(f, "{}m", self.0) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Bytes(pub u64);

schema!(Bytes, { "type": ["string", "integer"] });

const UNITS: [(&str, u64); 9] = [
    ("Ti", 1 << 40),
    ("T", 1_000_000_000_000),
    ("Gi", 1 << 30),
    ("G", 1_000_000_000),
    ("Mi", 1 << 20),
    ("M", 1_000_000),
    ("Ki", 1 << 10),
    ("k", 1_000),
    ("", 1),
];

impl Setting for Bytes {
    fn read(node: &Node, _: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let refuse = |message: &str| {
            Diagnostic::error(message)
                .at(&node.span)
                .hint("write \"16G\" (10^9 bytes each), \"16Gi\" (2^30) or \"512Mi\"")
        };
        let (number, unit) = quantity(node).ok_or_else(|| refuse("this is not an amount of memory"))?;
        let size = UNITS.iter().find(|(name, _)| *name == unit.strip_suffix('B').unwrap_or(&unit));
        match size.map(|(_, size)| (number * *size as f64).round()) {
            None => Err(refuse(&format!("`{unit}` is not a unit of memory; capitals matter"))),
            Some(bytes) if bytes < 1e6 => Err(refuse("this is less than a megabyte; is the unit missing?")),
            Some(bytes) if bytes > 1e15 => Err(refuse("this is more than a petabyte")),
            Some(bytes) => Ok(Self(bytes as u64)),
        }
    }
}

/// Writes the amount in the largest unit that is exact.
impl std::fmt::Display for Bytes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (name, size) = UNITS.into_iter().find(|(_, size)| self.0.is_multiple_of(*size)).unwrap_or(("", 1));
        write!(f, "{}{name}", self.0 / size)
    }
}
