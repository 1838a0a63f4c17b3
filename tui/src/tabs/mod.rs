//! The tabs, and the table of them. Nothing else outside a tab's module names that tab.

mod agents;
mod console;
mod load;
mod model;
mod overview;
mod replay;
mod runs;
mod suite;

use testrig_protocol::view::{RunView, WorkView};

use crate::tab::{KindView, Tab};

/// The tabs in the order of their digits. The dashboard opens on the first.
pub(crate) static TABS: &[&Tab] = &[
    &overview::TAB,
    &agents::TAB,
    &load::TAB,
    &suite::TAB,
    &replay::TAB,
    &model::TAB,
    &runs::TAB,
    &console::TAB,
];

/// The tab that shows any agent.
pub(crate) static AGENTS: &Tab = &agents::TAB;

pub(crate) fn kind_of(run: &RunView) -> Option<&dyn KindView> {
    Some(match run.work()? {
        WorkView::Load(view) => view,
        WorkView::Tests(view) => view,
        WorkView::Replay(view) => view,
        WorkView::Model(view) => view,
    })
}

/// The digit that opens a tab.
pub(crate) fn number(tab: &Tab) -> usize {
    1 + TABS.iter().take_while(|one| **one != tab).count()
}
