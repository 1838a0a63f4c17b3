//! The kinds of run. Each has a folder, and a line in [`restore`].

pub(crate) mod load;
pub(crate) mod model;
mod replay;
pub(crate) mod suite;

use std::sync::Arc;
use std::time::Duration;

use testrig_plan::{Plan, Work};
use testrig_protocol::RunId;
use testrig_protocol::record::{Closing, LeaseState, SavedRun};
use testrig_protocol::view::RunView;

use self::load::LoadBody;
use self::model::ModelBody;
use self::replay::ReplayBody;
use self::suite::SuiteBody;
use crate::rig::Rig;
use crate::run::{ActiveRun, Body, Run};

pub(crate) fn restore(mut saved: SavedRun, rig: &mut Rig) -> ActiveRun {
    let body: Box<dyn Body> = match &saved.plan.clone().work {
        Work::Load(load) => Box::new(LoadBody::restore(load, &mut saved)),
        Work::Replay(replay) => Box::new(ReplayBody::restore(replay, &mut saved)),
        Work::Tests(tests) => Box::new(SuiteBody::restore(tests, &mut saved)),
        Work::Model(model) => Box::new(ModelBody::new(model)),
    };
    ActiveRun {
        run: Run::restore(saved, rig),
        body,
    }
}

pub(crate) fn submit(id: RunId, plan: Arc<Plan>, rig: &mut Rig) -> ActiveRun {
    rig.journal.changes.batch.plans.insert(id, plan.clone());
    let mut run = restore(SavedRun::new(id, plan.clone(), rig.now), rig);
    run.note(false, format!("{} was submitted", plan.name), rig);
    plan.warnings
        .iter()
        .for_each(|warning| run.warn(warning, rig));
    run
}

/// The result of a run whose workers will not be heard again, for this reason.
pub fn abandon(saved: SavedRun, why: &str) -> RunView {
    let reported = saved.leases.iter().map(|lease| lease.progress.at).max();
    let end = saved.record.started.unwrap_or(saved.record.submitted) + reported.unwrap_or_default();
    let rig = &mut Rig::new(end, Duration::ZERO, Vec::new());
    let mut run = restore(saved, rig);
    run.close(Closing::GivenUp(why.to_owned()), rig);
    for lease in run.leases.iter_mut().filter(|lease| lease.is_live()) {
        lease.end(LeaseState::Lost, rig);
    }
    run.result(rig)
}
