//! The limits that control groups put on this process, as in a container, and what is used of them.
//!
//! Both versions are read. A limit may be on any group above the process's own, and the tightest counts.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::container::{CpuQuota, MemoryLimit};

#[derive(Debug)]
pub struct Cgroups {
    cpu: Option<Group>,
    /// Version 1 may count CPU time in another hierarchy than the one that limits it.
    cpuacct: Option<Group>,
    cpuset: Option<Group>,
    memory: Option<Group>,
}

/// A process's group in one hierarchy.
#[derive(Debug)]
struct Group {
    mount: PathBuf,
    /// The group's path below the mount.
    path: PathBuf,
    is_v1: bool,
}

impl Group {
    /// Finds a group in the texts of `/proc/self/cgroup` and `/proc/self/mountinfo`.
    fn find(controller: &str, memberships: &str, mounts: &str) -> Option<Self> {
        let names_it = |list: &str| list.split(',').any(|name| name == controller);
        let mut groups = memberships
            .lines()
            .filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let v1 = groups.clone().find(|(list, _)| names_it(list));
        let (_, own) = v1.or_else(|| groups.find(|(list, _)| list.is_empty()))?;
        mounts.lines().find_map(|line| {
            let (place, source) = line.split_once(" - ")?;
            let fits = match Vec::from_iter(source.split(' '))[..] {
                ["cgroup", _, options] => names_it(options),
                ["cgroup2", ..] => v1.is_none(),
                _ => false,
            };
            // A container may have only its own part of the hierarchy mounted.
            let mut place = place.split(' ').skip(3);
            let path = Path::new(own).strip_prefix(place.next().filter(|_| fits)?);
            Some(Self {
                path: path.ok()?.to_owned(),
                mount: place.next()?.into(),
                is_v1: v1.is_some(),
            })
        })
    }

    fn read(&self, level: &Path, file: &str) -> Option<String> {
        fs::read_to_string(self.mount.join(level).join(file)).ok()
    }

    /// No limit is written as `max` or `-1`, which give `None`.
    fn number(&self, level: &Path, file: &str) -> Option<u64> {
        self.read(level, file)?.trim().parse().ok()
    }

    fn statistic(&self, level: &Path, file: &str, name: &str) -> Option<u64> {
        let text = self.read(level, file)?;
        let mut pairs = text.lines().filter_map(|line| line.split_once(' '));
        pairs.find(|pair| pair.0 == name)?.1.parse().ok()
    }

    /// The lowest limit, and its group. Of equal ones the outermost counts, since more processes share it.
    fn tightest<T: PartialOrd>(&self, limit: impl Fn(&Path) -> Option<T>) -> Option<(T, &Path)> {
        let levels = self.path.ancestors();
        levels
            .filter_map(|level| Some((limit(level)?, level)))
            .reduce(|inner, outer| if inner.0 < outer.0 { inner } else { outer })
    }
}

impl Cgroups {
    /// Limits can change while a process runs, so each question reads them again.
    pub fn of_this_process() -> Self {
        let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        Self::new(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"))
    }

    fn new(memberships: &str, mounts: &str) -> Self {
        let group = |controller| Group::find(controller, memberships, mounts);
        Self {
            cpu: group("cpu"),
            cpuacct: group("cpuacct"),
            cpuset: group("cpuset"),
            memory: group("memory"),
        }
    }

    pub fn cpu_quota(&self) -> Option<CpuQuota> {
        let group = self.cpu.as_ref()?;
        let (cores, level) = group.tightest(|level| {
            let (quota, period) = if group.is_v1 {
                let number = |file| group.number(level, file);
                (number("cpu.cfs_quota_us")?, number("cpu.cfs_period_us")?)
            } else {
                let text = group.read(level, "cpu.max")?;
                let (quota, period) = text.trim().split_once(' ')?;
                (quota.parse().ok()?, period.parse().ok()?)
            };
            Some(quota as f64 / period.max(1) as f64)
        })?;
        let used = match group.is_v1 {
            true => Duration::from_nanos(self.cpuacct.as_ref()?.number(level, "cpuacct.usage")?),
            false => Duration::from_micros(group.statistic(level, "cpu.stat", "usage_usec")?),
        };
        Some(CpuQuota { cores, used })
    }

    /// The numbers of the cores that it is confined to.
    pub fn cpuset(&self) -> Option<Vec<usize>> {
        let group = self.cpuset.as_ref()?;
        let file = match group.is_v1 {
            true => "cpuset.effective_cpus",
            false => "cpuset.cpus.effective",
        };
        let list = (group.path.ancestors()).find_map(|level| group.read(level, file))?;
        let mut cores = Vec::new();
        for range in list.trim().split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            cores.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
        }
        Some(cores)
    }

    /// Version 1 gives a huge limit where there is none.
    pub fn memory_limit(&self) -> Option<MemoryLimit> {
        let group = self.memory.as_ref()?;
        let [most, usage, cached] = match group.is_v1 {
            true => [
                "memory.limit_in_bytes",
                "memory.usage_in_bytes",
                "total_inactive_file",
            ],
            false => ["memory.max", "memory.current", "inactive_file"],
        };
        let statistic = |level: &Path, name| group.statistic(level, "memory.stat", name);
        let own = group.tightest(|level| group.number(level, most));
        // Version 1 also tells of a limit on a group that a container cannot see.
        let hidden = statistic(&group.path, "hierarchical_memory_limit");
        let limits = own.into_iter().chain(hidden.zip(Some(Path::new(""))));
        let (limit, level) = limits.min_by_key(|(limit, _)| *limit)?;
        let used = group.number(level, usage)?;
        Some(MemoryLimit {
            limit,
            used: used.saturating_sub(statistic(level, cached).unwrap_or(0)),
        })
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    /// Each mount is its root within the hierarchy, its folder, its type and its options.
    fn tree(memberships: &str, mounts: &[[&str; 4]], files: &[(&str, &str)]) -> (Cgroups, TempDir) {
        let top = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = top.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let lines = mounts.iter().map(|[root, folder, kind, options]| {
            let folder = top.path().join(folder);
            let folder = folder.display();
            format!("37 36 0:33 {root} {folder} rw shared:9 - {kind} cgroup {options}\n")
        });
        (Cgroups::new(memberships, &String::from_iter(lines)), top)
    }

    fn quota(cores: f64, seconds: u64) -> Option<CpuQuota> {
        let used = Duration::from_secs(seconds);
        Some(CpuQuota { cores, used })
    }

    fn memory(used: u64, limit: u64) -> Option<MemoryLimit> {
        Some(MemoryLimit { limit, used })
    }

    #[test]
    fn the_tightest_of_nested_limits_counts_with_all_that_is_used_under_it() {
        let files = [
            ("pod/cpu.max", "150000 100000"),
            ("pod/cpu.stat", "usage_usec 9000000\nuser_usec 1"),
            ("pod/memory.max", "4000"),
            ("pod/memory.current", "3000"),
            ("pod/cpuset.cpus.effective", "0-2,7"),
            ("pod/box/cpu.max", "400000 100000"),
            ("pod/box/cpu.stat", "usage_usec 2000000"),
            ("pod/box/memory.max", "1000"),
            ("pod/box/memory.current", "900"),
            ("pod/box/memory.stat", "active_file 7\ninactive_file 300"),
            ("pod/box/job/cpu.max", "max 100000"),
            ("pod/box/job/memory.max", "max"),
        ];
        let (groups, _top) = tree("0::/pod/box/job", &[["/", "", "cgroup2", "rw"]], &files);
        assert_eq!(groups.cpu_quota(), quota(1.5, 9));
        assert_eq!(groups.memory_limit(), memory(600, 1000));
        assert_eq!(groups.cpuset().unwrap(), [0, 1, 2, 7]);
    }

    #[test]
    fn version_1_is_read_where_a_container_sees_only_its_own_part() {
        let memberships = "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a/job\n0::/docker/a";
        let mounts = [
            ["/", "unified", "cgroup2", "rw"],
            ["/docker/a", "cpu", "cgroup", "rw,cpu,cpuacct"],
            ["/docker/a", "memory", "cgroup", "rw,memory"],
        ];
        let statistics = "inactive_file 1\nhierarchical_memory_limit 800\ntotal_inactive_file 100";
        let files = [
            ("cpu/cpu.cfs_quota_us", "25000"),
            ("cpu/cpu.cfs_period_us", "50000"),
            ("cpu/cpuacct.usage", "3000000000"),
            ("cpu/job/cpu.cfs_quota_us", "-1"),
            ("cpu/job/cpu.cfs_period_us", "100000"),
            ("memory/memory.limit_in_bytes", "9223372036854771712"),
            ("memory/memory.usage_in_bytes", "500"),
            ("memory/memory.stat", statistics),
        ];
        let (groups, _top) = tree(memberships, &mounts, &files);
        assert_eq!(groups.cpu_quota(), quota(0.5, 3));
        assert_eq!(groups.memory_limit(), memory(400, 800));
    }

    #[test]
    fn a_group_without_limits_has_none() {
        let files = [("cpu.max", "max 100000"), ("memory.max", "max")];
        for memberships in ["0::/", ""] {
            let (groups, _top) = tree(memberships, &[["/", "", "cgroup2", "rw"]], &files);
            assert_eq!((groups.cpu_quota(), groups.memory_limit()), (None, None));
        }
    }
}
