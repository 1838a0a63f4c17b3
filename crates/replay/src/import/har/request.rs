//! The request of a HAR entry, as it was sent.

use itertools::Itertools;
use url::form_urlencoded;

use super::body::{Stored, announced};
use super::fields::{Content, Pair, Sent};
use super::{Har, headers};
use crate::import::entry::{NO_METHOD, set_default};
use crate::import::multipart::{self, Part};
use crate::import::template::FORM;
use crate::script::{Headers, content_type, header, remove_header};
use crate::{Request, wire};

/// These tools decode the parameters of a form. Chrome leaves them as they were sent.
const DECODERS: [&str; 6] = [
    "firefox",
    "mitmproxy",
    "playwright",
    "charles",
    "fiddler",
    "insomnia",
];

/// A request with another body than it had would get another answer, so it is dropped.
pub(super) fn read(
    sent: Sent,
    mut path: String,
    har: &Har<'_>,
    remarks: &mut Vec<String>,
) -> Result<Request, String> {
    let method = sent.method.trim().parse().map_err(|_| NO_METHOD)?;
    let mut headers = headers(&sent.headers);
    let cookie = |pair: &Pair| format!("{}={}", *pair.name, *pair.value);
    let cookies = sent.cookies.iter().map(cookie).join("; ");
    set_default(&mut headers, "Cookie", &cookies);
    if !path.contains('?') && !sent.query_string.is_empty() {
        path = format!("{path}?{}", form(&sent.query_string, None, har));
    }
    let is_packed = header(&headers, "content-encoding").is_some();
    let size = announced(&headers).or(sent.body_size.size().filter(|_| !is_packed));
    let content = sent.post_data.unwrap_or_default();
    let body = body(content, &mut headers, size, har, remarks)?;
    if body.is_empty()
        && size.max(sent.body_size.size()).is_some_and(|size| size > 0)
        && has_a_body(&method, &headers)
    {
        return Err("the body of its request was not recorded".into());
    }
    // What can be read is not the compressed body.
    if str::from_utf8(&body).is_ok() {
        remove_header(&mut headers, "content-encoding");
    }
    headers.retain(|(name, _)| !wire::is_of_caches(name));
    Ok(Request {
        method,
        path,
        headers,
        body,
    })
}

/// Some tools give a request without a body the size of its headers.
fn has_a_body(method: &testrig_plan::Method, headers: &Headers) -> bool {
    !method.is_safe() || header(headers, "content-length").is_some()
}

fn body(
    mut content: Content,
    headers: &mut Headers,
    size: Option<usize>,
    har: &Har<'_>,
    remarks: &mut Vec<String>,
) -> Result<Vec<u8>, String> {
    let stored = match content.take(headers, size, har.folder) {
        Stored::Lost(how) => return Err(format!("its request has a body {how}")),
        Stored::Text(text)
            if text.contains('\u{fffd}') && size.is_some_and(|size| size != text.len()) =>
        {
            return Err("its request has a body that was damaged by being saved as text".into());
        }
        Stored::Text(text) => text.into_bytes(),
        Stored::Bytes(bytes) => bytes,
        Stored::Nothing => Vec::new(),
    };
    if stored.is_empty() && content.params.is_empty() {
        return Ok(stored);
    }
    set_default(headers, "Content-Type", &content.mime_type);
    let kind = content_type(headers).to_lowercase();
    let is_rebuilt = stored.is_empty();
    let body = match is_rebuilt {
        false => stored,
        true if kind.starts_with("multipart") => {
            multipart::body(&Vec::from_iter(content.params.iter().map(part)), headers)
        }
        true => {
            set_default(headers, "Content-Type", FORM);
            form(&content.params, size, har).into_bytes()
        }
    };
    if multipart::lacks_a_file(&body, headers) && size != Some(body.len()) {
        return Err("the body of its request lacks the file that it uploads".into());
    }
    if !is_rebuilt && content.is_cut(&body, size) {
        // A form may only have had its password taken out.
        if !kind.contains("urlencoded") || content.is_cut(&body, None) {
            return Err("the body of its request is cut short".into());
        }
        remarks.push("with a form that is shorter than the one that was sent".to_owned());
    }
    Ok(body)
}

fn part(pair: &Pair) -> Part<Vec<u8>> {
    // This value is all that Chrome has of a file.
    let is_file = *pair.value == "(binary)";
    let filename = pair.file_name.as_ref().map(|name| name.0.clone());
    Part {
        name: pair.name.0.clone(),
        filename: filename.or(is_file.then(|| "file".to_owned())),
        content_type: Some(pair.content_type.0.clone()).filter(|kind| !kind.is_empty()),
        content: if is_file { "" } else { pair.value.as_str() }.into(),
    }
}

fn could_be_encoded(text: &str) -> bool {
    let is_escape = |rest: &str| {
        let digits = rest.as_bytes().first_chunk::<2>();
        digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    };
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"%+-_.~*!'()[],".contains(&byte))
        && text.split('%').skip(1).all(is_escape)
}

/// Some tools leave the parameters encoded, and others do not. `size` is that of the form.
fn form(pairs: &[Pair], size: Option<usize>, har: &Har<'_>) -> String {
    let pairs = || pairs.iter().map(|one| (&one.name.0, &one.value.0));
    let as_written = pairs()
        .map(|(name, value)| format!("{name}={value}"))
        .join("&");
    let mut encoder = form_urlencoded::Serializer::new(String::new());
    let encoded = encoder.extend_pairs(pairs()).finish();
    let is_encoded = match size {
        Some(size) if size == as_written.len() && size != encoded.len() => true,
        Some(size) if size == encoded.len() => false,
        _ if DECODERS.iter().any(|name| har.creator.contains(name)) => false,
        _ => pairs().all(|(name, value)| could_be_encoded(name) && could_be_encoded(value)),
    };
    if is_encoded { as_written } else { encoded }
}
