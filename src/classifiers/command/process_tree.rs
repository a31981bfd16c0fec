//! The descendants of a supervisor, and their memory.

use rustix::process::{Pid, Signal, kill_process};
use std::collections::HashMap;
use std::io;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

#[derive(Clone, Copy)]
struct Descendant {
    pid: libc::pid_t,
    is_in_group: bool,
    resident_bytes: u64,
}

/// The descendants of `root`, including the orphans in its process group.
fn list_descendants(root: u32) -> io::Result<Vec<Descendant>> {
    let mut system = System::new().map_err(io::Error::other)?;
    let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, refresh_kind);
    let mut children: HashMap<u32, Vec<Descendant>> = HashMap::new();
    for (pid, process) in system.processes().iter().filter(|(pid, _)| pid.as_u32() != root) {
        let pid = pid.as_u32() as libc::pid_t;
        // rustix assumes a nonzero group id, which kernel threads and groups outside a container do not have.
        // SAFETY: `getpgid` takes no pointers.
        let is_in_group = unsafe { libc::getpgid(pid) } == root as libc::pid_t;
        let parent = if is_in_group { root } else { process.parent().map_or(0, sysinfo::Pid::as_u32) };
        children.entry(parent).or_default().push(Descendant { pid, is_in_group, resident_bytes: process.memory() });
    }
    let mut descendants = Vec::new();
    let mut parents = vec![root];
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            parents.push(child.pid as u32);
            descendants.push(child);
        }
    }
    Ok(descendants)
}

/// Kills the descendants of `root` that have left its process group, as `timeout` and `setsid` do.
pub(super) fn kill_outside_group(root: u32) {
    for descendant in list_descendants(root).unwrap_or_default().iter().filter(|descendant| !descendant.is_in_group) {
        if let Some(pid) = Pid::from_raw(descendant.pid) {
            _ = kill_process(pid, Signal::KILL);
        }
    }
}

/// The bytes that the descendants of `root` hold, if that exceeds `limit`. Shared pages count once.
///
/// This samples resident memory, since a limit on address space would break runtimes that reserve far more than
/// they touch.
pub(super) fn measure_excess_memory(root: u32, limit: u64) -> io::Result<Option<u64>> {
    let mut bytes = u64::MAX;
    // A sample overcounts if processes that share pages exit while it is taken, so a second one must confirm it.
    for _ in 0..2 {
        let descendants = list_descendants(root)?;
        // Resident sizes are an upper bound, and far cheaper to read than proportional sizes.
        if descendants.iter().map(|descendant| descendant.resident_bytes).sum::<u64>() <= limit {
            return Ok(None);
        }
        bytes = bytes.min(descendants.iter().map(read_proportional_bytes).sum());
        if bytes <= limit {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

/// Linux's proportional set size, which divides each page among the processes that map it; elsewhere the resident size.
fn read_proportional_bytes(process: &Descendant) -> u64 {
    let rollup = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", process.pid)).unwrap_or_default();
    let field = rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.strip_suffix("kB"));
    field.and_then(|field| field.trim().parse::<u64>().ok()).map_or(process.resident_bytes, |kibibytes| kibibytes << 10)
}
