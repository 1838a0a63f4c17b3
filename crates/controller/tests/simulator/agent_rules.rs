//! What is known of an agent's machine, and what follows from it.

use std::time::Duration;

use testrig_protocol::Verdict;
use testrig_protocol::view::AgentView;
use testrig_protocol::worker::{Disk, FromWorker};

use crate::world::World;

const SECOND: Duration = Duration::from_secs(1);

fn disk(room: u64) -> Option<Disk> {
    Some(Disk {
        free_bytes: room + 1000,
        total_bytes: 1 << 30,
        room_bytes: Some(room),
    })
}

fn agent(world: &World) -> AgentView {
    world.hub.as_ref().unwrap().agents().remove(0)
}

#[test]
fn a_full_disk_holds_up_a_deployment_and_no_load_behind_it() {
    let mut world = World::new(0);
    world.add_machine("a", 100, &[]);
    world.machines[0].hello.disk = disk(0);
    world.start_worker(0);
    world.pass(SECOND);
    assert_eq!(agent(&world).label(), "disk full");
    let suite = world.submit_suite("5", &[]);
    let load = world.submit(&["load.duration=2s"]);
    assert_eq!(world.result(load).verdict, Some(Verdict::Passed));
    let waiting = world.hub.as_ref().unwrap().run(suite).unwrap().waiting;
    assert_eq!(waiting.unwrap(), "the disk of a is nearly full (1 kB free)");

    world.worker(0).outgoing.push(FromWorker::Disk(disk(1)));
    assert_eq!(world.result(suite).verdict, Some(Verdict::Passed));
}

#[test]
fn time_away_outlasts_restarts_of_the_hub_and_ends_when_the_worker_is_back() {
    let mut world = World::new(0);
    world.add_machine("a", 100, &[]);
    world.pass(10 * SECOND);
    world.kill_worker(0);
    world.pass(60 * SECOND);
    world.kill_hub();
    world.start_hub();
    assert_eq!(agent(&world).away_seconds, Some(60));
    world.start_worker(0);
    world.pass(SECOND);
    assert_eq!(agent(&world).away_seconds, None);

    world.kill_hub();
    world.kill_worker(0);
    world.start_hub();
    world.pass(5 * SECOND);
    world.kill_hub();
    world.start_hub();
    assert_eq!(agent(&world).away_seconds, Some(5));
}
