//! What holds for any graph and seed.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A ring with chords, so that every edge can be reached from every other.
fn graphs() -> impl Strategy<Value = String> {
    (
        2..8_usize,
        prop::collection::vec((0..8_usize, 0..8_usize), 0..12),
    )
        .prop_map(|(size, chords)| {
            let all = (0..size).map(|at| (at, at + 1)).chain(chords).enumerate();
            String::from_iter(["in >v0".to_owned()].into_iter().chain(all.map(
                |(number, (from, to))| format!("\nn{number} v{}>v{}", from % size, to % size),
            )))
        })
}

/// The fewest edges of a walk that takes them all, by trying every state.
fn fewest_edges(graph: &Graph) -> usize {
    let edges = Vec::from_iter(graph.ids().filter(|&id| graph[id].is_edge()));
    let (mut seen, mut level) = (
        std::collections::HashSet::new(),
        vec![(None::<ElementId>, 0_u32)],
    );
    for count in 0.. {
        for (at, taken) in std::mem::take(&mut level) {
            if taken.count_ones() as usize == edges.len() {
                return count;
            }
            let next = graph.after(at).map(|edge| {
                (
                    Some(graph[edge].next[0]),
                    taken | 1 << edges.binary_search(&edge).unwrap(),
                )
            });
            level.extend(next.filter(|&state| seen.insert(state)));
        }
    }
    unreachable!()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_generator_covers_all_by_a_legal_walk_that_its_seed_repeats(edges in graphs(), seed: u64, executors in 1..4_u64) {
        for strategy in ["random", "weighted_random", "quick_random", "a_star", "shortest_all_paths"] {
            let (models, generator) = ([model("m", &edges)], format!("{strategy}(edge_coverage(100))"));
            let names = walk_of(&models, &generator, seed).unwrap();
            let taken = std::collections::BTreeSet::from_iter(names[1..].windows(3).step_by(2).map(|three| format!("{} {}>{}", three[1], three[0], three[2])));
            prop_assert_eq!(taken, edges.lines().skip(1).map(str::to_owned).collect());
            let mut executed = Vec::new();
            let note = |walk: &[Step]| {
                executed.push(walk[walk.len() - 1].name.clone());
                StepResult::default()
            };
            prop_assert_eq!(finish(start(&plan(&models, &generator, seed), None, executors), note).0.view.coverage.uncovered(), 0);
            prop_assert!(executors > 1 || executed[1..executed.len() - 1] == names);
        }
    }

    #[test]
    fn no_walk_over_all_edges_is_shorter_than_shortest_all_paths(edges in graphs().prop_filter("small", |edges| edges.lines().count() < 13)) {
        let graph = Graph::new(document(&[model("m", &edges)])).unwrap();
        prop_assert_eq!(walk(&edges, "shortest_all_paths(edge_coverage(100))").split(' ').count(), 2 * fewest_edges(&graph));
    }

    #[test]
    fn a_written_path_is_read_as_the_same_walk(choices in prop::collection::vec(0..6_usize, 1..30)) {
        let models = [model("m", "in >$s\n go $s>a\n go $s>b\n a,b a>$s\n $s b>$s"), model("m", "go $s>a\n back a>$s")];
        let (graph, mut walk) = (Graph::new(document(&models)).unwrap(), Vec::new());
        for choice in choices {
            let next = Vec::from_iter(graph.after(walk.last().copied()));
            walk.push(next[choice % next.len()]);
        }
        let words = Vec::from_iter(path::write(&graph, &walk).join(",").split(',').map(str::to_owned));
        walk.extend(graph[walk[walk.len() - 1]].ends.map(|ends| ends.1));
        prop_assert_eq!(path::read(&graph, &words).unwrap(), walk);
    }

    #[test]
    fn no_generator_makes_the_parser_panic(text in "(random|never|length|or|and|[()0-9 ,é|&]){0,30}") {
        prop_assert!(crate::generator::parse(&text).map_or_else(|why| !why.problem.is_empty(), |all| !all.is_empty()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_failing_walk_shrinks_to_the_shortest(seed: u64, executors in 1..3_u64) {
        let bug = |walk: &[Step]| if has(walk, &["y", "down", "down", "c"]) { StepResult::failure("bug") } else { StepResult::default() };
        let failure = finish(start(&plan(&[model("m", TOYS)], "random(never)", seed), None, executors), bug).0.view.failure.unwrap();
        prop_assert_eq!(failure.shrunk.len(), "in y z up up down down look".split(' ').count() * 2, "{:?}", failure.shrunk);
    }
}
