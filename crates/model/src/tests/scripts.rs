//! Declarations in scripts, and what a check may conclude from the variables that it sees.

use super::*;
use crate::script::Variables;

/// A door on which one can knock.
fn door(start: &str, knock: &str, guard: &str) -> [Value; 1] {
    let mut door = model("m", "in >a\n knock a>a\n open a>b\n close b>a");
    door["actions"] = json!([start]);
    door["edges"][1]["actions"] = json!([knock]);
    door["edges"][2]["guard"] = guard.into();
    [door]
}

fn graph(models: &[Value]) -> Rc<Graph> {
    Graph::new(document(models)).unwrap().into()
}

#[test]
fn a_declaration_anywhere_in_an_action_can_run_twice() {
    for (action, variables) in [
        ("n++; let twice = n * 2", json!({ "twice": 4 })),
        (
            "n++\nconst a = 1, [b, { c }] = [n, { c: 3 }];let{d}={d:n}",
            json!({ "a": 1, "b": 2, "c": 3, "d": 2 }),
        ),
        (
            "/* first */ let\ta = ++n // let b\nlet /* c */ c = a",
            json!({ "a": 2, "c": 2 }),
        ),
        (
            "let a, b = 1, c\nif (++n == 1) a = c = 5",
            json!({ "b": 1 }),
        ),
        ("let a; var b, c; if (++n == 1) c = 5", json!({ "c": 5 })),
        (
            "class A { v() { return 7 } } v = new A().v(); n++",
            json!({ "v": 7 }),
        ),
        (
            "let global.a = ++n; var global.b = 1",
            json!({ "global.a": 2, "global.b": 1 }),
        ),
        (
            "n++; { let n = 9; const inner = 1 } for (let i = 0; i < 2; i++);",
            json!({}),
        ),
        (
            "n++; s = ['; let a', `;${'; const b'}`, /;let c/.source, { let: 1 }.let]",
            json!({ "s": ["; let a", ";; const b", ";let c", 1] }),
        ),
        (
            "fs = []; for (let i = 0; i < 2; i++) fs.push(() => i); n += fs[1](); fs = fs[0]()",
            json!({ "fs": 0 }),
        ),
    ] {
        let graph = graph(&door("let n = 0", action, ""));
        let knock = graph.ids().find(|&id| graph[id].name() == "knock").unwrap();
        let mut own = Variables::new(&graph, 0).unwrap();
        (0..2).for_each(|_| own.enter(knock).unwrap());
        let mut data = own.data(0).unwrap();
        assert_eq!(
            (data.remove("n"), data.into()),
            (Some(json!(2)), variables),
            "{action}"
        );
    }
}

#[test]
fn a_check_never_faults_a_guard_that_a_walk_opens() {
    // With whether the lookahead can follow it.
    for (start, knock, guard, is_seen) in [
        ("k = 1; let n = 0", "n++", "const most = 2; n > most", true),
        ("s = new Set()", "s.add(s.size % 3)", "s.size > 1", true),
        (
            "m = new Map([[1, { n: 0 }]])",
            "m.get(1).n = 1",
            "m.get(1).n",
            true,
        ),
        ("x = Infinity", "x = Math.min(x, 5)", "x == 5", true),
        ("x = NaN", "x = Number.isNaN(x) ? -0 : x", "1 / x < 0", true),
        (
            "x = undefined; o = { k: undefined }",
            "x = 'k' in o",
            "x",
            true,
        ),
        ("x = 1n", "x = x * 2n % 7n", "x === 4n", true),
        ("a = []; b = a; a.push(a)", "a[1] = 1", "b[0][1]", true),
        ("d = new Date(0)", "d.setTime(5)", "d.getTime() == 5", true),
        (
            "class C { n = 0; up() { this.n = 1 } } c = new C()",
            "c.up()",
            "c.n",
            true,
        ),
        (
            "o = { n: 0, up() { this.n = 1 } }; r = /1/",
            "o.up()",
            "r.test(o.n)",
            true,
        ),
        (
            "up = (n => () => ++n)(0); x = 0",
            "x = up() > 9",
            "x",
            false,
        ),
        ("f = () => false", "f = () => true", "f()", false),
        ("a = []; global.a = a", "a[0] = 1", "global.a[0]", false),
        ("a = []", "a.flag = true", "a.flag", false),
        ("Math.n = 0", "Math.n++", "Math.n > 5", false),
        ("escape = 0", "escape++", "escape > 5", false),
        ("t = new Uint8Array(1)", "t[0]++", "t[0] > 5", false),
        ("n = 0", "", "++n > 5", false),
    ] {
        let models = door(start, knock, guard);
        let names = walk_of(&models, "random(reached_edge(open))", 1);
        assert!(names.is_ok(), "{start}: {names:?}");
        let found = check(&graph(&models), None);
        assert!(
            found.faults.is_empty() && found.notes.is_empty(),
            "{start}: {found:?}"
        );
        if is_seen {
            let shortest = walk_of(&models, "a_star(reached_edge(open))", 1).unwrap();
            assert!(shortest.len() <= 10, "{start}: {shortest:?}");
        }
    }
}

#[test]
fn a_check_never_faults_a_guard_that_an_executor_opens() {
    for (start, knock, guard, data) in [
        ("paid = false", "", "paid", json!({ "paid": true })),
        (
            "paid = false",
            "paid = false",
            "paid",
            json!({ "paid": true }),
        ),
        ("n = 0", "n = (n + 1) % 3", "n > 5", json!({ "n": 9 })),
        (
            "global.n = 0",
            "global.n = 1",
            "global.n > 5",
            json!({ "global.n": 9 }),
        ),
        ("", "", "paid", json!({ "paid": true })),
        (
            "cart = null",
            "",
            "cart.items > 0",
            json!({ "cart": { "items": 1 } }),
        ),
    ] {
        let models = door(start, knock, guard);
        let answer = |_: &[Step]| StepResult {
            data: data.as_object().unwrap().clone(),
            ..StepResult::default()
        };
        let (progress, _) = finish(super::start(&plan(&models, "", 1), None, 1), answer);
        assert_eq!(progress.view.coverage.uncovered(), 0, "{guard}");
        let found = check(&graph(&models), None);
        assert!(found.faults.is_empty() && found.is_doubtful, "{found:?}");
        assert!(
            found.notes[0].contains("unless an executor's `data`"),
            "{found:?}"
        );
    }
}

#[test]
fn a_check_still_faults_what_no_walk_gets_through() {
    for (start, knock, guard, fault) in [
        ("n = 0", "n++", "false", "never holds"),
        ("", "", "1 > 2", "never holds"),
        ("f = () => 1", "f()", "typo()", "typo is not defined"),
        ("n = 0", "n = typo", "", "typo is not defined"),
        ("", "", "}); (function () {", "SyntaxError"),
    ] {
        let faults = check(&graph(&door(start, knock, guard)), None).faults;
        assert!(faults.len() == 1 && faults[0].contains(fault), "{faults:?}");
    }
    for (start, knock, guard, note) in [
        (
            "s = new Set()",
            "s.add(s.size % 3)",
            "s.size > 3",
            "never holds",
        ),
        (
            "let x = Infinity",
            "const y = 5; x = y",
            "x == 4",
            "never holds",
        ),
        ("f = () => false", "", "f()", "no walk was found"),
    ] {
        let found = check(&graph(&door(start, knock, guard)), None);
        assert!(
            found.is_doubtful && found.notes[0].contains(note),
            "{found:?}"
        );
    }
}
