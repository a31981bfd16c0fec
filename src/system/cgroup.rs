//! The memory limit that Linux's control groups, of version 1 or 2, put on this process.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

/// The lowest limit in bytes among this process's cgroup and its ancestors. `root` is the file system's root directory.
///
/// A cgroup without a limit file is skipped: in version 2 it has none unless its parent delegates the controller.
pub(super) fn read_memory_limit(root: &Path) -> Option<u64> {
    let memberships = read_to_string(root.join("proc/self/cgroup")).ok()?;
    let mounts = read_to_string(root.join("proc/self/mountinfo")).ok()?;
    let directories = mounts.lines().filter_map(|mount| list_cgroup_directories(root, mount, &memberships)).flatten();
    directories.filter_map(|directory| read_directory_limit(&directory)).min()
}

/// The directories of this process's cgroup and its ancestors, if the `mountinfo` line `mount` can limit memory.
fn list_cgroup_directories(root: &Path, mount: &str, memberships: &str) -> Option<Vec<PathBuf>> {
    let (mount_fields, file_system_fields) = mount.split_once(" - ")?;
    // Version 2 has one hierarchy, whose list of controllers in `/proc/self/cgroup` is empty.
    let controller = match file_system_fields.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => "",
        ["cgroup", _, options] if options.split(',').any(|option| option == "memory") => "memory",
        _ => return None,
    };
    let cgroup = memberships.lines().find_map(|line| {
        let (controllers, cgroup) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then_some(Path::new(cgroup))
    })?;
    let mut paths = mount_fields.split(' ').skip(3).map(|field| field.replace(r"\040", " ").replace(r"\134", r"\"));
    let mounted_cgroup = paths.next()?;
    let mount_point = root.join(paths.next()?.trim_start_matches('/'));
    Some(cgroup.strip_prefix(mounted_cgroup).ok()?.ancestors().map(|ancestor| mount_point.join(ancestor)).collect())
}

fn read_directory_limit(directory: &Path) -> Option<u64> {
    let read_file = |name: &str| read_to_string(directory.join(name)).unwrap_or_default();
    // In version 1, this statistic covers the ancestors that a container does not mount.
    let statistics = read_file("memory.stat");
    let inherited = statistics.lines().find_map(|line| line.strip_prefix("hierarchical_memory_limit "));
    let limits = [&read_file("memory.max"), &read_file("memory.limit_in_bytes"), inherited.unwrap_or_default()];
    limits.into_iter().filter_map(|limit| limit.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::scratch::Scratch;

    const V2_MOUNT: &str = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
    const V1_UNLIMITED: &str = "9223372036854771712\n";

    /// The limit in a file system whose `files` are under `/sys/fs/cgroup`.
    fn read_fake_limit(memberships: &str, mounts: &str, files: &[(&str, &str)]) -> Option<u64> {
        let scratch = Scratch::new();
        scratch.write("proc/self/cgroup", memberships);
        scratch.write("proc/self/mountinfo", format!("22 1 8:1 / / rw - ext4 /dev/sda1 rw\n{mounts}"));
        for (name, content) in files {
            scratch.write(&format!("sys/fs/cgroup/{name}"), content);
        }
        read_memory_limit(&scratch.path(""))
    }

    #[test]
    fn version_2_takes_the_lowest_limit_of_the_ancestors() {
        let files = [
            ("slurm/memory.max", "9000\n"),
            ("slurm/job/memory.max", "5000\n"),
            ("slurm/job/step/memory.max", "max\n"),
            ("slurm/job/small/memory.max", "700\n"),
            ("other/memory.max", "max\n"),
        ];
        let read_limit = |cgroup: &str| read_fake_limit(&format!("0::{cgroup}\n"), V2_MOUNT, &files);
        let cgroups = ["/slurm/job/step", "/slurm/job/step/without_controller", "/slurm/job/small", "/other", "/"];
        assert_eq!(cgroups.map(read_limit), [Some(5000), Some(5000), Some(700), None, None]);
    }

    #[test]
    fn version_1_follows_the_memory_controller() {
        let mounts = "31 24 0:27 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n\
                      32 24 0:28 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,blkio,memory\n\
                      33 24 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n";
        let files = [
            ("memory/memory.limit_in_bytes", V1_UNLIMITED),
            ("memory/job/memory.limit_in_bytes", "5000\n"),
            ("memory/job/step/memory.limit_in_bytes", V1_UNLIMITED),
            ("memory/other/memory.limit_in_bytes", "10\n"),
        ];
        assert_eq!(read_fake_limit("5:cpu:/other\n4:blkio,memory:/job/step\n0::/\n", mounts, &files), Some(5000));
    }

    #[test]
    fn a_container_mounts_only_its_own_cgroup() {
        assert_eq!(read_fake_limit("0::/\n", V2_MOUNT, &[("memory.max", "5000\n")]), Some(5000));
        let mount = r"32 24 0:28 /pod/a\134x2db /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory";
        let files = [
            ("memory/memory.limit_in_bytes", V1_UNLIMITED),
            ("memory/memory.stat", "rss 1\nhierarchical_memory_limit 3000\n"),
        ];
        assert_eq!(read_fake_limit(r"4:memory:/pod/a\x2db", mount, &files), Some(3000));
    }

    #[test]
    fn a_system_without_cgroups_has_no_limit() {
        assert_eq!(read_memory_limit(&Scratch::new().path("")), None);
    }
}
