//! What has changed from one run to another. The field names are a promise.

use std::fmt;

use serde::{Deserialize, Serialize};
use testrig_plan::Measure;

use crate::{RunId, units};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub before: RunId,
    pub after: RunId,
    /// The gravest finding. Doubt about a tail or a single step does not decide it.
    pub conclusion: Drift,
    /// The targets of `before` and `after`, if they differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub targets: Option<[String; 2]>,
    /// How a change was told from noise, and what stood in the way.
    pub notes: Vec<String>,
    pub changes: Vec<Change>,
}

/// How a result has moved, from the least to the most worth a look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Drift {
    Same,
    /// Neither for better nor for worse, as a new test is.
    Changed,
    Better,
    Unclear,
    Worse,
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Same => "no change",
            Self::Changed => "changed",
            Self::Better => "better",
            Self::Unclear => "cannot tell",
            Self::Worse => "worse",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// A step, a test or a cause.
    pub subject: String,
    pub measure: Measure,
    /// `None` if that run did not have it.
    pub before: Option<Reading>,
    pub after: Option<Reading>,
    /// The change in a load's figure that it takes to count: in percent or, for `failed`, in points.
    pub limit: Option<f64>,
    pub finding: Drift,
    /// Why the change cannot be judged.
    pub reason: Option<String>,
    /// The earlier run that `before` is from, if the change is a drift.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<RunId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Reading {
    Figure(f64),
    Word(String),
}

impl Change {
    pub fn new(
        subject: String,
        measure: Measure,
        [before, after]: [Option<Reading>; 2],
        finding: Drift,
    ) -> Self {
        Self {
            subject,
            measure,
            before,
            after,
            limit: None,
            finding,
            reason: None,
            since: None,
        }
    }

    /// The value before and the value after.
    pub fn sides(&self) -> [String; 2] {
        [&self.before, &self.after].map(|side| match (side, self.measure) {
            (None, _) => units::NONE.to_owned(),
            (Some(Reading::Word(word)), _) => word.clone(),
            (&Some(Reading::Figure(figure)), measure) => match measure {
                Measure::Capacity | Measure::Rate => units::rate(figure),
                Measure::P50 | Measure::P95 | Measure::P99 => units::latency(Some(figure)),
                Measure::Failed | Measure::Covered => units::percent(figure),
                Measure::Seconds => units::seconds(figure),
                Measure::Outcome | Measure::Cases => units::short(figure),
            },
        })
    }

    fn unit(&self) -> &'static str {
        if matches!(self.measure, Measure::Failed | Measure::Covered) {
            "pt"
        } else {
            "%"
        }
    }

    /// The change, such as `+21%`.
    pub fn difference(&self) -> String {
        let size = match (&self.before, &self.after) {
            (Some(Reading::Figure(old)), Some(Reading::Figure(new))) if self.unit() == "pt" => {
                new - old
            }
            (Some(Reading::Figure(old)), Some(Reading::Figure(new))) if *old > 0.0 => {
                100.0 * (new / old - 1.0)
            }
            _ => return String::new(),
        };
        match (size * 10.0).round() / 10.0 {
            0.0 => "0".to_owned(),
            size => format!("{size:+.*}{}", usize::from(size.abs() < 10.0), self.unit()),
        }
    }

    pub fn limit_in_words(&self) -> String {
        String::from_iter(
            self.limit
                .map(|limit| format!("{}{}", units::digits(limit), self.unit())),
        )
    }

    /// The change in words, such as `login p95 went from 10ms to 14ms (+40%)`.
    pub fn in_words(&self) -> String {
        let [before, after] = self.sides();
        let since = String::from_iter(self.since.map(|run| format!(" in run {run}")));
        format!(
            "{} {} went from {before}{since} to {after} ({})",
            self.subject,
            self.measure,
            self.difference()
        )
        .trim_end_matches(" ()")
        .to_owned()
    }
}

impl Comparison {
    /// Notes the targets of the two runs, if both have one and they differ.
    pub fn against(mut self, targets: [Option<String>; 2]) -> Self {
        if let [Some(old), Some(new)] = targets
            && old != new
        {
            self.targets = Some([old, new]);
            self.notes.extend(self.other_target());
        }
        self
    }

    /// A sentence that says so, if the runs had different targets.
    pub fn other_target(&self) -> Option<String> {
        let [old, new] = self.targets.as_ref()?;
        Some(format!(
            "run {} had another target than run {}: {old}, not {new}",
            self.before, self.after
        ))
    }

    /// The conclusion rests on drift alone: no figure is worse than in `before` itself.
    pub fn is_drift(&self) -> bool {
        self.conclusion == Drift::Worse && self.with(Drift::Worse).all(|one| one.since.is_some())
    }

    pub fn with(&self, finding: Drift) -> impl Iterator<Item = &Change> {
        self.changes
            .iter()
            .filter(move |change| change.finding == finding)
    }

    /// The comparison's conclusion, with the main grounds.
    pub fn headline(&self) -> String {
        let grounds = match self.conclusion {
            Drift::Unclear => String::from_iter(
                self.with(Drift::Unclear)
                    .filter_map(|one| one.reason.clone())
                    .chain(self.notes.iter().cloned())
                    .chain(self.with(Drift::Unclear).map(Change::in_words))
                    .take(1),
            ),
            Drift::Same => String::new(),
            finding => units::list(self.with(finding).map(Change::in_words), 3),
        };
        let link = match self.conclusion {
            Drift::Worse | Drift::Better => "than",
            Drift::Unclear => "the change from",
            Drift::Same | Drift::Changed => "from",
        };
        let before = match self.is_drift() {
            true => "earlier runs, by drift".to_owned(),
            false => format!("run {}", self.before),
        };
        let aside = self.targets.as_ref().map_or("", |_| " (another target)");
        format!("{} {link} {before}{aside}: {grounds}", self.conclusion)
            .trim_end_matches(": ")
            .to_owned()
    }
}
