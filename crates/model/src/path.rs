//! Walks that are given ahead: a model's predefined path, and one that is typed as words.
//!
//! Only edges need be named. The vertices between them follow, across shared states too.

use testrig_plan::{Invalid, suggest};
use testrig_protocol::model::ElementId;

use crate::Graph;

/// What can be named after `at`, nearest first, each with the vertices that come before it.
fn choices(graph: &Graph, at: Option<ElementId>) -> Vec<(Vec<ElementId>, ElementId)> {
    let mut all = Vec::from_iter(graph.after(at).map(|id| (Vec::new(), id)));
    let mut seen = std::collections::HashSet::<_>::from_iter(all.iter().map(|choice| choice.1));
    for index in 0.. {
        let Some((before, id)) = all.get(index).cloned() else {
            break;
        };
        if !graph[id].is_edge() {
            let way = [before, vec![id]].concat();
            let unseen = graph.after(Some(id)).filter(|&next| seen.insert(next));
            all.extend(unseen.map(|next| (way.clone(), next)));
        }
    }
    all
}

/// The ways to name an element, the plainest first.
fn spellings(graph: &Graph, id: ElementId) -> [String; 4] {
    let (item, model) = (&graph[id].item, &graph.models[graph[id].model].name);
    [
        item.name.clone(),
        item.id.clone(),
        format!("{model}/{}", item.id),
        format!("@{}", id.0),
    ]
}

/// The elements that a word adds to a walk.
fn resolve(graph: &Graph, at: Option<ElementId>, word: &str) -> Result<Vec<ElementId>, Invalid> {
    let choices = choices(graph, at);
    let place = at.map_or("the start".to_owned(), |id| graph.label(id));
    let mut named = choices
        .iter()
        .filter(|(_, id)| spellings(graph, *id).iter().any(|own| own == word));
    match (named.next(), named.next()) {
        (Some(first), Some(second)) if first.0.len() == second.0.len() => {
            let [first, second] = [first, second].map(|(_, id)| spellings(graph, *id)[2].clone());
            Err(Invalid::new(
                format!("several elements named {word} can follow {place}"),
                format!("write {first} or {second}"),
            ))
        }
        (Some((before, id)), _) => Ok([before, &[*id][..]].concat()),
        (None, _) => {
            let names = Vec::from_iter(choices.iter().map(|(_, id)| graph[*id].name_or_id()));
            Err(Invalid::new(
                format!("{word:.200} cannot follow {place}"),
                format!("{:.300}", suggest(word, &names)),
            ))
        }
    }
}

/// A walk ends on a vertex.
fn ended(graph: &Graph, mut walk: Vec<ElementId>) -> Vec<ElementId> {
    if let Some((_, target)) = walk.last().and_then(|&id| graph[id].ends) {
        walk.push(target);
    }
    walk
}

/// Reads a path that begins at the start.
pub(crate) fn read(graph: &Graph, words: &[String]) -> Result<Vec<ElementId>, Invalid> {
    let mut walk = Vec::new();
    for word in words {
        walk.extend(resolve(graph, walk.last().copied(), word.trim())?);
    }
    Ok(ended(graph, walk))
}

/// The words that [`read`] makes this walk of. None has a comma.
pub(crate) fn write(graph: &Graph, walk: &[ElementId]) -> Vec<String> {
    let (mut words, mut from) = (Vec::new(), 0_usize);
    for (index, &id) in walk.iter().enumerate() {
        let is_implied = !graph[id].is_edge() && index > 0 && graph[walk[index - 1]].is_edge();
        if !is_implied {
            let at = from.checked_sub(1).map(|before| walk[before]);
            let fits = |word: &String| {
                !word.is_empty()
                    && !word.contains(',')
                    && resolve(graph, at, word).is_ok_and(|way| way == walk[from..=index])
            };
            // A vertex that a walk leaves by a shared state and comes back to must be named.
            match spellings(graph, id).into_iter().find(fits) {
                Some(word) => words.push(word),
                None => words.extend(walk[from..=index].iter().map(|id| format!("@{}", id.0))),
            }
            from = index + 1;
        }
    }
    words
}

/// The predefined path of one model, or else of the first that has any. It begins with its first edge.
pub(crate) fn predefined(graph: &Graph, model: Option<usize>) -> Result<Vec<ElementId>, Invalid> {
    let models = model.map_or(&graph.models[..], |own| &graph.models[own..=own]);
    let Some((first, rest)) = models.iter().find_map(|model| model.path.split_first()) else {
        let advice = "list its edges as predefinedPathEdgeIds";
        return Err(Invalid::new("there is no predefined path", advice));
    };
    if !graph[*first].is_reachable {
        return Err(Invalid::new(
            format!("no walk leads to {}", graph.label(*first)),
            "begin the path with another edge",
        ));
    }
    let mut walk = vec![*first];
    for &id in rest {
        let at = walk[walk.len() - 1];
        let mut ways = choices(graph, Some(at)).into_iter();
        let Some((way, _)) = ways.find(|choice| choice.1 == id) else {
            let [next, last] = [id, at].map(|id| graph.label(id));
            let problem = format!("in the predefined path, {next} cannot follow {last}");
            return Err(Invalid::new(problem, "add the edges between them"));
        };
        walk.extend(way.into_iter().chain([id]));
    }
    Ok(ended(graph, walk))
}
