//! Starts one thread's iterations of one schedule by the clock. Each goes to an idle user, or to a new one.

use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::SmallRng;
use testrig_os::clock::Alarm;
use testrig_plan::{Spacing, apportion};
use tokio::task::{JoinSet, yield_now};

use crate::driver::Driver;
use crate::pacer::{Pacer, WeightedRoundRobin};
use crate::thread_state::ThreadState;
use crate::user::{Pool, Runner};

/// An iteration that cannot be started within this many seconds of its time is dropped.
const MOST_LATE: f64 = 1.0;
/// With this many iterations handed out and not yet begun, the thread catches up first. Otherwise
/// a thread that is behind would make ever more users, and fall further behind.
const MOST_QUEUED: u32 = 64;

/// Returns when the schedule is over, and its last iteration has ended.
pub(crate) async fn run(
    thread: Rc<ThreadState>,
    number: usize,
    runners: Rc<[Rc<dyn Runner>]>,
    alarm: Alarm,
) {
    let (load, pool, mut order) = (&thread.job.load, Rc::new(Pool::default()), thread.order());
    let (schedule, weights) = (&load.schedules[number], load.weights(number));
    let own = Vec::from_iter((0..weights.len()).filter(|&scenario| weights[scenario] > 0));
    let (start, end) = (thread.scenarios[own[0]].start, thread.scenarios[own[0]].end);
    let seconds = |moment: Instant| (moment - start).as_secs_f64();
    let moment = |seconds: f64| start + Duration::from_secs_f64(seconds.min(1e9));
    let (end, phase) = (
        end.map_or(f64::INFINITY, seconds),
        order.rates[number].phase,
    );
    let is_random = schedule
        .arrivals
        .is_some_and(|one| one.spacing == Spacing::Poisson);
    let seed = (load.seed ^ phase.to_bits()).wrapping_add(number as u64);
    let random = is_random.then(|| SmallRng::seed_from_u64(seed));
    let mut pacer = Pacer::new(seconds(order.since), phase, random);
    let (mut round_robin, mut iterations) =
        (WeightedRoundRobin::new(weights.clone()), JoinSet::new());
    // Threads that started their round robins together would send each scenario in bursts.
    (0..(phase * 64.0) as u32).for_each(|_| _ = round_robin.turn());
    // The idle users of other scenarios make room for a new one.
    let has_user_for = |scenario: usize, most: u32| {
        while !runners[scenario].has_idle_user() && pool.users.get() >= most {
            if !own.iter().any(|&other| runners[other].end_idle_user()) {
                return false;
            }
            pool.users.update(|users| users - 1);
        }
        true
    };
    let mut was_leased = true;
    loop {
        let mut steered = pin!(thread.resume.notified());
        steered.as_mut().enable();
        let (now, rate) = (Instant::now(), &order.rates[number]);
        let is_leased = now < thread.leased_until.get();
        let (shape, until) = (&*rate.shape, seconds(now).min(end));
        pacer.part = rate.part;
        if !(std::mem::replace(&mut was_leased, is_leased) && is_leased) {
            pacer.leap(until);
        }
        if pacer
            .next(shape)
            .is_some_and(|due| due < seconds(now) - MOST_LATE)
        {
            let skipped = pacer.pass(shape, (seconds(now) - MOST_LATE).min(end));
            let mut recorder = thread.recorder.borrow_mut();
            recorder.at(now).strain().skipped += skipped;
            for (scenario, count) in apportion(skipped, &weights).into_iter().enumerate() {
                recorder.scenario(scenario).dropped += count;
            }
        }
        let mut next = pacer.next(shape);
        for _ in pool.queued.get()..MOST_QUEUED {
            let Some(due) = next.filter(|&due| due < until) else {
                break;
            };
            pacer.take(due);
            next = pacer.next(shape);
            // The last of a number of iterations may all be another agent's.
            if !thread.job.has_iterations(own[0]) {
                continue;
            }
            let scenario = round_robin.turn();
            if has_user_for(scenario, rate.most_users) {
                let (runner, driver) = (
                    runners[scenario].clone(),
                    Driver::new(thread.clone(), scenario, now),
                );
                runner.start_iteration(driver, moment(due), pool.clone(), &mut iterations);
            } else {
                let mut recorder = thread.recorder.borrow_mut();
                recorder.at(now).strain().crowded_out += 1;
                recorder.scenario(scenario).dropped += 1;
            }
        }
        let is_behind = next.is_some_and(|due| due < until);
        if !is_behind {
            pacer.pass(shape, until);
        }
        // Only the sum over a schedule's scenarios is read.
        let offered = std::mem::take(&mut pacer.offered);
        thread
            .recorder
            .borrow_mut()
            .at(now)
            .scenario(own[0])
            .offered += offered;
        while let Some(ended) = iterations.try_join_next() {
            ended.expect("an iteration does not panic");
        }
        if until == end && !is_behind || until < end && thread.give_up_at.get().is_some() {
            break;
        }
        // What has come due so far is started under the old order.
        let old = std::mem::replace(&mut order, thread.order());
        if is_behind {
            yield_now().await;
        } else if Rc::ptr_eq(&old, &order) {
            tokio::select! {
                biased;
                () = steered => {}
                () = alarm.until(moment(next.unwrap_or(end).min(end))) => {}
            }
        }
    }
    iterations.join_all().await;
    // A schedule that ends before the others closes its connections.
    own.iter()
        .for_each(|&scenario| while runners[scenario].end_idle_user() {});
}
