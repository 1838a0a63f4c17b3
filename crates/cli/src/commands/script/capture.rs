//! `testrig script capture`

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use testrig_os::process::Signals;
use testrig_planfile::{Draft, Flags};
use testrig_protocol::units;
use testrig_replay::{Captured, Exchange, Line, Proxy, Recording, StreamKind, record, save};
use tokio::time::{Instant, sleep_until};

use super::NewFile;
use crate::failure::{Failure, Outcome};
use crate::layers::LayerArgs;
use crate::output::{print, tell};

const LEAST_GAP: Duration = Duration::from_secs(1);
/// A script may have twice as much, and XML takes some of that.
const MOST_BYTES: usize = 256 << 20;
/// The requests of each kind of stream that the summary names.
const MOST_NAMED: usize = 10;

/// Record a script: be a reverse proxy for a server until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  testrig script capture --listen 127.0.0.1:7421 --target https://shop.example -o shop.xml")]
pub struct Args {
    /// The address to open in the browser, or to give the client
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7421")]
    listen: String,
    #[command(flatten)]
    file: NewFile,
    #[command(flatten)]
    layers: LayerArgs,
}

struct Capture {
    file: NewFile,
    exchanges: Vec<Exchange>,
    bytes: usize,
    /// The number of exchanges that the file has.
    saved: usize,
    /// The streams that were passed through.
    streams: BTreeMap<StreamKind, Passed>,
}

#[derive(Default)]
struct Passed {
    count: u64,
    /// The first few different requests, and one more if there were more.
    requests: Vec<String>,
}

impl Capture {
    fn take(&mut self, captured: Captured) {
        match captured {
            Captured::Failed(why) => tell(format!("not recorded: {why}")),
            Captured::Passed(kind, request) => {
                let name = kind.name();
                tell(format!(
                    "not recorded: {request}: this {name} is passed through"
                ));
                let passed = self.streams.entry(kind).or_default();
                passed.count += 1;
                if passed.requests.len() <= MOST_NAMED && !passed.requests.contains(&request) {
                    passed.requests.push(request);
                }
            }
            Captured::Recorded(exchange) => {
                let (request, response) = (&exchange.request, &exchange.response);
                let line = request.line();
                // A query may hold a secret.
                let line = line.split('?').next().unwrap_or_default();
                tell(format!("{} {line}", response.status));
                self.bytes += request.body.len() + response.bytes().len() + 1000;
                self.exchanges.push(*exchange);
            }
        }
    }

    fn describe_streams(&self) -> Outcome<()> {
        self.streams.iter().try_for_each(|(kind, passed)| {
            let mut requests = passed.requests.clone();
            if let Some(last) = requests.get_mut(MOST_NAMED) {
                "and more".clone_into(last);
            }
            print(units::printable(&format!(
                "passed through, and not recorded: {} ({})",
                units::counted(passed.count, kind.name()),
                requests.join(", ")
            )))
        })
    }

    fn save(&mut self) -> Outcome<Recording> {
        let purpose = self.file.purpose.as_deref();
        let purpose = purpose.unwrap_or("known good, as captured");
        let recording = record(self.exchanges.clone(), &self.file.name(), purpose);
        if self.saved == 0 {
            self.file.back_up()?;
        }
        save(&self.file.output, recording.script.to_string().as_bytes())?;
        self.saved = self.exchanges.len();
        Ok(recording)
    }
}

pub async fn run(args: Args) -> Outcome {
    args.file.check()?;
    let draft = Draft::from_script(&args.file.output);
    let line = Line::open(args.layers.lay_settings(draft, Flags::default())?).await?;
    let (target, mut signals) = (line.primary().base().to_owned(), Signals::listen()?);
    signals.include_hang_up()?;
    let mut proxy = Proxy::start(&args.listen, line).await.map_err(|error| {
        Failure::bad_input(format!(
            "cannot listen on {}: {error}; choose another --listen, such as 127.0.0.1:7422",
            args.listen
        ))
    })?;
    print(format!("listening on http://{}", proxy.address))?;
    tell(format!(
        "use that address in place of {target}; Ctrl-C ends the recording"
    ));
    let mut capture = Capture {
        file: args.file,
        exchanges: Vec::new(),
        bytes: 0,
        saved: 0,
        streams: BTreeMap::new(),
    };
    let mut due = Instant::now();
    while capture.bytes < MOST_BYTES {
        tokio::select! {
            captured = proxy.next() => capture.take(captured),
            // Saving as it goes means that even a killed process leaves a script.
            () = sleep_until(due), if capture.saved < capture.exchanges.len() => {
                let began = Instant::now();
                if let Err(failure) = capture.save() {
                    failure.and("the recording goes on").report();
                }
                due = Instant::now() + LEAST_GAP.max(began.elapsed() * 20);
            }
            _ = signals.next() => break,
        }
    }
    if capture.bytes >= MOST_BYTES {
        tell("note: the recording has reached 256 MiB, and ends here");
    }
    while let Some(captured) = proxy.ready() {
        capture.take(captured);
    }
    if capture.exchanges.is_empty() {
        capture.describe_streams()?;
        return Err(Failure::incomplete(format!(
            "no exchange was recorded, so {} was not written",
            capture.file.output.display()
        )));
    }
    let recording = capture.save()?;
    capture.file.describe(&recording)?;
    capture.describe_streams()?;
    Ok(ExitCode::SUCCESS)
}
