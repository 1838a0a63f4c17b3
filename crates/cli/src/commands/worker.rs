//! `testrig worker`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use testrig_client::Access;
use testrig_os::process::{self, Relaunch, Signals};
use testrig_os::{folders, limits};
use testrig_plan::{Attribute, Invalid};
use testrig_planfile::Size;
use testrig_protocol::token::{Role, Token};
use testrig_protocol::worker::MOST_SLOTS;
use testrig_protocol::{AgentName, Weight};
use testrig_worker::{CARRIED_TOKEN, Config, Ending, Error, INSTALLED, ON_TRIAL, Upgrades};

use crate::connection::HubArgs;
use crate::failure::{Failure, Outcome};
use crate::log::LogArgs;
use crate::output;
use crate::supervisor::{SUPERVISED, supervise};

const MOST_THREADS: u64 = 1024;

/// Lend this machine to a hub
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig worker --hub wss://lab:7420 --token-file worker.token
  testrig worker --name lab-3 --weight 50 --attr group=a
  testrig worker --monitor-only --attr role=server")]
pub struct Args {
    /// The agent's name [default: the host's]
    #[arg(long)]
    name: Option<AgentName>,
    /// Its share of a load, compared with the other agents' weights
    #[arg(long, value_name = "N", default_value_t)]
    weight: Weight,
    /// An attribute that runs can select it by; may be repeated
    #[arg(long, value_name = "K=V")]
    attr: Vec<Attribute>,
    /// How many threads make load [default: one for each core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_THREADS))]
    threads: Option<usize>,
    /// How many tests it runs at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_SLOTS)))]
    slots: Option<u32>,
    /// The folder for its secret, its caches and the files of runs [default: $TESTRIG_HOME/workers]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Report this machine's counters, and never take work or files
    #[arg(long)]
    monitor_only: bool,
    /// Leave the list of agents when this worker goes, as a container should
    #[arg(long)]
    ephemeral: bool,
    /// Start it again after a crash; for running it as a logged-in user, whose display its tests get
    #[arg(long)]
    supervise: bool,
    /// Keep this version when the hub has another, and wait if the two cannot work together
    #[arg(long)]
    no_upgrade: bool,
    /// Run the hub's build when it has another version [default, except with --monitor-only]
    #[arg(long, conflicts_with = "no_upgrade")]
    upgrade: bool,
    /// How much of the folders of earlier runs to keep for investigation
    #[arg(long, value_name = "SIZE", default_value = "2GB")]
    keep: Size,
    /// Serve the command that started it: keep no secret and no log, and end with it
    #[arg(long, hide = true)]
    child: bool,
    #[command(flatten)]
    hub: HubArgs,
    #[command(flatten)]
    log: LogArgs,
}

pub async fn run(args: Args) -> Outcome {
    match args.child {
        true => {
            // Without a subscriber, each of HTTP/2's spans is handed to the crate `log`.
            _ = tracing::subscriber::set_global_default(tracing::subscriber::NoSubscriber::new());
            process::exit_with_parent();
        }
        false => args.log.start(),
    }
    let is_on_trial = std::env::var_os(ON_TRIAL).is_some();
    let mut relaunch = Relaunch::prepare()?;
    // A restart begins with the installed file, which may have been replaced.
    let installed = std::env::var_os(INSTALLED);
    let is_upgrade = is_on_trial || installed.is_some();
    relaunch.program = installed.map_or(relaunch.program, PathBuf::from);
    relaunch.unset(INSTALLED);
    let mut attributes = args.attr;
    if args.supervise {
        if std::env::var_os(SUPERVISED).is_none() {
            // The worker's standard input is its tie to the supervisor.
            let file = args.hub.token_file.as_deref();
            if file.is_some_and(testrig_os::files::is_read_once)
                && let Some(token) = args.hub.token()?
            {
                relaunch.set(CARRIED_TOKEN, token.to_string());
            }
            return supervise(relaunch).await;
        }
        if !is_on_trial {
            process::exit_with_parent();
        }
        let has_display = ["DISPLAY", "WAYLAND_DISPLAY"]
            .iter()
            .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
        attributes.insert(0, Attribute::new("supervised", "true")?);
        if has_display {
            attributes.insert(0, Attribute::new("desktop", "true")?);
        }
    }
    let unfit = |why: Invalid| Failure::bad_input(why.problem).and("choose one with --name");
    let name = match args.name {
        Some(name) => name,
        None => process::hostname().parse().map_err(unfit)?,
    };
    let token = token(&args.hub, is_upgrade).await?;
    let access = Access::find(args.hub.named()?, token, Role::Worker)?;
    relaunch.set(CARRIED_TOKEN, access.token.to_string());
    let upgrades = if args.no_upgrade {
        Upgrades::Off("upgrades are off (--no-upgrade)")
    } else if args.monitor_only && !args.upgrade {
        Upgrades::Off("upgrades are off (--monitor-only without --upgrade)")
    } else {
        Upgrades::On(relaunch.program.clone())
    };
    let threads = args.threads.and_then(NonZeroUsize::new);
    let config = Config {
        access,
        name,
        weight: args.weight,
        attributes: attributes.into_iter().collect(),
        keep: args.keep.0,
        threads: threads.unwrap_or_else(limits::cores),
        slots: args.slots.unwrap_or(limits::cores().get() as u32),
        data: args.data.unwrap_or_else(folders::workers),
        monitor_only: args.monitor_only,
        ephemeral: args.ephemeral,
        keeps_secret: !args.child,
        upgrades: (!args.child).then_some(upgrades),
    };
    if is_on_trial {
        let passed = testrig_worker::stand_trial(&config).await?;
        return output::print(passed).map(|()| ExitCode::SUCCESS);
    }
    match testrig_worker::run(config, &mut Signals::listen()?).await? {
        Ending::Stopped => return Ok(ExitCode::SUCCESS),
        Ending::Upgrade(binary) if binary != relaunch.program => {
            let mut upgrade = relaunch.clone();
            upgrade.set(INSTALLED, &relaunch.program);
            upgrade.program = binary;
            tracing::warn!("cannot restart into that build: {}", upgrade.in_place());
        }
        Ending::Upgrade(_) | Ending::Restart => {}
    }
    let error = relaunch.in_place();
    Err(Failure::incomplete(format!("cannot restart: {error}")))
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Hub(error) => error.into(),
            error => Self::bad_input(error),
        }
    }
}

/// A restart reads the token's file again if it can. Nobody has asked for an upgrade, so that keeps
/// the token that works.
async fn token(hub: &HubArgs, is_upgrade: bool) -> Outcome<Option<Token>> {
    let carried = (std::env::var(CARRIED_TOKEN).ok()).and_then(|token| token.parse().ok());
    match (carried, &hub.token_file) {
        (Some(token), file)
            if is_upgrade || file.as_deref().is_some_and(testrig_os::files::is_read_once) =>
        {
            Ok(Some(token))
        }
        (Some(token), _) => Ok(hub.token().unwrap_or(Some(token))),
        (None, file) => {
            if let Some(path) = file {
                await_first_start(path).await;
            }
            hub.token()
        }
    }
}

/// A hub writes its tokens when it first starts, and a worker may start before that.
async fn await_first_start(token: &Path) {
    let hubs_own = folders::tokens_in(Path::new("")).join(Role::Worker.name());
    let missing = || matches!(token.try_exists(), Ok(false));
    if token.ends_with(hubs_own) && missing() {
        tracing::warn!("waiting for a hub to write {}", token.display());
        while missing() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}
