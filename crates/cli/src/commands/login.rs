//! `testrig login`

use std::io::{self, BufRead, IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use testrig_client::{Access, Address, Error, Socket};
use testrig_os::folders;
use testrig_protocol::handshake::Endpoint;
use testrig_protocol::token::{Role, Token};

use crate::failure::Outcome;
use crate::{connection, output};

/// Save a hub and a token as this user's default
#[derive(clap::Args)]
#[command(after_help = "Example:\n  testrig login wss://lab:7420 --token-file admin.token")]
pub struct Args {
    /// The hub, as it prints its address
    url: Address,
    /// A file that holds the token [default: $TESTRIG_TOKEN, or read it from standard input]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

pub async fn run(args: Args) -> Outcome {
    let token = match connection::token(args.token_file.as_ref())? {
        Some(token) => token,
        None => match Access::of_default_hub(&args.url, Role::Admin) {
            Some(own) => own.token,
            None => ask(&args.url)?,
        },
    };
    let access = Access {
        hub: args.url,
        token,
    };
    let socket = match Socket::dial(&access, Endpoint::Client).await {
        Err(Error::WrongRole { .. }) => Socket::dial(&access, Endpoint::Worker).await,
        dialled => dialled,
    };
    let role = match socket?.role() {
        Role::Admin => "admin",
        Role::Runner => "runner, who can submit runs",
        Role::Viewer => "viewer, who can only watch",
        Role::Worker => "worker, which only `testrig worker` can use",
    };
    access.save_as_login()?;
    let (hub, file) = (access.hub, folders::login());
    output::print(format!(
        "logged in to {hub} as {role}; to log out, delete {}",
        file.display()
    ))?;
    Ok(ExitCode::SUCCESS)
}

fn ask(hub: &Address) -> Outcome<Token> {
    let mut line = String::new();
    match io::stdin() {
        stdin if stdin.is_terminal() => line = rpassword::prompt_password("Paste the token: ")?,
        stdin => _ = stdin.lock().take(4096).read_line(&mut line)?,
    }
    match line.trim() {
        "" => Err(Error::NoToken(hub.clone()).into()),
        token => Ok(token.parse()?),
    }
}
