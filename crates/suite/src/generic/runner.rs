//! Running a command for one id or for a batch. No evidence, no pass.

use std::fs;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use testrig_os::guard::{Exit, Finished, Mode};
use testrig_protocol::suite::{Case, Outcome};

use super::report::{self, Cases, Reported};
use super::{Shared, batch_id};
use crate::cases;
use crate::framework::{Key, Launcher, Runner, Slot};
use crate::results::Results;

/// What a shell exits with when a signal has ended its program.
const CODES_OF_SIGNALS: std::ops::Range<i32> = 129..160;
/// What frameworks exit with for failed tests, unless they count those. 42 is Catch2's.
const CODES_OF_FAILURES: [i32; 2] = [1, 42];

pub(super) struct GenericRunner {
    pub shared: Arc<Shared>,
    pub slot: Slot,
}

/// What one process gave.
struct ProcessResult {
    finished: Finished,
    /// `None` if the exit code is all there is to judge the process by.
    report: Option<(Vec<Reported>, Result<(), String>)>,
}

#[derive(Default)]
struct Batch {
    results: Vec<(Key, Vec<Case>)>,
    /// Whether the tests without a result are to run together once more, and not alone.
    is_to_repeat: bool,
    /// A failure of the process that none of the results accounts for.
    unexplained: Option<Case>,
    /// The time limit is one test's, so a batch that passes it need not hang.
    has_overrun: bool,
}

#[async_trait]
impl Runner for GenericRunner {
    async fn run(&mut self, keys: &[Key], _next: Option<Key>, results: &mut Results) {
        for keys in keys.chunks(self.shared.batch_size()) {
            self.run_some(keys, results).await;
        }
    }
}

impl GenericRunner {
    async fn run_some(&self, keys: &[Key], results: &mut Results) {
        let (mut rest, mut together, mut has_overrun) = (keys.to_vec(), None, false);
        keys.iter().for_each(|&key| results.began(key));
        while rest.len() > 1 && !results.is_halted() {
            results.new_process();
            let began = Instant::now();
            results.execute(&rest);
            let batch = self.run_batch(&rest).await;
            let time = began.elapsed() / rest.len() as u32;
            for (key, cases) in batch.results {
                rest.retain(|&other| other != key);
                results.give(key, time, cases);
            }
            (together, has_overrun) = (batch.unexplained, batch.has_overrun);
            if !batch.is_to_repeat {
                break;
            }
        }
        let (mut passed, mut their_time) = (Vec::new(), Duration::ZERO);
        for (place, &key) in rest.iter().enumerate() {
            if results.is_halted() {
                break;
            }
            let began = Instant::now();
            results.execute(&[key]);
            let mut cases = self.run_alone(key).await;
            let time = began.elapsed();
            if self.has_final_failure(&self.shared.ids[key], &cases) {
                (together, has_overrun) = (None, false);
            } else if !Case::worst(&cases).is_failure() {
                passed.push(key);
                their_time += time;
            }
            // A failure must not vanish because no test shows it alone, or only one that is forgiven.
            if place + 1 == rest.len() {
                if has_overrun || together.is_some() && passed.len() < rest.len() {
                    together = self.failure_together(&passed, their_time).await;
                }
                cases.extend(together.take());
            }
            results.give(key, time, cases);
        }
    }

    /// How one process fails with tests that have each passed alone, in this time.
    async fn failure_together(&self, keys: &[Key], time: Duration) -> Option<Case> {
        if keys.len() < 2 {
            return None;
        }
        let limit = self.slot.limit_of(keys).saturating_add(2 * time);
        let ProcessResult { finished, report } = self.launch(keys, limit).await;
        let mut reported = report.iter().flat_map(|(reported, _)| reported);
        let is_sound = matches!(finished.exit, Some(Exit::Unstarted(_) | Exit::Code(0)))
            && !reported.any(|one| one.case.outcome.is_failure());
        (!is_sound).then(|| self.case_of_batch(keys, finished))
    }

    fn case_of_batch(&self, keys: &[Key], finished: Finished) -> Case {
        let [first, last] = [0, keys.len() - 1].map(|at| &self.shared.ids[keys[at]]);
        let (outcome, what) = match finished.exit {
            None => (Outcome::TimedOut, "did not end"),
            Some(_) => (Outcome::Failed, "failed"),
        };
        let message = format!("these tests {what} in one process, and each passed alone");
        Case {
            id: Some(batch_id(first, last)),
            output: finished.output + &finished.aside,
            ..Case::new(outcome, message)
        }
    }

    async fn launch(&self, keys: &[Key], limit: Duration) -> ProcessResult {
        let Slot {
            number,
            place,
            supervisor,
            ..
        } = &self.slot;
        let command = place.command(&self.shared.setting.tests);
        let path = place.scratch.join(format!("report-{number}.xml"));
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        let program = match self.shared.fill(&command, keys, &path.to_string_lossy()) {
            Ok(words) => place.base.with(words),
            Err(why) => {
                let finished = place.base.unstarted(&io::Error::other(why));
                return ProcessResult {
                    finished,
                    report: None,
                };
            }
        };
        // Output of any size is read to its end, so it waits in a file.
        let (mut printed, in_file) = (None, command.mentions("{report}"));
        let keep = |bytes: &[u8]| {
            if !in_file {
                let file = printed
                    .take()
                    .unwrap_or_else(|| tempfile::tempfile_in(&place.scratch));
                printed = Some(file.and_then(|mut file| file.write_all(bytes).map(|()| file)));
            }
        };
        let finished = supervisor
            .run((&program, Mode::Split), (keys, limit), keep)
            .await;
        let read = tokio::task::spawn_blocking(move || {
            let mut cases = Cases::default();
            let whole = match printed {
                _ if in_file => report::read_path(&path, &mut cases),
                Some(Err(error)) => Err(format!("its output could not be kept: {error}")),
                printed => report::read_file(printed?.ok()?, true, &mut cases)?,
            };
            cases.all.retain(|_| !cases.is_overfull);
            Some((cases.all, whole))
        });
        let report = read
            .await
            .unwrap_or_else(|error| Some((Vec::new(), Err(error.to_string()))));
        ProcessResult { finished, report }
    }

    /// The cases of one id. If it has only one, that is the test itself.
    fn name_cases(&self, id: &str, reported: Vec<Reported>, finished: &Finished) -> Vec<Case> {
        let (several, listed) = (
            reported.len() > 1,
            self.shared.setting.tests.framework.list.is_some(),
        );
        let mut copied = 0;
        let name = |Reported {
                        mut names,
                        mut case,
                    }| {
            let own = names.swap_remove(0);
            case.id = several.then(|| if listed { format!("{id}::{own}") } else { own });
            if case.outcome.is_failure()
                && (!several || case.output.is_empty())
                && copied <= cases::MOST_OUTPUT
            {
                if finished.output.contains(&case.output) {
                    case.output.clear();
                }
                case.output
                    .extend([finished.output.as_str(), &finished.aside]);
                copied += case.output.len();
            }
            case
        };
        reported.into_iter().map(name).collect()
    }

    /// Whether a failure among the cases of `id` counts, whatever a quarantine or a retry does.
    fn has_final_failure(&self, id: &str, cases: &[Case]) -> bool {
        let tests = &self.shared.setting.tests;
        let counts = |case: &Case| !tests.excuses(case.id.as_deref().unwrap_or(id));
        tests.retries_of(id) == 0 && failures(cases).any(counts)
    }

    async fn run_alone(&self, key: Key) -> Vec<Case> {
        let id = self.shared.ids[key].as_str();
        let ProcessResult { finished, report } =
            self.launch(&[key], self.slot.limit_of(&[key])).await;
        let Some((reported, whole)) = report else {
            return vec![cases::by_exit_code(finished, self.slot.limit)];
        };
        let mut cases = self.name_cases(id, reported, &finished);
        let failed = failures(&cases).count();
        let trouble = match (whole, &finished.exit) {
            (Err(why), Some(exit @ Exit::Code(_))) => Case {
                output: finished.output.clone() + &finished.aside,
                ..Case::new(
                    Outcome::Crashed,
                    format!("its process {exit}, and its report cannot be used: {why}"),
                )
            },
            (Ok(()), Some(Exit::Code(0))) if cases.is_empty() => {
                Case::new(Outcome::NotExecuted, "its report has no test")
            }
            (Ok(()), Some(Exit::Code(0))) => return cases,
            (Ok(()), Some(Exit::Code(code))) if failed > 0 => {
                // The only case of a process is the test itself, so what forgives one forgives both.
                let is_whole = cases.iter().all(|case| case.id.is_none());
                if is_whole
                    || self.has_final_failure(id, &cases)
                    || is_code_of_failures(*code, failed)
                {
                    return cases;
                }
                let why = format!(
                    "it exited with code {code}, which may have another cause than its failed cases; if it has none, make the command exit with 1"
                );
                Case {
                    output: finished.output.clone() + &finished.aside,
                    ..Case::new(Outcome::Failed, why)
                }
            }
            _ => cases::by_exit_code(finished, self.slot.limit),
        };
        cases.retain(|case| case.id.is_some());
        cases.push(trouble);
        cases
    }

    async fn run_batch(&self, keys: &[Key]) -> Batch {
        let ids = Vec::from_iter(keys.iter().map(|&key| self.shared.ids[key].as_str()));
        let ProcessResult { finished, report } = self.launch(keys, self.slot.limit_of(keys)).await;
        let mut ended = keys
            .iter()
            .filter(|&&key| self.slot.supervisor.is_to_end(key));
        if finished.exit.is_none()
            && let Some(&key) = ended.next()
        {
            return Batch {
                results: vec![(key, vec![cases::unfinished(finished, self.slot.limit)])],
                ..Batch::default()
            };
        }
        let mut owned: Vec<Vec<Reported>> = ids.iter().map(|_| Vec::new()).collect();
        // A command line that is too long is no test's fault.
        let mut failed = !matches!(
            finished.exit,
            None | Some(Exit::Unstarted(_) | Exit::Code(0))
        );
        let (reported, whole) = report.unwrap_or((Vec::new(), Ok(())));
        let mut usable = whole.is_ok();
        for one in reported {
            failed |= one.case.outcome.is_failure();
            let is_called =
                |key: Key, name| [&self.shared.ids[key], self.shared.spelling(key)].contains(&name);
            match one
                .names
                .iter()
                .find_map(|name| keys.iter().position(|&key| is_called(key, name)))
            {
                Some(owner) => owned[owner].push(one),
                None => usable = false,
            }
        }
        let explained = usable
            && owned
                .iter()
                .flatten()
                .any(|one| one.case.outcome.is_failure());
        let mut batch = Batch {
            has_overrun: finished.exit.is_none(),
            ..Batch::default()
        };
        // After a crash, the cases that an id has may not be all of them.
        let has_exited =
            matches!(finished.exit, Some(Exit::Code(code)) if !CODES_OF_SIGNALS.contains(&code));
        if usable && has_exited && failed == explained {
            let found = keys
                .iter()
                .zip(&ids)
                .zip(owned)
                .filter(|(_, own)| !own.is_empty());
            batch
                .results
                .extend(found.map(|((&key, id), own)| (key, self.name_cases(id, own, &finished))));
        }
        let is_final =
            |(key, cases): &(Key, Vec<Case>)| self.has_final_failure(&self.shared.ids[*key], cases);
        // Failures that may be forgiven must not hide what else the exit code stands for.
        if let Some(Exit::Code(code)) = finished.exit
            && code != 0
            && !batch.results.iter().any(is_final)
        {
            let all = batch.results.iter().flat_map(|(_, cases)| failures(cases));
            let is_usual = is_code_of_failures(code, all.count());
            (batch.results).retain(|(_, cases)| is_usual && Case::worst(cases).is_failure());
            batch.is_to_repeat = !batch.results.is_empty();
        }
        batch.unexplained =
            (failed && batch.results.is_empty()).then(|| self.case_of_batch(keys, finished));
        batch
    }
}

fn failures(cases: &[Case]) -> impl Iterator<Item = &Case> {
    cases.iter().filter(|case| case.outcome.is_failure())
}

/// Whether the code says only that so many tests have failed. Another may be that of a crash, a leak or a gate.
fn is_code_of_failures(code: i32, failures: usize) -> bool {
    // Perl, mocha and others exit with their count of failures, up to 254 or 255.
    CODES_OF_FAILURES.contains(&code)
        || usize::try_from(code)
            .is_ok_and(|code| code == failures || (254..=failures.min(255)).contains(&code))
}
