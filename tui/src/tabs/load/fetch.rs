//! Fetching a load's series and events, on a connection of their own, so that the feed never waits for them.

use testrig_client::{Client, Error};
use testrig_metrics::timeline::Interval;
use testrig_protocol::{RunId, Time};

use super::state::LoadTab;
use crate::app::App;
use crate::tasks::{Connection, Context};

#[derive(Default)]
pub(super) struct Fetcher {
    connection: Connection,
    is_busy: bool,
    /// A fetch has failed since the hub's last snapshot.
    pub has_failed: bool,
    has_events: bool,
    /// All series of the run have been asked for since it finished.
    is_final: bool,
    /// The first second whose series have changed since they were fetched.
    outdated_from: Option<u32>,
    /// The whole seconds that the run had at the last fetch.
    fetched_to: u32,
    /// Counts the changes of the baseline's series, also from one baseline to the next.
    pub baseline_revision: u64,
}

impl Fetcher {
    pub fn outdate(&mut self, seconds: impl Iterator<Item = u32>) {
        self.outdated_from = seconds.chain(self.outdated_from).min();
    }
}

/// Fetches a running load's series once for each of its seconds, if they are wanted.
pub(super) fn refresh(app: &mut App, wants_series: bool) {
    let (Some((run, _)), fetcher) = (app.state.load(), &app.load_tab().fetcher) else {
        return;
    };
    let (key, seconds) = ((run.id, run.submitted_at), app.load_seconds());
    let until = if run.verdict.is_some() {
        u32::MAX
    } else {
        seconds
    };
    let is_finished = run.verdict.is_some();
    let is_due = wants_series
        && !fetcher.is_final
        && (run.verdict.is_some() || seconds > fetcher.fetched_to);
    let from = fetcher.outdated_from.filter(|&from| is_due && from < until);
    let needs_events = !fetcher.has_events;
    if fetcher.is_busy || fetcher.has_failed || from.is_none() && !needs_events {
        return;
    }
    let fetcher = &mut app.load_tab_mut().fetcher;
    fetcher.is_busy = true;
    if from.is_some() {
        // The second that is going on is not complete.
        fetcher.outdated_from = Some(until).filter(|&until| until == seconds);
        (fetcher.fetched_to, fetcher.is_final) = (seconds, is_finished && from == Some(0));
    }
    let connection = fetcher.connection.clone();
    let mut intervals = app.load_tab().timeline.intervals.clone();
    let metrics = super::script::of(app)
        .into_iter()
        .flat_map(|one| &one.metrics);
    let times = metrics.filter(|one| one.unit == testrig_plan::Unit::Ms);
    let times = Vec::from_iter(times.map(|one| testrig_metrics::names::of_script(&one.name)));
    app.spawn(async move |context| {
        let fetch = async {
            let mut client = connection.take(&context).await?;
            if needs_events {
                let events = client.run(key.0).await?.events;
                change(&context, key, move |tab| tab.add_events(events.iter())).await;
            }
            let mut from = from.unwrap_or(until);
            while let Some(mut page) = next_page(&mut client, key.0, &mut from, until).await? {
                page.iter_mut()
                    .for_each(|one| one.series.make_trends(&times));
                intervals.add(page);
                let all = intervals.clone();
                change(&context, key, |tab| tab.timeline.intervals = all).await;
            }
            connection.put_back(client);
            Ok::<_, Error>(())
        };
        let has_failed = fetch.await.is_err();
        let finish = move |LoadTab { fetcher, .. }: &mut LoadTab| {
            (fetcher.is_busy, fetcher.has_failed) = (false, has_failed);
            fetcher.has_events |= !has_failed;
            fetcher.is_final &= !has_failed;
            fetcher.outdate(from.into_iter().filter(|_| has_failed));
        };
        change(&context, key, finish).await;
    });
}

/// The next page of a run's intervals before the second `until`. It moves `from` on.
pub(super) async fn next_page(
    client: &mut Client,
    run: RunId,
    from: &mut u32,
    until: u32,
) -> Result<Option<Vec<Interval>>, Error> {
    if *from >= until {
        return Ok(None);
    }
    let mut page = client.intervals(run, *from).await?;
    *from = page.last().map_or(until, |last| last.span.end());
    page.retain(|one| one.span.second < until);
    Ok(Some(page).filter(|page| !page.is_empty()))
}

/// Changes the tab, unless it has gone on to another run.
pub(super) async fn change(
    context: &Context,
    run: (RunId, Time),
    change: impl FnOnce(&mut LoadTab) + Send + 'static,
) {
    let guarded = move |app: &mut App| {
        if app.load_tab().run == Some(run) {
            change(app.load_tab_mut());
        }
    };
    context.update(guarded).await;
}
