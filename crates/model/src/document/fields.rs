//! The keys of GraphWalker's JSON.

use serde_json::Value;
use testrig_plan::Invalid;
use testrig_protocol::units::printable;

use super::{Item, Written};

const LONGEST_NAME: usize = 200;

/// An object, and what to call it in an error.
pub(super) struct Fields<'a> {
    pub value: &'a Value,
    pub place: String,
}

impl<'a> Fields<'a> {
    /// Finds a key in any letter case: an unknown key is ignored, so a guard would be lost without a word.
    fn get(&self, key: &str) -> &'a Value {
        let is_it = |own: &str| own.trim().eq_ignore_ascii_case(key);
        let found = match self.value {
            Value::Object(all) => (all.get(key)).or_else(|| {
                all.iter()
                    .find_map(|(own, value)| is_it(own).then_some(value))
            }),
            // Gson also takes a map as a list of pairs.
            Value::Array(pairs) => (pairs.iter())
                .find_map(|pair| pair[0].as_str().is_some_and(is_it).then_some(&pair[1])),
            _ => None,
        };
        found.unwrap_or(&Value::Null)
    }

    fn unfit(&self, key: &str, wanted: &str) -> Invalid {
        let value = self.get(key).to_string();
        let problem = format!("{}: `{key}` is {value:.40}", self.place);
        Invalid::new(problem, format!("write {wanted}"))
    }

    fn text(&self, key: &str) -> Result<String, Invalid> {
        scalar(self.get(key)).ok_or_else(|| self.unfit(key, "text in quotes"))
    }

    /// Reads a name, which goes on a line of its own to executors and terminals.
    pub fn name(&self, key: &str) -> Result<String, Invalid> {
        let name = printable(&Vec::from_iter(self.text(key)?.split_whitespace()).join(" "));
        (name.len() <= LONGEST_NAME)
            .then_some(name)
            .ok_or_else(|| self.unfit(key, &format!("{LONGEST_NAME} bytes or fewer")))
    }

    fn texts(&self, key: &str) -> Result<Vec<String>, Invalid> {
        let value = self.get(key);
        let all = value.as_array().map(Vec::as_slice);
        let all = all
            .unwrap_or(std::slice::from_ref(value))
            .iter()
            .map(scalar);
        Option::from_iter(all.filter(|text| text.as_deref() != Some("")))
            .ok_or_else(|| self.unfit(key, "a list of texts"))
    }

    /// To GraphWalker, a weight below 0 is none.
    fn number(&self, key: &str) -> Result<f64, Invalid> {
        let number = match self.text(key)?.as_str() {
            "" => Some(0.0),
            text => text.parse().ok().filter(|number: &f64| number.is_finite()),
        };
        (number.map(|number| number.max(0.0)))
            .ok_or_else(|| self.unfit(key, "a number, such as 0.5"))
    }

    /// GraphWalker's seeds are signed, and may be written as `1e3`.
    pub fn seed(&self) -> Result<Option<u64>, Invalid> {
        let text = self.text("seed")?;
        let whole = || text.parse().ok().filter(|seed: &f64| seed.fract() == 0.0);
        match text.parse().ok().or_else(|| Some(whole()? as i128)) {
            None if !text.is_empty() => Err(self.unfit("seed", "a whole number")),
            seed => Ok(seed.map(|seed| seed as u64)),
        }
    }

    pub fn objects(&self, key: &str, noun: &str) -> Result<Vec<Self>, Invalid> {
        let all = match self.get(key) {
            Value::Null => &[],
            Value::Array(all) if all.iter().all(|one| one.is_object() || one.is_null()) => {
                all.as_slice()
            }
            _ => return Err(self.unfit(key, "a list of objects")),
        };
        let each = |(number, value)| Self {
            value,
            place: format!("{}, {noun} {number}", self.place),
        };
        let objects = all.iter().filter(|one| !one.is_null());
        Ok((1..).zip(objects).map(each).collect())
    }

    fn item(&self, usual_id: String, is_edge: bool) -> Result<Item, Invalid> {
        let properties = Self {
            value: self.get("properties"),
            place: self.place.clone(),
        };
        let blocked = properties.text("blocked")? + &self.text("blocked")?;
        Ok(Item {
            id: Some(self.name("id")?)
                .filter(|id| !id.is_empty())
                .unwrap_or(usual_id),
            name: self.name("name")?,
            source_vertex_id: self.name("sourceVertexId")?,
            target_vertex_id: self.name("targetVertexId")?,
            shared_state: self.name("sharedState")?,
            guard: if is_edge {
                self.text("guard")?
            } else {
                String::new()
            },
            actions: self.texts("actions")?,
            requirements: self.texts("requirements")?,
            weight: self.number("weight")?,
            dependency: self.number("dependency")?,
            blocked: match blocked.to_lowercase().as_str() {
                "true" | "yes" | "1" => true,
                "" | "false" | "no" | "0" => false,
                _ => return Err(properties.unfit("blocked", "true or false")),
            },
        })
    }

    pub fn model(&self) -> Result<Written, Invalid> {
        let items = |key, noun| -> Result<Vec<Item>, Invalid> {
            (1..)
                .zip(self.objects(key, noun)?)
                .map(|(number, one): (u32, _)| one.item(format!("{noun}-{number}"), noun == "edge"))
                .collect()
        };
        Ok(Written {
            name: self.name("name")?,
            generator: self.text("generator")?,
            start_element_id: self.name("startElementId")?,
            actions: self.texts("actions")?,
            predefined_path_edge_ids: self.texts("predefinedPathEdgeIds")?,
            vertices: items("vertices", "vertex")?,
            edges: items("edges", "edge")?,
        })
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Array(_) | Value::Object(_) => None,
    }
}
