//! What a load has beside its usual figures, if its users run a script.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use testrig_plan::Unit;

use crate::console::Console;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScriptView {
    /// The metrics that have samples or thresholds.
    pub metrics: Vec<MetricView>,
    /// The checks, those that failed most first. A view of a run that is going on has only the first ones.
    pub checks: Vec<CheckView>,
    pub console: Console,
    /// What the script's setup returned, encrypted. Only a result has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup_data: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricView {
    pub name: String,
    /// `counter`, `gauge`, `rate` or `trend`.
    pub kind: String,
    pub unit: Unit,
    /// The figures by their names, such as `p(95)`.
    pub values: IndexMap<String, f64>,
}

impl MetricView {
    /// The figures, as in `avg=12 ms  max=40 ms`.
    pub fn in_words(&self) -> String {
        let figure = |(name, &value): (&String, &f64)| {
            let value = match (&*self.kind, &**name) {
                ("counter", "rate") if self.unit == Unit::Number && value >= 0.0 => {
                    crate::units::rate(value)
                }
                ("counter", "rate") => crate::units::figure(value, self.unit) + "/s",
                ("rate", "rate") => crate::units::percent(100.0 * value),
                ("rate", _) | ("trend", "count") => crate::units::count(value as u64),
                _ => crate::units::figure(value, self.unit),
            };
            format!("{name}={value}")
        };
        Vec::from_iter(self.values.iter().map(figure)).join("  ")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckView {
    /// The path of the check's group, as in `::shop::cart`. It is empty outside any group.
    pub group: String,
    pub name: String,
    pub passes: u64,
    pub fails: u64,
}

impl CheckView {
    /// The name, after those of its groups.
    pub fn label(&self) -> String {
        let groups = self.group.split("::").filter(|one| !one.is_empty());
        Vec::from_iter(groups.chain([&*self.name])).join(" › ")
    }
}
