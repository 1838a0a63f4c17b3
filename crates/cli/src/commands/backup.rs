//! `testrig backup` and `testrig restore`

use std::path::PathBuf;
use std::process::ExitCode;

use testrig_hub::Restored;
use testrig_os::process::Signals;
use testrig_protocol::{Verdict, units};

use crate::data_flags::DataArgs;
use crate::failure::{Failure, Outcome};
use crate::output;

/// Write a hub's database, key, tokens and files into one archive, while it runs
#[derive(clap::Args)]
#[command(after_help = "\
Run it on the hub's machine, with the hub's --data and --db. The archive holds the key and the tokens,
so only its owner can read it. It holds no secrets of runs.

Examples:
  testrig backup lab.tar.zst
  testrig backup /backups/lab.tar.zst --data /var/lib/testrig")]
pub struct Args {
    /// The archive. An earlier backup of that name is replaced
    file: PathBuf,
    #[command(flatten)]
    data: DataArgs,
}

/// Read a backup into an empty data folder, onto SQLite or PostgreSQL
#[derive(clap::Args)]
#[command(after_help = "\
Run it on the hub's machine, with the --data and --db that the hub is to have. It overwrites nothing.

Examples:
  testrig restore lab.tar.zst
  testrig restore lab.tar.zst --data /var/lib/testrig --db postgres://testrig@db/testrig")]
pub struct RestoreArgs {
    /// The archive that `testrig backup` wrote
    file: PathBuf,
    #[command(flatten)]
    data: DataArgs,
}

pub async fn run(args: Args) -> Outcome {
    let (data, server) = args.data.resolve()?;
    let Some(size) = unless_stopped(testrig_hub::back_up(&data, server, &args.file)).await? else {
        return Ok(Verdict::Stopped.exit_code().into());
    };
    let (file, size) = (args.file.display(), units::bytes(size));
    output::print_lines(&format!("wrote {file} ({size})"))?;
    Ok(ExitCode::SUCCESS)
}

pub async fn restore(args: RestoreArgs) -> Outcome {
    let (data, server) = args.data.resolve()?;
    let Some(restored) = unless_stopped(testrig_hub::restore(&args.file, &data, server)).await?
    else {
        return Ok(Verdict::Stopped.exit_code().into());
    };
    output::print_lines(&in_words(&restored, &data.display().to_string()))?;
    Ok(ExitCode::SUCCESS)
}

/// Work that is dropped removes its drafts, which a signal's own ending would leave.
async fn unless_stopped<T>(
    work: impl Future<Output = Result<T, testrig_hub::Error>>,
) -> Outcome<Option<T>> {
    let mut signals = Signals::listen()?;
    tokio::select! {
        biased;
        _ = signals.next() => Ok(None),
        outcome = work => outcome.map(Some).map_err(Failure::from),
    }
}

fn in_words(restored: &Restored, data: &str) -> String {
    let made_at = &restored.made_at;
    let mut lines = vec![
        format!("restored the hub as it was at {made_at} into {data}"),
        "these are valid again; once the hub runs, revoke or remove any that were since:"
            .to_owned(),
    ];
    let tokens = restored.tokens.iter();
    lines.extend(tokens.map(|token| format!("  token {} ({})", token.name, token.role.name())));
    lines.extend(restored.agents.iter().map(|name| format!("  agent {name}")));
    if !restored.unfinished.is_empty() {
        let runs = units::list(restored.unfinished.iter().map(ToString::to_string), 20);
        lines.push(format!("runs that had not ended are incomplete: {runs}"));
    }
    lines.join("\n")
}
