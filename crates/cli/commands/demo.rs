//! `testrig demo`

use std::net::SocketAddr;
use std::process::ExitCode;

use testrig_client::Client;
use testrig_demo::Shop;
use testrig_plan::{Agents, Draft, Flags, Period, Plan, Secrets, Sources};
use testrig_protocol::client::Action;
use testrig_replay::Document;
use testrig_tui::Tie;

use crate::failure::Outcome;
use crate::follow::{FollowArgs, Follower};
use crate::launch::local_agents;
use crate::local::{LocalRig, LocalWorker};
use crate::output::print;
use crate::shipping;

/// Each with its weight and its group.
const WORKERS: [(&str, u32, &str); 7] = [
    ("small", 50, "load"),
    ("medium", 100, "load"),
    ("large", 150, "load"),
    ("tests-1", 100, "tests"),
    ("tests-2", 100, "tests"),
    ("replay", 100, "replay"),
    ("shop", 100, "shop"),
];
const EXPECTED: &str = "The replay's mismatches are expected: the shop's second version has regressions for it to find.";
const WITHOUT_DASHBOARD: Period = Period::seconds(10);

/// Run a whole rig on this machine: a shop, a hub, seven workers, a load, a test suite and a replay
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
    let dashboard = follower.has_dashboard();
    let (for_suite, for_replay) = (
        follower.plain_beside("tests")?,
        follower.plain_beside("replay")?,
    );
    let (shop, next) = (Shop::First.open().await?, Shop::Second.open().await?);
    let from_text = |text| Draft::from_text("the demo's plan", text);
    let mut load = plan(from_text(testrig_demo::PLAN)?, "load", shop, &follower)?;
    load.agents.monitor = Some(["group=shop".parse()?].into_iter().collect());
    let mut suite = plan(
        from_text(testrig_demo::suite::PLAN)?,
        "tests",
        shop,
        &follower,
    )?;
    // A real file, so that a mismatch can be accepted into it.
    let folder = tempfile::tempdir()?;
    let script = folder.path().join("shop.xml");
    std::fs::write(&script, testrig_demo::SCRIPT)?;
    let mut draft = Draft::from_script(&script);
    Document::read(&script)?.give_to(&mut draft, None)?;
    draft.set("name=the shop's second version")?;
    draft.set(if dashboard {
        "replay.numiterations=40"
    } else {
        "replay.numiterations=1"
    })?;
    let mut replay = plan(draft, "replay", next, &follower)?;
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
    let all = async |access: testrig_client::Access| {
        shipping::ship(
            &mut replay,
            &Sources::default(),
            (&access, &mut client, true),
        )
        .await?;
        let suite = client.submit(suite, Secrets::default()).await?;
        let replay = client.submit(replay, Secrets::default()).await?;
        let mut other = Client::connect(&access).await?;
        follower.beside = vec![suite, replay];
        let mut code = follower
            .submit(access.clone(), client, load, Secrets::default())
            .await?;
        if !dashboard && code == ExitCode::SUCCESS {
            code = for_suite
                .attach(access.clone(), Client::connect(&access).await?, suite)
                .await?;
        }
        if !dashboard && code == ExitCode::SUCCESS {
            code = for_replay
                .attach(access.clone(), Client::connect(&access).await?, replay)
                .await?;
            let found = other.run(replay).await?.replay.unwrap_or_default();
            if found.counts.cases == found.asked && found.counts.errors == 0 {
                return print(format!("\n{EXPECTED}")).map(|()| ExitCode::SUCCESS);
            }
        }
        for run in [suite, replay] {
            // It is refused if the run has ended already.
            let _ = other.act(Action::Stop(run)).await;
        }
        other.watch().await?;
        while !other.snapshot().await?.runs.is_empty() {}
        Ok(code)
    };
    rig.serve(all).await
}

fn plan(mut draft: Draft, group: &str, shop: SocketAddr, follower: &Follower) -> Outcome<Plan> {
    draft.apply(Flags {
        target: Some(format!("http://{shop}").parse()?),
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
