//! The flags and variables that name a hub and a token.

use std::env;
use std::path::PathBuf;
use std::str::FromStr;

use testrig_client::{Access, Address, Client, Error, HUB_VARIABLE, TOKEN_VARIABLE};
use testrig_plan::Invalid;
use testrig_protocol::token::{Role, Token};

use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
#[command(next_help_heading = "Hub")]
pub struct HubArgs {
    /// The hub to use [default: $TESTRIG_HUB, or the saved login]
    #[arg(long, value_name = "URL", global = true)]
    hub: Option<Address>,
    /// A file that holds the token [default: $TESTRIG_TOKEN, or the saved login]
    #[arg(long, value_name = "FILE", global = true)]
    pub token_file: Option<PathBuf>,
}

impl HubArgs {
    /// The hub that the flag or the environment names.
    pub fn named(&self) -> Outcome<Option<Address>> {
        match &self.hub {
            Some(hub) => Ok(Some(hub.clone())),
            None => variable(HUB_VARIABLE),
        }
    }

    pub fn name(&mut self, hub: Address) {
        self.hub = Some(hub);
    }

    pub fn token(&self) -> Outcome<Option<Token>> {
        token(self.token_file.as_ref())
    }

    /// `role` says which token to take from a hub that runs on this machine.
    pub fn access(&self, role: Role) -> Outcome<Access> {
        Ok(Access::find(self.named()?, self.token()?, role)?)
    }

    /// Connects as [`connect`](Self::connect) does, and adds `advice` if no hub is set.
    pub async fn connect_or_advise(&self, advice: &str) -> Outcome<(Access, Client)> {
        let access = match Access::find(self.named()?, self.token()?, Role::Admin) {
            Err(error @ Error::NoHub) => return Err(Failure::from(error).and(advice)),
            found => found?,
        };
        let client = Client::connect(&access).await?;
        Ok((access, client))
    }

    pub async fn connect(&self) -> Outcome<(Access, Client)> {
        let access = self.access(Role::Admin)?;
        let client = Client::connect(&access).await?;
        Ok((access, client))
    }
}

/// The token in a file, or else in the environment.
pub fn token(file: Option<&PathBuf>) -> Outcome<Option<Token>> {
    match file {
        Some(path) => Ok(Some(testrig_client::read_token(path)?)),
        None => variable(TOKEN_VARIABLE),
    }
}

/// An empty variable counts as unset, as CI systems leave them.
pub fn variable<T: FromStr<Err = Invalid>>(name: &str) -> Outcome<Option<T>> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    let parsed = value.map(|value| value.to_string_lossy().parse());
    parsed
        .transpose()
        .map_err(|why: Invalid| Failure::bad_input(format!("{name}: {}", why.sentence())))
}
