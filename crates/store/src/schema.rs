//! The tables, and the migrations that make them.

use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyConnection, SqlSafeStr};

use crate::Error;

const MIGRATIONS: [&str; 12] = [
    include_str!("../migrations/1_first.sql"),
    include_str!("../migrations/2_tests.sql"),
    include_str!("../migrations/3_monitors.sql"),
    include_str!("../migrations/4_teams.sql"),
    include_str!("../migrations/5_models.sql"),
    include_str!("../migrations/6_history.sql"),
    include_str!("../migrations/7_baselines.sql"),
    include_str!("../migrations/8_projects.sql"),
    include_str!("../migrations/9_series.sql"),
    include_str!("../migrations/10_pasts.sql"),
    include_str!("../migrations/11_run_index.sql"),
    include_str!("../migrations/12_notable_tests.sql"),
];

/// The version of a database which needs no migration.
pub const VERSION: i64 = MIGRATIONS.len() as i64;

/// The tables, each with the version that has added it.
const TABLES: [(&str, i64); 18] = [
    ("counters", 1),
    ("agents", 1),
    ("plans", 1),
    ("runs", 1),
    ("leases", 1),
    ("seconds", 1),
    ("tests", 2),
    ("durations", 2),
    ("tokens", 4),
    ("actions", 4),
    ("models", 5),
    ("walks", 5),
    ("announcements", 6),
    ("baselines", 7),
    ("totals", 9),
    ("new_series", 9),
    ("intervals", 9),
    ("run_index", 11),
];

pub(crate) fn tables(version: i64) -> impl Iterator<Item = &'static str> {
    let present = TABLES.into_iter().filter(move |table| table.1 <= version);
    present.map(|table| table.0)
}

pub(crate) fn is_server(db: &AnyConnection) -> bool {
    db.backend_name() != "SQLite"
}

pub(crate) async fn migrate(db: &mut AnyConnection, version: i64) -> Result<(), Error> {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, sql)| {
        let sql = sql.into_sql_str();
        Migration::new(version, "".into(), MigrationType::Simple, sql, false)
    });
    let migrator = Migrator::with_migrations(migrations.collect());
    match migrator.run_direct(Some(version), db, false).await {
        Err(MigrateError::VersionMissing(_)) => Err(Error::Newer),
        Err(MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)) => {
            Err(match is_server(db) {
                true => Error::Unfit(error),
                false => error.into(),
            })
        }
        migrated => migrated.map_err(Error::Migration),
    }
}

#[cfg(test)]
mod tests {
    use sqlx::{Connection, query_scalar};

    use super::*;

    #[tokio::test]
    async fn the_list_of_tables_has_all_that_each_version_makes() {
        sqlx::any::install_default_drivers();
        let mut db = AnyConnection::connect("sqlite::memory:").await.unwrap();
        for version in 1..=VERSION {
            migrate(&mut db, version).await.unwrap();
            let sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != '_sqlx_migrations' ORDER BY name";
            let made: Vec<String> = query_scalar(sql).fetch_all(&mut db).await.unwrap();
            let mut listed = Vec::from_iter(tables(version));
            listed.sort();
            assert_eq!(made, listed, "{version}");
        }
    }
}
