//! A command that reads a step from each line of its input, and writes a line to answer it.
//!
//! Each walk has a process of its own, so that nothing is left over from the one before. One that
//! crashes, hangs or writes anything but its answer fails its step, and is ended.

use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Map, Value};
use testrig_files::text::without_bom;
use testrig_os::guard::{Mode, Program};
use testrig_protocol::model::{ABORT, LAUNCH, Status, Step, StepResult};

use crate::Fault;
use crate::child::{Child, LONGEST_LINE, Log, answer_without_a_process};
use crate::timer::Timer;

const ADVICE: &str = r#"answer each step with one line such as {"status": "pass"}, with each key once and any "data" as an object, and log to standard error"#;

pub struct Lines {
    program: Program,
    log: Log,
    /// There is no process between walks, or once it has broken.
    process: Option<WalkProcess>,
    /// Whether a step has failed in this walk.
    has_failed: bool,
}

/// The process of one walk.
struct WalkProcess {
    child: Child,
    /// What the process has written that has not been taken for an answer.
    written: Vec<u8>,
}

/// Why a process is of no more use.
enum Ended {
    Step(StepResult),
    Unstarted(Fault),
}

/// An answer as it is written. One of these keys that comes twice is an error.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    status: Value,
    result: Value,
    cause: Value,
    data: Option<Map<String, Value>>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

fn parse(line: &str) -> Option<StepResult> {
    let written: Written = serde_json::from_str(without_bom(line)).ok()?;
    if (written.others.keys()).any(|key| key.trim().eq_ignore_ascii_case("status")) {
        return None;
    }
    let text = |value| match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    };
    Some(StepResult {
        status: text(written.status).parse().ok()?,
        result: text(written.result),
        cause: text(written.cause),
        data: written.data.unwrap_or_default(),
        output: String::new(),
    })
}

impl Lines {
    pub(crate) fn new(program: Program, log: Log) -> Self {
        Self {
            program,
            log,
            process: None,
            has_failed: false,
        }
    }

    pub(crate) async fn perform(
        &mut self,
        step: &Step,
        timer: &mut Timer,
    ) -> Result<StepResult, Fault> {
        if step.is(LAUNCH) {
            let last = self.ask(&Step::control(&step.model, ABORT), timer).await?;
            // After a failure, an application may well be unable to close.
            let has_failed = std::mem::take(&mut self.has_failed);
            if last.status == Status::Fail && (!has_failed || timer.has_run_out()) {
                return Ok(StepResult {
                    result: format!("{ABORT} failed after the walk before: {}", last.result),
                    ..last
                });
            }
            self.process = Some(WalkProcess {
                child: Child::start(&self.program, Mode::Answering, self.log.clone())?,
                written: Vec::new(),
            });
        }
        let answer = self.ask(step, timer).await?;
        self.has_failed |= answer.status == Status::Fail;
        Ok(answer)
    }

    /// Ends the process when the execution has ended without a last step.
    pub(crate) async fn finish(self) {
        if let Some(process) = self.process {
            process.finish().await;
        }
    }

    async fn ask(&mut self, step: &Step, timer: &mut Timer) -> Result<StepResult, Fault> {
        let Some(mut process) = self.process.take() else {
            return Ok(answer_without_a_process(step));
        };
        match timer.run(process.ask(step)).await {
            Err(silence) => Ok(process.child.failure(silence.result)),
            Ok(Err(Ended::Step(answer))) => Ok(answer),
            Ok(Err(Ended::Unstarted(fault))) => Err(fault),
            Ok(Ok(answer)) if step.is(ABORT) => {
                let later = process.finish().await;
                Ok(later
                    .filter(|_| answer.status == Status::Pass)
                    .unwrap_or(answer))
            }
            Ok(Ok(answer)) => {
                self.process = Some(process);
                Ok(answer)
            }
        }
    }
}

impl WalkProcess {
    /// A line too many would be taken for the answer to the next step.
    fn surplus(&mut self) -> Option<StepResult> {
        (!self.written.trim_ascii().is_empty()).then(|| {
            let quote = self.child.quote(&self.written);
            (self.child).failure(format!(
                "its command wrote more than its answer: {quote}; {ADVICE}"
            ))
        })
    }

    async fn ask(&mut self, step: &Step) -> Result<StepResult, Ended> {
        if let Some(Ok(bytes)) = self.child.next().now_or_never() {
            self.written.extend(bytes);
        }
        if let Some(failure) = self.surplus() {
            return Err(Ended::Step(failure));
        }
        let line = serde_json::to_string(step).expect("a step is plain data") + "\n";
        // A process that has exited says so in its next event.
        let _ = self.child.process.say(line.as_bytes()).await;
        if step.is(ABORT) {
            self.child.process.close_input();
        }
        let line = self.read_line(step).await?;
        let Some(mut answer) = parse(&String::from_utf8_lossy(line.trim_ascii())) else {
            let quote = self.child.quote(&line);
            let why = format!("its command answered `{quote}`; {ADVICE}");
            return Err(Ended::Step(self.child.failure(why)));
        };
        if answer.status == Status::Pass
            && let Some(failure) = self.surplus()
        {
            return Err(Ended::Step(failure));
        }
        self.child.add_log_to(&mut answer);
        Ok(answer)
    }

    async fn read_line(&mut self, step: &Step) -> Result<Vec<u8>, Ended> {
        let Self { child, written } = self;
        loop {
            let start = written.len() - written.trim_ascii_start().len();
            if let Some(length) = written[start..].iter().position(|&byte| byte == b'\n') {
                return Ok(written.drain(..=start + length).collect());
            }
            match child.next().await {
                Ok(_) if written.len() > LONGEST_LINE => {
                    let why = "its command wrote a line of over 1 MiB".to_owned();
                    return Err(Ended::Step(child.failure(why)));
                }
                Ok(bytes) => written.extend(bytes),
                Err(_) if start < written.len() => written.push(b'\n'),
                Err(exit) => {
                    return Err(child
                        .answer_of(&exit, step)
                        .map_or_else(Ended::Unstarted, Ended::Step));
                }
            }
        }
    }

    /// Ends the process, and returns what it does wrong after its last answer.
    async fn finish(mut self) -> Option<StepResult> {
        let crash = self.child.finish(&mut self.written).await;
        crash.or_else(|| self.surplus())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_with_two_statuses_is_no_answer() {
        for line in [
            r#"{"status": "fail", "status": "pass"}"#,
            r#"{"status": "pass", "result": "", "status": "fail"}"#,
            r#"{"status": "fail", "st\u0061tus": "pass"}"#,
            r#"{"status": null, "status": "pass"}"#,
            r#"{"Status": "fail", "status": "pass"}"#,
            r#"{"status": ["pass", "fail"]}"#,
            r#"{"status": "pass"} {"status": "fail"}"#,
            r#"["pass"]"#,
        ] {
            assert!(parse(line).is_none(), "{line}");
        }
        let line = r#"{"status": true, "result": 7, "data": {"status": "fail"}, "took": 1}"#;
        let answer = parse(line).unwrap();
        assert_eq!((answer.status, &*answer.result), (Status::Pass, "7"));
        assert_eq!(answer.data["status"], "fail");
    }
}
