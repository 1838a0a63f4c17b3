//! The flags that a worker has, whether it is started by hand or as a service.

use clap::builder::RangedU64ValueParser;
use testrig_plan::{Attribute, Attributes, Invalid};
use testrig_planfile::Size;
use testrig_protocol::worker::MOST_SLOTS;
use testrig_protocol::{AgentName, Weight};

use crate::failure::{Failure, Outcome};

const MOST_THREADS: u64 = 1024;

#[derive(clap::Args)]
#[command(next_help_heading = "Worker")]
pub struct WorkerArgs {
    /// The agent's name [default: the host's]
    #[arg(long)]
    name: Option<AgentName>,
    /// Its share of a load, compared with the other agents' weights
    #[arg(long, value_name = "N", default_value_t)]
    pub weight: Weight,
    /// An attribute that runs can select it by; may be repeated
    #[arg(long, value_name = "K=V")]
    pub attr: Vec<Attribute>,
    /// How many threads make load [default: one for each core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_THREADS))]
    pub threads: Option<usize>,
    /// How many tests it runs at once [default: one for each core, within a container's limit]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_SLOTS)))]
    pub slots: Option<u32>,
    /// Report this machine's counters, and never take work or files
    #[arg(long)]
    pub monitor_only: bool,
    /// Leave the list of agents when this worker goes, as a container should
    #[arg(long)]
    pub ephemeral: bool,
    /// Keep this version when the hub has another, and wait if the two cannot work together
    #[arg(long)]
    pub no_upgrade: bool,
    /// Run the hub's build when it has another version [default, except with --monitor-only]
    #[arg(long, conflicts_with = "no_upgrade")]
    pub upgrade: bool,
    /// How much of the folders of earlier runs to keep for investigation
    #[arg(long, value_name = "SIZE", default_value = "2GB")]
    pub keep: Size,
}

impl WorkerArgs {
    pub fn name(&self) -> Outcome<AgentName> {
        let unfit = |why: Invalid| Failure::bad_input(why.problem).and("choose one with --name");
        match &self.name {
            Some(name) => Ok(name.clone()),
            None => testrig_os::process::hostname().parse().map_err(unfit),
        }
    }

    /// All but the name, as words of a command line.
    pub fn words(&self) -> Vec<String> {
        let Self {
            name: _,
            weight,
            attr,
            threads,
            slots,
            monitor_only,
            ephemeral,
            no_upgrade,
            upgrade,
            keep,
        } = self;
        let mut words = vec![format!("--weight={weight}"), format!("--keep={keep}")];
        let attributes = Attributes::from_iter(attr.clone());
        words.extend((attributes.iter()).map(|(name, value)| format!("--attr={name}={value}")));
        words.extend(threads.map(|threads| format!("--threads={threads}")));
        words.extend(slots.map(|slots| format!("--slots={slots}")));
        let switches = [
            ("--monitor-only", monitor_only),
            ("--ephemeral", ephemeral),
            ("--no-upgrade", no_upgrade),
            ("--upgrade", upgrade),
        ];
        let switches = switches.into_iter().filter(|(_, is_on)| **is_on);
        words.extend(switches.map(|(flag, _)| flag.to_owned()));
        words
    }
}
