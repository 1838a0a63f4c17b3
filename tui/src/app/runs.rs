//! Which run is on show.

use testrig_protocol::RunId;
use testrig_protocol::client::Action;
use testrig_protocol::view::{Kind, RunState, RunView};

use super::{App, Focus};
use crate::tab::ShownRun;
use crate::tabs::TABS;
use crate::{Exit, WatchMode};

impl App {
    pub fn open_run(&mut self, id: RunId, kind: Kind) -> Option<Exit> {
        if self.mode != WatchMode::Rig && self.state.runs.iter().all(|run| run.id != id) {
            self.notice = Some(Err(
                "this dashboard is that of one run; `testrig tui` opens any".to_owned(),
            ));
            return None;
        }
        self.opened = Some(id).filter(|_| self.mode == WatchMode::Rig);
        self.switch_to(TABS.iter().find(|tab| tab.run == ShownRun::Of(kind))?)
    }

    /// The run that the open tab shows.
    pub fn shown_run(&self) -> Option<&RunView> {
        self.state.runs.iter().find(|run| match self.tab.run {
            ShownRun::None => false,
            ShownRun::Main => true,
            ShownRun::Of(kind) => run.kind == kind,
        })
    }

    pub fn ask_to_stop(&mut self, id: RunId, owner: &str, name: &str) -> Option<Exit> {
        self.confirm(
            format!("Stop run {id} of {owner}, {name:.30}?"),
            "Its results so far are kept.",
            Action::Stop(id),
        )
    }

    /// The running run after the main one, going round.
    pub fn next_run(&self) -> Option<(RunId, Kind)> {
        let is_on_runs = self.focus == Focus::Tab
            && self.mode == WatchMode::Rig
            && self.tab.run != ShownRun::None;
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
