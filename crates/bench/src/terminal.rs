//! A program in a pseudo-terminal, with its keys and its screen.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

const ROWS: NonZeroU16 = NonZeroU16::new(48).expect("it is not 0");
const COLUMNS: NonZeroU16 = NonZeroU16::new(160).expect("it is not 0");
const PATIENCE: Duration = Duration::from_secs(60);

pub struct InTerminal {
    pub child: Box<dyn Child + Send + Sync>,
    keys: Box<dyn Write + Send>,
    screen: Arc<(Mutex<vt100::Parser>, Condvar)>,
    _terminal: Box<dyn MasterPty + Send>,
}

impl InTerminal {
    pub fn start(mut command: CommandBuilder) -> Result<Self> {
        let size = PtySize {
            rows: ROWS.get(),
            cols: COLUMNS.get(),
            ..PtySize::default()
        };
        let pair = portable_pty::native_pty_system().openpty(size)?;
        command.env("TERM", "xterm-256color");
        command.env_remove("TESTRIG_HUB");
        command.env_remove("TESTRIG_TOKEN");
        let screen = Arc::new((
            Mutex::new(vt100::Parser::new(ROWS, COLUMNS, 0)),
            Condvar::new(),
        ));
        let (mut output, shared) = (pair.master.try_clone_reader()?, screen.clone());
        thread::spawn(move || {
            let mut bytes = [0; 16 << 10];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                shared
                    .0
                    .lock()
                    .expect("no holder panics")
                    .process(&bytes[..length]);
                shared.1.notify_all();
            }
        });
        Ok(Self {
            child: pair.slave.spawn_command(command)?,
            keys: pair.master.take_writer()?,
            screen,
            _terminal: pair.master,
        })
    }

    pub fn id(&self) -> Result<u32> {
        self.child.process_id().context("the process has no id")
    }

    pub fn press(&mut self, keys: &str) -> Result<()> {
        Ok(self.keys.write_all(keys.as_bytes())?)
    }

    /// Waits until the text on the screen is `right`.
    pub fn until(&self, right: impl Fn(&str) -> bool) -> Result<()> {
        self.wait_for(|screen| right(&screen.contents()))
    }

    /// Waits until nothing has been written for `time`. Returns the screen with its styles.
    pub fn until_still(&self, time: Duration) -> String {
        let (screen, changed) = &*self.screen;
        loop {
            let screen = screen.lock().expect("no holder panics");
            let (screen, wait) = changed
                .wait_timeout(screen, time)
                .expect("no holder panics");
            if wait.timed_out() {
                return screen.screen().contents_formatted();
            }
        }
    }

    /// Waits until the screen is not the one that [`Self::until_still`] has returned.
    pub fn until_other_than(&self, before: &str) -> Result<()> {
        self.wait_for(|screen| screen.contents_formatted() != before)
    }

    fn wait_for(&self, right: impl Fn(&vt100::Screen) -> bool) -> Result<()> {
        let (screen, changed) = &*self.screen;
        let screen = screen.lock().expect("no holder panics");
        let waited = changed.wait_timeout_while(screen, PATIENCE, |now| !right(now.screen()));
        let (screen, wait) = waited.expect("no holder panics");
        ensure!(
            !wait.timed_out(),
            "the screen stays at:\n{}",
            screen.screen().contents()
        );
        Ok(())
    }
}

impl Drop for InTerminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
