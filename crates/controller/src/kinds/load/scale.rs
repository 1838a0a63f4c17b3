//! Changing the users, the rate or the pace of reports of a load that is going on.

use testrig_plan::{Rate, Shape, Users};
use testrig_protocol::client::Scale;
use testrig_protocol::pace::ReportPace;
use testrig_protocol::record::LeaseState;
use testrig_protocol::units;

use super::state::LoadBody;
use crate::rig::Rig;
use crate::run::Run;

/// Every order carries the shape, so it must not grow for ever.
const MOST_POINTS: usize = 20_000;

impl LoadBody {
    /// Changes the schedule that the scenarios share, or the only one. Returns what it has done, or why it cannot.
    pub fn scale(&self, run: &mut Run, scale: Scale, rig: &mut Rig) -> Result<String, String> {
        let (id, load, schedule) = (run.record.id, &self.load, &self.load.schedules[0]);
        if !schedule.is_shared && load.schedules.len() > 1 {
            return Err(format!(
                "each scenario of run {id} has its own users or rate, which cannot be changed"
            ));
        }
        let at = run
            .elapsed(rig.now)
            .saturating_sub(schedule.start_after)
            .as_secs_f64();
        let mut shape = load.shape_of(0, &run.record.load.shape).clone();
        let now = shape.level(at);
        let level = match (scale, schedule.arrivals.is_some()) {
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
        let words = match schedule.arrivals {
            Some(_) => format!("a rate of {}", units::exact_rate(level)),
            None => units::counted(level as u64, "user"),
        };
        // A slip of the finger must not end a run that was going well.
        let others = load.schedules[1..]
            .iter()
            .filter(|one| one.arrivals.is_none());
        let taken: u64 = others.map(|one| one.shape.peak() as u64).sum();
        let room: u64 = run
            .live()
            .map(|lease| u64::from(lease.record.progress.most_users))
            .sum();
        if schedule.arrivals.is_none() {
            if run.record.started.is_some() && level > now && level + taken as f64 > room as f64 {
                return Err(format!(
                    "the agents of run {id} have room for {}",
                    units::counted(room, "user")
                ));
            }
            load.lack_of_rows(&Some(Shape::flat(level)))
                .map_or(Ok(()), Err)?;
        }
        shape.jump(at, level);
        reshape(run, shape, rig);
        run.note(false, format!("a person scaled it to {words}"), rig);
        Ok(format!("run {id} now has {words}"))
    }
}

pub(super) fn reshape(run: &mut Run, shape: Shape, rig: &mut Rig) {
    (run.record.load.shape, run.stale) = (Some(shape), true);
    order_again(run, rig);
}

/// Has agents report less often, if more are at work in the rig than ever during this run.
pub(super) fn slow_the_pace(run: &mut Run, rig: &mut Rig) {
    let pace = ReportPace::of(rig.at_work, rig.small);
    if pace > run.record.load.pace {
        run.record.load.pace = pace;
        order_again(run, rig);
    }
}

/// The run's record has changed in what every order states.
fn order_again(run: &mut Run, rig: &mut Rig) {
    run.store(rig);
    let working = run
        .leases
        .iter_mut()
        .filter(|lease| lease.record.state == LeaseState::Working);
    working.for_each(|lease| _ = lease.revise(rig));
}
