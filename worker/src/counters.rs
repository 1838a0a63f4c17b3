//! Samples the machine every second, on a thread of its own because reading it can block.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use sysinfo::{DiskRefreshKind, Disks, MemoryRefreshKind, Networks, System};
use testrig_protocol::worker::Counters;
use tokio::sync::watch;

const INTERVAL: Duration = Duration::from_secs(1);

pub(crate) fn sample() -> watch::Receiver<Option<Counters>> {
    let (samples, receiver) = watch::channel(None);
    thread::spawn(move || {
        let mut sampler = match Sampler::new() {
            Ok(sampler) => sampler,
            Err(error) => return tracing::warn!("cannot read this machine's counters: {error}"),
        };
        thread::sleep(sysinfo::MINIMUM_CPU_UPDATE_INTERVAL);
        while samples.send(Some(sampler.next())).is_ok() {
            thread::sleep(INTERVAL);
        }
    });
    receiver
}

struct Sampler {
    system: System,
    networks: Networks,
    disks: Disks,
    taken: Instant,
}

fn disk_traffic() -> DiskRefreshKind {
    DiskRefreshKind::nothing().with_io_usage()
}

impl Sampler {
    fn new() -> Result<Self, sysinfo::Error> {
        let mut system = System::new()?;
        system.refresh_cpu_usage();
        Ok(Self {
            system,
            networks: Networks::new_with_refreshed_list()?,
            disks: Disks::new_with_refreshed_list_specifics(disk_traffic())?,
            taken: Instant::now(),
        })
    }

    fn next(&mut self) -> Counters {
        self.system.refresh_cpu_usage();
        self.system
            .refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        self.networks.refresh(true);
        self.disks.refresh_specifics(true, disk_traffic());
        let seconds = std::mem::replace(&mut self.taken, Instant::now())
            .elapsed()
            .as_secs_f64();
        let per_second = |bytes: u64| (bytes as f64 / seconds) as u64;
        // A device that is mounted in several places is listed once for each.
        let disks: BTreeMap<_, _> = self
            .disks
            .iter()
            .map(|disk| (disk.name(), disk.usage()))
            .collect();
        Counters {
            // JSON cannot carry a NaN, and `max` gives 0 for one.
            cpu_percent: (self.system.global_cpu_usage().max(0.0) * 10.0).round() / 10.0,
            memory_bytes: self.system.used_memory(),
            memory_total_bytes: self.system.total_memory(),
            network_received: per_second(self.networks.values().map(|n| n.received()).sum()),
            network_sent: per_second(self.networks.values().map(|n| n.transmitted()).sum()),
            disk_read: per_second(disks.values().map(|usage| usage.read_bytes).sum()),
            disk_written: per_second(disks.values().map(|usage| usage.written_bytes).sum()),
        }
    }
}
