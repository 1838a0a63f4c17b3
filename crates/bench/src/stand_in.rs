//! A stand-in for one worker. It has its own connection, and says what a worker says in a load, at
//! a worker's pace, but sends no request.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use testrig_client::{Access, Backoff, Socket};
use testrig_metrics::Tags;
use testrig_protocol::LeaseId;
use testrig_protocol::handshake::Endpoint;
use testrig_protocol::pace::{HeartbeatPace, ReportPace};
use testrig_protocol::token::Secret;
use testrig_protocol::worker::{
    FromWorker, Hello, Instance, JobEnd, JobUpdate, Order, Progress, Report, Task, ToWorker,
};
use tokio::time::{Instant, sleep, sleep_until};

use crate::readings::{self, Second, Seconds};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct CrowdTotals {
    pub requests: AtomicU64,
    /// Microseconds from a report to word that it is stored.
    pub longest_wait: AtomicU64,
    pub starts: AtomicU64,
    pub returns: AtomicU64,
    pub lapses: AtomicU64,
    seconds: Seconds,
}

pub(crate) struct StandIn {
    access: Access,
    hello: Hello,
    number: u32,
    socket: Socket,
    /// The length of a lease, and when the present one ends.
    term: Duration,
    leased_until: Instant,
    /// A heartbeat's number is the time since this.
    epoch: Instant,
    job: Option<Job>,
    pace: HeartbeatPace,
    unstored: VecDeque<SentReport>,
    totals: Arc<CrowdTotals>,
}

struct SentReport {
    id: (LeaseId, u64),
    made: Instant,
    json: String,
}

struct Job {
    /// The next report, and its seconds.
    report: Report,
    seconds: Vec<(u32, Second)>,
    /// The tags of the load's steps.
    steps: Vec<Tags>,
    position: u32,
    pace: ReportPace,
    /// The start of the load, while it is being made.
    origin: Option<Instant>,
    /// How far into the load the next report is due.
    turn: Duration,
    has_lapsed: bool,
}

/// Returns the connection, and the length of a lease.
async fn dial(access: &Access, hello: &Hello) -> Result<(Socket, Duration)> {
    let mut socket = Socket::dial(access, Endpoint::Worker).await?;
    socket.send(&FromWorker::Hello(hello.clone())).await?;
    let ToWorker::Welcome { lease, .. } = socket.receive().await? else {
        bail!("{} is not welcome", hello.name);
    };
    let interfaces = ["lo 127.0.0.1/8", "eth0 192.0.2.1/24"].map(String::from);
    let interfaces = FromWorker::Interfaces(interfaces.into());
    socket.send(&interfaces).await?;
    Ok((socket, lease))
}

impl StandIn {
    pub async fn join(access: Access, number: u32, totals: Arc<CrowdTotals>) -> Result<Self> {
        let attributes = serde_json::json!({
            "os": "linux", "arch": "x86_64", "cores": "8", "hostname": format!("host-{number}"), "rack": (number / 40).to_string(),
        });
        let name = format!("agent-{number:05}").parse();
        let hello = Hello {
            name: name.ok().context("the name is unfit")?,
            secret: Secret::generate(),
            instance: Instance(number.into()),
            weight: Default::default(),
            attributes: serde_json::from_value(attributes)?,
            slots: 8,
            monitor_only: false,
            ephemeral: false,
            version: testrig_protocol::handshake::VERSION.to_owned(),
            disk: None,
        };
        let (socket, term) = dial(&access, &hello).await?;
        Ok(Self {
            access,
            hello,
            number,
            socket,
            term,
            leased_until: Instant::now(),
            epoch: Instant::now(),
            job: None,
            pace: HeartbeatPace::default(),
            unstored: VecDeque::new(),
            totals,
        })
    }

    /// Dials again whenever the connection is lost. Returns only what that cannot mend.
    pub async fn serve(mut self) -> Result<()> {
        loop {
            let Err(error) = self.exchange().await;
            error.downcast::<testrig_client::Error>()?;
            let mut backoff = Backoff::default();
            self.socket = loop {
                sleep(backoff.next(self.term / 4)).await;
                if let Ok((socket, _)) = Box::pin(dial(&self.access, &self.hello)).await {
                    break socket;
                }
            };
            self.totals.returns.fetch_add(1, Relaxed);
        }
    }

    async fn exchange(&mut self) -> Result<Infallible> {
        self.beat(0).await?;
        for report in &self.unstored {
            self.socket.send_json(report.json.clone()).await?;
        }
        // The machines of a lab take their samples at different moments.
        let phase = Duration::from_millis(u64::from(self.number) * 617 % 1000);
        let (mut heard, mut beaten) = (Instant::now(), Instant::now() - phase);
        loop {
            let beat = beaten + SECOND * self.pace.samples();
            let turn = (self.job.as_ref()).and_then(|job| Some(job.origin? + job.turn));
            let due = turn.map_or(beat, |turn| turn.min(beat));
            tokio::select! {
                biased;
                message = self.socket.receive() => {
                    heard = Instant::now();
                    self.hear(message?).await?;
                }
                () = sleep_until(due) => if heard.elapsed() > self.term * 2 / 3 {
                    bail!(self.socket.lost("it fell silent"));
                } else if due == beat {
                    beaten = Instant::now();
                    self.beat(self.pace.samples()).await?;
                } else {
                    self.report().await?;
                },
            }
        }
    }

    async fn beat(&mut self, samples: u32) -> Result<()> {
        let heartbeat = FromWorker::Heartbeat {
            number: self.epoch.elapsed().as_micros() as u64,
            counters: (0..samples).map(|_| readings::of_machine()).collect(),
            processes: Vec::new(),
        };
        Ok(self.socket.send(&heartbeat).await?)
    }

    async fn hear(&mut self, message: ToWorker) -> Result<()> {
        match message {
            ToWorker::Order(order) => self.obey(order).await?,
            ToWorker::Stored { lease, sequence } => {
                while let Some(report) = self
                    .unstored
                    .pop_front_if(|one| one.id <= (lease, sequence))
                {
                    let wait = report.made.elapsed().as_micros() as u64;
                    self.totals.longest_wait.fetch_max(wait, Relaxed);
                }
            }
            ToWorker::Renewed {
                heartbeat,
                lease,
                pace,
                ..
            } => {
                self.measure();
                if let Some(job) = self.job.as_mut().filter(|job| job.origin.is_some())
                    && (lease != Some(job.report.lease) || Instant::now() > self.leased_until)
                    && !std::mem::replace(&mut job.has_lapsed, true)
                {
                    self.totals.lapses.fetch_add(1, Relaxed);
                }
                self.leased_until = self.epoch + Duration::from_micros(heartbeat) + self.term;
                self.pace = pace;
            }
            _ => {}
        }
        Ok(())
    }

    async fn obey(&mut self, order: Order) -> Result<()> {
        self.measure();
        self.job.take_if(|job| job.report.lease != order.lease);
        let job = self.job.get_or_insert_with(|| Job::new(&order));
        // A worker says nothing to an order that is repeated.
        if job.report.sequence > 0 && job.report.revision == order.revision {
            return Ok(());
        }
        job.report.revision = order.revision;
        match order.task {
            Task::Prepare { plan, position, .. } => {
                job.steps = plan.work.load().context("it is no load")?.step_tags();
                job.position = position.id;
            }
            Task::Load {
                elapsed,
                assignment,
                pace,
            } => {
                if job.origin.is_none() {
                    job.origin = Some(Instant::now() - elapsed);
                    self.totals.starts.fetch_add(1, Relaxed);
                }
                (job.report.progress.using, job.pace) = (assignment.shares, pace);
            }
            Task::Finish { .. } => (job.origin, job.report.end) = (None, Some(JobEnd::Done)),
            _ => {}
        }
        self.report().await
    }

    /// Measures the seconds that have ended. Like a worker, it makes no load beyond its lease.
    fn measure(&mut self) {
        let Some((origin, job)) = self.job.as_mut().and_then(|job| Some((job.origin?, job))) else {
            return;
        };
        let (load, progress) = (
            (job.report.lease.run, &job.steps[..]),
            &mut job.report.progress,
        );
        while progress.at + SECOND <= origin.elapsed() {
            let (number, users) = (progress.at.as_secs() as u32, progress.using.users());
            progress.at += SECOND;
            if origin + progress.at > self.leased_until {
                progress.paused += SECOND;
                continue;
            }
            let second = self.totals.seconds.get(load, self.number, users, number);
            self.totals.requests.fetch_add(second.requests, Relaxed);
            job.seconds.push((number, second));
            progress.last_request = progress.at;
        }
    }

    async fn report(&mut self) -> Result<()> {
        self.measure();
        let job = self.job.as_mut().context("it has no lease")?;
        job.report.sequence += 1;
        job.turn = job.pace.turn(job.report.progress.at + SECOND, job.position);
        let seconds = job.seconds.drain(..);
        let seconds =
            Vec::from_iter(seconds.map(|(number, one)| format!(r#""{number}":{}"#, one.json)));
        let json = serde_json::to_string(&FromWorker::Report(job.report.clone().into()))?;
        let (head, tail) = json
            .split_once(r#""seconds":{}"#)
            .context("it has no seconds")?;
        let json = format!(r#"{head}"seconds":{{{}}}{tail}"#, seconds.join(","));
        self.unstored.push_back(SentReport {
            id: (job.report.lease, job.report.sequence),
            made: Instant::now(),
            json: json.clone(),
        });
        Ok(self.socket.send_json(json).await?)
    }
}

impl Job {
    fn new(order: &Order) -> Self {
        let report = Report {
            lease: order.lease,
            sequence: 0,
            revision: 0,
            end: None,
            progress: Progress {
                most_users: 10_000,
                ..Progress::default()
            },
            seconds: Default::default(),
            samples: Vec::new(),
            once: None,
            update: JobUpdate::default(),
        };
        Self {
            report,
            steps: Vec::new(),
            position: 0,
            pace: ReportPace::default(),
            origin: None,
            seconds: Vec::new(),
            turn: Duration::ZERO,
            has_lapsed: false,
        }
    }
}
