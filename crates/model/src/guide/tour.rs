//! The shortest walk over a set of edges: the directed postman's problem, with an open end.
//!
//! Where more of the edges enter a vertex than leave it, the walk must repeat others to go on. The
//! cheapest repeats are a flow of least cost, and with them one trail takes every edge once.

use std::collections::VecDeque;

use testrig_protocol::model::ElementId;

use crate::Graph;

/// How often links may be looked at. Beyond it, going to the nearest edge each time has to do.
const MOST_WORK: usize = 100_000_000;

/// From one vertex to another, by an edge or by a shared state.
struct Link {
    ends: [usize; 2],
    edge: Option<ElementId>,
    repeats: usize,
}

/// Plans a tour from a vertex, over the wanted edges in its component. It knows nothing of guards.
pub(crate) fn plan(
    graph: &Graph,
    from: ElementId,
    wanted: impl Fn(ElementId) -> bool,
) -> Vec<ElementId> {
    // A link's ends are places among these.
    let members = &graph.components[graph[from].component];
    let place = |id: ElementId| members.binary_search(&id).expect("it is in the component");
    let is_near = |id: &ElementId| graph[*id].component == graph[from].component;
    let mut links = Vec::new();
    for &vertex in members.iter().filter(|&&id| !graph[id].is_edge()) {
        links.extend(graph.after(Some(vertex)).filter(is_near).map(|id| {
            let target = graph[id].ends.map(|(_, target)| target);
            Link {
                ends: [place(vertex), place(target.unwrap_or(id))],
                edge: target.map(|_| id),
                repeats: 0,
            }
        }));
        if links.len() > MOST_WORK / 100 {
            return Vec::new();
        }
    }
    let is_needed = |link: &Link| link.edge.is_some_and(&wanted);
    let needed = Vec::from_iter(links.iter().map(|link| usize::from(is_needed(link))));
    let mut surplus = vec![0_isize; members.len()];
    surplus[place(from)] = 1;
    for link in links.iter().filter(|link| is_needed(link)) {
        surplus[link.ends[0]] -= 1;
        surplus[link.ends[1]] += 1;
    }
    let mut touching = vec![Vec::new(); members.len()];
    for (number, link) in links.iter().enumerate() {
        (0..2).for_each(|end| touching[link.ends[end]].push((number, end)));
    }
    let mut flow = Flow {
        links,
        touching,
        surplus,
    };
    let mut work = 0;
    while flow.surplus.iter().any(|&one| one < 0) {
        let costs = flow.costs(&mut work);
        if work > MOST_WORK {
            return Vec::new();
        }
        flow.repeat_cheapest(&costs);
    }
    let links = flow.links;
    let mut ways_out = vec![Vec::new(); members.len()];
    for (link, needed) in links.iter().zip(needed) {
        ways_out[link.ends[0]].extend(std::iter::repeat_n(link, needed + link.repeats));
    }
    trail(place(from), ways_out, members)
}

struct Flow {
    links: Vec<Link>,
    /// Each vertex's links, with the end that it is.
    touching: Vec<Vec<(usize, usize)>>,
    surplus: Vec<isize>,
}

impl Flow {
    /// The other end and the price of a repeat or, against the link, of undoing one that is there.
    fn cross(&self, (number, end): (usize, usize)) -> Option<(usize, isize)> {
        let link = &self.links[number];
        let price = if link.edge.is_some() { 2 } else { 1 };
        (end == 0 || link.repeats > 0)
            .then_some((link.ends[1 - end], if end == 0 { price } else { -price }))
    }

    /// The cost of the cheapest way to each vertex from one with a surplus.
    fn costs(&self, work: &mut usize) -> Vec<isize> {
        let cost = |&surplus: &isize| if surplus > 0 { 0 } else { isize::MAX };
        let mut costs = Vec::from_iter(self.surplus.iter().map(cost));
        let mut waiting =
            VecDeque::from_iter((0..costs.len()).filter(|&vertex| costs[vertex] == 0));
        while let Some(vertex) = waiting.pop_front() {
            *work += self.touching[vertex].len();
            let touching = self.touching[vertex].iter();
            for (other, price) in touching.filter_map(|&touch| self.cross(touch)) {
                if costs[vertex] + price < costs[other] {
                    costs[other] = costs[vertex] + price;
                    waiting.push_back(other);
                }
            }
        }
        costs
    }

    /// Adds ways of just these costs to vertices that lack, until it finds no more. Each keeps the flow the cheapest of its size.
    fn repeat_cheapest(&mut self, costs: &[isize]) {
        // A vertex goes through its links once, and is shut while it is on the way or has none left.
        let (mut tried, mut is_shut) = (vec![0; costs.len()], vec![false; costs.len()]);
        for source in 0..costs.len() {
            let mut way = Vec::new();
            while self.surplus[source] > 0 && (!way.is_empty() || !is_shut[source]) {
                if way.is_empty() {
                    way.push(source);
                }
                let at = way[way.len() - 1];
                is_shut[at] = true;
                if self.surplus[at] < 0 {
                    self.surplus[source] -= 1;
                    self.surplus[at] += 1;
                    for vertex in way.drain(..) {
                        is_shut[vertex] = false;
                        if vertex != at {
                            let (number, end) = self.touching[vertex][tried[vertex]];
                            let repeats = &mut self.links[number].repeats;
                            *repeats = if end == 0 { *repeats + 1 } else { *repeats - 1 };
                        }
                    }
                    continue;
                }
                let next = self.touching[at].get(tried[at]);
                match next.map(|&touch| self.cross(touch)) {
                    Some(Some((other, price)))
                        if !is_shut[other] && costs[at] + price == costs[other] =>
                    {
                        way.push(other)
                    }
                    Some(_) => tried[at] += 1,
                    None => _ = way.pop(),
                }
            }
        }
    }
}

/// Hierholzer's algorithm, which goes on until it is stuck, and splices in the loops that it passed by.
fn trail(from: usize, mut ways_out: Vec<Vec<&Link>>, members: &[ElementId]) -> Vec<ElementId> {
    let (mut open, mut backwards) = (Vec::<&Link>::new(), Vec::new());
    loop {
        let at = open.last().map_or(from, |link| link.ends[1]);
        if let Some(link) = ways_out[at].pop() {
            open.push(link);
        } else if let Some(link) = open.pop() {
            backwards.extend([members[link.ends[1]]].into_iter().chain(link.edge));
        } else {
            backwards.reverse();
            return backwards;
        }
    }
}
