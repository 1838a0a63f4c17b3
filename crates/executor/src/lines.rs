//! A command that reads a step from each line of its input, and writes a line to answer it.
//!
//! Each walk has a process of its own, so that nothing is left over from the one before.

use serde_json::Value;
use testrig_os::guard::{Mode, Program};
use testrig_protocol::model::{ABORT, Answer, LAUNCH, Status, Step};

use crate::Fault;
use crate::child::{Child, LONGEST_LINE, Log};

const ADVICE: &str = r#"answer each step with one line such as {"status": "pass"}, with any "data" as an object, and log to standard error"#;

pub(crate) struct Lines {
    program: Program,
    log: Log,
    /// With what it has written that is not yet a whole line.
    child: Option<(Child, Vec<u8>)>,
    /// In this walk.
    has_failed: bool,
}

fn parse(line: &str) -> Option<Answer> {
    let value: Value = line.trim_start_matches('\u{feff}').parse().ok()?;
    let text = |key| match &value[key] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let data = match &value["data"] {
        Value::Null => Default::default(),
        data => data.as_object()?.clone(),
    };
    Some(Answer {
        status: text("status").parse().ok()?,
        result: text("result"),
        cause: text("cause"),
        data,
        output: String::new(),
    })
}

impl Lines {
    pub fn new(program: Program, log: Log) -> Self {
        Self {
            program,
            log,
            child: None,
            has_failed: false,
        }
    }

    pub async fn perform(&mut self, step: &Step) -> Result<Answer, Fault> {
        if step.is(LAUNCH) {
            let last = self.ask(&Step::control(&step.model, ABORT)).await;
            self.finish().await;
            // After a failure, an application may well be unable to close.
            if let Ok(answer) = last
                && answer.status == Status::Fail
                && !self.has_failed
            {
                return Ok(Answer {
                    result: format!("{ABORT} failed after the walk before: {}", answer.result),
                    ..answer
                });
            }
            self.has_failed = false;
            self.child = Some((
                Child::start(&self.program, Mode::Answering, self.log.clone())?,
                Vec::new(),
            ));
        }
        let answer = self.ask(step).await?;
        self.has_failed |= answer.status == Status::Fail;
        Ok(answer)
    }

    async fn ask(&mut self, step: &Step) -> Result<Answer, Fault> {
        let Some((child, written)) = &mut self.child else {
            return step
                .is(ABORT)
                .then(Answer::default)
                .ok_or(Fault::new("it was given a step before its first"));
        };
        // A line too many would be taken for the answer to this step.
        if !written.trim_ascii().is_empty() {
            return Err(child.fault(format!(
                "its command wrote more than its answer: {}; {ADVICE}",
                child.quote(written)
            )));
        }
        // One that has exited says so in its next event.
        let _ = child
            .process
            .say((serde_json::to_string(step)? + "\n").as_bytes())
            .await;
        if step.is(ABORT) {
            child.process.hush();
        }
        let line = loop {
            let start = written.len() - written.trim_ascii_start().len();
            if let Some(length) = written[start..].iter().position(|&byte| byte == b'\n') {
                break Vec::from_iter(written.drain(..=start + length));
            }
            match child.next().await {
                Ok(_) if written.len() > LONGEST_LINE => {
                    return Err(child.fault("its command wrote a line of over 1 MiB".to_owned()));
                }
                Ok(bytes) => written.extend(bytes),
                Err(_) if start < written.len() => written.push(b'\n'),
                Err(exit) => return child.answer_of(&exit, step),
            }
        };

        let mut answer = parse(&String::from_utf8_lossy(line.trim_ascii())).ok_or_else(|| {
            child.fault(format!(
                "its command answered `{}`; {ADVICE}",
                child.quote(&line)
            ))
        })?;
        answer.output = Some(child.take_log())
            .filter(|_| answer.status == Status::Fail)
            .unwrap_or_default();
        Ok(answer)
    }

    pub async fn finish(&mut self) {
        if let Some((child, _)) = self.child.take() {
            child.finish().await;
        }
    }
}
