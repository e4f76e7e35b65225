//! Vertex AI sells CPUs and memory only as machine types, and GPUs only on some of those.

use itertools::Itertools;

use crate::model::error::{Diagnostic, count};
use crate::model::value::text::slug;
use crate::planner::spec::Resources;
use crate::planner::spec::vertex::Vertex;

const T4: &str = "NVIDIA_TESLA_T4";
const L4: &str = "NVIDIA_L4";
const A100: &str = "NVIDIA_TESLA_A100";
const A100_80GB: &str = "NVIDIA_A100_80GB";
const H100: &str = "NVIDIA_H100_80GB";
const H100_MEGA: &str = "NVIDIA_H100_MEGA_80GB";

/// Each kind of GPU, with the words that identify it in GKE's labels, NVIDIA's and Vertex AI's own names. The first
/// match wins.
const KINDS: [(&str, &[&str]); 6] = [
    (H100_MEGA, &["h100", "mega"]),
    (H100, &["h100"]),
    (A100_80GB, &["a100", "80gb"]),
    (A100, &["a100"]),
    (L4, &["l4"]),
    (T4, &["t4"]),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Machine {
    pub name: String,
    /// The kind and the number.
    pub gpus: Option<(String, u32)>,
}

struct Offer {
    machine: Machine,
    cpus: u32,
    gibibytes: f64,
}

/// Returns the known machines. For each kind and number of GPUs, the smallest comes first.
fn offers() -> Vec<Offer> {
    let mut offers = Vec::new();
    let mut add = |name: String, cpus: u32, gibibytes_each: f64, gpus: Option<(&str, u32)>| {
        let machine = Machine { name, gpus: gpus.map(|(kind, number)| (kind.to_owned(), number)) };
        offers.push(Offer { machine, cpus, gibibytes: f64::from(cpus) * gibibytes_each });
    };
    for (cpus, fewest_gpus) in [(4, 1), (8, 1), (16, 1), (32, 2), (64, 4), (96, 4)] {
        for (family, each) in [("standard", 3.75), ("highmem", 6.5)] {
            for number in [0, 1, 2, 4].into_iter().filter(|&number| number == 0 || number >= fewest_gpus) {
                add(format!("n1-{family}-{cpus}"), cpus, each, (number > 0).then_some((T4, number)));
            }
        }
    }
    for (cpus, number) in [(4, 1), (8, 1), (12, 1), (16, 1), (32, 1), (24, 2), (48, 4), (96, 8)] {
        add(format!("g2-standard-{cpus}"), cpus, 4.0, Some((L4, number)));
    }
    for number in [1, 2, 4, 8] {
        add(format!("a2-highgpu-{number}g"), 12 * number, 85.0 / 12.0, Some((A100, number)));
        add(format!("a2-ultragpu-{number}g"), 12 * number, 170.0 / 12.0, Some((A100_80GB, number)));
        add(format!("a3-highgpu-{number}g"), 26 * number, 9.0, Some((H100, number)));
    }
    add("a3-megagpu-8g".to_owned(), 208, 9.0, Some((H100_MEGA, 8)));
    offers.sort_by_key(|offer| offer.machine.gpu_count());
    offers
}

impl Machine {
    pub fn gpu_count(&self) -> u32 {
        self.gpus.as_ref().map_or(0, |(_, number)| *number)
    }

    /// Returns whether sweep knows its CPUs and memory, and so has checked them.
    pub fn is_known(&self) -> bool {
        offers().iter().any(|offer| offer.machine == *self)
    }

    fn kind(&self) -> Option<&str> {
        self.gpus.as_ref().map(|(kind, _)| kind.as_str())
    }
}

impl std::fmt::Display for Machine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.gpus.iter().try_for_each(|(kind, number)| write!(f, " with {number} {kind}"))
    }
}

impl Offer {
    /// Estimates the memory that is left once the service has taken its part.
    fn usable_gibibytes(&self) -> f64 {
        (self.gibibytes * 0.93 - 2.0).floor()
    }

    fn holds(&self, wanted: &Resources) -> bool {
        wanted.cpu.is_none_or(|cpu| cpu.0 <= u64::from(self.cpus) * 1000)
            && wanted.memory.is_none_or(|memory| memory.0 as f64 <= self.usable_gibibytes() * f64::from(1 << 30))
    }
}

/// In names such as `e2-standard-8`, the number counts CPUs.
fn cpus_by_name(name: &str) -> Option<u32> {
    let (_, class, number) = name.split('-').collect_tuple()?;
    number.parse().ok().filter(|_| ["standard", "highmem", "highcpu"].contains(&class))
}

/// Chooses the machine for a container that asks for `wanted`.
pub fn choose(settings: &Vertex, wanted: &Resources) -> Result<Machine, Diagnostic> {
    let (given, accelerator) = (settings.machine_type.as_ref(), settings.accelerator.as_ref());
    let refuse = |message: String| {
        Diagnostic::error(message).at(given.map(|given| &given.span)).at(accelerator.map(|named| &named.span))
    };
    if let Some(tpu) = wanted.tpu.as_ref().and(wanted.accelerator.as_ref()) {
        let error = Diagnostic::error(format!("the vertex target has no TPUs, and `resources.accelerator` is {tpu}"));
        return Err(error.hint("`--target jobset` runs on the TPUs of a GKE cluster"));
    }
    if accelerator.is_some() && wanted.gpu == 0 {
        return Err(
            refuse("`vertex.accelerator` is named, but no GPU is asked for".to_owned()).hint("set `resources.gpu`")
        );
    }
    let named = accelerator.map(|named| &named.0).or(wanted.accelerator.as_ref()).filter(|_| wanted.gpu > 0);
    let kind = named.map(|name| {
        let slug = slug(name);
        let known = KINDS.iter().find(|(_, words)| words.iter().all(|word| slug.split('-').contains(word)));
        known.map(|(kind, _)| *kind).ok_or(name)
    });
    let mut offers = offers();
    offers.retain(|offer| given.is_none_or(|given| given.0 == offer.machine.name));

    // A machine that is not in the table is left for the service to judge, if the file spells all of it out.
    let as_given = |gpus| given.map(|given| Machine { name: given.0.clone(), gpus });
    let spelled_out = match kind {
        Some(Err(name)) if accelerator.is_some() && name.starts_with("NVIDIA_") => {
            as_given(Some((name.clone(), wanted.gpu)))
        }
        Some(Err(name)) => {
            return Err(refuse(format!("sweep knows no machine of Vertex AI with the GPU `{name}`"))
                .hint(format!("it knows {}", KINDS.iter().rev().map(|(kind, _)| kind).join(", ")))
                .hint("for another, give `vertex.machine_type`, and Google's name for it as `vertex.accelerator`"));
        }
        Some(Ok(kind)) if offers.is_empty() => as_given(Some((kind.to_owned(), wanted.gpu))),
        None if offers.is_empty() && wanted.gpu == 0 => as_given(None),
        _ => None,
    };
    if let Some(machine) = spelled_out {
        return match cpus_by_name(&machine.name).zip(wanted.cpu) {
            Some((cpus, wanted)) if wanted.0 > u64::from(cpus) * 1000 => {
                Err(refuse(format!("[resources] asks for more than {} has: {cpus} CPUs", machine.name))
                    .hint("lower `cpu`, or name a larger `vertex.machine_type`"))
            }
            _ => Ok(machine),
        };
    }
    let kind = match kind {
        Some(Err(_)) => None,
        Some(Ok(kind)) => Some(kind.to_owned()),
        None if wanted.gpu == 0 => None,
        None if given.is_none() => Some(T4.to_owned()),
        None => offers.iter().find_map(|offer| Some(offer.machine.kind()?.to_owned())),
    };
    if kind.is_none() && wanted.gpu > 0 {
        return Err(refuse("the kind of GPU is not named".to_owned())
            .hint("set `resources.accelerator` or `vertex.accelerator`"));
    }
    let offered = offers.iter().map(|offer| &offer.machine).join("; ");
    offers.retain(|offer| offer.machine.kind() == kind.as_deref() && offer.machine.gpu_count() >= wanted.gpu);
    // More GPUs are never taken just for the CPUs or the memory that come with them.
    let fewest = offers.first().map(|offer| offer.machine.gpu_count());
    offers.retain(|offer| Some(offer.machine.gpu_count()) == fewest);
    let Some(largest) = offers.last() else {
        let gpus = kind.map_or("no GPU".to_owned(), |kind| count(wanted.gpu as usize, &format!("{kind} GPU")));
        return Err(match given {
            Some(given) => refuse(format!("{} is not offered with {gpus}", given.0))
                .hint(format!("it is offered as: {offered}"))
                .hint("change [resources], or leave `machine_type` out to have one chosen"),
            None => refuse(format!("no machine of Vertex AI has {gpus}"))
                .hint("lower `resources.gpu`, or name another `resources.accelerator`"),
        });
    };
    offers.iter().find(|offer| offer.holds(wanted)).map(|offer| offer.machine.clone()).ok_or_else(|| {
        let (machine, cpus, memory) = (&largest.machine, largest.cpus, largest.usable_gibibytes());
        refuse(format!("[resources] asks for more than {machine} has: {cpus} CPUs and about {memory}Gi for the runs"))
            .hint("lower `cpu` or `memory`, ask for more GPUs, or name a larger `vertex.machine_type`")
    })
}
