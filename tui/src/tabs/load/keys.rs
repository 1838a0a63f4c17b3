//! The keys of the Load tab.

use crossterm::event::KeyCode::Char;
use testrig_client::Command;
use testrig_protocol::RunId;
use testrig_protocol::client::{Action, Scale};
use testrig_protocol::token::Principal;
use testrig_protocol::view::LoadView;

use super::baseline;
use super::charts::View;
use super::cursor::Cursor;
use super::lists::{self, List};
use super::script::{self, Part};
use super::spikes::spikes;
use super::state::Selected;
use super::subject::Subject;
use crate::Exit;
use crate::app::{App, Focus, rotate};
use crate::keymap::{Binding, Help};
use crate::tab::KeyAction;

fn has_seconds(app: &App) -> bool {
    app.focus == Focus::Tab && app.load_seconds() > 0
}

fn with_cursor(app: &mut App, change: impl FnOnce(&mut Cursor, u32)) -> Option<Exit> {
    let seconds = app.load_seconds();
    change(&mut app.load_tab_mut().cursor, seconds);
    None
}

/// Chooses the highest spike of the p99 or, from there, the next one.
fn go_to_spike(app: &mut App) -> Option<Exit> {
    let (tab, seconds) = (app.load_tab(), app.load_seconds());
    let levels = tab.levels(tab.subject(), 0, tab.cursor.shown(seconds), 1);
    let all = spikes(&Vec::from_iter(
        levels
            .iter()
            .filter_map(|level| Some((level.span, level.latency[2]?))),
    ));
    // A spike that is still going on has grown since it was chosen.
    let start = tab.cursor.chosen.as_ref().map(|chosen| chosen.start);
    let at = all.iter().position(|one| Some(one.start) == start);
    let next = all.get(at.map_or(0, |at| (at + 1) % all.len()))?;
    with_cursor(app, |cursor, seconds| {
        cursor.choose(next.start.into(), next.len() as u32, seconds)
    })
}

fn next_list(app: &App) -> Option<List> {
    let (_, load) = app.state.load().filter(|_| app.focus == Focus::Tab)?;
    Some(rotate(&List::all(load), app.load_tab().list, 1))
}

pub(super) const KEYS: &[Binding] = &[
    Binding {
        keys: &[Char('h'), Char('l')],
        help: Help::of("h l", "move the time cursor back; move the time cursor on"),
        word: |app| has_seconds(app).then_some("time"),
        act: |app, key| {
            with_cursor(app, |cursor, seconds| {
                cursor.move_by(key == Char('l'), seconds)
            })
        },
    },
    Binding {
        keys: &[Char('w')],
        help: Help::anywhere(Help::of(
            "w",
            "go to the worst spike of latency, and then the next",
        )),
        word: |app| has_seconds(app).then_some("worst"),
        act: |app, _| go_to_spike(app),
    },
    Binding {
        keys: &[Char('b')],
        help: Help::anywhere(Help::of(
            "b",
            "compare the load with an earlier run, as its baseline",
        )),
        word: |app| app.acting().and(app.state.load()).map(|_| "compare"),
        act: |app, _| baseline::offer(app),
    },
    Binding {
        keys: &[Char('t')],
        help: Help::anywhere(Help::of(
            "t",
            "list the steps, agents, scenarios or other series",
        )),
        word: |app| next_list(app).map(List::name),
        act: |app, _| {
            lists::switch_to(app, next_list(app)?);
            None
        },
    },
    Binding {
        keys: &[Char('o')],
        help: Help::of(
            "o",
            "open a script's console, then its checks and its metrics",
        ),
        word: |app| script::of(app).map(|_| Part::after(app.load_tab().open_part).name()),
        act: |app, _| script::open(app, Part::after(app.load_tab().open_part)),
    },
    Binding {
        keys: &[Char('v')],
        help: Help::anywhere(Help::of(
            "v",
            "show the heat map and histogram, or latency against the rate",
        )),
        word: |app| has_seconds(app).then(|| rotate(&View::ALL, app.load_tab().view, 1).name()),
        act: |app, _| {
            let view = &mut app.load_tab_mut().view;
            *view = rotate(&View::ALL, *view, 1);
            app.panels.chosen = 0;
            None
        },
    },
    Binding {
        keys: &[Char('i'), Char('I')],
        help: Help::of("i I", "zoom in, to the window if there is one; zoom out"),
        word: |app| has_seconds(app).then_some("zoom"),
        act: |app, key| {
            with_cursor(
                app,
                if key == Char('i') {
                    Cursor::zoom_in
                } else {
                    Cursor::zoom_out
                },
            )
        },
    },
    Binding {
        keys: &[Char('H'), Char('L')],
        help: Help::of(
            "H L",
            "widen the window backwards; widen the window forwards",
        ),
        word: |app| has_seconds(app).then_some("window"),
        act: |app, key| {
            with_cursor(app, |cursor, seconds| {
                cursor.widen(key == Char('L'), seconds)
            })
        },
    },
    Binding {
        keys: &[Char('<'), Char('>')],
        help: Help::of("< >", "pan back; pan on"),
        word: |app| (has_seconds(app) && app.load_tab().cursor.zoom.is_some()).then_some("pan"),
        act: |app, key| with_cursor(app, |cursor, seconds| cursor.pan(key == Char('>'), seconds)),
    },
];

pub(super) const ESCAPE: KeyAction = KeyAction {
    word: |app| {
        let (run, _) = app
            .state
            .load()
            .filter(|_| app.focus == Focus::Tab && app.filter.is_empty())?;
        match app.load_tab() {
            tab if tab.cursor.is_live() => (*tab.subject() != Subject::All).then_some("all"),
            _ => Some(run.verdict.map_or("live", |_| "whole run")),
        }
    },
    act: |app| {
        let tab = app.load_tab_mut();
        if std::mem::take(&mut tab.cursor).is_live() {
            tab.selected = Some(Selected::Subject(Subject::All));
        }
        None
    },
};

/// The run that `+` and `-` would scale now.
fn scalable(app: &App) -> Option<(RunId, &LoadView)> {
    let run = app.shown_run().filter(|_| app.focus == Focus::Tab)?;
    let load = run.load.as_ref()?;
    let is_open = run.verdict.is_none() && !run.ending && load.capacity.is_none();
    // Where several scenarios each have their own level, there is none to change.
    let has_level =
        load.scenarios.len() < 2 || load.scenarios.iter().any(|one| one.asked.is_none());
    (app.acting()?.controls(&run.owner) && is_open && has_level).then_some((run.id, load))
}

pub(super) const SCALE_KEYS: &[Binding] = &[Binding {
    keys: &[Char('+'), Char('-'), Char('=')],
    help: Help::only_if(
        Principal::may_submit,
        "+ -",
        "raise the load by a tenth; lower the load by a tenth",
    ),
    word: |app| Some(scalable(app)?.1.asked.rate.map_or("users", |_| "rate")),
    act: |app, key| {
        let (run, _) = scalable(app)?;
        let scale = if key == Char('-') {
            Scale::Down
        } else {
            Scale::Up
        };
        app.commands.push(Command::Act(Action::Scale(run, scale)));
        None
    },
}];
