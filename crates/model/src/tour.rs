//! The shortest walk over a set of edges: the directed postman's problem, with an open end.
//!
//! Where more of the edges enter a vertex than leave it, the walk must repeat others to go on. The
//! cheapest repeats are a flow of least cost, and with them one trail takes every edge once.

use std::collections::VecDeque;

use testrig_protocol::model::ElementId;

use crate::Graph;

/// Repeats times links. Beyond it, going to the nearest edge each time has to do.
const MOST_WORK: usize = 100_000_000;

/// From one vertex to another, by an edge or by a shared state.
struct Link {
    ends: [usize; 2],
    edge: Option<ElementId>,
    repeats: usize,
}

/// From a vertex, over the wanted edges in its component. It knows nothing of guards.
pub(crate) fn plan(
    graph: &Graph,
    from: ElementId,
    wanted: impl Fn(ElementId) -> bool,
) -> Vec<ElementId> {
    let is_near = |id: &ElementId| graph[*id].component == graph[from].component;
    let mut links = Vec::new();
    for vertex in graph
        .ids()
        .filter(is_near)
        .filter(|&id| !graph[id].is_edge())
    {
        links.extend(graph.after(Some(vertex)).filter(is_near).map(|id| {
            let target = graph[id].ends.map(|(_, target)| target);
            Link {
                ends: [vertex.index(), target.unwrap_or(id).index()],
                edge: target.map(|_| id),
                repeats: 0,
            }
        }));
        if links.len() > MOST_WORK / 100 {
            return Vec::new();
        }
    }
    let needed = Vec::from_iter(
        links
            .iter()
            .map(|link| usize::from(link.edge.is_some_and(&wanted))),
    );
    let mut surplus = vec![0_isize; graph.len()];
    surplus[from.index()] = 1;
    for (link, _) in links
        .iter()
        .zip(&needed)
        .filter(|(_, needed)| **needed == 1)
    {
        surplus[link.ends[0]] -= 1;
        surplus[link.ends[1]] += 1;
    }
    let lacking: usize = surplus.iter().map(|&one| one.min(0).unsigned_abs()).sum();
    if lacking * links.len() > MOST_WORK {
        return Vec::new();
    }
    let mut touching = vec![Vec::new(); graph.len()];
    for (number, link) in links.iter().enumerate() {
        (0..2).for_each(|end| touching[link.ends[end]].push((number, end)));
    }
    (0..lacking).for_each(|_| repeat_once(&mut links, &touching, &mut surplus));
    let mut ways_out = vec![Vec::new(); graph.len()];
    for (link, needed) in links.iter().zip(needed) {
        ways_out[link.ends[0]].extend(std::iter::repeat_n(link, needed + link.repeats));
    }
    trail(from, ways_out)
}

/// Adds the cheapest way from a vertex with a surplus to one that lacks. It may undo earlier ones.
fn repeat_once(links: &mut [Link], touching: &[Vec<(usize, usize)>], surplus: &mut [isize]) {
    let mut cost = Vec::from_iter(
        surplus
            .iter()
            .map(|&one| if one > 0 { 0 } else { isize::MAX }),
    );
    let mut came_by = vec![None; surplus.len()];
    let mut waiting = VecDeque::from_iter((0..surplus.len()).filter(|&vertex| surplus[vertex] > 0));
    while let Some(vertex) = waiting.pop_front() {
        for &(number, end) in &touching[vertex] {
            let link = &links[number];
            let price = if link.edge.is_some() { 2 } else { 1 };
            let (other, sum) = (
                link.ends[1 - end],
                cost[vertex] + if end == 0 { price } else { -price },
            );
            if (end == 0 || link.repeats > 0) && sum < cost[other] {
                (cost[other], came_by[other]) = (sum, Some((number, end)));
                waiting.push_back(other);
            }
        }
    }
    let lacking = (0..surplus.len()).filter(|&vertex| surplus[vertex] < 0);
    let Some(mut vertex) = lacking.min_by_key(|&vertex| cost[vertex]) else {
        return;
    };
    surplus[vertex] += 1;
    while let Some((number, end)) = came_by[vertex] {
        let link = &mut links[number];
        link.repeats = if end == 0 {
            link.repeats + 1
        } else {
            link.repeats - 1
        };
        vertex = link.ends[end];
    }
    surplus[vertex] -= 1;
}

/// Hierholzer's: it goes on until it is stuck, and splices in the loops that it passed by.
fn trail(from: ElementId, mut ways_out: Vec<Vec<&Link>>) -> Vec<ElementId> {
    let (mut open, mut backwards) = (Vec::<&Link>::new(), Vec::new());
    loop {
        let at = open.last().map_or(from.index(), |link| link.ends[1]);
        if let Some(link) = ways_out[at].pop() {
            open.push(link);
        } else if let Some(link) = open.pop() {
            backwards.extend(
                [ElementId(link.ends[1] as u32)]
                    .into_iter()
                    .chain(link.edge),
            );
        } else {
            backwards.reverse();
            return backwards;
        }
    }
}
