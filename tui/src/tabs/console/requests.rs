//! The tasks of the Console: sending a request, and running a script.

use std::path::PathBuf;

use testrig_planfile::{Draft, Flags};
use testrig_replay::{Document, Line, LocalReplay, Request};

use super::state::Shown;
use crate::tasks::{Context, Outcome, sentence};

pub(super) async fn send(draft: Draft, request: Request, context: Context) -> Outcome {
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
    context
        .update(|app| app.console_mut().receive(exchange))
        .await;
    Ok(words)
}

pub(super) async fn run(
    script: PathBuf,
    config: Option<PathBuf>,
    flags: Flags,
    context: Context,
) -> Outcome {
    let mut draft = Draft::from_script(&script);
    let mut document = Document::read(&script).map_err(sentence)?;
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
    let mut local_replay = LocalReplay::new(draft).await.map_err(sentence)?;
    let cases = local_replay.replayer.script.cases.len();
    let mut counts = testrig_protocol::replay::Counts::default();
    let mut on_secondary = false;
    context
        .update(move |app| app.console_mut().shown = Shown::Cases(Vec::new(), cases))
        .await;
    for case in 0..cases {
        let played = local_replay.play(case).await;
        counts.add(played.reason);
        on_secondary |= played.on_secondary;
        let request = local_replay.replayer.script.cases[case].request.line();
        context
            .update(|app| {
                if let Shown::Cases(cases, _) = &mut app.console_mut().shown {
                    cases.push((request, played));
                }
            })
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
