//! Changing the users or the rate of a load that is going on.

use testrig_plan::{Rate, Shape, Users, Work};
use testrig_protocol::client::Scale;
use testrig_protocol::record::LeaseState;
use testrig_protocol::units;

use super::Run;
use crate::load;
use crate::rig::Rig;

/// Every order carries the shape, so it must not grow for ever.
const MOST_POINTS: usize = 20_000;

impl Run {
    /// Returns what it has done, or why it cannot.
    pub fn scale(&mut self, scale: Scale, rig: &mut Rig) -> Result<String, String> {
        let (id, plan, at) = (
            self.record.id,
            self.plan.clone(),
            self.elapsed(rig.now).as_secs_f64(),
        );
        let Work::Load(load) = &plan.work else {
            return Err(format!("run {id} is not a load"));
        };
        let mut shape = load::shape(load, &self.record.load).clone();
        let now = shape.level(at);
        let level = match (scale, load.arrivals.is_some()) {
            _ if load.finds_capacity => {
                return Err(format!(
                    "run {id} searches for capacity, and sets its own rate"
                ));
            }
            _ if shape.points() > MOST_POINTS => {
                return Err(format!("run {id} has been scaled too often"));
            }
            (Scale::Users(users), false) => users.get().into(),
            (Scale::Rate(rate), true) => rate.get(),
            (Scale::Users(_), true) => {
                return Err(format!("run {id} has a rate; change that with --rate"));
            }
            (Scale::Rate(_), false) => {
                return Err(format!("run {id} has users; change them with --users"));
            }
            (Scale::Up, false) => (now * 1.1)
                .round()
                .max(now.ceil() + 1.0)
                .min(Users::MOST.into()),
            (Scale::Down, false) => (now / 1.1).round().min(now.ceil() - 1.0).max(1.0),
            (Scale::Up, true) => (now * 1.1).clamp(Rate::LEAST, Rate::MOST),
            (Scale::Down, true) => (now / 1.1).max(Rate::LEAST),
        };
        let words = match load.arrivals {
            Some(_) => format!("a rate of {}", units::exact_rate(level)),
            None => units::counted(level as u64, "user"),
        };
        // A slip of the finger must not end a run that was going well.
        let room: u64 = self
            .live()
            .map(|lease| u64::from(lease.record.progress.most_users))
            .sum();
        if load.arrivals.is_none() {
            if self.record.started.is_some() && level > now && level > room as f64 {
                return Err(format!(
                    "the agents of run {id} have room for {}",
                    units::counted(room, "user")
                ));
            }
            load.lack_of_rows(&Shape::flat(level)).map_or(Ok(()), Err)?;
        }
        shape.jump(at, level);
        self.reshape(shape, rig);
        self.note(false, format!("a person scaled it to {words}"), rig);
        Ok(format!("run {id} now has {words}"))
    }

    pub(super) fn reshape(&mut self, shape: Shape, rig: &mut Rig) {
        (self.record.load.shape, self.stale) = (Some(shape), true);
        rig.journal.changes.runs.insert(self.record.id);
        let working = self
            .leases
            .iter_mut()
            .filter(|lease| lease.record.state == LeaseState::Working);
        working.for_each(|lease| _ = lease.revise(rig));
    }
}
