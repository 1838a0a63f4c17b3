//! The rule that a status which a passing check has asked for is no failure of the run.
//!
//! A response with a failing status is held back, and its step is judged when the iteration ends. A
//! passing check asks for the status in one of two ways:
//!
//! - Its function reads the status, or is given it, and does not hold for 599, which nobody expects.
//!   So `r.status === 404` and `r.status < 500` ask for a 404. `r.status !== 429` does not, and nor does
//!   `r.status !== 200 || r.json().ok`.
//! - It reads no status itself, the script has read this one before, and the check's name has the number
//!   and no denial. That covers a result that was computed ahead, and assertion libraries.
//!
//! A check that looks at the status in either way, and fails, outweighs all that have passed.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use rquickjs::{Coerced, Function, Result, Value};
use testrig_load::StepId;

use super::failure;
use super::request::Outcome;
use super::response::Response;
use super::session::Session;
use crate::user::User;

const LONGEST_HOLD: Duration = Duration::from_secs(10);
const MOST_HELD: usize = 1000;
const MOST_REMEMBERED_PROBES: usize = 100;
const UNEXPECTED: u16 = 599;

/// A moment in a user's life, by how many statuses it had read and how many requests it had made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Moment {
    reads: u64,
    requests: u64,
}

/// How a script has dealt with the status of one response.
#[derive(Default)]
pub(super) struct Reading {
    last_read: Cell<Option<Moment>>,
    /// The status that a probe shows in place of the real one.
    disguise: Cell<Option<u16>>,
    is_asked_for: Cell<bool>,
    has_failed_a_check: Cell<bool>,
}

struct Held {
    step: StepId,
    since: Instant,
    outcome: Rc<Outcome>,
}

/// The responses of one user whose steps are not yet judged, the oldest first.
#[derive(Default)]
pub(super) struct HeldBack {
    held: RefCell<VecDeque<Held>>,
    now: Cell<Moment>,
    /// The status that was read last, of any response.
    last_status: Cell<u16>,
    /// Whether a check tells statuses apart, by its name and the real status.
    probed: RefCell<HashMap<(String, u16), bool>>,
}

/// Runs one check by calling `holds`, and notes which statuses it asks for.
pub(crate) fn watch_check<'js>(
    user: &User,
    (name, condition, value): (&str, &Value<'js>, &Value<'js>),
    holds: impl FnOnce() -> Result<bool>,
) -> Result<bool> {
    let session = user.existing_state::<Session>();
    let Some(session) =
        session.filter(|one| !one.held_back.held.borrow().is_empty() && !user.is_muted())
    else {
        return holds();
    };
    // Testing for a class forgets a pending exception, so it comes first.
    let (before, response) = (session.held_back.now.get(), Response::outcome_of(value));
    let held = holds();
    let check = Check {
        user,
        name,
        function: condition.as_function(),
        value,
        response,
        has_passed: matches!(held, Ok(true)),
    };
    session.held_back.note_check(&check, before)?;
    held
}

struct Check<'a, 'js> {
    user: &'a User,
    name: &'a str,
    function: Option<&'a Function<'js>>,
    value: &'a Value<'js>,
    /// The response that the value is, if it is one.
    response: Option<Rc<Outcome>>,
    has_passed: bool,
}

impl HeldBack {
    pub fn hold(&self, step: StepId, outcome: Rc<Outcome>) {
        self.held.borrow_mut().push_back(Held {
            step,
            since: Instant::now(),
            outcome,
        });
    }

    /// Counts a request that has ended, and judges the responses that have waited for too long.
    pub fn note_request(&self, user: &User) {
        self.now.update(|now| Moment {
            requests: now.requests + 1,
            ..now
        });
        self.settle(user, |oldest, count| {
            count >= MOST_HELD || oldest.since.elapsed() > LONGEST_HOLD
        });
    }

    pub fn settle_all(&self, user: &User) {
        self.settle(user, |_, _| true);
    }

    fn settle(&self, user: &User, is_due: impl Fn(&Held, usize) -> bool) {
        let mut held = self.held.borrow_mut();
        while held
            .front()
            .is_some_and(|oldest| is_due(oldest, held.len()))
            && let Some(Held { step, outcome, .. }) = held.pop_front()
        {
            match outcome.reading.is_asked_for.get() && !outcome.reading.has_failed_a_check.get() {
                true => user.recorder().meter.pass(step),
                false => failure::fail(user, step, &outcome),
            }
        }
    }

    /// The status as a script reads it.
    pub fn read_status(&self, user: &User, outcome: &Outcome) -> u16 {
        if !user.is_muted() {
            self.now.update(|now| Moment {
                reads: now.reads + 1,
                ..now
            });
            outcome.reading.last_read.set(Some(self.now.get()));
            self.last_status.set(outcome.last.status());
        }
        outcome
            .reading
            .disguise
            .get()
            .unwrap_or(outcome.last.status())
    }

    /// The held responses whose status has been read and that fit, the one that was read last first.
    fn read_ones(&self, fits: impl Fn(&Rc<Outcome>, Moment) -> bool) -> Vec<(Moment, Rc<Outcome>)> {
        let held = self.held.borrow();
        let read = held.iter().filter_map(|Held { outcome, .. }| {
            let moment = outcome.reading.last_read.get()?;
            fits(outcome, moment).then(|| (moment, outcome.clone()))
        });
        let mut read = Vec::from_iter(read);
        read.sort_by_key(|(moment, _)| std::cmp::Reverse(*moment));
        read
    }

    fn note_check(&self, check: &Check, before: Moment) -> Result<()> {
        if self.now.get().reads > before.reads {
            let read = self.read_ones(|_, moment| moment.reads > before.reads);
            for (_, outcome) in &read {
                let disguised = |status| {
                    outcome.reading.disguise.set(Some(status));
                    let answer = check.probe(check.value.clone());
                    outcome.reading.disguise.set(None);
                    answer
                };
                self.conclude(check, outcome, || {
                    self.tells_apart(check, outcome, read.len() == 1, disguised)
                })?;
            }
        } else if let (Some(_), Some(number)) = (check.function, check.value.as_number()) {
            if let Some(outcome) = self.meant(|status| f64::from(status) == number, None) {
                let given = |status: u16| {
                    check.probe(Value::new_int(check.value.ctx().clone(), status.into()))
                };
                self.conclude(check, &outcome, || {
                    self.tells_apart(check, &outcome, true, given)
                })?;
            }
        } else if let Some(outcome) =
            self.meant(|status| names(check.name, status), check.response.clone())
        {
            self.conclude(check, &outcome, || Ok(true))?;
        }
        Ok(())
    }

    fn conclude(
        &self,
        check: &Check,
        outcome: &Outcome,
        asks: impl FnOnce() -> Result<bool>,
    ) -> Result<()> {
        match check.has_passed {
            false => outcome.reading.has_failed_a_check.set(true),
            true if !outcome.reading.is_asked_for.get() => {
                outcome.reading.is_asked_for.set(asks()?)
            }
            true => {}
        }
        Ok(())
    }

    /// The response that a check means if it knows only a status. Unless it was `given` one, that is
    /// the last whose status was read. Of several that were read together, each check means another.
    fn meant(&self, fits: impl Fn(u16) -> bool, given: Option<Rc<Outcome>>) -> Option<Rc<Outcome>> {
        let read = self.read_ones(|outcome, _| {
            fits(outcome.last.status())
                && given
                    .as_ref()
                    .is_none_or(|given| Rc::ptr_eq(given, outcome))
        });
        let (last_read, last) = read.first()?;
        let means_a_later_one =
            last_read.reads < self.now.get().reads && fits(self.last_status.get());
        if given.is_none() && means_a_later_one {
            return None;
        }
        let mut together = read
            .iter()
            .take_while(|(moment, _)| moment.requests == last_read.requests);
        let open = together.find(|(_, outcome)| !outcome.reading.is_asked_for.get());
        Some(open.map_or(last, |(_, outcome)| outcome).clone())
    }

    /// A check that has read several statuses may tell only some of them apart, so its answer is not kept.
    fn tells_apart(
        &self,
        check: &Check,
        outcome: &Outcome,
        is_alone: bool,
        holds_for: impl Fn(u16) -> Result<Option<bool>>,
    ) -> Result<bool> {
        let key = (check.name.to_owned(), outcome.last.status());
        if let Some(&known) = self.probed.borrow().get(&key).filter(|_| is_alone) {
            return Ok(known);
        }
        let tells = holds_for(UNEXPECTED)? == Some(false);
        let mut probed = self.probed.borrow_mut();
        if is_alone && probed.len() < MOST_REMEMBERED_PROBES {
            probed.insert(key, tells);
        }
        Ok(tells)
    }
}

impl<'js> Check<'_, 'js> {
    /// Calls the function again, unrecorded. One that throws gives no answer.
    fn probe(&self, value: Value<'js>) -> Result<Option<bool>> {
        let Some(function) = self.function else {
            return Ok(None);
        };
        let answer = self
            .user
            .muted(|| function.call::<_, Coerced<bool>>((value,)));
        if answer.is_err() {
            self.user.supervisor.check(function.ctx())?;
            function.ctx().catch();
        }
        Ok(answer.ok().map(|held| held.0))
    }
}

/// Whether a check's name has a status as a word, and denies nothing.
fn names(name: &str, status: u16) -> bool {
    let mut words = name.split(|letter: char| !letter.is_alphanumeric());
    let is_denial = |word: &str| {
        ["not", "no", "never"]
            .iter()
            .any(|one| word.eq_ignore_ascii_case(one))
    };
    !name.contains("!=")
        && !name.contains("n't")
        && !words.clone().any(is_denial)
        && words.any(|word| word.len() == 3 && word.parse() == Ok(status))
}
