//! Generators, goals and checks.

use super::*;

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
    let edges = "in >a /n = 0\n end a>b /n = 0\n lost z>a\n typo a>a [n +* 1]\n unknown a>a [m()]\n shut a>a [0 > 1]";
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
        "`0 > 1` never holds",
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
