//! Takes typed credentials out of a plan, and puts them back.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use testrig_secrets::{Found, HIDDEN, Mask, find, find_in_field, is_distinct};

use super::texts::{Place, walk};
use crate::{Part, Plan, Secrets, Template, Term, Work};

/// Less text beside a placeholder, as in `pw-{{ user.id }}`, is only a pattern.
const SHORTEST_PART: usize = 6;

fn mark(number: &str) -> String {
    format!("{HIDDEN}{number}{HIDDEN}")
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

fn name_of(number: &str) -> String {
    format!("{}typed {number}", Secrets::OWN)
}

#[derive(Default)]
struct Sealer {
    /// The sealed values. Their marks count from 1, so they are the same in every run of a plan.
    values: Vec<String>,
    variables: BTreeSet<String>,
}

/// Returns the credentials, with their names among the secrets.
pub(super) fn seal(plan: &mut Plan) -> Vec<(String, String)> {
    let (mut sealer, mut known) = (Sealer::default(), None);
    // A variable is secret if one that is made from it is, wherever the two are written.
    while known.replace(sealer.variables.len()) != Some(sealer.variables.len()) {
        walk(plan, |place, text| {
            sealer.learn(place, text);
            None
        });
    }
    walk(plan, |place, text| sealer.marked(place, text));
    if !sealer.values.is_empty() {
        sealer.hide_in_names(plan);
    }
    plan.secret_variables = sealer.variables;
    let numbered = (1_u32..).zip(sealer.values);
    numbered
        .map(|(number, value)| (name_of(&number.to_string()), value))
        .collect()
}

/// The placeholders of a text, each with the variables that it uses.
fn holes(text: &str) -> Vec<(Range<usize>, Vec<String>)> {
    let template: Template = text.parse().unwrap_or_default();
    let holes = template.places().filter_map(|(place, part)| {
        let Part::Placeholder(term, _) = part else {
            return None;
        };
        let variables = term.leaves().iter().filter_map(|term| match term {
            Term::Variable(name) => Some(name.clone()),
            _ => None,
        });
        Some((place, variables.collect()))
    });
    holes.collect()
}

fn ranges_of_credentials(all: Vec<Found>) -> impl Iterator<Item = Range<usize>> {
    let credentials = all.into_iter().filter(|one| one.is_credential);
    credentials.map(|one| one.range)
}

/// Where a word of a command has credentials, given the word `before` it.
fn in_word(before: &str, word: &str) -> Vec<Range<usize>> {
    let credentials = |text: &str| ranges_of_credentials(find(text));
    let mut found = Vec::from_iter(credentials(word));
    // In `pytest --auth tests/unit`, the flag has no argument.
    if before.starts_with('-') && !Path::new(word).exists() {
        let start = before.len() + 1;
        let within = credentials(&format!("{before} {word}")).filter(|range| range.start >= start);
        found.extend(within.map(|range| match range.start - start {
            0 => 0..word.len(),
            from => from..range.end - start,
        }));
    }
    // An assignment such as `PASSWORD=two words` is one word.
    if let Some((name, value)) = word.split_once('=')
        && !name.contains([' ', '?', '/'])
        && !word.contains(['\n', ';', '&'])
        && (find_in_field(name, value).iter()).any(|one| one.range == (0..value.len()))
    {
        found.push(name.len() + 1..word.len());
    }
    found
}

impl Sealer {
    /// Notes the variables that stand where a credential does. Returns the places of the typed ones.
    fn learn(&mut self, place: Place<'_>, text: &str) -> Vec<Range<usize>> {
        let (holes, mut filled) = (holes(text), text.to_owned());
        for (hole, _) in &holes {
            filled.replace_range(hole.clone(), &"x".repeat(hole.len()));
        }
        let in_field = |name| Vec::from_iter(ranges_of_credentials(find_in_field(name, &filled)));
        let mut typed = Vec::new();
        for range in match place {
            Place::Variable(name) if self.variables.contains(name) => in_field("password"),
            Place::Field(name) | Place::Variable(name) => in_field(name),
            Place::Word(before) => in_word(before, &filled),
        } {
            let (mut start, mut parts) = (range.start, Vec::new());
            for (hole, variables) in holes.iter().filter(|(hole, _)| overlap(hole, &range)) {
                self.variables.extend(variables.iter().cloned());
                parts.push(start..hole.start);
                start = hole.end;
            }
            let least = if parts.is_empty() { 1 } else { SHORTEST_PART };
            parts.push(start..range.end);
            typed.extend(parts.into_iter().filter(|part| part.len() >= least));
        }
        for value in typed.iter().map(|range| &text[range.clone()]) {
            if !self.values.iter().any(|known| known == value) {
                self.values.push(value.to_owned());
            }
        }
        typed
    }

    /// A value that is a credential in one place is one in all.
    fn marked(&mut self, place: Place<'_>, text: &str) -> Option<String> {
        let (mut ranges, holes) = (self.learn(place, text), holes(text));
        for value in self.values.iter().filter(|value| is_distinct(value)) {
            let copies = text.match_indices(value);
            let copies = copies.map(|(at, _)| at..at + value.len());
            ranges.extend(copies.filter(|copy| !holes.iter().any(|(hole, _)| overlap(hole, copy))));
        }
        ranges.sort_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
        let (mut marked, mut done) = (String::new(), 0);
        for range in ranges {
            if range.start >= done {
                let typed = &text[range.clone()];
                let index = self.values.iter().position(|value| value == typed)?;
                marked.extend([&text[done..range.start], &mark(&(index + 1).to_string())]);
                done = range.end;
            }
        }
        (done > 0).then(|| marked + &text[done..])
    }

    /// Names are made from requests and commands, and are never unsealed.
    fn hide_in_names(&self, plan: &mut Plan) {
        let mut mask = Mask::default();
        self.values
            .iter()
            .for_each(|value| mask.add_credential(value));
        let mask = mask.for_names();
        let hidden = |name: &str| {
            let mut hidden = name.to_owned();
            // A name may be cut short.
            let is_typed = |text: &str| self.values.iter().any(|value| value.starts_with(text));
            for one in find(name).into_iter().rev() {
                if is_typed(&name[one.range.clone()]) {
                    hidden.replace_range(one.range, HIDDEN);
                }
            }
            mask.applied(&hidden)
        };
        plan.name = hidden(&plan.name);
        if let Work::Load(load) = &mut plan.work {
            for scenario in load.all_scenarios_mut() {
                scenario.name = hidden(&scenario.name);
                for step in &mut scenario.steps {
                    step.name = hidden(&step.name);
                }
            }
            load.thresholds
                .iter_mut()
                .for_each(|one| one.rename_scope(hidden));
        }
    }
}

impl Secrets {
    /// The plan as it was typed, to be carried out. Only its names stay masked.
    pub fn unseal(&self, plan: &Plan) -> Plan {
        let mut plan = plan.clone();
        walk(&mut plan, |_, text| {
            let (mut typed, mut done) = (String::new(), 0);
            // The text around a mark may have stars of its own.
            for (at, _) in text.match_indices('*') {
                let number = text[at..]
                    .strip_prefix(HIDDEN)
                    .and_then(|rest| Some(rest.split_once(HIDDEN)?.0));
                if let Some(number) = number.filter(|_| at >= done)
                    && let Some(value) = self.get(&name_of(number))
                {
                    typed.extend([&text[done..at], value]);
                    done = at + mark(number).len();
                }
            }
            (done > 0).then(|| typed + &text[done..])
        });
        plan
    }
}
