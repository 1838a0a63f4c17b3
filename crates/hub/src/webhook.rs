//! Telling another system that a run has ended.

use std::error::Error;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::http::header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE, HOST, USER_AGENT};
use axum::http::{HeaderValue, Request, StatusCode};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use testrig_plan::Invalid;
use testrig_protocol::handshake::VERSION;
use testrig_protocol::{RunId, Verdict};
use testrig_report::ResultsBuilder;
use testrig_tls::Trust;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use url::{Position, Url};

use crate::state::HubState;

const LONGEST_ATTEMPT: Duration = Duration::from_secs(10);
/// The pauses between the five attempts, in seconds.
const PAUSES: [u64; 4] = [1, 2, 4, 8];
const AFTER_STORE_FAILURE: Duration = Duration::from_secs(5);

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// The path may be a secret, so only the server is ever printed.
#[derive(Clone)]
pub struct WebhookUrl(Url);

impl FromStr for WebhookUrl {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match Url::parse(text.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
        {
            None => Err(Invalid::new(
                "this is not a URL",
                "start it with http:// or https://",
            )),
            Some(url) if url.authority().contains('@') => Err(Invalid::new(
                "this URL holds a user or a password",
                "put the value of an Authorization header in TESTRIG_WEBHOOK_AUTH",
            )),
            Some(url) => Ok(Self(url)),
        }
    }
}

impl fmt::Debug for WebhookUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0[..Position::AfterPort])
    }
}

#[derive(Debug)]
pub struct Webhook {
    url: WebhookUrl,
    /// An empty list stands for every verdict.
    verdicts: Vec<Verdict>,
    authorization: Option<HeaderValue>,
}

impl Webhook {
    /// `None` if `authorization` cannot be a header's value.
    pub fn new(
        url: WebhookUrl,
        verdicts: Vec<Verdict>,
        authorization: Option<&str>,
    ) -> Option<Self> {
        let mut authorization = authorization
            .map(|text| HeaderValue::from_str(text.trim()))
            .transpose()
            .ok()?;
        authorization
            .iter_mut()
            .for_each(|value| value.set_sensitive(true));
        Some(Self {
            url,
            verdicts,
            authorization,
        })
    }

    /// Announces one run at a time. Waiting runs are in the store, so a slow receiver holds up nothing else.
    pub(crate) async fn serve(self, hub: Arc<HubState>) -> String {
        let mut ended = hub.history.ended.subscribe();
        loop {
            match self.announce_all(&hub).await {
                Ok(()) => _ = ended.changed().await,
                Err(error) => {
                    tracing::warn!("cannot read the runs for the webhook: {error}");
                    sleep(AFTER_STORE_FAILURE).await;
                }
            }
        }
    }

    async fn announce_all(&self, hub: &HubState) -> Outcome<()> {
        let store = &hub.history.store;
        for id in store.unannounced().await? {
            let run = store.result(id).await?;
            if let Some(run) = run.filter(|run| {
                self.verdicts.is_empty()
                    || run.verdict.is_some_and(|own| self.verdicts.contains(&own))
            }) {
                let notable = !run.suite.as_ref().is_some_and(|suite| suite.shows_passes());
                let mut results = ResultsBuilder::new(run);
                let mut cursor = 0;
                while let (page, next) = store.tests(id, cursor, notable).await?
                    && !page.is_empty()
                {
                    results.add(&page);
                    cursor = next;
                }
                let outcome = self
                    .deliver(id, &testrig_report::announcement(&results.finish()))
                    .await;
                match &outcome {
                    Ok(()) => tracing::info!(run = id.0, "the webhook has heard of run {id}"),
                    Err(why) => tracing::warn!(
                        run = id.0,
                        "gave up telling the webhook at {:?} of run {id}: {why}",
                        self.url
                    ),
                }
                hub.deliveries[usize::from(outcome.is_err())].fetch_add(1, Relaxed);
            }
            // Reading the list again would send it again.
            while store.note_announced(id).await.is_err() {
                sleep(AFTER_STORE_FAILURE).await;
            }
        }
        Ok(())
    }

    async fn deliver(&self, run: RunId, body: &str) -> Result<(), String> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let (why, may_pass) = match timeout(LONGEST_ATTEMPT, self.post(run, body)).await {
                Ok(Ok(status)) if status.is_success() => return Ok(()),
                Ok(Ok(status)) => (
                    format!("it answered {status}"),
                    status.is_server_error() || matches!(status.as_u16(), 408 | 429),
                ),
                Ok(Err(error)) => (error.to_string(), true),
                Err(_) => ("it did not answer in time".to_owned(), true),
            };
            sleep(Duration::from_secs(
                pauses.next().filter(|_| may_pass).ok_or(why)?,
            ))
            .await;
        }
    }

    async fn post(&self, run: RunId, body: &str) -> Outcome<StatusCode> {
        let url = &self.url.0;
        let mut request = Request::post(&url[Position::BeforePath..Position::AfterQuery])
            .header(HOST, url.authority())
            .header(CONNECTION, "close")
            .header(CONTENT_TYPE, "application/json")
            .header(USER_AGENT, format!("testrig/{VERSION}"))
            .header("testrig-run", run.0)
            .body(body.to_owned())?;
        request.headers_mut().extend(
            self.authorization
                .clone()
                .map(|value| (AUTHORIZATION, value)),
        );
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let socket =
            TcpStream::connect((host, url.port_or_known_default().unwrap_or_default())).await?;
        if url.scheme() == "http" {
            return exchange(socket, request).await;
        }
        let tls = TlsConnector::from(Arc::new(Trust::Certificates(Vec::new()).into_config()));
        exchange(
            tls.connect(ServerName::try_from(host.to_owned())?, socket)
                .await?,
            request,
        )
        .await
    }
}

/// The answer's body is not read.
async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<String>,
) -> Outcome<StatusCode> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let mut driver = tokio::task::JoinSet::new();
    driver.spawn(connection);
    Ok(sender.send_request(request).await?.status())
}
