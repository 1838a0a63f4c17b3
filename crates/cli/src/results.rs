//! Fetching all that a run has left with its hub.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use tempfile::TempDir;
use testrig_client::{Access, Client, Error, Transfer};
use testrig_files::Cache;
use testrig_files::names::Naming;
use testrig_model::{Document, Graph};
use testrig_plan::Plan;
use testrig_protocol::client::PAGE;
use testrig_protocol::files::BlobKind;
use testrig_protocol::model::ModelView;
use testrig_protocol::suite::SuiteView;
use testrig_protocol::view::RunView;
use testrig_protocol::{RunId, units};
use testrig_report::bundle::Bundle;
use testrig_report::{Coverage, Folder, Results, ResultsBuilder};

use crate::baseline::{compare, unless_pruned};
use crate::output::tell;

/// Fetches a run's results. Unless `whole`, they have only what a summary shows.
pub async fn fetch(
    (access, client): (&Access, &mut Client),
    run: &RunView,
    whole: bool,
) -> Result<Results, Error> {
    let mut run = run.clone();
    if let Some(baseline) = run
        .baseline
        .filter(|_| run.comparison.is_none() && run.verdict.is_some())
        && let Some(before) = unless_pruned(client.run(baseline).await)?
    {
        run.comparison = Some(compare(client, [&before, &run], None).await?);
    }
    if let Some(load) = run.load.as_mut().filter(|_| whole) {
        let (mut points, mut cursor) = (BTreeMap::new(), 0);
        loop {
            let (page, next) = client.points(run.id, cursor).await?;
            let is_last = page.len() < PAGE as usize;
            points.extend(page.into_iter().map(|point| (point.second, point)));
            if is_last {
                break;
            }
            cursor = next;
        }
        load.timeline = points.into_values().collect();
        client.add_timelines(run.id, load).await?;
    }
    if let Some(model) = run.model.as_mut().filter(|_| whole) {
        model.elements = graph_of(client, run.id).await?.describe_all(model);
        model.visits.clear();
        model
            .failure
            .iter_mut()
            .for_each(|failure| failure.trail.clear());
    }
    let replay_results = match whole && run.replay.is_some() {
        true => Transfer::new(access.clone()).replay_results(&run).await?,
        false => Vec::new(),
    };
    let (id, shows_passes) = (run.id, run.suite.as_ref().map(SuiteView::shows_passes));
    let mut results = ResultsBuilder::new(run);
    if let Some(shows_passes) = shows_passes {
        let notable = !whole && !shows_passes;
        (client.pages_of_tests(id, 0, notable, |page| results.add(&page))).await?;
    }
    let mut results = results.finish();
    results.add_replay_results(replay_results);
    Ok(results)
}

async fn graph_of(client: &mut Client, run: RunId) -> Result<Graph, Error> {
    let (names, graph) = client.model_of(run).await?;
    let graph = Document::stored(&names, &graph).and_then(|document| Ok(Graph::new(document)?));
    graph.map_err(|why| Error::Failed(why.sentence()))
}

/// Writes a model's graph, coloured by coverage, and a line for each step of each walk.
pub async fn write_walks(access: &Access, run: &RunView, folder: &Folder) -> Result<(), Error> {
    let Some(model) = &run.model else {
        return Ok(());
    };
    let mut client = Client::connect(access).await?;
    let (graph, blank) = (graph_of(&mut client, run.id).await?, ModelView::default());
    folder.write_graph(&testrig_model::dot(&graph, Some(model)))?;
    let (mut file, mut cursor) = (folder.create_walks()?, 0);
    loop {
        let (segments, next) = client.walks(run.id, cursor).await?;
        if std::mem::replace(&mut cursor, next) == next {
            return Ok(file.flush()?);
        }
        for segment in segments {
            for &id in segment
                .elements
                .iter()
                .filter(|&&id| graph.has(id) && !graph[id].name().is_empty())
            {
                let one = graph.describe(id, &blank);
                let line = serde_json::json!({ "walk": segment.walk, "executor": segment.executor, "shrinking": segment.is_trial, "model": one.model, "id": one.id, "name": one.name, "kind": one.kind });
                writeln!(file, "{line}")?;
            }
        }
    }
}

/// Writes the bundle of a replay, and says what can be done with it. `local` is the flag that finds the run.
pub fn write_bundle(folder: &Path, results: &mut Results, local: &str) -> io::Result<()> {
    let Some(replay) = &mut results.run.replay else {
        return Ok(());
    };
    let (bundle, replay) = (Bundle::claim(folder, replay)?, replay.clone());
    let ends = bundle.write(results, &replay)?;
    tell(format!("wrote {}{}", bundle.name(), ends.join(", ")));
    if replay.counts.mismatched > 0 && replay.script.is_file() {
        let here = std::env::current_dir().unwrap_or_default();
        let script = replay
            .script
            .strip_prefix(here)
            .unwrap_or(&replay.script)
            .to_string_lossy();
        let script = shlex::try_quote(&script).unwrap_or_default();
        tell(format!(
            "if a change is meant: testrig script accept {script} --from {}{local} [--cause TEXT]",
            results.run.id
        ));
        tell(format!(
            "if a value varies by itself: testrig script learn {script} --target KNOWN_GOOD_URL"
        ));
    }
    Ok(())
}

/// Fetches the files that a suite's command has asked for, as they left the agents. The folder has them
/// in the place of each other's, unless there are none.
async fn fetch_reports(access: &Access, run: &RunView) -> Result<Option<TempDir>, Error> {
    let mut all = Vec::from_iter(
        run.uploads
            .iter()
            .filter_map(|(_, left)| Some((left.concluded, left.reports.as_ref()?))),
    );
    if all.is_empty() {
        return Ok(None);
    }
    all.sort_by_key(|(is_whole, _)| *is_whole);
    let (folder, mut transfer) = (
        TempDir::with_prefix("testrig-")?,
        Transfer::new(access.clone()),
    );
    let cache = Cache::new(folder.path().join("pieces"), false);
    for (_, manifest) in all {
        let saved = transfer.save((BlobKind::Inputs, manifest), &cache, folder.path());
        tell_of_names("the reports", saved.await?);
    }
    Ok(Some(folder))
}

fn tell_of_names(place: &str, changes: Vec<String>) {
    if !changes.is_empty() {
        let (here, changes) = (Naming::here(), units::list(changes, 20));
        tell(units::printable(&format!(
            "note: {here} cannot hold some names in {place}, so {changes}"
        )));
    }
}

/// Writes the reports where the command of the plan that was submitted from here has named them.
pub async fn deliver_reports(access: &Access, run: &RunView, plan: &Plan) -> Result<(), Error> {
    let (Some(tests), Some(returned)) = (plan.work.tests(), fetch_reports(access, run).await?)
    else {
        return Ok(());
    };
    let removed = testrig_suite::reports::remove_obsolete(returned.path(), tests)?;
    let written = testrig_suite::reports::deliver(
        returned.path(),
        tests,
        &tests.root.join(&plan.deploy.folder),
    )?;
    let here = std::env::current_dir().unwrap_or_default();
    for (verb, paths) in [("removed", removed), ("wrote", written)] {
        let names = paths.iter().map(|path| {
            path.strip_prefix(&here)
                .unwrap_or(path)
                .display()
                .to_string()
        });
        if !paths.is_empty() {
            tell(format!("{verb} {}", units::list(names, 5)));
        }
    }
    Ok(())
}

/// Writes the artifacts and the coverage.
pub async fn download(access: &Access, run: &RunView, folder: &Folder) -> Result<(), Error> {
    let pieces = tempfile::Builder::new()
        .prefix(".testrig-")
        .tempdir_in(folder.path())?;
    let (cache, mut transfer) = (
        Cache::new(pieces.path().to_owned(), false),
        Transfer::new(access.clone()),
    );
    let mut coverage = None;
    let agents = Vec::from_iter(run.agents.iter().map(|agent| &agent.name));
    for (agent, uploads) in &run.uploads {
        let artifacts = folder.artifacts(agent, &agents);
        if let Some(manifest) = &uploads.reports {
            let place = artifacts.join("reports");
            // A viewer may not have them, and the hub drops them sooner than the run.
            match transfer
                .save((BlobKind::Inputs, manifest), &cache, &place)
                .await
            {
                Err(Error::Refused(_)) => {}
                saved => tell_of_names(&place.display().to_string(), saved?),
            }
        }
        if let Some(manifest) = &uploads.artifacts {
            let saved = transfer.save((BlobKind::Results, manifest), &cache, &artifacts);
            tell_of_names(&artifacts.display().to_string(), saved.await?);
        }
        if let (Some(lcov), Some(suite)) = (&uploads.coverage, &run.suite) {
            let lcov = transfer.read(BlobKind::Results, lcov, &cache).await?;
            let merged = coverage
                .get_or_insert_with(|| Coverage::new(testrig_suite::counts_hits(&suite.adapter)));
            merged.add(&String::from_utf8_lossy(&lcov));
        }
    }
    if let Some(coverage) = coverage {
        let path = folder.write_coverage(&coverage)?;
        tell(format!(
            "coverage: {}, in {}",
            coverage.in_words(),
            path.display()
        ));
    }
    Ok(())
}
