//! Large graphs, in shapes where a search for each route would look at the whole graph each time.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::guide::{Guide, Move};
use crate::walk::Route;

/// Its vertices are numbers, and 0 is the first.
fn numbered(ends: impl IntoIterator<Item = (usize, usize)>) -> Value {
    let edges = ends
        .into_iter()
        .map(|(from, to)| format!("\ne v{from}>v{to}"));
    model("m", &("in >v0".to_owned() + &String::from_iter(edges)))
}

/// Covers all edges by legal walks. Returns their length, and the effort of all searches.
fn cover(models: &[Value], strategy: &str) -> (usize, usize) {
    let plan = plan(models, &format!("{strategy}(edge_coverage(100))"), 1);
    let graph = Rc::new(Graph::of(plan.work.model().unwrap()).unwrap());
    let mut guide = Guide::new(
        graph.clone(),
        plan.work.model().unwrap(),
        &ModelProgress::default(),
    )
    .unwrap();
    let (mut walk, mut length) = (guide.begin(1, Route::default()).unwrap(), 0);
    loop {
        match guide.next(&mut walk, &[]).unwrap() {
            Move::To(id) => {
                assert!(match graph[id].ends {
                    Some((source, _)) => source == walk.at,
                    None => graph.after(walk.at).any(|next| next == id),
                });
                assert!(walk.variables.allow(id).unwrap());
                walk.enter(id).unwrap();
                guide.confirm(&walk);
                length += 1;
            }
            Move::Anew(route) => walk = guide.begin(walk.number + 1, route).unwrap(),
            Move::End => break,
        }
    }
    assert_eq!(guide.visits.coverage.uncovered(), 0);
    (length, guide.lookahead.effort)
}

#[test]
fn the_effort_of_steering_is_bounded_by_the_graph_and_its_walks() {
    const SIZE: usize = 1023;
    let branches = || (1..SIZE).map(|vertex| ((vertex - 1) / 2, vertex));
    let spokes = || (1..SIZE).map(|vertex| (0, vertex));
    // With the shortest that covering it can be. A tree has 512 leaves, 9 edges down.
    for (ends, shortest) in [
        (
            Vec::from_iter(spokes().chain(spokes().map(|(hub, end)| (end, hub)))),
            4 * SIZE,
        ),
        (spokes().collect(), 4 * SIZE),
        (
            branches()
                .chain((SIZE / 2..SIZE).map(|leaf| (leaf, 0)))
                .collect(),
            512 * 20,
        ),
        (branches().collect(), 512 * 20),
        (
            branches()
                .flat_map(|(up, down)| [(up, down), (down, up)])
                .collect(),
            4 * SIZE,
        ),
    ] {
        let models = [numbered(ends)];
        for strategy in ["quick_random", "a_star", "shortest_all_paths"] {
            let (length, effort) = cover(&models, strategy);
            assert!(
                effort <= 8 * (3 * SIZE + length),
                "{strategy}: {effort} for {length}"
            );
            assert!(
                length <= 2 * shortest,
                "{strategy}: {length} for {shortest}"
            );
        }
    }
}

#[test]
fn routes_without_a_search_keep_to_guards() {
    let spokes =
        (1..400).map(|end| format!("\ngo hub>v{end} [mode == {}]\nback v{end}>hub", end % 2));
    let edges =
        "in >hub /mode = 0\nflip hub>hub /mode = 1 - mode".to_owned() + &String::from_iter(spokes);
    let (length, _) = cover(&[model("m", &edges)], "quick_random");
    assert!(length < 3 * 1600, "{length}");
}

/// The edges of a model with about so many targets behind guards.
fn guarded(shape: &str, size: usize) -> String {
    let each = |edges: &dyn Fn(usize) -> String| String::from_iter((1..size).map(edges));
    match shape {
        "modes" => {
            "in >hub /mode = 0\nflip hub>hub /mode = (mode + 1) % 12".to_owned()
                + &each(&|n| format!("\ngo hub>v{n} [mode == {}]\nback v{n}>hub", n % 12))
        }
        "a key for each spoke" => {
            "in >hub /key = 0\ntake hub>hub /key = 1".to_owned()
                + &each(&|n| format!("\ngo hub>v{n} [key] /key = 0\nback v{n}>hub"))
        }
        "a key for each leaf" => {
            "in >v1 /key = 0\ntake v1>v1 /key = 1".to_owned()
                + &each(&|n| match n < size / 2 {
                    true => format!("\nl v{n}>v{}\nr v{n}>v{}", 2 * n, 2 * n + 1),
                    false => format!("\nback v{n}>v1 [key] /key = 0\nleave v{n}>v1"),
                })
        }
        _ => {
            "in >v1 /key = 0".to_owned()
                + &each(&|n| {
                    let next = n % (size - 1) + 1;
                    format!(
                        "\ntake v{n}>v{n} /key = 1\nl v{n}>v{next} [key] /key = 0\nr v{n}>v{next} [key] /key = 0"
                    )
                })
        }
    }
}

/// The work for each element that is walked, and their number.
fn work_for_each(models: &[Value], strategy: &str) -> (usize, usize) {
    WORK.set(0);
    let (length, effort) = cover(models, strategy);
    ((effort + WORK.get()) / length, length)
}

#[test]
fn the_work_for_a_step_does_not_grow_with_a_model_whose_guards_block_its_routes() {
    for shape in [
        "modes",
        "a key for each spoke",
        "a key for each leaf",
        "a ring of locks",
    ] {
        let [small, large] = [384, 1536]
            .map(|size| work_for_each(&[model("m", &guarded(shape, size))], "quick_random"));
        assert!(
            2 * large.0 <= 3 * small.0 && large.1 <= 6 * small.1,
            "{shape}: {small:?}, then {large:?}"
        );
    }
}

#[test]
fn a_wide_vertex_keeps_to_its_weights_and_asks_few_guards() {
    let spokes = String::from_iter((0..2000).map(|_| "\nlight hub>hub"));
    let edges = format!("in >hub\nheavy hub>hub\nshut hub>hub [false]\nplain hub>hub{spokes}");
    let mut wide = model("m", &edges);
    for edge in wide["edges"].as_array_mut().unwrap() {
        edge["weight"] = json!(match edge["name"].as_str().unwrap() {
            "heavy" => 0.4,
            "shut" => 0.1,
            "light" => 0.0001,
            _ => 0.0,
        });
    }
    WORK.set(0);
    let names = walk_of(&[wide], "weighted_random(length(8000))", 1).unwrap();
    assert!(WORK.get() < 8000, "{}", WORK.get());
    for (name, share) in [
        ("heavy", 0.4),
        ("shut", 0.0),
        ("light", 0.2),
        ("plain", 0.4),
    ] {
        let count = names.iter().filter(|own| *own == name).count();
        assert!(
            (count as f64 / 4000.0 - share).abs() < 0.025,
            "{name}: {count}"
        );
    }
}

#[test]
fn executors_divide_a_large_graph_of_many_models() {
    let part = |number| model(&format!("m{number}"), "x $s>a\n y a>b\n z b>$s");
    let models = Vec::from_iter(
        [model("first", "in >$s")]
            .into_iter()
            .chain((0..250).map(part)),
    );
    let [(alone, long), (together, short)] =
        [1, 4].map(|executors| finish(start(&plan(&models, "", 1), None, executors), passes));
    assert_eq!(
        [alone, together].map(|progress| progress.view.coverage.uncovered()),
        [0, 0]
    );
    assert!(long > 3 * short, "{long} rounds, and {short}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each vertex hangs below an earlier one, and the other edges make components of all sizes.
    #[test]
    fn any_large_graph_is_covered(
        parents in prop::collection::vec(any::<usize>(), 600),
        others in prop::collection::vec((0..600_usize, 0..600_usize), 0..900),
    ) {
        let tree = parents.iter().enumerate().map(|(vertex, parent)| (parent % (vertex + 1), vertex + 1));
        let models = [numbered(tree.chain(others))];
        for strategy in ["quick_random", "shortest_all_paths"] {
            let (length, effort) = cover(&models, strategy);
            prop_assert!(effort <= 8 * (2200 + length));
        }
    }
}
