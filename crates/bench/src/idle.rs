//! The CPU that a worker, a dashboard and a hub use while nothing runs, against top.

use std::io::{self, BufRead, BufReader};
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use testrig_bench::Owned;

use crate::{Bench, meter, row};

/// For each to finish starting.
const SETTLE: Duration = Duration::from_secs(2);

pub fn measure(bench: &Bench) -> Result<()> {
    let mut hub = bench.pinned(&bench.testrig);
    let hub = hub
        .args(["hub", "--listen", "127.0.0.1:0"])
        .stdout(Stdio::piped());
    let mut hub = Owned(hub.spawn()?);
    let greeting = hub.0.stdout.take().context("the hub has no output")?;
    BufReader::new(greeting).read_line(&mut String::new())?;
    let mut worker = Owned(bench.pinned(&bench.testrig).arg("worker").spawn()?);
    let mut dashboard = CommandBuilder::new(&bench.testrig);
    dashboard.arg("tui");
    dashboard.env("TESTRIG_HOME", bench.home.path());
    let mut dashboard = InTerminal::start(dashboard)?;
    let mut top = CommandBuilder::new("top");
    top.args(["-d", "1"]);
    let top = InTerminal::start(top)?;
    thread::sleep(SETTLE);

    let ids = [worker.0.id(), dashboard.id()?, hub.0.id(), top.id()?];
    let read = || {
        ids.into_iter()
            .map(meter::cpu_of)
            .collect::<Result<Vec<_>>>()
    };
    let (start, before) = (Instant::now(), read()?);
    thread::sleep(Duration::from_secs(bench.args.seconds));
    let (after, seconds) = (read()?, start.elapsed().as_secs_f64());
    let alive = worker.0.try_wait()?.is_none() && dashboard.child.try_wait()?.is_none();
    ensure!(alive, "the worker or the dashboard ended early");

    let percent = |n: usize| 100.0 * (after[n] - before[n]) / seconds;
    for (n, name) in ["worker", "dashboard", "hub"].into_iter().enumerate() {
        let measure = format!("idle {name}, share of a core");
        row(&measure, percent(n), "top", percent(3), |p| {
            format!("{p:.2}%")
        });
    }
    Ok(())
}

struct InTerminal {
    child: Box<dyn Child + Send + Sync>,
    _terminal: Box<dyn MasterPty + Send>,
}

impl InTerminal {
    fn start(mut command: CommandBuilder) -> Result<Self> {
        let size = PtySize {
            rows: 48,
            cols: 160,
            ..PtySize::default()
        };
        let pair = portable_pty::native_pty_system().openpty(size)?;
        command.env("TERM", "xterm-256color");
        command.env_remove("TESTRIG_HUB");
        command.env_remove("TESTRIG_TOKEN");
        let mut screen = pair.master.try_clone_reader()?;
        thread::spawn(move || io::copy(&mut screen, &mut io::sink()));
        Ok(Self {
            child: pair.slave.spawn_command(command)?,
            _terminal: pair.master,
        })
    }

    fn id(&self) -> Result<u32> {
        self.child.process_id().context("the process has no id")
    }
}

impl Drop for InTerminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
