//! Steers a load's engine as ordered, and reports what it measures.

use std::time::{Duration, Instant};

use testrig_load::{Collected, Engine, Inputs};
use testrig_os::guard::Fault;
use testrig_plan::Load;
use testrig_protocol::worker::{News, Stage};
use tokio::time::sleep_until;

use super::Job;

impl Job {
    /// Its last measurements are left for the report that comes next.
    pub(super) async fn make_load(&mut self) -> Result<(), Fault> {
        let plan = self.sealed.clone();
        let load = plan
            .work
            .load()
            .expect("only a load or a replay makes load");
        let mut inputs = Inputs {
            secrets: self.secrets.clone(),
            attachments: std::mem::take(&mut self.attachments),
            agent: self.tools.name.to_string(),
            seat: self.seat,
            program: self.working.as_ref().map(|place| place.base.clone()),
            sources: Vec::new(),
            replayer: self.replayer.clone(),
        };
        let Some(switching) = self.addresses.clone() else {
            return self.drive(load, inputs).await;
        };
        let tools = self.tools.clone();
        let (_turn, mut lender) = (tools.addresses.lock().await, tools.lender()?);
        inputs.sources = switching.range.addresses().collect();
        let outcome = match lender
            .lend(&switching.interface, &inputs.sources, switching.mask)
            .await
        {
            Ok(()) => self.drive(load, inputs).await,
            Err(error) => Err(error.into()),
        };
        if let Err(error) = lender.take_back().await {
            self.warn(format!(
                "could not remove its source addresses, which expire by themselves: {error}"
            ));
        }
        outcome
    }

    async fn drive(&mut self, load: &Load, inputs: Inputs) -> Result<(), Fault> {
        let mut engine = Engine::prepare(&self.sealed, load, inputs, self.tools.threads).await?;
        let (mut direction, mut first) = (self.directions.borrow_and_update().clone(), true);
        let reporter = &mut self.reporter;
        reporter.standing.stage = Stage::Ready;
        loop {
            let Collected {
                progress,
                seconds,
                samples,
                finished,
            } = engine.collect().await?;
            reporter.findings = self
                .replayer
                .as_ref()
                .map(|replayer| replayer.collect())
                .unwrap_or_default();
            // A paused job has no news, so a long break does not fill the outbox.
            let same = (direction.revision, progress.using)
                == (reporter.revision, reporter.progress.using);
            // A search waits to hear that a trial is over, when there may be nothing else to say.
            let is_awaited = load.finds_capacity && Instant::now() < direction.leased_until;
            let news = std::mem::take(&mut first)
                || !same
                || !seconds.is_empty()
                || reporter.findings != Default::default()
                || progress.wants_more
                || is_awaited;
            let next_second = Duration::from_secs(progress.at.as_secs() + 1);
            (reporter.revision, reporter.progress) = (direction.revision, progress);
            (reporter.seconds, reporter.samples) = (seconds, samples);
            if finished || direction.origin.is_none() && direction.give_up_at.is_some() {
                return Ok(());
            }
            if news {
                reporter.send(News::default(), None);
            }
            let due = direction.origin.map(|origin| origin + next_second);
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
                    engine.steer(&steering);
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
