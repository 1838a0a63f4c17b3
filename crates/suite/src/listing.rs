//! A suite as one agent sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use testrig_os::guard::Program;
use testrig_plan::{Adapter, Tests};
use testrig_protocol::suite::{Case, Listed, Outcome};
use testrig_protocol::worker::Seat;
use testrig_secrets::Mask;

use crate::cases::Ids;
use crate::pytest::{Pytest, Session, Starting};
use crate::{Built, Fault, generic, go, rust};

const MOST_TESTS: usize = 1_000_000;
/// Flags that ask for something else than to run tests. pytest's plugin tells of its own.
const IDLE_FLAGS: [(Adapter, &str); 2] =
    [(Adapter::Cargo, "--no-run"), (Adapter::Go, go::UNSUPPORTED)];

/// Where a suite is built and run.
#[derive(Clone)]
pub struct Place {
    /// With the folder and the variables that every command gets.
    pub base: Program,
    /// Of the sources.
    pub root: PathBuf,
    /// A folder for this run and this agent alone.
    pub scratch: PathBuf,
    pub mask: Mask,
}

impl Place {
    /// Where shipped binaries are to be unpacked.
    pub fn products(&self) -> PathBuf {
        self.scratch.join("built")
    }

    pub(crate) fn coverage(&self) -> PathBuf {
        self.scratch.join("coverage")
    }
}

/// How to run a listed test.
#[derive(Debug)]
pub(crate) enum Entry {
    /// Its result was plain from the start, as that of a file which does not compile.
    Known(Case),
    /// By the framework's own name for it.
    Named(String),
    /// Likewise, in the binary with this index.
    InBinary(usize, String),
    WholeBinary(usize),
    Doctests,
}

pub(crate) type Found = Vec<(Listed, Entry)>;

pub(crate) fn found(id: String, entry: Entry) -> (Listed, Entry) {
    let (file, group) = (None, None);
    (Listed { id, file, group }, entry)
}

pub struct Suite {
    pub listed: Vec<Listed>,
    /// What people should know, such as that a flag has no effect.
    pub notes: Vec<String>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) tests: Tests,
    /// Of one test.
    pub(crate) limit: Duration,
    pub(crate) place: Place,
    pub(crate) seat: Seat,
    pub(crate) built: Built,
    pub(crate) pytest: Option<Pytest>,
    /// The process that listed the tests goes on to run them, in the first slot.
    pub(crate) first_session: Mutex<Option<Session>>,
    /// Those of the other slots start beside it.
    pub(crate) early_starts: Mutex<BTreeMap<u32, Starting>>,
}

pub(crate) fn check_count(tests: usize) -> Result<(), Fault> {
    match tests > MOST_TESTS {
        true => Err(Fault::new(
            "the suite has over a million tests; run it in parts",
        )),
        false => Ok(()),
    }
}

impl Suite {
    /// Lists the tests. The caller limits the time.
    pub async fn list(
        tests: &Tests,
        limit: Duration,
        place: Place,
        seat: Seat,
        built: Built,
    ) -> Result<Self, Fault> {
        std::fs::create_dir_all(place.coverage())?;
        let mut suite = Self {
            listed: Vec::new(),
            notes: Vec::new(),
            entries: Vec::new(),
            tests: tests.clone(),
            limit,
            place,
            seat,
            built,
            pytest: None,
            first_session: Mutex::default(),
            early_starts: Mutex::default(),
        };
        let errors = suite.built.errors.iter();
        let mut all: Found = errors
            .map(|(id, case)| found(id.clone(), Entry::Known(case.clone())))
            .collect();
        let base = suite.base(0, false);
        all.extend(match tests.framework.adapter {
            Adapter::Pytest => Pytest::list(&mut suite).await?,
            Adapter::Cargo | Adapter::Libtest => rust::list(&suite, &base).await?,
            Adapter::Go => go::list(&suite, &base).await?,
            Adapter::Generic => generic::list(&tests.framework, &base).await?,
        });
        let idle = IDLE_FLAGS
            .iter()
            .filter(|(adapter, _)| *adapter == tests.framework.adapter);
        for flag in idle.flat_map(|(_, flags)| flags.split(' ')) {
            if tests
                .framework
                .command
                .iter()
                .any(|word| word.split('=').next() == Some(flag))
            {
                suite
                    .notes
                    .push(format!("{flag} in the command is ignored"));
            }
        }
        check_count(all.len())?;
        let mut ids = Ids::new(&suite.place.mask);
        all.iter_mut()
            .for_each(|(listed, _)| listed.id = ids.fit(std::mem::take(&mut listed.id)));
        (suite.listed, suite.entries) = select(all, &tests.only, &suite.built.doctests)
            .into_iter()
            .unzip();
        Ok(suite)
    }

    /// What a slot's commands start from. Only those that are `measured` count for coverage.
    pub(crate) fn base(&self, slot: u32, measured: bool) -> Program {
        let mut base = self.place.base.clone();
        base.set("TESTRIG_SLOT", (self.seat.first_slot + slot).to_string());
        if self.tests.coverage && self.tests.framework.adapter.builds() {
            let folder = if measured {
                self.place.coverage()
            } else {
                self.place.scratch.clone()
            };
            base.set(
                "LLVM_PROFILE_FILE",
                folder.join(format!("{slot}-%m.profraw")),
            );
        }
        base
    }

    /// An lcov file of all that has run, once the engine has finished.
    pub async fn coverage(&self) -> Result<Option<String>, Fault> {
        if !self.tests.coverage || self.place.coverage().read_dir()?.next().is_none() {
            return Ok(None);
        }
        let (lcov, root) = match &self.pytest {
            Some(pytest) => (pytest.coverage(self).await?, &self.place.root),
            None => (rust::coverage(self).await?, &self.built.root),
        };
        // Paths must be the same on every agent, and what is not the project's is left out.
        let folder = root.join(self.place.base.folder.strip_prefix(&self.place.root)?);
        let records = lcov
            .split_inclusive("end_of_record\n")
            .filter_map(|record| {
                let (_, rest) = record.split_once("SF:")?;
                let (path, rest) = rest.split_once('\n')?;
                let path = folder.join(path);
                let path = path
                    .strip_prefix(root)
                    .ok()
                    .filter(|_| !path.starts_with(&self.place.scratch))?;
                Some(format!("SF:{}\n{rest}", path.display()))
            });
        Ok(Some(records.collect()))
    }
}

/// An id stands for a test, or for all those of a file or binary, as after a failure to build it.
/// One that matches nothing stays, as a test that cannot be run.
fn select(mut all: Found, only: &[String], doctests: &[String]) -> Found {
    if only.is_empty() {
        return all;
    }
    let wanted: BTreeSet<&str> = only.iter().map(String::as_str).collect();
    let mut unmatched = wanted.clone();
    let hint = all
        .first()
        .map(|(first, _)| format!("; its ids are like {}", first.id));
    all.retain(|(Listed { id, .. }, entry)| {
        let ends = id
            .match_indices("::")
            .chain(id.match_indices(['/', '[']))
            .map(|(end, _)| end);
        let names = ends.map(|end| &id[..end]).chain([id.as_str(), rust::BUILD]);
        let cases = doctests
            .iter()
            .take_while(|_| matches!(entry, Entry::Doctests));
        let names = names.chain(cases.map(String::as_str));
        let names: Vec<&str> = names.filter_map(|name| wanted.get(name).copied()).collect();
        names.iter().for_each(|name| _ = unmatched.remove(name));
        !names.is_empty()
    });
    let gone = || {
        Entry::Known(Case::new(
            Outcome::NotExecuted,
            format!(
                "the suite has no such test{}",
                hint.as_deref().unwrap_or_default()
            ),
        ))
    };
    all.extend(unmatched.into_iter().map(|id| found(id.to_owned(), gone())));
    all
}
