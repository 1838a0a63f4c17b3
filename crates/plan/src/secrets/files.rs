//! Which of a plan's files hold secrets.

use std::borrow::Cow;

use serde_json::Value;
use testrig_secrets::{Mask, Secrecy, find, find_in_field};

use crate::{Attachment, Plan, Secrets, Table};

/// The bytes of a body that are searched for secrets. The rows of a table have a limit too.
const SEARCHED_BYTES: usize = 1 << 20;
const SEARCHED_ROWS: usize = 1000;

impl Plan {
    /// Whether an attachment that is yet to be shipped holds a secret.
    pub fn attachment_holds_secret(&self, number: usize) -> bool {
        let Attachment::Held(bytes) = &self.attachments[number] else {
            return false;
        };
        let mut tables = self.work.load().into_iter().flat_map(|load| &load.tables);
        match tables.find(|table| table.attachment == number) {
            Some(table) => has_secret_column(self, table, bytes),
            None => {
                let start = start_of(bytes);
                !start.contains('\0') && find(&start).iter().any(|one| one.is_credential)
            }
        }
    }
}

fn start_of(body: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&body[..body.len().min(SEARCHED_BYTES)])
}

impl Secrets {
    /// A mask that also knows the credentials in the plan's bodies, which a server may echo at any later step.
    pub fn mask_with(&self, plan: &Plan, attachments: &[impl AsRef<[u8]>]) -> Mask {
        let mut mask = self.mask();
        let numbers = plan.secret_attachments.iter();
        for body in numbers.filter_map(|&number| attachments.get(number)) {
            mask.learn(&start_of(body.as_ref()));
        }
        mask
    }
}

fn has_secret_column(plan: &Plan, table: &Table, lines: &[u8]) -> bool {
    let is_named = |name: &String| {
        plan.secret_variables.contains(name) || Secrecy::of(name) >= Secrecy::Likely
    };
    let has_secret = |row: Vec<Value>| {
        table.columns.iter().zip(row).any(|(name, cell)| {
            let text = cell
                .as_str()
                .map_or_else(|| cell.to_string(), str::to_owned);
            !find_in_field(name, &text).is_empty()
        })
    };
    let rows = serde_json::Deserializer::from_slice(lines)
        .into_iter()
        .map_while(Result::ok);
    table.columns.iter().any(is_named) || rows.take(SEARCHED_ROWS).any(has_secret)
}
