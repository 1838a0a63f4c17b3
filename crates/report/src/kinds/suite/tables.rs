//! The tables and figures of a suite.

use std::collections::{BTreeMap, HashSet};

use testrig_protocol::suite::{Counts, FailureCause, SuiteView, TestResult};
use testrig_protocol::units::{self, NONE, printable};
use testrig_protocol::view::RunView;

use crate::Results;
use crate::table::Column::{Number, State, Text};
use crate::table::{BOLD, Fact, Table, fact, quoted, style_of, table, table_of, text};

/// The first failures are shown with their output, and some more are named. `result.json` has them all.
const IN_FULL: usize = 10;
const NAMED: usize = 50;
const CAUSES: usize = 20;

fn is_notable(test: &&TestResult) -> bool {
    test.outcome.is_notable() && test.agent.is_some()
}

/// The notable tests, and how many of them lead because they do not repeat the cause of another.
/// Among those, the ones with a diagnosis come first, and the flaky ones last.
pub(super) fn notable_tests(results: &Results) -> (Vec<&TestResult>, usize) {
    let repeats = results.causes().iter().flat_map(|cause| &cause.tests[1..]);
    let repeats: HashSet<_> = repeats.collect();
    let tests = results.tests().iter().enumerate();
    let mut tests = Vec::from_iter(
        tests
            .filter(|(_, test)| is_notable(test))
            .map(|(index, test)| (repeats.contains(&index) && test.evidence.is_empty(), test)),
    );
    tests.sort_by_key(|(repeats, test)| {
        (
            *repeats,
            test.evidence.is_empty(),
            !test.outcome.is_failure(),
        )
    });
    let leading = tests.partition_point(|(repeats, _)| !repeats);
    (tests.into_iter().map(|(_, test)| test).collect(), leading)
}

/// How many problems the failures are, such as `40 failures have 3 causes`. One failure needs no grouping.
fn count_causes(results: &Results) -> Option<String> {
    let causes = results.causes();
    let failures: usize = causes.iter().map(|cause| cause.tests.len()).sum();
    let causes = units::counted(causes.len() as u64, "cause");
    (failures > 1).then(|| format!("{} failures have {causes}", units::count(failures as u64)))
}

fn tests_of(cause: &FailureCause, results: &Results, most: usize) -> String {
    let tests = cause.tests.iter().map(|&index| &results.tests()[index]);
    let (names, mut seen) = (
        tests.map(|test| test.with_environment(&test.id)),
        HashSet::new(),
    );
    units::list(names.filter(|name| seen.insert(name.clone())), most)
}

pub(super) fn causes(results: &Results) -> Option<Table> {
    count_causes(results)?;
    let rows = results.causes().iter().map(|cause| {
        [
            units::count(cause.tests.len() as u64),
            cause.outcome.to_string(),
            cause.message.clone(),
            cause.place.clone().unwrap_or_default(),
            tests_of(cause, results, 3),
        ]
    });
    let columns = [
        Number("tests"),
        State("outcome"),
        Text("cause"),
        Text("at"),
        Text("such as"),
    ];
    Some(table(columns, rows).without_blanks())
}

/// The causes for a terminal, where a table's rows would be too wide.
pub(super) fn causes_in_brief(results: &Results) -> String {
    let Some(heading) = count_causes(results) else {
        return String::new();
    };
    let lines = results.causes().iter().take(CAUSES).map(|cause| {
        let place = String::from_iter(cause.place.iter().map(|place| format!("at {place}, ")));
        let tests = format!("{place}in {}", tests_of(cause, results, 1));
        let count = units::count(cause.tests.len() as u64);
        format!(
            "{count:>6}  {}\n        {}\n",
            printable(&cause.message),
            printable(&tests)
        )
    });
    let more = results.causes().len().saturating_sub(CAUSES);
    let more = (more > 0).then(|| format!("and {more} more\n"));
    format!(
        "{BOLD}{heading}{BOLD:#}\n{}",
        String::from_iter(lines.chain(more))
    )
}

/// A paragraph for the first failure of each of the first causes, and one for the rest.
pub(super) fn failures(results: &Results) -> Vec<String> {
    let (mut tests, leading) = notable_tests(results);
    // The rates of a repeated suite say how often each test has failed.
    if !results.failure_rates.is_empty() {
        tests.truncate(leading);
    }
    let headline = |test: &TestResult| {
        let style = style_of(&test.outcome.to_string()).bold();
        format!("{style}{}{style:#}\n", printable(&test.headline()))
    };
    let indented = |line: &String| format!("  {}\n", printable(line));
    let brief = |test: &TestResult| {
        let message = Some(&test.message).filter(|message| !message.is_empty());
        headline(test) + &message.into_iter().map(indented).collect::<String>()
    };
    let findings = |test: &TestResult| test.findings().iter().map(indented).collect::<String>();
    let (first, rest) = tests.split_at(leading.min(IN_FULL));
    let mut parts: Vec<_> = first
        .iter()
        .map(|test| brief(test) + &quoted(&test.output) + &findings(test))
        .collect();
    parts.push(
        rest.iter()
            .take(NAMED - first.len())
            .map(|test| brief(test) + &findings(test))
            .collect(),
    );
    parts.push(beyond_the_named(tests.len()));
    parts
}

fn beyond_the_named(all: usize) -> String {
    match all.saturating_sub(NAMED) {
        0 => String::new(),
        more => format!("and {more} more, which --out DIR writes to result.json\n"),
    }
}

/// As much of a table of tests as a terminal should have.
pub(super) fn first_rows<T>(all: &[T], list: fn(&[T]) -> Table) -> String {
    let table = (!all.is_empty()).then(|| list(&all[..all.len().min(NAMED)]));
    text(table) + &beyond_the_named(all.len())
}

/// A matrix's table of the tests that are notable anywhere, by environment.
pub(super) fn grid(view: &SuiteView, tests: &[TestResult]) -> Option<Table> {
    if !view.is_matrix() {
        return None;
    }
    let mut rows: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for test in tests.iter().filter(is_notable).take(NAMED) {
        rows.insert(&test.id, vec![NONE.to_owned(); view.environments.len()]);
    }
    let mut worst = BTreeMap::new();
    for test in tests {
        let column = view
            .environments
            .iter()
            .position(|one| one.attributes == test.environment);
        if let (Some(row), Some(column)) = (rows.get_mut(test.id.as_str()), column) {
            // The worst run of a repeated test stands for all.
            let worst = worst.entry((&test.id, column)).or_insert(test.outcome);
            *worst = test.outcome.max(*worst);
            row[column] = worst.to_string();
        }
    }
    let titles: Vec<_> = view
        .environments
        .iter()
        .map(|one| one.attributes.to_string())
        .collect();
    let columns: Vec<_> = [Text("test")]
        .into_iter()
        .chain(titles.iter().map(|title| State(title)))
        .collect();
    let all = (
        "all",
        view.environments
            .iter()
            .map(|one| one.counts.in_words())
            .collect(),
    );
    let rows = rows
        .into_iter()
        .chain([all])
        .map(|(id, cells)| [vec![id.to_owned()], cells].concat());
    Some(table_of(&columns, rows))
}

pub(super) fn agents(run: &RunView) -> Table {
    let columns = [
        Text("agent"),
        Number("slots"),
        Number("buckets"),
        Number("tests"),
        Number("failed"),
    ];
    let row = |name, slots: u32, buckets: usize, counts: &Counts| {
        let [slots, buckets, tests, failed] =
            [slots, buckets as u32, counts.total(), counts.failures()]
                .map(|n| units::count(n.into()));
        [name, slots, buckets, tests, failed]
    };
    let buckets = run.buckets.as_deref().unwrap_or_default();
    let rows = run.agents.iter().filter_map(|agent| {
        let name = format!("{}{}", agent.name, if agent.lost { " (lost)" } else { "" });
        let own = buckets
            .iter()
            .filter(|bucket| bucket.agent == agent.name)
            .count();
        agent
            .tests
            .as_ref()
            .map(|part| row(name, part.slots, own, &part.counts))
    });
    table(columns, rows)
}

/// What the framework has printed at its end.
pub(super) fn summary(view: &SuiteView) -> String {
    match view.summary.is_empty() {
        true => String::new(),
        false => format!(
            "{BOLD}{} says{BOLD:#}\n{}",
            view.adapter,
            view.summary
                .lines()
                .map(|line| format!("  {}\n", printable(line)))
                .collect::<String>()
        ),
    }
}

pub(super) fn long_unit(view: &SuiteView) -> Option<Fact> {
    let unit = view.long_unit.as_ref()?;
    let [took, saving] = [unit.seconds, unit.seconds_to_save].map(units::seconds);
    let name = printable(&unit.name);
    Some(fact(
        "longest",
        [format!(
            "{name} took {took} on one slot; --split test would save about {saving}, if its tests can run apart"
        )],
    ))
}

pub(super) fn figures(view: &SuiteView) -> Fact {
    let outcome = format!(
        "{} in {}",
        view.counts.in_words(),
        units::seconds(view.seconds)
    );
    fact("tests", [outcome])
}
