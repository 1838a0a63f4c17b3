//! The Runs tab: the list of runs, and which of them is selected.

mod keys;
mod panels;
mod preview;

use testrig_protocol::RunId;
use testrig_protocol::view::{RunState, RunSummary};

use crate::app::{App, has_words, moved};
use crate::tab::{KeyAction, Tab};

pub(super) static TAB: Tab = Tab {
    name: "Runs",
    state: || Box::new(RunsTab::default()),
    draw: panels::draw,
    has_filter: true,
    needs_history: true,
    keys: keys::KEYS,
    enter: KeyAction::open(|app| app.open_run(app.selected_run()?.id, app.selected_run()?.kind)),
    copies: |app| {
        Vec::from_iter(
            app.selected_run()
                .map(|run| ("the run's id", run.id.to_string())),
        )
    },
    items: |app| app.run_rows().len(),
    move_selection: |app, by| {
        let (rows, selected) = (app.run_rows(), app.tab_state::<RunsTab>().selected);
        let index = rows.iter().position(|run| Some(run.id) == selected);
        app.tab_state_mut::<RunsTab>().selected =
            index.map(|index| rows[moved(index, by, rows.len())].id);
    },
    fix_selection: |app| {
        if *app.tab == TAB {
            app.tab_state_mut::<RunsTab>().selected = app.selected_run().map(|run| run.id);
            preview::refresh(app);
        }
    },
    ..Tab::DEFAULT
};

#[derive(Default)]
struct RunsTab {
    selected: Option<RunId>,
    /// The run that others are compared with.
    marked: Option<RunId>,
    preview: preview::Preview,
}

impl App {
    /// What is running, the queue in its order, and then the history.
    fn run_rows(&self) -> Vec<&RunSummary> {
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

    /// The runs of one plan, the newest first.
    fn namesakes<'a>(&'a self, run: &'a RunSummary) -> impl Iterator<Item = &'a RunSummary> {
        let all = self.state.history.iter();
        all.filter(|one| (&one.name, one.kind) == (&run.name, run.kind))
    }

    /// The selection stays on its run as others come and go.
    fn selected_run(&self) -> Option<&RunSummary> {
        let rows = self.run_rows();
        rows.iter()
            .find(|run| Some(run.id) == self.tab_state::<RunsTab>().selected)
            .or(rows.first())
            .copied()
    }
}
