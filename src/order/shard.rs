//! Dividing an epoch among ranks.

use crate::error::require;
use crate::{Error, Result};

/// What to do when an epoch does not divide evenly among the ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Uneven {
    /// Repeat a few samples, marked as padding, so that all ranks take the same steps.
    #[default]
    Pad,
    /// Leave out the last few samples, so that all ranks take the same steps.
    Drop,
    /// Give every sample exactly once. Ranks may differ in steps, so use it for validation.
    Exact,
}

/// This process's place in a distributed run.
///
/// ```
/// let shard = batchwell::Shard::new(1, 4)?;
/// assert_eq!((shard.rank(), shard.world_size()), (1, 4));
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    rank: usize,
    world_size: usize,
}

/// torchrun comes first and Slurm last, since a Slurm job often starts one of the others.
const LAUNCHERS: [(&str, &str); 5] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

impl Default for Shard {
    /// The only rank of a world of one.
    fn default() -> Self {
        Self { rank: 0, world_size: 1 }
    }
}

impl Shard {
    /// Rank `rank`, counted from 0, of `world_size`.
    ///
    /// # Errors
    /// If the rank is outside the world.
    pub fn new(rank: usize, world_size: usize) -> Result<Self> {
        require!(u32::try_from(world_size).is_ok(), "a world size of {world_size} is too large");
        require!(
            rank < world_size,
            "rank {rank} is outside a world of size {world_size}; ranks count from 0"
        );
        Ok(Self { rank, world_size })
    }

    /// Reads what torchrun, Open MPI, MVAPICH, MPICH, Intel MPI or Slurm's `srun` set. Without any,
    /// the world is one rank.
    ///
    /// # Errors
    /// If a launcher's variables are incomplete or are not numbers.
    pub fn from_env() -> Result<Self> {
        let number = |name: &str| match std::env::var(name) {
            Err(_) => Ok(None),
            Ok(text) => text.trim().parse().map(Some).map_err(|_| {
                Error::config(format_args!("{name} is {text:?}, which is not a whole number"))
            }),
        };
        for (rank_name, size_name) in LAUNCHERS {
            let Some(size) = number(size_name)? else { continue };
            let unset =
                || Error::config(format_args!("{size_name} is set, but {rank_name} is not"));
            return Self::new(number(rank_name)?.ok_or_else(unset)?, size);
        }
        require!(number("RANK")?.is_none(), "RANK is set, but WORLD_SIZE is not");
        Ok(Self::default())
    }

    /// This process's rank, counted from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn world_size(&self) -> usize {
        self.world_size
    }

    /// How many of `total` rows this rank gets, padding included.
    pub(crate) fn share(&self, total: u64, uneven: Uneven) -> u64 {
        let world = self.world_size as u64;
        match uneven {
            Uneven::Pad => total.div_ceil(world),
            Uneven::Drop => total / world,
            Uneven::Exact => total.saturating_sub(self.rank as u64).div_ceil(world),
        }
    }
}
