//! The rig's state in Prometheus's text format. It is made afresh for each scrape, so nothing that is gone lingers.

use std::sync::atomic::Ordering::Relaxed;

use prometheus::{CounterVec, GaugeVec, Opts, Registry, Result, TextEncoder};
use testrig_protocol::Verdict;
use testrig_protocol::handshake::VERSION;
use testrig_protocol::suite::Outcome;
use testrig_protocol::view::{AgentState, Kind, RunState, RunView, Snapshot};

use crate::state::HubState;

type Samples<const N: usize> = Vec<([String; N], f64)>;

/// A run's samples, each with the value of a third label.
type Parts = Vec<(String, f64)>;

/// A name that ends in `_total` is a counter's.
fn add<const N: usize>(
    to: &Registry,
    name: &str,
    help: &str,
    labels: [&str; N],
    samples: Samples<N>,
) -> Result<()> {
    let options = Opts::new(name, help).namespace("testrig");
    if name.ends_with("_total") {
        let counters = CounterVec::new(options, &labels)?;
        samples
            .iter()
            .for_each(|(labels, value)| counters.with_label_values(labels).inc_by(*value));
        to.register(Box::new(counters))
    } else {
        let gauges = GaugeVec::new(options, &labels)?;
        samples
            .iter()
            .for_each(|(labels, value)| gauges.with_label_values(labels).set(*value));
        to.register(Box::new(gauges))
    }
}

pub(crate) fn render(rig: &Snapshot, hub: &HubState) -> Result<String> {
    let all = &Registry::new();
    add_hub(all, rig, hub)?;
    add_agents(all, rig)?;
    add_runs(
        all,
        &Vec::from_iter(rig.runs.iter().filter(|run| run.state == RunState::Running)),
    )?;
    TextEncoder::new().encode_to_string(&all.gather())
}

fn add_hub(all: &Registry, rig: &Snapshot, hub: &HubState) -> Result<()> {
    add(
        all,
        "build_info",
        "The hub's version.",
        ["version"],
        vec![([VERSION.to_owned()], 1.0)],
    )?;
    add(
        all,
        "store_up",
        "Whether the database works.",
        [],
        vec![([], hub.history.is_healthy().into())],
    )?;
    let runs = [RunState::Queued, RunState::Running].map(|state| {
        (
            [state.to_string()],
            rig.runs.iter().filter(|run| run.state == state).count() as f64,
        )
    });
    add(
        all,
        "runs",
        "Runs that have not ended.",
        ["state"],
        runs.into(),
    )?;
    // A series that starts at one shows no increase.
    let ended = hub.history.ended.borrow().clone();
    let pairs = Kind::ALL
        .into_iter()
        .flat_map(|kind| Verdict::ALL.map(|verdict| [kind.to_string(), verdict.to_string()]));
    let ended = pairs.map(|pair| (pair.clone(), ended.get(&pair).copied().unwrap_or(0) as f64));
    add(
        all,
        "runs_ended_total",
        "Runs that have ended since the hub started.",
        ["kind", "verdict"],
        ended.collect(),
    )?;
    let deliveries = ["delivered", "given_up"]
        .into_iter()
        .zip(&hub.deliveries)
        .map(|(outcome, count)| ([outcome.to_owned()], count.load(Relaxed) as f64));
    add(
        all,
        "webhooks_total",
        "Webhook posts that were delivered or given up.",
        ["outcome"],
        deliveries.collect(),
    )
}

fn add_agents(all: &Registry, rig: &Snapshot) -> Result<()> {
    let states = [
        AgentState::Ready,
        AgentState::Running,
        AgentState::Waiting,
        AgentState::Disconnected,
        AgentState::Offline,
    ];
    let states = states.map(|state| {
        (
            [format!("{state:?}").to_lowercase()],
            rig.agents
                .iter()
                .filter(|agent| agent.state == state)
                .count() as f64,
        )
    });
    add(
        all,
        "agents",
        "Agents in the list.",
        ["state"],
        states.into(),
    )?;
    let sampled = || {
        rig.agents
            .iter()
            .filter(|agent| agent.counters.is_some())
            .map(|agent| ([agent.name.to_string()], agent))
    };
    add(
        all,
        "agent_cpu_ratio",
        "The share of the agent's cores that is in use.",
        ["agent"],
        sampled()
            .map(|(name, agent)| (name, f64::from(agent.cpu_percent) / 100.0))
            .collect(),
    )?;
    add(
        all,
        "agent_memory_bytes",
        "The memory in use on the agent's machine.",
        ["agent"],
        sampled()
            .map(|(name, agent)| (name, agent.memory_bytes as f64))
            .collect(),
    )?;
    add(
        all,
        "agent_users",
        "The users that the agent is running.",
        ["agent"],
        sampled()
            .map(|(name, agent)| (name, agent.users.into()))
            .collect(),
    )
}

fn add_runs(all: &Registry, runs: &[&RunView]) -> Result<()> {
    let each = |value: fn(&RunView) -> Option<f64>| {
        Vec::from_iter(
            runs.iter()
                .filter_map(|run| Some(([run.id.to_string(), run.name.clone()], value(run)?))),
        )
    };
    let split = |parts: fn(&RunView) -> Option<Parts>| {
        let parts = runs.iter().flat_map(|run| {
            parts(run)
                .into_iter()
                .flatten()
                .map(|(part, value)| ([run.id.to_string(), run.name.clone(), part], value))
        });
        Vec::from_iter(parts)
    };
    add(
        all,
        "load_requests_total",
        "Requests that have ended, the failed ones too.",
        ["run", "name"],
        each(|run| Some(run.load.as_ref()?.requests as f64)),
    )?;
    add(
        all,
        "load_failed_total",
        "Requests that have failed.",
        ["run", "name"],
        each(|run| Some(run.load.as_ref()?.failed as f64)),
    )?;
    add(
        all,
        "load_latency_seconds",
        "The latency of all the run's requests so far.",
        ["run", "name", "statistic"],
        split(|run| {
            Some(
                run.load
                    .as_ref()?
                    .latency_ms
                    .named()
                    .into_iter()
                    .filter_map(|(name, ms)| Some((name.to_owned(), ms? / 1e3)))
                    .collect(),
            )
        }),
    )?;
    add(
        all,
        "suite_tests",
        "Results of tests so far.",
        ["run", "name", "outcome"],
        split(|run| {
            let counts = &run.suite.as_ref()?.counts;
            Some(
                Outcome::ALL
                    .map(|outcome| {
                        (
                            outcome.to_string().replace(' ', "_"),
                            counts.of(outcome).into(),
                        )
                    })
                    .into(),
            )
        }),
    )?;
    add(
        all,
        "replay_cases_total",
        "Cases that have been played.",
        ["run", "name", "outcome"],
        split(|run| {
            let counts = run.replay.as_ref()?.counts;
            Some(
                [
                    ("matched", counts.matched),
                    ("mismatched", counts.mismatched),
                    ("error", counts.errors),
                    ("blocked", counts.blocked),
                ]
                .map(|(name, count)| (name.to_owned(), count as f64))
                .into(),
            )
        }),
    )?;
    add(
        all,
        "model_steps_total",
        "Steps that have been answered.",
        ["run", "name"],
        each(|run| Some(run.model.as_ref()?.steps as f64)),
    )
}
