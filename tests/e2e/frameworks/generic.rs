//! Any other framework: what counts as evidence, and how much of it there may be.

use crate::harness::Lab;

#[test]
fn a_batch_that_exits_early_passes_no_test_that_it_left() {
    let script =
        |report| format!("for id; do case $id in 3) exit 0;; 4) exit 1;; esac; {report} done");
    let lab = Lab::without_hub();
    for report in ["", "echo \"ok - $id\"; echo 1..1; exit;"] {
        lab.write("check.sh", script(report));
        lab.write(
            "plan.toml",
            "[tests]\nlist = 'seq 8'\nrun = 'sh check.sh {ids}'",
        );
        lab.run("run plan.toml --slots 1 --out out").exits(1);
        assert_eq!(
            (&*lab.tally("outcome"), lab.test("4")["outcome"].as_str()),
            ("1 failed, 7 passed", Some("failed"))
        );
    }
}

#[test]
fn a_failure_counts_after_any_amount_of_output() {
    let lab = Lab::without_hub();
    let script = "echo 1..1; head -c 70000000 /dev/zero; echo; echo not ok 1 - last";
    lab.try_suite(
        &[("check.sh", script)],
        "--adapter generic -- sh check.sh",
        1,
    );
    assert_eq!(lab.tally("outcome"), "1 failed");
}

#[test]
fn one_command_may_give_more_results_than_fit_a_report_and_be_tried_again() {
    let lab = Lab::without_hub();
    let script = "echo 1..60000; seq -f 'ok - case %g' 59999; [ -e tried ] && echo ok - last || echo not ok - last; touch tried";
    lab.try_suite(
        &[("check.sh", script)],
        "--retries 1 --adapter generic -- sh check.sh",
        0,
    );
    assert_eq!(lab.tally("outcome"), "1 flaky, 59999 passed");
    assert_eq!(lab.result()["suite"]["counts"]["passed"], 59999);
    assert_eq!(lab.result()["suite"]["listed"], 1);
}

#[test]
fn only_takes_the_id_of_any_result() {
    let lab = Lab::without_hub();
    lab.write(
        "a.tap",
        "1..2\n# Subtest: cart\n    ok 1 - adds\n    1..1\nok 1 - cart\nnot ok 2 - tax\n",
    );
    lab.write(
        "plan.toml",
        "[tests]\nlist = 'ls a.tap plan.toml'\nrun = 'cat {id}'",
    );
    lab.run("run plan.toml --out out --only a.tap::cart::adds")
        .exits(0);
    lab.assert_outcomes("passed a.tap::cart::adds");
    lab.run("run plan.toml --out out --only a.tap::carts")
        .exits(3);
    lab.try_suite(&[], "--only tax --adapter generic -- cat a.tap", 1);
    lab.assert_outcomes("failed tax");
}

#[test]
fn durations_belong_to_a_project() {
    let lab = Lab::without_hub();
    for (project, slow) in [("shop", 8), ("blog", 1), ("shop", 8)] {
        let run = format!("['sh', '-c', 'echo {{id}} >>started; [ {{id}} != {slow} ] || sleep 2']");
        lab.write(
            &format!("{project}/plan.toml"),
            format!("[tests]\nlist = 'seq 8'\nrun = {run}"),
        );
        lab.write(&format!("{project}/started"), "");
        lab.run(&format!("run {project}/plan.toml --slots 2"))
            .exits(0);
    }
    let started = lab.read("shop/started");
    assert!(started.lines().take(7).any(|id| id == "8"), "{started}");
}

#[test]
fn a_suite_refuses_variables_but_fits_a_configuration_that_has_some() {
    let lab = Lab::without_hub();
    lab.write(
        "plan.toml",
        "[tests]\nrun = 'true'\n[variables]\nstage = 'qa'",
    );
    lab.run("check plan.toml").exits(2).says("[deploy.env]");
    lab.write("plan.toml", "[tests]\nrun = 'true'");
    lab.write("qa.toml", "[variables]\nstage = 'qa'");
    lab.run("check plan.toml --config qa.toml").exits(0);
}
