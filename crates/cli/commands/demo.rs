//! `testrig demo`

use std::process::ExitCode;

use testrig_client::Client;
use testrig_plan::{Agents, Draft, Flags, Period, Plan, Secrets};
use testrig_protocol::client::Action;
use testrig_tui::Tie;

use crate::failure::Outcome;
use crate::follow::{FollowArgs, Follower};
use crate::launch::local_agents;
use crate::local::{LocalRig, LocalWorker};

/// Each with its weight and its group.
const WORKERS: [(&str, u32, &str); 6] = [
    ("small", 50, "load"),
    ("medium", 100, "load"),
    ("large", 150, "load"),
    ("tests-1", 100, "tests"),
    ("tests-2", 100, "tests"),
    ("shop", 100, "shop"),
];
const WITHOUT_DASHBOARD: Period = Period::seconds(10);

/// Run a whole rig on this machine: a shop, a hub, six workers, a load and a test suite
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  testrig demo
  testrig demo --no-tui --out results")]
pub struct Args {
    #[command(flatten)]
    follow: FollowArgs,
}

pub async fn run(args: Args) -> Outcome {
    let mut follower = args.follow.prepare(Tie::Demo)?;
    let (dashboard, for_suite) = (follower.has_dashboard(), follower.plain_beside("tests")?);
    let shop = format!("http://{}", testrig_demo::open_shop().await?);
    let mut load = plan(testrig_demo::PLAN, "load", &shop, &follower)?;
    load.agents.monitor = Some(["group=shop".parse()?].into_iter().collect());
    let mut suite = plan(testrig_demo::suite::PLAN, "tests", &shop, &follower)?;
    // The suite's program is this one, under whatever name it has.
    let program = std::env::current_exe()?.display().to_string();
    suite.deploy.env.insert("TESTRIG_DEMO".to_owned(), program);
    let workers = WORKERS.map(|(name, weight, group)| LocalWorker {
        name: name.to_owned(),
        flags: vec![
            format!("--weight={weight}"),
            format!("--attr=group={group}"),
        ],
        // With a dashboard there is no hurry, and more to see.
        slots: Some(if dashboard { 1 } else { 4 }),
    });
    let (rig, mut client) = LocalRig::start(&workers).await?;
    let both = async |access: testrig_client::Access| {
        let (suite, mut other) = (
            client.submit(suite, Secrets::default()).await?,
            Client::connect(&access).await?,
        );
        follower.beside = Some(suite);
        let code = follower
            .submit(access.clone(), client, load, Secrets::default())
            .await?;
        if !dashboard && code == ExitCode::SUCCESS {
            return for_suite.attach(access, other, suite).await;
        }
        // It is refused if the suite has ended already.
        let _ = other.act(Action::Stop(suite)).await;
        other.watch().await?;
        while !other.snapshot().await?.runs.is_empty() {}
        Ok(code)
    };
    rig.serve(both).await
}

fn plan(text: &str, group: &str, shop: &str, follower: &Follower) -> Outcome<Plan> {
    let mut draft = Draft::from_text("the demo's plan", text)?;
    draft.apply(Flags {
        target: Some(shop.parse()?),
        duration: (group == "load" && !follower.has_dashboard()).then_some(WITHOUT_DASHBOARD),
        ..Flags::default()
    })?;
    let count = WORKERS.iter().filter(|(.., own)| *own == group).count();
    let agents = Agents {
        select: [format!("group={group}").parse()?].into_iter().collect(),
        ..local_agents(count, follower)
    };
    Ok(Plan {
        agents,
        ..draft.finish()?
    })
}
