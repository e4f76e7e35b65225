//! The points in (0, 1) that a random key's values are made from. They must never change.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use sha2::{Digest, Sha256};

use crate::model::error::{Diagnostic, grouped};
use crate::planner::spec::{Keyed, Sampler, Spec};

pub const SOBOL_SAMPLES: usize = 1 << 16;
const SOBOL_KEYS: usize = 256;

/// A point depends on its index alone, so raising `samples` keeps the earlier draws.
pub enum Draws {
    /// Each key has its own stream, so adding a key keeps the others' draws too.
    Random {
        stream: Box<ChaCha8Rng>,
        next: usize,
    },
    Sobol {
        dimension: u32,
        seed: u32,
    },
}

impl Draws {
    pub fn new(spec: &Spec, axis: &Keyed, position: usize, samples: usize) -> Result<Self, Diagnostic> {
        match spec.sampler {
            Sampler::Random | Sampler::Bayes => {
                let seed =
                    Sha256::new().chain_update(spec.sample_seed.to_be_bytes()).chain_update(axis.path.to_string());
                Ok(Self::Random { stream: Box::new(ChaCha8Rng::from_seed(seed.finalize().into())), next: 0 })
            }
            Sampler::Sobol if samples <= SOBOL_SAMPLES && position < SOBOL_KEYS => {
                Ok(Self::Sobol { dimension: position as u32, seed: spec.sample_seed })
            }
            Sampler::Sobol => {
                let limit = format!("{} samples of {SOBOL_KEYS} keys", grouped(SOBOL_SAMPLES as u128));
                Err(Diagnostic::error(format!("the Sobol sampler makes up to {limit}"))
                    .at(&axis.formula.key)
                    .hint("use sampler = \"random\""))
            }
        }
    }

    /// Each point is the middle of its cell, and so is never 0 or 1.
    pub fn point(&mut self, index: usize) -> f64 {
        match self {
            Self::Random { stream, next } => {
                if index != *next {
                    stream.set_word_pos(2 * index as u128);
                }
                *next = index + 1;
                ((stream.next_u64() >> 12) as f64 + 0.5) / (1_u64 << 52) as f64
            }
            Self::Sobol { dimension, seed } => {
                f64::from(sobol_burley::sample(index as u32, *dimension, *seed)) + 1.0 / f64::from(1 << 24)
            }
        }
    }
}
