//! What a step's checks and extractions make of a stream, one event at a time and in bounded memory.
//!
//! A check that forbids something must hold for every event. Any other must hold for one of them.

use std::time::Duration;

use testrig_plan::{Check, Comparison, Expect, Fault, Pick, Step, StreamRules, Subject, Test};
use testrig_protocol::Cause;

use crate::checks::{Answer, NOT_JSON, pick};
use crate::events::Event;
use crate::reply::Reply;
use crate::{LARGEST_MESSAGE, Scope, Value};

pub(super) enum Unmet {
    Fault(Fault, String),
    Cause(Cause),
}

pub(super) struct Findings<'a> {
    step: &'a Step,
    /// For each check of the step, why it has not held so far.
    unheld: Vec<Option<String>>,
    /// For each extraction, the values to pick from.
    found: Vec<Vec<Value<'static>>>,
    found_bytes: usize,
    /// The body is also seen as the lines of a server-sent event.
    has_lines: bool,
}

fn is_of_events(subject: &Subject) -> bool {
    matches!(subject, Subject::Body | Subject::Json(_))
}

/// Whether the step looks into its events at all.
pub(crate) fn reads_events(step: &Step) -> bool {
    let extracted = step.extract.iter().map(|(_, how)| &how.subject);
    (step
        .expect
        .tests()
        .map(|(subject, _)| subject)
        .chain(extracted))
    .any(is_of_events)
        || (step.stream.iter()).any(|own| own.until.is_some() || !own.each.checks.is_empty())
}

fn forbids(test: &Test) -> bool {
    matches!(
        test,
        Test::Compare(Comparison::Lacks | Comparison::Unequal, _) | Test::Exists(false)
    )
}

/// An event as a response: its data is the body, and its name a header.
fn reply_of(name: &str, body: Vec<u8>) -> Reply {
    let name = if name.is_empty() { "message" } else { name };
    let head = format!("\n{}: {name}\n", StreamRules::EVENT_HEADER);
    Reply::of_parts(head.into(), body)
}

/// The first check that does not hold, with what was found.
fn first_unheld(expect: &Expect, answer: &Answer<'_>, scope: &Scope) -> Option<(usize, String)> {
    let mut checks = expect.checks.iter().enumerate();
    checks.find_map(|(index, check)| Some((index, answer.check(check, scope).err()?)))
}

impl<'a> Findings<'a> {
    /// With `may_be_empty`, a check that forbids something holds before any event.
    pub fn new(step: &'a Step, may_be_empty: bool, has_lines: bool) -> Self {
        let unheld = step.expect.checks.iter().map(|check| match check {
            Check::Of(subject, test)
                if is_of_events(subject) && !(may_be_empty && forbids(test)) =>
            {
                Some("no event came".to_owned())
            }
            _ => None,
        });
        Self {
            step,
            unheld: unheld.collect(),
            found: vec![Vec::new(); step.extract.len()],
            found_bytes: 0,
            has_lines,
        }
    }

    pub fn is_waiting(&self) -> bool {
        let mut extractions = self.step.extract.iter().zip(&self.found);
        self.unheld.iter().any(Option::is_some)
            || extractions.any(|((_, how), found)| {
                is_of_events(&how.subject) && how.default.is_none() && found.is_empty()
            })
    }

    /// Returns whether this is the event of `until`.
    pub fn take(&mut self, event: &Event, scope: &Scope) -> Result<bool, Unmet> {
        let data = reply_of(&event.name, event.data.clone().unwrap_or_default());
        let lines = self.has_lines.then(|| reply_of(&event.name, event.lines()));
        let [data, lines] = [Some(&data), lines.as_ref()]
            .map(|one| one.map(|one| Answer::new(one, Duration::ZERO, None)));
        let views = |subject: &Subject| {
            data.iter().chain(lines.iter().filter({
                let is_body = *subject == Subject::Body;
                move |_| is_body
            }))
        };
        for (index, check) in self.step.expect.checks.iter().enumerate() {
            let Check::Of(subject @ (Subject::Body | Subject::Json(_)), test) = check else {
                continue;
            };
            let mut results = views(subject).map(|view| view.check(check, scope));
            match forbids(test) {
                true => match results.find_map(Result::err) {
                    // A stream of JSON may end in a plain word.
                    Some(why) if why == NOT_JSON => {
                        _ = self.unheld[index].as_mut().map(|old| *old = why)
                    }
                    Some(why) => return Err(Unmet::Fault(Fault::Check(index), why)),
                    None => self.unheld[index] = None,
                },
                false if self.unheld[index].is_some() => {
                    self.unheld[index] = results.reduce(Result::or).and_then(Result::err)
                }
                false => {}
            }
        }
        for ((_, how), found) in self.step.extract.iter().zip(&mut self.found) {
            if !is_of_events(&how.subject) || how.pick == Pick::First && !found.is_empty() {
                continue;
            }
            let owned = |all: Vec<Value<'_>>| {
                Vec::from_iter(
                    all.into_iter()
                        .filter(|one| !one.is_null())
                        .map(Value::into_owned),
                )
            };
            let new = views(&how.subject).find_map(|view| {
                view.with_matches(how, owned)
                    .ok()
                    .filter(|all| !all.is_empty())
            });
            let new = new.unwrap_or_default();
            if matches!(how.pick, Pick::All | Pick::Random) {
                self.found_bytes += new
                    .iter()
                    .map(|one| size_of_val(one) + one.text.len())
                    .sum::<usize>();
                found.extend(new);
            } else {
                *found = Vec::from_iter(pick(found.drain(..).chain(new).collect(), how, scope));
            }
        }
        if self.found_bytes > LARGEST_MESSAGE {
            return Err(Unmet::Cause(Cause::TooLarge));
        }
        let (Some(rules), Some(data)) = (&self.step.stream, &data) else {
            return Ok(false);
        };
        if (rules.until.iter()).any(|until| first_unheld(until, data, scope).is_none()) {
            return Ok(true);
        }
        match first_unheld(&rules.each, data, scope) {
            Some((index, why)) => Err(Unmet::Fault(Fault::Each(index), why)),
            None => Ok(false),
        }
    }

    /// Runs the checks on the `head`, and gives the user the values. `note` hears of each that has passed.
    pub fn conclude(
        &mut self,
        head: &Answer<'_>,
        scope: &mut Scope,
        mut note: impl FnMut(Option<bool>, &dyn Fn() -> String),
    ) -> Result<(), Unmet> {
        for (index, check) in self.step.expect.checks.iter().enumerate() {
            let unheld = match check {
                Check::Of(subject, _) if is_of_events(subject) => self.unheld[index].take(),
                _ => head.check(check, scope).err(),
            };
            unheld.map_or(Ok(()), |why| Err(Unmet::Fault(Fault::Check(index), why)))?;
            note(Some(true), &|| check.to_string());
        }
        for (index, (name, how)) in self.step.extract.iter().enumerate() {
            let value = match (
                pick(std::mem::take(&mut self.found[index]), how, scope),
                &how.default,
            ) {
                _ if !is_of_events(&how.subject) => head.extract(how, scope),
                (Some(value), _) => Ok(value),
                (None, Some(default)) => scope.scalar(default).map(Value::into_owned),
                (None, None) => Err(String::new()),
            };
            let value = value.map_err(|why| Unmet::Fault(Fault::Extract(index), why))?;
            note(None, &|| format!("{name} = {}", value.to_json()));
            scope.set(name, Some(value));
        }
        Ok(())
    }
}
