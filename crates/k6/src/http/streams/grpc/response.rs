//! The object that a call returns. It looks like a plain one, and makes each field when that is read.

use std::cell::RefCell;

use base64::engine::{DecodePaddingMode, Engine, GeneralPurpose, GeneralPurposeConfig};
use http::{HeaderMap, HeaderValue};
use rquickjs::class::{
    ClassKind, JsCell, JsClass, PropertyDescriptor, PropertyName, Readable, Trace, Tracer,
};
use rquickjs::{Atom, Class, Constructor, Ctx, IntoJs, Object, Result, Value};
use testrig_http::grpc::Status;
use testrig_protobuf::{Method, standard};

use super::super::tracker::{number, read_code, set_code};
use super::call::{Answer, message_of};
use super::codes;
use crate::http::fields::{lossy, object};
use crate::memory::Charge;
use crate::quickjs::js_lifetime;
use crate::user::user;
use crate::values::throw;

const FIELDS: [&str; 5] = ["message", "error", "headers", "trailers", "status"];
/// Binary metadata may come with padding or without.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
/// The metadata that belongs to the protocol.
const HIDDEN: [&str; 3] = ["grpc-status", "grpc-message", "grpc-encoding"];

struct Response<'js> {
    answer: Answer<String>,
    /// The details of its status, as JSON.
    details: String,
    /// The properties that have been made or assigned.
    values: RefCell<Vec<(String, Value<'js>)>>,
    _charge: Charge,
}

js_lifetime!(Response<'js>);

pub(super) fn response<'js>(
    ctx: &Ctx<'js>,
    answer: std::result::Result<(Answer<String>, String), String>,
) -> Result<Value<'js>> {
    let (answer, details) = answer.map_err(|why| throw(ctx, why))?;
    let size =
        size_of::<Response>() + answer.message.as_ref().map_or(0, String::len) + details.len();
    let (values, _charge) = (RefCell::default(), user(ctx).supervisor.charge(size));
    Class::instance(
        ctx.clone(),
        Response {
            answer,
            details,
            values,
            _charge,
        },
    )?
    .into_js(ctx)
}

impl<'js> Response<'js> {
    fn own(&self, ctx: &Ctx<'js>, name: &Atom<'js>) -> Result<Option<Value<'js>>> {
        let (
            name,
            Answer {
                message,
                status,
                held,
                metadata,
            },
        ) = (name.to_string_lossy()?, &self.answer);
        if let Some((_, value)) = self.values.borrow().iter().rfind(|one| one.0 == name) {
            return Ok(Some(value.clone()));
        }
        let value = match &*name {
            "status" => {
                return codes::status(ctx, read_code(ctx, status.code, held.as_deref())).map(Some);
            }
            "message" => ctx.json_parse(message.as_deref().unwrap_or("null"))?,
            "error" if status.code == Status::OK => Value::new_null(ctx.clone()),
            "error" => {
                let error = Object::new(ctx.clone())?;
                set_code(&error, "code", (status.code, held), number)?;
                error.set("message", message_of(status))?;
                error.set("details", ctx.json_parse(&*self.details)?)?;
                error.into_value()
            }
            "headers" | "trailers" => {
                metadata_object(ctx, &metadata[usize::from(name == "trailers")])?.into_value()
            }
            _ => return Ok(None),
        };
        self.values.borrow_mut().push((name, value.clone()));
        Ok(Some(value))
    }
}

impl<'js> Trace<'js> for Response<'js> {
    fn trace<'a>(&self, tracer: Tracer<'a, 'js>) {
        (self.values.borrow().iter()).for_each(|one| one.1.trace(tracer));
    }
}

impl<'js> JsClass<'js> for Response<'js> {
    const NAME: &'static str = "Response";
    const KIND: ClassKind = ClassKind::Exotic;
    type Mutable = Readable;

    fn constructor(_: &Ctx<'js>) -> Result<Option<Constructor<'js>>> {
        Ok(None)
    }

    fn exotic_get_property(
        this: &JsCell<'js, Self>,
        ctx: &Ctx<'js>,
        name: Atom<'js>,
        _: Value<'js>,
    ) -> Result<Value<'js>> {
        let own = this.borrow().own(ctx, &name)?;
        own.map_or_else(|| Object::new(ctx.clone())?.get(name), Ok)
    }

    fn exotic_set_property(
        this: &JsCell<'js, Self>,
        _: &Ctx<'js>,
        name: Atom<'js>,
        _: Value<'js>,
        value: Value<'js>,
    ) -> Result<bool> {
        let (this, name) = (this.borrow(), name.to_string_lossy()?);
        let mut values = this.values.borrow_mut();
        let old = (values.iter().position(|one| one.0 == name)).map(|at| values.remove(at));
        values.push((name, value));
        // Freeing a value can start a collection, which looks at all the others.
        drop((values, old));
        Ok(true)
    }

    fn exotic_has_property(
        this: &JsCell<'js, Self>,
        ctx: &Ctx<'js>,
        name: Atom<'js>,
    ) -> Result<bool> {
        Ok(this.borrow().own(ctx, &name)?.is_some()
            || Object::new(ctx.clone())?.contains_key(name)?)
    }

    fn exotic_get_own_property(
        this: &JsCell<'js, Self>,
        ctx: &Ctx<'js>,
        name: Atom<'js>,
    ) -> Result<Option<PropertyDescriptor<'js>>> {
        let own = this.borrow().own(ctx, &name)?;
        Ok(own.map(|value| PropertyDescriptor::new_value(value, true, true, true)))
    }

    fn exotic_get_own_property_names(
        this: &JsCell<'js, Self>,
        ctx: &Ctx<'js>,
    ) -> Result<Vec<PropertyName<'js>>> {
        let added = Vec::from_iter(
            this.borrow()
                .values
                .borrow()
                .iter()
                .map(|one| one.0.clone()),
        );
        let added = added
            .iter()
            .map(String::as_str)
            .filter(|name| !FIELDS.contains(name));
        let listed = |name| {
            Atom::from_str(ctx.clone(), name).map(|atom| PropertyName {
                atom,
                is_enumerable: true,
            })
        };
        FIELDS.into_iter().chain(added).map(listed).collect()
    }
}

/// The details of a status as JSON.
pub(super) fn details_of(method: &Method, trailers: &HeaderMap) -> String {
    let bytes = trailers
        .get("grpc-status-details-bin")
        .and_then(|text| BASE64.decode(text).ok());
    serde_json::Value::from(standard::details(method, &bytes.unwrap_or_default())).to_string()
}

fn metadata_object<'js>(ctx: &Ctx<'js>, metadata: &HeaderMap) -> Result<Object<'js>> {
    let names = metadata
        .keys()
        .map(|name| name.as_str())
        .filter(|name| !HIDDEN.contains(name));
    object(
        ctx,
        names.map(|name| {
            let text = |value: &HeaderValue| {
                let decoded = name
                    .ends_with("-bin")
                    .then(|| BASE64.decode(value).ok())
                    .flatten();
                lossy(decoded.as_deref().unwrap_or(value.as_bytes())).into_owned()
            };
            (
                name,
                Vec::from_iter(metadata.get_all(name).iter().map(text)),
            )
        }),
    )
}
