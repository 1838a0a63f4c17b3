//! Dates that may follow the calendar. These tests learn in the past, and replay today.

use jiff::{ToSpan, Zoned};

use super::*;

const AGO: i32 = 5;

/// So many days after the learning.
fn day(days: i32, format: &str) -> String {
    Zoned::now()
        .date()
        .saturating_add((days - AGO).days())
        .strftime(format)
        .to_string()
}

fn learn_then(document: &Document, make: impl Fn(usize) -> String) -> (Script, Learned) {
    let mut learner = Learner::default();
    learner.note_time(Zoned::now().saturating_sub(AGO.days()).timestamp().into());
    (1..=6).for_each(|pass| learner.take(0, played(response(make(pass)))));
    let learned = learner.conclude(document).unwrap();
    (
        parse(placeholders::string(learned.bytes.clone())).script,
        learned,
    )
}

#[test]
fn a_date_near_today_may_stay_or_move_with_the_calendar_and_be_nothing_else() {
    for format in [
        "%Y-%m-%d",
        "%b %-d, %Y",
        "%A, %-d %B %Y",
        "%d.%m.%Y",
        "%m/%d/%Y",
        "%Y-%m-%dT23:59:59Z",
    ] {
        for text in [
            r#"{"due":"A","sent":"B","made":"C"}"#,
            "<td>A</td>\n<td>B</td>\n<td>C</td>",
        ] {
            let page = |days: [i32; 3]| {
                let [due, sent, made] = days.map(|days| day(days, format));
                text.replace('C', "\x03")
                    .replace('B', "\x02")
                    .replace('A', &due)
                    .replace('\x02', &sent)
                    .replace('\x03', &made)
            };
            let old = page([14, 14 + AGO, -400]);
            let (script, _) = learn_then(&document("", &old), |_| old.clone());
            let passes =
                |days| causes_in(&script, &response(&old), &response(page(days))).is_empty();
            assert!(
                passes([14 + AGO, 14 + AGO, -400]) && passes([14 + AGO, 14 + 2 * AGO, -400]),
                "{script}"
            );
            for wrong in [
                [15, 19, -400],
                [21, 19, -400],
                [19, 14, -400],
                [19, 19, -400 + AGO],
            ] {
                assert!(!passes(wrong), "{wrong:?} {script}");
            }
            let (_, again) = learn_then(&parse(script.to_string()), |_| {
                page([14 + AGO, 14 + AGO, -400])
            });
            assert_eq!(
                (again.added.len(), again.changes),
                (0, [].into()),
                "{script}"
            );
        }
    }
}

#[test]
fn the_due_date_of_a_further_item_is_that_of_any_day_since() {
    let rows =
        |dues: &[i32]| Vec::from_iter((1..).zip(dues).map(|(id, due)| (id, day(*due, "%Y-%m-%d"))));
    let list = |dues: &[i32]| {
        Value::from_iter(
            rows(dues)
                .iter()
                .map(|(id, due)| json!({"id": id, "due": due})),
        )
        .to_string()
    };
    let table = |dues: &[i32]| {
        String::from_iter(
            rows(dues)
                .iter()
                .map(|(id, due)| format!("<li>Loan {id} is due {due}</li>\n")),
        )
    };
    for page in [&list as &dyn Fn(&[i32]) -> String, &table] {
        let (script, _) = learn_then(&document("", &page(&[14])), |pass| {
            page(&vec![14; pass + 1])
        });
        let passes =
            |dues| causes_in(&script, &response(page(&[14])), &response(page(dues))).is_empty();
        assert!(
            passes(&[14, 14, 15, 17, 14 + AGO]) && passes(&[14 + AGO]),
            "{script}"
        );
        assert!(
            !passes(&[14, 13]) && !passes(&[14, 30]) && !passes(&[16]),
            "{script}"
        );
    }
}

#[test]
fn this_minute_of_next_week_follows_the_clock() {
    let page = |time: &str| format!("<p>Expires {time}</p>");
    check(
        |_| page("March 11, 2026, 12:14 p.m."),
        &[page("March 12, 2026, 9:30 a.m.")],
        &[page("None")],
    );
    check(
        |_| page("March 11, 2026, 3:44 p.m."),
        &[],
        &[page("March 11, 2026, 9:30 a.m.")],
    );
}
