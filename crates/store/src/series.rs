//! A load's series: its totals while it runs, and its timeline.
//!
//! A batch only appends the series that have come, so its cost does not grow with the run. Every few
//! seconds the totals are stored, and what was appended moves into the timeline.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use serde_json::{from_str as parse, to_string as json};
use sqlx::{AnyConnection, query, query_as, query_scalar};
use testrig_metrics::Metrics;
use testrig_metrics::timeline::{Interval, Span, regroup};
use testrig_protocol::RunId;
use testrig_protocol::load_record::{LoadTotals, SeriesLog};

use crate::{Error, Store, id};

/// A page of intervals ends with the one that takes it past this.
const PAGE_BYTES: usize = 1 << 20;
const PAGE_ROWS: usize = 50;
/// About the bytes that one series takes in a message.
const SERIES_BYTES: usize = 100;

fn span_of((second, seconds): (i64, i64)) -> Span {
    Span {
        second: second as u32,
        seconds: seconds as u32,
    }
}

pub(crate) async fn append(
    db: &mut AnyConnection,
    run: RunId,
    series: &SeriesLog,
) -> Result<(), Error> {
    let put = query("INSERT INTO new_series (run_id, record) VALUES ($1, $2)");
    put.bind(id(run)).bind(json(series)?).execute(db).await?;
    Ok(())
}

pub(crate) async fn appended(db: &mut AnyConnection, run: RunId) -> Result<SeriesLog, Error> {
    let rows = query_scalar::<_, String>("SELECT record FROM new_series WHERE run_id = $1");
    let (mut rows, mut all) = (rows.bind(id(run)).fetch(db), SeriesLog::new());
    while let Some(row) = rows.try_next().await? {
        for (second, series) in parse::<SeriesLog>(&row)? {
            all.entry(second).or_default().merge(&series);
        }
    }
    Ok(all)
}

pub(crate) async fn totals(db: &mut AnyConnection, run: RunId) -> Result<LoadTotals, Error> {
    let row = query_scalar("SELECT record FROM totals WHERE run_id = $1").bind(id(run));
    let row: Option<String> = row.fetch_optional(db).await?;
    Ok(row.as_deref().map(parse).transpose()?.unwrap_or_default())
}

pub(crate) async fn put_totals(
    db: &mut AnyConnection,
    run: RunId,
    totals: &LoadTotals,
) -> Result<(), Error> {
    let sql = "INSERT INTO totals (run_id, record) VALUES ($1, $2) \
               ON CONFLICT (run_id) DO UPDATE SET record = excluded.record";
    query(sql)
        .bind(id(run))
        .bind(json(totals)?)
        .execute(&mut *db)
        .await?;
    extend_timeline(db, run, totals.series.len()).await
}

/// Completes the timeline of a run that has ended with so many series.
pub(crate) async fn finish(db: &mut AnyConnection, run: RunId, series: usize) -> Result<(), Error> {
    query("DELETE FROM totals WHERE run_id = $1")
        .bind(id(run))
        .execute(&mut *db)
        .await?;
    extend_timeline(db, run, series).await
}

/// Moves what was appended into the timeline of a run with so many `series`, and merges the intervals that have grown old.
async fn extend_timeline(db: &mut AnyConnection, run: RunId, series: usize) -> Result<(), Error> {
    // A row that cannot be read must not keep its run from ending.
    let news = match appended(db, run).await {
        Err(Error::Record(_)) => SeriesLog::new(),
        Ok(news) if news.is_empty() => return Ok(()),
        news => news?,
    };
    query("DELETE FROM new_series WHERE run_id = $1")
        .bind(id(run))
        .execute(&mut *db)
        .await?;
    let stored = query_as("SELECT second, seconds FROM intervals WHERE run_id = $1").bind(id(run));
    let stored = stored.fetch_all(&mut *db).await?.into_iter().map(span_of);
    let spans = Vec::from_iter(stored.chain(news.keys().copied().map(Span::of)));
    let of_agents = |one: &Metrics| one.len() - one.of_all_agents().iter().count();
    let series = series + news.values().map(of_agents).max().unwrap_or(0);
    for (span, parts) in regroup(&spans, series) {
        let mut own = news.range(span.second..span.end()).peekable();
        if parts == [span] && own.peek().is_none() {
            continue;
        }
        let sql = "DELETE FROM intervals WHERE run_id = $1 AND second >= $2 AND second < $3 RETURNING record";
        let old = query_scalar::<_, String>(sql)
            .bind(id(run))
            .bind(i64::from(span.second));
        let mut sum = Metrics::default();
        for record in old.bind(i64::from(span.end())).fetch_all(&mut *db).await? {
            sum.merge(&parse(&record).unwrap_or_default());
        }
        own.for_each(|(_, series)| sum.merge(series));
        sum.coarsen();
        query("INSERT INTO intervals (run_id, second, seconds, record) VALUES ($1, $2, $3, $4)")
            .bind(id(run))
            .bind(i64::from(span.second))
            .bind(i64::from(span.seconds))
            .bind(json(&sum)?)
            .execute(&mut *db)
            .await?;
    }
    Ok(())
}

impl Store {
    /// A page of the intervals of a run's timeline that end after the second `from`. It has the series
    /// that have only been appended so far too.
    pub async fn intervals(&self, run: RunId, from: u32) -> Result<Vec<Interval>, Error> {
        let rows = query_as::<_, (i64, i64, String)>(include_str!("sql/intervals_page.sql"));
        let rows = rows
            .bind(id(run))
            .bind(i64::from(from))
            .bind(PAGE_ROWS as i64);
        let (stored, appended): (Vec<_>, Vec<_>) =
            (rows.fetch_all(&self.readers).await?.into_iter()).partition(|row| row.1 > 0);
        let (mut page, mut size) = (BTreeMap::<Span, Metrics>::new(), 0);
        for (second, seconds, record) in &stored {
            if size <= PAGE_BYTES {
                page.insert(span_of((*second, *seconds)), parse(record)?);
                size += record.len();
            }
        }
        let is_last = page.len() == stored.len() && stored.len() < PAGE_ROWS;
        let start = page
            .keys()
            .next()
            .map_or(from, |first| first.second.min(from));
        let end = page
            .keys()
            .next_back()
            .filter(|_| !is_last)
            .map_or(u32::MAX, |last| last.end());
        for (.., record) in appended {
            for (&second, series) in parse::<SeriesLog>(&record)?.range(start..end) {
                let wide = page
                    .keys()
                    .find(|span| (span.second..span.end()).contains(&second));
                let span = wide.copied().unwrap_or(Span::of(second));
                page.entry(span).or_default().merge(series);
            }
        }
        let page = page.into_iter().scan(0, |size, (span, mut series)| {
            series.coarsen();
            let before = std::mem::replace(size, *size + series.len() * SERIES_BYTES);
            (before <= 2 * PAGE_BYTES).then_some(Interval { span, series })
        });
        Ok(page.collect())
    }
}
