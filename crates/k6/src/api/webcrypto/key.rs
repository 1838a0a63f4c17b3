//! The class `CryptoKey`.

use std::rc::Rc;

use rquickjs::{Class, Coerced, Ctx, IntoJs, Object, Result, Value};

use super::Fault;
use super::algorithm::{Algorithm, Parameters, Sha};
use super::ec::EcKey;
use super::rsa::RsaKey;
use crate::memory::Charge;
use crate::user::user;
use crate::values::native_class;

/// About the bytes of an RSA key with all that is computed ahead for it.
const PAIR_SIZE: usize = 8 << 10;

pub enum Material {
    Hmac(Vec<u8>, Sha),
    Aes(Vec<u8>),
    Ec(Box<dyn EcKey>),
    Rsa(Box<RsaKey>, Sha),
}

impl Material {
    /// The `type` of the key.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Hmac(..) | Self::Aes(_) => "secret",
            Self::Ec(key) if key.scalar().is_some() => "private",
            Self::Rsa(key, _) if key.is_private() => "private",
            _ => "public",
        }
    }
}

/// What a script has said about a key that it makes or imports.
#[derive(Clone)]
pub struct Purpose {
    pub algorithm: Algorithm,
    pub is_extractable: bool,
    pub usages: Vec<String>,
}

impl Purpose {
    pub fn new(algorithm: Algorithm, is_extractable: &Value, usages: &Value) -> Result<Self> {
        let (ctx, allowed) = (usages.ctx(), algorithm.usages());
        let usages = usages.get::<Vec<String>>().ok();
        let is_allowed = |usage: &String| allowed.contains(&&**usage);
        let usages = usages.filter(|usages| usages.iter().all(is_allowed));
        let refusal = || format!("the usages of a key for {algorithm} must be among {allowed:?}");
        Ok(Self {
            algorithm,
            is_extractable: is_extractable.get::<Coerced<bool>>()?.0,
            usages: usages.ok_or_else(|| Fault::Syntax.throw(ctx, refusal()))?,
        })
    }
}

pub struct Key {
    pub material: Material,
    pub purpose: Purpose,
    _charge: Charge,
}

struct CryptoKey(Rc<Key>);

native_class!(CryptoKey);

impl Key {
    pub fn of(value: &Value) -> Result<Rc<Self>> {
        let refusal = "the key must be a CryptoKey from importKey or generateKey";
        let key = Class::<CryptoKey>::from_value(value);
        let key = key.map_err(|_| Fault::InvalidAccess.throw(value.ctx(), refusal))?;
        Ok(key.borrow().0.clone())
    }

    /// The key, if it is meant for this algorithm and this usage.
    pub fn for_use(value: &Value, parameters: &Parameters, usage: &str) -> Result<Rc<Self>> {
        let (wanted, key) = (parameters.named::<Algorithm>()?, Self::of(value)?);
        let refusal = match &key.purpose {
            Purpose { algorithm, .. } if *algorithm != wanted => {
                format!("the key is for {algorithm}, and not for {wanted}")
            }
            Purpose { usages, .. } if usages.iter().all(|one| one != usage) => {
                format!("the key's usages do not have \"{usage}\"")
            }
            _ => return Ok(key),
        };
        Err(Fault::InvalidAccess.throw(value.ctx(), refusal))
    }
}

/// Each half of a pair keeps only the usage that it can have.
pub fn new_key<'js>(
    ctx: &Ctx<'js>,
    material: Material,
    mut purpose: Purpose,
) -> Result<Value<'js>> {
    let kind = material.kind();
    (purpose.usages)
        .retain(|usage| !matches!((kind, &**usage), ("public", "sign") | ("private", "verify")));
    if purpose.usages.is_empty() && kind != "public" {
        let refusal = format!("a {kind} key needs a usage that it can have");
        return Err(Fault::Syntax.throw(ctx, refusal));
    }
    let size = match &material {
        Material::Hmac(secret, _) | Material::Aes(secret) => size_of::<Key>() + secret.len(),
        _ => PAIR_SIZE,
    };
    let key = Rc::new(Key {
        material,
        purpose,
        _charge: user(ctx).supervisor.charge(size),
    });
    let object = Class::instance(ctx.clone(), CryptoKey(key.clone()))?;
    object.set("type", kind)?;
    object.set("extractable", key.purpose.is_extractable)?;
    object.set("algorithm", description(ctx, &key)?)?;
    object.set("usages", key.purpose.usages.clone())?;
    object.into_js(ctx)
}

fn description<'js>(ctx: &Ctx<'js>, key: &Key) -> Result<Object<'js>> {
    let named = |name: String| {
        let object = Object::new(ctx.clone())?;
        object.set("name", name).map(|()| object)
    };
    let algorithm = named(key.purpose.algorithm.to_string())?;
    if let Material::Hmac(_, hash) | Material::Rsa(_, hash) = &key.material {
        algorithm.set("hash", named(hash.to_string())?)?;
    }
    match &key.material {
        Material::Hmac(bytes, _) | Material::Aes(bytes) => algorithm.set("length", bytes.len() * 8),
        Material::Ec(key) => algorithm.set("namedCurve", key.curve()),
        Material::Rsa(key, _) => algorithm.set("modulusLength", key.bits()),
    }?;
    Ok(algorithm)
}
