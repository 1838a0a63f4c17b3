//! The data that `handleSummary` gets.

use std::io::{IsTerminal, stderr, stdout};

use md5::{Digest, Md5};
use serde::Serialize;
use serde_json::{Map, Value, json};
use testrig_plan::{Load, Unit};
use testrig_protocol::view::{CheckView, LoadView};

use super::options::General;

#[derive(Serialize)]
struct Group {
    name: String,
    path: String,
    id: String,
    groups: Vec<Group>,
    checks: Vec<Value>,
}

fn id_of(path: &str) -> String {
    hex::encode(Md5::digest(path))
}

impl Group {
    fn new(name: &str, path: String) -> Self {
        Self {
            name: name.to_owned(),
            id: id_of(&path),
            path,
            groups: Vec::new(),
            checks: Vec::new(),
        }
    }

    fn add(&mut self, check: &CheckView) {
        let group = check.group.split("::").skip(1).fold(self, |outer, name| {
            let known = outer.groups.iter().position(|one| one.name == name);
            let index = known.unwrap_or_else(|| {
                outer
                    .groups
                    .push(Self::new(name, format!("{}::{name}", outer.path)));
                outer.groups.len() - 1
            });
            &mut outer.groups[index]
        });
        let CheckView {
            name,
            passes,
            fails,
            ..
        } = check;
        let path = format!("{}::{name}", group.path);
        group.checks.push(json!({ "name": name, "id": id_of(&path), "path": path, "passes": passes, "fails": fails }));
    }
}

/// `setup` is what the setup has returned, as JSON.
pub fn data(view: &LoadView, load: &Load, general: &General, setup: Option<&str>) -> String {
    let (own, mut root) = (
        view.script.clone().unwrap_or_default(),
        Group::new("", String::new()),
    );
    own.checks.iter().for_each(|check| root.add(check));
    let mut metrics = Map::new();
    for metric in own.metrics {
        let contains = match metric.unit {
            Unit::Ms => "time",
            Unit::Bytes => "data",
            _ => "default",
        };
        let mut entry =
            json!({ "type": metric.kind, "contains": contains, "values": metric.values });
        let planned = load.script.iter().flat_map(|script| &script.metrics);
        for threshold in planned
            .filter(|one| one.name == metric.name)
            .flat_map(|one| &one.thresholds)
        {
            let expression = format!("{}: {}", metric.name, threshold.limit);
            let is_ok = view
                .thresholds
                .iter()
                .any(|one| one.expression == expression && one.passed);
            entry["thresholds"][threshold.limit.to_string()] = json!({ "ok": is_ok });
        }
        metrics.insert(metric.name, entry);
    }
    let mut data = json!({
        "root_group": root,
        "options": { "summaryTrendStats": general.trend_figures, "summaryTimeUnit": general.time_unit, "noColor": !stdout().is_terminal() },
        "state": { "isStdOutTTY": stdout().is_terminal(), "isStdErrTTY": stderr().is_terminal(), "testRunDurationMs": view.transfer_seconds.unwrap_or(view.seconds) * 1e3 },
        "metrics": metrics,
    })
    .to_string();
    // The setup's data goes in as text, so that its keys keep their order.
    if let Some(setup) = setup {
        data.insert_str(1, &format!("\"setup_data\":{setup},"));
    }
    data
}
