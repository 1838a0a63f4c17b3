//! Lists whose items come and go.

use super::*;

#[test]
fn a_list_that_grows_keeps_its_steady_items_and_their_order() {
    let fresh = products(1..5).replace("2026-03-04", "2026-03-05");
    #[rustfmt::skip]
    let bad = [
        products([1, 2, 4, 5]), products([2, 1, 3, 4]), products([1, 2, 3]), products([1, 2, 2, 3, 4]), products([4, 1, 2, 3]),
        fresh.replace("\"price\":4", "\"price\":9"), fresh.replace("\"price\":1", "\"price\":9"), fresh.replace("2025", "2024"),
        fresh.replace("2026-03-05", "1970-01-01"), products(1..9).replace("\"id\":8", "\"id\":8,\"cost\":0"),
    ];
    check(
        |pass| products(1..5 + pass),
        &[fresh.clone(), products(1..30)],
        &bad,
    );
}

#[test]
fn a_list_of_the_latest_items_keeps_its_length_and_their_build() {
    let latest = |last: usize| products((last - 2..=last).rev());
    let bad = [
        products([20, 19]),
        latest(4).replace("\"price\":4", "\"price\":9"),
        latest(20).replace("oat", "ham"),
    ];
    check(|pass| latest(4 + pass), &[latest(20)], &bad);
    let pinned = |last: usize| products([1, last, last - 1]);
    check(
        |pass| pinned(5 + pass),
        &[pinned(20)],
        &[products([20, 19, 1])],
    );
    let ten = |last: usize| products((last - 9..=last).rev());
    check(
        |pass| ten(10 + pass),
        &[ten(18), ten(40)],
        &[products([12, 11, 10, 9, 8, 7, 6, 4, 3, 2])],
    );
}

#[test]
fn a_list_that_grows_and_is_shuffled_keeps_its_steady_items() {
    let shuffled = |pass: usize| products((0..4 + pass).map(|at| (at + pass) % (4 + pass) + 1));
    check(
        shuffled,
        &[products([3, 9, 1, 2, 4])],
        &[products([3, 9, 1, 4]), shuffled(2).replace("jam", "ham")],
    );
}

#[test]
fn a_count_is_tied_to_its_list() {
    let page = |count: usize, last: usize| {
        format!(r#"{{"count":{count},"items":{}}}"#, products(1..=last))
    };
    check(
        |pass| page(4 + pass, 4 + pass),
        &[page(12, 12), page(50, 10)],
        &[page(5, 4), page(0, 4), page(4, 6)],
    );
}

#[test]
fn an_object_whose_keys_are_fresh_ids_keeps_the_build_of_its_values() {
    let jobs = |id: usize, job: &str| format!(r#"{{"7":{{"n":"old"}},"{id}":{job}}}"#);
    let good = r#"{"n":"new"}"#;
    let bad = [
        jobs(99, "null"),
        jobs(99, r#"{"n":"odd"}"#),
        jobs(99, good).replace("old", "odd"),
        r#"{"7":{"n":"old"}}"#.into(),
    ];
    check(|pass| jobs(70 + pass, good), &[jobs(99, good)], &bad);
}

#[test]
fn a_second_page_that_old_items_move_through_keeps_their_values_and_order() {
    let names = [
        "Tea",
        "Jam",
        "Rye bread",
        "Ham",
        "Oat milk",
        "Fig",
        "Nut",
        "Egg",
        "Cod",
        "Leek",
    ];
    let item = |at: usize| json!({"id": at, "name": names[at], "price": 11 + at});
    let list = |places: &[usize]| Value::from_iter(places.iter().copied().map(item)).to_string();
    let rows = |places: &[usize]| {
        String::from_iter(
            places
                .iter()
                .map(|&at| format!("<li>{at}: <b>{}</b> {}</li>\n", names[at], 11 + at)),
        )
    };
    let pages = [&list as &dyn Fn(&[usize]) -> String, &rows];
    for page in pages {
        let bad = [
            page(&[6, 7, 8]).replace("18", "19"),
            page(&[7, 6, 8]),
            page(&[6, 7]),
        ];
        check(|pass| page(&[6 - pass, 7 - pass, 8 - pass]), &[], &bad);
    }
}

#[test]
fn an_older_copy_of_what_a_pass_adds_is_no_change_of_order() {
    let log = |last: usize| {
        let pair = |id: usize| {
            [
                json!({"did": "delete", "order": id}),
                json!({"did": "add", "order": 1}),
            ]
        };
        Value::from_iter(
            (7..=last)
                .rev()
                .flat_map(pair)
                .chain([json!("a"), json!("b")]),
        )
        .to_string()
    };
    check(
        |pass| log(7 + pass),
        &[log(20)],
        &[log(9).replace(r#""a","b""#, r#""b","a""#)],
    );
}

#[test]
fn the_item_at_the_growing_end_keeps_its_values_and_new_ones_stay_at_that_end() {
    let numbers = |last: usize, more: usize| {
        json!([&[5, 7, last][..], &Vec::from_iter(20..20 + more)].concat()).to_string()
    };
    check(
        |pass| numbers(9, pass),
        &[numbers(9, 9)],
        &[numbers(8, 2), "[5,7,20,21]".into(), "[20,5,7,9]".into()],
    );
    let name = |id: usize| {
        [
            "tea", "jam", "oat", "rye", "fig", "ham", "nut", "egg", "cod", "bun", "pie",
        ][id]
    };
    let rows = |ids: &mut dyn Iterator<Item = usize>| {
        Vec::from_iter(ids.map(|id| format!("{id},{},{}", name(id), id + 3))).join("\n")
    };
    let bad = [
        rows(&mut [0, 1, 3, 4].into_iter()),
        rows(&mut (0..5)).replace("oat", "zzz"),
        rows(&mut [0, 1, 2, 2].into_iter()),
    ];
    check(|pass| rows(&mut (0..3 + pass)), &[rows(&mut (0..11))], &bad);
    let viewed = |pass: usize| {
        Value::from_iter(
            (0..3 + pass).map(|id| json!({"id": id, "name": name(id), "views": 100 + pass})),
        )
        .to_string()
    };
    check(viewed, &[viewed(8)], &[viewed(8).replace("jam", "zzz")]);
}

#[test]
fn an_item_that_every_pass_lacks_or_has_anew_is_a_change() {
    let grown = |pass: usize| products([1, 3].into_iter().chain(4..5 + pass));
    for passes in [
        [1, 2, 3].map(grown),
        [(); 3].map(|()| products([3, 2, 1, 4])),
        [(); 3].map(|()| products([1, 2, 4])),
    ] {
        let (_, changes) = learn(&products(1..5), &passes.each_ref().map(String::as_str));
        assert_eq!(changes.len(), 1, "{passes:?}");
    }
}
