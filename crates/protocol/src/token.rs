//! Secrets, and the tokens that let a worker or a client in.

use std::fmt;
use std::str::FromStr;

use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};
use testrig_files::text::without_bom;
use testrig_plan::{Attributes, Invalid, written_as_text};

use crate::Time;
use crate::handshake::Endpoint;

/// What a token allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Admin,
    /// A runner submits runs, and stops its own.
    Runner,
    Worker,
    Viewer,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Admin, Self::Runner, Self::Worker, Self::Viewer];
    /// A hub has a token for each of these from the start, under the role's name.
    pub const BUILT_IN: [Self; 3] = [Self::Admin, Self::Worker, Self::Viewer];

    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Runner => "runner",
            Self::Worker => "worker",
            Self::Viewer => "viewer",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name() == name)
    }

    pub fn may_use(self, endpoint: Endpoint) -> bool {
        match self {
            Self::Admin => true,
            Self::Worker => endpoint != Endpoint::Client,
            Self::Runner => !matches!(endpoint, Endpoint::Worker | Endpoint::Build),
            Self::Viewer => matches!(endpoint, Endpoint::Client | Endpoint::Files),
        }
    }
}

/// Who holds a token, and what it allows. The hub and the dashboard ask it the same questions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Principal {
    pub name: String,
    pub role: Role,
    /// The token reaches only the agents that have these attributes. A worker's token gives them to its agent.
    pub select: Attributes,
}

impl Principal {
    pub fn built_in(role: Role) -> Self {
        Self {
            name: role.name().to_owned(),
            role,
            select: Attributes::default(),
        }
    }

    /// Whether the token may do what concerns every team: tokens, the queue's order, the hub itself.
    pub fn runs_the_rig(&self) -> bool {
        self.is_admin() && self.select.is_empty()
    }

    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    pub fn may_submit(&self) -> bool {
        matches!(self.role, Role::Admin | Role::Runner)
    }

    /// Whether the token may stop or scale a run of this owner.
    pub fn controls(&self, owner: &str) -> bool {
        self.runs_the_rig() || self.may_submit() && owner == self.name
    }

    /// Whether the token may change an agent with these attributes.
    pub fn manages(&self, attributes: &Attributes) -> bool {
        self.is_admin() && attributes.lacks(&self.select).is_none()
    }
}

/// A token in a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IssuedToken {
    #[serde(flatten)]
    pub principal: Principal,
    /// A built-in token has neither a time of creation nor a creator.
    pub created_at: Option<Time>,
    pub created_by: Option<String>,
}

/// 128 random bits. `Debug` does not show them.
#[derive(Clone, Copy)]
pub struct Secret([u8; 16]);

impl Secret {
    pub fn generate() -> Self {
        let mut bytes = [0; 16];
        let filled = SystemRandom::new().fill(&mut bytes);
        filled.expect("the operating system has a source of randomness");
        Self(bytes)
    }

    /// What is kept and compared. The time that comparing two digests takes gives nothing away.
    pub fn digest(&self) -> Digest {
        Digest(hex::encode(ring::digest::digest(
            &ring::digest::SHA256,
            &self.0,
        )))
    }
}

impl FromStr for Secret {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text.trim()).map(Self)
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

written_as_text!(Secret, "32 hexadecimal digits");

/// The SHA-256 of a [`Secret`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(String);

impl Digest {
    /// The digest's first 64 bits.
    pub fn prefix(&self) -> u64 {
        let digits = self.0.get(..16).unwrap_or_default();
        u64::from_str_radix(digits, 16).unwrap_or_default()
    }
}

/// One string with which a machine proves itself to a hub, and knows that hub's key.
#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub secret: Secret,
    pub fingerprint: [u8; 32],
}

impl FromStr for Token {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = without_bom(text).trim();
        let parse = || {
            let (secret, fingerprint) = text.strip_prefix("testrig_")?.split_once('_')?;
            Some(Self {
                secret: secret.parse().ok()?,
                fingerprint: hex::FromHex::from_hex(fingerprint).ok()?,
            })
        };
        parse().ok_or_else(|| {
            Invalid::new(
                "that is not a testrig token",
                "copy the whole line from a file in the `tokens` folder of the hub's data folder",
            )
        })
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "testrig_{}_{}",
            self.secret,
            hex::encode(self.fingerprint)
        )
    }
}

written_as_text!(Token, "a token in quotes");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_token_is_read_and_a_cut_one_is_not() {
        let token = Token {
            secret: Secret::generate(),
            fingerprint: [7; 32],
        };
        let text = token.to_string();
        let pasted: Token = format!("\u{feff} {text}\r\n").parse().unwrap();
        assert_eq!(pasted.to_string(), text);
        assert!(text[..text.len() - 2].parse::<Token>().is_err());
        assert!(!format!("{token:?}").contains(&token.secret.to_string()));
    }
}
