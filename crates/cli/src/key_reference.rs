//! The reference of a plan's keys, from their JSON Schema. Its sentences are the doc comments of
//! the keys in `testrig_planfile`.

use std::collections::BTreeMap;

use serde_json::Value;

const INTRODUCTION: &str = "# Keys of a plan

`testrig manual --keys` writes this page. [Plans](journeys.md#plans) explains how files and flags combine.

A duration is text such as `\"500ms\"`, `\"30s\"` or `\"1h 30m\"`. A command is one text, or a list of words. A scalar is text, a number or a boolean.
";

pub fn markdown() -> String {
    let schema = testrig_planfile::schema();
    let schema: Value = schema.parse().expect("the schema is JSON");
    let mut page = Page {
        definitions: &schema["definitions"],
        sections: Vec::new(),
    };
    page.describe(TOP_LEVEL, &schema, &schema);
    let sections = page.sections.into_iter().map(|section| section.text);
    INTRODUCTION.to_owned() + &String::from_iter(sections)
}

const TOP_LEVEL: &str = "Top level";

/// The schemas of a table's keys, by name.
type Keys<'a> = BTreeMap<&'a str, &'a Value>;

struct Section<'a> {
    title: String,
    keys: Keys<'a>,
    text: String,
}

struct Page<'a> {
    definitions: &'a Value,
    sections: Vec<Section<'a>>,
}

impl<'a> Page<'a> {
    /// Adds a section for a table, unless one has the same keys. Returns a link to the section.
    fn describe(&mut self, title: &str, table: &'a Value, owner: &Value) -> String {
        let keys = keys_of(table);
        if let Some(known) = self.sections.iter().find(|section| section.keys == keys) {
            return link(&known.title);
        }
        let index = self.sections.len();
        self.sections.push(Section {
            title: title.to_owned(),
            keys: keys.clone(),
            text: String::new(),
        });
        let about = [table, owner].map(description);
        let about = about.into_iter().find(|text| !text.is_empty());
        let mut text = format!("\n## {title}\n\n");
        text.extend(about.map(|about| about + "\n\n"));
        text += "| key | type | default | meaning |\n|---|---|---|---|\n";
        for (name, key) in keys {
            let path = match title {
                TOP_LEVEL => name.to_owned(),
                _ => format!("{title}.{name}"),
            };
            // The only key of an enum's variant has the description of that variant.
            let variant = choices(table).find(|one| one["required"][0] == name);
            let described = variant.filter(|_| key["description"].is_null());
            let meaning = description(described.unwrap_or(key));
            let (meaning, default) = match meaning.split_once(" Default: ") {
                Some((meaning, default)) => (meaning, default.trim_end_matches('.').to_owned()),
                None => (meaning.as_str(), default_of(name, table)),
            };
            let kind = self.type_of(key, &path, key);
            text += &format!("| `{name}` | {kind} | {default} | {meaning} |\n");
        }
        self.sections[index].text = text;
        link(title)
    }

    /// `node` is the schema of the key at `path`, or a part of that schema.
    fn type_of(&mut self, node: &'a Value, path: &str, key: &Value) -> String {
        if let Some(reference) = node["$ref"].as_str() {
            let name = reference.trim_start_matches("#/definitions/");
            let definition = &self.definitions[name];
            let title = name.to_lowercase();
            return match keys_of(definition).is_empty() {
                true => self.type_of(definition, &title, key),
                false => self.describe(&title, definition, key),
            };
        }
        if node["properties"].is_object() {
            return self.describe(path, node, key);
        }
        let words = words_of(node);
        if !words.is_empty() {
            return words.join(", ");
        }
        if let [one, many] = Vec::from_iter(choices(node))[..]
            && many["items"] == *one
        {
            return format!("{}, or a list", self.type_of(one, path, key));
        }
        let alternatives = Vec::from_iter(choices(node).map(|one| self.type_of(one, path, key)));
        if !alternatives.is_empty() {
            return alternatives.join(" or ");
        }
        match node["type"].as_str() {
            Some("array") => format!("list of {}", self.type_of(&node["items"], path, key)),
            Some("object") => {
                let member = self.type_of(&node["additionalProperties"], path, key);
                match member.contains(" or ") {
                    true => format!("table of ({member})"),
                    false => format!("table of {member}"),
                }
            }
            Some("string") if node["examples"][0] == "500ms" => "duration".to_owned(),
            Some("string") => "text".to_owned(),
            Some(simple) => match node["maximum"].as_f64() {
                Some(most) => format!("{simple}, up to {most}"),
                None => simple.to_owned(),
            },
            None if node["items"].is_object() => "command".to_owned(),
            None if node["type"].is_array() => "scalar".to_owned(),
            None => "any".to_owned(),
        }
    }
}

fn link(title: &str) -> String {
    format!("[{title}](#{})", title.replace('.', ""))
}

fn description(node: &Value) -> String {
    let text = node["description"].as_str().unwrap_or_default();
    text.replace('\n', " ")
}

fn choices(node: &Value) -> impl Iterator<Item = &Value> {
    let lists = ["allOf", "anyOf", "oneOf"].map(|keyword| node[keyword].as_array());
    lists.into_iter().flatten().flatten()
}

/// The keys of a struct, or of all variants of an enum.
fn keys_of(table: &Value) -> Keys<'_> {
    let variants = table["oneOf"].as_array().into_iter().flatten();
    let tables = variants.chain([table]);
    let keys = tables.filter_map(|one| one["properties"].as_object());
    Keys::from_iter(keys.flatten().map(|(name, key)| (name.as_str(), key)))
}

/// The values of a key that takes one of a few words.
fn words_of(node: &Value) -> Vec<String> {
    let listed = node["enum"].as_array().into_iter().flatten();
    let own = listed.chain(node.get("const"));
    let own = own.map(|word| format!("`{word}`"));
    Vec::from_iter(own.chain(choices(node).flat_map(words_of)))
}

fn default_of(name: &str, table: &Value) -> String {
    let mut required = table["required"].as_array().into_iter().flatten();
    match &table["properties"][name]["default"] {
        _ if required.any(|one| one == name) => "required".to_owned(),
        Value::Bool(truth) => truth.to_string(),
        word @ Value::String(_) => format!("`{word}`"),
        _ => String::new(),
    }
}
