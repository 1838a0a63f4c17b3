//! The connection to the hub: dialling, heartbeats, orders in and reports out.

use std::convert::Infallible;
use std::mem::take;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use testrig_client::{Access, Backoff, Error, Socket};
use testrig_protocol::handshake::Endpoint;
use testrig_protocol::label::Version;
use testrig_protocol::pace::HeartbeatPace;
use testrig_protocol::worker::{FromWorker, Hello, ToWorker, WorkerCommand};
use tokio::task::JoinSet;
use tokio::time::{sleep, sleep_until, timeout};

use crate::counters::Sampling;
use crate::manager::JobManager;
use crate::upgrade::Upgrader;

const LONGEST_BACKOFF: Duration = Duration::from_secs(3);
const LONGEST_WELCOME: Duration = Duration::from_secs(10);

/// Stays connected. Returns only what trying again cannot mend.
pub(crate) async fn maintain(
    access: &Access,
    hello: &Hello,
    manager: &JobManager,
    upgrader: Option<Upgrader<'_>>,
) -> Error {
    let mut link = Link {
        access,
        hello,
        manager,
        upgrader,
        samples: crate::counters::sample(),
        backoff: Backoff::default(),
        longest_backoff: LONGEST_BACKOFF,
        last_warning: String::new(),
    };
    loop {
        match (link.connect().await, &mut link.upgrader) {
            (Ok(()), _) => continue,
            (Err(Error::WrongVersion { version, protocol }), Some(upgrader)) => {
                // The hub cannot read this worker's reports, and will give its work to others.
                manager.renew(None, Instant::now());
                let hub = Version { version, protocol };
                let Err(error) = upgrader.follow(&hub).await;
                upgrader.note_unless_tried(&hub, &error);
            }
            (Err(error), _) if !error.may_pass() => return error,
            (Err(error), _) if error.to_string() != link.last_warning => {
                link.last_warning = error.to_string();
                tracing::warn!("{error} (this worker keeps trying)");
            }
            (Err(_), _) => {}
        }
        sleep(link.backoff.next(link.longest_backoff)).await;
    }
}

struct Link<'a, 'u> {
    access: &'a Access,
    hello: &'a Hello,
    manager: &'a JobManager,
    upgrader: Option<Upgrader<'u>>,
    samples: Sampling,
    backoff: Backoff,
    longest_backoff: Duration,
    last_warning: String,
}

impl Link<'_, '_> {
    /// Serves one connection from its start to its end. After `Ok`, the next should be made at once.
    async fn connect(&mut self) -> Result<(), Error> {
        let (access, manager) = (self.access, self.manager);
        let mut socket = Socket::dial(access, Endpoint::Worker).await?;
        let hub = Version {
            version: socket.version().to_owned(),
            ..Version::own()
        };
        let (settling, mut following) = match hub == Version::own() {
            true => (self.upgrader.as_mut(), None),
            false => (None, self.upgrader.as_mut()),
        };
        // An idle worker upgrades before it joins. It would otherwise be given work, which the upgrade must wait for.
        let is_idle = manager.idle().now_or_never().is_some() && manager.outbox.is_empty();
        if let Some(upgrader) = following
            .as_mut()
            .filter(|one| is_idle && !one.has_tried(&hub))
        {
            drop(socket);
            upgrader.try_once(&hub).await;
            return Ok(());
        }
        let hello = Hello {
            disk: *manager.disk.borrow(),
            ..self.hello.clone()
        };
        let joined = join(&mut socket, &hello).await;
        if let Some(upgrader) = settling {
            upgrader.settle().await;
        }
        let (lease, store) = joined?;
        manager.serve(store);
        tracing::info!("joined {} as {}", access.hub, self.hello.name);
        self.last_warning.clear();
        // Several attempts must fit into a lease, or a short break would cost the work.
        (self.backoff, self.longest_backoff) = (Backoff::default(), LONGEST_BACKOFF.min(lease / 4));
        let follow = async {
            while let Some(upgrader) = &mut following {
                let _ = upgrader.follow(&hub).await;
                sleep(LONGEST_BACKOFF).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            Err(error) = exchange_messages(socket, lease, manager, &mut self.samples) => Err(error),
            never = follow => never,
        }
    }
}

/// Returns how long a lease lasts, and the identity of the hub's database.
async fn join(socket: &mut Socket, hello: &Hello) -> Result<(Duration, i64), Error> {
    socket.send(&FromWorker::Hello(hello.clone())).await?;
    match timeout(LONGEST_WELCOME, socket.receive()).await {
        Ok(Ok(ToWorker::Welcome { lease, store })) => Ok((lease, store)),
        Ok(Ok(ToWorker::Refused { reason })) => Err(Error::Refused(reason)),
        Ok(Ok(ToWorker::Barred { reason })) => Err(Error::Failed(reason)),
        Ok(Err(error)) => Err(error),
        _ => Err(socket.lost("it sent no welcome")),
    }
}

async fn exchange_messages(
    mut socket: Socket,
    lease: Duration,
    manager: &JobManager,
    Sampling { samples, names }: &mut Sampling,
) -> Result<Infallible, Error> {
    manager.outbox.rewind();
    let mut leaving = manager.leaving.subscribe();
    let mut said_goodbye = false;
    let mut disk = manager.disk.clone();
    // A heartbeat's number is when it was sent, so its answer alone says how long the lease runs.
    let epoch = Instant::now();
    let heartbeat = |counters, processes| FromWorker::Heartbeat {
        number: epoch.elapsed().as_micros() as u64,
        counters,
        processes,
    };
    let (mut next_beat, mut heard) = (epoch, epoch);
    let (mut pace, mut gathered) = (HeartbeatPace::default(), Vec::new());
    let (patience, mut commands) = (lease * 2 / 3, JoinSet::new());
    let interfaces = || FromWorker::Interfaces(testrig_os::addresses::interfaces());
    socket.send(&interfaces()).await?;
    loop {
        let message = tokio::select! {
            biased;
            _ = leaving.wait_for(|&leaving| leaving), if !said_goodbye => FromWorker::Goodbye,
            Ok(()) = samples.changed() => {
                let (counters, processes) = samples.borrow_and_update().clone();
                gathered.extend(counters);
                if gathered.len() < pace.samples() as usize {
                    continue;
                }
                heartbeat(take(&mut gathered), processes)
            }
            Ok(()) = disk.changed() => FromWorker::Disk(*disk.borrow_and_update()),
            () = sleep_until(next_beat.into()) => heartbeat(take(&mut gathered), Vec::new()),
            message = socket.receive() => {
                heard = Instant::now();
                match message? {
                    ToWorker::Renewed { heartbeat, lease: held, watch, pace: asked } => {
                        pace = asked;
                        names.send_replace(watch);
                        let sent = epoch + Duration::from_micros(heartbeat);
                        manager.renew(held, sent.min(heard) + lease);
                    }
                    ToWorker::Order(order) => manager.obey(order),
                    ToWorker::Stored { lease, sequence } => manager.outbox.acknowledge(lease, sequence),
                    ToWorker::Refused { reason } => return Err(Error::Refused(reason)),
                    ToWorker::Barred { reason } => return Err(Error::Failed(reason)),
                    ToWorker::Command(number, command, unfinished) => {
                        if command == WorkerCommand::Refresh {
                            samples.mark_changed();
                            socket.send(&interfaces()).await?;
                        }
                        let outcome = manager.run(command, unfinished);
                        commands.spawn(async move { (number, command, outcome.await) });
                    }
                    ToWorker::Welcome { .. } => {}
                }
                continue;
            }
            () = sleep_until((heard + patience).into()) => return Err(socket.lost("it fell silent")),
            Some(Ok((number, command, outcome))) = commands.join_next() => {
                let restarts = command == WorkerCommand::Restart && outcome.is_ok();
                socket.send(&FromWorker::CommandResult(number, outcome)).await?;
                if restarts {
                    manager.restart.notify_one();
                }
                continue;
            }
            report = manager.outbox.next() => FromWorker::Report(report),
        };
        match message {
            FromWorker::Goodbye => said_goodbye = true,
            FromWorker::Heartbeat { .. } => next_beat = Instant::now() + pace.longest_gap(lease),
            _ => {}
        }
        let sent = timeout(patience, socket.send(&message)).await;
        sent.map_err(|_| socket.lost("it stopped reading"))??;
    }
}
