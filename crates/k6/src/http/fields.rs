//! The values of a response's fields.

use std::borrow::Cow;

use indexmap::IndexMap;
use rquickjs::object::Property;
use rquickjs::{Array, Ctx, IntoJs, Object, Result, Value};
use testrig_http::LARGEST_DOWNLOAD;

use super::body::bytes_of;
use super::cookies::{Cookie, parse_pair};
use super::headers::canonical;
use super::request::{Exchange, Outcome, Request, ResponseType, millis};
use super::response::{Field, Response};
use super::tls::{cipher_name, version_name};
use crate::intrinsics::new_buffer;
use crate::user::user;
use crate::values::throw;

/// What k6 gives as the `expires` of a cookie that has none.
const NO_EXPIRY: i64 = -6_795_364_578_871;

/// Makes an object of pairs whose values differ in type.
macro_rules! object {
    ($ctx:expr, { $($key:ident: $value:expr),* $(,)? }) => {
        object($ctx, [$((stringify!($key), $value.into_js($ctx)?)),*])
    };
}

/// Any key is an own property, even one such as `__proto__` from a server.
pub(super) fn object<'js>(
    ctx: &Ctx<'js>,
    pairs: impl IntoIterator<Item = (impl AsRef<str>, impl IntoJs<'js>)>,
) -> Result<Object<'js>> {
    let object = Object::new(ctx.clone())?;
    for (key, value) in pairs {
        object.prop(
            key.as_ref(),
            Property::from(value).writable().enumerable().configurable(),
        )?;
    }
    Ok(object)
}

pub(super) fn make<'js>(ctx: &Ctx<'js>, outcome: &Outcome, field: Field) -> Result<Value<'js>> {
    let (exchange, peer) = (&outcome.last, outcome.last.peer);
    let tls = peer
        .and_then(|peer| peer.tls)
        .filter(|_| exchange.error.is_none());
    let times = &exchange.timings;
    match field {
        Field::RemoteIp => peer
            .map(|peer| peer.address.ip().to_string())
            .unwrap_or_default()
            .into_js(ctx),
        Field::RemotePort => peer.map_or(0, |peer| peer.address.port()).into_js(ctx),
        Field::Url => outcome.url().into_js(ctx),
        Field::Status => exchange.status().into_js(ctx),
        Field::StatusText => (*String::from_utf8_lossy(exchange.status_line().1)).into_js(ctx),
        Field::Proto => exchange.status_line().0.into_js(ctx),
        Field::Headers => object(ctx, headers(exchange))?.into_js(ctx),
        Field::Cookies => cookies(ctx, exchange)?.into_js(ctx),
        Field::Body => match (&outcome.request, body(ctx, outcome)?) {
            (None, _) => Array::new(ctx.clone())?.into_js(ctx),
            (_, None) => Ok(Value::new_null(ctx.clone())),
            (Some(request), Some(bytes)) if request.response_type == ResponseType::Binary => {
                new_buffer(ctx, bytes)?.into_js(ctx)
            }
            (_, Some(bytes)) => (*lossy(bytes)).into_js(ctx),
        },
        Field::Timings => object!(ctx, {
            duration: millis(times.duration()),
            blocked: millis(times.blocked),
            looking_up: 0,
            connecting: millis(times.connecting),
            tls_handshaking: millis(times.tls_handshaking),
            sending: millis(times.sending),
            waiting: millis(times.waiting),
            receiving: millis(times.receiving),
        })?
        .into_js(ctx),
        Field::TlsVersion => tls
            .map_or("", |(version, _)| version_name(version))
            .into_js(ctx),
        Field::TlsCipherSuite => tls
            .map(|(_, cipher)| cipher_name(cipher))
            .unwrap_or_default()
            .into_js(ctx),
        Field::Ocsp => object!(ctx, {
            produced_at: 0,
            this_update: 0,
            next_update: 0,
            revoked_at: 0,
            revocation_reason: "",
            status: tls.map_or("", |_| "unknown"),
        })?
        .into_js(ctx),
        Field::Error => exchange
            .error
            .as_ref()
            .map_or("", |error| &error.message)
            .into_js(ctx),
        Field::ErrorCode => exchange.error_code().into_js(ctx),
        Field::Request if let Some(sent) = &outcome.request => request(ctx, sent)?.into_js(ctx),
        Field::Request | Field::ClickLink | Field::Html | Field::Json | Field::SubmitForm => {
            Ok(Value::new_null(ctx.clone()))
        }
    }
}

/// Checking for UTF-8 alone is several times quicker than mending.
pub(super) fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// The body, unless k6 would have `null`. A response that broke off has what came of it.
fn body<'a>(ctx: &Ctx, outcome: &'a Outcome) -> Result<Option<&'a [u8]>> {
    let exchange = &outcome.last;
    if exchange.is_cut {
        let limit = LARGEST_DOWNLOAD >> 20;
        let message = format!(
            "the body of this response cannot be read, because it has more than {limit} MiB"
        );
        return Err(throw(ctx, message));
    }
    let is_kept =
        (outcome.request.as_ref()).is_some_and(|one| one.response_type != ResponseType::None);
    let has_body = match &exchange.error {
        Some(error) => {
            matches!(error.code, 1000 | 1050 | 1220) && !exchange.incoming.body().is_empty()
        }
        None => !matches!(exchange.status(), ..200 | 204 | 304),
    };
    Ok((is_kept && has_body).then(|| exchange.incoming.body()))
}

/// The body that a method is to parse as `format`.
pub(super) fn body_as<'a, 'js>(
    ctx: &Ctx<'js>,
    response: &'a Response<'js>,
    format: &str,
) -> Result<Cow<'a, str>> {
    let text = match response.assigned_body() {
        Some(assigned) => bytes_of(&assigned)?.map(|bytes| lossy(&bytes).into_owned().into()),
        None => body(ctx, &response.outcome)?.map(lossy),
    };
    text.ok_or_else(|| {
        let reason = "this likely was because of a request error getting the response";
        throw(
            ctx,
            format!("the body is null so we can't transform it to {format} - {reason}"),
        )
    })
}

/// k6 joins the values of one name, and leaves out what only concerns the framing.
pub(super) fn headers(exchange: &Exchange) -> IndexMap<String, String> {
    let mut all = IndexMap::<String, String>::new();
    for (name, value) in exchange
        .incoming
        .headers()
        .filter(|_| exchange.error.is_none())
    {
        all.entry(canonical(lossy(name).into_owned()))
            .and_modify(|joined| joined.extend([", ", &lossy(value)]))
            .or_insert_with(|| lossy(value).into_owned());
    }
    if all.shift_remove("Transfer-Encoding").is_some() {
        all.retain(|name, _| name != "Content-Length" && name != "Trailer");
    }
    let closes = |value: &String| {
        value
            .split(',')
            .any(|one| one.trim().eq_ignore_ascii_case("close"))
    };
    if exchange.status_line().0 == "HTTP/1.1" && all.get("Connection").is_some_and(closes) {
        all.shift_remove("Connection");
    }
    if all.get("Pragma").is_some_and(|value| value == "no-cache") {
        all.entry("Cache-Control".into())
            .or_insert_with(|| "no-cache".into());
    }
    all
}

fn cookies<'js>(ctx: &Ctx<'js>, exchange: &Exchange) -> Result<Object<'js>> {
    let mut all = IndexMap::<String, Vec<Object>>::new();
    for cookie in exchange
        .header_values("set-cookie")
        .filter_map(|line| Cookie::parse(&line))
    {
        all.entry(cookie.name.clone())
            .or_default()
            .push(object!(ctx, {
                name: cookie.name,
                value: cookie.value,
                domain: cookie.domain,
                path: cookie.path,
                http_only: cookie.http_only,
                secure: cookie.secure,
                max_age: cookie.max_age,
                expires: cookie.expires.map_or(NO_EXPIRY, |moment| moment.as_millisecond()),
            })?);
    }
    object(ctx, all)
}

/// The first request of the chain, as the script has made it.
fn request<'js>(ctx: &Ctx<'js>, request: &Request) -> Result<Object<'js>> {
    let mut headers = request.headers.clone();
    if headers.get("User-Agent").is_none() {
        headers.set(
            "User-Agent",
            user(ctx).script.network.settings.user_agent.clone(),
        );
    }
    let mut cookies = IndexMap::<&str, Vec<Object>>::new();
    for (name, value) in headers
        .get("Cookie")
        .unwrap_or_default()
        .split(';')
        .filter_map(parse_pair)
    {
        let cookie = object!(ctx, { name: name, value: value, replace: false })?;
        cookies.entry(name).or_default().push(cookie);
    }
    object!(ctx, {
        method: &*request.method,
        url: request.address.as_str(),
        headers: object(ctx, headers.iter().map(|(name, value)| (name, vec![value])))?,
        body: &*lossy(request.body.as_deref().unwrap_or_default()),
        cookies: object(ctx, cookies)?,
    })
}
