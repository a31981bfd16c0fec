//! The machine and the operating system: resources, the executable, the allocator, paths and child processes.

pub(crate) mod build_info;
mod cgroup;
pub(crate) mod memory;
pub(crate) mod output_files;
pub(crate) mod paths;
pub(crate) mod resources;
pub(crate) mod slurm_allocation;
pub(crate) mod stderr_capture;
pub(crate) mod worker_exit;
