//! Numbers a job's reports, and keeps what each of them repeats.

use testrig_protocol::LeaseId;
use testrig_protocol::tally::Seconds;
use testrig_protocol::worker::{JobEnd, News, Progress, Report, Stage, Standing};

use crate::outbox::Outbox;

pub(crate) struct Reporter {
    lease: LeaseId,
    outbox: Outbox,
    sequence: u64,
    pub revision: u32,
    pub progress: Progress,
    pub standing: Standing,
    /// This and the warnings go with the next report.
    pub seconds: Seconds,
    pub warnings: Vec<String>,
}

impl Reporter {
    pub fn new(lease: LeaseId, outbox: Outbox) -> Self {
        Self {
            lease,
            outbox,
            sequence: 0,
            revision: 0,
            progress: Progress::default(),
            standing: Standing::default(),
            seconds: Seconds::default(),
            warnings: Vec::new(),
        }
    }

    /// Reports a stage, unless it is known.
    pub fn enter(&mut self, stage: Stage) {
        if std::mem::replace(&mut self.standing.stage, stage) != stage || self.sequence == 0 {
            self.send(News::default(), None);
        }
    }

    pub fn send(&mut self, mut news: News, end: Option<JobEnd>) {
        self.sequence += 1;
        news.standing = self.standing.clone();
        news.warnings.append(&mut self.warnings);
        self.outbox.push(Report {
            lease: self.lease,
            sequence: self.sequence,
            revision: self.revision,
            end,
            progress: self.progress,
            seconds: std::mem::take(&mut self.seconds),
            news,
        });
    }
}
