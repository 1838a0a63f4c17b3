//! The charts that have lines over time: of the subject on show, and of the monitored machines.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use testrig_metrics::{Statistic, names};
use testrig_plan::{Threshold, Unit};
use testrig_protocol::units;
use testrig_protocol::view::{LoadView, Usage};

use super::axis::Blend;
use super::charts::{Chart, Charts};
use super::digest::Level;
use super::points::spans;
use super::subject::Subject;
use crate::theme;
use crate::widgets::axes;
use crate::widgets::chart::{Overlay, Series, TimeChart};

type Measure = (&'static str, Style, fn(&Level) -> Option<f64>);

/// A chart of some measures of the subject on show.
pub(super) struct Lines {
    chart: Chart,
    title: &'static str,
    measures: &'static [Measure],
    /// The index of the measure of which the baseline's curve is drawn.
    compared: usize,
    blend: Blend,
    label: fn(f64) -> String,
    figure: fn(f64) -> String,
    /// Whether a threshold is a level in this chart.
    has_limit: fn(&Threshold, &Subject) -> bool,
}

pub(super) const RATE: Lines = Lines {
    chart: Chart::Rate,
    title: "requests/s",
    measures: &[("", theme::ACCENT, |level| Some(level.rate))],
    compared: 0,
    blend: Blend::Mean,
    label: units::short,
    figure: units::rate,
    has_limit: |threshold, subject| {
        let (figure, counted) = (threshold.figure(), subject.series_names()[0]);
        let is_of_requests = (figure.series, counted) == (names::REQUESTS_IN_TIME, names::REQUESTS);
        figure.statistic == Statistic::PerSecond && (is_of_requests || figure.series == counted)
    },
};

pub(super) const ERRORS: Lines = Lines {
    chart: Chart::Errors,
    title: "errors/s",
    measures: &[("", theme::BAD, |level| Some(level.failed))],
    has_limit: |threshold, subject| {
        let figure = threshold.figure();
        figure.statistic == Statistic::PerSecond && figure.series == subject.series_names()[1]
    },
    ..RATE
};

/// A threshold on failures is nearly always a share, which is a level only in this chart.
pub(super) const FAILED: Lines = Lines {
    chart: Chart::Failed,
    title: "failed",
    measures: &[("", theme::BAD, |level| level.failed_percent)],
    blend: Blend::Worst,
    label: units::percent,
    figure: units::percent,
    has_limit: |threshold, subject| {
        let figure = threshold.figure();
        figure.unit() == Unit::Percent && figure.series == subject.series_names()[1]
    },
    ..RATE
};

pub(super) const USERS: Lines = Lines {
    chart: Chart::Users,
    title: "users",
    measures: &[("", theme::SECOND, |level| level.users)],
    figure: |users| units::count(users.round() as u64),
    has_limit: |_, _| false,
    ..RATE
};

pub(super) const LATENCY: Lines = Lines {
    chart: Chart::Latency,
    title: "latency",
    measures: &[
        ("p50", theme::GOOD, |level| level.latency[0]),
        ("p95", theme::SECOND, |level| level.latency[1]),
        ("p99", theme::NOTABLE, |level| level.latency[2]),
    ],
    compared: 1,
    blend: Blend::Worst,
    label: |ms| units::latency(Some(ms)),
    figure: |ms| units::latency(Some(ms)),
    has_limit: |threshold, subject| {
        let figure = threshold.figure();
        figure.unit() == Unit::Ms && figure.series == subject.series_names()[2]
    },
};

impl Lines {
    /// The thresholds that are levels in this chart, each in the colour of its outcome.
    pub fn limits(&self, subject: &Subject, load: &LoadView) -> Vec<(f64, Span<'static>)> {
        let is_about = |scope: Option<&str>| match (subject, scope) {
            (Subject::All | Subject::Agent(_) | Subject::Series(_, None), None) => true,
            (Subject::Scenario(name), Some(scope)) => name == scope,
            (Subject::Step(scenario, name) | Subject::Transaction(scenario, name), Some(scope)) => {
                name == scope || format!("{scenario}/{name}") == scope
            }
            _ => false,
        };
        let limits = load.thresholds.iter().filter_map(|view| {
            let threshold: Threshold = view.expression.parse().ok()?;
            let style = if view.passed {
                theme::QUIET
            } else {
                theme::BAD
            };
            (is_about(threshold.scope()) && (self.has_limit)(&threshold, subject)).then(|| {
                (
                    threshold.limit(),
                    Span::styled(view.expression.clone(), style),
                )
            })
        });
        limits.collect()
    }

    pub fn draw(&self, charts: &Charts<'_>, area: Rect, buffer: &mut Buffer) {
        let (tab, axis, plot) = (charts.app.load_tab(), &charts.axis, axes::plot_of(area));
        // Only the whole load, a scenario and an agent have users.
        let subject = match charts.subject {
            Subject::Step(..) | Subject::Transaction(..) | Subject::Series(..)
                if self.chart == Chart::Users =>
            {
                &Subject::All
            }
            subject => subject,
        };
        let line = |levels: &[Level], end, value: fn(&Level) -> Option<f64>| {
            let samples = levels.iter().map(|level| (level.span, value(level)));
            axis.line(samples, end, self.blend, plot)
        };
        let end = charts.end_of(subject);
        let at = charts.chosen.clone().unwrap_or(end.saturating_sub(1)..end);
        let length = (at.len() as u32).max(1);
        let levels = tab.levels(subject, 0, axis.until(end), axis.stride(plot));
        let latest = tab.levels(subject, 0, at.clone(), length);
        let mut own = Vec::from_iter(self.measures.iter().map(|&(name, style, value)| {
            let samples = latest.iter().map(|level| (level.span, value(level)));
            let figure = self.blend.bins(samples, &at, length).pop().flatten();
            Series {
                name: name.to_owned(),
                style,
                points: line(&levels, end, value),
                latest: figure.map_or(units::NONE.to_owned(), self.figure),
            }
        }));
        // The percentiles of a window are those of all its requests, not of its worst second.
        if let Some(figures) = tab.figures(subject).filter(|_| {
            self.chart == Chart::Latency && charts.chosen.is_some() && tab.window().is_some()
        }) {
            let latency = figures.latency;
            for (series, ms) in own.iter_mut().zip([latency.p50, latency.p95, latency.p99]) {
                series.latest = units::latency(ms);
            }
        }
        let behind = tab.baseline.as_ref().map(|baseline| {
            let (name, _, value) = self.measures[self.compared];
            let levels = tab.levels(subject, 1, axis.until(baseline.seconds), axis.stride(plot));
            Series {
                name: format!("run {} {name}", baseline.id),
                style: theme::BEHIND,
                points: line(&levels, baseline.seconds, value),
                latest: String::new(),
            }
        });
        let overlay = Overlay {
            subject: charts.name_of(subject),
            marks: axis.marks.clone(),
            limits: self.limits(subject, charts.load),
            behind,
        };
        let title = match subject {
            Subject::Transaction(..) | Subject::Series(..) if self.chart == Chart::Rate => {
                "per second"
            }
            _ => self.title,
        };
        let mut chart = charts.chart(title, own, self.label);
        let values = chart
            .series
            .iter()
            .chain(&overlay.behind)
            .flat_map(|series| &series.points);
        // A small share needs a scale of its own, but no scale of shares goes past 100.
        if self.chart == Chart::Failed
            && values
                .map(|point| point.1)
                .chain(overlay.limits.iter().map(|one| one.0))
                .any(|share| share > 50.0)
        {
            chart.top = Some(100.0);
        }
        chart.draw(&overlay, area, buffer);
    }
}

impl Charts<'_> {
    fn chart(
        &self,
        title: &'static str,
        series: Vec<Series>,
        label: fn(f64) -> String,
    ) -> TimeChart {
        TimeChart {
            title,
            series,
            span: self.axis.seconds.len() as f64,
            times: [0.0, 0.5, 1.0].map(|share| self.axis.label(share)),
            top: None,
            label,
        }
    }

    /// Draws a line for each of the busiest monitors, as far as there are colours.
    pub fn draw_monitors(&self, chart: Chart, area: Rect, buffer: &mut Buffer) {
        let is_cpu = chart == Chart::Cpu;
        type Counter = (&'static str, fn(&Usage) -> f64, fn(f64) -> String);
        let (title, value, words): Counter = match is_cpu {
            true => (
                "monitored CPU",
                |one| one.cpu_percent.into(),
                |percent| format!("{percent:.0}%"),
            ),
            false => (
                "monitored memory",
                |one| one.memory_bytes as f64,
                |bytes| units::bytes(bytes as u64),
            ),
        };
        let styles = [theme::ACCENT, theme::NOTABLE, theme::SECOND, theme::GOOD];
        let mut busiest = Vec::from_iter(&self.load.monitors);
        busiest.sort_by(|a, b| b.cpu_percent.max.total_cmp(&a.cpu_percent.max));
        busiest.truncate(styles.len());
        busiest.sort_by_key(|monitor| monitor.label());
        let (points, end) = (
            &self.app.load_tab().timeline.points,
            self.app.load_seconds(),
        );
        let plot = axes::plot_of(area);
        let series = busiest.iter().zip(styles).map(|(monitor, style)| {
            let most = |seconds: Range<u32>| {
                let blocks = points.blocks(seconds).into_iter();
                let own = blocks
                    .filter_map(|one| one.monitors.iter().find(|usage| monitor.is_about(usage)));
                own.map(value).reduce(f64::max)
            };
            // A monitor's sample of a second comes up to a second after the load's.
            let latest = match self.chosen.clone() {
                Some(chosen) => most(chosen),
                None => (end.saturating_sub(2)..end)
                    .rev()
                    .find_map(|second| most(second..second + 1)),
            };
            let dots = spans(self.axis.until(end), self.axis.stride(plot));
            let samples = dots.map(|span| (span, most(span.second..span.end())));
            Series {
                name: monitor.label(),
                style,
                points: self.axis.line(samples, end, Blend::Worst, plot),
                latest: latest.map_or(units::NONE.to_owned(), words),
            }
        });
        let mut chart = self.chart(title, series.collect(), words);
        // A program's CPU is a percentage of one core, and it may use several.
        let peak = busiest
            .iter()
            .map(|one| one.cpu_percent.max)
            .fold(100.0, f64::max);
        chart.top = is_cpu.then(|| (peak.round() / 100.0).ceil() * 100.0);
        let overlay = Overlay {
            marks: self.axis.marks.clone(),
            ..Overlay::default()
        };
        chart.draw(&overlay, area, buffer);
    }
}
