//! nextest's configuration: what testrig must know of it, and the copy that each process gets.
//!
//! nextest reads the file itself when it lists the tests, and says what is wrong with it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use testrig_os::guard::Program;
use toml::{Table, Value};

use super::options::Options;

pub(super) struct Configuration {
    file: Table,
    /// The names of the command's profile and of those that it inherits from, in that order.
    profiles: Vec<String>,
}

/// The table under a key, which is added if it is missing.
fn table_in<'a>(table: &'a mut Table, key: &str) -> &'a mut Table {
    if !table.get(key).is_some_and(Value::is_table) {
        table.insert(key.to_owned(), Table::new().into());
    }
    table[key].as_table_mut().expect("it has been added")
}

impl Configuration {
    pub fn read(options: &Options, workspace: &Path, base: &Program) -> Self {
        let path = match &options.config_file {
            Some(file) => base.folder.join(file),
            None => workspace.join(".config/nextest.toml"),
        };
        let text = std::fs::read_to_string(path).unwrap_or_default();
        let mut own = Self {
            file: text.parse().unwrap_or_default(),
            profiles: Vec::new(),
        };
        let mut next = Some(options.profile.clone());
        while let Some(name) = next.filter(|name| !own.profiles.contains(name)) {
            let parent = own
                .profile(&name)
                .and_then(|one| one.get("inherits")?.as_str());
            next = Some(parent.unwrap_or("default").to_owned());
            own.profiles.push(name);
        }
        own
    }

    fn profile(&self, name: &str) -> Option<&Value> {
        self.file.get("profile")?.get(name)
    }

    /// The values that the profiles have for a key, of which the first counts.
    fn values(&self, key: &str) -> impl Iterator<Item = &Value> {
        (self.profiles.iter()).filter_map(move |name| self.profile(name)?.get(key))
    }

    pub fn threads(&self) -> Option<String> {
        let threads = self.values("test-threads").next()?.as_integer()?;
        Some(threads.to_string())
    }

    pub fn most_failures(&self) -> Option<u32> {
        match self.values("fail-fast").next() {
            None => Some(1),
            Some(Value::Boolean(stops)) => stops.then_some(1),
            Some(table) => table.get("max-fail")?.as_integer()?.try_into().ok(),
        }
    }

    pub fn has_groups(&self) -> bool {
        self.file.contains_key("test-groups")
    }

    /// A setting that holds for one process of nextest, and is meant for the whole run.
    pub fn whole_run_setting(&self) -> Option<&'static str> {
        let mut scripts = self.values("scripts").flat_map(Value::as_array).flatten();
        match () {
            () if scripts.any(|one| one.get("setup").is_some()) => Some("a setup script"),
            () => self
                .values("global-timeout")
                .next()
                .map(|_| "a global timeout"),
        }
    }

    /// Where the profile wants its JUnit file.
    pub fn junit(&self, workspace: &Path) -> Option<PathBuf> {
        let path = self
            .values("junit")
            .find_map(|junit| junit.get("path")?.as_str())?;
        let store = (self.file.get("store")).and_then(|store| store.get("dir")?.as_str());
        let store = workspace.join(store.unwrap_or("target/nextest"));
        Some(store.join(&self.profiles[0]).join(path))
    }

    /// A copy that has the JUnit file written to `report`, and ends a test at `limit` unless
    /// `terminate-after` says when.
    pub fn for_process(&self, report: &Path, limit: Duration) -> String {
        let period = format!("{}ms", limit.as_millis().max(1));
        let ending = [
            ("period", period.into()),
            ("terminate-after", Value::Integer(1)),
        ];
        let ending = Value::Table(Table::from_iter(
            ending.map(|(key, value)| (key.to_owned(), value)),
        ));
        let bound = |table: &mut Table| {
            let timeout = table.get_mut("slow-timeout");
            if let Some(timeout) = timeout.filter(|one| one.get("terminate-after").is_none()) {
                timeout.clone_from(&ending);
            }
        };
        let mut file = self.file.clone();
        let profiles = table_in(&mut file, "profile");
        (table_in(profiles, "default").entry("slow-timeout")).or_insert(ending.clone());
        for name in &self.profiles {
            let profile = table_in(profiles, name);
            bound(profile);
            let overrides = profile.get_mut("overrides").and_then(Value::as_array_mut);
            (overrides
                .into_iter()
                .flatten()
                .flat_map(Value::as_table_mut))
            .for_each(bound);
        }
        let junit = table_in(table_in(profiles, &self.profiles[0]), "junit");
        junit.insert("path".to_owned(), report.display().to_string().into());
        file.to_string()
    }
}
