//! A gRPC client. Its messages are bytes, which `testrig-protobuf` makes and reads.

mod call;
mod head;
mod status;

use std::net::Ipv4Addr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use testrig_protobuf::{Reflection, Schema};
use testrig_protocol::Cause;
use tokio::time::timeout_at;

pub use self::call::Call;
pub use self::head::{Head, lines};
pub use self::status::Status;
use crate::Server;
use crate::endpoint::TargetServer;
use crate::multiplexed::Multiplexed;

/// A user that does not read has at most this much waiting for it on a call.
const WINDOW: u32 = 1 << 20;

/// A server, the address to connect from, and the time by which a connection must stand.
#[derive(Clone, Copy)]
pub struct Dialer<'a> {
    pub(crate) server: &'a TargetServer,
    pub(crate) source: Option<Ipv4Addr>,
    pub(crate) deadline: Instant,
}

impl<'a> Dialer<'a> {
    pub fn new(server: &'a Server, source: Option<Ipv4Addr>, deadline: Instant) -> Self {
        Self {
            server: &server.0,
            source,
            deadline,
        }
    }
}

/// One user's connection to one server, which is made again if it ends. Calls may overlap on it.
#[derive(Default)]
pub struct Channel(Mutex<Option<Multiplexed>>);

impl Channel {
    fn connection(&self) -> MutexGuard<'_, Option<Multiplexed>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the times for connecting and for TLS.
    pub async fn connect(
        &self,
        dialer: Dialer<'_>,
        authority: &str,
    ) -> Result<[Duration; 2], Status> {
        let (
            Dialer {
                server,
                source,
                deadline,
            },
            mut detail,
        ) = (dialer, String::new());
        let made = timeout_at(deadline.into(), async {
            let start = Instant::now();
            let socket = server.reach(source, &mut detail).await?;
            let connecting = start.elapsed();
            let stream = server.secure(socket, authority, &mut detail).await?;
            let securing = if stream.is_secure() {
                start.elapsed() - connecting
            } else {
                Duration::ZERO
            };
            let connection = Multiplexed::open(stream, WINDOW);
            // A call's head and its message then go out together.
            *self.connection() = Some(connection.share());
            Ok([connecting, securing])
        });
        let made = made.await.unwrap_or(Err(Cause::ConnectTimeout));
        made.map_err(|cause| Status::of_cause(server.cause_of_silence(cause), detail))
    }

    pub async fn start(&self, dialer: Dialer<'_>, head: &Head) -> Result<Call, Status> {
        if let Some(Ok(call)) = self.try_start(head) {
            return Ok(call);
        }
        let connecting = Box::pin(self.connect(dialer, head.authority())).await?;
        let mut call = self
            .try_start(head)
            .unwrap_or(Err(Status::of_cause(Cause::Closed, "")))?;
        call.connecting = connecting;
        Ok(call)
    }

    fn try_start(&self, head: &Head) -> Option<Result<Call, Status>> {
        let started = self.connection().as_ref()?.begin(head.wire());
        Some(started.map(Call::new).map_err(Status::from))
    }

    /// Sends one message, and gives the one answer. The call is left in `made`, for its metadata.
    pub async fn unary(
        &self,
        dialer: Dialer<'_>,
        (head, frame): (&Head, Bytes),
        largest: usize,
        made: &mut Option<Call>,
    ) -> Result<Bytes, Status> {
        // A server may end a connection just as a call sets out. That is no failure.
        let mut may_repeat = true;
        loop {
            let call = made.insert(self.start(dialer, head).await?);
            call.largest = largest;
            call.send_all(frame.clone());
            match call.answer().await {
                Err(status) if status.is_unheard && std::mem::take(&mut may_repeat) => {}
                answer => return answer,
            }
        }
    }

    /// Asks the server for the schema of one service, or else of all.
    pub async fn reflect(
        &self,
        dialer: Dialer<'_>,
        head: &Head,
        service: Option<&str>,
    ) -> Result<Schema, Status> {
        let fault = |why| {
            Status::of_cause(
                Cause::Schema,
                format!("the server's reflection cannot be used: {why}"),
            )
        };
        let (mut reflection, mut paths) = (Reflection::new(service), &Reflection::PATHS[..]);
        while let Some(question) = reflection.next_question() {
            let answer = loop {
                let (head, mut call) = (head.with_path(paths[0]), None);
                let asked = self.unary(
                    dialer,
                    (&head, head.frame(&question)),
                    crate::LARGEST_MESSAGE,
                    &mut call,
                );
                match timeout_at(dialer.deadline.into(), asked).await {
                    Ok(Ok(answer)) => break answer,
                    Ok(Err(status)) if status.cause.is_some() => return Err(status),
                    Ok(Err(status)) if status.code == Status::UNIMPLEMENTED && paths.len() > 1 => {
                        paths = &paths[1..]
                    }
                    Ok(Err(status)) => {
                        let name = testrig_protocol::units::status(status.code);
                        return Err(fault(format!(
                            "it answered with {name} ({})",
                            status.message
                        )));
                    }
                    Err(_) => {
                        return Err(Status::of_cause(
                            Cause::Timeout,
                            "its reflection did not answer",
                        ));
                    }
                }
            };
            reflection.take(&answer).map_err(fault)?;
        }
        reflection.finish().map_err(fault)
    }
}
