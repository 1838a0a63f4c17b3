//! The dashboard.
//!
//! Three things are kept apart: a [`Feed`] is the connection, `state` holds what it has told us,
//! and `views` draw that. `app` holds what the person has chosen, which `keymap` and `mouse` change.
//! `tasks` run beside the screen.
//!
//! Each tab is a module of `tabs` with one `tab::Tab`, and one entry in the table `tabs::TABS`. The
//! tab of a kind of run also implements `tab::KindView`, for the panels that all kinds share.
//!
//! This crate is internal to testrig. Its Rust API is no promise.

mod app;
mod clipboard;
mod editor;
mod fleet;
mod form;
mod keymap;
mod menu;
mod mouse;
mod palette;
mod panels;
mod questions;
mod screen;
mod state;
mod tab;
mod tabs;
mod tasks;
#[cfg(test)]
mod tests;
mod theme;
mod views;
mod widgets;

use std::io;
use std::time::{Duration, Instant};

use testrig_client::{Access, Feed};
use testrig_os::process::{Interruption, Signals};
use testrig_protocol::view::RunView;
use tokio::sync::mpsc;

use crate::app::App;
use crate::screen::{Input, Screen};
use crate::tasks::Context;

/// With this many callbacks waiting, a task waits for the screen.
const CALLBACKS: usize = 256;
/// A frame waits no longer than this for updates that keep coming.
const LONGEST_GATHERING: Duration = Duration::from_millis(3);

/// How a dashboard came by the run that it shows, which decides what leaving means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchMode {
    /// The dashboard watches the rig, and outlasts every run.
    Rig,
    /// The command joined the run after its start.
    Attached,
    /// The command put the run on a hub.
    Submitted,
    /// The run cannot outlive its command.
    Local,
    /// The run cannot outlive its command, and nobody would miss it.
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
    mode: WatchMode,
    signals: &mut Signals,
) -> io::Result<Exit> {
    signals.include_hang_up()?;
    let mut screen = Screen::open()?;
    let mut app = App::new(access.hub.to_string(), mode);
    let (sender, mut callbacks) = mpsc::channel(CALLBACKS);
    let context = Context {
        access: access.clone(),
        callbacks: sender,
    };
    loop {
        // A key comes first, also while a long run is being fetched.
        let exit = tokio::select! {
            biased;
            interruption = signals.next() => return Ok(match interruption {
                Interruption::Stop => Exit::Signal,
                Interruption::HangUp => Exit::HungUp,
            }),
            input = screen.input() => match input {
                Input::Key(key) => keymap::press(&mut app, key),
                Input::Mouse(event) => mouse::handle(&mut app, event),
                Input::Resized => None,
                Input::HungUp => return Ok(Exit::HungUp),
            },
            update = feed.next() => { app.update(update); None }
            Some(callback) = callbacks.recv() => { app.call(callback); None }
        };
        if let Some(exit) = exit {
            let finished = app.state.finished().filter(|_| mode != WatchMode::Rig);
            return Ok(finished.map_or(exit, |run| Exit::Finished(run.clone().into())));
        }
        // Whatever else has arrived goes into the same frame.
        let began = Instant::now();
        while began.elapsed() < LONGEST_GATHERING {
            let update = feed.ready().map(|update| app.update(update));
            let callback = callbacks.try_recv().ok().map(|callback| app.call(callback));
            if update.or(callback).is_none() {
                break;
            }
        }
        if let Some(run) = app.state.finished().filter(|_| app.may_close()) {
            return Ok(Exit::Finished(run.clone().into()));
        }
        for task in app.tasks.drain(..) {
            tokio::spawn(task(context.clone()));
        }
        for work in app.computations.drain(..) {
            let callbacks = context.callbacks.clone();
            tokio::task::spawn_blocking(move || callbacks.blocking_send(work()).ok());
        }
        app.take_commands()
            .into_iter()
            .for_each(|command| feed.send(command));
        let copied = app.copied.take().map_or(Ok(()), |text| screen.copy(&text));
        let drawn = screen.draw(|area, buffer| views::draw(&app, area, buffer));
        if copied.and(drawn).is_err() {
            return Ok(Exit::HungUp);
        }
    }
}
