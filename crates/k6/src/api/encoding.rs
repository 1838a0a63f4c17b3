//! The module `k6/encoding`.

use base64::alphabet::{Alphabet, STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{DecodeError, Engine};
use rquickjs::function::Opt;
use rquickjs::{Ctx, IntoJs, Object, Result, Value};

use crate::binary::text_or_bytes;
use crate::intrinsics::new_buffer;
use crate::values::{given_text, set_function, throw};

pub fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = Object::new(ctx.clone())?;
    set_function(&module, "b64decode", decode)?;
    set_function(&module, "b64encode", encode)?;
    Ok(module)
}

const fn engine(alphabet: &Alphabet, is_padded: bool) -> GeneralPurpose {
    let padding = match is_padded {
        true => DecodePaddingMode::RequireCanonical,
        false => DecodePaddingMode::RequireNone,
    };
    let config = GeneralPurposeConfig::new()
        .with_encode_padding(is_padded)
        .with_decode_padding_mode(padding)
        .with_decode_allow_trailing_bits(true);
    GeneralPurpose::new(alphabet, config)
}

/// As in k6, an unknown name means the standard encoding.
fn engine_named(name: Opt<Value>) -> Result<&'static GeneralPurpose> {
    Ok(match &*given_text(name)? {
        "rawstd" => &const { engine(&STANDARD, false) },
        "rawurl" => &const { engine(&URL_SAFE, false) },
        "url" => &const { engine(&URL_SAFE, true) },
        _ => &const { engine(&STANDARD, true) },
    })
}

fn encode<'js>(ctx: Ctx<'js>, input: Opt<Value<'js>>, kind: Opt<Value<'js>>) -> Result<String> {
    Ok(engine_named(kind)?.encode(text_or_bytes(&ctx, input)?))
}

fn decode<'js>(
    ctx: Ctx<'js>,
    input: Opt<Value<'js>>,
    kind: Opt<Value<'js>>,
    format: Opt<Value<'js>>,
) -> Result<Value<'js>> {
    let mut text = given_text(input)?;
    text.retain(|letter| !matches!(letter, '\r' | '\n'));
    let engine = engine_named(kind)?;
    let bytes = engine.decode(&text).map_err(|error| {
        let offset = offset_of(error, &text, engine);
        throw(&ctx, format!("illegal base64 data at input byte {offset}"))
    })?;
    match &*given_text(format)? {
        "s" => (&*String::from_utf8_lossy(&bytes)).into_js(&ctx),
        _ => new_buffer(&ctx, bytes)?.into_js(&ctx),
    }
}

/// Where k6 sees the fault.
fn offset_of(error: DecodeError, text: &str, engine: &GeneralPurpose) -> usize {
    let is_padded = engine.encode([0]).ends_with('=');
    match (error, text.find('=')) {
        (DecodeError::InvalidByte(offset, byte), _) if byte != b'=' => offset,
        (_, Some(first)) if is_padded && first % 4 >= 2 => {
            first.next_multiple_of(4).min(text.len())
        }
        (_, Some(first)) => first,
        (_, None) => text.len() / 4 * 4,
    }
}

#[test]
fn base64_is_written_and_read_as_in_k6() {
    crate::testing::assert_prints_as_k6("encoding");
}
