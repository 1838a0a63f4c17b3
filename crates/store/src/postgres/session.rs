//! Finding a host that answers and suits, and opening a session on it.

use std::net::SocketAddr;

use postgres_protocol::message::frontend;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::server::{Host, Settings, Target};
use super::sign_in::{ACCEPTED, sign_in};
use super::tls::{self, Mode};
use super::wire::{self, Fault, Stream};

const STATE: &str =
    "SELECT concat(pg_is_in_recovery(), current_setting('transaction_read_only')::bool)";

/// A session that is signed in, and ready for a query.
pub(super) struct Session {
    pub stream: Box<dyn Stream>,
    /// What a client that needed no password would have heard so far.
    pub greeting: Vec<u8>,
    /// The host's index among those of the URL.
    pub host: usize,
}

type Opened = Result<(Box<dyn Stream>, Vec<u8>), Fault>;

/// Tries the hosts in their order, from the `first` on. One that refuses the user ends the search.
pub(super) async fn open(settings: &Settings, first: usize) -> Result<Session, Fault> {
    let (count, mut faults) = (settings.hosts.len(), Vec::new());
    for &target in settings.targets {
        for index in (first..count).chain(0..first) {
            let host = &settings.hosts[index];
            match at_host(settings, host, target).await {
                Ok((stream, greeting)) => {
                    return Ok(Session {
                        stream,
                        greeting,
                        host: index,
                    });
                }
                Err(fault) if count * settings.targets.len() == 1 || !fault.is_passing() => {
                    return Err(fault);
                }
                Err(fault) => faults.push(format!("{host}: {}", fault.message)),
            }
        }
    }
    Err(Fault::unreachable(faults.join(", ")))
}

async fn at_host(settings: &Settings, host: &Host, target: Target) -> Opened {
    let silent = |_| Fault::unreachable("it does not answer");
    if let Some(path) = host.socket() {
        let attempt = async {
            let stream = Box::new(testrig_os::socket::connect_local(path.as_ref()).await?);
            begin(stream, None, settings, host, target).await
        };
        return timeout(settings.timeout, attempt).await.map_err(silent)?;
    }
    let name = (host.address).map_or(host.name.clone(), |address| address.to_string());
    let addresses = timeout(settings.timeout, lookup_host((name, host.port)));
    let addresses = Vec::from_iter(addresses.await.map_err(silent)??);
    let mut last = Fault::unreachable("its name has no address");
    for address in addresses {
        let attempt = timeout(
            settings.timeout,
            at_address(settings, host, address, target),
        );
        match attempt.await.map_err(silent).flatten() {
            Err(fault) if fault.is_passing() => last = fault,
            outcome => return outcome,
        }
    }
    Err(last)
}

/// Connects with TLS and without, as `sslmode` says.
async fn at_address(
    settings: &Settings,
    host: &Host,
    address: SocketAddr,
    target: Target,
) -> Opened {
    let mut faults = Vec::new();
    for &is_encrypted in settings.tls.mode.attempts() {
        let connector = is_encrypted.then(|| settings.tls.connector()).transpose()?;
        let mut socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        if let Some(keep_alive) = &settings.keep_alive {
            keep_alive.apply(&socket)?;
        }
        let has_tls = is_encrypted && agrees_to_tls(&mut socket).await?;
        if is_encrypted && !has_tls && settings.tls.mode >= Mode::Require {
            return Err(Fault::refused(
                "`sslmode` asks for TLS, which the server does not offer",
            ));
        }
        let connector = connector.filter(|_| has_tls);
        match over_tcp(socket, connector, settings, host, target).await {
            Err(fault) if !faults.contains(&fault.message) && !fault.is_passing() => {
                faults.push(fault.message)
            }
            Err(fault) if !fault.is_passing() => {}
            outcome => return outcome,
        }
        // A second attempt would be the same.
        if is_encrypted && !has_tls {
            break;
        }
    }
    Err(Fault::refused(faults.join("; on a second attempt, ")))
}

async fn agrees_to_tls(socket: &mut TcpStream) -> Result<bool, Fault> {
    wire::send(socket, |out| {
        frontend::ssl_request(out);
        Ok(())
    })
    .await?;
    match socket.read_u8().await? {
        b'S' => Ok(true),
        b'N' => Ok(false),
        b'E' => Err(Fault::unreachable("it takes no connection at the moment")),
        _ => Err(wire::foreign()),
    }
}

async fn over_tcp(
    socket: TcpStream,
    connector: Option<TlsConnector>,
    settings: &Settings,
    host: &Host,
    target: Target,
) -> Opened {
    let Some(connector) = connector else {
        return begin(Box::new(socket), None, settings, host, target).await;
    };
    let stream = settings.tls.secure(&connector, socket, &host.name).await?;
    let end_point = tls::shown(&stream).and_then(testrig_tls::certificate::end_point);
    begin(Box::new(stream), end_point, settings, host, target).await
}

async fn begin(
    mut stream: Box<dyn Stream>,
    end_point: Option<Vec<u8>>,
    settings: &Settings,
    host: &Host,
    target: Target,
) -> Opened {
    sign_in(&mut stream, settings, host, end_point).await?;
    let mut greeting = wire::framed(b'R', &ACCEPTED.to_be_bytes());
    for (kind, body) in until_ready(&mut stream).await? {
        greeting.extend(wire::framed(kind, &body));
    }
    match suits(&mut stream, target).await? {
        true => Ok((stream, greeting)),
        false => Err(Fault::unreachable(
            "it is not what `target_session_attrs` asks for",
        )),
    }
}

async fn until_ready(stream: &mut dyn Stream) -> Result<Vec<(u8, Vec<u8>)>, Fault> {
    let mut messages = Vec::new();
    while !matches!(messages.last(), Some((b'Z', _))) {
        messages.push(wire::read(stream).await?);
    }
    Ok(messages)
}

async fn suits(stream: &mut dyn Stream, target: Target) -> Result<bool, Fault> {
    if target == Target::Any {
        return Ok(true);
    }
    wire::send(stream, |out| frontend::query(STATE, out)).await?;
    let answer = until_ready(stream).await?;
    let row = answer.iter().find(|(kind, _)| *kind == b'D');
    let state = row.and_then(|(_, row)| row.last_chunk::<2>());
    let [is_standby, is_read_only] = state.ok_or_else(wire::foreign)?.map(|truth| truth == b't');
    Ok([Target::Standby(is_standby), Target::ReadOnly(is_read_only)].contains(&target))
}
