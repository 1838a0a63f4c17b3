//! The list of runs, and which of them is selected or open.

use testrig_protocol::RunId;
use testrig_protocol::view::{Kind, RunState, RunSummary};

use super::{App, Focus, Tab, has_words};
use crate::{Exit, Tie};

impl App {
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
