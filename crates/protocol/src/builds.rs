//! The route by which a worker fetches the hub's build of testrig.
//!
//! **This is frozen.** Workers of every version use it, so no name or meaning here may change, and
//! no field may be added that a reader needs. The caller sends an [`BuildRequest`] as often as it likes, and
//! the hub answers each with an [`BuildOffer`].

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use crate::AgentName;
use crate::label::Version;
use crate::token::Secret;

pub const LARGEST_BUILD: u64 = 1 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildRequest {
    /// The platform, such as `linux-x86_64`.
    pub platform: String,
    /// If the offer has this hash, the build follows it in binary messages.
    pub send: Option<BuildHash>,
    pub worker: Option<Notice>,
}

/// Why a worker does not have the hub's version yet. It holds for as long as its connection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub name: AgentName,
    pub secret: Secret,
    #[serde(flatten)]
    pub version: Version,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildOffer {
    /// The hub's version, and so the build's.
    #[serde(flatten)]
    pub version: Version,
    pub build: Option<Build>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    pub sha256: BuildHash,
    pub size: u64,
}

impl Build {
    pub fn of(mut content: impl Read) -> io::Result<Self> {
        let (mut context, mut size) = (Context::new(&SHA256), 0);
        let mut buffer = vec![0; 64 << 10];
        while let length @ 1.. = content.read(&mut buffer)? {
            context.update(&buffer[..length]);
            size += length as u64;
        }
        let sha256 = context.finish().as_ref().try_into();
        let sha256 = BuildHash(sha256.expect("SHA-256 has 32 bytes"));
        Ok(Self { sha256, size })
    }
}

/// What `sha256sum` prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildHash(#[serde(with = "hex")] [u8; 32]);

impl fmt::Display for BuildHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl FromStr for BuildHash {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;

    use super::*;

    const OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    fn assert_kept<T: Serialize + DeserializeOwned>(text: &str) {
        let message: T = serde_json::from_str(text).unwrap();
        assert_eq!(serde_json::to_string(&message).unwrap(), text);
    }

    /// Never change these texts: installed workers send and expect them.
    #[test]
    fn the_messages_are_frozen() {
        let (secret, version) = ("0".repeat(32), r#""version":"0.2.0","protocol":"7""#);
        let worker = format!(r#"{{"name":"a","secret":"{secret}",{version},"reason":"why"}}"#);
        assert_kept::<BuildRequest>(r#"{"platform":"linux-x86_64","send":null,"worker":null}"#);
        assert_kept::<BuildRequest>(&format!(
            r#"{{"platform":"linux-x86_64","send":"{OF_ABC}","worker":{worker}}}"#
        ));
        assert_kept::<BuildOffer>(&format!(r#"{{{version},"build":null}}"#));
        assert_kept::<BuildOffer>(&format!(
            r#"{{{version},"build":{{"sha256":"{OF_ABC}","size":3}}}}"#
        ));
        let build = Build::of(&b"abc"[..]).unwrap();
        assert_eq!((build.sha256.to_string(), build.size), (OF_ABC.into(), 3));
    }
}
