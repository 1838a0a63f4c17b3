//! A load's part of a page.

use testrig_protocol::units;
use testrig_protocol::view::{LoadView, RunView};

use super::timeline::charts;
use super::{parts, script, streams, tables};
use crate::page::{Block, Excerpt, Page, bounded, facts};
use crate::table::Column::{Number, State, Text};
use crate::table::{fact, table};

pub(super) fn add(page: &mut Page, run: &RunView, view: &LoadView) {
    let ms = view.latency_ms;
    let tiles = [
        ("requests", units::count(view.requests)),
        ("rate", units::rate(view.rate)),
        ("failed", units::share(view.failed, view.outcomes())),
        ("p50", units::latency(ms.p50)),
        ("p95", units::latency(ms.p95)),
        ("p99", units::latency(ms.p99)),
    ];
    page.tiles = match &view.capacity {
        // The other figures of a capacity search are only those of its last trial.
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
    page.add(
        "Thresholds",
        [Block::Table(table(
            [State(""), Text("threshold"), Number("value")],
            thresholds,
        ))],
    );
    if let Some((mut trials, found)) = tables::capacity(view) {
        // The bars in the last column are for a terminal.
        trials
            .rows
            .iter_mut()
            .flat_map(|row| row.last_mut())
            .for_each(String::clear);
        page.add(
            "Capacity",
            [
                Block::Facts(facts([found])),
                Block::Table(trials.without_blanks()),
            ],
        );
    }
    page.add(
        "Streams",
        streams::series(view).into_iter().flat_map(bounded),
    );
    page.add("Over time", charts(run, view).map(Block::Charts));
    page.add("Scenarios", tables::scenarios(view).map(Block::Table));
    page.add("Steps", tables::steps(view).map(Block::Table));
    page.add("Transactions", tables::transactions(view).map(Block::Table));
    page.add(
        "Checks",
        script::checks(view, usize::MAX)
            .into_iter()
            .flat_map(bounded),
    );
    page.add(
        "Metrics",
        script::metrics(view, false).into_iter().flat_map(bounded),
    );
    page.add(
        "Each part over time",
        parts::charts(view).map(Block::Charts),
    );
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
    page.add_detail("Samples of failures", [Block::Excerpts(samples.collect())]);
    page.add_detail(
        "Console",
        script::console(view).map(|lines| Block::Excerpts(vec![lines])),
    );
    page.add(
        "Figures",
        [Block::Facts(facts(
            tables::figures(view)
                .into_iter()
                .filter(|fact| fact.label != "thresholds"),
        ))],
    );
    page.add(
        "Machines",
        bounded(tables::agents(run, view))
            .into_iter()
            .chain(tables::monitors(view).map(Block::Table)),
    );
}
