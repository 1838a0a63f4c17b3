//! The migration from format 1, in which a load had one schedule, and counted its requests by step numbers.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, from_value, json};
use testrig_metrics::{Histogram, Metrics, Tags, Value, names};
use testrig_plan::{Load, Plan, Step};
use testrig_protocol::Cause;
use testrig_protocol::load_record::{Delivered, LoadTotals};
use testrig_protocol::measures::Totals;
use testrig_protocol::view::Iterations;

pub(super) fn upgrade_plan(plan: &mut Json) {
    for path in ["/work/load", "/work/replay/load"] {
        let Some(Json::Object(load)) = plan.pointer_mut(path) else {
            continue;
        };
        let [shape, arrivals, extent] = ["shape", "arrivals", "extent"].map(|key| load.remove(key));
        let schedule = json!({
            "shape": shape, "arrivals": arrivals, "extent": extent, "start_after": Duration::ZERO, "is_shared": true,
        });
        load.insert("schedules".into(), json!([schedule]));
        load.extend(["setup", "teardown"].map(|key| (key.to_owned(), json!([]))));
        let scenarios = load.get_mut("scenarios").and_then(Json::as_array_mut);
        for scenario in scenarios
            .into_iter()
            .flatten()
            .filter_map(Json::as_object_mut)
        {
            scenario.insert("schedule".into(), 0.into());
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tally {
    latency: Histogram,
    accepted: BTreeMap<u16, u64>,
    rejected: BTreeMap<u16, u64>,
    errors: BTreeMap<Cause, u64>,
    unmet: BTreeMap<u16, u64>,
    phases: BTreeMap<String, u64>,
    bytes_sent: u64,
    bytes_received: u64,
    retried: u64,
    stalled: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Measures {
    steps: BTreeMap<usize, Tally>,
    scenarios: BTreeMap<usize, Iterations>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldDelivered {
    user_time: Duration,
    offered: f64,
    iterations: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldLoad {
    measures: Measures,
    overtime: BTreeMap<usize, u64>,
    made: OldDelivered,
}

impl Tally {
    fn failed(&self) -> u64 {
        self.rejected
            .values()
            .chain(self.errors.values())
            .chain(self.unmet.values())
            .sum()
    }

    fn add_to(&self, series: &mut Metrics, tags: &Tags, step: Option<&Step>, overtime: u64) {
        let all = self.latency.len();
        series.add(names::LATENCY, tags, Value::Trend(self.latency.clone()));
        series.add(
            names::FAILED,
            tags,
            Value::Rate {
                hits: self.failed(),
                all,
            },
        );
        for name in names::PHASES {
            let nanos = self
                .phases
                .get(name.trim_end_matches("_ms"))
                .copied()
                .unwrap_or(0);
            series.add(name, tags, Value::Counter(nanos as f64 / 1e6));
        }
        let mut count =
            |name, tags: &Tags, count: u64| series.add(name, tags, Value::Counter(count as f64));
        count(names::REQUESTS, tags, all);
        count(names::REQUESTS_IN_TIME, tags, all.saturating_sub(overtime));
        count(names::BYTES_SENT, tags, self.bytes_sent);
        count(names::BYTES_RECEIVED, tags, self.bytes_received);
        count(names::RETRIED, tags, self.retried);
        count(names::STALLED, tags, self.stalled);
        for (status, &sum) in self.accepted.iter().chain(&self.rejected) {
            count(
                names::RESPONSES,
                &tags.clone().with(names::STATUS, status.to_string()),
                sum,
            );
        }
        let fault = |&number: &u16| step.and_then(|step| step.fault(number)).unwrap_or_default();
        let causes = (self
            .rejected
            .iter()
            .map(|(status, sum)| (format!("status {status}"), sum)))
        .chain(
            self.errors
                .iter()
                .map(|(cause, sum)| (cause.name().to_owned(), sum)),
        )
        .chain(self.unmet.iter().map(|(number, sum)| (fault(number), sum)));
        for (cause, &sum) in causes {
            count(names::ERRORS, &tags.clone().with(names::CAUSE, cause), sum);
        }
    }
}

fn totals_of(load: &Load, old: &OldLoad) -> LoadTotals {
    let mut totals = LoadTotals::default();
    for (number, ((_, step), tags)) in load.steps().zip(load.step_tags()).enumerate() {
        if let Some(tally) = old.measures.steps.get(&number) {
            tally.add_to(
                &mut totals.series,
                &tags,
                step,
                old.overtime.get(&number).copied().unwrap_or(0),
            );
        }
    }
    for (number, scenario) in load.scenarios.iter().enumerate() {
        let own = old
            .measures
            .scenarios
            .get(&number)
            .copied()
            .unwrap_or_default();
        for (result, count) in
            names::RESULTS
                .into_iter()
                .zip([own.passed, own.failed, own.interrupted])
        {
            let tags = scenario.tags().with(names::RESULT, result);
            totals
                .series
                .add(names::ITERATIONS, &tags, Value::Counter(count as f64));
        }
        totals.series.add(
            names::DROPPED,
            &scenario.tags(),
            Value::Rate {
                hits: own.dropped,
                all: own.due(),
            },
        );
    }
    totals.overall.merge_overall(&totals.series);
    let OldDelivered {
        user_time,
        offered,
        iterations,
    } = old.made;
    totals.made.insert(
        0,
        Delivered {
            user_seconds: user_time.as_secs_f64(),
            offered,
            iterations,
            last_second: 0,
        },
    );
    totals
}

/// Upgrades the records of the leases of an unfinished run, and returns the totals that the run's `record` had.
pub(crate) fn upgrade_run(
    plan: &Plan,
    record: &Json,
    leases: &mut [Json],
) -> serde_json::Result<LoadTotals> {
    for lease in leases.iter_mut().filter_map(Json::as_object_mut) {
        let mut take = |key| lease.remove(key).unwrap_or_default();
        let [ordered, held, peak_users, total, mut part, mut progress] =
            ["ordered", "held", "peak_users", "total", "load", "progress"].map(&mut take);
        let total: Tally = from_value(total)?;
        let shortages = Vec::from_iter(
            Cause::SHORTAGES
                .into_iter()
                .filter(|one| total.errors.contains_key(one)),
        );
        let totals = Totals {
            requests: total.latency.len(),
            failed: total.failed(),
            user_seconds: 0.0,
            latency: total.latency,
        };
        let mut own = json!({
            "ordered": [ordered], "held": [held], "peak_users": peak_users,
            "totals": totals, "stalled": total.stalled, "shortages": shortages,
        });
        if let (Some(own), Some(part)) = (own.as_object_mut(), part.as_object_mut()) {
            own.append(part);
        }
        if let Some(using) = progress.get_mut("using") {
            *using = json!([using.take()]);
        }
        lease.extend([("load".to_owned(), own), ("progress".to_owned(), progress)]);
    }
    match plan.work.load() {
        Some(load) => Ok(totals_of(load, &from_value(record["load"].clone())?)),
        None => Ok(LoadTotals::default()),
    }
}
