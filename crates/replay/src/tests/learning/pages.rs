//! Pages whose lines vary, move, come and go.

use super::*;

/// Each line of a row ends in `end`.
fn page(ids: impl IntoIterator<Item = usize>, end: &str) -> String {
    let row = |one: Value| {
        let cell = |key: &str| format!("<td>{}</td>{end}", one[key].to_string().trim_matches('"'));
        format!(
            "<tr>{end}{}{}{}</tr>",
            cell("name"),
            cell("price"),
            cell("made")
        )
    };
    let rows = Vec::from_iter(ids.into_iter().map(product).map(row));
    format!(
        "<h1>Products</h1>{end}<table>{end}{}{end}</table><p>{} products</p>",
        rows.join(end),
        rows.len()
    )
}

#[test]
fn a_page_that_grows_keeps_its_steady_rows_however_its_lines_are_broken() {
    for end in ["", "\n", "\r\n"] {
        let fresh = page(1..5, end).replace("2026-03-04", "2026-03-05");
        #[rustfmt::skip]
        let bad = [
            page([1, 2, 4, 5], end), page([2, 1, 3, 4], end), page([1, 2, 3], end), page([1, 2, 2, 3, 4], end),
            fresh.replace(">4<", ">9<"), fresh.replace(">1<", ">9<"), fresh.replace("2025", "2024"), fresh.replace("4 products", "0 products"),
            fresh.replace("2026-03-05T12:14:04Z", "None"),
        ];
        check(
            |pass| page(1..5 + pass, end),
            &[fresh.clone(), page(1..30, end)],
            &bad,
        );
        let latest = |last: usize| page((last - 2..=last).rev(), end);
        check(
            |pass| latest(4 + pass),
            &[latest(20)],
            &[
                latest(4).replace(">4<", ">9<"),
                latest(20).replace("oat", "ham"),
            ],
        );
    }
}

#[test]
fn only_what_moved_may_move_and_only_the_list_that_grew_may_grow() {
    let items =
        |letters: &str| String::from_iter(letters.chars().map(|one| format!("<li>{one}</li>\n")));
    let page = |first: &str, second: &str| {
        format!(
            "<h2>New</h2>\n<ul>\n{}</ul>\n<h2>Best</h2>\n<ul>\n{}</ul>\n",
            items(first),
            items(second)
        )
    };
    let orders = ["abcd", "bdac", "cabd", "dcba", "acbd", "badc", "cdab"];
    check(
        |pass| page(orders[pass], "xy"),
        &[page("dabc", "xy")],
        &[page("abcd", "yx"), page("abcx", "dy")],
    );
    check(
        |pass| page(&"a".repeat(pass + 1), "xy"),
        &[page("aaaaaaaaa", "xy")],
        &[page("aa", "xya")],
    );
    let list = |letters: &str| Value::from_iter(letters.chars().map(String::from)).to_string();
    check(
        |pass| list(&format!("x{}", orders[pass])),
        &[list("xdabc")],
        &[list("dabcx")],
    );
}

#[test]
fn accepting_a_changed_row_of_a_page_that_grows_replaces_it() {
    let page = |price: usize, more: usize| {
        let rows = [(1, 3), (2, price)]
            .into_iter()
            .chain((10..10 + more).map(|id| (id, id)));
        String::from_iter(
            rows.map(|(id, price)| format!("<tr><td>{id}</td><td>{price}</td></tr>\n")),
        )
    };
    let (script, _) = learn_in(
        &document("", &page(4, 0)),
        (1..7).map(|pass| response(page(4, pass))),
    );
    let (old, new) = (response(page(4, 0)), response(page(7, 3)));
    assert_eq!(
        causes_in(&script, &old, &new),
        ["the text went from `4` to `7`"]
    );
    assert_eq!(
        through(&script, |options| options.mended(&old, &new, |_| true)),
        Some(response(page(7, 0)))
    );
}

#[test]
fn the_time_of_a_new_row_may_vary_and_those_of_old_rows_may_not() {
    for end in ["", "\n"] {
        let bad = [
            page([1, 2, 3, 20], end).replace("2025", "2024"),
            page([1, 2, 3, 20], end).replace("2026-03-04T12:14:20Z", ""),
        ];
        check(
            |pass| page([1, 2, 3, 4 + pass], end),
            &[page([1, 2, 3, 20], end)],
            &bad,
        );
    }
}

#[test]
fn two_gaps_in_a_line_do_not_take_in_what_is_between_them() {
    let line = |pass: usize, price: u32| {
        let [one, two] =
            [pass, pass + 1].map(|n| ["Ann Lee", "Bo", "Cy de Vos", "Di", "Ed Ng"][n % 5]);
        format!("<b>{one}</b><i>{price}</i><b>{two}</b>")
    };
    check(|pass| line(pass, 12), &[line(8, 12)], &[line(8, 13)]);
}
