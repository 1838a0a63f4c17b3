//! A single value of a variable, a field or a check.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Invalid, Template};

/// A template, or a number or truth value that stays one in JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "serde_json::Value")]
pub struct Scalar {
    pub template: Template,
    pub is_json: bool,
}

impl TryFrom<serde_json::Value> for Scalar {
    type Error = Invalid;

    fn try_from(value: serde_json::Value) -> Result<Self, Invalid> {
        use serde_json::Value::{Bool, Number, String};
        let (template, is_json) = match value {
            String(text) => (text.parse()?, false),
            Number(_) | Bool(_) => (value.to_string().parse()?, true),
            _ => {
                let advice = "write text in quotes, a number, true or false";
                return Err(Invalid::new("this is not a single value", advice));
            }
        };
        Ok(Self { template, is_json })
    }
}

impl From<Scalar> for serde_json::Value {
    fn from(scalar: Scalar) -> Self {
        let text = scalar.template.as_str();
        let json = text.parse().ok().filter(|_| scalar.is_json);
        json.unwrap_or_else(|| text.into())
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_json {
            true => self.template.fmt(f),
            false => write!(f, "'{}'", self.template),
        }
    }
}
