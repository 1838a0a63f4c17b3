//! `testrig login`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use testrig_client::{Access, Address, Error, Socket};
use testrig_os::folders;
use testrig_protocol::handshake::Door;
use testrig_protocol::token::Role;

use crate::failure::Outcome;
use crate::{connection, output};

/// Save a hub and a token as this user's default
#[derive(clap::Args)]
#[command(after_help = "Example:\n  testrig login wss://lab:7420 --token-file admin.token")]
pub struct Args {
    /// The hub, as it prints its address
    url: Address,
    /// A file that holds the token [default: $TESTRIG_TOKEN, or ask for it]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

pub async fn run(args: Args) -> Outcome {
    let given = connection::token(args.token_file.as_ref())?;
    let access = match Access::find(Some(args.url), given, Role::Admin) {
        Err(Error::NoToken(hub)) if io::stdin().is_terminal() => Access {
            token: rpassword::prompt_password("Paste the token: ")?.parse()?,
            hub,
        },
        found => found?,
    };
    let socket = match Socket::dial(&access, Door::Client).await {
        Err(Error::WrongRole { .. }) => Socket::dial(&access, Door::Worker).await,
        dialled => dialled,
    };
    let role = socket?.role().name();
    access.save_as_login()?;
    let (hub, file) = (access.hub, folders::login());
    output::print(format!(
        "logged in to {hub} as {role}; to log out, delete {}",
        file.display()
    ))?;
    Ok(ExitCode::SUCCESS)
}
