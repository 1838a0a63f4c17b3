//! A dialog with fields, which checks them before anything is sent.

use crossterm::event::KeyCode;
use testrig_plan::{Attribute, Invalid, IpSwitching, Words};
use testrig_protocol::AgentName;
use testrig_protocol::client::{Action, AgentChange};
use testrig_protocol::view::AgentView;

use crate::chores::Chore;
use crate::editor::Editor;

const NO_INTERFACE: &str = "none";

pub(crate) enum Purpose {
    Edit(Vec<AgentName>),
    Offline(Vec<AgentName>),
    Admit,
    Start,
    /// Each with a model and a command to begin with.
    Execute([String; 2]),
    Attach([String; 2]),
}

pub(crate) struct Entry {
    pub label: &'static str,
    pub editor: Editor,
    /// What it means if it is left empty, or an example.
    pub hint: String,
    /// With any, it is one of these, and is not typed.
    pub choices: Vec<String>,
}

pub(crate) struct Form {
    purpose: Purpose,
    pub title: String,
    pub fields: Vec<Entry>,
    pub at: usize,
    pub fault: Option<String>,
}

fn entry(label: &'static str, text: Option<String>, hint: impl Into<String>) -> Entry {
    Entry {
        label,
        editor: Editor::of(&text.unwrap_or_default()),
        hint: hint.into(),
        choices: Vec::new(),
    }
}

/// An empty field is the worker's own value.
fn of_one(agent: &AgentView) -> Vec<Entry> {
    let pairs = agent
        .set_attributes
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let pairs = shlex::try_join(Vec::from_iter(pairs).iter().map(String::as_str))
        .ok()
        .filter(|_| {
            agent
                .set_attributes
                .iter()
                .any(|(_, value)| value.contains([' ', '\'', '"', '\\']))
        });
    let switching = agent.ip_switching.as_ref();
    let mut choices = [vec![NO_INTERFACE.to_owned()], agent.interfaces.clone()].concat();
    // A worker that is not connected has told of none.
    let chosen = switching.map(|own| {
        choices
            .iter()
            .find(|one| one.split(' ').next() == Some(&own.interface))
            .unwrap_or(&own.interface)
            .clone()
    });
    choices.extend(chosen.clone().filter(|chosen| !choices.contains(chosen)));
    let own = agent
        .set_weight
        .map_or(format!("the worker's own: {}", agent.weight), |_| {
            "the worker's own".to_owned()
        });
    vec![
        entry(
            "weight",
            agent.set_weight.map(|weight| weight.to_string()),
            own,
        ),
        entry(
            "attributes",
            pairs.or(Some(agent.set_attributes.to_string())),
            "over the worker's, as in group=a",
        ),
        Entry {
            choices,
            ..entry("interface", chosen.or(Some(NO_INTERFACE.to_owned())), "")
        },
        entry(
            "addresses",
            switching.map(|own| own.range.to_string()),
            "as in 192.168.0.10-15",
        ),
        entry(
            "mask",
            switching.map(|own| own.mask.to_string()),
            "255.255.255.0",
        ),
    ]
}

impl Form {
    /// `whom` are the agents that it is for, in words, and `only` is the agent if it is just one.
    pub fn new(purpose: Purpose, whom: &str, only: Option<&AgentView>) -> Self {
        let (title, fields) = match (&purpose, only) {
            (Purpose::Edit(_), Some(agent)) => (format!("edit {whom}"), of_one(agent)),
            (Purpose::Edit(_), None) => (
                format!("edit {whom}"),
                vec![
                    entry("weight", None, "unchanged"),
                    entry("attributes", None, "to add, as in group=a"),
                ],
            ),
            (Purpose::Offline(_), _) => (
                format!("take {whom} offline"),
                vec![entry(
                    "reason",
                    only.map(|agent| agent.offline_reason.clone()),
                    "as in: new disk, back on Monday",
                )],
            ),
            (Purpose::Admit, _) => (
                "admit an agent".to_owned(),
                vec![entry("name", None, "of a removed or reinstalled machine")],
            ),
            (Purpose::Execute([model, command]), _) => (
                "execute a model".to_owned(),
                vec![
                    entry(
                        "model",
                        Some(model.clone()),
                        "its name on the hub, its files, or a plan",
                    ),
                    entry(
                        "executor",
                        Some(command.clone()),
                        "a command to run here; or others attach",
                    ),
                    entry("generator", None, "the model's own"),
                    entry("seed", None, "a new one"),
                ],
            ),
            (Purpose::Attach([model, command]), _) => (
                "attach to a model".to_owned(),
                vec![
                    entry(
                        "model",
                        Some(model.clone()),
                        "the name of one that is running",
                    ),
                    entry("executor", Some(command.clone()), "a command to run here"),
                ],
            ),
            (Purpose::Start, _) => (
                "start a plan".to_owned(),
                vec![
                    entry("plan", None, "its path, as in tests/load.toml"),
                    entry("config", None, "a run configuration, or none"),
                ],
            ),
        };
        Self {
            purpose,
            title,
            fields,
            at: 0,
            fault: None,
        }
    }

    pub fn step(&mut self, by: isize) {
        self.at = (self.at as isize + by).rem_euclid(self.fields.len() as isize) as usize;
    }

    pub fn choose(&mut self, by: isize) {
        let field = &mut self.fields[self.at];
        let choices = Vec::from_iter(field.choices.iter().map(String::as_str));
        field.editor = Editor::of(crate::app::rotate(&choices, field.editor.text(), by));
    }

    pub fn press(&mut self, key: KeyCode) {
        if self.fields[self.at].choices.is_empty() {
            self.fields[self.at].editor.press(key);
        }
    }

    fn text(&self, field: usize) -> Option<&str> {
        Some(self.fields.get(field)?.editor.text().trim()).filter(|text| !text.is_empty())
    }

    /// What it asks for. With a fault, the cursor goes to the field that has it.
    pub fn check(&mut self) -> Option<Chore> {
        self.chore()
            .map_err(|(at, why)| (self.at, self.fault) = (at, Some(why.sentence())))
            .ok()
    }

    fn chore(&self) -> Result<Chore, (usize, Invalid)> {
        let needed = |at: usize| {
            self.text(at).ok_or((
                at,
                Invalid::new(
                    format!("the {} is missing", self.fields[at].label),
                    "type it",
                ),
            ))
        };
        let (names, change) = match &self.purpose {
            Purpose::Start => {
                return Ok(Chore::Start(
                    needed(0)?.to_owned(),
                    self.text(1).map(str::to_owned),
                ));
            }
            Purpose::Execute(_) => return self.execution(needed(0)?),
            Purpose::Attach(_) => {
                let (model, command) = (needed(0)?, needed(1).and_then(|_| self.words(1))?);
                let words = ["model", "attach", model, "--"].map(str::to_owned);
                return Ok(Chore::Execute(
                    format!("attached to {model}"),
                    [&words[..], &command].concat(),
                ));
            }
            Purpose::Admit => (
                vec![needed(0)?.parse().map_err(|why| (0, why))?],
                AgentChange::Admit,
            ),
            Purpose::Offline(names) => (
                names.clone(),
                AgentChange::Offline(self.text(0).unwrap_or_default().to_owned()),
            ),
            Purpose::Edit(names) => {
                let weight = self
                    .text(0)
                    .map(str::parse)
                    .transpose()
                    .map_err(|why| (0, why))?;
                let words = shlex::split(self.text(1).unwrap_or_default())
                    .ok_or((1, Invalid::new("a quote is not closed", "close it")))?;
                let attributes = words
                    .iter()
                    .map(|word| word.parse::<Attribute>())
                    .collect::<Result<_, _>>()
                    .map_err(|why| (1, why))?;
                (
                    names.clone(),
                    AgentChange::Set {
                        reset: names.len() == 1,
                        weight,
                        attributes,
                        addresses: self.switching()?,
                    },
                )
            }
        };
        Ok(Chore::Act(Action::Agents(names, change)))
    }

    fn words(&self, field: usize) -> Result<Vec<String>, (usize, Invalid)> {
        let words = self
            .text(field)
            .map(str::parse::<Words>)
            .transpose()
            .map_err(|why| (field, why))?;
        Ok(words.map_or(Vec::new(), |words| words.to_vec()))
    }

    fn execution(&self, model: &str) -> Result<Chore, (usize, Invalid)> {
        let (named, command) = (self.words(0)?, self.words(1)?);
        let is_files = named
            .iter()
            .all(|word| word.ends_with(".json") || word.ends_with(".graphml"));
        let mut words = match model.ends_with(".toml") {
            true if !command.is_empty() => {
                return Err((
                    1,
                    Invalid::new("a plan has its own executors", "erase this one"),
                ));
            }
            true => vec!["run".to_owned()],
            false => vec!["model".to_owned(), "drive".to_owned()],
        };
        words.extend(if is_files {
            named
        } else {
            vec![model.to_owned()]
        });
        if self
            .text(3)
            .is_some_and(|seed| seed.parse::<u64>().is_err())
        {
            return Err((3, Invalid::new("this is not a seed", "type a whole number")));
        }
        words.extend(
            [(2, "generator"), (3, "seed")]
                .into_iter()
                .filter_map(|(at, flag)| Some(format!("--{flag}={}", self.text(at)?))),
        );
        words.extend(
            (!command.is_empty())
                .then(|| "--".to_owned())
                .into_iter()
                .chain(command),
        );
        Ok(Chore::Execute(format!("executing {model}"), words))
    }

    fn switching(&self) -> Result<Option<IpSwitching>, (usize, Invalid)> {
        let interface = self
            .text(2)
            .and_then(|text| text.split(' ').next())
            .filter(|name| *name != NO_INTERFACE);
        let (interface, range) = match (interface, self.text(3)) {
            (None, None) => return Ok(None),
            (None, Some(_)) => {
                return Err((
                    2,
                    Invalid::new(
                        "the addresses have no interface",
                        "choose one, or erase them",
                    ),
                ));
            }
            (Some(interface), range) => (
                interface.to_owned(),
                range.unwrap_or_default().parse().map_err(|why| (3, why))?,
            ),
        };
        let mask = self.text(4).unwrap_or(&self.fields[4].hint).parse();
        let mask = mask.map_err(|_| {
            (
                4,
                Invalid::new("this is not a mask", "write it like 255.255.255.0"),
            )
        })?;
        IpSwitching::new(interface, range, mask)
            .map(Some)
            .map_err(|why| (3, why))
    }
}
