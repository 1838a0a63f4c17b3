//! The log of a hub or a worker, which goes to standard error.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::ValueEnum;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
#[command(next_help_heading = "Log")]
pub struct LogArgs {
    /// Lines of text, or one JSON object a line
    #[arg(
        long,
        value_name = "FORMAT",
        env = "TESTRIG_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    log_format: Format,
    /// The least that is logged
    #[arg(
        long,
        value_name = "LEVEL",
        env = "TESTRIG_LOG_LEVEL",
        default_value = "info",
        ignore_case = true
    )]
    log_level: Least,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Least {
    Info,
    Warn,
    Error,
}

impl LogArgs {
    pub fn start(&self) {
        let level = match self.log_level {
            Least::Info => Level::INFO,
            Least::Warn => Level::WARN,
            Least::Error => Level::ERROR,
        };
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(|| testrig_worker::Log)
            .with_target(false)
            .log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        IS_JSON.store(self.log_format == Format::Json, Relaxed);
        // A library's lines may quote a URL with its password.
        tracing_subscriber::registry()
            .with(lines)
            .with(Targets::new().with_target("testrig", level))
            .init();
    }
}

/// Whether the log is JSON. The error that ends the process must then be JSON too.
pub fn is_json() -> bool {
    IS_JSON.load(Relaxed)
}
