//! Scenarios between their keys and the checked plan: their steps, their data and their variables.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::ops::Range;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use testrig_plan::{
    Data, Extent, Invalid, Load, Once, Per, Period, Quota, Rate, RowOrder, Scalar, Scenario,
    Spacing, Target, Template, Term, Think, Users, Words, Written, first_unset, suggest,
};

use crate::attachment::Attachments;
use crate::draft::replace;
use crate::http::OpenHttp;
use crate::keys::Spanned;
use crate::schedule::{Length, OpenSchedule, StageKeys, schedule_keys};
use crate::source::Source;
use crate::step::{OpenStep, StepKeys};
use crate::{PlanError, table};

const MOST_STEPS: usize = Load::MOST_STEPS;
const LONGEST_NAME: usize = 100;

/// What one kind of user does.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, which starts with [[load.scenario]]"
)]
#[schemars(inline)]
pub(crate) struct ScenarioKeys {
    /// The scenario's name in figures and thresholds.
    name: Option<String>,
    /// The scenario's share of the load's users or rate. Default: 1.
    weight: Option<std::num::NonZeroU32>,
    /// The scenario's own users, in place of a share of the load's.
    users: Option<Spanned<Users>>,
    /// The scenario's own iterations to start each second.
    rate: Option<Spanned<Rate>>,
    /// The scenario's own ramps.
    stages: Option<Spanned<Vec<Spanned<StageKeys>>>>,
    /// How long a scenario with its own users or rate lasts. Default: until the load ends.
    duration: Option<Spanned<Period>>,
    /// How many iterations a scenario with its own users or rate runs, in place of a duration.
    iterations: Option<Spanned<NonZeroU64>>,
    /// When a scenario with its own users, rate or stages starts. Default: 0s.
    start_after: Option<Length>,
    /// At the scenario's own rate, iterations start evenly spaced, or at random times. Default:
    /// `"fixed"`.
    arrivals: Option<Spacing>,
    /// At the scenario's own rate, the most iterations under way.
    max_users: Option<Users>,
    /// One agent runs the scenario once, before the load. Its variables reach every user and the
    /// teardown, and its cookies do not. If it fails, no load is made.
    #[serde(default)]
    setup: bool,
    /// One agent runs the scenario once after the load, also after a failure or a stop. If it
    /// fails, the run fails.
    #[serde(default)]
    teardown: bool,
    /// The pause after each step. Default: the load's.
    think: Option<Think>,
    /// The least time between the starts of one user's iterations. Default: none.
    pace: Option<Period>,
    /// A file of rows, whose columns become variables.
    data: Option<Spanned<DataKeys>>,
    /// A command to run as the iteration, in place of steps. It fails unless it exits with 0. It
    /// gets `$TESTRIG_USER` and `$TESTRIG_ITERATION`. In a shell line, a placeholder needs no
    /// quotes.
    command: Option<Written>,
    /// The steps, in order. The first that fails ends the iteration.
    #[serde(default)]
    step: Vec<StepKeys>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, such as { file = \"users.csv\" }"
)]
#[schemars(inline)]
struct DataKeys {
    /// CSV with a header, JSON Lines, or a JSON list. Only the columns that the plan uses are sent
    /// to agents.
    file: PathBuf,
    /// How rows are taken. With `"unique"`, no row is taken twice in the whole rig, and running out
    /// makes the run incomplete.
    #[serde(default)]
    order: RowOrder,
    /// A new row is taken for each user, or for each iteration.
    #[serde(default)]
    per: Per,
}

#[derive(Debug, Default)]
pub(crate) struct OpenScenario {
    pub name: Option<String>,
    weight: Option<u32>,
    pub schedule: OpenSchedule,
    pub schedule_number: usize,
    pub role: Option<Once>,
    pub think: Option<Think>,
    pace: Option<Period>,
    data: Option<Spanned<DataKeys>>,
    command: Option<Words>,
    is_line: bool,
    words: Vec<Template>,
    pub steps: Vec<OpenStep>,
    span: Range<usize>,
}

/// What scenarios are closed with.
pub(crate) struct Setting<'a> {
    /// The text that the scenarios are in, unless flags made them.
    pub source: Option<&'a Source>,
    pub target: Option<&'a Target>,
    pub think: Think,
    pub http: &'a mut OpenHttp,
    pub files: &'a mut Attachments,
    pub secrets: &'a mut BTreeSet<String>,
}

impl Setting<'_> {
    pub fn fault(&self, span: Range<usize>, invalid: Invalid) -> PlanError {
        PlanError::at(self.source.map(|source| source.place(span)), invalid)
    }

    /// Points at the placeholder of `variable` from `span` on, or else at `span`.
    fn fault_of(&self, variable: &str, span: &Range<usize>, invalid: Invalid) -> PlanError {
        let found = self
            .source
            .and_then(|own| own.placeholder(variable, span.start));
        self.fault(found.unwrap_or(span.clone()), invalid)
    }

    /// Checks variables, each of which may use those before it. Returns their names.
    pub fn vet_variables(
        &mut self,
        variables: &[(String, Scalar)],
    ) -> Result<BTreeSet<String>, PlanError> {
        let mut known = BTreeSet::new();
        for (name, value) in variables {
            let is_later = |used: &String| {
                !known.contains(used) && variables.iter().any(|(name, _)| name == used)
            };
            for term in value.template.terms() {
                if let Term::Variable(used) = term
                    && is_later(used)
                {
                    let problem = format!("`{name}` needs `{used}` before that has a value");
                    let advice = "a variable can use only those above it in [variables]";
                    return Err(self.fault_of(used, &(0..0), Invalid::new(problem, advice)));
                }
            }
            self.vet(value.template.terms(), &known, &(0..0))?;
            known.insert(name.clone());
        }
        Ok(known)
    }

    /// Notes the secrets among `terms`, and refuses a variable that is not `known`. They are
    /// written from `span` on.
    pub fn vet<'t>(
        &mut self,
        terms: impl Iterator<Item = &'t Term>,
        known: &BTreeSet<String>,
        span: &Range<usize>,
    ) -> Result<(), PlanError> {
        for term in terms {
            match term {
                Term::Secret(name) => _ = self.secrets.insert(name.clone()),
                Term::Variable(name) if !known.contains(name) => {
                    let advice = match Vec::from_iter(known.iter().map(String::as_str)) {
                        known if known.is_empty() => {
                            "give it a value in [variables], in a scenario's `data`, or with `extract`; text in a condition needs quotes".to_owned()
                        }
                        known => suggest(name, &known),
                    };
                    let problem = format!("nothing gives the variable `{name}` a value");
                    return Err(self.fault_of(name, span, Invalid::new(problem, advice)));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl OpenScenario {
    pub fn of_step(step: OpenStep) -> Self {
        Self {
            steps: vec![step],
            ..Self::default()
        }
    }

    pub fn read(
        source: &Source,
        keys: Spanned<ScenarioKeys>,
        files: &mut Attachments,
    ) -> Result<Self, PlanError> {
        let (span, keys) = (keys.span(), keys.into_inner());
        let here = |invalid| source.fault(span.clone(), invalid);
        match (&keys.command, keys.step.is_empty()) {
            (None, true) => {
                let advice = "add [[load.scenario.step]] with request = \"GET /\"";
                return Err(here(Invalid::new("this scenario has no step", advice)));
            }
            (Some(_), false) => {
                let problem = "this scenario has both a command and steps";
                return Err(here(Invalid::new(problem, "make a scenario for each")));
            }
            _ => {}
        }
        let mut schedule = OpenSchedule::default();
        replace(&mut schedule.start_after, keys.start_after.map(|own| own.0));
        schedule.lay(source, schedule_keys!(keys), "scenario")?;
        let role = match (keys.setup, keys.teardown) {
            (false, false) => None,
            (true, false) => Some(Once::Setup),
            (false, true) => Some(Once::Teardown),
            (true, true) => {
                let problem = "this scenario is both a setup and a teardown";
                return Err(here(Invalid::new(problem, "make a scenario for each")));
            }
        };
        let is_line = matches!(keys.command, Some(Written::Text(_)));
        let command = keys.command.map(|written| match written {
            Written::List(words) => Ok(words),
            Written::Text(line) => Words::new(vec!["sh".to_owned(), "-c".to_owned(), line]),
        });
        let command = command.transpose()?;
        let words = command.iter().flat_map(|words| words.iter());
        let words = Result::from_iter(words.map(|word| word.parse())).map_err(here)?;
        let read = |step| OpenStep::read(source, step, files);
        let steps = keys.step.into_iter().map(read);
        let scenario = Self {
            schedule,
            schedule_number: 0,
            role,
            name: keys.name,
            weight: keys.weight.map(Into::into),
            think: keys.think,
            pace: keys.pace,
            data: keys.data,
            words,
            command,
            is_line,
            steps: steps.collect::<Result<_, _>>()?,
            span: span.clone(),
        };
        scenario.vet().map_err(here)?;
        Ok(scenario)
    }

    /// Refuses keys that do not go together.
    fn vet(&self) -> Result<(), Invalid> {
        let has_keys = self.schedule != OpenSchedule::default();
        let steps = &self.steps;
        let groups = steps.chunk_by(|a, b| a.step.transaction == b.step.transaction);
        let mut transactions = groups.flat_map(|group| &group[0].step.transaction);
        let mut seen = BTreeSet::new();
        let (problem, advice) = match (self.role, &self.schedule.shape) {
            (Some(role), _) if has_keys || self.weight.is_some() || self.pace.is_some() || self.data.is_some() => (
                format!("a {role} runs once, so it has no users, rate, time, weight, pace or data"),
                "leave those keys out",
            ),
            (Some(role), _) if transactions.next().is_some() => {
                (format!("a {role} is not measured, so it has no transaction"), "leave `transaction` out")
            }
            (_, None) if has_keys => (
                "this scenario shares the load's users or rate, so it cannot have a time of its own".to_owned(),
                "give it `users`, `rate` or `stages` too",
            ),
            (_, Some(_)) if self.weight.is_some() => {
                ("this scenario has its own users or rate, so its weight would mean nothing".to_owned(), "keep one of them")
            }
            _ if let Some(name) = transactions.find(|name| !seen.insert(*name)) => (
                format!("the steps of the transaction {name} are not neighbours"),
                "put the steps between them into it, or give each part its own name",
            ),
            (_, Some((_, false))) => return self.schedule.vet_without_a_rate(),
            _ => return Ok(()),
        };
        Err(Invalid::new(problem, advice))
    }

    /// Without a length of its own, a scenario lasts as long as the `load` does.
    pub fn extent_within(&self, load: Extent, setting: &Setting) -> Result<Extent, PlanError> {
        let start = self.schedule.start_after;
        let rest = load
            .duration()
            .map(|all| all.saturating_sub(start).try_into());
        let problem = match (self.schedule.extent, rest) {
            (Some(own), _) => return Ok(own),
            (_, Some(Ok(rest))) => return Ok(Extent::Duration(rest)),
            (_, Some(Err(_))) => "this scenario would start after the load's duration is over",
            (_, None) => {
                "this scenario has its own users or rate, so it cannot share the load's iterations"
            }
        };
        let invalid = Invalid::new(problem, "give it a `duration` of its own");
        Err(setting.fault(self.span.clone(), invalid))
    }
}

/// Adds the scenarios to `load`, with their tables and quotas.
pub(crate) fn close(
    all: Vec<OpenScenario>,
    load: &mut Load,
    setting: &mut Setting,
) -> Result<(), PlanError> {
    let (mut rest, mut wanted, mut count) = (Vec::new(), BTreeSet::new(), 0);
    // Setups and teardowns go last, so that the steps of the load have the first numbers.
    let mut all = Vec::from_iter((1..).zip(all));
    all.sort_by_key(|(_, open)| open.role);
    let [setups, teardowns] = [Once::Setup, Once::Teardown]
        .map(|role| all.iter().filter(|one| one.1.role == Some(role)).count());
    let first_setup = all.len() - setups - teardowns;
    for (number, open) in all {
        let think = open.think.unwrap_or(setting.think);
        let (mut steps, mut spans) = (Vec::new(), Vec::new());
        for step in open.steps {
            let span = step.span.clone();
            let closed = step.close(setting.target, setting.http, think);
            let mut step = closed.map_err(|why| setting.fault(span.clone(), why))?;
            step.name = step.name.chars().take(LONGEST_NAME).collect();
            steps.push(step);
            spans.push(span);
        }
        let name = open.name.unwrap_or(match open.role {
            Some(role) => format!("{role} {number}"),
            None => format!("scenario {number}"),
        });
        let scenario = Scenario {
            name: name.chars().take(LONGEST_NAME).collect(),
            weight: open.weight.unwrap_or(1),
            schedule: open.schedule_number,
            pace: open.pace,
            data: None,
            steps,
            command: open.command,
            is_line: open.is_line,
            think,
            first_step: count,
            numbering: None,
        };
        count = scenario.step_numbers().end;
        if count > MOST_STEPS {
            let invalid =
                Invalid::new(format!("this load has over {MOST_STEPS} steps"), "split it");
            return Err(setting.fault(open.span, invalid));
        }
        if load.scenarios.iter().any(|one| one.name == scenario.name) {
            let invalid = Invalid::new(format!("two scenarios are named {name}"), "rename one");
            return Err(setting.fault(open.span, invalid));
        }
        let terms = scenario.steps.iter().flat_map(|step| step.terms());
        for term in terms.chain(open.words.iter().flat_map(Template::terms)) {
            if let Term::Variable(name) = term {
                wanted.insert(name.clone());
            }
        }
        load.scenarios.push(scenario);
        rest.push((open.data, open.words, open.span, spans));
    }

    let mut read: Vec<(PathBuf, Vec<String>)> = Vec::new();
    for (index, (data, words, span, spans)) in rest.into_iter().enumerate() {
        let mut known = BTreeSet::from_iter(load.variables.iter().map(|one| one.0.clone()));
        for setup in first_setup..first_setup + setups {
            if index < first_setup || setup < index {
                let steps = load.scenarios[setup].steps.iter();
                known.extend(steps.flat_map(|step| step.variables()).cloned());
            }
        }
        if let (Some(data), Some(source)) = (data, setting.source) {
            let (span, keys) = (data.span(), data.into_inner());
            let path = source.folder.join(&keys.file);
            let path = testrig_os::files::canonical(&path).unwrap_or(path);
            let table = read.iter().position(|(known, _)| *known == path);
            let table = table.unwrap_or(read.len());
            if table == read.len() {
                let found = table::read((&source.folder, &keys.file), &wanted, setting.files);
                let (found, header) = found.map_err(|why| source.fault(span, why))?;
                load.tables.push(found);
                read.push((path, header));
            }
            let columns = read[table].1.iter();
            known.extend(columns.filter(|name| !name.is_empty()).cloned());
            load.scenarios[index].data = Some(take_rows(load, index, table, &keys));
        }
        let steps = &load.scenarios[index].steps;
        let at_the_start = known.clone();
        known.extend(steps.iter().flat_map(|step| step.variables()).cloned());
        setting.vet(words.iter().flat_map(Template::terms), &known, &span)?;
        for (step, span) in steps.iter().zip(&spans) {
            setting.vet(step.terms(), &known, span)?;
        }
        if let Some((step, name)) = first_unset(steps, at_the_start) {
            let invalid = Invalid::new(
                format!("this step needs `{name}` before any step has set it"),
                format!(
                    "move the step that sets it up, give it a first value in [variables], or add if = \"{name}\""
                ),
            );
            return Err(setting.fault_of(name, &spans[step], invalid));
        }
    }
    load.teardown = load.scenarios.split_off(first_setup + setups);
    load.setup = load.scenarios.split_off(first_setup);
    Ok(())
}

/// Scenarios that take the same file in the same order share a quota.
fn take_rows(load: &mut Load, scenario: usize, table: usize, keys: &DataKeys) -> Data {
    let size = (keys.order == RowOrder::Unique).then_some(load.tables[table].rows);
    let handed_out = size.is_some() || (keys.order, keys.per) == (RowOrder::Cycle, Per::User);
    let quota = handed_out.then(|| {
        let same = |quota: &Quota| (quota.table, quota.size) == (Some(table), size);
        let number = load.quotas.iter().position(same);
        let number = number.unwrap_or(load.quotas.len());
        if number == load.quotas.len() {
            load.quotas.push(Quota {
                table: Some(table),
                size,
                takers: Vec::new(),
            });
        }
        load.quotas[number].takers.push((scenario, keys.per));
        number
    });
    Data {
        table,
        order: keys.order,
        per: keys.per,
        quota,
    }
}
