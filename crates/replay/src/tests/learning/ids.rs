//! A new record's id where it is plain text.

use super::*;

/// Learns a visit that makes an order and opens its `page`. Returns how a page differs in a replay that made order 30.
fn learned(page: impl Fn(usize) -> String) -> impl Fn(String) -> Vec<String> {
    let exchanges = vec![
        exchange("POST /orders", "", "", r#"{"id":7}"#),
        exchange("GET /orders/7", "", "", &page(7)),
    ];
    let document = parse(record(exchanges, "", "").script.to_string());
    let mut learner = Learner::default();
    for id in 8..14 {
        let made = played(document.script.cases[0].response.clone());
        learner.take(
            0,
            Played {
                ids: vec![("order_id".into(), id.to_string())],
                ..made
            },
        );
        learner.take(1, played(response(page(id))));
    }
    let learned = learner.conclude(&document).unwrap();
    assert_eq!(learned.changes, [].into());
    let script = parse(placeholders::string(learned.bytes)).script;
    move |new| {
        let fill = |text: &str| text.replace("{{ order_id }}", "30");
        let found = through(&script, |options| {
            CompareOptions {
                fill: &fill,
                ..options
            }
            .differences(&script.cases[1].response, &response(new))
        });
        found.into_iter().map(|one| one.cause).collect()
    }
}

#[test]
fn an_id_in_plain_text_must_be_the_one_that_the_replay_got() {
    for page in [
        "<h1>Order ID</h1>\n<p>12 EUR</p>",
        "<p>Order #ID was saved</p>",
        "<td>45</td>\n<td>ID</td>\n<td>3</td>\n",
        r#"{"title":"Order ID of Ann"}"#,
        r#"{"reference":ID}"#,
    ] {
        let page = |id: usize| page.replace("ID", &id.to_string());
        let causes = learned(page);
        assert_eq!(causes(page(30)), [""; 0]);
        for wrong in [7, 29, 300] {
            assert!(
                causes(page(wrong)).concat().contains("{{ order_id }}"),
                "{}",
                page(wrong)
            );
        }
    }
}

#[test]
fn a_count_or_a_number_that_only_rises_along_with_an_id_is_not_tied_to_it() {
    let page = |orders: usize, visits: usize| {
        format!("<p>You have {orders} orders</p>\n<p>Visit {visits}</p>")
    };
    assert_eq!(learned(|id| page(id, id + 1))(page(50, 50)), [""; 0]);
}
