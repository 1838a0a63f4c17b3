//! pytest, unittest and Django.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;

use super::native::{Framework, Native, Results};
use super::suite::{Source, Suite};

#[rustfmt::skip]
pub const SUITES: &[Suite] = &[
    pytest(["boltons", "26.2.0"], "pytest --doctest-modules boltons tests"),
    // Flask's tests use a name that later versions have dropped.
    pytest(["flask", "3.1.3"], "pytest --cov=flask --cov-fail-under=80 --junitxml=report.xml")
        .prepare(&[PLUGINS, NEEDED, "pip install pytest==8.4.2"]),
    pytest(["click", "8.5.1"], "pytest --cov=click --cov-fail-under=100 --timeout=60"),
    // These plugins are in use wherever they are installed.
    pytest(["structlog", "26.1.0"], "pytest --html=report.html")
        .prepare(&[PLUGINS, NEEDED, "pip install pytest-asyncio pytest-randomly"]),
    pytest(["attrs", "26.1.0"], "pytest -n 2 --dist loadfile"),
    pytest(["django_filter", "26.2"], "pytest --ds=tests.settings tests"),
    Suite::new(Source::PyPi, ["markdown", "3.11.5"], UNITTEST, "python -m unittest discover tests")
        .prepare(&["pip install pyyaml==6.0.5"]),
    IMPORT_EXPORT,
];

#[rustfmt::skip]
pub const IMPORT_EXPORT: Suite =
    Suite::new(Source::PyPi, ["django_import_export", "4.4.8"], DJANGO, "python tests/manage.py test core --parallel 2")
        .prepare(&["pip install django==5.2.20 'tablib[all]==3.10.0' 'psycopg[binary]==3.3.11' chardet==5.2.0 pytz tblib",
            // Agents need this file, which a build has made.
            "sed -i /_version.py/d .gitignore"]);

/// These plugins are installed for every suite of pytest's, whether it uses them or not.
const PLUGINS: &str = "pip install pytest==9.2.0 pytest-xdist pytest-cov pytest-rerunfailures pytest-timeout pytest-django pytest-html pytest-benchmark hypothesis";
const NEEDED: &str = "pip install asgiref cloudpickle djangorestframework pretend pympler python-dotenv pytz simplejson time-machine";

const UNITTEST: Framework = Framework::new(|native| Ok(of_unittest(&native.run(&["-v"])?.stderr)));
const DJANGO: Framework = Framework::new(|native| Ok(of_unittest(&native.run(&["-v2"])?.stderr)));

const fn pytest(package: [&'static str; 2], command: &'static str) -> Suite {
    let framework = Framework::new(with_plugin);
    Suite::new(Source::PyPi, package, framework, command).prepare(&[PLUGINS, NEEDED])
}

fn with_plugin(native: &mut Native) -> Result<Results> {
    let plugins = native.folder.with_file_name("plugins");
    fs::create_dir_all(&plugins)?;
    fs::write(plugins.join("outcomes.py"), include_str!("outcomes.py"))?;
    // testrig sets the seed, so that ids are the same in every process.
    native
        .command
        .env("PYTHONHASHSEED", "0")
        .env("PYTHONPATH", plugins)
        .env("OUTCOMES", native.folder.join("outcomes.json"));
    let outcomes: BTreeMap<_, _> = serde_json::from_value(native.json(&["-p", "outcomes"])?)?;
    Ok(outcomes.into_iter().collect())
}

/// From Python 3.11 on, a test prints `NAME (ID)`. Its outcome ends that line or a later one.
fn of_unittest(printed: &str) -> Results {
    let (mut results, mut running) = (Results::new(), None);
    for line in printed.lines() {
        running = id_in(line).or(running);
        let outcome = match line.rsplit_once(" ... ").map_or(line, |(_, end)| end) {
            "ok" => "passed",
            "FAIL" | "ERROR" | "unexpected success" => "failed",
            end if end == "expected failure" || end.starts_with("skipped ") => "skipped",
            _ => continue,
        };
        results.extend(running.take().map(|id| (id.to_owned(), outcome.to_owned())));
    }
    results
}

fn id_in(line: &str) -> Option<&str> {
    let (name, rest) = line.split_once(" (")?;
    let (id, _) = rest.split_once(')')?;
    id.ends_with(&format!(".{name}")).then_some(id)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_outcome_may_follow_a_docstring_or_what_a_test_prints() {
        let printed = "test_a (m.C.test_a)\nIt adds (twice). ... ok\n\
            test_b (m.C.test_b) ... a warning\nFAIL\nok\n\
            test_c (m.C.test_c) ... skipped 'slow'\n\nFAIL: test_b (m.C.test_b)\n";
        let results = super::of_unittest(printed).into_iter();
        let results: Vec<_> = results.map(|(id, end)| format!("{id} {end}")).collect();
        assert_eq!(
            results,
            [
                "m.C.test_a passed",
                "m.C.test_b failed",
                "m.C.test_c skipped"
            ]
        );
    }
}
