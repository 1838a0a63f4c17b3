//! Executors that come, answer and go.

use super::*;

#[test]
fn a_dead_end_starts_a_new_walk() {
    let plan = plan(
        &[model("m", "in >a\n left a>b\n right a>c")],
        "random(edge_coverage(100))",
        1,
    );
    let progress = finish(start(&plan, None, 1), passes).0;
    assert_eq!(
        (
            progress.view.walks,
            progress.view.coverage.uncovered(),
            progress.ending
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
    let tell = |walk: &[Step]| StepResult {
        data: json!({ "global.ready": walk.len() > 7 })
            .as_object()
            .unwrap()
            .clone(),
        ..StepResult::default()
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
fn a_guard_may_need_what_an_executor_has_yet_to_say_however_many_there_are() {
    let plan = plan(
        &[model(
            "m",
            "in >a /user = null\n poll a>b\n again b>a\n go b>c [user.tries > 20]",
        )],
        "quick_random(edge_coverage(100))",
        1,
    );
    let tell = |walk: &[Step]| StepResult {
        data: json!({ "user": { "tries": walk.len() } })
            .as_object()
            .filter(|_| walk.len() > 3)
            .cloned()
            .unwrap_or_default(),
        ..StepResult::default()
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
        execution.answer(ExecutorId(0), &StepResult::default(), false);
        assert_eq!(
            execution.report().progress.view.coverage.edges_covered,
            edges
        );
    }
}

#[test]
fn a_failure_outside_a_walk_fails_too() {
    for name in [LAUNCH, ABORT] {
        let fails = |walk: &[Step]| {
            if walk[walk.len() - 1].is(name) {
                StepResult::failure("no")
            } else {
                StepResult::default()
            }
        };
        let progress = finish(start(&plan(&[model("m", RING)], "", 1), None, 1), fails).0;
        assert_eq!(progress.view.failure.unwrap().step, name);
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
