//! The class `Blob` of `k6/websockets`.

use bytes::Bytes;
use rquickjs::function::{Opt, This};
use rquickjs::{Class, Coerced, Ctx, IntoJs, Object, Promise, Result, TypedArray, Value};

use crate::binary::bytes_of;
use crate::http::arguments::property;
use crate::http::fields::lossy;
use crate::intrinsics::new_buffer;
use crate::memory::Charge;
use crate::user::user;
use crate::values::{given, given_text, native_class, set_function, text, throw};

pub(super) struct Blob {
    data: Bytes,
    _charge: Charge,
}

native_class!(Blob, set_methods);

impl Blob {
    pub fn make<'js>(ctx: &Ctx<'js>, data: Bytes, kind: &str) -> Result<Value<'js>> {
        let (size, _charge) = (data.len(), user(ctx).supervisor.charge(data.len()));
        let blob = Class::instance(ctx.clone(), Self { data, _charge })?;
        blob.set("size", size)?;
        blob.set("type", kind)?;
        Ok(blob.into_value())
    }
}

/// The bytes of a string, a blob, a buffer or a view of one.
pub(super) fn content_of(value: &Value) -> Result<Option<Bytes>> {
    let Some(object) = value.as_object() else {
        return value
            .is_string()
            .then(|| text(value).map(Bytes::from))
            .transpose();
    };
    if let Some(blob) = Class::<Blob>::from_object(object) {
        return Ok(Some(blob.borrow().data.clone()));
    }
    if let Some(bytes) = bytes_of(value) {
        return Ok(Some(bytes.into()));
    }
    // This is the shape of a DataView.
    let Some(all) = property(object, "buffer")?.as_ref().and_then(bytes_of) else {
        return Ok(None);
    };
    let (start, length): (usize, usize) = (object.get("byteOffset")?, object.get("byteLength")?);
    Ok(all
        .get(start..)
        .and_then(|rest| rest.get(..length))
        .map(Bytes::copy_from_slice))
}

pub(super) fn construct<'js>(
    ctx: Ctx<'js>,
    parts: Opt<Value<'js>>,
    options: Opt<Value<'js>>,
) -> Result<Value<'js>> {
    let (mut data, supervisor) = (Vec::new(), user(&ctx).supervisor.clone());
    let parts = given(parts)
        .map(|parts| parts.get::<Vec<Value>>())
        .transpose()?;
    for part in parts.unwrap_or_default() {
        let unfit = || {
            throw(
                &ctx,
                format!(
                    "failed to process [blobParts]: unsupported type: {}",
                    part.type_name()
                ),
            )
        };
        data.extend_from_slice(&content_of(&part)?.ok_or_else(unfit)?);
        drop(supervisor.charge(data.len()));
        supervisor.check(&ctx)?;
    }
    let options = given(options).and_then(Value::into_object);
    let kind = options
        .map(|options| property(&options, "type"))
        .transpose()?;
    Blob::make(&ctx, data.into(), &given_text(Opt(kind.flatten()))?)
}

type Own<'js> = This<Class<'js, Blob>>;

fn set_methods<'js>(prototype: &Object<'js>) -> Result<()> {
    type Read = for<'js> fn(&Ctx<'js>, &[u8]) -> Result<Value<'js>>;
    const READERS: [(&str, Read); 3] = [
        ("arrayBuffer", |ctx, data| {
            new_buffer(ctx, data)?.into_js(ctx)
        }),
        ("bytes", |ctx, data| {
            TypedArray::<u8>::from_arraybuffer(new_buffer(ctx, data)?)?.into_js(ctx)
        }),
        ("text", |ctx, data| (*lossy(data)).into_js(ctx)),
    ];
    for (name, read) in READERS {
        set_function(
            prototype,
            name,
            move |ctx: Ctx<'js>, blob: Own<'js>| -> Result<Promise<'js>> {
                let (promise, resolve, _) = ctx.promise()?;
                resolve.call::<_, ()>((read(&ctx, &blob.borrow().data)?,))?;
                Ok(promise)
            },
        )?;
    }
    set_function(prototype, "slice", slice)?;
    set_function(prototype, "stream", |ctx: Ctx<'js>| {
        Err::<(), _>(throw(
            &ctx,
            "Blob.stream() is not supported; use arrayBuffer(), bytes() or text()",
        ))
    })
}

fn slice<'js>(
    ctx: Ctx<'js>,
    blob: Own<'js>,
    start: Opt<Value<'js>>,
    end: Opt<Value<'js>>,
    kind: Opt<Value<'js>>,
) -> Result<Value<'js>> {
    let data = blob.borrow().data.clone();
    let length = data.len() as i64;
    let place = |at: Opt<Value<'js>>, usual: i64| {
        let at = given(at)
            .map_or(Ok(Coerced(usual)), |at| at.get::<Coerced<i64>>())?
            .0;
        Result::Ok((if at < 0 { at + length } else { at }).clamp(0, length) as usize)
    };
    let (start, end) = (place(start, 0)?, place(end, length)?);
    Blob::make(
        &ctx,
        Bytes::copy_from_slice(&data[start..end.max(start)]),
        &given_text(kind)?,
    )
}
