//! The bytes of a request's body, as k6 encodes them.

use std::collections::BTreeMap;
use std::io::{self, Read};

use bytes::Bytes;
use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rquickjs::{Class, Exception, Result, Value};

use super::arguments::{Reading, properties};
use super::headers::Headers;
use super::objects::FileData;
use crate::binary;
use crate::values::text;

pub(super) const CODINGS: [&str; 4] = ["gzip", "deflate", "zstd", "br"];

/// A space is left, to become a plus.
const ESCAPED_IN_FORM: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b' ');
const DEEPEST_VALUE: usize = 32;

/// The bytes of a text, an `ArrayBuffer` or a `Uint8Array`.
pub(super) fn bytes_of(value: &Value) -> Result<Option<Vec<u8>>> {
    match value.as_object() {
        None if value.is_string() => Ok(Some(text(value)?.into_bytes())),
        Some(view) if view.is_typed_array::<u8>() => Ok(binary::bytes_of(value)),
        // Taking another object for a buffer would throw.
        Some(buffer) if buffer.contains_key("maxByteLength")? => Ok(binary::bytes_of(value)),
        _ => Ok(None),
    }
}

/// Encodes a body, and sets the Content-Type if it is a form.
pub(super) fn read(body: &Value, headers: &mut Headers) -> Reading<Bytes> {
    if let Some(bytes) = bytes_of(body)? {
        return Ok(bytes.into());
    }
    if !is_form(body)? {
        let advice = "pass a string, an ArrayBuffer, or an object with the fields of a form";
        return Err(format!("unknown request body type {}; {advice}", body.type_name()).into());
    }
    let fields = properties(Some(body)).collect::<Result<Vec<_>>>()?;
    let (content_type, bytes) = match fields.iter().any(|(_, value)| as_file(value).is_some()) {
        true => multipart(&fields)?,
        false => (
            "application/x-www-form-urlencoded".to_owned(),
            form(fields)?.into_bytes(),
        ),
    };
    headers.set("Content-Type", content_type);
    Ok(bytes.into())
}

fn is_form(body: &Value) -> Result<bool> {
    let Some(object) = body
        .as_object()
        .filter(|_| !body.is_array() && !body.is_function())
    else {
        return Ok(false);
    };
    for class in ["Date", "Map", "Set"] {
        let class = body.ctx().globals().get::<_, Option<Value>>(class)?;
        if class.is_some_and(|class| object.is_instance_of(class)) {
            return Ok(false);
        }
    }
    Ok(as_file(body).is_none() && !object.contains_key("byteOffset")?)
}

fn as_file<'js>(value: &Value<'js>) -> Option<Class<'js, FileData>> {
    value.as_object().and_then(Class::from_object)
}

/// The pairs in the order of their names, escaped for a form or a query.
pub(super) fn urlencoded(mut pairs: Vec<(String, String)>) -> String {
    pairs.sort_by(|one, other| one.0.cmp(&other.0));
    let pairs = pairs.iter().map(|(name, value)| {
        let [name, value] = [name, value].map(|part| utf8_percent_encode(part, ESCAPED_IN_FORM));
        format!("{name}={value}")
    });
    Vec::from_iter(pairs).join("&").replace(' ', "+")
}

/// An array gives a pair for each of its items.
fn form(fields: Vec<(String, Value)>) -> Result<String> {
    let mut pairs = Vec::new();
    for (name, value) in fields {
        let items = match value.as_array() {
            Some(array) => array.iter().collect::<Result<_>>()?,
            None => vec![value],
        };
        for item in items {
            pairs.push((name.clone(), as_go_prints(Some(&item), 0)?));
        }
    }
    Ok(urlencoded(pairs))
}

/// The content type and the body.
fn multipart(fields: &[(String, Value)]) -> Result<(String, Vec<u8>)> {
    let quoted = |text: &str| {
        let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
        escaped.replace('\r', "%0D").replace('\n', "%0A")
    };
    let (boundary, mut body) = (hex::encode(rand::random::<[u8; 30]>()), Vec::new());
    for (name, value) in fields {
        let (head, content) = match as_file(value) {
            Some(file) => {
                let [name, kind] = ["filename", "content_type"].map(|key| text(&file.get(key)?));
                let head = format!(
                    "; filename=\"{}\"\r\nContent-Type: {}",
                    quoted(&name?),
                    kind?
                );
                (head, bytes_of(&file.get("data")?)?.unwrap_or_default())
            }
            None => (String::new(), as_go_prints(Some(value), 0)?.into_bytes()),
        };
        let name = quoted(name);
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"{head}\r\n\r\n"
        );
        for part in [head.as_bytes(), &content, b"\r\n"] {
            body.extend_from_slice(part);
        }
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    Ok((format!("multipart/form-data; boundary={boundary}"), body))
}

/// k6 is written in Go, and sends a field that is no text as that language prints it.
pub(super) fn as_go_prints(value: Option<&Value>, depth: usize) -> Result<String> {
    let Some(value) = value.filter(|value| !value.is_undefined() && !value.is_null()) else {
        return Ok("<nil>".to_owned());
    };
    if depth > DEEPEST_VALUE {
        return Err(Exception::throw_range(
            value.ctx(),
            "a field of the form is nested too deeply",
        ));
    }
    let inner = |item: &Value| as_go_prints(Some(item), depth + 1);
    if let Some(number) = value.as_float() {
        Ok(go_number(number))
    } else if let Some(array) = value.as_array() {
        let items = array.iter::<Value>().map(|item| inner(&item?));
        Ok(format!(
            "[{}]",
            items.collect::<Result<Vec<_>>>()?.join(" ")
        ))
    } else if value.is_object() && !value.is_function() {
        let sorted = properties(Some(value)).collect::<Result<BTreeMap<_, _>>>()?;
        let items = sorted
            .iter()
            .map(|(key, item)| Ok(format!("{key}:{}", inner(item)?)));
        Ok(format!(
            "map[{}]",
            items.collect::<Result<Vec<_>>>()?.join(" ")
        ))
    } else {
        text(value)
    }
}

fn go_number(number: f64) -> String {
    let is_integer = number.fract() == 0.0 && number.abs() <= 2f64.powi(53);
    match format!("{number:e}").split_once('e') {
        Some((digits, power))
            if !is_integer && let Ok(power @ (..-4 | 6..)) = power.parse::<i32>() =>
        {
            format!("{digits}e{power:+03}")
        }
        None if number.is_infinite() => format!("{number:+}").replace('i', "I"),
        _ => number.to_string(),
    }
}

/// Applies [`CODINGS`] in turn.
pub(super) fn compress(body: &Bytes, codings: &[String]) -> io::Result<Bytes> {
    codings.iter().try_fold(body.clone(), |body, coding| {
        let (plain, mut packed) = (&body[..], Vec::new());
        match &**coding {
            "gzip" => GzEncoder::new(plain, Compression::default()).read_to_end(&mut packed),
            "deflate" => ZlibEncoder::new(plain, Compression::default()).read_to_end(&mut packed),
            "zstd" => return zstd::bulk::compress(plain, 0).map(Bytes::from),
            _ => brotli::CompressorReader::new(plain, 4096, 5, 18).read_to_end(&mut packed),
        }?;
        Ok(packed.into())
    })
}
