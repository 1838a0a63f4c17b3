//! Public JUnit reports and their schema, in the folder that `TESTRIG_JUNIT_CORPUS` names.

use serde_json::Value;

use crate::harness::Lab;

fn corpus() -> String {
    std::env::var("TESTRIG_JUNIT_CORPUS").expect("TESTRIG_JUNIT_CORPUS names the folder of reports")
}

impl Lab {
    fn validate_junit(&self) {
        self.shell(&format!(
            "xmllint --noout --schema '{}/junit-10.xsd' out/junit.xml",
            corpus()
        ))
        .finish()
        .exits(0);
    }
}

#[test]
#[ignore = "needs the corpus, and xmllint"]
fn every_report_of_the_corpus_is_read_rightly() {
    let lab = Lab::without_hub();
    let expected: Value =
        serde_json::from_slice(&std::fs::read(corpus() + "/expected.json").unwrap()).unwrap();
    assert!(expected.as_object().unwrap().len() > 1);
    for (name, counts) in expected.as_object().unwrap() {
        let count = |key: &str| counts[key].as_u64().unwrap();
        let failed = count("failed") + count("errored");
        let line = format!(
            "test --adapter generic --out out -- cp '{}/{name}' {{report}}",
            corpus()
        );
        lab.run(&line).exits((failed > 0).into());
        let seen = &lab.result()["suite"]["counts"];
        assert_eq!(
            ["passed", "failed", "skipped"].map(|key| seen[key].clone()),
            [count("passed"), failed, count("skipped")],
            "{name}"
        );
        assert_eq!(lab.tests().len() as u64, count("testcases"), "{name}");
        lab.validate_junit();
    }
}

#[test]
#[ignore = "needs the corpus, and xmllint"]
fn junit_xml_with_every_outcome_fits_the_schema_of_the_corpus() {
    let lab = Lab::without_hub();
    let script = r"printf '\033[1m\001\357\277\276<&]]>'; case $1 in 1) ;; 2) [ -e mark ] || ! touch mark;; 3) kill -9 $$;; 4) sleep 600;; 5) printf '\n1..0 # SKIP\n';; *) false;; esac";
    lab.shell_suite(r"seq 5; printf '\042\001<\n'", script, "retries = 1\nonly = ['1', '2', '3', '4', '5', \"\\\"\\u0001<\", 'gone']\n[timeouts]\ntest = '1s'");
    lab.run("run plan.toml --out out").exits(1);
    assert_eq!(
        lab.tally("outcome"),
        "1 crashed, 1 failed, 1 flaky, 1 not_executed, 1 passed, 1 skipped, 1 timed_out"
    );
    lab.validate_junit();
}
