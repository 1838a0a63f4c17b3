//! The trend of a plan's figures over many runs.

use std::collections::BTreeMap;

use serde::Serialize;
use testrig_plan::Origin;
use testrig_protocol::units::NONE;
use testrig_protocol::view::RunView;
use testrig_protocol::{RunId, Time, Verdict};

use crate::kind::TrendFigure;
use crate::kinds;
use crate::table::Column::{Number, State, Text};
use crate::table::table_of;

/// The width of the longest bar.
const BAR: f64 = 12.0;

fn figures(run: &RunView) -> Vec<TrendFigure> {
    kinds::of(run).map_or(Vec::new(), |kind| kind.trend_figures())
}

/// One run of a trend. The field names are a promise.
#[derive(Serialize)]
pub struct TrendRow<'a> {
    id: RunId,
    submitted_at: Time,
    verdict: Option<Verdict>,
    #[serde(flatten)]
    origin: &'a Origin,
    #[serde(flatten)]
    figures: BTreeMap<&'static str, Option<f64>>,
}

impl<'a> From<&'a RunView> for TrendRow<'a> {
    fn from(run: &'a RunView) -> Self {
        Self {
            id: run.id,
            submitted_at: run.submitted_at,
            verdict: run.verdict,
            origin: &run.origin,
            figures: figures(run)
                .into_iter()
                .map(|figure| (figure.key, figure.value))
                .collect(),
        }
    }
}

/// All of `runs` must have the same figures.
pub fn trend(runs: &[RunView]) -> String {
    let all = Vec::from_iter(runs.iter().map(figures));
    let first = all.first().map_or(&[][..], Vec::as_slice);
    // p95 gets the bar, or else the last figure.
    let p95 = first.iter().find(|figure| figure.title == "p95");
    let barred = p95.or(first.last()).map_or("", |figure| figure.title);
    let bar_value = |figures: &Vec<TrendFigure>| {
        let figure = figures.iter().find(|figure| figure.title == barred);
        figure.and_then(|figure| figure.value).unwrap_or(0.0)
    };
    let most = all.iter().map(bar_value).fold(f64::MIN_POSITIVE, f64::max);
    let mut columns = vec![Number("run"), Text("day"), Text("commit")];
    columns.extend([State("verdict"), Text("load")]);
    columns.extend(first.iter().map(|figure| Number(figure.title)));
    columns.push(Text(barred));
    let asked = |run: &RunView| String::from_iter(kinds::of(run).map(|kind| kind.trend_level()));
    let levels_differ = runs.iter().any(|run| asked(run) != asked(&runs[0]));
    let rows = runs.iter().zip(&all).map(|(run, figures)| {
        let commit = run
            .origin
            .git
            .iter()
            .map(|git| format!("{:.8}{}", git.commit, if git.dirty { "+" } else { "" }));
        let start = [
            run.id.to_string(),
            format!("{:.10}", run.submitted_at.to_the_second()),
            commit.collect(),
            run.phase(),
            String::from_iter(levels_differ.then(|| asked(run))),
        ];
        let values = figures
            .iter()
            .map(|figure| figure.value.map_or(NONE.to_owned(), figure.print));
        start
            .into_iter()
            .chain(values)
            .chain(["#".repeat((BAR * bar_value(figures) / most).ceil() as usize)])
            .collect()
    });
    table_of(&columns, rows).without_blanks().to_string()
}
