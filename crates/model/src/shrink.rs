//! Finds a shorter legal walk that fails in the same way.
//!
//! It leaves edges out of the shortest walk so far, in runs that get shorter, and has the lookahead mend
//! each gap. Once nothing more can be left out, it tries every shorter walk if they are few enough.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::time::{Duration, Instant};

use testrig_protocol::model::{ElementId, StepResult};

use crate::Graph;
use crate::lookahead::{Lookahead, Position, Search};

/// Up to so many edges, every run of them is left out in turn, and every pair.
const FEW: usize = 24;
/// The most walks that are tried to prove that none is shorter, and the most ways looked at for them.
const MOST_SHORTER: usize = 200;
const MOST_BRANCHES: usize = 20_000;
/// Only slow scripts take this long.
const LONGEST_MENDING: Duration = Duration::from_secs(5);

/// What is left of a failure's words without those that vary from walk to walk: numbers, ids, and
/// whatever is in brackets.
pub(crate) fn likeness(answer: &StepResult) -> String {
    if !answer.cause.is_empty() {
        return answer.cause.clone();
    }
    let mut depth = 0_u32;
    let line = answer.result.lines().find(|line| !line.trim().is_empty());
    let outside = line.unwrap_or_default().chars().filter(|&letter| {
        let change = i32::from("[{".contains(letter)) - i32::from("]}".contains(letter));
        depth = depth.saturating_add_signed(change);
        depth == 0
    });
    let outside = String::from_iter(outside);
    let words = outside
        .split_whitespace()
        .filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    Vec::from_iter(words.map(|word| word.trim_end_matches('s'))).join(" ")
}

/// One way to make a candidate.
enum Reduction {
    /// The walk without the edges in these ranges.
    Without([std::ops::Range<usize>; 2]),
    /// The failing walk itself, to see whether it fails again.
    Again,
    AllShorter,
    Exactly(Vec<ElementId>),
}

pub(crate) enum ShrinkStep {
    Try(Vec<ElementId>),
    /// The reduction came to nothing. Ask again.
    Pass,
    Done,
}

pub(crate) struct Shrinker {
    graph: Rc<Graph>,
    /// The shortest failing walk so far, which ends with the element that failed.
    pub best: Vec<ElementId>,
    likeness: String,
    /// The reductions to try, the next one last.
    reductions: Vec<Reduction>,
    /// The hashes of walks that are known to pass, or could not be made.
    cleared: HashSet<u64>,
    /// The hashes of walks that fail in another way, and so end every walk that begins with them.
    barred: HashSet<u64>,
    pub reproduced: Option<bool>,
    is_exhaustive: bool,
}

/// The hash of each beginning of a walk.
fn hashes(walk: &[ElementId]) -> impl Iterator<Item = u64> {
    walk.iter().scan(DefaultHasher::new(), |hasher, id| {
        id.hash(hasher);
        Some(hasher.finish())
    })
}

impl Shrinker {
    pub fn new(graph: Rc<Graph>, walk: Vec<ElementId>, answer: &StepResult) -> Self {
        let (reductions, cleared, barred) = Default::default();
        let mut shrinker = Self {
            graph,
            best: walk.clone(),
            likeness: likeness(answer),
            reductions,
            cleared,
            barred,
            reproduced: None,
            is_exhaustive: false,
        };
        shrinker.passed(&walk[..walk.len() - 1]);
        shrinker.think(usize::MAX, 0);
        shrinker
    }

    pub fn is_minimal(&self) -> bool {
        self.is_exhaustive && self.reductions.is_empty() && self.reproduced == Some(true)
    }

    /// Elements of one name do the same, wherever they are.
    fn is_culprit(&self, id: ElementId) -> bool {
        self.best
            .last()
            .is_some_and(|&last| self.graph[last].name() == self.graph[id].name())
    }

    /// The edges before the failure.
    fn edges(&self) -> Vec<ElementId> {
        let before = &self.best[..self.best.len() - 1];
        before
            .iter()
            .copied()
            .filter(|&id| self.graph[id].is_edge())
            .collect()
    }

    /// Lists what to try, from the run of `size` edges at `from`. What came before that is tried last.
    fn think(&mut self, size: usize, from: usize) {
        let count = self.edges().len();
        let without = |range: std::ops::Range<usize>| Reduction::Without([range, 0..0]);
        let mut reductions = Vec::new();
        if self.reproduced.is_none() {
            // The cause is most often near the end, and short walks are cheap.
            let kept = [0]
                .into_iter()
                .chain((0..).map(|power| 1 << power))
                .take_while(|&kept| kept < count);
            reductions.extend(
                kept.map(|kept| without(0..count - kept))
                    .chain([Reduction::Again]),
            );
        }
        let sizes = std::iter::successors(Some(count.div_ceil(2).max(1)), |&size| {
            (size > 1).then(|| size.div_ceil(2))
        });
        let runs = sizes.flat_map(|size| {
            (0..count)
                .step_by(size)
                .map(move |start| start..count.min(start + size))
        });
        let (later, earlier): (Vec<_>, Vec<_>) =
            runs.partition(|run| run.len() < size || run.len() == size && run.start >= from);
        reductions.extend(later.into_iter().chain(earlier).map(without));
        if count <= FEW {
            let pairs =
                || (0..count).flat_map(|first| (first + 1..count).map(move |last| (first, last)));
            reductions.extend(pairs().map(|(first, last)| without(first..last + 1)));
            reductions.extend(
                pairs().map(|(first, last)| Reduction::Without([first..first + 1, last..last + 1])),
            );
        }
        reductions.push(Reduction::AllShorter);
        reductions.reverse();
        (self.reductions, self.is_exhaustive) = (reductions, false);
    }

    /// The idea stays until [`hear`](Self::hear) says what came of it.
    pub fn advise(&mut self, lookahead: &mut Lookahead) -> ShrinkStep {
        let candidate = match self.reductions.last() {
            None => return ShrinkStep::Done,
            Some(Reduction::Again) => return ShrinkStep::Try(self.best.clone()),
            Some(Reduction::Without(gaps)) => {
                let edges = self.edges().into_iter().enumerate();
                let kept = edges.filter(|(at, _)| gaps.iter().all(|gap| !gap.contains(at)));
                let kept = Vec::from_iter(kept.map(|(_, id)| id));
                let mend = |lookahead: &mut Lookahead| {
                    self.mend(kept.iter().copied(), lookahead)
                        .filter(|walk| self.is_untried(walk))
                };
                // The trial itself asks each guard, so a wrong guess costs only a walk.
                match lookahead.is_unsure() {
                    true => lookahead.blindly(mend),
                    false => mend(lookahead),
                }
            }
            Some(Reduction::Exactly(walk)) => Some(walk.clone()),
            Some(Reduction::AllShorter) => {
                let shorter = match lookahead.is_unsure() {
                    true => lookahead.blindly(|lookahead| self.all_shorter(lookahead)),
                    false => self.all_shorter(lookahead),
                };
                self.is_exhaustive = shorter.is_some();
                self.reductions = shorter
                    .into_iter()
                    .flatten()
                    .rev()
                    .map(Reduction::Exactly)
                    .collect();
                return ShrinkStep::Pass;
            }
        };
        match candidate.filter(|walk| self.is_untried(walk)) {
            Some(walk) => ShrinkStep::Try(walk),
            None => {
                self.reductions.pop();
                ShrinkStep::Pass
            }
        }
    }

    fn is_untried(&self, walk: &[ElementId]) -> bool {
        !hashes(walk).any(|hash| self.barred.contains(&hash))
            && hashes(walk)
                .last()
                .is_some_and(|hash| !self.cleared.contains(&hash))
    }

    /// A legal walk over these edges to the failing element, if it is shorter than the best.
    fn mend(
        &self,
        edges: impl Iterator<Item = ElementId>,
        lookahead: &mut Lookahead,
    ) -> Option<Vec<ElementId>> {
        let (mut walk, mut at, began) = (Vec::new(), lookahead.start.clone(), Instant::now());
        for edge in edges.map(Some).chain([None]) {
            let is_goal = |id| edge.map_or_else(|| self.is_culprit(id), |edge| id == edge);
            // An edge that cannot be come to any more is left out too.
            let way = lookahead
                .find(&mut Search::new(at.clone(), &is_goal))
                .or(edge.map(|_| Vec::new()))?;
            for id in way {
                at = (Some(id), lookahead.enter(id, &at.1)?);
                walk.push(id);
            }
            if walk.len() >= self.best.len() || began.elapsed() > LONGEST_MENDING {
                return None;
            }
        }
        Some(walk)
    }

    /// The untried walks to the failing element that are shorter than the best, the shortest first.
    fn all_shorter(&self, lookahead: &mut Lookahead) -> Option<Vec<Vec<ElementId>>> {
        let (mut level, mut found, mut branches): (Vec<(Vec<ElementId>, Position)>, _, _) =
            (vec![(Vec::new(), lookahead.start.clone())], Vec::new(), 0);
        for _ in 1..self.best.len() {
            for (walk, (at, state)) in std::mem::take(&mut level) {
                for id in self.graph.after(at) {
                    let Some(after) = lookahead.enter(id, &state) else {
                        continue;
                    };
                    let longer = [&walk, &[id][..]].concat();
                    found.extend(
                        (self.is_culprit(id) && self.is_untried(&longer)).then(|| longer.clone()),
                    );
                    level.push((longer, (Some(id), after)));
                    branches += 1;
                }
                if branches > MOST_BRANCHES || found.len() > MOST_SHORTER {
                    return None;
                }
            }
        }
        Some(found)
    }

    fn passed(&mut self, walk: &[ElementId]) {
        let telling = Vec::from_iter(
            walk.iter()
                .zip(hashes(walk))
                .filter(|(id, _)| self.is_culprit(**id)),
        );
        self.cleared
            .extend(telling.into_iter().map(|(_, hash)| hash));
    }

    /// Takes a trial as far as it went, with the answer of its last step if that failed.
    /// Returns whether it failed in the same way.
    pub fn hear(&mut self, walk: &[ElementId], failure: Option<&StepResult>) -> bool {
        let reduction = self.reductions.pop();
        // A walk that could not even be launched has shown nothing.
        self.is_exhaustive &= !walk.is_empty();
        let is_same = walk.last().zip(failure).is_some_and(|(&last, answer)| {
            self.is_culprit(last) && likeness(answer) == self.likeness
        });
        self.passed(&walk[..walk.len().saturating_sub(failure.iter().len())]);
        match reduction {
            Some(Reduction::Again) if !is_same => {
                (self.reproduced, self.reductions) = (Some(false), Vec::new())
            }
            _ if is_same && walk.len() < self.best.len() => {
                let is_first = self.reproduced.replace(true).is_none();
                self.best = walk.to_vec();
                match reduction {
                    Some(Reduction::Without([gap, _])) if !is_first => {
                        self.think(gap.len(), gap.start)
                    }
                    _ => self.think(usize::MAX, 0),
                }
            }
            _ if is_same => self.reproduced = Some(true),
            _ => self.barred.extend(failure.and(hashes(walk).last())),
        }
        is_same
    }
}
