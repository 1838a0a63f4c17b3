//! What a report says of a run, whether it is then written as HTML or as Markdown.

pub(crate) mod charts;

use serde::Serialize;
use testrig_protocol::units::{self, printable};
use testrig_protocol::view::RunView;

use self::charts::{Charts, Lanes, Meter};
use crate::table::Column::{Number, Text};
use crate::table::{Fact, Table, fact, table};
use crate::{Results, comparison, kinds, runs, summary};

/// The most rows of a table. `result.json` has all.
pub(crate) const MOST_ROWS: usize = 2000;
/// This many bytes are kept of the end of an output.
const LONGEST_OUTPUT: usize = 32 << 10;

#[derive(Serialize)]
pub(crate) struct Page {
    pub title: String,
    pub id: String,
    pub name: String,
    pub verdict: String,
    pub reasons: Vec<String>,
    pub subject: Vec<String>,
    /// The figures that lead.
    pub tiles: Vec<Fact>,
    pub about: Vec<Fact>,
    /// The CI build, if it is on the web.
    link: Option<String>,
    pub sections: Vec<Section>,
}

#[derive(Serialize)]
pub(crate) struct Section {
    pub title: &'static str,
    /// A detail is folded in HTML, and left out of Markdown.
    pub is_detail: bool,
    pub blocks: Vec<Block>,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "content", rename_all = "snake_case")]
pub(crate) enum Block {
    Table(Table),
    Facts(Vec<Fact>),
    Notes(Vec<String>),
    Excerpts(Vec<Excerpt>),
    Charts(Charts),
    Lanes(Lanes),
    Meters(Vec<Meter>),
}

/// One failure, with what there is to read about it.
#[derive(Default, Serialize)]
pub(crate) struct Excerpt {
    pub title: String,
    pub notes: Vec<String>,
    pub output: String,
    /// The known-good text beside the new one.
    pub sides: Vec<[Option<String>; 2]>,
}

impl Excerpt {
    pub fn new(title: &str, notes: impl IntoIterator<Item = String>, output: &str) -> Self {
        let start = output.ceil_char_boundary(output.len().saturating_sub(LONGEST_OUTPUT));
        let lines = units::printable_lines(output[start..].trim_start_matches('\n'));
        let lines = Vec::from_iter(
            (start > 0)
                .then(|| "[the start is left out]".to_owned())
                .into_iter()
                .chain(lines),
        );
        Self {
            title: printable(title),
            notes: clean(notes),
            output: lines.join("\n"),
            sides: Vec::new(),
        }
    }
}

fn clean(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    lines
        .into_iter()
        .flat_map(|text| units::printable_lines(&text))
        .filter(|line| !line.is_empty())
        .collect()
}

pub(crate) fn facts(all: impl IntoIterator<Item = Fact>) -> Vec<Fact> {
    all.into_iter()
        .filter(|fact| !fact.values.is_empty())
        .collect()
}

/// A table with no more rows than a browser likes, and a note on the rest.
pub(crate) fn bounded(mut table: Table) -> [Block; 2] {
    let more = table.rows.len().saturating_sub(MOST_ROWS);
    table.rows.truncate(MOST_ROWS);
    cut_short(table, more)
}

/// A table, and a note on the rows that it leaves out.
pub(crate) fn cut_short(table: Table, more: usize) -> [Block; 2] {
    let note = (more > 0).then(|| format!("{} more are in result.json", units::count(more as u64)));
    [Block::Table(table), Block::Notes(Vec::from_iter(note))]
}

impl Page {
    pub fn new(results: &Results) -> Self {
        let run = &results.run;
        let lasted = run
            .finished_at
            .zip(run.started_at)
            .map(|(end, start)| format!(", and worked for {}", units::duration(end.since(start))));
        let submitted = format!(
            "{} by {}{}",
            run.submitted_at.to_the_second(),
            run.owner,
            String::from_iter(lasted)
        );
        let is_web = |url: &String| {
            ["http://", "https://"]
                .iter()
                .any(|scheme| url.starts_with(scheme))
        };
        let mut page = Self {
            title: printable(&format!("{}: {} (run {})", run.phase(), run.name, run.id)),
            id: run.id.to_string(),
            name: printable(&run.name),
            verdict: run.phase(),
            reasons: clean(
                run.reasons.iter().cloned().chain(
                    run.verdict
                        .is_none()
                        .then(|| format!("it has not ended; {}", runs::progress(run))),
                ),
            ),
            subject: summary::subject(run),
            tiles: Vec::new(),
            about: facts(
                [fact("submitted", [submitted])]
                    .into_iter()
                    .chain(runs::origin(run)),
            ),
            link: run.origin.build_url.clone().filter(is_web),
            sections: Vec::new(),
        };
        page.add("Warnings", [Block::Notes(clean(run.warnings.clone()))]);
        let outputs = run.outputs.iter().map(|one| {
            Excerpt::new(
                &units::list(one.agents.iter().map(ToString::to_string), 8),
                [],
                &one.output,
            )
        });
        page.add("Output of agents", [Block::Excerpts(outputs.collect())]);
        if let Some(one) = &run.comparison {
            let (changes, notes) = comparison::changes(one, |_| true, MOST_ROWS, usize::MAX);
            page.add(
                "Against the baseline",
                [Block::Notes(clean(
                    [one.headline()].into_iter().chain(notes),
                ))]
                .into_iter()
                .chain(changes.map(Block::Table)),
            );
        }
        if let Some(kind) = kinds::of(run).filter(|_| run.started_at.is_some()) {
            kind.add_to_page(results, &mut page);
        }
        page.add_detail("Events", [Block::Table(events(run))]);
        page
    }

    /// A section with nothing in it is left out.
    pub fn add(&mut self, title: &'static str, blocks: impl IntoIterator<Item = Block>) {
        self.push(title, false, blocks.into_iter().collect());
    }

    pub fn add_detail(&mut self, title: &'static str, blocks: impl IntoIterator<Item = Block>) {
        self.push(title, true, blocks.into_iter().collect());
    }

    fn push(&mut self, title: &'static str, is_detail: bool, mut blocks: Vec<Block>) {
        blocks.retain(|block| match block {
            Block::Table(table) => !table.rows.is_empty(),
            Block::Facts(all) => !all.is_empty(),
            Block::Notes(all) => !all.is_empty(),
            Block::Excerpts(all) => !all.is_empty(),
            Block::Charts(_) | Block::Lanes(_) | Block::Meters(_) => true,
        });
        self.sections
            .extend((!blocks.is_empty()).then_some(Section {
                title,
                is_detail,
                blocks,
            }));
    }

    pub fn has_charts(&self) -> bool {
        self.sections
            .iter()
            .flat_map(|section| &section.blocks)
            .any(|block| matches!(block, Block::Charts(_)))
    }
}

fn events(run: &RunView) -> Table {
    let rows = run.events.iter().map(|event| {
        let since = run
            .started_at
            .filter(|&start| event.at >= start)
            .map(|start| units::duration(event.at.since(start)));
        [
            event.at.to_the_second(),
            String::from_iter(since),
            if event.warning { "warning" } else { "" }.to_owned(),
            event.text.clone(),
        ]
    });
    table(
        [Text("when"), Number("after"), Text(""), Text("event")],
        rows,
    )
    .without_blanks()
}
