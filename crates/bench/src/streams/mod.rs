//! WebSockets and gRPC beside k6, and the time to the first server-sent event beside the truth.
//!
//! Each of 64 users keeps one connection without TLS, with one small message in flight. The server
//! counts the messages that have the right content, and must see one connection for each user. If
//! it fills its core, it is the limit. The simple case of WebSockets is compared with the quicker
//! of k6's two modules, and it alone times its round trips. k6 has no client for event streams
//! without an extension, so the first event has no peer.

mod echo;

use std::io::Write;
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result, ensure};

use self::echo::{Echo, MESSAGE, Protocol};
use crate::rounds::{median, take_turns, time};
use crate::setting::figure;
use crate::table::{KILOBYTES, PERCENT, Target, WHOLE, row};
use crate::{Bench, accuracy, memory, meter, server};

const BUSY_USERS: u64 = 64;
const IDLE_USERS: u64 = 10_000;
/// Stands for the server's address in a command, as each run has a server of its own.
const ADDRESS: &str = "@ADDRESS@";

pub fn measure(bench: &Bench) -> Result<()> {
    bench.write("echo.proto", include_str!("echo.proto"))?;
    bench.write("calls.js", include_str!("calls.js"))?;
    bench.write("websockets.js", include_str!("websockets.js"))?;
    bench.write("ws.js", include_str!("ws.js"))?;
    // The runs are longer than those of one URL, as k6 takes a while to start.
    let seconds = 2 * bench.args.seconds;
    round_trips(bench, seconds)?;
    idle_sockets(bench, seconds)?;
    calls(bench, seconds)?;
    first_events(bench, seconds)
}

/// The commands that run a script under testrig and under k6, which can hang as it closes a socket.
fn scripted(script: &str, flags: &str, seconds: u64) -> [String; 2] {
    let k6 = format!(
        "timeout --foreground -s KILL {} k6 run --quiet --no-usage-report --address=",
        seconds + 120
    );
    ["testrig run", &k6].map(|program| {
        format!("{program} {script} -e TARGET={ADDRESS} -e SECONDS={seconds} {flags}")
    })
}

fn round_trips(bench: &Bench, seconds: u64) -> Result<()> {
    let simple =
        format!("testrig load ws://{ADDRESS}/ --body {MESSAGE} -u {BUSY_USERS} -d {seconds}s");
    let flags = format!("-e MESSAGE={MESSAGE} -u {BUSY_USERS} -i {BUSY_USERS}");
    let [[a, b], [c, d]] = ["ws.js", "websockets.js"].map(|file| scripted(file, &flags, seconds));
    let ([simple, a, b, c, d], busy) = rates(bench, Protocol::WebSocket, [simple, a, b, c, d])?;
    let what = "WebSocket round trips per CPU-second";
    print_rate(what, [simple, b.max(d)], 5.0);
    print_server_share(busy);
    print_rate(&format!("{what}, in a script with k6/ws"), [a, b], 1.5);
    let what = format!("{what}, in a script with k6/websockets");
    print_rate(&what, [c, d], 1.5);
    Ok(())
}

fn calls(bench: &Bench, seconds: u64) -> Result<()> {
    let flags = format!("-u {BUSY_USERS} -d {seconds}s");
    let simple = format!(
        "testrig load grpc://{ADDRESS}/bench.Echo/Say --proto echo.proto --body {MESSAGE} {flags}"
    );
    let [ours, theirs] = scripted("calls.js", &flags, seconds);
    let ([simple, ours, theirs], busy) = rates(bench, Protocol::Grpc, [simple, ours, theirs])?;
    let what = "unary gRPC calls per CPU-second";
    print_rate(what, [simple, theirs], 5.0);
    print_server_share(busy);
    print_rate(&format!("{what}, in a script"), [ours, theirs], 1.5);
    Ok(())
}

/// The echoes for each CPU-second of each command, and the server's share of its core under the first.
fn rates<const N: usize>(
    bench: &Bench,
    protocol: Protocol,
    lines: [String; N],
) -> Result<([f64; N], f64)> {
    let mut shares = Vec::new();
    let cpu = || -> Result<[f64; 2]> {
        let server = meter::cpu_of(process::id())?;
        Ok([meter::cpu_of_ended_children()?, server])
    };
    let figures = take_turns::<N>(bench.args.rounds, |rival| {
        let echo = Echo::start(protocol, bench.args.server_core)?;
        let line = lines[rival].replace(ADDRESS, &echo.address.to_string());
        let (before, seconds, after) = (cpu()?, time(&mut bench.pinned(&line))?, cpu()?);
        let counts = echo.counts();
        ensure!(counts.echoes > BUSY_USERS, "`{line}` sent too little");
        ensure!(
            counts.connections == BUSY_USERS,
            "`{line}` made {} connections, and not one for each user",
            counts.connections
        );
        shares.extend((rival == 0).then_some((after[1] - before[1]) / seconds));
        Ok(counts.echoes as f64 / (after[0] - before[0]))
    })?;
    Ok((figures.map(|all| median(&all)), median(&shares)))
}

fn print_rate(what: &str, [ours, theirs]: [f64; 2], least: f64) {
    row(what, ours, WHOLE)
        .beside("k6", theirs)
        .target(Target::AtLeast(least))
        .print();
}

fn print_server_share(share: f64) {
    row("its server's share of a core", 100.0 * share, PERCENT).print();
}

fn idle_sockets(bench: &Bench, seconds: u64) -> Result<()> {
    // The first socket must still be open when the last one opens.
    let seconds = seconds.max(10);
    let ours = format!("testrig load ws://{ADDRESS}/ -u {IDLE_USERS} -d {seconds}s");
    let flags = format!("-u {IDLE_USERS} -i {IDLE_USERS}");
    let [_, theirs] = scripted("ws.js", &flags, 2 * seconds);
    let [ours, theirs] = [ours, theirs].map(|line| {
        let echo = Echo::start(Protocol::WebSocket, bench.args.server_core)?;
        let line = line.replace(ADDRESS, &echo.address.to_string());
        let (bytes, open) = (
            memory::peak(&mut bench.pinned(&line))?,
            echo.counts().most_open,
        );
        ensure!(open == IDLE_USERS, "`{line}` held {open} sockets at once");
        Ok(bytes / IDLE_USERS as f64)
    });
    row("memory per idle WebSocket, at 10,000", ours?, KILOBYTES)
        .beside("k6", theirs?)
        .target(Target::Under(16e3))
        .print();
    Ok(())
}

/// The head and a comment come before the first event, and another event after it. None may pass for it.
fn first_events(bench: &Bench, seconds: u64) -> Result<()> {
    const HEAD: &str =
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";
    let chunk = |text: &str| format!("{:x}\r\n{text}\r\n", text.len());
    let (start, event) = (
        HEAD.to_owned() + &chunk(": open\n\n"),
        chunk(&format!("data: {MESSAGE}\n\n")),
    );
    let (end, (delay, delays)) = (event.clone() + &chunk(""), accuracy::known_delays());
    let url = server::answer_by(move |mut stream| {
        stream.write_all(start.as_bytes())?;
        delay();
        stream.write_all(event.as_bytes())?;
        thread::sleep(Duration::from_millis(5));
        stream.write_all(end.as_bytes())
    })?;
    time(&mut bench.command(&format!("testrig load {url} -u 20 -d {seconds}s --out out")))?;
    let (result, truth) = (bench.result()?, Vec::from_iter(delays.try_iter()));
    let mut series = result["load"]["streams"].as_array().into_iter().flatten();
    let first = series.find(|one| one["name"] == "first_event");
    let first = first.context("the result has no first_event")?;
    ensure!(
        figure(first, "/count")? == truth.len() as f64,
        "the server's count differs"
    );
    accuracy::compare("known delays to the first event", &first["ms"], truth, 0.5)
}
