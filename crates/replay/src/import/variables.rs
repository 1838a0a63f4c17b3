//! The variables of a collection, a `.http` file or a shell, and filling in `{{name}}` with them.
//!
//! A value that is secret, missing or taken from an answer must end up as a placeholder of the script. So
//! a text can also be filled in with a *stand-in* for each: a long number, which no escaping changes and which
//! fits JSON with or without quotes.

use std::collections::HashMap;
use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::StdRng;
use testrig_http::Escape;
use testrig_plan::Filter;
use testrig_planfile::Supplied;
use testrig_secrets::{Secrecy, find_in_field};

use super::dynamic::DynamicValues;
use super::files::LARGEST_BODY;
use crate::placeholders;
use crate::rules::Source;

/// A variable within a variable counts one.
const DEEPEST: usize = 20;
const LONGEST_NAME: usize = 500;
const MOST_FILLED: usize = 100_000;
/// How a stand-in starts, and how long it is.
const STAND_IN: &str = "731906";
const DIGITS: usize = 18;
/// What a reader writes for `{{` in a text that has no variables.
pub(super) const BRACES: &str = "{{$braces}}";

#[derive(Clone)]
struct Definition {
    /// The text may use other variables.
    text: String,
    is_secret: bool,
}

/// A value from an answer.
#[derive(Clone, Debug)]
pub(super) struct Taken {
    /// The value is not known if there is no answer, as in a plan from requests alone.
    pub value: Option<String>,
    /// The number of the step that it comes from.
    pub step: usize,
    pub source: Source,
    pub is_secret: bool,
}

/// The variables of an import. Where names clash, the one that is taken counts first, and then the one that is given.
#[derive(Default)]
pub(super) struct Variables {
    taken: HashMap<String, Taken>,
    given: HashMap<String, Definition>,
    defined: HashMap<String, Definition>,
    /// The variables of a `.env` file.
    pub dotenv: HashMap<String, String>,
    /// Names and texts of the credentials that requests hold.
    credentials: Vec<(String, String)>,
    /// Names and values of secrets that no variable holds.
    declared: Vec<(String, String)>,
}

fn looks_secret(name: &str, value: &str) -> bool {
    let is_whole = |found: &testrig_secrets::Found| found.range.len() * 2 >= value.len();
    value.is_empty() && Secrecy::of(name) >= Secrecy::Likely
        || find_in_field(name, value).iter().any(is_whole)
}

/// Escapes a text that a reader takes as it is.
pub(super) fn literal(text: &str) -> String {
    text.replace("{{", BRACES)
}

/// The text of a variable that has lost its value. One that was given on the command line still counts.
pub(super) fn missing(name: &str) -> String {
    format!("{{{{$missing {name}}}}}")
}

/// The names within the braces of a text.
pub(super) fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.split("{{").skip(1);
    starts.filter_map(|rest| Some(rest.split_once("}}")?.0.trim()))
}

/// The stand-ins in a text, each with its place.
pub(super) fn stand_ins_in(text: &[u8]) -> impl Iterator<Item = (Range<usize>, &str)> {
    memchr::memmem::find_iter(text, STAND_IN).filter_map(|at| {
        let digits = text
            .get(at..at + DIGITS)
            .filter(|digits| digits.iter().all(u8::is_ascii_digit))?;
        Some((at..at + DIGITS, str::from_utf8(digits).ok()?))
    })
}

impl Variables {
    pub fn given(values: &[Supplied]) -> Self {
        let mut variables = Self::default();
        for Supplied(name, value) in values {
            variables.give(name, &literal(value), false);
        }
        variables
    }

    /// Gives a value that holds whatever the file defines, unless a value was given before.
    pub fn give(&mut self, name: &str, text: &str, is_secret: bool) {
        let text = text.to_owned();
        let given = self.given.entry(name.to_owned());
        given.or_insert(Definition { text, is_secret }).is_secret |= is_secret;
    }

    /// A name that was once said to be secret stays so.
    pub fn define(&mut self, name: &str, text: &str, is_secret: bool) {
        let definition = Definition {
            text: text.to_owned(),
            is_secret: is_secret || self.is_secret(name),
        };
        self.taken.remove(name);
        self.defined.insert(name.to_owned(), definition);
    }

    pub fn is_given(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.defined.contains_key(name)
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.taken.contains_key(name)
    }

    pub fn is_secret(&self, name: &str) -> bool {
        let definitions = [self.given.get(name), self.defined.get(name)];
        definitions.iter().flatten().any(|one| one.is_secret)
    }

    pub fn take(&mut self, name: &str, taken: Taken) {
        self.taken.insert(name.to_owned(), taken);
    }

    /// Forgets a variable that a request was to set, and did not. A value from an earlier day would be wrong.
    pub fn forget(&mut self, name: &str) {
        self.taken.remove(name);
        self.defined.entry(name.to_owned()).and_modify(|one| {
            one.text = missing(name);
        });
    }

    /// Returns what to write in the place of `text`, so that its value is known as a secret.
    pub fn credential(&mut self, name: &str, text: &str) -> String {
        let is_variable = text.starts_with("{{") && names_in(text).count() == 1;
        let own = names_in(text).next().filter(|_| is_variable);
        let name = own.unwrap_or(name).to_owned();
        self.credentials.push((name, text.to_owned()));
        format!("{{{{$credential {}}}}}", self.credentials.len() - 1)
    }

    pub fn declare(&mut self, name: &str, secret: &str) {
        self.declared.push((name.to_owned(), secret.to_owned()));
    }

    /// Names and values of the variables that are said to be secret, whether or not a request uses them.
    pub fn secrets(&self) -> Vec<(String, String)> {
        let all = self.given.iter().chain(&self.defined);
        let secrets = all.filter(|(name, one)| self.is_secret(name) && !one.text.contains("{{"));
        let mut secrets =
            Vec::from_iter(secrets.map(|(name, one)| (name.clone(), one.text.clone())));
        secrets.sort();
        [secrets, self.declared.clone()].concat()
    }
}

/// A value that a script may not hold as it is.
#[derive(Clone, Debug)]
pub(super) struct Used {
    pub name: String,
    pub stand_in: String,
    pub kind: Kind,
    /// The value is a secret that stands in a URL or a form with its own slashes and escapes.
    pub is_raw: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Secret(String),
    Taken(Taken),
    Missing,
}

impl Used {
    pub fn value(&self) -> Option<&str> {
        match &self.kind {
            Kind::Secret(value) => Some(value),
            Kind::Taken(taken) => taken.value.as_deref(),
            Kind::Missing => None,
        }
    }
}

/// Fills in the texts of one request. Two with the same seed and time make up the same values.
pub(super) struct Filler<'a> {
    variables: &'a Variables,
    /// Whether known values get stand-ins too.
    pub stands_in: bool,
    pub used: Vec<Used>,
    /// Secrets that name the server.
    pub in_server: Vec<Used>,
    /// The passwords of basic authentication, where they are encoded.
    pub passwords: Vec<String>,
    pub dynamic_values: DynamicValues,
    /// The names of the values that were made up.
    pub made_up: Vec<String>,
    /// Secrets get stand-ins until it is known how their places encode them.
    defers_secrets: bool,
    depth: usize,
    filled: usize,
}

impl<'a> Filler<'a> {
    pub fn new(variables: &'a Variables, (seed, now): (u64, jiff::Timestamp)) -> Self {
        Self {
            variables,
            stands_in: false,
            used: Vec::new(),
            in_server: Vec::new(),
            passwords: Vec::new(),
            dynamic_values: DynamicValues {
                random: StdRng::seed_from_u64(seed),
                now,
                drawn: Vec::new(),
            },
            made_up: Vec::new(),
            defers_secrets: false,
            depth: 0,
            filled: 0,
        }
    }

    pub fn fill(&mut self, text: &str) -> Result<String, String> {
        let (mut filled, mut rest, mut open) = (String::new(), text, Vec::new());
        while let Some((before, after)) = rest.split_once("}}") {
            let pairs = before.as_bytes().windows(2).enumerate();
            let starts = pairs.filter(|(_, pair)| pair == b"{{");
            open.extend(starts.map(|(at, _)| filled.len() + at));
            filled += before;
            // A name may have a variable within it, as in `{{host_{{stage}}}}`.
            match open.pop().and_then(|at| Some((at, filled.get(at + 2..)?))) {
                Some((at, name))
                    if name.len() <= LONGEST_NAME
                        && !name.trim().is_empty()
                        && !name.contains(['{', '}', '\n']) =>
                {
                    let value = self.value(name.trim())?;
                    filled.replace_range(at.., &value);
                    // In `{{{a}}}`, the first brace is text.
                    open.pop_if(|outer| *outer + 1 == at);
                }
                _ => {
                    open.clear();
                    filled += "}}";
                }
            }
            if filled.len() > LARGEST_BODY {
                return Err("its variables make it longer than 16 MiB".to_owned());
            }
            rest = after;
        }
        Ok(filled + rest)
    }

    /// Fills in a URL from its path on, or else a query or a form. Each secret is encoded as a replay encodes it,
    /// so that none is cut or split, and both send the same bytes.
    pub fn fill_encoded(&mut self, text: &str, is_query: bool) -> Result<String, String> {
        let before = self.used.len();
        self.defers_secrets = true;
        let filled = self.fill(text);
        self.defers_secrets = false;
        let (filled, mut edits) = (filled?, Vec::new());
        for (place, stand_in) in stand_ins_in(filled.as_bytes()) {
            let head = &filled[..place.start];
            let field = head.rsplit(['?', '&']).next().unwrap_or_default();
            let is_value = field.contains('=') && (is_query || head.contains('?'));
            let mut own = self.used[before..].iter_mut();
            if let Some(used) = own.find(|used| used.stand_in == stand_in)
                && let Kind::Secret(value) = &used.kind
            {
                let is_encoded = placeholders::decoded(value) != **value;
                let is_url = head.is_empty() && !is_query && value.contains("://");
                let is_raw = is_url || (!is_value || is_encoded) && !value.contains(['#', '\\']);
                let [raw, whole] = [Filter::Raw, Filter::None]
                    .map(|filter| Escape::Component.spell(value, filter));
                used.is_raw |= is_raw && raw != whole && !text.contains("{{%");
                edits
                    .extend((!self.stands_in).then_some((place, if is_raw { raw } else { whole })));
            }
        }
        Ok(placeholders::splice_text(&filled, edits))
    }

    fn nested(&mut self, text: &str) -> Result<String, String> {
        self.filled += 1;
        if self.depth == DEEPEST || self.filled > MOST_FILLED {
            return Err("its variables refer to each other without end".to_owned());
        }
        self.depth += 1;
        let filled = self.fill(text);
        self.depth -= 1;
        filled
    }

    fn value(&mut self, name: &str) -> Result<String, String> {
        let variables = self.variables;
        if let Some(taken) = variables.taken.get(name) {
            return Ok(self.note(name, Kind::Taken(taken.clone())));
        }
        if let Some(one) = (variables.given.get(name)).or(variables.defined.get(name)) {
            return self.defined(name, &one.text, variables.is_secret(name));
        }
        let (word, argument) = name.split_once([' ', '.']).unwrap_or((name, ""));
        let argument = argument.trim();
        match word {
            "$braces" => Ok("{{".to_owned()),
            "$missing" => Ok(self.note(argument, Kind::Missing)),
            "$credential"
                if let Some(number) = argument.parse::<usize>().ok()
                    && let Some((name, text)) = variables.credentials.get(number) =>
            {
                self.defined(name, text, true)
            }
            "$shared" if !argument.is_empty() => {
                self.nested(&format!("{{{{$shared:{argument}}}}}"))
            }
            "$processEnv" | "$env" | "$dotenv" => self.of_environment(word, argument),
            _ if let Some(encoded) = name.strip_prefix('%') => {
                let defers = std::mem::take(&mut self.defers_secrets);
                let value = self.nested(&format!("{{{{{encoded}}}}}"));
                self.defers_secrets = defers;
                Ok(super::template::encoded(&value?))
            }
            _ if name.starts_with('$')
                && let Some(value) = self.dynamic_values.draw(name) =>
            {
                self.made_up.push(name.to_owned());
                Ok(value)
            }
            _ => Ok(self.note(name, Kind::Missing)),
        }
    }

    fn of_environment(&mut self, kind: &str, name: &str) -> Result<String, String> {
        let name = match name.strip_prefix('%') {
            Some(variable) => self.nested(&format!("{{{{{variable}}}}}"))?,
            None => name.to_owned(),
        };
        let variables = self.variables;
        let value = match kind {
            _ if variables.is_given(&name) => None,
            "$dotenv" => variables.dotenv.get(&name).cloned(),
            _ if variables.is_defined(&name) => None,
            _ if name.is_empty() || name.contains(['=', '\0']) => None,
            _ => std::env::var(&name).ok(),
        };
        match value {
            Some(value) => self.defined(&name, &literal(&value), true),
            None if variables.is_given(&name) || variables.is_defined(&name) => {
                self.nested(&format!("{{{{{name}}}}}"))
            }
            None => Ok(self.note(&name, Kind::Missing)),
        }
    }

    fn defined(&mut self, name: &str, text: &str, is_secret: bool) -> Result<String, String> {
        let (before, stands_in) = (self.used.len(), self.stands_in || self.defers_secrets);
        let filled = self.nested(text)?;
        let mut within = self.used[before..].iter();
        // What is not known yet makes the placeholder, as in `Bearer {{token}}`.
        if within.any(|used| !matches!(used.kind, Kind::Secret(_))) {
            return Ok(filled);
        }
        let mut real = filled.clone();
        for used in self.used[before..].iter().filter(|_| stands_in) {
            real = real.replace(&used.stand_in, used.value().unwrap_or_default());
        }
        if !is_secret && !looks_secret(name, &real) {
            return Ok(filled);
        }
        self.used.truncate(before);
        Ok(match real.is_empty() {
            true => self.note(name, Kind::Missing),
            false => self.note(name, Kind::Secret(real)),
        })
    }

    /// Notes the use of a variable, and returns what to write for it.
    fn note(&mut self, name: &str, kind: Kind) -> String {
        let key = match &kind {
            Kind::Secret(value) => format!("secret {value}"),
            Kind::Taken(taken) => format!("{} {name}", taken.step),
            Kind::Missing => format!("missing {name}"),
        };
        let hash = testrig_files::Hash::of(key.as_bytes()).to_string();
        let digits = hash.bytes().take(DIGITS - STAND_IN.len());
        let digits = digits.map(|byte| char::from(b'0' + byte % 10));
        let stands_in = self.stands_in || self.defers_secrets && matches!(kind, Kind::Secret(_));
        let used = self.used.push_mut(Used {
            is_raw: false,
            name: name.to_owned(),
            stand_in: format!("{STAND_IN}{}", String::from_iter(digits)),
            kind,
        });
        let value = used.value().filter(|_| !stands_in);
        value.unwrap_or(&used.stand_in).to_owned()
    }
}
