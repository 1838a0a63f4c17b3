//! `testrig run PLAN --once`

use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use testrig_load::{Inputs, Scene};
use testrig_os::guard::Program;
use testrig_plan::{Attachment, Draft, Work};
use testrig_protocol::worker::Seat;
use testrig_protocol::{Verdict, units};

use crate::failure::{Failure, Outcome};
use crate::layers::Checked;
use crate::output::{print, tell};

const BOLD: Style = Style::new().bold();
const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default();

pub async fn rehearse(draft: Draft) -> Outcome {
    let Checked {
        mut plan,
        sources,
        secrets,
    } = Checked::new(draft)?;
    let attachments = std::mem::take(&mut plan.attachments)
        .into_iter()
        .map(|one| match one {
            Attachment::Held(bytes) => Arc::unwrap_or_clone(bytes),
            Attachment::Shipped(_) => unreachable!("nothing has been shipped"),
        });
    let Work::Load(load) = &plan.work else {
        return Err(Failure::bad_input(
            "--once is for a load, and this plan is none; leave it out",
        ));
    };
    if plan.deploy.setup.is_some() {
        tell("note: --once does not run the plan's setup or cleanup");
    }
    let mut program = Program::in_folder(&sources.folder);
    plan.deploy
        .env
        .iter()
        .for_each(|(name, value)| program.set(name, secrets.fill(value)));
    let inputs = Inputs {
        secrets,
        attachments: attachments.collect(),
        agent: testrig_os::process::hostname(),
        seat: Seat {
            id: 1,
            agents: 1,
            ..Seat::default()
        },
        program: Some(program),
        sources: Vec::new(),
        replayer: None,
    };
    let mut printed = Ok(());
    let show = |scene: Scene<'_>| {
        if printed.is_ok() && (load.scenarios.len() > 1 || !matches!(scene, Scene::Scenario(_))) {
            printed = print(describe(scene)).and_then(|()| print(""));
        }
    };
    let passed = testrig_load::rehearse(&plan, load, inputs, show)
        .await
        .map_err(Failure::incomplete)?;
    let (verdict, style) = if passed {
        (Verdict::Passed, GOOD)
    } else {
        (Verdict::Failed, BAD)
    };
    printed?;
    print(format!("{style}{verdict}{style:#} (seed {})", load.seed))?;
    Ok(verdict.exit_code().into())
}

fn describe(scene: Scene<'_>) -> String {
    let title = |name: &str| format!("{BOLD}{}{BOLD:#}", units::printable(name));
    let behind = |margin: char, text: &str| {
        let lines = units::printable_lines(text).into_iter();
        String::from_iter(lines.map(|line| format!("\n{margin} {line}").trim_end().to_owned()))
    };
    match scene {
        Scene::Scenario(name) => title(&format!("== {name} ==")),
        Scene::Skipped { step, conditions } => {
            format!(
                "{}\nskipped: {} does not hold",
                title(step),
                units::printable(&conditions.join(" and "))
            )
        }
        Scene::Exchange {
            step,
            request,
            response,
            time,
            notes,
        } => {
            let notes =
                notes
                    .into_iter()
                    .map(|(held, text)| match (held, units::printable(&text)) {
                        (Some(true), text) => format!("\n{GOOD}✓{GOOD:#} {text}"),
                        (Some(false), text) => format!("\n{BAD}✗ {text}{BAD:#}"),
                        (None, text) => format!("\n  {text}"),
                    });
            let time = units::latency(Some(time.as_secs_f64() * 1e3));
            let (request, response) = (behind('>', &request), behind('<', &response));
            format!(
                "{} ({time}){request}{response}{}",
                title(step),
                String::from_iter(notes)
            )
        }
    }
}
