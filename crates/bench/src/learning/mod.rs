//! Records visits to real applications, learns them, and replays them on fresh databases. A replay
//! must pass if the application is unchanged, and fail if it has a planted regression.
//!
//! The applications and the visits are in `crates/bench/applications`. A visit prints what it saw,
//! which shows without testrig whether a server behaves as it did in the recording.
//!
//! A visit goes through `script capture` and `script learn --allow-writes`, once with a growing
//! database and once with `--reset`. No script is edited. Seven replays meet the unchanged
//! application: three on the server of the recording, and the others on new deployments, up to 100
//! days later by libfaketime.
//!
//! The regressions are model-written, from the applications alone. One is caught if the replay
//! fails in a case that passes in the last unchanged replay, so a script that always fails gets no
//! credit. As a control, each server also gets the visit directly. The benchmark stops if that
//! transcript changes on an unchanged server, if a regression leaves it the same, or if a server
//! answers with a 5xx.

mod application;
mod script;
mod server;
mod tally;

use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};

pub use self::application::Application;
use self::application::Visit;
use self::script::Script;
use self::server::Server;
use self::tally::Tally;
use crate::Bench;

/// How often the server of the recording gets each script again.
const REPEATS: u32 = 3;
const LATER: [(&str, u32); 2] = [("a day later", 1), ("100 days later", 100)];

/// A visit, and the scripts that were learned from it.
struct Recording {
    visit: &'static Visit,
    /// What the visit sees of the unchanged application.
    transcript: String,
    scripts: Vec<(Script, Tally)>,
}

pub fn measure(bench: &Bench) -> Result<()> {
    let chosen = match bench.args.application {
        Some(one) => vec![one],
        None => vec![Application::Django, Application::JsonServer],
    };
    let tallies = thread::scope(|scope| {
        let start = |&one| scope.spawn(move || of_application(bench, one));
        Vec::from_iter(chosen.iter().map(start))
            .into_iter()
            .map(|thread| thread.join().expect("a measurement does not panic"))
            .collect::<Result<Vec<_>>>()
    })?;
    let faults = tally::print(&Vec::from_iter(tallies.into_iter().flatten()));
    ensure!(faults == 0, "{faults} misses and false alarms");
    Ok(())
}

fn of_application(bench: &Bench, application: Application) -> Result<Vec<Tally>> {
    let began = Instant::now();
    application.install(bench)?;
    let start =
        |name: &str, regression, days| Server::start(bench, application, name, regression, days);

    let first = start("recorded", None, 0)?;
    let mut recordings = Vec::new();
    for visit in application.visits() {
        recordings.push(record(&first, visit)?);
    }
    for repeat in 1..=REPEATS {
        unchanged(&first, &format!("unchanged {repeat}"), &mut recordings)?;
    }
    let mut elsewhere =
        |name: &str, days| unchanged(&start(name, None, days)?, name, &mut recordings);
    elsewhere("on another port", 0)?;
    for (name, days) in LATER {
        elsewhere(name, days)?;
    }
    for (name, description) in application.regressions() {
        let server = start(name, Some(name), 0)?;
        regressed(&server, &format!("{name} ({description})"), &mut recordings)?;
    }
    // The regressions must not owe their failures to the minutes that have passed.
    let name = "after the regressions";
    unchanged(&start(name, None, 0)?, name, &mut recordings)?;

    eprintln!("{application} took {:.0?}", began.elapsed());
    let scripts = recordings.into_iter().flat_map(|one| one.scripts);
    Ok(scripts.map(|(_, tally)| tally).collect())
}

fn record(server: &Server, visit: &'static Visit) -> Result<Recording> {
    let transcript = server.transcript(visit)?;
    let requests = transcript
        .lines()
        .filter(|line| line.starts_with(">>> "))
        .count();
    let mut scripts = Vec::new();
    for &way in visit.ways {
        let script = Script::record(server, visit, way)?;
        script.learn(server)?;
        scripts.push((script, Tally::new(server.application, way, requests)));
    }
    Ok(Recording {
        visit,
        transcript,
        scripts,
    })
}

fn unchanged(server: &Server, name: &str, recordings: &mut [Recording]) -> Result<()> {
    for recording in recordings {
        let difference =
            first_difference(&recording.transcript, &server.transcript(recording.visit)?);
        ensure!(
            difference.is_none(),
            "{}, {name}: the visit itself sees a change: {}",
            server.application,
            difference.unwrap_or_default()
        );
        for (script, tally) in &mut recording.scripts {
            tally.add_unchanged(name, script.replay(server)?);
        }
    }
    Ok(())
}

fn regressed(server: &Server, name: &str, recordings: &mut [Recording]) -> Result<()> {
    let application = server.application;
    for recording in recordings {
        let difference =
            first_difference(&recording.transcript, &server.transcript(recording.visit)?);
        ensure!(
            difference.is_some(),
            "{application}, {name}: the visit sees no change"
        );
        eprintln!("{application}, {name}: {}", difference.unwrap_or_default());
        for (script, tally) in &mut recording.scripts {
            tally.add_regressed(name, script.replay(server)?);
        }
    }
    Ok(())
}

/// Names the request, and quotes both transcripts from a little before they part.
fn first_difference(old: &str, new: &str) -> Option<String> {
    if old == new {
        return None;
    }
    let pairs = old.chars().zip(new.chars());
    let same = String::from_iter(pairs.map_while(|(old, new)| (old == new).then_some(old)));
    let request = same
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(">>> "));
    let from = same.chars().count().saturating_sub(20);
    let quote = |text: &str| String::from_iter(text.chars().skip(from).take(50));
    Some(format!(
        "{}: {:?} became {:?}",
        request.unwrap_or_default(),
        quote(old),
        quote(new)
    ))
}
