//! The processor, threads and memory that this process may use, and the memory that it does use.

use super::{cgroup, slurm_allocation};
use crate::error::{Error, Result};
use bytesize::ByteSize;
use rustix::process::{Resource, getrlimit};
use std::path::Path;
use std::sync::OnceLock;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

/// The resident memory of the program and its threads, regardless of the data.
const PROGRAM_BYTES: u64 = 24 << 20;

/// An upper bound on the resident memory of the process, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MemoryLimit(pub u64);

impl MemoryLimit {
    /// `bytes`, or the default of `limits.memory`.
    pub(crate) fn new(bytes: Option<u64>) -> Self {
        Self(bytes.unwrap_or_else(|| resolve_memory_limit(None)))
    }

    /// The limit whose [`Self::capacity`] is `capacity`.
    pub(crate) fn from_capacity(capacity: u64) -> Self {
        Self(capacity.saturating_add(PROGRAM_BYTES.min(capacity)))
    }

    /// The bytes that remain for data after those of the program itself.
    pub(crate) fn capacity(self) -> u64 {
        self.0 - PROGRAM_BYTES.min(self.0 / 2)
    }

    /// Fails if `required_bytes` exceed the capacity. `activity` is the subject of the error message.
    pub(crate) fn check_capacity(self, activity: &str, required_bytes: u64) -> Result<()> {
        if required_bytes <= self.capacity() { Ok(()) } else { Err(self.make_error(activity, required_bytes)) }
    }

    /// The error for an `activity` whose `required_bytes` exceed the capacity.
    pub(crate) fn make_error(self, activity: &str, required_bytes: u64) -> Error {
        let required = ByteSize(Self::from_capacity(required_bytes).0);
        Error::new(format!("{activity} needs about {required} of memory, and `limits.memory` is {}", ByteSize(self.0)))
    }
}

/// The number of threads that the machine, this process's cgroup and its Slurm allocation allow.
pub(crate) fn detect_thread_count() -> usize {
    let available = std::thread::available_parallelism().map_or(1, usize::from);
    slurm_allocation::read_cpu_count().map_or(available, |cpus| available.min(cpus as usize))
}

/// The bytes for a run: `limit`, or else four fifths of what the machine, this process's cgroup, its
/// address limit and its Slurm allocation allow; never more than they allow.
pub(crate) fn resolve_memory_limit(limit: Option<u64>) -> u64 {
    static ALLOWED_BYTES: OnceLock<u64> = OnceLock::new();
    let allowed = *ALLOWED_BYTES.get_or_init(detect_allowed_memory);
    limit.map_or(allowed / 5 * 4, |limit| limit.min(allowed))
}

fn detect_allowed_memory() -> u64 {
    let limits = [
        detect_installed_memory(),
        cgroup::read_memory_limit(Path::new("/")),
        detect_address_limit(),
        slurm_allocation::detect_memory_limit(),
    ];
    limits.into_iter().flatten().filter(|&bytes| bytes > 0).min().unwrap_or(4 << 30)
}

fn detect_installed_memory() -> Option<u64> {
    let refresh_kind = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    Some(System::new_with_specifics(refresh_kind).ok()?.total_memory())
}

/// Half of `ulimit -v`, since thread stacks and allocator arenas use address space that is not resident.
fn detect_address_limit() -> Option<u64> {
    getrlimit(Resource::As).current.map(|bytes| bytes / 2)
}

/// The processor's brand name, or its architecture where that is unknown.
pub(crate) fn detect_cpu_name() -> String {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing())).ok();
    let cpu = system.as_ref().and_then(|system| system.cpus().first());
    cpu.map_or(std::env::consts::ARCH, |cpu| cpu.brand().trim()).to_owned()
}

/// The peak resident bytes of this process, or of any child of it that has ended if that is higher.
pub(crate) fn measure_peak_memory() -> u64 {
    let read_max_rss = |who| {
        // SAFETY: `rusage` has only integer fields, for which zero is valid, and the call only writes to it.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(who, &raw mut usage);
            usage
        };
        usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
    };
    read_max_rss(libc::RUSAGE_SELF).max(read_max_rss(libc::RUSAGE_CHILDREN))
}

/// Measures the current resident memory of this process.
pub(crate) struct ResidentMemoryMeter(Option<System>);

impl ResidentMemoryMeter {
    pub(crate) fn new() -> Self {
        Self(System::new().ok())
    }

    /// The resident bytes, or 0 where the platform does not report them.
    pub(crate) fn measure_bytes(&mut self) -> u64 {
        let Some(system) = &mut self.0 else { return 0 };
        let pid = Pid::from_u32(std::process::id());
        let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh_kind);
        system.process(pid).map_or(0, sysinfo::Process::memory)
    }
}
