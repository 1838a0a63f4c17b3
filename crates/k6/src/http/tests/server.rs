//! A server that keeps what it receives. The last part of a path says how it answers.

use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use rustls::pki_types::PrivateKeyDer;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::{Barrier, oneshot};
use tokio_rustls::TlsAcceptor;

/// A request for `/meet` is answered when this many are waiting.
pub const MEETING: usize = 3;

#[derive(Default)]
pub struct Seen {
    /// The heads of the requests in HTTP/1.1.
    pub heads: Vec<String>,
    pub peers: Vec<std::net::SocketAddr>,
}

struct Shared {
    seen: Mutex<Seen>,
    meeting: Barrier,
}

/// It ends when it is dropped.
pub struct Server {
    pub url: String,
    /// The certificate in PEM, which is for `shop.test`.
    pub certificate: String,
    shared: Arc<Shared>,
    _alive: oneshot::Sender<()>,
}

impl Server {
    pub fn plain() -> Self {
        Self::start(false)
    }

    /// A server that speaks HTTP/2 over TLS.
    pub fn secure() -> Self {
        Self::start(true)
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.shared.seen.lock().unwrap()
    }

    fn start(is_secure: bool) -> Self {
        let made = rcgen::generate_simple_self_signed(["shop.test".to_owned()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let mut config = testrig_tls::server_config(vec![made.cert.der().clone()], key).unwrap();
        config.alpn_protocols = vec![b"h2".to_vec()];
        let tls = is_secure.then(|| TlsAcceptor::from(Arc::new(config)));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = if is_secure {
            "https://shop.test"
        } else {
            "http://127.0.0.1"
        };
        let url = format!("{origin}:{}", listener.local_addr().unwrap().port());
        let shared = Arc::new(Shared {
            seen: Mutex::default(),
            meeting: Barrier::new(MEETING),
        });
        let ((alive, ended), serving) = (oneshot::channel(), accept(listener, tls, shared.clone()));
        std::thread::spawn(move || {
            crate::testing::block(async {
                tokio::spawn(serving);
                ended.await
            })
        });
        Self {
            url,
            certificate: made.cert.pem(),
            shared,
            _alive: alive,
        }
    }
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, shared: Arc<Shared>) {
    listener.set_nonblocking(true).unwrap();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    while let Ok((socket, peer)) = listener.accept().await {
        shared.seen.lock().unwrap().peers.push(peer);
        match tls.clone() {
            Some(tls) => tokio::spawn(serve_streams(socket, tls, shared.clone())),
            None => tokio::spawn(serve(socket, shared.clone())),
        };
    }
}

async fn serve(socket: TcpStream, shared: Arc<Shared>) -> Option<()> {
    let mut socket = BufReader::new(socket);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            socket
                .read_line(&mut head)
                .await
                .ok()
                .filter(|&length| length > 0)?;
        }
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("Content-Length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        socket.read_exact(&mut body).await.ok()?;
        shared.seen.lock().unwrap().heads.push(head.clone());
        let path = head.split([' ', '?']).nth(1)?;
        let (mut status, mut headers) = ("200", String::new());
        match path.rsplit('/').next()? {
            "hang" => std::future::pending().await,
            "meet" => _ = shared.meeting.wait().await,
            "cut" => {
                return socket
                    .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na")
                    .await
                    .ok();
            }
            "huge" => body = vec![b'a'; testrig_http::LARGEST_DOWNLOAD + 1],
            "login" => headers += "Set-Cookie: session=c00k1e0fthe5e55i0n\r\n",
            "token" => body = br#"{"id":"order-20931877","access_token":"opaque\/Zx81kQ2"}"#.into(),
            "away" => {
                (status, headers) = (
                    "302",
                    format!("Location: {}\r\n", head.split([' ', '?']).nth(2)?),
                )
            }
            code if code.len() == 3 && code.parse::<u16>().is_ok() => status = code,
            _ => {}
        }
        let head = format!(
            "HTTP/1.1 {status} Hm\r\n{headers}Content-Length: {}\r\n\r\n",
            body.len()
        );
        socket
            .write_all(&[head.as_bytes(), &body].concat())
            .await
            .ok()?;
    }
}

async fn serve_streams(socket: TcpStream, tls: TlsAcceptor, shared: Arc<Shared>) -> Option<()> {
    let mut connection = h2::server::handshake(tls.accept(socket).await.ok()?)
        .await
        .ok()?;
    loop {
        let ((request, mut respond), shared) = (connection.accept().await?.ok()?, shared.clone());
        tokio::spawn(async move {
            match request.uri().path() {
                "/reset" => return respond.send_reset(h2::Reason::INTERNAL_ERROR),
                "/meet" => _ = shared.meeting.wait().await,
                _ => {}
            }
            let said = format!("has body: {}", !request.body().is_end_stream());
            let mut body = respond.send_response(Default::default(), false).unwrap();
            body.send_data(Bytes::from(said), true).unwrap();
        });
    }
}
