//! The tags of a sample. They decide which submetrics it belongs to, and are not kept.

use std::rc::Rc;

use rquickjs::{Result, Value};

use crate::values::{text, throw};

/// A copy is cheap, and shares its pairs until it is changed.
#[derive(Clone, Debug, Default)]
pub struct Tags(Rc<Vec<(Rc<str>, Rc<str>)>>);

impl Tags {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|tag| tag.0 == name).map(|tag| tag.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    pub fn set(&mut self, name: &str, value: impl Into<Rc<str>>) {
        let tags = Rc::make_mut(&mut self.0);
        match tags.iter_mut().find(|tag| *tag.0 == *name) {
            Some(tag) => tag.1 = value.into(),
            None => tags.push((name.into(), value.into())),
        }
    }

    pub fn remove(&mut self, name: &str) {
        Rc::make_mut(&mut self.0).retain(|tag| *tag.0 != *name);
    }

    /// Adds the properties of a script's object. The text of an error begins with `prefix`.
    pub fn extend_from_js(&mut self, tags: &Value, prefix: impl Fn() -> String) -> Result<()> {
        for tag in tags.as_object().iter().flat_map(|tags| tags.props()) {
            let (name, value): (String, Value) = tag?;
            if !is_tag_value(&value) {
                return Err(throw(tags.ctx(), prefix() + &invalid_tag(&name)));
            }
            self.set(&name, text(&value)?);
        }
        Ok(())
    }
}

pub fn is_tag_value(value: &Value) -> bool {
    value.is_string() || value.is_number() || value.is_bool()
}

pub fn invalid_tag(name: &str) -> String {
    format!(
        "invalid value for metric tag '{name}': only String, Boolean and Number types are accepted as a metric tag values"
    )
}
