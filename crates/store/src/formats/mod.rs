//! The stored form of a plan, which changes only by a migration here.
//!
//! A row of `plans` has the number of its format. The types of today's format are in `plan.rs`. A change
//! after which they cannot read a stored plan needs the next number, and a step in [`StoredPlan::read`].

mod first;
mod plan;
mod stored;

use serde_json::{Value, from_str as parse, from_value};
use testrig_plan::Plan;

pub(crate) use self::first::upgrade_run;
use self::stored::Stored;

pub(crate) const FORMAT: i64 = 2;

pub(crate) struct StoredPlan<'a> {
    pub format: i64,
    pub json: &'a str,
}

impl StoredPlan<'_> {
    pub fn read(&self) -> serde_json::Result<Plan> {
        if self.format == FORMAT {
            return parse(self.json).map(plan::Plan::into_live);
        }
        let mut plan: Value = parse(self.json)?;
        first::upgrade_plan(&mut plan);
        from_value(plan).map(plan::Plan::into_live)
    }
}

/// The JSON of a plan in the format [`FORMAT`].
pub(crate) fn write_plan(plan: &Plan) -> serde_json::Result<String> {
    serde_json::to_string(&plan::Plan::of(plan))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn add_paths(value: &Value, path: &str, all: &mut BTreeSet<String>) {
        match value {
            Value::Object(fields) => fields
                .iter()
                .for_each(|(key, one)| add_paths(one, &format!("{path}.{key}"), all)),
            Value::Array(items) => items
                .iter()
                .for_each(|one| add_paths(one, &format!("{path}[]"), all)),
            _ => {}
        }
        all.insert(path.to_owned());
    }

    #[test]
    fn plans_with_every_field_and_variant_keep_their_bytes() {
        for json in include_str!("plans-of-format-2.jsonl").lines() {
            let plan = StoredPlan { format: 2, json }.read().unwrap();
            assert_eq!(write_plan(&plan).unwrap(), json);
        }
    }

    #[test]
    fn the_stored_format_of_plans_is_pinned() {
        let mut paths = BTreeSet::new();
        for json in include_str!("plans-of-format-1.jsonl").lines() {
            let plan = StoredPlan { format: 1, json }.read().unwrap();
            let json = &write_plan(&plan).unwrap();
            assert_eq!(
                StoredPlan {
                    format: FORMAT,
                    json
                }
                .read()
                .unwrap(),
                plan
            );
            add_paths(&parse(json).unwrap(), "plan", &mut paths);
        }
        insta::assert_snapshot!(format!("format_{FORMAT}"), Vec::from_iter(paths).join("\n"));
    }
}
