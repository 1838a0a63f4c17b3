//! A suite as one agent sees it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use testrig_files::Hash;
use testrig_plan::{Tests, Timeouts};
use testrig_protocol::suite::{
    Case, Conclusion, FrameworkVerdict, ListedTest, Rules, SuiteListing, TestOrder,
};
use testrig_protocol::worker::AgentPosition;
use tokio::task::spawn_blocking;

use crate::cases::{Ids, Parts};
use crate::framework::{self, Key, Launcher, Setting, Slot};
use crate::fresh::CleanCopy;
use crate::limits::{Limit, Limits};
use crate::live::LiveOutput;
use crate::platform::{slashed, with_plain_line_ends};
use crate::reports::Outputs;
use crate::selection::Selection;
use crate::{Built, Evidence, Fault, Place, check_count, filters};

/// A command to reproduce a failure names no more tests than these.
const MOST_NAMED: usize = 20;
/// A larger file is not read to see whether it has changed.
const LARGEST_SOURCE: u64 = 1 << 20;

/// How to come by the result of a listed test.
#[derive(Debug)]
pub(crate) enum Entry {
    Known(Box<Case>),
    Run(Key),
}

pub struct Suite {
    pub listed: Vec<ListedTest>,
    pub rules: Rules,
    /// What people should know.
    pub notes: Vec<String>,
    /// One entry for each test of `listed`, at the same index.
    pub(crate) entries: Vec<Entry>,
    units: HashMap<String, Vec<u32>>,
    pub(crate) selection: Selection,
    pub(crate) setting: Arc<Setting>,
    pub(crate) launcher: Arc<dyn Launcher>,
    pub(crate) clean_copy: Option<Arc<CleanCopy>>,
    pub(crate) parts: Parts,
    pub(crate) limits: Arc<Limits>,
    limit: Duration,
    outputs: Option<Arc<Outputs>>,
}

impl Suite {
    /// Lists the tests. `limit` is on one test; the caller limits this.
    pub async fn list(
        tests: &Tests,
        limit: Duration,
        place: Place,
        position: AgentPosition,
        built: Built,
    ) -> Result<Self, Fault> {
        let framework = framework::of(tests)?;
        std::fs::create_dir_all(place.evidence(tests))?;
        let setting = Arc::new(Setting {
            tests: tests.clone(),
            place,
            position,
            built,
            limit,
            epoch: Instant::now(),
            outputs: Vec::from_iter((0..position.slots).map(|_| LiveOutput::default())),
            end_requests: Default::default(),
        });
        let own = setting.clone();
        let outputs = spawn_blocking(move || Outputs::watch(&own.tests, &own.place)).await?;
        let listing = framework.list(setting.clone()).await?;
        let known = setting.built.errors.iter().cloned().chain(listing.known);
        let known = known.map(|(id, case)| (ListedTest::alone(id), Entry::Known(case.into())));
        let runnable = listing.tests.into_iter().zip((0..).map(Entry::Run));
        let mut all = Vec::from_iter(known.chain(runnable));
        check_count(all.len())?;
        let mut ids = Ids::new(&setting.place.mask);
        for (listed, _) in &mut all {
            listed.id = ids.fit(std::mem::take(&mut listed.id));
        }
        drop(ids);
        let unmatched = filters::unmatched(&all, tests, framework.filters_cases());
        let notes = [listing.notes, unmatched, setting.built.notes.clone()].concat();
        if let Some(advice) = framework.own_filter() {
            filters::refuse_cases(&all, tests, &*listing.launcher, advice)?;
        }
        filters::refuse_blind_rules(&all, tests, &*listing.launcher)?;
        let selection = Selection::narrow(&mut all, &tests.only, &*listing.launcher);
        let filters_cases = framework.filters_cases();
        filters::narrow(&mut all, tests, &*listing.launcher, filters_cases);
        check_count(all.len() * tests.repeat.map_or(1, |times| times.get() as usize))?;
        let limits = Arc::new(Limits::new(&all, tests));
        let (listed, entries): (Vec<ListedTest>, _) = all.into_iter().unzip();
        let mut units = HashMap::<String, Vec<u32>>::new();
        for (index, listed) in (0..).zip(&listed) {
            if let Some(unit) = &listed.group {
                units.entry(unit.clone()).or_default().push(index);
            }
        }
        let is_default = limit == Timeouts::default().test.get();
        let mut suite = Self {
            listed,
            rules: listing.rules,
            notes,
            limits,
            entries,
            units,
            selection,
            launcher: listing.launcher,
            clean_copy: None,
            parts: Parts::default(),
            limit: limit.max(listing.patience.filter(|_| is_default).unwrap_or_default()),
            outputs: outputs.map(Arc::new),
            setting,
        };
        if tests.diagnose > 0 {
            let place = suite.setting.place.clone();
            match spawn_blocking(move || CleanCopy::keep(&place)).await? {
                Ok(clean_copy) => suite.clean_copy = Some(clean_copy.into()),
                Err(why) => suite.notes.push(format!("diagnosis uses the folder as the suite leaves it, because it cannot be copied: {why}")),
            }
        }
        Ok(suite)
    }

    /// The tests, and the hashes of their files. It blocks.
    pub fn listing(&self) -> SuiteListing {
        let Place { base, root, .. } = &self.setting.place;
        let hash = |name: &str| {
            let mut paths = [&base.folder, root].into_iter().map(|at| at.join(name));
            let path = paths.find(|path| path.is_file())?;
            let bytes = testrig_files::text::read_bytes(&path, LARGEST_SOURCE).ok()?;
            let digits = format!("{:.8}", Hash::of(&bytes));
            Some((name.to_owned(), u32::from_str_radix(&digits, 16).ok()?))
        };
        let names = BTreeSet::from_iter(self.listed.iter().map(ListedTest::source));
        let paths = names.into_iter().filter(|name| name.contains(['.', '/']));
        SuiteListing {
            tests: self.listed.clone(),
            files: paths.filter_map(hash).collect(),
        }
    }

    pub(crate) fn slots(&self) -> u32 {
        self.setting
            .position
            .slots
            .min(self.rules.at_once.unwrap_or(u32::MAX))
            .max(1)
    }

    pub(crate) fn slot(&self, number: u32) -> Slot {
        Slot {
            limit: self.limit,
            limits: self.limits.clone(),
            ..self.setting.slot(number)
        }
    }

    pub(crate) fn key(&self, index: u32) -> Option<Key> {
        match self.entries.get(index as usize)? {
            Entry::Run(key) => Some(*key),
            Entry::Known(_) => None,
        }
    }

    pub(crate) fn unit(&self, index: u32) -> Option<&String> {
        self.listed.get(index as usize)?.group.as_ref()
    }

    /// Whether the test at `other` may join `count` others in a batch that begins with `first`.
    pub(crate) fn joins(&self, first: u32, other: u32, count: usize) -> bool {
        let is_plain = |index| {
            self.key(index)
                .is_none_or(|key| self.limits.of(key) == Limit::default())
        };
        let has_room = self.unit(first).is_some()
            || count < self.launcher.batch_size() && is_plain(first) && is_plain(other);
        has_room && self.unit(first) == self.unit(other) || self.launcher.mixes_units()
    }

    /// The keys for each call of a runner. One that mixes units has the same limits for all that it runs.
    pub(crate) fn batches(&self, indexes: Vec<u32>) -> Vec<Vec<Key>> {
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for key in indexes.into_iter().filter_map(|index| self.key(index)) {
            let limit = self.launcher.mixes_units().then(|| self.limits.of(key));
            batches.entry(limit).or_default().push(key);
        }
        batches.into_values().collect()
    }

    /// What must run for the sake of a batch. A unit that another process has left unfinished
    /// begins again, because its tests may count on those before them.
    pub(crate) fn with_predecessors(&self, indexes: &[u32]) -> Vec<u32> {
        let units = indexes.chunk_by(|&a, &b| self.unit(a) == self.unit(b));
        Vec::from_iter(units.flat_map(|indexes| self.unit_up_to(indexes)))
    }

    fn unit_up_to(&self, indexes: &[u32]) -> Vec<u32> {
        let last = indexes.iter().max();
        match last.and_then(|&last| self.unit(last)) {
            Some(unit) => Vec::from_iter(
                self.units[unit]
                    .iter()
                    .take_while(|index| Some(*index) <= last)
                    .copied(),
            ),
            None => indexes.to_vec(),
        }
    }

    /// The test of a turn, with all of its unit if that is what has failed.
    pub(crate) fn tests_of(&self, order: &TestOrder) -> Vec<u32> {
        match self.unit(order.index).filter(|_| order.with_unit) {
            Some(unit) => self.units[unit].clone(),
            None => vec![order.index],
        }
    }

    /// A command that runs these tests in this order, without testrig.
    pub(crate) fn reproduction(&self, keys: &[Key]) -> String {
        match keys.len() {
            1..=MOST_NAMED => self.launcher.reproduction(keys),
            _ => self.setting.tests.framework.command.to_string(),
        }
    }

    /// Tells the framework, before it concludes, that none of the failed tests counts.
    pub fn excuse_failures(&self) -> std::io::Result<()> {
        std::fs::write(self.setting.excuse(), "")
    }

    /// Ends the framework's session, once the engine has stopped. With the `others`' evidence, this
    /// is its last word on the whole suite. The files that are to go back are put in `reports`.
    pub async fn finish(
        &self,
        others: Option<Evidence>,
        reports: &Path,
    ) -> Result<Conclusion, Fault> {
        let (outputs, is_whole) = (self.outputs.clone(), others.is_some());
        let words = self.launcher.further_words().to_vec();
        let before =
            spawn_blocking(move || outputs.map(|outputs| outputs.snapshot(&words))).await?;
        let finished = self.launcher.finish(others).await;
        if let Some(before) = before {
            let (reports, mask) = (reports.to_owned(), self.setting.place.mask.clone());
            spawn_blocking(move || before.copy(is_whole, &reports, &mask)).await??;
        }
        match finished {
            Err(fault) if is_whole => Ok(Conclusion {
                verdict: FrameworkVerdict::Failed(fault.why),
                summary: fault.output,
            }),
            finished => finished,
        }
    }

    /// What this agent leaves for the one that concludes, unless they share the folder.
    pub fn evidence(&self) -> Option<std::path::PathBuf> {
        let Setting { tests, place, .. } = &*self.setting;
        tests.common.is_none().then(|| place.evidence(tests))
    }

    /// An lcov file of all that has run, once it has finished.
    pub async fn coverage(&self) -> Result<Option<String>, Fault> {
        let Setting {
            tests,
            place,
            built,
            ..
        } = &*self.setting;
        let lcov = match tests.coverage {
            true => self.launcher.coverage().await?,
            false => None,
        };
        // Paths must be the same on every agent, and what is not the project's is left out.
        let own = |record: &str| {
            let (path, rest) = record.split_once("SF:")?.1.split_once('\n')?;
            let path = place.base.folder.join(path);
            let inside = path
                .strip_prefix(&place.root)
                .ok()
                .or_else(|| built.within_sources(&path));
            let inside = inside.filter(|_| !path.starts_with(&place.scratch))?;
            Some(format!("SF:{}\n{rest}", slashed(inside)))
        };
        Ok(lcov.map(|lcov| {
            with_plain_line_ends(lcov)
                .split_inclusive("end_of_record\n")
                .filter_map(own)
                .collect()
        }))
    }
}
