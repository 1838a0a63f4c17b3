//! What the docs show is run. Hosts are replaced by servers of the test's own, and loads are cut short.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Lab, Process, Reply, Signal, Site, blocks, execute, postgres, sqlite};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Lines that install, build or deploy. `packaging/check` validates the files that they use.
const OTHER_PROGRAMS: [&str; 11] = [
    "cargo",
    "apt-get",
    "target/release/testrig-bench",
    "packaging/release",
    "sudo",
    "sudoedit",
    "journalctl",
    "tar",
    "docker",
    "export",
    "kubectl",
];

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(Path::new(ROOT).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut pages = Vec::from_iter(
        docs.filter(|path| path.extension().is_some_and(|end| end == "md"))
            .chain([Path::new(ROOT).join("README.md")]),
    );
    pages.sort();
    pages
}

/// The examples of `streams.md` need other servers, so the tests of streams run those.
fn pages_of_http() -> Vec<PathBuf> {
    Vec::from_iter(
        pages()
            .into_iter()
            .filter(|page| !page.ends_with("streams.md")),
    )
}

/// A reader who has the files, the servers and the earlier runs that the pages speak of.
struct Reader {
    lab: Lab,
    site: Site,
    /// The next version of it.
    changed: Site,
    _worker: Process,
    /// What `$id` holds.
    id: String,
}

impl Reader {
    fn new() -> Self {
        let lab = Lab::with_hub("");
        let [site, changed] = [12, 13].map(|price| Site::start(move |visit| {
            let body = json!({ "id": 1, "token": "t", "state": "paid", "user": "ann", "total": 0, "price": price, "items": [{ "price": 1 }, { "price": 2 }, { "price": 3 }] });
            if visit.line == "GET /login" {
                return Reply::ok(r#"<input type="hidden" name="csrf" value="c">"#);
            }
            let is_made = ["POST /orders", "POST /cart"].contains(&visit.line.as_str());
            Reply::ok(body.to_string())
                .header("content-type", "application/json")
                .status(if is_made { 201 } else { 200 })
                .after(Site::CALM) }));
        let har = json!({ "log": { "entries": [{ "request": { "method": "GET", "url": format!("{}/", site.url), "headers": [] }, "response": { "status": 200, "headers": [], "content": { "mimeType": "application/json", "text": "{}" } } }] } });
        let load = format!(
            "target = '{}'\n[load]\nusers = 1\nthink = '50ms'\nduration = '1s'",
            site.url
        );
        lab.door("");
        let files = [
            ("checkout.toml", load), ("visit.har", har.to_string()),
            ("shop.postman_collection.json", r#"{"item": [{"request": "{{base}}/items"}]}"#.into()), ("staging.json", r#"{"values": []}"#.into()),
            ("requests.http", "GET /items".into()), ("copied.sh", "curl https://shop.test/items".into()),
            ("access.log", r#"::1 - - [31/Jan/2026:09:00:00 +0000] "GET /items/7 HTTP/1.1" 200 2"#.into()),
            ("shop.json", lab.read("door.json")),
            ("executor.py", "import sys\nfor _ in sys.stdin: print('{\"status\": \"pass\"}', flush=True)".into()),
            ("script.js", include_str!("../../crates/cli/src/starters/script.js").into()),
            ("users.csv", "user\nann".into()), ("cart.json", "{}".into()), ("data/file", String::new()), ("setup.sh", "true".into()),
            ("tests/test_it.py", "def test_it(): pass\ndef test_upload(): pass".into()), ("go.mod", "module it".into()), ("it_test.go", "package it\nimport \"testing\"\nfunc TestIt(t *testing.T) {}".into()),
            ("Cargo.toml", "[package]\nname = 'it'\n[lib]\ndoctest = false\n[workspace]".into()), ("src/lib.rs", "#[test] fn it() {}".into()),
            ("CMakeLists.txt", "project(it NONE)\nenable_testing()\nadd_test(it true)".into()),
            ("check", "#!/bin/sh\n[ $1 = --list ] && echo it || echo '<testsuite><testcase name=\"it\"/></testsuite>' > $2".into()),
            ("admin.token", lab.read("hub/tokens/admin")), ("worker.token", lab.read("hub/tokens/worker")),
        ];
        files
            .iter()
            .for_each(|(name, content)| lab.write(&format!("project/{name}"), content));
        fs::set_permissions(
            lab.path("project/check"),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        let _worker = lab.worker("lab-3", "--attr rack=2");
        Self {
            lab,
            site,
            changed,
            _worker,
            id: String::new(),
        }
    }

    fn localised(&self, text: &str) -> String {
        let servers = [
            "http://127.0.0.1:8080",
            "http://old:8080",
            "https://staging.shop.test",
            "https://tracker.test",
        ];
        let text = servers.iter().fold(text.to_owned(), |text, server| {
            text.replace(server, &self.site.url)
        });
        text.replace("http://new:8080", &self.changed.url)
            .replace("wss://lab:7420", &self.lab.url)
            .replace("$id", &self.id)
            .replace("model drive", "model drive --no-shrink")
            .replace(" demo/", &format!(" {ROOT}/demo/"))
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.lab.command(line);
        command
            .current_dir(self.lab.path("project"))
            .env("PASSWORD", "secret");
        command
    }

    fn start(&self, line: &str) -> Process {
        Process::start(&mut self.command(line))
    }

    fn new_folder(&self) -> String {
        let folder = tempfile::tempdir_in(self.lab.path("")).unwrap();
        folder.keep().display().to_string()
    }

    fn number_the_next_run(&self, id: u32) {
        execute(
            &sqlite(&self.lab.path("hub/store/testrig.db")),
            &format!("UPDATE counters SET value = {id} - 1 WHERE name = 'run'"),
        );
    }

    fn build_googletest_binary(&self) {
        let source = "#include <gtest/gtest.h>\nTEST(Cart, Empty) {}";
        self.lab.write("project/build/tests.cc", source);
        let mut compiler = Command::new("g++");
        compiler.args(["tests.cc", "-otests", "-lgtest_main", "-lgtest"]);
        compiler.current_dir(self.lab.path("project/build"));
        Process::start(&mut compiler).finish().exits(0);
    }

    fn add_django(&self) {
        let manage = "from django.conf import settings\nsettings.configure()\n\
            from django.core.management import execute_from_command_line as main\nmain()";
        let test = "import unittest\nclass Cart(unittest.TestCase):\n def test(self): pass";
        self.lab.write("project/manage.py", manage);
        self.lab.write("project/test_cart.py", test);
    }

    fn add_jest(&self) {
        let package = r#"{ "scripts": { "test": "jest cart" }, "jest": { "transform": {} } }"#;
        self.lab.write("project/package.json", package);
        (self.lab).write("project/cart.test.js", "test('adds', () => {})");
    }

    /// Runs 11 and 12.
    fn make_history(&self) {
        self.number_the_next_run(11);
        (0..2).for_each(|_| _ = self.start("run checkout.toml").finish().exits(0));
    }

    /// Runs 13 and 14, which wait for the only agent that they select.
    fn make_queue(&self) {
        self.start("agents offline lab-3").finish().exits(0);
        self.number_the_next_run(13);
        let submit = "run checkout.toml --select rack=2 --detach";
        (0..2).for_each(|_| _ = self.start(submit).finish().exits(0));
    }

    fn type_in(&mut self, line: &str) {
        let line = self.localised(line);
        let (line, keeps_id) = line
            .strip_prefix("id=$(")
            .map_or((line.as_str(), false), |rest| {
                (rest.split_once(')').unwrap().0, true)
            });
        let words = shlex::split(line).unwrap();
        let mut words = Vec::from_iter(
            words
                .into_iter()
                .take_while(|word| !matches!(word.as_str(), ">" | "&")),
        );
        if words[0] != "testrig" {
            return assert!(OTHER_PROGRAMS.contains(&words[0].as_str()), "{line}");
        }
        let mut set = |flag: &str, value: &str| match words.iter().position(|word| word == flag) {
            Some(at) => words[at + 1] = value.to_owned(),
            None => words.extend([flag, value].map(str::to_owned)),
        };
        let ready = match line.split(' ').collect::<Vec<_>>()[1..] {
            ["hub", ..] => {
                set("--listen", "127.0.0.1:0");
                set("--data", &self.new_folder());
                line.contains("--db").then(|| set("--db", &postgres()));
                Some("listening on")
            }
            ["backup", ..] => {
                set("--data", &self.lab.path("hub").to_string_lossy());
                None
            }
            ["restore", ..] => {
                set("--data", &self.new_folder());
                line.contains("--db").then(|| set("--db", &postgres()));
                None
            }
            ["worker", ..] => {
                set("--name", "another");
                Some("joined")
            }
            ["demo", ..] => {
                set("--port", "0");
                Some("http://")
            }
            ["script", "capture", ..] => {
                set("--listen", "127.0.0.1:0");
                Some("http://127.0.0.1")
            }
            ["login", ..] => {
                set("--token-file", "admin.token");
                None
            }
            ["run", "tests.toml"] => None,
            ["load" | "run", ..] if !line.contains("--once") => {
                set("--duration", if keeps_id { "10m" } else { "1s" });
                None
            }
            _ => None,
        };
        let line = shlex::try_join(words[1..].iter().map(String::as_str)).unwrap();
        if line == "tui" {
            return drop(self.lab.terminal("tui").await_text("lab-3"));
        }
        let process = self.start(&line);
        if let Some(text) = ready {
            let output = process.await_text(text);
            if line.starts_with("script") {
                let both = output.stdout + &output.stderr;
                let proxy = both
                    .split_whitespace()
                    .find(|word| word.starts_with(text) && !word.starts_with(&self.site.url))
                    .unwrap();
                Process::start(
                    Command::new("curl").args(["--silent", proxy.trim_end_matches([',', ';'])]),
                )
                .finish()
                .exits(0);
            }
            process.signal(Signal::INT);
        }
        let output = process.finish();
        let is_a_run = ["load", "run ", "runs attach", "replay", "model drive"]
            .iter()
            .any(|start| line.starts_with(start));
        // A load on a busy machine may fail or be invalid. What matters is that it ran.
        assert!(
            output.code == Some(0) || is_a_run && matches!(output.code, Some(1 | 4 | 130)),
            "{line}: {output:#?}"
        );
        if keeps_id {
            self.id = output.stdout.trim().to_owned();
        }
    }
}

#[test]
#[ignore = "needs pytest, Go, curl and PostgreSQL"]
fn the_commands_run() {
    for page in pages_of_http()
        .iter()
        .filter(|page| !blocks(page, "sh").is_empty())
    {
        let mut reader = Reader::new();
        match page.file_stem().unwrap().to_str().unwrap() {
            "runs" => reader.make_history(),
            "k6" => {
                fs::remove_file(reader.lab.path("project/script.js")).unwrap();
                reader.lab.write("project/chat.js", &blocks(page, "js")[0]);
            }
            "frameworks" => {
                reader.build_googletest_binary();
                reader.add_jest();
                reader.add_django();
            }
            "replay" => reader.number_the_next_run(12),
            _ => {}
        }
        for block in blocks(page, "sh") {
            if block.contains("runs promote") {
                reader.make_queue();
            }
            block
                .replace("\\\n", "")
                .lines()
                .for_each(|line| reader.type_in(line));
        }
    }
}

#[test]
#[ignore = "needs pytest"]
fn the_plans_run_and_the_scripts_are_read() {
    let reader = Reader::new();
    let target = format!("target = '{}'\n", reader.site.url);
    for block in pages_of_http().iter().flat_map(|page| blocks(page, "toml")) {
        // A part of a plan gets the least that it needs around it.
        let step = "[[load.scenario]]\n[[load.scenario.step]]\nname = 'login'\nrequest = 'GET /'\n";
        let plan = match block.lines().find(|line| line.starts_with('[')).unwrap() {
            _ if block.contains("target = ")
                || block.contains("[tests]")
                || block.contains("script.js") =>
            {
                reader.localised(&block)
            }
            "[load]" if block.contains("step") => format!("{target}{block}"),
            "[load]" => format!("{target}{block}{step}"),
            "[[load.scenario]]" => format!("{target}[load]\n{block}"),
            "[load.scenario.step.expect]" => {
                format!("{target}[variables]\nuser = 'ann'\n[load]\n{step}{block}")
            }
            "[[model.step]]" => format!(
                "{target}[model]\nfile = '{ROOT}/demo/models/shop.json'\npath = ['e_Enter']\n{block}"
            ),
            _ => format!(
                "{}[tests]\nlist = ['echo', 'it']\nrun = ['true', '{{id}}']",
                block.replace("docker compose", "echo")
            ),
        };
        reader.lab.write("project/shown.toml", &plan);
        let flags = if plan.contains("[load]") {
            "--once"
        } else {
            ""
        };
        println!("{plan}");
        reader
            .start(&format!("run shown.toml {flags}"))
            .finish()
            .exits(0);
    }
    for block in pages().iter().flat_map(|page| blocks(page, "xml")) {
        let around = |rules| {
            format!(
                "<script version=\"1\">{rules}{}</script>",
                crate::harness::case("GET /", 200, "{}")
            )
        };
        reader.lab.write(
            "project/shown.xml",
            if block.starts_with("<script") {
                block
            } else {
                around(block)
            },
        );
        reader.start("check shown.xml").finish().exits(0);
    }
    let model = blocks(&Path::new(ROOT).join("docs/models.md"), "json").concat();
    reader.lab.write("project/shown.json", model);
    reader.start("model check shown.json").finish().exits(0);
}

/// An unknown name is refused with a list of all known ones.
#[test]
fn the_guides_name_every_module_of_k6_and_every_shape_of_a_rule() {
    let lab = Lab::without_hub();
    lab.write("a.js", "import 'k6/unknown'; export default () => {}");
    lab.write("a.xml", "<script version='1'><rule is='zzzzzz'/></script>");
    for (file, start, page) in [
        ("a.js", "testrig has ", "k6"),
        ("a.xml", "use one of: ", "replay"),
    ] {
        let page = fs::read_to_string(format!("{ROOT}/docs/{page}.md")).unwrap();
        let refusal = lab.run(&format!("check {file}")).exits(2).stderr;
        let list = refusal.split_once(start).unwrap().1;
        let names = Vec::from_iter(list.split([';', '\n']).next().unwrap().split(", "));
        assert!(names.len() > 10, "{refusal}");
        for name in names {
            assert!(page.contains(&format!("`{name}`")), "{name}");
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL and promtool"]
fn the_queries_find_rows_in_both_databases_and_prometheus_reads_its_settings() {
    let (page, site, server) = (
        Path::new(ROOT).join("docs/operations.md"),
        Site::calm(),
        postgres(),
    );
    for flags in [String::new(), format!("--db {server}")] {
        let lab = Lab::with_hub(&flags);
        let _worker = lab.worker("a", "");
        lab.run(&format!("load {} --requests 2", site.url)).exits(0);
        lab.shell_suite("echo one", "false", "");
        lab.write("project/plan.toml", lab.read("plan.toml"));
        lab.run("run project/plan.toml").exits(1);
        for query in blocks(&page.with_file_name("api.md"), "sql")
            .concat()
            .split("\n\n")
        {
            let rows = if flags.is_empty() {
                execute(
                    &sqlite(&lab.path("hub/store/testrig.db")),
                    &query.replace("::json", ""),
                )
            } else {
                execute(&server, query)
            };
            assert!(rows > 0, "{query}");
        }
        lab.write("hub/viewer.token", "");
        lab.write("hub/prometheus.yml", blocks(&page, "yaml").concat());
        Process::start(
            Command::new("promtool")
                .args(["check", "config"])
                .arg(lab.path("hub/prometheus.yml")),
        )
        .finish()
        .exits(0);
    }
}

#[test]
#[ignore = "needs Python's websockets"]
fn the_example_client_gets_the_documented_answers() {
    let reader = Reader::new();
    reader.make_history();
    reader
        .start("run checkout.toml --duration 10m --detach")
        .finish()
        .exits(0);
    let client = |arguments: &[&str]| {
        let mut python = Command::new("python3");
        python
            .arg(format!("{ROOT}/examples/client.py"))
            .args(arguments)
            .env("TESTRIG_HUB", &reader.lab.url)
            .env("TESTRIG_TOKEN", reader.lab.read("hub/tokens/admin"));
        Process::start(&mut python).finish()
    };
    let page = fs::read_to_string(format!("{ROOT}/docs/api.md")).unwrap();
    let page = page.split("## The webhook").next().unwrap();
    let rows = Vec::from_iter(
        page.lines()
            .filter_map(|line| line.strip_prefix("| `")?.split_once("` | ")),
    );
    assert!(rows.len() > 10);
    for (request, rest) in rows {
        // No suite is running here. The refusal names the test, so the hub has read the request.
        if request.contains(r#""test":"#) {
            client(&[request])
                .exits(1)
                .says("a.py::test_b is not running on lab-3");
            continue;
        }
        let kind = rest
            .strip_prefix('`')
            .map_or("done", |rest| rest.split('`').next().unwrap());
        assert_ne!(client(&[request]).json()[kind], Value::Null, "{request}");
    }
    client(&["--again", "12"]).exits(0).says("run 14 ");
    assert_eq!(reader.lab.listed("14", "labels"), json!({ "again": "12" }));
}

#[test]
fn the_command_reference_is_current() {
    let reference = Lab::without_hub().run("manual").exits(0).stdout;
    assert!(
        fs::read_to_string(format!("{ROOT}/docs/commands.md")).unwrap() == reference,
        "run `testrig manual > docs/commands.md`"
    );
}

#[test]
fn the_reference_of_keys_is_current() {
    let reference = Lab::without_hub().run("manual --keys").exits(0).stdout;
    assert!(
        fs::read_to_string(format!("{ROOT}/docs/keys.md")).unwrap() == reference,
        "run `testrig manual --keys > docs/keys.md`"
    );
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in pages() {
        for link in fs::read_to_string(&page)
            .unwrap()
            .split("](")
            .skip(1)
            .flat_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            assert!(path.exists(), "{link} in {page:?}");
            let slug = |heading: &str| {
                heading
                    .trim_start_matches('#')
                    .trim()
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(
                        |letter: char| !letter.is_alphanumeric() && !matches!(letter, '-' | '_'),
                        "",
                    )
            };
            assert!(
                anchor.is_empty()
                    || fs::read_to_string(path)
                        .unwrap()
                        .lines()
                        .any(|line| line.starts_with('#') && slug(line) == anchor),
                "{link} in {page:?}"
            );
        }
    }
}
