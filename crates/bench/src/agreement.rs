//! Public suites, natively and on a hub with two workers. Any difference in ids, outcomes or the verdict is a failure.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testrig_bench::Owned;

use crate::rounds::time;
use crate::{Bench, lab};

#[derive(Clone, Copy, PartialEq)]
enum Source {
    PyPi,
    CratesIo,
    /// Debian's package of a module's sources, which has them under this path.
    Debian(&'static str),
    /// Debian's sources of googletest, with the script that builds some of its own tests.
    Googletest(&'static str),
}

/// The suites, each with its version and its command. Debian has one version of each.
#[rustfmt::skip]
const SUITES: [(Source, &str, &str, &str); 16] = [
    (Source::PyPi, "boltons", "26.2.0", "pytest --doctest-modules boltons tests"),
    (Source::PyPi, "flask", "3.1.3", "pytest --cov=flask --cov-fail-under=80 --junitxml=report.xml"),
    (Source::PyPi, "click", "8.5.1", "pytest --cov=click --cov-fail-under=100 --timeout=60"),
    (Source::PyPi, "structlog", "26.1.0", "pytest --html=report.html"),
    (Source::PyPi, "attrs", "26.1.0", "pytest -n 2 --dist loadfile"),
    (Source::PyPi, "django_filter", "26.2", "pytest --ds=tests.settings tests"),
    (Source::CratesIo, "hexyl", "0.17.0", "cargo test --no-fail-fast"),
    (Source::CratesIo, "fd-find", "10.5.0", "cargo test --no-fail-fast --no-default-features"),
    (Source::CratesIo, "semver", "1.0.28", "cargo test --no-fail-fast"),
    (Source::Debian("github.com/gorilla/mux"), "golang-github-gorilla-mux-dev", "", "go test -race -cover ./..."),
    (Source::Debian("github.com/gorilla/websocket"), "golang-github-gorilla-websocket-dev", "", "go test -count=2 ."),
    (Source::Debian("github.com/google/go-cmp"), "golang-github-google-go-cmp-dev", "", "go test ./..."),
    (Source::Debian("github.com/BurntSushi/toml"), "golang-github-burntsushi-toml-dev", "", "go test -p 1 ./..."),
    (Source::CratesIo, "itoa", "1.0.15", "cargo nextest run --no-fail-fast"),
    (Source::Googletest(GOOGLETEST_BINARY), "googletest", "", "./tests"),
    (Source::Googletest(GOOGLETEST_PROJECT), "googletest-cmake", "", "ctest --test-dir build -j2 -R ^gtest_(skip|prod|main|sole|no_test)"),
];
const GOOGLETEST_BINARY: &str = "g++ -Igoogletest googletest/test/googletest-filepath-test.cc googletest/test/googletest-death-test-test.cc -lgtest_main -lgtest -pthread -o tests";
/// One of the tests that the command matches is not built, so ctest fails it.
const GOOGLETEST_PROJECT: &str = "cmake -B build -DBUILD_GMOCK=OFF -Dgtest_build_tests=ON && cmake --build build --target gtest_skip_test gtest_skip_in_environment_setup_test gtest_prod_test gtest_main_unittest gtest_no_test_unittest";
/// These plugins are installed for every Python suite, whether it uses them or not.
const PLUGINS: &str = "pytest pytest-xdist pytest-cov pytest-rerunfailures pytest-timeout pytest-django pytest-html pytest-benchmark hypothesis";
const NEEDED: &str = "asgiref cloudpickle djangorestframework pretend pympler python-dotenv pytz simplejson time-machine";

/// How often each id has each outcome. Two Rust binaries may have tests of one name.
type Outcomes = BTreeMap<(String, String), u32>;

pub fn measure(bench: &Bench) -> Result<()> {
    let _hub = lab::hub(bench)?;
    let worker = |name| {
        let line = format!("testrig worker --name {name} --slots 2");
        bench.command(&line).spawn().map(Owned)
    };
    let _workers = (worker("a")?, worker("b")?);
    time(&mut bench.command("python3 -m venv venv"))?;
    time(&mut bench.command(&format!("venv/bin/pip install {PLUGINS} {NEEDED}")))?;
    bench.write("plugins/outcomes.py", include_str!("outcomes.py"))?;
    println!("| suite | command | results | verdict | differences |\n|---|---|---|---|---|");
    let mut differing = Vec::new();
    for (source, name, version, command) in SUITES {
        if !bench.args.suite.is_empty() && !bench.args.suite.iter().any(|part| name.contains(part))
        {
            continue;
        }
        let (folder, began) = (fetch(bench, source, name, version)?, Instant::now());
        let pytest = format!("{} -m pytest", bench.path("venv/bin/python").display());
        let line = command.replacen("pytest", &pytest, 1);
        // What a native run leaves behind is not to help testrig.
        time(&mut bench.command(&format!("cp -a {folder} {folder}-native")))?;
        let (theirs, passes) = natively(bench, source, &format!("{folder}-native"), &line)?;
        let (ours, verdict) = on_the_lab(bench, source, &folder, &line)?;
        let mut differences = BTreeSet::from_iter(theirs.keys().chain(ours.keys()));
        differences.retain(|key| ours.get(key) != theirs.get(key));
        let agrees = verdict == if passes { "passed" } else { "failed" };
        let count = differences.len() + usize::from(!agrees);
        let name = if let Source::Debian(path) = source {
            path.trim_start_matches("github.com/")
        } else {
            name
        };
        println!(
            "| {} | `{command}` | {} | {verdict} | {count} |",
            format!("{name} {version}").trim(),
            theirs.values().sum::<u32>()
        );
        eprintln!("{name} took {:.0?}", began.elapsed());
        for key in differences.iter().take(20) {
            let (native, here) = (theirs.get(key), ours.get(key));
            eprintln!("{key:?}: natively {native:?}, here {here:?}");
        }
        differing.extend((count > 0 || theirs.is_empty()).then_some(name));
    }
    ensure!(
        differing.is_empty(),
        "testrig and the framework differ in {differing:?}"
    );
    Ok(())
}

/// Fetches a suite, and returns the folder of its sources.
fn fetch(bench: &Bench, source: Source, name: &str, version: &str) -> Result<String> {
    let run = |line: String| time(&mut bench.command(&line));
    let folder = format!("{name}-{version}");
    let shell = |script: String| time(bench.command("sh -ec").arg(script));
    match source {
        Source::PyPi => {
            run(format!(
                "venv/bin/pip download --no-deps --no-binary {name} {name}=={version}"
            ))?;
            run(format!("tar xf {folder}.tar.gz"))?;
            run(format!("venv/bin/pip install {name}=={version}"))?;
            // Flask's tests use a name that later versions have dropped.
            let pytest = if name == "flask" { "8.4.2" } else { "9.2.0" };
            run(format!("venv/bin/pip install pytest=={pytest}"))?;
            // These plugins are in use wherever they are installed.
            match name {
                "structlog" => {
                    run("venv/bin/pip install pytest-asyncio pytest-randomly".to_owned())?
                }
                _ => run("venv/bin/pip uninstall --yes pytest-asyncio pytest-randomly".to_owned())?,
            }
        }
        Source::CratesIo => shell(format!(
            "cargo info {name}@{version}; cp -r \"${{CARGO_HOME:-$HOME/.cargo}}\"/registry/src/*/{folder} .; echo target >>{folder}/.gitignore"
        ))?,
        Source::Googletest(script) => shell(format!(
            "apt-get download googletest; dpkg -x googletest_*.deb debian; cp -r debian/usr/src/googletest {folder}; cd {folder}; echo '{script}' >setup.sh; echo build >.gitignore; git init; sh setup.sh"
        ))?,
        Source::Debian(path) => shell(format!(
            "apt-get download {name}; dpkg -x {name}_*.deb debian; cp -rL debian/usr/share/gocode/src/{path} {folder}"
        ))?,
    };
    Ok(folder)
}

fn within(bench: &Bench, folder: &str, line: &str) -> Command {
    let mut command = bench.command(line);
    command
        .current_dir(bench.path(folder))
        .env_remove("CARGO_TARGET_DIR");
    command
}

fn counted(results: impl IntoIterator<Item = (String, String)>) -> Outcomes {
    let mut outcomes = Outcomes::new();
    results
        .into_iter()
        .for_each(|result| *outcomes.entry(result).or_default() += 1);
    outcomes
}

/// The outcomes, and whether the framework passes.
fn natively(bench: &Bench, source: Source, folder: &str, line: &str) -> Result<(Outcomes, bool)> {
    let _ = fs::remove_file(bench.path("outcomes.json"));
    let mut command = within(bench, folder, line);
    match source {
        // testrig sets the seed, so that ids are the same in every process.
        Source::PyPi => command
            .args(["-p", "outcomes"])
            .env("PYTHONHASHSEED", "0")
            .env("PYTHONPATH", bench.path("plugins"))
            .env("OUTCOMES", bench.path("outcomes.json")),
        Source::CratesIo if line.contains("nextest") => command
            .arg("--message-format=libtest-json")
            .env("NEXTEST_EXPERIMENTAL_LIBTEST_JSON", "1"),
        Source::CratesIo | Source::Googletest(_) => &mut command,
        Source::Debian(_) => command.arg("-json"),
    };
    let output = command.stdout(Stdio::piped()).output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let outcomes = match source {
        Source::PyPi => counted(serde_json::from_slice::<BTreeMap<_, _>>(&fs::read(
            bench.path("outcomes.json"),
        )?)?),
        Source::Googletest(GOOGLETEST_BINARY) => counted(printed.lines().filter_map(of_googletest)),
        Source::Googletest(_) => counted(printed.lines().filter_map(of_ctest)),
        Source::CratesIo if line.contains("nextest") => {
            counted(printed.lines().filter_map(of_nextest))
        }
        Source::CratesIo => counted(printed.lines().filter_map(of_libtest)),
        Source::Debian(_) => of_go(&printed),
    };
    Ok((outcomes, output.status.success()))
}

fn of_libtest(line: &str) -> Option<(String, String)> {
    let (name, result) = line.strip_prefix("test ")?.split_once(" ... ")?;
    let outcome = match result {
        _ if result.starts_with("ok") => "passed",
        _ if result.starts_with("FAILED") => "failed",
        _ if result.starts_with("ignored") => "skipped",
        _ => return None,
    };
    let remarks = [" - should panic", " - compile fail", " - compile"];
    let name = remarks
        .iter()
        .find_map(|remark| name.strip_suffix(remark))
        .unwrap_or(name);
    Some((name.to_owned(), outcome.to_owned()))
}

fn of_nextest(line: &str) -> Option<(String, String)> {
    let event: Value = serde_json::from_str(line).ok()?;
    let outcome = match event["event"].as_str()? {
        "ok" => "passed",
        "failed" => "failed",
        "ignored" => "skipped",
        _ => return None,
    };
    let (_, name) = event["name"].as_str()?.split_once('$')?;
    Some((name.to_owned(), outcome.to_owned()))
}

/// The lines of the summary have no time.
fn of_googletest(line: &str) -> Option<(String, String)> {
    let (mark, rest) = line.split_once(" ] ")?;
    let outcome = match mark.trim_start_matches(['[', ' ']).trim() {
        "DISABLED" => "skipped",
        _ if !rest.ends_with(" ms)") => return None,
        "OK" => "passed",
        "FAILED" => "failed",
        "SKIPPED" => "skipped",
        _ => return None,
    };
    let name = rest.split([' ', ',']).next()?;
    Some((name.to_owned(), outcome.to_owned()))
}

fn of_ctest(line: &str) -> Option<(String, String)> {
    let (_, rest) = line.split_once(" Test ")?.1.split_once(": ")?;
    let (name, status) = rest.split_once(' ')?;
    let outcome = match status {
        _ if status.contains("Passed") => "passed",
        _ if status.contains("Skipped") || status.contains("Disabled") => "skipped",
        _ => "failed",
    };
    Some((name.to_owned(), outcome.to_owned()))
}

/// A test that runs several times has its worst outcome.
fn of_go(events: &str) -> Outcomes {
    let mut worst = BTreeMap::new();
    for event in events.lines().flat_map(serde_json::from_str::<Value>) {
        let rank = ["skip", "pass", "fail"]
            .iter()
            .position(|action| event["Action"] == *action);
        if let (Some(rank), Some(package), Some(test)) =
            (rank, event["Package"].as_str(), event["Test"].as_str())
        {
            let known = worst.entry(format!("{package}::{test}")).or_insert(rank);
            *known = rank.max(*known);
        }
    }
    let outcome = |rank: usize| ["skipped", "passed", "failed"][rank].to_owned();
    counted(worst.into_iter().map(|(id, rank)| (id, outcome(rank))))
}

/// The outcomes and the verdict.
fn on_the_lab(
    bench: &Bench,
    source: Source,
    folder: &str,
    line: &str,
) -> Result<(Outcomes, String)> {
    let _ = fs::remove_dir_all(bench.path("out"));
    let setup = match source {
        Source::Googletest(GOOGLETEST_PROJECT) => " --set deploy.setup=setup.sh",
        _ => "",
    };
    let test = format!(
        "testrig test {}{setup} --set agents.min=2 --out ../out -- {line}",
        lab::flag(bench)?
    );
    within(bench, folder, &test).status()?;
    let result = bench.result()?;
    let tests = result["tests"]
        .as_array()
        .context("the result has no tests")?;
    let results = tests.iter().filter_map(|test| {
        let id = test["id"].as_str()?;
        // libtest does not name a test's binary. A doctest's name has spaces.
        let name = id
            .split_once("::")
            .filter(|_| source == Source::CratesIo && !id.contains(' '));
        Some((
            name.map_or(id, |(_, name)| name).to_owned(),
            test["outcome"].as_str()?.to_owned(),
        ))
    });
    eprintln!("{} {}", result["reasons"], result["warnings"]);
    let verdict = result["verdict"].as_str().unwrap_or_default();
    Ok((counted(results), verdict.to_owned()))
}
