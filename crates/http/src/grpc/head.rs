//! What a call begins with, and the frames of its messages.

use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use flate2::write::{GzEncoder, ZlibEncoder};
use http::header::{CONTENT_TYPE, TE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri, Version};

/// A flag and a length stand before each message.
pub(super) const PREFIX: usize = 5;
pub(super) const ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");

#[derive(Clone, Debug)]
pub struct Head {
    uri: Uri,
    metadata: HeaderMap,
}

impl Head {
    /// `url` has `http` or `https`. The metadata `grpc-encoding` compresses the messages that are sent.
    pub fn new(
        url: &str,
        mut metadata: HeaderMap,
        deadline: Option<Duration>,
    ) -> Result<Self, String> {
        let coding = metadata.get(ENCODING);
        if coding.is_some_and(|coding| {
            !["identity", "gzip", "deflate"]
                .iter()
                .any(|one| coding == one)
        }) {
            return Err("grpc-encoding must be gzip, deflate or identity".to_owned());
        }
        let usual = [
            (CONTENT_TYPE, "application/grpc"),
            (TE, "trailers"),
            (
                HeaderName::from_static("grpc-accept-encoding"),
                "gzip,deflate",
            ),
        ];
        for (name, value) in usual {
            metadata
                .entry(name)
                .or_insert(HeaderValue::from_static(value));
        }
        // A timeout may have eight digits.
        let timeout = deadline.map(|time| match time.as_millis() {
            millis @ ..100_000_000 => format!("{}m", millis.max(1)),
            _ => format!("{}S", time.as_secs().min(99_999_999)),
        });
        if let Some(Ok(timeout)) = timeout.map(HeaderValue::try_from) {
            metadata.entry("grpc-timeout").or_insert(timeout);
        }
        let uri = url
            .parse()
            .map_err(|why| format!("{url} is no address of a method: {why}"))?;
        Ok(Self { uri, metadata })
    }

    /// The same server and metadata for another method.
    pub fn with_path(&self, path: &'static str) -> Self {
        let mut parts = self.uri.clone().into_parts();
        parts.path_and_query = Some(http::uri::PathAndQuery::from_static(path));
        let uri = Uri::from_parts(parts).expect("only the path has changed");
        Self {
            uri,
            metadata: self.metadata.clone(),
        }
    }

    pub(super) fn authority(&self) -> &str {
        self.uri.authority().map_or("", |one| one.as_str())
    }

    pub(super) fn request(&self) -> Request<()> {
        let (mut parts, ()) = Request::new(()).into_parts();
        (parts.method, parts.version) = (Method::POST, Version::HTTP_2);
        (parts.uri, parts.headers) = (self.uri.clone(), self.metadata.clone());
        Request::from_parts(parts, ())
    }

    pub fn frame(&self, message: &[u8]) -> Bytes {
        let (start, level) = (vec![1, 0, 0, 0, 0], flate2::Compression::default());
        let frame = match self.metadata.get(ENCODING).map(HeaderValue::as_bytes) {
            Some(b"gzip") => {
                let mut encoder = GzEncoder::new(start, level);
                encoder.write_all(message).and_then(|()| encoder.finish())
            }
            Some(b"deflate") => {
                let mut encoder = ZlibEncoder::new(start, level);
                encoder.write_all(message).and_then(|()| encoder.finish())
            }
            _ => Ok([&[0; PREFIX], message].concat()),
        };
        let mut frame = frame.expect("memory can be written to");
        let length = (frame.len() - PREFIX) as u32;
        frame[1..PREFIX].copy_from_slice(&length.to_be_bytes());
        frame.into()
    }

    /// The head as lines, with secrets still in them.
    pub fn text(&self) -> String {
        format!("GRPC {}\n{}", self.uri.path(), lines(&self.metadata))
    }
}

pub fn lines(metadata: &HeaderMap) -> String {
    let line = |(name, value): (_, &HeaderValue)| {
        format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes()))
    };
    metadata.iter().map(line).collect()
}
