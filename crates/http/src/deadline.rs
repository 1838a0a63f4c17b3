//! Timeouts that cost no timer insertion per request.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Instant;

use tokio::task::unconstrained;
use tokio::time::{Sleep, sleep_until};

/// One timer for a series of deadlines, each later than the one before, within one task.
///
/// The timer stays set to an old deadline until that passes, and only then moves on to the current
/// one. So it is touched once per timeout, however many requests fit into that.
#[derive(Debug, Default)]
pub(crate) struct Deadline {
    timer: Option<Pin<Box<Sleep>>>,
}

impl Deadline {
    /// Polls until there is an outcome, or `deadline` has passed.
    #[inline]
    pub fn bound<T>(
        &mut self,
        deadline: Instant,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> impl Future<Output = Option<T>> {
        poll_fn(move |context| match poll(context) {
            Poll::Pending if self.has_passed(deadline, context) => Poll::Ready(None),
            progress => progress.map(Some),
        })
    }

    /// If `deadline` has not passed, the task will be woken no later than when it does.
    #[inline]
    fn has_passed(&mut self, deadline: Instant, context: &mut Context<'_>) -> bool {
        match &self.timer {
            Some(timer) if !timer.is_elapsed() => false,
            _ => self.set(deadline, context),
        }
    }

    #[cold]
    fn set(&mut self, deadline: Instant, context: &mut Context<'_>) -> bool {
        if Instant::now() >= deadline {
            return true;
        }
        let timer = self.timer.insert(Box::pin(sleep_until(deadline.into())));
        // This is the timer's only poll. It must leave the waker, even if the task is out of budget.
        pin!(unconstrained(timer)).poll(context).is_ready()
    }
}
