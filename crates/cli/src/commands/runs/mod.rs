//! `testrig runs`

mod export;
mod filter;
mod history;

use std::process::ExitCode;

use clap::{ArgGroup, Subcommand};
use testrig_client::{Access, Client, Error};
use testrig_compare::TestHistories;
use testrig_plan::{Rate, Users};
use testrig_protocol::client::{Action, HubAction, Scale};
use testrig_protocol::token::Role;
use testrig_protocol::{RunFilter, RunId, units};
use testrig_tui::WatchMode;

use self::filter::Filter;
use self::history::Series;
use crate::connection::HubArgs;
use crate::failure::{Failure, Outcome};
use crate::follow::FollowArgs;
use crate::local::LocalRig;
use crate::output::{print, print_json, tell};
use crate::results;
use crate::retention_flags::RetentionArgs;

/// The rows of a list for people. A script gets them all.
const ROWS: u32 = 50;

/// List, show, export, compare, accept, steer and prune runs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig runs list --local
  testrig runs attach 12 --out results")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    hub: HubArgs,
    /// Use the history of the runs that were made on this machine without a hub
    #[arg(long, global = true, conflicts_with = "hub")]
    local: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the runs, the newest first
    #[command(
        after_help = "Examples:\n  testrig runs list --limit 5 --json\n  testrig runs list --branch main --label ticket=1234"
    )]
    List {
        /// The most runs to list [default: 50, or all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        filter: Filter,
    },
    /// Show a run's result, or how far it has got
    #[command(after_help = "Example:\n  testrig runs show 12")]
    Show {
        /// The run
        id: RunId,
        /// Print what result.json holds
        #[arg(long)]
        json: bool,
    },
    /// Follow a run to its end, and exit as it would have
    #[command(after_help = "Example:\n  testrig runs attach 12 --out results")]
    Attach {
        /// The run
        id: RunId,
        #[command(flatten)]
        follow: FollowArgs,
    },
    /// Change the users or the rate of a load, for the rest of it
    #[command(
        group = ArgGroup::new("level").required(true),
        after_help = "Examples:\n  testrig runs scale 12 --users 500\n  testrig runs scale 13 --rate 2000",
    )]
    Scale {
        /// The run
        id: RunId,
        /// For a load of users
        #[arg(long, value_name = "N", group = "level")]
        users: Option<Users>,
        /// For a load at a rate: iterations a second
        #[arg(long, value_name = "N", group = "level")]
        rate: Option<Rate>,
    },
    /// Move a queued run one place up
    #[command(after_help = "Example:\n  testrig runs promote 12")]
    Promote {
        /// The run
        id: RunId,
    },
    /// Submit a run's plan again, with the files that it had. A run that had secrets cannot be repeated
    #[command(after_help = "Example:\n  testrig runs repeat 12")]
    Repeat {
        /// The run
        id: RunId,
    },
    /// Stop a run, and keep its results so far
    #[command(after_help = "Example:\n  testrig runs stop 12")]
    Stop {
        /// The run
        id: RunId,
    },
    Export(export::Args),
    Compare(history::Compare),
    /// Make a load the new baseline, after a slowdown that is intended
    #[command(after_help = "Examples:\n  testrig runs accept 12\n  testrig runs accept 12 --local")]
    Accept {
        /// A load that has passed, or failed only by its baseline
        id: RunId,
    },
    /// Show a plan's figures over its latest runs
    #[command(
        after_help = "Examples:\n  testrig runs trend checkout\n  testrig runs trend 12 --branch main --json"
    )]
    Trend {
        /// Its name, or the id of one of its runs [default: that of the latest run]
        plan: Option<String>,
        #[command(flatten)]
        series: Series,
    },
    /// List the tests that have been flaky most often, and propose a quarantine for them
    #[command(after_help = "Example:\n  testrig runs flaky --last 50 --branch main")]
    Flaky {
        /// The most tests to list
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: usize,
        #[command(flatten)]
        series: Series,
    },
    /// List the tests that take longest
    #[command(after_help = "Example:\n  testrig runs slowest --limit 5")]
    Slowest {
        /// The most tests to list
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: usize,
        #[command(flatten)]
        series: Series,
    },
    /// Delete old runs, with their artifacts, and all but the last 10,000 actions
    #[command(group = ArgGroup::new("limit").args(["keep_runs", "keep_for"]).required(true).multiple(true), after_help = "Examples:\n  testrig runs prune --keep-for 90d --dry-run\n  testrig runs prune --keep-runs 100 --local")]
    Prune {
        #[command(flatten)]
        retention: RetentionArgs,
        /// Only say which would go
        #[arg(long)]
        dry_run: bool,
    },
}

pub async fn run(mut args: Args) -> Outcome {
    if args.local {
        if let Command::Stop { .. }
        | Command::Scale { .. }
        | Command::Promote { .. }
        | Command::Repeat { .. } = args.command
        {
            return Err(Failure::bad_input(
                "a local run belongs to its command; press Ctrl-C there to stop it, or + and - to scale it",
            ));
        }
        if let Command::Flaky { series, .. } | Command::Slowest { series, .. } = &mut args.command
            && let Ok(folder) = std::env::current_dir()
        {
            series.project = Some(testrig_submit::project(&folder).await);
        }
        let (rig, client) = LocalRig::start(&[]).await?;
        return rig
            .serve(async |access| args.command.run(access, client).await)
            .await;
    }
    let access = Access::find(args.hub.named()?, args.hub.token()?, Role::Admin);
    let access = access.map_err(|error| match error {
        Error::NoHub => Failure::from(error).and("for runs without a hub, pass --local"),
        _ => error.into(),
    })?;
    let client = Client::connect(&access).await?;
    args.command.run(access, client).await
}

impl Command {
    async fn run(self, access: Access, mut client: Client) -> Outcome {
        match self {
            Self::List {
                limit,
                json,
                filter,
            } => match client
                .runs_where(
                    limit.unwrap_or(if json { u32::MAX } else { ROWS }),
                    None,
                    &RunFilter {
                        is_brief: !json,
                        ..filter.clone().into()
                    },
                )
                .await?
            {
                runs if json => print_json(&runs)?,
                runs if runs.is_empty() && filter != Filter::default() => tell("no run matches"),
                runs if runs.is_empty() => {
                    tell("there are no runs here; those without a hub are listed by --local")
                }
                runs => {
                    print(testrig_report::run_list(&runs))?;
                    if limit.is_none() && runs.len() == ROWS as usize {
                        tell(format!("these are the newest {ROWS}; --limit N lists more"));
                    }
                }
            },
            Self::Show { id, json } => {
                let run = client.run(id).await?;
                match results::fetch((&access, &mut client), &run, json).await? {
                    results if json => print_json(&results)?,
                    results => print(testrig_report::summary(&results))?,
                }
            }
            Self::Attach { id, follow } => {
                return follow
                    .prepare(WatchMode::Attached)?
                    .attach(access, client, id)
                    .await;
            }
            Self::Scale { id, users, rate } => {
                let scale = users.map(Scale::Users).or(rate.map(Scale::Rate));
                print(
                    client
                        .act(Action::Scale(id, scale.expect("one of them is required")))
                        .await?,
                )?
            }
            Self::Promote { id } => print(client.act(Action::Promote(id)).await?)?,
            Self::Repeat { id } => print(client.act(Action::Hub(HubAction::Repeat(id))).await?)?,
            Self::Stop { id } => print(client.act(Action::Stop(id)).await?)?,
            Self::Accept { id } => print(units::printable(
                &client.act(Action::Hub(HubAction::Accept(id))).await?,
            ))?,
            Self::Export(export) => export.run(&access, &mut client).await?,
            Self::Compare(compare) => compare.run(&mut client).await?,
            Self::Trend { plan, series } => series.trend(&mut client, plan).await?,
            Self::Flaky { limit, series } => {
                let (rank, none) = (TestHistories::flakiest, "no test was flaky");
                let flaky = series
                    .tests((&access, &mut client), limit, rank, none)
                    .await?;
                if let Some(entries) = testrig_report::quarantine_entries(&flaky) {
                    tell(format!(
                        "to quarantine them, put this under [tests]:\n{entries}"
                    ));
                }
            }
            Self::Slowest { limit, series } => {
                series
                    .tests(
                        (&access, &mut client),
                        limit,
                        TestHistories::slowest,
                        "no test was executed",
                    )
                    .await?;
            }
            Self::Prune {
                retention,
                dry_run: true,
            } => print(client.expired(retention.into()).await?)?,
            Self::Prune { retention, .. } => print(
                client
                    .act(Action::Hub(HubAction::Prune(retention.into())))
                    .await?,
            )?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
