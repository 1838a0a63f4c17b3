//! A call with one message and one answer, and what all calls share.

use std::rc::Rc;
use std::time::Instant;

use bytes::Bytes;
use http::HeaderMap;
use rquickjs::function::{Opt, Rest};
use rquickjs::{Ctx, IntoJs, Object, Promise, Result, Value};
use testrig_http::grpc::{Call, Head, Status, lines};
use testrig_load::Request;
use testrig_protobuf::{Method, standard};
use testrig_protocol::{Cause, units};
use tokio::time::timeout_at;

use super::super::tracker::{Judgement, Tracker};
use super::client::{Connection, State};
use super::codes;
use super::params::Params;
use super::response::{details_of, response};
use crate::event_loop::{block_on, promise};
use crate::http::error::RequestError;
use crate::http::fields::object;
use crate::http::request::Outcome;
use crate::recorder::Metric;
use crate::user::user;
use crate::values::{caught, given, given_text, json, throw};

/// A call that is about to be made.
pub(super) struct Prepared {
    pub connection: Rc<Connection>,
    pub head: Rc<Head>,
    pub params: Params,
}

impl Prepared {
    /// A stream has no deadline unless the script gives one.
    pub fn new(
        ctx: &Ctx,
        connection: Rc<Connection>,
        path: &str,
        params: Option<&Value>,
        is_stream: bool,
    ) -> Result<(Self, Tracker)> {
        let user = user(ctx);
        let mut params = Params::of_call(ctx, params, user.tags())?;
        params.timeout = params
            .timeout
            .or((!is_stream).then_some(user.script.network.settings.timeout));
        let head = connection.head_of_call(&user, path, &params);
        let head = head.map_err(|why| throw(ctx, why))?;
        let (url, tags) = (
            [&connection.written, path].concat(),
            std::mem::take(&mut params.tags),
        );
        let name = tags
            .get("name")
            .map_or_else(|| ["GRPC ", &url].concat(), str::to_owned);
        let tracker = Tracker::new(&user, name, &connection.written, tags);
        let (service, method) = path[1..].split_once('/').unwrap_or_default();
        tracker.tag_url(path, &url);
        tracker.tag("service", service);
        tracker.tag("method", method);
        Ok((
            Self {
                connection,
                head,
                params,
            },
            tracker,
        ))
    }

    pub fn frame(&self, message: &[u8]) -> std::result::Result<Bytes, Status> {
        let (length, largest) = (message.len(), self.connection.largest[0]);
        let why = || format!("trying to send message larger than max ({length} vs. {largest})");
        (length <= largest)
            .then(|| self.head.frame(message))
            .ok_or_else(|| Status::of_cause(Cause::LargeMessage, why()))
    }

    /// An answer as JSON.
    pub fn read(&self, method: &Method, answer: &[u8]) -> std::result::Result<String, Status> {
        match self.params.discards_answers {
            true => Ok("null".to_owned()),
            false => (method.decode(answer).map(|json| json.to_string())).map_err(|why| {
                Status::of_cause(Cause::Schema, format!("the answer cannot be read: {why}"))
            }),
        }
    }

    /// The call as the engine takes it, with its status among k6's tags.
    pub fn measure(&self, tracker: &Tracker, status: &Status, call: Option<&Call>) -> Request {
        let mut request = Request::ending_now(tracker.start(), None);
        request.status = Some(status.code).filter(|_| status.cause.is_none());
        request.was_sent = call.is_some();
        if let Some(call) = call {
            [request.bytes_sent, request.bytes_received] = call.take_counts();
            [request.phases[1], request.phases[2]] =
                call.connecting.map(|time| time.as_nanos() as u64);
        }
        tracker.tag("status", status.code);
        if status.code != Status::OK || tracker.recorder.meter.traces() {
            let metadata = call.map(|call| lines(&call.headers) + &lines(&call.trailers));
            let answer = format!(
                "gRPC {}\n{}",
                units::status(status.code),
                metadata.unwrap_or_default()
            );
            tracker.heads.replace([self.head.text(), answer]);
        }
        request
    }

    async fn unary<T>(
        &self,
        tracker: &Tracker,
        message: &[u8],
        read: impl FnOnce(&[u8]) -> std::result::Result<T, Status>,
    ) -> Answer<T> {
        let (connection, mut call) = (&self.connection, None);
        let answer = tracker.ask(async |start| {
            let deadline = start.actual + self.params.timeout.unwrap_or_default();
            let (dialer, question) = (
                connection.dialer(&tracker.user, deadline),
                (&*self.head, self.frame(message)?),
            );
            let answer =
                connection
                    .channel
                    .unary(dialer, question, connection.largest[1], &mut call);
            timeout_at(deadline.into(), answer)
                .await
                .unwrap_or_else(|_| Err(deadline_exceeded()))
        });
        let (answer, end) = (answer.await, Instant::now());
        let answer = answer.and_then(|answer| read(&answer));
        let status = answer.as_ref().err().cloned().unwrap_or_default();
        tracker.record(&Request {
            end,
            ..self.measure(tracker, &status, call.as_ref())
        });
        tracker.emit_time(Metric::GRPC_REQ_DURATION, end);
        let metadata = call
            .map(|call| [call.headers, call.trailers])
            .unwrap_or_default();
        Answer {
            message: answer.ok(),
            held: tracker.finish(judge(&status)),
            status,
            metadata,
        }
    }
}

pub(super) struct Answer<T> {
    pub message: Option<T>,
    pub status: Status,
    pub held: Option<Rc<Outcome>>,
    /// The headers and the trailers.
    pub metadata: [HeaderMap; 2],
}

pub(super) fn deadline_exceeded() -> Status {
    Status::of_cause(Cause::Timeout, "context deadline exceeded")
}

pub(super) fn error_of(status: Status) -> RequestError {
    RequestError::of(status.cause.unwrap_or(Cause::Other), status.message, true)
}

/// A script may set a deadline or a size in order to see it passed, so a check can ask for those too.
pub(super) fn judge(status: &Status) -> Judgement {
    match status.cause {
        None if status.code == Status::OK => Judgement::Passed,
        None => Judgement::of_status(status.code, status.message.clone()),
        Some(cause @ (Cause::Timeout | Cause::LargeMessage)) => Judgement::Refused {
            code: status.code,
            cause: cause.name().to_owned(),
            detail: status.message.clone(),
        },
        Some(_) => Judgement::Broken(error_of(status.clone())),
    }
}

pub(super) fn message_of(status: &Status) -> &str {
    status
        .cause
        .filter(|_| status.message.is_empty())
        .map_or(&status.message, |cause| cause.name())
}

/// Reads the arguments of `invoke`. The future gives the answer, and the details of its status.
fn prepare<'js>(
    client: &State,
    ctx: &Ctx<'js>,
    Rest(arguments): Rest<Value<'js>>,
) -> Result<impl Future<Output = std::result::Result<(Answer<String>, String), String>> + use<>> {
    let mut arguments = arguments.into_iter().map(|value| Opt(Some(value)));
    let [name, message, params] = [(); 3].map(|()| arguments.next().and_then(given));
    let connection = client.connection(ctx)?;
    let (method, path) = client.method(ctx, &connection, &given_text(Opt(name))?)?;
    let (prepared, tracker) = Prepared::new(ctx, connection, &path, params.as_ref(), false)?;
    let message = message.as_ref().map(json).transpose()?.flatten();
    let message = message.ok_or_else(|| throw(ctx, "request cannot be nil"))?;
    let charge = tracker.user.supervisor.charge(2 * message.len());
    Ok(async move {
        let _charge = charge;
        let bytes = (method.encode(&message)).map_err(|why| {
            format!("unable to serialise request object to protocol buffer: {why}")
        })?;
        tracker.show('>', message.as_bytes());
        let read = |answer: &[u8]| {
            prepared
                .read(&method, answer)
                .inspect(|json| tracker.show('<', json.as_bytes()))
        };
        let mut answer = prepared.unary(&tracker, &bytes, read).await;
        if answer.message.is_some() {
            return Ok((answer, String::new()));
        }
        // k6 gives an empty message beside an error.
        answer.message = prepared.read(&method, &[]).ok();
        let details = details_of(&method, &answer.metadata[1]);
        Ok((answer, details))
    })
}

pub(super) fn invoke<'js>(
    client: &State,
    ctx: &Ctx<'js>,
    arguments: Rest<Value<'js>>,
) -> Result<Value<'js>> {
    response(
        ctx,
        block_on(ctx, Box::pin(prepare(client, ctx, arguments)?))?,
    )
}

pub(super) fn invoke_later<'js>(
    client: &State,
    ctx: &Ctx<'js>,
    arguments: Rest<Value<'js>>,
) -> Result<Promise<'js>> {
    match prepare(client, ctx, arguments) {
        Ok(call) => promise(ctx, call, response),
        Err(error) => {
            user(ctx).supervisor.check(ctx)?;
            let (reason, (promise, _, reject)) = (caught(ctx, error), ctx.promise()?);
            reject.call::<_, ()>((reason,)).map(|()| promise)
        }
    }
}

pub(super) fn check_health<'js>(
    client: &State,
    ctx: &Ctx<'js>,
    service: Opt<Value<'js>>,
) -> Result<Object<'js>> {
    let (prepared, tracker) = Prepared::new(
        ctx,
        client.connection(ctx)?,
        standard::HEALTH_CHECK,
        None,
        false,
    )?;
    let question = standard::health_question(given_text(service)?);
    let read = |answer: &[u8]| {
        standard::health_of(answer)
            .ok_or_else(|| Status::of_cause(Cause::Schema, "the answer is no health status"))
    };
    let Answer {
        message, status, ..
    } = block_on(ctx, Box::pin(prepared.unary(&tracker, &question, read)))?;
    let name = codes::STATUSES[usize::from(status.code)];
    let health = message.ok_or_else(|| {
        throw(
            ctx,
            format!("rpc error: code = {name} desc = {}", message_of(&status)),
        )
    })?;
    object(
        ctx,
        [("status", codes::health(ctx, health as u16)?.into_js(ctx)?)],
    )
}
