//! TestOptimal's agent protocol: parameters after `/MbtSvr/`, and replies in plain text.
//!
//! A hub serves it, and so does a bridge. Nothing here is logged, because a request may hold a password.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use testrig_protocol::model::{ABORT, Status, Step, StepResult, ToExecutor};
use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

const PREFIX: &str = "/MbtSvr/";
const MOST_CONNECTIONS: usize = 1024;
/// The most bytes of a request's head, and of its body.
const LARGEST_PART: usize = 64 << 10;
const LONGEST_HEAD: Duration = Duration::from_secs(60);
const ACTIONS: &str = "use exec, regAgent, nextCmd, stop, summary, saveStat or close";

pub enum Call {
    Exec { password: String, model: String },
    Register { model: String },
    Next { agent: String, report: Report },
    Stop,
    Summary,
    Save { description: String },
    Close,
}

/// What an agent says of its last step when it asks for the next.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub status: Option<Status>,
    pub result: String,
}

impl Report {
    /// A step has passed only if its agent says so. The last need not be answered, so there it may say nothing at all.
    pub fn answer(self, is_last: bool) -> StepResult {
        let Self { status, result } = self;
        match status {
            Some(status) => StepResult {
                status,
                result,
                ..StepResult::default()
            },
            None if result.is_empty() && is_last => StepResult::default(),
            None => {
                let words = (!result.is_empty()).then(|| format!(", only `{result}`"));
                StepResult::failure(format!(
                    "its agent reported no status{}; send status=pass or status=fail with nextCmd",
                    String::from_iter(words)
                ))
            }
        }
    }
}

/// A refusal's text is never empty, so that an empty reply only ever means finished.
#[derive(Clone, Debug)]
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self(status, why.into())
    }

    pub fn unknown_agent() -> Self {
        let why = "no agent has this agentID; get one with regAgent";
        Self::new(StatusCode::NOT_FOUND, why)
    }
}

pub type Reply = Result<String, Refusal>;

impl Call {
    /// Reads a call from a request's path with its query, and its body.
    fn parse(target: &str, body: &[u8]) -> Result<Self, Refusal> {
        let bad = |why: String| Refusal(StatusCode::BAD_REQUEST, why);
        let name = PREFIX.trim_end_matches('/');
        let rest = target
            .split_at_checked(name.len())
            .filter(|(start, _)| start.eq_ignore_ascii_case(name));
        let advice = format!("parameters follow {PREFIX}");
        let (_, rest) = rest.ok_or(Refusal(StatusCode::NOT_FOUND, advice))?;
        let parts = [rest.trim_start_matches(['/', '?']).as_bytes(), body];
        let pairs = Vec::from_iter(parts.into_iter().flat_map(url::form_urlencoded::parse));
        let all = |key: &'static str| {
            let own = (pairs.iter()).filter(move |(own, _)| own.eq_ignore_ascii_case(key));
            own.map(|(_, value)| value.trim().to_owned())
        };
        let given = |key| all(key).next().filter(|value| !value.is_empty());
        let needed = |key| given(key).ok_or_else(|| bad(format!("the parameter {key} is missing")));
        Ok(match needed("action")?.to_lowercase().as_str() {
            "exec" => Self::Exec {
                password: given("password").unwrap_or_default(),
                model: needed("model")?,
            },
            "regagent" => Self::Register {
                model: needed("mbtFile")?,
            },
            // An error would leave the step open for a report that passes.
            "nextcmd" if all("status").count() > 1 => Self::Next {
                agent: needed("agentID")?,
                report: Report {
                    status: Some(Status::Fail),
                    result: format!(
                        "its agent reported several statuses, `{:.200}`; send one with nextCmd, and percent-encode the result",
                        Vec::from_iter(all("status")).join(", ")
                    ),
                },
            },
            "nextcmd" => {
                let status = given("status").map(|status| status.parse()).transpose();
                let status = status.map_err(|why: testrig_plan::Invalid| bad(why.sentence()))?;
                let result = given("result").unwrap_or_default();
                Self::Next {
                    agent: needed("agentID")?,
                    report: Report { status, result },
                }
            }
            "stop" => Self::Stop,
            "summary" => Self::Summary,
            "savestat" => Self::Save {
                description: needed("desc")?,
            },
            "close" => Self::Close,
            _ => return Err(bad(format!("there is no such action; {ACTIONS}"))),
        })
    }

    async fn read(request: Request<Incoming>) -> Result<Self, Refusal> {
        // A HEAD would use up a step.
        if ![Method::GET, Method::POST].contains(request.method()) {
            let why = "use GET or POST";
            return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, why));
        }
        let (head, body) = request.into_parts();
        let body =
            tokio::time::timeout(LONGEST_HEAD, Limited::new(body, LARGEST_PART).collect()).await;
        let too_large = Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "keep a request to 64 KiB");
        let body = body.ok().and_then(Result::ok).ok_or(too_large)?;
        let target = head.uri.path_and_query().map_or("", |own| own.as_str());
        Self::parse(target, &body.to_bytes())
    }
}

/// Serves loopback and the `allowed` addresses, until it is dropped.
pub async fn serve<F: Future<Output = Reply> + Send + 'static>(
    listener: TcpListener,
    allowed: Vec<IpAddr>,
    answer: impl Fn(IpAddr, Call) -> F + Send + Sync + 'static,
) -> String {
    let (answer, mut connections) = (Arc::new(answer), JoinSet::new());
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MOST_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((socket, peer)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(500)).await;
            continue;
        };
        let (answer, peer) = (answer.clone(), peer.ip().to_canonical());
        let is_admitted = peer.is_loopback() || allowed.contains(&peer);
        let service = service_fn(move |request| {
            let answer = answer.clone();
            async move {
                let reply = async {
                    match is_admitted {
                        true => answer(peer, Call::read(request).await?).await,
                        false => Err(Refusal(
                            StatusCode::FORBIDDEN,
                            format!("{peer} is not among the hub's --mbt-allow"),
                        )),
                    }
                };
                Ok::<_, Infallible>(respond(reply.await))
            }
        });
        let _ = socket.set_nodelay(true);
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(if is_admitted {
                LONGEST_HEAD
            } else {
                Duration::from_secs(1)
            });
        connections.spawn(
            http.keep_alive(is_admitted)
                .max_buf_size(LARGEST_PART)
                .serve_connection(TokioIo::new(socket), service),
        );
    }
}

fn respond(reply: Reply) -> Response<Full<Bytes>> {
    let (status, text) = match reply {
        Ok(text) => (StatusCode::OK, text),
        Err(Refusal(status, why)) => (status, format!("error: {why}\n")),
    };
    let response = Response::builder()
        .status(status)
        .header("content-type", "text/plain; charset=utf-8")
        .header("x-content-type-options", "nosniff")
        .header("cache-control", "no-store");
    response.body(text.into()).expect("its headers are valid")
}

/// One agent's `nextCmd`.
pub struct Relay {
    messages: UnboundedReceiver<ToExecutor>,
    report: Box<dyn Fn(StepResult) + Send + Sync>,
    /// The step that the agent has been sent.
    owes: Option<Step>,
    end: Option<Reply>,
}

impl Relay {
    pub fn new(
        messages: UnboundedReceiver<ToExecutor>,
        report: impl Fn(StepResult) + Send + Sync + 'static,
    ) -> Self {
        Self {
            messages,
            report: Box::new(report),
            owes: None,
            end: None,
        }
    }

    pub fn owes_last_step(&self) -> bool {
        self.owes.as_ref().is_some_and(|step| step.is(ABORT))
    }

    /// This is safe to cancel: an agent that gave up waiting asks again, and is not taken to have
    /// answered a step that it never saw.
    pub async fn next(&mut self, report: Report) -> Reply {
        if let Some(step) = self.owes.take() {
            (self.report)(report.answer(step.is(ABORT)));
        }
        loop {
            if let Some(end) = &self.end {
                return end.clone();
            }
            self.end = match self.messages.recv().await {
                Some(ToExecutor::Step(step, _)) if self.messages.is_empty() => {
                    return Ok(self.owes.insert(step).name.clone());
                }
                Some(ToExecutor::Welcome(..) | ToExecutor::Step(..)) => None,
                Some(ToExecutor::Done | ToExecutor::TooLate) => Some(Ok(String::new())),
                Some(ToExecutor::Dismissed(why)) => Some(Err(Refusal(StatusCode::GONE, why))),
                None => Some(Err(Refusal(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the execution has gone; register again".to_owned(),
                ))),
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_with_two_statuses_fails_its_step() {
        for (query, body) in [
            ("status=pass&status=fail", ""),
            ("status=fail&STATUS=pass", ""),
            ("status=pass&status=skipped", ""),
            ("status=&status=fail", ""),
            ("status=pass", "status=fail"),
        ] {
            let target = format!("{PREFIX}action=nextCmd&agentID=a&{query}");
            let Ok(Call::Next { report, .. }) = Call::parse(&target, body.as_bytes()) else {
                panic!("{query} is no report");
            };
            let answer = report.answer(true);
            assert_eq!(answer.status, Status::Fail, "{query}");
            assert!(answer.result.contains("several statuses"), "{query}");
        }
    }
}
