//! Checks `docs/dashboard-keys.md` against the tables of keys. `UPDATE_DOCS=1` rewrites it.

use std::fs;

use super::{Binding, general};
use crate::tabs::TABS;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/dashboard-keys.md");

fn section<'a>(title: &str, bindings: impl IntoIterator<Item = &'a Binding>) -> String {
    let helps = bindings.into_iter().filter_map(|binding| binding.help);
    let rows = String::from_iter(helps.map(|help| {
        let keys = help.keys.replace("{tabs}", &TABS.len().to_string());
        format!("| `{keys}` | {} |\n", help.meaning)
    }));
    match rows.as_str() {
        "" => rows,
        _ => format!("\n## {title}\n\n| key | does |\n|---|---|\n{rows}"),
    }
}

#[test]
fn the_page_of_keys_is_current() {
    let mut page = "# Dashboard keys\n\nThis page is generated from the tables behind `?`. [The dashboard](dashboard.md) shows the keys at work. Keys that your token does not allow are hidden there.\n".to_owned();
    page += &section("All tabs", general::KEYS);
    for tab in TABS {
        page += &section(tab.name, tab.global_keys.iter().chain(tab.keys));
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(
        fs::read_to_string(PAGE).unwrap().lines().eq(page.lines()),
        "docs/dashboard-keys.md is stale; run this test with UPDATE_DOCS=1"
    );
}
