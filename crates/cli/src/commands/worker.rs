//! `testrig worker`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use testrig_client::Access;
use testrig_os::process::{self, Relaunch, Signals};
use testrig_os::{folders, limits, session};
use testrig_plan::Attribute;
use testrig_protocol::token::{Role, Token};
use testrig_worker::{CARRIED_TOKEN, Config, Ending, Error, INSTALLED, ON_TRIAL, Upgrades};

use crate::connection::HubArgs;
use crate::failure::{Failure, Outcome};
use crate::log::LogArgs;
use crate::output;
use crate::supervisor::{Owner, SUPERVISED, supervise};
use crate::worker_flags::WorkerArgs;

/// Lend this machine to a hub
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig worker --hub wss://lab:7420 --token-file worker.token
  testrig worker --name lab-3 --weight 50 --attr group=a
  testrig worker --monitor-only --attr role=server")]
pub struct Args {
    /// The folder for its secret, its caches and the files of runs [default: $TESTRIG_HOME/workers]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Start it again after a crash; for running it as a logged-in user, whose display its tests get. Its agent has the attribute supervised=true
    #[arg(long)]
    supervise: bool,
    /// Serve the command that started it: keep no secret and no log, and end with it
    #[arg(long, hide = true)]
    child: bool,
    #[command(flatten)]
    worker: WorkerArgs,
    #[command(flatten)]
    hub: HubArgs,
    #[command(flatten)]
    log: LogArgs,
}

pub async fn run(args: Args, successors: &mut Vec<Relaunch>) -> Outcome {
    match args.child {
        true => process::exit_with_parent(),
        false => args.log.start(),
    }
    let is_on_trial = std::env::var_os(ON_TRIAL).is_some();
    let mut relaunch = Relaunch::prepare()?;
    // A restart begins with the installed file, which may have been replaced.
    let installed = std::env::var_os(INSTALLED);
    let is_upgrade = is_on_trial || installed.is_some();
    relaunch.program = installed.map_or(relaunch.program, PathBuf::from);
    relaunch.unset(INSTALLED);
    let (name, flags) = (args.worker.name()?, args.worker);
    let mut attributes = flags.attr;
    if args.supervise {
        if std::env::var_os(SUPERVISED).is_none() {
            // The worker's standard input is its tie to the supervisor.
            let file = args.hub.token_file.as_deref();
            if file.is_some_and(testrig_os::files::is_read_once)
                && let Some(token) = args.hub.token()?
            {
                relaunch.set(CARRIED_TOKEN, token.to_string());
            }
            let supervised = supervise(|| relaunch.command(), Owner::Terminal, Signals::listen()?);
            return supervised.await.map(ExitCode::from);
        }
        if !is_on_trial {
            process::exit_with_parent();
        }
        attributes.insert(0, Attribute::new("supervised", "true")?);
        if session::has_desktop() {
            attributes.insert(0, Attribute::new("desktop", "true")?);
        }
    }
    let token = token(&args.hub, is_upgrade).await?;
    let access = Access::find(args.hub.named()?, token, Role::Worker)?;
    relaunch.set(CARRIED_TOKEN, access.token.to_string());
    let upgrades = if flags.no_upgrade {
        Upgrades::Off("upgrades are off (--no-upgrade)")
    } else if flags.monitor_only && !flags.upgrade {
        Upgrades::Off("upgrades are off (--monitor-only without --upgrade)")
    } else {
        Upgrades::On(relaunch.program.clone())
    };
    let threads = flags.threads.and_then(NonZeroUsize::new);
    let config = Config {
        access,
        name,
        weight: flags.weight,
        attributes: attributes.into_iter().collect(),
        keep: flags.keep.0,
        threads: threads.unwrap_or_else(limits::cores),
        slots: flags.slots.unwrap_or(limits::cores().get() as u32),
        data: args.data.unwrap_or_else(folders::workers),
        monitor_only: flags.monitor_only,
        ephemeral: flags.ephemeral,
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
            successors.push(upgrade);
        }
        Ending::Upgrade(_) | Ending::Restart => {}
    }
    successors.push(relaunch);
    Ok(ExitCode::SUCCESS)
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
