//! Requests for each second of CPU, beside other generators of load.
//!
//! One nginx worker answers with a small JSON body over loopback, pinned to one core. The generator is
//! pinned to the other, with 64 requests in flight and no pipelining. Its CPU time is that of all its
//! processes from start to exit, so testrig's includes its hub, its database and its checks.

use anyhow::{Context, Result, ensure};
use testrig_bench::{Dialect, Nginx};

use crate::rounds::{is_installed, median, take_turns, time};
use crate::table::{Target, WHOLE, row};
use crate::{Bench, meter};

const USERS: u32 = 64;
/// The requests in flight on a connection, where it has many.
const STREAMS: u32 = 16;

/// The same work for testrig and `N - 1` peers.
pub struct Contest<const N: usize> {
    pub what: &'static str,
    pub dialect: Dialect,
    /// The commands for a URL and so many seconds, with testrig's first.
    pub commands: fn(&str, u64) -> [String; N],
    /// The ratio to each peer that testrig should reach.
    targets: &'static [f64],
    /// The ratio to the first peer that it should reach in every round.
    in_every_round: Option<f64>,
}

pub const ONE_URL: Contest<2> = Contest {
    what: "one URL",
    dialect: Dialect::Plain,
    commands: |url, seconds| [load(url, seconds), wrk(url, seconds)],
    targets: &[1.2],
    in_every_round: Some(1.05),
};

pub const OVER_TLS: Contest<2> = Contest {
    what: "over TLS",
    dialect: Dialect::Tls,
    commands: |url, seconds| {
        let ours = load(url, seconds) + " --insecure --http 1.1";
        [ours, wrk(url, seconds)]
    },
    targets: &[1.1],
    in_every_round: None,
};

/// Each connection has one request in flight, as a user has.
pub const HTTP2: Contest<3> = Contest {
    what: "HTTP/2 over TLS",
    dialect: Dialect::Tls,
    commands: |url, seconds| {
        [
            load(url, seconds) + " --insecure --http 2",
            format!("h2load {url} -t 1 -c {USERS} -m 1 -D {seconds}"),
            format!("oha {url} --http2 --insecure --no-tui -c {USERS} -p 1 -z {seconds}s"),
        ]
    },
    targets: &[1.0, 1.0],
    in_every_round: None,
};

pub const MANY_STREAMS: Contest<2> = Contest {
    what: "HTTP/2 over TLS, 16 streams on a connection",
    dialect: Dialect::Tls,
    commands: |url, seconds| {
        let connections = USERS / STREAMS;
        [
            load(url, seconds) + &format!(" --insecure --users-per-connection {STREAMS}"),
            format!("h2load {url} -t 1 -c {connections} -m {STREAMS} -D {seconds}"),
        ]
    },
    targets: &[1.0],
    in_every_round: None,
};

pub const JOURNEY: Contest<3> = Contest {
    what: "a journey",
    dialect: Dialect::Plain,
    commands: |url, seconds| {
        // The run is longer, as these peers take a while to start.
        let (host, seconds) = (url.trim_end_matches('/'), 2 * seconds);
        [
            format!("testrig run journey.toml --target {url} -u {USERS} -d {seconds}s"),
            format!(
                "k6 run journey.js --quiet --no-usage-report --address= -e TARGET={url} -u {USERS} -d {seconds}s"
            ),
            format!(
                "locust -f journey.py --headless --only-summary -H {host} -u {USERS} -r {USERS} -t {seconds}s"
            ),
        ]
    },
    targets: &[18.0, 20.0],
    in_every_round: None,
};

/// Each answer has a value of its own, so none can be matched by its bytes.
pub const REPLAY: Contest<2> = Contest {
    what: "a replay",
    dialect: Dialect::Plain,
    commands: |url, seconds| {
        // Twelve passes take about a second.
        let passes = 12 * seconds;
        [
            format!(
                "testrig replay bench.xml --target={url} --numthreads={USERS} --numiterations={passes}"
            ),
            wrk(&format!("{url}fresh"), seconds),
        ]
    },
    targets: &[0.95],
    in_every_round: None,
};

fn load(url: &str, seconds: u64) -> String {
    format!("testrig load {url} --status 200 -u {USERS} -d {seconds}s")
}

fn wrk(url: &str, seconds: u64) -> String {
    format!("wrk {url} -t 1 -c {USERS} -d {seconds}s")
}

pub fn program_of(line: &str) -> &str {
    line.split(' ').next().unwrap_or_default()
}

impl<const N: usize> Contest<N> {
    /// Writes the files that the commands name, and starts their server.
    pub fn prepare(&self, bench: &Bench) -> Result<Nginx> {
        const CASES: usize = 100;
        bench.write("journey.toml", include_str!("journey.toml"))?;
        bench.write("journey.js", include_str!("journey.js"))?;
        bench.write("journey.py", include_str!("journey.py"))?;
        let case =
            |number: usize| include_str!("case.xml").replace("@NUMBER@", &number.to_string());
        let cases = String::from_iter((0..CASES).map(case));
        let script = format!("<script><rule json='$.request' is='hex'/>{cases}</script>");
        bench.write("bench.xml", script)?;
        bench.nginx(self.dialect)
    }

    pub fn measure(&self, bench: &Bench) -> Result<()> {
        let nginx = self.prepare(bench)?;
        let lines = (self.commands)(&nginx.url(), bench.args.seconds);
        self.compare(bench, &nginx, lines, (self.targets, self.in_every_round))
    }

    /// The testrig under measure, beside another build of it.
    fn beside_the_other_build(&self, bench: &Bench) -> Result<()> {
        let nginx = self.prepare(bench)?;
        let ours = (self.commands)(&nginx.url(), bench.args.seconds)[0].clone();
        let theirs = ours.replacen("testrig", &bench.path("other").display().to_string(), 1);
        self.compare(bench, &nginx, [ours, theirs], (&[0.95], None))
    }

    fn compare<const M: usize>(
        &self,
        bench: &Bench,
        nginx: &Nginx,
        lines: [String; M],
        (targets, in_every_round): (&[f64], Option<f64>),
    ) -> Result<()> {
        let takes_part: [_; M] =
            std::array::from_fn(|at| at == 0 || is_installed(program_of(&lines[at])));
        let figures = take_turns::<M>(bench.args.rounds, |rival| match takes_part[rival] {
            true => efficiency(bench, &lines[rival], nginx),
            false => Ok(f64::NAN),
        })?;
        for peer in (1..M).filter(|&peer| takes_part[peer]) {
            let name = program_of(&lines[peer])
                .rsplit('/')
                .next()
                .unwrap_or_default();
            let (ours, theirs) = (&figures[0], &figures[peer]);
            let what = format!("{}: requests per CPU-second", self.what);
            row(what, median(ours), WHOLE)
                .beside(name, median(theirs))
                .target(Target::AtLeast(targets[peer - 1]))
                .print();
            let rounds = ours.iter().zip(theirs).filter(|_| peer == 1);
            if let Some((ours, theirs)) = rounds.min_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)))
            {
                row("the same, in its worst round", *ours, WHOLE)
                    .beside(name, *theirs)
                    .target(in_every_round.map(Target::AtLeast))
                    .print();
            }
        }
        Ok(())
    }
}

pub fn beside_another_build(bench: &Bench) -> Result<()> {
    let other =
        (bench.args.other_build.as_deref()).context("name the other build with --other-build")?;
    std::fs::copy(other, bench.path("other")).context("cannot read the other build")?;
    ONE_URL.beside_the_other_build(bench)?;
    JOURNEY.beside_the_other_build(bench)
}

/// nginx does the counting, so no generator is taken at its word.
pub fn requests_of(bench: &Bench, line: &str, nginx: &Nginx) -> Result<f64> {
    let before = nginx.requests()?;
    time(&mut bench.pinned(line))?;
    let requests = nginx.requests()? - before - 1;
    ensure!(requests > USERS.into(), "`{line}` sent too little");
    Ok(requests as f64)
}

pub fn efficiency(bench: &Bench, line: &str, nginx: &Nginx) -> Result<f64> {
    let cpu = meter::cpu_of_ended_children()?;
    Ok(requests_of(bench, line, nginx)? / (meter::cpu_of_ended_children()? - cpu))
}
