//! Whether the time and the memory of each reader grow in proportion to its input.

use std::fs;

use anyhow::{Context, Result};

use crate::Bench;
use crate::rounds::time;
use crate::table::{MEGABYTES, WHOLE};

/// A reader's name, a usual number of items, its command, and a function that makes a file with a number of items.
type Reader = (&'static str, usize, &'static str, fn(usize) -> String);

fn each(count: usize, between: &str, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(between)
}

const READERS: [Reader; 7] = [
    ("stages of a plan", 1000, "check input.toml", |count| {
        format!(
            "target = 'http://127.0.0.1:1'\n[load]\nstages = [{}]",
            each(count, ",\n", |n| format!("{{ users = {n}, over = '1s' }}"))
        )
    }),
    ("CSV rows", 100_000, "check rows.toml", |count| {
        format!(
            "user,code\n{}",
            each(count, "\n", |n| format!("user{n},{n}"))
        )
    }),
    ("cases of a script", 10_000, "check input.xml", |count| {
        format!(
            "<script version=\"1\">{}</script>",
            each(count, "\n", |n| format!(
                r#"<case uuid="{n}"><request method="GET" path="/items/{n}"/><response status="200"><body>{{"id": {n}}}</body></response></case>"#
            ))
        )
    }),
    (
        "HAR entries",
        2000,
        "script import input.har -o new.xml",
        |count| {
            format!(
                r#"{{"log": {{"entries": [{}]}}}}"#,
                each(count, ",", |n| format!(
                    r#"{{"request": {{"method": "GET", "url": "http://shop.test/items/{n}", "headers": []}}, "response": {{"status": 200, "headers": [], "content": {{"mimeType": "application/json", "text": "{{\"id\": {n}}}"}}}}}}"#
                ))
            )
        },
    ),
    (
        "edges of a model",
        2000,
        "model check input.json",
        |count| {
            format!(
                r#"{{"models": [{{"name": "m", "startElementId": "v0", "generator": "random(edge_coverage(100))", "vertices": [{}], "edges": [{}]}}]}}"#,
                each(count, ",", |n| format!(
                    r#"{{"id": "v{n}", "name": "v_{n}"}}"#
                )),
                each(count, ",", |n| format!(
                    r#"{{"id": "e{n}", "name": "e_{n}", "sourceVertexId": "v{n}", "targetVertexId": "v{}"}}"#,
                    (n + 1) % count
                ))
            )
        },
    ),
    ("JUnit cases", 1000, "run report.toml", |count| {
        format!(
            "<testsuite>{}</testsuite>",
            each(count, "\n", |n| format!(
                r#"<testcase classname="c" name="t{n}" time="0.1"/>"#
            ))
        )
    }),
    ("TAP points", 1000, "run report.toml", |count| {
        format!(
            "1..{count}\n{}\n",
            each(count, "\n", |n| format!("ok {} - t{n}", n + 1))
        )
    }),
];

pub fn measure(bench: &Bench) -> Result<()> {
    println!("\n| input | usual | ten times that |\n|---|---|---|");
    bench.write("rows.toml",
        "target = 'http://127.0.0.1:1'\n[[load.scenario]]\ndata = { file = 'input' }\nstep = [{ request = 'GET /{{ code }}' }]",
    )?;
    bench.write("report.toml", "[tests]\nrun = ['cp', 'input', '{report}']")?;
    for (name, usual, line, make) in READERS {
        let input = line.split(' ').find(|word| word.starts_with("input"));
        let read = |count| -> Result<String> {
            bench.write(input.unwrap_or("input"), make(count))?;
            let _ = fs::remove_file(bench.path("new.xml"));
            let mut command =
                bench.pinned(&format!("time --format=%M --output=peak testrig {line}"));
            let seconds = time(&mut command).context(name)?;
            let kibibytes: f64 = fs::read_to_string(bench.path("peak"))?.trim().parse()?;
            Ok(format!(
                "{:.0} ms, {}",
                seconds * 1e3,
                MEGABYTES(kibibytes * 1024.0)
            ))
        };
        println!(
            "| {} {name} | {} | {} |",
            WHOLE(usual as f64),
            read(usual)?,
            read(10 * usual)?
        );
    }
    Ok(())
}
