//! The series of a load's streams and sockets.

use testrig_metrics::names;
use testrig_plan::number_namesakes;
use testrig_protocol::view::{LoadView, SeriesView};

use crate::table::Column::{Number, Text};
use crate::table::{Table, table};

/// Each step has its own rows, if several have streams.
pub(super) fn series(load: &LoadView) -> Option<Table> {
    let place = |one: &SeriesView| names::OF_STREAMS.iter().position(|name| *name == one.name);
    let labels = number_namesakes(load.steps.iter().map(|one| (&*one.scenario, &*one.name)));
    let step_of = |one: &SeriesView| {
        let [scenario, step] =
            [names::SCENARIO, names::STEP].map(|tag| one.tags.get(tag).unwrap_or_default());
        let mut steps = load.steps.iter().zip(&labels);
        let number = steps.position(|(own, label)| own.scenario == scenario && label == step);
        (number, load.label(scenario, step))
    };
    let own = load
        .series
        .iter()
        .filter_map(|one| place(one).map(|place| (step_of(one), place, one)));
    let mut own = Vec::from_iter(own);
    own.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
    let has_several = own.first()?.0 != own.last()?.0;
    let rows = own.into_iter().map(|((_, step), _, one)| {
        let [name, count, rate, p50, p95, p99, max] = load.row_of(one);
        let step = if has_several {
            format!("{step:.60}")
        } else {
            String::new()
        };
        [step, name, count, rate, p50, p95, p99, max]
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
