//! A load's totals, sorted for reading, and the figures that its thresholds look at.

use std::borrow::Cow;
use std::time::Duration;

use testrig_metrics::{Selection, Statistic, Value, names};
use testrig_plan::{Load, Scope};
use testrig_protocol::load_record::{LoadRecord, LoadTotals, Windows};
use testrig_protocol::view::ThresholdView;

use super::state::LoadBody;
use crate::run::Run;

pub(crate) struct Figures<'a> {
    body: &'a LoadBody,
    pub load: &'a Load,
    pub record: &'a LoadRecord,
    pub totals: &'a LoadTotals,
    pub scopes: &'a [Scope],
    pub all: Selection<'a>,
    pub overall: Selection<'a>,
    /// The series of each step.
    pub steps: Vec<Selection<'a>>,
}

impl<'a> Figures<'a> {
    pub fn new(body: &'a LoadBody, run: &'a Run) -> Self {
        Self::of(body, &run.record.load)
    }

    pub fn of(body: &'a LoadBody, record: &'a LoadRecord) -> Self {
        let all = body.totals.series.all();
        Self {
            body,
            load: &body.load,
            record,
            totals: &body.totals,
            scopes: &body.scopes,
            steps: by_step(body, &all),
            overall: body.totals.overall.all(),
            all,
        }
    }

    /// The series of each step in the warm-up.
    pub fn warmup(&self) -> Vec<Selection<'a>> {
        by_step(self.body, &self.totals.warmup.all())
    }

    /// How long these steps have been measured, `reported` into the run.
    pub fn measured(&self, steps: &[usize], reported: Duration) -> Duration {
        let time = self.body.measured_time(self.record, steps);
        reported.min(time.end).saturating_sub(time.start)
    }

    /// The series that the threshold with this number is about.
    pub fn series_of(&self, number: usize) -> Selection<'a> {
        match self.load.thresholds[number].scope() {
            None => self.overall.clone(),
            Some(_) => self.all.filter(|tags| self.scopes[number].contains(tags)),
        }
    }

    /// Measures the threshold with this number, `reported` into the run. At the end, that covers its last windows.
    pub fn measure(&self, number: usize, reported: Duration, is_at_the_end: bool) -> ThresholdView {
        let (threshold, steps) = (&self.load.thresholds[number], &self.scopes[number].steps);
        let (figure, series) = (self.load.figure_of(threshold), self.series_of(number));
        let has_requests = series.count(names::REQUESTS) > 0
            || (self.load.script.is_some() || figure.is_of_streams())
                && figure.value_in(&series).is_some();
        let value = match figure.value_in(&series) {
            // A script may make no request at all, and then none has failed.
            None if self.load.script.is_some()
                && figure.is_on_mishaps()
                && threshold.is_ceiling() =>
            {
                Some(Cow::Owned(Value::Rate { hits: 0, all: 1 }))
            }
            value if figure.is_on_drops() => value,
            value => has_requests.then(|| value.unwrap_or(Cow::Owned(Value::Counter(0.0)))),
        };
        let whole =
            value.and_then(|one| one.statistic(figure.statistic, self.measured(steps, reported)));
        // No window's count can be told from the run's. Any other figure is no better than the run's.
        let worst = self
            .worst_window(number, is_at_the_end.then_some(reported))
            .filter(|&(worst, _)| {
                whole.is_some_and(|whole| {
                    figure.statistic == Statistic::Count || !threshold.is_worse(whole, worst)
                })
            });
        let value = worst.map(|(value, _)| value).or(whole);
        ThresholdView {
            expression: threshold.to_string(),
            value,
            unit: figure.unit(),
            passed: value.map_or_else(
                || self.are_behind_the_users(steps),
                |value| threshold.holds(value),
            ),
            worst_at: worst.map(|(_, second)| second),
        }
    }

    /// The outcome of a threshold that is certain enough not to hold for it to end the run.
    pub fn early_breach(&self, number: usize, reported: Duration) -> Option<ThresholdView> {
        let (threshold, outcome) = (
            &self.load.thresholds[number],
            self.measure(number, reported, false),
        );
        let measured = self.measured(&self.scopes[number].steps, reported);
        let is_due = threshold
            .aborts_after()
            .is_some_and(|after| measured >= after)
            && (threshold.window().is_none() || self.worst_window(number, None).is_some());
        (is_due && outcome.value.is_some() && !outcome.passed).then_some(outcome)
    }

    fn worst_window(&self, number: usize, end: Option<Duration>) -> Option<(f64, u32)> {
        let windows = self.totals.windows.get(&number)?;
        let Some(end) = end else {
            return windows.worst;
        };
        let (_, judge) = self
            .body
            .window_judges(self.record)
            .into_iter()
            .find(|one| one.0 == number)?;
        let mut windows = Windows::clone(windows);
        judge.judge_to_the_end(&mut windows, end.as_secs() as u32);
        windows.worst
    }

    /// The users of a search pass a step with `once` in its first trials, and keep what it gave them.
    fn are_behind_the_users(&self, steps: &[usize]) -> bool {
        steps.iter().all(|&number| {
            self.record.reached.contains(&number)
                && self.body.once_steps.contains(&self.body.step_tags[number])
        })
    }

    /// Whether a user came to the end of a step, or left it out by its `if`.
    pub fn is_reached(&self, step: usize) -> bool {
        let series = &self.steps[step];
        self.record.reached.contains(&step)
            || series.rate(names::FAILED).1 + series.count(names::SKIPPED) > 0
    }
}

fn by_step<'a>(body: &'a LoadBody, series: &Selection<'a>) -> Vec<Selection<'a>> {
    let keys = [names::SCENARIO, names::STEP];
    let mut groups = series.group_by(keys);
    let own = body
        .step_tags
        .iter()
        .map(|tags| keys.map(|key| tags.get(key).unwrap_or_default()));
    own.map(|key| groups.remove(&key).unwrap_or_default())
        .collect()
}
