//! The checks, the metrics and the console of a load's script.

use testrig_protocol::units;
use testrig_protocol::view::LoadView;

use crate::page::Excerpt;
use crate::table::Column::{Number, State, Text};
use crate::table::{Table, table};

/// Those that failed most come first, so the others are the ones left out.
pub(super) fn checks(load: &LoadView, most: usize) -> Option<Table> {
    let all = &load.script.as_ref()?.checks;
    let rows = all.iter().take(most).map(|one| {
        let state = if one.fails == 0 { "held" } else { "failed" };
        let [passes, fails] = [one.passes, one.fails].map(units::count);
        [
            format!("{:.80}", one.label()),
            state.to_owned(),
            passes,
            fails,
        ]
    });
    let rest = (all.len() > most).then(|| {
        let more = format!("and {} more", units::count((all.len() - most) as u64));
        [more, String::new(), String::new(), String::new()]
    });
    let columns = [Text("check"), State(""), Number("passed"), Number("failed")];
    (!all.is_empty()).then(|| table(columns, rows.chain(rest)))
}

/// A summary leaves out the metrics that only repeat its other figures.
pub(super) fn metrics(load: &LoadView, is_summary: bool) -> Option<Table> {
    const SHOWN_ELSEWHERE: [&str; 12] = [
        "checks",
        "data_received",
        "data_sent",
        "http_req_blocked",
        "http_req_connecting",
        "http_req_receiving",
        "http_req_sending",
        "http_req_tls_handshaking",
        "http_req_waiting",
        "http_req_duration{expected_response:true}",
        "vus",
        "vus_max",
    ];
    let all = load.script.as_ref()?.metrics.iter();
    let shown = all.filter(|one| !is_summary || !SHOWN_ELSEWHERE.contains(&&*one.name));
    let rows = Vec::from_iter(shown.map(|one| [one.name.clone(), one.in_words()]));
    (!rows.is_empty()).then(|| table([Text("metric"), Text("")], rows))
}

pub(super) fn console(load: &LoadView) -> Option<Excerpt> {
    let console = &load.script.as_ref()?.console;
    let lines = console.lines.iter();
    let text = String::from_iter(lines.map(|line| format!("{}: {}\n", line.level, line.text)));
    let [shown, all] = [console.lines.len() as u64, console.end() + console.skipped];
    let title = match shown == all {
        true => units::counted(all, "line"),
        false => format!("{} of {}", units::count(shown), units::counted(all, "line")),
    };
    (shown > 0).then(|| Excerpt::new(&title, [], &text))
}
