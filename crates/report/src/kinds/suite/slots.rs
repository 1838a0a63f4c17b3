//! The timeline of a suite's slots.

use testrig_protocol::suite::{Lane, LaneSpan, SuiteCharts};
use testrig_protocol::units;

use crate::page::charts::{Bar, Lanes};

pub(super) fn lanes(charts: &SuiteCharts) -> Option<Lanes> {
    let percent = |seconds: f64| (1e4 * seconds / charts.seconds).round() / 100.0;
    let bar = |span: &LaneSpan| {
        let label = match (&span.test, span.tests) {
            (Some(id), 1) => id.clone(),
            (Some(id), tests) => format!("{id} and {} more", tests - 1),
            (None, tests) => units::counted(tests, "test"),
        };
        let [from, to] = [span.from, span.to].map(units::seconds);
        Bar {
            left: percent(span.from),
            width: percent(span.to - span.from),
            has_failed: span.failed > 0,
            title: units::printable(&format!(
                "{label}: {} failed, from {from} to {to}",
                span.failed
            )),
            label: units::printable(label.rsplit("::").next().unwrap_or_default()),
        }
    };
    let lane = |lane: &Lane| {
        let name = format!("{} · {:.0}%", lane.name(), percent(lane.busy_seconds));
        (name, vec![lane.spans.iter().map(bar).collect()])
    };
    let mut hint = "Each lane is a slot of an agent, with the share of the time that it was busy. \
        Each bar is a long test, or several short ones. ✗ marks a failure."
        .to_owned();
    if charts.more_lanes > 0 {
        let more = units::counted(charts.more_lanes, "slot");
        hint += &format!(" The timeline leaves out {more} that ended sooner.");
    }
    let lanes = Vec::from_iter(charts.lanes.iter().map(lane));
    (!lanes.is_empty()).then(|| Lanes::new(lanes, charts.seconds, hint))
}
