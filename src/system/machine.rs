//! What this process may use of the machine.

use once_cell::sync::Lazy;

/// The stack of a thread that runs the user's code: as much as a main thread usually has.
pub(crate) const STACK_BYTES: usize = 8 << 20;

/// The ranks that a launcher says it started on this machine.
static LOCAL_RANKS: Lazy<usize> = Lazy::new(|| {
    let names = [
        "LOCAL_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
        "MV2_COMM_WORLD_LOCAL_SIZE",
        "MPI_LOCALNRANKS",
        "SLURM_STEP_TASKS_PER_NODE",
    ];
    let counts = names.iter().filter_map(|name| std::env::var(name).ok());
    counts.filter_map(|text| largest_count(&text)).next().unwrap_or(1).max(1)
});

// `num_cpus` and the standard library each see limits that the other misses.
static CPUS: Lazy<usize> = Lazy::new(|| {
    num_cpus::get().min(std::thread::available_parallelism().map_or(usize::MAX, usize::from))
});

static THREADS: Lazy<usize> = Lazy::new(|| {
    // mpirun and srun may already have bound each rank to CPUs of its own; torchrun never does.
    let is_bound = std::env::var_os("LOCAL_WORLD_SIZE").is_none()
        && platform::cpus_in_affinity().is_some_and(|own| own < num_cpus::get_physical());
    if is_bound { cpus() } else { (cpus() / *LOCAL_RANKS).max(1) }
});

static MEMORY: Lazy<u64> =
    Lazy::new(|| platform::memory().unwrap_or(u64::MAX) / *LOCAL_RANKS as u64);

/// How many files the process may have open, where the system tells.
#[cfg(any(feature = "text", feature = "_remote"))]
pub(crate) fn open_file_limit() -> Option<usize> {
    let limits = std::fs::read_to_string("/proc/self/limits").ok()?;
    let values = limits.lines().find_map(|line| line.strip_prefix("Max open files"))?;
    values.split_whitespace().next()?.parse().ok()
}

/// The CPUs that the process may use.
pub(crate) fn cpus() -> usize {
    *CPUS
}

/// This rank's share of the CPUs that the process may use.
pub(crate) fn default_threads() -> usize {
    *THREADS
}

/// This rank's share of the memory that the container or the machine allows.
pub(crate) fn default_memory_limit() -> u64 {
    *MEMORY
}

/// Reads a plain number, or Slurm's list by node, such as `4(x2),3`.
fn largest_count(text: &str) -> Option<usize> {
    text.split(',').filter_map(|entry| entry.split('(').next()?.trim().parse().ok()).max()
}

/// The memory that this process holds, as the system counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResidentMemory {
    /// Bytes resident now.
    pub now: u64,
    /// The most bytes that were ever resident. Only Linux tells; elsewhere it equals `now`.
    pub peak: u64,
}

impl ResidentMemory {
    /// Asks the system, which may not answer.
    pub fn measure() -> Option<Self> {
        platform::resident()
    }
}

#[cfg(target_os = "linux")]
mod platform {
    use std::fs::read_to_string;
    use std::path::Path;

    use super::ResidentMemory;

    pub fn memory() -> Option<u64> {
        let machine = kilobytes(&read_to_string("/proc/meminfo").ok()?, "MemTotal:")?;
        let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
        Some(
            cgroup_limit(Path::new("/sys/fs/cgroup"), &groups)
                .map_or(machine, |limit| limit.min(machine)),
        )
    }

    /// The lowest limit of the process's control group and its ancestors, in either version.
    pub fn cgroup_limit(mount: &Path, groups: &str) -> Option<u64> {
        let files = groups.lines().filter_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
            let (folder, file) = match controllers {
                "" => ("", "memory.max"),
                _ if controllers.split(',').any(|c| c == "memory") => {
                    ("memory", "memory.limit_in_bytes")
                }
                _ => return None,
            };
            Some(
                Path::new(group)
                    .ancestors()
                    .map(move |group| mount.join(folder).join(group).join(file)),
            )
        });
        files.flatten().filter_map(|file| read_to_string(file).ok()?.trim().parse().ok()).min()
    }

    /// The CPUs that the process may run on. Unlike a quota, which ranks share, this tells whether
    /// a launcher has bound it.
    pub fn cpus_in_affinity() -> Option<usize> {
        cpus_in_status(&read_to_string("/proc/self/status").ok()?)
    }

    pub fn cpus_in_status(status: &str) -> Option<usize> {
        let mask = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed:"))?;
        let digits = mask.chars().filter_map(|digit| digit.to_digit(16));
        Some(digits.map(|digit| digit.count_ones() as usize).sum())
    }

    pub fn resident() -> Option<ResidentMemory> {
        let status = read_to_string("/proc/self/status").ok()?;
        Some(ResidentMemory {
            now: kilobytes(&status, "VmRSS:")?,
            peak: kilobytes(&status, "VmHWM:")?,
        })
    }

    fn kilobytes(table: &str, key: &str) -> Option<u64> {
        let value = table.lines().find_map(|line| line.strip_prefix(key))?;
        Some(1024 * value.split_whitespace().next()?.parse::<u64>().ok()?)
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use sysinfo::{ProcessesToUpdate, System};

    use super::ResidentMemory;

    pub fn memory() -> Option<u64> {
        let mut system = System::new();
        system.refresh_memory();
        Some(system.total_memory()).filter(|&bytes| bytes > 0)
    }

    pub fn cpus_in_affinity() -> Option<usize> {
        Some(num_cpus::get())
    }

    pub fn resident() -> Option<ResidentMemory> {
        let (mut system, this) = (System::new(), sysinfo::get_current_pid().ok()?);
        system.refresh_processes(ProcessesToUpdate::Some(&[this]), false);
        system
            .process(this)
            .map(|process| ResidentMemory { now: process.memory(), peak: process.memory() })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn slurm_lists_give_the_fullest_node() {
        assert_eq!(
            ["8", "4(x2),3", "2,5(x3)", "?"].map(super::largest_count),
            [Some(8), Some(4), Some(5), None]
        );
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_binding_is_read_from_the_affinity_mask() {
        let status = "Cpus_allowed:\t00000003,000000f0\nCpus_allowed_list:\t4-7,32-33\n";
        assert_eq!(super::platform::cpus_in_status(status), Some(6));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_lowest_ancestor_limit_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("pod/memory.max", "1000\n"),
            ("pod/job/memory.max", "max\n"),
            ("memory/old/memory.limit_in_bytes", "700\n"),
        ] {
            let file = mount.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, limit).unwrap();
        }
        let limit = |groups| super::platform::cgroup_limit(mount.path(), groups);
        assert_eq!(limit("0::/pod/job\n"), Some(1000));
        assert_eq!(limit("4:memory:/old\n1:cpu:/pod\n"), Some(700));
        assert_eq!(limit("0::/\n"), None);
    }
}
