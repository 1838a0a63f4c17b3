//! Following a run without a dashboard.

use std::collections::BTreeSet;
use std::time::Duration;

use testrig_client::{Command, Feed, Update};
use testrig_os::process::{Interruption, Signals};
use testrig_protocol::RunId;
use testrig_protocol::client::Action;
use testrig_protocol::suite::{EnvironmentView, TestNumber, TestRecord};
use testrig_protocol::view::{Event, RunState, RunView, Snapshot};
use testrig_tui::WatchMode;
use tokio::time::Instant;

use crate::failure::Outcome;
use crate::load_script::ConsolePrinter;
use crate::outage::{Outage, PATIENCE};
use crate::output::tell;

const PROGRESS_GAP: Duration = Duration::from_secs(2);
const PATIENCE_WHEN_STOPPING: Duration = Duration::from_secs(5);
/// Failures beyond so many show only in the counts, until the end.
const MOST_ANNOUNCED: usize = 50;

/// Follows a run with lines on standard error.
pub struct Plain {
    id: RunId,
    mode: WatchMode,
    /// A dashboard has shown the run so far.
    pub quiet: bool,
    stopping: bool,
    outage: Outage,
    next_line: Instant,
    last_event: Option<Event>,
    environments: Vec<EnvironmentView>,
    announced: BTreeSet<TestNumber>,
    console: ConsolePrinter,
}

impl Plain {
    pub fn new(id: RunId, mode: WatchMode) -> Self {
        Self {
            id,
            mode,
            quiet: false,
            stopping: false,
            outage: Outage::default(),
            next_line: Instant::now() + PROGRESS_GAP,
            last_event: None,
            environments: Vec::new(),
            announced: BTreeSet::new(),
            console: ConsolePrinter::default(),
        }
    }

    pub fn stop(&mut self, feed: &Feed) {
        if !std::mem::replace(&mut self.stopping, true) {
            let id = self.id;
            tell(format!(
                "stopping run {id}; Ctrl-C leaves without its result"
            ));
        }
        feed.send(Command::Act(Action::Stop(self.id)));
    }

    /// Returns the result, unless the person would not wait for it.
    pub async fn follow(
        &mut self,
        feed: &mut Feed,
        signals: &mut Signals,
    ) -> Outcome<Option<RunView>> {
        loop {
            let update = tokio::select! {
                update = feed.next() => update,
                signal = signals.next() => {
                    let again = self.stopping && signal == Interruption::Stop;
                    if again || self.mode == WatchMode::Attached && !self.stopping {
                        return Ok(None);
                    }
                    self.stop(feed);
                    continue;
                }
            };
            match self.bear(update)? {
                Some(Update::State(snapshot, runs)) => match runs.into_iter().next() {
                    Some(run) if run.state == RunState::Finished => {
                        if !self.quiet {
                            self.console.print(&run);
                        }
                        return Ok(Some(run));
                    }
                    Some(run) if !self.quiet => self.show(&snapshot, &run),
                    _ => {}
                },
                Some(Update::Tests(tests)) if !self.quiet => self.announce(&tests),
                Some(Update::Connected(_)) if self.stopping => self.stop(feed),
                _ => {}
            }
        }
    }

    fn bear(&mut self, update: Update) -> Outcome<Option<Update>> {
        let patience = if self.stopping {
            PATIENCE_WHEN_STOPPING
        } else {
            PATIENCE
        };
        let id = self.id;
        let advice = format!("run {id} may go on when it is back: see `testrig runs show {id}`");
        let is_away = matches!(&update, Update::Lost(error) if error.may_pass());
        match self.outage.bear(update, patience) {
            Err(failure) if is_away => Err(failure.and(advice)),
            outcome => outcome,
        }
    }

    fn announce(&mut self, tests: &[TestRecord]) {
        for test in tests.iter().filter(|one| one.settled && one.has_failed()) {
            if self.announced.len() < MOST_ANNOUNCED && self.announced.insert(test.number) {
                let results = test.results(&self.environments).into_iter();
                let failures = results.filter(|result| result.outcome.is_failure());
                for result in failures.take(MOST_ANNOUNCED) {
                    tell(testrig_protocol::units::printable(&result.headline()));
                }
            }
        }
    }

    fn show(&mut self, snapshot: &Snapshot, run: &RunView) {
        let environments = run.suite.as_ref().map(|suite| suite.environments.clone());
        self.environments = environments.unwrap_or_default();
        let concerns_it = |event: &&Event| match event.run {
            Some(id) => id == self.id,
            None => event.warning && event.at >= run.submitted_at,
        };
        let events = snapshot.events.iter().filter(concerns_it);
        let unseen = events
            .rev()
            .take_while(|&e| Some(e) != self.last_event.as_ref());
        for event in unseen.collect::<Vec<_>>().into_iter().rev() {
            tell(event.to_string());
            self.last_event = Some(event.clone());
        }
        self.console.print(run);
        if Instant::now() >= self.next_line {
            // A wait can be long, and has little news.
            self.next_line =
                Instant::now() + PROGRESS_GAP * if run.waiting.is_some() { 5 } else { 1 };
            tell(testrig_report::progress(run));
        }
    }
}
