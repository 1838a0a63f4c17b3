//! `testrig hub`

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use testrig_hub::{Config, Hub, Webhook, WebhookUrl};
use testrig_os::folders;
use testrig_os::process::{Relaunch, Signals, hostname};
use testrig_plan::{Invalid, Period};
use testrig_protocol::Verdict;
use testrig_protocol::handshake::DEFAULT_PORT;
use testrig_protocol::token::Role;

use crate::choices::one_of;
use crate::connection::variable;
use crate::data_flags::DataArgs;
use crate::failure::{Failure, Outcome};
use crate::log::LogArgs;
use crate::output;
use crate::retention_flags::RetentionArgs;

/// Below this, a busy machine loses its lease to one late heartbeat.
const SHORTEST_LEASE: Duration = Duration::from_millis(500);

/// Tells a restarted hub the port that it was given, if it had asked for any.
const BOUND: &str = "TESTRIG_RESTART_ON";
const MBT_BOUND: &str = "TESTRIG_RESTART_MBT_ON";

/// Start a hub, which queues runs, hands out work and stores results
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig hub
  testrig hub --listen 0.0.0.0:7420 --data /var/lib/testrig
  testrig hub --db postgres://testrig@db/testrig --keep-for 90d
  testrig hub --mbt-listen 127.0.0.1:8888")]
pub struct Args {
    /// Where to listen. Any address but loopback gets TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7420", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    data: DataArgs,
    /// Start although the data folder's database is lost or is another one. Give it only once
    #[arg(long)]
    afresh: bool,
    /// How long a worker goes on without hearing from the hub
    #[arg(long, value_name = "D", default_value = "10s", value_parser = lease)]
    lease: Duration,
    /// A certificate chain in PEM, in place of the self-signed one
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The key of that certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Also serve TestOptimal's agent protocol here. It has no TLS, and its agents no credentials
    #[arg(long, value_name = "ADDR", value_parser = address)]
    mbt_listen: Option<SocketAddr>,
    /// The addresses besides loopback that may use it, with commas between
    #[arg(
        long,
        value_name = "IP",
        value_delimiter = ',',
        requires = "mbt_listen"
    )]
    mbt_allow: Vec<IpAddr>,
    #[command(flatten)]
    retention: RetentionArgs,
    /// Post JSON here when a run ends, and try again after no answer, 408, 429 or 5xx. $TESTRIG_WEBHOOK_AUTH is its Authorization header [default: $TESTRIG_WEBHOOK]
    #[arg(long, value_name = "URL")]
    webhook: Option<WebhookUrl>,
    /// Post only for these verdicts, with commas between
    #[arg(long, value_name = "VERDICT", value_delimiter = ',', ignore_case = true, value_parser = one_of(Verdict::ALL))]
    webhook_on: Vec<Verdict>,
    #[command(flatten)]
    log: LogArgs,
}

fn webhook(url: Option<WebhookUrl>, verdicts: Vec<Verdict>) -> Outcome<Option<Webhook>> {
    let Some(url) = url.map_or_else(|| variable("TESTRIG_WEBHOOK"), |url| Ok(Some(url)))? else {
        let why = "--webhook-on needs a webhook; name it with --webhook";
        return match verdicts.is_empty() {
            true => Ok(None),
            false => Err(Failure::bad_input(why)),
        };
    };
    let authorization = std::env::var("TESTRIG_WEBHOOK_AUTH")
        .ok()
        .filter(|value| !value.is_empty());
    let webhook = Webhook::new(url, verdicts, authorization.as_deref());
    webhook.map(Some).ok_or_else(|| Failure::bad_input("TESTRIG_WEBHOOK_AUTH cannot be the value of a header; write one line, such as `Bearer TOKEN`"))
}

fn address(text: &str) -> Result<SocketAddr, Invalid> {
    if let Ok(ip) = text.parse::<IpAddr>() {
        return Ok((ip, DEFAULT_PORT).into());
    }
    let found = text.to_socket_addrs().ok().and_then(Iterator::min);
    found.ok_or_else(|| {
        let advice = "write it like 127.0.0.1:7420, or 0.0.0.0:7420 for every interface";
        Invalid::new(format!("`{text}` is not an address and a port"), advice)
    })
}

fn lease(text: &str) -> Result<Duration, Invalid> {
    match text.parse::<Period>()?.get() {
        lease if lease >= SHORTEST_LEASE => Ok(lease),
        _ => Err(Invalid::new(
            format!("`{text}` is too short"),
            "use 500ms or more",
        )),
    }
}

pub async fn run(args: Args, successors: &mut Vec<Relaunch>) -> Outcome {
    args.log.start();
    let (mut signals, mut relaunch) = (Signals::listen()?, Relaunch::prepare()?);
    let (data, database) = args.data.resolve()?;
    let bound = |name| std::env::var(name).ok()?.parse().ok();
    let config = Config {
        listen: bound(BOUND).unwrap_or(args.listen),
        mbt: args
            .mbt_listen
            .map(|address| (bound(MBT_BOUND).unwrap_or(address), args.mbt_allow)),
        data: data.clone(),
        lease: args.lease,
        certificate: args.tls_cert.zip(args.tls_key),
        database,
        afresh: args.afresh,
        retention: args.retention.into(),
        webhook: webhook(args.webhook, args.webhook_on)?,
    };
    if config.retention.runs == Some(0) {
        return Err(Failure::bad_input(
            "with --keep-runs 0, no result could be read; keep at least one",
        ));
    }
    let mut hub = Hub::start(config).await?;
    output::print(greeting(&hub, &path::absolute(data)?))?;
    relaunch.set(BOUND, hub.address().to_string());
    hub.mbt_address()
        .iter()
        .for_each(|address| relaunch.set(MBT_BOUND, address.to_string()));
    let restarts = tokio::select! {
        _ = signals.next() => false,
        () = hub.restart_wanted() => true,
        why = hub.failure() => return Err(Failure::incomplete(why)),
    };
    match restarts {
        true => tracing::info!("restarting"),
        false => tracing::info!("shutting down"),
    }
    hub.stop().await;
    successors.extend(restarts.then_some(relaunch));
    Ok(ExitCode::SUCCESS)
}

/// The greeting names the token's file, not the token: a hub's output often ends up in a shared log.
fn greeting(hub: &Hub, data: &Path) -> String {
    let (scheme, address) = (hub.scheme(), hub.address());
    let url = match address.ip().is_unspecified() {
        true => format!("{scheme}://{}:{}", hostname(), address.port()),
        false => format!("{scheme}://{address}"),
    };
    let token = folders::tokens_in(data).join(Role::Worker.name());
    let token = token.to_string_lossy();
    let words = ["testrig", "worker", "--hub", &url, "--token-file", &token];
    let command = match std::env::consts::OS {
        // Its shells take a backslash as it is, and its paths hold no quotes.
        "windows" => format!("{} \"{token}\"", words[..5].join(" ")),
        _ => shlex::try_join(words).expect("a path holds no NUL"),
    };
    let elsewhere = match address.ip().is_loopback() {
        true => "for workers on other machines, start the hub with --listen 0.0.0.0:7420",
        false => "on another machine, copy that token file there first",
    };
    let serving = |address| format!("serving agents of models at http://{address}/MbtSvr/\n");
    let agents = hub.mbt_address().map(serving).unwrap_or_default();
    format!(
        "listening on {scheme}://{address}\n{agents}join a worker with:\n  {command}\n{elsewhere}"
    )
}
