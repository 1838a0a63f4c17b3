//! One process of a test binary, followed through what it prints.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testrig_os::guard::{Event, Excerpt, Exit, Finished, Mode, Program};
use testrig_protocol::suite::Case;

use crate::framework::{Key, Slot};
use crate::lines::Lines;
use crate::results::Results;

/// What is known of the tests of one process.
#[derive(Default)]
pub(crate) struct Progress {
    /// The running tests, with when each began.
    pub running: BTreeMap<Key, Instant>,
    /// The results that have not been passed on.
    pub ended: BTreeMap<Key, (Duration, Vec<Case>)>,
    /// The tests whose results have been.
    pub(super) given: BTreeSet<Key>,
    /// The tests that have been seen to end.
    pub(super) stopped: BTreeSet<Key>,
    /// A failure of the process that belongs to none of its tests, as that of a fixture.
    pub outside: Option<Case>,
    /// The tests that have begun, or have a result that can be passed on at once, since the last look.
    began: Vec<Key>,
    ready: Vec<Key>,
    has_moved: bool,
}

impl Progress {
    pub fn begin(&mut self, key: Key) {
        self.running.insert(key, Instant::now());
        self.stopped.remove(&key);
        self.began.push(key);
        self.has_moved = true;
    }

    pub fn is_given(&self, key: Key) -> bool {
        self.given.contains(&key)
    }

    pub fn has_reached(&self, key: Key) -> bool {
        self.running.contains_key(&key) || self.ended.contains_key(&key)
    }

    /// Whether a test keeps its process from going on. Before and after its tests, any of those that are owed does.
    fn holds_up(&self, key: Key, keys: &[Key]) -> bool {
        let is_owed = || keys.contains(&key) && !self.given.contains(&key);
        self.running.contains_key(&key) || self.running.is_empty() && is_owed()
    }

    /// Stops a test's clock, and returns for how long it has run.
    pub fn stop(&mut self, key: Key) -> Duration {
        self.has_moved = true;
        self.stopped.insert(key);
        self.running
            .remove(&key)
            .map(|began| began.elapsed())
            .unwrap_or_default()
    }

    /// Gives a test a result that need not wait for the end of the process.
    pub fn pass(&mut self, key: Key, time: Duration, cases: Vec<Case>) {
        self.ended.insert(key, (time, cases));
        self.ready.push(key);
    }
}

/// How a process ended, by its own words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// The process ran all that it meant to.
    Whole,
    /// The process broke off, and the results say which test is to blame.
    Blamed,
    /// The process broke off, and a test that was running may be to blame.
    Broken,
}

/// Understands the output of one process.
pub(crate) trait Reader: Send {
    fn begin(&mut self, _progress: &mut Progress) {}

    fn read(&mut self, line: &str, progress: &mut Progress);

    /// Puts all other results in `progress`. A failure may be one of a test that had passed.
    fn end(&mut self, finished: &Finished, progress: &mut Progress) -> Ending;
}

pub(super) struct Launched {
    pub progress: Progress,
    pub finished: Finished,
    pub ending: Ending,
    /// The test for whose sake a person had the process ended.
    pub interrupted: Option<Key>,
}

/// The process is ended if no test begins or ends within the slot's limit. With `results`, passes are given at once.
pub(super) async fn launch(
    (program, mut reader): (Program, Box<dyn Reader>),
    (keys, slot): (&[Key], &Slot),
    mut results: Option<&mut Results>,
) -> Launched {
    let supervisor = &slot.supervisor;
    let mut interrupted = None;
    let (mut progress, mut lines, mut output) =
        (Progress::default(), Lines::default(), Excerpt::default());
    let exit = match program.start(Mode::Merged) {
        Err(error) => Some(Exit::Unstarted(error.to_string())),
        Ok(mut process) => {
            if let Some(results) = &mut results {
                results.execute(&keys[..1]);
            }
            reader.begin(&mut progress);
            let mut deadline = tokio::time::Instant::now() + slot.limit_of(&keys[..1]);
            loop {
                if let Some(results) = &mut results {
                    pass_on(&mut progress, results);
                }
                if std::mem::take(&mut progress.has_moved) {
                    deadline = tokio::time::Instant::now() + slot.limit_of(progress.running.keys());
                }
                let holds_up = |key| progress.holds_up(key, keys);
                match supervisor.next(&mut process, deadline, holds_up).await {
                    Some(Event::Output(bytes) | Event::Aside(bytes)) => {
                        output.push(&bytes);
                        supervisor.output.push(false, &bytes);
                        let mut unread = bytes.len();
                        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
                            let begun = progress.began.len();
                            lines.push(part, |line| reader.read(line, &mut progress));
                            unread -= part.len();
                            // A test that runs alone owns the output from its start on.
                            if progress.began.len() > begun && progress.running.len() == 1 {
                                supervisor.output.keep_last(unread);
                            }
                        }
                    }
                    Some(Event::Exit(exit)) => break Some(exit),
                    None => {
                        interrupted = keys
                            .iter()
                            .copied()
                            .find(|&key| supervisor.is_to_end(key) && holds_up(key));
                        process
                            .finish(Duration::ZERO, |bytes| output.push(bytes))
                            .await;
                        break None;
                    }
                }
            }
        }
    };
    lines.finish(|line| reader.read(line, &mut progress));
    let finished = Finished {
        exit,
        output: output.to_string(),
        aside: String::new(),
    };
    Launched {
        ending: reader.end(&finished, &mut progress),
        progress,
        finished,
        interrupted,
    }
}

fn pass_on(progress: &mut Progress, results: &mut Results) {
    progress.began.drain(..).for_each(|key| results.began(key));
    if progress.has_moved && !progress.running.is_empty() {
        results.execute(&Vec::from_iter(progress.running.keys().copied()));
    }
    for key in std::mem::take(&mut progress.ready) {
        // The last result waits for the exit code, so that a unit is never done without it.
        if results.wants(key)
            && !results.wants_only(key)
            && let Some((time, cases)) = progress.ended.remove(&key)
        {
            results.give(key, time, cases);
            progress.given.insert(key);
        }
    }
}
