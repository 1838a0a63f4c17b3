//! One user's idle connections.

use std::cell::RefCell;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use testrig_http::{Channel, Delivery, Outgoing, Start, Streams};
use testrig_plan::Protocol;

use super::address::Address;
use super::error::RequestError;
use super::network::{Network, Origin};

/// The most idle connections of a user whose batches have no limit.
const MOST_IDLE: usize = 100;

pub(super) struct Pool {
    source: Option<Ipv4Addr>,
    /// The connection that was used last is at the end.
    idle: RefCell<Vec<Connection>>,
}

struct Connection {
    origin: Origin,
    channel: Channel,
    /// From then on, connecting again takes a new lookup.
    expires: Instant,
    /// In HTTP/2, the requests of a batch share it.
    is_shared: bool,
}

impl Pool {
    pub fn new(source: Option<Ipv4Addr>) -> Self {
        Self {
            source,
            idle: RefCell::default(),
        }
    }

    pub fn close_all(&self) {
        self.idle.borrow_mut().clear();
    }

    /// Sends a request on an idle connection, or on a new one. Also returns how long the lookup took.
    pub async fn send(
        &self,
        network: &Network,
        (address, request): (&Address, &Outgoing),
        wants_body: bool,
        start: Start,
        timeout: Duration,
    ) -> Result<(Delivery, Duration), RequestError> {
        let mut idle = self.take(address);
        if let Some(old) = &mut idle
            && old.expires <= start.actual
            && !old.channel.is_still_connected().await
        {
            idle = None;
        }
        let (mut connection, looking_up) = match idle {
            Some(connection) => (connection, Duration::ZERO),
            None => {
                let made = self.prepare(network, address, start.actual + timeout);
                (Box::pin(made).await?, start.actual.elapsed())
            }
        };
        let delivery = connection
            .channel
            .send(request, (wants_body, Streams::None), start, timeout)
            .await;
        self.put_back(network, connection);
        Ok((delivery, looking_up))
    }

    fn take(&self, address: &Address) -> Option<Connection> {
        let (mut idle, host, port) = (self.idle.borrow_mut(), address.host(), address.port().ok()?);
        let at = idle.iter().rposition(|Connection { origin, .. }| {
            (origin.port, origin.is_secure) == (port, address.is_secure())
                && origin.host.eq_ignore_ascii_case(host)
        })?;
        let mut connection = idle.remove(at);
        if let Some(channel) = connection.channel.share() {
            connection.is_shared = true;
            let origin = connection.origin.clone();
            idle.push(Connection {
                origin,
                channel,
                ..connection
            });
        }
        Some(connection)
    }

    async fn prepare(
        &self,
        network: &Network,
        address: &Address,
        deadline: Instant,
    ) -> Result<Connection, RequestError> {
        let origin = Origin::of(address, Protocol::Http)?;
        let (server, expires) = network.reach(&origin, deadline).await?;
        Ok(Connection {
            origin,
            channel: Channel::new(server, self.source),
            expires,
            is_shared: false,
        })
    }

    /// As in k6, the limits of a batch are also those of idle connections.
    fn put_back(&self, network: &Network, connection: Connection) {
        let (mut idle, settings) = (self.idle.borrow_mut(), &network.settings);
        if connection.is_shared {
            idle.retain(|other| other.origin != connection.origin);
        }
        let [most, most_per_host] = [settings.batch, settings.batch_per_host]
            .map(|limit| if limit == 0 { MOST_IDLE } else { limit });
        let others = idle
            .iter()
            .filter(|other| other.origin == connection.origin);
        if !connection.channel.is_connected() || others.count() >= most_per_host {
            return;
        }
        if idle.len() >= most {
            idle.remove(0);
        }
        idle.reserve_exact(1);
        idle.push(connection);
    }
}
