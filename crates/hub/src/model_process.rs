//! The process that runs an execution, and with it the model's JavaScript.
//!
//! Nothing can end a thread that loops inside a built-in function, but a process can exit. So the hub
//! starts its own binary for each execution, and they take turns to write a line of JSON.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use testrig_model::{Execution, ExecutorId, watched};
use testrig_os::process::{Signals, helper_command};
use testrig_plan::Plan;
use testrig_protocol::model::{ExecutorHello, ModelProgress, ModelReport, StepResult, ToExecutor};

/// The only argument of such a process.
const ARGUMENT: &str = "model-execution";

/// Something that the execution is to hear.
#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    /// The leases that are live, and whether the run has been closed.
    Assign(Vec<u32>, bool),
    Attach(ExecutorId, ExecutorHello),
    /// The flag says whether the executor wants to leave.
    Answer(ExecutorId, StepResult, bool),
    Unstarted(ExecutorId, String),
    Disconnected(ExecutorId),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub now: Duration,
    pub events: Vec<Event>,
    pub wants_report: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Response {
    pub messages: Vec<(ExecutorId, ToExecutor)>,
    pub report: Option<ModelReport>,
    /// The report must be stored before the messages go out.
    pub is_urgent: bool,
    pub is_thinking: bool,
    pub is_walking: bool,
    pub is_over: bool,
}

fn write_line(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line).and_then(|()| to.flush())
}

fn read_line<T: DeserializeOwned>(mut from: impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    from.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

/// The process of an execution, which ends when this is dropped.
pub(crate) struct ModelProcess {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl ModelProcess {
    pub fn start(plan: &Plan, earlier: Option<&ModelProgress>) -> Result<Self, String> {
        let started = helper_command()
            .arg(ARGUMENT)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut child = started
            .map_err(|error| format!("the hub cannot start a process for the model: {error}"))?;
        let mut process = Self {
            input: child.stdin.take().expect("it is piped"),
            output: BufReader::new(child.stdout.take().expect("it is piped")),
            child,
        };
        process.ask(&(plan, earlier)).map(|_| process)
    }

    /// An error says why the execution cannot go on.
    pub fn ask(&mut self, request: &impl Serialize) -> Result<Response, String> {
        // A process that has given up has written why, so its output is read even if the write fails.
        let _ = write_line(&mut self.input, request);
        read_line(&mut self.output).unwrap_or_else(|_| {
            let _ = self.child.kill();
            let end =
                (self.child.wait()).map_or_else(|error| error.to_string(), |end| end.to_string());
            Err(format!(
                "the process that walks the model has ended ({end})"
            ))
        })
    }
}

impl Drop for ModelProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// If this process was started for an execution, runs that until the hub has gone, and exits.
pub fn serve_if_asked() {
    if !std::env::args_os().skip(1).eq([ARGUMENT]) {
        return;
    }
    // A service manager signals the hub's children too, and the run is to outlast a restart.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build();
    let _ignored = runtime.and_then(|runtime| runtime.block_on(async { Signals::listen() }));
    if let Err(why) = watched(serve).flatten() {
        let _ = write_line(io::stdout(), &Err::<Response, _>(why));
    }
    std::process::exit(0);
}

fn serve() -> Result<(), String> {
    let failed = |error: io::Error| format!("the model's process cannot hear its hub: {error}");
    let mut input = io::stdin().lock();
    let (plan, earlier): (Plan, Option<ModelProgress>) = read_line(&mut input).map_err(failed)?;
    let model = plan.work.model().ok_or("the plan has no model")?;
    let (mut execution, mut response) =
        (Execution::new(&plan, model, earlier)?, Response::default());
    loop {
        write_line(io::stdout(), &Ok::<_, String>(response)).map_err(failed)?;
        response = respond(&mut execution, read_line(&mut input).map_err(failed)?);
    }
}

fn respond(execution: &mut Execution, request: Request) -> Response {
    execution.set_time(request.now);
    for event in request.events {
        match event {
            Event::Attach(id, hello) => execution.attach(id, hello),
            Event::Answer(id, answer, is_leaving) => execution.answer(id, &answer, is_leaving),
            Event::Unstarted(id, why) => execution.give_up(id, &why),
            Event::Disconnected(id) => execution.disconnect(id),
            Event::Assign(leases, is_halted) => {
                execution.keep_leases(&leases);
                if is_halted {
                    execution.halt();
                }
            }
        }
    }
    let (messages, is_urgent) = (execution.poll(), execution.is_urgent);
    Response {
        messages,
        report: (is_urgent || request.wants_report).then(|| execution.report()),
        is_urgent,
        is_thinking: execution.is_thinking(),
        is_walking: execution.is_walking(),
        is_over: execution.is_over(),
    }
}
