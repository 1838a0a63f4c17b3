//! The JSON Schema, from which editors take completion and help.

/// Of plans and run configurations.
pub const SCHEMA: &str = include_str!("schema.json");

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use crate::layer::Layer;
    use crate::step::UploadKeys;

    /// Returns how many tables it compared. `plan` has a `%` where the value of `node` goes.
    fn compare(root: &Value, node: &Value, plan: &str) -> usize {
        let within = |node, value: &str| compare(root, node, &plan.replace('%', value));
        if let Some(pointer) = node["$ref"].as_str() {
            return within(root.pointer(&pointer[1..]).unwrap(), "%");
        }
        let choices = ["anyOf", "allOf"]
            .map(|key| node[key].as_array())
            .into_iter()
            .flatten()
            .flatten();
        let mut count = choices.map(|choice| within(choice, "%")).sum();
        for (key, value) in [("items", "[%]"), ("additionalProperties", "{ any = % }")] {
            count += node.get(key).map_or(0, |node| within(node, value));
        }
        let Some(keys) = node["properties"].as_object() else {
            return count;
        };
        let wrong = format!("plan = {}", plan.replace('%', "{ wrong = 0 }"));
        let error = match plan.contains("multipart") {
            true => toml::from_str::<UploadKeys>("wrong = 0").err(),
            false => toml::from_str::<std::collections::BTreeMap<String, Layer>>(&wrong).err(),
        };
        let error = error.unwrap();
        let read: BTreeSet<_> = error.message().split('`').skip(3).step_by(2).collect();
        assert_eq!(read, keys.keys().map(String::as_str).collect(), "{wrong}");
        let inner = keys
            .iter()
            .map(|(key, node)| within(node, &format!("{{ {key} = % }}")));
        count + 1 + inner.sum::<usize>()
    }

    #[test]
    fn it_offers_exactly_the_keys_that_are_read() {
        let schema: Value = serde_json::from_str(super::SCHEMA).unwrap();
        assert!(compare(&schema, &schema, "%") > 20);
    }
}
