//! The flags that say where a hub keeps its data.

use std::path::PathBuf;

use testrig_hub::Server;
use testrig_os::folders;

use crate::connection::variable;
use crate::failure::Outcome;

#[derive(clap::Args)]
pub struct DataArgs {
    /// The folder for the key, the tokens and the database [default: $TESTRIG_HOME/hub]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// A PostgreSQL database, as postgres://USER@HOST/NAME, in place of SQLite in the data folder [default: $TESTRIG_DB]
    #[arg(long, value_name = "URL")]
    db: Option<Server>,
}

impl DataArgs {
    pub fn resolve(self) -> Outcome<(PathBuf, Option<Server>)> {
        let server = self
            .db
            .map_or_else(|| variable("TESTRIG_DB"), |db| Ok(Some(db)))?;
        Ok((self.data.unwrap_or_else(folders::hub), server))
    }
}
