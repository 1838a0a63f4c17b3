use testrig_metrics::names;

use crate::testing::{Files, Run, block, run_with};
use crate::{Settings, Submetric};

fn submetric(metric: &str, tags: &[(&str, &str)], series: &str) -> Submetric {
    Submetric {
        metric: metric.to_owned(),
        tags: Vec::from_iter(tags.iter().map(|tag| (tag.0.to_owned(), tag.1.to_owned()))),
        series: series.to_owned(),
        has_threshold: true,
    }
}

fn run(script: &str, submetrics: Vec<Submetric>) -> Run {
    let tags = [("site".to_owned(), "eu".to_owned())].into();
    block(run_with(
        Files::new(script),
        Settings {
            submetrics,
            tags,
            ..Settings::default()
        },
    ))
}

#[test]
fn a_sample_goes_to_each_submetric_whose_tags_it_has() {
    let script = r#"import { group } from "k6"; import exec from "k6/execution"; import { Counter } from "k6/metrics";
        const sold = new Counter("sold");
        export default () => {
            sold.add(1);
            sold.add(10, { site: "us", size: 2 });
            exec.vu.tags.size = 2;
            group("cart", () => sold.add(100));
        };"#;
    let ran = run(
        script,
        vec![
            submetric("sold", &[], "sold"),
            submetric("sold", &[("site", "eu"), ("scenario", "default")], "in eu"),
            submetric("sold", &[("size", "2")], "of size"),
            submetric("sold", &[("group", "::cart")], "in cart"),
            submetric("group_duration", &[("group", "::cart")], "cart time"),
        ],
    );
    let counts = ["sold", "in eu", "of size", "in cart"].map(|name| ran.series.all().count(name));
    assert_eq!(counts, [111, 101, 110, 100]);
    for name in ["cart time", "group_duration", "iteration_duration"] {
        assert_eq!(ran.series.all().named(name).count(), 1, "{name}");
    }
}

#[test]
fn only_checks_without_a_threshold_count_as_failed_checks() {
    let script = r#"import { check, group } from "k6";
        export default () => {
            group("cart", () => check(1, { judged: false, free: false, good: true }));
            try { check(1, { throws: () => null.id }); } catch {}
        };"#;
    let ran = run(
        script,
        vec![submetric("checks", &[("check", "judged")], "judged")],
    );
    let all = ran.series.all();
    assert_eq!(
        [names::CHECKS, names::FAILED_CHECKS, "judged"].map(|name| all.rate(name)),
        [(1, 4), (2, 3), (0, 1)]
    );
    let good = all.filter(|tags| {
        tags.get(names::CHECK) == Some("good") && tags.get(names::GROUP) == Some("::cart")
    });
    assert_eq!(good.rate(names::CHECKS), (1, 1));
}
