//! From exchanges as they happened to a script that holds no secret and names no server.

mod fields;
mod known;
mod linker;
mod names;
mod new_ids;
mod secrets;
pub(crate) mod short;
mod token_keys;

use testrig_planfile::{ReplayKeys, Supplied};

pub(crate) use self::known::{Known, host_of};
use self::linker::Linker;
pub(crate) use self::secrets::{masked_field, seal, unseal, without_secrets};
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
    format!(
        "{:.16}",
        testrig_files::Hash::of(host_of(origin).unwrap_or_default().as_bytes())
    )
}

/// A request's method and path, with ids folded.
pub(crate) fn kind_of(request: &Request) -> String {
    let segments = request
        .path
        .split('?')
        .next()
        .unwrap_or_default()
        .split('/');
    let folded = segments
        .map(|one| one.split(';').next().unwrap_or_default())
        .map(|one| {
            if one.starts_with("{{") || shapes::is_id(one) {
                "{id}"
            } else {
                one
            }
        });
    format!(
        "{} {:.180}",
        request.method,
        Vec::from_iter(folded).join("/")
    )
}

/// Takes out what belongs to one connection or one browser, and makes one header of its cookies.
fn tidy(request: &mut Request) {
    let is_cookie = |name: &str| name.eq_ignore_ascii_case("cookie");
    let cookies = request
        .headers
        .iter()
        .filter(|(name, _)| is_cookie(name))
        .flat_map(|(_, value)| wire::cookies(value));
    let cookies = cookies
        .filter(|(name, _)| !names::is_tracker(name))
        .map(|(name, value)| format!("{name}={value}"));
    let cookies = Vec::from_iter(cookies).join("; ");
    request
        .headers
        .retain(|(name, _)| !is_cookie(name) && !wire::is_of_the_wire(name));
    request
        .headers
        .extend((!cookies.is_empty()).then(|| ("Cookie".to_owned(), cookies)));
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
    exchanges
        .iter_mut()
        .for_each(|exchange| tidy(&mut exchange.request));
    let Linker {
        supplied,
        declared,
        mut links,
        ..
    } = Linker::over(&exchanges, &secrets);
    let mut known = Known::default();
    supplied
        .iter()
        .for_each(|(name, value)| known.add(name, value, true));
    for (name, value) in &supplied[..declared] {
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
        recorded_on: exchanges.first().map(|first| fingerprint(&first.origin)),
        is_over_tls: exchanges
            .first()
            .is_some_and(|first| first.origin.starts_with("https:")),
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
    Recording {
        variables: script.variables(),
        supplied: supplied
            .into_iter()
            .map(|(name, value)| Supplied(name, value))
            .collect(),
        links: script.cases.iter().map(|case| case.links.len()).sum(),
        script,
    }
}
