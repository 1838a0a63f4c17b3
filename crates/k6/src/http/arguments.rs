//! Reads the arguments of a script's call into a request.

use std::borrow::Cow;

use rquickjs::{Class, Coerced, Object, Result, Value};

use super::address::Address;
use super::body::{self, CODINGS};
use super::error::RequestError;
use super::headers::{Headers, canonical};
use super::objects::{self, CookieJar, TaggedUrl};
use super::request::{OwnCookie, Request, ResponseType};
use super::session::Session;
use super::{Argument, settings};
use crate::tags::{invalid_tag, is_tag_value};
use crate::user::User;
use crate::values::{given, text, throw};

/// `None` stands for `undefined` and `null` too.
pub(super) struct Arguments<'js> {
    pub method: Cow<'static, str>,
    pub url: Option<Value<'js>>,
    pub body: Option<Value<'js>>,
    pub params: Option<Value<'js>>,
}

/// A request, or what is wrong with it. As in k6, a wrong request gets a response with an error.
pub(super) type Checked = std::result::Result<Request, RequestError>;

pub(super) enum ArgumentError {
    Thrown(rquickjs::Error),
    Invalid(RequestError),
}

impl From<rquickjs::Error> for ArgumentError {
    fn from(error: rquickjs::Error) -> Self {
        Self::Thrown(error)
    }
}

impl From<String> for ArgumentError {
    fn from(message: String) -> Self {
        Self::Invalid(RequestError::invalid(0, message))
    }
}

pub(super) type Reading<T> = std::result::Result<T, ArgumentError>;

impl<'js> Arguments<'js> {
    pub fn new(
        method: impl Into<Cow<'static, str>>,
        url: Argument<'js>,
        body: Argument<'js>,
        params: Argument<'js>,
    ) -> Self {
        Self {
            method: method.into(),
            url: given(url),
            body: given(body),
            params: given(params),
        }
    }

    pub fn read(self, user: &User) -> Result<Checked> {
        match self.into_request(user) {
            Ok(request) => Ok(Ok(request)),
            Err(ArgumentError::Invalid(error)) => Ok(Err(error)),
            Err(ArgumentError::Thrown(error)) => Err(error),
        }
    }

    fn into_request(self, user: &User) -> Reading<Request> {
        let (session, settings) = (Session::of(user), &user.script.network.settings);
        let (address, name) = read_url(self.url)?;
        let mut request = Request {
            method: if self.method.is_empty() {
                "GET".into()
            } else {
                self.method
            },
            address,
            headers: Headers::default(),
            body: None,
            compression: Vec::new(),
            cookies: Vec::new(),
            jar: session.jar.borrow().clone(),
            is_digest: false,
            redirects: None,
            timeout: settings.timeout,
            response_type: if settings.discards_bodies {
                ResponseType::None
            } else {
                ResponseType::Text
            },
            expected: session.expected.borrow().clone(),
            throws: settings.throws,
            tags: user.tags(),
        };
        if let Some(name) = name {
            request.tags.set("name", name);
        }
        if let Some(body) = &self.body {
            request.body = Some(body::read(body, &mut request.headers)?);
        }
        for param in properties(self.params.as_ref()) {
            let (key, value) = param?;
            request.read_param(&key, &value)?;
        }
        let headers = &mut request.headers;
        if request.body.is_some()
            && !request.compression.is_empty()
            && headers.get("Content-Encoding").is_none()
        {
            headers.set("Content-Encoding", request.compression.join(", "));
        }
        let written = headers.remove("Cookie").unwrap_or_default();
        if let Some(cookies) = request.cookie_header(&request.address, written) {
            request.headers.set("Cookie", cookies);
        }
        Ok(request)
    }
}

/// The own properties of a value, of which only an object has any.
pub(super) fn properties<'js>(
    value: Option<&Value<'js>>,
) -> impl Iterator<Item = Result<(String, Value<'js>)>> {
    value
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(Object::props)
}

/// A property, unless it is `undefined` or `null`.
pub(super) fn property<'js>(
    object: &Object<'js>,
    key: impl rquickjs::IntoAtom<'js>,
) -> Result<Option<Value<'js>>> {
    object.get(key)
}

/// Also gives the name that `http.url` has made.
fn read_url(url: Option<Value>) -> Reading<(Address, Option<String>)> {
    let invalid = |why: String| ArgumentError::Invalid(RequestError::invalid_url(&why));
    let (url, name) = match &url {
        Some(url) if url.is_string() => (text(url)?, None),
        Some(url) if let Ok(tagged) = Class::<TaggedUrl>::from_value(url) => (
            text(&tagged.get("url")?)?,
            Some(text(&tagged.get("name")?)?),
        ),
        _ => {
            return Err(invalid(format!(
                "'#{}'",
                body::as_go_prints(url.as_ref(), 0)?
            )));
        }
    };
    Ok((Address::parse(url).map_err(invalid)?, name))
}

impl Request {
    /// As in k6, a key that is no param has no effect.
    fn read_param(&mut self, key: &str, value: &Value) -> Reading<()> {
        match key {
            "redirects" => {
                self.redirects = Some(value.get::<Coerced<f64>>()?.0 as u32);
            }
            "responseCallback" => {
                self.expected =
                    objects::statuses(value).ok_or("unsupported responseCallback".to_owned())?;
            }
            "throw" => self.throws = value.get::<Coerced<bool>>()?.0,
            _ if value.is_undefined() || value.is_null() => {}
            "headers" => {
                for header in properties(Some(value)) {
                    let (name, value) = header?;
                    self.headers.set(canonical(name), text(&value)?);
                }
            }
            "tags" => {
                for tag in properties(Some(value)) {
                    let (name, value) = tag?;
                    if !is_tag_value(&value) {
                        return Err(format!(
                            "invalid HTTP request metric tags: {}",
                            invalid_tag(&name)
                        )
                        .into());
                    }
                    self.tags.set(&name, text(&value)?);
                }
            }
            "cookies" => {
                for cookie in properties(Some(value)) {
                    let (name, value) = cookie?;
                    self.cookies.extend(read_cookie(name, value)?);
                }
            }
            "jar" if let Ok(jar) = Class::<CookieJar>::from_value(value) => {
                self.jar = jar.borrow().0.clone()
            }
            "auth" => match &*text(value)? {
                "ntlm" => {
                    let message =
                        "NTLM authentication is not supported; testrig has `basic` and `digest`";
                    return Err(throw(value.ctx(), message).into());
                }
                scheme => self.is_digest = scheme == "digest",
            },
            "timeout" => {
                let written = text(value)?;
                self.timeout = settings::duration(&written).ok_or_else(|| {
                    format!("invalid timeout value: time: invalid duration {written:?}")
                })?;
            }
            "compression" => self.compression = read_codings(&text(value)?)?,
            "responseType" => {
                self.response_type = match &*text(value)? {
                    "text" => ResponseType::Text,
                    "binary" => ResponseType::Binary,
                    "none" => ResponseType::None,
                    other => {
                        return Err(
                            format!("{other} does not belong to ResponseType values").into()
                        );
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn read_cookie(name: String, value: Value) -> Result<Option<OwnCookie>> {
    let (value, replaces) = match value.as_object() {
        Some(object) => (
            property(object, "value")?,
            object.get::<_, Coerced<bool>>("replace")?.0,
        ),
        None if value.is_undefined() || value.is_null() => return Ok(None),
        None => (Some(value), false),
    };
    let value = value.as_ref().map(text).transpose()?.unwrap_or_default();
    Ok(Some(OwnCookie {
        name,
        value,
        replaces,
    }))
}

fn read_codings(list: &str) -> std::result::Result<Vec<String>, String> {
    let names = list
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty());
    let check = |name: &str| match CODINGS.contains(&name) {
        true => Ok(name.to_owned()),
        false => Err(format!(
            "unknown compression algorithm {name}, supported algorithms are [{}]",
            CODINGS.join(" ")
        )),
    };
    names.map(check).collect()
}
