//! A load's charts, on one axis of time.

use std::collections::BTreeMap;

use testrig_protocol::view::{LoadView, Point, RunView, Usage};

use crate::page::charts::{Chart, Charts, Mark, Series};

/// A longer load has several seconds in each point.
const MOST_POINTS: u32 = 1800;

/// The seconds of a load, in so many stretches that each is a point of a chart.
struct Spans<'a> {
    /// Each span's first second, its points, and its length.
    all: Vec<(u32, &'a [Point], f64)>,
    /// The failures that came after the last span.
    late: u64,
}

impl<'a> Spans<'a> {
    fn new(timeline: &'a [Point], end: u32, width: u32) -> Self {
        let at = |second: u32| timeline.partition_point(|point| point.second < second.min(end));
        let span = |start| {
            (
                start,
                &timeline[at(start)..at(start + width)],
                f64::from(width.min(end - start)),
            )
        };
        Self {
            all: (0..end).step_by(width as usize).map(span).collect(),
            late: timeline[at(end)..].iter().map(|point| point.failed).sum(),
        }
    }

    fn mean(&self, label: &str, value: fn(&Point) -> f64) -> Series {
        let sum = |points: &[Point]| points.iter().fold(0.0, |sum, point| sum + value(point));
        let means = self
            .all
            .iter()
            .map(|(_, points, seconds)| Some(sum(points) / seconds));
        Series::new(label, means)
    }

    fn worst(&self, label: &str, value: fn(&Point) -> Option<f64>) -> Series {
        let highest = |points: &[Point]| points.iter().filter_map(value).reduce(f64::max);
        Series::new(label, self.all.iter().map(|(_, points, _)| highest(points)))
    }

    fn failures(&self) -> Series {
        let rates = (1..).zip(&self.all).map(|(number, (_, points, seconds))| {
            let own: u64 = points.iter().map(|point| point.failed).sum();
            let late = if number == self.all.len() {
                self.late
            } else {
                0
            };
            Some((own + late) as f64 / seconds)
        });
        Series::new("failed", rates)
    }

    /// Makes a series for each monitor, and then for each agent.
    fn machines(&self, value: fn(&Usage) -> Option<f64>) -> Vec<Series> {
        let mut machines: BTreeMap<(bool, String), Vec<Option<f64>>> = BTreeMap::new();
        for (index, (_, points, _)) in self.all.iter().enumerate() {
            let monitors = points.iter().flat_map(|point| &point.monitors);
            let monitors =
                monitors.map(|usage| ((false, format!("{} (monitor)", usage.label())), usage));
            let agents = points.iter().flat_map(|point| &point.agents);
            for (key, usage) in monitors.chain(agents.map(|usage| ((true, usage.label()), usage))) {
                let Some(new) = value(usage) else { continue };
                let blank = || vec![None; self.all.len()];
                let known = &mut machines.entry(key).or_insert_with(blank)[index];
                *known = Some(known.map_or(new, |known| known.max(new)));
            }
        }
        let series = machines.into_iter();
        series
            .map(|((_, label), values)| Series::new(&label, values.into_iter()))
            .collect()
    }

    fn charts(&self) -> Vec<Chart> {
        let chart = |title, unit, series| Chart {
            title,
            unit,
            series,
        };
        let requests = self.mean("requests", |point| point.requests as f64);
        let latency = vec![
            self.worst("p50", |point| point.p50),
            self.worst("p95", |point| point.p95),
            self.worst("p99", |point| point.p99),
        ];
        let users = self.mean("users", |point| point.users);
        let cpu = self.machines(|usage| Some(usage.cpu_percent.into()));
        let memory = self.machines(|usage| Some(usage.memory_bytes as f64));
        let network = self.machines(|usage| {
            Some(usage.network_received?.saturating_add(usage.network_sent?) as f64)
        });
        let disk = self
            .machines(|usage| Some(usage.disk_read?.saturating_add(usage.disk_written?) as f64));
        vec![
            chart("Requests a second", "count", vec![requests]),
            chart("Latency", "ms", latency),
            chart("Failed requests a second", "count", vec![self.failures()]),
            chart("Users", "count", vec![users]),
            chart("CPU", "percent", cpu),
            chart("Memory", "bytes", memory),
            chart("Network, in and out, a second", "bytes", network),
            chart("Disk, read and written, a second", "bytes", disk),
        ]
    }
}

pub(super) fn charts(run: &RunView, load: &LoadView) -> Option<Charts> {
    // A last second that is cut short would look like a collapse. Its failures go to the one before.
    let end = Some(load.seconds as u32).filter(|&end| end >= 2 && !load.timeline.is_empty())?;
    let (width, start) = (end.div_ceil(MOST_POINTS), run.started_at?);
    let spans = Spans::new(&load.timeline, end, width);
    let events = run
        .events
        .iter()
        .filter(|event| event.at > start)
        .map(|event| {
            let at = event.at.since(start).as_secs_f64();
            Mark::new(at, &event.text, event.warning)
        });
    let planned = (load.milestones()).map(|(second, text)| Mark::new(second, &text, false));
    let note = (width > 1).then(|| format!("Each point is {width} seconds: the mean of requests and users, and the highest of all else."));
    let middles = spans
        .all
        .iter()
        .map(|&(start, _, seconds)| f64::from(start) + seconds / 2.0);
    Some(
        Charts::new(
            middles.collect(),
            end.into(),
            spans.charts(),
            events.chain(planned).collect(),
            String::from_iter(note),
        )
        .with_heat_map(super::parts::heat_map(load)),
    )
}
