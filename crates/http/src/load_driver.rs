//! Lets a session work for the load engine.

use std::task::{Context, Poll};
use std::time::Duration;

use testrig_load::{Ending, Start};
use testrig_plan::Load;
use testrig_secrets::Mask;

use crate::{Action, Driver, Record};

pub struct LoadDriver<'a> {
    pub driver: &'a mut testrig_load::Driver,
    /// The load's credentials are sealed, so its words can be shown.
    pub load: &'a Load,
    pub mask: &'a Mask,
}

impl Driver for LoadDriver<'_> {
    #[inline]
    fn admit(&mut self, step: usize) -> impl Future<Output = Option<Start>> {
        self.driver.admit(step)
    }

    #[inline]
    fn record(&mut self, mut record: Record<'_>) {
        let request = record.exchange.to_request();
        self.driver.record(&request, |step| {
            let step = self.load.steps().nth(step).and_then(|(_, step)| step);
            record.failure(step, &self.load.http, self.mask)
        });
    }

    fn pause(&mut self, time: Duration) -> impl Future<Output = bool> {
        self.driver.pause(time)
    }

    fn is_timed(&self) -> bool {
        self.driver.is_timed()
    }

    fn poll_end(&mut self, context: &mut Context<'_>) -> Poll<bool> {
        self.driver.poll_end(context)
    }

    fn skip(&mut self, action: &Action) {
        self.driver.skip(action.number);
    }

    fn begin_transaction(&mut self, number: usize) {
        self.driver.begin_transaction(number);
    }

    fn end_transaction(&mut self, ending: Ending) {
        self.driver.end_transaction(ending);
    }
}
