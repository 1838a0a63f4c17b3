//! Finding runs by a filter, in a narrow table that is derived from `runs`.

use serde::Deserialize;
use serde_json::from_str as parse;
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Row, query, query_scalar};
use testrig_plan::Origin;
use testrig_protocol::{RunFilter, RunId};

use crate::rows::{statements, with_rows};
use crate::{Error, text};

const INSERT: &str = "INSERT INTO run_index (run_id, dirty, kind, verdict, name, owner, branch, project, \
                      lower_name, lower_commit, lower_build, lower_labels) VALUES";
/// Only these change once a run is stored.
const UPDATE: &str =
    "ON CONFLICT (run_id) DO UPDATE SET verdict = excluded.verdict, project = excluded.project";

/// The part of a result that is indexed.
#[derive(Deserialize)]
struct SuiteResult {
    suite: Suite,
}

#[derive(Deserialize)]
struct Suite {
    #[serde(default)]
    project: String,
}

/// The databases know the case of different letters, so neither is asked.
fn lower(own: &str) -> String {
    text(own).chars().flat_map(char::to_lowercase).collect()
}

fn label((name, value): (&str, &str)) -> String {
    lower(&format!("\n{name}\t{value}\n"))
}

fn as_folder(project: &str) -> String {
    format!("{}/", text(project).trim_end_matches('/'))
}

/// Indexes a run that is new or has changed.
pub(crate) async fn note(db: &mut AnyConnection, run: RunId) -> Result<(), Error> {
    add(db, crate::id(run) + 1, 1).await.map(drop)
}

/// Indexes the runs that an earlier version has stored.
pub(crate) async fn complete(writer: &AnyPool) -> Result<(), Error> {
    let oldest = query_scalar("SELECT run_id FROM run_index ORDER BY run_id LIMIT 1");
    let mut before = Some(oldest.fetch_optional(writer).await?.unwrap_or(i64::MAX));
    let older = query("SELECT id FROM runs WHERE id < $1 LIMIT 1").bind(before);
    if older.fetch_optional(writer).await?.is_none() {
        return Ok(());
    }
    // In SQLite, a transaction that reads first cannot wait for another process's write.
    let mut db = writer.begin().await?;
    let take_turn = query("UPDATE counters SET value = value WHERE name = 'run'");
    take_turn.execute(&mut *db).await?;
    while let Some(id) = before {
        before = add(&mut db, id, 96).await?;
    }
    Ok(db.commit().await?)
}

/// Indexes the newest runs whose ids are below `before`, and returns the lowest. A damaged part counts as empty.
async fn add(db: &mut AnyConnection, before: i64, most: i64) -> Result<Option<i64>, Error> {
    let sql = "SELECT id, kind, verdict, name, owner, origin, CASE WHEN kind = 'tests' THEN result END AS result \
               FROM runs WHERE id < $1 ORDER BY id DESC LIMIT $2";
    let runs = query(sql).bind(before).bind(most);
    let (runs, mut lowest) = (runs.fetch_all(&mut *db).await?, None);
    for runs in statements(&runs) {
        let mut put = query(with_rows(db, INSERT, (runs.len(), 12), UPDATE));
        for run in runs {
            let column = |name| run.try_get::<Option<String>, _>(name);
            let origin: Origin = parse(run.try_get("origin")?).unwrap_or_default();
            let result = column("result")?.and_then(|json| parse::<SuiteResult>(&json).ok());
            let project = result.map(|result| result.suite.project);
            let project = project.filter(|project| !project.is_empty());
            let git = origin.git.as_ref();
            lowest = Some(run.try_get::<i64, _>("id")?);
            put = put.bind(lowest).bind(git.map(|git| i64::from(git.dirty)));
            for value in [
                column("kind")?,
                column("verdict")?,
                column("name")?,
                column("owner")?,
                origin.branch().map(text),
                project.as_deref().map(as_folder),
                column("name")?.as_deref().map(lower),
                git.map(|git| lower(&git.commit)),
                origin.build_url.as_deref().map(lower),
                Some(origin.labels.iter().map(label).collect()),
            ] {
                put = put.bind(value);
            }
        }
        put.execute(&mut *db).await?;
    }
    Ok(lowest)
}

/// A statement that selects `columns` of the newest `$2` runs below `$1` that the filter admits, and its other values.
pub(crate) fn select(columns: &str, filter: &RunFilter) -> (AssertSqlSafe<String>, Vec<String>) {
    let (mut conditions, mut values) = (String::new(), Vec::new());
    let mut require = |condition: &str, value: Option<String>| {
        if let Some(value) = value {
            values.push(text(&value));
            let condition = condition.replace('?', &format!("${}", values.len() + 2));
            conditions += &format!(" AND {condition}");
        }
    };
    require("kind = ?", filter.kind.map(|kind| kind.to_string()));
    require("name = ?", filter.name.clone());
    require("owner = ?", filter.owner.clone());
    require("branch = ?", filter.branch.clone());
    require(
        "(SUBSTR(?, 1, LENGTH(project)) = project OR SUBSTR(project, 1, LENGTH(?)) = ?)",
        filter.project.as_deref().map(as_folder),
    );
    let parts = [
        ("lower_name", "%", filter.name_part.clone()),
        ("lower_commit", "", filter.commit_start.clone()),
        ("lower_build", "%", filter.build_part.clone()),
    ];
    let labels = filter.labels.iter().flat_map(|labels| labels.iter());
    let labels = labels.map(|one| ("lower_labels", "%", Some(label(one))));
    for (column, start, part) in parts.into_iter().chain(labels) {
        let plain = part.map(|part| lower(&part).replace('!', "!!"));
        let plain = plain.map(|part| part.replace('%', "!%").replace('_', "!_"));
        let pattern = plain.map(|part| format!("{start}{part}%"));
        require(&format!("{column} LIKE ? ESCAPE '!'"), pattern);
    }
    if let Some(dirty) = filter.dirty {
        conditions += &format!(" AND dirty = {}", u8::from(dirty));
    }
    if !filter.verdicts.is_empty() {
        let verdicts = Vec::from_iter(filter.verdicts.iter().map(|one| format!("'{one}'")));
        conditions += &format!(" AND verdict IN ({})", verdicts.join(", "));
    }
    let chosen = match conditions.is_empty() {
        true => "id < $1".to_owned(),
        false => format!(
            "id IN (SELECT run_id FROM run_index WHERE run_id < $1{conditions} ORDER BY run_id DESC LIMIT $2)"
        ),
    };
    let sql = format!("SELECT {columns} FROM runs WHERE {chosen} ORDER BY id DESC LIMIT $2");
    (AssertSqlSafe(sql), values)
}
