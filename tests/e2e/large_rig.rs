//! A rig that is large enough for its hub to decide in rounds, and to keep coarser figures of each agent.

use testrig_bench::Crowd;
use testrig_client::{Access, read_token};

use crate::harness::Lab;

#[test]
fn every_report_of_150_agents_counts_once() {
    let lab = Lab::with_hub("--lease 1m");
    let access = Access {
        hub: format!("ws://{}", lab.address()).parse().unwrap(),
        token: read_token(&lab.path("hub/tokens/worker")).unwrap(),
    };
    let mut crowd = Crowd::join(&access, 150).unwrap();
    lab.run("load http://127.0.0.1:1/ -u 300 -d 3s --out out")
        .exits(0);
    let result = lab.result();
    assert_eq!(result["load"]["requests"], crowd.requests().unwrap());
    let agents = result["agents"].as_array().unwrap();
    let requests = agents.iter().map(|one| one["requests"].as_u64().unwrap());
    assert_eq!(
        (agents.len(), requests.sum()),
        (150, crowd.requests().unwrap())
    );
    for part in agents.iter().chain([&result["load"]]) {
        let median = part["latency_ms"]["p50"].as_f64().unwrap();
        assert!((9.0..11.0).contains(&median), "{part}");
    }
}
