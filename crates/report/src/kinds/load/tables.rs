//! The tables and figures of a load, and its thresholds as tests.

use testrig_protocol::Cause;
use testrig_protocol::Verdict;
use testrig_protocol::comparison::Drift;
use testrig_protocol::measures::Sample;
use testrig_protocol::suite::{Outcome, TestResult};
use testrig_protocol::units::{self, printable};
use testrig_protocol::view::{Iterations, Latency, LoadView, RunView};

use crate::table::Column::{Number, State, Text};
use crate::table::{BOLD, Fact, Table, fact, quoted, table};

const SAMPLES_SHOWN: usize = 3;
/// The width of the bar of the highest p95.
const BAR: f64 = 16.0;

pub(super) fn agents(run: &RunView, load: &LoadView) -> Table {
    let columns = [
        Text("agent"),
        Number("weight"),
        Number("users"),
        Number("requests"),
        Number("failed"),
        Number("rate"),
        Number("p50"),
        Number("p95"),
        Number("p99"),
    ];
    let row = |name, weight, users: u32, [requests, failed]: [u64; 2], rate, ms: Latency| {
        [
            name,
            weight,
            units::count(users.into()),
            units::count(requests),
            units::count(failed),
            units::rate(rate),
            units::latency(ms.p50),
            units::latency(ms.p95),
            units::latency(ms.p99),
        ]
    };
    let agents = run.agents.iter().map(|agent| {
        row(
            format!("{}{}", agent.name, if agent.lost { " (lost)" } else { "" }),
            agent.weight.to_string(),
            agent.users,
            [agent.requests, agent.failed],
            agent.rate,
            agent.latency_ms,
        )
    });
    // Each agent's figure is its peak, and the peaks need not have been at the same time.
    let peaks = run.agents.iter().map(|agent| agent.users);
    let total = row(
        "total".to_owned(),
        String::new(),
        peaks.fold(0, u32::saturating_add).min(if load.asked.mixed {
            u32::MAX
        } else {
            load.asked.users
        }),
        [load.requests, load.failed],
        run.rate(),
        load.latency_ms,
    );
    table(columns, agents.chain([total]))
}

/// The table of agents for a terminal, which has only the first few of a large rig.
pub(super) fn agents_in_brief(run: &RunView, load: &LoadView) -> Table {
    const SHOWN: usize = 20;
    let (mut table, count) = (agents(run, load), run.agents.len());
    if count > testrig_protocol::pace::SMALL_RIG {
        let mut more = vec![String::new(); table.rows[0].len()];
        more[0] = format!("{} more", units::count((count - SHOWN) as u64));
        table.rows.splice(SHOWN..count, [more]);
    }
    table
}

/// A table of steps or of transactions. Each row has a name, a count, the failures, a rate and the times.
fn parts(
    titles: [&'static str; 2],
    rows: impl Iterator<Item = (String, u64, u64, f64, Latency)>,
) -> Table {
    let [count, failed, rate, p50, p95, p99, max] =
        [titles[1], "failed", "rate", "p50", "p95", "p99", "max"].map(Number);
    let rows = rows.map(|(name, count, failed, rate, ms)| {
        let [p50, p95, p99, max] = [ms.p50, ms.p95, ms.p99, ms.max].map(units::latency);
        [
            format!("{name:.60}"),
            units::count(count),
            units::count(failed),
            units::rate(rate),
            p50,
            p95,
            p99,
            max,
        ]
    });
    table(
        [Text(titles[0]), count, failed, rate, p50, p95, p99, max],
        rows,
    )
}

/// A load of one request has no such table.
pub(super) fn steps(load: &LoadView) -> Option<Table> {
    let rows = (load.steps.iter()).map(|one| {
        (
            load.label(&one.scenario, &one.name),
            one.requests,
            one.failed,
            one.rate,
            one.latency_ms,
        )
    });
    (load.steps.len() > usize::from(load.script.is_none()))
        .then(|| parts(["step", "requests"], rows))
}

pub(super) fn transactions(load: &LoadView) -> Option<Table> {
    let rows = (load.transactions.iter()).map(|one| {
        (
            load.label(&one.scenario, &one.name),
            one.count,
            one.failed,
            one.rate,
            one.time_ms,
        )
    });
    (!load.transactions.is_empty()).then(|| parts(["transaction", "count"], rows))
}

/// The table is only for a load in which a scenario has its own schedule.
pub(super) fn scenarios(load: &LoadView) -> Option<Table> {
    let columns = [
        Text("scenario"),
        Text("schedule"),
        Number("passed"),
        Number("failed"),
        Number("dropped"),
    ];
    let rows = load.scenarios.iter().map(|one| {
        let schedule = one
            .asked
            .map_or("the load's".to_owned(), |asked| asked.to_string());
        let [passed, failed, dropped] = [
            one.iterations.passed,
            one.iterations.failed,
            one.iterations.dropped,
        ]
        .map(units::count);
        [
            format!("{:.60}", one.name),
            schedule,
            passed,
            failed,
            dropped,
        ]
    });
    load.scenarios
        .iter()
        .any(|one| one.asked.is_some())
        .then(|| table(columns, rows))
}

pub(super) fn monitors(load: &LoadView) -> Option<Table> {
    let columns = [
        Text("monitor"),
        Number("mean cpu"),
        Number("peak cpu"),
        Number("peak memory"),
    ];
    let rows = load.monitors.iter().map(|one| {
        let [mean, peak] =
            [one.cpu_percent.mean, one.cpu_percent.max].map(|percent| format!("{percent:.0}%"));
        [
            one.label(),
            mean,
            peak,
            units::bytes(one.memory_bytes.max as u64),
        ]
    });
    (!load.monitors.is_empty()).then(|| table(columns, rows))
}

/// Rate against latency.
pub(super) fn capacity(load: &LoadView) -> Option<(Table, Fact)> {
    let search = load.capacity.as_ref()?;
    let columns = [
        Number("rate"),
        Number("p50"),
        Number("p95"),
        Number("p99"),
        Number("failed"),
        Number("dropped"),
        State("verdict"),
        Text(""),
    ];
    let mut trials: Vec<_> = search.trials.iter().collect();
    trials.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    let slowest = trials
        .iter()
        .filter_map(|trial| trial.latency_ms.p95)
        .fold(f64::MIN_POSITIVE, f64::max);
    let rows = trials.into_iter().map(|trial| {
        let Latency { p50, p95, p99, .. } = trial.latency_ms;
        let bar = "#".repeat((BAR * p95.unwrap_or(0.0) / slowest).ceil() as usize);
        let [p50, p95, p99] = [p50, p95, p99].map(units::latency);
        let failed = units::share(trial.failed, trial.outcomes.unwrap_or(trial.requests));
        [
            units::exact_rate(trial.rate),
            p50,
            p95,
            p99,
            failed,
            units::count(trial.dropped),
            trial.verdict.to_string(),
            bar,
        ]
    });
    let above = search
        .trials
        .iter()
        .filter(|trial| trial.reason.is_some())
        .min_by(|a, b| a.rate.total_cmp(&b.rate));
    let found = search
        .rate
        .map(|rate| match above.map(|trial| trial.verdict) {
            Some(Verdict::Invalid) => format!("at least {}", units::exact_rate(rate)),
            _ => format!("{}, confirmed", units::exact_rate(rate)),
        });
    let limit = above.filter(|trial| found.is_some() && trial.verdict == Verdict::Failed);
    let limit = limit.and_then(|trial| {
        Some(format!(
            "at {}, {}",
            units::exact_rate(trial.rate),
            trial.reason.as_ref()?
        ))
    });
    Some((
        table(columns, rows),
        fact("capacity", found.into_iter().chain(limit)),
    ))
}

/// The first samples of a failed run that have a response to show.
pub(super) fn samples(run: &RunView, load: &LoadView) -> Vec<String> {
    let is_telling = |sample: &&Sample| {
        run.verdict == Some(Verdict::Failed)
            && (!sample.response.is_empty() || sample.cause == Cause::Unfilled.name())
    };
    let shown = load
        .samples
        .iter()
        .filter(is_telling)
        .take(SAMPLES_SHOWN)
        .map(|sample| {
            let heading = printable(&format!(
                "{}: {}",
                load.label(&sample.scenario, &sample.step),
                sample.headline()
            ));
            let texts = format!("{}\n\n{}", sample.request.trim_end(), sample.response);
            format!("{BOLD}{heading}{BOLD:#}\n{}", quoted(&texts))
        });
    shown.collect()
}

fn iterations(load: &LoadView) -> Option<String> {
    let Iterations {
        passed,
        failed,
        interrupted,
        dropped,
    } = load.iterations;
    let others = [
        (failed, "failed"),
        (interrupted, "interrupted"),
        (dropped, "dropped"),
    ];
    let counts = [(passed, "passed")]
        .into_iter()
        .chain(others.into_iter().filter(|one| one.0 > 0));
    let words = units::list(
        counts.map(|(count, what)| format!("{} {what}", units::count(count))),
        4,
    );
    (load.script.is_some()
        || load.requests > load.iterations.due()
        || load.steps.len() > 1
        || load.asked.rate.is_some())
    .then_some(words)
}

pub(super) fn figures(load: &LoadView) -> [Fact; 8] {
    let [min, mean, p50, p90, p95, p99, max] = load
        .latency_ms
        .named()
        .map(|(name, ms)| format!("{name} {}", units::latency(ms)));
    let transfer = format!(
        "{} sent and {} received in {}",
        units::bytes(load.bytes_sent),
        units::bytes(load.bytes_received),
        units::seconds(
            load.transfer_seconds
                .unwrap_or((load.seconds - f64::from(load.warmup_seconds)).max(0.0))
        )
    );
    let phases = load.time_ms.named().into_iter().filter(|(_, ms)| *ms > 0.0);
    let phases =
        Vec::from_iter(phases.map(|(name, ms)| format!("{name} {}", units::latency(Some(ms)))));
    let warmup = (load.warmup_seconds > 0).then(|| {
        format!(
            "the first {} are left out",
            units::seconds(load.warmup_seconds.into())
        )
    });
    let part = |count, all| format!("{} ({})", units::count(count), units::share(count, all));
    let statuses = load.statuses.iter();
    let statuses = statuses.map(|(status, &count)| {
        format!("{}: {}", units::status(*status), part(count, load.requests))
    });
    let errors = load.errors.iter();
    // An exception is no part of a script's requests.
    let errors = errors.map(|error| match load.script {
        Some(_) => format!("{}: {}", error.cause, units::count(error.count)),
        None => format!("{}: {}", error.cause, part(error.count, load.outcomes())),
    });
    let thresholds = load.thresholds.iter().map(|threshold| {
        let (mark, value) = (threshold.mark(), threshold.value_in_words());
        format!("{mark} {} ({value})", threshold.expression)
    });
    [
        fact(
            "latency",
            [[p50, p90, p95, p99].join("  "), [min, mean, max].join("  ")],
        ),
        fact("mean time", (!phases.is_empty()).then(|| phases.join("  "))),
        fact("iterations", iterations(load)),
        fact("transfer", [transfer]),
        fact("warm-up", warmup),
        fact("statuses", statuses),
        fact("errors", errors),
        fact("thresholds", thresholds),
    ]
}

pub(super) fn progress(run: &RunView, load: &LoadView) -> String {
    let mut figures = vec![load.progress_in_words()];
    if load.asked.requests.is_none() {
        figures.push(units::counted(load.requests, "request"));
    }
    figures.push(units::rate(run.rate()));
    figures.push(format!("p95 {}", units::latency(load.latency_ms.p95)));
    let of_streams = load.stream_figures().into_iter();
    figures.extend(of_streams.map(|(value, name)| format!("{value} {name}")));
    figures.push(match load.errors.first() {
        // The commonest error of a script may be no failed request.
        Some(error) if load.script.is_some() => {
            let [failed, count] = [load.failed, error.count].map(units::count);
            format!("{failed} failed, {count} × {}", error.cause)
        }
        Some(error) => format!("{} failed ({})", units::count(load.failed), error.cause),
        None => "0 failed".to_owned(),
    });
    let dropped = load.iterations.dropped;
    figures.extend((dropped > 0).then(|| format!("{} dropped", units::count(dropped))));
    figures.join(", ")
}

/// Makes a test of each threshold, and one of the baseline.
pub(super) fn as_tests(run: &RunView, load: &LoadView) -> Vec<TestResult> {
    let test = |id, outcome, message| TestResult {
        outcome,
        message,
        ..TestResult::not_executed(id)
    };
    let thresholds = load.thresholds.iter().map(|one| {
        let outcome = match one.passed {
            _ if run.started_at.is_none() => Outcome::NotExecuted,
            true => Outcome::Passed,
            false => Outcome::Failed,
        };
        test(
            format!("thresholds::{}", one.expression.replace("::", ": :")),
            outcome,
            format!("{} ({})", one.expression, one.value_in_words()),
        )
    });
    let baseline = run.comparison.iter().map(|one| {
        let outcome = match one.conclusion {
            Drift::Worse => Outcome::Failed,
            Drift::Unclear => Outcome::Skipped,
            _ => Outcome::Passed,
        };
        test(
            "baseline::no regression".to_owned(),
            outcome,
            one.headline(),
        )
    });
    thresholds.chain(baseline).collect()
}
