//! Statements that take many rows at once.

use sqlx::{AnyConnection, AssertSqlSafe};

/// Cuts rows into parts for one statement each. Few sizes are used, so that they stay prepared.
///
/// A server is worth few round trips. SQLite looks each placeholder up among all the others of its
/// statement, so long ones cost it more than they save.
pub(crate) fn statements<'a, T>(
    db: &AnyConnection,
    mut rows: &'a [T],
) -> impl Iterator<Item = &'a [T]> + use<'a, T> {
    let sizes = match crate::schema::is_server(db) {
        false => [24, 6, 1],
        true => [256, 16, 1],
    };
    std::iter::from_fn(move || {
        let size = sizes.into_iter().find(|&size| size <= rows.len())?;
        rows.split_off(..size)
    })
}

/// `before` and `after` around the placeholders of so many rows. The two databases share no other way to write them.
pub(crate) fn with_rows(
    before: &str,
    (rows, width): (usize, usize),
    after: &'static str,
) -> AssertSqlSafe<String> {
    let row = |row| {
        format!(
            "({})",
            Vec::from_iter((1..=width).map(|column| format!("${}", row * width + column)))
                .join(", ")
        )
    };
    AssertSqlSafe(format!(
        "{before} {} {after}",
        Vec::from_iter((0..rows).map(row)).join(", ")
    ))
}
