//! `http.batch`.

use std::collections::HashMap;
use std::rc::Rc;

use futures_util::future::join_all;
use rquickjs::function::Rest;
use rquickjs::{Ctx, IntoJs, Result, Value};
use tokio::sync::Semaphore;

use super::arguments::{Arguments, Checked, properties, property};
use super::error::RequestError;
use super::objects::TaggedUrl;
use super::request::{Outcome, Request};
use super::response::Response;
use super::{fields, send};
use crate::event_loop::block_on;
use crate::user::{User, user};
use crate::values::{text, throw};

pub(super) fn batch<'js>(ctx: Ctx<'js>, Rest(arguments): Rest<Value<'js>>) -> Result<Value<'js>> {
    let user = user(&ctx);
    user.refuse_in_init(&ctx, "Using batch")?;
    let all = match &arguments[..] {
        [all] if all.is_object() => all,
        _ => {
            return Err(throw(
                &ctx,
                "http.batch() accepts only an array or an object of requests",
            ));
        }
    };
    let (mut keys, mut requests, mut charges) = (Vec::new(), Vec::new(), Vec::new());
    for entry in properties(Some(all)) {
        let (key, entry) = entry?;
        let request = read(&user, &key, entry)?;
        charges.push(
            user.supervisor
                .charge(request.as_ref().map_or(0, Request::size)),
        );
        requests.push(request);
        keys.push(key);
    }
    // As in k6, one wrong request keeps all from being sent.
    let outcomes = match requests.into_iter().collect::<std::result::Result<_, _>>() {
        Ok(requests) => block_on(&ctx, perform_all(&user, requests))?,
        Err(error) => vec![block_on(&ctx, Box::pin(send::perform(&user, Err(error))))?; keys.len()],
    };
    drop(charges);
    let responses = outcomes
        .into_iter()
        .map(|outcome| Response::or_throw(&ctx, &user, outcome));
    let responses = responses.collect::<Result<Vec<_>>>()?;
    match is_list(all)? {
        true => responses.into_js(&ctx),
        false => fields::object(&ctx, keys.into_iter().zip(responses))?.into_js(&ctx),
    }
}

/// Whether a value is an array, or a proxy of one.
fn is_list<'js>(value: &Value<'js>) -> Result<bool> {
    if !value.is_proxy() {
        return Ok(value.is_array());
    }
    let class: rquickjs::Object = value.ctx().globals().get("Array")?;
    class
        .get::<_, rquickjs::Function>("isArray")?
        .call((value,))
}

/// An entry is a URL, an array of the arguments of `http.request`, or an object that names them.
fn read(user: &User, key: &str, entry: Value) -> Result<Checked> {
    let invalid = |message| Ok(Err(RequestError::invalid(0, message)));
    let Some(object) = entry
        .as_object()
        .filter(|object| object.is_array() || !object.instance_of::<TaggedUrl>())
    else {
        return Arguments {
            method: "GET".into(),
            url: Some(entry),
            body: None,
            params: None,
        }
        .read(user);
    };
    let is_list = is_list(&entry)?;
    let keys = if is_list {
        ["0", "1", "2", "3"]
    } else {
        ["method", "url", "body", "params"]
    };
    let [method, url, body, params] = keys.map(|key| property(object, key));
    let method = method?.as_ref().map(text).transpose()?.unwrap_or_default();
    match url? {
        None if is_list => invalid(format!(
            "invalid batch request {key}: it needs a method and a URL"
        )),
        None => invalid(format!("batch request {key} doesn't have a url key")),
        url => {
            let method = if is_list {
                method
            } else {
                method.to_uppercase()
            };
            Arguments {
                method: method.into(),
                url,
                body: body?,
                params: params?,
            }
            .read(user)
        }
    }
}

/// Requests start in their order, as the limits of `batch` and `batchPerHost` allow.
async fn perform_all(user: &User, requests: Vec<Request>) -> Vec<Rc<Outcome>> {
    let (settings, count) = (&user.script.network.settings, requests.len());
    let slots = |limit: usize| Semaphore::new(if limit == 0 { count } else { limit.min(count) });
    let (in_all, mut by_host) = (&slots(settings.batch), HashMap::new());
    let sendings = requests.into_iter().map(|request| {
        let host = by_host.entry(request.address.authority().to_owned());
        let of_host = Rc::clone(host.or_insert_with(|| Rc::new(slots(settings.batch_per_host))));
        async move {
            let _slots = (of_host.acquire().await, in_all.acquire().await);
            Box::pin(send::perform(user, Ok(request))).await
        }
    });
    join_all(Vec::from_iter(sendings)).await
}
