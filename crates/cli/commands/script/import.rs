//! `testrig script import`

use std::path::PathBuf;
use std::process::ExitCode;

use testrig_plan::Draft;
use testrig_protocol::units::{self, count, printable};
use testrig_replay::{as_plan, har, record, save};

use super::NewFile;
use crate::failure::{Failure, Outcome};
use crate::output::print;

const MOST_REASONS: usize = 30;

/// Make a script of a HAR file, as browsers and proxies export them
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig script import session.har -o shop.xml
  testrig script import session.har --host api.shop.example --as-plan -o journey.toml")]
pub struct Args {
    /// The HAR file
    har: PathBuf,
    /// Keep the requests to this host; may be repeated [default: the one that answered most]
    #[arg(long)]
    host: Vec<String>,
    /// Write the plan of a load, in place of a script
    #[arg(long)]
    as_plan: bool,
    #[command(flatten)]
    file: NewFile,
}

pub fn run(args: Args) -> Outcome {
    args.file.check()?;
    let import = har::import(&args.har, &args.host)?;
    let [kept, all] = [import.exchanges.len(), import.entries].map(|number| count(number as u64));
    let hosts = String::from_iter(
        (!import.hosts.is_empty()).then(|| format!(", those of {}", units::list(import.hosts, 5))),
    );
    let mut lines = vec![format!("kept {kept} of {all} entries{hosts}")];
    lines.extend(
        import
            .remarks
            .iter()
            .map(|(remark, &number)| format!("  {} {remark}", count(number as u64))),
    );
    let mut dropped = Vec::from_iter(import.dropped);
    dropped.sort_by_key(|(_, number)| std::cmp::Reverse(*number));
    let rest: usize = dropped
        .iter()
        .skip(MOST_REASONS)
        .map(|(_, number)| number)
        .sum();
    dropped.truncate(MOST_REASONS);
    dropped.extend((rest > 0).then(|| ("other hosts".to_owned(), rest)));
    lines.extend(
        dropped
            .iter()
            .map(|(why, number)| format!("dropped {}: {why}", count(*number as u64))),
    );
    lines.iter().try_for_each(|line| print(printable(line)))?;
    let Some(origin) = import.exchanges.first().map(|first| first.origin.clone()) else {
        return Err(Failure::bad_input(format!(
            "nothing of {} can be replayed; choose a host that answered with --host, or record again",
            args.har.display()
        )));
    };
    let source = format!(
        "imported from {}",
        args.har.file_name().unwrap_or_default().display()
    );
    let recording = record(
        import.exchanges,
        &args.file.name(),
        args.file.purpose.as_deref().unwrap_or(&source),
    );
    let text = match args.as_plan {
        true => as_plan(&recording, &args.file.name(), &origin)?,
        false => recording.script.to_string(),
    };
    if args.as_plan {
        let too_large = (text.len() > 1 << 20).then(|| "it would have over 1 MiB".to_owned());
        let fault = Draft::from_text("the plan", &text)
            .and_then(Draft::finish)
            .err()
            .map(|why| why.sentence());
        if let Some(why) = too_large.or(fault) {
            return Err(Failure::bad_input(format!(
                "this recording does not fit a plan ({why}); import it as a script"
            )));
        }
    }
    args.file.back_up()?;
    save(&args.file.output, text.as_bytes())?;
    if !args.as_plan {
        return args.file.describe(&recording).map(|()| ExitCode::SUCCESS);
    }
    let name = args.file.output.display();
    print(printable(&format!(
        "wrote {name}; check its target, and try `testrig run {name} --once`"
    )))?;
    if !recording.variables.is_empty() {
        let names = recording.variables.iter().map(|name| name.to_uppercase());
        print(format!(
            "set its secrets in the environment: {}",
            units::list(names, usize::MAX)
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
