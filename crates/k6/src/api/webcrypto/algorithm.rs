//! The argument that names an algorithm, and has its parameters.

use rquickjs::{Coerced, Ctx, Object, Result, Value};
use strum::{Display, EnumString, VariantNames};

use super::Fault;
use crate::api::hash::Hash;
use crate::binary::bytes_of;
use crate::values::text;

#[derive(Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum Algorithm {
    #[strum(to_string = "HMAC")]
    Hmac,
    #[strum(to_string = "AES-CBC")]
    AesCbc,
    #[strum(to_string = "AES-CTR")]
    AesCtr,
    #[strum(to_string = "AES-GCM")]
    AesGcm,
    #[strum(to_string = "ECDSA")]
    Ecdsa,
    #[strum(to_string = "RSASSA-PKCS1-v1_5")]
    RsaPkcs1,
    #[strum(to_string = "RSA-PSS")]
    RsaPss,
}

impl Algorithm {
    pub fn is_aes(self) -> bool {
        matches!(self, Self::AesCbc | Self::AesCtr | Self::AesGcm)
    }

    pub fn is_rsa(self) -> bool {
        matches!(self, Self::RsaPkcs1 | Self::RsaPss)
    }

    pub fn usages(self) -> &'static [&'static str] {
        match self.is_aes() {
            true => &["encrypt", "decrypt", "wrapKey", "unwrapKey"],
            false => &["sign", "verify"],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum Sha {
    #[strum(to_string = "SHA-1")]
    Sha1,
    #[strum(to_string = "SHA-256")]
    Sha256,
    #[strum(to_string = "SHA-384")]
    Sha384,
    #[strum(to_string = "SHA-512")]
    Sha512,
}

impl Sha {
    pub fn hash(self) -> &'static Hash {
        let name = ["sha1", "sha256", "sha384", "sha512"][self as usize];
        Hash::named(name).expect("the table has each of these")
    }

    pub fn block_bits(self) -> usize {
        match self {
            Self::Sha1 | Self::Sha256 => 512,
            Self::Sha384 | Self::Sha512 => 1024,
        }
    }
}

/// A name, or an object with a name and more.
pub struct Parameters<'js> {
    pub ctx: Ctx<'js>,
    name: String,
    object: Option<Object<'js>>,
}

impl<'js> Parameters<'js> {
    pub fn new(value: &Value<'js>) -> Result<Self> {
        let object = value.as_object().cloned();
        let name = (object.as_ref()).map_or(Ok(value.clone()), |object| object.get("name"))?;
        Ok(Self {
            ctx: value.ctx().clone(),
            name: text(&name)?,
            object,
        })
    }

    /// What the name stands for, as an [`Algorithm`] or a [`Sha`].
    pub fn named<T: std::str::FromStr + VariantNames>(&self) -> Result<T> {
        self.name.parse().map_err(|_| {
            let (name, known) = (&self.name, T::VARIANTS.join(", "));
            let refusal = format!("testrig does not support the algorithm {name}; it has {known}");
            Fault::NotSupported.throw(&self.ctx, refusal)
        })
    }

    fn optional(&self, key: &str) -> Result<Option<Value<'js>>> {
        let value = self.object.as_ref().map(|all| all.get::<_, Value>(key));
        Ok((value.transpose()?).filter(|value| !value.is_undefined() && !value.is_null()))
    }

    pub fn required<T>(&self, key: &str, read: fn(&Self, &str) -> Result<Option<T>>) -> Result<T> {
        let refusal = || format!("the algorithm {} needs the parameter `{key}`", self.name);
        read(self, key)?.ok_or_else(|| Fault::Syntax.throw(&self.ctx, refusal()))
    }

    pub fn hash(&self) -> Result<Sha> {
        Self::new(&self.required("hash", Self::optional)?)?.named()
    }

    pub fn text(&self, key: &str) -> Result<Option<String>> {
        self.optional(key)?.as_ref().map(text).transpose()
    }

    pub fn number(&self, key: &str) -> Result<Option<usize>> {
        let number = self.optional(key)?.map(|one| one.get::<Coerced<f64>>());
        Ok(number.transpose()?.map(|number| number.0 as u32 as usize))
    }

    pub fn bytes(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let value = self.optional(key)?;
        value.map(|value| bytes(&value, key)).transpose()
    }
}

/// `name` tells the user which argument is at fault.
pub fn bytes(value: &Value, name: &str) -> Result<Vec<u8>> {
    let refusal = || format!("`{name}` must be an ArrayBuffer or a typed array");
    bytes_of(value).ok_or_else(|| Fault::Type.throw(value.ctx(), refusal()))
}
