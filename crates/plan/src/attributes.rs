//! The name=value pairs that describe an agent, and that a run selects agents by.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Invalid;

const LONGEST: usize = 200;

fn same(a: &str, b: &str) -> bool {
    let folded = |text| str::chars(text).flat_map(char::to_lowercase);
    folded(a).eq(folded(b))
}

/// One name and its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    name: String,
    value: String,
}

impl Attribute {
    pub fn new(name: &str, value: &str) -> Result<Self, Invalid> {
        let (name, value) = (name.trim(), value.trim());
        let usable = |text: &str| {
            (1..=LONGEST).contains(&text.chars().count()) && !text.contains(char::is_control)
        };
        if !usable(name) || !usable(value) {
            return Err(Invalid::new(
                format!("the pair {name:.250?} = {value:.250?} cannot be used"),
                format!("give a name and a value of 1 to {LONGEST} printable characters each"),
            ));
        }
        Ok(Self {
            name: name.to_owned(),
            value: value.to_owned(),
        })
    }
}

impl FromStr for Attribute {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let Some((name, value)) = text.split_once('=') else {
            let advice = "write NAME=VALUE, as in os=linux";
            return Err(Invalid::new(format!("`{text}` has no value"), advice));
        };
        Self::new(name, value)
    }
}

/// A set of attributes. It keeps their spelling, and ignores letter case when it compares.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Attributes(BTreeMap<String, String>);

impl Attributes {
    pub const MOST: usize = 256;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let found = self.iter().find(|(known, _)| same(known, name));
        found.map(|(_, value)| value)
    }

    pub fn set(&mut self, Attribute { name, value }: Attribute) {
        self.remove(&name);
        self.0.insert(name, value);
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|known, _| !same(known, name));
    }

    /// Sets all of `other`'s attributes.
    pub fn overlay(&mut self, other: &Self) {
        for (name, value) in other.0.clone() {
            self.set(Attribute { name, value });
        }
    }

    /// The first of the `wanted` attributes that this set does not have.
    pub fn lacks<'a>(&self, wanted: &'a Self) -> Option<(&'a str, &'a str)> {
        let has = |name, value| self.get(name).is_some_and(|own| same(own, value));
        wanted.iter().find(|(name, value)| !has(name, value))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }
}

impl FromIterator<Attribute> for Attributes {
    fn from_iter<I: IntoIterator<Item = Attribute>>(attributes: I) -> Self {
        let mut set = Self::default();
        attributes.into_iter().for_each(|one| set.set(one));
        set
    }
}

impl TryFrom<BTreeMap<String, String>> for Attributes {
    type Error = Invalid;

    fn try_from(pairs: BTreeMap<String, String>) -> Result<Self, Invalid> {
        if pairs.len() > Self::MOST {
            return Err(Invalid::new(
                format!("{} attributes are too many", pairs.len()),
                format!("use {} or fewer", Self::MOST),
            ));
        }
        let checked = pairs
            .iter()
            .map(|(name, value)| Attribute::new(name, value));
        checked.collect()
    }
}

impl fmt::Display for Attributes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.iter().map(|(n, v)| format!("{n}={v}")).collect();
        f.write_str(&pairs.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(pairs: &[&str]) -> Attributes {
        pairs.iter().map(|pair| pair.parse().unwrap()).collect()
    }

    #[test]
    fn matching_ignores_letter_case_and_needs_every_pair() {
        let agent = set(&["OS=Linux", "site=Zürich"]);
        assert_eq!(agent.lacks(&set(&["os=LINUX", "SITE=ZÜRICH"])), None);
        let wanted = set(&["os=linux", "group=a"]);
        assert_eq!(agent.lacks(&wanted), Some(("group", "a")));
    }

    #[test]
    fn a_name_in_another_case_replaces_the_old_one() {
        assert_eq!(set(&["os=linux", "OS=bsd"]).to_string(), "OS=bsd");
    }

    #[test]
    fn control_characters_are_refused() {
        assert!("a=\x1b[2J".parse::<Attribute>().is_err());
    }
}
