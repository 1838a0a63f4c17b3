//! The hub's side of TestOptimal's protocol: its agents, and the execution that each address has open.
//!
//! Both are kept only in memory. After a restart, an agent is known again only by an execution that waits for its answer.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::http::StatusCode;
use testrig_controller::Input;
use testrig_executor::mbt::{self, Call, Refusal, Relay, Reply, Report};
use testrig_model::Document;
use testrig_plan::{Names, Plan, Secrets, Work};
use testrig_planfile::{Draft, PlanError};
use testrig_protocol::client::{Action, Answer};
use testrig_protocol::model::{self, ABORT, ExecutorHello, Failure, Status, ToExecutor};
use testrig_protocol::token::{Digest, Principal, Secret, Token};
use testrig_protocol::view::RunView;
use testrig_protocol::worker::Instance;
use testrig_protocol::{RunId, units};
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use crate::executions::ExecutionHandle;
use crate::state::HubState;
use crate::{clients, executors, models, runs};

/// Beyond this many agents, the one that has been silent longest is forgotten.
const MOST_AGENTS: usize = 4096;
/// An agent waits this long for a model that has not been started.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// A caller waits this long for the verdict of a run that is ending.
const LONGEST_ENDING: Duration = Duration::from_secs(10);

struct Agent {
    model: String,
    address: IpAddr,
    /// The execution that was open when it registered.
    run: Option<RunId>,
    relay: Option<Relay>,
}

/// An execution that an address has started.
#[derive(Clone)]
struct Opened {
    run: RunId,
    names: Names,
    principal: Principal,
}

/// An agent, and when it was last heard.
type Registered = (Instant, Arc<tokio::sync::Mutex<Agent>>);

struct MbtServer {
    hub: Arc<HubState>,
    agents: Mutex<HashMap<Digest, Registered>>,
    opened: tokio::sync::Mutex<BTreeMap<IpAddr, Opened>>,
}

pub(crate) fn serve(
    listener: TcpListener,
    allowed: Vec<IpAddr>,
    hub: Arc<HubState>,
) -> impl Future<Output = String> {
    let server = Arc::new(MbtServer {
        hub,
        agents: Mutex::default(),
        opened: Default::default(),
    });
    mbt::serve(listener, allowed, move |address, call| {
        let server = server.clone();
        async move {
            match call {
                Call::Next { agent, report } => server.next(address, &agent, report).await,
                Call::Register { model } => server.register(address, model).await,
                // A caller that hangs up must not leave a run that nobody can close.
                Call::Exec { password, model } => {
                    tokio::spawn(async move { server.start(address, &password, &model).await })
                        .await
                        .unwrap_or_else(|_| Err(stopping()))
                }
                call => server.manage(address, call).await,
            }
        }
    })
}

fn stopping() -> Refusal {
    Refusal(
        StatusCode::SERVICE_UNAVAILABLE,
        "the hub is stopping".to_owned(),
    )
}

fn refusal(answer: Option<Answer>) -> Refusal {
    match answer {
        Some(Answer::Refused(why)) => Refusal(StatusCode::CONFLICT, why),
        Some(Answer::Failed(why)) => Refusal(StatusCode::SERVICE_UNAVAILABLE, why),
        _ => stopping(),
    }
}

fn plan_of(names: &Names, graph: &str) -> Result<Plan, PlanError> {
    let mut plan = Draft::from_model(Document::stored(names, graph)?.facts()).finish()?;
    if let Work::Model(model) = &mut plan.work {
        testrig_model::vet(&testrig_model::Graph::of(model)?.into(), model)?;
        model.again = [
            &["testrig", "model", "drive", &names.name][..],
            &["--", "COMMAND"],
        ]
        .map(|words| words.iter().map(|&word| word.to_owned()).collect());
    }
    Ok(plan)
}

/// What an execution knows an agent by. It is stored, and does not give the id away.
fn key_of(id: &Secret) -> Instance {
    Instance(id.digest().prefix())
}

fn attach(
    execution: &ExecutionHandle,
    address: IpAddr,
    id: &Secret,
    unheard: Option<(String, model::StepResult)>,
) -> Relay {
    let (attached, messages) = execution.attach(ExecutorHello {
        name: address.to_string(),
        key: Some(key_of(id)),
        unheard,
        lease: None,
        is_polling: true,
    });
    Relay::new(messages, move |answer| attached.answer(answer, false))
}

impl MbtServer {
    fn agents(&self) -> MutexGuard<'_, HashMap<Digest, Registered>> {
        self.agents.lock().expect("no holder panics")
    }

    async fn start(&self, address: IpAddr, password: &str, model: &str) -> Reply {
        let principal = password
            .parse::<Token>()
            .ok()
            .and_then(|token| self.hub.keyring.principal_of(&token));
        let (principal, _) = principal.ok_or(Refusal(
            StatusCode::UNAUTHORIZED,
            "the password must be one of this hub's tokens".to_owned(),
        ))?;
        if !principal.may_submit() {
            return Err(Refusal(
                StatusCode::FORBIDDEN,
                format!(
                    "a {} token cannot start a model; use a runner's or an admin's",
                    principal.role.name()
                ),
            ));
        }
        let mut opened = self.opened.lock().await;
        if let Some(Opened { run, .. }) = opened.get(&address) {
            return Err(Refusal(
                StatusCode::CONFLICT,
                format!("{address} has run {run} open; release it with action=close"),
            ));
        }
        let (names, graph) = models::fetch(model, &self.hub.history.store)
            .await
            .map_err(|why| Refusal(StatusCode::NOT_FOUND, why))?;
        let own = names.clone();
        let plan = spawn_blocking(move || plan_of(&own, &graph))
            .await
            .map_err(|_| stopping())?;
        let plan = plan.map_err(|why| Refusal(StatusCode::UNPROCESSABLE_ENTITY, why.sentence()))?;
        match runs::submit(plan.into(), Secrets::default(), &self.hub, &principal).await {
            Some(Answer::Submitted(run)) => {
                opened.insert(
                    address,
                    Opened {
                        run,
                        names,
                        principal,
                    },
                );
                Ok(format!("OK: started run {run}"))
            }
            other => Err(refusal(other)),
        }
    }

    /// The run of this model that an address has open, even if that has finished.
    async fn own_run(&self, address: IpAddr, model: &str) -> Option<RunId> {
        let opened = self.opened.lock().await;
        Names::find(opened.get(&address), |one| &one.names, model).map(|one| one.run)
    }

    async fn register(&self, address: IpAddr, model: String) -> Reply {
        let running = executors::of_model(&model, Duration::ZERO, |_| true, &self.hub).await;
        let own = self.own_run(address, &model).await;
        let is_own_going = self
            .hub
            .dispatcher
            .read(move |controller| own.is_some_and(|run| controller.is_open(run)))
            .await
            == Some(true);
        let run = own
            .filter(|_| is_own_going)
            .or(running.map(|execution| execution.run))
            .or(own);
        if run.is_none() {
            models::find(&model, &self.hub.history.store)
                .await
                .map_err(|why| Refusal(StatusCode::NOT_FOUND, why))?;
        }
        let id = Secret::generate();
        let agent = Agent {
            model,
            address,
            run,
            relay: None,
        };
        self.admit(&id, agent);
        Ok(id.to_string())
    }

    fn admit(&self, id: &Secret, agent: Agent) -> Arc<tokio::sync::Mutex<Agent>> {
        let (mut agents, agent) = (self.agents(), Arc::new(tokio::sync::Mutex::new(agent)));
        if agents.len() >= MOST_AGENTS
            && let Some(oldest) = agents
                .iter()
                .min_by_key(|(_, (heard, _))| *heard)
                .map(|(id, _)| id.clone())
        {
            agents.remove(&oldest);
        }
        agents.insert(id.digest(), (Instant::now(), agent.clone()));
        agent
    }

    /// An agent from before a restart. Its report is on a step that the hub has forgotten.
    fn readmit(
        &self,
        address: IpAddr,
        id: &Secret,
        report: &Report,
    ) -> Option<Arc<tokio::sync::Mutex<Agent>>> {
        let key = key_of(id);
        let execution = (self.hub.executions)
            .find(|all| all.into_iter().find(|one| one.awaited.contains(&key)))?;
        let answer =
            Some(report.clone().answer(false)).filter(|answer| answer.status == Status::Fail);
        let unheard = answer.map(|answer| ("the step before the hub's restart".to_owned(), answer));
        let agent = Agent {
            model: String::new(),
            address,
            run: Some(execution.run),
            relay: Some(attach(&execution, address, id, unheard)),
        };
        Some(self.admit(id, agent))
    }

    async fn next(&self, address: IpAddr, id: &str, report: Report) -> Reply {
        let id = id.parse::<Secret>().map_err(|_| Refusal::unknown_agent())?;
        let known = self.agents().get_mut(&id.digest()).map(|(heard, agent)| {
            *heard = Instant::now();
            agent.clone()
        });
        let agent = known.or_else(|| self.readmit(address, &id, &report));
        let agent = agent.ok_or_else(Refusal::unknown_agent)?;
        let agent = &mut *agent.lock().await;
        let relay = match &mut agent.relay {
            Some(relay) => relay,
            None => {
                let relay = self.attach_agent(agent, &id).await?;
                agent.relay.insert(relay)
            }
        };
        let last = relay.owes_last_step().then(|| report.clone().answer(true));
        let reply = relay.next(report).await;
        // The execution does not wait long for that answer. If it has taken it, this changes nothing.
        if let Some((run, answer)) = agent
            .run
            .zip(last.filter(|last| last.status == Status::Fail))
        {
            let failure = Failure::at(ABORT, &agent.address.to_string(), &answer);
            self.hub
                .dispatcher
                .tell(Input::LateFailure(run, failure.into()))
                .await;
        }
        reply
    }

    /// Attaches an agent to its execution, once that has started.
    async fn attach_agent(&self, agent: &mut Agent, id: &Secret) -> Result<Relay, Refusal> {
        let execution = match agent
            .run
            .or(self.own_run(agent.address, &agent.model).await)
        {
            Some(run) => executors::of_run(run, &self.hub).await,
            None => {
                let found =
                    executors::of_model(&agent.model, LONGEST_WAIT, |_| true, &self.hub).await;
                Some(found.ok_or(Refusal(
                    StatusCode::GATEWAY_TIMEOUT,
                    "the model has not been started in 10m; ask again".to_owned(),
                ))?)
            }
        };
        match execution {
            Some(execution) => {
                agent.run = Some(execution.run);
                Ok(attach(&execution, agent.address, id, None))
            }
            None if self.hub.dispatcher.has_stopped() => Err(stopping()),
            None => {
                let (done, messages) = tokio::sync::mpsc::unbounded_channel();
                let _ = done.send(ToExecutor::Done);
                Ok(Relay::new(messages, drop))
            }
        }
    }

    async fn manage(&self, address: IpAddr, call: Call) -> Reply {
        let opened = self.opened.lock().await.get(&address).cloned();
        let Opened { run, principal, .. } = opened.ok_or(Refusal(
            StatusCode::CONFLICT,
            format!("{address} has no execution open; start one with action=exec"),
        ))?;
        let view = self.view(run).await?;
        match call {
            Call::Summary => Ok(units::without_colour(&testrig_report::summary(
                &testrig_report::Results::new(view, &[]),
            ))),
            Call::Save { description } => {
                let saved = self
                    .hub
                    .history
                    .store
                    .describe(run, &format!("{description:.200}"))
                    .await;
                saved.map_err(|error| {
                    Refusal(
                        StatusCode::SERVICE_UNAVAILABLE,
                        format!("the hub's database failed: {error}"),
                    )
                })?;
                Ok(format!("OK: saved run {run}"))
            }
            _ => {
                if view.verdict.is_none()
                    && let failed @ (None | Some(Answer::Failed(_))) =
                        clients::act(Action::Stop(run), &self.hub, &principal).await
                {
                    return Err(refusal(failed));
                }
                if matches!(call, Call::Close) {
                    self.opened.lock().await.remove(&address);
                }
                Ok(format!(
                    "OK: run {run} has ended as {}",
                    self.view(run).await?.phase()
                ))
            }
        }
    }

    /// A run whose walks are over is waited for, so that a stop cannot take its verdict away.
    async fn view(&self, run: RunId) -> Result<RunView, Refusal> {
        let began = Instant::now();
        loop {
            let execution = self
                .hub
                .executions
                .find(|all| all.into_iter().find(|one| one.run == run));
            let is_walking = match execution {
                Some(execution) => execution.is_walking().await,
                None => false,
            };
            match runs::find(run, &self.hub).await {
                Some(Answer::Run(view))
                    if view.verdict.is_some()
                        || is_walking && !view.ending
                        || began.elapsed() > LONGEST_ENDING =>
                {
                    return Ok(*view);
                }
                Some(Answer::Run(_)) => self.hub.executions.change().await,
                other => return Err(refusal(other)),
            }
        }
    }
}
