//! What a stand-in for a worker pretends to have measured.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use testrig_metrics::{Histogram, Metrics, Tags, Value, names};
use testrig_protocol::RunId;
use testrig_protocol::measures::{Measures, Strain};
use testrig_protocol::worker::Counters;

const SECOND: Duration = Duration::from_secs(1);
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

/// The seconds of a crowd's loads, as JSON. Each is made once for all agents that report the same,
/// which leaves the cores to the hub.
#[derive(Default)]
pub(crate) struct Seconds(Mutex<BTreeMap<(RunId, u32, usize, usize), Second>>);

#[derive(Clone)]
pub(crate) struct Second {
    pub json: Arc<str>,
    pub requests: u64,
}

impl Seconds {
    /// One second of an agent's `users`, who go through the `steps` of this run.
    pub fn get(
        &self,
        (run, steps): (RunId, &[Tags]),
        agent: u32,
        users: u32,
        second: u32,
    ) -> Second {
        let turn = second as usize % steps.len().div_ceil(BUSY_STEPS);
        let choice = (agent + second) as usize % LATENCIES.len();
        let mut known = self.0.lock().expect("no holder panics");
        let made = known.entry((run, users, turn, choice)).or_insert_with(|| {
            let measures = measure(steps, turn, users, &LATENCIES[choice]);
            Second {
                json: serde_json::to_string(&measures)
                    .expect("it is plain data")
                    .into(),
                requests: measures.series.all().count(names::REQUESTS),
            }
        });
        made.clone()
    }
}

fn measure(steps: &[Tags], turn: usize, users: u32, latency: &Histogram) -> Measures {
    let (mut series, busy) = (Metrics::default(), steps.chunks(BUSY_STEPS).nth(turn));
    for tags in busy.unwrap_or_default() {
        add_step(&mut series, tags, latency);
    }
    let scenario = Tags::from_iter(steps[0].iter().filter(|(tag, _)| *tag == names::SCENARIO));
    series.add(names::USER_SECONDS, &scenario, Value::Counter(users.into()));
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
    Measures { series, strain }
}

pub(crate) fn of_machine() -> Counters {
    Counters {
        cpu_percent: rand::random_range(0.0..30.0),
        memory_bytes: rand::random_range(1 << 30..2 << 30),
        memory_total_bytes: 16 << 30,
        network_received: rand::random_range(0..1 << 20),
        network_sent: rand::random_range(0..1 << 20),
        ..Counters::default()
    }
}
