//! Which of a plan's files hold secrets.

use serde_json::Value;
use testrig_secrets::{Secrecy, find, find_in_field};

use crate::{Attachment, Plan, Sources, Table};

/// So much of a body is searched, and so many rows of a table.
const SEARCHED_BYTES: usize = 1 << 20;
const SEARCHED_ROWS: usize = 1000;

/// The plan's own files do if it `has_typed` credentials.
pub(super) fn mark(plan: &mut Plan, sources: &mut Sources, has_typed: bool) {
    for (path, number) in &sources.attached {
        let Attachment::Held(bytes) = &plan.attachments[*number] else {
            continue;
        };
        let mut tables = plan.work.load().into_iter().flat_map(|load| &load.tables);
        let is_secret = match tables.find(|table| table.attachment == *number) {
            Some(table) => has_secret_column(plan, table, bytes),
            None => {
                let start = String::from_utf8_lossy(&bytes[..bytes.len().min(SEARCHED_BYTES)]);
                !start.contains('\0') && find(&start).iter().any(|one| one.is_credential)
            }
        };
        if is_secret {
            plan.secret_attachments.insert(*number);
            sources.secret_files.insert(path.clone());
        }
    }
    sources
        .secret_files
        .extend(sources.layers.iter().filter(|_| has_typed).cloned());
    sources.secret_files = sources
        .secret_files
        .iter()
        .flat_map(|path| path.canonicalize())
        .collect();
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
