//! Comes by a suite's binaries, lists its tests, and runs those that are ordered.

use std::sync::Arc;
use std::time::{Duration, Instant};

use testrig_files::{Content, Parcel};
use testrig_os::guard::Fault;
use testrig_plan::Tests;
use testrig_protocol::files::Shelf;
use testrig_protocol::suite::Build;
use testrig_protocol::worker::Stage;
use testrig_suite::{Built, Engine, Place, Suite};
use tokio::task::spawn_blocking;
use tokio::time::sleep_until;

use super::Job;

/// Between two reports, unless a slot is waiting for work. Quick tests share one.
const REPORT_GAP: Duration = Duration::from_millis(50);

impl Job {
    pub(super) async fn list_tests(
        &mut self,
        tests: &Tests,
        place: Place,
    ) -> Result<Arc<Suite>, Fault> {
        let built = match testrig_suite::needs_binaries(tests) {
            true => self.come_by_binaries(tests, &place).await?,
            false => Built::default(),
        };
        self.reporter.enter(Stage::Listing);
        let suite = Suite::list(
            tests,
            self.plan.timeouts.test.get(),
            place,
            self.seat,
            built,
        )
        .await?;
        let mut parcel = Parcel::default();
        let listing = parcel.add_json(&suite.listed)?;
        self.upload(Shelf::Results, parcel).await?;
        self.reporter.warnings.extend(suite.notes.iter().cloned());
        self.reporter.standing.rules = suite.rules.clone();
        self.reporter.standing.listing = Some(listing);
        self.reporter.enter(Stage::Ready);
        Ok(Arc::new(suite))
    }

    async fn come_by_binaries(&mut self, tests: &Tests, place: &Place) -> Result<Built, Fault> {
        self.reporter.enter(Stage::Building);
        let build = self
            .directions
            .wait_for(|direction| direction.build != Build::Await);
        let build = build.await?.build.clone();
        if let Build::Use(content) = build {
            return self.fetch_binaries(&content, (tests, place)).await;
        }
        let mut built = testrig_suite::build(tests, place).await?;
        if build == Build::Share {
            let packing = spawn_blocking(move || {
                let mut parcel = Parcel::default();
                built.pack(&mut parcel)?;
                let content = parcel.add_json(&built)?;
                // Its own copy is used where it is.
                built.files = None;
                std::io::Result::Ok((built, parcel, content))
            });
            let (own, parcel, content) = packing.await??;
            self.upload(Shelf::Inputs, parcel).await?;
            (built, self.reporter.standing.built) = (own, Some(content));
        }
        Ok(built)
    }

    async fn fetch_binaries(
        &mut self,
        content: &Content,
        (tests, place): (&Tests, &Place),
    ) -> Result<Built, Fault> {
        let built: Built = serde_json::from_slice(&self.fetch(content).await?)?;
        let Some(manifest) = built.files.clone() else {
            return Ok(built);
        };
        let unpack = async { Ok(self.unpack(&manifest, &place.products()).await?) };
        built.adopt((tests, place), unpack).await
    }

    pub(super) async fn run_tests(&mut self, suite: &Arc<Suite>) -> Result<(), Fault> {
        let mut engine = Engine::start(suite);
        let (mut orders, mut due, mut quiet_until) = (0, false, Instant::now());
        loop {
            let (direction, now) = (self.directions.borrow_and_update().clone(), Instant::now());
            engine.set_leased(now < direction.leased_until);
            if direction.give_up_at.is_some() || direction.gathered.is_some() {
                engine.finish(direction.give_up_at.is_some_and(|at| now >= at));
            }
            // The hub takes a report under a revision as word that the order is in force.
            if std::mem::replace(&mut orders, direction.orders) != orders {
                engine.obey(direction.revision, &direction.strands, direction.halted);
                (self.reporter.revision, due) = (direction.revision, true);
            }
            if std::mem::take(&mut due) {
                self.reporter.standing.halt = engine.halt();
                self.reporter.send(engine.collect(), None);
                quiet_until = now + REPORT_GAP;
            }
            let deadlines = direction
                .give_up_at
                .into_iter()
                .chain([direction.leased_until]);
            let deadline = deadlines.filter(|&at| at > now).min();
            let (urgent, any) = (engine.news(true), engine.news(false));
            tokio::select! {
                Ok(()) = self.directions.changed() => {}
                () = sleep_until(deadline.unwrap_or(now).into()), if deadline.is_some() => {}
                () = urgent => due = true,
                () = async { sleep_until(quiet_until.into()).await; any.await } => due = true,
                () = engine.stopped() => break,
            }
        }
        self.reporter.standing.halt = engine.halt();
        self.reporter.send(engine.collect(), None);
        while engine.has_results() {
            self.reporter.send(engine.collect(), None);
        }
        match self.working.clone().filter(|_| suite.rules.concludes) {
            Some(place) => self.end_session(suite, &place).await,
            None => Ok(()),
        }
    }
}
