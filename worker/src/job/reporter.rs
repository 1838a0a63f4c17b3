//! Numbers a job's reports, and keeps what each of them repeats.

use std::path::PathBuf;

use testrig_protocol::LeaseId;
use testrig_protocol::console::Console;
use testrig_protocol::measures::{Readings, Sample};
use testrig_protocol::replay::Findings;
use testrig_protocol::worker::{JobEnd, JobStatus, JobUpdate, OnceResult, Progress, Report, Stage};
use testrig_secrets::Mask;

use crate::outbox::Outbox;

pub(crate) struct Reporter {
    lease: LeaseId,
    outbox: Outbox,
    pub mask: Mask,
    sequence: u64,
    pub revision: u32,
    pub progress: Progress,
    pub status: JobStatus,
    /// The folder of the job's artifacts. The hub is to know whether any would be lost with this worker.
    pub logs: Option<PathBuf>,
    /// The seconds, samples, lines, warnings and findings go with the next report.
    pub seconds: Readings,
    pub samples: Vec<Sample>,
    pub console: Console,
    pub once: Option<OnceResult>,
    pub warnings: Vec<String>,
    pub findings: Findings,
    pub has_failed_tests: bool,
}

impl Reporter {
    pub fn new(lease: LeaseId, outbox: Outbox, mask: Mask) -> Self {
        Self {
            lease,
            outbox,
            mask,
            sequence: 0,
            revision: 0,
            progress: Progress::default(),
            status: JobStatus::default(),
            logs: None,
            seconds: Readings::new(),
            samples: Vec::new(),
            console: Console::default(),
            once: None,
            warnings: Vec::new(),
            findings: Findings::default(),
            has_failed_tests: false,
        }
    }

    /// Reports a stage, unless it is known.
    pub fn enter(&mut self, stage: Stage) {
        if std::mem::replace(&mut self.status.stage, stage) != stage || self.sequence == 0 {
            self.send(JobUpdate::default(), None);
        }
    }

    pub fn send(&mut self, mut update: JobUpdate, mut end: Option<JobEnd>) {
        self.sequence += 1;
        if let Some(logs) = self.logs.as_ref().filter(|_| !self.status.has_artifacts) {
            self.status.has_artifacts = logs.read_dir().is_ok_and(|mut all| all.next().is_some());
        }
        update.status = self.status.clone();
        update.warnings.append(&mut self.warnings);
        update.findings = std::mem::take(&mut self.findings);
        update.console = std::mem::take(&mut self.console);
        let mut texts = vec![&mut update.status.output];
        texts.extend(&mut update.status.halt);
        texts.extend(&mut update.status.unsent);
        texts.extend(&mut update.warnings);
        texts.extend(update.findings.texts_mut());
        for attempt in update.attempts.iter_mut().chain(&mut update.late) {
            self.has_failed_tests |= attempt.cases.iter().any(|case| case.outcome.is_failure());
            texts.extend(&mut attempt.reproduce);
            texts.extend(
                attempt
                    .cases
                    .iter_mut()
                    .flat_map(|case| [&mut case.message, &mut case.output]),
            );
        }
        if let Some(JobEnd::Failed(why)) = &mut end {
            texts.push(why);
        }
        texts.into_iter().for_each(|text| self.mask.apply(text));
        self.outbox.push(Report {
            lease: self.lease,
            sequence: self.sequence,
            revision: self.revision,
            end,
            progress: self.progress.clone(),
            samples: std::mem::take(&mut self.samples),
            once: self.once.take(),
            seconds: std::mem::take(&mut self.seconds),
            update,
        });
    }
}
