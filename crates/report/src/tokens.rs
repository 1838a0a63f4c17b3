//! Tokens, and the log of actions.

use testrig_protocol::client::AuditEntry;
use testrig_protocol::token::IssuedToken;
use testrig_protocol::units::NONE;

use crate::table::Column::Text;
use crate::table::table;

pub fn token_list(tokens: &[IssuedToken]) -> String {
    let row = |token: &IssuedToken| {
        [
            token.principal.name.clone(),
            token.principal.role.name().to_owned(),
            if token.principal.select.is_empty() {
                "all".to_owned()
            } else {
                token.principal.select.to_string()
            },
            token
                .created_at
                .map_or("built in".to_owned(), |at| at.to_the_second()),
            token.created_by.clone().unwrap_or(NONE.to_owned()),
        ]
    };
    table(
        ["token", "role", "agents", "created", "by"].map(Text),
        tokens.iter().map(row),
    )
    .to_string()
}

pub fn action_list(audit_log: &[AuditEntry]) -> String {
    let row = |entry: &AuditEntry| {
        [
            entry.at.to_the_second(),
            entry.who.clone(),
            entry.what.clone(),
        ]
    };
    table(
        ["when", "who", "action"].map(Text),
        audit_log.iter().map(row),
    )
    .to_string()
}
