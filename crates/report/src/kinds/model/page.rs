//! An execution's part of a page.

use testrig_protocol::model::{ModelView, Moment};
use testrig_protocol::units;

use super::tables;
use crate::page::charts::{Chart, Charts, Meter, Series};
use crate::page::{Block, Excerpt, MOST_ROWS, Page, bounded, facts};
use crate::table::Column::{Number, State, Text};
use crate::table::{fact, table};

pub(super) fn add(page: &mut Page, view: &ModelView) {
    page.tiles.extend(
        view.coverage
            .parts()
            .map(|(noun, covered, all)| fact(noun, [units::share(covered.into(), all.into())])),
    );
    page.tiles.extend([
        fact("steps", [units::count(view.steps)]),
        fact("walks", [units::count(view.walks.into())]),
        fact("time", [units::seconds(view.seconds)]),
    ]);
    if let Some(failure) = &view.failure {
        let what = Excerpt::new(
            &format!("{} failed on {}", failure.step, failure.executor),
            [],
            &[failure.result.trim_end(), &failure.output].join("\n"),
        );
        let replay = Some(&failure.replay)
            .filter(|command| !command.is_empty())
            .map(|command| format!("replay: {command}"));
        let walk = Excerpt::new(
            "the shortest walk to it",
            [failure.shrinking_in_words()].into_iter().chain(replay),
            &tables::walk(failure, MOST_ROWS).join("\n"),
        );
        page.add("Failure", [Block::Excerpts(vec![what, walk])]);
    }
    let meters = view
        .coverage
        .parts()
        .map(|(noun, covered, all)| Meter { noun, covered, all });
    let [_, _, uncovered] = tables::figures(view);
    page.add(
        "Coverage",
        [
            Block::Meters(meters.collect()),
            Block::Facts(facts([uncovered])),
        ]
        .into_iter()
        .chain(chart(view).map(Block::Charts)),
    );
    page.add("Executors", bounded(tables::executors(view)));
    let mut elements = Vec::from_iter(&view.elements);
    elements.sort_by_key(|one| (!one.failed, one.visits > 0));
    let rows = elements.into_iter().map(|one| {
        let state = match one.visits {
            _ if one.failed => "failed",
            0 => "uncovered",
            _ => "passed",
        };
        [
            state.to_owned(),
            one.name.clone(),
            format!("{:?}", one.kind).to_lowercase(),
            one.model.clone(),
            one.id.clone(),
            units::count(one.visits.into()),
            one.requirements.join(", "),
        ]
    });
    let columns = [
        State(""),
        Text("element"),
        Text("kind"),
        Text("model"),
        Text("id"),
        Number("visits"),
        Text("requirements"),
    ];
    let all = table(columns, rows).without_blanks();
    page.add_detail("All elements", bounded(all));
}

fn chart(view: &ModelView) -> Option<Charts> {
    let series = view.coverage.parts().map(|(noun, _, all)| {
        let covered = |moment: &Moment| match noun {
            "edges" => moment.edges,
            "vertices" => moment.vertices,
            _ => moment.requirements,
        };
        Series::new(
            noun,
            view.timeline
                .iter()
                .map(|moment| Some(100.0 * f64::from(covered(moment)) / f64::from(all))),
        )
    });
    let chart = Chart {
        title: "Covered",
        unit: "percent",
        series: series.collect(),
    };
    (view.timeline.len() > 1).then(|| {
        Charts::new(
            view.timeline.iter().map(|moment| moment.seconds).collect(),
            0.0,
            vec![chart],
            Vec::new(),
            String::new(),
        )
    })
}
