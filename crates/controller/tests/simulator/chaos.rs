//! Random faults from a seed. `SIMULATOR_SEEDS=17..18` replays one; a wider range tries more.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::RngExt;
use testrig_protocol::Verdict;
use testrig_protocol::client::{Action, AgentChange};

use testrig_protocol::view::Kind;

use crate::world::World;

#[test]
fn the_rules_hold_under_any_faults() {
    let seeds = std::env::var("SIMULATOR_SEEDS").unwrap_or("0..150".to_owned());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..1000");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let own = |seed| {
        let seen = std::panic::catch_unwind(|| simulate(seed));
        seen.unwrap_or_else(|_| panic!("replay it with SIMULATOR_SEEDS={seed}..{}", seed + 1))
    };
    let verdicts = std::thread::scope(|scope| {
        let parts = [0, 1, 2, 3].map(|part| seeds.clone().skip(part).step_by(4));
        let threads = parts.map(|seeds| scope.spawn(move || Vec::from_iter(seeds.flat_map(own))));
        BTreeSet::from_iter(threads.into_iter().flat_map(|one| one.join().unwrap()))
    });
    if seeds.count() >= 100 {
        for (kind, verdict) in Kind::ALL.into_iter().flat_map(|kind| {
            [Verdict::Passed, Verdict::Incomplete, Verdict::Stopped].map(|verdict| (kind, verdict))
        }) {
            assert!(
                verdicts.contains(&format!("{kind} {verdict}")),
                "no run of the kind {kind} was {verdict}"
            );
        }
    }
}

fn simulate(seed: u64) -> Vec<String> {
    let mut world = World::new(seed);
    world.delay = [0, 30, 200][world.random.random_range(0..3)];
    world.repeats = 0.05;
    world.hesitation = if seed % 5 == 4 { 0.75 } else { 0.0 };
    // Each agent beyond the first then puts a second between reports.
    if seed % 3 == 2 {
        world.small_rig = 1;
        world.start_hub();
    }
    for index in 0..world.random.random_range(1..=4) {
        let (weight, group) = (
            world.random.random_range(1..=200),
            ["group=a", "group=b"][index % 2],
        );
        world.add_machine(&format!("w{index}"), weight, &[group]);
        world.machines[index].hello.ephemeral = world.random.random_bool(0.25);
        world.start_worker(index);
    }
    let calm = world.random.random_range(200..6000);
    for _ in 0..world.random.random_range(5..30) {
        let pause = world.random.random_range(0..calm);
        world.pass(Duration::from_millis(pause));
        disturb(&mut world);
    }

    // Once the faults stop, every run must come to an end.
    if world.hub.is_none() {
        world.start_hub();
    }
    world.until(|world| world.hub.as_ref().unwrap().snapshot().runs.is_empty());
    assert!(
        world.disk.plans.keys().eq(world.disk.results.keys()),
        "a run has no result"
    );
    world.pass(Duration::from_secs(3));
    for &id in world.disk.results.keys() {
        world.check_result(id);
    }
    for worker in world.machines.iter().flat_map(|machine| &machine.worker) {
        assert_eq!(worker.refusal, None, "a worker's own reconnect was refused");
    }
    world
        .disk
        .results
        .values()
        .map(|result| format!("{} {}", result.kind, result.phase()))
        .collect()
}

fn disturb(world: &mut World) {
    let index = world.random.random_range(0..world.machines.len());
    let name = world.machines[index].hello.name.clone();
    let length = Duration::from_millis(world.random.random_range(100..5000));
    let alive = world.machines[index].worker.is_some();
    let change =
        |world: &mut World, change| _ = world.act(Action::Agents(vec![name.clone()], change));
    match world.random.random_range(0..20) {
        0..12 if world.hub.is_none() => world.start_hub(),
        0..8 if !alive => world.start_worker(index),
        0..5 => [
            submit,
            submit,
            submit_scenarios,
            submit_suite,
            submit_suite,
            submit_replay,
            submit_model,
        ][world.random.random_range(0..7)](world),
        5 => world.hang_up(index),
        6 => world.worker(index).frozen_until = world.now + length,
        7 => world.worker(index).say_goodbye(),
        8 => world.kill_worker(index),
        9 => world.start_worker(index),
        10 | 11 => {
            let (up, down) =
                [(true, true), (true, false), (false, true)][world.random.random_range(0..3)];
            world.partition(index, up, down, length);
        }
        12 | 13 => world.kill_hub(),
        14 => change(world, AgentChange::Offline(String::new())),
        15 | 16 => change(world, AgentChange::Online),
        17 => {
            let weight = world.random.random_range(1..300_u32).try_into().ok();
            let (reset, attributes, addresses) = Default::default();
            change(
                world,
                AgentChange::Set {
                    reset,
                    weight,
                    attributes,
                    addresses,
                },
            );
        }
        18 if alive => {
            world.worker(index).sluggishness = world.random.random_range(0..20);
            world.worker(index).cannot_prepare = world.random.random_bool(0.2);
            world.worker(index).sick = world.random.random_bool(0.3);
        }
        _ => {
            if let Some(&id) = world.disk.plans.keys().next_back() {
                world.act(Action::Stop(id));
            }
        }
    }
}

fn submit(world: &mut World) {
    let random = &mut world.random;
    let users = random.random_range(1..12);
    let mut keys = vec![
        format!(
            "load.{}={users}",
            if random.random_bool(0.25) {
                "rate"
            } else {
                "users"
            }
        ),
        format!("agents.min={}", if random.random_bool(0.2) { 2 } else { 1 }),
        "agents.wait=10s".to_owned(),
        match random.random() {
            true => format!("load.duration={}s", random.random_range(1..12)),
            false => format!("load.iterations={}", random.random_range(1..users * 200)),
        },
    ];
    keys.extend(
        random
            .random_bool(0.3)
            .then(|| "agents.select.group=a".to_owned()),
    );
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    match random
        .random_bool(0.4)
        .then(|| random.random_range(1..users * 250))
    {
        Some(rows) => world.submit_with_rows(rows, &keys),
        None => world.submit(&keys),
    };
}

fn submit_scenarios(world: &mut World) {
    let (random, mut scenarios) = (&mut world.random, Vec::new());
    for _ in 0..random.random_range(1..4) {
        let level = format!(
            "{} = {}",
            ["users", "users", "rate"][random.random_range(0..3)],
            random.random_range(1..12)
        );
        let extent = match random.random_bool(0.7) {
            true => format!("duration = '{}s'", random.random_range(2..8)),
            false => format!("iterations = {}", random.random_range(1..300)),
        };
        scenarios.push(format!(
            "{level}, {extent}, start_after = '{}s'",
            random.random_range(0..4)
        ));
    }
    for role in ["setup", "teardown"] {
        let name = if random.random_bool(0.1) && role == "setup" {
            "fails"
        } else {
            role
        };
        scenarios.extend(
            random
                .random_bool(0.7)
                .then(|| format!("{role} = true, name = '{name}'")),
        );
    }
    world.submit_scenarios(&scenarios, &["agents.wait=10s"]);
}

fn submit_suite(world: &mut World) {
    let random = &mut world.random;
    let mut model = format!(
        "{} steps={}",
        random.random_range(0..150),
        random.random_range(1..4)
    );
    for (name, most) in [
        ("per_file", 60),
        ("grouped", 20),
        ("fail_every", 30),
        ("slow_from", 400),
        ("per_unit", 40),
        ("concludes", 2),
        ("concludes", 2),
        ("artifacts", 2),
        ("maxfail", 4),
        ("at_once", 4),
    ] {
        if random.random_bool(0.3) {
            model += &format!(
                " {name}={}",
                random
                    .random_range(1..most)
                    .max(if name == "slow_from" { 140 } else { 1 })
            );
        }
    }
    // A long last test leaves the other agents to the next run.
    if random.random_bool(0.3) {
        model += &format!(" last={}", random.random_range(20..200));
    }
    let keys = [
        "tests.schedule=fixed",
        "tests.bucket_size=20",
        "tests.retries=1",
        "tests.diagnose=true",
        "tests.fail_fast=true",
        "tests.slots=1",
        "tests.rules=[{ match = '*1', at_once = 1, retries = 2 }]",
        "tests.rules=[{ match = 't1*', at_once = 3 }]",
        "tests.rules=[{ match = 't2*', at_once = 1, per = 'agent' }]",
        "tests.quarantine=['*9']",
        "tests.repeat=2",
        "agents.matrix=['group']",
        "agents.min=2",
        "agents.max=2",
        "timeouts.run=8s",
    ];
    let mut keys: Vec<_> = keys
        .into_iter()
        .filter(|_| random.random_bool(0.25))
        .collect();
    keys.push("agents.wait=10s");
    world.submit_suite(&model, &keys);
}

fn submit_replay(world: &mut World) {
    let [cases, threads, iterations] = [4, 8, 100].map(|most| world.random.random_range(1..most));
    world.submit_replay(
        cases,
        &[
            &format!("replay.numthreads={threads}"),
            &format!("replay.numiterations={iterations}"),
            "agents.wait=10s",
            "timeouts.request=1s",
        ],
    );
}

fn submit_model(world: &mut World) {
    let [seed, length] = [1000, 80].map(|most| world.random.random_range(1..most));
    world.submit_model(&[
        &format!("model.seed={seed}"),
        &format!("model.generator=random(edge_coverage(100) and length({length}))"),
        "agents.wait=10s",
    ]);
}
