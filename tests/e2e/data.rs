//! Rows of data, across a rig.

use std::collections::{BTreeMap, BTreeSet};

use crate::harness::{Lab, Signal, Site, assert_has};

fn plan(lab: &Lab, site: &Site, rows: u32, data: &str, load: &str) {
    lab.write(
        "codes.csv",
        (0..rows).fold("code\n".to_owned(), |all, n| all + &format!("c{n}\n")),
    );
    lab.plan(
        &site.url,
        &format!(
            "[load]\n{load}\n[[load.scenario]]\ndata = {{ file = 'codes.csv', {data} }}\n\
         step = [{{ request = 'GET /{{{{ code }}}}', headers = {{ User = '{{{{ user.id }}}}' }} }}]"
        ),
    );
}

const EACH_ONCE: &str = "order = 'unique', per = 'iteration'";

#[track_caller]
fn assert_no_row_twice(site: &Site) -> usize {
    let lines = site.lines();
    assert_eq!(lines.iter().collect::<BTreeSet<_>>().len(), lines.len());
    lines.len()
}

/// Agents come, go, die and return, and so does the hub.
fn churn(lab: &mut Lab, site: &Site) {
    let _a = lab.worker("a", "");
    let run = lab.detach_plan();
    lab.await_users([6]);
    let b = lab.worker("b", "");
    lab.await_users([3, 3]);
    site.await_more(50);
    lab.run("agents offline a").exits(0);
    lab.await_users([0, 6]);
    lab.restart_hub();
    lab.run("agents online a").exits(0);
    lab.await_users([3, 3]);
    site.await_more(50);
    b.signal(Signal::KILL);
    lab.await_users([6, 0]);
    site.await_more(50);
    lab.stop(&run);
}

#[test]
fn no_unique_row_serves_two_iterations_while_agents_come_and_go() {
    let (mut lab, site) = (Lab::with_hub("--lease 3s"), Site::plain());
    plan(
        &lab,
        &site,
        50_000,
        EACH_ONCE,
        "users = 6\nthink = '20ms'\nduration = '10m'",
    );
    churn(&mut lab, &site);
    assert_no_row_twice(&site);
}

#[test]
fn no_unique_row_is_held_by_two_users_while_agents_come_and_go() {
    let (mut lab, site) = (Lab::with_hub("--lease 3s"), Site::plain());
    plan(
        &lab,
        &site,
        100,
        "order = 'unique'",
        "users = 6\nthink = '20ms'\nduration = '10m'",
    );
    churn(&mut lab, &site);
    let pairs: BTreeSet<_> = site.each(|visit| (visit.line.clone(), visit.header("user")));
    let by_row: BTreeMap<_, _> = pairs.iter().cloned().collect();
    assert_eq!(by_row.values().collect::<BTreeSet<_>>().len(), pairs.len());
    assert!(pairs.len() > 6);
}

#[test]
fn exactly_enough_rows_are_enough() {
    for load in [
        "users = 7\niterations = 301",
        "rate = 200\niterations = 301",
    ] {
        let (lab, site) = (Lab::without_hub(), Site::plain());
        plan(&lab, &site, 301, EACH_ONCE, load);
        lab.run_plan("--workers 3", 0);
        assert_eq!(assert_no_row_twice(&site), 301);
    }
    let (lab, site) = (Lab::without_hub(), Site::plain());
    plan(
        &lab,
        &site,
        7,
        "order = 'unique'",
        "users = 7\nduration = '2s'\nthink = '100ms'",
    );
    lab.run_plan("--workers 3", 0);
    assert_eq!(site.lines().iter().collect::<BTreeSet<_>>().len(), 7);
}

#[test]
fn too_few_rows_are_an_error_before_the_start_and_incomplete_after_it() {
    let (lab, site) = (Lab::without_hub(), Site::plain());
    for (data, load) in [
        ("order = 'unique'", "users = 41"),
        (EACH_ONCE, "iterations = 41"),
        (EACH_ONCE, "rate = 10\nduration = '5s'"),
    ] {
        plan(&lab, &site, 40, data, load);
        lab.run("run plan.toml")
            .exits(2)
            .says("codes.csv has too few rows");
    }
    assert!(site.visits().is_empty());
    plan(&lab, &site, 40, EACH_ONCE, "users = 4\nduration = '10m'");
    lab.run_plan("--workers 2", 3);
    assert_has(
        &lab.result()["reasons"],
        "the 40 unique rows of codes.csv ran out",
    );
    assert_eq!(assert_no_row_twice(&site), 40);
}

#[test]
fn rows_that_are_not_unique_go_round_or_are_drawn() {
    let lab = Lab::without_hub();
    let lines = |order: &str| {
        let site = Site::plain();
        plan(
            &lab,
            &site,
            3,
            &format!("order = '{order}', per = 'iteration'"),
            "users = 1\niterations = 60\nseed = 1",
        );
        lab.run_plan("", 0);
        site.lines().concat().replace("GET /c", "")
    };
    let (cycle, random) = (lines("cycle"), lines("random"));
    assert_eq!(cycle, "012".repeat(20));
    assert!(random != cycle && random.chars().collect::<BTreeSet<_>>().len() == 3);
}
