//! What the person does to agents and runs: whom it is for, and whether their token allows it.

use testrig_protocol::client::Action;
use testrig_protocol::token::Pass;
use testrig_protocol::view::{Kind, RunState, RunSummary};
use testrig_protocol::{AgentName, RunId, units};

use crate::app::{App, Focus, Tab, has_words};
use crate::chores::Chore;
use crate::form::{Form, Purpose};
use crate::questions::Question;
use crate::{Exit, Tie};

impl App {
    /// The person's pass, while a key could act on the rig.
    pub fn acting(&self) -> Option<&Pass> {
        let is_open = self.state.lost.is_none() && matches!(self.focus, Focus::Tab | Focus::Detail);
        self.state.pass.as_ref().filter(|_| is_open)
    }

    /// Whether the keys are for marked agents. One that the filter hides is never acted on.
    pub fn has_marks(&self) -> bool {
        self.focus != Focus::Detail
            && !self.marked.is_empty()
            && self.rows().iter().any(|row| row.is_marked)
    }

    /// Those or else the selected one, by name, if the person may change them all.
    pub fn targets(&self) -> Vec<AgentName> {
        let mut chosen = match self.has_marks() {
            true => Vec::from_iter(
                self.rows()
                    .into_iter()
                    .filter(|row| row.is_marked)
                    .map(|row| row.agent),
            ),
            false => Vec::from_iter(self.selected().map(|row| row.agent)),
        };
        chosen.sort_by_key(|agent| &agent.name);
        let is_allowed = self
            .state
            .pass
            .as_ref()
            .is_some_and(|pass| chosen.iter().all(|agent| pass.manages(&agent.attributes)));
        chosen
            .iter()
            .filter(|_| is_allowed)
            .map(|agent| agent.name.clone())
            .collect()
    }

    pub fn targets_in_words(&self) -> String {
        units::list(self.targets().iter().map(ToString::to_string), 3)
    }

    /// Marks them all or, if they all are, none.
    pub fn mark(&mut self, names: Vec<AgentName>) {
        match names.iter().all(|name| self.marked.contains(name)) {
            true => names.iter().for_each(|name| _ = self.marked.remove(name)),
            false => self.marked.extend(names),
        }
    }

    pub fn request(&mut self, action: Action) -> Option<Exit> {
        self.chores.push(Chore::Act(action));
        self.told = Some(Ok("asking the hub".to_owned()));
        None
    }

    pub fn confirm(&mut self, question: String, note: &str, action: Action) -> Option<Exit> {
        self.pending = Some((vec![question, note.to_owned()], action));
        self.ask(Question::Act)
    }

    pub fn show(&mut self, title: String, text: String) {
        (self.text, self.beneath) = (
            (title, text),
            std::mem::replace(&mut self.focus, Focus::Text),
        );
        self.scroll.set(0);
    }

    pub fn form(&self) -> Option<&Form> {
        self.form.as_ref().filter(|_| self.focus == Focus::Form)
    }

    pub fn open_form(&mut self, purpose: Purpose) -> Option<Exit> {
        let (mut agents, targets) = (
            self.state.snapshot.iter().flat_map(|rig| &rig.agents),
            self.targets(),
        );
        let only = agents.find(|agent| targets == [agent.name.clone()]);
        self.form = Some(Form::new(purpose, &self.targets_in_words(), only));
        self.focus = Focus::Form;
        None
    }

    pub fn apply_form(&mut self) -> Option<Exit> {
        let form = self.form.as_mut()?;
        let chore = form.check()?;
        if let Chore::Execute(doing, _) = &chore {
            self.last_execution = [0, 1].map(|at| form.fields[at].editor.text().to_owned());
            (self.executing, self.opened) = (Some(doing.clone()), None);
        }
        let is_brief = !matches!(chore, Chore::Execute(..));
        self.chores.push(chore);
        (self.focus, self.told) = (
            Focus::Tab,
            is_brief.then(|| Ok("asking the hub".to_owned())),
        );
        None
    }

    /// Whether Execute and Attach can be used.
    pub fn may_execute(&self) -> bool {
        self.tie == Tie::None
            && self.executing.is_none()
            && self.state.lost.is_none()
            && self.state.pass.as_ref().is_some_and(Pass::may_submit)
    }

    /// Those of the Runs tab: what is running, the queue in its order, and then the history.
    pub fn run_rows(&self) -> Vec<&RunSummary> {
        let filter = self.filter.to_lowercase();
        let words = |run: &RunSummary| {
            format!(
                "{} {} {} {} {} {}",
                run.origin.in_brief(),
                run.id,
                run.name,
                run.kind,
                run.owner,
                run.verdict
                    .map_or(run.state.to_string(), |verdict| verdict.to_string())
            )
        };
        let mut rows = Vec::from_iter(
            self.state
                .history
                .iter()
                .filter(|run| filter.is_empty() || has_words(&words(run), &filter)),
        );
        rows.sort_by_key(|run| (run.state == RunState::Finished, run.place));
        rows
    }

    /// It stays the same run as others come and go.
    pub fn selected_run(&self) -> Option<&RunSummary> {
        let rows = self.run_rows();
        rows.iter()
            .find(|run| Some(run.id) == self.chosen_run)
            .or(rows.first())
            .copied()
    }

    pub fn open_run(&mut self, id: RunId, kind: Kind) -> Option<Exit> {
        if self.tie != Tie::None && self.state.runs.iter().all(|run| run.id != id) {
            self.told = Some(Err(
                "this dashboard is that of one run; `testrig tui` opens any".to_owned(),
            ));
            return None;
        }
        self.opened = Some(id).filter(|_| self.tie == Tie::None);
        self.filter.clear();
        self.tab = match kind {
            Kind::Load => Tab::Load,
            Kind::Tests => Tab::Tests,
            Kind::Replay => Tab::Replay,
            Kind::Model => Tab::Model,
        };
        None
    }

    /// The running run after the main one, going round.
    pub fn next_run(&self) -> Option<(RunId, Kind)> {
        let is_on_runs = self.focus == Focus::Tab
            && self.tie == Tie::None
            && matches!(
                self.tab,
                Tab::Overview | Tab::Load | Tab::Tests | Tab::Replay | Tab::Model
            );
        let main = self
            .opened
            .or(self.state.runs.first().map(|run| run.id))
            .filter(|_| is_on_runs)?;
        let others = self
            .state
            .snapshot
            .as_ref()?
            .runs
            .iter()
            .filter(|run| run.state == RunState::Running && run.id != main);
        others
            .min_by_key(|run| (run.id < main, run.id))
            .map(|run| (run.id, run.kind))
    }
}
