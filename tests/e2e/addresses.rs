//! IP switching.

use std::collections::BTreeSet;

use crate::harness::{Lab, Network, Process, Signal, Site, assert_has, until};

const NO_RIGHTS: &str = "setpriv --bounding-set=-net_admin --inh-caps=-net_admin";

fn switch(lab: &Lab, interface: &str, range: &str) {
    lab.run(&format!(
        "agents set a --ip-interface {interface} --ip-range {range} --ip-mask 255.255.255.0"
    ))
    .exits(0);
}

/// Twelve users on six addresses, each with a new connection for every request.
fn assert_two_users_on_each(lab: &Lab, site: &Site, base: &str) {
    lab.plan(
        &site.url,
        "[[load.scenario]]\nthink = '100ms'\nstep = [{ request = 'GET /{{ user.id }}' }]",
    );
    lab.run_plan("-u 12 -d 2s --new-connections", 0);
    let pairs: BTreeSet<_> = site.each(|visit| (visit.from.ip().to_string(), visit.line.clone()));
    let expected = (10..=15).flat_map(|last| [format!("{base}.{last}"), format!("{base}.{last}")]);
    assert_eq!(
        Vec::from_iter(pairs.into_iter().map(|pair| pair.0)),
        Vec::from_iter(expected)
    );
}

#[test]
fn users_take_the_addresses_of_loopback_in_turn_and_keep_them() {
    let (lab, site) = (Lab::with_hub(""), Site::calm());
    let _worker = lab.worker("a", "");
    switch(&lab, "lo", "127.7.0.10-15");
    lab.run("agents show a").says("127.7.0.10-15");
    assert_two_users_on_each(&lab, &site, "127.7.0");
    lab.run("agents set a --no-ip").exits(0);
    lab.run(&format!("load {} -n 1", site.url)).exits(0);
    assert_eq!(
        site.visits().pop().unwrap().from.ip().to_string(),
        "127.0.0.1"
    );
}

/// A rig on one machine, and a site on another. The test is left on the first.
struct Machines {
    near: Network,
    far: Network,
    lab: Lab,
    site: Site,
}

impl Machines {
    fn new() -> Self {
        let (near, far) = (Network::new(), Network::new());
        Network::join([(&near, "192.168.0.2/24"), (&far, "192.168.0.1/24")]);
        let site = Site::at("192.168.0.1:0");
        near.enter();
        Self {
            near,
            far,
            lab: Lab::with_hub(""),
            site,
        }
    }

    fn addresses(&self) -> usize {
        self.near.ip("-4 -o address show eth0").lines().count()
    }

    fn worker_without_rights(&self) -> Process {
        let worker = self.lab.start_under(NO_RIGHTS, "worker --name a");
        worker.await_text("joined");
        worker
    }

    #[track_caller]
    fn assert_refused(&self, words: &str) {
        self.lab
            .run(&format!("load {} -n 5", self.site.url))
            .exits(3)
            .says(words);
        assert!(self.site.visits().is_empty());
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn in_namespaces_addresses_are_added_for_a_run_and_removed_after_it() {
    let rig = Machines::new();
    let _worker = rig.lab.worker("a", "");
    switch(&rig.lab, "eth0", "192.168.0.10-15");
    assert_two_users_on_each(&rig.lab, &rig.site, "192.168.0");
    assert_eq!(rig.addresses(), 1);
}

#[test]
#[ignore = "needs network namespaces"]
fn in_namespaces_the_addresses_of_a_killed_worker_go_by_themselves() {
    let rig = Machines::new();
    let worker = rig.lab.worker("a", "");
    switch(&rig.lab, "eth0", "192.168.0.10-15");
    let run = rig.lab.detach(&format!(
        "{} --think 100ms -d 10m --new-connections",
        rig.site.url
    ));
    // This is longer than an address lasts unless it is renewed.
    rig.lab.await_seconds(&run, 13);
    assert_eq!(
        rig.lab.run(&format!("runs show {run} --json")).json()["load"]["failed"],
        0
    );
    assert_eq!(rig.addresses(), 7);
    worker.signal(Signal::KILL);
    until(|| rig.addresses(), |&count| count == 1);
}

#[test]
#[ignore = "needs network namespaces"]
fn in_namespaces_a_wrong_range_is_named_before_any_load() {
    let rig = Machines::new();
    let _worker = rig.lab.worker("a", "");
    switch(&rig.lab, "eth9", "192.168.0.10-15");
    rig.assert_refused("no interface named eth9");
    switch(&rig.lab, "eth0", "192.168.0.2-5");
    rig.assert_refused("192.168.0.2, which is the machine's own");
    rig.far.ip("route add blackhole 192.168.0.12");
    rig.near.enter();
    switch(&rig.lab, "eth0", "192.168.0.10-15");
    rig.assert_refused("192.168.0.12 cannot reach");
    assert_eq!(rig.addresses(), 1);
}

#[test]
#[ignore = "needs network namespaces"]
fn in_namespaces_rights_are_needed_only_for_addresses_that_are_missing() {
    let rig = Machines::new();
    let _worker = rig.worker_without_rights();
    switch(&rig.lab, "eth0", "192.168.0.10-15");
    rig.assert_refused("CAP_NET_ADMIN");
    (10..=15).for_each(|last| {
        _ = rig
            .near
            .ip(&format!("address add 192.168.0.{last}/24 dev eth0"))
    });
    assert_two_users_on_each(&rig.lab, &rig.site, "192.168.0");
    assert_eq!(rig.addresses(), 7);
}

#[test]
#[ignore = "needs network namespaces"]
fn in_namespaces_too_few_ports_are_the_fault_of_the_rig_and_more_addresses_cure_it() {
    let rig = Machines::new();
    let _worker = rig.lab.worker("a", "");
    std::fs::write("/proc/sys/net/ipv4/ip_local_port_range", "20000 20099").unwrap();
    let load = || {
        rig.lab
            .run(&format!("load {} -u 300 --think 1s -d 2s", rig.site.url))
    };
    assert_has(load().exits(4).stdout, "local ports");
    // Binding must not take a port for itself, or six addresses would still share a hundred.
    switch(&rig.lab, "eth0", "192.168.0.10-15");
    load().exits(0);
}
