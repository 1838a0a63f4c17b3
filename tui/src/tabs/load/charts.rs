//! The charts of a load, from its first second to its latest whole one.

use std::collections::BTreeMap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Widget;
use testrig_protocol::units;
use testrig_protocol::view::{LoadView, Point, RunView, Usage};

use crate::widgets::chart::{Series, TimeChart};
use crate::{theme, widgets};

/// Lengths for the time axis, in seconds. Each has a round half.
const SPANS: [u32; 16] = [
    10, 20, 30, 60, 120, 180, 240, 360, 600, 960, 1200, 1800, 2400, 3600, 5400, 7200,
];

#[derive(Clone, Copy)]
pub(super) enum Subject {
    Throughput,
    Latency,
    Errors,
    Users,
    /// CPU and memory are those of the monitored machines and programs.
    Cpu,
    Memory,
}

/// How several seconds become one point, once there are more of them than dots.
#[derive(Clone, Copy)]
enum Blend {
    Mean,
    /// Percentiles cannot be averaged, and a spike should stay in sight.
    Worst,
}

type Measure<'a> = (String, Style, Box<dyn Fn(&Point) -> Option<f64> + 'a>);

struct ChartSpec<'a> {
    title: &'static str,
    measures: Vec<Measure<'a>>,
    blend: Blend,
    label: fn(f64) -> String,
    figure: fn(f64) -> String,
}

fn measure(name: &str, style: Style, value: fn(&Point) -> Option<f64>) -> Measure<'static> {
    (name.to_owned(), style, Box::new(value))
}

/// A line for each of the busiest monitors, as far as there are colours.
fn monitors(load: &LoadView, value: fn(&Usage) -> f64) -> Vec<Measure<'_>> {
    let styles = [theme::ACCENT, theme::NOTABLE, theme::SECOND, theme::GOOD];
    let mut busiest: Vec<_> = load.monitors.iter().collect();
    busiest.sort_by(|a, b| b.cpu_percent.max.total_cmp(&a.cpu_percent.max));
    busiest.truncate(styles.len());
    busiest.sort_by_key(|monitor| monitor.label());
    let each = busiest
        .into_iter()
        .zip(styles)
        .map(|(monitor, style)| -> Measure<'_> {
            let own = move |point: &Point| {
                point
                    .monitors
                    .iter()
                    .find(|usage| monitor.is_about(usage))
                    .map(value)
            };
            (monitor.label(), style, Box::new(own))
        });
    each.collect()
}

impl Subject {
    fn spec(self, load: &LoadView) -> ChartSpec<'_> {
        let counts = |title, style, value| ChartSpec {
            title,
            measures: vec![measure("", style, value)],
            blend: Blend::Mean,
            label: units::short,
            figure: units::rate,
        };
        let usage = |title, value, words| ChartSpec {
            title,
            measures: monitors(load, value),
            blend: Blend::Worst,
            label: words,
            figure: words,
        };
        match self {
            Self::Throughput => counts("requests/s", theme::ACCENT, |p| Some(p.requests as f64)),
            Self::Errors => counts("errors/s", theme::BAD, |p| Some(p.failed as f64)),
            Self::Users => ChartSpec {
                figure: |users| units::count(users.round() as u64),
                ..counts("users", theme::SECOND, |p| Some(p.users))
            },
            Self::Cpu => usage(
                "monitored CPU",
                |one| one.cpu_percent.into(),
                |percent| format!("{percent:.0}%"),
            ),
            Self::Memory => usage(
                "monitored memory",
                |one| one.memory_bytes as f64,
                |bytes| units::bytes(bytes as u64),
            ),
            Self::Latency => ChartSpec {
                title: "latency",
                measures: vec![
                    measure("p50", theme::GOOD, |point| point.p50),
                    measure("p95", theme::SECOND, |point| point.p95),
                    measure("p99", theme::NOTABLE, |point| point.p99),
                ],
                blend: Blend::Worst,
                label: |ms| units::latency(Some(ms)),
                figure: |ms| units::latency(Some(ms)),
            },
        }
    }
}

pub(super) fn draw(
    subject: Subject,
    (run, load): (&RunView, &LoadView),
    points: &BTreeMap<u32, Point>,
    area: Rect,
    buffer: &mut Buffer,
) {
    let (spec, seconds) = (subject.spec(load), load.whole_seconds);
    if seconds == 0 {
        let advice = match run.verdict {
            None => "Fills after the first second.",
            Some(_) => "The run had no whole second.",
        };
        return widgets::empty(theme::panel(spec.title), advice, area, buffer);
    }
    let span = span(run, load);
    let stride = span.div_ceil(u32::from(area.width).max(1) * 2);
    let series = spec.measures.into_iter().map(|(name, style, value)| {
        let over = |from: u32, to: u32| {
            let values = points.range(from..to).filter_map(|(_, point)| value(point));
            match spec.blend {
                // A second without a point had no agent, and so no request.
                Blend::Mean => Some(values.fold(0.0, |sum, v| sum + v) / f64::from(to - from)),
                Blend::Worst => values.reduce(f64::max),
            }
        };
        let mut line = Vec::new();
        for from in (0..seconds).step_by(stride as usize) {
            let to = seconds.min(from + stride);
            if let Some(value) = over(from, to) {
                line.extend(line.is_empty().then_some((from.into(), value)));
                line.push((to.into(), value));
            }
        }
        Series {
            name,
            style,
            points: line,
            // A monitor's sample of a second comes up to a second after the load's.
            latest:
                (over(seconds - 1, seconds)
                    .or(over(seconds.saturating_sub(2), seconds)
                        .filter(|_| !load.monitors.is_empty())))
                .map_or(units::NONE.to_owned(), spec.figure),
        }
    });
    let chart = TimeChart {
        title: spec.title,
        series: series.collect(),
        span: span.into(),
        times: [0.0, 0.5, 1.0].map(|part| units::seconds(part * f64::from(span))),
        top: None,
        label: spec.label,
    };
    chart.render(area, buffer);
}

/// The axis grows in steps, so that the lines stay still, and ends where the load will.
fn span(run: &RunView, load: &LoadView) -> u32 {
    let seconds = load.whole_seconds;
    if run.verdict.is_some() {
        return seconds;
    }
    let step = SPANS.into_iter().find(|&span| span >= seconds);
    let step = step.unwrap_or(seconds.next_multiple_of(3600));
    let planned = load.asked.seconds.map_or(u32::MAX, |all| all as u32);
    step.min(planned).max(seconds)
}
