//! What this process may use of the machine.

use once_cell::sync::Lazy;

use crate::{ByteSize, Error, ErrorKind, Result};

/// The ranks that a launcher says it started on this machine.
static LOCAL_RANKS: Lazy<usize> = Lazy::new(|| {
    let names = ["LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"];
    let counts = names.iter().filter_map(|name| std::env::var(name).ok());
    counts.filter_map(|text| largest_count(&text)).next().unwrap_or(1).max(1)
});

// Each of the two sees limits that the other misses.
static CPUS: Lazy<usize> = Lazy::new(|| {
    num_cpus::get().min(std::thread::available_parallelism().map_or(usize::MAX, usize::from))
});

static THREADS: Lazy<usize> = Lazy::new(|| {
    let allowed = cpus();
    // mpirun and srun may already have given each rank CPUs of its own; torchrun never does.
    let bound =
        std::env::var_os("LOCAL_WORLD_SIZE").is_none() && allowed < num_cpus::get_physical();
    if bound { allowed } else { (allowed / *LOCAL_RANKS).max(1) }
});

static MEMORY: Lazy<u64> =
    Lazy::new(|| platform::memory().unwrap_or(u64::MAX) / *LOCAL_RANKS as u64);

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

/// Refuses to hold data of this size, since training needs memory too.
pub(crate) fn check_loadable(bytes: u64, advice: &str) -> Result<()> {
    let limit = default_memory_limit();
    if bytes <= limit / 2 {
        return Ok(());
    }
    let limit = ByteSize(limit);
    let message =
        format_args!("loading it whole would take over half of the {limit} of memory; {advice}");
    Err(Error::new(ErrorKind::Memory, message))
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
