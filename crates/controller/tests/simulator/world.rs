//! A hub, its disk, some workers and the wires between them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use testrig_controller::{Connection, Controller, Effect, Input, RequestId};
use testrig_plan::Names;
use testrig_planfile::{Draft, ScriptFacts};
use testrig_protocol::client::{Action, AgentChange, Answer};
use testrig_protocol::record::Batch;
use testrig_protocol::token::Secret;
use testrig_protocol::view::RunView;
use testrig_protocol::worker::{FromWorker, Hello, Instance, ToWorker};
use testrig_protocol::{RunId, Time};

use crate::disk::Disk;
use crate::executions::{GRAPH, Host, Truth};
use crate::slots::Model;
use crate::users::Phase;
use crate::worker::Worker;

pub const STEP: Duration = Duration::from_millis(50);
pub const LEASE: Duration = Duration::from_secs(2);

/// One direction of a connection. Like TCP it keeps order, and loses only a tail.
pub struct Lane<T> {
    queue: VecDeque<(Time, T)>,
    /// Swallows all that is sent, and tells nobody.
    pub blocked: bool,
}

impl<T> Lane<T> {
    fn new() -> Self {
        let (queue, blocked) = (VecDeque::new(), false);
        Self { queue, blocked }
    }

    fn receive(&mut self, now: Time) -> Option<T> {
        let due = self
            .queue
            .pop_front_if(|(due, _)| *due <= now && !self.blocked);
        due.map(|(_, message)| message)
    }
}

/// `None` on a lane is the news that the other end has closed.
pub struct Wire {
    pub up: Lane<Option<FromWorker>>,
    pub down: Lane<Option<ToWorker>>,
}

pub struct Machine {
    pub hello: Hello,
    pub worker: Option<Worker>,
    pub connection: Option<Connection>,
    /// It cannot dial until then.
    pub cut_off_until: Time,
    heard: Time,
}

pub struct World {
    pub now: Time,
    pub random: ChaCha8Rng,
    /// The longest that a message or a commit takes, in milliseconds.
    pub delay: u64,
    pub repeats: f64,
    /// The chance that decisions are put off for another step, as in a large rig.
    pub hesitation: f64,
    /// Beyond so many agents at work, a hub that is started from now on slows their reports.
    pub small_rig: usize,
    /// How many reports the workers have sent.
    pub reports: u64,
    pub hub: Option<Controller>,
    pub disk: Disk,
    pub machines: Vec<Machine>,
    pub wires: BTreeMap<Connection, Wire>,
    /// The requests that the target has seen.
    pub served: BTreeMap<RunId, u64>,
    /// What the target has seen of each load, in order.
    pub phases: BTreeMap<RunId, Vec<Phase>>,
    /// The unique rows that have been used.
    pub rows: BTreeSet<(RunId, u64)>,
    pub hosts: BTreeMap<RunId, Host>,
    pub truths: BTreeMap<RunId, Truth>,
    pub answers: BTreeMap<RequestId, Answer>,
    committing: Option<(Time, Batch)>,
    serial: u64,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut world = Self {
            now: Time(1_000_000),
            random: ChaCha8Rng::seed_from_u64(seed),
            delay: 0,
            repeats: 0.0,
            hesitation: 0.0,
            small_rig: testrig_protocol::pace::SMALL_RIG,
            reports: 0,
            hub: None,
            disk: Disk::default(),
            machines: Vec::new(),
            wires: BTreeMap::new(),
            served: BTreeMap::new(),
            phases: BTreeMap::new(),
            rows: BTreeSet::new(),
            answers: BTreeMap::new(),
            hosts: BTreeMap::new(),
            truths: BTreeMap::new(),
            committing: None,
            serial: 0,
        };
        world.start_hub();
        world
    }

    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn later(&mut self) -> Time {
        Time(self.now.0 + self.random.random_range(0..=self.delay))
    }

    pub fn start_hub(&mut self) {
        let hub = Controller::new(self.now, LEASE, self.disk.saved());
        self.hub = Some(hub.with_small_rig(self.small_rig));
    }

    pub fn kill_hub(&mut self) {
        self.hub = None;
        self.hosts.clear();
        if let Some((_, batch)) = self.committing.take().filter(|_| self.random.random()) {
            self.disk.commit(batch);
        }
        for wire in self.wires.values_mut() {
            wire.up.blocked = true;
            wire.down.queue.push_back((self.now, None));
        }
    }

    pub fn add_machine(&mut self, name: &str, weight: u32, attributes: &[&str]) -> usize {
        let hello = Hello {
            name: name.parse().unwrap(),
            secret: Secret::generate(),
            instance: Instance(0),
            slots: 2,
            monitor_only: false,
            ephemeral: false,
            version: testrig_protocol::handshake::VERSION.to_owned(),
            disk: None,
            weight: weight.try_into().unwrap(),
            attributes: attributes
                .iter()
                .map(|pair| pair.parse().unwrap())
                .collect(),
        };
        self.machines.push(Machine {
            hello,
            worker: None,
            connection: None,
            cut_off_until: self.now,
            heard: self.now,
        });
        self.start_worker(self.machines.len() - 1);
        self.machines.len() - 1
    }

    pub fn start_worker(&mut self, index: usize) {
        self.kill_worker(index);
        let instance = Instance(self.next_serial());
        let hello = self.machines[index].hello.clone();
        self.machines[index].worker = Some(Worker::new(Hello { instance, ..hello }));
    }

    pub fn kill_worker(&mut self, index: usize) {
        self.hang_up(index);
        self.machines[index].worker = None;
    }

    pub fn hang_up(&mut self, index: usize) {
        if let Some(connection) = self.machines[index].connection.take() {
            self.wires
                .get_mut(&connection)
                .unwrap()
                .up
                .queue
                .push_back((self.now, None));
        }
    }

    /// Silently drops a machine's traffic in the chosen directions, and keeps it from dialling.
    pub fn partition(&mut self, index: usize, up: bool, down: bool, length: Duration) {
        self.machines[index].cut_off_until = self.now + length;
        if let Some(connection) = self.machines[index].connection {
            let wire = self.wires.get_mut(&connection).unwrap();
            wire.up.blocked |= up;
            wire.down.blocked |= down;
        }
    }

    pub fn worker(&mut self, index: usize) -> &mut Worker {
        self.machines[index].worker.as_mut().unwrap()
    }

    pub fn handle(&mut self, input: Input) {
        if let Some(hub) = &mut self.hub {
            hub.handle(self.now, input);
        }
    }

    /// Submits a plan whose keys are given as for `--set`.
    pub fn submit(&mut self, keys: &[&str]) -> RunId {
        self.submit_plan("target = 'http://target'\n[load]", keys)
    }

    /// Submits a load whose scenarios have these keys, and one step each.
    pub fn submit_scenarios(&mut self, scenarios: &[impl AsRef<str>], keys: &[&str]) -> RunId {
        let tables = scenarios
            .iter()
            .map(|own| format!("{{ {}, step = [{{ request = 'GET /' }}] }},", own.as_ref()));
        self.submit_plan(
            &format!(
                "target = 'http://target'\n[load]\nscenario = [{}]",
                String::from_iter(tables)
            ),
            keys,
        )
    }

    /// The same for a load that takes one of so many unique rows for each iteration.
    pub fn submit_with_rows(&mut self, rows: u64, keys: &[&str]) -> RunId {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("code\n{}", "x\n".repeat(rows as usize))).unwrap();
        let plan = format!(
            "target = 'http://target'\n[[load.scenario]]\nstep = [{{ request = 'GET /{{{{ code }}}}' }}]\n\
             data = {{ file = {:?}, order = 'unique', per = 'iteration' }}",
            file.path()
        );
        self.submit_plan(&plan, keys)
    }

    /// The same for a suite, which `model` describes.
    pub fn submit_suite(&mut self, model: &str, keys: &[&str]) -> RunId {
        self.submit_plan(&format!("[tests]\nrun = 'suite {model}'"), keys)
    }

    /// The same for a replay. With an even number of cases, the last one mismatches.
    pub fn submit_replay(&mut self, cases: u32, keys: &[&str]) -> RunId {
        let mut draft = Draft::from_text(
            "plan",
            "target = 'http://target'\n[replay]\nscript = 'script.xml'",
        )
        .unwrap();
        draft
            .adopt(
                ScriptFacts {
                    cases,
                    ..ScriptFacts::default()
                },
                None,
            )
            .unwrap();
        self.submit_draft(draft, keys)
    }

    /// The same for a model, one in a hundred of whose steps fails.
    pub fn submit_model(&mut self, keys: &[&str]) -> RunId {
        let mut draft = Draft::from_model(
            testrig_model::Document::stored(&Names::default(), GRAPH)
                .unwrap()
                .facts(),
        );
        [
            "model.command=['executor']",
            "model.shrink_walks=3",
            "timeouts.test=4s",
        ]
        .iter()
        .for_each(|key| draft.set(key).unwrap());
        self.submit_draft(draft, keys)
    }

    fn submit_plan(&mut self, text: &str, keys: &[&str]) -> RunId {
        self.submit_draft(Draft::from_text("plan", text).unwrap(), keys)
    }

    fn submit_draft(&mut self, mut draft: Draft, keys: &[&str]) -> RunId {
        keys.iter().for_each(|key| draft.set(key).unwrap());
        let id = RunId(self.next_serial() as u32);
        self.handle(Input::Submit(
            RequestId(id.0.into()),
            id,
            Arc::new(draft.finish().unwrap()),
        ));
        id
    }

    pub fn act(&mut self, action: Action) -> RequestId {
        let request_id = RequestId(self.next_serial());
        self.handle(Input::Act(request_id, action));
        request_id
    }

    /// Makes a change to an agent, and waits for the answer.
    pub fn change(&mut self, name: &str, change: AgentChange) -> Answer {
        let request_id = self.act(Action::Agents(vec![name.parse().unwrap()], change));
        self.until(|world| world.answers.contains_key(&request_id));
        self.answers[&request_id].clone()
    }

    pub fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            self.step();
        }
    }

    #[track_caller]
    pub fn until(&mut self, done: impl Fn(&Self) -> bool) {
        let end = self.now + Duration::from_secs(900);
        while !done(self) {
            assert!(
                self.now < end,
                "it never happened: {:#?}",
                self.hub.as_ref().map(Controller::snapshot)
            );
            self.step();
        }
    }

    #[track_caller]
    pub fn result(&mut self, id: RunId) -> RunView {
        self.until(|world| world.disk.results.contains_key(&id));
        self.disk.results[&id].clone()
    }

    /// The users that each machine has at work.
    pub fn users(&self) -> Vec<u32> {
        let users = |m: &Machine| {
            m.worker
                .iter()
                .flat_map(|w| w.users(self.now))
                .map(|u| u.1)
                .sum()
        };
        self.machines.iter().map(users).collect()
    }

    pub fn step(&mut self) {
        self.now = self.now + STEP;
        (0..self.machines.len()).for_each(|index| self.step_machine(index));
        let now = self.now;
        let mut inputs = vec![Input::Tick];
        for (&connection, wire) in &mut self.wires {
            while let Some(message) = wire.up.receive(now) {
                inputs.push(
                    message.map_or(Input::Closed(connection), |m| Input::Worker(connection, m)),
                );
            }
        }
        inputs.into_iter().for_each(|input| self.handle(input));
        self.step_executions();
        self.run_hub();
        self.check_load();
        self.check_tests();
    }

    fn step_machine(&mut self, index: usize) {
        let (now, due, fresh) = (self.now, self.later(), Connection(self.next_serial()));
        let machine = &mut self.machines[index];
        let Some(worker) = machine.worker.as_mut().filter(|w| now >= w.frozen_until) else {
            return;
        };
        if machine.connection.is_none() && self.hub.is_some() && now >= machine.cut_off_until {
            let (up, down) = (Lane::new(), Lane::new());
            self.wires.insert(fresh, Wire { up, down });
            (machine.connection, machine.heard) = (Some(fresh), now);
            worker.dial();
        }
        let mut wire = machine.connection.and_then(|id| self.wires.get_mut(&id));
        let mut closed = false;
        while let Some(message) = wire
            .as_mut()
            .filter(|_| !closed)
            .and_then(|w| w.down.receive(now))
        {
            machine.heard = now;
            closed = message.map(|message| worker.hear(now, message)).is_none();
        }
        worker.step(now, &mut self.served, &mut self.rows, &mut self.phases);
        for message in worker.outgoing.drain(..) {
            self.reports += u64::from(matches!(message, FromWorker::Report(_)));
            let repeat =
                matches!(message, FromWorker::Report(_)) && self.random.random_bool(self.repeats);
            if let Some(wire) = &mut wire {
                wire.up
                    .queue
                    .extend(repeat.then(|| (due, Some(message.clone()))));
                wire.up.queue.push_back((due, Some(message)));
            }
        }
        if worker.has_left() {
            self.kill_worker(index);
        } else if worker.refusal.is_some() {
            worker.frozen_until = Time(u64::MAX);
        } else if closed || now.since(machine.heard) > LEASE / 2 {
            self.hang_up(index);
        }
    }

    fn run_hub(&mut self) {
        loop {
            let poll = match self.hesitation > 0.0 && self.random.random_bool(self.hesitation) {
                true => Controller::poll_ready,
                false => Controller::poll,
            };
            for effect in self.hub.as_mut().map(poll).unwrap_or_default() {
                self.carry_out(effect);
            }
            let Some((_, batch)) = self.committing.take_if(|(due, _)| *due <= self.now) else {
                return;
            };
            let finished: Vec<_> = batch.results.iter().map(|result| result.id).collect();
            self.disk.commit(batch);
            finished.into_iter().for_each(|id| self.check_result(id));
            self.handle(Input::Stored);
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        let due = self.later();
        match effect {
            Effect::Send(connection, message) => {
                self.check_stored(&message);
                let repeat =
                    matches!(message, ToWorker::Order(_)) && self.random.random_bool(self.repeats);
                let queue = &mut self.wires.get_mut(&connection).unwrap().down.queue;
                queue.extend(repeat.then(|| (due, Some(message.clone()))));
                queue.push_back((due, Some(message)));
            }
            Effect::Close(connection) => {
                let wire = self.wires.get_mut(&connection).unwrap();
                wire.up.blocked = true;
                wire.down.queue.push_back((due, None));
            }
            Effect::Answer(request_id, answer) => {
                if let Answer::Submitted(id) = answer {
                    assert!(
                        self.disk.plans.contains_key(&id),
                        "a run was accepted before it was stored"
                    );
                }
                self.answers.insert(request_id, answer);
            }
            Effect::Store(batch) => {
                assert!(
                    self.committing.replace((due, batch)).is_none(),
                    "two batches at once"
                );
            }
            Effect::ReadListing(run, project, content) => {
                let model = Model::of(self.disk.plans[&run].work.tests().unwrap());
                let earlier = |id: &str| self.disk.durations.get(&(project.clone(), id.to_owned()));
                let listing = model.listing();
                let earlier = listing.tests.iter().map(|test| earlier(&test.id).cloned());
                let earlier = earlier.collect();
                let timed_listing = listing.with_past(earlier);
                self.handle(Input::Listing(run, content, Ok(timed_listing)));
            }
            Effect::Execute(assignment) => self.assign(assignment),
            Effect::Amend(..) | Effect::Log(_) | Effect::Refresh | Effect::Finished => {}
        }
    }
}
