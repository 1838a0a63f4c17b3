use std::sync::Arc;
use std::time::Duration;

use testrig_load::Meter;

use super::life_cycle::start;
use crate::testing::{Files, block, default_scenario, listening_meter, run, run_with, user_id};
use crate::{Exception, IterationFacts, Limits, Script, Settings, Vm};

fn limited(change: impl FnOnce(&mut Limits)) -> Settings {
    let mut settings = Settings::default();
    change(&mut settings.limits);
    settings
}

async fn iterate(vm: &mut Vm, meter: &Meter) -> Result<(), Exception> {
    vm.iterate(&default_scenario(), IterationFacts::default(), None, meter)
        .await
}

#[test]
fn endless_computation_ends_its_iteration_with_its_line() {
    for endless in [
        "for (;;) Math.random();",
        "Object(); for (;;) try { while (true); } catch {} finally { continue; }",
        "for (;;) await 0;",
        "const again = () => { Promise.resolve().then(again); }; again();",
        "for (;;) sleep(0);",
        "for (;;) 'x'.repeat(1e7).toUpperCase();",
        "/(a+)+b/.test('a'.repeat(99));",
    ] {
        let script = format!(
            "import {{ sleep }} from 'k6'; export const options = {{ iterations: 2 }};
            export default async () => {{ if (__ITER) return console.log('next');\n{endless}\n}};"
        );
        let settings = limited(|limits| limits.iteration_cpu = Duration::from_millis(20));
        let ran = block(run_with(Files::new(&script), settings));
        let cause = &*ran.exceptions[0].cause;
        // A chain of promises can be stopped between two jobs, where it has no line.
        let is_chain = endless.contains("await") || endless.contains("then");
        let is_between_jobs = is_chain && cause == "endless computation";
        assert!(
            is_between_jobs || cause == "endless computation at main.js:3",
            "{endless}: {cause}"
        );
        assert_eq!(ran.lines, ["next"], "{endless}");
    }
}

#[test]
fn a_user_that_computes_lets_the_others_run() {
    let (meter, lines) = listening_meter();
    block(async {
        let mut busy = start(
            "export default () => { for (;;); };",
            Settings::default(),
            &meter,
        )
        .await;
        let script = "import { sleep } from 'k6'; export default () => { sleep(0.002); console.log('served'); };";
        let mut other = start(script, Settings::default(), &meter).await;
        tokio::select! {
            biased;
            ended = iterate(&mut busy, &meter) => panic!("{ended:?}"),
            ended = iterate(&mut other, &meter) => ended.unwrap(),
        }
    });
    assert_eq!(lines.take(), ["served"]);
}

#[test]
fn recursion_of_any_kind_is_a_range_error() {
    for deep in [
        "const f = () => f() + 1; f();",
        "const f = () => group('', f); f();",
        "const f = () => check(1, { f }); f();",
        "const f = () => [1].map(f); f();",
        "const o = { toJSON() { console.debug(o); return JSON.stringify([o]); } }; JSON.stringify(o);",
        "let o = []; for (let i = 0; i < 1e5; i++) o = [o]; JSON.stringify(o);",
        "JSON.parse('['.repeat(1e6));",
        "let p = {}; for (let i = 0; i < 1e5; i++) p = new Proxy(p, {}); p.x;",
        "const o = {}; o.toString = fail.bind(null, o); fail(o);",
    ] {
        let ran = run(&format!(
            "import {{ check, fail, group }} from 'k6';\nexport default () => {{ {deep} }};"
        ));
        assert_eq!(ran.exceptions[0].cause, "RangeError at main.js:2", "{deep}");
    }
    let ran = run("export default () => new RegExp('('.repeat(1e5) + ')'.repeat(1e5));");
    assert_eq!(ran.exceptions[0].cause, "SyntaxError at main.js:1");
}

#[test]
fn a_user_that_eats_memory_is_spent_and_freed() {
    for greedy in [
        "const all = Array(); for (;;) try { all.push({}); } catch {}",
        "let list = Object(); for (;;) list = { list };",
        "try { new ArrayBuffer(2 ** 30); } catch { for (;;); }",
        "for (let text = 'x'; ; text = text.repeat(2));",
        "const all = []; for (;;) all.push(await (async () => 'x'.repeat(999))());",
        "for (;;) setTimeout(Object, 1e9);",
        "for (;;) Promise.reject(1);",
    ] {
        let meter = Meter::alone("");
        block(async {
            let script = format!("export default async () => {{\n{greedy}\n}};");
            let mut vm = start(
                &script,
                limited(|limits| limits.user_memory = 2 << 20),
                &meter,
            )
            .await;
            let exception = iterate(&mut vm, &meter).await.unwrap_err();
            let place = if greedy.contains("await") {
                ""
            } else {
                " at main.js:2"
            };
            assert!(
                exception
                    .cause
                    .starts_with(&format!("out of memory{place}")),
                "{greedy}: {exception:?}"
            );
            assert!(vm.is_spent() && iterate(&mut vm, &meter).await.is_err());
            assert_eq!(vm.memory(), 0, "{greedy}");
        });
    }
}

#[test]
fn greedy_users_share_one_limit_that_spares_modest_ones() {
    let script = "const kept = []; export default () => { kept.push(new ArrayBuffer(__VU < 3 ? 9 << 20 : 1e5)); };";
    let settings = limited(|limits| limits.total_memory = 16 << 20);
    let (script, meter) = (
        Script::new(Arc::new(Files::new(script)), settings).unwrap(),
        Meter::alone(""),
    );
    block(async {
        let (mut users, mut messages) = (Vec::new(), Vec::new());
        for number in 1..=3 {
            let mut vm = Vm::start(&script, user_id(number), &meter).await.unwrap();
            messages.push(iterate(&mut vm, &meter).await.err().map(|one| one.message));
            users.push(vm);
        }
        assert!(
            matches!(&messages[..], [None, Some(text), None] if text.contains("16 MiB of memory together")),
            "{messages:?}"
        );
    });
}

#[test]
fn a_shared_array_is_built_once_and_counts_for_no_user() {
    let script = r#"import { sleep } from "k6"; import { SharedArray } from "k6/data";
        const rows = new SharedArray("rows", () => { console.log("built"); sleep(0.001); return Array.from({ length: 40 }, () => "x".repeat(1e5)); });
        export default () => console.log(rows[39].length);"#;
    let settings = limited(|limits| limits.user_memory = 1 << 20);
    let (script, (meter, lines)) = (
        Script::new(Arc::new(Files::new(script)), settings).unwrap(),
        listening_meter(),
    );
    block(async {
        let users = tokio::join!(
            Vm::start(&script, user_id(1), &meter),
            Vm::start(&script, user_id(2), &meter)
        );
        for mut vm in [users.0.unwrap(), users.1.unwrap()] {
            iterate(&mut vm, &meter).await.unwrap();
        }
    });
    assert_eq!(lines.take(), ["built", "100000", "100000"]);
}

#[test]
fn a_user_stays_small_although_its_iterations_leave_cycles() {
    let script = r#"import { check, group } from "k6";
        export default async () => {
            const cycle = { ["key" + __ITER]: () => cycle };
            group("g", () => check(cycle, { ["check " + __ITER]: true }, { tag: __ITER }));
            await new Promise((resolve) => setTimeout(resolve));
            if (__ITER % 2) throw new Error(__ITER);
        };"#;
    let meter = Meter::alone("");
    block(async {
        let mut vm = start(script, Settings::default(), &meter).await;
        for _ in 0..3_000 {
            _ = iterate(&mut vm, &meter).await;
            assert!(vm.memory() < 220 << 10, "{}", vm.memory());
        }
    });
}
