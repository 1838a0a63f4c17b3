//! A long history, made of copies of a few real runs.

use anyhow::{Context, Result, ensure};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe, Column, Connection, Row, raw_sql};
use testrig_protocol::Time;

use crate::{Bench, lab};

pub const RUNS: u32 = 100_000;
/// Only this run has its name, owner, label, branch, commit and build, and a dirty work tree.
const RETIRED: u32 = 10;
/// Among so many of the newest runs, each suite is the large one.
const RECENT: u32 = 100;
const BETWEEN_RUNS_MS: u64 = 300_000;
/// The tables that have rows of finished runs, each with its column for the run.
const TABLES: [(&str, &str); 5] = [
    ("runs", "id"),
    ("plans", "run_id"),
    ("tests", "run_id"),
    ("seconds", "run_id"),
    ("intervals", "run_id"),
];

/// The real runs, by their ids.
#[derive(Clone, Copy)]
enum Original {
    PassedSuite = 1,
    FailedSuite,
    LargeSuite,
    PassedLoad,
    FailedLoad,
}

pub fn suite(count: u32, check: &str) -> String {
    let list = format!("seq -f tests/checkout/test_cart.py::test_total_%g {count}");
    format!("[tests]\nlist = '{list}'\nrun = ['sh', '-c', '{check}', '{{id}}']\nretries = 1")
}

pub fn load(name: &str, url: &str) -> String {
    let steps = ["home", "search", "item", "cart", "pay"]
        .map(|name| format!("{{ name = '{name}', request = 'GET /{name}' }}"));
    let scenario = format!("name = '{name}'\nstep = [{}]", steps.join(", "));
    format!("target = '{url}'\n[load]\nrate = 50\nduration = '2s'\n[[load.scenario]]\n{scenario}")
}

pub fn run_originals(bench: &Bench, url: &str) -> Result<()> {
    let flaky = "case $0 in *_7) test -e tried || ! touch tried;; esac";
    for (plan, flags, code) in [
        (suite(20, "true"), "", 0),
        (suite(20, "case $0 in *_7) seq 50; false;; esac"), "", 1),
        (suite(1000, flaky), "", 0),
        (load("original", url), "", 0),
        (load("original", url), " --threshold max<1us", 1),
    ] {
        bench.write("project/original.toml", plan)?;
        let line = format!("testrig run project/original.toml {}", lab::flag(bench)?) + flags;
        let status = bench.command(&line).status()?;
        ensure!(status.code() == Some(code), "`{line}`: {status}");
    }
    Ok(())
}

/// A row of the table `copies`.
fn copy(id: u32, now: Time, random: &mut ChaCha8Rng) -> String {
    let is_suite = id % 5 < 3;
    let original = match (is_suite, random.random_bool(0.1)) {
        (true, _) if id > RUNS - RECENT => Original::LargeSuite,
        (true, false) => Original::PassedSuite,
        (true, true) => Original::FailedSuite,
        (false, false) => Original::PassedLoad,
        (false, true) => Original::FailedLoad,
    };
    let mut word = |start: &str, count: u32| match id {
        RETIRED => "retired".to_owned(),
        _ => format!("{start}{}", random.random_range(0..count)),
    };
    let name = word(if is_suite { "suite-" } else { "load-" }, 10);
    let (owner, ticket) = (word("team-", 8), word("", 9000));
    let branch = [word("feature/cart-", 3000), "main".to_owned()];
    let origin = json!({
        "git": {
            "commit": format!("{:0<40}", word("", u32::MAX)),
            "branch": branch[id as usize % 2],
            "dirty": id == RETIRED,
        },
        "build_url": word("https://ci.example.com/team/shop/actions/runs/", u32::MAX),
        "labels": { "ticket": ticket, "stage": "nightly" },
    });
    let at = Time(now.0 - u64::from(RUNS - id) * BETWEEN_RUNS_MS);
    let original = original as u32;
    format!("({id}, {original}, '{name}', '{owner}', '{origin}', '{at}')")
}

/// What a copy has in a column of its original's row.
fn copied(column: &str) -> String {
    let renamed = |json: &str| format!("REPLACE({json}, '\"original\"', '\"' || c.name || '\"')");
    match column {
        "id" | "run_id" => "c.id".to_owned(),
        "name" | "owner" | "origin" => format!("c.{column}"),
        "submitted_at" | "finished_at" => "c.moment".to_owned(),
        "plan" => renamed("o.plan"),
        "result" => renamed(r#"'{"id":"' || c.id || SUBSTR(o.result, 9)"#),
        _ => format!("o.{column}"),
    }
}

/// No hub may be running. The next one indexes the runs, as it does after an upgrade.
pub async fn add_copies(url: &str) -> Result<()> {
    sqlx::any::install_default_drivers();
    let mut db = AnyConnection::connect(url).await?;
    let mut run = async |sql: String| raw_sql(AssertSqlSafe(sql)).fetch_all(&mut db).await;
    let originals = run("SELECT submitted_at FROM runs".into()).await?;
    let count = Original::FailedLoad as u32;
    ensure!(
        originals.len() == count as usize,
        "the database was not empty"
    );
    let now = serde_json::from_value(originals[0].try_get::<&str, _>(0)?.into())?;
    // A version without this table can be measured too.
    let _ = run("DELETE FROM run_index".into()).await;
    run("BEGIN; CREATE TEMPORARY TABLE copies \
         (id BIGINT, original BIGINT, name TEXT, owner TEXT, origin TEXT, moment TEXT)"
        .into())
    .await?;
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let copies = Vec::from_iter((count + 1..=RUNS).map(|id| copy(id, now, &mut random)));
    for rows in copies.chunks(500) {
        run(format!("INSERT INTO copies VALUES {}", rows.join(", "))).await?;
    }
    for (table, key) in TABLES {
        let sample = run(format!("SELECT * FROM {table} LIMIT 1")).await?;
        let sample = sample.first().context("a table is empty")?;
        let columns = sample.columns().iter().map(|column| copied(column.name()));
        run(format!(
            "INSERT INTO {table} SELECT {} FROM copies AS c CROSS JOIN {table} AS o \
             WHERE o.{key} = c.original ORDER BY c.id",
            Vec::from_iter(columns).join(", ")
        ))
        .await?;
    }
    run(format!(
        "UPDATE counters SET value = {RUNS} WHERE name = 'run'; COMMIT"
    ))
    .await?;
    Ok(db.close().await?)
}
