//! Builds or fetches a suite's binaries, lists its tests, and runs those that are ordered.

mod conclusion;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use testrig_files::{Content, Parcel};
use testrig_os::guard::Fault;
use testrig_plan::Tests;
use testrig_protocol::files::BlobKind;
use testrig_protocol::suite::Build;
use testrig_protocol::worker::Stage;
use testrig_suite::{Built, Engine, Place, Suite};
use tokio::task::spawn_blocking;
use tokio::time::sleep_until;

use crate::job::{Job, JobKind};

/// The time between two reports, unless a slot is waiting for work. Quick tests share a report.
const REPORT_GAP: Duration = Duration::from_millis(50);

pub(super) struct SuiteJob {
    tests: Tests,
    suite: Option<Arc<Suite>>,
    lcov: Option<String>,
}

impl SuiteJob {
    pub fn new(tests: &Tests) -> Self {
        Self {
            tests: tests.clone(),
            suite: None,
            lcov: None,
        }
    }
}

#[async_trait]
impl JobKind for SuiteJob {
    async fn prepare(&mut self, job: &mut Job, place: Place) -> Result<(), Fault> {
        self.suite = Some(list_tests(job, &self.tests, place).await?);
        Ok(())
    }

    async fn work(&mut self, job: &mut Job) -> Result<(), Fault> {
        run_tests(job, self.suite.as_ref().expect("`prepare` has listed it")).await
    }

    async fn before_cleanup(&mut self, job: &mut Job) {
        if let Some(suite) = self.suite.take() {
            match suite.coverage().await {
                Ok(lcov) => self.lcov = lcov,
                Err(fault) => job.warn_of_fault("has no coverage", fault),
            }
        }
    }

    async fn upload_results(&mut self, job: &mut Job) {
        if let Some(lcov) = self.lcov.take() {
            let pack = move |parcel: &mut Parcel| Ok(Some(parcel.add_bytes(lcov.as_bytes())));
            job.reporter.status.uploads.coverage = job.send_file("its coverage", pack).await;
        }
    }

    fn has_unsent_results(&self, job: &Job) -> bool {
        self.tests.coverage && job.reporter.status.uploads.coverage.is_none()
    }
}

async fn list_tests(job: &mut Job, tests: &Tests, place: Place) -> Result<Arc<Suite>, Fault> {
    let built = match testrig_suite::needs_binaries(tests) {
        true => get_binaries(job, tests, &place).await?,
        false => Built::default(),
    };
    job.reporter.enter(Stage::Listing);
    let suite = Suite::list(
        tests,
        job.plan.timeouts.test.get(),
        place,
        job.position,
        built,
    )
    .await?;
    let (listing, suite) = spawn_blocking(move || (suite.listing(), suite)).await?;
    let mut parcel = Parcel::default();
    let listing = parcel.add_json(&listing)?;
    job.upload(BlobKind::Results, parcel).await?;
    job.reporter.warnings.extend(suite.notes.iter().cloned());
    job.reporter.status.rules = suite.rules.clone();
    job.reporter.status.listing = Some(listing);
    job.reporter.enter(Stage::Ready);
    Ok(Arc::new(suite))
}

async fn get_binaries(job: &mut Job, tests: &Tests, place: &Place) -> Result<Built, Fault> {
    job.reporter.enter(Stage::Building);
    let build = job.orders.wait_for(|orders| orders.build != Build::Await);
    let build = build.await?.build.clone();
    if let Build::Use(content) = build {
        return fetch_binaries(job, &content, (tests, place)).await;
    }
    let mut built = testrig_suite::build(tests, place).await?;
    if build == Build::Share {
        let packing = spawn_blocking(move || {
            let mut parcel = Parcel::default();
            built.pack(&mut parcel)?;
            let content = parcel.add_json(&built)?;
            // This agent uses its own binaries where they are.
            built.files = None;
            std::io::Result::Ok((built, parcel, content))
        });
        let (own, parcel, content) = packing.await??;
        job.upload(BlobKind::Inputs, parcel).await?;
        (built, job.reporter.status.built) = (own, Some(content));
    }
    Ok(built)
}

async fn fetch_binaries(
    job: &mut Job,
    content: &Content,
    (tests, place): (&Tests, &Place),
) -> Result<Built, Fault> {
    let built: Built = serde_json::from_slice(&job.fetch(content).await?)?;
    let Some(manifest) = built.files.clone() else {
        return Ok(built);
    };
    let unpack = async { Ok(job.unpack(&manifest, &place.products()).await?) };
    built.adopt((tests, place), unpack).await
}

async fn run_tests(job: &mut Job, suite: &Arc<Suite>) -> Result<(), Fault> {
    let mut engine = Engine::start(suite);
    let reader = (job.lease.run, engine.output_reader());
    *job.resources.test_output.lock().await = Some(reader);
    let (mut received, mut due, mut quiet_until) = (0, false, Instant::now());
    loop {
        let (orders, now) = (job.orders.borrow_and_update().clone(), Instant::now());
        engine.set_leased(now < orders.leased_until);
        if orders.give_up_at.is_some() || orders.gathered.is_some() {
            engine.finish(orders.give_up_at.is_some_and(|at| now >= at));
        }
        // The hub takes a report under a revision as word that the order is in force.
        if std::mem::replace(&mut received, orders.received) != received {
            engine.end_tests(&orders.to_end);
            engine.obey(orders.revision, &orders.sequences, orders.halted);
            (job.reporter.revision, due) = (orders.revision, true);
        }
        if std::mem::take(&mut due) {
            job.reporter.status.halt = engine.halt();
            job.reporter.send(engine.collect(), None);
            quiet_until = now + REPORT_GAP;
        }
        let deadlines = orders.give_up_at.into_iter().chain([orders.leased_until]);
        let deadline = deadlines.filter(|&at| at > now).min();
        let (urgent, any) = (engine.has_update(true), engine.has_update(false));
        tokio::select! {
            Ok(()) = job.orders.changed() => {}
            () = sleep_until(deadline.unwrap_or(now).into()), if deadline.is_some() => {}
            () = urgent => due = true,
            () = async { sleep_until(quiet_until.into()).await; any.await } => due = true,
            () = engine.stopped() => break,
        }
    }
    job.reporter.status.halt = engine.halt();
    job.reporter.send(engine.collect(), None);
    *job.resources.test_output.lock().await = None;
    while engine.has_results() {
        job.reporter.send(engine.collect(), None);
    }
    match job.working.clone().filter(|_| suite.rules.concludes) {
        Some(place) => conclusion::end_session(job, suite, &place).await,
        None => Ok(()),
    }
}
