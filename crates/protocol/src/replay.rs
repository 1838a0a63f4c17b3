//! What a replay finds: its totals, what people see of them, and what a worker leaves at the end.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::units;
use crate::view::Latency;

/// Why a case did not match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The response's status differs.
    Result,
    /// The response's body differs, or a header that carries meaning.
    Content,
    /// The case got no answer that could be compared.
    Error,
    /// The case needs a value from a case that failed.
    Blocked,
}

impl Reason {
    pub fn is_mismatch(self) -> bool {
        matches!(self, Self::Result | Self::Content)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Result => "result",
            Self::Content => "content",
            Self::Error => "error",
            Self::Blocked => "blocked",
        })
    }
}

/// Each time that a case is played counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub cases: u64,
    pub matched: u64,
    pub mismatched: u64,
    pub errors: u64,
    pub blocked: u64,
    /// The mismatched cases, by reason.
    pub by_reason: ByReason,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByReason {
    pub result: u64,
    pub content: u64,
}

impl Counts {
    #[inline]
    pub fn add(&mut self, reason: Option<Reason>) {
        self.cases += 1;
        self.mismatched += u64::from(reason.is_some_and(Reason::is_mismatch));
        *match reason {
            None => &mut self.matched,
            Some(Reason::Result) => &mut self.by_reason.result,
            Some(Reason::Content) => &mut self.by_reason.content,
            Some(Reason::Error) => &mut self.errors,
            Some(Reason::Blocked) => &mut self.blocked,
        } += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        self.cases += other.cases;
        self.matched += other.matched;
        self.mismatched += other.mismatched;
        self.errors += other.errors;
        self.blocked += other.blocked;
        self.by_reason.result += other.by_reason.result;
        self.by_reason.content += other.by_reason.content;
    }

    /// The counts in words, such as `37 matched, 2 mismatched, 1 blocked`.
    pub fn in_words(&self) -> String {
        let mut words = vec![
            format!("{} matched", units::count(self.matched)),
            format!("{} mismatched", units::count(self.mismatched)),
        ];
        words.extend((self.errors > 0).then(|| units::counted(self.errors, "error")));
        words.extend((self.blocked > 0).then(|| format!("{} blocked", units::count(self.blocked))));
        words.join(", ")
    }
}

/// Times in milliseconds, for their mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Times {
    pub sum: f64,
    pub count: u64,
}

impl Times {
    #[inline]
    pub fn add(&mut self, milliseconds: Option<f64>) {
        self.sum += milliseconds.unwrap_or_default();
        self.count += u64::from(milliseconds.is_some());
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| (1e3 * self.sum / self.count as f64).round() / 1e3)
    }
}

/// The counts and times of some cases. The recorded times are those of the cases that got an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CaseTotals {
    pub counts: Counts,
    pub old: Times,
    pub new: Times,
}

impl CaseTotals {
    pub fn merge(&mut self, other: &Self) {
        self.counts.merge(&other.counts);
        for (own, other) in [(&mut self.old, other.old), (&mut self.new, other.new)] {
            (own.sum, own.count) = (own.sum + other.sum, own.count + other.count);
        }
    }
}

/// One difference, with all the cases that have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub cause: String,
    pub reason: Reason,
    pub count: u64,
    /// The count for each of the first 50 types of request.
    #[serde(default)]
    pub types: BTreeMap<String, u64>,
    pub example: Option<Example>,
}

impl Finding {
    const MOST_TYPES: usize = 50;
    /// Stands for all types beyond the most.
    const OTHER_TYPES: &str = "other types";

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        for (kind, count) in other.types {
            let has_room = self.types.len() < Self::MOST_TYPES || self.types.contains_key(&kind);
            let kind = if has_room {
                kind
            } else {
                Self::OTHER_TYPES.to_owned()
            };
            *self.types.entry(kind).or_default() += count;
        }
    }
}

/// The first case that had a cause.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Example {
    pub uuid: String,
    /// The request's method and path.
    pub request: String,
    /// The differences, or what to do, in words.
    pub details: Vec<String>,
    /// The known-good response beside the new one. A line that one lacks is `None`.
    pub lines: Vec<[Option<String>; 2]>,
}

impl Example {
    /// Stands on both sides for lines that are left out.
    pub const FOLD: &str = "⋯";
}

/// A case that failed to match, for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    /// The case's place in the script, from 1.
    pub number: u32,
    pub uuid: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub reason: Reason,
    pub count: u64,
    /// The details of the first time that the case mismatched.
    pub details: Vec<String>,
}

impl Mismatch {
    /// Adds to a list that is in order, as far as it may grow.
    pub fn add_to(self, list: &mut Vec<Self>, most: usize) {
        match list.binary_search_by_key(&(self.number, self.reason), |one| (one.number, one.reason))
        {
            Ok(at) => list[at].count += self.count,
            Err(at) if list.len() < most => list.insert(at, self),
            Err(_) => {}
        }
    }
}

/// What has been found, in all or since the report before. Its size has a bound.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub types: BTreeMap<String, CaseTotals>,
    pub causes: Vec<Finding>,
    pub mismatches: Vec<Mismatch>,
    /// The cases that went to the secondary server.
    pub on_secondary: u64,
}

impl Findings {
    pub const MOST_CAUSES: usize = 50;
    pub const MOST_MISMATCHES: usize = 1000;
    /// Stands for all causes beyond the most.
    pub const OTHER: &str = "other causes";

    /// All that the findings quote of requests and responses.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let examples = self.causes.iter_mut().flat_map(|one| &mut one.example);
        let shown = examples.flat_map(|one| {
            one.lines
                .iter_mut()
                .flatten()
                .flatten()
                .chain(&mut one.details)
                .chain([&mut one.request])
        });
        shown.chain(self.mismatches.iter_mut().flat_map(|one| &mut one.details))
    }

    pub fn total(&self) -> CaseTotals {
        let mut total = CaseTotals::default();
        self.types.values().for_each(|totals| total.merge(totals));
        total
    }

    pub fn merge(&mut self, other: Self) {
        for (kind, totals) in other.types {
            self.types.entry(kind).or_default().merge(&totals);
        }
        for mut finding in other.causes {
            let is_known = self.causes.iter().any(|one| one.cause == finding.cause);
            if !is_known && self.causes.len() >= Self::MOST_CAUSES {
                finding.cause = Self::OTHER.to_owned();
            }
            match self
                .causes
                .iter_mut()
                .find(|one| one.cause == finding.cause)
            {
                Some(known) => known.merge(finding),
                None => self.causes.push(finding),
            }
        }
        for mismatch in other.mismatches {
            mismatch.add_to(&mut self.mismatches, Self::MOST_MISMATCHES);
        }
        self.on_secondary += other.on_secondary;
    }
}

/// A replay as people and their scripts see it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReplayView {
    /// Where the script is on the submitter's machine.
    pub script: PathBuf,
    pub testname: String,
    pub testnumber: Option<String>,
    pub target: String,
    pub secondary: Option<String>,
    pub ignorecontent: bool,
    pub numthreads: u32,
    pub numiterations: u32,
    /// The script's cases, times the threads and the iterations.
    pub asked: u64,
    #[serde(flatten)]
    pub counts: Counts,
    /// How many cases went to the secondary server.
    pub on_secondary: u64,
    pub seconds: f64,
    /// The mean time of the recorded responses.
    pub old_ms: Option<f64>,
    /// The mean time of the new responses.
    pub new_ms: Option<f64>,
    pub latency_ms: Latency,
    /// The types of case, those with the most trouble first.
    pub types: Vec<TypeView>,
    /// Mismatches before errors and blocked cases, and then the commonest first.
    pub causes: Vec<Finding>,
    /// The mismatches. While the run goes on, or for a lost agent, these are up to 1,000 and lack details.
    pub mismatches: Vec<Mismatch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TypeView {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(flatten)]
    pub counts: Counts,
    pub old_ms: Option<f64>,
    pub new_ms: Option<f64>,
}

impl ReplayView {
    /// The progress, from 0 to 1.
    pub fn progress(&self) -> f64 {
        self.counts.cases as f64 / self.asked.max(1) as f64
    }

    pub fn progress_in_words(&self) -> String {
        format!(
            "{} of {}",
            units::count(self.counts.cases),
            units::counted(self.asked, "case")
        )
    }

    /// What is played, and where.
    pub fn subject(&self) -> String {
        let name = self.script.file_name().unwrap_or_default().display();
        format!("{name} at {}", self.target)
    }
}

/// What a worker leaves with the hub when its part is done. Its size follows the script's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReplayResults {
    /// Every case of the script.
    pub cases: Vec<CaseResult>,
    /// Every reason why a case did not match, in order. Errors and blocked cases are among them.
    pub troubles: Vec<Mismatch>,
    /// A script with the new responses: of all cases if there was one thread, or else of those
    /// that mismatched.
    pub answers: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseResult {
    pub uuid: String,
    pub kind: String,
    pub request: String,
    pub is_played: bool,
    pub old_ms: Option<f64>,
    /// The time of the case's last response. With several threads, only a case that mismatched has one.
    pub new_ms: Option<f64>,
}

impl ReplayResults {
    /// Takes in the cases and troubles of an earlier lease.
    pub fn add(&mut self, earlier: Self) {
        for (case, other) in self.cases.iter_mut().zip(earlier.cases) {
            case.is_played |= other.is_played;
            case.new_ms = case.new_ms.or(other.new_ms);
        }
        self.troubles.extend(earlier.troubles);
        self.troubles.sort_by_key(|one| (one.number, one.reason));
        self.troubles.dedup_by(|next, kept| {
            let is_same = (next.number, next.reason) == (kept.number, kept.reason);
            kept.count += if is_same { next.count } else { 0 };
            is_same
        });
    }

    /// Each case with its troubles.
    pub fn by_case(&self) -> impl Iterator<Item = (&CaseResult, &[Mismatch])> {
        let mut rest = &self.troubles[..];
        (1..).zip(&self.cases).map(move |(number, case)| {
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|one| one.number <= number));
            (case, own)
        })
    }
}
