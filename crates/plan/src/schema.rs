//! The JSON Schema of each value that has a parser of its own, as a plan file writes it.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::{
    Attributes, Condition, JsonPath, Pattern, Period, Rate, Scalar, Schedule, Split, Target,
    Template, TestPattern, Think, Threshold, Users, Version, Words, Written,
};

macro_rules! schemas {
    ($($type:ident => $schema:tt)*) => {$(
        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

schemas! {
    Attributes => { "type": "object", "additionalProperties": { "type": "string" } }
    Condition => { "type": "string" }
    JsonPath => { "type": "string", "examples": ["$.token"] }
    Pattern => { "type": "string" }
    Period => { "type": "string", "examples": ["500ms", "30s", "5m"] }
    Rate => { "type": "number", "minimum": Rate::LEAST, "maximum": Rate::MOST }
    Scalar => { "type": ["string", "number", "boolean"] }
    Schedule => { "enum": [Schedule::Balanced, Schedule::Fixed] }
    Split => { "enum": [Split::Unit, Split::Test] }
    Target => { "type": "string", "examples": ["http://127.0.0.1:8080"] }
    Template => { "type": "string" }
    TestPattern => { "type": "string", "examples": ["tests/db/*", "*::test_login"] }
    Think => { "type": "string", "examples": ["1s", "1s..3s"] }
    Threshold => { "type": "string", "examples": ["p95 < 300ms", "failed < 1%", "login: p99 < 1s, abort"] }
    Users => { "type": "integer", "minimum": 1, "maximum": Users::MOST }
    Version => { "enum": [Version::Auto, Version::One, Version::Two] }
    Words => { "type": ["array", "string"], "items": { "type": "string" } }
    Written => { "type": ["array", "string"], "items": { "type": "string" } }
}
