//! The figures of a load that are compared.

use std::collections::BTreeMap;

use testrig_metrics::names;
use testrig_plan::{Baseline, Mark, Measure};
use testrig_protocol::view::{Latency, LoadView, RunView};

use crate::flaw;

/// Which figure a mark is: its scenario and step, if any, and its measure.
pub(crate) type Key = (Option<(String, String)>, Measure);

pub(crate) fn key(mark: &Mark) -> Key {
    (mark.step.clone(), mark.measure)
}

pub(crate) fn by_key(marks: &[Mark]) -> BTreeMap<Key, &Mark> {
    marks.iter().map(|mark| (key(mark), mark)).collect()
}

/// Whether a figure that `load` lacks is the first event of a step that it still has.
pub(crate) fn has_stopped_streaming((place, _): &Key, load: &LoadView) -> bool {
    let step = place.as_ref().and_then(|(scenario, name)| {
        let name = name.strip_suffix(names::FIRST_EVENT)?.trim_end();
        (load.steps.iter()).find(|step| step.scenario == *scenario && step.name == name)
    });
    step.is_some_and(|step| step.requests > 0)
}

/// A run as a baseline by itself, with nothing known of other runs.
pub(crate) fn figures(run: &RunView) -> Baseline {
    let conditions = run.conditions.clone().unwrap_or_default();
    let Some(load) = &run.load else {
        return Baseline {
            run: run.id.0,
            ..Baseline::default()
        };
    };
    let scaled = (conditions.scaled).then(|| format!("run {} was scaled while it ran", run.id));
    let agents = run.agents.iter().map(|agent| agent.name.to_string());
    Baseline {
        run: run.id.0,
        level: load.asked.level(),
        exact_level: conditions.level,
        target: conditions.target,
        agents: agents.collect(),
        flaw: flaw(run).or(scaled),
        runs: 1,
        marks: marks(run.id.0, load),
        ..Baseline::default()
    }
}

fn marks(run: u32, load: &LoadView) -> Vec<Mark> {
    let mark = |step: &Option<_>, requests, (measure, value): (Measure, Option<f64>)| {
        Some(Mark {
            run,
            step: step.clone(),
            measure,
            value: value?,
            requests,
            range: None,
            noise: None,
        })
    };
    // The other figures of a search are those of its last trial.
    if let Some(search) = &load.capacity {
        return Vec::from_iter(mark(&None, load.requests, (Measure::Capacity, search.rate)));
    }
    let of = |step: Option<_>, ms: Latency, failed: u64, requests: u64| {
        let share = (requests > 0).then(|| 100.0 * failed as f64 / requests as f64);
        let range = ms.min.zip(ms.max);
        let time = |one| mark(&step, requests, one).map(|mark| Mark { range, ..mark });
        [
            time((Measure::P50, ms.p50)),
            time((Measure::P95, ms.p95)),
            time((Measure::P99, ms.p99)),
            mark(&step, requests, (Measure::Failed, share)),
        ]
    };
    // Steps may share a name, and one must not hide the other.
    let mut namesakes: BTreeMap<_, u32> = BTreeMap::new();
    let steps = load.steps.iter().filter(|_| load.steps.len() > 1);
    let steps = steps.flat_map(|step| {
        let count = namesakes.entry((&step.scenario, &step.name)).or_default();
        *count += 1;
        let name = match *count {
            1 => step.name.clone(),
            count => format!("{} #{count}", step.name),
        };
        let place = Some((step.scenario.clone(), name));
        let outcomes = step.outcomes.unwrap_or(step.requests);
        of(place, step.latency_ms, step.failed, outcomes)
    });
    let of_streams = load
        .series
        .iter()
        .filter(|one| names::OF_STREAMS.contains(&&*one.name));
    let of_streams = of_streams.filter_map(|one| {
        let [scenario, step] = [names::SCENARIO, names::STEP].map(|tag| one.tags.get(tag));
        let place = (scenario?.to_owned(), format!("{} {}", step?, one.name));
        let [times @ .., _] = of(Some(place), one.ms?, 0, one.count as u64);
        Some(times)
    });
    let rate = mark(&None, load.requests, (Measure::Rate, Some(load.rate)));
    let total = of(None, load.latency_ms, load.failed, load.outcomes());
    let all = [rate]
        .into_iter()
        .chain(total)
        .chain(steps)
        .chain(of_streams.flatten());
    all.flatten().collect()
}
