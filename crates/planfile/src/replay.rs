//! The `[replay]` table.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{
    Extent, Http, Invalid, Load, LoadSchedule, Quota, Replay, Scalar, Scenario, Secrets, Shape,
    Target, Users,
};

use crate::http::OpenHttp;

/// What a script's `<control>`, a plan and the command line can each set.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, which starts with [replay]")]
#[schemars(inline)]
pub struct ReplayKeys {
    /// The script, an XML file.
    pub script: Option<PathBuf>,
    /// A run configuration with `target` and `secondary`.
    pub configfile: Option<PathBuf>,
    /// The start of the bundle's file names. Default: the script's name.
    pub testname: Option<String>,
    /// The second part of the bundle's file names. A number that is taken is refused. Default:
    /// seven digits from the clock.
    pub testnumber: Option<String>,
    /// Compare only statuses. Default: false.
    pub ignorecontent: Option<bool>,
    /// How many clients play the script at once. Each has its own connections and cookies. Default:
    /// 1.
    pub numthreads: Option<NonZeroU32>,
    /// How often each client plays the script. Each pass starts with no cookies. Default: 1.
    pub numiterations: Option<NonZeroU32>,
}

impl ReplayKeys {
    /// These keys, with the `lower` ones where they are silent.
    pub fn over(self, lower: Self) -> Self {
        Self {
            script: self.script.or(lower.script),
            configfile: self.configfile.or(lower.configfile),
            testname: self.testname.or(lower.testname),
            testnumber: self.testnumber.or(lower.testnumber),
            ignorecontent: self.ignorecontent.or(lower.ignorecontent),
            numthreads: self.numthreads.or(lower.numthreads),
            numiterations: self.numiterations.or(lower.numiterations),
        }
    }

    /// Takes the keys' paths as relative to `folder`.
    pub fn within(self, folder: &std::path::Path) -> Self {
        Self {
            script: self.script.map(|path| folder.join(path)),
            configfile: self.configfile.map(|path| folder.join(path)),
            ..self
        }
    }
}

/// What a plan needs to know of a script.
#[derive(Debug, Default)]
pub struct ScriptFacts {
    pub control: ReplayKeys,
    pub cases: u32,
    /// The variables that must be supplied.
    pub variables: Vec<String>,
    pub bytes: Vec<u8>,
}

/// A value for one of a script's variables.
#[derive(Clone)]
pub struct Supplied(pub String, pub String);

impl FromStr for Supplied {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (name, value) = text.split_once('=').ok_or(Invalid::new(
            "this names no variable",
            "write it like password=secret",
        ))?;
        Ok(Self(name.trim().to_owned(), value.to_owned()))
    }
}

impl std::fmt::Debug for Supplied {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Debug, Default)]
pub(crate) struct OpenReplay {
    pub keys: ReplayKeys,
    pub facts: ScriptFacts,
    pub supplied: Vec<Supplied>,
}

impl OpenReplay {
    /// The values of the script's variables: from the flags, `[variables]`, or the environment.
    pub fn values(
        &self,
        variables: &[(String, Scalar)],
    ) -> Result<BTreeMap<String, String>, Invalid> {
        let (mut values, mut missing) = (BTreeMap::new(), Vec::new());
        for name in &self.facts.variables {
            let is_it = |own: &String| own.eq_ignore_ascii_case(name);
            let given = self.supplied.iter().rfind(|one| is_it(&one.0));
            let listed = variables.iter().find(|one| is_it(&one.0));
            let value = match (given, listed) {
                (Some(given), _) => Some(given.1.clone()),
                (_, Some((_, value))) => from_environment(value.template.as_str()),
                _ => std::env::var(name)
                    .or(std::env::var(name.to_uppercase()))
                    .ok(),
            };
            match value {
                Some(value) => _ = values.insert(name.clone(), value),
                None => missing.push(name.as_str()),
            }
        }
        let Some(first) = missing.first() else {
            return Ok(values);
        };
        let capitals = first.to_uppercase();
        Err(Invalid::new(
            format!("the script needs a value for {}", missing.join(", ")),
            format!(
                "pass each as in --var {first}=VALUE, or set it as {capitals} in the environment"
            ),
        ))
    }

    pub fn finish(
        self,
        target: Option<Target>,
        secondary: Option<Target>,
        mut http: OpenHttp,
    ) -> Result<(Replay, Vec<u8>), Invalid> {
        let keys = self.keys.over(self.facts.control);
        let script = keys.script.ok_or(Invalid::new(
            "this replay has no script",
            "add script = \"FILE.xml\" under [replay]",
        ))?;
        let target = target.ok_or(Invalid::new(
            "a script names no server, and nothing else does",
            "pass --target URL, or name a run configuration with a `target` as its configfile",
        ))?;
        let [threads, iterations] =
            [keys.numthreads, keys.numiterations].map(|count| count.unwrap_or(NonZeroU32::MIN));
        Users::try_from(i64::from(threads.get()))?;
        let stem = script.file_stem().unwrap_or_default().to_string_lossy();
        let testname = keys.testname.filter(|name| !name.trim().is_empty());
        let testname = testname.unwrap_or(stem.into_owned());
        let servers = [&target].into_iter().chain(&secondary);
        http.http.servers = servers.map(Target::server).collect();
        let passes = NonZeroU64::from(threads).saturating_mul(iterations.into());
        let replay = Replay {
            load: passes_as_load(threads.get(), passes, http.close()?),
            script: std::path::absolute(&script).unwrap_or(script),
            cases: self.facts.cases,
            target,
            secondary,
            testname,
            testnumber: keys.testnumber,
            ignore_content: keys.ignorecontent.unwrap_or_default(),
            threads: threads.get(),
            iterations: iterations.get(),
        };
        Ok((replay, self.facts.bytes))
    }
}

/// A text with its `{{ env.NAME }}` filled in, if they are all set.
fn from_environment(text: &str) -> Option<String> {
    let named = Secrets::names_in(text);
    let values = named.map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
    Some(Secrets(values.collect::<Option<_>>()?).fill(text))
}

fn passes_as_load(threads: u32, passes: NonZeroU64, http: Http) -> Load {
    Load {
        schedules: vec![LoadSchedule {
            shape: Shape::flat(threads.into()),
            arrivals: None,
            extent: Extent::Iterations(passes),
            start_after: Default::default(),
            is_shared: true,
            rules: None,
        }],
        http,
        scenarios: vec![Scenario {
            name: "script".to_owned(),
            weight: 1,
            ..Scenario::default()
        }],
        quotas: vec![Quota::of_user_ids(1)],
        ..Load::default()
    }
}
