//! Numbers a job's reports, and keeps what each of them repeats.

use std::path::PathBuf;

use testrig_protocol::LeaseId;
use testrig_protocol::measures::{Readings, Sample};
use testrig_protocol::replay::Findings;
use testrig_protocol::worker::{JobEnd, News, OnceResult, Progress, Report, Stage, Standing};
use testrig_secrets::Mask;

use crate::outbox::Outbox;

pub(crate) struct Reporter {
    lease: LeaseId,
    outbox: Outbox,
    pub mask: Mask,
    sequence: u64,
    pub revision: u32,
    pub progress: Progress,
    pub standing: Standing,
    /// The folder of its artifacts. The hub is to know whether any would be lost with this worker.
    pub logs: Option<PathBuf>,
    /// The seconds, samples, warnings and findings go with the next report.
    pub seconds: Readings,
    pub samples: Vec<Sample>,
    pub once: Option<OnceResult>,
    pub warnings: Vec<String>,
    pub findings: Findings,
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
            standing: Standing::default(),
            logs: None,
            seconds: Readings::new(),
            samples: Vec::new(),
            once: None,
            warnings: Vec::new(),
            findings: Findings::default(),
        }
    }

    /// Reports a stage, unless it is known.
    pub fn enter(&mut self, stage: Stage) {
        if std::mem::replace(&mut self.standing.stage, stage) != stage || self.sequence == 0 {
            self.send(News::default(), None);
        }
    }

    pub fn send(&mut self, mut news: News, mut end: Option<JobEnd>) {
        self.sequence += 1;
        if let Some(logs) = self.logs.as_ref().filter(|_| !self.standing.has_artifacts) {
            self.standing.has_artifacts = logs.read_dir().is_ok_and(|mut all| all.next().is_some());
        }
        news.standing = self.standing.clone();
        news.warnings.append(&mut self.warnings);
        news.findings = std::mem::take(&mut self.findings);
        let mut texts = vec![&mut news.standing.output];
        texts.extend(&mut news.standing.halt);
        texts.extend(&mut news.standing.unsent);
        texts.extend(&mut news.warnings);
        texts.extend(news.findings.texts_mut());
        for attempt in news.attempts.iter_mut().chain(&mut news.late) {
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
            news,
        });
    }
}
