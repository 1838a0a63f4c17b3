//! Which headers of a response are compared, and what of their values counts.
//!
//! All are, but for those that vary by nature or belong to the way there. So a recording from
//! production holds against staging.

use std::collections::BTreeMap;

use regex::{Captures, regex};

use crate::shapes;

/// The headers that are not compared, in small letters. A name that ends in `*` stands for all that start so.
#[rustfmt::skip]
const INCIDENTAL: &[&str] = &[
    // These headers vary by nature.
    "date", "expires", "age", "last-modified", "etag", "content-md5", "digest", "content-digest", "repr-digest",
    "signature", "signature-input",
    // Transport.
    ":*", "status", "connection", "keep-alive", "transfer-encoding", "content-length", "content-encoding", "trailer", "te",
    "upgrade", "alt-svc", "accept-ranges", "priority", "proxy-*", "expect-ct", "public-key-pins*", "x-content-encoding-*",
    "x-original-*", "x-firefox-*", "x-transfer-length", "x-forwarded-*", "non-authoritative-reason",
    // Server software.
    "server", "x-server*", "x-powered-by", "x-generator", "x-aspnet*", "x-sourcefiles", "x-runtime*", "x-litespeed*",
    "x-turbo-charged-by", "x-pagespeed", "x-page-speed", "x-mod-pagespeed", "x-debug-token*", "x-miniprofiler*",
    "x-application-context", "x-host", "x-hostname", "host-header", "x-node*", "x-pod*", "x-instance*", "x-region",
    // CDNs, balancers and gateways.
    "via", "x-via", "warning", "cdn-*", "x-cdn*", "x-cache*", "cache-status", "cache-tag", "surrogate-*", "edge-*", "x-edge-*",
    "cf-*", "x-cf-*", "x-amz-cf-*", "x-amz-id-*", "x-amz-apigw-*", "x-amz-server-side-*", "x-amzn-*", "apigw-*", "x-served-by",
    "x-timer", "fastly-*", "x-fastly-*", "akamai-*", "x-akamai-*", "x-varnish*", "x-vercel-*", "x-matched-path", "x-nf-*",
    "netlify-*", "x-azure-*", "x-fd-*", "x-msedge-*", "fly-*", "x-goog-*", "x-guploader-*", "x-envoy-*", "x-kong-*",
    "x-upstream*", "x-backend*", "x-proxy-*", "x-iinfo", "x-sucuri-*", "x-render-*", "rndr-id", "x-railway-*", "x-77-*",
    "nel", "report-to", "reporting-endpoints", "speculation-rules",
    // Tracing.
    "server-timing", "timing-allow-origin", "traceparent", "tracestate", "traceresponse", "baggage", "b3", "x-b3-*",
    "x-datadog-*", "x-newrelic-*", "x-instana-*", "x-ot-*", "x-dt-*", "x-oneagent-*", "request-context",
    // Rate limits.
    "retry-after",
];
/// A header is incidental if one of these words is in its name once the dashes are gone.
#[rustfmt::skip]
const INCIDENTAL_WORDS: [&str; 15] = [
    "requestid", "reqid", "correlation", "traceid", "tracecontext", "spanid", "transactionid", "sentrytrace",
    "ratelimit", "responsetime", "processtime", "processingtime", "requesttime", "elapsed", "proxycache",
];
/// How the cookies of CDNs and balancers start, in small letters.
#[rustfmt::skip]
const INCIDENTAL_COOKIES: [&str; 20] = [
    "__cf", "_cfuvid", "cf_clearance", "awsalb", "awselb", "gclb", "gcilb", "arraffinity", "applicationgatewayaffinity",
    "bigipserver", "ak_bmsc", "bm_s", "_abck", "incap_ses", "visid_incap", "nlbi_", "ingresscookie", "serverid", "routeid",
    "datadome",
];
/// The headers whose members may come in any order, and in any letter case.
#[rustfmt::skip]
const SETS: [&str; 8] = [
    "allow", "vary", "cache-control", "pragma", "x-robots-tag", "access-control-allow-methods",
    "access-control-allow-headers", "access-control-expose-headers",
];
/// The headers whose members may come in any order, with semicolons between them.
const DIRECTIVES: [&str; 5] = [
    "strict-transport-security",
    "x-xss-protection",
    "x-frame-options",
    "x-content-type-options",
    "referrer-policy",
];

pub(crate) const SET_COOKIE: &str = "set-cookie";
/// A client heeds this header only over TLS.
pub(crate) const HSTS: &str = "strict-transport-security";

pub(crate) fn is_compared(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_named = |one: &&str| match one.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == *one,
    };
    let joined = name.replace(['-', '_'], "");
    !INCIDENTAL.iter().any(is_named) && !INCIDENTAL_WORDS.iter().any(|word| joined.contains(word))
}

/// Whether a script keeps this line.
pub(crate) fn is_recorded(name: &str, value: &str) -> bool {
    match name.eq_ignore_ascii_case(SET_COOKIE) {
        true => Cookie::read(value).is_some(),
        false => {
            is_compared(name)
                && !(name.eq_ignore_ascii_case("vary") && meaning("vary", value, "").is_empty())
        }
    }
}

/// A value without what does not change its meaning. `name` is in small letters.
pub(crate) fn meaning(name: &str, value: &str, origin: &str) -> String {
    let members = |separators: &[char]| {
        let value = value.to_ascii_lowercase().replace([' ', '\t', '"'], "");
        let members = value.split(separators).filter(|one| {
            // Whatever compresses on the way adds the first.
            !["accept-encoding", "charset=utf-8", ""].contains(one) && !one.starts_with("boundary=")
        });
        Vec::from_iter(std::collections::BTreeSet::from_iter(members)).join(",")
    };
    match name {
        "location" | "content-location" => value.strip_prefix(origin).unwrap_or(value).to_owned(),
        "content-type" => members(&[';', ',']),
        _ if SETS.contains(&name) => members(&[',']),
        _ if DIRECTIVES.contains(&name) => members(&[';', ',']),
        _ if name.starts_with("content-security-policy") => {
            regex!("'nonce-[^']+'").replace_all(value, "'nonce'").into()
        }
        _ => Vec::from_iter(value.split(',').map(str::trim)).join(","),
    }
}

/// What counts of a `Set-Cookie` line. That is not its value, its date or the host in `Domain`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cookie {
    /// The name, with a star for a part that is made up.
    pub name: String,
    /// The cookie is emptied or ended.
    pub is_removal: bool,
    /// The year of the cookie's `Expires`.
    pub year: Option<u16>,
    /// The attributes, by their names in small letters.
    pub attributes: BTreeMap<String, String>,
}

impl Cookie {
    /// `None` for one of a CDN or a balancer.
    pub fn read(line: &str) -> Option<Self> {
        let suffix = regex!("([._-])([0-9A-Za-z_-]{16,})$");
        let mut parts = line.split(';').map(|part| {
            let (name, value) = part.split_once('=').unwrap_or((part, ""));
            (name.trim(), value.trim())
        });
        let (name, value) = parts.next()?;
        let lower = name.to_ascii_lowercase();
        let starts_with = |start: &&str| lower.starts_with(start);
        if INCIDENTAL_COOKIES.iter().any(starts_with) {
            return None;
        }
        let mut is_removal = value.trim_matches('"').is_empty();
        let (mut attributes, mut year) = (BTreeMap::new(), None);
        for (name, value) in parts.filter(|(name, _)| !name.is_empty()) {
            let name = name.to_ascii_lowercase();
            is_removal |= name == "expires" && value.contains("1970")
                || name == "max-age" && value.parse().is_ok_and(|age: i64| age <= 0);
            if name == "expires" {
                year = value
                    .split([' ', '-'])
                    .find(|part| part.len() == 4 && part.starts_with(['1', '2']))
                    .and_then(|part| part.parse().ok());
            }
            let value = match &*name {
                "expires" | "domain" => String::new(),
                "path" => value.to_owned(),
                _ => value.to_ascii_lowercase(),
            };
            attributes.insert(name, value);
        }
        let starred = |found: &Captures<'_>| match shapes::is_id(&found[2]) {
            true => format!("{}*", &found[1]),
            false => found[0].to_owned(),
        };
        Some(Self {
            name: suffix.replace(name, starred).into(),
            is_removal,
            year,
            attributes,
        })
    }
}
