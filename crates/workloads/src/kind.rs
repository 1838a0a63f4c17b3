//! What a kind of script has to offer.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use testrig_load::{Failure, Meter, Workloads};
use testrig_plan::{Invalid, Load, Once, Outline, Plan, ScriptRequest, Secrets};
use testrig_protocol::view::LoadView;

/// This kind runs a file whose only line is a number of milliseconds to sleep for:
///
/// ```
/// use std::sync::Arc;
/// use std::time::Duration;
///
/// use async_trait::async_trait;
/// use testrig_load::{Driver, Ending, Iteration, Request, UserId, Workload, Workloads};
/// use testrig_plan::{Invalid, Outline, ScriptRequest};
/// use testrig_workloads::{Inputs, Prepared, ScriptKind};
///
/// pub struct Nap;
///
/// #[async_trait(?Send)]
/// impl ScriptKind for Nap {
///     fn name(&self) -> &'static str {
///         "nap"
///     }
///
///     fn endings(&self) -> &'static [&'static str] {
///         &["nap"]
///     }
///
///     async fn read(&self, request: &ScriptRequest, _: &(dyn Fn(String) + Sync)) -> Result<Outline, Invalid> {
///         let bytes = std::fs::read(&request.path);
///         let bytes = bytes.map_err(|why| Invalid::new(why.to_string(), "check the path"))?;
///         Ok(Outline::of_one_scenario(bytes))
///     }
///
///     fn prepare(&self, inputs: Inputs<'_>) -> Result<Arc<dyn Prepared>, String> {
///         let millis = String::from_utf8_lossy(&inputs.contents).trim().parse::<u64>();
///         Ok(Arc::new(Naps(Duration::from_millis(millis.map_err(|why| why.to_string())?))))
///     }
/// }
///
/// #[derive(Clone, Copy)]
/// struct Naps(Duration);
///
/// impl Prepared for Naps {
///     fn workloads(self: Arc<Self>) -> Workloads {
///         let mut workloads = Workloads::default();
///         workloads.push(*self);
///         workloads
///     }
/// }
///
/// impl Workload for Naps {
///     type User = ();
///
///     fn user(&self, _: UserId) {}
///
///     async fn iterate(&self, _: &mut (), _: u64, driver: &mut Driver) -> Iteration {
///         let done = driver.measure(async |meter| {
///             let (step, start) = (meter.step("nap"), meter.admit().await);
///             tokio::time::sleep(self.0).await;
///             meter.request(step, &Request::ending_now(start, None));
///             meter.pass(step);
///         });
///         let ending = done.await.map_or(Ending::Interrupted, |()| Ending::Passed);
///         Iteration { ending, think: Duration::ZERO }
///     }
/// }
/// ```
#[async_trait(?Send)]
pub trait ScriptKind: Sync {
    /// The name by which a plan tells workers the kind.
    fn name(&self) -> &'static str;

    /// The endings of the kind's files, without the dot.
    fn endings(&self) -> &'static [&'static str];

    /// Reads the script on the submitter's machine, and gathers all that a worker will need.
    async fn read(
        &self,
        request: &ScriptRequest,
        tell: &(dyn Fn(String) + Sync),
    ) -> Result<Outline, Invalid>;

    fn prepare(&self, inputs: Inputs<'_>) -> Result<Arc<dyn Prepared>, String>;
}

pub struct Inputs<'a> {
    pub plan: &'a Plan,
    pub load: &'a Load,
    /// The contents of the outline.
    pub contents: Bytes,
    pub secrets: &'a Secrets,
    /// How many agents the run has.
    pub agents: u32,
}

/// A script that is ready on one machine.
#[async_trait(?Send)]
pub trait Prepared: Send + Sync {
    /// A workload for each scenario, in their order.
    fn workloads(self: Arc<Self>) -> Workloads;

    /// Runs the setup or the teardown, if the outline has one. A setup may return data for all users.
    async fn run_once(&self, _role: Once, _meter: &Meter) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    /// Takes the data of the setup, wherever that has run.
    fn share(&self, _data: String) {}

    /// The files of the script's own summary, by their paths. `stdout` and `stderr` stand for those.
    async fn summarise(
        &self,
        _load: &LoadView,
        _meter: &Meter,
    ) -> Result<Vec<(String, Vec<u8>)>, Failure> {
        Ok(Vec::new())
    }
}
