//! A command in a real pseudo-terminal, and the screen that a person would see.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};
use testrig_bench::Owned;

use super::until;

pub struct Terminal {
    child: Owned,
    /// The only handle on our end, so that dropping it hangs the terminal up.
    master: Option<File>,
    parser: vt100::Parser,
    /// All that the command has written.
    written: Vec<u8>,
    /// How much of that the parser has had.
    shown: usize,
}

impl Terminal {
    pub fn start(command: &Command) -> Self {
        let master =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&master).unwrap();
        rustix::io::ioctl_fionbio(&master, true).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave =
            rustix::fs::open(pty::ptsname(&master, []).unwrap(), flags, Mode::empty()).unwrap();
        let end = || Stdio::from(slave.try_clone().unwrap());
        let parser = vt100::Parser::new(lines(24), lines(80), 1000);
        set_size(&master, 80, 24);
        // It becomes the same process, with this terminal as its controlling one.
        let child = Command::new("setsid")
            .arg("--ctty")
            .arg(command.get_program())
            .args(command.get_args())
            .current_dir(command.get_current_dir().unwrap())
            .env_clear()
            .envs(
                command
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            )
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("TERM", "xterm-256color")
            .stdin(end())
            .stdout(end())
            .stderr(end())
            .spawn();
        Self {
            child: Owned(child.unwrap()),
            master: Some(master.into()),
            parser,
            written: Vec::new(),
            shown: 0,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.0.id()
    }

    pub fn press(&mut self, keys: &str) {
        self.master
            .as_mut()
            .unwrap()
            .write_all(keys.as_bytes())
            .unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child.0), signal).unwrap();
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.screen();
        self.parser.set_size(lines(rows), lines(columns));
        set_size(self.master.as_ref().unwrap(), columns, rows);
    }

    pub fn has_mouse(&self) -> bool {
        self.parser.screen().mouse_protocol_mode() != vt100::MouseProtocolMode::None
    }

    /// What the command has last put on the clipboard.
    pub fn clipboard(&self) -> String {
        let written = String::from_utf8_lossy(&self.written);
        let (_, rest) = written.rsplit_once("\x1b]52;c;").unwrap();
        let text = BASE64_STANDARD.decode(rest.split('\x1b').next().unwrap());
        String::from_utf8(text.unwrap()).unwrap()
    }

    pub fn hang_up(&mut self) {
        self.master = None;
    }

    /// Its lines, with each run of spaces as one.
    pub fn screen(&mut self) -> String {
        let mut bytes = Vec::new();
        // It reads until there is nothing more for now, which it reports as an error.
        let _ = self
            .master
            .as_mut()
            .map(|master| master.read_to_end(&mut bytes));
        self.written.extend(bytes);
        // As in a modern terminal, a frame shows only once it is whole.
        let new = &self.written[self.shown..];
        let [begun, ended] =
            [b"\x1b[?2026h", b"\x1b[?2026l"].map(|mark| memchr::memmem::rfind(new, mark));
        let whole = begun.filter(|_| begun > ended).unwrap_or(new.len());
        self.parser.process(&new[..whole]);
        self.shown += whole;
        self.parser.screen().rows(0, u16::MAX).map(tidy).collect()
    }

    #[track_caller]
    pub fn await_text(&mut self, text: &str) -> String {
        until(
            || Picture(self.screen()),
            |picture| picture.0.contains(text),
        )
        .0
    }

    /// Checks that the command left the terminal as it found it, and returns all that it has
    /// printed outside the dashboard, with the lines that have scrolled away.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        let look = || (self.child.0.try_wait().unwrap(), Picture(self.screen()));
        let (status, Picture(text)) = until(look, |(status, _)| status.is_some());
        assert_eq!(status.unwrap().code(), Some(code), "{text}");
        if let Some(master) = &self.master {
            let modes = termios::tcgetattr(master).unwrap().local_modes;
            assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON));
            let screen = self.parser.screen();
            assert!(!screen.alternate_screen() && !screen.hide_cursor() && !self.has_mouse());
        }
        let screen = self.parser.screen_mut();
        let mut printed = String::new();
        for back in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(back);
            printed.extend(screen.rows(0, u16::MAX).next().map(tidy));
        }
        printed + &text
    }
}

fn tidy(row: String) -> String {
    row.split_whitespace().collect::<Vec<_>>().join(" ") + "\n"
}

/// Prints as it looks.
struct Picture(String);

impl std::fmt::Debug for Picture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "\n{}", self.0)
    }
}

fn lines(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).unwrap()
}

fn set_size(master: &impl std::os::fd::AsFd, ws_col: u16, ws_row: u16) {
    termios::tcsetwinsize(
        master,
        Winsize {
            ws_row,
            ws_col,
            ws_xpixel: 0,
            ws_ypixel: 0,
        },
    )
    .unwrap();
}
