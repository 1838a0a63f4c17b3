//! What is selected in the run on show: a sample, a test or a cause.

use testrig_client::Command;
use testrig_protocol::RunId;
use testrig_protocol::client::{Action, Scale};
use testrig_protocol::measures::Sample;
use testrig_protocol::replay::Finding;
use testrig_protocol::view::LoadView;

use super::{App, Focus, Tab, has_words};
use crate::state::TestRow;

impl App {
    pub(super) fn samples(&self) -> &[Sample] {
        self.state.load().map_or(&[], |(_, load)| &load.samples)
    }

    pub fn selected_sample(&self) -> Option<(usize, &Sample)> {
        Some((
            self.selected_sample,
            self.samples().get(self.selected_sample)?,
        ))
    }

    /// The run that `+` and `-` would scale now.
    pub fn scalable(&self) -> Option<(RunId, &LoadView)> {
        let (run, load) = self.state.load()?;
        let on_show =
            self.tab == Tab::Load || self.tab == Tab::Overview && self.state.runs[0].id == run.id;
        let allowed =
            self.acting().is_some_and(|pass| pass.controls(&run.owner)) && self.focus == Focus::Tab;
        let is_open = run.verdict.is_none() && !run.ending && load.capacity.is_none();
        (on_show && allowed && is_open).then_some((run.id, load))
    }

    pub fn send_scale(&mut self, scale: Scale) {
        let action = self.scalable().map(|(run, _)| Action::Scale(run, scale));
        self.commands.extend(action.map(Command::Act));
    }

    /// Those of the Tests tab. There, the filter is for tests.
    pub fn test_rows(&self) -> Vec<TestRow<'_>> {
        let filter = if self.tab == Tab::Tests {
            self.filter.to_lowercase()
        } else {
            String::new()
        };
        let wanted =
            |row: &TestRow<'_>| filter.is_empty() || has_words(&row.worst().headline(), &filter);
        self.state.test_rows().filter(wanted).collect()
    }

    pub fn test_position(&self, rows: &[TestRow<'_>]) -> Option<usize> {
        let id = self.selected_test.as_ref()?;
        rows.iter().position(|row| row.worst().id == *id)
    }

    pub fn selected_test(&self) -> Option<TestRow<'_>> {
        let rows = self.test_rows();
        Some(rows[self.test_position(&rows)?])
    }

    pub fn causes(&self) -> &[Finding] {
        self.state
            .replay()
            .map_or(&[], |(_, replay)| &replay.causes)
    }

    /// Until a person chooses one, it is the first.
    pub fn selected_cause(&self) -> Option<(usize, &Finding)> {
        let chosen = self
            .causes()
            .iter()
            .position(|one| Some(&one.cause) == self.selected_cause.as_ref());
        self.causes().iter().enumerate().nth(chosen.unwrap_or(0))
    }

    /// Whether the replay on show has mismatches to accept: the selected cause, or else any.
    pub fn may_accept(&self, all: bool) -> bool {
        let is_over = self
            .state
            .replay()
            .is_some_and(|(run, _)| run.verdict.is_some());
        let is_fit = |one: &Finding| {
            one.reason.is_mismatch()
                && (all || one.cause != testrig_protocol::replay::Findings::OTHER)
        };
        let has_any = match all {
            true => self.causes().iter().any(is_fit),
            false => self.selected_cause().is_some_and(|(_, one)| is_fit(one)),
        };
        self.tab == Tab::Replay
            && matches!(self.focus, Focus::Tab | Focus::Output)
            && is_over
            && has_any
    }
}
