//! The objects that a script makes to pass to a request: URLs, files, statuses and cookie jars.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;
use jiff::Timestamp;
use rquickjs::function::{Rest, This};
use rquickjs::{ArrayBuffer, Class, Coerced, Ctx, Object, Result, Value};

use super::Argument;
use super::address::Address;
use super::arguments::{properties, property};
use super::cookies::{Cookie, Jar, parse_date};
use super::request::Statuses;
use super::session::Session;
use crate::user::user;
use crate::values::{given, given_text, native_class, set_function, text, throw};

/// What `http.url` returns. Its data is in ordinary properties.
pub(super) struct TaggedUrl;

/// What `http.file` returns. Its data is in ordinary properties.
pub(super) struct FileData;

struct ExpectedStatuses(Statuses);

pub(super) struct CookieJar(pub Rc<RefCell<Jar>>);

native_class!(TaggedUrl);
native_class!(FileData);
native_class!(ExpectedStatuses);
native_class!(CookieJar, set_jar_methods);

pub(super) fn url<'js>(
    ctx: Ctx<'js>,
    parts: Vec<Coerced<String>>,
    Rest(values): Rest<Value<'js>>,
) -> Result<Class<'js, TaggedUrl>> {
    let (mut url, mut name) = (String::new(), String::new());
    for (index, part) in parts.iter().enumerate() {
        url += &part.0;
        name += &part.0;
        if let Some(value) = values.get(index) {
            url += &text(value)?;
            name += "${}";
        }
    }
    let address =
        Address::parse(url.clone()).map_err(|why| throw(&ctx, format!("invalid URL: {why}")))?;
    let tagged = Class::instance(ctx, TaggedUrl)?;
    let name = if name == url {
        address.clean()
    } else {
        name.into()
    };
    tagged.set("name", &*name)?;
    tagged.set("url", url)?;
    tagged.set("clean_url", &*address.clean())?;
    Ok(tagged)
}

pub(super) fn file<'js>(
    ctx: Ctx<'js>,
    data: Argument<'js>,
    name: Argument<'js>,
    content_type: Argument<'js>,
) -> Result<Class<'js, FileData>> {
    let data = data.0.unwrap_or_else(|| Value::new_undefined(ctx.clone()));
    if !data.is_string() && ArrayBuffer::from_value(data.clone()).is_none() {
        let message = format!(
            "invalid type {}, expected string or ArrayBuffer",
            data.type_name()
        );
        return Err(throw(&ctx, message));
    }
    let [name, content_type] =
        [name, content_type].map(|part| given(part).as_ref().map(text).transpose());
    let file = Class::instance(ctx, FileData)?;
    file.set("data", data)?;
    file.set(
        "filename",
        name?.unwrap_or_else(|| Timestamp::now().as_nanosecond().to_string()),
    )?;
    file.set(
        "content_type",
        content_type?
            .as_deref()
            .unwrap_or("application/octet-stream"),
    )?;
    Ok(file)
}

pub(super) fn expected_statuses<'js>(
    ctx: Ctx<'js>,
    Rest(all): Rest<Value<'js>>,
) -> Result<Value<'js>> {
    if all.is_empty() {
        return Err(throw(&ctx, "no arguments"));
    }
    let integer = |value: &Value| Some(value.as_number().filter(|one| one.fract() == 0.0)? as i64);
    let range = |(number, one): (usize, &Value<'js>)| {
        let bounds = match one.as_object() {
            Some(object) => property(object, "min")?.zip(property(object, "max")?),
            None => None,
        };
        let message = match (
            integer(one),
            bounds.map(|(min, max)| integer(&min).zip(integer(&max))),
        ) {
            (Some(status), _) => return Ok(status..=status),
            (_, Some(Some((min, max)))) => return Ok(min..=max),
            (_, Some(None)) => {
                format!("both min and max need to be integers for argument number {number}")
            }
            (_, None) => format!(
                "argument number {number} to expectedStatuses was neither an integer nor an object like {{min:100, max:329}}"
            ),
        };
        Err(throw(&ctx, message))
    };
    let statuses = (1..).zip(&all).map(range).collect::<Result<_>>()?;
    Ok(Class::instance(ctx, ExpectedStatuses(statuses))?.into_value())
}

/// The statuses of a response callback, of which `null` has none. Another value is no callback.
pub(super) fn statuses(callback: &Value) -> Option<Option<Statuses>> {
    if callback.is_undefined() || callback.is_null() {
        return Some(None);
    }
    let expected = Class::<ExpectedStatuses>::from_value(callback).ok()?;
    Some(Some(expected.borrow().0.clone()))
}

pub(super) fn set_response_callback<'js>(ctx: Ctx<'js>, callback: Argument<'js>) -> Result<()> {
    let expected = callback.0.as_ref().map_or(Some(None), statuses);
    let expected = expected
        .ok_or_else(|| throw(&ctx, "unsupported argument, expected http.expectedStatuses"))?;
    Session::of(&user(&ctx)).expected.replace(expected);
    Ok(())
}

pub(super) fn new_jar(ctx: Ctx<'_>) -> Result<Class<'_, CookieJar>> {
    Class::instance(ctx, CookieJar(Rc::default()))
}

pub(super) fn own_jar(ctx: Ctx<'_>) -> Result<Class<'_, CookieJar>> {
    let user = user(&ctx);
    user.refuse_in_init(&ctx, "Making cookie jars")?;
    let jar = Session::of(&user).jar.borrow().clone();
    Class::instance(ctx, CookieJar(jar))
}

type ThisJar<'js> = This<Class<'js, CookieJar>>;

fn set_jar_methods(methods: &Object) -> Result<()> {
    set_function(methods, "clear", clear_cookies)?;
    set_function(methods, "cookiesForURL", cookies_for_url)?;
    set_function(methods, "delete", delete_cookie)?;
    set_function(methods, "set", set_cookie)
}

fn open<'js>(this: &ThisJar<'js>, url: Argument<'js>) -> Result<(Rc<RefCell<Jar>>, Address)> {
    let address = Address::parse(given_text(url)?).map_err(|why| throw(this.ctx(), why))?;
    Ok((this.borrow().0.clone(), address))
}

fn cookies_for_url<'js>(this: ThisJar<'js>, url: Argument<'js>) -> Result<Object<'js>> {
    let (jar, address) = open(&this, url)?;
    let mut values = IndexMap::<String, Vec<String>>::new();
    for (name, value) in jar.borrow().sent_to(&address) {
        values
            .entry(name.to_owned())
            .or_default()
            .push(value.to_owned());
    }
    super::fields::object(this.ctx(), values)
}

fn set_cookie<'js>(
    this: ThisJar<'js>,
    url: Argument<'js>,
    name: Argument<'js>,
    value: Argument<'js>,
    options: Argument<'js>,
) -> Result<bool> {
    let (jar, address) = open(&this, url)?;
    let mut cookie = Cookie {
        name: given_text(name)?,
        value: given_text(value)?,
        ..Cookie::default()
    };
    for option in properties(options.0.as_ref()) {
        let (key, value) = option?;
        match &*key.to_lowercase() {
            "domain" => cookie.domain = text(&value)?,
            "path" => cookie.path = text(&value)?,
            "secure" => cookie.secure = value.get::<Coerced<bool>>()?.0,
            "max_age" => cookie.max_age = value.get::<Coerced<f64>>()?.0 as i64,
            "expires" if value.get::<Coerced<bool>>()?.0 => {
                let date = text(&value)?;
                let advice = "write it as Date's toUTCString() does";
                let refuse = || {
                    throw(
                        this.ctx(),
                        format!("unable to parse \"expires\" date string {date:?}: {advice}"),
                    )
                };
                cookie.expires = Some(parse_date(&date).ok_or_else(refuse)?);
            }
            _ => {}
        }
    }
    jar.borrow_mut().set(&address, cookie);
    Ok(true)
}

fn delete_cookie<'js>(this: ThisJar<'js>, url: Argument<'js>, name: Argument<'js>) -> Result<()> {
    let ((jar, address), name) = (open(&this, url)?, given_text(name)?);
    if name.is_empty() {
        return Err(throw(this.ctx(), "cookie: is null"));
    }
    jar.borrow_mut().delete(&address, name);
    Ok(())
}

fn clear_cookies<'js>(this: ThisJar<'js>, url: Argument<'js>) -> Result<()> {
    let (jar, address) = open(&this, url)?;
    let mut jar = jar.borrow_mut();
    let names = Vec::from_iter(
        jar.sent_to(&address)
            .iter()
            .map(|(name, _)| name.to_string()),
    );
    names
        .into_iter()
        .for_each(|name| jar.delete(&address, name));
    Ok(())
}
