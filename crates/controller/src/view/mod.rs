//! The controller's state as people see it.

pub(crate) mod load;
mod replay;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use testrig_protocol::conditions::Conditions;
use testrig_protocol::files::Collected;
use testrig_protocol::model::ModelView;
use testrig_protocol::record::{Closing, LeaseState};
use testrig_protocol::replay::{Counts, ReplayView};
use testrig_protocol::suite::AgentTests;
use testrig_protocol::view::{AgentOutput, AgentView, LoadView, RunAgent, RunState, RunView};
use testrig_protocol::worker::Stage;
use testrig_protocol::{AgentName, RunId, Time};

use crate::agent::Agent;
use crate::judge;
use crate::lease::Lease;
use crate::rig::Rig;
use crate::run::Run;

const MOST_OUTPUTS: usize = 10;
/// Charts wait no longer than this for a silent agent's seconds.
pub(crate) const LONGEST_LAG: u32 = 2;

pub(crate) fn agent(agent: &Agent, lease: Option<&Lease>, now: Time) -> AgentView {
    let counters = agent.samples.back().copied();
    AgentView {
        name: agent.record.name.clone(),
        state: agent.state(),
        draining: lease.is_some() && agent.is_withdrawn(),
        connected: agent.link.is_some(),
        weight: agent.weight(),
        attributes: agent.attributes.clone(),
        run: agent.lease.map(|lease| lease.run),
        users: lease.map_or(0, |lease| lease.record.progress.using.users),
        cpu_percent: counters.map_or(0.0, |counters| counters.cpu_percent),
        memory_bytes: counters.map_or(0, |counters| counters.memory_bytes),
        counters,
        monitor_only: agent.record.monitor_only,
        ephemeral: agent.record.ephemeral,
        ip_switching: agent.record.addresses.clone(),
        offline_reason: agent.record.offline_reason.clone(),
        set_weight: agent.record.set_weight,
        set_attributes: agent.record.set_attributes.clone(),
        interfaces: agent.interfaces.clone(),
        version: (agent.upgrade.as_ref().map(|one| one.version.clone()))
            .or_else(|| agent.record.version.clone()),
        upgrade: agent.upgrade.as_ref().map(|one| one.reason.clone()),
        slots: agent.record.slots,
        disk: agent.link.and_then(|link| link.disk),
        away_seconds: agent.record.away_since.map(|at| now.since(at).as_secs()),
    }
}

/// A run that is not yet known to be finished, without its long lists.
pub(crate) fn in_brief(run: &Run, rig: &Rig) -> RunView {
    let mut view = describe(run, rig, false);
    view.warnings = judge::warnings(run, &view);
    let open = run
        .suite
        .as_ref()
        .map(|suite| suite.buckets().filter(|one| one.done < one.size));
    view.buckets = open.map(|open| open.cloned().collect());
    view
}

pub(crate) fn so_far(run: &Run, rig: &Rig) -> RunView {
    in_full(run, in_brief(run, rig))
}

pub(crate) fn result(run: &Run, rig: &Rig) -> RunView {
    let mut view = in_full(run, describe(run, rig, true));
    (view.state, view.ending, view.finished_at) = (RunState::Finished, false, Some(rig.now));
    let left = run
        .leases
        .iter()
        .map(|l| (l.record.agent.clone(), l.record.standing.collected.clone()));
    // An execution that was cut off could not say that it had ended.
    if let Some(model) = &mut view.model {
        model.settle();
    }
    view.belongings = left
        .filter(|(_, collected)| *collected != Collected::default())
        .collect();
    // A search sets its own rate.
    let is_search = run.plan.work.load().is_some_and(|load| load.finds_capacity);
    let scaled = run.record.load.shape.is_some() && !is_search;
    view.conditions = Some(Conditions::of(&run.plan, scaled));
    judge::conclude(run, &mut view);
    view
}

/// Of a run that has not finished.
fn proxies(plan: &testrig_plan::Plan) -> Vec<String> {
    let all = plan.work.http().into_iter().flat_map(|http| &http.proxies);
    let names = all.map(|(_, proxy)| proxy.base().to_owned());
    BTreeSet::from_iter(names).into_iter().collect()
}

pub(crate) fn state(run: &Run) -> RunState {
    match run.record.started.is_some() || run.live().next().is_some() {
        true => RunState::Running,
        false => RunState::Queued,
    }
}

fn describe(run: &Run, rig: &Rig, finished: bool) -> RunView {
    let span = run.elapsed(
        run.record
            .closed
            .as_ref()
            .map_or(rig.now, |closed| closed.0),
    );
    let load = run.plan.work.load().map(|load| match finished {
        true => load::result(run, load, span),
        false => load::so_far(run, load, span),
    });
    let suite = run
        .suite
        .as_ref()
        .zip(run.plan.work.tests())
        .map(|(suite, tests)| {
            let view = suite.so_far(run, tests, span, rig.now);
            if finished {
                suite.conclude(run, view)
            } else {
                view
            }
        });
    let replay = run
        .plan
        .work
        .replay()
        .map(|asked| replay::describe(run, asked));
    // A replay is complete once its last pass has begun, which may be its only one.
    let is_playing = replay.is_some() && matches!(run.record.closed, Some((_, Closing::Complete)));
    RunView {
        id: run.record.id,
        name: run.plan.name.clone(),
        description: String::new(),
        owner: run.plan.owner.clone(),
        origin: run.plan.origin.clone(),
        kind: (&run.plan.work).into(),
        state: state(run),
        verdict: None,
        reasons: Vec::new(),
        warnings: Vec::new(),
        waiting: run.waiting.clone(),
        ending: !run.is_open() && !is_playing,
        submitted_at: run.record.submitted,
        started_at: run.record.started,
        finished_at: None,
        agents: agents(run, load.as_ref(), finished),
        load: load.filter(|_| replay.is_none()),
        suite,
        replay,
        model: run.plan.work.model().map(|asked| {
            let books = run.record.model.as_ref();
            run.with_late_failure(
                books.map_or_else(|| ModelView::of(asked), |books| books.view.in_brief()),
            )
        }),
        buckets: None,
        proxies: proxies(&run.plan),
        conditions: None,
        baseline: run
            .plan
            .baseline
            .as_ref()
            .map(|baseline| RunId(baseline.run)),
        comparison: None,
        outputs: Vec::new(),
        belongings: Vec::new(),
        events: Vec::new(),
    }
}

fn in_full(run: &Run, view: RunView) -> RunView {
    let mut by_output: BTreeMap<&String, Vec<AgentName>> = BTreeMap::new();
    for record in run.leases.iter().map(|lease| &lease.record) {
        by_output
            .entry(&record.standing.output)
            .or_default()
            .push(record.agent.clone());
    }
    let outputs = by_output
        .into_iter()
        .filter(|(output, _)| !output.is_empty());
    let outputs = outputs
        .take(MOST_OUTPUTS)
        .map(|(output, agents)| AgentOutput {
            agents,
            output: output.clone(),
        });
    RunView {
        buckets: run
            .suite
            .as_ref()
            .map(|suite| suite.buckets().cloned().collect()),
        outputs: outputs.collect(),
        replay: view.replay.map(|replay| ReplayView {
            mismatches: run.record.replay.mismatches.clone(),
            ..replay
        }),
        model: run
            .record
            .model
            .as_ref()
            .map(|books| run.with_late_failure(books.view.clone()))
            .or(view.model),
        events: run.record.events.clone(),
        ..view
    }
}

/// One row for each agent, however many leases it has had.
fn agents(run: &Run, load: Option<&LoadView>, finished: bool) -> Vec<RunAgent> {
    let mut by_name: BTreeMap<&AgentName, Vec<&Lease>> = BTreeMap::new();
    let took_part =
        |l: &&Lease| l.has_worked() || l.is_live() || l.record.standing.listing.is_some();
    for lease in run.leases.iter().filter(took_part) {
        by_name.entry(&lease.record.agent).or_default().push(lease);
    }
    let rows = by_name.into_iter().filter_map(|(name, leases)| {
        let (latest, earlier) = leases.split_last()?;
        let mut total = Cow::Borrowed(&latest.record.total);
        earlier
            .iter()
            .for_each(|lease| total.to_mut().merge(&lease.record.total));
        let stage = latest.record.standing.stage;
        Some(RunAgent {
            name: name.clone(),
            weight: latest.record.weight,
            users: leases.iter().map(|lease| lease.record.peak_users).max()?,
            requests: total.requests(),
            failed: total.failed(),
            rate: load.map_or(0.0, |load| match finished {
                true => total.requests() as f64 * load.rate / load.requests.max(1) as f64,
                false => leases
                    .iter()
                    .map(|l| {
                        l.rate(if run.plan.work.replay().is_some() {
                            l.whole_seconds() * u32::from(l.is_live())
                        } else {
                            load.whole_seconds
                        })
                    })
                    .sum::<u64>() as f64,
            }),
            latency_ms: (&total.latency).into(),
            lost: leases
                .iter()
                .any(|lease| lease.record.state == LeaseState::Lost),
            stage: (latest.is_live() && run.plan.deploys() && stage != Stage::Ready)
                .then_some(stage),
            bytes_fetched: leases
                .iter()
                .map(|lease| lease.record.standing.fetched)
                .sum(),
            replay: run.plan.work.replay().map(|_| {
                let mut counts = Counts::default();
                leases
                    .iter()
                    .for_each(|lease| counts.merge(&lease.record.replay));
                counts
            }),
            strain: load.and_then(|_| load::strain(&leases)),
            tests: run.suite.as_ref().map(|suite| AgentTests {
                slots: latest.record.seat.slots,
                ..suite.part_of(name)
            }),
        })
    });
    rows.collect()
}
