//! The class of the nodes that `Selection.get` and `each` give.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::LazyLock;

use html5ever::Attribute;
use rquickjs::function::{Opt, This};
use rquickjs::{Class, Ctx, IntoJs, IteratorJs, Object, Result, Value};

use super::document::{Document, Node};
use super::properties::{ANY, Answer, PROPERTIES, XHTML};
use super::selection;
use super::selector::Selector;
use crate::quickjs::js_lifetime;
use crate::user::held;
use crate::values::{given_text, native_class, set_function};

#[derive(Clone)]
struct Element {
    document: Rc<Document>,
    index: u32,
}

native_class!(Element);

/// The prototype for each tag that a user has met.
#[derive(Default)]
struct Prototypes<'js>(RefCell<HashMap<&'static str, Object<'js>>>);

js_lifetime!(Prototypes<'js>);

static TAGS_WITH_METHODS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| PROPERTIES.iter().flat_map(|row| row.0.split(' ')).collect());

pub fn of_node<'js>(ctx: &Ctx<'js>, document: &Rc<Document>, index: u32) -> Result<Value<'js>> {
    let tag = TAGS_WITH_METHODS.get(document.node(index).tag());
    let prototype = prototype(ctx, tag.unwrap_or(&ANY))?;
    let document = document.clone();
    Class::instance_proto(Element { document, index }, prototype)?.into_js(ctx)
}

fn prototype<'js>(ctx: &Ctx<'js>, tag: &'static str) -> Result<Object<'js>> {
    let known = held::<Prototypes>(ctx);
    if let Some(prototype) = known.0.borrow().get(tag) {
        return Ok(prototype.clone());
    }
    let new = Object::new(ctx.clone())?;
    match tag {
        ANY => set_methods(&new)?,
        _ => new.set_prototype(Some(&prototype(ctx, ANY)?))?,
    }
    let has_tag = |tags: &str| tags.split(' ').any(|one| one == tag);
    for &(_, methods, property) in PROPERTIES.iter().filter(|row| has_tag(row.0)) {
        for method in methods.split(' ') {
            let (name, attribute) = method.split_once('=').unwrap_or((method, method));
            let attribute = attribute.to_ascii_lowercase();
            let read = move |ctx: Ctx<'js>, this: This<Class<'js, Element>>| {
                let element = this.borrow();
                element.answer(&ctx, property.read(element.node(), &attribute))
            };
            set_function(&new, name, read)?;
        }
    }
    known.0.borrow_mut().insert(tag, new.clone());
    Ok(new)
}

type Method = for<'js> fn(&Ctx<'js>, &Element, Opt<Value<'js>>) -> Result<Value<'js>>;

const METHODS: &[(&str, Method)] = &[
    ("attributes", |ctx, this, _| {
        let all = Object::new(ctx.clone())?;
        for one in this.node().attributes() {
            all.set(&*one.name.local, this.attribute_node(ctx, one)?)?;
        }
        Ok(all.into_value())
    }),
    ("contains", |ctx, this, other| {
        (this.relates(other, |own, other| own.contains(other))).into_js(ctx)
    }),
    ("getAttribute", |ctx, this, name| {
        this.node().attribute(&given_text(name)?).into_js(ctx)
    }),
    ("getAttributeNode", |ctx, this, name| {
        let (name, all) = (given_text(name)?, this.node().attributes());
        let found = all.iter().find(|one| *one.name.local == name);
        let node = found.map(|one| this.attribute_node(ctx, one));
        node.transpose()?.into_js(ctx)
    }),
    ("getElementsByClassName", |ctx, this, name| {
        this.find_all(ctx, &format!(".{}", given_text(name)?))
    }),
    ("getElementsByTagName", |ctx, this, name| {
        this.find_all(ctx, &given_text(name)?)
    }),
    ("hasAttribute", |ctx, this, name| {
        this.node().has(&given_text(name)?).into_js(ctx)
    }),
    ("isEqualNode", |ctx, this, other| {
        let is_equal = |own: Node, other: Node| own.outer_html() == other.outer_html();
        this.relates(other, is_equal).into_js(ctx)
    }),
    ("isSameNode", |ctx, this, other| {
        this.relates(other, |own, other| own == other).into_js(ctx)
    }),
    ("matches", |ctx, this, selector| {
        let selector = Selector::new(&given_text(selector)?);
        selector.matches(this.node()).into_js(ctx)
    }),
    ("querySelector", |ctx, this, selector| {
        let first = this.node().find(&given_text(selector)?).next();
        this.answer(ctx, first.map_or(Answer::Nothing, Answer::Node))
    }),
    ("querySelectorAll", |ctx, this, selector| {
        this.find_all(ctx, &given_text(selector)?)
    }),
    ("selection", |ctx, this, _| {
        selection::of_node(ctx, &this.document, this.index)
    }),
];

fn set_methods<'js>(prototype: &Object<'js>) -> Result<()> {
    METHODS.iter().try_for_each(|&(name, method)| {
        let call = move |ctx: Ctx<'js>, this: This<Class<'js, Element>>, argument| {
            method(&ctx, &this.borrow(), argument)
        };
        set_function(prototype, name, call)
    })
}

impl Element {
    fn node(&self) -> Node<'_> {
        self.document.node(self.index)
    }

    fn answer<'js>(&self, ctx: &Ctx<'js>, answer: Answer) -> Result<Value<'js>> {
        let element = |node: Node| of_node(ctx, &self.document, node.index);
        match answer {
            Answer::Nothing => ().into_js(ctx),
            Answer::Flag(flag) => flag.into_js(ctx),
            Answer::Number(number) => number.into_js(ctx),
            Answer::Text(text) => text.into_js(ctx),
            Answer::Words(text) => Vec::from_iter(text.split_ascii_whitespace()).into_js(ctx),
            Answer::Node(node) => element(node),
            Answer::Nodes(nodes) => (nodes.into_iter().map(element))
                .collect_js::<rquickjs::Array>(ctx)?
                .into_js(ctx),
        }
    }

    fn find_all<'js>(&self, ctx: &Ctx<'js>, selector: &str) -> Result<Value<'js>> {
        self.answer(ctx, Answer::Nodes(self.node().find(selector).collect()))
    }

    /// What is no element has no relation to one.
    fn relates(&self, other: Opt<Value>, relation: fn(Node, Node) -> bool) -> bool {
        let other = (other.0).and_then(|other| Class::<Self>::from_value(&other).ok());
        other.is_some_and(|other| relation(self.node(), other.borrow().node()))
    }

    fn attribute_node<'js>(&self, ctx: &Ctx<'js>, attribute: &Attribute) -> Result<Object<'js>> {
        let (node, name) = (Object::new(ctx.clone())?, &attribute.name);
        let owner = of_node(ctx, &self.document, self.index)?;
        node.set("owner_element", owner)?;
        node.set("name", &*name.local)?;
        node.set("value", &*attribute.value)?;
        let prefix = name.prefix.as_deref().unwrap_or_default();
        for (method, answer) in [
            ("localName", &*name.local),
            ("namespaceURI", XHTML),
            ("prefix", prefix),
        ] {
            let answer = answer.to_owned();
            set_function(&node, method, move || answer.clone())?;
        }
        Ok(node)
    }
}
