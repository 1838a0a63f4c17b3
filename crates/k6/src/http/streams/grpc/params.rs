//! Reads the params of `connect`, and those of a call.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use rquickjs::{Coerced, Ctx, Result, Value};

use crate::binary::bytes_of;
use crate::http::arguments::{properties, property};
use crate::http::network::OwnTls;
use crate::http::settings::duration;
use crate::tags::Tags;
use crate::values::{text, throw};

/// The default of k6.
const LARGEST_ANSWER: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Params {
    pub metadata: HeaderMap,
    pub timeout: Option<Duration>,
    pub authority: Option<String>,
    pub tags: Tags,
    pub discards_answers: bool,
    pub is_plain: bool,
    pub reflects: bool,
    /// The most bytes of a message that is sent, and of one that is received.
    pub largest: [usize; 2],
    pub tls: OwnTls,
}

impl Params {
    pub fn of_connect(ctx: &Ctx, params: Option<&Value>) -> Result<Self> {
        const KEYS: &[&str] = &[
            "plaintext",
            "reflect",
            "reflectMetadata",
            "timeout",
            "maxSendSize",
            "maxReceiveSize",
            "tls",
            "authority",
        ];
        let usual = Self {
            largest: [usize::MAX, LARGEST_ANSWER],
            ..Self::default()
        };
        usual.read(
            ctx,
            params,
            KEYS,
            "invalid grpc.connect() parameters: unknown connect param",
        )
    }

    pub fn of_call(ctx: &Ctx, params: Option<&Value>, tags: Tags) -> Result<Self> {
        const KEYS: &[&str] = &[
            "metadata",
            "tags",
            "timeout",
            "discardResponseMessage",
            "authority",
        ];
        Self {
            tags,
            ..Self::default()
        }
        .read(
            ctx,
            params,
            KEYS,
            "invalid GRPC's client.invoke() parameters: unknown param",
        )
    }

    fn read(
        mut self,
        ctx: &Ctx,
        params: Option<&Value>,
        keys: &[&str],
        refusal: &str,
    ) -> Result<Self> {
        for param in properties(params) {
            let (key, value) = param?;
            let is_on = || value.get::<Coerced<bool>>().map(|is| is.0);
            match &*key {
                key if !keys.contains(&key) => {
                    return Err(throw(ctx, format!("{refusal}: {key:?}")));
                }
                _ if value.is_undefined() || value.is_null() => {}
                "metadata" | "reflectMetadata" => self.read_metadata(&value)?,
                "tags" => self
                    .tags
                    .extend_from_js(&value, || "invalid metric tags: ".to_owned())?,
                "timeout" => {
                    let written = text(&value)?;
                    let invalid = || {
                        throw(
                            ctx,
                            format!("invalid timeout value: time: invalid duration {written:?}"),
                        )
                    };
                    self.timeout = Some(duration(&written).ok_or_else(invalid)?)
                        .filter(|time| !time.is_zero());
                }
                "authority" => self.authority = Some(text(&value)?).filter(|name| !name.is_empty()),
                "discardResponseMessage" => self.discards_answers = is_on()?,
                "plaintext" => self.is_plain = is_on()?,
                "reflect" => self.reflects = is_on()?,
                "tls" => self.read_tls(&value)?,
                _ => match value.as_number().filter(|&size| size >= 0.0) {
                    Some(0.0) => {}
                    Some(size) => {
                        self.largest[usize::from(key == "maxReceiveSize")] = size as usize
                    }
                    None => {
                        return Err(throw(
                            ctx,
                            format!("invalid {key} value: it must be a number of bytes"),
                        ));
                    }
                },
            }
        }
        Ok(self)
    }

    fn read_metadata(&mut self, metadata: &Value) -> Result<()> {
        for entry in properties(Some(metadata)) {
            let (key, value) = entry?;
            let invalid = |why| {
                throw(
                    metadata.ctx(),
                    format!("invalid metadata param: {key:?} {why}"),
                )
            };
            let value = match key.to_ascii_lowercase().ends_with("-bin") {
                true => BASE64_STANDARD_NO_PAD
                    .encode(bytes_of(&value).ok_or_else(|| invalid("value must be binary"))?),
                false if value.is_string() => text(&value)?,
                false => return Err(invalid("value must be a string")),
            };
            let pair = HeaderName::try_from(&key)
                .ok()
                .zip(HeaderValue::try_from(value).ok());
            let (name, value) =
                pair.ok_or_else(|| invalid("has a character that cannot be sent"))?;
            self.metadata.append(name, value);
        }
        Ok(())
    }

    fn read_tls(&mut self, tls: &Value) -> Result<()> {
        let pem = |key| {
            let value = tls
                .as_object()
                .map(|tls| property(tls, key))
                .transpose()?
                .flatten();
            let all = value.map(|value| {
                if value.is_array() {
                    value.get()
                } else {
                    text(&value).map(|one| vec![one])
                }
            });
            Result::Ok(
                all.transpose()?
                    .map(|all: Vec<String>| all.join("\n"))
                    .filter(|all| !all.is_empty()),
            )
        };
        if pem("password")?.is_some() {
            return Err(throw(
                tls.ctx(),
                "a key with a password is not supported, and `openssl pkey` removes it",
            ));
        }
        (self.tls.authorities, self.tls.identity) =
            (pem("cacerts")?, pem("cert")?.zip(pem("key")?));
        Ok(())
    }
}
