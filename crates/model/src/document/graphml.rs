//! A model that was drawn in yEd, turned into what GraphWalker's JSON would have for it.

use std::collections::{HashMap, HashSet, VecDeque};

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde_json::{Value, json};
use testrig_plan::Invalid;

use super::label::{self, Keys};
use super::{DEEPEST, ParseError};

/// GraphWalker passes over all other shapes, so a UML note serves as a comment.
const SHAPES: [&str; 6] = [
    "GenericNode",
    "ShapeNode",
    "GenericGroupNode",
    "GroupNode",
    "ImageNode",
    "TableNode",
];
const LINES: [&str; 6] = [
    "PolyLineEdge",
    "GenericEdge",
    "ArcEdge",
    "QuadCurveEdge",
    "SplineEdge",
    "BezierEdge",
];
const ATTRIBUTES: [&str; 5] = ["id", "source", "target", "key", "attr.name"];

/// An element of the XML.
#[derive(Default)]
struct Tag {
    /// The tag's name, without its prefix.
    name: String,
    at: usize,
    attributes: [String; ATTRIBUTES.len()],
    text: String,
    children: Vec<Tag>,
}

impl Tag {
    fn open(start: &BytesStart<'_>, at: usize) -> Result<Self, quick_xml::Error> {
        let mut tag = Self {
            name: String::from_utf8_lossy(start.local_name().as_ref()).into_owned(),
            at,
            ..Self::default()
        };
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute?;
            let is_it = |own: &&str| own.as_bytes() == attribute.key.as_ref();
            if let Some(place) = ATTRIBUTES.iter().position(is_it) {
                let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
                tag.attributes[place] = value.into_owned();
            }
        }
        Ok(tag)
    }

    fn get(&self, name: &str) -> &str {
        let place = ATTRIBUTES.iter().position(|own| *own == name);
        &self.attributes[place.expect("it is one that is kept")]
    }

    fn all(&self, name: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The text of a node's or an edge's labels, if it is drawn in one of these ways.
    fn label(&self, ways: &[&str]) -> Option<String> {
        let mut drawings = self.all("data").flat_map(|data| &data.children);
        let drawing = drawings.find(|drawing| ways.contains(&drawing.name.as_str()))?;
        let labels = drawing.all("NodeLabel").chain(drawing.all("EdgeLabel"));
        Some(labels.map(|label| label.text.as_str()).collect())
    }
}

/// The name in `<?xml version="1.0" encoding="…"?>`.
pub(super) fn declared_encoding(bytes: &[u8]) -> Option<Vec<u8>> {
    match Reader::from_reader(bytes).read_event().ok()? {
        Event::Decl(declaration) => Some(declaration.encoding()?.ok()?.into_owned()),
        _ => None,
    }
}

/// What a drawing consists of is not kept, apart from its labels.
fn close(open: &mut Vec<Tag>) {
    const STRUCTURE: [&str; 6] = ["graphml", "key", "graph", "node", "edge", "data"];
    let is_kept =
        |name: &str| STRUCTURE.contains(&name) || ["NodeLabel", "EdgeLabel"].contains(&name);
    if let (Some(tag), Some(parent)) = (open.pop(), open.last_mut())
        && (parent.name == "data" || is_kept(&tag.name))
    {
        parent.children.push(tag);
    }
}

/// A tag that holds the root.
fn parse(text: &str) -> Result<Tag, ParseError> {
    let (mut reader, mut open) = (Reader::from_str(text), vec![Tag::default()]);
    reader.config_mut().expand_empty_elements = true;
    loop {
        let at = reader.buffer_position() as usize;
        let unfit = |why: &dyn std::fmt::Display| {
            let advice = "save it again in yEd, as GraphML";
            (at, Invalid::new(format!("this is not XML: {why}"), advice))
        };
        let words = match reader.read_event().map_err(|why| unfit(&why))? {
            Event::Start(_) if open.len() > DEEPEST => {
                return Err(unfit(&format!("it is nested more than {DEEPEST} deep")));
            }
            Event::Start(start) => {
                open.push(Tag::open(&start, at).map_err(|why| unfit(&why))?);
                continue;
            }
            Event::End(_) => {
                close(&mut open);
                continue;
            }
            Event::Eof if open.len() == 1 => return Ok(open.remove(0)),
            Event::Eof => return Err(unfit(&"it ends before its last tag is closed")),
            Event::Text(words) => words.xml10_content().map_err(|why| unfit(&why))?,
            Event::CData(words) => words.xml10_content().map_err(|why| unfit(&why))?,
            Event::GeneralRef(name) => {
                let written = format!("&{};", String::from_utf8_lossy(&name));
                let plain = unescape(&written).map_err(|why| unfit(&why))?;
                plain.into_owned().into()
            }
            _ => continue,
        };
        if let Some(tag) = open.last_mut() {
            tag.text += &words;
        }
    }
}

#[derive(Default)]
struct Drawing<'a> {
    /// The ids of the custom properties named `blocked`.
    blocking_keys: HashSet<&'a str>,
    vertices: Vec<Keys>,
    edges: Vec<Keys>,
    actions: Vec<Value>,
    /// Each node that can be an edge's end, with whether it is among the vertices. One that says `Start` is not.
    ends: HashMap<&'a str, bool>,
    start: Option<&'a str>,
    start_edge: &'a str,
    omissions: Vec<String>,
}

impl<'a> Drawing<'a> {
    fn keys(&self, tag: &Tag, label: &str, is_edge: bool) -> Result<Option<Keys>, ParseError> {
        let keys = label::read(label, is_edge).map_err(|why| (tag.at, why))?;
        Ok(keys.map(|mut keys| {
            keys.insert("id".to_owned(), tag.get("id").into());
            let blocks = |data: &&Tag| self.blocking_keys.contains(data.get("key"));
            if let Some(data) = tag.all("data").find(blocks) {
                keys.entry("blocked").or_insert(data.text.as_str().into());
            }
            keys
        }))
    }

    fn add_node(&mut self, node: &'a Tag) -> Result<(), ParseError> {
        let Some(label) = node.label(&SHAPES) else {
            return Ok(());
        };
        let keys = self.keys(node, &label, false)?;
        self.ends.insert(node.get("id"), keys.is_some());
        match keys {
            Some(mut keys) => {
                self.actions.extend(keys.remove("actions"));
                self.vertices.push(keys);
            }
            None => self.start = Some(node.get("id")),
        }
        Ok(())
    }

    fn omit(&mut self, edge: &Tag, why: &str) {
        let label = edge.label(&LINES).unwrap_or_default();
        let name = label.split_whitespace().next().unwrap_or(edge.get("id"));
        (self.omissions).push(format!(
            "the edge {name:.80} is left out, as in GraphWalker: {why}"
        ));
    }

    fn add_edge(&mut self, edge: &'a Tag) -> Result<(), ParseError> {
        let label = edge.label(&LINES);
        let keys = label.map(|label| self.keys(edge, &label, true));
        let Some(mut keys) = keys.transpose()?.flatten() else {
            self.omit(edge, "it is not drawn as a line");
            return Ok(());
        };
        let (source, target) = (edge.get("source"), edge.get("target"));
        if !self.ends.contains_key(source) || !self.ends.contains_key(target) {
            self.omit(edge, "it touches a group or a note, and not a vertex");
            return Ok(());
        }
        let is_start = self.start == Some(source);
        let ends = [("sourceVertexId", source), ("targetVertexId", target)];
        for (key, end) in ends.into_iter().skip(is_start.into()) {
            keys.insert(key.to_owned(), end.into());
            // A start that is also an end becomes a vertex without a name.
            if self.ends.insert(end, true) == Some(false) {
                self.vertices
                    .push(Keys::from_iter([("id".to_owned(), end.into())]));
            }
        }
        if is_start {
            self.start_edge = edge.get("id");
        }
        self.edges.push(keys);
        Ok(())
    }
}

/// Reads GraphML as a JSON model, and lists what that leaves out.
pub(super) fn read(text: &str) -> Result<(Value, Vec<String>), ParseError> {
    let file = parse(text)?;
    let graphs = || file.all("graphml").flat_map(|root| root.all("graph"));
    let keys = file.all("graphml").flat_map(|root| root.all("key"));
    let keys = keys.filter(|key| key.get("attr.name") == "blocked");
    let mut drawing = Drawing {
        blocking_keys: keys.map(|key| key.get("id")).collect(),
        ..Drawing::default()
    };
    let mut nodes = VecDeque::from_iter(graphs().flat_map(|graph| graph.all("node")));
    while let Some(node) = nodes.pop_front() {
        if node.all("graph").next().is_none() {
            drawing.add_node(node)?;
        }
        for group in node.all("graph") {
            nodes.extend(group.all("node"));
            group
                .all("edge")
                .for_each(|edge| drawing.omit(edge, "it is written inside a group"));
        }
    }
    for edge in graphs().flat_map(|graph| graph.all("edge")) {
        drawing.add_edge(edge)?;
    }
    if drawing.ends.is_empty() {
        let advice = "a model is GraphWalker's JSON, or GraphML as yEd saves it";
        let problem = "this XML has no node that yEd has drawn";
        return Err((0, Invalid::new(problem, advice)));
    }
    let model = json!({
        "startElementId": drawing.start_edge,
        "actions": drawing.actions,
        "vertices": drawing.vertices,
        "edges": drawing.edges,
    });
    Ok((json!({ "models": [model] }), drawing.omissions))
}
