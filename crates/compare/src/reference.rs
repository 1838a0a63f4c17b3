//! What `--baseline last` and `branch:NAME` know of a load's earlier runs, and which one they take.
//!
//! A run is held against the latest run that can be trusted, which shows a sudden change, and
//! against an anchor, which shows small changes that add up. A figure's anchor is its value in the
//! first run, or in the one that a person accepted. By itself it only ever moves for the better.

use serde::{Deserialize, Serialize};
use testrig_plan::{Baseline, Mark, Measure, Tolerance};
use testrig_protocol::comparison::Drift;
use testrig_protocol::view::RunView;
use testrig_protocol::{Verdict, units};

use crate::limit::{assess_drift, harm, has_enough_requests, or_usual, width};
use crate::marks::{by_key, figures, key};
use crate::noise::{MOST_RUNS, Noise};

/// In percent. A figure that much worse than its anchor is a regression, and tells nothing of noise.
const BEYOND_NOISE: f64 = 50.0;

/// The passed runs of one name, target and level. It has their figures, so it outlasts them.
///
/// It is stored. A new field needs `#[serde(default)]`, and none may be renamed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// The first run, or the one that was accepted last.
    first: Baseline,
    is_accepted: bool,
    anchors: Vec<Mark>,
    /// The latest runs from `first` on, the oldest first.
    recent: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    figures: Baseline,
    /// The run could not be told from its own baseline.
    is_unclear: bool,
}

fn is_unclear(run: &RunView) -> bool {
    run.comparison.as_ref().map(|one| one.conclusion) == Some(Drift::Unclear)
}

/// Whether nothing but its baseline kept a run from passing.
fn failed_only_by_baseline(run: &RunView) -> bool {
    let is_worse = run.comparison.as_ref().map(|one| one.conclusion) == Some(Drift::Worse);
    is_worse && run.verdict == Some(Verdict::Failed) && run.reasons.len() == 1
}

impl Reference {
    fn new(first: Baseline, is_accepted: bool) -> Self {
        Self {
            is_accepted,
            anchors: first.marks.clone(),
            recent: vec![Entry {
                figures: first.clone(),
                is_unclear: false,
            }],
            first,
        }
    }

    /// Starts anew from a run that a person vouches for. The error says why that run will not do.
    pub fn accept(run: &RunView) -> Result<Self, String> {
        let figures = figures(run);
        Err(match figures.flaw.clone() {
            _ if run.load.is_none() => format!("it is of the kind {}, and no load", run.kind),
            Some(flaw) => flaw,
            None if run.verdict == Some(Verdict::Passed) || failed_only_by_baseline(run) => {
                return Ok(Self::new(figures, true));
            }
            None => format!(
                "it has failed whatever its baseline: {}",
                units::list(run.reasons.iter().cloned(), 1)
            ),
        })
    }

    /// Adds a finished run to what is known, which may be nothing yet.
    pub fn record(known: &mut Option<Self>, run: &RunView) {
        let (figures, is_unclear) = (figures(run), is_unclear(run));
        match known {
            _ if run.verdict != Some(Verdict::Passed) => {}
            _ if figures.flaw.is_some() || figures.marks.is_empty() => {}
            None if is_unclear => {}
            None => *known = Some(Self::new(figures, false)),
            // This run was under way while a later run was accepted.
            Some(known) if known.is_accepted && figures.run <= known.first.run => {}
            Some(known) if known.is_outgrown_by(&figures) => *known = Self::new(figures, false),
            Some(known) => {
                if !is_unclear {
                    known.move_anchors(&figures);
                }
                known.recent.push(Entry {
                    figures,
                    is_unclear,
                });
                let surplus = known.recent.len().saturating_sub(MOST_RUNS);
                known.recent.drain(..surplus);
            }
        }
    }

    /// Whether the reference rests on a run too short to compare with, and this one is long enough and no slower.
    fn is_outgrown_by(&self, run: &Baseline) -> bool {
        let new = by_key(&run.marks);
        let anchors = self.anchors.iter();
        let medians = anchors.filter(|anchor| anchor.measure == Measure::P50);
        let pairs = medians.map(|anchor| Some((anchor, *new.get(&key(anchor))?)));
        let Some(pairs) = pairs.collect::<Option<Vec<_>>>() else {
            return false;
        };
        let is_no_slower = |&(old, new): &(&Mark, &Mark)| {
            !has_enough_requests(old) && harm(old, new) <= width(Measure::P50, or_usual(None))
        };
        pairs.iter().all(is_no_slower)
            && pairs.iter().any(|(_, new)| has_enough_requests(new))
            && !is_worse(&self.anchors, run, None)
    }

    /// Each figure moves alone, so that a gain in one step does not forgive a loss in another.
    fn move_anchors(&mut self, run: &Baseline) {
        let Some((latest, earlier)) = self.recent.split_last() else {
            return;
        };
        let anchors = self.noise(earlier, None).added_to(&self.anchors);
        let (new, previous) = (by_key(&run.marks), by_key(&latest.figures.marks));
        let is_sound = !is_worse(&anchors, run, None);
        let moved = anchors.iter().map(|anchor| {
            let finding = |mark: &Mark| assess_drift(anchor, mark, None).finding;
            let previous = previous.get(&key(anchor)).filter(|_| !latest.is_unclear);
            let chosen = match (new.get(&key(anchor)), previous) {
                // One fast run may be luck. Two in a row are a gain, of which the smaller is sure.
                (Some(&new), Some(&previous))
                    if [new, previous].map(finding) == [Drift::Better; 2] =>
                {
                    match harm(previous, new) > 0.0 {
                        true => new,
                        false => previous,
                    }
                }
                // An anchor with too few requests gives way to one that can show more.
                (Some(&new), _)
                    if !has_enough_requests(anchor) && has_enough_requests(new) && is_sound =>
                {
                    new
                }
                _ => anchor,
            };
            Mark {
                noise: None,
                ..chosen.clone()
            }
        });
        let known = by_key(&anchors);
        let is_added = |new: &&Mark| !known.contains_key(&key(new));
        let added = run.marks.iter().filter(is_added);
        self.anchors = moved.chain(added.cloned()).collect();
    }

    fn noise(&self, runs: &[Entry], tolerance: Option<Tolerance>) -> Noise {
        let (anchors, most) = (by_key(&self.anchors), or_usual(tolerance).max(BEYOND_NOISE));
        let marks = runs.iter().flat_map(|run| &run.figures.marks);
        Noise::of(marks.filter(|mark| {
            let anchor = anchors.get(&key(mark));
            anchor.is_none_or(|anchor| harm(anchor, mark) <= width(mark.measure, most))
        }))
    }

    /// The target of the latest run.
    pub fn target(&self) -> Option<&str> {
        self.recent.last()?.figures.target.as_deref()
    }

    pub fn has_several_runs(&self) -> bool {
        self.recent.len() > 1
    }

    /// What the next run is held against.
    pub fn baseline(&self, tolerance: Option<Tolerance>) -> Baseline {
        let noise = self.noise(&self.recent, tolerance);
        let anchors = noise.added_to(&self.anchors);
        // A run may have passed without a baseline, against another, or by a wider tolerance.
        let mut trusted = (self.recent.iter().rev())
            .filter(|run| !run.is_unclear && run.figures.run != self.first.run)
            .map(|run| &run.figures)
            .filter(|run| !is_worse(&anchors, run, tolerance))
            .chain([&self.first]);
        let (chosen, previous) = (trusted.next().unwrap_or(&self.first), trusted.next());
        Baseline {
            runs: self.recent.len() as u32,
            tolerance,
            marks: noise.added_to(&chosen.marks),
            previous: previous.map_or_else(Vec::new, |run| run.marks.clone()),
            anchors,
            notes: self.notes(chosen.run),
            ..chosen.clone()
        }
    }

    /// Where the anchor is from, and why later runs than the `chosen` one were not taken.
    fn notes(&self, chosen: u32) -> Vec<String> {
        let first = self.first.run;
        let anchor = match self.is_accepted {
            true => Some(format!(
                "drift is measured from run {first}, which was accepted"
            )),
            false => (first != chosen).then(|| format!("drift is measured from run {first}")),
        };
        let skipped = |is_unclear: bool, why: &str| {
            let later = self.recent.iter().rev();
            let later = later.take_while(|run| run.figures.run != chosen);
            let ids = later.filter(|run| run.is_unclear == is_unclear);
            let ids = units::list(ids.map(|run| format!("run {}", run.figures.run)), 3);
            (!ids.is_empty()).then(|| format!("not taken as the baseline, {why}: {ids}"))
        };
        let mut notes = Vec::from_iter(anchor);
        notes.extend(skipped(false, "for being worse than earlier runs"));
        notes.extend(skipped(true, "for an unclear comparison"));
        notes
    }
}

fn is_worse(anchors: &[Mark], run: &Baseline, tolerance: Option<Tolerance>) -> bool {
    let marks = by_key(&run.marks);
    anchors.iter().any(|anchor| {
        let mark = marks.get(&key(anchor));
        mark.is_some_and(|mark| assess_drift(anchor, mark, tolerance).finding == Drift::Worse)
    })
}
