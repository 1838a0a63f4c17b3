//! Statements that take many rows at once.

use std::fmt::Write;

use futures_util::future::join;
use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AssertSqlSafe, query};

use crate::Error;
use crate::schema::is_server;

type Statement = Query<'static, Any, AnyArguments>;

/// Cuts rows into parts for one statement each. Few sizes are used, so that they stay prepared.
pub(crate) fn statements<T>(mut rows: &[T]) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let size = [256, 16, 1].into_iter().find(|&size| size <= rows.len())?;
        rows.split_off(..size)
    })
}

/// `before` and `after` around the placeholders of so many rows. The two databases share no other way to write them.
pub(crate) fn with_rows(
    db: &AnyConnection,
    before: &str,
    size: (usize, usize),
    after: &'static str,
) -> AssertSqlSafe<String> {
    sql_for(is_server(db), before, size, after)
}

/// SQLite would look each numbered placeholder up among all the others, so it gets plain ones.
fn sql_for(
    is_server: bool,
    before: &str,
    (rows, width): (usize, usize),
    after: &'static str,
) -> AssertSqlSafe<String> {
    let mut sql = format!("{before} (");
    for at in 0..rows * width {
        sql += match at % width {
            _ if at == 0 => "",
            0 => "),(",
            _ => ",",
        };
        match is_server {
            true => _ = write!(sql, "${}", at + 1),
            false => sql.push('?'),
        }
    }
    AssertSqlSafe(sql + ") " + after)
}

/// Writes very many rows, each of which `bind` gives `width` values. A statement is made while the one before it runs.
pub(crate) async fn put_rows<T: Sync>(
    db: &mut AnyConnection,
    (before, width, after): (&str, usize, &'static str),
    rows: &[T],
    mut bind: impl FnMut(Statement, &T) -> Result<Statement, Error> + Send,
) -> Result<(), Error> {
    let (is_server, mut parts) = (is_server(db), statements(rows));
    let mut make = || {
        let rows = parts.next()?;
        let empty = query(sql_for(is_server, before, (rows.len(), width), after));
        Some(rows.iter().try_fold(empty, &mut bind))
    };
    let mut next = make();
    while let Some(statement) = next {
        let outcome;
        (outcome, next) = join(statement?.execute(&mut *db), async { make() }).await;
        outcome?;
    }
    Ok(())
}
