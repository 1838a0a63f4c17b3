//! Why a request has no response, in k6's words and numbers and in testrig's.

use std::borrow::Cow;

use testrig_http::STREAM_ERRORS;
use testrig_protocol::Cause;

#[derive(Clone, Debug)]
pub(super) struct RequestError {
    /// A response's `error_code`.
    pub code: u16,
    /// A response's `error`.
    pub message: Cow<'static, str>,
    /// The few words under which the run counts it.
    pub cause: &'static str,
    pub advice: &'static str,
    /// What is known of this one case, beyond its cause.
    pub detail: String,
}

impl RequestError {
    /// A request that the script has got wrong.
    pub fn invalid(code: u16, message: String) -> Self {
        Self {
            code,
            detail: message.clone(),
            message: message.into(),
            cause: Cause::Unfilled.name(),
            advice: "check the URL, the body and the params that the script passes",
        }
    }

    pub fn invalid_url(why: &str) -> Self {
        Self::invalid(1020, format!("invalid URL: {why}"))
    }

    pub fn invalid_redirect(message: String) -> Self {
        Self {
            cause: "redirect cannot be followed",
            advice: "check the server's Location header",
            ..Self::invalid(1000, message)
        }
    }

    pub fn unknown_host() -> Self {
        let advice = "check its spelling, or give its address in the option `hosts`";
        Self::plain(1101, "lookup: no such host", "host name not found", advice)
    }

    pub fn blocked_address() -> Self {
        Self::plain(
            1110,
            "ip is blacklisted",
            "address blocked",
            "see the option `blacklistIPs`",
        )
    }

    pub fn blocked_name() -> Self {
        Self::plain(
            1111,
            "hostname is blocked",
            "host name blocked",
            "see the option `blockHostnames`",
        )
    }

    pub fn plain(
        code: u16,
        message: &'static str,
        cause: &'static str,
        advice: &'static str,
    ) -> Self {
        Self {
            code,
            message: message.into(),
            cause,
            advice,
            detail: String::new(),
        }
    }

    /// `is_answered` says whether the response had begun.
    pub fn of(cause: Cause, detail: String, is_answered: bool) -> Self {
        let (code, message): (_, Cow<'static, str>) = match cause {
            Cause::Refused => (1212, "dial: connection refused".into()),
            Cause::Timeout | Cause::ConnectTimeout => (1050, "request timeout".into()),
            Cause::Reset => (1220, "read: connection reset by peer".into()),
            Cause::Closed if is_answered => (1000, "unexpected EOF".into()),
            Cause::Closed => (1000, "EOF".into()),
            Cause::Certificate
                if detail.contains("not valid for name") || detail.contains("NotValidForName") =>
            {
                (1311, "x509: certificate doesn't match hostname".into())
            }
            Cause::Certificate if !detail.contains("xpired") => {
                (1310, "x509: unknown authority".into())
            }
            Cause::Certificate | Cause::Tls | Cause::Ciphers | Cause::NoIdentity => {
                (1300, format!("tls: {}", cause.name()).into())
            }
            Cause::StreamReset => match (1631..)
                .zip(STREAM_ERRORS)
                .find(|(_, name)| detail.ends_with(name))
            {
                Some((code, name)) => (
                    code,
                    format!("http2: stream error with http2 ErrCode {name}").into(),
                ),
                None => (1630, "http2: stream error".into()),
            },
            Cause::Unreachable | Cause::NoDescriptors | Cause::NoPorts | Cause::NoAddress => {
                (1213, format!("dial: {}", cause.name()).into())
            }
            Cause::Proxy => (1210, format!("dial: {}", cause.name()).into()),
            Cause::Malformed => (1000, "malformed HTTP response".into()),
            Cause::Undecodable => (1701, "error decompressing response body".into()),
            _ => (1000, cause.name().into()),
        };
        let advice = match cause {
            Cause::Timeout => "if the server may be this slow, raise the request's `timeout`",
            Cause::Unfinished => "if the server may be this slow, raise `gracefulStop`",
            Cause::Certificate => {
                "pass its authority with --cacert and use a name that it is valid for, or set `insecureSkipTLSVerify`"
            }
            Cause::NoIdentity => "give one that the server trusts in the option `tlsAuth`",
            Cause::Unfilled => "escape what HTTP/2 does not allow in a URL, such as a space",
            _ => cause.advice(),
        };
        Self {
            code,
            message,
            cause: cause.name(),
            advice,
            detail,
        }
    }
}

impl From<Cause> for RequestError {
    fn from(cause: Cause) -> Self {
        Self::of(cause, String::new(), false)
    }
}
