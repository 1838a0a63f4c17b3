//! The series of a load's streams and sockets.

use testrig_metrics::names;
use testrig_protocol::units;
use testrig_protocol::view::{LoadView, SeriesView};

use crate::table::Column::{Number, Text};
use crate::table::{Table, table};

/// Each step has its own rows, if several have streams.
pub(super) fn series(load: &LoadView) -> Option<Table> {
    let place = |one: &SeriesView| names::OF_STREAMS.iter().position(|name| *name == one.name);
    let step_of = |one: &SeriesView| {
        let [scenario, step] = [names::SCENARIO, names::STEP].map(|tag| one.tags.get(tag));
        load.label(scenario.unwrap_or_default(), step.unwrap_or_default())
    };
    let own = load
        .series
        .iter()
        .filter_map(|one| Some((step_of(one), place(one)?, one)));
    let mut own = Vec::from_iter(own);
    own.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
    let has_several = own.first()?.0 != own.last()?.0;
    let rows = own.into_iter().map(|(step, _, one)| {
        let rate = load.rate_of(one);
        let [count, rate] = match &*one.name {
            names::OPEN_SOCKETS => [format!("mean {}", units::short(rate)), String::new()],
            _ => [units::count(one.count as u64), units::rate(rate)],
        };
        let times = one
            .ms
            .map(|ms| [ms.p50, ms.p95, ms.p99, ms.max].map(units::latency));
        let [p50, p95, p99, max] = times.unwrap_or_default();
        let step = if has_several {
            format!("{step:.60}")
        } else {
            String::new()
        };
        [step, one.label(), count, rate, p50, p95, p99, max]
    });
    let [count, rate, p50, p95, p99, max] =
        ["count", "rate", "p50", "p95", "p99", "max"].map(Number);
    Some(
        table(
            [
                Text("step"),
                Text("series"),
                count,
                rate,
                p50,
                p95,
                p99,
                max,
            ],
            rows,
        )
        .without_blanks(),
    )
}
