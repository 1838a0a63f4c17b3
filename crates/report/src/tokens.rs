//! Tokens, and the log of actions.

use testrig_protocol::client::Deed;
use testrig_protocol::token::Issued;
use testrig_protocol::units::NONE;

use crate::table::Column::Text;
use crate::table::table;

pub fn token_list(tokens: &[Issued]) -> String {
    let row = |token: &Issued| {
        [
            token.pass.name.clone(),
            token.pass.role.name().to_owned(),
            if token.pass.select.is_empty() {
                "all".to_owned()
            } else {
                token.pass.select.to_string()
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

pub fn action_list(deeds: &[Deed]) -> String {
    let row = |deed: &Deed| [deed.at.to_the_second(), deed.who.clone(), deed.what.clone()];
    table(["when", "who", "action"].map(Text), deeds.iter().map(row)).to_string()
}
