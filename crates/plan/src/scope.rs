//! The parts of a load that series and thresholds are about: scenarios, steps and transactions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use testrig_metrics::{Tags, names};

use crate::{Figure, Invalid, Load, Scenario, Threshold, suggest};

/// Neighbouring steps that are timed together.
pub struct Transaction<'a> {
    pub scenario: &'a Scenario,
    pub name: &'a str,
    pub steps: Range<usize>,
}

impl Transaction<'_> {
    pub fn tags(&self) -> Tags {
        self.scenario.tags().with(names::TRANSACTION, self.name)
    }
}

/// Some steps of a load, with their scenarios and their transactions.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub steps: Vec<usize>,
    /// The steps and the transactions in each scenario, as their tags name them.
    scenarios: BTreeMap<String, [BTreeSet<String>; 2]>,
}

impl Scope {
    /// Whether a series is about one of its steps, transactions or scenarios.
    pub fn contains(&self, tags: &Tags) -> bool {
        let name = tags.get(names::SCENARIO);
        let scenario = name.and_then(|name| self.scenarios.get(name));
        scenario.is_some_and(|parts| {
            let mut pairs = [names::STEP, names::TRANSACTION].into_iter().zip(parts);
            pairs.all(|(tag, own)| tags.get(tag).is_none_or(|name| own.contains(name)))
        })
    }
}

/// Tells apart the steps of a scenario that share a name, as in `login` and `login #2`.
pub fn number_namesakes<'a>(steps: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    let mut taken = BTreeSet::new();
    let label = |(scenario, name): (&'a str, &str)| {
        let numbered = (2..).map(|count| format!("{name} #{count}"));
        let mut labels = [name.to_owned()].into_iter().chain(numbered);
        let free = labels.find(|label| taken.insert((scenario, label.clone())));
        free.unwrap_or_default()
    };
    steps.map(label).collect()
}

fn is_named(scenario: &Scenario, part: &str, name: &str) -> bool {
    let within = name
        .strip_prefix(&scenario.name)
        .and_then(|rest| rest.strip_prefix('/'));
    part == name || within == Some(part)
}

impl Load {
    /// The tags of each step's series.
    pub fn step_tags(&self) -> Vec<Tags> {
        let names = (self.steps()).map(|(scenario, step)| {
            let name = step.map_or(&scenario.name, |step| &step.name);
            (scenario.name.as_str(), name.as_str())
        });
        let labels = self.steps().zip(number_namesakes(names));
        labels
            .map(|((scenario, _), label)| scenario.tags().with(names::STEP, label))
            .collect()
    }

    pub fn transactions(&self) -> impl Iterator<Item = Transaction<'_>> {
        self.scenarios.iter().flat_map(|scenario| {
            let mut next = scenario.first_step;
            let steps = &scenario.steps;
            let groups = steps.chunk_by(|a, b| a.transaction == b.transaction);
            groups.filter_map(move |group| {
                next += group.len();
                Some(Transaction {
                    scenario,
                    name: group[0].transaction.as_ref()?,
                    steps: next - group.len()..next,
                })
            })
        })
    }

    /// The numbers of the steps that a name stands for: a scenario's, a step's, or both as `scenario/step`.
    pub fn steps_named(&self, name: &str) -> Vec<usize> {
        let named = self.steps().enumerate().filter(|(_, (scenario, step))| {
            scenario.name == name || step.is_some_and(|step| is_named(scenario, &step.name, name))
        });
        named.map(|(number, _)| number).collect()
    }

    fn transactions_named(&self, name: &str) -> impl Iterator<Item = Transaction<'_>> {
        self.transactions()
            .filter(move |one| is_named(one.scenario, one.name, name))
    }

    /// What a threshold's name stands for. With no name, that is the whole load.
    pub fn scope(&self, name: Option<&str>) -> Scope {
        let tags = self.step_tags();
        let all = || (0..tags.len()).collect();
        let mut steps = BTreeSet::from_iter(name.map_or_else(all, |name| self.steps_named(name)));
        if let Some(name) = name {
            steps.extend(self.transactions_named(name).flat_map(|one| one.steps));
        }
        let mut scenarios: BTreeMap<_, [BTreeSet<_>; 2]> = BTreeMap::new();
        let numbered = self.steps().enumerate();
        for (number, (scenario, step)) in numbered.filter(|one| steps.contains(&one.0)) {
            let [steps, transactions] = scenarios.entry(scenario.name.clone()).or_default();
            steps.extend(tags[number].get(names::STEP).map(str::to_owned));
            transactions.extend(step.and_then(|step| step.transaction.clone()));
        }
        Scope {
            steps: steps.into_iter().collect(),
            scenarios,
        }
    }

    /// On a transaction, a threshold that names no series of times or failures is about the transaction's.
    pub fn figure_of(&self, threshold: &Threshold) -> Figure {
        let figure = threshold.figure();
        let is_a_transaction = |name| self.transactions_named(name).next().is_some();
        match figure.for_a_transaction() {
            Some(own) if threshold.scope().is_some_and(is_a_transaction) => own,
            _ => figure.clone(),
        }
    }

    /// Refuses a threshold that could never be measured.
    pub fn vet_threshold(&self, threshold: &Threshold) -> Result<(), Invalid> {
        let (scope, figure) = (self.scope(threshold.scope()), threshold.figure());
        let name = threshold.scope().unwrap_or_default();
        let time = self.active_time(&scope.steps, |_, _| None);
        let measured = time.end.saturating_sub(time.start.max(self.warmup_time()));
        let has_rate = || {
            self.schedules_of(&scope.steps)
                .any(|one| one.arrivals.is_some())
        };
        if scope.steps.is_empty() {
            let mut known = Vec::from_iter(self.steps().filter_map(|(_, step)| Some(&*step?.name)));
            known.extend(self.scenarios.iter().map(|one| &*one.name));
            known.extend(self.transactions().map(|one| one.name));
            let problem =
                format!("no scenario or step is named `{name}`, which `{threshold}` is about");
            return Err(Invalid::new(problem, suggest(name, &known)));
        }
        if figure.is_on_drops() && !has_rate() {
            let problem = format!("`{threshold}` is for a load at a rate, and this one has users");
            return Err(Invalid::new(problem, "give it a rate, or leave that out"));
        }
        if figure.is_of_transactions() && scope.scenarios.values().all(|own| own[1].is_empty()) {
            let problem = format!("`{threshold}` is about transactions, and its steps are in none");
            return Err(Invalid::new(problem, "give them transaction = \"NAME\""));
        }
        if self.figure_of(threshold) != *figure && !self.steps_named(name).is_empty() {
            let problem = format!("`{name}` is a transaction, and also a scenario or a step");
            let example = format!("{name}: transaction_time p95 < 1s");
            let advice = format!("rename one, or name the series, as in \"{example}\"");
            return Err(Invalid::new(problem, advice));
        }
        if u64::from(threshold.window().unwrap_or(0)) > measured.as_secs() {
            let time = humantime::format_duration(measured);
            return Err(Invalid::new(
                format!("the window of `{threshold}` is longer than the {time} that are measured"),
                "make the window shorter, or the load longer",
            ));
        }
        Ok(())
    }
}
