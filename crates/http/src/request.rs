//! A step, rendered to the bytes that go on the wire.

use testrig_plan::{StatusCheck, Step};
use url::Position;

#[derive(Debug)]
pub struct Request {
    pub(crate) bytes: Vec<u8>,
    pub(crate) is_head: bool,
    pub(crate) is_idempotent: bool,
    /// It asks the server to close the connection afterwards.
    pub(crate) closes: bool,
    pub(crate) check: StatusCheck,
}

impl From<&Step> for Request {
    fn from(step: &Step) -> Self {
        let (method, url, body) = (step.method.as_str(), step.url.url(), step.body.bytes());
        let path = &url[Position::BeforePath..];
        let mut lines = vec![format!("{method} {path} HTTP/1.1")];
        let agent = concat!("testrig/", env!("CARGO_PKG_VERSION"));
        for (name, value) in [("Host", url.authority()), ("User-Agent", agent)] {
            if !step.headers.iter().any(|header| header.is(name)) {
                lines.push(format!("{name}: {value}"));
            }
        }
        lines.extend(step.headers.iter().map(ToString::to_string));
        if !body.is_empty() || matches!(method, "POST" | "PUT" | "PATCH") {
            lines.push(format!("Content-Length: {}", body.len()));
        }
        let mut connection = step.headers.iter().filter(|header| header.is("Connection"));
        Self {
            bytes: [lines.join("\r\n").as_bytes(), b"\r\n\r\n", body].concat(),
            is_head: method == "HEAD",
            is_idempotent: step.method.is_idempotent(),
            closes: connection.any(|header| header.value().eq_ignore_ascii_case("close")),
            check: step.status.clone(),
        }
    }
}
