//! GraphWalker's JSON, as editors and people write it.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use testrig_plan::{Invalid, ModelFacts, Names, PlanError};
use testrig_protocol::units::printable;

const LARGEST_FILE: u64 = 16 << 20;
/// Without its layout. It travels in one message, with its plan.
const LARGEST_GRAPH: usize = 5 << 20;
const MOST_MODELS: usize = 1000;
const LONGEST_NAME: usize = 200;

/// The models of one file or several. It is written as it is read, with only what a walk needs.
#[derive(Debug, Default, Serialize)]
pub struct Document {
    #[serde(skip)]
    pub names: Names,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    pub(crate) models: Vec<Written>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Written {
    pub name: String,
    pub generator: String,
    pub start_element_id: String,
    pub actions: Vec<String>,
    pub predefined_path_edge_ids: Vec<String>,
    pub vertices: Vec<Item>,
    pub edges: Vec<Item>,
}

/// A vertex or an edge.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Item {
    pub id: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub source_vertex_id: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub target_vertex_id: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub shared_state: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub guard: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub actions: Vec<String>,
    #[serde(skip_serializing_if = "is_empty")]
    pub requirements: Vec<String>,
    #[serde(skip_serializing_if = "is_empty")]
    pub weight: f64,
    #[serde(skip_serializing_if = "is_empty")]
    pub dependency: f64,
    #[serde(skip_serializing_if = "is_empty")]
    pub blocked: bool,
}

fn is_empty<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An object, and what to call it in an error.
struct Fields<'a> {
    value: &'a Value,
    place: String,
}

impl<'a> Fields<'a> {
    /// In any letter case: an unknown key is ignored, so a guard would be lost without a word.
    fn get(&self, key: &str) -> &'a Value {
        let mut all = self.value.as_object().into_iter().flatten();
        all.find(|(own, _)| own.trim().eq_ignore_ascii_case(key))
            .map_or(&Value::Null, |(_, value)| value)
    }

    fn unfit(&self, key: &str, wanted: &str) -> Invalid {
        let problem = format!(
            "{}: `{key}` is {:.40}",
            self.place,
            self.get(key).to_string()
        );
        Invalid::new(problem, format!("write {wanted}"))
    }

    fn text(&self, key: &str) -> Result<String, Invalid> {
        scalar(self.get(key)).ok_or_else(|| self.unfit(key, "text in quotes"))
    }

    /// It goes on a line of its own to executors and terminals.
    fn name(&self, key: &str) -> Result<String, Invalid> {
        let name = printable(&Vec::from_iter(self.text(key)?.split_whitespace()).join(" "));
        (name.len() <= LONGEST_NAME)
            .then_some(name)
            .ok_or_else(|| self.unfit(key, &format!("{LONGEST_NAME} bytes or fewer")))
    }

    fn texts(&self, key: &str) -> Result<Vec<String>, Invalid> {
        let value = self.get(key);
        let all = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let all = all
            .iter()
            .map(scalar)
            .filter(|text| text.as_deref() != Some(""));
        all.collect::<Option<_>>()
            .ok_or_else(|| self.unfit(key, "a list of texts"))
    }

    fn number(&self, key: &str) -> Result<f64, Invalid> {
        let number = match self.text(key)?.as_str() {
            "" => Some(0.0),
            text => text
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite() && *number >= 0.0),
        };
        number.ok_or_else(|| self.unfit(key, "a number of 0 or more, such as 0.5"))
    }

    fn objects(&self, key: &str, noun: &str) -> Result<Vec<Self>, Invalid> {
        let all = match self.get(key) {
            Value::Null => &[],
            Value::Array(all) if all.iter().all(Value::is_object) => all.as_slice(),
            _ => return Err(self.unfit(key, "a list of objects")),
        };
        let each = |(number, value)| Self {
            value,
            place: format!("{}, {noun} {number}", self.place),
        };
        Ok((1..).zip(all).map(each).collect())
    }

    fn item(&self, usual_id: String) -> Result<Item, Invalid> {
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
            guard: self.text("guard")?,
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

    fn model(&self) -> Result<Written, Invalid> {
        let items = |key, noun| -> Result<Vec<Item>, Invalid> {
            (1..)
                .zip(self.objects(key, noun)?)
                .map(|(number, one): (u32, _)| one.item(format!("{noun}-{number}")))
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

fn read_text(path: &Path) -> Result<String, Invalid> {
    let (mut bytes, name) = (Vec::new(), path.display());
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    read.map_err(|error| Invalid::new(format!("cannot read {name}: {error}"), "check the path"))?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(Invalid::new(
            format!("{name} is too large"),
            "keep a model's file to 16 MiB or less",
        ));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Invalid::new(
            format!("{name} is not UTF-8"),
            "save it as UTF-8",
        )),
    }
}

impl Document {
    pub fn read(paths: &[PathBuf]) -> Result<Self, PlanError> {
        let (mut document, mut seen) = (Self::default(), BTreeSet::new());
        for path in paths
            .iter()
            .filter(|&path| seen.insert(path.canonicalize().unwrap_or(path.clone())))
        {
            document.add(path, &read_text(path)?)?;
        }
        document.finish()
    }

    /// Reads what [`facts`](Self::facts) has written.
    pub fn stored(names: &Names, graph: &str) -> Result<Self, PlanError> {
        let mut document = Self::default();
        document.add(Path::new(&names.name), graph)?;
        Ok(Self {
            names: names.clone(),
            ..document.finish()?
        })
    }

    fn add(&mut self, path: &Path, text: &str) -> Result<(), PlanError> {
        let file = path.display().to_string();
        let value = &serde_json::from_str(text).map_err(|error| {
            let line: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
            let at = (line + error.column().saturating_sub(1)).min(text.len());
            let advice = "a model is GraphWalker's JSON, with no comments and no comma before a closing bracket";
            PlanError::in_text(&file, text, at..at, Invalid::new(format!("this is not JSON: {error}"), advice))
        })?;
        let root = Fields {
            value,
            place: file.clone(),
        };
        let models = root.objects("models", "model")?;
        if models.is_empty() {
            let advice = "write it as {\"models\": [{\"vertices\": [...], \"edges\": [...]}]}";
            return Err(Invalid::new(format!("{file} has no models"), advice).into());
        }
        // GraphWalker's seeds are signed, and to it 0 is none.
        let seed = match root.text("seed")?.as_str() {
            "" | "0" => None,
            seed => Some(
                seed.parse::<i128>()
                    .map_err(|_| root.unfit("seed", "a whole number"))? as u64,
            ),
        };
        self.seed = self.seed.or(seed);
        let stem = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let title = root.name("name")?;
        for (number, fields) in (1..).zip(&models) {
            let mut model = fields.model()?;
            if model.name.is_empty() {
                model.name = if title.is_empty() {
                    stem.clone()
                } else {
                    title.clone()
                };
                model
                    .name
                    .extend((number > 1).then(|| format!(" {number}")));
            }
            self.models.push(model);
        }
        self.names.aliases.extend([title, stem]);
        Ok(())
    }

    /// It is named after the model in which its walks start.
    fn finish(mut self) -> Result<Self, PlanError> {
        if self.models.len() > MOST_MODELS || self.to_json().len() > LARGEST_GRAPH {
            let advice = format!(
                "keep to {MOST_MODELS} models and 5 MiB without their layout, which is about 60,000 elements"
            );
            return Err(Invalid::new("this model is too large", advice).into());
        }
        let first = self
            .models
            .iter()
            .min_by_key(|model| model.start_element_id.is_empty());
        let name = first.map(|model| model.name.clone()).unwrap_or_default();
        self.names
            .aliases
            .retain(|alias| !alias.is_empty() && *alias != name);
        self.names.name = name;
        Ok(self)
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a document is plain data")
    }

    /// Its vertices and edges as written, the blocked ones too.
    pub fn size(&self) -> (usize, usize) {
        let sum = |count: fn(&Written) -> usize| self.models.iter().map(count).sum();
        (
            sum(|model| model.vertices.len()),
            sum(|model| model.edges.len()),
        )
    }

    pub fn count_models(&self) -> usize {
        self.models.len()
    }

    pub fn facts(&self) -> ModelFacts {
        let items = || {
            self.models
                .iter()
                .flat_map(|model| model.vertices.iter().chain(&model.edges))
        };
        let scripts = items()
            .flat_map(|item| &item.actions)
            .chain(self.models.iter().flat_map(|model| &model.actions));
        let words = scripts
            .flat_map(|script| script.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)));
        let variables = words
            .filter(|word| word.starts_with(char::is_alphabetic))
            .map(|word| {
                let parts = if word.starts_with("global.") { 2 } else { 1 };
                Vec::from_iter(word.split('.').take(parts)).join(".")
            });
        ModelFacts {
            names: self.names.clone(),
            graph: self.to_json(),
            seed: self.seed,
            elements: BTreeSet::from_iter(
                items()
                    .map(|item| item.name.clone())
                    .filter(|name| !name.is_empty()),
            ),
            variables: variables.collect(),
        }
    }
}
