//! The parts of a load that a table lists and the charts can show, and the figures of each.

use std::collections::BTreeMap;

use testrig_metrics::{Metrics, Selection, Tags, names};
use testrig_plan::number_namesakes;
use testrig_protocol::view::{Latency, LoadView, RunView, Timing};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    #[default]
    All,
    Scenario(String),
    /// A step or a transaction has its scenario's name before its own.
    Step(String, String),
    Transaction(String, String),
    Agent(String),
    /// Any other series by its name, with one of its tags and the value of that.
    Series(String, Option<(String, String)>),
}

/// The series that other subjects show.
const SHOWN_ELSEWHERE: [&str; 7] = [
    names::LATENCY,
    names::REQUESTS,
    names::REQUESTS_IN_TIME,
    names::FAILED,
    names::USER_SECONDS,
    names::TRANSACTION_TIME,
    names::TRANSACTION_FAILED,
];

/// A subject over some time.
#[derive(Clone, Debug, Default)]
pub(super) struct Figures {
    pub count: u64,
    pub failed: u64,
    pub rate: f64,
    pub users: Option<f64>,
    pub latency: Latency,
    pub time: Timing,
    pub statuses: BTreeMap<u16, u64>,
    /// The count of each cause of failure.
    pub errors: BTreeMap<String, u64>,
}

pub(super) type AllFigures = BTreeMap<Subject, Figures>;

impl Subject {
    pub fn label(&self, load: &LoadView) -> String {
        match self {
            Self::All => "all".to_owned(),
            Self::Scenario(name) | Self::Agent(name) | Self::Series(name, None) => name.clone(),
            Self::Step(scenario, name) => load.label(scenario, name),
            Self::Transaction(scenario, name) => load.label(scenario, name) + " (transaction)",
            Self::Series(name, Some((tag, value))) => format!("{name}{{{tag}={value}}}"),
        }
    }

    /// The steps and then the transactions of a load, in the order of its plan.
    pub fn steps(load: &LoadView) -> impl Iterator<Item = Self> {
        let labels = number_namesakes(load.steps.iter().map(|one| (&*one.scenario, &*one.name)));
        let steps = load.steps.iter().zip(labels);
        let transactions = load.transactions.iter();
        (steps.map(|(step, label)| Self::Step(step.scenario.clone(), label))).chain(
            transactions.map(|one| Self::Transaction(one.scenario.clone(), one.name.clone())),
        )
    }

    pub fn select<'a>(&self, series: &'a Metrics) -> Selection<'a> {
        let has = |tags: &Tags, tag, value: &str| tags.get(tag) == Some(value);
        let within = |tags: &Tags, scenario| has(tags, names::SCENARIO, scenario);
        match self {
            Self::Agent(name) => series.all().filter(|tags| has(tags, names::AGENT, name)),
            _ => series.of_all_agents().filter(|tags| match self {
                Self::Scenario(scenario) => within(tags, scenario),
                Self::Step(scenario, name) => {
                    within(tags, scenario) && has(tags, names::STEP, name)
                }
                Self::Transaction(scenario, name) => {
                    within(tags, scenario) && has(tags, names::TRANSACTION, name)
                }
                Self::Series(_, Some((tag, value))) => has(tags, tag, value),
                _ => true,
            }),
        }
    }

    /// The names of the series that have the subject's count, its failures and its times.
    pub fn series_names(&self) -> [&str; 3] {
        match self {
            Self::Transaction(..) => [
                names::TRANSACTION_TIME,
                names::TRANSACTION_FAILED,
                names::TRANSACTION_TIME,
            ],
            Self::Series(name, _) => [name, "", name],
            _ => [names::REQUESTS, names::FAILED, names::LATENCY],
        }
    }

    /// The figures in `series`, which are the subject's own over so many seconds.
    pub fn figures(&self, series: &Selection<'_>, seconds: u32) -> Figures {
        let ([count, failed, times], seconds) = (self.series_names(), f64::from(seconds.max(1)));
        let statuses = series.by_tag(names::RESPONSES, names::STATUS).into_iter();
        let errors = series.by_tag(names::ERRORS, names::CAUSE).into_iter();
        Figures {
            count: series.count(count),
            failed: series.count(failed),
            rate: series.sum(count) / seconds,
            users: (series.value(names::USER_SECONDS)).map(|time| time.count() / seconds),
            latency: (&*series.trend(times)).into(),
            time: Timing::of(series),
            statuses: statuses
                .filter_map(|(status, count)| Some((status.parse().ok()?, count)))
                .collect(),
            errors: errors
                .map(|(cause, count)| (cause.to_owned(), count))
                .collect(),
        }
    }
}

/// The figures of every subject that has any series in these seconds.
pub(super) fn figures_in(series: &Metrics, seconds: u32) -> AllFigures {
    let (all, own) = (series.of_all_agents(), str::to_owned);
    let mut parts = BTreeMap::from([(Subject::All, all.clone())]);
    let scenarios = all.group_by([names::SCENARIO]).into_iter();
    parts.extend(scenarios.map(|([name], part)| (Subject::Scenario(own(name)), part)));
    for (tag, subject) in [
        (names::STEP, Subject::Step as fn(_, _) -> _),
        (names::TRANSACTION, Subject::Transaction),
    ] {
        let groups = all.group_by([names::SCENARIO, tag]).into_iter();
        parts.extend(groups.map(|(names, part)| (subject(own(names[0]), own(names[1])), part)));
    }
    let agents = series.all().group_by([names::AGENT]).into_iter();
    parts.extend(agents.map(|([name], part)| (Subject::Agent(own(name)), part)));
    for (name, tags, _) in all.iter().filter(|one| !SHOWN_ELSEWHERE.contains(&one.0)) {
        let is_of_plan = |tag| [names::SCENARIO, names::STEP, names::TRANSACTION].contains(&tag);
        let tag = tags.iter().find(|&(tag, _)| !is_of_plan(tag));
        let subject = Subject::Series(own(name), tag.map(|(tag, value)| (own(tag), own(value))));
        parts
            .entry(subject)
            .or_insert_with_key(|subject| subject.select(series));
    }
    let figures = |(subject, part): (Subject, _)| {
        let figures = subject.figures(&part, seconds);
        (subject, figures)
    };
    parts.into_iter().map(figures).collect()
}

/// The figures that a run's view has of the whole run. It has none of scenarios and other series.
pub(super) fn figures_of(run: &RunView, load: &LoadView) -> AllFigures {
    let plain = |count, failed, rate, latency| Figures {
        count,
        failed,
        rate,
        latency,
        ..Figures::default()
    };
    let errors = |errors: &[testrig_protocol::view::ErrorCount]| {
        BTreeMap::from_iter(errors.iter().map(|one| (one.cause.clone(), one.count)))
    };
    let all = Figures {
        time: load.time_ms,
        statuses: load.statuses.clone(),
        errors: errors(&load.errors),
        ..plain(load.requests, load.failed, load.rate, load.latency_ms)
    };
    let steps = load.steps.iter().map(|step| Figures {
        time: step.time_ms,
        statuses: step.statuses.clone(),
        errors: errors(&step.errors),
        ..plain(step.requests, step.failed, step.rate, step.latency_ms)
    });
    let transactions =
        (load.transactions.iter()).map(|one| plain(one.count, one.failed, one.rate, one.time_ms));
    let agents = run.agents.iter().map(|agent| {
        let figures = Figures {
            users: Some(agent.users.into()),
            ..plain(agent.requests, agent.failed, agent.rate, agent.latency_ms)
        };
        (Subject::Agent(agent.name.to_string()), figures)
    });
    let parts = Subject::steps(load).zip(steps.chain(transactions));
    parts.chain(agents).chain([(Subject::All, all)]).collect()
}
