//! The accelerator types that stand for whole machines on Google Cloud, and what follows from their names.

use itertools::Itertools;

use crate::model::error::Diagnostic;

/// A machine with eight GPUs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuMachine {
    name: &'static str,
    /// The value of the node label `cloud.google.com/gke-accelerator`.
    pub label: &'static str,
    /// Whether its network is only fast between nodes that are close to each other.
    pub wants_topology: bool,
}

impl GpuMachine {
    pub const GPUS: u32 = 8;
    const ALL: [Self; 2] = [
        Self { name: "h100-80gb-8", label: "nvidia-h100-80gb", wants_topology: false },
        Self { name: "h100-mega-80gb-8", label: "nvidia-h100-mega-80gb", wants_topology: true },
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|machine| machine.name == name)
    }
}

#[derive(Debug, PartialEq)]
pub struct TpuFamily {
    pub name: &'static str,
    /// The value of the node label `cloud.google.com/gke-tpu-accelerator`.
    pub label: &'static str,
    pub pathways_name: &'static str,
    /// The number in a type's name counts cores, not chips.
    cores_per_chip: u32,
    is_flat: bool,
    fewest_chips: u32,
    most_chips: u32,
}

const fn family(names: [&'static str; 3], is_flat: bool, fewest_chips: u32, most_chips: u32) -> TpuFamily {
    let ([name, label, pathways_name], cores_per_chip) = (names, if is_flat { 1 } else { 2 });
    TpuFamily { name, label, pathways_name, cores_per_chip, is_flat, fewest_chips, most_chips }
}

static FAMILIES: [TpuFamily; 5] = [
    family(["v4", "tpu-v4-podslice", "tpuv4"], false, 4, 4096),
    family(["v5p", "tpu-v5p-slice", "tpuv5"], false, 4, 8960),
    family(["tpu7x", "tpu7x", "tpu7x"], false, 1, 9216),
    family(["v5litepod", "tpu-v5-lite-podslice", "tpuv5e"], true, 1, 256),
    family(["v6e", "tpu-v6e-slice", "tpuv6e"], true, 1, 256),
];

/// The topologies that a number alone stands for.
const FLAT: &str = "1x1 2x2 2x4 4x4 4x8 8x8 8x16 16x16";
const SOLID: &str = "1x1x1 2x2x1 2x2x2 2x2x4 2x4x4 4x4x4 4x4x8 4x4x12 4x8x8 8x8x8 8x8x12 8x8x16 8x16x16";

/// One slice.
#[derive(Clone, Debug, PartialEq)]
pub struct Tpu {
    pub family: &'static TpuFamily,
    pub topology: String,
    pub chips: u32,
}

fn sides(topology: &str) -> Option<Vec<u32>> {
    topology.split('x').map(|side| side.parse().ok().filter(|side| (1..=256).contains(side))).collect()
}

impl TpuFamily {
    fn slice(&'static self, topology: &str) -> Option<Tpu> {
        let sides = sides(topology).filter(|sides| sides.len() == if self.is_flat { 2 } else { 3 })?;
        let chips =
            Some(sides.iter().product()).filter(|chips| (self.fewest_chips..=self.most_chips).contains(chips))?;
        Some(Tpu { family: self, topology: sides.iter().join("x"), chips })
    }

    fn usual_slices(&'static self) -> impl Iterator<Item = Tpu> {
        (if self.is_flat { FLAT } else { SOLID }).split(' ').filter_map(|topology| self.slice(topology))
    }

    /// Larger slices are built of cubes with four chips a side.
    fn is_of_cubes(&self, topology: &str) -> bool {
        sides(topology).is_some_and(|sides| {
            !self.is_flat && sides.iter().all(|side| side % 4 == 0) && (self.name == "v4" || sides.is_sorted())
        })
    }
}

impl Tpu {
    /// Reads `v5p-128` or `v5p-4x4x4`. Returns `None` if the name is not that of a TPU at all.
    pub fn named(name: &str) -> Result<Option<Self>, Diagnostic> {
        let (family, size) = name.split_once('-').unwrap_or((name, ""));
        if family == "v5e" {
            let error = Diagnostic::error(format!("there is no TPU type `{name}`"));
            return Err(error.hint(format!("Google calls it v5litepod-{size}")));
        }
        let Some(family) = FAMILIES.iter().find(|known| known.name == family) else { return Ok(None) };
        let usual = family.usual_slices().find(|slice| slice.topology == size || slice.cores().to_string() == size);
        usual.or_else(|| family.slice(size).filter(|_| family.is_of_cubes(size))).map(Some).ok_or_else(|| {
            let sizes = family.usual_slices().map(|slice| slice.cores()).join(", ");
            let spelled =
                format!("for another size, spell its topology in multiples of 4, as in {}-4x4x16", family.name);
            Diagnostic::error(format!("there is no TPU type `{name}`"))
                .hint(format!("{}- is followed by one of {sizes}", family.name))
                .maybe_hint((!family.is_flat).then_some(spelled))
        })
    }

    pub fn cores(&self) -> u32 {
        self.chips * self.family.cores_per_chip
    }

    pub fn chips_per_node(&self) -> u32 {
        self.chips.min(4)
    }

    pub fn nodes(&self) -> u32 {
        self.chips / self.chips_per_node()
    }
}

#[cfg(test)]
mod tests {
    use super::Tpu;

    #[test]
    fn a_type_gives_its_topology_and_its_nodes() {
        for (name, topology, nodes, chips) in [
            ("v4-8", "2x2x1", 1, 4),
            ("v5p-128", "4x4x4", 16, 4),
            ("v5litepod-16", "4x4", 4, 4),
            ("v6e-256", "16x16", 64, 4),
            ("v6e-1", "1x1", 1, 1),
            ("tpu7x-16", "2x2x2", 2, 4),
            ("v5p-4x4x16", "4x4x16", 64, 4),
        ] {
            let tpu = Tpu::named(name).unwrap().unwrap();
            assert_eq!((&*tpu.topology, tpu.nodes(), tpu.chips_per_node()), (topology, nodes, chips), "{name}");
        }
    }

    #[test]
    fn a_size_that_is_not_built_is_refused() {
        for name in ["v4-2", "v5p-100", "v5p-8x4x4", "v6e-3x3", "v6e-512", "v5p-256x256x256", "v5e-16", "v5p"] {
            assert!(Tpu::named(name).is_err(), "{name}");
        }
        assert_eq!(Tpu::named("NVIDIA-A100").unwrap(), None);
    }
}
