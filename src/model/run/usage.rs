//! What a run has used of its machine, as the runner has measured it.

use std::fmt;

/// In a record and in the ledger, it is `cpu=HUNDREDTHS_OF_A_SECOND memory=KIB gpu=MIB/MIB_OF_A_DEVICE
/// gpu_ms=USED/HELD`, without what is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    cpu_hundredths: Option<u64>,
    memory_kib: Option<u64>,
    gpu_mib: Option<u64>,
    device_mib: Option<u64>,
    pub gpu_time: GpuTime,
}

/// Milliseconds of one whole GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GpuTime {
    /// The run's share, for as long as it ran.
    pub used: u64,
    /// All GPUs of its container, since the run before it ended there. It means something only as a sum over all runs.
    pub held: u64,
}

impl GpuTime {
    /// Chooses between two counts of the same thing, either of which may have missed a part.
    pub fn or_more(self, other: Self) -> Self {
        if other.held > self.held { other } else { self }
    }
}

impl std::ops::Add for GpuTime {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { used: self.used.saturating_add(other.used), held: self.held.saturating_add(other.held) }
    }
}

impl Usage {
    /// Finds the fields among any others.
    pub fn parse(text: &str) -> Self {
        let field = |name: &str| text.split(' ').find_map(|field| field.strip_prefix(name));
        let number = |text: Option<&str>| text?.parse().ok();
        let (gpu, device) = field("gpu=").and_then(|both| both.split_once('/')).unzip();
        let (used, held) = field("gpu_ms=").and_then(|both| both.split_once('/')).unzip();
        Self {
            gpu_time: GpuTime { used: number(used).unwrap_or(0), held: number(held).unwrap_or(0) },
            cpu_hundredths: number(field("cpu=")),
            memory_kib: number(field("memory=")),
            gpu_mib: number(gpu),
            device_mib: number(device),
        }
    }

    /// Returns `other` if nothing is known of this one.
    pub fn or(self, other: Self) -> Self {
        if self == Self::default() { other } else { self }
    }

    /// Of its last attempt.
    pub fn cpu_seconds(self) -> Option<f64> {
        self.cpu_hundredths.map(|hundredths| hundredths as f64 / 100.0)
    }

    /// In bytes.
    pub fn peak_memory(self) -> Option<u64> {
        self.memory_kib?.checked_mul(1 << 10)
    }

    /// In bytes, on all of its devices together.
    pub fn peak_gpu_memory(self) -> Option<u64> {
        self.gpu_mib?.checked_mul(1 << 20)
    }

    /// Returns how many devices its peak would fill.
    pub fn devices_filled(self) -> Option<f64> {
        Some(self.gpu_mib? as f64 / self.device_mib.filter(|size| *size > 0)? as f64)
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = self.device_mib.map_or("-".to_owned(), |size| size.to_string());
        let fields = [
            self.cpu_hundredths.map(|cpu| format!("cpu={cpu}")),
            self.memory_kib.map(|memory| format!("memory={memory}")),
            self.gpu_mib.map(|gpu| format!("gpu={gpu}/{device}")),
            Some(self.gpu_time).filter(|time| time.held > 0).map(|time| format!("gpu_ms={}/{}", time.used, time.held)),
        ];
        f.write_str(&fields.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}
