//! The variables that a load's setup leaves for all users.

use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SharedVariables(pub(crate) Vec<SharedVariable>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SharedVariable {
    pub name: String,
    pub text: String,
    pub is_json: bool,
    /// The page that the value was found on, if it is a link.
    pub page: Option<Url>,
}

impl SharedVariables {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|one| one.name == name)
    }
}
