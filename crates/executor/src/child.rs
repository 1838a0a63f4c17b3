//! An executor's command while it runs, and what it logs.

use std::time::Duration;

use testrig_os::guard::{Event, Excerpt, Exit, Mode, Process, Program};
use testrig_protocol::model::{ABORT, Status, Step, StepResult};
use testrig_protocol::units;
use testrig_secrets::Mask;

use crate::Fault;

/// How long a command has to exit after its last step.
const LAST_WORDS: Duration = Duration::from_secs(5);
const LONGEST_LOG: usize = 8 << 10;
pub(crate) const LONGEST_LINE: usize = 1 << 20;

/// Where a command's log goes. Secrets are masked before any text is cut, or a part of one would stay.
#[derive(Clone)]
pub(crate) struct Log {
    pub tell: fn(&str),
    pub mask: Mask,
}

pub(crate) struct Child {
    pub process: Process,
    /// What was logged since the step in hand began.
    logged: Excerpt,
    log: Log,
    /// The start of a line.
    pending: Vec<u8>,
}

pub(crate) fn answer_without_a_process(step: &Step) -> StepResult {
    match step.is(ABORT) {
        true => StepResult::default(),
        false => StepResult::failure("its command is not running"),
    }
}

impl Child {
    pub fn start(program: &Program, mode: Mode, log: Log) -> Result<Self, Fault> {
        Ok(Self {
            process: program.start(mode)?,
            logged: Excerpt::new(LONGEST_LOG),
            log,
            pending: Vec::new(),
        })
    }

    fn hear(&mut self, bytes: &[u8]) {
        self.pending.extend(bytes);
        let length = self.pending.len();
        match self.pending.iter().rposition(|&byte| byte == b'\n') {
            _ if length > LONGEST_LINE => self.pass_on(length),
            last => self.pass_on(last.map_or(0, |end| end + 1)),
        }
    }

    fn pass_on(&mut self, length: usize) {
        let mut text =
            String::from_utf8_lossy(self.pending.drain(..length).as_slice()).into_owned();
        self.log.mask.apply(&mut text);
        (self.log.tell)(&text);
        self.logged.push(text.as_bytes());
    }

    /// The start of something that it has written.
    pub fn quote(&self, bytes: &[u8]) -> String {
        self.log
            .mask
            .excerpt(&String::from_utf8_lossy(bytes.trim_ascii()), 100)
    }

    /// What the process writes beside its log, or how it ended. This is safe to cancel.
    pub async fn next(&mut self) -> Result<Vec<u8>, Exit> {
        loop {
            match self.process.next().await {
                Event::Output(bytes) => self.hear(&bytes),
                Event::Aside(bytes) => return Ok(bytes),
                Event::Exit(exit) => return Err(exit),
            }
        }
    }

    /// What the process has logged since this was last asked.
    fn take_log(&mut self) -> String {
        // Two reads empty a pipe.
        for _ in 0..2 {
            if let Some(bytes) = self.process.unread_output() {
                self.hear(&bytes);
            }
        }
        self.pass_on(self.pending.len());
        std::mem::replace(&mut self.logged, Excerpt::new(LONGEST_LOG)).to_string()
    }

    /// Only a failure keeps what was logged during its step.
    pub fn add_log_to(&mut self, answer: &mut StepResult) {
        answer.output = self.take_log();
        if answer.status != Status::Fail {
            answer.output.clear();
        }
    }

    /// The failure of a step, with what the process has logged.
    pub fn failure(&mut self, result: String) -> StepResult {
        StepResult {
            output: self.take_log(),
            ..StepResult::failure(result)
        }
    }

    fn crash(&mut self, exit: &Exit) -> StepResult {
        let mut answer = self.failure(format!("its command {exit}"));
        let lines = units::printable_lines(&answer.output);
        if let Some(last) = lines.iter().rfind(|line| !line.trim().is_empty()) {
            answer.result += &format!(": {last:.200}");
        }
        answer
    }

    /// Exiting is a way to answer the last step, and fails any other.
    pub fn answer_of(&mut self, exit: &Exit, step: &Step) -> Result<StepResult, Fault> {
        match exit {
            Exit::Code(0) if step.is(ABORT) => Ok(StepResult::default()),
            Exit::Unstarted(_) => Err(Fault::new(format!("its command {exit}"))),
            _ => Ok(self.crash(exit)),
        }
    }

    /// Gives the process a moment to exit after its last answer. Returns the failure, if that is a crash.
    /// What it writes beside its log is added to `written`.
    pub async fn finish(&mut self, written: &mut Vec<u8>) -> Option<StepResult> {
        self.process.close_input();
        let exit = async {
            loop {
                match self.next().await {
                    Ok(_) if written.len() > LONGEST_LINE => {}
                    Ok(bytes) => written.extend(bytes),
                    Err(exit) => break exit,
                }
            }
        };
        let exit = tokio::time::timeout(LAST_WORDS, exit).await.ok()?;
        (exit != Exit::Code(0)).then(|| self.crash(&exit))
    }
}
