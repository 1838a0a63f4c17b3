//! A model of a load's users. Each makes a request at every step.

use std::mem::take;
use std::time::Duration;

use testrig_metrics::{Value, names};
use testrig_plan::{Load, Once, Per};
use testrig_protocol::Time;
use testrig_protocol::grant::GrantUsage;
use testrig_protocol::measures::{Readings, Sample};
use testrig_protocol::pace::ReportPace;
use testrig_protocol::worker::{LoadAssignment, OnceResult, Progress, Share, Task};

use crate::world::STEP;

/// A setup or a teardown takes so many steps.
const STEPS_OF_ONCE: u32 = 10;
const VARIABLES: &str = "from the setup";

/// What a target sees of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Setup,
    Load,
    Teardown,
}

pub struct Users {
    load: Load,
    pub assignment: LoadAssignment,
    /// The users at work and the iterations begun, for each schedule.
    pub using: Vec<Share>,
    /// The unique rows that it has used since they were last taken.
    pub rows: Vec<u64>,
    /// What it has begun since that was last taken.
    pub phase: Option<Phase>,
    /// Steps until its surplus users have stopped.
    pub lingering: u32,
    origin: Option<Time>,
    position: u32,
    pace: ReportPace,
    is_stopped: bool,
    /// The latest setup or teardown that was ordered, and how many steps it has had.
    once: Option<(Once, u32)>,
    result: Option<OnceResult>,
    progress: Progress,
    low_marks: Vec<Option<u64>>,
    seconds: Readings,
}

impl Users {
    pub fn new(load: &Load, position: u32) -> Self {
        Self {
            load: load.clone(),
            assignment: LoadAssignment::default(),
            using: vec![Share::default(); load.schedules.len()],
            rows: Vec::new(),
            phase: None,
            lingering: 0,
            origin: None,
            position,
            pace: ReportPace::default(),
            is_stopped: false,
            once: None,
            result: None,
            progress: Progress {
                most_users: 100,
                quotas: vec![GrantUsage::default(); load.quotas.len()],
                ..Progress::default()
            },
            low_marks: Vec::new(),
            seconds: Readings::new(),
        }
    }

    pub fn count(&self) -> u32 {
        self.using.iter().map(|share| share.users).sum()
    }

    /// When the next report is due, at a slow pace.
    pub fn turn_after(&self, now: Time) -> Option<Time> {
        let origin = self.origin.filter(|_| self.pace.is_slow())?;
        Some(origin + self.pace.turn(now.since(origin) + STEP, self.position))
    }

    pub fn obey(&mut self, now: Time, task: Task) {
        match task {
            Task::Load {
                elapsed,
                assignment,
                pace,
            } => {
                self.pace = pace;
                assert_eq!(
                    assignment.variables.as_deref(),
                    self.load.setup.first().map(|_| VARIABLES)
                );
                self.origin
                    .get_or_insert(Time(now.0 - elapsed.as_millis() as u64));
                let available = |(number, using): (usize, &Share)| {
                    assignment
                        .shares
                        .of(number)
                        .iterations
                        .saturating_sub(using.iterations)
                };
                let available = self.using.iter().enumerate().map(available);
                self.low_marks = available
                    .map(|count| (count > 0).then_some(count / 2))
                    .collect();
                self.assignment = assignment;
                self.progress
                    .quotas
                    .iter_mut()
                    .for_each(|quota| quota.waiting = false);
            }
            Task::Once { role, .. } if self.once.is_none_or(|once| once.0 != role) => {
                self.once = Some((role, 0))
            }
            Task::StopLoad { .. } => self.is_stopped = true,
            _ => {}
        }
    }

    /// Returns the requests that it has made, and whether it should report at once.
    pub fn step(
        &mut self,
        now: Time,
        leased: bool,
        haste: u64,
        finishing: &mut bool,
    ) -> (u64, bool) {
        let before = (self.count(), self.progress.finished);
        let mut requests = 0;
        if let Some(origin) = self.origin {
            self.progress.at = now.since(origin);
            self.is_stopped |= self
                .load
                .duration()
                .is_some_and(|end| self.progress.at >= end);
            *finishing |= self.is_stopped && self.load.teardown.is_empty();
            let lingers = self.lingering > 0;
            self.lingering -= u32::from(lingers);
            for number in 0..self.using.len() {
                requests += self.step_of(
                    number,
                    [leased, lingers, *finishing || self.is_stopped],
                    haste,
                );
            }
            if !leased && !*finishing && self.count() > 0 {
                self.progress.paused += STEP;
            }
        }
        self.progress.finished = self.is_stopped && self.count() == 0;
        if let Some((role, steps)) = self.once.as_mut().filter(|_| leased && !*finishing) {
            *steps += 1;
            let phase = if *role == Once::Setup {
                Phase::Setup
            } else {
                Phase::Teardown
            };
            self.phase = self.phase.or((*steps == 1).then_some(phase));
            if *steps == STEPS_OF_ONCE {
                let fails = self.load.once(*role)[0].name == "fails";
                let variables = (*role == Once::Setup).then(|| VARIABLES.to_owned());
                self.result = Some(OnceResult {
                    variables,
                    failure: fails.then(Sample::default),
                });
            }
        }
        let has_news = self.progress.wants_more || self.result.is_some();
        (
            requests,
            has_news || before != (self.count(), self.progress.finished),
        )
    }

    fn step_of(
        &mut self,
        number: usize,
        [leased, lingers, is_ending]: [bool; 3],
        haste: u64,
    ) -> u64 {
        let (load, progress, using) = (&self.load, &mut self.progress, &mut self.using[number]);
        let (schedule, share) = (&load.schedules[number], self.assignment.shares.of(number));
        let scenario = load
            .scenarios
            .iter()
            .find(|one| one.schedule == number)
            .unwrap();
        let due = match schedule.arrivals {
            _ if is_ending => 0,
            Some(_) => share.rate.min(1),
            None => share.users,
        };
        using.users = if lingers { using.users.max(due) } else { due };
        let is_on = progress.at >= schedule.start_after
            && load.end_of(schedule).is_none_or(|end| progress.at < end);
        if is_ending || using.users == 0 || !leased || !is_on {
            return 0;
        }
        let available = schedule
            .extent
            .iterations()
            .map(|_| share.iterations.saturating_sub(using.iterations));
        let mut requests = (u64::from(using.users) * haste).min(available.unwrap_or(u64::MAX));
        if let Some(quota) = scenario
            .data
            .filter(|data| data.per == Per::Iteration)
            .and_then(|data| data.quota)
        {
            let (grant, state) = (&self.assignment.grants[quota], &mut progress.quotas[quota]);
            self.rows.extend(
                (state.used..state.used + requests).map_while(|place| grant.number_at(place)),
            );
            progress.wants_more |=
                (self.rows.len() as u64) < requests && !std::mem::replace(&mut state.waiting, true);
            requests = self.rows.len() as u64;
            state.used += requests;
        }
        if let Some(left) = available.map(|available| available - requests) {
            using.iterations += requests;
            if self.low_marks[number].is_some_and(|mark| left <= mark) {
                (self.low_marks[number], progress.wants_more) = ((left > 0).then_some(0), true);
            }
        }
        let series = &mut self
            .seconds
            .entry(progress.at.as_secs() as u32)
            .or_default()
            .series;
        let (tags, count) = (scenario.tags(), Value::Counter(requests as f64));
        let (at, part) = (
            (progress.at - schedule.start_after).as_secs_f64(),
            f64::from(share.rate) / f64::from(Share::WHOLE_RATE),
        );
        let offered = part
            * load
                .shape_of(number, &self.assignment.shape)
                .area(at, at + STEP.as_secs_f64());
        series.add(names::OFFERED, &tags, Value::Counter(offered));
        series.add(
            names::USER_SECONDS,
            &tags,
            Value::Counter((STEP * using.users).as_secs_f64()),
        );
        if requests > 0 {
            let (step, none) = (
                &load.step_tags()[scenario.first_step],
                Value::Rate {
                    hits: 0,
                    all: requests,
                },
            );
            series.add(
                names::ITERATIONS,
                &tags.clone().with(names::RESULT, "passed"),
                count.clone(),
            );
            series.add(names::DROPPED, &tags, none.clone());
            series.add(names::FAILED, step, none);
            series.add(names::REQUESTS, step, count.clone());
            series.add(names::REQUESTS_IN_TIME, step, count);
            series.add(
                names::LATENCY,
                step,
                Value::Trend((0..requests).map(|_| Duration::from_micros(5)).collect()),
            );
            (progress.last_request, self.phase) = (progress.at, Some(Phase::Load));
        }
        requests
    }

    pub fn report(&mut self) -> (Progress, Readings, Option<OnceResult>) {
        let progress = Progress {
            using: self.using.iter().copied().collect(),
            ..self.progress.clone()
        };
        self.progress.wants_more = false;
        (progress, take(&mut self.seconds), self.result.take())
    }
}
