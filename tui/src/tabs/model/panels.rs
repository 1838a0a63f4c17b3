//! The panels of the Model tab: coverage over time, the executors, what is uncovered, and the walk that failed.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{HorizontalAlignment, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Padding, Paragraph, Widget};
use testrig_protocol::model::{ExecutorState, Failure, ModelView, Moment};
use testrig_protocol::units;
use testrig_protocol::view::RunView;

use super::map;
use crate::app::App;
use crate::views::{pager, run_panel, side_by_side};
use crate::widgets::chart::{Series, TimeChart};
use crate::widgets::table::{self, Column, FRAME_HEIGHT};
use crate::{WatchMode, keymap, theme, widgets};

pub(super) fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let [top, area] = area.layout(&Layout::vertical([
        Length((app.mode == WatchMode::Rig).into()),
        Fill(1),
    ]));
    if !app.panels.is_enlarged {
        let buttons = buttons(app);
        let places = widgets::places(&buttons, top).skip(1).step_by(2);
        for (place, key) in places.zip(['e', 'a']) {
            app.on_click(place, move |app, _| keymap::handle(app, KeyCode::Char(key)));
        }
        widgets::shortened(&buttons, top.width.into()).render(top, buffer);
    }
    let Some((run, model)) = app.state.model() else {
        return run_panel::draw_none(
            app,
            ["model", "model drive FILE", " -- COMMAND"],
            area,
            buffer,
        );
    };
    let [above, rest] = area.layout(&Layout::vertical([
        Length(run_panel::height(run, area)),
        Fill(1),
    ]));
    // The upper row is as high as the map or the lists beside it need.
    let [left, _] = side_by_side(rest);
    let most = rest.height * 3 / 5;
    let listed = (model.uncovered.len().max(1) as u16 + 2).min(most / 2);
    let working = (model.executors.len().clamp(1, 100) as u16 + FRAME_HEIGHT).min(most - listed);
    let height = map::height(
        app,
        model,
        Rect {
            height: most,
            ..left
        },
    )
    .max(working + listed);
    let [upper, lower] = rest.layout(&Layout::vertical([Length(height), Fill(1)]));
    let [left, right] = side_by_side(upper);
    let [walking, missing] = right.layout(&Layout::vertical([Length(working), Fill(1)]));
    let [growth, path] = lower.layout(&Layout::horizontal([
        Fill(1),
        Fill(model.failure.is_some().into()),
    ]));
    app.panel(left, buffer, |area, buffer| {
        map::draw(app, model, area, buffer)
    });
    app.panel(growth, buffer, |area, buffer| chart(model, area, buffer));
    if let Some(failure) = &model.failure {
        app.panel(path, buffer, |area, buffer| {
            failing_walk(failure, area, buffer)
        });
    }
    app.panel(walking, buffer, |area, buffer| {
        executors(run, model, area, buffer)
    });
    app.panel(missing, buffer, |area, buffer| {
        uncovered(model, area, buffer)
    });
    app.panel(above, buffer, |area, buffer| {
        run_panel::draw(app, run, area, buffer)
    });
}

/// The executors, and the failure if there is one.
pub(super) fn walks(app: &App, run: &RunView, model: &ModelView, area: Rect, buffer: &mut Buffer) {
    let height = match model.failure {
        Some(_) => (model.executors.len().min(100) as u16 + FRAME_HEIGHT).min(area.height * 2 / 5),
        None => area.height,
    };
    let [upper, lower] = area.layout(&Layout::vertical([
        Length(if height > FRAME_HEIGHT { height } else { 0 }),
        Fill(1),
    ]));
    app.panel(upper, buffer, |area, buffer| {
        executors(run, model, area, buffer)
    });
    if let Some(failure) = &model.failure {
        app.panel(lower, buffer, |area, buffer| {
            failing_walk(failure, area, buffer)
        });
    }
}

fn buttons(app: &App) -> Line<'static> {
    let button = |name: &str| match app.may_execute() {
        true => Span::styled(format!("[ {name} ]"), theme::ACCENT.bold()),
        false => Span::styled(format!("( {name} )"), theme::QUIET),
    };
    let note = match &app.execution().running {
        Some((doing, _)) => format!("{doing}; both are off until that ends"),
        None if app.may_execute() || app.state.lost.is_some() => String::new(),
        None => "this token can only watch".to_owned(),
    };
    Line::from_iter([
        " ".into(),
        button("e Execute"),
        " ".into(),
        button("a Attach"),
        Span::raw(format!("  {note}")),
    ])
}

pub(super) fn chart(model: &ModelView, area: Rect, buffer: &mut Buffer) {
    if model.steps == 0 {
        return widgets::empty(
            theme::panel("coverage"),
            "Fills as steps pass.",
            area,
            buffer,
        );
    }
    let series = model.coverage.parts().map(|(noun, covered, all)| {
        let (name, style, count): (_, _, fn(&Moment) -> u32) = match noun {
            "edges" => (noun, theme::ACCENT, |at| at.edges),
            "vertices" => (noun, theme::NOTABLE, |at| at.vertices),
            _ => (
                if area.width < 70 { "req." } else { noun },
                theme::GOOD,
                |at| at.requirements,
            ),
        };
        let percent = |count: u32| 100.0 * f64::from(count) / f64::from(all);
        let points = model
            .timeline
            .iter()
            .map(|at| (at.seconds, percent(count(at))));
        Series {
            name: name.to_owned(),
            style,
            points: points.collect(),
            latest: format!("{}%", percent(covered).floor()),
        }
    });
    let span = model.seconds.max(0.002);
    let times = [0.0, 0.5, 1.0].map(|part| units::seconds(part * span));
    TimeChart {
        title: "coverage",
        series: series.collect(),
        span,
        times,
        top: Some(100.0),
        label: |percent| format!("{percent:.0}%"),
    }
    .render(area, buffer);
}

fn executors(run: &RunView, model: &ModelView, area: Rect, buffer: &mut Buffer) {
    let block = widgets::note_overflow(theme::panel("executors"), model.executors.len() + 1, area);
    if model.executors.is_empty() {
        let advice = match run.verdict {
            None => format!(
                "None yet. Add one: testrig model attach {} -- COMMAND",
                shlex::try_quote(&model.name).unwrap_or_default()
            ),
            Some(_) => "None attached.".to_owned(),
        };
        return widgets::empty(block, &advice, area, buffer);
    }
    let shown = || model.executors.iter().take(area.height.into());
    let doing = shown().map(|one| match (one.state, one.step.as_deref()) {
        (ExecutorState::Dropped, None) => Line::styled("✗ dropped", theme::BAD),
        (ExecutorState::Dropped, Some(at)) => {
            Line::styled(format!("✗ dropped at {at}"), theme::BAD)
        }
        (_, Some(step)) => Line::from_iter([Span::styled("● ", theme::GOOD), step.into()]),
        (state, _) => Line::styled(format!("○ {state}"), theme::QUIET),
    });
    let names = shown().map(|one| widgets::tail(&one.name, usize::from(area.width / 4)).into());
    let columns = vec![
        Column {
            alignment: HorizontalAlignment::Left,
            ..Column::figures("name", 0, names)
        },
        Column::figures(
            "steps",
            1,
            shown().map(|one| units::count(one.steps).into()),
        ),
        Column::wide("current step", doing),
    ];
    table::draw(block, columns, None, area, buffer);
}

fn list(
    block: Block<'_>,
    lines: impl Iterator<Item = Line<'static>>,
    area: Rect,
    buffer: &mut Buffer,
) {
    let lines = lines.map(|line| widgets::shortened(&line, pager::width(area)));
    Paragraph::new(Vec::from_iter(lines))
        .block(block.padding(Padding::horizontal(1)))
        .render(area, buffer);
}

fn uncovered(model: &ModelView, area: Rect, buffer: &mut Buffer) {
    let block = widgets::note_overflow(
        theme::panel("uncovered"),
        model.coverage.uncovered() as usize,
        area,
    );
    match model.uncovered.is_empty() {
        true if model.steps == 0 => {
            widgets::empty(block, "Fills once the model has started.", area, buffer)
        }
        true => widgets::empty(block, "Everything is covered.", area, buffer),
        false => list(
            block,
            model.uncovered.iter().map(|name| name.clone().into()),
            area,
            buffer,
        ),
    }
}

/// The steps of the shortest walk that are known here, numbered.
fn steps(
    failure: &Failure,
) -> impl DoubleEndedIterator<Item = (String, Style)> + ExactSizeIterator {
    let before = failure.shrunk_steps.saturating_sub(failure.shrunk.len());
    let width = failure.shrunk_steps.to_string().len();
    failure
        .shrunk
        .iter()
        .enumerate()
        .map(move |(at, name)| match before + at + 1 {
            number if number == failure.shrunk_steps => {
                (format!("{number:>width$} ✗ {name}"), theme::BAD)
            }
            number => (format!("{number:>width$}   {name}"), Style::new()),
        })
}

fn failing_walk(failure: &Failure, area: Rect, buffer: &mut Buffer) {
    let note = match failure.shrinking {
        true => " shrinking ".to_owned(),
        false => format!(
            " {} of {} ",
            failure.shrunk_steps,
            units::counted(failure.path_steps as u64, "step")
        ),
    };
    let block = theme::panel("failing path").title(Line::raw(note).right_aligned());
    let hidden = steps(failure)
        .len()
        .saturating_sub(area.height.saturating_sub(2).into());
    let shown = steps(failure).skip(hidden);
    // What the failed step has said follows the path, as far as there is room.
    let said = [
        (&failure.result, theme::STRONG),
        (&failure.output, Style::new()),
    ];
    let said = said.into_iter().flat_map(|(text, style)| {
        [Default::default()]
            .into_iter()
            .chain(pager::lines(text, style))
    });
    let lines = shown.chain(said).take(area.height.into());
    list(
        block,
        lines.map(|(text, style)| Line::styled(text, style)),
        area,
        buffer,
    );
}

/// The whole failure, and all that is uncovered.
pub(super) fn details(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some((run, model)) = app.state.model() else {
        return;
    };
    let mut lines = Vec::new();
    let plain = |text: &str| pager::lines(text, Style::new());
    let heading = |text: String| [(String::new(), Style::new()), (text, theme::STRONG)];
    if let Some(failure) = &model.failure {
        let headline = format!("{} failed on {}", failure.step, failure.executor);
        lines.push((headline, theme::BAD.bold()));
        lines.extend(plain(&failure.result).chain(heading(failure.shrinking_in_words())));
        let hidden = steps(failure).len().saturating_sub(200);
        lines.extend(steps(failure).skip(hidden));
        for (title, text) in [
            ("to replay it", &failure.replay),
            ("output", &failure.output),
        ] {
            if !text.is_empty() {
                lines.extend(heading(title.to_owned()).into_iter().chain(plain(text)));
            }
        }
    }
    if let count @ 1.. = model.coverage.uncovered() as usize {
        let heading = heading(format!("uncovered: {}", units::count(count as u64)));
        lines.extend(heading.into_iter().skip(lines.is_empty().into()));
        lines.extend(model.uncovered.iter().flat_map(|name| plain(name)));
        if count > model.uncovered.len() {
            lines.push(("result.json lists them all".to_owned(), theme::QUIET));
        }
    }
    let title = format!("run {}: {}", run.id, run.name);
    pager::draw(app, &title, lines.into_iter(), area, buffer);
}
