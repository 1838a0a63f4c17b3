//! The manual's reference tables agree with the program. `UPDATE_DOCS=1` rewrites the generated pages.

mod declarations;
mod fields;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;
use testrig_protocol::Verdict;

use self::fields::{Shape, Types};
use crate::harness::{Lab, Mix, execute, sqlite, until};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(page: &str) -> String {
    fs::read_to_string(format!("{ROOT}/docs/{page}")).unwrap()
}

fn assert_current(page: &str, text: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(format!("{ROOT}/docs/{page}"), text).unwrap();
    }
    assert!(
        read(page) == text,
        "docs/{page} is stale; run this test with UPDATE_DOCS=1"
    );
}

/// The rows of the table under a heading, as their cells.
fn rows_under(page: &str, heading: &str) -> Vec<Vec<String>> {
    let text = read(page);
    let lines = text.split_once(heading).unwrap().1.lines();
    let table = lines.skip_while(|line| !line.starts_with('|')).skip(2);
    let cells = |row: &str| {
        let cells = row.trim_matches('|').split('|');
        Vec::from_iter(cells.map(|cell| cell.trim().replace('`', "")))
    };
    Vec::from_iter(table.take_while(|line| !line.is_empty()).map(cells))
}

/// The page is made from the sources, so real output has to bear it out.
fn assert_fits(types: &Types, shape: &Shape, value: &Value, path: &str) {
    let fits = |shape, value, path: &str| assert_fits(types, shape, value, path);
    match (shape, value) {
        (Shape::OrNull(_), Value::Null)
        | (Shape::Plain("any"), _)
        | (Shape::Plain("boolean"), Value::Bool(_))
        | (Shape::Plain("number"), Value::Number(_))
        | (Shape::Plain("string" | "time"), Value::String(_))
        | (Shape::OneOf(_), Value::Object(_)) => {}
        (Shape::OneOf(words), Value::String(word)) if words.contains(word) => {}
        (Shape::OrNull(inner), _) => fits(inner, value, path),
        (Shape::List(inner), Value::Array(all)) => {
            all.iter().for_each(|one| fits(inner, one, path));
        }
        (Shape::Map(inner), Value::Object(all)) => {
            all.values().for_each(|one| fits(inner, one, path));
        }
        (Shape::Object(object), Value::Object(all)) => {
            let fields = types.fields(object);
            for (name, value) in all {
                let path = format!("{path}.{name}");
                let field = fields.iter().find(|field| field.name == *name);
                let field = field.unwrap_or_else(|| panic!("{path} is not documented"));
                assert_fits(types, &field.shape, value, &path);
            }
        }
        _ => panic!("{path} is documented as another type than that of {value}"),
    }
}

fn metrics_page(scrape: &str) -> String {
    let mut page = "# Metrics\n\nThis page is generated from a hub's `/metrics`. [Running a hub](operations.md#monitoring) shows how to scrape them. The metrics of a run are there only while it is running.\n\n| metric | type | labels | meaning |\n|---|---|---|---|\n".to_owned();
    for family in scrape.split("# HELP ").skip(1) {
        let mut lines = family.lines();
        let (name, help) = lines.next().unwrap().split_once(' ').unwrap();
        let kind = lines.next().unwrap().rsplit(' ').next().unwrap();
        let labels = lines.flat_map(|sample| sample.split(['{', ',']));
        let labels = labels.filter_map(|pair| Some(format!("`{}`", pair.split_once("=\"")?.0)));
        let labels = Vec::from_iter(BTreeSet::from_iter(labels)).join(", ");
        page += &format!("| `{name}` | {kind} | {labels} | {help} |\n");
    }
    page
}

#[test]
fn the_page_of_fields_is_current_and_has_all_of_the_first_release() {
    let types = Types::read(Path::new(ROOT));
    assert_current("fields.md", &types.page());
    let shape = types.shape("Results", Path::new(""));
    for run in 1..=5 {
        let path = format!("{ROOT}/tests/e2e/compatibility/0.1/result-{run}.json");
        let result = fs::read_to_string(&path).unwrap().parse().unwrap();
        assert_fits(&types, &shape, &result, &path);
    }
}

#[test]
fn a_busy_hub_has_the_documented_metrics_and_fields() {
    let lab = Lab::with_hub("");
    let (_workers, _mix) = (Mix::workers(&lab, "a", ""), Mix::start(&lab));
    // These come last: they need an agent's first counters, and a load's first report.
    let late = ["testrig_agent_users{", "testrig_load_latency_seconds{"];
    let scrape = until(
        || lab.get("/metrics", Some("viewer")).1,
        |scrape| late.iter().all(|name| scrape.contains(name)),
    );
    assert_current("metrics.md", &metrics_page(&scrape));
    let types = Types::read(Path::new(ROOT));
    let runs = (1..=4).map(|run| (format!("runs show {run}"), "Results"));
    let lists = [
        ("runs list".to_owned(), "Vec<RunSummary>"),
        ("agents list".to_owned(), "Vec<AgentView>"),
    ];
    for (command, printed) in runs.chain(lists) {
        let output = lab.run(&format!("{command} --json")).exits(0).json();
        let shape = types.shape(printed, Path::new(""));
        assert_fits(&types, &shape, &output, &command);
    }
}

#[test]
fn the_documented_tables_have_their_columns() {
    let lab = Lab::with_hub("");
    let rows = rows_under("api.md", "## Tables");
    assert!(rows.len() >= 5);
    for row in rows {
        let query = format!("SELECT {} FROM {}", row[1..].join(", "), row[0]);
        execute(&sqlite(&lab.path("hub/store/testrig.db")), &query);
    }
}

#[test]
fn every_verdict_is_documented_with_its_exit_code() {
    let rows = rows_under("runs.md", "## Verdicts and exit codes");
    let verdicts = rows.into_iter().filter(|row| !row[1].is_empty());
    assert_eq!(
        Vec::from_iter(verdicts.map(|row| format!("{} {}", row[0], row[1]))),
        Verdict::ALL.map(|verdict| format!("{} {verdict}", verdict.exit_code()))
    );
}
