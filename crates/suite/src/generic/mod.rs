//! Any other framework: one command lists ids, and another runs them. It is judged by a report in
//! JUnit XML or TAP if it gives one, and by its exit code.

mod command;
mod junit;
mod tap;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use testrig_os::guard::{Exit, Finished, Mode, Program};
use testrig_plan::Framework;
use testrig_protocol::suite::{Case, Outcome};
use testrig_protocol::units::without_colour;

use crate::listing::{Entry, Found, check_count, found};
use crate::{Fault, LARGEST_TEXT, Suite, ask, cases};

pub(crate) const LARGEST_BATCH: usize = 100;

/// A case of a report, with each name that an id may know it by. The first is its own.
struct Reported {
    names: Vec<String>,
    case: Case,
}

fn keep(reported: Reported, cases: &mut Vec<Reported>) -> Result<(), String> {
    if cases.len() == cases::MOST_CASES {
        return Err("it has too many results for one id; list smaller parts".to_owned());
    }
    cases.push(reported);
    Ok(())
}

pub(crate) async fn list(framework: &Framework, base: &Program) -> Result<Found, Fault> {
    let Some(list) = &framework.list else {
        let id = framework.command.to_string();
        return Ok(vec![found(id.clone(), Entry::Named(id))]);
    };
    let text = ask("`list`", &base.with(list.iter())).await?;
    check_count(text.lines().filter(|line| !line.is_empty()).count())?;
    // Each agent has the files in a folder of its own, and ids must be the same on all.
    let folder = format!("{}/", base.folder.display());
    let ids = text
        .trim_start_matches('\u{feff}')
        .split(['\n', '\r'])
        .map(str::trim);
    let mut seen = HashSet::new();
    let ids = ids
        .map(|id| id.strip_prefix(&folder).unwrap_or(id))
        .filter(|id| !id.is_empty() && seen.insert(*id));
    let listed = ids.map(|id| {
        let (mut listed, entry) = found(id.to_owned(), Entry::Named(id.to_owned()));
        // Tests that can share a process are cheaper together, as those of one file are.
        listed.file = framework.command.mentions("{ids}").then(String::new);
        (listed, entry)
    });
    Ok(listed.collect())
}

/// What one process gave.
struct Account {
    finished: Finished,
    /// `None` if its exit code is all there is to judge it by.
    report: Option<(Vec<Reported>, Result<(), String>)>,
}

async fn launch(suite: &Suite, base: &Program, ids: &[&str]) -> Account {
    let command = &suite.tests.framework.command;
    let slot = base.get("TESTRIG_SLOT").cloned().unwrap_or_default();
    let report = suite
        .place
        .scratch
        .join(format!("report-{}.xml", slot.display()));
    let _ = fs::remove_file(&report).or_else(|_| fs::remove_dir_all(&report));
    let program = base.with(command::fill(command, ids, &report.to_string_lossy()));
    let mut printed = Vec::new();
    let gather = |more: &[u8]| {
        if printed.len() <= LARGEST_TEXT {
            printed.extend(more);
        }
    };
    let finished = program.run(Mode::Split, suite.limit, gather).await;
    let in_file = command.mentions("{report}");
    let read = tokio::task::spawn_blocking(move || {
        let (mut cases, printed) = (Vec::new(), String::from_utf8_lossy(&printed));
        let whole = match in_file {
            true => read_path(&report, &mut cases),
            false
                if printed.contains("<testsuite") && is_xml(&printed)
                    || tap::is_tap(&without_colour(&printed)) =>
            {
                read_text(&printed, &mut cases)
            }
            false => return None,
        };
        Some((cases, whole))
    });
    let report = read
        .await
        .unwrap_or_else(|error| Some((Vec::new(), Err(error.to_string()))));
    Account { finished, report }
}

fn is_xml(text: &str) -> bool {
    text.trim_start_matches('\u{feff}')
        .trim_start()
        .starts_with('<')
}

fn read_text(text: &str, cases: &mut Vec<Reported>) -> Result<(), String> {
    let text = text.trim_start_matches('\u{feff}');
    match text {
        _ if text.len() > LARGEST_TEXT => Err("it is larger than 64 MiB".to_owned()),
        _ if is_xml(text) => junit::read(text, cases),
        _ => match without_colour(text) {
            text if tap::is_tap(&text) => tap::read(&text, cases),
            _ => Err("it is neither JUnit XML nor TAP, in UTF-8".to_owned()),
        },
    }
}

/// Some tools take `{report}` for a folder, and write a file for each class.
fn read_path(path: &Path, cases: &mut Vec<Reported>) -> Result<(), String> {
    if let Ok(entries) = fs::read_dir(path) {
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| {
            path.extension()
                .is_some_and(|end| end == "xml" || end == "tap")
        });
        paths.sort();
        return paths.iter().try_for_each(|path| read_path(path, cases));
    }
    let mut bytes = Vec::new();
    match File::open(path)
        .and_then(|file| file.take(LARGEST_TEXT as u64 + 4).read_to_end(&mut bytes))
    {
        Ok(_) => read_text(&String::from_utf8_lossy(&bytes), cases),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err("it was not written".to_owned())
        }
        Err(error) => Err(error.to_string()),
    }
}

/// The cases of one id. If it has only one, that is the test itself.
fn name_cases(suite: &Suite, id: &str, reported: Vec<Reported>, finished: &Finished) -> Vec<Case> {
    let (several, listed) = (reported.len() > 1, suite.tests.framework.list.is_some());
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

pub(crate) async fn run(suite: &Suite, base: &Program, id: &str) -> Vec<Case> {
    let Account { finished, report } = launch(suite, base, &[id]).await;
    let Some((reported, whole)) = report else {
        return vec![cases::by_exit_code(finished, suite.limit)];
    };
    let mut cases = name_cases(suite, id, reported, &finished);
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
        (Ok(()), Some(Exit::Code(code))) if *code == 0 || Case::worst(&cases).is_failure() => {
            return cases;
        }
        _ => cases::by_exit_code(finished, suite.limit),
    };
    cases.retain(|case| case.id.is_some());
    cases.push(trouble);
    cases
}

#[derive(Default)]
pub(crate) struct Batch {
    /// The tests that are not among these must be run alone.
    pub results: Vec<(u32, Vec<Case>)>,
    /// A failure of the process that none of the results accounts for.
    pub unexplained: Option<Case>,
}

pub(crate) async fn run_batch(suite: &Suite, base: &Program, indexes: &[u32]) -> Batch {
    let named = indexes
        .iter()
        .filter_map(|&index| Some((index, suite.name_of(index)?)));
    let (indexes, ids): (Vec<_>, Vec<_>) = named.unzip();
    let Some(last) = ids.last() else {
        return Batch::default();
    };
    let Account { finished, report } = launch(suite, base, &ids).await;
    let mut owned: Vec<Vec<Reported>> = ids.iter().map(|_| Vec::new()).collect();
    // The time limit is one test's, and a command line that is too long is no test's fault.
    let mut failed = !matches!(
        finished.exit,
        None | Some(Exit::Unstarted(_) | Exit::Code(0))
    );
    let mut explained = false;
    let mut results = Vec::new();
    match report {
        None if !finished.is_success() => {}
        None => results.extend(
            indexes
                .iter()
                .map(|&index| (index, vec![Case::new(Outcome::Passed, "")])),
        ),
        Some((reported, whole)) => {
            let mut usable = whole.is_ok();
            for one in reported {
                failed |= one.case.outcome.is_failure();
                match one
                    .names
                    .iter()
                    .find_map(|name| ids.iter().position(|id| id == name))
                {
                    Some(owner) => owned[owner].push(one),
                    None => usable = false,
                }
            }
            explained = usable
                && owned
                    .iter()
                    .flatten()
                    .any(|one| one.case.outcome.is_failure());
            // After a crash, the cases that an id has may not be all of them.
            if usable && matches!(finished.exit, Some(Exit::Code(_))) && failed == explained {
                let found = indexes
                    .iter()
                    .zip(&ids)
                    .zip(owned)
                    .filter(|(_, own)| !own.is_empty());
                results.extend(
                    found.map(|((&index, id), own)| (index, name_cases(suite, id, own, &finished))),
                );
            }
        }
    }
    let excused = explained && !results.is_empty();
    let unexplained = (failed && !excused).then(|| Case {
        id: Some(format!("{} to {last}, together", ids[0])),
        output: finished.output + &finished.aside,
        ..Case::new(
            Outcome::Failed,
            "these tests failed in one process, and each passed alone",
        )
    });
    Batch {
        results,
        unexplained,
    }
}

pub(crate) fn reproduction(framework: &Framework, ids: &[&str]) -> String {
    testrig_plan::typed(&command::fill(&framework.command, ids, "report.xml"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tap_may_be_in_colour() {
        let mut cases = Vec::new();
        read_text("1..1\n\x1b[31mnot ok\x1b[0m 1 - red\n", &mut cases).unwrap();
        assert_eq!(
            (&*cases[0].names[0], cases[0].case.outcome),
            ("red", Outcome::Failed)
        );
    }
}
