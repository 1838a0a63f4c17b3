//! Starts one thread's iterations by the clock. Each goes to an idle user, or to a new one.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::SmallRng;
use testrig_os::clock::Alarm;
use testrig_plan::{Spacing, apportion};
use tokio::task::{JoinSet, yield_now};

use crate::crew::Crew;
use crate::journey::Traveller;
use crate::pacer::{Pacer, Rota};
use crate::user::User;

/// An iteration that cannot be started within this many seconds of its time is dropped.
const MOST_LATE: f64 = 1.0;
/// With so many iterations handed out and not yet begun, the thread catches up first. Otherwise
/// a thread that is behind would make ever more users, and fall further behind.
const MOST_QUEUED: u32 = 64;

#[derive(Default)]
struct Pool {
    /// By their scenarios. The latest to return is used first, while its connections are warm.
    idle: RefCell<Vec<Vec<Traveller>>>,
    /// Idle or not.
    users: Cell<u32>,
    queued: Cell<u32>,
}

impl Pool {
    /// `Err` if it has the `most` users and all are busy. `None` is room for a new one.
    fn find(&self, scenario: usize, most: u32) -> Result<Option<Traveller>, ()> {
        let mut idle = self.idle.borrow_mut();
        if let Some(traveller) = idle[scenario].pop() {
            return Ok(Some(traveller));
        }
        while self.users.get() >= most {
            idle.iter_mut().find_map(Vec::pop).ok_or(())?;
            self.users.update(|users| users - 1);
        }
        self.users.update(|users| users + 1);
        Ok(None)
    }
}

/// Returns when the load is over, and its last iteration has ended.
pub(crate) async fn run(crew: Rc<Crew>, spacing: Spacing, alarm: Alarm) {
    let (load, pool) = (&crew.job.journeys.load, Rc::new(Pool::default()));
    pool.idle
        .borrow_mut()
        .resize_with(load.scenarios.len(), Vec::new);
    let seconds = |moment: Instant| (moment - crew.origin).as_secs_f64();
    let moment = |seconds: f64| crew.origin + Duration::from_secs_f64(seconds.min(1e9));
    let end = crew.end.map_or(f64::INFINITY, seconds);
    let (mut duty, mut rota, mut iterations) =
        (crew.duty(), Rota::new(load.weights()), JoinSet::new());
    let random = (spacing == Spacing::Poisson)
        .then(|| SmallRng::seed_from_u64(load.seed ^ duty.phase.to_bits()));
    let mut pacer = Pacer::new(seconds(duty.since), duty.phase, random);
    // Threads that started their rotas together would send each scenario in bursts.
    (0..(duty.phase * 64.0) as u32).for_each(|_| _ = rota.turn());
    let mut was_leased = true;
    loop {
        let mut steered = pin!(crew.resume.notified());
        steered.as_mut().enable();
        let now = Instant::now();
        let is_leased = now < crew.leased_until.get();
        let (shape, until) = (&*duty.shape, seconds(now).min(end));
        pacer.part = duty.part;
        if !(std::mem::replace(&mut was_leased, is_leased) && is_leased) {
            pacer.leap(until);
        }
        if pacer
            .next(shape)
            .is_some_and(|due| due < seconds(now) - MOST_LATE)
        {
            let skipped = pacer.pass(shape, (seconds(now) - MOST_LATE).min(end));
            let mut recorder = crew.recorder.borrow_mut();
            recorder.at(now).strain.skipped += skipped;
            for (scenario, count) in apportion(skipped, &load.weights()).into_iter().enumerate() {
                recorder.iterations(scenario, now).dropped += count;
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
            if !crew.job.has_iterations() {
                continue;
            }
            let scenario = rota.turn();
            if let Ok(traveller) = pool.find(scenario, duty.most_users) {
                pool.queued.update(|queued| queued + 1);
                let user = User::join(crew.clone(), scenario, now);
                iterations.spawn_local(serve(user, traveller, moment(due), pool.clone()));
            } else {
                let mut recorder = crew.recorder.borrow_mut();
                recorder.at(now).strain.crowded_out += 1;
                recorder.iterations(scenario, now).dropped += 1;
            }
        }
        let is_behind = next.is_some_and(|due| due < until);
        if !is_behind {
            pacer.pass(shape, until);
        }
        crew.recorder.borrow_mut().at(now).offered += std::mem::take(&mut pacer.offered);
        while let Some(ended) = iterations.try_join_next() {
            ended.expect("an iteration does not panic");
        }
        if until == end && !is_behind || until < end && crew.give_up_at.get().is_some() {
            break;
        }
        // What has come due so far is started under the old duty.
        let old = std::mem::replace(&mut duty, crew.duty());
        if is_behind {
            yield_now().await;
        } else if Rc::ptr_eq(&old, &duty) {
            tokio::select! {
                biased;
                () = steered => {}
                () = alarm.until(moment(next.unwrap_or(end).min(end))) => {}
            }
        }
    }
    iterations.join_all().await;
}

async fn serve(mut user: User, traveller: Option<Traveller>, planned: Instant, pool: Rc<Pool>) {
    pool.queued.update(|queued| queued - 1);
    match user.serve(traveller, planned).await {
        Some(traveller) => pool.idle.borrow_mut()[traveller.scenario].push(traveller),
        None => pool.users.update(|users| users - 1),
    }
}
