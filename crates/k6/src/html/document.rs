//! A parsed page. Its nodes lie in the order of their tags, so no walk needs recursion.

use std::iter::successors;

use html5ever::tendril::StrTendril;
use html5ever::{Attribute, QualName};

use super::selector::Selector;
use crate::memory::Charge;

pub enum Content {
    Document,
    /// The name, the public id and the system id.
    Doctype(Box<[StrTendril; 3]>),
    Text(StrTendril),
    Comment(StrTendril),
    Element(QualName, Vec<Attribute>),
}

pub struct Entry {
    pub content: Content,
    pub parent: Option<u32>,
    pub previous: Option<u32>,
    /// The index that follows the node's last descendant.
    pub end: u32,
}

pub struct Document {
    pub(super) entries: Vec<Entry>,
    pub(super) url: String,
    pub(super) _charges: Vec<Charge>,
}

impl Document {
    pub fn root(&self) -> Node<'_> {
        self.node(0)
    }

    pub(super) fn node(&self, index: u32) -> Node<'_> {
        Node {
            document: self,
            index,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(super) document: &'a Document,
    pub(super) index: u32,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.document, other.document) && self.index == other.index
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.document.entries[self.index as usize]
    }

    pub fn content(self) -> &'a Content {
        &self.entry().content
    }

    pub fn is_element(self) -> bool {
        matches!(self.content(), Content::Element(..))
    }

    /// The name of an element. Other nodes have an empty one.
    pub fn tag(self) -> &'a str {
        match self.content() {
            Content::Element(name, _) => &name.local,
            _ => "",
        }
    }

    pub fn is(self, tags: &[&str]) -> bool {
        tags.contains(&self.tag())
    }

    pub fn attributes(self) -> &'a [Attribute] {
        match self.content() {
            Content::Element(_, attributes) => attributes,
            _ => &[],
        }
    }

    /// The value of an attribute, whose `name` has no prefix.
    pub fn attribute(self, name: &str) -> Option<&'a str> {
        let mut all = self.attributes().iter();
        all.find(|one| &*one.name.local == name)
            .map(|one| &*one.value)
    }

    pub fn attribute_or_empty(self, name: &str) -> &'a str {
        self.attribute(name).unwrap_or_default()
    }

    pub fn has(self, attribute: &str) -> bool {
        self.attribute(attribute).is_some()
    }

    pub fn parent(self) -> Option<Self> {
        self.entry().parent.map(|index| self.document.node(index))
    }

    pub fn previous(self) -> Option<Self> {
        self.entry().previous.map(|index| self.document.node(index))
    }

    pub fn next(self) -> Option<Self> {
        let end = self.entry().end;
        (end < self.parent()?.entry().end).then(|| self.document.node(end))
    }

    /// Whether `other` is a descendant.
    pub fn contains(self, other: Self) -> bool {
        std::ptr::eq(self.document, other.document)
            && (self.index + 1..self.entry().end).contains(&other.index)
    }

    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.index + 1..self.entry().end).map(move |index| self.document.node(index))
    }

    /// The children of all kinds, texts and comments too.
    pub fn contents(self) -> impl Iterator<Item = Self> {
        successors(self.descendants().next(), |node| node.next())
    }

    /// The elements among the children.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.contents().filter(|node| node.is_element())
    }

    /// The elements around this node, the nearest first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        successors(self.parent(), |node| node.parent()).filter(|node| node.is_element())
    }

    /// The elements among the later siblings.
    pub fn following(self) -> impl Iterator<Item = Self> {
        successors(self.next(), |node| node.next()).filter(|node| node.is_element())
    }

    /// The elements among the earlier siblings, the nearest first.
    pub fn preceding(self) -> impl Iterator<Item = Self> {
        successors(self.previous(), |node| node.previous()).filter(|node| node.is_element())
    }

    /// The nearest ancestor with one of these tags.
    pub fn enclosing(self, tags: &[&str]) -> Option<Self> {
        self.ancestors().find(|node| node.is(tags))
    }

    /// The descendants with one of these tags.
    pub fn tagged(self, tags: &[&str]) -> Vec<Self> {
        self.descendants().filter(|node| node.is(tags)).collect()
    }

    /// The descendants that a selector matches.
    pub fn find(self, selector: &str) -> impl Iterator<Item = Self> + use<'a> {
        let selector = Selector::new(selector);
        self.descendants()
            .filter(move |&node| selector.matches(node))
    }

    /// The element of this node's page that has the `id`.
    pub fn with_id(self, id: &str) -> Option<Self> {
        let mut all = self.document.root().descendants();
        all.find(|node| node.attribute("id") == Some(id))
    }

    /// The characters of a text node.
    pub fn characters(self) -> Option<&'a str> {
        match self.content() {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn text(self) -> String {
        let all = [self].into_iter().chain(self.descendants());
        all.filter_map(Self::characters).collect()
    }
}
