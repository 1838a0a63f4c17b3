//! Items that are shuffled, and lines and keys that are drawn at random.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::Caveat;

fn word(seed: usize) -> String {
    let mut rng = StdRng::seed_from_u64(seed as u64);
    (0..7).map(|_| rng.random_range('a'..='z')).collect()
}

#[test]
fn a_shuffled_item_keeps_its_lines_whatever_its_markup() {
    let names = ["tea", "jam", "oat", "rye", "fig"];
    for (seed, item) in (0..).zip([
        "<dt>NAME</dt>\n<dd>PRICE</dd>\n",
        "<h2>NAME</h2>\n<p>PRICE EUR</p>\n",
        "<h2>NAME</h2><p>PRICE EUR</p>",
        "<div>\n<div>\nNAME\n</div>\n<div>\nPRICE\n</div>\n</div>\n",
        "<p>PRICE</p>\n<h3>NAME</h3>\n<a>Buy</a>\n",
        "NAME\nPRICE\n",
        "Name: NAME\nPrice: PRICE\n\n",
    ]) {
        let page = |order: usize, prices: [u8; 5]| {
            let mut items = Vec::from_iter(names.iter().zip(prices));
            items.shuffle(&mut StdRng::seed_from_u64(seed * 1000 + order as u64));
            let items = items.iter().map(|(name, price)| {
                item.replace("NAME", name)
                    .replace("PRICE", &price.to_string())
            });
            format!("<main>\n{}</main>\n", String::from_iter(items))
        };
        // A price that two items have is no line of its own.
        for [prices, exchanged] in [
            [[3, 4, 5, 6, 7], [4, 3, 5, 6, 7]],
            [[3, 4, 3, 4, 7], [4, 3, 3, 4, 7]],
        ] {
            let [good, bad] = [prices, exchanged]
                .map(|prices| Vec::from_iter((0..30).map(|order| page(order, prices))));
            check(|pass| page(pass, prices), &good, &bad);
        }
    }
}

#[test]
fn items_that_stayed_neighbours_by_chance_may_part() {
    let list = |order: &str| {
        String::from_iter(
            order
                .chars()
                .map(|one| format!("<dt>{one}</dt>\n<dd>{}</dd>\n", one as u8)),
        )
    };
    let orders = ["abcd", "cabd", "dcab", "abdc", "cdab", "dabc", "abcd"];
    check(|pass| list(orders[pass]), &[list("bdac")], &[]);
}

fn with_lines(lines: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let lines = String::from_iter(lines.into_iter().map(|line| format!("<p>{line}</p>\n")));
    format!("<h1>Shop</h1>\n{lines}<footer>v1</footer>\n")
}

#[test]
fn an_error_message_is_not_one_of_the_lines_that_come_and_go() {
    let (counts, error) = ([1, 2, 0, 3, 1, 2, 1], "Internal error occurred");
    let bad = [with_lines([error]), with_lines([&*word(1), "Error"])];
    let words = |pass: usize| with_lines((0..counts[pass]).map(|at| word(pass * 9 + at)));
    check(words, &[with_lines([word(98), word(99)])], &bad);
    check(
        |pass| with_lines((0..=pass).map(word)),
        &[with_lines((0..30).map(word))],
        &[with_lines([&*word(0), error])],
    );

    let sentence = |seed: usize| format!("Try our {} today", word(seed));
    let tips = |pass: usize| with_lines((0..counts[pass]).map(|at| sentence(pass * 9 + at)));
    check(tips, &[with_lines([sentence(99)])], &bad);

    let sayings = [
        "Time is money",
        "Haste makes waste",
        "All is well",
        "Look before you leap",
        "Less says more",
    ];
    let said = |pass: usize| with_lines((0..counts[pass]).map(|at| sayings[(pass * 3 + at) % 5]));
    check(said, &[with_lines([sayings[3]])], &bad);
    let (_, learned) = learn_in(
        &document("", &said(0)),
        (1..=6).map(|pass| response(said(pass))),
    );
    assert!(learned.caveats.keys().eq([&Caveat::RandomSentences]));
}

#[test]
fn an_object_keyed_by_random_words_takes_more_of_them_and_no_other_field() {
    let stock = |seeds: std::ops::Range<usize>, rest: &str| {
        let entries = String::from_iter(seeds.map(|seed| format!(r#","{}":5"#, word(seed))));
        format!(r#"{{"tea":1,"coconut":2{entries}{rest}}}"#)
    };
    let bad = |seeds: std::ops::Range<usize>| {
        [
            stock(seeds.clone(), r#","error":5"#),
            stock(seeds.clone(), r#","message":"boom""#),
            stock(seeds.clone(), "").replace(":2", ":5"),
            stock(seeds, "").replace("coconut", "peanuts"),
        ]
    };
    check(|pass| stock(0..pass, ""), &[stock(0..30, "")], &bad(0..9));
    check(
        |pass| stock(pass..pass + 1, ""),
        &[stock(30..31, "")],
        &bad(30..31),
    );
    let fields = |pass: usize| stock(0..0, &format!(r#","{}":5"#, word(pass % 4)));
    check(fields, &[], &[stock(30..31, "")]);
}

#[test]
fn lines_that_grow_may_have_braces_and_control_characters() {
    for text in [
        "{{ x }}",
        "{{x}}",
        "{word} {} {brace}",
        "\u{1}",
        "\u{1b}[1mhot\u{1b}[0m",
    ] {
        let page = |count: usize| {
            let items =
                String::from_iter((0..=count).map(|at| format!("<li>{text} {}</li>\n", at + 100)));
            format!("<h1>{text}</h1>\n<p>{text}:{count}:{text}</p>\n<ul>\n{items}</ul>\n")
        };
        let script = record(vec![exchange("GET /", "", "", &page(0))], "", "").script;
        let kept = (1..=6).map(|pass| response(placeholders::literal(page(pass).as_bytes())));
        let (script, learned) = learn_in(&parse(script.to_string()), kept);
        assert_eq!(learned.changes, [].into(), "{script}");
        let causes = |new: String| causes_in(&script, &response(page(0)), &response(new));
        assert_eq!(causes(page(20)), [""; 0], "{script}");
        assert_ne!(
            causes(page(20).replace(&format!("{text} 110"), "oops 110")),
            [""; 0],
            "{script}"
        );
    }
}

#[test]
fn a_list_that_may_later_lose_its_oldest_items_has_a_caveat() {
    let rows = |last: usize, most: usize| {
        String::from_iter(
            (1..=last)
                .rev()
                .take(most)
                .map(|id| format!("<li>Order {id}</li>\n")),
        )
    };
    let caveats = |make: &dyn Fn(usize) -> String| {
        let (_, learned) = learn_in(
            &document("", &make(0)),
            (1..=6).map(|pass| response(make(pass))),
        );
        Vec::from_iter(learned.caveats.into_keys())
    };
    assert_eq!(caveats(&|pass| rows(3 + pass, 20)), [Caveat::Growing]);
    assert_eq!(caveats(&|pass| rows(20 + pass, 20)), [Caveat::Growing]);
    assert_eq!(caveats(&|pass| products(1..5 + pass)), [Caveat::Growing]);
    assert_eq!(caveats(&|pass| products((1 + pass..9 + pass).rev())), []);
    assert_eq!(caveats(&|pass| format!("took {pass} ms")), []);
}
