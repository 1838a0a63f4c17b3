//! The tables of the running tests, and of those that took longest.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use testrig_protocol::suite::Running;
use testrig_protocol::units;
use testrig_protocol::view::RunView;

use super::{TAB, id_column, words_column};
use crate::app::App;
use crate::widgets::table::{self, Column};
use crate::{theme, widgets};

/// How a test's time stands against its usual one.
pub(super) fn state(test: &Running) -> Span<'static> {
    match (&test.ended_by, test.usual_seconds.map(units::seconds)) {
        (Some(name), _) => Span::styled(format!("■ ended by {name}"), theme::NOTABLE),
        (_, Some(usual)) if test.overdue => {
            Span::styled(format!("▲ overdue, usually {usual}"), theme::BAD.bold())
        }
        (_, Some(usual)) => Span::styled(format!("usually {usual}"), theme::QUIET),
        (_, None) => Span::default(),
    }
}

pub(super) fn draw(app: &App, run: &RunView, area: Rect, buffer: &mut Buffer) {
    let (block, running) = (theme::panel("running"), app.running_tests());
    if running.is_empty() {
        let advice = match app.test_filter() {
            _ if run.verdict.is_some() => "The run is over.".to_owned(),
            "" => "No test is running.".to_owned(),
            filter => format!("No running test matches /{filter}."),
        };
        return widgets::empty(block, &advice, area, buffer);
    }
    let position = app.test_position().filter(|_| *app.tab == TAB);
    let selected = position.filter(|&position| position < running.len());
    let window = table::window(running.len(), selected.unwrap_or(0), area);
    let shown = || running[window.clone()].iter();
    let time = |test: &&Running| {
        let (mark, style) = match test.overdue {
            true => ("▲ ", theme::BAD.bold()),
            false => Default::default(),
        };
        Line::styled(format!("{mark}{}", units::seconds(test.seconds)), style)
    };
    let slot = |test: &&Running| format!("{}/{}", test.agent, test.slot).into();
    let columns = vec![
        id_column(shown().map(|test| ("", test.id.as_str())), area),
        words_column("slot", 2, shown().map(slot)),
        Column {
            least_width: 6,
            ..Column::figures("time", 0, shown().map(time))
        },
        words_column("", 1, shown().map(|test| state(test).into())),
    ];
    let overdue = running.iter().filter(|test| test.overdue).count();
    let note = match overdue {
        0 => format!(" {} ", running.len()),
        _ => format!(" {}, {overdue} overdue ", running.len()),
    };
    let block = block.title(Line::raw(note).right_aligned());
    table::draw(
        block,
        columns,
        selected.map(|one| one - window.start),
        area,
        buffer,
    );
    if let Some(position) = position {
        app.on_rows(area, window, position);
    }
}

pub(super) fn longest(app: &App, area: Rect, buffer: &mut Buffer) {
    let block = theme::panel("longest tests");
    let tests = app
        .tests()
        .charts
        .as_ref()
        .map(|charts| &charts.longest[..]);
    let Some(tests @ [(_, most), ..]) = tests else {
        return widgets::empty(block, "Fills as tests end.", area, buffer);
    };
    let shown = || tests[table::window(tests.len(), 0, area)].iter();
    let width = usize::from(area.width / 3);
    let bar = |seconds: f64| Line::from_iter(widgets::bar(seconds / most, width, theme::ACCENT));
    let columns = vec![
        id_column(shown().map(|(id, _)| ("", id.as_str())), area),
        Column::figures(
            "time",
            0,
            shown().map(|(_, time)| units::seconds(*time).into()),
        ),
        words_column("", 1, shown().map(|(_, time)| bar(*time))),
    ];
    table::draw(block, columns, None, area, buffer);
}
