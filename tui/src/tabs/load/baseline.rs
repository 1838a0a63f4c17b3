//! The earlier run whose curves and figures stand beside those of the load on show.

use testrig_client::{Client, Error};
use testrig_protocol::client::PAGE;
use testrig_protocol::view::{Kind, RunSummary};
use testrig_protocol::{RunFilter, RunId, Time, units};

use super::fetch::{change, next_page};
use super::subject::{AllFigures, figures_of};
use super::timeline::Timeline;
use crate::Exit;
use crate::app::App;
use crate::menu::Item;

/// The menu has this many runs of the same name, and as many others.
const OFFERED: u32 = 200;

pub(super) struct Baseline {
    pub id: RunId,
    pub submitted_at: Time,
    pub seconds: u32,
    pub whole: AllFigures,
    pub timeline: Timeline,
}

/// How long ago a run was, by its largest unit.
pub(super) fn age(app: &App, then: Time) -> String {
    let now = app.state.snapshot.as_ref().map_or(then, |rig| rig.now);
    let age = units::seconds(now.since(then).as_secs() as f64);
    format!("{} ago", age.split(' ').next().unwrap_or_default())
}

/// Lets the person choose among the finished loads, those with the same name first.
pub(super) fn offer(app: &mut App) -> Option<Exit> {
    let (run, _) = app.state.load()?;
    let (id, name) = (run.id, run.name.clone());
    app.spawn(async move |context| {
        let list = async {
            let mut client = Client::connect(&context.access).await?;
            let is_fit =
                |run: &RunSummary| run.kind == Kind::Load && run.verdict.is_some() && run.id != id;
            let namesakes = RunFilter::of_plan(&name, Kind::Load);
            let mut runs = client.runs_where(OFFERED, None, &namesakes).await?;
            runs.retain(is_fit);
            let others = client.runs(OFFERED).await?.into_iter();
            runs.extend(others.filter(|run| is_fit(run) && run.name != name));
            Ok::<_, Error>(runs)
        };
        let list = list.await;
        context
            .update(|app| match list {
                Ok(runs) => open_menu(app, &runs),
                Err(why) => app.notice = Some(Err(why.to_string())),
            })
            .await;
    });
    None
}

fn open_menu(app: &mut App, runs: &[RunSummary]) {
    let item = |run: &RunSummary| {
        let (id, day) = (run.id, run.submitted_at.to_the_second());
        let label = format!(
            "run {id}, {} ({day:.10}): {}",
            age(app, run.submitted_at),
            run.name
        );
        let verdict = String::from_iter(run.verdict.map(|verdict| verdict.to_string()));
        Item::new(label, verdict, move |app| choose(app, id))
    };
    let mut items = Vec::from_iter(runs.iter().map(item));
    items.extend(app.load_tab().baseline.as_ref().map(|_| {
        Item::new("no baseline", "", |app| {
            app.load_tab_mut().baseline = None;
            None
        })
    }));
    match items.is_empty() {
        true => app.notice = Some(Err("no other load has finished here".to_owned())),
        false if app.acting().is_some() => _ = app.open_menu("compare with", items),
        false => {}
    }
}

pub(super) fn choose(app: &mut App, id: RunId) -> Option<Exit> {
    let tab = app.load_tab_mut();
    tab.wanted_baseline = Some(id);
    let shown = tab.run?;
    app.spawn(async move |context| {
        let fetch = async {
            let mut client = Client::connect(&context.access).await?;
            let run = client.run(id).await?;
            let load = run.load.clone().unwrap_or_default();
            let (mut timeline, mut cursor) = (Timeline::default(), Some(0));
            while let Some(after) = cursor {
                let (points, next) = client.points(id, after).await?;
                timeline.points.add(&points);
                cursor = (points.len() == PAGE as usize).then_some(next);
            }
            let mut from = 0;
            while let Some(page) = next_page(&mut client, id, &mut from, u32::MAX).await? {
                timeline.intervals.add(page);
            }
            Ok::<_, Error>(Baseline {
                id,
                submitted_at: run.submitted_at,
                seconds: load.whole_seconds,
                whole: figures_of(&run, &load),
                timeline,
            })
        };
        match fetch.await {
            Ok(baseline) => {
                change(&context, shown, move |tab| {
                    if tab.wanted_baseline == Some(id) {
                        tab.baseline = Some(baseline);
                        tab.fetcher.baseline_revision += 1;
                    }
                })
                .await;
            }
            Err(why) => {
                context
                    .show(format!("read run {id}"), Err(why.to_string()))
                    .await
            }
        }
    });
    None
}
