//! Waiting for child processes and other asynchronous events.

use std::time::{Duration, Instant};

/// Polls `condition` until it holds, and panics after 30 seconds.
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30), "timed out waiting for: {description}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether the process `pid` has exited, reaped or not.
pub fn has_process_exited(pid: &str) -> bool {
    let mut system = sysinfo::System::new().unwrap();
    let pid = pid.trim().parse().unwrap();
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), true);
    system.process(pid).is_none_or(|process| process.status() == sysinfo::ProcessStatus::Zombie)
}
