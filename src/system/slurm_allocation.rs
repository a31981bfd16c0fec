//! The CPUs and memory of the Slurm job that this process runs in. Not every cluster enforces them with cgroups.
//!
//! Slurm sets only the variables that apply to a job, and the job inherits the others from the job that submitted it.

use std::process::Command;

/// The variables that are stale if a job inherits them.
pub(crate) const INHERITED_VARIABLES: [&str; 4] =
    ["SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU", "SLURM_CPUS_PER_TASK"];

fn read_positive_variable(name: &str) -> Option<u64> {
    std::env::var(name).ok()?.parse().ok().filter(|&number| number > 0)
}

/// The number of CPUs of this task.
pub(super) fn read_cpu_count() -> Option<u64> {
    ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"].into_iter().filter_map(read_positive_variable).min()
}

/// The allocated bytes. If several variables are set, the job's record decides, or else the lowest limit applies.
pub(super) fn detect_memory_limit() -> Option<u64> {
    let compute_bytes = |name: &str, unit_count: Option<u64>| {
        Some(read_positive_variable(name)?.saturating_mul(unit_count?).saturating_mul(1 << 20))
    };
    // Each limit has the field by which `scontrol show job` reports it.
    let limits = [
        ("MemPerTres=", compute_bytes("SLURM_MEM_PER_GPU", read_positive_variable("SLURM_GPUS_ON_NODE"))),
        ("MinMemoryCPU=", compute_bytes("SLURM_MEM_PER_CPU", read_cpu_count())),
        ("MinMemoryNode=", compute_bytes("SLURM_MEM_PER_NODE", Some(1))),
    ];
    let limits: Vec<(&str, u64)> = limits.into_iter().filter_map(|(field, bytes)| Some((field, bytes?))).collect();
    let job_record = if limits.len() > 1 { query_job_record().unwrap_or_default() } else { String::new() };
    let confirmed = limits.iter().find(|(field, _)| job_record.contains(field));
    confirmed.or_else(|| limits.iter().min_by_key(|(_, bytes)| bytes)).map(|&(_, bytes)| bytes)
}

fn query_job_record() -> Option<String> {
    let job_id = read_positive_variable("SLURM_JOB_ID")?.to_string();
    let output = Command::new("scontrol").args(["show", "job", &job_id]).env_remove("SLURM_CLUSTERS").output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
