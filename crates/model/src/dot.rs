//! A graph in Graphviz's language.

use std::collections::HashSet;

use testrig_protocol::model::{ElementId, ModelView};
use testrig_protocol::units::printable;

use crate::Graph;

/// Each colour comes with a line style, for a print without colour.
const COVERED: &str = r##"color="#1a7f37", fillcolor="#dafbe1""##;
const UNCOVERED: &str = r##"color="#8c959f", fontcolor="#57606a", fillcolor=white"##;
const ON_THE_WAY: &str = r##"color="#bc4c00", fillcolor="#fff1e5", penwidth=2"##;
const FAILED: &str = r##"color="#cf222e", fontcolor="#cf222e", fillcolor="#ffebe9", penwidth=4"##;
const LEGEND: &str =
    "green: covered; grey and dashed: not covered; orange: the way to the failure; red: failed";

fn quoted(lines: impl IntoIterator<Item = String>) -> String {
    let lines = lines.into_iter().filter(|line| !line.is_empty());
    let lines = lines.map(|line| {
        let line = printable(&line.replace('\n', " ")).replace('\\', "\\\\");
        line.replace('"', "\\\"").replace('&', "&amp;")
    });
    format!("\"{}\"", Vec::from_iter(lines).join("\\n"))
}

/// Draws the graph, coloured by what any execution has covered. Blocked elements are left out.
pub fn dot(graph: &Graph, execution: Option<&ModelView>) -> String {
    let failure = execution.and_then(|view| view.failure.as_ref());
    let trail = failure.map_or(&[][..], |failure| &failure.trail);
    let on_trail = HashSet::<_>::from_iter(trail);
    let looks = |id: ElementId| {
        let item = &graph[id].item;
        let visits = execution.map(|view| view.visits.get(id.index()).copied().unwrap_or(0));
        let guard = (!item.guard.is_empty()).then(|| format!("[{:.60}]", item.guard));
        let state = &item.shared_state;
        let shared = (!state.is_empty()).then(|| format!("shared: {state}"));
        let title = graph[id].name_or_id().to_owned()
            + &String::from_iter(visits.map(|visits| format!(" ×{visits}")));
        let (colours, dashes) = match visits {
            None => (r##"fillcolor="#f6f8fa""##, ""),
            _ if trail.last() == Some(&id) => (FAILED, ""),
            _ if on_trail.contains(&id) => (ON_THE_WAY, ""),
            Some(0) => (UNCOVERED, ",dashed"),
            Some(_) => (COVERED, ""),
        };
        let style = if graph[id].is_edge() {
            "solid"
        } else {
            "rounded,filled"
        };
        let label = quoted([title].into_iter().chain(guard).chain(shared));
        format!("[label={label}, style=\"{style}{dashes}\", {colours}]")
    };
    let mut text = "digraph model {\n  graph [fontname=Helvetica];\n  node [shape=box, fontname=Helvetica];\n  edge [fontname=Helvetica, fontsize=10];\n".to_owned();
    if let Some(view) = execution {
        let label = quoted([view.coverage.in_words(), LEGEND.to_owned()]);
        text += &format!("  label={label};\n");
    }
    let (ids, is_clustered) = (Vec::from_iter(graph.ids()), graph.models.len() > 1);
    for own in ids.chunk_by(|&a, &b| graph[a].model == graph[b].model) {
        let model = graph[own[0]].model;
        if is_clustered {
            let label = quoted([graph.models[model].name.clone()]);
            text += &format!("  subgraph cluster_{model} {{\n  label={label};\n");
        }
        for &id in own {
            let entry = format!("  start{} [shape=point, width=0.15];\n  start{0}", id.0);
            text += &match graph[id].ends {
                None if graph.starts.contains(&id) => {
                    format!("  n{} {};\n{entry} -> n{0};\n", id.0, looks(id))
                }
                None => format!("  n{} {};\n", id.0, looks(id)),
                Some((None, target)) => format!("{entry} -> n{} {};\n", target.0, looks(id)),
                Some((Some(source), target)) => {
                    format!("  n{} -> n{} {};\n", source.0, target.0, looks(id))
                }
            };
        }
        text.extend(is_clustered.then_some("  }\n"));
    }
    for &id in &ids {
        if let Some(next) = graph.partners(id).find(|&other| other > id) {
            let style = "[style=dotted, dir=none, constraint=false]";
            text += &format!("  n{} -> n{} {style};\n", id.0, next.0);
        }
    }
    text + "}\n"
}
