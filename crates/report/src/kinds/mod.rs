//! What each kind of run adds to the reports, and the table that chooses among them.

mod load;
mod model;
mod replay;
pub(crate) mod suite;

use testrig_protocol::view::{Kind, RunView, WorkView};

pub(crate) use self::load::timeline_csv;
pub use self::model::model_list;
pub use self::replay::bundle;
pub use self::suite::{Coverage, quarantine_entries, test_histories};
use crate::kind::KindReport;

pub(crate) fn of(run: &RunView) -> Option<&dyn KindReport> {
    Some(match run.work()? {
        WorkView::Load(view) => view,
        WorkView::Tests(view) => view,
        WorkView::Replay(view) => view,
        WorkView::Model(view) => view,
    })
}

/// The files in the folder of `--out` that only this kind writes.
pub(crate) fn own_files(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Tests => &[suite::LCOV],
        Kind::Model => &[model::GRAPH, model::WALKS],
        Kind::Load | Kind::Replay => &[],
    }
}
