//! The metrics of a script, and its thresholds on them.

use std::borrow::Cow;
use std::time::Duration;

use testrig_metrics::{Gauge, Value, ValueKind, names};
use testrig_plan::{Aggregation, Metric, MetricSource, MetricThreshold};
use testrig_protocol::view::{Iterations, MetricView, ThresholdView};

use crate::kinds::load::figures::Figures;

/// The script's thresholds, each with its metric.
pub(crate) fn thresholds<'a>(
    figures: &Figures<'a>,
) -> impl Iterator<Item = (&'a Metric, &'a MetricThreshold)> + use<'a> {
    let metrics = figures.load.script.iter().flat_map(|one| &one.metrics);
    metrics.flat_map(|metric| metric.thresholds.iter().map(move |one| (metric, one)))
}

pub(crate) fn value_of<'a>(
    figures: &Figures<'a>,
    metric: &Metric,
    reported: Duration,
) -> Option<Cow<'a, Value>> {
    let own = match &metric.source {
        MetricSource::Series => return figures.overall.value(&metric.series()),
        MetricSource::Users => Value::Gauge(figures.totals.users.until(reported)?),
        MetricSource::MostUsers => {
            let prepared = figures.load.schedules.iter().map(|one| one.rules);
            let prepared = prepared.map(|rules| rules.unwrap_or_default().prepared_users);
            let prepared = figures.load.most_at_once(&Vec::from_iter(prepared)) as f64;
            let most = figures
                .totals
                .users
                .until(reported)
                .map_or(0.0, |one| one.max);
            let mut gauge = Gauge::new(prepared, 0.0);
            gauge.merge(&Gauge::new(most.max(prepared), 1.0));
            Value::Gauge(gauge)
        }
        MetricSource::Dropped(wanted) => {
            let scenarios = figures.load.scenarios.iter();
            let own = scenarios.filter(|one| wanted.as_ref().is_none_or(|name| *name == one.name));
            let dropped = own.map(|scenario| {
                let schedule = &figures.load.schedules[scenario.schedule];
                let is_its = |tags: &_| {
                    testrig_metrics::Tags::get(tags, names::SCENARIO) == Some(&scenario.name)
                };
                let made = Iterations::of(&figures.all.filter(is_its));
                let is_late = schedule.deadline().is_some_and(|end| reported >= end);
                let asked = schedule.extent.iterations().filter(|_| is_late);
                made.dropped + asked.unwrap_or(0).saturating_sub(made.due())
            });
            Value::Counter(Some(dropped.sum::<u64>()).filter(|&sum| sum > 0)? as f64)
        }
    };
    Some(Cow::Owned(own))
}

/// The time over which the sum of a counter becomes a rate.
fn measured(figures: &Figures<'_>, reported: Duration) -> Duration {
    let start = figures.record.trial.map_or(0, |(_, start)| start) + figures.load.warmup;
    reported.saturating_sub(Duration::from_secs(start.into()))
}

pub(crate) fn measure(
    figures: &Figures<'_>,
    (metric, threshold): (&Metric, &MetricThreshold),
    reported: Duration,
) -> ThresholdView {
    let (limit, value) = (&threshold.limit, value_of(figures, metric, reported));
    let figure = (limit.aggregation).of(metric.kind, value.as_deref(), measured(figures, reported));
    ThresholdView {
        expression: format!("{}: {limit}", metric.name),
        value: figure.filter(|_| value.is_some() || metric.kind == ValueKind::Counter),
        unit: metric.unit_of(limit.aggregation),
        passed: limit.holds(figure),
        worst_at: None,
    }
}

/// The outcome of a threshold that is to end the run now. A metric without samples ends none.
pub(crate) fn early_breach(figures: &Figures<'_>, at: Duration) -> Option<ThresholdView> {
    /// The first seconds have too few samples to say anything.
    const EARLIEST: Duration = Duration::from_secs(2);
    let is_armed = |(metric, threshold): &(&Metric, &MetricThreshold)| {
        (threshold.aborts_after).is_some_and(|after| at >= after.max(EARLIEST))
            && value_of(figures, metric, at).is_some()
    };
    let armed = thresholds(figures).filter(is_armed);
    armed
        .map(|one| measure(figures, one, at))
        .find(|one| !one.passed)
}

pub(super) fn describe(figures: &Figures<'_>, reported: Duration) -> Vec<MetricView> {
    use Aggregation::{Count, Greatest, Least, Rate};
    let (Some(script), time) = (&figures.load.script, measured(figures, reported)) else {
        return Vec::new();
    };
    let view = |metric: &Metric| {
        let value = value_of(figures, metric, reported);
        let (kind, aggregations): (_, &[_]) = match metric.kind {
            _ if value.is_none() && metric.thresholds.is_empty() => return None,
            ValueKind::Counter => ("counter", &[Count, Rate]),
            ValueKind::Gauge => ("gauge", &[Aggregation::Value, Least, Greatest]),
            ValueKind::Rate => ("rate", &[Rate]),
            ValueKind::Trend | ValueKind::Distribution => ("trend", &script.trend_figures),
        };
        let figure = |one: &Aggregation| {
            let figure = one.of(metric.kind, value.as_deref(), time);
            (one.to_string(), figure.unwrap_or(0.0))
        };
        let (hits, all) = figures.overall.rate(&metric.series());
        let counts = [("passes", hits), ("fails", all - hits)].into_iter();
        let counts = counts.filter(|_| metric.kind == ValueKind::Rate);
        let counts = counts.map(|(name, count)| (name.to_owned(), count as f64));
        Some(MetricView {
            name: metric.name.clone(),
            kind: kind.to_owned(),
            unit: metric.unit,
            values: aggregations.iter().map(figure).chain(counts).collect(),
        })
    };
    script.metrics.iter().filter_map(view).collect()
}
