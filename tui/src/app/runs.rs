//! Which run is on show.

use testrig_protocol::RunId;
use testrig_protocol::view::{Kind, RunState};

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
        self.filter.clear();
        self.tab = TABS.iter().find(|tab| tab.run == ShownRun::Of(kind))?;
        None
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
