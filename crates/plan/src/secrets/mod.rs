//! The values that travel apart from a plan: those from the submitter's environment, and the
//! credentials that were typed in it.
//!
//! A typed credential is *sealed*: a numbered mark takes its place in the plan. The hub stores and
//! shows that plan, and only a worker that is about to carry it out puts the values back.

mod files;
mod seal;
mod texts;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use testrig_secrets::{FileKey, Mask};

use crate::{Plan, Target};

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secrets(pub BTreeMap<String, String>);

impl Secrets {
    /// No variable has this name.
    pub const CLIENT_KEY: &str = "tls.key";
    /// The names that testrig makes up start with this, as no variable's does.
    const OWN: char = '#';
    const SALT: &str = "#salt";
    const FILE_KEY: &str = "#files";
    const VARIABLES_KEY: &str = "#variables";

    /// Moves the credentials that were typed in a plan among these. Returns whether it had any.
    pub fn seal(&mut self, plan: &mut Plan) -> bool {
        let mut typed = seal::seal(plan);
        if let Some(http) = plan.work.http() {
            let proxies = http.proxies.iter().map(|(_, proxy)| proxy);
            let servers = http.servers.iter().chain(proxies);
            let named = |one| Some((name_of_credentials(one), one.basic_credentials()?));
            typed.extend(servers.filter_map(named));
        }
        let has_typed = !typed.is_empty();
        plan.secrets
            .extend(typed.iter().map(|(name, _)| name.clone()));
        self.0.extend(typed);
        has_typed
    }

    /// The name of each `{{ env.NAME }}` in a text that is no template otherwise.
    pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
        placeholders(text).map(|(_, name)| name)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The secrets that have a variable's name.
    pub fn variables(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0
            .iter()
            .filter(|(name, _)| !name.starts_with(Self::OWN))
    }

    /// The credentials that the URL of a server or a proxy was typed with, in base64.
    pub fn basic_credentials(&self, server: &Target) -> Option<&str> {
        self.get(&name_of_credentials(server))
    }

    /// Lets all agents of a run give equal values equal tags.
    pub fn add_salt(&mut self) {
        self.0.insert(Self::SALT.to_owned(), random_text());
    }

    /// The key of the plan's files that hold secrets. It is made on first use.
    pub fn make_file_key(&mut self, plan: &mut Plan) -> FileKey {
        plan.secrets.insert(Self::FILE_KEY.to_owned());
        let entry = self.0.entry(Self::FILE_KEY.to_owned());
        FileKey::new(entry.or_insert_with(random_text))
    }

    /// Adds the key that the variables of a load's setup travel under, if the plan has a setup.
    pub fn add_variables_key(&mut self, plan: &Plan) {
        if plan.work.load().is_some_and(|load| !load.setup.is_empty()) {
            (self.0.entry(Self::VARIABLES_KEY.to_owned())).or_insert_with(random_text);
        }
    }

    pub fn variables_key(&self) -> Option<FileKey> {
        self.get(Self::VARIABLES_KEY).map(FileKey::new)
    }

    pub fn file_key(&self) -> Option<FileKey> {
        self.get(Self::FILE_KEY).map(FileKey::new)
    }

    pub fn mask(&self) -> Mask {
        let mut mask = self.get(Self::SALT).map(Mask::salted).unwrap_or_default();
        for (name, value) in &self.0 {
            match name.as_str() {
                Self::SALT | Self::FILE_KEY | Self::VARIABLES_KEY => {}
                _ if name.starts_with(Self::OWN) => mask.add_credential(value),
                _ => mask.add_variable(name, value),
            }
        }
        mask
    }

    /// Fills the secrets of a text in, and leaves all other braces alone.
    pub fn fill(&self, text: &str) -> String {
        let (mut filled, mut done) = (String::new(), 0);
        for (span, name) in placeholders(text) {
            filled += &text[done..span.start];
            filled += self.get(name).unwrap_or_default();
            done = span.end;
        }
        filled + &text[done..]
    }
}

fn name_of_credentials(server: &Target) -> String {
    format!("{}basic {}", Secrets::OWN, server.server())
}

fn random_text() -> String {
    let [high, low]: [u128; 2] = rand::random();
    format!("{high:032x}{low:032x}")
}

/// Each `{{ env.NAME }}` in a text that is no template otherwise.
fn placeholders(text: &str) -> impl Iterator<Item = (std::ops::Range<usize>, &str)> {
    let mut from = 0;
    text.match_indices("}}").filter_map(move |(end, _)| {
        let since = std::mem::replace(&mut from, end + 2);
        let start = since + text[since..end].rfind("{{")?;
        let name = text[start + 2..end].trim().strip_prefix("env.")?;
        Some((start..end + 2, name))
    })
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
