//! The summary of the selected run and the trend of its plan, as `runs show` and `runs trend` print them.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_client::{Client, Error};
use testrig_protocol::RunId;
use testrig_protocol::suite::Outcome;
use testrig_protocol::view::{RunSummary, RunView};
use testrig_report::Results;

use super::RunsTab;
use crate::app::App;
use crate::tasks::Connection;
use crate::views::pager;
use crate::{theme, widgets};

const RUNS_IN_TREND: usize = 10;
/// The summary of a suite names its failures only if that takes no more records than these.
const MOST_TESTS: u32 = 1000;

/// What a preview is of. A run that is going differs with each snapshot.
#[derive(Clone, PartialEq)]
struct Query {
    run: RunSummary,
    /// The latest finished runs of its plan, the oldest first.
    trend: Vec<RunId>,
}

#[derive(Default)]
pub(super) struct Preview {
    query: Option<Query>,
    is_busy: bool,
    connection: Connection,
    pub summary: Vec<Line<'static>>,
    pub trend: Vec<Line<'static>>,
}

/// Fetches what the preview lacks of the selected run.
pub(super) fn refresh(app: &mut App) -> Option<()> {
    let preview = &app.tab_state::<RunsTab>().preview;
    let run = app.selected_run()?.clone();
    let finished = app.namesakes(&run).filter(|one| one.verdict.is_some());
    let mut trend = Vec::from_iter(finished.take(RUNS_IN_TREND).map(|one| one.id));
    trend.reverse();
    let query = Query { run, trend };
    if app.state.lost.is_some() {
        // Whatever failed meanwhile is asked for again once the hub is back.
        app.tab_state_mut::<RunsTab>().preview.query = None;
        return None;
    } else if preview.is_busy || preview.query.as_ref() == Some(&query) {
        return None;
    }
    let mut going = app.state.snapshot.iter().flat_map(|rig| &rig.runs);
    let view = going.find(|one| one.id == query.run.id).cloned();
    let preview = &mut app.tab_state_mut::<RunsTab>().preview;
    let old = preview.query.replace(query.clone());
    let needs_trend = old.is_none_or(|old| old.trend != query.trend);
    let connection = preview.connection.clone();
    preview.is_busy = true;
    app.spawn(async move |context| {
        let fetch = async {
            let mut client = connection.take(&context).await?;
            let summary = summary_of(&mut client, query.run.id, view).await?;
            let trend = match needs_trend {
                true => Some(trend_of(&mut client, &query.trend).await?),
                false => None,
            };
            connection.put_back(client);
            Ok::<_, Error>((summary, trend))
        };
        let fetched = fetch.await;
        let show = move |app: &mut App| {
            let preview = &mut app.tab_state_mut::<RunsTab>().preview;
            preview.is_busy = false;
            let (summary, trend) =
                fetched.unwrap_or_else(|why| (why.to_string(), Some(String::new())));
            preview.summary = styled(&summary);
            if let Some(trend) = trend {
                preview.trend = styled(&trend);
            }
        };
        context.update(show).await;
    });
    Some(())
}

async fn summary_of(
    client: &mut Client,
    id: RunId,
    view: Option<RunView>,
) -> Result<String, Error> {
    let run = match view {
        Some(view) => view,
        None => client.run(id).await?,
    };
    let mut tests = Vec::new();
    if let Some(suite) = run.suite.as_ref().filter(|_| run.verdict.is_some()) {
        let is_wanted = |outcome: Outcome| suite.is_matrix() || outcome.is_notable();
        let wanted = suite.counts.present().filter(|one| is_wanted(one.0));
        if wanted.map(|(_, count)| count).sum::<u32>() <= MOST_TESTS {
            tests = client.tests(id, &mut 0, !suite.is_matrix()).await?;
        }
    }
    Ok(testrig_report::summary(&Results::new(run, &tests)))
}

async fn trend_of(client: &mut Client, ids: &[RunId]) -> Result<String, Error> {
    let mut runs = Vec::new();
    for &id in ids {
        runs.push(client.run(id).await?);
    }
    // A search for capacity has other figures than a load of the same name.
    let is_search = |run: &RunView| run.load.as_ref().is_some_and(|one| one.capacity.is_some());
    let latest = runs.last().map(is_search);
    runs.retain(|run| Some(is_search(run)) == latest);
    Ok(String::from_iter(
        latest.map(|_| testrig_report::trend(&runs)),
    ))
}

/// The lines of a report, with the theme's styles in place of its escape codes.
fn styled(text: &str) -> Vec<Line<'static>> {
    let line = |line: &str| {
        let (mut parts, mut style) = (line.split("\x1b["), Style::new());
        let plain = parts.next().map(|start| Span::raw(start.to_owned()));
        let rest = parts.filter_map(|part| {
            let (code, words) = part.split_once('m')?;
            style = match code {
                "1" => style.bold(),
                "31" => style.patch(theme::BAD),
                "32" => style.patch(theme::GOOD),
                "35" => style.patch(theme::NOTABLE),
                _ => Style::new(),
            };
            Some(Span::styled(words.to_owned(), style))
        });
        Line::from_iter(plain.into_iter().chain(rest))
    };
    text.lines().map(line).collect()
}

/// Draws as many of the last lines as fit. A summary ends with its figures, and a trend with the latest run.
pub(super) fn draw(title: &str, lines: &[Line<'_>], advice: &str, area: Rect, buffer: &mut Buffer) {
    let mut block = theme::panel(title).padding(Padding::horizontal(1));
    if lines.is_empty() {
        return widgets::empty(block, advice, area, buffer);
    }
    let first = lines.len().saturating_sub(block.inner(area).height.into());
    if first > 0 {
        block = block.title(Line::raw(format!(" {first} more above ")).right_aligned());
    }
    let shown = lines[first..].iter();
    let shown = shown.map(|line| widgets::shortened(line, pager::width(area)));
    Paragraph::new(Vec::from_iter(shown))
        .block(block)
        .render(area, buffer);
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use testrig_client::Update;

    use super::*;
    use crate::tests::{app, draws_at_any_size, press, rig, text_at};

    #[test]
    fn a_short_list_leaves_its_room_to_the_summary_and_the_trend_which_are_fetched_once() {
        let (mut app, mut run) = (app(), rig().runs.remove(0));
        run.verdict = Some(testrig_protocol::Verdict::Failed);
        let listed = json!({ "id": run.id, "name": run.name, "kind": "load", "state": "finished", "verdict": "failed",
            "submitted_at": run.submitted_at, "owner": "ann", "agents": [], "seconds": 24 });
        let history = || {
            Update::History(
                vec![serde_json::from_value(listed.clone()).unwrap()],
                Vec::new(),
            )
        };
        press(&mut app, "7");
        let before = app.tasks.len();
        app.update(history());
        let preview = &mut app.tab_state_mut::<RunsTab>().preview;
        preview.trend = styled(&testrig_report::trend(std::slice::from_ref(&run)));
        preview.summary = styled(&testrig_report::summary(&Results::new(run, &[])));
        preview.is_busy = false;
        app.update(history());
        assert_eq!(app.tasks.len(), before + 1);

        let screen = text_at(&app, 200, 50);
        for words in [
            "╭ summary",
            "│ cart ",
            "│ failed ",
            "╭ trend",
            "╭ latency",
            "############",
        ] {
            assert!(screen.contains(words), "`{words}` is not in:\n{screen}");
        }
        assert!(!screen.contains(char::REPLACEMENT_CHARACTER), "{screen}");
        draws_at_any_size(&app);
    }
}
