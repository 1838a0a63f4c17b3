//! Any other framework: one command lists ids, and another runs them. It is judged by a report in
//! JUnit XML or TAP if it gives one, and by its exit code.

mod junit;
mod report;
mod runner;
mod tap;

use std::collections::{HashMap, HashSet};
use std::path::{MAIN_SEPARATOR, Path};
use std::sync::Arc;

use async_trait::async_trait;
use testrig_os::shell::{self, Refusal};
use testrig_plan::{Invalid, Tests, Words};
use testrig_protocol::suite::{ListedTest, Rules};

use self::runner::GenericRunner;
use crate::framework::{Framework, Key, Launcher, Listing, Runner, Setting, Slot};
use crate::platform::IS_WINDOWS;
use crate::{Fault, ask, check_count};

const LARGEST_BATCH: usize = 100;

pub(crate) struct Generic;

#[async_trait]
impl Framework for Generic {
    fn name(&self) -> &'static str {
        "generic"
    }

    /// Any command would do, so this adapter must be asked for.
    fn recognises(&self, _command: &Words, _folder: &Path) -> bool {
        false
    }

    fn check(&self, tests: &Tests) -> Result<(), Invalid> {
        let (command, is_listed) = (&tests.framework.command, tests.framework.list.is_some());
        let (one, several) = (command.mentions("{id}"), command.mentions("{ids}"));
        let inside = |at: usize| command[at].contains("{ids}") && command[at] != "{ids}";
        let (problem, advice) = match () {
            () if tests.coverage => (
                "the generic adapter cannot measure coverage",
                "have the tests write their own data to $TestLogsDir, which is collected",
            ),
            () if one && several => ("`run` has both {id} and {ids}", "keep one of them"),
            () if is_listed && !one && !several => (
                "`run` has neither {id} nor {ids}, so it would run the whole suite for each test",
                "add one, as in run = [\"./check\", \"{id}\"]",
            ),
            () if !is_listed && (one || several) => (
                "`run` takes ids, and nothing lists them",
                "add list = [...], a command that prints one id a line",
            ),
            () if (0..command.len()).any(|at| inside(at) && !command.is_script(at)) => (
                "{ids} becomes several arguments, so it cannot be part of one",
                "make it a word of its own, or use {id}",
            ),
            () => return Ok(()),
        };
        Err(Invalid::new(problem, advice))
    }

    fn own_filter(&self) -> Option<&'static str> {
        Some("choose in `list`, or with the framework's own flag")
    }

    async fn list(&self, setting: Arc<Setting>) -> Result<Listing, Fault> {
        let framework = &setting.tests.framework;
        let (ids, spellings) = match &framework.list {
            Some(list) => ids_of(list, &setting.slot(0)).await?,
            None => (vec![framework.command.to_string()], HashMap::new()),
        };
        let listed = ids.iter().map(|id| ListedTest {
            // Tests that can share a process are cheaper together, as those of one file are.
            file: framework.command.mentions("{ids}").then(String::new),
            ..ListedTest::alone(id.clone())
        });
        Ok(Listing {
            tests: listed.collect(),
            known: Vec::new(),
            rules: Rules::default(),
            notes: Vec::new(),
            patience: None,
            launcher: Arc::new(Shared {
                setting,
                ids,
                spellings,
            }),
        })
    }
}

/// The ids, and how the command has spelt those that it spells otherwise.
async fn ids_of(list: &Words, slot: &Slot) -> Result<(Vec<String>, HashMap<Key, String>), Fault> {
    let base = &slot.place.base;
    let mut program = base.with(list.iter());
    // Python would print to a pipe in the code page.
    if IS_WINDOWS && program.get("PYTHONIOENCODING").is_none() {
        program.set("PYTHONIOENCODING", "utf-8");
    }
    let text = ask("`list`", &program).await?;
    // A garbled id names no test, and a runner that finds none may pass.
    if let Some(id) = text
        .lines()
        .find(|id| id.contains(char::REPLACEMENT_CHARACTER))
    {
        return Err(Fault::new(format!(
            "`list` printed an id that is not in UTF-8: {id:.200}; have it print UTF-8, as cmd does after `chcp 65001`"
        )));
    }
    check_count(text.lines().filter(|line| !line.is_empty()).count())?;
    // Each agent has the files in a folder of its own, and ids must be the same on all.
    let folder = format!("{}{MAIN_SEPARATOR}", base.folder.display());
    let ids = text.split(['\n', '\r']).map(str::trim);
    let ids = ids.map(|id| id.strip_prefix(&folder).unwrap_or(id));
    let portable = |id: &str| {
        let file = id.split("::").next().unwrap_or(id);
        match MAIN_SEPARATOR != '/'
            && file.contains(MAIN_SEPARATOR)
            && base.folder.join(file).exists()
        {
            true => file.replace(MAIN_SEPARATOR, "/") + &id[file.len()..],
            false => id.to_owned(),
        }
    };
    let (mut seen, mut all, mut spellings) = (HashSet::new(), Vec::new(), HashMap::new());
    for spelling in ids.filter(|id| !id.is_empty() && seen.insert(*id)) {
        let id = portable(spelling);
        spellings.extend((id != spelling).then(|| (all.len(), spelling.to_owned())));
        all.push(id);
    }
    Ok((all, spellings))
}

/// The suite on one agent.
struct Shared {
    setting: Arc<Setting>,
    /// The ids of the tests, indexed by their keys.
    ids: Vec<String>,
    /// What the command calls them, where that differs. A path has backslashes on Windows.
    spellings: HashMap<Key, String>,
}

impl Shared {
    fn spelling(&self, key: Key) -> &String {
        self.spellings.get(&key).unwrap_or(&self.ids[key])
    }

    /// Fills in `{id}`, `{ids}` and `{report}`. An id stays text, also where a shell reads the word.
    fn fill(&self, command: &Words, keys: &[Key], report: &str) -> Result<Vec<String>, Refusal> {
        let ids = Vec::from_iter(keys.iter().map(|&key| self.spelling(key).as_str()));
        shell::fill(
            command,
            &[("{id}", &ids), ("{ids}", &ids), ("{report}", &[report])],
        )
    }
}

/// The id of a failure that only a batch shows.
fn batch_id(first: &str, last: &str) -> String {
    format!("{first} to {last}, together")
}

impl Launcher for Shared {
    fn runner(self: Arc<Self>, slot: Slot) -> Box<dyn Runner> {
        Box::new(GenericRunner { shared: self, slot })
    }

    fn batch_size(&self) -> usize {
        match self.setting.tests.framework.command.mentions("{ids}") {
            true => LARGEST_BATCH,
            false => 1,
        }
    }

    fn reproduction(&self, keys: &[Key]) -> String {
        let command = &self.setting.tests.framework.command;
        let one = |keys: &[Key]| match self.fill(command, keys, "report.xml") {
            Ok(words) => testrig_plan::typed(&words),
            Err(_) => command.to_string(),
        };
        Vec::from_iter(keys.chunks(self.batch_size()).map(one)).join(shell::THEN)
    }

    fn gives(&self, key: Key, id: &str) -> bool {
        let Some(range) = id.strip_suffix(", together") else {
            return self.setting.tests.framework.list.is_none();
        };
        let near = key.saturating_sub(LARGEST_BATCH)..self.ids.len().min(key + LARGEST_BATCH);
        let mut firsts = (near.start..=key).filter(|&first| range.starts_with(&self.ids[first]));
        firsts.any(|first| {
            (key..near.end).any(|last| batch_id(&self.ids[first], &self.ids[last]) == id)
        })
    }
}
