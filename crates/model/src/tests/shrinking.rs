//! Failures, and what they shrink to.

use super::*;

#[test]
fn shrinking_does_not_slip_to_another_failure() {
    let plan = plan(&[model("m", TOYS)], "random(never)", 3);
    let mut is_first = true;
    let two_bugs = |walk: &[Step]| match () {
        () if has(walk, &["down", "x", "y", "c"]) => {
            is_first = false;
            StepResult::failure(format!("{} items in [{:?}]", walk.len(), walk[2].name))
        }
        () if !is_first && walk.len() < 8 && has(walk, &["c"]) => StepResult::failure("too soon"),
        () => StepResult::default(),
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
            StepResult::failure("once")
        } else {
            StepResult::default()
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
        true => StepResult::failure("bug"),
        false => StepResult {
            data: json!({ "ready": walk.iter().filter(|step| step.name == "poll").count() > 2 })
                .as_object()
                .unwrap()
                .clone(),
            ..StepResult::default()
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
