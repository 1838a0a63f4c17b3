//! `testrig tokens`

use std::process::ExitCode;

use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use testrig_plan::Attribute;
use testrig_protocol::client::{Action, HubAction};
use testrig_protocol::token::{Principal, Role};

use crate::connection::HubArgs;
use crate::failure::Outcome;
use crate::output::{print, print_json, print_lines, tell};

/// Make, list and revoke the tokens of people, teams and machines
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig tokens create ann --role runner
  testrig tokens revoke ann")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    hub: HubArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Make a token, and print it; the hub keeps only its hash
    #[command(
        after_help = "Example:\n  testrig tokens create team-a --role runner --select group=a > team-a.token"
    )]
    Create {
        /// What runs and the log of actions call its holder
        name: String,
        /// What it allows
        #[arg(long, value_parser = PossibleValuesParser::new(Role::ALL.map(Role::name)).map(|name| Role::named(&name).expect("it is one of them")))]
        role: Role,
        /// Let it use only agents with this attribute; may be repeated
        #[arg(long, value_name = "K=V")]
        select: Vec<Attribute>,
    },
    /// List the tokens
    #[command(after_help = "Example:\n  testrig tokens list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// End a token, and cut its connections
    #[command(after_help = "Example:\n  testrig tokens revoke ann")]
    Revoke {
        /// The token
        name: String,
    },
}

pub async fn run(args: Args) -> Outcome {
    let (_, mut client) = args.hub.connect().await?;
    match args.command {
        Command::Create { name, role, select } => {
            let select = select.into_iter().collect();
            let create = HubAction::CreateToken(Principal { name, role, select });
            print_lines(&client.act(Action::Hub(create)).await?)?;
            tell("keep this token now: it cannot be shown again");
        }
        Command::List { json } => match client.tokens().await? {
            tokens if json => print_json(&tokens)?,
            tokens => print(testrig_report::token_list(&tokens))?,
        },
        Command::Revoke { name } => {
            let revoke = Action::Hub(HubAction::RevokeToken(name));
            print_lines(&client.act(revoke).await?)?
        }
    }
    Ok(ExitCode::SUCCESS)
}
