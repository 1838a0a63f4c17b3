//! From exchanges as they happened to a script that holds no secret and names no server.

mod fields;
mod known;
mod linker;
mod names;
mod new_ids;
mod secrets;
pub(crate) mod short;
mod token_keys;

use itertools::Itertools;
use testrig_planfile::{ReplayKeys, Supplied};

pub(crate) use self::known::{Known, continues_a_host, host_of};
use self::linker::Linker;
pub(crate) use self::secrets::{masked_field, seal, unseal, without_secrets};
use crate::script::header_lines;
use crate::{Case, Control, Request, Response, Script, headers, placeholders, shapes, wire};

/// A request as it was sent and its response as it came, with no placeholders.
#[derive(Clone, Debug, PartialEq)]
pub struct Exchange {
    /// What the request's path was added to.
    pub origin: String,
    pub request: Request,
    pub response: Response,
    pub elapsed_ms: Option<f64>,
}

pub struct Recording {
    pub script: Script,
    /// The variables that a replay must be given.
    pub variables: Vec<String>,
    /// The values that the variables had, which are in no file.
    pub supplied: Vec<Supplied>,
    /// Values that come from the script's own responses.
    pub links: usize,
}

/// A fingerprint tells an origin from others, and does not name it.
pub(crate) fn fingerprint(origin: &str) -> String {
    let host = host_of(origin).unwrap_or_default();
    format!("{:.16}", testrig_files::Hash::of(host.as_bytes()))
}

/// A path without its query, and with `{id}` for each id.
pub(crate) fn folded(path: &str) -> String {
    let path = path.split('?').next().unwrap_or_default();
    let fold = |segment| match str::split(segment, ';').next().unwrap_or_default() {
        one if one.starts_with("{{") || shapes::is_id(one) => "{id}",
        one => one,
    };
    path.split('/').map(fold).join("/")
}

/// A request's method and path, with ids folded.
pub(crate) fn kind_of(request: &Request) -> String {
    format!("{} {:.180}", request.method, folded(&request.path))
}

/// Takes out what belongs to one connection or one browser, and makes one header of its cookies.
fn tidy(request: &mut Request) {
    let cookies = header_lines(&request.headers, "cookie")
        .flat_map(wire::cookies)
        .filter(|(name, _)| !names::is_tracker(name))
        .map(|(name, value)| format!("{name}={value}"))
        .join("; ");
    let headers = &mut request.headers;
    headers.retain(|(name, _)| !name.eq_ignore_ascii_case("cookie") && !wire::is_of_the_wire(name));
    headers.extend((!cookies.is_empty()).then(|| ("Cookie".to_owned(), cookies)));
}

pub fn record(exchanges: Vec<Exchange>, testname: &str, purpose: &str) -> Recording {
    record_with_secrets(exchanges, Vec::new(), testname, purpose)
}

/// `secrets` are names and values that become variables, whatever they look like.
pub fn record_with_secrets(
    mut exchanges: Vec<Exchange>,
    secrets: Vec<(String, String)>,
    testname: &str,
    purpose: &str,
) -> Recording {
    for exchange in &mut exchanges {
        tidy(&mut exchange.request);
    }
    let linker = Linker::over(&exchanges, &secrets);
    let (supplied, mut links, mut known) = (linker.supplied, linker.links, Known::default());
    for (name, value) in &supplied {
        known.add(name, value, true);
    }
    let origin = exchanges.first().map(|first| first.origin.as_str());
    for (name, value) in &supplied[..linker.declared] {
        known.add_declared(name, value);
    }
    let control = Control {
        keys: ReplayKeys {
            testname: Some(testname.to_owned()),
            ignorecontent: Some(false),
            numthreads: 1.try_into().ok(),
            numiterations: 1.try_into().ok(),
            ..ReplayKeys::default()
        },
        author: Some(std::env::var("USER").unwrap_or_else(|_| testrig_os::process::hostname())),
        created: Some(format!("{:.0}", jiff::Timestamp::now())),
        purpose: Some(purpose.to_owned()),
        recorded_on: origin.map(fingerprint),
        is_over_tls: origin.is_some_and(|origin| origin.starts_with("https:")),
        lists_cookies: true,
        secrets: Vec::new(),
    };
    let cases = exchanges.into_iter().enumerate().map(|(number, exchange)| {
        known.set_origin(&exchange.origin);
        let request = known.blank_request(&exchange.request);
        let own = links.remove(&number).unwrap_or_default();
        own.iter()
            .for_each(|(link, value)| known.add(&link.name, value, false));
        let response = known.hide(&exchange.response.trimmed(headers::is_recorded), None);
        let response = known.blank_response(&response, &request.path);
        Case {
            uuid: uuid::Builder::from_random_bytes(rand::random())
                .into_uuid()
                .to_string(),
            kind: kind_of(&request),
            elapsed_ms: exchange.elapsed_ms,
            response: response.map(|_, text| placeholders::name_hidden(text)),
            request,
            links: own.into_iter().map(|(link, _)| link).collect(),
            rules: Vec::new(),
        }
    });
    let script = Script {
        control,
        rules: Vec::new(),
        cases: cases.collect(),
    };
    let supplied = supplied.into_iter();
    Recording {
        variables: script.variables(),
        supplied: Vec::from_iter(supplied.map(|(name, value)| Supplied(name, value))),
        links: script.links().count(),
        script,
    }
}
