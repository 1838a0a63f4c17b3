//! How other tasks reach the dispatcher.

use axum::extract::ws::Utf8Bytes;
use testrig_controller::{Connection, Controller, Input, RequestId};
use testrig_protocol::client::Answer;
use testrig_protocol::view::RunView;
use testrig_protocol::worker::{ToWorker, WorkerCommand};
use testrig_protocol::{AgentName, RunId};
use tokio::sync::{mpsc, oneshot, watch};

/// Work for the dispatcher's task. The methods of [`DispatcherHandle`] say what each does.
pub(crate) enum Call {
    Tell(Box<Input>),
    WithController(Box<dyn FnOnce(&mut Controller) + Send>),
    Fail(String),
    Ask(
        Box<dyn FnOnce(RequestId) -> Input + Send>,
        oneshot::Sender<Answer>,
    ),
    WorkerCommand(
        AgentName,
        WorkerCommand,
        oneshot::Sender<Result<String, String>>,
    ),
    Connect(oneshot::Sender<(Connection, mpsc::Receiver<ToWorker>)>),
    Watch(oneshot::Sender<watch::Receiver<Utf8Bytes>>),
}

/// Once the hub has stopped, the methods return `None`.
#[derive(Clone)]
pub(crate) struct DispatcherHandle(pub mpsc::Sender<Call>);

impl DispatcherHandle {
    async fn call<T>(&self, call: impl FnOnce(oneshot::Sender<T>) -> Call) -> Option<T> {
        let (reply, result) = oneshot::channel();
        self.0.send(call(reply)).await.ok()?;
        result.await.ok()
    }

    async fn with_controller<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Controller) -> T + Send + 'static,
    ) -> Option<T> {
        self.call(|reply| {
            Call::WithController(Box::new(|controller| _ = reply.send(work(controller))))
        })
        .await
    }

    pub fn has_stopped(&self) -> bool {
        self.0.is_closed()
    }

    pub async fn tell(&self, input: Input) -> Option<()> {
        self.0.send(Call::Tell(input.into())).await.ok()
    }

    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Controller) -> T + Send + 'static,
    ) -> Option<T> {
        self.with_controller(|controller| read(controller)).await
    }

    /// Stops the hub.
    pub async fn fail(&self, why: String) {
        let _ = self.0.send(Call::Fail(why)).await;
    }

    /// See [`Controller::give_up`].
    pub async fn give_up(&self, run: RunId, why: String) -> Option<RunView> {
        self.with_controller(move |controller| controller.give_up(run, why))
            .await?
    }

    /// Gives the controller an input that it answers once its effects are stored.
    pub async fn ask(
        &self,
        input: impl FnOnce(RequestId) -> Input + Send + 'static,
    ) -> Option<Answer> {
        self.call(|reply| Call::Ask(Box::new(input), reply)).await
    }

    /// Returns the worker's answer, or `None` if it is not connected or goes away.
    pub async fn command(
        &self,
        name: AgentName,
        command: WorkerCommand,
    ) -> Option<Result<String, String>> {
        self.call(|reply| Call::WorkerCommand(name, command, reply))
            .await
    }

    /// Registers a worker's connection. The channel closes when the connection should.
    pub async fn connect(&self) -> Option<(Connection, mpsc::Receiver<ToWorker>)> {
        self.call(Call::Connect).await
    }

    /// Subscribes to snapshots that are ready to send. A slow reader misses some, and holds up nobody.
    pub async fn watch(&self) -> Option<watch::Receiver<Utf8Bytes>> {
        self.call(Call::Watch).await
    }
}
