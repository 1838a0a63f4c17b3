//! The messages of gRPC's health checks, and the details of a status.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use prost_reflect::prost_types::Any;
use serde_json::{Value, json};

use crate::Method;
use crate::method::to_json;

pub const HEALTH_CHECK: &str = "/grpc.health.v1.Health/Check";

#[derive(Message)]
struct Status {
    #[prost(message, repeated, tag = 3)]
    details: Vec<Any>,
}

/// A check has the form of a `StringValue`, and its answer that of an `Int32Value`.
pub fn health_question(service: String) -> Vec<u8> {
    service.encode_to_vec()
}

pub fn health_of(answer: &[u8]) -> Option<i32> {
    i32::decode(answer).ok()
}

/// The details in a `google.rpc.Status`. One whose type the method's schema lacks keeps its bytes.
pub fn details(method: &Method, status: &[u8]) -> Vec<Value> {
    let detail = |any: Any| {
        let name = any.type_url.rsplit('/').next().unwrap_or_default();
        let kind = method.0.parent_pool().get_message_by_name(name);
        let mut json = match kind.map(|kind| to_json(&kind, &any.value)) {
            Some(Ok(fields @ Value::Object(_))) => fields,
            Some(Ok(value)) => json!({ "value": value }),
            _ => json!({ "value": BASE64_STANDARD.encode(&any.value) }),
        };
        json["@type"] = any.type_url.into();
        json
    };
    let all = Status::decode(status).unwrap_or_default().details;
    all.into_iter().map(detail).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::tests::shop;

    #[test]
    fn a_detail_is_read_by_its_type_if_that_is_known() {
        let any = |name| Any {
            type_url: format!("types/shop.{name}"),
            value: "mug".to_owned().encode_to_vec(),
        };
        let status = Status {
            details: vec![any("Item"), any("Other")],
        };
        assert_eq!(
            details(&shop().methods()[0], &status.encode_to_vec()),
            [
                json!({ "@type": "types/shop.Item", "shortName": "mug", "spare": null }),
                json!({ "@type": "types/shop.Other", "value": "CgNtdWc=" })
            ]
        );
    }
}
