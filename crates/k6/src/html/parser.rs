//! Builds a [`Document`] from what html5ever finds.

use std::borrow::Cow;
use std::cell::RefCell;
use std::mem::{replace, take};
use std::rc::Rc;

use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::{Attribute, ExpandedName, ParseOpts, QualName, parse_document};
use rquickjs::{Ctx, Result};

use super::document::{Content, Document, Entry};
use crate::user::user;

/// After this many bytes, other users may run, and the memory is counted.
const PORTION: usize = 4 << 10;
/// About what a node takes with its attributes, beside their text.
const NODE_SIZE: usize = size_of::<Entry>() + 2 * size_of::<Attribute>();

impl Document {
    pub fn parse(ctx: &Ctx, mut text: &str, url: &str) -> Result<Self> {
        let (supervisor, tree) = (&user(ctx).supervisor, Tree::default());
        tree.create(Content::Document);
        let mut parser = parse_document(&tree, ParseOpts::default());
        let (mut charges, mut counted) = (Vec::new(), 0);
        while !text.is_empty() {
            let (portion, rest) = text.split_at(text.floor_char_boundary(PORTION));
            parser.process(portion.into());
            let new_nodes = tree.0.borrow().len() - counted;
            charges.push(supervisor.charge(portion.len() + new_nodes * NODE_SIZE));
            (text, counted) = (rest, counted + new_nodes);
            supervisor.pace();
            supervisor.check(ctx)?;
        }
        parser.finish();
        Ok(Self {
            entries: in_order(tree.0.take()),
            url: url.to_owned(),
            _charges: charges,
        })
    }
}

/// A node that the parser may still move.
struct Draft {
    content: Content,
    parent: Option<usize>,
    children: Vec<usize>,
}

fn in_order(mut drafts: Vec<Draft>) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::with_capacity(drafts.len());
    // Each open node has its index, its latest child, and the drafts of its other children.
    let mut open = vec![(None, None, vec![0].into_iter())];
    while let Some((parent, latest, left)) = open.last_mut() {
        let index = entries.len() as u32;
        let Some(draft) = left.next().map(|draft| &mut drafts[draft]) else {
            if let Some((Some(closed), ..)) = open.pop() {
                entries[closed as usize].end = index;
            }
            continue;
        };
        entries.push(Entry {
            content: replace(&mut draft.content, Content::Document),
            parent: *parent,
            previous: latest.replace(index),
            end: index,
        });
        open.push((Some(index), None, take(&mut draft.children).into_iter()));
    }
    entries
}

#[derive(Default)]
struct Tree(RefCell<Vec<Draft>>);

#[derive(Clone)]
struct Handle {
    index: usize,
    /// The parser asks for an element's name while it changes the tree.
    name: Option<Rc<QualName>>,
}

impl Tree {
    fn create(&self, content: Content) -> Handle {
        let mut drafts = self.0.borrow_mut();
        drafts.push(Draft {
            content,
            parent: None,
            children: Vec::new(),
        });
        Handle {
            index: drafts.len() - 1,
            name: None,
        }
    }

    /// The parent of a node, and its position there.
    fn place_of(&self, node: &Handle) -> Option<(usize, usize)> {
        let drafts = self.0.borrow();
        let parent = drafts[node.index].parent?;
        let mut siblings = drafts[parent].children.iter();
        Some((parent, siblings.rposition(|&one| one == node.index)?))
    }

    /// A text joins the text before it.
    fn insert(&self, (parent, position): (usize, usize), child: NodeOrText<Handle>) {
        let child = match child {
            NodeOrText::AppendNode(node) => node,
            NodeOrText::AppendText(text) => {
                let mut drafts = self.0.borrow_mut();
                if let Some(&before) = drafts[parent].children[..position].last()
                    && let Content::Text(earlier) = &mut drafts[before].content
                {
                    return earlier.push_tendril(&text);
                }
                drop(drafts);
                self.create(Content::Text(text))
            }
        };
        let mut drafts = self.0.borrow_mut();
        drafts[child.index].parent = Some(parent);
        drafts[parent].children.insert(position, child.index);
    }
}

impl TreeSink for &Tree {
    type Handle = Handle;
    type Output = ();
    type ElemName<'a>
        = ExpandedName<'a>
    where
        Self: 'a;

    fn finish(self) {}

    fn parse_error(&self, _: Cow<'static, str>) {}

    fn set_quirks_mode(&self, _: QuirksMode) {}

    fn get_document(&self) -> Handle {
        Handle {
            index: 0,
            name: None,
        }
    }

    fn elem_name<'a>(&'a self, element: &'a Handle) -> ExpandedName<'a> {
        let name = element.name.as_ref();
        name.expect("html5ever asks only elements").expanded()
    }

    fn same_node(&self, one: &Handle, other: &Handle) -> bool {
        one.index == other.index
    }

    fn create_element(&self, name: QualName, all: Vec<Attribute>, _: ElementFlags) -> Handle {
        Handle {
            name: Some(Rc::new(name.clone())),
            ..self.create(Content::Element(name, all))
        }
    }

    fn create_comment(&self, text: StrTendril) -> Handle {
        self.create(Content::Comment(text))
    }

    fn create_pi(&self, target: StrTendril, data: StrTendril) -> Handle {
        self.create_comment(format!("?{target} {data}?").into())
    }

    /// In k6 the content of a template is its children.
    fn get_template_contents(&self, template: &Handle) -> Handle {
        template.clone()
    }

    fn allow_declarative_shadow_roots(&self, _: &Handle) -> bool {
        false
    }

    fn append(&self, parent: &Handle, child: NodeOrText<Handle>) {
        let position = self.0.borrow()[parent.index].children.len();
        self.insert((parent.index, position), child);
    }

    fn append_before_sibling(&self, sibling: &Handle, child: NodeOrText<Handle>) {
        if let NodeOrText::AppendNode(node) = &child {
            self.remove_from_parent(node);
        }
        if let Some(place) = self.place_of(sibling) {
            self.insert(place, child);
        }
    }

    fn append_based_on_parent_node(&self, table: &Handle, outer: &Handle, new: NodeOrText<Handle>) {
        match self.place_of(table) {
            Some(_) => self.append_before_sibling(table, new),
            None => self.append(outer, new),
        }
    }

    fn append_doctype_to_document(&self, name: StrTendril, public: StrTendril, system: StrTendril) {
        let doctype = self.create(Content::Doctype(Box::new([name, public, system])));
        self.append(&self.get_document(), NodeOrText::AppendNode(doctype));
    }

    fn add_attrs_if_missing(&self, element: &Handle, mut more: Vec<Attribute>) {
        if let Content::Element(_, own) = &mut self.0.borrow_mut()[element.index].content {
            more.retain(|new| own.iter().all(|old| old.name != new.name));
            own.extend(more);
        }
    }

    fn remove_from_parent(&self, node: &Handle) {
        if let Some((parent, position)) = self.place_of(node) {
            let mut drafts = self.0.borrow_mut();
            drafts[parent].children.remove(position);
            drafts[node.index].parent = None;
        }
    }

    fn reparent_children(&self, from: &Handle, to: &Handle) {
        let mut drafts = self.0.borrow_mut();
        for child in take(&mut drafts[from.index].children) {
            drafts[child].parent = Some(to.index);
            drafts[to.index].children.push(child);
        }
    }
}
