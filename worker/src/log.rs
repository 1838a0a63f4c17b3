//! The latest lines of this process's log, for an admin to read from afar.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard};

const MOST_LINES: usize = 200;
const LONGEST_LINE: usize = 1000;

fn recent() -> MutexGuard<'static, VecDeque<String>> {
    static RECENT: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());
    RECENT.lock().expect("no holder panics")
}

/// Standard error, with a copy of each line. The logger writes one at a time.
pub struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut lines = recent();
        if lines.len() == MOST_LINES {
            lines.pop_front();
        }
        lines.push_back(
            String::from_utf8_lossy(&line[..line.len().min(LONGEST_LINE)])
                .trim_end()
                .to_owned(),
        );
        drop(lines);
        io::stderr().write_all(line).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn latest() -> String {
    Vec::from_iter(recent().iter().map(String::as_str)).join("\n")
}
