//! The flags that say which runs stay.

use testrig_plan::Period;
use testrig_protocol::client::Retention;

#[derive(clap::Args)]
pub struct RetentionArgs {
    /// Delete all but the N runs that ended last. Those with the label keep=true stay too
    #[arg(long, value_name = "N", alias = "keep")]
    keep_runs: Option<u32>,
    /// Delete the runs that ended longer ago than this, such as 90d
    #[arg(long, value_name = "D", alias = "older-than")]
    keep_for: Option<Period>,
}

impl From<RetentionArgs> for Retention {
    fn from(args: RetentionArgs) -> Self {
        Self {
            runs: args.keep_runs,
            age: args.keep_for.map(Period::get),
        }
    }
}
