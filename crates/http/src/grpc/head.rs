//! What a call begins with, and the frames of its messages.

use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use flate2::write::{GzEncoder, ZlibEncoder};
use http::header::{CONTENT_TYPE, TE};
use http::{HeaderMap, HeaderName, HeaderValue, Uri};

/// A flag and a length stand before each message.
pub(super) const PREFIX: usize = 5;
pub(super) const ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");

#[derive(Clone, Debug)]
pub struct Head {
    uri: Uri,
    metadata: HeaderMap,
    /// Both, as the text of a head.
    wire: Vec<u8>,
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
        Ok(Self::of(uri, metadata))
    }

    fn of(uri: Uri, metadata: HeaderMap) -> Self {
        let path = uri.path_and_query().map_or("/", |path| path.as_str());
        let host = uri.authority().map_or("", |one| one.as_str());
        let mut wire = format!("POST {path} HTTP/2\r\nhost: {host}\r\n").into_bytes();
        for (name, value) in &metadata {
            wire.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
        }
        Self {
            uri,
            metadata,
            wire,
        }
    }

    /// The same server and metadata for another method.
    pub fn with_path(&self, path: &'static str) -> Self {
        let mut parts = self.uri.clone().into_parts();
        parts.path_and_query = Some(http::uri::PathAndQuery::from_static(path));
        let uri = Uri::from_parts(parts).expect("only the path has changed");
        Self::of(uri, self.metadata.clone())
    }

    pub(super) fn authority(&self) -> &str {
        self.uri.authority().map_or("", |one| one.as_str())
    }

    pub(super) fn wire(&self) -> &[u8] {
        &self.wire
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

/// The headers or the trailers of an answer.
pub(super) fn metadata_in(lines: &[u8]) -> HeaderMap {
    let pairs = crate::reply::header_lines(lines).filter_map(|line| {
        let name = HeaderName::from_lowercase(line.name).ok()?;
        Some((name, HeaderValue::from_bytes(line.value).ok()?))
    });
    let mut metadata = HeaderMap::new();
    // A map has a limit, which only a hostile server reaches.
    pairs.for_each(|(name, value)| _ = metadata.try_append(name, value));
    metadata
}

pub fn lines(metadata: &HeaderMap) -> String {
    let line = |(name, value): (_, &HeaderValue)| {
        format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes()))
    };
    metadata.iter().map(line).collect()
}
