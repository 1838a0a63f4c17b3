//! `testrig agents remove --uninstall`

use testrig_client::{Access, Client};
use testrig_protocol::AgentName;
use testrig_protocol::client::{Action, AgentChange};
use testrig_protocol::token::IssuedToken;
use tokio::task::JoinSet;

use super::hub::{act, agents, revoke};
use super::service::{Description, SERVICE};
use super::ssh::Session;
use super::{Results, SshArgs, destination_of, tokens_of};
use crate::failure::{Failure, Outcome};

/// An agent that is off the list already can be named too.
pub async fn uninstall(
    mut names: Vec<AgentName>,
    args: SshArgs,
    access: Access,
    mut client: Client,
) -> Outcome {
    let tokens = client.tokens().await?;
    names.sort();
    names.dedup();
    let has_no_token = |name: &&AgentName| tokens_of(name, &tokens).next().is_none();
    if let Some(name) = names.iter().find(has_no_token) {
        return Err(Failure::bad_input(format!(
            "{name} has no token from `testrig agents add`; leave --uninstall out or, if that token was revoked, add its host again first"
        )));
    }
    let (mut results, mut planned) = (Results::default(), Vec::new());
    for name in names {
        match Removal::plan(&name, &tokens, &args).await {
            Ok(removal) => planned.push(removal),
            Err(why) => results.note(name, Err(why)),
        }
    }
    if !planned.is_empty() {
        args.confirm(&describe(&planned)).await?;
    }
    let mut tasks = JoinSet::from_iter(planned.into_iter().map(|one| {
        let access = access.clone();
        async move { (one.name.clone(), one.run(&access).await) }
    }));
    while let Some(done) = tasks.join_next().await {
        let (name, result) = done.map_err(Failure::incomplete)?;
        results.note(name, result);
    }
    Ok(results.finish())
}

struct Removal {
    name: AgentName,
    tokens: Vec<String>,
    session: Session,
    /// False if the host was reinstalled, or has since become another agent.
    is_installed: bool,
}

impl Removal {
    async fn plan(
        name: &AgentName,
        tokens: &[IssuedToken],
        args: &SshArgs,
    ) -> Result<Self, String> {
        let destination = tokens_of(name, tokens).filter_map(destination_of).last();
        let destination = destination.expect("it was checked to have a token");
        let tokens =
            Vec::from_iter(tokens_of(name, tokens).map(|principal| principal.name.clone()));
        let if_gone = |why| {
            format!(
                "{why}\n  nothing was changed; if {destination} is gone for good, run `testrig agents remove {name}` and `testrig tokens revoke {}`",
                tokens.join("` and `testrig tokens revoke ")
            )
        };
        let mut session = Session::open(&destination, args).await.map_err(if_gone)?;
        let host = Description(session.step("describe").await.map_err(if_gone)?);
        Ok(Self {
            is_installed: tokens
                .iter()
                .any(|token| host.token() == Some(token.as_str())),
            name: name.clone(),
            tokens,
            session,
        })
    }

    /// The token goes last, since it says where the host is if this must be done again.
    async fn run(mut self, access: &Access) -> Result<String, String> {
        if self.is_installed {
            let uninstalled = self.session.step("uninstall").await;
            uninstalled.map_err(|why| format!("{why}\n  mend that, and run this command again"))?;
        }
        let listed = agents(access).await?;
        if listed.iter().any(|agent| agent.name == self.name) {
            act(Action::Agents(vec![self.name], AgentChange::Remove), access).await?;
        }
        for token in &self.tokens {
            revoke(token, access).await?;
        }
        let host = self.session.destination;
        Ok(match self.is_installed {
            true => format!("uninstalled from {host}, and its token is revoked"),
            false => format!("{host} does not have it any more; its token is revoked"),
        })
    }
}

fn describe(planned: &[Removal]) -> String {
    let hosts = planned.iter().map(|one| {
        let (name, host) = (&one.name, &one.session.destination);
        match one.is_installed {
            true => format!("  {name} is uninstalled from {host}\n"),
            false => format!("  {name} is not on {host} any more, so that host is left alone\n"),
        }
    });
    format!(
        "This will be done:\n{}\
         Each worker finishes the tests in hand, leaves the list and loses its token. A host that has it loses:\n  \
         the service and the user {SERVICE}\n  \
         /opt/{SERVICE} and /etc/{SERVICE}.env\n  \
         /var/lib/{SERVICE}, with its caches and the folders of runs",
        String::from_iter(hosts)
    )
}
