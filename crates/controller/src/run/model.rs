//! A run of a model. Its execution keeps the books, in a process beside the hub, and sends them here.

use testrig_protocol::model::{Books, Bulletin, Ending, Failure, ModelView};
use testrig_protocol::record::{Closing, LeaseState};

use super::Run;
use crate::rig::Rig;
use crate::{Assignment, Effect};

impl Run {
    fn ending(&self) -> Option<&Ending> {
        self.record.model.as_ref()?.ending.as_ref()
    }

    /// Whether its books may still change.
    pub fn is_executing(&self) -> bool {
        self.plan.work.model().is_some() && self.record.started.is_some() && self.ending().is_none()
    }

    pub fn take_bulletin(
        &mut self,
        Bulletin {
            books,
            stretches,
            events,
        }: Bulletin,
        rig: &mut Rig,
    ) {
        let id = self.record.id;
        for (is_warning, text) in events {
            match is_warning {
                true => self.warn(&text, rig),
                false => self.note(false, text, rig),
            }
        }
        (self.record.model, self.stale) = (Some(books.into()), true);
        let changes = &mut rig.journal.changes;
        changes.runs.insert(id);
        changes
            .batch
            .stretches
            .extend(stretches.into_iter().map(|stretch| (id, stretch)));
    }

    /// It counts under any lease, unless a failure is known already.
    pub fn take_late_failure(&mut self, failure: Box<Failure>, rig: &mut Rig) {
        if self.plan.work.model().is_some() && self.record.late_failure.is_none() {
            self.note(true, format!("heard late: {}", failure.headline()), rig);
            (self.record.late_failure, self.stale) = (Some(failure), true);
        }
    }

    /// Its execution's view, or a part of that, with any failure that the execution has missed.
    pub fn with_late_failure(&self, mut view: ModelView) -> ModelView {
        view.failure = (view.failure).or_else(|| self.record.late_failure.as_deref().cloned());
        view
    }

    /// Its latest books become its last.
    pub fn lose_execution(&mut self, why: String, rig: &mut Rig) {
        if let Some(model) = self.plan.work.model().filter(|_| self.is_executing()) {
            let blank = || Books {
                view: ModelView::of(model),
                ..Books::default()
            };
            let mut books = self.record.model.take().map_or_else(blank, |books| *books);
            books.ending = Some(Ending::GivenUp(why));
            self.take_bulletin(
                Bulletin {
                    books,
                    ..Bulletin::default()
                },
                rig,
            );
        }
    }

    pub(super) fn reason_to_end_execution(&self, rig: &Rig) -> Option<Closing> {
        // An execution that has a failure of its own may still be shrinking it.
        let is_unaware = self.record.late_failure.is_some()
            && (self.record.model.as_ref()).is_none_or(|books| books.view.failure.is_none());
        match self.ending() {
            _ if !self.is_open() => None,
            Some(Ending::GivenUp(why)) => Some(Closing::GivenUp(why.clone())),
            Some(_) => Some(Closing::Complete),
            None if is_unaware => Some(Closing::Complete),
            None => self.timed_out(self.elapsed(rig.now)),
        }
    }

    /// Has each agent that is ready start its executors.
    pub(super) fn work_on_model(&mut self, rig: &mut Rig) {
        if self.is_executing() {
            let ready = self
                .leases
                .iter_mut()
                .filter(|lease| lease.record.state == LeaseState::Ready);
            ready.for_each(|lease| _ = lease.revise(rig));
        }
    }

    pub(super) fn assign_execution(&mut self, rig: &mut Rig) {
        if !self.is_executing() {
            return;
        }
        let now = (
            Vec::from_iter(self.live().map(|lease| lease.record.id.number)),
            !self.is_open(),
        );
        if self.assigned.replace(now.clone()).as_ref() != Some(&now) {
            let (leases, is_halted) = now;
            let assignment = Assignment {
                run: self.record.id,
                plan: self.plan.clone(),
                books: self.record.model.clone(),
                leases,
                is_halted,
            };
            rig.journal.once_stored(Effect::Execute(assignment));
        }
    }
}
