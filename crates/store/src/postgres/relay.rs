//! A port on loopback at which sqlx finds sessions that are signed in already.
//!
//! Other users of the machine can dial it too, so a caller must first show a secret of this process.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use testrig_protocol::token::{Digest, Secret};
use tokio::io::{AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use url::Url;

use super::{Server, session, wire};

const BUFFER: usize = 64 << 10;
const LONGEST_HELLO: Duration = Duration::from_secs(5);
/// Many times what the pools hold. Beyond it, callers wait.
const MOST_CALLERS: usize = 64;

/// The relay stops when it is dropped.
pub(crate) struct Relay {
    pub url: Url,
    task: AbortHandle,
}

struct Route {
    server: Server,
    secret: Digest,
    /// The host that answered last is tried first, so all connections go to the same one.
    host: AtomicUsize,
}

impl Relay {
    pub async fn start(server: Server) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, secret) = (listener.local_addr()?, Secret::generate());
        // The URL names all that sqlx would otherwise take from the environment.
        let url = format!(
            "postgres://{secret}@{address}/relay?hostaddr={}&sslmode=disable&password=",
            address.ip()
        );
        let route = Route {
            server,
            secret: secret.digest(),
            host: 0.into(),
        };
        Ok(Self {
            url: url.parse().expect("it has only digits and words"),
            task: tokio::spawn(serve(listener, route.into())).abort_handle(),
        })
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl std::fmt::Debug for Relay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Relay")
    }
}

async fn serve(listener: TcpListener, route: Arc<Route>) {
    let mut callers = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = callers.join_next() => {}
            call = listener.accept(), if callers.len() < MOST_CALLERS => match call {
                Ok((caller, _)) => _ = callers.spawn(pass_on(caller, route.clone())),
                // The process has run out of descriptors.
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

async fn pass_on(mut caller: TcpStream, route: Arc<Route>) -> Option<()> {
    caller.set_nodelay(true).ok()?;
    let hello = timeout(LONGEST_HELLO, wire::read_body(&mut caller));
    let hello = hello.await.ok()?.ok()?;
    let mut words = hello.get(4..)?.split(|&byte| byte == 0);
    words.find(|word| word == b"user")?;
    let shown: Secret = str::from_utf8(words.next()?).ok()?.parse().ok()?;
    (shown.digest() == route.secret).then_some(())?;
    match session::open(&route.server.0, route.host.load(Relaxed)).await {
        Ok(mut session) => {
            route.host.store(session.host, Relaxed);
            caller.write_all(&session.greeting).await.ok()?;
            let copy =
                copy_bidirectional_with_sizes(&mut caller, &mut session.stream, BUFFER, BUFFER);
            copy.await.ok().map(drop)
        }
        Err(fault) => caller.write_all(&fault.into_response()).await.ok(),
    }
}

#[cfg(test)]
mod tests {
    use sqlx::{Connection, PgConnection};

    use super::*;

    #[tokio::test]
    async fn only_a_caller_with_the_secret_hears_of_the_server() {
        let server = "postgres://%2Fno%2Fsuch%2Ffolder".parse().unwrap();
        let relay = Relay::start(server).await.unwrap();
        let mut other = relay.url.clone();
        other.set_username(&Secret::generate().to_string()).unwrap();
        for (url, hears) in [(&relay.url, true), (&other, false)] {
            let error = PgConnection::connect(url.as_str()).await.unwrap_err();
            assert_eq!(error.as_database_error().is_some(), hears, "{error}");
        }
    }
}
