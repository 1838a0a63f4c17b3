//! Every token that the hub takes, by its hash.

use std::sync::{Mutex, MutexGuard};

use testrig_protocol::token::{Digest, IssuedToken, Principal, Role, Secret, Token};
use testrig_store::Store;
use tokio::sync::watch;

use crate::clock::Clock;
use crate::credentials::Tokens;

const LONGEST_NAME: usize = 40;

struct Key {
    digest: Digest,
    token: IssuedToken,
    /// The token's connections end when this is dropped.
    revocation: watch::Sender<()>,
}

pub(crate) struct Keyring {
    pub built_in: Tokens,
    keys: Mutex<Vec<Key>>,
}

impl Keyring {
    pub fn new(built_in: Tokens, stored: Vec<(Digest, IssuedToken)>) -> Self {
        let own = Role::BUILT_IN.map(|role| {
            let token = IssuedToken {
                principal: Principal::built_in(role),
                created_at: None,
                created_by: None,
            };
            (built_in.of(role).secret.digest(), token)
        });
        let keys = own.into_iter().chain(stored).map(|(digest, token)| Key {
            digest,
            token,
            revocation: watch::Sender::new(()),
        });
        Self {
            built_in,
            keys: Mutex::new(keys.collect()),
        }
    }

    fn keys(&self) -> MutexGuard<'_, Vec<Key>> {
        self.keys.lock().expect("no holder panics")
    }

    /// Returns who holds a token, and a channel that closes when the token is revoked.
    pub fn principal_of(&self, token: &Token) -> Option<(Principal, watch::Receiver<()>)> {
        let (digest, keys) = (token.secret.digest(), self.keys());
        let key = keys.iter().find(|key| key.digest == digest)?;
        Some((key.token.principal.clone(), key.revocation.subscribe()))
    }

    pub fn list(&self) -> Vec<IssuedToken> {
        self.keys().iter().map(|key| key.token.clone()).collect()
    }

    pub async fn create(
        &self,
        principal: Principal,
        by: &Principal,
        store: &Store,
    ) -> Result<Token, String> {
        let (name, is_fit) = (principal.name.clone(), |letter: char| {
            letter.is_ascii_alphanumeric() || "-_.@".contains(letter)
        });
        if name.is_empty() || name.len() > LONGEST_NAME || !name.chars().all(is_fit) {
            return Err(format!(
                "a token cannot be named {name:.50?}; use up to {LONGEST_NAME} letters, digits and -_.@"
            ));
        }
        if principal.role == Role::Viewer && !principal.select.is_empty() {
            return Err(
                "a viewer uses no agents, and sees the whole rig; leave --select out".to_owned(),
            );
        }
        let token = Token {
            secret: Secret::generate(),
            ..self.built_in.of(Role::Admin)
        };
        let digest = token.secret.digest();
        let issued = IssuedToken {
            principal,
            created_at: Some(Clock::start().now()),
            created_by: Some(by.name.clone()),
        };
        if is_built_in(&name)
            || !store
                .add_token(&digest, &issued)
                .await
                .map_err(|error| error.to_string())?
        {
            return Err(format!(
                "there is a token named {name} already; choose another name, or revoke that one"
            ));
        }
        self.keys().push(Key {
            digest,
            token: issued,
            revocation: watch::Sender::new(()),
        });
        Ok(token)
    }

    pub async fn revoke(&self, name: &str, store: &Store) -> Result<String, String> {
        if is_built_in(name) {
            return Err(format!(
                "{name} is built in; to replace it, delete tokens/{name} in the hub's data folder, and restart the hub"
            ));
        }
        if !store
            .remove_token(name)
            .await
            .map_err(|error| error.to_string())?
        {
            return Err(format!(
                "no token is named {name}; see `testrig tokens list`"
            ));
        }
        self.keys().retain(|key| key.token.principal.name != name);
        Ok(format!(
            "the token {name} is revoked, and its connections are cut"
        ))
    }
}

fn is_built_in(name: &str) -> bool {
    Role::BUILT_IN.iter().any(|role| role.name() == name)
}
