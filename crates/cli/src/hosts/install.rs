//! Changing one host into a worker, or else leaving it and the hub as they were.

use std::time::Duration;

use tempfile::TempDir;
use testrig_client::{Access, Address, HUB_VARIABLE, TOKEN_VARIABLE};
use testrig_plan::Attributes;
use testrig_protocol::AgentName;
use testrig_protocol::builds::Build;
use testrig_protocol::client::{Action, AgentChange, HubAction};
use testrig_protocol::token::{Principal, Role, Secret};
use testrig_protocol::units::duration;
use testrig_protocol::view::{AgentState, AgentView};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep};

use super::SSH_ATTRIBUTE;
use super::hub::{act, agents, revoke};
use super::service::{self, Description, Variable};
use super::ssh::Session;

const LONGEST_START: Duration = Duration::from_secs(60);
const UNDOES: &str = "the host undoes its changes by itself";
const ROLL_CALL: Duration = Duration::from_millis(200);

/// What all hosts of a command share.
pub struct SharedInputs {
    pub access: Access,
    pub variables: Vec<Variable>,
    /// A folder of builds, each named by its hash.
    pub builds: TempDir,
    pub uploads: Semaphore,
    pub is_interrupted: watch::Sender<bool>,
}

pub struct Installation {
    pub session: Session,
    pub host: Description,
    pub name: AgentName,
    /// The attributes that the worker's token gives it.
    pub attributes: Attributes,
    /// The hub's addresses, of which the host keeps the first that it can reach.
    pub addresses: Vec<Address>,
    pub build: Build,
    /// Earlier tokens, which stay valid until the new worker has joined.
    pub old_tokens: Vec<String>,
    /// The hub has this agent already.
    pub was_listed: bool,
    /// The hub has been told to let it in.
    pub is_admitted: bool,
}

impl Installation {
    pub async fn run(mut self, shared: &SharedInputs) -> Result<String, String> {
        let (token, access) = (token_name(&self.name), &shared.access);
        let mut interruption = shared.is_interrupted.subscribe();
        let outcome = tokio::select! {
            outcome = self.install(&token, shared) => Some(outcome),
            _ = interruption.wait_for(|&is_interrupted| is_interrupted) => None,
        };
        let outcome = match outcome {
            Some(Ok(words)) => Some(self.session.step("keep").await.map(|_| words)),
            unfinished => unfinished,
        };
        let why = match outcome {
            Some(Ok(words)) => {
                for old in &self.old_tokens {
                    revoke(old, access)
                        .await
                        .map_err(|left| format!("{words}, but {left}"))?;
                }
                return Ok(words);
            }
            Some(Err(why)) => match self.session.step("undo").await {
                Ok(_) => format!("{why}\n  the host is as it was"),
                Err(_) if self.session.has_ended => format!("{why}\n  {UNDOES}"),
                Err(left) => format!(
                    "{why}\n  the host may keep files ({left}); add it again, and then uninstall it"
                ),
            },
            None => format!("it was interrupted; {UNDOES}"),
        };
        drop(self.session);
        let revoked = revoke(&token, access).await;
        if self.is_admitted && !self.was_listed {
            // The agent is on the list only if it got as far as joining.
            let _ = act(Action::Agents(vec![self.name], AgentChange::Remove), access).await;
        }
        Err(match revoked {
            Ok(()) => why,
            Err(left) => format!("{why}\n  {left}"),
        })
    }

    async fn install(&mut self, token_name: &str, shared: &SharedInputs) -> Result<String, String> {
        let access = &shared.access;
        self.session.step("prepare").await?;
        self.upload(shared).await?;
        self.session.step("try_build").await?;

        let principal = Principal {
            name: token_name.to_owned(),
            role: Role::Worker,
            select: self.attributes.clone(),
        };
        let token = act(Action::Hub(HubAction::CreateToken(principal)), access).await?;
        let mut variables = shared.variables.clone();
        variables.push(Variable::new(TOKEN_VARIABLE, token));
        let hub = self.find_hub(&variables).await?;
        variables.push(Variable::new(HUB_VARIABLE, &hub));
        let settings = self.host.settings(&self.name, token_name, &variables);
        self.session.send_text("settings", &settings).await?;
        self.session
            .send_text("unit", &service::unit(&self.name))
            .await?;

        self.session.step("stop").await?;
        self.free_name(access).await?;
        let agent = match self.start(access).await {
            Ok(agent) => agent,
            Err(why) => return Err(why + &self.log().await),
        };
        let name = &self.name;
        Ok(match agent.state {
            AgentState::Offline => format!(
                "{name} has joined {hub}, and is offline until `testrig agents online {name}`"
            ),
            _ => format!("{name} has joined {hub}, and is ready"),
        })
    }

    async fn upload(&mut self, shared: &SharedInputs) -> Result<(), String> {
        let _turn = shared.uploads.acquire().await;
        let path = shared.builds.path().join(self.build.sha256.to_string());
        let file = tokio::fs::File::open(&path).await;
        let file = file.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        self.session.send("testrig", file, self.build).await
    }

    async fn find_hub(&mut self, variables: &[Variable]) -> Result<Address, String> {
        let variables = Vec::from_iter(self.host.variables().chain(variables.iter().cloned()));
        let mut attempts = String::new();
        for hub in &self.addresses {
            let address = Variable::new(HUB_VARIABLE, hub);
            let all = variables.iter().chain([&address]);
            let text = String::from_iter(all.map(|one| one.line() + "\n"));
            self.session.send_text("variables", &text).await?;
            match self.session.step("try_hub").await {
                Ok(_) => return Ok(hub.clone()),
                Err(why) => attempts += &format!("\n  {}", why.trim_start_matches("error: ")),
            }
        }
        Err(format!(
            "it cannot reach the hub; give an address that it can with --hub-address, or its proxy with --env HTTPS_PROXY{attempts}"
        ))
    }

    /// Waits until the hub has seen the old worker go, and unbinds the name from that one's secret.
    async fn free_name(&mut self, access: &Access) -> Result<(), String> {
        let deadline = Instant::now() + LONGEST_START;
        while self.connected_agent(access).await?.is_some() {
            if Instant::now() > deadline {
                let name = &self.name;
                return Err(format!("another worker is connected as {name}; stop it"));
            }
            sleep(ROLL_CALL).await;
        }
        self.is_admitted = true;
        // The hub refuses this for a name that it has never seen.
        let admit = Action::Agents(vec![self.name.clone()], AgentChange::Admit);
        let _ = act(admit, access).await;
        Ok(())
    }

    async fn start(&mut self, access: &Access) -> Result<AgentView, String> {
        let started = self.session.step("start").await;
        started.map_err(|why| format!("its service did not start: {why}"))?;
        let deadline = Instant::now() + LONGEST_START;
        loop {
            let is_this_one = |agent: &AgentView| {
                agent.attributes.get(SSH_ATTRIBUTE) == self.attributes.get(SSH_ATTRIBUTE)
            };
            if let Some(agent) = self.connected_agent(access).await?.filter(is_this_one) {
                return Ok(agent);
            }
            self.session.step("is_running").await?;
            if Instant::now() > deadline {
                let limit = duration(LONGEST_START);
                return Err(format!("its worker has not joined in {limit}"));
            }
            sleep(ROLL_CALL).await;
        }
    }

    async fn log(&mut self) -> String {
        let log = self.session.step("log").await.unwrap_or_default();
        String::from_iter(log.lines().map(|line| format!("\n  | {line}")))
    }

    async fn connected_agent(&self, access: &Access) -> Result<Option<AgentView>, String> {
        let mut agents = agents(access).await?.into_iter();
        Ok(agents.find(|agent| agent.name == self.name && agent.connected))
    }
}

/// Each token's name is new, so that an old token can stay valid beside it, and another hub's is never taken for it.
fn token_name(agent: &AgentName) -> String {
    let agent = String::from_iter(agent.as_str().chars().filter(char::is_ascii));
    format!("agent-{agent:.24}-{:.8}", Secret::generate().to_string())
}
