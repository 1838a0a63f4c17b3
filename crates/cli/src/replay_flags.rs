//! The flags of a replay.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use testrig_plan::Target;
use testrig_planfile::{Flags, ReplayKeys, Supplied};

/// For whatever plays a script.
#[derive(clap::Args)]
#[command(next_help_heading = "Replay")]
pub struct ScriptArgs {
    /// A value for one of the script's variables; may be repeated [default: from the environment]
    #[arg(long = "var", value_name = "K=V")]
    supplied: Vec<Supplied>,
    /// A run configuration with the servers, in place of the script's own
    #[arg(long, value_name = "FILE")]
    configfile: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Replay")]
pub struct ReplayArgs {
    /// The server that takes over if the target cannot be reached
    #[arg(long, value_name = "URL")]
    secondary: Option<Target>,
    /// Compare only statuses
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true",
        value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    ignorecontent: Option<bool>,
    /// The start of the bundle's file names [default: the script's]
    #[arg(long, value_name = "S")]
    testname: Option<String>,
    /// Their second part [default: seven digits from the clock]
    #[arg(long, value_name = "S")]
    testnumber: Option<String>,
    /// How many clients play the script at once [default: the script's, or 1]
    #[arg(long, value_name = "N")]
    numthreads: Option<NonZeroU32>,
    /// How often each plays it [default: the script's, or 1]
    #[arg(long, value_name = "N")]
    numiterations: Option<NonZeroU32>,
    #[command(flatten)]
    script: ScriptArgs,
}

impl ScriptArgs {
    pub fn add_to(self, mut flags: Flags) -> Flags {
        (flags.supplied, flags.replay.configfile) = (self.supplied, self.configfile);
        flags
    }
}

impl ReplayArgs {
    pub fn add_to(self, flags: Flags) -> Flags {
        let replay = ReplayKeys {
            testname: self.testname,
            testnumber: self.testnumber,
            ignorecontent: self.ignorecontent,
            numthreads: self.numthreads,
            numiterations: self.numiterations,
            ..ReplayKeys::default()
        };
        self.script.add_to(Flags {
            secondary: self.secondary,
            replay,
            ..flags
        })
    }
}
