//! The table `seconds`: a few figures of all steps together, and the counters of machines, for each second of a load.

use serde_json::{from_str as parse, to_string as json};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row, query};
use testrig_protocol::RunId;
use testrig_protocol::client::PAGE;
use testrig_protocol::measures::Totals;
use testrig_protocol::record::Machines;
use testrig_protocol::view::Point;

use crate::{Error, Store, id};

/// A second keeps its histogram for this many seconds. A later report adds to its counts, and leaves its percentiles.
const HISTOGRAMS_KEPT: u32 = 600;

fn point_of(row: &AnyRow) -> Result<Point, Error> {
    Ok(Point {
        second: row.try_get::<i64, _>("second")? as u32,
        requests: row.try_get::<i64, _>("requests")? as u64,
        failed: row.try_get::<i64, _>("failed")? as u64,
        users: row.try_get("users")?,
        p50: row.try_get("p50_ms")?,
        p95: row.try_get("p95_ms")?,
        p99: row.try_get("p99_ms")?,
        monitors: parse(row.try_get("monitors")?)?,
        agents: parse(row.try_get("agents")?)?,
    })
}

pub(crate) async fn add(
    db: &mut AnyConnection,
    (run, second): (RunId, u32),
    news: &Totals,
    usage: &Machines,
) -> Result<(), Error> {
    let stored = query("SELECT * FROM seconds WHERE run_id = $1 AND second = $2");
    let stored = stored
        .bind(id(run))
        .bind(i64::from(second))
        .fetch_optional(&mut *db)
        .await?;
    let (mut point, mut sum) = match &stored {
        Some(row) => (
            point_of(row)?,
            parse::<Option<Totals>>(row.try_get("tally")?)?,
        ),
        None => (Point::default(), Some(Totals::default())),
    };
    (point.requests, point.failed) = (point.requests + news.requests, point.failed + news.failed);
    point.users += news.user_seconds;
    if let Some(Totals { latency, .. }) = &mut sum {
        latency.merge(&news.latency);
        [point.p50, point.p95, point.p99] =
            [50.0, 95.0, 99.0].map(|percent| latency.percentile(percent));
    }
    for (known, news) in [
        (&mut point.monitors, &usage.monitors),
        (&mut point.agents, &usage.agents),
    ] {
        for new in news {
            known.retain(|old| (&old.agent, &old.process) != (&new.agent, &new.process));
            known.push(new.clone());
        }
    }
    query(include_str!("sql/put_second.sql"))
        .bind(id(run))
        .bind(i64::from(second))
        .bind(point.requests as i64)
        .bind(point.failed as i64)
        .bind(point.users)
        .bind(point.p50)
        .bind(point.p95)
        .bind(point.p99)
        .bind(json(&sum)?)
        .bind(json(&point.monitors)?)
        .bind(json(&point.agents)?)
        .execute(&mut *db)
        .await?;
    if let Some(old) = second
        .checked_sub(HISTOGRAMS_KEPT)
        .filter(|_| stored.is_none())
    {
        let forget = query("UPDATE seconds SET tally = 'null' WHERE run_id = $1 AND second = $2");
        forget
            .bind(id(run))
            .bind(i64::from(old))
            .execute(db)
            .await?;
    }
    Ok(())
}

impl Store {
    /// A page of the seconds that changed after `cursor`, and the cursor to ask with next.
    pub async fn points(&self, run: RunId, mut cursor: u64) -> Result<(Vec<Point>, u64), Error> {
        let sql = "SELECT revision, second, requests, failed, users, p50_ms, p95_ms, p99_ms, monitors, agents \
                   FROM seconds WHERE run_id = $1 AND revision > $2 ORDER BY revision LIMIT $3";
        let page = query(sql)
            .bind(id(run))
            .bind(cursor as i64)
            .bind(i64::from(PAGE));
        let mut points = Vec::new();
        for row in page.fetch_all(&self.readers).await? {
            cursor = row.try_get::<i64, _>("revision")? as u64;
            points.push(point_of(&row)?);
        }
        Ok((points, cursor))
    }
}
