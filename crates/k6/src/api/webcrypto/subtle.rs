//! The methods of `crypto.subtle`.

use rquickjs::function::Rest;
use rquickjs::{Ctx, IntoJs, Object, Result, Value};

use super::aes::{self, Direction};
use super::algorithm::{Algorithm, Parameters, Sha, bytes};
use super::ec::Source;
use super::key::{Key, Material, Purpose, new_key};
use super::rsa::{self, Padding, RsaKey};
use super::{Fault, formats};
use crate::event_loop::promise;
use crate::intrinsics::new_buffer;
use crate::user::user;
use crate::values::{caught, set_function, text};

const LONGEST_HMAC_KEY: usize = 1 << 16;

/// The arguments of a call. Missing ones are `undefined`.
type Arguments<'js> = [Value<'js>; 5];
type Method = for<'js> fn(&Ctx<'js>, Arguments<'js>) -> Result<Value<'js>>;

const METHODS: [(&str, Method); 12] = [
    ("decrypt", |ctx, all| cipher(ctx, all, Direction::Decrypt)),
    ("deriveBits", |ctx, _| refuse(ctx, "deriveBits")),
    ("deriveKey", |ctx, _| refuse(ctx, "deriveKey")),
    ("digest", digest),
    ("encrypt", |ctx, all| cipher(ctx, all, Direction::Encrypt)),
    ("exportKey", export_key),
    ("generateKey", generate_key),
    ("importKey", import_key),
    ("sign", sign),
    ("unwrapKey", |ctx, _| refuse(ctx, "unwrapKey")),
    ("verify", verify),
    ("wrapKey", |ctx, _| refuse(ctx, "wrapKey")),
];

pub fn object<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let subtle = Object::new(ctx.clone())?;
    for (name, method) in METHODS {
        let call = move |ctx: Ctx<'js>, Rest(given): Rest<Value<'js>>| {
            let mut given = given.into_iter();
            let next = |()| (given.next()).unwrap_or_else(|| Value::new_undefined(ctx.clone()));
            let outcome = method(&ctx, [(); 5].map(next)).map_err(|error| caught(&ctx, error));
            let supervisor = &user(&ctx).supervisor;
            supervisor.pace();
            supervisor.check(&ctx)?;
            let (promise, resolve, reject) = ctx.promise()?;
            let settled = match outcome {
                Ok(value) => resolve.call((value,)),
                Err(error) => reject.call((error,)),
            };
            settled.map(|()| promise)
        };
        set_function(&subtle, name, call)?;
    }
    Ok(subtle)
}

fn refuse<'js>(ctx: &Ctx<'js>, method: &str) -> Result<Value<'js>> {
    let refusal =
        format!("testrig does not support {method}; make the key beforehand, and use importKey");
    Err(Fault::NotSupported.throw(ctx, refusal))
}

fn buffer<'js>(ctx: &Ctx<'js>, bytes: Vec<u8>) -> Result<Value<'js>> {
    new_buffer(ctx, bytes)?.into_js(ctx)
}

fn digest<'js>(ctx: &Ctx<'js>, [algorithm, data, ..]: Arguments<'js>) -> Result<Value<'js>> {
    let hash = Parameters::new(&algorithm)?.named::<Sha>()?.hash();
    buffer(ctx, hash.digest(&bytes(&data, "data")?))
}

fn cipher<'js>(ctx: &Ctx<'js>, arguments: Arguments<'js>, way: Direction) -> Result<Value<'js>> {
    let [algorithm, key, data, ..] = arguments;
    let usage = match way {
        Direction::Encrypt => "encrypt",
        Direction::Decrypt => "decrypt",
    };
    let parameters = Parameters::new(&algorithm)?;
    let Material::Aes(secret) = &Key::for_use(&key, &parameters, usage)?.material else {
        return Err(Fault::InvalidAccess.throw(ctx, format!("only AES can {usage}")));
    };
    buffer(
        ctx,
        aes::apply(&parameters, way, secret, bytes(&data, "data")?)?,
    )
}

fn padding(parameters: &Parameters) -> Result<Padding> {
    Ok(match parameters.named()? {
        Algorithm::RsaPss => Padding::Pss {
            salt_length: parameters.required("saltLength", Parameters::number)?,
        },
        _ => Padding::Pkcs1,
    })
}

fn sign<'js>(ctx: &Ctx<'js>, [algorithm, key, data, ..]: Arguments<'js>) -> Result<Value<'js>> {
    let (parameters, data) = (Parameters::new(&algorithm)?, bytes(&data, "data")?);
    let signature = match &Key::for_use(&key, &parameters, "sign")?.material {
        Material::Hmac(secret, hash) => Some(hash.hash().hmac(secret, &data)),
        Material::Ec(key) => key.sign(&parameters.hash()?.hash().digest(&data)),
        Material::Rsa(key, hash) => key.sign(padding(&parameters)?, *hash, &data),
        Material::Aes(_) => None,
    };
    let refusal = "the key is too short for this hash and this salt";
    buffer(
        ctx,
        signature.ok_or_else(|| Fault::Operation.throw(ctx, refusal))?,
    )
}

fn verify<'js>(ctx: &Ctx<'js>, arguments: Arguments<'js>) -> Result<Value<'js>> {
    let [algorithm, key, signature, data, _] = arguments;
    let (parameters, data) = (Parameters::new(&algorithm)?, bytes(&data, "data")?);
    let signature = bytes(&signature, "signature")?;
    let is_valid = match &Key::for_use(&key, &parameters, "verify")?.material {
        Material::Hmac(secret, hash) => hash.hash().hmac(secret, &data) == signature,
        Material::Ec(key) => key.verify(&parameters.hash()?.hash().digest(&data), &signature),
        Material::Rsa(key, hash) => key.verify(padding(&parameters)?, *hash, &data, &signature),
        Material::Aes(_) => false,
    };
    is_valid.into_js(ctx)
}

fn import_key<'js>(ctx: &Ctx<'js>, arguments: Arguments<'js>) -> Result<Value<'js>> {
    let [format, data, algorithm, is_extractable, usages] = arguments;
    let parameters = Parameters::new(&algorithm)?;
    let purpose = Purpose::new(parameters.named()?, &is_extractable, &usages)?;
    let material = formats::import(&text(&format)?, &data, &parameters)?;
    new_key(ctx, material, purpose)
}

fn export_key<'js>(ctx: &Ctx<'js>, [format, key, ..]: Arguments<'js>) -> Result<Value<'js>> {
    formats::export(ctx, &text(&format)?, &*Key::of(&key)?)
}

fn generate_key<'js>(ctx: &Ctx<'js>, arguments: Arguments<'js>) -> Result<Value<'js>> {
    let [algorithm, is_extractable, usages, ..] = arguments;
    let parameters = Parameters::new(&algorithm)?;
    let purpose = Purpose::new(parameters.named()?, &is_extractable, &usages)?;
    let random = |bits: usize| Vec::from_iter(rand::random_iter::<u8>().take(bits.div_ceil(8)));
    let material = match purpose.algorithm {
        Algorithm::Hmac => {
            let hash = parameters.hash()?;
            let bits = parameters.number("length")?.unwrap_or(hash.block_bits());
            if !(1..=LONGEST_HMAC_KEY).contains(&bits) {
                let refusal = format!("`length` must be from 1 to {LONGEST_HMAC_KEY}");
                return Err(Fault::Operation.throw(ctx, refusal));
            }
            Material::Hmac(random(bits), hash)
        }
        Algorithm::AesCbc | Algorithm::AesCtr | Algorithm::AesGcm => {
            let bits = parameters.required("length", Parameters::number)?;
            if !aes::KEY_BITS.contains(&bits) {
                return Err(Fault::Operation.throw(ctx, "`length` must be 128, 192 or 256"));
            }
            Material::Aes(random(bits))
        }
        Algorithm::Ecdsa => {
            let read = formats::curve(&parameters)?;
            let halves = read(Source::Random).and_then(|private| {
                Some([read(Source::Point(&private.point()))?, private].map(Material::Ec))
            });
            return new_pair(ctx, halves, purpose);
        }
        Algorithm::RsaPkcs1 | Algorithm::RsaPss => return generate_rsa(&parameters, purpose),
    };
    new_key(ctx, material, purpose)
}

/// Finding primes would stall the other users of this thread, so another thread does it.
fn generate_rsa<'js>(parameters: &Parameters<'js>, purpose: Purpose) -> Result<Value<'js>> {
    let (ctx, hash) = (&parameters.ctx, parameters.hash()?);
    let bits = parameters.required("modulusLength", Parameters::number)?;
    let exponent = parameters.required("publicExponent", Parameters::bytes)?;
    if !rsa::SIZES.contains(&bits) {
        let (least, most) = rsa::SIZES.into_inner();
        let refusal = format!("`modulusLength` must be from {least} to {most}");
        return Err(Fault::Operation.throw(ctx, refusal));
    }
    let generate = move || RsaKey::generate(bits, &exponent);
    let key = async { tokio::task::spawn_blocking(generate).await.ok().flatten() };
    let pair = promise(ctx, key, move |ctx, key| {
        let halves = key.map(|private| [private.public_half(), private]);
        let halves = halves.map(|both| both.map(|key| Material::Rsa(key.into(), hash)));
        new_pair(ctx, halves, purpose)
    });
    pair?.into_js(ctx)
}

/// `halves` are the public key and the private one.
fn new_pair<'js>(
    ctx: &Ctx<'js>,
    halves: Option<[Material; 2]>,
    purpose: Purpose,
) -> Result<Value<'js>> {
    let refusal = "no key can be made with these parameters";
    let [public, private] = halves.ok_or_else(|| Fault::Operation.throw(ctx, refusal))?;
    let pair = Object::new(ctx.clone())?;
    pair.set("privateKey", new_key(ctx, private, purpose.clone())?)?;
    let for_public = Purpose {
        is_extractable: true,
        ..purpose
    };
    pair.set("publicKey", new_key(ctx, public, for_public)?)?;
    Ok(pair.into_value())
}
