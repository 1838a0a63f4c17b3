use std::sync::Arc;

use futures_util::FutureExt;
use rquickjs::IntoJs;
use serde_json::json;
use testrig_load::Meter;
use testrig_metrics::ValueKind;

use crate::testing::{Files, block, default_scenario, listening_meter, user_id};
use crate::{IterationFacts, ScenarioFacts, Script, Settings, Vm};

pub async fn start(script: &str, settings: Settings, meter: &Meter) -> Vm {
    let script = Script::new(Arc::new(Files::new(script)), settings).unwrap();
    Vm::start(&script, user_id(1), meter).await.unwrap()
}

#[test]
fn inspection_gives_options_functions_and_metrics() {
    let script = r#"import { Trend } from "k6/metrics"; new Trend("wait", true);
        export const options = { vus: 2, duration: undefined }, count = 1;
        export function buy() {}"#;
    let found = block(async {
        start(script, Settings::default(), &Meter::alone(""))
            .await
            .inspect()
            .await
            .unwrap()
    });
    assert_eq!(
        (found.options, found.functions),
        (json!({ "vus": 2 }), vec!["buy".to_owned()])
    );
    let last = found.metrics.last().unwrap();
    assert_eq!(
        (&*last.name, last.kind, last.is_time),
        ("wait", ValueKind::Distribution, true)
    );
}

#[test]
fn a_user_takes_the_tags_and_variables_of_each_scenario() {
    let script = r#"import exec from "k6/execution";
        export function buy() { console.log(__ENV, exec.vu.tags, __ITER, exec.vu.iterationInScenario, exec.test.options); exec.vu.tags.own = 1; }"#;
    let pair = |name: &str, value: &str| [(name.to_owned(), value.to_owned())].into();
    let settings = Settings {
        env: pair("A", "run"),
        tags: pair("t", "run"),
        system_tags: Some(["scenario".to_owned()].into()),
        options: json!({ "vus": 1 }),
        ..Settings::default()
    };
    let scenario = |name: &str| ScenarioFacts {
        name: name.to_owned(),
        exec: "buy".to_owned(),
        ..ScenarioFacts::default()
    };
    let [a, b] = [
        ScenarioFacts {
            env: pair("A", "a"),
            tags: pair("t", "a"),
            ..scenario("a")
        },
        scenario("b"),
    ]
    .map(Arc::new);
    let (meter, lines) = listening_meter();
    block(async {
        let mut vm = start(script, settings, &meter).await;
        for scenario in [&a, &b, &a] {
            vm.iterate(scenario, IterationFacts::default(), None, &meter)
                .await
                .unwrap();
        }
        let missing = vm
            .iterate(&default_scenario(), IterationFacts::default(), None, &meter)
            .await;
        assert_eq!(
            missing.unwrap_err().message,
            "Error: the script exports no function `default`"
        );
    });
    assert_eq!(
        lines.take(),
        [
            r#"{"A":"a"} {"t":"a","scenario":"a"} 0 0 {"vus":1}"#,
            r#"{"A":"run"} {"t":"run","scenario":"b"} 1 0 {"vus":1}"#,
            r#"{"A":"a"} {"t":"a","scenario":"a"} 2 1 {"vus":1}"#,
        ]
    );
}

#[test]
fn a_summary_gives_text_and_bytes() {
    let script = "export const handleSummary = async (data) => ({ stdout: data.text, 'a.bin': data.text ? new Uint8Array([1]).buffer : 5 });";
    let meter = Meter::alone("");
    block(async {
        let mut vm = start(script, Settings::default(), &meter).await;
        let files = vm.summary(r#"{"text":"hi"}"#, &meter).await.unwrap();
        assert_eq!(
            files,
            [
                ("stdout".to_owned(), b"hi".to_vec()),
                ("a.bin".to_owned(), vec![1])
            ]
        );
        let refused = vm.summary(r#"{"text":""}"#, &meter).await.unwrap_err();
        assert!(
            refused
                .message
                .ends_with("a string or an ArrayBuffer for `a.bin`"),
            "{refused}"
        );
    });
}

#[test]
fn an_interrupted_iteration_leaves_no_trace_and_a_usable_user() {
    for wait in [
        "try { group('g', () => check(1, { slow: () => sleep(1e9) })); } finally { console.log('finally'); }",
        "await new Promise((resolve) => setTimeout(resolve, 1e12)); console.log('after');",
        "for (;;) try { new Promise(() => sleep(1e9)); } catch {}",
        "for (;;) new Promise(() => { for (;;); });",
        "for (;;) await 0;",
    ] {
        let script = format!(
            r#"import {{ check, group, sleep }} from "k6"; import exec from "k6/execution";
            export default async () => {{
                if (__ITER === 1) return console.log([exec.vu.tags.group, exec.instance.iterationsInterrupted]);
                Promise.resolve().then(() => __ITER === 1 && console.log("old job"));
                {wait}
            }};"#
        );
        let ((meter, lines), scenario, facts) = (
            listening_meter(),
            default_scenario(),
            IterationFacts::default(),
        );
        block(async {
            let mut vm = start(&script, Settings::default(), &meter).await;
            for _ in 0..2 {
                let unfinished = async {
                    let mut iteration = std::pin::pin!(vm.iterate(&scenario, facts, None, &meter));
                    // The first slice can end before the script has come to its wait.
                    (0..20).all(|_| iteration.as_mut().now_or_never().is_none())
                };
                assert!(unfinished.await, "{wait}");
                if lines.borrow().is_empty() {
                    vm.interrupt();
                    vm.iterate(&scenario, facts, None, &meter).await.unwrap();
                }
            }
        });
        assert_eq!(lines.take(), [r#"["",1]"#], "{wait}");
        let taken = meter.take().seconds;
        let count = |name| {
            taken
                .values()
                .map(|second| second.series.all().count(name))
                .sum::<u64>()
        };
        assert_eq!(
            (count("script.iterations"), count("checks")),
            (1, 0),
            "{wait}"
        );
    }
}

#[test]
fn a_promises_future_goes_on_while_the_script_is_blocked() {
    let (meter, lines) = listening_meter();
    let script = "export default () => { later().then(console.log, (error) => console.log(error.message)); console.log(blocked()); };";
    block(async {
        let mut vm = start(script, Settings::default(), &meter).await;
        let defined = vm.run_native(|ctx| {
            let signal = std::rc::Rc::new(tokio::sync::Notify::new());
            let sender = signal.clone();
            crate::values::set_function(&ctx.globals(), "later", move |ctx| {
                let sender = sender.clone();
                crate::event_loop::promise(&ctx, async move { sender.notify_one() }, |ctx, ()| {
                    "settled".into_js(ctx)
                })
            })?;
            crate::values::set_function(&ctx.globals(), "blocked", move |ctx: rquickjs::Ctx| {
                crate::event_loop::block_on(&ctx, signal.notified()).map(|()| "woken")
            })
        });
        defined.await.unwrap();
        vm.iterate(&default_scenario(), IterationFacts::default(), None, &meter)
            .await
            .unwrap();
    });
    assert_eq!(lines.take(), ["woken", "settled"]);
}

#[test]
fn a_panic_ends_only_its_own_user() {
    for call in [
        "direct();",
        "try { direct(); } catch {}",
        "[1].map(awaited);",
        "Promise.resolve().then(direct);",
    ] {
        let meter = Meter::alone("");
        block(async {
            let mut vm = start(
                &format!("export default () => {{ {call} }};"),
                Settings::default(),
                &meter,
            )
            .await;
            let defined = vm.run_native(|ctx| {
                crate::values::set_function(&ctx.globals(), "direct", || -> () {
                    panic!("broken")
                })?;
                crate::values::set_function(&ctx.globals(), "awaited", |ctx: rquickjs::Ctx| {
                    crate::event_loop::block_on::<_>(&ctx, async { assert_eq!("broken", "") })
                })
            });
            defined.await.unwrap();
            let ended = vm
                .iterate(&default_scenario(), IterationFacts::default(), None, &meter)
                .await;
            let exception = ended.expect_err(call);
            assert!(
                exception.cause.starts_with("internal error")
                    && exception.message.contains("broken"),
                "{call}: {exception:?}"
            );
            assert!(vm.is_spent());
        });
    }
}
