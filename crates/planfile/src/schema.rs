//! The JSON Schema, from which editors take completion and help.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::Value;

use crate::layer::Layer;

/// The schema of plans and run configurations, as indented JSON.
pub fn schema() -> String {
    let mut settings = SchemaSettings::draft07();
    let for_toml = Box::new(RecursiveTransform(for_toml));
    settings.transforms.insert(0, for_toml);
    let schema = settings.into_generator().into_root_schema_for::<Layer>();
    format!("{:#}\n", schema.as_value())
}

/// Drops `null`, which TOML lacks and an editor would offer, and the names of Rust's number types.
fn for_toml(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    keywords.remove("format");
    for keyword in ["type", "enum", "anyOf"] {
        let Some(Value::Array(choices)) = keywords.get_mut(keyword) else {
            continue;
        };
        choices.retain(|one| !(one.is_null() || one == "null" || one["type"] == "null"));
        match &choices[..] {
            [Value::Object(only)] => {
                let only = only.clone();
                keywords.remove(keyword);
                for (name, value) in only {
                    keywords.entry(name).or_insert(value);
                }
            }
            [only] if keyword == "type" => keywords[keyword] = only.clone(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns how many keys it checked.
    fn check_keys(node: &Value) -> usize {
        let keys = node["properties"].as_object().into_iter().flatten();
        for (name, key) in keys.clone() {
            assert_eq!(node["additionalProperties"], false, "the table of {name}");
            // The only key of an enum's variant shares the description of its table.
            let is_only = keys.clone().count() == 1;
            let is_described = (if is_only { node } else { key })["description"].is_string();
            assert!(is_described, "{name} has no doc comment");
        }
        let within = match node {
            Value::Object(members) => members.values().map(check_keys).sum(),
            Value::Array(items) => items.iter().map(check_keys).sum(),
            _ => 0,
        };
        keys.count() + within
    }

    #[test]
    fn each_key_is_described_and_none_may_be_null() {
        let text = schema();
        assert!(check_keys(&text.parse().unwrap()) > 100);
        assert!(!text.contains("null"));
    }
}
