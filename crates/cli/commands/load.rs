//! `testrig load`

use std::num::NonZeroU64;

use testrig_plan::{
    Body, Draft, Flags, Header, Invalid, Method, Period, StatusCheck, Step, Target, Think,
    Threshold, Users,
};

use crate::failure::Outcome;
use crate::launch::LaunchArgs;

/// Put load on one URL
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  testrig load http://127.0.0.1:8080/ --users 50 --duration 30s --threshold 'p95 < 300ms'
  testrig load http://127.0.0.1:8080/cart --requests 1000 --body @cart.json --status 201
  testrig load https://shop.test/ --users 5000 --think 1s..3s --hub wss://lab:7420"#)]
pub struct Args {
    /// What to request, with http:// or https://
    url: Target,
    /// How many users send at once, each on its own connection [default: 10]
    #[arg(long, short, value_name = "N")]
    users: Option<Users>,
    /// How long the load lasts, such as 30s or 5m [default: 10s]
    #[arg(long, short, value_name = "D")]
    duration: Option<Period>,
    /// Send this many requests in all, however long it takes
    #[arg(long, short = 'n', value_name = "N", conflicts_with = "duration", value_parser = requests)]
    requests: Option<NonZeroU64>,
    /// What must hold for the run to pass; may be repeated [default: 'failed < 1%']
    #[arg(long, value_name = "EXPR")]
    threshold: Vec<Threshold>,
    /// The method [default: GET, or POST with --body]
    #[arg(long, short = 'X')]
    method: Option<Method>,
    /// A header to send; may be repeated
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    header: Vec<Header>,
    /// The body to send, or @ and the file that holds it
    #[arg(long, value_name = "TEXT|@FILE")]
    body: Option<String>,
    /// The statuses that count as success, with commas between [default: any below 400]
    #[arg(long, value_name = "CODES", value_delimiter = ',', value_parser = status)]
    status: Vec<i64>,
    /// How long a request may take [default: 30s]
    #[arg(long, value_name = "D")]
    timeout: Option<Period>,
    /// A user's pause after each request, such as 1s or 1s..3s [default: none]
    #[arg(long, value_name = "D")]
    think: Option<Think>,
    /// What to call the run [default: the URL]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    launch: LaunchArgs,
}

fn requests(text: &str) -> Result<NonZeroU64, Invalid> {
    let problem = format!("a load cannot have `{text}` requests");
    text.parse()
        .map_err(|_| Invalid::new(problem, "use a whole number from 1 up"))
}

fn status(text: &str) -> Result<i64, Invalid> {
    let problem = format!("`{text}` is not a status");
    text.trim()
        .parse()
        .map_err(|_| Invalid::new(problem, "list each one, as in 200,201"))
}

pub async fn run(args: Args) -> Outcome {
    let body = args.body.map(|text| match text.strip_prefix('@') {
        Some(path) => Body::read(path.as_ref()),
        None => Body::new(text.into_bytes()),
    });
    let usual = if body.is_some() {
        Method::POST
    } else {
        Method::GET
    };
    let draft = || {
        Ok(Draft::from_step(Step {
            method: args.method.unwrap_or(usual),
            url: args.url,
            headers: args.header,
            body: body.transpose()?.unwrap_or_default(),
            status: StatusCheck::new(&args.status)?,
        }))
    };
    let flags = Flags {
        name: args.name,
        timeout: args.timeout,
        users: args.users,
        duration: args.duration,
        iterations: args.requests,
        think: args.think,
        thresholds: args.threshold,
        ..Flags::default()
    };
    args.launch.launch(draft(), flags, None).await
}
