//! Executions with executors that are functions, on a clock that the test sets.

use std::rc::Rc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use testrig_plan::{Draft, Flags, ModelFlags, Names, Plan};
use testrig_protocol::model::{
    ABORT, Answer, Books, ElementId, Ending, Introduction, LAUNCH, Status, Step, Turn,
};
use testrig_protocol::worker::Instance;

use crate::{Document, Execution, ExecutorId, Graph, check, path};

/// Edges are `name from>to [guard] /action`, one a line. The first starts the walk.
fn model(name: &str, edges: &str) -> Value {
    let mut vertices = std::collections::BTreeSet::new();
    let edges = edges.lines().map(str::trim).filter(|line| !line.is_empty()).enumerate().map(|(number, line)| {
        let (line, action) = line.split_once(" /").unwrap_or((line, ""));
        let (line, guard) = line.split_once(" [").unwrap_or((line, "]"));
        let (name, ends) = line.split_once(' ').unwrap();
        let (from, to) = ends.split_once('>').unwrap();
        vertices.extend([from, to].into_iter().filter(|end| !end.is_empty()));
        json!({ "id": format!("e{number}"), "name": name, "sourceVertexId": from, "targetVertexId": to, "guard": guard.strip_suffix(']'), "actions": action })
    });
    let edges = Vec::from_iter(edges);
    let vertex =
        |name: &&str| json!({ "id": name, "name": name, "sharedState": name.strip_prefix('$') });
    json!({ "name": name, "edges": edges, "vertices": Vec::from_iter(vertices.iter().map(vertex)) })
}

fn document(models: &[Value]) -> Document {
    Document::stored(&Names::default(), &json!({ "models": models }).to_string()).unwrap()
}

fn plan(models: &[Value], generator: &str, seed: u64) -> Plan {
    let mut draft = Draft::from_model(document(models).facts());
    let model = ModelFlags {
        generator: Some(generator.to_owned()).filter(|text| !text.is_empty()),
        seed: Some(seed),
        ..ModelFlags::default()
    };
    draft
        .apply(Flags {
            model,
            ..Flags::default()
        })
        .unwrap();
    draft.finish().unwrap()
}

fn walk_of(models: &[Value], generator: &str, seed: u64) -> Result<Vec<String>, String> {
    let (plan, mut names) = (plan(models, generator, seed), Vec::new());
    let model = plan.work.model().unwrap();
    let step = |name: &str| {
        names.push(name.to_owned());
        true
    };
    crate::walk(Graph::of(model).unwrap(), model, step).map(|()| names)
}

fn walk(edges: &str, generator: &str) -> String {
    walk_of(&[model("m", edges)], generator, 1).map_or_else(|why| why, |names| names.join(" "))
}

fn known(key: u64) -> Introduction {
    Introduction {
        name: "x".to_owned(),
        key: Some(Instance(key)),
        unheard: None,
    }
}

fn start(plan: &Plan, earlier: Option<Books>, executors: u64) -> Execution {
    let mut execution = Execution::new(plan, plan.work.model().unwrap(), earlier).unwrap();
    (0..executors).for_each(|id| execution.attach(ExecutorId(id), known(id)));
    execution
}

/// Each round gives every executor a step. `perform` sees its walk so far.
fn finish(mut execution: Execution, mut perform: impl FnMut(&[Step]) -> Answer) -> (Books, u64) {
    let (mut walks, mut rounds) = (std::collections::BTreeMap::<_, Vec<_>>::new(), 0);
    while !execution.is_over() {
        rounds += 1;
        assert!(rounds < 200_000, "it does not end");
        execution.set_time(Duration::from_millis(rounds));
        for (id, turn) in execution.poll() {
            if let Turn::Step(step, _) = turn {
                let walk = walks.entry(id).or_default();
                walk.retain(|_| !step.is(LAUNCH));
                walk.push(step);
                execution.answer(id, &perform(walk), false);
            }
        }
    }
    (execution.bulletin().books, rounds)
}

fn fail(result: &str) -> Answer {
    Answer {
        status: Status::Fail,
        result: result.to_owned(),
        ..Answer::default()
    }
}

fn passes(_: &[Step]) -> Answer {
    Answer::default()
}

const RING: &str = "in >a\n ab a>b\n bc b>c\n ca c>a\n ba b>a";

#[test]
fn generators_have_several_spellings_and_follow_one_another() {
    assert_eq!(
        walk(RING, "AStarPath(ReachedVertex(c)) a_star(reached_edge(ba))"),
        "in a ab b bc c ca a ab b ba a"
    );
    assert_eq!(
        walk(RING, "A_STAR( reached_vertex(c) || Length(3) )"),
        "in a ab b"
    );
    assert_eq!(
        walk(RING, "a_star(reached_vertex(b) or length(9) and never)"),
        "in a ab b"
    );
    assert_eq!(
        walk(
            RING,
            "quick_random((reached_vertex(b) OR never) && length(7))"
        )
        .split(' ')
        .count(),
        8
    );
    for (text, fault) in [
        ("randm(never)", "did you mean `random`"),
        ("random(edge_coverage(101))", "not a percentage"),
        ("random(never", "`)` is missing"),
        ("random(reached_vertex(z))", "no unblocked vertex"),
        (
            "random(requirement_coverage(100))",
            "no element has a requirement",
        ),
        ("random(predefined_path)", "only predefined_path"),
    ] {
        assert!(walk(RING, text).contains(fault), "{}", walk(RING, text));
    }
}

#[test]
fn a_search_finds_its_way_through_guards() {
    let edges = "in >a /n = 0\n up a>a /n++\n out a>b [n >= 3]";
    assert_eq!(
        walk(edges, "a_star(reached_vertex(b))"),
        "in a up a up a up a out b"
    );
    assert!(
        walk(
            &edges
                .replace(">= 3", "== 400")
                .replace("/n = 0", "/let n = 0"),
            "quick_random(edge_coverage(100))"
        )
        .ends_with("up a out b")
    );
}

#[test]
fn a_goal_that_cannot_be_reached_ends_with_its_cause() {
    let all = "random(edge_coverage(100))";
    assert!(walk("in >a\n aa a>a\n lost z>a", all).contains("no walk leads to lost from z"));
    assert!(
        walk("in >a /n = 0\n aa a>a /n++\n shut a>b [n < 0]", all)
            .contains("shut from a; the guard `n < 0` never held")
    );
    assert!(walk("in >a\n ab a>b", "random(never)").contains("no way on from b"));
    assert!(walk("in >a\n aa a>a [missing]", all).contains("missing is not defined"));
    assert!(walk("in >a\n aa a>a [while (true) {}]", all).contains("still running after 1s"));
    assert!(walk("in >a /s = 'x'.repeat(1 << 28)", all).contains("memory"));
    assert!(walk("in >a /(function f() { f() })()", all).contains("stack"));
    assert_eq!(
        walk(
            "in >a\n aa a>a\n shut a>b [false]",
            "quick_random(edge_coverage(100) or length(900))"
        )
        .split(' ')
        .count(),
        900
    );
}

#[test]
fn models_share_states_and_global_but_no_other_variables() {
    let first = model(
        "first",
        "in >$s /n = 1; global.n = 0\n back $s>done [n == 1 && global.n == 1]",
    );
    let second = model(
        "second",
        "there $s>b [typeof n == 'undefined'] /n = 5; global.n++\n again b>$s",
    );
    assert_eq!(
        walk_of(&[first, second], "a_star(reached_vertex(done))", 1)
            .unwrap()
            .join(" "),
        "in $s $s there b again $s $s back done"
    );
}

#[test]
fn each_model_keeps_its_own_generator() {
    let (mut first, mut second) = (
        model("first", "in >$s\n far $s>z\n farther z>y"),
        model("second", "x $s>b\n y b>$s"),
    );
    first["generator"] = "a_star(reached_vertex($s))".into();
    second["generator"] = "quick_random(edge_coverage(100))".into();
    assert_eq!(
        walk_of(&[first, second], "", 1).unwrap().join(" "),
        "in $s $s x b y $s"
    );
}

#[test]
fn weights_are_chances_and_the_rest_is_shared() {
    let mut weighted = model("m", "in >a\n often a>a\n rest a>a\n other a>a");
    weighted["edges"][1]["weight"] = "0.8".into();
    let names = walk_of(&[weighted], "weighted_random(length(20000))", 1).unwrap();
    let share = |name| (names.iter().filter(|own| *own == name).count() as f64 / 1e3).round();
    assert_eq!(["often", "rest", "other"].map(share), [8.0, 1.0, 1.0]);
}

#[test]
fn requirements_and_dependencies_are_goals() {
    let mut marked = model("m", "in >a\n ab a>b\n ac a>c\n ba b>a\n ca c>a");
    marked["edges"][1]["requirements"] = json!(["R1"]);
    marked["edges"][2]["dependency"] = "90".into();
    let walk = |stop| {
        walk_of(std::slice::from_ref(&marked), &format!("a_star({stop})"), 1)
            .unwrap()
            .join(" ")
    };
    assert_eq!(
        [
            walk("requirement_coverage(100)"),
            walk("dependency_edge_coverage(80)")
        ],
        ["in a ab b", "in a ac c"]
    );
}

#[test]
fn a_check_names_each_fault() {
    let edges = "in >a /n = 0\n end a>b\n lost z>a\n typo a>a [n +* 1]\n unknown a>a [m]\n shut a>a [n > 0]";
    let faults = check(
        &Rc::new(Graph::new(document(&[model("m", edges)])).unwrap()),
        Some("random(never)"),
    )
    .faults;
    let wanted = [
        "`n +* 1` of typo",
        "b is a dead end",
        "z is unreachable",
        "lost from z is unreachable",
        "`n > 0` never holds",
        "m is not defined",
    ];
    assert!(
        faults.len() == wanted.len()
            && faults
                .iter()
                .zip(wanted)
                .all(|(fault, part)| fault.contains(part)),
        "{faults:#?}"
    );
}

#[test]
fn a_dead_end_starts_a_new_walk() {
    let plan = plan(
        &[model("m", "in >a\n left a>b\n right a>c")],
        "random(edge_coverage(100))",
        1,
    );
    let books = finish(start(&plan, None, 1), passes).0;
    assert_eq!(
        (
            books.view.walks,
            books.view.coverage.uncovered(),
            books.ending
        ),
        (2, 0, Some(Ending::Complete))
    );
}

#[test]
fn an_executors_data_opens_a_guard() {
    let plan = plan(
        &[model(
            "m",
            "in >a /global.ready = false\n ask a>a\n go a>b [global.ready]",
        )],
        "quick_random(edge_coverage(100))",
        1,
    );
    let tell = |walk: &[Step]| Answer {
        data: json!({ "global.ready": walk.len() > 7 })
            .as_object()
            .unwrap()
            .clone(),
        ..Answer::default()
    };
    assert_eq!(
        finish(start(&plan, None, 1), tell)
            .0
            .view
            .coverage
            .uncovered(),
        0
    );
}

#[test]
fn a_silent_executors_step_is_not_covered_and_another_takes_it() {
    let plan = plan(&[model("m", RING)], "quick_random(edge_coverage(100))", 1);
    let mut execution = start(&plan, None, 1);
    execution.poll();
    execution.answer(ExecutorId(0), &Answer::default(), false);
    assert!(matches!(&execution.poll()[..], [(_, Turn::Step(step, _))] if step.name == "in"));
    execution.set_time(Duration::ZERO);
    execution.set_time(plan.timeouts.test.get());
    assert!(
        matches!(&execution.poll()[..], [(_, Turn::Dismissed(why))] if why.contains("dropped at in"))
    );
    execution.answer(ExecutorId(0), &Answer::default(), false);
    let books = execution.bulletin().books;
    assert_eq!(
        (books.view.coverage.edges_covered, &books.ending),
        (0, &None)
    );
    assert_eq!(
        finish(start(&plan, Some(books), 1), passes)
            .0
            .view
            .coverage
            .uncovered(),
        0
    );
}

#[test]
fn a_guard_may_need_what_an_executor_has_yet_to_say_however_many_there_are() {
    let plan = plan(
        &[model(
            "m",
            "in >a /user = null\n poll a>b\n again b>a\n go b>c [user.tries > 20]",
        )],
        "quick_random(edge_coverage(100))",
        1,
    );
    let tell = |walk: &[Step]| Answer {
        data: json!({ "user": { "tries": walk.len() } })
            .as_object()
            .filter(|_| walk.len() > 3)
            .cloned()
            .unwrap_or_default(),
        ..Answer::default()
    };
    for executors in [1, 12] {
        assert_eq!(
            finish(start(&plan, None, executors), tell).0.ending,
            Some(Ending::Complete)
        );
    }
}

#[test]
fn an_edge_is_not_covered_until_the_vertex_after_it_has_answered() {
    let mut execution = start(&plan(&[model("m", RING)], "", 1), None, 1);
    for edges in [0, 0, 1] {
        execution.poll();
        execution.answer(ExecutorId(0), &Answer::default(), false);
        assert_eq!(
            execution.bulletin().books.view.coverage.edges_covered,
            edges
        );
    }
}

#[test]
fn after_a_restart_no_run_passes_before_each_executor_is_back_or_overdue() {
    let plan = plan(&[model("m", RING)], "", 1);
    for is_back in [true, false] {
        let mut execution = start(&plan, Some(start(&plan, None, 2).bulletin().books), 1);
        while !execution.poll().is_empty() {
            execution.answer(ExecutorId(0), &Answer::default(), false);
        }
        assert!(!execution.is_walking() && !execution.is_over());
        match is_back {
            true => execution.attach(
                ExecutorId(9),
                Introduction {
                    unheard: Some(("ab".to_owned(), fail("late"))),
                    ..known(1)
                },
            ),
            false => execution.set_time(2 * plan.timeouts.test.get()),
        }
        execution.poll();
        assert!(
            execution.is_over() && execution.bulletin().books.view.failure.is_some() == is_back
        );
    }
}

#[test]
fn a_failure_outside_a_walk_fails_too() {
    for name in [LAUNCH, ABORT] {
        let fails = |walk: &[Step]| {
            if walk[walk.len() - 1].is(name) {
                fail("no")
            } else {
                Answer::default()
            }
        };
        let books = finish(start(&plan(&[model("m", RING)], "", 1), None, 1), fails).0;
        assert_eq!(books.view.failure.unwrap().step, name);
    }
}

const TOYS: &str = "in >a /n = 0\n x a>a\n y a>a\n z a>b\n up b>b [n < 3] /n++\n down b>b [n > 0] /n--\n back b>a\n look b>c\n on c>a";

/// Whether these names come in this order.
fn has(walk: &[Step], names: &[&str]) -> bool {
    let mut steps = walk.iter();
    names
        .iter()
        .all(|name| steps.any(|step| step.name == *name))
        && walk[walk.len() - 1].name == names[names.len() - 1]
}

#[test]
fn shrinking_does_not_slip_to_another_failure() {
    let plan = plan(&[model("m", TOYS)], "random(never)", 3);
    let mut is_first = true;
    let two_bugs = |walk: &[Step]| match () {
        () if has(walk, &["down", "x", "y", "c"]) => {
            is_first = false;
            fail(&format!("{} items in [{:?}]", walk.len(), walk[2].name))
        }
        () if !is_first && walk.len() < 8 && has(walk, &["c"]) => fail("too soon"),
        () => Answer::default(),
    };
    let failure = finish(start(&plan, None, 1), two_bugs)
        .0
        .view
        .failure
        .unwrap();
    assert_eq!(
        failure.shrunk.join(" "),
        "in a z b up b down b back a x a y a z b look c"
    );
}

#[test]
fn a_failure_that_does_not_come_again_still_fails() {
    let mut count = 0;
    let once = |_: &[Step]| {
        count += 1;
        if count == 40 {
            fail("once")
        } else {
            Answer::default()
        }
    };
    let failure = finish(
        start(&plan(&[model("m", TOYS)], "random(never)", 1), None, 1),
        once,
    )
    .0
    .view
    .failure
    .unwrap();
    assert_eq!(
        (failure.reproduced, failure.minimal, failure.shrunk_steps),
        (Some(false), false, 39)
    );
}

#[test]
fn a_walk_shrinks_through_guards_that_depend_on_an_executor_or_on_chance() {
    let polled = model(
        "m",
        "in >a /ready = false\n poll a>a\n away a>n\n back n>a\n go a>b [ready]",
    );
    let tell = |walk: &[Step]| match has(walk, &["b"]) {
        true => fail("bug"),
        false => Answer {
            data: json!({ "ready": walk.iter().filter(|step| step.name == "poll").count() > 2 })
                .as_object()
                .unwrap()
                .clone(),
            ..Answer::default()
        },
    };
    for seed in 0..8 {
        let failure = |model: &Value| {
            finish(
                start(
                    &plan(std::slice::from_ref(model), "random(never)", seed),
                    None,
                    1,
                ),
                tell,
            )
            .0
            .view
            .failure
            .unwrap()
        };
        assert_eq!(
            failure(&polled).shrunk.join(" "),
            "in a poll a poll a poll a go b"
        );
        assert_eq!(
            failure(&model(
                "m",
                "in >a\n stay a>a\n go a>b [Math.random() < 0.3]"
            ))
            .reproduced,
            Some(true)
        );
    }
}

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
        for manner in ["random", "weighted_random", "quick_random", "a_star", "shortest_all_paths"] {
            let (models, generator) = ([model("m", &edges)], format!("{manner}(edge_coverage(100))"));
            let names = walk_of(&models, &generator, seed).unwrap();
            let taken = std::collections::BTreeSet::from_iter(names[1..].windows(3).step_by(2).map(|three| format!("{} {}>{}", three[1], three[0], three[2])));
            prop_assert_eq!(taken, edges.lines().skip(1).map(str::to_owned).collect());
            let mut executed = Vec::new();
            let note = |walk: &[Step]| {
                executed.push(walk[walk.len() - 1].name.clone());
                Answer::default()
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
    fn any_failing_walk_shrinks_to_the_shortest(seed: u64, executors in 1..3_u64) {
        let bug = |walk: &[Step]| if has(walk, &["y", "down", "down", "c"]) { fail("bug") } else { Answer::default() };
        let failure = finish(start(&plan(&[model("m", TOYS)], "random(never)", seed), None, executors), bug).0.view.failure.unwrap();
        prop_assert_eq!(failure.shrunk.len(), "in y z up up down down look".split(' ').count() * 2, "{:?}", failure.shrunk);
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

#[test]
#[ignore = "needs $TESTRIG_MODEL_CORPUS"]
fn the_corpus_loads_and_four_executors_divide_its_largest_model() {
    let folder = std::path::PathBuf::from(std::env::var("TESTRIG_MODEL_CORPUS").unwrap());
    let expected: serde_json::Map<_, _> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert!(expected.len() >= 9);
    for (file, facts) in &expected {
        let document = Document::read(&[folder.join(file)]).unwrap();
        assert_eq!(
            json!([
                document.count_models(),
                document.size().0,
                document.size().1
            ]),
            json!([facts["models"], facts["vertices"], facts["edges"]])
        );
        assert_eq!(
            check(&Rc::new(Graph::new(document).unwrap()), None).faults,
            [""; 0],
            "{file}"
        );
        let files = [file.as_str()].into_iter().chain(
            file.contains("checkout")
                .then_some("altwalker-navigation.json"),
        );
        let mut draft = Draft::from_model(
            Document::read(&Vec::from_iter(files.map(|file| folder.join(file))))
                .unwrap()
                .facts(),
        );
        draft.set("model.seed=1").unwrap();
        let plan = draft.finish().unwrap();
        let [(alone, long), (together, short)] =
            [1, 4].map(|executors| finish(start(&plan, None, executors), passes));
        assert_eq!(
            [alone.view.progress, together.view.progress],
            [1.0; 2],
            "{file}"
        );
        assert!(
            file != "SuperLarge.json" || long > 3 * short,
            "{long} rounds, and {short}"
        );
    }
}
