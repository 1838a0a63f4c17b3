//! A run of a model. Its execution keeps its progress, in a process beside the hub, and sends that here.

use testrig_plan::Model;
use testrig_protocol::model::{Ending, Failure, ModelProgress, ModelReport, ModelView};
use testrig_protocol::record::{Closing, LeaseState};
use testrig_protocol::view::RunView;
use testrig_protocol::worker::{Report, Task};
use testrig_protocol::{Time, Verdict};

use crate::lease::Lease;
use crate::messages::{Effect, ExecutionOrder};
use crate::rig::Rig;
use crate::run::{Body, Detail, Finding, Run};

#[derive(Debug)]
pub(crate) struct ModelBody {
    /// The view before the execution has said anything.
    blank: ModelView,
    /// The leases of the execution's latest assignment, and whether that halted it.
    assigned: Option<(Vec<u32>, bool)>,
}

fn ending(run: &Run) -> Option<&Ending> {
    run.record.model.as_ref()?.ending.as_ref()
}

impl ModelBody {
    pub fn new(model: &Model) -> Self {
        Self {
            blank: ModelView::of(model),
            assigned: None,
        }
    }

    pub fn take_model_report(&self, run: &mut Run, report: ModelReport, rig: &mut Rig) {
        if !self.is_busy(run) {
            return;
        }
        for (is_warning, text) in report.events {
            match is_warning {
                true => run.warn(&text, rig),
                false => run.note(false, text, rig),
            }
        }
        (run.record.model, run.stale) = (Some(report.progress.into()), true);
        run.store(rig);
        let segments = report.segments.into_iter().map(|one| (run.record.id, one));
        rig.journal.changes.batch.segments.extend(segments);
    }

    /// The failure counts under any lease, unless one is known already.
    pub fn take_late_failure(&self, run: &mut Run, failure: Box<Failure>, rig: &mut Rig) {
        if run.record.late_failure.is_none() {
            run.note(true, format!("heard late: {}", failure.headline()), rig);
            (run.record.late_failure, run.stale) = (Some(failure), true);
        }
    }

    /// The execution's latest progress becomes its last.
    pub fn lose_execution(&self, run: &mut Run, why: String, rig: &mut Rig) {
        let blank = || ModelProgress {
            view: self.blank.clone(),
            ..ModelProgress::default()
        };
        let mut progress = run.record.model.as_deref().map_or_else(blank, Clone::clone);
        progress.ending = Some(Ending::GivenUp(why));
        self.take_model_report(
            run,
            ModelReport {
                progress,
                ..ModelReport::default()
            },
            rig,
        );
    }
}

impl Body for ModelBody {
    fn take_report(&mut self, run: &mut Run, report: Report, rig: &mut Rig) {
        let status = &mut run.leases[report.lease.number as usize].record.status;
        if let Some(failure) = status.late_failure.take() {
            self.take_late_failure(run, failure, rig);
        }
    }

    /// Has each agent that is ready start its executors.
    fn work(&mut self, run: &mut Run, rig: &mut Rig) {
        if self.is_busy(run) {
            let ready = run
                .leases
                .iter_mut()
                .filter(|one| one.record.state == LeaseState::Ready);
            ready.for_each(|lease| _ = lease.revise(rig));
        }
    }

    fn task(&self, _: &Run, lease: &Lease, _: Time) -> Task {
        Task::Walk(lease.record.instance)
    }

    fn describe(&self, run: &Run, view: &mut RunView, detail: Detail, _: Time) {
        let mut model = match &run.record.model {
            None => self.blank.clone(),
            Some(progress) if detail == Detail::Snapshot => progress.view.in_brief(),
            Some(progress) => progress.view.clone(),
        };
        model.failure = (model.failure).or_else(|| run.record.late_failure.as_deref().cloned());
        // An execution that was cut off could not say that it had ended.
        if detail == Detail::Result {
            model.settle();
        }
        view.model = Some(model);
    }

    fn findings(&self, run: &Run, view: &RunView) -> Vec<Finding> {
        Vec::from_iter(view.model.iter().filter_map(|model| match &model.failure {
            Some(failure) => Some((Verdict::Failed, failure.headline())),
            None => (model.progress < 1.0 && run.is_complete()).then(|| {
                (
                    Verdict::Incomplete,
                    "it ended before its goal was met".to_owned(),
                )
            }),
        }))
    }

    fn reason_to_close(&self, run: &Run, now: Time) -> Option<Closing> {
        // An execution that has a failure of its own may still be shrinking it.
        let is_unaware = run.record.late_failure.is_some()
            && (run.record.model.as_ref()).is_none_or(|progress| progress.view.failure.is_none());
        match ending(run) {
            _ if !run.is_open() => None,
            Some(Ending::GivenUp(why)) => Some(Closing::GivenUp(why.clone())),
            Some(_) => Some(Closing::Complete),
            None if is_unaware => Some(Closing::Complete),
            None => run.timed_out(run.elapsed(now)),
        }
    }

    fn is_busy(&self, run: &Run) -> bool {
        run.record.started.is_some() && ending(run).is_none()
    }

    /// Tells the execution of any change in its leases, and of the run's end.
    fn review(&mut self, run: &mut Run, rig: &mut Rig) {
        let leases = Vec::from_iter(run.live().map(|lease| lease.record.id.number));
        let now = (leases, !run.is_open());
        if self.is_busy(run) && self.assigned.replace(now.clone()).as_ref() != Some(&now) {
            let (leases, is_halted) = now;
            let (plan, progress) = (run.plan.clone(), run.record.model.clone());
            let assignment = ExecutionOrder {
                run: run.record.id,
                plan,
                progress,
                leases,
                is_halted,
            };
            rig.journal.once_stored(Effect::Execute(assignment));
        }
    }

    fn troubles(&self, Lease { record, .. }: &Lease) -> Vec<String> {
        let is_lost = record.state == LeaseState::Lost;
        Vec::from_iter(
            is_lost.then(|| format!("agent {} was lost, with its executors", record.agent)),
        )
    }
}
