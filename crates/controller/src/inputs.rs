//! What the controller makes of each input, apart from those of workers.

use std::collections::BTreeMap;

use testrig_protocol::client::{Action, AgentChange, Answer};
use testrig_protocol::record::Closing;
use testrig_protocol::{AgentName, RunId, Time, Verdict, units};

use crate::controller::Controller;
use crate::kinds::load::LoadBody;
use crate::kinds::model::ModelBody;
use crate::kinds::suite::SuiteBody;
use crate::messages::{Effect, Input};
use crate::run::{ActiveRun, Body, Run};
use crate::{kinds, queue};

/// The most runs that may be queued or running. Every snapshot lists them all.
const MOST_RUNS: usize = 1000;

/// The parts of a run that has not been judged, if it is of the kind `B`.
fn unjudged<B: Body>(
    runs: &mut BTreeMap<RunId, ActiveRun>,
    id: RunId,
) -> Option<(&mut B, &mut Run)> {
    runs.get_mut(&id)
        .filter(|run| run.verdict.is_none())?
        .of_kind()
}

impl Controller {
    pub fn handle(&mut self, now: Time, input: Input) {
        self.set_clock(now);
        match input {
            Input::Worker(connection, message) => self.hear(connection, message),
            Input::Notice(connection, notice, given) => self.take_notice(connection, notice, given),
            Input::Closed(connection) => {
                self.withdraw_notice(connection);
                self.disconnect(connection);
            }
            Input::Submit(request_id, id, plan) => {
                let answer = if self.runs.len() < MOST_RUNS {
                    self.runs.insert(id, kinds::submit(id, plan, &mut self.rig));
                    Answer::Submitted(id)
                } else {
                    Answer::Failed(format!("{MOST_RUNS} runs are queued; wait, or stop some"))
                };
                self.rig
                    .journal
                    .once_stored(Effect::Answer(request_id, answer));
            }
            Input::Act(request_id, action) => {
                let answer = self.act(action).map_or_else(Answer::Refused, Answer::Done);
                self.rig
                    .journal
                    .once_stored(Effect::Answer(request_id, answer));
            }
            Input::EndTest(request_id, test, by) => {
                let outcome = match unjudged::<SuiteBody>(&mut self.runs, test.run) {
                    Some((suite, run)) => suite.end_test(run, &test, by, &mut self.rig),
                    None => Err(test.absence()),
                };
                let answer = outcome.map_or_else(Answer::Refused, Answer::Done);
                (self.rig.journal).once_stored(Effect::Answer(request_id, answer));
            }
            Input::Listing(id, content, timed_listing) => {
                if let Some((suite, run)) = unjudged::<SuiteBody>(&mut self.runs, id)
                    && run.is_open()
                {
                    suite.take_listing(run, &content, timed_listing, &mut self.rig);
                }
            }
            Input::ModelReport(request_id, id, report) => {
                if let Some((model, run)) = unjudged::<ModelBody>(&mut self.runs, id) {
                    model.take_model_report(run, *report, &mut self.rig);
                }
                self.rig
                    .journal
                    .once_stored(Effect::Answer(request_id, Answer::Done(String::new())));
            }
            Input::ExecutionFailed(id, why) => {
                if let Some((model, run)) = unjudged::<ModelBody>(&mut self.runs, id) {
                    model.lose_execution(run, why, &mut self.rig);
                }
            }
            Input::LateFailure(id, failure) => match unjudged::<ModelBody>(&mut self.runs, id) {
                Some((model, run)) => model.take_late_failure(run, failure, &mut self.rig),
                None => (self.rig.journal).once_stored(Effect::Amend(id, failure, None)),
            },
            Input::Stored => self.stored(),
            Input::StoreFailed(why) => {
                let text = format!("nothing can be stored, so runs cannot start or end: {why}");
                self.rig.note(true, text);
            }
            Input::Tick => {
                self.drop_silent_workers();
                self.drop_removed_workers();
                self.forget_ephemeral_agents();
                self.mark_next_agents();
                self.runs.values_mut().for_each(|run| run.stale = true);
            }
        }
    }

    fn set_clock(&mut self, now: Time) {
        let stalled = now.since(self.rig.now) > self.rig.term / 2;
        self.rig.now = self.rig.now.max(now);
        // A hub that was itself frozen has heard nothing, which says nothing about its workers.
        if stalled {
            let leases = self.runs.values_mut().flat_map(|run| &mut run.leases);
            leases.for_each(|lease| lease.renew(&self.rig));
            let links = self
                .rig
                .agents
                .values_mut()
                .flat_map(|agent| &mut agent.link);
            links.for_each(|link| link.heard = now);
        }
    }

    fn act(&mut self, action: Action) -> Result<String, String> {
        match action {
            Action::Stop(id) => {
                let run = self.runs.get_mut(&id).filter(|run| run.verdict.is_none());
                let run = run.ok_or_else(|| {
                    format!("run {id} is not queued or running; see `testrig runs list`")
                })?;
                run.close(Closing::Stopped, &mut self.rig);
                run.note(false, "a person stopped it".to_owned(), &mut self.rig);
                Ok(format!("run {id} is stopping"))
            }
            Action::Scale(id, scale) => {
                let run = self.runs.get_mut(&id).filter(|run| run.is_open());
                let run = run.ok_or_else(|| {
                    format!("run {id} is not queued or running; see `testrig runs list`")
                })?;
                let (load, run) = run
                    .of_kind::<LoadBody>()
                    .ok_or(format!("run {id} is not a load"))?;
                load.scale(run, scale, &mut self.rig)
            }
            Action::Promote(id) => queue::promote(&mut self.runs, id, &mut self.rig),
            Action::Agents(names, change) => self.change_agents(names, change),
            Action::Hub(_) | Action::EndTest(_) => Err("that is for the hub to do".to_owned()),
        }
    }

    /// If one of the agents cannot be changed, none is.
    fn change_agents(
        &mut self,
        names: Vec<AgentName>,
        change: AgentChange,
    ) -> Result<String, String> {
        let mut changed = BTreeMap::new();
        for name in names {
            let known = self
                .rig
                .agents
                .get(&name)
                .filter(|agent| !agent.record.removed || change == AgentChange::Admit);
            let mut agent = known.ok_or_else(|| self.no_such_agent(&name))?.clone();
            let outcome = agent.change(change.clone())?;
            changed.insert(name, (agent, outcome));
        }
        let mut outcomes = Vec::new();
        for (name, (agent, outcome)) in changed {
            self.rig.agents.insert(name.clone(), agent);
            self.announce(&name, false, outcome.clone());
            self.rig.journal.changes.agents.insert(name);
            outcomes.push(outcome);
        }
        Ok(outcomes.join("\n"))
    }

    fn no_such_agent(&self, name: &AgentName) -> String {
        if self.strangers.contains_key(name) {
            return format!(
                "{name} has never joined, and waits for the hub's version; upgrade or stop its worker"
            );
        }
        let known = units::list(
            self.rig.listed().map(|agent| agent.record.name.to_string()),
            8,
        );
        match known.is_empty() {
            true => format!("no agent is named {name}; this hub has none yet"),
            false => format!("no agent is named {name}; this hub has {known}"),
        }
    }

    fn stored(&mut self) {
        for id in self.rig.journal.stored() {
            if let Some(verdict) = self.runs.remove(&id).and_then(|run| run.verdict) {
                let warning = !matches!(verdict, Verdict::Passed | Verdict::Stopped);
                self.rig
                    .note_about(Some(id), warning, format!("ended as {verdict}"));
                self.rig.journal.now(Effect::Finished);
            }
        }
    }
}
