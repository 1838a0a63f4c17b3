//! A replay's part of a page.

use testrig_protocol::replay::ReplayView;
use testrig_protocol::units::{self, printable};
use testrig_protocol::view::RunView;

use super::tables;
use crate::page::{Block, Excerpt, MOST_ROWS, Page, bounded};
use crate::table::Column::{Number, Text};
use crate::table::{fact, table};

pub(super) fn add(page: &mut Page, run: &RunView, view: &ReplayView) {
    let counts = view.counts;
    let tiles = [
        ("cases", counts.cases),
        ("matched", counts.matched),
        ("mismatched", counts.mismatched),
        ("errors", counts.errors),
        ("blocked", counts.blocked),
    ];
    page.tiles
        .extend(tiles.map(|(label, count)| fact(label, [units::count(count)])));
    page.tiles
        .push(fact("time", [units::seconds(view.seconds)]));
    let causes = view.causes.iter().map(|one| {
        let title = format!(
            "{} ({}, {})",
            one.cause,
            one.reason,
            units::counted(one.count, "case")
        );
        let example = one.example.clone().unwrap_or_default();
        let first = one
            .example
            .iter()
            .map(|example| format!("first in {} ({})", example.request, example.uuid));
        Excerpt {
            sides: example
                .lines
                .into_iter()
                .map(|pair| pair.map(|line| line.as_deref().map(printable)))
                .collect(),
            ..Excerpt::new(&title, first.chain(example.details), "")
        }
    });
    page.add("Causes", [Block::Excerpts(causes.collect())]);
    page.add("Types", [Block::Table(tables::types(view, MOST_ROWS))]);
    page.add("Agents", tables::agents(run).map(Block::Table));
    let rows = view.mismatches.iter().map(|one| {
        [
            one.number.to_string(),
            one.kind.clone(),
            one.reason.to_string(),
            units::count(one.count),
            one.details.first().cloned().unwrap_or_default(),
            one.uuid.clone(),
        ]
    });
    let columns = [
        Number("case"),
        Text("type"),
        Text("reason"),
        Number("times"),
        Text("difference"),
        Text("uuid"),
    ];
    let all = table(columns, rows).without_blanks();
    page.add_detail("All mismatches", bounded(all));
}
