//! Reads the bytes of buffers and typed arrays.

use rquickjs::function::Opt;
use rquickjs::{Ctx, Object, Result, Value};

use crate::quickjs::{buffer_bytes, view_bytes};
use crate::values::{text, throw};

/// The bytes of an `ArrayBuffer` or of a typed array.
pub fn bytes_of(value: &Value) -> Option<Vec<u8>> {
    let object = value.as_object()?;
    view_bytes(object).or_else(|| object.as_array_buffer().map(buffer_bytes))
}

/// What k6's own modules take: a string, an `ArrayBuffer` or a `Uint8Array`.
pub fn text_or_bytes(ctx: &Ctx, argument: Opt<Value>) -> Result<Vec<u8>> {
    let has_bytes = |object: &Object| object.is_typed_array::<u8>() || object.is_array_buffer();
    let bytes = match &argument.0 {
        Some(value) if value.is_string() => Some(text(value)?.into_bytes()),
        Some(value) if value.as_object().is_some_and(has_bytes) => bytes_of(value),
        _ => None,
    };
    bytes.ok_or_else(|| {
        let kind = argument.0.map_or("undefined", |value| value.type_name());
        throw(
            ctx,
            format!("invalid type {kind}, expected string, Uint8Array or ArrayBuffer"),
        )
    })
}
