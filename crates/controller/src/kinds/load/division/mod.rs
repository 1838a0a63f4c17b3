//! Dividing the users, the rate and the iterations of each of a load's schedules among agents.
//!
//! Shares shrink before others grow. Nothing is handed out while some worker may still be using
//! it, so the rig never makes more load than was asked for.

mod blocks;
mod holdings;
mod mix;
mod quotas;
mod weights;

use std::time::Duration;

use testrig_plan::{Extent, Load, LoadSchedule, Shape};
use testrig_protocol::pace::ReportPace;
use testrig_protocol::record::{Closing, LeaseState};
use testrig_protocol::worker::Share;
use testrig_protocol::{Cause, units};

use self::blocks::{block_sizes, block_sizes_of_users, blocks};
pub(super) use self::holdings::settle;
use self::holdings::{held, order, ordered};
pub(super) use self::quotas::{full_quotas, raise};
pub(super) use self::weights::divide_within;
use self::weights::{divide, take};
use super::state::LoadBody;
use crate::lease::Lease;
use crate::rig::Rig;
use crate::run::Run;

/// A ramp of users moves in steps of this many seconds.
pub(super) const RAMP_STEP: f64 = 0.2;
/// Workers start and end a schedule by their own clocks, and have its users for this much longer on each side.
const MARGIN: Duration = Duration::from_millis(500);

/// How many users a schedule is to have, or at a rate may have. The ramp of a plan is never below its line.
pub(super) fn users_at(
    load: &Load,
    schedule: &LoadSchedule,
    shape: &Shape,
    elapsed: Duration,
) -> u32 {
    if let Some(arrivals) = schedule.arrivals {
        return arrivals.most_users;
    }
    let is_over = load
        .end_of(schedule)
        .or(schedule.deadline())
        .is_some_and(|end| elapsed >= end + MARGIN);
    if elapsed + MARGIN < schedule.start_after || is_over {
        return 0;
    }
    let at = elapsed.saturating_sub(schedule.start_after).as_secs_f64();
    if schedule.rules.is_some() {
        return shape.reached_level(at + RAMP_STEP / 4.0) as u32;
    }
    let step = (at / RAMP_STEP).floor() * RAMP_STEP;
    let level = match at < shape.end() {
        true => shape.level(step).max(shape.level(step + RAMP_STEP)),
        false => shape.level(at),
    };
    (level - 1e-6).ceil() as u32
}

/// The leases that a new order would reach, and the others.
struct Participants<'a> {
    members: Vec<&'a mut Lease>,
    others: Vec<&'a mut Lease>,
    pace: ReportPace,
}

/// What one schedule gives each member.
struct Division {
    shares: Vec<Share>,
    /// The users that each is due, and the users or the part of the rate by which it is named.
    dues: Vec<u64>,
    portions: Vec<u64>,
    /// The size of a block of its iterations.
    sizes: Vec<u64>,
}

/// Moves every share towards its due, as far as is safe now. Returns the dues of the first schedule
/// in words, or why the run cannot go on.
pub(super) fn rebalance(
    body: &LoadBody,
    run: &mut Run,
    elapsed: Duration,
    rig: &mut Rig,
) -> Result<String, Closing> {
    let (load, record) = (&body.load, &mut run.record.load);
    let is_done =
        Vec::from_iter((0..load.schedules.len()).map(|one| is_spent(load, one, &run.leases)));
    let (mut members, others): (Vec<_>, Vec<_>) = run
        .leases
        .iter_mut()
        .partition(|one| one.can_be_steered(rig));
    for member in &mut members {
        member.record.weight = rig.agents[&member.record.agent].weight();
    }
    members.sort_by(|a, b| a.record.agent.cmp(&b.record.agent));
    let mut participants = Participants {
        members,
        others,
        pace: record.pace,
    };

    let count = participants.members.len();
    let mut room = Vec::from_iter(
        participants
            .members
            .iter()
            .map(|one| u64::from(one.record.progress.most_users)),
    );
    let mut shares = vec![vec![Share::default(); load.schedules.len()]; count];
    let (mut mixes, mut sizes, mut words) = (
        vec![vec![0; load.scenarios.len()]; count],
        vec![0; count],
        String::new(),
    );
    // Schedules of users take their room first. Those at a rate divide the rest.
    let mut schedules = Vec::from_iter(load.schedules.iter().enumerate());
    schedules.sort_by_key(|(_, schedule)| schedule.arrivals.is_some());
    for (place, &(number, schedule)) in schedules.iter().enumerate() {
        let shape = load.shape_of(number, &record.shape);
        let asked = if is_done[number] {
            0
        } else {
            users_at(load, schedule, shape, elapsed).into()
        };
        let among = schedule
            .arrivals
            .map_or(1, |_| (schedules.len() - place) as u64);
        let limits = Vec::from_iter(room.iter().map(|room| room.div_ceil(among)));
        let division = participants.divide(body, number, (asked, shape), &limits)?;
        if schedule.arrivals.is_none() {
            let users = Vec::from_iter(division.shares.iter().map(|share| share.users));
            let participants = (&participants.members[..], &participants.others[..]);
            mix::divide(
                &load.weights(number),
                asked,
                participants,
                &users,
                &mut mixes,
            );
        }
        for index in 0..count {
            shares[index][number] = division.shares[index];
            sizes[index] += division.sizes[index];
            room[index] -= division.dues[index];
        }
        if number == 0 {
            let named = participants
                .members
                .iter()
                .zip(division.portions)
                .map(|(one, due)| {
                    let due = schedule.arrivals.map_or(units::count(due), |_| {
                        units::share(due, Share::WHOLE_RATE.into())
                    });
                    format!("{} {due}", one.record.agent)
                });
            words = units::list(named, 5);
        }
    }
    let grants = quotas::hand_out(
        load,
        &mut record.quotas,
        (&participants.members, &participants.others),
        (&shares, &mixes),
        &sizes,
    );
    let orders = shares
        .into_iter()
        .zip(mixes)
        .zip(grants.map_err(Closing::Exhausted)?);
    for (member, ((shares, mix), grants)) in participants.members.iter_mut().zip(orders) {
        order(member, shares.into_iter().collect(), mix, grants, rig);
    }
    Ok(words)
}

impl Participants<'_> {
    /// `limits` has the most users that each member has room for.
    fn divide(
        &self,
        body: &LoadBody,
        number: usize,
        (asked, shape): (u64, &Shape),
        limits: &[u64],
    ) -> Result<Division, Closing> {
        let (schedule, members) = (&body.load.schedules[number], &self.members);
        let whole = schedule
            .arrivals
            .map_or(0, |_| u64::from(Share::WHOLE_RATE));
        let (dues, rates) = self.dues(number, (asked, whole), limits)?;
        let (mut sizes, portions) = match schedule.arrivals {
            Some(_) => (
                block_sizes(shape.peak() / whole as f64, &rates, 0.0),
                rates.clone(),
            ),
            None => {
                let made = body.totals.made.get(&number).copied().unwrap_or_default();
                let recent = members
                    .iter()
                    .map(|member| body.recent_pace(member, number));
                let pace = made.iterations as f64 / made.user_seconds.max(1e-3);
                (block_sizes_of_users(pace, &dues, recent), dues.clone())
            }
        };
        // A worker asks for more with a report, so smaller blocks would undo a slow pace.
        for size in &mut sizes {
            *size = size.saturating_mul(self.pace.seconds().into());
        }
        let iterations = match schedule.turns() {
            Some(all) => {
                let theirs: u64 = self
                    .others
                    .iter()
                    .map(|one| held(one, number).iterations)
                    .sum();
                // A user who has had its one turn takes no other.
                let waiting = members.iter().zip(&portions).map(|(member, &users)| {
                    let started = member.record.progress.using.of(number).iterations;
                    users.saturating_sub(schedule.per_user().map_or(0, |_| started))
                });
                blocks(
                    all.saturating_sub(theirs),
                    (members, number),
                    &Vec::from_iter(waiting),
                    &sizes,
                )
            }
            None => vec![0; members.len()],
        };
        let grow = |all: u64, part: fn(Share) -> u32, dues: &[u64]| {
            let held = |lease: &&mut Lease| u64::from(part(held(lease, number)));
            let mut room = all.saturating_sub(members.iter().chain(&self.others).map(held).sum());
            Vec::from_iter(
                members
                    .iter()
                    .zip(dues)
                    .map(|(one, &due)| take(due, held(one), &mut room) as u32),
            )
        };
        let (users, parts) = (
            grow(asked, |share| share.users, &dues),
            grow(whole, |share| share.rate, &rates),
        );
        let shares = users.into_iter().zip(iterations).zip(parts);
        let shares = shares.map(|((users, iterations), rate)| Share {
            users,
            iterations,
            rate,
        });
        Ok(Division {
            shares: shares.collect(),
            dues,
            portions,
            sizes,
        })
    }

    /// Each member's due of the `asked` users, and of the `whole` rate.
    fn dues(
        &self,
        number: usize,
        (asked, whole): (u64, u64),
        limits: &[u64],
    ) -> Result<(Vec<u64>, Vec<u64>), Closing> {
        // A worker that cannot be reached goes on with its share until its lease ends.
        let within_reach = |all: u64, part: fn(Share) -> u32| {
            let theirs = self
                .others
                .iter()
                .map(|lease| u64::from(part(ordered(lease, number))));
            all.saturating_sub(theirs.sum())
        };
        let mut weights = Vec::from_iter(
            self.members
                .iter()
                .map(|one| one.record.weight.get().into()),
        );
        let needed = within_reach(asked, |share| share.users);
        let least = if whole > 0 { needed.min(1) } else { needed };
        let lacking = least.saturating_sub(limits.iter().sum());
        let is_preparing = |lease: &&mut Lease| lease.record.state == LeaseState::Preparing;
        if lacking > 0 && !self.members.is_empty() && !self.others.iter().any(is_preparing) {
            return Err(Closing::Overtaxed(no_room(&self.members, lacking)));
        }
        let users = divide_within(needed, &weights, limits);
        for (weight, _) in weights.iter_mut().zip(&users).filter(|(_, due)| **due == 0) {
            *weight = 0;
        }
        Ok((
            users,
            divide(within_reach(whole, |share| share.rate), &weights),
        ))
    }
}

fn no_room(members: &[&mut Lease], lacking: u64) -> String {
    let names = units::list(members.iter().map(|one| one.record.agent.to_string()), 5);
    let most: u64 = members
        .iter()
        .map(|one| u64::from(one.record.progress.most_users))
        .sum();
    let (needed, most) = (units::count(most + lacking), units::count(most));
    let scarce = members
        .iter()
        .find_map(|one| one.record.progress.scarce)
        .unwrap_or(Cause::NoDescriptors);
    let what = scarce.name().trim_start_matches("out of ");
    format!(
        "there are {what} for {most} users on {names}, not for {needed}; {}",
        scarce.advice()
    )
}

/// Whether a schedule counts its iterations, and all have started.
pub(super) fn is_spent(load: &Load, number: usize, leases: &[Lease]) -> bool {
    let spent = |lease: &Lease| match lease.is_live() {
        true => lease.record.progress.using.of(number).iterations,
        false => held(lease, number).iterations,
    };
    (load.schedules[number].turns()).is_some_and(|all| leases.iter().map(spent).sum::<u64>() >= all)
}

/// Whether a load has nothing more to start, `elapsed` into it.
pub(super) fn is_complete(load: &Load, elapsed: Duration, leases: &[Lease]) -> bool {
    // A worker's clock may be a little ahead, and it ends its part by that clock.
    let ended = leases.iter().filter(|lease| !lease.is_live());
    let elapsed = ended
        .map(|lease| lease.record.progress.at)
        .fold(elapsed, Duration::max);
    load.schedules
        .iter()
        .enumerate()
        .all(|(number, schedule)| match schedule.extent {
            Extent::Duration(_) => load.end_of(schedule).is_some_and(|end| elapsed >= end),
            Extent::Iterations(_) if schedule.deadline().is_some_and(|end| elapsed >= end) => true,
            // The turns of a script may be long, and its thresholds and its teardown wait for them.
            Extent::Iterations(_) => {
                let is_busy = |lease: &Lease| {
                    lease.is_live() && lease.record.progress.using.of(number).users > 0
                };
                is_spent(load, number, leases)
                    && (schedule.rules.is_none() || !leases.iter().any(is_busy))
            }
        })
}

/// A load has no use for more agents than users. The answer is `None` while it could use one more.
pub(super) fn spare_leases(load: &Load, run: &Run, rig: &Rig) -> Option<Vec<u32>> {
    let schedules = load.schedules.iter().enumerate();
    let users = schedules
        .map(|(number, one)| one.most_users(load.shape_of(number, &run.record.load.shape)));
    let users: usize = users.map(|users| users.max(1) as usize).sum();
    if run.leases.len() < users {
        return None;
    }
    let members = Vec::from_iter(run.live().filter(|lease| lease.can_be_steered(rig)));
    let surplus = members.len().checked_sub(users)?;
    let is_idle = |lease: &&Lease| {
        (0..load.schedules.len())
            .map(|one| held(lease, one))
            .all(|share| (share.users, share.rate) == (0, 0))
    };
    let idle = members.into_iter().rev().filter(is_idle).take(surplus);
    Some(idle.map(|lease| lease.record.id.number).collect())
}
