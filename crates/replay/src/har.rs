//! HAR files, as browsers and proxies really write them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use testrig_plan::{Invalid, PlanError};
use url::{Position, Url};

use crate::script::{Body, Headers, header, read_file};
use crate::{Exchange, Request, Response, wire};

#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    log: Log<'a>,
}

#[derive(Deserialize)]
struct Log<'a> {
    #[serde(borrow)]
    entries: Vec<Entry<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    started_date_time: Option<String>,
    time: Option<Number>,
    #[serde(borrow)]
    request: Sent<'a>,
    #[serde(borrow)]
    response: Option<Received<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sent<'a> {
    method: String,
    url: String,
    #[serde(borrow)]
    headers: Option<Vec<Pair<'a>>>,
    #[serde(borrow)]
    cookies: Option<Vec<Pair<'a>>>,
    #[serde(borrow)]
    post_data: Option<Content<'a>>,
}

#[derive(Deserialize)]
struct Received<'a> {
    status: Option<Number>,
    #[serde(borrow)]
    headers: Option<Vec<Pair<'a>>>,
    #[serde(borrow)]
    cookies: Option<Vec<Pair<'a>>>,
    #[serde(borrow)]
    content: Option<Content<'a>>,
    #[serde(rename = "redirectURL")]
    redirect: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content<'a> {
    mime_type: Option<String>,
    text: Option<String>,
    encoding: Option<String>,
    size: Option<Number>,
    #[serde(borrow)]
    params: Option<Vec<Pair<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pair<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    value: Option<String>,
    file_name: Option<String>,
}

/// Some tools write one as text.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Number(f64);

impl TryFrom<serde_json::Value> for Number {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let number = value
            .as_f64()
            .or_else(|| value.as_str()?.trim().parse().ok());
        number
            .map(Self)
            .ok_or_else(|| format!("{:.40} is not a number", value.to_string()))
    }
}

impl Pair<'_> {
    fn value(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }
}

pub struct Import {
    pub exchanges: Vec<Exchange>,
    pub entries: usize,
    /// Those that were kept.
    pub hosts: Vec<String>,
    /// How many entries were dropped for each reason.
    pub dropped: BTreeMap<String, usize>,
    /// How many of the kept ones each remark is about.
    pub remarks: BTreeMap<&'static str, usize>,
}

/// Keeps the entries of `hosts` or, with none, of the host that answered most.
pub fn import(path: &Path, hosts: &[String]) -> Result<Import, PlanError> {
    let (text, name) = (read_file(path)?.0, path.display());
    let File {
        log: Log { mut entries },
    } = serde_json::from_str(&text).map_err(|error| {
        Invalid::new(
            format!("{name} is not a HAR file: {error}"),
            "export it again, from the Network panel of a browser or from a proxy",
        )
    })?;
    let start = |entry: &Entry<'_>| {
        entry
            .started_date_time
            .as_ref()?
            .parse::<jiff::Timestamp>()
            .ok()
    };
    // With a time missing, the order of the file is the better guess.
    if entries.iter().all(|entry| start(entry).is_some()) {
        entries.sort_by_cached_key(start);
    }
    let mut import = Import {
        exchanges: Vec::new(),
        entries: entries.len(),
        hosts: Vec::new(),
        dropped: BTreeMap::new(),
        remarks: BTreeMap::new(),
    };
    let mut usable = Vec::new();
    for entry in entries {
        match exchange(entry) {
            Ok(one) => usable.push(one),
            Err(why) => *import.dropped.entry(why.to_owned()).or_default() += 1,
        }
    }
    let mut counts: BTreeMap<String, (usize, usize)> = BTreeMap::new();
    for (place, (url, ..)) in usable.iter().enumerate() {
        counts
            .entry(url.authority().to_owned())
            .or_insert((0, usize::MAX - place))
            .0 += 1;
    }
    let main = counts
        .iter()
        .max_by_key(|(_, count)| *count)
        .map(|(host, _)| host.clone());
    let named = hosts.iter().map(|host| {
        host.split("//")
            .last()
            .unwrap_or_default()
            .trim_end_matches('/')
            .to_lowercase()
    });
    import.hosts = if hosts.is_empty() {
        Vec::from_iter(main)
    } else {
        named.collect()
    };
    for (url, exchange, remarks) in usable {
        if import.hosts.iter().any(|host| {
            host == url.authority() || !hosts.is_empty() && Some(&**host) == url.host_str()
        }) {
            remarks
                .into_iter()
                .for_each(|remark| *import.remarks.entry(remark).or_default() += 1);
            import.exchanges.push(exchange);
        } else {
            *import
                .dropped
                .entry(format!("another host: {}", url.authority()))
                .or_default() += 1;
        }
    }
    Ok(import)
}

fn headers(pairs: &Option<Vec<Pair<'_>>>) -> Headers {
    let lines = pairs.iter().flatten().flat_map(|pair| {
        pair.value()
            .split('\n')
            .map(|value| (pair.name.to_string(), value.trim().to_owned()))
    });
    // The pseudo-headers of HTTP/2 are no valid names.
    lines
        .filter(|(name, value)| wire::check_header(name, value).is_ok())
        .collect()
}

fn supply(headers: &mut Headers, name: &str, values: impl IntoIterator<Item = String>) {
    if header(headers, name).is_none() {
        headers.extend(
            values
                .into_iter()
                .filter(|value| !value.is_empty())
                .map(|value| (name.to_owned(), value.replace(['\r', '\n'], ""))),
        );
    }
}

fn cookies(pairs: &Option<Vec<Pair<'_>>>) -> impl Iterator<Item = String> {
    pairs
        .iter()
        .flatten()
        .map(|pair| format!("{}={}", pair.name, pair.value()))
}

impl Content<'_> {
    fn take_bytes(&mut self) -> Option<Vec<u8>> {
        let text = self.text.take()?;
        match self
            .encoding
            .as_ref()
            .is_some_and(|encoding| encoding.eq_ignore_ascii_case("base64"))
        {
            true => BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok(),
            false => Some(text.into()),
        }
    }

    /// Of a form that has only its `params`.
    fn form(&self, kind: &str) -> Vec<u8> {
        let params = self.params.iter().flatten();
        let Some((_, boundary)) = kind.split_once("boundary=") else {
            // Some tools leave them encoded, and others do not.
            let pairs = params.map(|pair| {
                (
                    crate::blanks::decoded(&pair.name),
                    crate::blanks::decoded(pair.value()),
                )
            });
            return url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(pairs)
                .finish()
                .into();
        };
        let boundary = boundary.trim_matches('"');
        let parts = params.map(|pair| {
            let file = String::from_iter(
                pair.file_name
                    .iter()
                    .map(|name| format!("; filename=\"{name}\"")),
            );
            format!(
                "--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"{file}\r\n\r\n{}\r\n",
                pair.name,
                pair.value()
            )
        });
        format!("{}--{boundary}--\r\n", String::from_iter(parts)).into()
    }
}

fn request(sent: Sent<'_>, url: &Url) -> Result<Request, &'static str> {
    let (mut headers, mut content) = (headers(&sent.headers), sent.post_data.unwrap_or_default());
    supply(&mut headers, "Cookie", cookies(&sent.cookies));
    let mut body = content.take_bytes().unwrap_or_default();
    let has_params = content
        .params
        .as_ref()
        .is_some_and(|params| !params.is_empty());
    if !body.is_empty() || has_params {
        supply(&mut headers, "Content-Type", content.mime_type.clone());
        // The body that is stored is not the compressed one.
        headers.retain(|(name, _)| {
            !name.eq_ignore_ascii_case("content-encoding") || content.encoding.is_some()
        });
    }
    if body.is_empty() && has_params {
        let kind = headers
            .iter_mut()
            .find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        if let Some((_, kind)) =
            kind.filter(|(_, kind)| kind.starts_with("multipart") && !kind.contains("boundary="))
        {
            *kind += "; boundary=testrig-form-boundary";
        }
        supply(
            &mut headers,
            "Content-Type",
            ["application/x-www-form-urlencoded".to_owned()],
        );
        body = content.form(header(&headers, "content-type").unwrap_or_default());
    }
    headers.retain(|(name, _)| !wire::is_of_caches(name));
    let method = sent
        .method
        .parse()
        .map_err(|_| "not a request that can be replayed")?;
    Ok(Request {
        method,
        path: url[Position::BeforePath..Position::AfterQuery].to_owned(),
        headers,
        body,
    })
}

/// With remarks on it, or why it is of no use.
fn exchange(entry: Entry<'_>) -> Result<(Url, Exchange, Vec<&'static str>), &'static str> {
    let url = Url::parse(&entry.request.url)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("not HTTP, such as a data: or WebSocket URL")?;
    let _ = (url.set_username(""), url.set_password(None));
    let no_answer = "no response was recorded (status 0)";
    let received = entry.response.ok_or(no_answer)?;
    let (mut headers, mut remarks) = (headers(&received.headers), Vec::new());
    let recorded = received.status.map(|status| status.0 as i64);
    let status = match recorded {
        _ if header(&headers, "non-authoritative-reason").is_some() => {
            return Err("a redirect that the browser made itself");
        }
        Some(101) => return Err("a switch to another protocol"),
        Some(304) => {
            remarks.push("answered from the browser's cache (304), and expected as 200");
            200
        }
        Some(status @ 200..1000) => status as u16,
        _ => return Err(no_answer),
    };
    let (request, mut content) = (
        request(entry.request, &url)?,
        received.content.unwrap_or_default(),
    );
    supply(&mut headers, "Set-Cookie", cookies(&received.cookies));
    supply(
        &mut headers,
        "Location",
        received.redirect.filter(|_| status / 100 == 3),
    );
    let mut response = Response {
        status,
        headers,
        body: Body::Unknown,
    };
    // Browsers leave the body of a redirect out, and write it as empty.
    let is_empty = content.size.is_some_and(|size| size.0 == 0.0)
        && recorded.is_some_and(|status| status / 100 != 3);
    match content
        .take_bytes()
        .filter(|bytes| !bytes.is_empty() || is_empty)
    {
        Some(bytes) if bytes.len() > 16 << 20 => {
            remarks.push("with a body of over 16 MiB, which is not compared")
        }
        Some(bytes) if content.encoding.is_some() => response.set_body(bytes),
        Some(bytes) => response.body = Body::Bytes(bytes),
        None if request.method.as_str() == "HEAD" || status == 204 => {}
        None => remarks.push("with no recorded body, so only the status and headers are compared"),
    }
    let origin = url[..Position::BeforePath].to_owned();
    let elapsed_ms = entry
        .time
        .map(|time| time.0)
        .filter(|time| (0.0..1e12).contains(time));
    Ok((
        url,
        Exchange {
            origin,
            request,
            response,
            elapsed_ms,
        },
        remarks,
    ))
}
