//! A script on a worker: its users, its setup and its teardown.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use testrig_k6::{Exception, IterationFacts, ScenarioFacts, Script, Settings, Vm};
use testrig_load::{
    Driver, Ending, Failure, Iteration, Meter, SeriesId, UserId, Workload, Workloads,
};
use testrig_metrics::{Tags, ValueKind, names};
use testrig_plan::{Extent, Load, LoadSchedule, Once};
use testrig_protocol::units;
use testrig_protocol::view::LoadView;

use super::keys::{Fault, Keys};
use super::options::General;
use super::{Shipped, executors, network, read, summary, thresholds};
use crate::{Inputs, Prepared};

/// k6 gives `handleSummary` this long.
const LONGEST_SUMMARY: Duration = Duration::from_secs(120);
/// A user's stack has a guard page below it.
const MAPPINGS_PER_USER: u64 = 2;

pub struct K6Load {
    script: Arc<Script>,
    load: Load,
    scenarios: Vec<Arc<ScenarioFacts>>,
    general: General,
    /// What the setup has returned, as JSON.
    data: OnceLock<Arc<str>>,
    /// The users who are in an iteration.
    active: AtomicU32,
}

impl K6Load {
    pub fn new(inputs: Inputs<'_>) -> Result<Self, String> {
        let (shipped, bundle) =
            Shipped::from_bytes(inputs.contents.clone()).ok_or("the script's files are damaged")?;
        let (mut keys, in_words) = (Keys(shipped.options.clone()), |fault: Fault| {
            fault.1.sentence()
        });
        let scenarios = executors::take_scenarios(&mut keys).map_err(in_words)?;
        let general = General::take(&mut keys).map_err(in_words)?;
        let mut http = network::take_settings(&mut keys).map_err(in_words)?;
        network::lay_plan(&mut http, &inputs, &shipped)?;
        let metrics = inputs.load.script.as_ref().map(|own| &own.metrics[..]);
        let settings = Settings {
            env: shipped.env,
            options: shipped.options.into(),
            tags: general.tags.clone(),
            system_tags: general.system_tags.clone(),
            submetrics: thresholds::submetrics(metrics.unwrap_or_default(), shipped.has_streams),
            mask: inputs.secrets.mask(),
            http,
            ..Settings::default()
        };
        Ok(Self {
            script: Script::new(Arc::new(bundle), settings)?,
            load: inputs.load.clone(),
            scenarios: scenarios.into_iter().map(|one| one.0.into()).collect(),
            general,
            data: OnceLock::new(),
            active: AtomicU32::new(0),
        })
    }

    /// Calls a function of a user with the number 0, for at most a `time` that the `option` sets.
    async fn call_alone<T>(
        &self,
        (time, option): (Duration, &str),
        meter: &Meter,
        call: impl AsyncFnOnce(&mut Vm) -> Result<T, Exception>,
    ) -> Result<T, Failure> {
        let mut vm = Vm::start(&self.script, UserId::default(), meter)
            .await
            .map_err(|why| failure_of(&why))?;
        let ended = tokio::time::timeout(time, call(&mut vm))
            .await
            .map_err(|_| Failure {
                cause: "timed out".to_owned(),
                summary: format!(
                    "it was still running after {option}, which is {}",
                    units::duration(time)
                ),
                ..Failure::default()
            })?;
        ended.map_err(|why| failure_of(&why))
    }
}

fn failure_of(exception: &Exception) -> Failure {
    let line = exception.location.as_deref().map(read::show);
    Failure {
        cause: exception.cause.clone(),
        summary: exception.to_string(),
        detail: exception.message.clone(),
        request: line.unwrap_or_default(),
        response: exception.stack.clone(),
    }
}

#[async_trait(?Send)]
impl Prepared for K6Load {
    fn workloads(self: Arc<Self>) -> Workloads {
        let mut workloads = Workloads::default();
        (workloads.descriptors_per_user, workloads.mappings_per_user) = (1, MAPPINGS_PER_USER);
        for (facts, scenario) in self.scenarios.iter().zip(&self.load.scenarios) {
            workloads.push(Scenario {
                shared: self.clone(),
                facts: facts.clone(),
                schedule: self.load.schedules[scenario.schedule].clone(),
                is_numbered: scenario.numbering.is_some(),
                begun: AtomicU64::new(0),
            });
        }
        workloads
    }

    async fn run_once(&self, role: Once, meter: &Meter) -> Result<Option<String>, Failure> {
        let [setup, teardown] = self.general.once.map(Option::unwrap_or_default);
        match role {
            Once::Setup => {
                self.call_alone((setup, "setupTimeout"), meter, async |vm| {
                    vm.setup(meter).await
                })
                .await
            }
            Once::Teardown => {
                let call = async |vm: &mut Vm| {
                    vm.teardown(self.data.get().map(|data| &**data), meter)
                        .await
                };
                self.call_alone((teardown, "teardownTimeout"), meter, call)
                    .await
                    .map(|()| None)
            }
        }
    }

    fn share(&self, data: String) {
        self.data.get_or_init(|| self.script.receive_setup(&data));
    }

    async fn summarise(
        &self,
        load: &LoadView,
        meter: &Meter,
    ) -> Result<Vec<(String, Vec<u8>)>, Failure> {
        let data = summary::data(
            load,
            &self.load,
            &self.general,
            self.data.get().map(|data| &**data),
        );
        let call = async |vm: &mut Vm| vm.summary(&data, meter).await;
        self.call_alone((LONGEST_SUMMARY, "the limit"), meter, call)
            .await
    }
}

struct Scenario {
    shared: Arc<K6Load>,
    facts: Arc<ScenarioFacts>,
    schedule: LoadSchedule,
    /// Whether the hub hands out the numbers of its iterations.
    is_numbered: bool,
    /// The iterations that this worker has begun.
    begun: AtomicU64,
}

pub struct User {
    id: UserId,
    vm: Option<Vm>,
    /// The series of exceptions, with the key of the meter that it is valid for.
    exceptions: Option<((usize, usize), SeriesId)>,
}

impl Scenario {
    fn facts(&self, row: u64, [origin, start]: [Instant; 2], active_users: u32) -> IterationFacts {
        let (in_instance, now) = (self.begun.fetch_add(1, Relaxed), Instant::now());
        let in_test = if self.is_numbered { row } else { in_instance };
        let progress = match self.schedule.extent {
            Extent::Duration(time) => (now - start).div_duration_f64(time.get()),
            Extent::Iterations(all) => in_test as f64 / all.get() as f64,
        };
        IterationFacts {
            in_test,
            in_instance,
            scenario_started: SystemTime::now() - (now - start),
            progress: progress.min(1.0),
            run_time: now - origin,
            active_users,
        }
    }

    async fn run(&self, user: &mut User, facts: IterationFacts, meter: &Meter) -> Ending {
        let (shared, began) = (&*self.shared, Instant::now());
        let ended = async {
            let vm = match &mut user.vm {
                Some(vm) if !vm.is_spent() => vm,
                none => none.insert(Box::pin(Vm::start(&shared.script, user.id, meter)).await?),
            };
            vm.iterate(&self.facts, facts, shared.data.get(), meter)
                .await
        };
        let exception = ended.await.err();
        if exception.as_ref().is_some_and(|one| one.is_abort) {
            return Ending::Interrupted;
        }
        let key = meter.thread_key();
        user.exceptions.take_if(|known| known.0 != key);
        let series = || {
            (
                key,
                meter.series(names::EXCEPTIONS, &Tags::default(), ValueKind::Rate),
            )
        };
        match &exception {
            Some(exception) => meter.exception(&exception.cause, || failure_of(exception)),
            None => meter.add(user.exceptions.get_or_insert_with(series).1, 0.0),
        }
        if !shared.general.least_iteration.is_zero() {
            tokio::time::sleep_until((began + shared.general.least_iteration).into()).await;
        }
        exception.map_or(Ending::Passed, |_| Ending::Failed)
    }
}

impl Workload for Scenario {
    type User = User;

    fn user(&self, id: UserId) -> User {
        User {
            id,
            vm: None,
            exceptions: None,
        }
    }

    fn number_as_a_spare(user: &User) -> Option<u64> {
        Some(user.id.number)
    }

    /// If the init code throws, it does so again at the user's first iteration, where that counts.
    async fn prepare(&self, user: &mut User, meter: &Meter) {
        user.vm = Vm::start(&self.shared.script, user.id, meter).await.ok();
    }

    async fn iterate(&self, user: &mut User, row: u64, driver: &mut Driver) -> Iteration {
        let facts = self.facts(
            row,
            driver.starts(),
            self.shared.active.fetch_add(1, Relaxed) + 1,
        );
        let ending = driver
            .measure(async |meter| self.run(user, facts, meter).await)
            .await;
        self.shared.active.fetch_sub(1, Relaxed);
        if let (None, Some(vm)) = (ending, &mut user.vm) {
            vm.interrupt();
        }
        Iteration {
            ending: ending.unwrap_or(Ending::Interrupted),
            think: Duration::ZERO,
        }
    }
}
