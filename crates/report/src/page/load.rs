//! A load's part of a page.

use std::collections::BTreeMap;

use testrig_protocol::units;
use testrig_protocol::view::{LoadView, Point, RunView, Usage};

use super::charts::{Chart, Charts, Mark, Series};
use super::{Block, Excerpt, Page, bounded, facts};
use crate::load;
use crate::table::Column::{Number, State, Text};
use crate::table::{fact, table};

/// A longer load has several seconds in each.
const MOST_POINTS: u32 = 1800;

impl Page {
    pub(super) fn add_load(&mut self, run: &RunView, view: &LoadView) {
        let ms = view.latency_ms;
        let tiles = [
            ("requests", units::count(view.requests)),
            ("rate", units::rate(view.rate)),
            ("failed", units::share(view.failed, view.requests)),
            ("p50", units::latency(ms.p50)),
            ("p95", units::latency(ms.p95)),
            ("p99", units::latency(ms.p99)),
        ];
        self.tiles = match &view.capacity {
            // Its other figures are those of its last trial.
            Some(search) => vec![
                fact(
                    "capacity",
                    [search
                        .rate
                        .map_or(units::NONE.to_owned(), units::exact_rate)],
                ),
                fact("trials", [search.trials.len().to_string()]),
            ],
            None => tiles.map(|(label, value)| fact(label, [value])).into(),
        };
        let thresholds = view.thresholds.iter().map(|one| {
            [
                if one.passed { "held" } else { "failed" }.to_owned(),
                one.expression.clone(),
                one.value_in_words(),
            ]
        });
        self.add(
            "Thresholds",
            [Block::Table(table(
                [State(""), Text("threshold"), Number("value")],
                thresholds,
            ))],
        );
        if let Some((mut trials, found)) = load::capacity(view) {
            // Its bars are for a terminal.
            trials
                .rows
                .iter_mut()
                .flat_map(|row| row.last_mut())
                .for_each(String::clear);
            self.add(
                "Capacity",
                [
                    Block::Facts(facts([found])),
                    Block::Table(trials.without_blanks()),
                ],
            );
        }
        self.add("Over time", charts(run, view).map(Block::Charts));
        self.add("Steps", load::steps(view).map(Block::Table));
        let samples = view.samples.iter().map(|sample| {
            let title = format!(
                "{}: {}",
                view.label(&sample.scenario, &sample.step),
                sample.headline()
            );
            Excerpt::new(
                &title,
                [],
                &format!("{}\n\n{}", sample.request.trim_end(), sample.response),
            )
        });
        // They may hold session tokens, which are not for a pull request.
        self.add_detail("Samples of failures", [Block::Excerpts(samples.collect())]);
        self.add(
            "Figures",
            [Block::Facts(facts(
                load::figures(view)
                    .into_iter()
                    .filter(|fact| fact.label != "thresholds"),
            ))],
        );
        self.add(
            "Machines",
            bounded(load::agents(run, view))
                .into_iter()
                .chain(load::monitors(view).map(Block::Table)),
        );
    }
}

fn charts(run: &RunView, load: &LoadView) -> Option<Charts> {
    // A last second that is cut short would look like a collapse. Its failures go to the one before.
    let end = Some(load.seconds as u32).filter(|&end| end >= 2 && !load.timeline.is_empty())?;
    let width = end.div_ceil(MOST_POINTS);
    let starts = Vec::from_iter((0..end).step_by(width as usize));
    let at = |second: u32| {
        load.timeline
            .partition_point(|point| point.second < second.min(end))
    };
    let spans = Vec::from_iter(starts.iter().map(|&start| {
        (
            &load.timeline[at(start)..at(start + width)],
            f64::from(width.min(end - start)),
        )
    }));

    let mean = |label, value: fn(&Point) -> f64| {
        Series::new(
            label,
            spans.iter().map(|(points, seconds)| {
                Some(points.iter().fold(0.0, |sum, point| sum + value(point)) / seconds)
            }),
        )
    };
    let worst = |label, value: fn(&Point) -> Option<f64>| {
        Series::new(
            label,
            spans
                .iter()
                .map(|(points, _)| points.iter().filter_map(value).reduce(f64::max)),
        )
    };
    let machines = |value: fn(&Usage) -> Option<f64>| {
        let mut all: BTreeMap<(bool, String), Vec<Option<f64>>> = BTreeMap::new();
        for (index, point) in spans
            .iter()
            .enumerate()
            .flat_map(|(index, span)| span.0.iter().map(move |point| (index, point)))
        {
            let monitors = point
                .monitors
                .iter()
                .map(|usage| ((false, format!("{} (monitor)", usage.label())), usage));
            for (key, usage) in monitors.chain(
                point
                    .agents
                    .iter()
                    .map(|usage| ((true, usage.label()), usage)),
            ) {
                if let Some(new) = value(usage) {
                    let known =
                        &mut all.entry(key).or_insert_with(|| vec![None; spans.len()])[index];
                    *known = Some(known.map_or(new, |known| known.max(new)));
                }
            }
        }
        Vec::from_iter(
            all.into_iter()
                .map(|((_, label), values)| Series::new(&label, values.into_iter())),
        )
    };
    let late: u64 = load.timeline[at(end)..]
        .iter()
        .map(|point| point.failed)
        .sum();
    let failures = (1..).zip(&spans).map(|(number, (points, seconds))| {
        Some(
            (points.iter().map(|point| point.failed).sum::<u64>()
                + if number == spans.len() { late } else { 0 }) as f64
                / seconds,
        )
    });
    let charts = [
        (
            "Requests a second",
            "count",
            vec![mean("requests", |point| point.requests as f64)],
        ),
        (
            "Latency",
            "ms",
            vec![
                worst("p50", |point| point.p50),
                worst("p95", |point| point.p95),
                worst("p99", |point| point.p99),
            ],
        ),
        (
            "Failed requests a second",
            "failures",
            vec![Series::new("failed", failures)],
        ),
        ("Users", "count", vec![mean("users", |point| point.users)]),
        (
            "CPU",
            "percent",
            machines(|usage| Some(usage.cpu_percent.into())),
        ),
        (
            "Memory",
            "bytes",
            machines(|usage| Some(usage.memory_bytes as f64)),
        ),
        (
            "Network, in and out, a second",
            "bytes",
            machines(|usage| {
                Some(usage.network_received?.saturating_add(usage.network_sent?) as f64)
            }),
        ),
        (
            "Disk, read and written, a second",
            "bytes",
            machines(|usage| Some(usage.disk_read?.saturating_add(usage.disk_written?) as f64)),
        ),
    ];

    let start = run.started_at?;
    let events = run
        .events
        .iter()
        .filter(|event| event.at > start)
        .map(|event| {
            Mark::new(
                event.at.since(start).as_secs_f64(),
                &event.text,
                event.warning,
            )
        });
    let warm = (load.warmup_seconds > 0)
        .then(|| Mark::new(load.warmup_seconds.into(), "the warm-up ended", false));
    let note = (width > 1).then(|| format!("Each point is {width} seconds: the mean of requests and users, and the highest of all else."));
    let middles = starts
        .iter()
        .zip(&spans)
        .map(|(&start, span)| f64::from(start) + span.1 / 2.0);
    Some(Charts::new(
        middles.collect(),
        end.into(),
        charts
            .map(|(title, unit, series)| Chart {
                title,
                unit,
                series,
            })
            .into(),
        events.chain(warm).collect(),
        String::from_iter(note),
    ))
}
