//! A rig that is large enough for its agents to report less often, and for viewers to fetch them by page.

use testrig_bench::Crowd;
use testrig_client::{Access, read_token};

use crate::harness::{Lab, Site, until};

/// So many stand-ins report every two seconds.
const CROWD: u32 = 205;

fn crowd(lab: &Lab, size: u32) -> Crowd {
    let access = Access {
        hub: format!("ws://{}", lab.address()).parse().unwrap(),
        token: read_token(&lab.path("hub/tokens/worker")).unwrap(),
    };
    Crowd::join(&access, size).unwrap()
}

#[test]
fn every_report_of_a_large_rig_counts_once_and_in_its_own_second() {
    let (lab, site) = (Lab::with_hub("--lease 1m"), Site::calm());
    let (mut crowd, _worker) = (crowd(&lab, CROWD), lab.worker("real", ""));
    lab.run(&format!(
        "load {} -u {} -d 4s --out out",
        site.url,
        CROWD + 1
    ))
    .exits(0)
    .says("186 more");
    let (result, real) = (lab.result(), site.visits().len() as u64);
    assert_eq!(result["load"]["requests"], crowd.requests().unwrap() + real);
    let (own, others) = result["agents"].as_array().unwrap().split_last().unwrap();
    assert!(real > 0 && own["requests"] == real, "{own}");
    let requests = others.iter().map(|one| one["requests"].as_u64().unwrap());
    assert_eq!(
        (others.len(), requests.sum()),
        (CROWD as usize, crowd.requests().unwrap())
    );
    for part in others.iter().chain([&result["load"]]) {
        let median = part["latency_ms"]["p50"].as_f64().unwrap();
        assert!((9.0..11.0).contains(&median), "{part}");
    }
    // A stand-in makes 1,000 requests in each second, and the real user at most four.
    for point in &result["load"]["timeline"].as_array().unwrap()[..2] {
        let beyond = point["requests"].as_u64().unwrap() - 1000 * u64::from(CROWD);
        assert!(beyond <= 4, "{point}");
    }
}

#[test]
fn lists_and_the_dashboard_follow_more_agents_than_a_page_has() {
    let lab = Lab::with_hub("--lease 1m");
    let _crowd = crowd(&lab, 510);
    assert_eq!(lab.agents("state"), ["ready"; 510]);
    let mut dashboard = lab.terminal("tui");
    dashboard.await_text("Overview");
    dashboard.press("2");
    dashboard.await_text("510 agents · 510 ready");
    dashboard.press("Go");
    dashboard.await_text("509 ready · 1 offline");
    until(|| lab.agents("state"), |states| states[509] == "offline");
    lab.run("agents remove agent-00003").exits(0);
    dashboard.await_text("509 agents · 508 ready");
}
