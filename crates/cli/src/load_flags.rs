//! The flags that shape a load, which `load` and `run` share.

use std::num::NonZeroU32;

use testrig_plan::{Period, Rate, Threshold, Users, Version};
use testrig_planfile::Flags;

#[derive(clap::Args)]
#[command(next_help_heading = "Load")]
pub struct LoadArgs {
    /// How many users are at work, each on its own connection [default: 10]
    #[arg(
        long,
        short,
        visible_alias = "vus",
        value_name = "N",
        allow_negative_numbers = true
    )]
    users: Option<Users>,
    /// Start this many iterations a second, however slow the target is
    #[arg(
        long,
        short,
        value_name = "N",
        conflicts_with = "users",
        allow_negative_numbers = true
    )]
    rate: Option<Rate>,
    /// At a rate, start them at random times, as independent people would
    #[arg(long)]
    poisson: bool,
    /// At a rate, drop an iteration when so many are under way [default: 10000, or 5 seconds' worth]
    #[arg(long, value_name = "N")]
    max_users: Option<Users>,
    /// How long the load lasts, such as 30s or 5m [default: 10s]
    #[arg(long, short, value_name = "D")]
    duration: Option<Period>,
    /// Leave this first part of the load out of the figures
    #[arg(long, value_name = "D")]
    warmup: Option<Period>,
    /// What must hold for the run to pass; may be repeated [default: 'failed < 1%']
    #[arg(long, value_name = "EXPR")]
    threshold: Vec<Threshold>,
    /// Search for the highest rate at which the thresholds hold, from --rate on, in trials of --duration
    #[arg(long, conflicts_with = "users")]
    find_capacity: bool,
    /// The seed of random values [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// 1.1, 2 (without TLS, by prior knowledge) or auto (by ALPN) [default: auto]
    #[arg(long, value_name = "VERSION")]
    http: Option<Version>,
    /// Make new connections for each iteration
    #[arg(long)]
    new_connections: bool,
    /// Let so many users share each connection, as streams of HTTP/2 [default: 1]
    #[arg(long, value_name = "N")]
    users_per_connection: Option<NonZeroU32>,
}

impl From<LoadArgs> for Flags {
    fn from(args: LoadArgs) -> Self {
        Self {
            users: args.users,
            rate: args.rate,
            poisson: args.poisson,
            max_users: args.max_users,
            duration: args.duration,
            warmup: args.warmup,
            thresholds: args.threshold,
            find_capacity: args.find_capacity,
            seed: args.seed,
            version: args.http,
            new_connections: args.new_connections,
            users_per_connection: args.users_per_connection,
            ..Self::default()
        }
    }
}
