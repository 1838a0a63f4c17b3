//! A script of any kind, made ready on one machine.

use std::rc::Rc;
use std::sync::{Arc, Once as OnlyOnce};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use testrig_load::{Ending, Failure, Measurements, Meter, Trace, UserId, Workloads};
use testrig_metrics::{Metrics, Value, names};
use testrig_plan::{Load, Once, Plan, Secrets};
use testrig_protocol::measures::Sample;
use testrig_protocol::units;
use testrig_protocol::view::LoadView;
use testrig_protocol::worker::OnceResult;

use crate::{Inputs, KINDS, Prepared};

/// Every order of a load carries the data of its setup, compressed.
const MOST_DATA: usize = 1_000_000;
const LOST_KEY: &str = "the hub has lost the key to the data of the setup; submit the run again";

pub struct ScriptLoad {
    prepared: Arc<dyn Prepared>,
    load: Load,
    secrets: Secrets,
    shared: OnlyOnce,
}

#[derive(Debug)]
pub enum DryRunEvent {
    Scenario(String),
    Trace(Trace),
    /// An exception, or why the script has ended the run.
    Error(Sample),
}

impl ScriptLoad {
    /// `contents` is the script's attachment. The plan must have a script.
    pub fn prepare(
        plan: &Plan,
        contents: Bytes,
        secrets: &Secrets,
        agents: u32,
    ) -> Result<Self, String> {
        let (load, script) =
            (plan.work.load().zip(plan.work.script())).ok_or("the plan has no script")?;
        let kind = KINDS.iter().find(|kind| kind.name() == script.kind);
        let kind = kind.ok_or_else(|| format!("no kind of script is named {}", script.kind))?;
        let inputs = Inputs {
            plan,
            load,
            contents,
            secrets,
            agents,
        };
        Ok(Self {
            prepared: kind.prepare(inputs)?,
            load: load.clone(),
            secrets: secrets.clone(),
            shared: OnlyOnce::new(),
        })
    }

    pub fn workloads(&self) -> Workloads {
        self.prepared.clone().workloads()
    }

    /// Runs the setup or the teardown. The measurements have the script's own series, all in second 0.
    pub async fn run_once(&self, role: Once) -> (OnceResult, Measurements) {
        let (name, mut result) = (role.to_string(), OnceResult::default());
        let meter = Meter::alone(&name);
        let data = self.prepared.run_once(role, &meter).await;
        match data.and_then(|data| data.map(|data| self.pack(&data)).transpose()) {
            Ok(packed) => result.variables = packed,
            Err(failure) => result.failure = Some(failure.to_sample([&name, &format!("{name}()")])),
        }
        let (mut measured, mut own) = (meter.take(), Metrics::default());
        for measures in std::mem::take(&mut measured.seconds).into_values() {
            for (name, tags, value) in measures.series.all().iter() {
                match (name, value) {
                    // Requests are in no figure of the load, but for those that failed.
                    (
                        names::FAILED,
                        &Value::Rate {
                            hits: all @ 1.., ..
                        },
                    ) => own.add(name, tags, Value::Rate { hits: all, all }),
                    (names::ERRORS | names::EXCEPTIONS | names::FAILED_CHECKS, _) => {
                        own.add(name, tags, value.clone())
                    }
                    _ if names::of_script(name) == name => own.add(name, tags, value.clone()),
                    _ => {}
                }
            }
        }
        own.date_gauges(if role == Once::Setup { -1.0 } else { f64::MAX });
        measured.seconds.entry(0).or_default().series = own;
        (result, measured)
    }

    fn pack(&self, data: &str) -> Result<String, Failure> {
        let failure = |summary: String| Failure {
            cause: "the data of the setup cannot be passed on".to_owned(),
            summary,
            ..Failure::default()
        };
        let packed =
            zstd::encode_all(data.as_bytes(), 0).map_err(|why| failure(why.to_string()))?;
        if packed.len() > MOST_DATA {
            let [size, most] = [packed.len(), MOST_DATA].map(|bytes| units::bytes(bytes as u64));
            return Err(failure(format!(
                "what it returned has {size} when compressed, and may have {most}; keep large data in a file"
            )));
        }
        let key = self
            .secrets
            .variables_key()
            .ok_or_else(|| failure(LOST_KEY.to_owned()))?;
        Ok(BASE64_STANDARD.encode(key.encrypt(packed)))
    }

    /// Gives all users the data that the setup has left, on whichever agent it ran.
    pub fn share(&self, packed: &str) -> Result<(), String> {
        if !self.shared.is_completed() {
            let read = || {
                let packed = self
                    .secrets
                    .variables_key()?
                    .decrypt(BASE64_STANDARD.decode(packed).ok()?)?;
                String::from_utf8(zstd::decode_all(&*packed).ok()?).ok()
            };
            let data = read().ok_or(LOST_KEY)?;
            self.shared.call_once(|| self.prepared.share(data));
        }
        Ok(())
    }

    /// The files of the script's own summary of a finished load. `tell` gets what it prints on the way.
    pub fn summarise(
        &self,
        load: &LoadView,
        tell: fn(Trace),
    ) -> Result<Vec<(String, Vec<u8>)>, String> {
        if let Some(packed) = load.script.as_ref().and_then(|own| own.setup_data.as_ref()) {
            self.share(packed)?;
        }
        let summarise = async || {
            let meter = Meter::traced("summary", Rc::new(tell));
            self.prepared.summarise(load, &meter).await
        };
        let files = crate::on_own_thread(summarise).map_err(|why| why.to_string())?;
        let (mut files, mask) = (
            files.map_err(|failure| failure.summary)?,
            self.secrets.mask().for_ids(),
        );
        for (_, bytes) in &mut files {
            if let Ok(text) = str::from_utf8(bytes) {
                *bytes = mask.applied(text).into_bytes();
            }
        }
        Ok(files)
    }

    /// Takes one user through each scenario once. Returns whether nothing failed.
    pub async fn dry_run(&self, tell: Rc<dyn Fn(DryRunEvent)>) -> bool {
        let begin = |name: &str| {
            tell(DryRunEvent::Scenario(name.to_owned()));
            let tell = tell.clone();
            Meter::traced(name, Rc::new(move |trace| tell(DryRunEvent::Trace(trace))))
        };
        // Returns whether nothing failed, and whether the run may go on.
        let end = |meter: Meter, failure: Option<Failure>| {
            let (measured, name) = (meter.take(), String::new());
            let mut errors = Vec::from_iter(failure.map(|one| one.to_sample([&name, &name])));
            errors.extend(measured.abort.map(|summary| Sample {
                summary,
                ..Sample::default()
            }));
            let may_go_on = errors.is_empty();
            errors.extend(
                measured
                    .samples
                    .into_iter()
                    .filter(|one| one.step == one.scenario),
            );
            errors.dedup_by(|a, b| a.summary == b.summary);
            let has_failures = measured.seconds.values().any(|one| {
                let (all, (held, checks)) =
                    (one.series.all(), one.series.all().rate(names::CHECKS));
                all.count(names::FAILED) > 0 || held < checks
            });
            let has_passed = errors.is_empty() && !has_failures;
            errors
                .into_iter()
                .for_each(|error| tell(DryRunEvent::Error(error)));
            (has_passed, may_go_on)
        };
        let once = async |role: Once| {
            if self.load.once(role).is_empty() {
                return (true, true);
            }
            let meter = begin(&role.to_string());
            let data = self.prepared.run_once(role, &meter).await;
            let failure = data
                .map(|data| data.map(|data| self.prepared.share(data)))
                .err();
            end(meter, failure)
        };
        let ((mut has_passed, mut may_go_on), workloads) =
            (once(Once::Setup).await, self.workloads());
        for (number, scenario) in self.load.scenarios.iter().enumerate() {
            if may_go_on {
                let id = UserId {
                    number: number as u64 + 1,
                    ..UserId::default()
                };
                let meter = begin(&scenario.name);
                let ending = workloads.iterate_once(number, id, &meter).await;
                let ended = end(meter, None);
                (has_passed, may_go_on) =
                    (has_passed && ended.0 && ending == Ending::Passed, ended.1);
            }
        }
        once(Once::Teardown).await.0 && has_passed
    }
}
