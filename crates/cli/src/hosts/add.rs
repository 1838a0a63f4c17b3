//! `testrig agents add`: looking at each host, and deciding what it needs.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use tempfile::TempDir;
use testrig_client::{Access, Address, Builds, Client};
use testrig_os::process::{Signals, hostname};
use testrig_plan::{Attribute, Attributes, Invalid};
use testrig_protocol::AgentName;
use testrig_protocol::token::IssuedToken;
use testrig_protocol::view::AgentView;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

use super::install::{Installation, SharedInputs};
use super::service::{Description, SERVICE, Variable};
use super::ssh::{Destination, Session};
use super::{AGENT_ATTRIBUTE, Results, SSH_ATTRIBUTE, SshArgs, destination_of, tokens_of};
use crate::failure::{Failure, Outcome};
use crate::output::tell;

/// More would only share this machine's link.
const MOST_UPLOADS: usize = 8;

#[derive(clap::Args)]
pub struct AddArgs {
    /// The machines, as ssh knows them. The user is root, or may use sudo with no password
    #[arg(value_name = "USER@HOST", required = true)]
    hosts: Vec<Destination>,
    /// The agent's name, for one host [default: the host's]
    #[arg(long)]
    name: Option<AgentName>,
    /// An attribute that runs can select them by; may be repeated
    #[arg(long, value_name = "K=V")]
    attr: Vec<Attribute>,
    /// A variable for the workers, such as HTTPS_PROXY; with no value, this command's own; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<Variable>,
    /// The hub's address as the hosts reach it [default: --hub, with this machine in place of loopback]
    #[arg(long, value_name = "URL")]
    hub_address: Option<Address>,
    #[command(flatten)]
    ssh: SshArgs,
}

pub async fn add(args: AddArgs, access: Access, mut client: Client) -> Outcome {
    let hub = args.hub_address.clone().unwrap_or(access.hub.clone());
    if hub.is_loopback() && (args.hub_address.is_some() || !hub.has_tls()) {
        return Err(Failure::bad_input(format!(
            "other machines cannot reach a hub at {hub}; start it with --listen 0.0.0.0:7420, or give its address for them with --hub-address"
        )));
    }
    if args.name.is_some() && args.hosts.len() > 1 {
        return Err(Failure::bad_input(
            "--name is for one host; add the others with commands of their own",
        ));
    }
    let mut survey = HostFacts {
        tokens: client.tokens().await?,
        agents: client.agents().await?,
        names: BTreeMap::new(),
        args: &args,
        access: &access,
        hub,
    };
    let (mut results, mut planned) = (Results::default(), Vec::new());
    for destination in &args.hosts {
        match survey.examine(destination).await {
            Ok(Need::Installation(installation)) => planned.push(*installation),
            Ok(Need::Nothing(name)) => {
                results.note(destination, Ok(format!("{name} is a worker already")))
            }
            Err(why) => results.note(destination, Err(why)),
        }
    }
    if !planned.is_empty() {
        args.ssh.confirm(&describe(&planned)).await?;
        install_all(planned, access, args.env, &mut results).await?;
    }
    Ok(results.finish())
}

enum Need {
    Nothing(AgentName),
    Installation(Box<Installation>),
}

struct HostFacts<'a> {
    args: &'a AddArgs,
    access: &'a Access,
    hub: Address,
    tokens: Vec<IssuedToken>,
    agents: Vec<AgentView>,
    /// The agent names that this command's earlier hosts have.
    names: BTreeMap<AgentName, Destination>,
}

impl HostFacts<'_> {
    /// Finds what a host needs, and changes nothing.
    async fn examine(&mut self, destination: &Destination) -> Result<Need, String> {
        let mut session = Session::open(destination, &self.args.ssh).await?;
        let host = Description(session.step("describe").await?);
        let name = self.name(destination, &host)?;
        let attributes = self.attributes(&name, destination)?;
        let addresses = self.addresses(&session);
        let old_tokens = Vec::from_iter(tokens_of(&name, &self.tokens));
        let is_its_hub = |hub: &Address| host.hub() == Some(hub.to_string().as_str());
        let is_set = |variable: &Variable| host.variables().any(|own| own == *variable);
        let agent = self.agents.iter().find(|agent| agent.name == name);
        let is_current = matches!(old_tokens[..], [own] if Some(&*own.name) == host.token() && own.select == attributes)
            && addresses.iter().any(is_its_hub)
            && self.args.env.iter().all(is_set)
            && agent.is_some_and(|agent| agent.connected);
        if is_current {
            return Ok(Need::Nothing(name));
        }
        let offer = async {
            let mut builds = Builds::dial(self.access, &host.platform()).await?;
            builds.offer(None).await
        };
        let offer = offer.await.map_err(|error| error.to_string())?;
        let build = offer.build.ok_or_else(|| {
            format!(
                "the hub has no build for {}; add one on its machine with `testrig builds add FILE`",
                host.platform()
            )
        })?;
        Ok(Need::Installation(Box::new(Installation {
            old_tokens: old_tokens.iter().map(|one| one.name.clone()).collect(),
            was_listed: agent.is_some(),
            is_admitted: false,
            session,
            host,
            name,
            attributes,
            addresses,
            build,
        })))
    }

    /// A host gets no name that is another machine's.
    fn name(&mut self, destination: &Destination, host: &Description) -> Result<AgentName, String> {
        let name = match (self.args.name.clone(), host.agent()) {
            (Some(new), Some(old))
                if new != old && tokens_of(&old, &self.tokens).next().is_some() =>
            {
                return Err(format!(
                    "it is the agent {old}; to rename it, first run `testrig agents remove --uninstall {old}`"
                ));
            }
            (Some(name), _) | (None, Some(name)) => name,
            (None, None) => (host.hostname().parse())
                .map_err(|why: Invalid| format!("{}; choose one with --name", why.problem))?,
        };
        if let Some(other) = self.names.insert(name.clone(), destination.clone()) {
            return Err(format!(
                "it is named {name}, as {other} is; if it is another machine, add it with --name"
            ));
        }
        let agent = self.agents.iter().find(|agent| agent.name == name);
        let tokens = Vec::from_iter(tokens_of(&name, &self.tokens));
        let is_away = agent.is_none_or(|agent| !agent.connected);
        let is_its_own = match tokens[..] {
            // If the host has the agent's name, its token was revoked.
            [] => agent.is_none() || is_away && host.agent().as_ref() == Some(&name),
            // A host that has no token was reinstalled.
            _ => tokens.iter().any(|principal| {
                Some(&*principal.name) == host.token()
                    || is_away && destination_of(principal).as_ref() == Some(destination)
            }),
        };
        match is_its_own {
            true => Ok(name),
            false => Err(format!(
                "another worker is the agent {name}; choose a name with --name, or remove that agent"
            )),
        }
    }

    fn attributes(
        &self,
        name: &AgentName,
        destination: &Destination,
    ) -> Result<Attributes, String> {
        let mut attributes = Attributes::from_iter(self.args.attr.clone());
        for (key, value) in [
            (AGENT_ATTRIBUTE, name.to_string()),
            (SSH_ATTRIBUTE, destination.to_string()),
        ] {
            attributes.set(Attribute::new(key, &value).map_err(|why| why.sentence())?);
        }
        Ok(attributes)
    }

    /// The hub's addresses that the host is to try. A name comes first, since it outlasts an address.
    fn addresses(&self, session: &Session) -> Vec<Address> {
        if !self.hub.is_loopback() {
            return vec![self.hub.clone()];
        }
        let address = session.client.parse().ok().map(|address| match address {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => format!("[{address}]"),
        });
        let hosts = [hostname()].into_iter().chain(address);
        let addresses = hosts.filter_map(|host| self.hub.at(&host));
        addresses.filter(|hub| !hub.is_loopback()).collect()
    }
}

fn describe(planned: &[Installation]) -> String {
    let hosts = planned.iter().map(|one| {
        let addresses = Vec::from_iter(one.addresses.iter().map(Address::to_string));
        let replaced = one
            .host
            .hub()
            .map(|hub| format!(", in place of its worker for {hub}"));
        format!(
            "  {} ({}) becomes the agent {} of {}{}\n",
            one.session.destination,
            one.host.platform(),
            one.name,
            addresses.join(" or "),
            replaced.unwrap_or_default(),
        )
    });
    format!(
        "This will be done:\n{}\
         Each host gets:\n  \
         the user {SERVICE}, as whom all who may submit runs can run commands\n  \
         the hub's build of testrig, in /opt/{SERVICE}\n  \
         a new token of its own, in /etc/{SERVICE}.env\n  \
         the service {SERVICE}, which starts at boot and works in /var/lib/{SERVICE}",
        String::from_iter(hosts)
    )
}

/// Each build is fetched once, however many hosts need it.
async fn fetch_builds(planned: &[Installation], access: &Access) -> Outcome<TempDir> {
    let folder = tempfile::tempdir()?;
    for Installation { host, build, .. } in planned {
        let path = folder.path().join(build.sha256.to_string());
        if !path.exists() {
            let mut builds = Builds::dial(access, &host.platform()).await?;
            builds.fetch(*build, &path).await?;
        }
    }
    Ok(folder)
}

async fn install_all(
    planned: Vec<Installation>,
    access: Access,
    variables: Vec<Variable>,
    results: &mut Results,
) -> Outcome<()> {
    let mut signals = Signals::listen()?;
    signals.include_hang_up()?;
    let builds = tokio::select! {
        builds = fetch_builds(&planned, &access) => builds?,
        _ = signals.next() => return Err(Failure::incomplete("nothing was changed")),
    };
    let shared = Arc::new(SharedInputs {
        access,
        variables,
        builds,
        uploads: Semaphore::new(MOST_UPLOADS),
        is_interrupted: watch::Sender::new(false),
    });
    let mut tasks = JoinSet::from_iter(planned.into_iter().map(|one| {
        let shared = shared.clone();
        async move { (one.session.destination.clone(), one.run(&shared).await) }
    }));
    loop {
        tokio::select! {
            done = tasks.join_next() => match done {
                Some(done) => {
                    let (destination, result) = done.map_err(Failure::incomplete)?;
                    results.note(destination, result);
                }
                None => return Ok(()),
            },
            _ = signals.next() => match shared.is_interrupted.send_replace(true) {
                false => tell("undoing what is half done"),
                true => return Err(Failure::incomplete(
                    "interrupted again; look in `testrig tokens list` for tokens that are left",
                )),
            },
        }
    }
}
