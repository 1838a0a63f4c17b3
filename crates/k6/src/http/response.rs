//! The object that a request returns. It looks like a plain one, and makes each field when that is read.

use std::cell::RefCell;
use std::rc::Rc;

use rquickjs::class::{
    ClassKind, JsCell, JsClass, PropertyDescriptor, PropertyName, Readable, Trace, Tracer,
};
use rquickjs::function::Params;
use rquickjs::{Atom, Class, Constructor, Ctx, Exception, Function, Object, Result, Value};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::request::Outcome;
use super::session::Session;
use super::{fields, json, page};
use crate::memory::Charge;
use crate::quickjs::js_lifetime;
use crate::user::{User, user};
use crate::values::throw;

/// The properties of a response, in k6's order.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Field {
    RemoteIp,
    RemotePort,
    Url,
    Status,
    StatusText,
    Proto,
    Headers,
    Cookies,
    Body,
    Timings,
    TlsVersion,
    TlsCipherSuite,
    Ocsp,
    Error,
    ErrorCode,
    Request,
    #[strum(serialize = "clickLink")]
    ClickLink,
    Html,
    Json,
    #[strum(serialize = "submitForm")]
    SubmitForm,
}

impl Field {
    fn named(name: &Atom) -> Result<Option<Self>> {
        let Some(name) = name.to_value()?.into_string() else {
            return Ok(None);
        };
        let name = name.to_cstring()?;
        Ok(str::from_utf8(name.as_bytes())
            .ok()
            .and_then(|name| name.parse().ok()))
    }

    fn is_method(self) -> bool {
        self >= Self::ClickLink
    }
}

pub(super) struct Response<'js> {
    pub outcome: Rc<Outcome>,
    /// The fields that have been made or assigned. What `json()` has parsed is under [`Field::Json`].
    values: RefCell<Vec<(Field, Value<'js>)>>,
    is_body_assigned: std::cell::Cell<bool>,
    _charge: Charge,
}

/// A method that stays bound to its response, as k6's do.
struct Method<'js> {
    response: Class<'js, Response<'js>>,
    field: Field,
}

js_lifetime!(Response<'js>);
js_lifetime!(Method<'js>);

impl<'js> Response<'js> {
    /// The response, unless the request has failed and the script wants that thrown.
    pub fn or_throw(ctx: &Ctx<'js>, user: &User, outcome: Rc<Outcome>) -> Result<Value<'js>> {
        if let Some(error) = &outcome.last.error {
            match (&outcome.request, outcome.address()) {
                (Some(request), Some(address)) if request.throws => {
                    let method = super::headers::canonical(request.method.to_string());
                    return Err(throw(
                        ctx,
                        format!("{method} {:?}: {}", address.clean(), error.message),
                    ));
                }
                (None, _) if user.script.network.settings.throws => {
                    return Err(throw(ctx, &error.message));
                }
                _ => {}
            }
        }
        let sent = outcome.request.as_ref().map_or(0, |request| request.size());
        let size = size_of::<Outcome>() + 2 * sent + outcome.last.incoming.body().len();
        let response = Self {
            outcome,
            values: RefCell::default(),
            is_body_assigned: false.into(),
            _charge: user.supervisor.charge(size),
        };
        Ok(Class::instance(ctx.clone(), response)?.into_value())
    }

    pub fn outcome_of(value: &Value<'js>) -> Option<Rc<Outcome>> {
        let response = value.as_object().and_then(Class::<Self>::from_object)?;
        Some(response.borrow().outcome.clone())
    }

    pub fn kept(&self, field: Field) -> Option<Value<'js>> {
        let values = self.values.borrow();
        values
            .iter()
            .find(|one| one.0 == field)
            .map(|one| one.1.clone())
    }

    pub fn keep(&self, field: Field, value: Value<'js>) {
        let mut values = self.values.borrow_mut();
        let old = values
            .iter()
            .position(|one| one.0 == field)
            .map(|at| values.swap_remove(at));
        values.push((field, value));
        // Freeing a value can start a collection, which looks at all the others.
        drop(values);
        drop(old);
    }

    /// The body that the script has put in place of the server's.
    pub fn assigned_body(&self) -> Option<Value<'js>> {
        self.kept(Field::Body)
            .filter(|_| self.is_body_assigned.get())
    }

    fn data(&self, ctx: &Ctx<'js>, field: Field) -> Result<Value<'js>> {
        if let Some(value) = self.kept(field) {
            return Ok(value);
        }
        if field == Field::Status {
            let user = user(ctx);
            let status = Session::of(&user)
                .held_back
                .read_status(&user, &self.outcome);
            return Ok(Value::new_int(ctx.clone(), status.into()));
        }
        let value = fields::make(ctx, &self.outcome, field)?;
        self.keep(field, value.clone());
        Ok(value)
    }
}

impl<'js> Trace<'js> for Response<'js> {
    fn trace<'a>(&self, tracer: Tracer<'a, 'js>) {
        self.values
            .borrow()
            .iter()
            .for_each(|(_, value)| value.trace(tracer));
    }
}

impl<'js> JsClass<'js> for Response<'js> {
    const NAME: &'static str = "Response";
    const KIND: ClassKind = ClassKind::Exotic;
    type Mutable = Readable;

    fn prototype(ctx: &Ctx<'js>) -> Result<Option<Object<'js>>> {
        Ok(Object::new(ctx.clone())?.get_prototype())
    }

    fn constructor(_: &Ctx<'js>) -> Result<Option<Constructor<'js>>> {
        Ok(None)
    }

    fn exotic_get_property(
        this: &JsCell<'js, Self>,
        ctx: &Ctx<'js>,
        name: Atom<'js>,
        receiver: Value<'js>,
    ) -> Result<Value<'js>> {
        match Field::named(&name)? {
            Some(field) if field.is_method() => {
                // A proxy or an heir is the receiver of its own reads.
                let response = Class::from_value(&receiver).or_else(|_| this.borrow().twin(ctx))?;
                Ok(Class::instance(ctx.clone(), Method { response, field })?.into_value())
            }
            Some(field) => this.borrow().data(ctx, field),
            None => match Class::<Self>::prototype(ctx)? {
                Some(prototype) => prototype.get(name),
                None => Ok(Value::new_undefined(ctx.clone())),
            },
        }
    }

    fn exotic_set_property(
        this: &JsCell<'js, Self>,
        ctx: &Ctx<'js>,
        name: Atom<'js>,
        _: Value<'js>,
        value: Value<'js>,
    ) -> Result<bool> {
        let Some(field) = Field::named(&name)?.filter(|field| !field.is_method()) else {
            let message = format!(
                "Cannot assign to property {} of a host object",
                name.to_string_lossy()?
            );
            return Err(Exception::throw_type(ctx, &message));
        };
        let this = this.borrow();
        this.is_body_assigned
            .update(|is| is || field == Field::Body);
        this.keep(field, value);
        Ok(true)
    }

    fn exotic_delete_property(
        _: &JsCell<'js, Self>,
        _: &Ctx<'js>,
        name: Atom<'js>,
    ) -> Result<bool> {
        Ok(Field::named(&name)?.is_none())
    }

    fn exotic_has_property(_: &JsCell<'js, Self>, ctx: &Ctx<'js>, name: Atom<'js>) -> Result<bool> {
        match (Field::named(&name)?, Class::<Self>::prototype(ctx)?) {
            (None, Some(prototype)) => prototype.contains_key(name),
            (field, _) => Ok(field.is_some()),
        }
    }

    fn exotic_get_own_property(
        this: &JsCell<'js, Self>,
        ctx: &Ctx<'js>,
        name: Atom<'js>,
    ) -> Result<Option<PropertyDescriptor<'js>>> {
        let Some(field) = Field::named(&name)? else {
            return Ok(None);
        };
        let value = Self::exotic_get_property(this, ctx, name, Value::new_undefined(ctx.clone()))?;
        Ok(Some(PropertyDescriptor::new_value(
            value,
            true,
            true,
            !field.is_method(),
        )))
    }

    fn exotic_get_own_property_names(
        _: &JsCell<'js, Self>,
        ctx: &Ctx<'js>,
    ) -> Result<Vec<PropertyName<'js>>> {
        let name = |field: &Field| {
            let atom = Atom::from_str(ctx.clone(), field.into())?;
            Ok(PropertyName {
                atom,
                is_enumerable: true,
            })
        };
        Field::VARIANTS.iter().map(name).collect()
    }
}

impl<'js> Response<'js> {
    /// Another object with the same fields, for a method that was not read from the response itself.
    fn twin(&self, ctx: &Ctx<'js>) -> Result<Class<'js, Self>> {
        let values = self.values.borrow().clone();
        let twin = Self {
            outcome: self.outcome.clone(),
            values: values.into(),
            is_body_assigned: self.is_body_assigned.clone(),
            _charge: user(ctx)
                .supervisor
                .charge(self.outcome.last.incoming.body().len()),
        };
        Class::instance(ctx.clone(), twin)
    }
}

impl<'js> Trace<'js> for Method<'js> {
    fn trace<'a>(&self, tracer: Tracer<'a, 'js>) {
        self.response.trace(tracer);
    }
}

impl<'js> JsClass<'js> for Method<'js> {
    const NAME: &'static str = "Function";
    const KIND: ClassKind = ClassKind::Callable;
    type Mutable = Readable;

    fn prototype(ctx: &Ctx<'js>) -> Result<Option<Object<'js>>> {
        Ok(Some(Function::prototype(ctx.clone())))
    }

    fn constructor(_: &Ctx<'js>) -> Result<Option<Constructor<'js>>> {
        Ok(None)
    }

    fn call<'a>(this: &JsCell<'js, Self>, params: Params<'a, 'js>) -> Result<Value<'js>> {
        let (method, ctx, argument) = (this.borrow(), params.ctx(), params.arg(0));
        let response = method.response.borrow();
        match method.field {
            Field::Json => json::parse(ctx, &response, argument),
            Field::Html => page::html(ctx, &response, argument),
            Field::ClickLink => page::click_link(ctx, &response, argument),
            _ => page::submit_form(ctx, &response, argument),
        }
    }
}
