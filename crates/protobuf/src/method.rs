//! One method of a service, and its messages in the JSON form that protobuf defines.

use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor, MethodDescriptor, SerializeOptions};
use serde_json::Value;
use serde_json::value::{RawValue, Serializer};

#[derive(Clone, Debug)]
pub struct Method(pub(crate) MethodDescriptor);

impl Method {
    /// The path of a call, such as `/shop.Shop/Get`.
    pub fn path(&self) -> String {
        format!("/{}/{}", self.0.parent_service().full_name(), self.0.name())
    }

    pub fn takes_a_stream(&self) -> bool {
        self.0.is_client_streaming()
    }

    pub fn gives_a_stream(&self) -> bool {
        self.0.is_server_streaming()
    }

    /// The message that one JSON value stands for.
    pub fn encode(&self, json: &str) -> Result<Vec<u8>, String> {
        let mut json = serde_json::Deserializer::from_str(json);
        match DynamicMessage::deserialize(self.0.input(), &mut json) {
            Ok(message) => Ok(message.encode_to_vec()),
            Err(why) => Err(format!("it is no {}: {why}", self.0.input().full_name())),
        }
    }

    /// The messages of a whole call, from JSON values in a row. A call of one message may have none for an empty one.
    pub fn encode_all(&self, json: &[u8]) -> Result<Vec<Vec<u8>>, String> {
        let values = serde_json::Deserializer::from_slice(json).into_iter::<&RawValue>();
        let each = values
            .map(|value| self.encode(value.map_err(|why| format!("it is not JSON: {why}"))?.get()));
        let all = Result::<Vec<_>, String>::from_iter(each)?;
        match all.len() {
            _ if self.takes_a_stream() => Ok(all),
            0 => Ok(vec![Vec::new()]),
            1 => Ok(all),
            count => Err(format!("it has {count} messages, and the method takes one")),
        }
    }

    /// An answer with all its fields. One that is not set has its default or, if it is a message, null.
    pub fn decode(&self, bytes: &[u8]) -> Result<Value, String> {
        let kind = self.0.output();
        to_json(&kind, bytes).map_err(|why| format!("it is no {}: {why}", kind.full_name()))
    }
}

pub(crate) fn to_json(kind: &MessageDescriptor, bytes: &[u8]) -> Result<Value, String> {
    let message = DynamicMessage::decode(kind.clone(), bytes).map_err(|why| why.to_string())?;
    let options = SerializeOptions::new().skip_default_fields(false);
    let json = message.serialize_with_options(Serializer, &options);
    let mut json = json.map_err(|why| why.to_string())?;
    add_nulls(kind, &mut json);
    Ok(json)
}

fn add_nulls(kind: &MessageDescriptor, json: &mut Value) {
    let fields = match json {
        // These types have forms of their own.
        _ if kind.package_name() == "google.protobuf" => return,
        Value::Object(fields) => fields,
        _ => return,
    };
    for field in kind
        .fields()
        .filter(|field| field.is_list() || field.is_map() || field.supports_presence())
    {
        let inner = match field.kind().as_message() {
            Some(entry) if field.is_map() => entry.map_entry_value_field().kind(),
            _ => field.kind(),
        };
        match (fields.get_mut(field.json_name()), inner.as_message()) {
            (None, _) if field.containing_oneof().is_none() => {
                fields.insert(field.json_name().to_owned(), Value::Null);
            }
            (Some(Value::Array(items)), Some(inner)) => {
                items.iter_mut().for_each(|item| add_nulls(inner, item));
            }
            (Some(Value::Object(entries)), Some(inner)) if field.is_map() => {
                entries.values_mut().for_each(|item| add_nulls(inner, item));
            }
            (Some(value), Some(inner)) => add_nulls(inner, value),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::schema::tests::shop;

    #[test]
    fn an_answer_has_every_field_that_is_not_optional() {
        let pay = shop().method("/shop.Shop/Pay").unwrap();
        let sent = pay.encode(r#"{ "items": [{ "short_name": "mug" }], "age": "1.5s" }"#);
        assert_eq!(
            pay.decode(&sent.unwrap()).unwrap(),
            json!({ "items": [{ "shortName": "mug", "spare": null }], "gift": null, "age": "1.500s", "id": "0" })
        );
        assert!(pay.decode(&[0xff]).is_err());
    }

    #[test]
    fn only_a_stream_takes_several_messages_and_no_field_is_ignored() {
        let [pay, fill] = ["Pay", "Fill"].map(|name| format!("/shop.Shop/{name}"));
        let count = |path, json: &str| {
            let all = shop().method(path).unwrap().encode_all(json.as_bytes());
            all.map(|all| all.len()).ok()
        };
        assert_eq!(
            [count(&pay, ""), count(&fill, ""), count(&fill, "{}\n{}")],
            [1, 0, 2].map(Some)
        );
        for json in ["{} {}", "{\"gfit\": {}}", "{", "[]"] {
            assert_eq!(count(&pay, json), None, "{json}");
        }
    }
}
