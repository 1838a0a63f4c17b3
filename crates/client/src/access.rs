//! Which hub to use, and with which token.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use testrig_os::{files, folders};
use testrig_plan::Invalid;
use testrig_protocol::token::{Role, Token};

use crate::{Address, Error};

pub const HUB_VARIABLE: &str = "TESTRIG_HUB";
pub const TOKEN_VARIABLE: &str = "TESTRIG_TOKEN";

/// All that is needed to connect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Access {
    pub hub: Address,
    pub token: Token,
}

fn read(path: &Path) -> Result<String, Error> {
    let text = File::open(path)
        .and_then(|file| io::read_to_string(testrig_files::text::decoding_reader(file.take(4096))));
    text.map_err(|error| Error::File(path.to_owned(), error))
}

fn unusable(path: &Path, why: String) -> Error {
    Error::File(path.to_owned(), io::Error::other(why))
}

pub fn read_token(path: &Path) -> Result<Token, Error> {
    read(path)?
        .parse()
        .map_err(|why: Invalid| unusable(path, why.sentence()))
}

fn default_address() -> Option<Address> {
    read(&folders::address_in(&folders::hub()))
        .ok()?
        .parse()
        .ok()
}

/// Whether `hub` leads to this user's hub on this machine.
pub(crate) fn is_default_hub(hub: &Address) -> bool {
    default_address().is_some_and(|own| own.is_same_hub(hub))
}

impl Access {
    /// Fills in what the user left out: from the saved login, or else from the same user's
    /// default hub on this machine. A saved token is only ever sent to its own hub.
    pub fn find(hub: Option<Address>, token: Option<Token>, role: Role) -> Result<Self, Error> {
        if let (Some(hub), Some(token)) = (hub.clone(), token) {
            return Ok(Self { hub, token });
        }
        let mut known = Self::login()?.into_iter().chain(Self::default_hub(role));
        let found = match &hub {
            Some(hub) => known
                .find(|known| known.hub.is_same_hub(hub))
                .ok_or_else(|| Error::NoToken(hub.clone()))?,
            None => known.next().ok_or(Error::NoHub)?,
        };
        Ok(Self {
            hub: hub.unwrap_or(found.hub),
            token: token.unwrap_or(found.token),
        })
    }

    /// What [`save_as_login`](Self::save_as_login) wrote.
    pub fn login() -> Result<Option<Self>, Error> {
        let path = folders::login();
        if !path.exists() {
            return Ok(None);
        }
        // The parser's own message would quote the token.
        let damaged = |_| {
            unusable(
                &path,
                "it is damaged; run `testrig login URL` again".to_owned(),
            )
        };
        toml::from_str(&read(&path)?).map_err(damaged)
    }

    pub fn save_as_login(&self) -> Result<(), Error> {
        let path = folders::login();
        let text = toml::to_string(self).expect("two strings are valid TOML");
        files::create_private_folder(&folders::home())
            .and_then(|()| files::write_private(&path, text.as_bytes()))
            .map_err(|error| Error::File(path, error))
    }

    /// This user's hub on this machine, if one has ever run.
    pub fn default_hub(role: Role) -> Option<Self> {
        let data = folders::hub();
        Some(Self {
            hub: default_address()?,
            token: read_token(&folders::tokens_in(&data).join(role.name())).ok()?,
        })
    }

    /// The access to this machine's hub under the address `hub`, if that leads to it.
    pub fn of_default_hub(hub: &Address, role: Role) -> Option<Self> {
        let own = Self::default_hub(role).filter(|own| own.hub.is_same_hub(hub))?;
        Some(Self {
            hub: hub.clone(),
            ..own
        })
    }
}
