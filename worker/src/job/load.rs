//! Steers a load's engine as ordered, and reports what it measures.

use std::time::Duration;

use testrig_load::{Collected, Engine, Error};
use testrig_plan::Load;
use testrig_protocol::worker::{News, Stage};
use tokio::time::sleep_until;

use super::Job;

impl Job {
    /// Its last measurements are left for the report that comes next.
    pub(super) async fn make_load(&mut self, load: &Load) -> Result<(), Error> {
        let mut engine = Engine::prepare(&self.plan, load, self.tools.threads).await?;
        let (mut direction, mut first) = (self.directions.borrow_and_update().clone(), true);
        let reporter = &mut self.reporter;
        reporter.standing.stage = Stage::Ready;
        loop {
            let Collected {
                progress,
                seconds,
                finished,
            } = engine.collect().await?;
            // A paused job has no news, so a long break does not fill the outbox.
            let same = (direction.revision, progress.using)
                == (reporter.revision, reporter.progress.using);
            let news =
                std::mem::take(&mut first) || !same || !seconds.0.is_empty() || progress.wants_more;
            (reporter.revision, reporter.progress, reporter.seconds) =
                (direction.revision, progress, seconds);
            if finished || direction.origin.is_none() && direction.give_up_at.is_some() {
                return Ok(());
            }
            if news {
                reporter.send(News::default(), None);
            }
            let due = direction
                .origin
                .map(|origin| origin + Duration::from_secs(progress.at.as_secs() + 1));
            loop {
                tokio::select! {
                    () = engine.attention() => break,
                    () = sleep_until(due.unwrap_or(direction.changed).into()), if due.is_some() => break,
                    changed = self.directions.changed() => if changed.is_err() {
                        return Ok(());
                    },
                }
                let before =
                    std::mem::replace(&mut direction, self.directions.borrow_and_update().clone());
                if let Some(steering) = direction.steering() {
                    engine.steer(steering);
                }
                if (direction.revision, direction.give_up_at)
                    != (before.revision, before.give_up_at)
                {
                    break;
                }
            }
        }
    }
}
