//! How other tasks reach the dispatcher.

use axum::extract::ws::Utf8Bytes;
use testrig_controller::{Connection, Controller, Input, RequestId};
use testrig_protocol::client::Answer;
use testrig_protocol::view::RunView;
use testrig_protocol::worker::{ToWorker, WorkerCommand};
use testrig_protocol::{AgentName, RunId};
use tokio::sync::{mpsc, oneshot, watch};

use crate::snapshots::Viewer;

/// The messages for one worker. A channel has room for dozens from its start, so they are boxed.
pub(crate) type Outbox = mpsc::Receiver<Box<ToWorker>>;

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
    Connect(oneshot::Sender<(Connection, Outbox)>),
    Watch(Viewer, oneshot::Sender<watch::Receiver<Utf8Bytes>>),
}

/// Once the hub has stopped, the methods return `None`.
#[derive(Clone)]
pub(crate) struct DispatcherHandle {
    pub calls: mpsc::Sender<Call>,
    /// These calls pass the others. The reports of a large rig may wait for seconds.
    pub urgent: mpsc::Sender<Call>,
}

impl DispatcherHandle {
    async fn call<T>(
        inbox: &mpsc::Sender<Call>,
        call: impl FnOnce(oneshot::Sender<T>) -> Call,
    ) -> Option<T> {
        let (reply, result) = oneshot::channel();
        inbox.send(call(reply)).await.ok()?;
        result.await.ok()
    }

    async fn with_controller<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Controller) -> T + Send + 'static,
    ) -> Option<T> {
        Self::call(&self.urgent, |reply| {
            Call::WithController(Box::new(|controller| _ = reply.send(work(controller))))
        })
        .await
    }

    pub fn has_stopped(&self) -> bool {
        self.calls.is_closed()
    }

    /// Whether an input would have to wait for room.
    pub fn is_busy(&self) -> bool {
        self.calls.capacity() == 0
    }

    pub async fn tell(&self, input: Input) -> Option<()> {
        self.calls.send(Call::Tell(input.into())).await.ok()
    }

    /// Makes an input only once there is room for it. A report is several times as large once it is parsed.
    pub async fn tell_lazily(&self, input: impl FnOnce() -> Option<Input>) -> Option<()> {
        let room = self.calls.reserve().await.ok()?;
        room.send(Call::Tell(input()?.into()));
        Some(())
    }

    /// Gives the controller an input ahead of those that wait.
    pub async fn tell_urgently(&self, input: Input) -> Option<()> {
        self.urgent.send(Call::Tell(input.into())).await.ok()
    }

    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Controller) -> T + Send + 'static,
    ) -> Option<T> {
        self.with_controller(|controller| read(controller)).await
    }

    /// Stops the hub.
    pub async fn fail(&self, why: String) {
        let _ = self.calls.send(Call::Fail(why)).await;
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
        Self::call(&self.calls, |reply| Call::Ask(Box::new(input), reply)).await
    }

    /// Returns the worker's answer, or `None` if it is not connected or goes away.
    pub async fn command(
        &self,
        name: AgentName,
        command: WorkerCommand,
    ) -> Option<Result<String, String>> {
        Self::call(&self.urgent, |reply| {
            Call::WorkerCommand(name, command, reply)
        })
        .await
    }

    /// Registers a worker's connection. The channel closes when the connection should.
    pub async fn connect(&self) -> Option<(Connection, Outbox)> {
        Self::call(&self.urgent, Call::Connect).await
    }

    /// Subscribes to snapshots that are ready to send. A slow reader misses some, and holds up nobody.
    pub async fn watch(&self, viewer: Viewer) -> Option<watch::Receiver<Utf8Bytes>> {
        Self::call(&self.urgent, |reply| Call::Watch(viewer, reply)).await
    }
}
