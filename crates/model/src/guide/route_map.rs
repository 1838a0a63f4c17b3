//! Routes that take no search: each costs as much as it is long, though it may not be the shortest.
//!
//! Each component has a root, a tree of ways to it and a tree of ways from it, which avoid guards
//! where they can. A route goes towards the root until it is above its target, and then down.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use testrig_protocol::model::ElementId;

use crate::Graph;

/// The most of a component's next targets that are looked through for one that no other walk has taken.
const MOST_LOOKS: usize = 1024;

/// What is left to do in a component. Both lose their first once that is of no more use.
#[derive(Clone, Default)]
struct Region {
    /// Neighbours in the tree follow one another.
    targets: VecDeque<ElementId>,
    /// Each exit's last element in this component, and the first in another.
    exits: VecDeque<(Option<ElementId>, ElementId)>,
}

pub(super) struct RouteMap {
    graph: Rc<Graph>,
    /// The next element on each one's way to its root. `parents` has the one before it on the way from there.
    inward: Vec<Option<ElementId>>,
    parents: Vec<Option<ElementId>>,
    /// The places of an element and all below it, in the order of a walk around the tree.
    spans: Vec<Range<usize>>,
    /// A region for each component, and the last for a walk that has not begun.
    regions: Vec<Region>,
}

/// Breadth first, with guarded edges put off. It returns each element that is reached, after the one that it is reached from.
fn spread(
    graph: &Graph,
    roots: &[ElementId],
    links: &[Vec<ElementId>],
) -> Vec<(ElementId, Option<ElementId>)> {
    let (mut found, mut is_seen) = (Vec::new(), vec![false; graph.len()]);
    let mut plain = VecDeque::from_iter(roots.iter().map(|&id| (id, None)));
    let mut guarded = VecDeque::new();
    while let Some((id, from)) = plain.pop_front().or_else(|| guarded.pop_front()) {
        if !std::mem::replace(&mut is_seen[id.index()], true) {
            found.push((id, from));
            for &next in &links[id.index()] {
                match graph[next].item.guard.is_empty() {
                    true => plain.push_back((next, Some(id))),
                    false => guarded.push_back((next, Some(id))),
                }
            }
        }
    }
    found
}

impl RouteMap {
    pub fn new(graph: Rc<Graph>, wanted: impl Fn(ElementId) -> bool) -> Self {
        let mut regions = vec![Region::default(); graph.components.len()];
        let [mut all, mut onward, mut backward, mut children] =
            [(); 4].map(|()| vec![Vec::new(); graph.len()]);
        for (from, to) in graph.links() {
            all[from.index()].push(to);
            if graph[from].component == graph[to].component {
                onward[from.index()].push(to);
                backward[to.index()].push(from);
            } else {
                let region = &mut regions[graph[from].component];
                region.exits.push_back((Some(from), to));
            }
        }
        let mut has_root = vec![false; regions.len()];
        let reached = spread(&graph, &graph.starts, &all).into_iter();
        let mut roots = Vec::from_iter(reached.map(|(id, _)| id));
        roots.retain(|&id| !std::mem::replace(&mut has_root[graph[id].component], true));

        let (mut inward, mut parents) = (vec![None; graph.len()], vec![None; graph.len()]);
        for (id, next) in spread(&graph, &roots, &backward) {
            inward[id.index()] = next;
        }
        for (id, parent) in spread(&graph, &roots, &onward) {
            parents[id.index()] = parent;
            parent
                .iter()
                .for_each(|parent| children[parent.index()].push(id));
        }
        let (mut spans, mut open, mut place) = (vec![0..0; graph.len()], roots, 0);
        while let Some(&id) = open.last() {
            // A span is begun when its element is first on top, and ends wherever the walk is when it leaves.
            if spans[id.index()].is_empty() {
                spans[id.index()].start = place;
                place += 1;
                let region = &mut regions[graph[id].component];
                region.targets.extend(wanted(id).then_some(id));
            }
            spans[id.index()].end = place;
            match children[id.index()].pop() {
                Some(child) => open.push(child),
                None => _ = open.pop(),
            }
        }
        regions.push(Region {
            exits: graph.starts.iter().map(|&start| (None, start)).collect(),
            ..Region::default()
        });
        Self {
            graph,
            inward,
            parents,
            spans,
            regions,
        }
    }

    /// Adds the way between two elements of one component.
    pub fn connect(&self, mut at: ElementId, to: ElementId, way: &mut Vec<ElementId>) {
        while !self.spans[at.index()].contains(&self.spans[to.index()].start)
            && let Some(next) = self.inward[at.index()]
        {
            way.push(next);
            at = next;
        }
        let upwards = std::iter::successors(Some(to), |id| self.parents[id.index()]);
        let turn = way.len();
        way.extend(upwards.take_while(|&id| id != at));
        way[turn..].reverse();
    }

    /// The way to a target of the first component that still has a `wanted` one. It is empty if the walk is on that target.
    pub fn way(
        &mut self,
        from: Option<ElementId>,
        stays_within: bool,
        wanted: impl Fn(ElementId) -> bool,
        is_free: impl Fn(ElementId) -> bool,
    ) -> Option<Vec<ElementId>> {
        let mut chain = vec![from.map_or(self.regions.len() - 1, |id| self.graph[id].component)];
        let target = loop {
            let region = &mut self.regions[*chain.last()?];
            while region.targets.pop_front_if(|id| !wanted(*id)).is_some() {}
            match region.exits.front() {
                _ if !region.targets.is_empty() => {
                    chain.pop();
                    let mut next = region.targets.iter().copied().take(MOST_LOOKS);
                    break next.find(|&id| is_free(id));
                }
                _ if stays_within => return None,
                Some(&(_, next)) => chain.push(self.graph[next].component),
                None => {
                    chain.pop();
                    self.regions[*chain.last()?].exits.pop_front();
                }
            }
        };
        let (mut at, mut way) = (from, Vec::new());
        for region in chain {
            // Exits take turns, so that walks spread out and a shut one holds up no other.
            let (last, next) = self.regions[region].exits[0];
            self.regions[region].exits.rotate_left(1);
            at.zip(last)
                .into_iter()
                .for_each(|(at, last)| self.connect(at, last, &mut way));
            way.push(next);
            at = Some(next);
        }
        self.connect(at?, target?, &mut way);
        Some(way)
    }

    /// Lets other targets go before that of this way, and before so many `more` of its neighbours.
    pub fn put_off(&mut self, way: &[ElementId], more: usize) {
        if let Some(&target) = way.last() {
            let targets = &mut self.regions[self.graph[target].component].targets;
            let place = targets.iter().position(|&id| id == target);
            targets.rotate_left(place.map_or(0, |place| place + 1));
            targets.rotate_left(more.min(targets.len() / 3));
        }
    }
}
