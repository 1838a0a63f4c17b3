//! A program in a pseudo-terminal whose output is dropped.

use std::{io, thread};

use anyhow::{Context, Result};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

pub struct InTerminal {
    pub child: Box<dyn Child + Send + Sync>,
    _terminal: Box<dyn MasterPty + Send>,
}

impl InTerminal {
    pub fn start(mut command: CommandBuilder) -> Result<Self> {
        let size = PtySize {
            rows: 48,
            cols: 160,
            ..PtySize::default()
        };
        let pair = portable_pty::native_pty_system().openpty(size)?;
        command.env("TERM", "xterm-256color");
        command.env_remove("TESTRIG_HUB");
        command.env_remove("TESTRIG_TOKEN");
        let mut screen = pair.master.try_clone_reader()?;
        thread::spawn(move || io::copy(&mut screen, &mut io::sink()));
        Ok(Self {
            child: pair.slave.spawn_command(command)?,
            _terminal: pair.master,
        })
    }

    pub fn id(&self) -> Result<u32> {
        self.child.process_id().context("the process has no id")
    }
}

impl Drop for InTerminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
