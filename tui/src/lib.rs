//! The dashboard.
//!
//! Three things are kept apart: a [`Feed`] is the connection, `state` holds what it has told us,
//! and `views` draw that. `app` holds what the person has chosen, which `keymap` changes.
//! `chores` are what it does by itself, for the Console and for scripts.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod app;
mod chores;
mod console;
mod editor;
mod form;
mod keymap;
mod questions;
mod screen;
mod state;
#[cfg(test)]
mod tests;
mod theme;
mod views;
mod widgets;

use std::io;

use testrig_client::{Access, Feed};
use testrig_os::process::{Interruption, Signals};
use testrig_protocol::view::RunView;

use crate::app::App;
use crate::chores::Chores;
use crate::screen::{Input, Screen};

/// What a dashboard has to do with the run that it shows. It decides what leaving means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tie {
    /// It watches the rig, and outlasts every run.
    None,
    /// Its command joined the run later.
    Attached,
    /// Its command put the run on a hub.
    Submitted,
    /// The run cannot outlive its command.
    Local,
    /// The same, but nobody would miss it.
    Demo,
}

/// Why a dashboard closed.
#[derive(Debug, PartialEq)]
pub enum Exit {
    Finished(Box<RunView>),
    /// The person has seen enough.
    Leave,
    /// The person wants the run stopped.
    Stop,
    /// SIGINT or SIGTERM.
    Signal,
    /// The terminal is gone.
    HungUp,
}

/// Whether there is a terminal to show a dashboard on.
pub fn can_open() -> bool {
    testrig_os::terminal::is_ours() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Takes the terminal over until the dashboard closes, and then restores it.
pub async fn show(
    feed: &mut Feed,
    access: &Access,
    tie: Tie,
    signals: &mut Signals,
) -> io::Result<Exit> {
    signals.include_hang_up()?;
    let mut screen = Screen::open()?;
    let (mut app, mut chores) = (
        App::new(access.hub.to_string(), tie),
        Chores::new(access.clone()),
    );
    app.console.read_config();
    loop {
        tokio::select! {
            update = feed.next() => app.update(update),
            Some(news) = chores.news.recv() => app.hear(news),
            input = screen.input() => match input {
                Input::Key(key) => if let Some(exit) = keymap::press(&mut app, key) {
                    let finished = app.state.finished().filter(|_| tie != Tie::None);
                    return Ok(finished.map_or(exit, |run| Exit::Finished(run.clone().into())));
                },
                Input::Resized => {}
                Input::HungUp => return Ok(Exit::HungUp),
            },
            interruption = signals.next() => return Ok(match interruption {
                Interruption::Stop => Exit::Signal,
                Interruption::HangUp => Exit::HungUp,
            }),
        }
        // Whatever else has arrived goes into the same frame.
        while let Some(update) = feed.ready() {
            app.update(update);
        }
        while let Ok(news) = chores.news.try_recv() {
            app.hear(news);
        }
        if let Some(run) = app.state.finished().filter(|_| app.may_close()) {
            return Ok(Exit::Finished(run.clone().into()));
        }
        app.chores.drain(..).for_each(|chore| chores.start(chore));
        app.take_commands()
            .into_iter()
            .for_each(|command| feed.send(command));
        if screen
            .draw(|area, buffer| views::draw(&app, area, buffer))
            .is_err()
        {
            return Ok(Exit::HungUp);
        }
    }
}
