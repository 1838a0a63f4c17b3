//! `testrig load`

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use testrig_plan::{
    Check, Comparison, Expect, Header, Invalid, Method, Period, Scalar, StatusCheck, StreamRules,
    Subject, Test, Think,
};
use testrig_planfile::{Draft, Flags, Link, Protos, Request};

use crate::failure::Outcome;
use crate::launch::LaunchArgs;
use crate::load_flags::LoadArgs;

/// Put load on one URL
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  testrig load http://127.0.0.1:8080/ --users 50 --duration 30s --threshold 'p95 < 300ms'
  testrig load http://127.0.0.1:8080/cart --requests 1000 --body @cart.json --status 201
  testrig load 'http://127.0.0.1:8080/items/{{ random.int(1, 500) }}' --rate 2000
  testrig load http://127.0.0.1:8080/ --find-capacity --threshold 'p99 < 100ms'
  testrig load http://127.0.0.1:8080/feed --events 10 --threshold 'first_event p95 < 200ms'
  testrig load ws://127.0.0.1:8080/chat --body hello
  testrig load grpc://127.0.0.1:50051/shop.Shop/Get --body '{"id": 7}'
  testrig load https://shop.test/ --users 5000 --think 1s..3s --hub wss://lab:7420"#)]
pub struct Args {
    /// What to request, with http://, ws:// or grpc://, and an s for TLS
    url: Link,
    /// Send this many requests in all, however long it takes
    #[arg(long, short = 'n', value_name = "N", conflicts_with = "duration", value_parser = requests)]
    requests: Option<NonZeroU64>,
    /// The method [default: GET, or POST with --body]
    #[arg(long, short = 'X')]
    method: Option<Method>,
    /// A header to send; may be repeated
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    header: Vec<Header>,
    /// The body to send, or @ and the file that holds it
    #[arg(long, value_name = "TEXT|@FILE")]
    body: Option<String>,
    /// The statuses that count as success, with commas between [default: any below 400, or gRPC's 0]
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
    stream: StreamArgs,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    launch: LaunchArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Streams, WebSocket and gRPC")]
struct StreamArgs {
    /// Stop reading a stream after this many events or messages
    #[arg(long, value_name = "N")]
    events: Option<NonZeroU32>,
    /// Stop reading a stream after this time
    #[arg(long, value_name = "D")]
    read_for: Option<Period>,
    /// Stop reading a stream at the first event or message that has this text; one must come
    #[arg(long, value_name = "TEXT")]
    until: Option<String>,
    /// A .proto file or a descriptor set; may be repeated [default: ask the server's reflection]
    #[arg(long, value_name = "FILE")]
    proto: Vec<PathBuf>,
    /// A folder in which the imports of .proto files are sought; may be repeated
    #[arg(long, value_name = "DIR", requires = "proto")]
    import_path: Vec<PathBuf>,
}

impl StreamArgs {
    fn rules(&self) -> Result<Option<StreamRules>, Invalid> {
        let text = self
            .until
            .as_deref()
            .map(|text| Scalar::try_from(serde_json::json!(text)));
        let until = text.transpose()?.map(|text| Expect {
            checks: vec![Check::Of(
                Subject::Body,
                Test::Compare(Comparison::Contains, text),
            )],
            ..Expect::default()
        });
        let rules = StreamRules {
            count: self.events,
            time: self.read_for,
            until,
            ..StreamRules::default()
        };
        Ok((rules != StreamRules::default()).then_some(rules))
    }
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
    let draft = || {
        Ok(Draft::from_request(Request {
            method: args.method,
            link: args.url,
            headers: args.header,
            body: args.body,
            status: StatusCheck::new(&args.status)?,
            stream: args.stream.rules()?,
            protos: Protos {
                files: args.stream.proto,
                import_paths: args.stream.import_path,
            },
        })?)
    };
    let flags = Flags {
        name: args.name,
        timeout: args.timeout,
        iterations: args.requests,
        think: args.think,
        ..args.load.into()
    };
    args.launch.launch(draft(), flags, None).await
}
