//! Which runs a filter admits.

use std::path::Path;
use std::sync::Arc;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use testrig_plan::Attributes;
use testrig_planfile::Draft;
use testrig_protocol::view::{Kind, RunSummary};
use testrig_protocol::{RunFilter, RunId, Verdict};

use crate::{Place, finished};

const WORDS: [&str; 12] = [
    "a", "A", "ab", "aBc", "a_c", "a%", "!", "a\\b", "a'?", "Äб", "äБ", "b=a",
];
const PROJECTS: [&str; 6] = ["", "t/shop", "t/shop/web", "t/shop2", "t/Shop", "/t"];

fn admits(filter: &RunFilter, run: &RunSummary, project: &str) -> bool {
    let (origin, git) = (&run.origin, run.origin.git.as_ref());
    let has = |text: &str, part: &str| text.to_lowercase().contains(&part.to_lowercase());
    let starts = |text: &str, part: &str| text.to_lowercase().starts_with(&part.to_lowercase());
    let is_near = |here: &String| {
        Path::new(here).starts_with(project) || Path::new(project).starts_with(here)
    };
    filter.name.iter().all(|name| *name == run.name)
        && filter.name_part.iter().all(|part| has(&run.name, part))
        && filter.kind.is_none_or(|kind| kind == run.kind)
        && (filter.verdicts.is_empty()
            || (run.verdict).is_some_and(|own| filter.verdicts.contains(&own)))
        && filter.owner.iter().all(|owner| *owner == run.owner)
        && (filter.labels.iter()).all(|labels| origin.labels.lacks(labels).is_none())
        && (filter.branch.iter()).all(|branch| origin.branch() == Some(branch))
        && (filter.commit_start.iter()).all(|part| git.is_some_and(|git| starts(&git.commit, part)))
        && (filter.dirty).is_none_or(|dirty| git.is_some_and(|git| git.dirty == dirty))
        && (filter.build_part.iter()).all(|part| origin.build_url.iter().any(|url| has(url, part)))
        && (filter.project.iter()).all(|here| !project.is_empty() && is_near(here))
}

struct Dice(ChaCha8Rng);

impl Dice {
    fn one_of<T: Copy>(&mut self, all: &[T]) -> T {
        *all.choose(&mut self.0).unwrap()
    }

    fn maybe<T: Copy>(&mut self, chance: f64, all: &[T]) -> Option<T> {
        self.0.random_bool(chance).then(|| self.one_of(all))
    }

    fn word(&mut self, chance: f64) -> Option<String> {
        self.maybe(chance, &WORDS).map(str::to_owned)
    }

    fn labels(&mut self) -> Attributes {
        let pair = json!({ self.one_of(&["a", "A", "a=b"]): self.one_of(&WORDS) });
        serde_json::from_value(pair).unwrap()
    }

    fn filter(&mut self) -> RunFilter {
        const CHANCE: f64 = 0.12;
        RunFilter {
            name: self.word(CHANCE),
            name_part: self.word(CHANCE),
            kind: self.maybe(CHANCE, &Kind::ALL),
            verdicts: Vec::from_iter((0..2).filter_map(|_| self.maybe(CHANCE, &Verdict::ALL))),
            owner: self.word(CHANCE),
            labels: Vec::from_iter(self.word(CHANCE).map(|_| self.labels())),
            branch: self.word(CHANCE),
            commit_start: self.word(CHANCE),
            dirty: self.maybe(CHANCE, &[true, false]),
            build_part: self.word(CHANCE),
            project: self.maybe(CHANCE, &PROJECTS[1..]).map(str::to_owned),
            is_brief: true,
        }
    }
}

pub async fn a_filter_finds_what_reading_every_run_would_also_in_an_older_store(place: Place) {
    let (mut store, mut dice) = (
        place.open().await.unwrap(),
        Dice(ChaCha8Rng::seed_from_u64(1)),
    );
    let mut projects = vec![""];
    for id in 1..=110 {
        let (mut batch, is_suite) = (finished(id, 1, "a=b"), id % 3 > 0);
        let text = ["target = 'http://a'\n[load]", "[tests]\nrun = 'true'"][usize::from(is_suite)];
        let mut plan = Draft::from_text("a", text).unwrap().finish().unwrap();
        [plan.name, plan.owner] = [(); 2].map(|()| dice.one_of(&WORDS).to_owned());
        let (branch, dirty) = (dice.word(0.8), dice.one_of(&[true, false]));
        let git = json!({ "commit": dice.one_of(&WORDS), "branch": branch, "dirty": dirty });
        plan.origin.git = (id % 7 > 0).then(|| serde_json::from_value(git).unwrap());
        (plan.origin.build_url, plan.origin.labels) = (dice.word(0.8), dice.labels());
        plan.origin.labels.overlay(&dice.labels());
        batch.plans.insert(RunId(id), Arc::new(plan));
        let mut result = batch.results.remove(0);
        store.commit(&batch).await.unwrap();
        let project = dice.one_of(&PROJECTS);
        projects.push(if is_suite && id % 10 > 0 { project } else { "" });
        if id % 10 > 0 {
            let suite = json!({ "project": project, "command": "", "adapter": "", "schedule": "", "seconds": 0,
                "listed": 0, "left": 0, "counts": {}, "diagnosing": 0, "environments": [], "running": [] });
            result.suite = is_suite.then(|| serde_json::from_value(suite).unwrap());
            (batch.runs, batch.results) = (Vec::new(), vec![result.clone()]);
            store.commit(&batch).await.unwrap();
            result.verdict = Some(dice.one_of(&Verdict::ALL));
            store.amend(&result).await.unwrap();
        }
    }
    for _ in 0..2 {
        let all = store.runs(&RunFilter::default(), None, 200).await.unwrap();
        for _ in 0..200 {
            let (filter, before) = (dice.filter(), dice.maybe(0.3, &[RunId(50)]));
            let expected = all.iter().filter(|run| {
                before.is_none_or(|id| run.id < id)
                    && admits(&filter, run, projects[run.id.0 as usize])
            });
            let found = store.runs(&filter, before, 15).await.unwrap();
            assert!(found.iter().eq(expected.take(15)), "{filter:?}: {found:?}");
        }
        store.close().await;
        place.sql("DELETE FROM run_index").await;
        store = place.open().await.unwrap();
    }
}

pub async fn a_list_of_runs_with_many_agents_is_brief_or_comes_in_short_pages(place: Place) {
    let store = place.open().await.unwrap();
    for id in 1..=4 {
        store.commit(&finished(id, 1, "a=b")).await.unwrap();
    }
    let names = json!(Vec::from_iter(
        (0..15_000).map(|number| format!("a{number}"))
    ));
    place
        .sql(&format!("UPDATE runs SET agents = '{names}'"))
        .await;
    let whole = store.runs(&RunFilter::default(), None, 9).await.unwrap();
    assert_eq!((whole.len(), whole[2].agents.len()), (3, 15_000));
    let brief = store.runs(&RunFilter::brief(), None, 9).await.unwrap();
    assert_eq!((brief.len(), brief[3].agent_count()), (4, 15_000));
    assert_eq!(brief[3].agents, whole[0].agents[..12]);
}
