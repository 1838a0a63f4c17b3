//! Named tokens, and what each role may do.

use crate::harness::{Lab, Server, assert_has, until};

const LONG: &str = "--users 1 --think 50ms --duration 10m";

#[test]
fn every_role_may_do_its_own_actions_and_no_other() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let _workers = [
        lab.worker("a", "--attr group=a"),
        lab.worker("b", "--attr group=b"),
    ];
    let roles = [
        ("w", "worker"),
        ("v", "viewer"),
        ("r", "runner"),
        ("s", "admin --select group=a"),
        ("a", "admin"),
    ];
    let flags =
        roles.map(|(name, role)| lab.token(&format!("{name}.token"), &format!("--role {role}")));
    lab.run(&format!("load {} -n 1", server.url)).exits(0);
    let [_, _, third] =
        [(); 3].map(|()| lab.detach(&format!("{} {LONG} --select group=b", server.url)));
    let [submit, elsewhere] =
        ["a", "b"].map(|group| format!("load {} -n 1 --detach --select group={group}", server.url));
    lab.token("spare", "--role viewer");
    // Those who are refused come first, so that the action is still there to be done.
    for (action, allowed) in [
        ("agents list", "vrsa"),
        ("runs list", "vrsa"),
        ("runs show 1", "vrsa"),
        ("actions", "vrsa"),
        (&submit, "rsa"),
        (&elsewhere, "ra"),
        ("runs repeat 1", "rsa"),
        (&format!("runs promote {third}"), "a"),
        ("runs scale 2 --users 2", "a"),
        ("runs stop 3", "a"),
        ("agents offline a", "sa"),
        ("agents online a", "sa"),
        ("agents online b", "a"),
        ("agents set a --weight 5", "sa"),
        ("agents set b --attr group=b", "a"),
        ("agents set a --attr group=a", "sa"),
        ("agents log a", "sa"),
        ("agents log b", "a"),
        ("agents refresh", "sa"),
        ("agents clean", "sa"),
        ("agents clean b", "a"),
        ("agents restart b", "a"),
        ("agents remove b", "a"),
        ("agents admit b", "a"),
        ("agents set a --attr group=b", "a"),
        ("tokens list", "a"),
        ("tokens create new --role admin", "a"),
        ("tokens revoke spare", "a"),
        ("restart", "a"),
    ] {
        for ((name, _), flag) in roles.iter().zip(&flags) {
            let output = lab.run(&format!("{action} {flag}"));
            match (allowed.contains(name), *name) {
                (true, _) => _ = output.exits(0),
                (_, "w") => output.fails_in_a_sentence(2, "a worker token cannot be used"),
                (_, "v") => output.fails_in_a_sentence(2, "can only watch"),
                _ => output.fails_in_a_sentence(2, "may not"),
            }
        }
    }
    for flag in &flags[1..3] {
        lab.run(&format!("worker --name c {flag}"))
            .fails_in_a_sentence(2, "use the hub's worker token");
    }
}

#[test]
fn a_teams_token_owns_its_runs_and_uses_only_its_agents() {
    let (lab, server) = (Lab::with_hub(""), Server::start());
    let (ann, machines) = (
        lab.token("ann", "--role runner --select group=a"),
        lab.token("rack", "--role worker --select group=a"),
    );
    let _workers = [
        lab.worker("a", &format!("--attr group=other {machines}")),
        lab.worker("b", ""),
    ];
    let run = lab.detach(&format!(
        "{} --users 4 --think 50ms -d 10m {ann}",
        server.url
    ));
    lab.await_users([4, 0]);
    assert_eq!(lab.listed(&run, "owner"), "ann");
    lab.run(&format!("runs stop {run} {ann}")).exits(0);
    let latest = lab.run("actions --json").json()[0].take();
    assert_eq!([&latest["who"], &latest["what"]], ["ann", "stopped run 1"]);
    assert_has(&latest["at"], "Z");
}

#[test]
fn a_token_is_stored_as_a_hash_outlasts_the_hub_and_is_cut_off_when_revoked() {
    let mut lab = Lab::with_hub("--lease 10m");
    let (eve, rack) = (
        lab.token("eve", "--role viewer"),
        lab.token("rack", "--role worker"),
    );
    lab.run("tokens create eve --role admin")
        .fails_in_a_sentence(2, "already");
    lab.run("tokens revoke admin")
        .fails_in_a_sentence(2, "built in");
    lab.restart_hub();
    let secret = lab.read("eve").split('_').nth(1).unwrap().to_owned();
    for file in lab.path("hub/store").read_dir().unwrap() {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap())
                .contains(&secret)
        );
    }
    let (worker, mut terminal) = (lab.worker("a", &rack), lab.terminal(&format!("tui {eve}")));
    terminal.await_text("a ○ ready");
    lab.run("tokens revoke eve").exits(0);
    terminal.await_text("refused this token");
    lab.run("tokens revoke rack").exits(0);
    worker.finish().exits(2).says("refused this token");
    until(|| lab.agents("state"), |states| *states == ["disconnected"]);
    assert_eq!(
        lab.run("tokens list --json")
            .json()
            .as_array()
            .unwrap()
            .len(),
        3
    );
}
