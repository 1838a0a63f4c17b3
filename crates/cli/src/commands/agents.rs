//! `testrig agents`

use std::borrow::Borrow;
use std::net::Ipv4Addr;
use std::process::ExitCode;

use clap::{ArgGroup, Subcommand};
use testrig_client::{Client, Feed, Follow, Update};
use testrig_plan::{Attribute, Attributes, IpRange, IpSwitching};
use testrig_protocol::client::{Action, AgentChange, HubAction};
use testrig_protocol::view::{AgentView, Snapshot};
use testrig_protocol::{AgentName, Weight};

use crate::connection::HubArgs;
use crate::failure::{Failure, Outcome};
use crate::hosts::{self, AddArgs, SshArgs};
use crate::outage::{Outage, PATIENCE};
use crate::output::{print, print_json, print_lines, tell};

/// List and change a hub's agents
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig agents list
  testrig agents offline lab-3 --wait")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    hub: HubArgs,
}

/// The agents that a change is for.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Chosen {
    /// The agents
    #[arg(value_name = "NAME")]
    names: Vec<AgentName>,
    /// All agents with this attribute, in place of names; may be repeated
    #[arg(long, value_name = "K=V")]
    select: Vec<Attribute>,
}

impl Chosen {
    async fn find(self, client: &mut Client) -> Outcome<Vec<AgentName>> {
        let (select, mut agents) = (Attributes::from_iter(self.select), client.agents().await?);
        if select.is_empty() {
            for name in &self.names {
                find(&agents, name)?;
            }
            return Ok(self.names);
        }
        agents.retain(|agent| agent.attributes.lacks(&select).is_none());
        if agents.is_empty() {
            return Err(Failure::bad_input(format!(
                "no agent matches {select}; see `testrig agents list`"
            )));
        }
        Ok(agents.into_iter().map(|agent| agent.name).collect())
    }
}

/// The same, where none means all.
#[derive(clap::Args)]
struct AnyChosen {
    /// The agents [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<AgentName>,
    /// All agents with this attribute, in place of names; may be repeated
    #[arg(long, value_name = "K=V", conflicts_with = "names")]
    select: Vec<Attribute>,
}

impl AnyChosen {
    async fn find(self, client: &mut Client) -> Outcome<Vec<AgentName>> {
        let Self { names, select } = self;
        Chosen { names, select }.find(client).await
    }
}

#[derive(Subcommand)]
enum Command {
    /// List the agents
    #[command(after_help = "Example:\n  testrig agents list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show one agent, with its counters
    #[command(after_help = "Example:\n  testrig agents show lab-3")]
    Show {
        /// The agent
        name: AgentName,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Give agents work again
    #[command(after_help = "Example:\n  testrig agents online lab-3 lab-4")]
    Online {
        #[command(flatten)]
        agents: Chosen,
    },
    /// Give agents no more work; what they have in hand finishes
    #[command(after_help = "Example:\n  testrig agents offline lab-3 --reason 'new disk' --wait")]
    Offline {
        #[command(flatten)]
        agents: Chosen,
        /// Why, for whoever wonders or waits for them
        #[arg(
            long,
            value_name = "TEXT",
            default_value = "",
            hide_default_value = true
        )]
        reason: String,
        /// Return only when their machines are free
        #[arg(long)]
        wait: bool,
    },
    /// Set an agent's weight, attributes and source addresses
    #[command(
        group = ArgGroup::new("change").required(true).multiple(true),
        after_help = "Examples:\n  testrig agents set lab-3 --weight 50 --attr group=a\n  testrig agents set lab-3 --ip-interface eth0 --ip-range 192.168.0.10-15 --ip-mask 255.255.255.0",
    )]
    Set {
        #[command(flatten)]
        agents: Chosen,
        /// Its share of a load, compared with the other agents' weights
        #[arg(long, value_name = "N", group = "change")]
        weight: Option<Weight>,
        /// An attribute to set; may be repeated
        #[arg(long, value_name = "K=V", group = "change")]
        attr: Vec<Attribute>,
        /// The IPv4 source addresses that its users take in turn, on Linux only
        #[arg(
            long,
            value_name = "FIRST-LAST",
            group = "change",
            requires = "ip_interface"
        )]
        ip_range: Option<IpRange>,
        /// The interface that they are added to while a load runs
        #[arg(long, value_name = "NAME", group = "change", requires = "ip_range")]
        ip_interface: Option<String>,
        /// Their mask
        #[arg(
            long,
            value_name = "MASK",
            default_value = "255.255.255.0",
            requires = "ip_range"
        )]
        ip_mask: Ipv4Addr,
        /// Have its users send from the machine's own address again
        #[arg(long, group = "change", conflicts_with = "ip_range")]
        no_ip: bool,
        /// Go back to the worker's own weight, attributes and address
        #[arg(long, group = "change")]
        reset: bool,
    },
    /// Make machines into workers over ssh: each gets the hub's build, a token and a service
    #[command(after_help = "Example:\n  testrig agents add root@spare-1 ann@spare-2 --attr rack=2")]
    Add(AddArgs),
    /// Take agents off the list; their workers are refused until they are admitted
    #[command(
        after_help = "Examples:\n  testrig agents remove lab-3\n  testrig agents remove --uninstall spare-1"
    )]
    Remove {
        #[command(flatten)]
        agents: Chosen,
        /// Also undo `agents add` on their hosts, and revoke their tokens
        #[arg(long)]
        uninstall: bool,
        #[command(flatten)]
        ssh: SshArgs,
    },
    /// Have workers hand their work over, and start again from the binary that is now at their path
    #[command(after_help = "Example:\n  testrig agents restart --select group=a")]
    Restart {
        #[command(flatten)]
        agents: Chosen,
    },
    /// Ask workers for their state now, and name those that do not answer within 3 seconds
    #[command(after_help = "Example:\n  testrig agents refresh")]
    Refresh {
        #[command(flatten)]
        agents: AnyChosen,
    },
    /// Delete fetched files, kept setups and the folders of earlier runs; for all agents, the hub's deployed files too
    #[command(after_help = "Example:\n  testrig agents clean lab-3")]
    Clean {
        #[command(flatten)]
        agents: AnyChosen,
    },
    /// Print the last 200 lines of a worker's log
    #[command(after_help = "Example:\n  testrig agents log lab-3")]
    Log {
        /// The agent
        name: AgentName,
    },
    /// Let a removed agent back in, or give its name to the next worker that claims it
    #[command(after_help = "Example:\n  testrig agents admit lab-3")]
    Admit {
        /// The agent
        name: AgentName,
    },
}

pub async fn run(args: Args) -> Outcome {
    let (access, mut connection) = args.hub.connect().await?;
    let client = &mut connection;
    match args.command {
        Command::List { json } => match client.agents().await? {
            agents if json => print_json(&agents)?,
            agents if agents.is_empty() => {
                tell("this hub has no agents; start one with `testrig worker`")
            }
            agents => print(testrig_report::agent_list(&agents))?,
        },
        Command::Show { name, json } => match find(&client.agents().await?, &name)? {
            agent if json => print_json(agent)?,
            agent => print(testrig_report::agent_details(agent))?,
        },
        Command::Online { agents } => {
            let names = agents.find(client).await?;
            change(client, &names, AgentChange::Online).await?
        }
        Command::Add(args) => return hosts::add(args, access, connection).await,
        Command::Remove {
            agents,
            uninstall: true,
            ssh,
        } => {
            let names = match agents.select.is_empty() {
                true => agents.names,
                false => agents.find(client).await?,
            };
            return hosts::uninstall(names, ssh, access, connection).await;
        }
        Command::Remove { agents, .. } => {
            let names = agents.find(client).await?;
            change(client, &names, AgentChange::Remove).await?
        }
        Command::Restart { agents } => {
            let names = agents.find(client).await?;
            print_lines(&client.act(Action::Hub(HubAction::Restart(names))).await?)?
        }
        Command::Refresh { agents } => {
            let names = agents.find(client).await?;
            print_lines(&client.act(Action::Hub(HubAction::Refresh(names))).await?)?
        }
        Command::Clean { agents } => {
            let names = agents.find(client).await?;
            print_lines(&client.act(Action::Hub(HubAction::Clean(names))).await?)?
        }
        Command::Log { name } => print_lines(&client.log(name).await?)?,
        Command::Offline {
            agents,
            reason,
            wait,
        } => {
            let names = agents.find(client).await?;
            change(client, &names, AgentChange::Offline(reason)).await?;
            if wait {
                let feed = Feed::start(access, connection, Follow::Current, false);
                await_drain(feed, &names).await?;
            }
        }
        Command::Set {
            agents,
            weight,
            attr,
            ip_range,
            ip_interface,
            ip_mask,
            no_ip,
            reset,
        } => {
            let addresses = ip_interface
                .zip(ip_range)
                .map(|(interface, range)| IpSwitching::new(interface, range, ip_mask));
            let (names, addresses) = (agents.find(client).await?, addresses.transpose()?);
            if !no_ip || reset || weight.is_some() || !attr.is_empty() {
                let attributes = attr.into_iter().collect();
                let set = AgentChange::Set {
                    reset,
                    weight,
                    attributes,
                    addresses,
                };
                change(client, &names, set).await?;
            }
            if no_ip {
                change(client, &names, AgentChange::NoAddresses).await?;
            }
        }
        Command::Admit { name } => change(client, &[name], AgentChange::Admit).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The `agents` are in the order of their names.
fn find<'a>(agents: &'a [impl Borrow<AgentView>], name: &AgentName) -> Outcome<&'a AgentView> {
    let unknown = || format!("no agent is named {name}; see `testrig agents list`");
    let found = agents.binary_search_by_key(&name, |agent| &agent.borrow().name);
    found
        .map(|index| agents[index].borrow())
        .map_err(|_| Failure::bad_input(unknown()))
}

async fn change(client: &mut Client, names: &[AgentName], change: AgentChange) -> Outcome<()> {
    print_lines(&client.act(Action::Agents(names.to_vec(), change)).await?)
}

async fn await_drain(mut feed: Feed, names: &[AgentName]) -> Outcome<()> {
    let (mut outage, mut names) = (Outage::default(), names.iter().peekable());
    while names.peek().is_some() {
        let update = feed.next().await;
        let Some(Update::State(Snapshot { agents, .. }, _)) = outage.bear(update, PATIENCE)? else {
            continue;
        };
        while let Some(&name) = names.peek() {
            match find(&agents, name)? {
                agent if agent.run.is_none() => print(format!("{name} is free"))?,
                agent if agent.draining => break,
                _ => {
                    return Err(Failure::incomplete(format!(
                        "{name} was brought online again before it was free"
                    )));
                }
            }
            names.next();
        }
    }
    Ok(())
}
