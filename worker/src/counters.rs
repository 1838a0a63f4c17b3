//! Samples the machine every second, on a thread of its own because reading it can block.
//!
//! In a container, CPU and memory are held against its limits.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use sysinfo::{
    DiskRefreshKind, Disks, MemoryRefreshKind, Networks, ProcessRefreshKind, ProcessesToUpdate,
    System,
};
use testrig_os::addresses::LOOPBACK_INTERFACE;
use testrig_os::clock::Processor;
use testrig_os::container::{ContainerLimits, CpuQuota};
use testrig_os::process::has_name;
use testrig_protocol::worker::{Counters, ProcessCounters};
use tokio::sync::watch;

const INTERVAL: Duration = Duration::from_secs(1);

type Sample = (Option<Counters>, Vec<ProcessCounters>);

pub(crate) struct Sampling {
    pub samples: watch::Receiver<Sample>,
    /// The programs to sample too.
    pub names: watch::Sender<Vec<String>>,
}

pub(crate) fn sample() -> Sampling {
    let (sender, samples) = watch::channel(Sample::default());
    let (names, wanted) = watch::channel(Vec::new());
    thread::spawn(move || {
        let mut sampler = match Sampler::new() {
            Ok(sampler) => sampler,
            Err(error) => return tracing::warn!("cannot read this machine's counters: {error}"),
        };
        thread::sleep(sysinfo::MINIMUM_CPU_UPDATE_INTERVAL);
        loop {
            let (counters, names) = (sampler.next(), wanted.borrow().clone());
            if sender
                .send((Some(counters), sampler.processes(names)))
                .is_err()
            {
                return;
            }
            thread::sleep(INTERVAL.saturating_sub(sampler.taken.elapsed()));
        }
    });
    Sampling { samples, names }
}

struct Sampler {
    system: System,
    processor: Processor,
    networks: Networks,
    disks: Disks,
    container: ContainerLimits,
    /// The container's quota at the sample before.
    quota: Option<CpuQuota>,
    taken: Instant,
    /// This is set while processes are watched. Their CPU time has its own clock.
    processes: Option<System>,
}

fn disk_traffic() -> DiskRefreshKind {
    DiskRefreshKind::nothing().with_io_usage()
}

impl Sampler {
    fn new() -> Result<Self, Box<dyn std::error::Error>> {
        let container = ContainerLimits::of_this_process();
        Ok(Self {
            system: System::new()?,
            processor: Processor::new()?,
            quota: container.cpu_quota(),
            container,
            networks: Networks::new_with_refreshed_list()?,
            disks: Disks::new_with_refreshed_list_specifics(disk_traffic())?,
            taken: Instant::now(),
            processes: None,
        })
    }

    /// The first sample gives nothing: a share of the CPU takes two.
    fn processes(&mut self, names: Vec<String>) -> Vec<ProcessCounters> {
        let earlier = self.processes.take().filter(|_| !names.is_empty());
        let is_first = earlier.is_none();
        self.processes = earlier.or_else(|| names.first().and_then(|_| System::new().ok()));
        let Some(system) = &mut self.processes else {
            return Vec::new();
        };
        let wanted = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_cpu()
            .with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let sum = |name: String| {
            let own = system
                .processes()
                .values()
                .filter(|process| has_name(process.name(), &name));
            let figures = own.map(|process| (process.cpu_usage().max(0.0), process.memory()));
            let (cpu, memory_bytes) = figures.reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
            Some(ProcessCounters {
                name,
                cpu_percent: (cpu * 10.0).round() / 10.0,
                memory_bytes,
            })
        };
        names
            .into_iter()
            .filter(|_| !is_first)
            .filter_map(sum)
            .collect()
    }

    fn cpu_percent(&mut self, seconds: f64) -> f32 {
        let (busy, cores) = self.processor.busy(self.container.cpuset().as_deref());
        let before = std::mem::replace(&mut self.quota, self.container.cpu_quota());
        match before.zip(self.quota) {
            Some((before, now)) if now.cores < cores as f64 => {
                let used = now.used.saturating_sub(before.used).as_secs_f64();
                (100.0 * used / seconds / now.cores).min(100.0) as f32
            }
            _ => busy,
        }
    }

    fn next(&mut self) -> Counters {
        self.system
            .refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        self.networks.refresh(true);
        self.disks.refresh_specifics(true, disk_traffic());
        let seconds = std::mem::replace(&mut self.taken, Instant::now())
            .elapsed()
            .as_secs_f64();
        let per_second = |bytes: u64| (bytes as f64 / seconds) as u64;
        let cpu_percent = self.cpu_percent(seconds);
        let (memory_bytes, memory_total_bytes) = match self.container.memory_limit() {
            Some(own) if own.limit < self.system.total_memory() => (own.used, own.limit),
            _ => (self.system.used_memory(), self.system.total_memory()),
        };
        let networks = self
            .networks
            .iter()
            .filter(|(name, _)| *name != LOOPBACK_INTERFACE);
        let networks = networks.map(|(_, network)| network);
        // A device that is mounted in several places is listed once for each.
        let disks: BTreeMap<_, _> = self
            .disks
            .iter()
            .map(|disk| (disk.name(), disk.usage()))
            .collect();
        Counters {
            // JSON cannot carry a NaN, and `max` gives 0 for one.
            cpu_percent: (cpu_percent.max(0.0) * 10.0).round() / 10.0,
            memory_bytes,
            memory_total_bytes,
            network_received: per_second(networks.clone().map(|n| n.received()).sum()),
            network_sent: per_second(networks.map(|n| n.transmitted()).sum()),
            disk_read: per_second(disks.values().map(|usage| usage.read_bytes).sum()),
            disk_written: per_second(disks.values().map(|usage| usage.written_bytes).sum()),
        }
    }
}
