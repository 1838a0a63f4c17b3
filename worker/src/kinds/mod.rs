//! What each kind of run does in a job, and the table that chooses among them.

mod load;
mod model;
mod replay;
mod suite;

use testrig_plan::{Plan, Work};

pub use self::load::DryRun;
use crate::job::JobKind;

pub(crate) fn of(plan: &Plan) -> Box<dyn JobKind> {
    match &plan.work {
        Work::Load(_) => Box::new(load::LoadJob::default()),
        Work::Tests(tests) => Box::new(suite::SuiteJob::new(tests)),
        Work::Replay(replay) => Box::new(replay::ReplayJob::new(replay)),
        Work::Model(model) => Box::new(model::ModelJob::new(model)),
    }
}
