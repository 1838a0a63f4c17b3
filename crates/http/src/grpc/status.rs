//! How a call has ended.

use http::{HeaderMap, StatusCode};
use percent_encoding::percent_decode;
use testrig_protocol::Cause;

use crate::multiplexed::Broken;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub code: u16,
    pub message: String,
    /// Why there is no status from the server, if the connection or this side is to blame.
    pub cause: Option<Cause>,
    /// The server is known not to have acted on the call.
    pub is_unheard: bool,
}

impl Status {
    pub const OK: u16 = 0;
    pub const UNKNOWN: u16 = 2;
    pub const DEADLINE_EXCEEDED: u16 = 4;
    pub const RESOURCE_EXHAUSTED: u16 = 8;
    pub const UNIMPLEMENTED: u16 = 12;
    pub const INTERNAL: u16 = 13;
    pub const UNAVAILABLE: u16 = 14;

    pub fn new(code: u16, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn of_cause(cause: Cause, message: impl Into<String>) -> Self {
        let code = match cause {
            Cause::Timeout | Cause::ConnectTimeout => Self::DEADLINE_EXCEEDED,
            Cause::LargeMessage => Self::RESOURCE_EXHAUSTED,
            Cause::StreamReset | Cause::Undecodable | Cause::Schema | Cause::Unfilled => {
                Self::INTERNAL
            }
            _ => Self::UNAVAILABLE,
        };
        Self {
            cause: Some(cause),
            ..Self::new(code, message)
        }
    }

    pub(super) fn of_trailers(trailers: &HeaderMap) -> Self {
        let Some(code) = trailers.get("grpc-status") else {
            return Self::new(Self::INTERNAL, "the server ended the call without a status");
        };
        let code = code.to_str().ok().and_then(|code| code.trim().parse().ok());
        let message = trailers
            .get("grpc-message")
            .map(|text| percent_decode(text.as_bytes()));
        let message = message
            .map(|text| text.decode_utf8_lossy())
            .unwrap_or_default();
        Self::new(
            code.filter(|&code| code <= 16).unwrap_or(Self::UNKNOWN),
            message,
        )
    }

    /// The status of an answer that is not in gRPC, such as a proxy's.
    pub(super) fn of_http(status: StatusCode) -> Self {
        let code = match status.as_u16() {
            400 => Self::INTERNAL,
            401 => 16,
            403 => 7,
            404 => Self::UNIMPLEMENTED,
            429 | 502..=504 => Self::UNAVAILABLE,
            _ => Self::UNKNOWN,
        };
        Self::new(
            code,
            format!("the answer is not in gRPC, and has the HTTP status {status}"),
        )
    }
}

impl From<Broken> for Status {
    fn from(broken: Broken) -> Self {
        let message = (broken.detail()).unwrap_or_else(|| broken.cause().name().to_owned());
        Self {
            is_unheard: matches!(broken, Broken::Unheard | Broken::Refused),
            ..Self::of_cause(broken.cause(), message)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_status_of_0_is_ok() {
        let code = |text: Option<&'static str>| {
            let status = text.map(|text| ("grpc-status".parse().unwrap(), text.parse().unwrap()));
            Status::of_trailers(&HeaderMap::from_iter(status)).code
        };
        let texts = [Some("0"), Some("5"), Some(""), Some("99"), None];
        assert_eq!(texts.map(code), [0, 5, 2, 2, 13]);
        assert_eq!(Status::of_http(StatusCode::OK).code, Status::UNKNOWN);
    }
}
