//! Stand-ins for more workers than a machine could run. Each has its own connection, and says what
//! a worker says in a load, but sends no request.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use testrig_client::{Access, Socket};
use testrig_metrics::{Histogram, Metrics, Tags, Value, names};
use testrig_protocol::handshake::Endpoint;
use testrig_protocol::measures::{Measures, Strain};
use testrig_protocol::token::Secret;
use testrig_protocol::worker::{
    Counters, FromWorker, Hello, Instance, JobEnd, JobUpdate, Order, Progress, Report, Task,
    ToWorker,
};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;
use tokio::time::{Instant, interval_at, sleep_until};

const SECOND: Duration = Duration::from_secs(1);
/// The number of agents that dial together.
const AT_ONCE: u32 = 200;
/// The requests of each busy step, on each agent in each second.
const REQUESTS: u64 = 1000;

/// The number of a load's steps that have requests in any one second.
const BUSY_STEPS: usize = 5;

/// Latencies to choose from. They have a median of 10 ms, and a tail up to a second.
pub static LATENCIES: LazyLock<Vec<Histogram>> = LazyLock::new(|| {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut latency = || {
        Duration::from_secs_f64(0.01 * (1.0 / random.random_range(0.0001..1.0_f64) - 1.0).sqrt())
    };
    (0..61)
        .map(|_| (0..REQUESTS).map(|_| latency()).collect())
        .collect()
});

/// Adds the ten series of a step.
pub fn add_step(series: &mut Metrics, tags: &Tags, latency: &Histogram) {
    for name in [names::LATENCY, names::FIRST_BYTE] {
        series.add(name, tags, Value::Trend(latency.clone()));
    }
    let [.., waiting, reading] = names::PHASES;
    let count = || Value::Counter(REQUESTS as f64);
    for name in [
        names::REQUESTS,
        names::REQUESTS_IN_TIME,
        names::BYTES_SENT,
        names::BYTES_RECEIVED,
        waiting,
        reading,
    ] {
        series.add(name, tags, count());
    }
    let (hits, all) = (0, REQUESTS);
    series.add(names::FAILED, tags, Value::Rate { hits, all });
    let with_status = tags.clone().with(names::STATUS, "200");
    series.add(names::RESPONSES, &with_status, count());
}

#[derive(Default)]
struct CrowdTotals {
    requests: AtomicU64,
    /// Microseconds from a report to word that it is stored.
    longest_wait: AtomicU64,
}

/// A crowd of simulated agents, which end when it is dropped.
pub struct Crowd {
    agents: JoinSet<Result<()>>,
    counters: Arc<CrowdTotals>,
    _runtime: Runtime,
}

impl Crowd {
    /// Connects the agents, and returns once all are welcome.
    pub fn join(access: &Access, size: u32) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let (mut agents, counters) = (JoinSet::new(), Arc::<CrowdTotals>::default());
        for first in (0..size).step_by(AT_ONCE as usize) {
            let mut greetings = JoinSet::new();
            for number in first..size.min(first + AT_ONCE) {
                let greeting = Agent::greet(access.clone(), number, counters.clone());
                greetings.spawn_on(greeting, runtime.handle());
            }
            for agent in runtime.block_on(greetings.join_all()) {
                agents.spawn_on(agent?.serve(), runtime.handle());
            }
        }
        Ok(Self {
            agents,
            counters,
            _runtime: runtime,
        })
    }

    /// The milliseconds that the slowest report took to be acknowledged, since this was last asked.
    pub fn longest_wait(&self) -> f64 {
        self.counters.longest_wait.swap(0, Relaxed) as f64 / 1e3
    }

    /// The number of requests that the agents have reported. A lost connection is an error.
    pub fn requests(&mut self) -> Result<u64> {
        if let Some(ended) = self.agents.try_join_next() {
            ended??;
        }
        Ok(self.counters.requests.load(Relaxed))
    }
}

struct Agent {
    socket: Socket,
    number: u32,
    /// The tags of the steps of its load.
    steps: Vec<Tags>,
    /// The latest report of the agent's lease.
    report: Option<Report>,
    /// The start of the load that this agent is making.
    origin: Option<Instant>,
    /// When each report was sent that the hub has not acknowledged.
    unstored: VecDeque<Instant>,
    counters: Arc<CrowdTotals>,
}

impl Agent {
    async fn greet(access: Access, number: u32, counters: Arc<CrowdTotals>) -> Result<Self> {
        let mut socket = Socket::dial(&access, Endpoint::Worker).await?;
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
        socket.send(&FromWorker::Hello(hello)).await?;
        let ToWorker::Welcome { .. } = socket.receive().await? else {
            bail!("agent {number} is not welcome");
        };
        let interfaces = ["lo 127.0.0.1/8", "eth0 192.0.2.1/24"].map(String::from);
        socket
            .send(&FromWorker::Interfaces(interfaces.into()))
            .await?;
        Ok(Self {
            socket,
            number,
            steps: Vec::new(),
            report: None,
            origin: None,
            unstored: VecDeque::new(),
            counters,
        })
    }

    /// Heartbeats are spread over the second. Reports all come at its end, as those of workers do.
    async fn serve(mut self) -> Result<()> {
        let first = Instant::now() + Duration::from_millis(u64::from(self.number) * 617 % 1000);
        let mut beats = interval_at(first, SECOND);
        loop {
            let due = self.origin.zip(self.report.as_ref());
            let due = due.map(|(origin, report)| origin + report.progress.at + SECOND);
            tokio::select! {
                _ = beats.tick() => self.beat().await?,
                () = sleep_until(due.unwrap_or(first)), if due.is_some() => self.measure().await?,
                message = self.socket.receive() => self.hear(message?).await?,
            }
        }
    }

    async fn beat(&mut self) -> Result<()> {
        let counters = Counters {
            cpu_percent: rand::random_range(0.0..30.0),
            memory_bytes: rand::random_range(1 << 30..2 << 30),
            memory_total_bytes: 16 << 30,
            network_received: rand::random_range(0..1 << 20),
            network_sent: rand::random_range(0..1 << 20),
            ..Counters::default()
        };
        let heartbeat = FromWorker::Heartbeat {
            number: 0,
            counters: Some(counters),
            processes: Vec::new(),
        };
        Ok(self.socket.send(&heartbeat).await?)
    }

    async fn hear(&mut self, message: ToWorker) -> Result<()> {
        match message {
            ToWorker::Order(order) => self.obey(order).await?,
            ToWorker::Stored { .. } => {
                let sent = self.unstored.pop_front().context("it has sent no report")?;
                let wait = sent.elapsed().as_micros() as u64;
                self.counters.longest_wait.fetch_max(wait, Relaxed);
            }
            ToWorker::Renewed { lease, .. } => {
                ensure!(lease.is_some() || self.origin.is_none(), "a lease was lost")
            }
            _ => {}
        }
        Ok(())
    }

    async fn obey(&mut self, order: Order) -> Result<()> {
        let report = self.report.get_or_insert_with(|| Report {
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
        });
        report.revision = order.revision;
        match order.task {
            Task::Prepare { plan, .. } => {
                self.steps = plan.work.load().context("it is no load")?.step_tags()
            }
            Task::Load {
                elapsed,
                assignment,
            } => {
                self.origin.get_or_insert(Instant::now() - elapsed);
                report.progress.using = assignment.shares;
            }
            Task::Finish { .. } => (self.origin, report.end) = (None, Some(JobEnd::Done)),
            _ => {}
        }
        self.send().await
    }

    async fn measure(&mut self) -> Result<()> {
        let report = self.report.as_mut().context("it has no lease")?;
        let second = report.progress.at.as_secs() as u32;
        let (mut series, turns) = (Metrics::default(), self.steps.len().div_ceil(BUSY_STEPS));
        let busy = self.steps.chunks(BUSY_STEPS).nth(second as usize % turns);
        let busy = busy.unwrap_or_default();
        let latency = &LATENCIES[(self.number + second) as usize % LATENCIES.len()];
        for tags in busy {
            add_step(&mut series, tags, latency);
        }
        let tags = self.steps[0].iter();
        let scenario = Tags::from_iter(tags.filter(|(tag, _)| *tag == names::SCENARIO));
        let users = Value::Counter(report.progress.using.users().into());
        series.add(names::USER_SECONDS, &scenario, users);
        let passed = scenario.with(names::RESULT, "passed");
        series.add(names::ITERATIONS, &passed, Value::Counter(REQUESTS as f64));
        let lateness = (0..50)
            .map(|_| Duration::from_micros(rand::random_range(20..500)))
            .collect();
        let strain = Strain {
            lateness,
            watched: SECOND,
            running: SECOND / 50,
            ..Strain::default()
        };
        report.seconds.insert(second, Measures { series, strain });
        report.progress.at += SECOND;
        report.progress.last_request = report.progress.at;
        self.counters
            .requests
            .fetch_add(REQUESTS * busy.len() as u64, Relaxed);
        self.send().await
    }

    async fn send(&mut self) -> Result<()> {
        let report = self.report.as_mut().context("it has no lease")?;
        report.sequence += 1;
        self.unstored.push_back(Instant::now());
        let seconds = std::mem::take(&mut report.seconds);
        let report = Report {
            seconds,
            ..report.clone()
        };
        Ok(self.socket.send(&FromWorker::Report(report.into())).await?)
    }
}
