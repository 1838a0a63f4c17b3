//! Chores with requests and scripts.

use std::path::PathBuf;

use testrig_client::{Access, Transfer};
use testrig_planfile::{Draft, Flags, PlanError};
use testrig_protocol::units::counted;
use testrig_protocol::view::RunView;
use testrig_replay::{Document, Line, Request, Solo, accept, answers_in, save};
use tokio::sync::mpsc::Sender;

use super::News;
use crate::console::Outcome;

fn sentence(error: impl Into<PlanError>) -> String {
    error.into().sentence()
}

pub(super) async fn send(draft: Draft, request: Request, news: &Sender<News>) -> Outcome {
    let line = Line::open(draft).await.map_err(sentence)?;
    let exchange = line
        .send(request)
        .await
        .map_err(|cause| format!("{}; {}", cause.name(), cause.advice()))?;
    let words = match exchange.origin == line.primary().base() {
        true => format!("{} answered", exchange.origin),
        false => format!(
            "the primary cannot be reached, so the secondary {} answered",
            exchange.origin
        ),
    };
    let _ = news.send(News::Answered(exchange.into())).await;
    Ok(words)
}

pub(super) async fn run(
    script: PathBuf,
    config: Option<PathBuf>,
    flags: Flags,
    news: &Sender<News>,
) -> Outcome {
    let (mut draft, mut document) = (
        Draft::from_script(&script),
        Document::read(&script).map_err(sentence)?,
    );
    // The servers on the screen are the ones that are meant.
    document
        .script
        .control
        .keys
        .configfile
        .take_if(|_| flags.target.is_some());
    document
        .give_to(&mut draft, config.as_deref())
        .and_then(|()| draft.apply(flags))
        .map_err(sentence)?;
    let mut solo = Solo::new(draft).await.map_err(sentence)?;
    let (cases, mut counts, mut on_secondary) = (
        solo.replayer.script.cases.len(),
        testrig_protocol::replay::Counts::default(),
        false,
    );
    let _ = news.send(News::Began(cases)).await;
    for case in 0..cases {
        let played = solo.play(case).await;
        counts.add(played.reason);
        on_secondary |= played.on_secondary;
        let _ = news
            .send(News::Played(
                solo.replayer.script.cases[case].request.line(),
                played,
            ))
            .await;
    }
    let words = format!(
        "{}: {}{}",
        script.display(),
        counts.in_words(),
        if on_secondary {
            "; the secondary took over"
        } else {
            ""
        }
    );
    if counts.matched == counts.cases {
        Ok(words)
    } else {
        Err(words)
    }
}

pub(super) async fn take(access: Access, run: &RunView, cause: Option<String>) -> Outcome {
    let path = run
        .replay
        .as_ref()
        .map(|replay| replay.script.clone())
        .unwrap_or_default();
    let document = Document::read(&path).map_err(sentence)?;
    let papers = Transfer::new(access)
        .papers(run)
        .await
        .map_err(|error| error.to_string())?;
    let taken = accept(
        &document,
        &answers_in(papers).map_err(sentence)?,
        cause.as_deref(),
    )
    .map_err(sentence)?;
    if taken.cases > 0 {
        save(&path, &taken.bytes).map_err(sentence)?;
    }
    let cases = counted(taken.cases as u64, "case");
    match taken.warning() {
        Some(warning) => Err(format!("changed {cases}, but {warning}")),
        None => Ok(format!("changed {cases} in {}", path.display())),
    }
}
