//! The tables of steps, agents, scenarios and other series. The selected row is what the charts show.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use testrig_protocol::units::{self, NONE};
use testrig_protocol::view::LoadView;

use super::findings::{change, growth};
use super::state::{LoadTab, Selected};
use super::subject::{Figures, Subject};
use crate::app::{App, has_words, moved};
use crate::fleet::natural_order;
use crate::widgets::table::{self, Column};
use crate::{theme, widgets};

const LONGEST_IN_ORDER: usize = 8;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum List {
    #[default]
    Steps,
    Agents,
    Scenarios,
    Series,
}

impl List {
    pub fn all(load: &LoadView) -> Vec<Self> {
        let scenarios = (load.scenarios.len() > 1).then_some(Self::Scenarios);
        ([Self::Steps, Self::Agents]
            .into_iter()
            .chain(scenarios)
            .chain([Self::Series]))
        .collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Steps => "steps",
            Self::Agents => "agents",
            Self::Scenarios => "scenarios",
            Self::Series => "series",
        }
    }

    /// Whether the run's view lacks the list's figures.
    pub fn needs_series(self) -> bool {
        matches!(self, Self::Scenarios | Self::Series)
    }

    /// A list has its worst rows first if it is long, or if it is held against something.
    fn is_by_badness(self, tab: &LoadTab, rows: usize) -> bool {
        self != Self::Series
            && (rows > LONGEST_IN_ORDER || tab.baseline.is_some() || tab.window().is_some())
    }

    /// The rows of this list, after one for the whole load.
    pub fn rows(self, app: &App, load: &LoadView) -> Vec<Subject> {
        if self != Self::Agents {
            return self.sorted_rows(app, load);
        }
        let mut known = app.load_tab().agent_rows.borrow_mut();
        (known.get_or_insert_with(|| self.sorted_rows(app, load))).clone()
    }

    fn sorted_rows(self, app: &App, load: &LoadView) -> Vec<Subject> {
        let tab = app.load_tab();
        let computed = tab
            .digest
            .window
            .iter()
            .flat_map(|window| window.figures[0].keys());
        let mut rows: Vec<Subject> = match self {
            Self::Steps => Subject::steps(load).collect(),
            Self::Scenarios => (load.scenarios.iter())
                .map(|one| Subject::Scenario(one.name.clone()))
                .collect(),
            Self::Agents => (tab.whole.keys())
                .filter(|one| matches!(one, Subject::Agent(_)))
                .cloned()
                .collect(),
            Self::Series => computed
                .filter(|one| matches!(one, Subject::Series(..)))
                .cloned()
                .collect(),
        };
        if self == Self::Agents {
            rows.sort_by_cached_key(|row| natural_order(&row.label(load)));
        }
        if self == Self::Series
            && matches!(tab.subject(), Subject::Series(..))
            && !rows.contains(tab.subject())
        {
            rows.push(tab.subject().clone());
        }
        let filter = app.filter.to_lowercase();
        rows.retain(|row| filter.is_empty() || has_words(&row.label(load), &filter));
        if self.is_by_badness(tab, rows.len()) {
            rows.sort_by_cached_key(|row| std::cmp::Reverse(badness(tab, row)));
        }
        // The only step is the whole load.
        if self != Self::Steps || load.steps.len() + load.transactions.len() > 1 {
            rows.insert(0, Subject::All);
        }
        rows
    }
}

/// A row is worse if it has grown slower, then if it fails, and then if it is slow.
fn badness(tab: &LoadTab, row: &Subject) -> (u64, bool, u64) {
    let figures = tab.figures(row);
    let p95 = figures.and_then(|one| one.latency.p95).unwrap_or(0.0);
    let slower = growth(tab, row).unwrap_or(0.0);
    (
        (slower * 100.0) as u64,
        figures.is_some_and(|one| one.failed > 0),
        (p95 * 1e3) as u64,
    )
}

impl App {
    /// All that the pointer goes through: the rows of the list, and then the failures.
    pub(super) fn load_items(&self) -> Vec<Selected> {
        let Some((_, load)) = self.state.load() else {
            return Vec::new();
        };
        let rows = self.load_tab().list.rows(self, load).into_iter();
        let failures = super::panels::failures_on_show(self, load).into_iter();
        (rows
            .map(Selected::Subject)
            .chain(failures.map(|(index, _)| Selected::Failure(index))))
        .collect()
    }

    /// The place of the pointer among these items.
    pub(super) fn load_position(&self, items: &[Selected]) -> usize {
        let is_selected = |item: &Selected| match &self.load_tab().selected {
            Some(selected) => item == selected,
            None => matches!(item, Selected::Failure(_)),
        };
        items.iter().position(is_selected).unwrap_or(0)
    }

    pub(super) fn selected_load_item(&self) -> Option<Selected> {
        let items = self.load_items();
        items.get(self.load_position(&items)).cloned()
    }
}

pub(super) fn move_selection(app: &mut App, by: isize) {
    let items = app.load_items();
    let next = items.get(moved(app.load_position(&items), by, items.len()));
    app.load_tab_mut().selected = next.cloned();
}

pub(super) fn switch_to(app: &mut App, list: List) {
    let tab = app.load_tab_mut();
    (tab.list, tab.selected) = (list, Some(Selected::Subject(Subject::All)));
}

/// A title, how soon the column goes where room is short, and its figure.
type Figure = (&'static str, u8, fn(&Figures) -> Option<String>);

fn mean(figures: &Figures, ms: f64) -> Option<String> {
    (figures.time.waiting > 0.0).then(|| units::latency(Some(ms)))
}

fn time(ms: Option<f64>) -> Option<String> {
    ms.map(|_| units::latency(ms))
}

const FIGURES: [Figure; 12] = [
    ("users", 5, |one| {
        Some(units::count(one.users?.round() as u64))
    }),
    ("requests", 1, |one| Some(units::count(one.count))),
    ("failed", 1, |one| Some(units::count(one.failed))),
    ("rate", 4, |one| Some(units::rate(one.rate))),
    ("p50", 3, |one| time(one.latency.p50)),
    ("p95", 0, |one| time(one.latency.p95)),
    ("p99", 3, |one| time(one.latency.p99)),
    ("max", 5, |one| time(one.latency.max)),
    ("connect", 6, |one| mean(one, one.time.connect)),
    ("TLS", 6, |one| mean(one, one.time.tls)),
    ("waiting", 6, |one| mean(one, one.time.waiting)),
    ("reading", 6, |one| mean(one, one.time.reading)),
];

/// The list's name among those of the others, each of which a click opens.
fn title(app: &App, list: List, load: &LoadView, area: Rect) -> Line<'static> {
    let lists = if list == app.load_tab().list {
        List::all(load)
    } else {
        vec![list]
    };
    let name = |one: &List| {
        Span::styled(
            format!(" {} ", one.name()),
            if *one == list {
                theme::STRONG
            } else {
                theme::QUIET
            },
        )
    };
    let line = Line::from_iter(lists.iter().map(name));
    for (place, list) in widgets::places(&line, area.inner(Margin::new(1, 0))).zip(lists) {
        app.on_click(place, move |app, _| {
            switch_to(app, list);
            None
        });
    }
    line
}

pub(super) fn draw(app: &App, list: List, load: &LoadView, area: Rect, buffer: &mut Buffer) {
    let (tab, rows) = (app.load_tab(), list.rows(app, load));
    let pointed = app.selected_load_item().filter(|_| list == tab.list);
    let selected = (rows.iter()).position(|row| pointed == Some(Selected::Subject(row.clone())));
    let mut window = table::window(rows.len(), selected.unwrap_or(0), area);
    // The run's panel has the figures of the whole load, so their row gives way first.
    let is_cut = window.start == 0 && window.end < rows.len();
    if is_cut && (selected != Some(0) || tab.selected.is_none()) {
        window = 1..window.end + 1;
    }
    let shown = &rows[window.clone()];
    let heading = match list {
        List::Series => "series",
        _ => list.name().trim_end_matches('s'),
    };
    let mut columns = vec![Column {
        least_width: 16,
        ..Column::wide(heading, shown.iter().map(|row| row.label(load).into()))
    }];
    for (title, spare, figure) in FIGURES {
        let cell = |row: &Subject| {
            let figures = tab.figures(row);
            let is_alarming = title == "failed" && figures.is_some_and(|one| one.failed > 0);
            let style = if is_alarming {
                theme::BAD
            } else {
                Style::new()
            };
            Line::styled(figures.and_then(figure).unwrap_or(NONE.to_owned()), style)
        };
        let is_wanted = match title {
            "users" => matches!(list, List::Agents | List::Scenarios),
            _ => spare < 6 || list == List::Steps,
        };
        let title = match (list, title) {
            (List::Series, "requests") => "sum",
            (List::Agents, "users") if tab.window().is_none() => "most users",
            (_, "users") => "mean users",
            _ => title,
        };
        columns.extend(is_wanted.then(|| Column {
            least_width: 6,
            ..Column::figures(title, spare, shown.iter().map(cell))
        }));
        if title == "p95" && (tab.baseline.is_some() || tab.window().is_some()) {
            let title =
                (tab.baseline.as_ref()).map_or("usual".to_owned(), |one| format!("run {}", one.id));
            let before = shown
                .iter()
                .map(|row| units::latency(tab.reference(row)).into());
            columns.push(Column::figures(&title, 1, before));
            columns.push(Column::figures(
                "change",
                0,
                shown.iter().map(|row| change(tab, row).into()),
            ));
        }
    }
    let mut notes = Vec::from_iter((!app.filter.is_empty()).then(|| format!("/{}", app.filter)));
    notes.extend(
        (rows.len() > 2 && list.is_by_badness(tab, rows.len() - 1))
            .then(|| "worst first".to_owned()),
    );
    notes
        .extend((window.len() < rows.len()).then(|| format!("{} more", rows.len() - window.len())));
    let mut block = theme::frame().title(title(app, list, load, area));
    if !notes.is_empty() {
        block = block.title_bottom(Line::raw(format!(" {} ", notes.join(" · "))).right_aligned());
    }
    let (inner, targets) = (area.inner(Margin::new(1, 1)), shown.to_vec());
    app.on_click(inner, move |app, at| {
        let row = targets.get(usize::from((at.y - inner.y).checked_sub(1)?))?;
        let tab = app.load_tab_mut();
        (tab.list, tab.selected) = (list, Some(Selected::Subject(row.clone())));
        None
    });
    let selected = selected.and_then(|index| index.checked_sub(window.start));
    table::draw(block, columns, selected, area, buffer);
}
