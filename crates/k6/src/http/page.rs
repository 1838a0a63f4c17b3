//! A response as a page: `html()`, `clickLink()` and `submitForm()`.

use rquickjs::function::This;
use rquickjs::{Ctx, FromJs, Function, IntoJs, Object, Result, Value};

use super::address::Address;
use super::arguments::{Arguments, properties, property};
use super::body::{as_go_prints, urlencoded};
use super::fields::{self, body_as};
use super::response::Response;
use crate::values::{text, throw};

/// Calls a method of a selection of `k6/html`.
fn call<'js, T: FromJs<'js>>(
    selection: &Object<'js>,
    method: &str,
    argument: Option<&str>,
) -> Result<T> {
    let method: Function = selection.get(method)?;
    method.call((This(selection.clone()), rquickjs::function::Opt(argument)))
}

fn attribute(selection: &Object, name: &str) -> Result<Option<String>> {
    call(selection, "attr", Some(name))
}

fn document<'js>(ctx: &Ctx<'js>, response: &Response<'js>) -> Result<Object<'js>> {
    let page = body_as(ctx, response, "HTML")?;
    crate::html::parse(ctx, &page, response.outcome.url())?.get()
}

pub(super) fn html<'js>(
    ctx: &Ctx<'js>,
    response: &Response<'js>,
    selector: Option<Value<'js>>,
) -> Result<Value<'js>> {
    let document = document(ctx, response)?;
    match selector {
        Some(selector) => call(&document, "find", Some(&text(&selector)?)),
        None => Ok(document.into_value()),
    }
}

/// The argument of `clickLink` or `submitForm`.
struct Options<'js>(Option<Object<'js>>);

impl<'js> Options<'js> {
    fn get(&self, key: &str) -> Result<Option<Value<'js>>> {
        self.0
            .as_ref()
            .map_or(Ok(None), |options| property(options, key))
    }

    fn text_or(&self, key: &str, default: &str) -> Result<String> {
        self.get(key)?
            .map_or(Ok(default.to_owned()), |value| text(&value))
    }
}

/// The elements for a selector, of which there must be one. `what` names them in the error.
fn find<'js>(
    ctx: &Ctx<'js>,
    response: &Response<'js>,
    selector: &str,
    what: &str,
) -> Result<Object<'js>> {
    let found: Object = call(&document(ctx, response)?, "find", Some(selector))?;
    if call::<usize>(&found, "size", None)? == 0 {
        let url = response.outcome.url();
        return Err(throw(
            ctx,
            format!("no {what} found for selector '{selector}' in response '{url}'"),
        ));
    }
    Ok(found)
}

fn resolve(ctx: &Ctx, response: &Response, link: &str) -> Result<Address> {
    let page = response.outcome.address().cloned().unwrap_or_default();
    page.join(link).map_err(|why| throw(ctx, why))
}

pub(super) fn click_link<'js>(
    ctx: &Ctx<'js>,
    response: &Response<'js>,
    options: Option<Value<'js>>,
) -> Result<Value<'js>> {
    let options = Options(options.and_then(Value::into_object));
    let selector = options.text_or("selector", "a[href]")?;
    let link = attribute(&find(ctx, response, &selector, "element")?, "href")?.ok_or_else(|| {
        let url = response.outcome.url();
        throw(ctx, format!("no valid href attribute value found on element '{selector}' in response '{url}'"))
    })?;
    let url = Some(resolve(ctx, response, &link)?.as_str().into_js(ctx)?);
    super::request(
        ctx,
        Arguments {
            method: "GET".into(),
            url,
            body: None,
            params: options.get("params")?,
        },
    )
}

pub(super) fn submit_form<'js>(
    ctx: &Ctx<'js>,
    response: &Response<'js>,
    options: Option<Value<'js>>,
) -> Result<Value<'js>> {
    let options = Options(options.and_then(Value::into_object));
    let form = find(
        ctx,
        response,
        &options.text_or("formSelector", "form")?,
        "form",
    )?;
    let method = attribute(&form, "method")?.map_or("GET".to_owned(), |one| one.to_uppercase());
    let action = resolve(
        ctx,
        response,
        &attribute(&form, "action")?.unwrap_or_default(),
    )?;
    let values = form_values(&form, &options, method == "GET")?;
    let (url, body) = match method == "GET" {
        true => {
            let pairs = properties(Some(&values))
                .map(|pair| pair.and_then(|(name, value)| Ok((name, text(&value)?))));
            (
                action.with_query(&urlencoded(pairs.collect::<Result<_>>()?)),
                None,
            )
        }
        false => (action.as_str().to_owned(), Some(values)),
    };
    let (url, params) = (Some(url.into_js(ctx)?), options.get("params")?);
    super::request(
        ctx,
        Arguments {
            method: method.into(),
            url,
            body,
            params,
        },
    )
}

/// The form's own fields, its button, and then the script's `fields`.
fn form_values<'js>(
    form: &Object<'js>,
    options: &Options<'js>,
    is_query: bool,
) -> Result<Value<'js>> {
    let (ctx, own) = (form.ctx(), call::<Value>(form, "serializeObject", None)?);
    let mut values = Vec::new();
    for field in properties(Some(&own)) {
        values.push(match field? {
            // In a body, k6 sends the choices of one list as a single field.
            (name, list) if list.is_array() && !is_query => {
                (name, as_go_prints(Some(&list), 0)?.into_js(ctx)?)
            }
            field => field,
        });
    }
    let button: Object = call(
        form,
        "find",
        Some(&options.text_or("submitSelector", "[type=\"submit\"]")?),
    )?;
    if let (Some(name), Some(value)) = (
        attribute(&button, "name")?,
        call::<Option<Value>>(&button, "val", None)?,
    ) {
        values.push((name, value));
    }
    for field in properties(options.get("fields")?.as_ref()) {
        values.push(field?);
    }
    Ok(fields::object(ctx, values)?.into_value())
}
