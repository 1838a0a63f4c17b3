//! Reports that the hub has not yet stored.

use std::collections::VecDeque;
use std::sync::Arc;

use testrig_protocol::LeaseId;
use testrig_protocol::worker::Report;
use tokio::sync::watch;

/// With this many reports waiting, the lease is not renewed and the work pauses.
const FULL: usize = 600;

#[derive(Clone, Debug, Default)]
pub(crate) struct Outbox {
    queue: watch::Sender<Queue>,
    /// The queue takes reports only from the handles of its own generation.
    generation: u32,
}

#[derive(Debug, Default)]
struct Queue {
    /// The reports that have been sent on the present connection.
    sent: VecDeque<Arc<Report>>,
    unsent: VecDeque<Arc<Report>>,
    generation: u32,
}

impl Queue {
    fn len(&self) -> usize {
        self.sent.len() + self.unsent.len()
    }
}

impl Outbox {
    pub fn for_a_job(&self) -> Self {
        Self {
            queue: self.queue.clone(),
            generation: self.queue.borrow().generation,
        }
    }

    pub fn push(&self, report: Report) {
        self.queue.send_modify(|queue| {
            queue
                .unsent
                .extend((queue.generation == self.generation).then(|| report.into()));
        });
    }

    /// Drops the reports of the present jobs, those that are still to come too.
    pub fn disown(&self) {
        let generation = self.queue.borrow().generation + 1;
        self.queue.send_replace(Queue {
            generation,
            ..Queue::default()
        });
    }

    /// Waits for a report to send. It is safe to cancel.
    pub async fn next(&self) -> Arc<Report> {
        self.wait_for(|queue| !queue.unsent.is_empty()).await;
        let report = self.queue.borrow().unsent[0].clone();
        self.queue
            .send_modify(|queue| queue.sent.extend(queue.unsent.pop_front()));
        report
    }

    /// After a broken connection, everything is to be sent again.
    pub fn rewind(&self) {
        self.queue.send_modify(|queue| {
            queue.sent.append(&mut queue.unsent);
            std::mem::swap(&mut queue.sent, &mut queue.unsent);
        });
    }

    pub fn acknowledge(&self, lease: LeaseId, sequence: u64) {
        let waits = |report: &Arc<Report>| report.lease != lease || report.sequence > sequence;
        self.queue.send_modify(|queue| queue.sent.retain(waits));
    }

    /// Drops the reports, for when no hub will read them.
    pub fn clear(&self) {
        self.queue
            .send_modify(|queue| (queue.sent, queue.unsent) = Default::default());
    }

    pub fn is_empty(&self) -> bool {
        self.queue.borrow().len() == 0
    }

    pub fn is_full(&self) -> bool {
        self.queue.borrow().len() >= FULL
    }

    pub async fn emptied(&self) {
        self.wait_for(|queue| queue.len() == 0).await;
    }

    async fn wait_for(&self, condition: impl FnMut(&Queue) -> bool) {
        let _ = self.queue.subscribe().wait_for(condition).await;
    }
}
