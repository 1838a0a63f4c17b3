//! The module `k6/crypto`.

use std::cell::RefCell;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD, Engine};
use rquickjs::function::{Opt, This};
use rquickjs::{ArrayBuffer, Class, Coerced, Ctx, IntoJs, Object, Result, Value};

use super::hash::{HASHES, Hash, Hasher};
use crate::binary::text_or_bytes;
use crate::intrinsics::new_buffer;
use crate::memory::Charge;
use crate::user::user;
use crate::values::{given_text, native_class, set_function, throw};

type Argument<'js> = Opt<Value<'js>>;

/// About the bytes of the largest hasher.
const HASHER_SIZE: usize = 512;

pub fn module<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let module = Object::new(ctx.clone())?;
    for hash in &HASHES {
        let digest = move |ctx: Ctx<'js>, input, encoding| {
            encoded(&ctx, &hash.digest(&text_or_bytes(&ctx, input)?), encoding)
        };
        set_function(&module, hash.name, digest)?;
    }
    let hmac = |ctx: Ctx<'js>, name, key, input, encoding| {
        let (hash, key) = (hash_named(&ctx, name)?, text_or_bytes(&ctx, key)?);
        let digest = hash.hmac(&key, &text_or_bytes(&ctx, input)?);
        encoded(&ctx, &digest, encoding)
    };
    let create_hash = |ctx: Ctx<'js>, name| hasher(&ctx, (hash_named(&ctx, name)?.plain)());
    let create_hmac = |ctx: Ctx<'js>, name, key| {
        let keyed = hash_named(&ctx, name)?.keyed;
        hasher(&ctx, keyed(&text_or_bytes(&ctx, key)?))
    };
    let hex_encode = |ctx: Ctx<'js>, input| text_or_bytes(&ctx, input).map(hex::encode);
    set_function(&module, "createHash", create_hash)?;
    set_function(&module, "createHMAC", create_hmac)?;
    set_function(&module, "hexEncode", hex_encode)?;
    set_function(&module, "hmac", hmac)?;
    set_function(&module, "randomBytes", random_bytes)?;
    Ok(module)
}

fn hash_named(ctx: &Ctx, name: Argument) -> Result<&'static Hash> {
    let name = given_text(name)?;
    Hash::named(&name).ok_or_else(|| throw(ctx, format!("invalid algorithm: {name}")))
}

fn encoded<'js>(ctx: &Ctx<'js>, digest: &[u8], encoding: Argument<'js>) -> Result<Value<'js>> {
    let text = match &*given_text(encoding)? {
        "hex" => hex::encode(digest),
        "base64" => BASE64_STANDARD.encode(digest),
        "base64url" => BASE64_URL_SAFE.encode(digest),
        "base64rawurl" => BASE64_URL_SAFE_NO_PAD.encode(digest),
        "binary" => return new_buffer(ctx, digest)?.into_js(ctx),
        other => return Err(throw(ctx, format!("invalid output encoding: {other}"))),
    };
    text.into_js(ctx)
}

fn random_bytes<'js>(ctx: Ctx<'js>, size: Opt<Coerced<i64>>) -> Result<ArrayBuffer<'js>> {
    let size = size.0.and_then(|size| usize::try_from(size.0).ok());
    let size = size.filter(|&size| size > 0 && i32::try_from(size).is_ok());
    let size = size.ok_or_else(|| throw(&ctx, "invalid size"))?;
    let supervisor = &user(&ctx).supervisor;
    let _charge = supervisor.charge(size);
    supervisor.check(&ctx)?;
    let mut bytes = vec![0_u8; size];
    rand::fill(&mut bytes[..]);
    new_buffer(&ctx, bytes)
}

/// What `createHash` and `createHMAC` give.
struct RunningHash {
    hasher: RefCell<Box<dyn Hasher>>,
    _charge: Charge,
}

native_class!(RunningHash, set_methods);

fn hasher<'js>(ctx: &Ctx<'js>, hasher: Box<dyn Hasher>) -> Result<Class<'js, RunningHash>> {
    let running = RunningHash {
        hasher: hasher.into(),
        _charge: user(ctx).supervisor.charge(HASHER_SIZE),
    };
    Class::instance(ctx.clone(), running)
}

fn set_methods<'js>(prototype: &Object<'js>) -> Result<()> {
    let update = |ctx: Ctx<'js>, this: This<Class<'js, RunningHash>>, input| {
        text_or_bytes(&ctx, input).map(|bytes| this.borrow().hasher.borrow_mut().update(&bytes))
    };
    let digest = |ctx: Ctx<'js>, this: This<Class<'js, RunningHash>>, encoding| {
        let digest = this.borrow().hasher.borrow().digest();
        encoded(&ctx, &digest, encoding)
    };
    set_function(prototype, "digest", digest)?;
    set_function(prototype, "update", update)
}

#[cfg(test)]
mod tests {
    use crate::testing::{assert_prints_as_k6, run};

    #[test]
    fn hashes_are_those_of_k6() {
        assert_prints_as_k6("crypto");
    }

    #[test]
    fn an_unknown_hash_and_an_absurd_size_are_refused() {
        for (call, expected) in [
            ("createHash('sha3')", "invalid algorithm: sha3"),
            ("randomBytes(1e15)", "invalid size"),
        ] {
            let ran = run(&format!(
                "import crypto from 'k6/crypto'; export default () => crypto.{call}"
            ));
            assert!(ran.exceptions[0].message.contains(expected), "{call}");
        }
    }
}
