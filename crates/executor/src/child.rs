//! An executor's command while it runs, and what it logs.

use std::time::Duration;

use testrig_os::guard::{Event, Excerpt, Exit, Mode, Process, Program};
use testrig_protocol::units;

use crate::Fault;

/// How long a command has to exit after its last step.
const LAST_WORDS: Duration = Duration::from_secs(5);
const LONGEST_LOG: usize = 8 << 10;

pub(crate) struct Child {
    pub process: Process,
    /// Since the step in hand began.
    logged: Excerpt,
    log: fn(&str),
}

impl Child {
    pub fn start(program: &Program, mode: Mode, log: fn(&str)) -> Result<Self, Fault> {
        Ok(Self {
            process: program.start(mode)?,
            logged: Excerpt::new(LONGEST_LOG),
            log,
        })
    }

    fn hear(&mut self, bytes: &[u8]) {
        (self.log)(&String::from_utf8_lossy(bytes));
        self.logged.push(bytes);
    }

    /// What it writes beside its log, or how it ended. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Vec<u8>, Exit> {
        loop {
            match self.process.next().await {
                Event::Output(bytes) => self.hear(&bytes),
                Event::Aside(bytes) => return Ok(bytes),
                Event::Exit(exit) => return Err(exit),
            }
        }
    }

    /// What it has logged since this was last asked.
    pub fn take_log(&mut self) -> String {
        // Two reads empty a pipe.
        for _ in 0..2 {
            self.process
                .unread_output()
                .iter()
                .for_each(|bytes| self.hear(bytes));
        }
        std::mem::replace(&mut self.logged, Excerpt::new(LONGEST_LOG)).to_string()
    }

    pub fn fault(&mut self, why: String) -> Fault {
        Fault {
            why,
            output: self.take_log(),
        }
    }

    pub fn fault_of(&mut self, exit: &Exit) -> Fault {
        let mut fault = self.fault(format!("its command {exit}"));
        let last = units::printable_lines(&fault.output)
            .into_iter()
            .rfind(|line| !line.trim().is_empty());
        fault.why.extend(last.map(|line| format!(": {line:.200}")));
        fault
    }

    pub async fn finish(mut self) {
        self.process.hush();
        let _ =
            tokio::time::timeout(LAST_WORDS, async { while self.next().await.is_ok() {} }).await;
    }
}
