//! `tests.only`: an id stands for a result, a test, or all those of a file, a folder or a binary.

use std::collections::{BTreeSet, HashMap};

use testrig_plan::{WHOLE_BUILDS, wholes};
use testrig_protocol::suite::{Case, ListedTest, Outcome};

use crate::framework::Launcher;
use crate::suite::Entry;

/// The ids of the wanted results, for each test that is wanted only for some of them.
#[derive(Default)]
pub(crate) struct Selection(HashMap<String, Vec<String>>);

impl Selection {
    /// Keeps the tests that `only` names. An id that matches nothing becomes a test that cannot be run.
    pub fn narrow(
        all: &mut Vec<(ListedTest, Entry)>,
        only: &[String],
        launcher: &dyn Launcher,
    ) -> Self {
        let mut selection = Self::default();
        if only.is_empty() {
            return selection;
        }
        let hint = all
            .first()
            .map(|(first, _)| format!("; its ids are like {}", first.id));
        let wanted = BTreeSet::from_iter(only.iter().map(String::as_str));
        let (mut unmatched, mut is_kept) = (wanted.clone(), Vec::new());
        for (listed, _) in all.iter() {
            let names = wholes(&listed.id)
                .chain(WHOLE_BUILDS)
                .chain(listed.file.as_deref());
            let names = names.filter(|name| wanted.contains(name));
            is_kept.push(names.map(|name| unmatched.remove(name)).count() > 0);
        }
        let places = HashMap::<_, _>::from_iter(
            all.iter()
                .enumerate()
                .map(|(at, one)| (one.0.id.as_str(), at)),
        );
        let mut missing = Vec::new();
        for id in unmatched {
            let gives =
                |&at: &usize| matches!(all[at].1, Entry::Run(key) if launcher.gives(key, id));
            let parent = wholes(id)
                .filter_map(|whole| places.get(whole).copied())
                .max_by_key(|&at| all[at].0.id.len());
            let owners = Vec::from_iter(
                parent.map_or_else(|| (0..all.len()).filter(gives).collect(), |at| vec![at]),
            );
            match owners[..] {
                [] => missing.push(id),
                [at] if !is_kept[at] => selection
                    .0
                    .entry(all[at].0.id.clone())
                    .or_default()
                    .push(id.to_owned()),
                _ => owners.iter().for_each(|&at| is_kept[at] = true),
            }
        }
        let mut is_kept = is_kept.into_iter();
        all.retain(|(listed, _)| {
            let is_whole = is_kept.next() == Some(true);
            if is_whole {
                selection.0.remove(&listed.id);
            }
            is_whole || selection.0.contains_key(&listed.id)
        });
        let why = format!("the suite has no such test{}", hint.unwrap_or_default());
        let gone = |id: &str| {
            (
                ListedTest::alone(id.to_owned()),
                Entry::Known(Case::new(Outcome::NotExecuted, &why).into()),
            )
        };
        all.extend(missing.into_iter().map(gone));
        selection
    }

    /// Leaves a test only the results that were asked for, and a failure that no other result explains.
    pub fn apply(&self, test: &str, cases: &mut Vec<Case>) {
        let Some(wanted) = self.0.get(test) else {
            return;
        };
        let is_part = |case: &Case, id: &String| {
            case.id
                .iter()
                .flat_map(|own| wholes(own))
                .any(|whole| whole == id)
        };
        let is_explained = cases
            .iter()
            .any(|case| case.id.is_some() && case.outcome.is_failure());
        cases.retain(|case| match case.id {
            Some(_) => wanted.iter().any(|id| is_part(case, id)),
            None => case.outcome > Outcome::Failed || case.outcome.is_failure() && !is_explained,
        });
        for id in wanted {
            if !cases.iter().any(|case| is_part(case, id)) {
                cases.push(Case {
                    id: Some(id.clone()),
                    ..Case::new(Outcome::NotExecuted, format!("{test} gave no such result"))
                });
            }
        }
    }
}
