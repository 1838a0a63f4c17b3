//! The stored form of a plan, which changes only by a migration here.
//!
//! A row of `plans` has the number of its format. The test `the_stored_format_of_plans_is_pinned`
//! fails if the JSON of a plan changes. Such a change needs the next number, and a step in [`StoredPlan::read`].

mod first;

use serde_json::{Value, from_str as parse, from_value};
use testrig_plan::Plan;

pub(crate) use self::first::upgrade_run;

pub(crate) const FORMAT: i64 = 2;

pub(crate) struct StoredPlan<'a> {
    pub format: i64,
    pub json: &'a str,
}

impl StoredPlan<'_> {
    pub fn read(&self) -> serde_json::Result<Plan> {
        if self.format == FORMAT {
            return parse(self.json);
        }
        let mut plan: Value = parse(self.json)?;
        first::upgrade_plan(&mut plan);
        from_value(plan)
    }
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
    fn the_stored_format_of_plans_is_pinned() {
        let mut paths = BTreeSet::new();
        for json in include_str!("plans-of-format-1.jsonl").lines() {
            let plan = StoredPlan { format: 1, json }.read().unwrap();
            let json = &serde_json::to_string(&plan).unwrap();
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
