//! `testrig run PLAN --once`

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use testrig_files::Parcel;
use testrig_journey::{DryRunEvent, Inputs};
use testrig_load::Trace;
use testrig_os::guard::Fault;
use testrig_os::process::Signals;
use testrig_plan::{Attachment, Plan, Work};
use testrig_planfile::Draft;
use testrig_protocol::worker::AgentPosition;
use testrig_protocol::{Verdict, units};
use testrig_submit::Step;
use testrig_worker::DryRun;
use testrig_workloads::{DryRunEvent as ScriptEvent, ScriptLoad};
use tokio::task::LocalSet;

use crate::failure::{Failure, Outcome};
use crate::layers::Checked;
use crate::load_script;
use crate::local::workers_folder;
use crate::output::{print, tell};

/// The first local agent's name, so that what a setup has cached is shared with local runs.
const AGENT: &str = "local-1";
/// The most lines shown of a failure's request, and of its response, unless all is asked for.
const MOST_LINES: usize = 30;
const BOLD: Style = Style::new().bold();
const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default();

pub async fn dry_run(mut draft: Draft, is_verbose: bool) -> Outcome {
    draft.find_proxies_by(testrig_http::proxy_from_environment);
    load_script::read(&mut draft, true)?;
    let Checked {
        mut plan,
        sources,
        mut secrets,
    } = Checked::new(draft)?;
    if !matches!(plan.work, Work::Load(_)) {
        return Err(Failure::bad_input(
            "--once is for a load, and this plan is none; leave it out",
        ));
    }
    secrets.add_salt();
    if let Some(script) = load_script::prepare(&plan, &secrets) {
        return narrate_script(&script.map_err(Failure::bad_input)?, is_verbose).await;
    }
    let mut parcel = Parcel::default();
    let mut tell_of = |step| {
        if let Step::Note(note) = step {
            tell(note);
        }
    };
    let both = (&mut plan, &mut secrets);
    let packed = testrig_submit::pack(both, &sources, true, &mut parcel, &mut tell_of);
    let packed = packed.map_err(Failure::bad_input)?;
    let mask = secrets.mask();
    let in_words = |fault: Fault| {
        let output = mask.applied(&units::without_colour(&fault.output));
        mask.applied(&fault.why) + &behind('|', &output, usize::MAX)
    };
    let unready =
        |fault| Failure::incomplete(format!("the load cannot start: {}", in_words(fault)));
    let position = AgentPosition {
        id: 1,
        agents: 1,
        slots: 1,
        ..AgentPosition::default()
    };
    let place = (&*workers_folder(), AGENT);
    let folder = packed.map(|_| DryRun::deploy((&plan, &secrets), &parcel, place, position));
    let (mut folder, mut signals) = (folder.transpose().map_err(unready)?, Signals::listen()?);
    let attachments = std::mem::take(&mut plan.attachments)
        .into_iter()
        .map(|one| match one {
            Attachment::Held(bytes) => Arc::unwrap_or_clone(bytes),
            Attachment::Shipped(_) => unreachable!("nothing has been shipped"),
        });
    let mut inputs = Inputs {
        secrets,
        attachments: attachments.collect(),
        agent: AGENT.to_owned(),
        position,
        program: None,
        sources: Vec::new(),
    };
    let work = async {
        if let Some(folder) = &mut folder {
            inputs.program = Some(folder.set_up().await.map_err(unready)?);
        }
        narrate(&plan, inputs, is_verbose).await
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        _ = signals.next() => Ok(Verdict::Stopped.exit_code().into()),
    };
    if let Some(folder) = folder {
        tokio::select! {
            cleaned = folder.clean_up() => cleaned.unwrap_or_else(|fault| tell(format!("warning: {}", in_words(fault)))),
            _ = signals.next() => {}
        }
    }
    outcome
}

async fn narrate(plan: &Plan, inputs: Inputs, is_verbose: bool) -> Outcome {
    let load = plan.work.load().expect("it is a load");
    for proxy in BTreeSet::from_iter(load.http.proxies.iter().map(|(_, proxy)| proxy.base())) {
        print(format!("through the proxy {proxy}\n"))?;
    }
    let mut printed = Ok(());
    let show = |event: DryRunEvent<'_>| {
        if printed.is_ok()
            && (load.scenarios.len() + load.setup.len() + load.teardown.len() > 1
                || !matches!(event, DryRunEvent::Scenario(_)))
        {
            printed = print(describe(event, is_verbose)).and_then(|()| print(""));
        }
    };
    let passed = testrig_journey::dry_run(plan, load, inputs, show).await;
    let has_passed = passed.map_err(Failure::incomplete)?;
    printed?;
    conclude(has_passed, &format!(" (seed {})", load.seed))
}

fn conclude(has_passed: bool, more: &str) -> Outcome {
    let (verdict, style) = match has_passed {
        true => (Verdict::Passed, GOOD),
        false => (Verdict::Failed, BAD),
    };
    print(format!("{style}{verdict}{style:#}{more}"))?;
    Ok(verdict.exit_code().into())
}

async fn narrate_script(script: &ScriptLoad, is_verbose: bool) -> Outcome {
    let show = move |event| {
        let text = match event {
            ScriptEvent::Scenario(name) => {
                format!("\n{}", describe(DryRunEvent::Scenario(&name), is_verbose))
            }
            ScriptEvent::Trace(Trace::Exchange {
                step,
                request,
                response,
                time,
                has_failed,
            }) => {
                let (step, notes) = (&*step, Vec::new());
                describe(
                    DryRunEvent::Exchange {
                        step,
                        request,
                        response,
                        time,
                        has_failed,
                        notes,
                    },
                    is_verbose,
                )
            }
            ScriptEvent::Trace(Trace::Check { name, held }) => {
                note((Some(held), name)).trim_start().to_owned()
            }
            ScriptEvent::Trace(Trace::Line(level, text)) => {
                load_script::line_in_words(level, &text)
            }
            ScriptEvent::Error(error) => {
                let source = [error.request, error.response].join("\n");
                note((Some(false), error.summary)).trim_start().to_owned()
                    + &behind('|', source.trim(), MOST_LINES)
            }
        };
        // A closed pipe shows at the last line.
        let _ = print(text);
    };
    // A script's own tasks stay on this thread.
    let (tasks, mut signals) = (LocalSet::new(), Signals::listen()?);
    tokio::select! {
        has_passed = tasks.run_until(script.dry_run(Rc::new(show))) => conclude(has_passed, ""),
        _ = signals.next() => Ok(Verdict::Stopped.exit_code().into()),
    }
}

fn note((held, text): (Option<bool>, String)) -> String {
    match (held, units::printable(&text)) {
        (Some(true), text) => format!("\n{GOOD}✓{GOOD:#} {text}"),
        (Some(false), text) => format!("\n{BAD}✗ {text}{BAD:#}"),
        (None, text) => format!("\n  {text}"),
    }
}

/// The first `most` lines, each on a new line behind a margin.
fn behind(margin: char, text: &str, most: usize) -> String {
    let lines = units::printable_lines(text).into_iter().take(most);
    lines
        .map(|line| format!("\n{margin} {line}").trim_end().to_owned())
        .collect()
}

fn describe(event: DryRunEvent<'_>, is_verbose: bool) -> String {
    let title = |name: &str| format!("{BOLD}{}{BOLD:#}", units::printable(name));
    match event {
        DryRunEvent::Scenario(name) => title(&format!("== {name} ==")),
        DryRunEvent::Skipped { step, conditions } => {
            let conditions = units::printable(&conditions.join(" and "));
            format!("{}\nskipped: {conditions} does not hold", title(step))
        }
        DryRunEvent::Exchange {
            step,
            request,
            response,
            time,
            has_failed,
            notes,
        } => {
            let most = match (is_verbose, has_failed) {
                (true, _) => usize::MAX,
                (_, true) => MOST_LINES,
                _ => 1,
            };
            let longest = request.lines().count().max(response.lines().count());
            let hint = (has_failed && longest > most).then_some("\n  --verbose shows more");
            let time = units::latency(Some(time.as_secs_f64() * 1e3));
            let (request, response) = (behind('>', &request, most), behind('<', &response, most));
            let mut text = format!("{} ({time}){request}{response}", title(step));
            text.extend(hint);
            text.extend(notes.into_iter().map(note));
            text
        }
    }
}
