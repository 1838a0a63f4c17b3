//! The dashboard.
//!
//! Three things are kept apart: a [`Feed`] is the connection, `state` holds what it has told us,
//! and `views` draw that. `app` holds what the person has chosen, which `keymap` changes.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod app;
mod keymap;
mod screen;
mod state;
#[cfg(test)]
mod tests;
mod theme;
mod views;
mod widgets;

use std::io;

use testrig_client::{Address, Feed};
use testrig_os::process::{Interruption, Signals};
use testrig_protocol::view::{RunState, RunView};

use crate::app::App;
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
    hub: &Address,
    tie: Tie,
    signals: &mut Signals,
) -> io::Result<Exit> {
    signals.include_hang_up()?;
    let mut screen = Screen::open()?;
    let mut app = App::new(hub.to_string(), tie);
    loop {
        tokio::select! {
            update = feed.next() => app.update(update),
            input = screen.input() => match input {
                Input::Key(key) => if let Some(exit) = keymap::press(&mut app, key) {
                    return Ok(exit);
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
        // Somebody who is reading a failure is not interrupted.
        let closes = tie != Tie::None && app.focus != app::Focus::Output;
        if let Some(run) = app
            .state
            .runs
            .first()
            .filter(|run| closes && run.state == RunState::Finished)
        {
            return Ok(Exit::Finished(Box::new(run.clone())));
        }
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
