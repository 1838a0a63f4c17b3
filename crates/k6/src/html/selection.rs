//! The class `Selection`: a list of nodes, with the methods that jQuery has for one.

use std::collections::HashSet;
use std::rc::Rc;

use rquickjs::function::{Rest, This};
use rquickjs::object::Accessor;
use rquickjs::{Array, Class, Coerced, Ctx, Function, IntoJs, IteratorJs, Object, Result, Value};

use super::document::{Document, Node};
use super::selector::Selector;
use super::{data, element, form};
use crate::memory::Charge;
use crate::user::user;
use crate::values::{native_class, set_function, text, throw};

struct List {
    document: Rc<Document>,
    nodes: Vec<u32>,
    /// The list that this one was made from, which `end` returns to.
    origin: Option<Rc<List>>,
    _charge: Charge,
}

impl Drop for List {
    /// A loop of `next` makes a chain that is too long to drop by recursion.
    fn drop(&mut self) {
        while let Some(mut origin) = self.origin.take().and_then(Rc::into_inner) {
            self.origin = origin.origin.take();
        }
    }
}

struct Selection(Rc<List>);

native_class!(Selection, set_methods);

pub fn of_node<'js>(ctx: &Ctx<'js>, document: &Rc<Document>, index: u32) -> Result<Value<'js>> {
    new(ctx, document, vec![index], None)
}

fn new<'js>(
    ctx: &Ctx<'js>,
    document: &Rc<Document>,
    nodes: Vec<u32>,
    origin: Option<Rc<List>>,
) -> Result<Value<'js>> {
    let size = size_of::<List>() + nodes.capacity() * size_of::<u32>();
    let list = List {
        document: document.clone(),
        nodes,
        origin,
        _charge: user(ctx).supervisor.charge(size),
    };
    Class::instance(ctx.clone(), Selection(Rc::new(list)))?.into_js(ctx)
}

/// Keeps the first of each node.
pub fn distinct<'a>(nodes: impl Iterator<Item = Node<'a>>) -> Vec<Node<'a>> {
    let mut seen = HashSet::new();
    nodes.filter(|node| seen.insert(node.index)).collect()
}

/// One call of a method.
struct Call<'js> {
    ctx: Ctx<'js>,
    list: Rc<List>,
    arguments: Vec<Value<'js>>,
}

type Method = for<'js> fn(&Call<'js>) -> Result<Value<'js>>;

#[rustfmt::skip]
const METHODS: &[(&str, Method)] = &[
    ("add", |call| call.add()),
    ("attr", |call| call.attr()),
    ("children", |call| call.walk(Node::children, 0)),
    ("closest", |call| call.closest()),
    ("contents", |call| call.derive(call.nodes().flat_map(Node::contents))),
    ("data", |call| call.data()),
    ("each", |call| call.each()),
    ("end", |call| call.end()),
    ("eq", |call| call.derive(call.at(call.number(0)?))),
    ("filter", |call| call.derive(call.passing(true)?)),
    ("find", |call| call.find()),
    ("first", |call| call.derive(call.at(0))),
    ("get", |call| call.get()),
    ("has", |call| call.has()),
    ("html", |call| call.give(call.at(0).map(Node::inner_html).unwrap_or_default())),
    ("index", |call| call.index()),
    ("is", |call| call.give(!call.passing(true)?.is_empty())),
    ("last", |call| call.derive(call.at(-1))),
    ("map", |call| call.map()),
    ("next", |call| call.walk(|node| node.following().take(1), 0)),
    ("nextAll", |call| call.walk(Node::following, 0)),
    ("nextUntil", |call| call.walk_until(Node::following)),
    ("not", |call| call.derive(call.passing(false)?)),
    ("parent", |call| call.walk(|node| node.ancestors().take(1), 0)),
    ("parents", |call| call.walk(Node::ancestors, 0)),
    ("parentsUntil", |call| call.walk_until(Node::ancestors)),
    ("prev", |call| call.walk(|node| node.preceding().take(1), 0)),
    ("prevAll", |call| call.walk(Node::preceding, 0)),
    ("prevUntil", |call| call.walk_until(Node::preceding)),
    ("serialize", |call| call.give(form::urlencoded(call.fields()))),
    ("serializeArray", |call| call.serialize_array()),
    ("serializeObject", |call| call.object(call.fields())),
    ("siblings", |call| call.walk(siblings, 0)),
    ("size", |call| call.give(call.list.nodes.len())),
    ("slice", |call| call.slice()),
    ("text", |call| call.give(String::from_iter(call.nodes().map(Node::text)))),
    ("toArray", |call| call.array(call.nodes().map(|node| call.derive([node])))),
    ("toJSON", |call| call.object([("url", &*call.list.document.url)])),
    ("val", |call| call.give(call.at(0).map(Node::field_value))),
];

fn set_methods<'js>(prototype: &Object<'js>) -> Result<()> {
    for &(name, method) in METHODS {
        let call = move |ctx, this: This<Class<'js, Selection>>, Rest(arguments)| {
            let list = this.borrow().0.clone();
            method(&Call {
                ctx,
                list,
                arguments,
            })
        };
        set_function(prototype, name, call)?;
    }
    let url = |this: This<Class<'js, Selection>>| this.borrow().0.document.url.clone();
    prototype.prop("url", Accessor::new_get(url))
}

fn siblings(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let all = node.parent().into_iter().flat_map(Node::children);
    all.filter(move |&other| other != node)
}

/// What a selector or a selection among the arguments stands for.
enum Wanted {
    Matching(Selector),
    Among(HashSet<u32>),
}

impl Wanted {
    fn has(&self, node: Node) -> bool {
        match self {
            Self::Matching(selector) => selector.matches(node),
            Self::Among(indexes) => indexes.contains(&node.index),
        }
    }
}

impl<'js> Call<'js> {
    fn nodes(&self) -> impl ExactSizeIterator<Item = Node<'_>> {
        (self.list.nodes.iter()).map(|&index| self.list.document.node(index))
    }

    /// Lets other users run during a long search, and cuts it short if this one's call has to end.
    fn paced<T>(&self, items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        let (user, mut count) = (user(&self.ctx), 0_u8);
        items.take_while(move |_| {
            count = count.wrapping_add(1);
            if count == 0 {
                user.supervisor.pace();
            }
            !user.supervisor.is_stopping()
        })
    }

    /// A negative position counts from the end.
    fn offset(&self, position: i64) -> i64 {
        position + i64::from(position < 0) * self.list.nodes.len() as i64
    }

    fn at(&self, position: i64) -> Option<Node<'_>> {
        let index = (self.list.nodes).get(usize::try_from(self.offset(position)).ok()?)?;
        Some(self.list.document.node(*index))
    }

    /// An argument, unless it is missing, `undefined` or `null`.
    fn given(&self, position: usize) -> Option<&Value<'js>> {
        let argument = self.arguments.get(position);
        argument.filter(|value| !value.is_undefined() && !value.is_null())
    }

    fn number(&self, position: usize) -> Result<i64> {
        (self.given(position)).map_or(Ok(0), |value| Ok(value.get::<Coerced<i64>>()?.0))
    }

    fn text(&self, position: usize) -> Result<String> {
        self.given(position).map_or(Ok(String::new()), text)
    }

    fn function(&self) -> Result<&Function<'js>> {
        let function = self.given(0).and_then(Value::as_function);
        function.ok_or_else(|| throw(&self.ctx, "the argument must be a function"))
    }

    /// The nodes of the first argument if it is a selection. Those of another page count as none.
    fn other_nodes(&self) -> Option<Vec<u32>> {
        let other = Class::<Selection>::from_value(self.given(0)?).ok()?;
        let other = other.borrow().0.clone();
        let is_here = Rc::ptr_eq(&other.document, &self.list.document);
        Some(other.nodes.iter().copied().filter(|_| is_here).collect())
    }

    fn wanted(&self) -> Result<Wanted> {
        match self.other_nodes() {
            Some(nodes) => Ok(Wanted::Among(HashSet::from_iter(nodes))),
            None if self.given(0).is_some_and(Value::is_string) => {
                Ok(Wanted::Matching(Selector::new(&self.text(0)?)))
            }
            None => Err(throw(
                &self.ctx,
                "the argument must be a selector or a selection",
            )),
        }
    }

    fn give(&self, value: impl IntoJs<'js>) -> Result<Value<'js>> {
        value.into_js(&self.ctx)
    }

    fn array(&self, items: impl Iterator<Item = Result<Value<'js>>>) -> Result<Value<'js>> {
        self.give(items.collect_js::<Array>(&self.ctx)?)
    }

    fn object<'a, T: IntoJs<'js>>(
        &self,
        entries: impl IntoIterator<Item = (&'a str, T)>,
    ) -> Result<Value<'js>> {
        self.give(entries.into_iter().collect_js::<Object>(&self.ctx)?)
    }

    fn element(&self, node: Node) -> Result<Value<'js>> {
        element::of_node(&self.ctx, &self.list.document, node.index)
    }

    /// A new selection, from which `end` leads back to this one.
    fn derive<'a>(&self, nodes: impl IntoIterator<Item = Node<'a>>) -> Result<Value<'js>> {
        let nodes = nodes.into_iter().map(|node| node.index).collect();
        user(&self.ctx).supervisor.check(&self.ctx)?;
        let origin = Some(self.list.clone());
        new(&self.ctx, &self.list.document, nodes, origin)
    }

    /// Where `step` leads from each node, filtered by the selector at this position of the arguments.
    fn walk<'a, I>(&'a self, step: impl Fn(Node<'a>) -> I, filter: usize) -> Result<Value<'js>>
    where
        I: Iterator<Item = Node<'a>>,
    {
        let mut nodes = distinct(self.paced(self.nodes().flat_map(step)));
        if self.arguments.len() > filter {
            let selector = Selector::new(&self.text(filter)?);
            nodes.retain(|&node| selector.matches(node));
        }
        self.derive(nodes)
    }

    fn walk_until<'a, I>(&'a self, step: impl Fn(Node<'a>) -> I) -> Result<Value<'js>>
    where
        I: Iterator<Item = Node<'a>>,
    {
        let limit = &self.given(0).map(|_| self.wanted()).transpose()?;
        let is_before = move |node: &Node| !limit.as_ref().is_some_and(|limit| limit.has(*node));
        self.walk(|node| step(node).take_while(is_before), 1)
    }

    /// The nodes for which the argument, which may be a function, gives this `outcome`.
    fn passing(&self, outcome: bool) -> Result<Vec<Node<'_>>> {
        let Some(test) = self.given(0).and_then(Value::as_function) else {
            let (wanted, nodes) = (self.wanted()?, self.paced(self.nodes()));
            return Ok(nodes.filter(|&node| wanted.has(node) == outcome).collect());
        };
        let mut kept = Vec::new();
        for (position, node) in self.nodes().enumerate() {
            let Coerced::<bool>(held) = test.call((position, self.derive([node])?))?;
            kept.extend((held == outcome).then_some(node));
        }
        Ok(kept)
    }

    fn add(&self) -> Result<Value<'js>> {
        let (document, wanted) = (&self.list.document, self.wanted()?);
        let more = match self.other_nodes() {
            Some(nodes) => Vec::from_iter(nodes.into_iter().map(|index| document.node(index))),
            None => Vec::from_iter(document.root().descendants().filter(|&one| wanted.has(one))),
        };
        self.derive(distinct(self.nodes().chain(more)))
    }

    fn attr(&self) -> Result<Value<'js>> {
        let name = self.text(0)?;
        match self.at(0).and_then(|node| node.attribute(&name)) {
            Some(value) => self.give(value),
            None => self.give(self.arguments.get(1).cloned()),
        }
    }

    fn closest(&self) -> Result<Value<'js>> {
        let wanted = self.wanted()?;
        let nearest = self.paced(self.nodes()).filter_map(|node| {
            let mut outwards = [node].into_iter().chain(node.ancestors());
            outwards.find(|&one| wanted.has(one))
        });
        self.derive(distinct(nearest))
    }

    fn data(&self) -> Result<Value<'js>> {
        let key = self.given(0).map(text).transpose()?;
        self.give(self.at(0).map(|node| data::read(&self.ctx, node, key)))
    }

    fn each(&self) -> Result<Value<'js>> {
        let visit = self.function()?;
        for (position, node) in self.nodes().enumerate() {
            visit.call::<_, Value>((position, self.element(node)?))?;
        }
        self.give(Class::instance(
            self.ctx.clone(),
            Selection(self.list.clone()),
        ))
    }

    fn end(&self) -> Result<Value<'js>> {
        match self.list.origin.clone() {
            Some(origin) => self.give(Class::instance(self.ctx.clone(), Selection(origin))),
            None => new(&self.ctx, &self.list.document, Vec::new(), None),
        }
    }

    fn find(&self) -> Result<Value<'js>> {
        let wanted = self.wanted()?;
        let inner = self.paced(self.nodes().flat_map(Node::descendants));
        self.derive(distinct(inner.filter(|&node| wanted.has(node))))
    }

    fn get(&self) -> Result<Value<'js>> {
        match self.arguments.is_empty() {
            true => self.array(self.nodes().map(|node| self.element(node))),
            false => self.give(self.at(self.number(0)?).map(|node| self.element(node))),
        }
    }

    fn has(&self) -> Result<Value<'js>> {
        let wanted = self.wanted()?;
        let has_one = |node: &Node| self.paced(node.descendants()).any(|one| wanted.has(one));
        self.derive(self.nodes().filter(has_one))
    }

    /// The position of the first node among its siblings or a selector's matches, or that of a selection in this one.
    fn index(&self) -> Result<Value<'js>> {
        let (own, selector) = (self.at(0), self.given(0).filter(|one| one.is_string()));
        let position = match (self.other_nodes(), selector) {
            (Some(other), _) => self
                .nodes()
                .position(|one| other.first() == Some(&one.index)),
            (None, Some(selector)) => {
                let mut all = self.list.document.root().find(&text(selector)?);
                all.position(|node| Some(node) == own)
            }
            (None, None) if self.arguments.is_empty() => own.map(|own| own.preceding().count()),
            (None, None) => None,
        };
        self.give(position.map_or(-1, |position| position as i32))
    }

    fn map(&self) -> Result<Value<'js>> {
        let (convert, nodes) = (self.function()?, self.nodes().enumerate());
        self.array(nodes.map(|(position, node)| convert.call((position, self.derive([node])?))))
    }

    fn fields(&self) -> Vec<(&str, form::FieldValue)> {
        form::fields(&Vec::from_iter(self.nodes()))
    }

    fn serialize_array(&self) -> Result<Value<'js>> {
        self.array(self.fields().into_iter().map(|(name, value)| {
            self.object([("name", self.give(name)?), ("value", self.give(value)?)])
        }))
    }

    fn slice(&self) -> Result<Value<'js>> {
        let bound = |position| Ok::<_, rquickjs::Error>(self.offset(self.number(position)?).max(0));
        let end = self.given(1).map_or(Ok(i64::MAX), |_| bound(1))?;
        self.derive(self.nodes().take(end as usize).skip(bound(0)? as usize))
    }
}
