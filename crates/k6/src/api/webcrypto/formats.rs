//! Reads and writes keys as `raw`, `jwk`, `pkcs8` and `spki`.

use std::collections::HashMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rquickjs::{Ctx, IntoJs, Object, Result, Value};

use super::algorithm::{Algorithm, Parameters, bytes};
use super::ec::{CURVES, ReadKey, Source};
use super::key::{Key, Material};
use super::rsa::RsaKey;
use super::{Fault, aes};
use crate::intrinsics::new_buffer;
use crate::values::text;

fn check_format(ctx: &Ctx, algorithm: Algorithm, format: &str) -> Result<()> {
    let formats: &[_] = match algorithm {
        Algorithm::Ecdsa => &["raw", "jwk", "pkcs8", "spki"],
        _ if algorithm.is_rsa() => &["jwk", "pkcs8", "spki"],
        _ => &["raw", "jwk"],
    };
    let refusal = || format!("the format of a key for {algorithm} must be one of {formats:?}");
    (formats.contains(&format).then_some(()))
        .ok_or_else(|| Fault::NotSupported.throw(ctx, refusal()))
}

pub fn curve(parameters: &Parameters) -> Result<ReadKey> {
    let name = parameters.required("namedCurve", Parameters::text)?;
    let found = CURVES.into_iter().find(|curve| curve.0 == name);
    let refusal = || format!("the curve {name} is not P-256, P-384 or P-521");
    (found.map(|curve| curve.1))
        .ok_or_else(|| Fault::NotSupported.throw(&parameters.ctx, refusal()))
}

/// The members of a JSON Web Key that are texts.
#[derive(Default)]
struct Jwk(HashMap<String, String>);

impl Jwk {
    /// A key of another `kind` has no members.
    fn read(value: &Value, kind: &str) -> Result<Self> {
        let mut members = HashMap::new();
        for member in value.as_object().into_iter().flat_map(Object::props) {
            let (name, value): (String, Value) = member?;
            if value.is_string() {
                members.insert(name, text(&value)?);
            }
        }
        let fits = members.get("kty").is_some_and(|own| own == kind);
        Ok(if fits { Self(members) } else { Self::default() })
    }

    fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        let text = self.0.get(name)?.trim_end_matches('=');
        Some(BASE64_URL_SAFE_NO_PAD.decode(text).unwrap_or_default())
    }
}

fn jwk_kind(algorithm: Algorithm) -> &'static str {
    match algorithm {
        Algorithm::Ecdsa => "EC",
        _ if algorithm.is_rsa() => "RSA",
        _ => "oct",
    }
}

pub fn import(format: &str, data: &Value, parameters: &Parameters) -> Result<Material> {
    let algorithm = parameters.named()?;
    check_format(&parameters.ctx, algorithm, format)?;
    let (jwk, data) = match format {
        "jwk" => (Jwk::read(data, jwk_kind(algorithm))?, Vec::new()),
        _ => (Jwk::default(), bytes(data, "keyData")?),
    };
    let secret = || Some(jwk.bytes("k").unwrap_or_else(|| data.clone()));
    let material = match algorithm {
        Algorithm::Hmac => {
            let hash = parameters.hash()?;
            (secret().filter(|key| !key.is_empty())).map(|key| Material::Hmac(key, hash))
        }
        Algorithm::AesCbc | Algorithm::AesCtr | Algorithm::AesGcm => secret()
            .filter(|key| aes::KEY_BITS.contains(&(key.len() * 8)))
            .map(Material::Aes),
        Algorithm::Ecdsa => {
            let read = curve(parameters)?;
            let key = match (format, jwk.bytes("d"), jwk.bytes("x").zip(jwk.bytes("y"))) {
                ("raw", ..) => read(Source::Point(&data)),
                ("pkcs8", ..) => read(Source::Pkcs8(&data)),
                ("spki", ..) => read(Source::Spki(&data)),
                (_, scalar, Some((x, y))) => {
                    let point = [vec![UNCOMPRESSED], x, y].concat();
                    let key = read(
                        scalar
                            .as_deref()
                            .map_or(Source::Point(&point), Source::Scalar),
                    );
                    key.filter(|key| key.point() == point)
                }
                _ => None,
            };
            key.map(Material::Ec)
        }
        Algorithm::RsaPkcs1 | Algorithm::RsaPss => {
            let hash = parameters.hash()?;
            let key = match format {
                "pkcs8" => RsaKey::from_pkcs8(&data),
                "spki" => RsaKey::from_spki(&data),
                _ => RsaKey::from_numbers(|name| jwk.bytes(name)),
            };
            key.map(|key| Material::Rsa(key.into(), hash))
        }
    };
    material.ok_or_else(|| {
        let advice = match format {
            "pkcs8" | "spki" => "of a PEM file, pass the decoded base64 between its two marks",
            _ => "check its type and its length",
        };
        let refusal =
            format!("the data is no key for {algorithm} in the format {format}; {advice}");
        Fault::Data.throw(&parameters.ctx, refusal)
    })
}

/// The first byte of a point that has both of its coordinates.
const UNCOMPRESSED: u8 = 4;

pub fn export<'js>(ctx: &Ctx<'js>, format: &str, key: &Key) -> Result<Value<'js>> {
    check_format(ctx, key.purpose.algorithm, format)?;
    if !key.purpose.is_extractable {
        return Err(Fault::InvalidAccess.throw(ctx, "the key is not extractable"));
    }
    let kind = key.material.kind();
    let bytes = match (&key.material, (format, kind)) {
        (_, ("jwk", _)) => return as_jwk(ctx, key).map(Object::into_value),
        (Material::Hmac(secret, _) | Material::Aes(secret), _) => Some(secret.clone()),
        (Material::Ec(key), ("raw", "public")) => Some(key.point()),
        (Material::Ec(key), ("pkcs8", "private") | ("spki", "public")) => key.der(),
        (Material::Rsa(key, _), ("pkcs8", "private") | ("spki", "public")) => key.der(),
        _ => None,
    };
    let refusal = || format!("a {kind} key cannot be exported as {format}");
    let bytes = bytes.ok_or_else(|| Fault::InvalidAccess.throw(ctx, refusal()))?;
    new_buffer(ctx, bytes)?.into_js(ctx)
}

/// As in k6, only a secret key says what it is for.
fn as_jwk<'js>(ctx: &Ctx<'js>, key: &Key) -> Result<Object<'js>> {
    let (jwk, algorithm) = (Object::new(ctx.clone())?, key.purpose.algorithm);
    jwk.set("kty", jwk_kind(algorithm))?;
    let describe = |secret: &[u8], name: String| {
        jwk.set("ext", key.purpose.is_extractable)?;
        jwk.set("key_ops", key.purpose.usages.clone())?;
        jwk.set("alg", name).map(|()| vec![("k", secret.to_vec())])
    };
    let numbers = match &key.material {
        Material::Hmac(secret, hash) => describe(secret, hash.to_string().replace("SHA-", "HS"))?,
        Material::Aes(secret) => {
            let start = format!("A{}", secret.len() * 8);
            describe(secret, algorithm.to_string().replace("AES-", &start))?
        }
        Material::Ec(key) => {
            jwk.set("crv", key.curve())?;
            let point = key.point();
            let (x, y) = point[1..].split_at(point.len() / 2);
            let public = [("x", x.to_vec()), ("y", y.to_vec())].into_iter();
            Vec::from_iter(public.chain(key.scalar().map(|scalar| ("d", scalar))))
        }
        Material::Rsa(key, _) => key.numbers(),
    };
    for (name, bytes) in numbers {
        jwk.set(name, BASE64_URL_SAFE_NO_PAD.encode(bytes))?;
    }
    Ok(jwk)
}
