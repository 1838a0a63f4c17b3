//! Finds what a server varies by itself, from several answers to each case.
//!
//! Each case's answers give proposals, whatever rules the script has. Those that its rules do not settle are added.

mod existing;
mod gaps;
mod groups;
mod ids;
mod items;
mod json;
mod lists;
mod response;
mod spelling;
mod text;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::SystemTime;

use jiff::Timestamp;
use testrig_plan::{Invalid, Segment};

use self::existing::Review;
use self::ids::Ids;
pub use self::values::Caveat;
use self::values::Proposal;
use crate::compare::CompareOptions;
use crate::dates::Calendar;
use crate::placeholders::PlaceholderNumbers;
use crate::rules::{Constraint, Part, Rule};
use crate::script::{MOST_RULES, RulePlace};
use crate::times::Clock;
use crate::{Document, Played, Response, Script};

/// A rule that so many cases of a type need, and three in four of them, is for the type.
const MOST_OWN_RULES: usize = 100;

/// The answers of several passes through a script.
#[derive(Default)]
pub struct Learner {
    /// The answers of each case.
    answers: BTreeMap<usize, Answers>,
    /// When the passes began and ended.
    moments: Vec<Timestamp>,
    ids: Ids,
    /// The pass and the case that were taken last.
    last: Option<(usize, usize)>,
}

#[derive(Default)]
struct Answers {
    /// The responses in the order of the passes. Equal ones are kept once.
    all: Vec<Rc<Response>>,
    /// The pass of each response.
    passes: Vec<usize>,
    has_mismatched: bool,
}

/// A rule, for people.
pub struct RuleSummary {
    /// The rule as the script has it, and with its case if it has one.
    pub rule: String,
    /// What a replay does not catch because of it, as in "cannot catch a change of order".
    pub blind_spot: String,
}

pub struct Learned {
    pub added: Vec<RuleSummary>,
    /// The rules that stricter ones have replaced.
    pub removed: Vec<String>,
    /// The script's rules that accept anything, and stay.
    pub blind: Vec<RuleSummary>,
    /// The script's file with the learned changes.
    pub bytes: Vec<u8>,
    /// The causes of the differences that are left, each with its number of cases.
    pub changes: BTreeMap<String, usize>,
    /// The caveats, each with the types of the cases that it is about.
    pub caveats: BTreeMap<Caveat, BTreeSet<String>>,
}

/// The rules that are to be added.
#[derive(Default)]
struct Additions {
    shared: Vec<Rule>,
    /// The new rules of each case.
    own: BTreeMap<usize, Vec<Rule>>,
}

impl Learner {
    /// Notes a moment at which passes were made.
    pub fn note_time(&mut self, now: SystemTime) {
        self.moments.extend(Timestamp::try_from(now));
    }

    /// The cases of a pass come in their order.
    pub fn take(&mut self, case: usize, played: Played) {
        let last = self.last;
        let pass = last.map_or(0, |(pass, last)| pass + usize::from(case <= last));
        self.last = Some((pass, case));
        self.ids.add(pass, case, played.ids);
        let Some(answer) = played.answer else { return };
        let own = self.answers.entry(case).or_default();
        own.passes.push(pass);
        own.has_mismatched |= played.reason.is_some();
        let known = own.all.iter().find(|known| ***known == answer).cloned();
        own.all.push(known.unwrap_or_else(|| answer.into()));
    }

    /// A case's recorded response and then its answers, with stand-ins for their placeholders.
    fn responses(
        &self,
        script: &Script,
        case: usize,
        numbers: &PlaceholderNumbers,
    ) -> Vec<Response> {
        let answers = self.answers[&case].all.iter().map(|answer| &**answer);
        let all = [&script.cases[case].response].into_iter().chain(answers);
        all.map(|one| numbers.put_in_response(one)).collect()
    }

    /// The proposals for each case that got its status in some pass.
    fn proposals(&self, script: &Script) -> BTreeMap<usize, Vec<Proposal>> {
        let created = script.control.created.iter();
        let recorded_at = created.filter_map(|text| text.parse().ok());
        let mut cases = script.cases.iter();
        let first_write = cases.position(|case| !case.request.method.is_safe());
        let mut clock = Clock::at(self.moments.iter().copied().chain(recorded_at).collect());
        let each = self.answers.keys().filter_map(|&case| {
            let numbers = PlaceholderNumbers::default();
            clock.follows_write = first_write.is_some_and(|first| first <= case);
            let mut all = self.responses(script, case, &numbers);
            let (old, new) = all.split_first_mut()?;
            // A date that a rule lets move with the calendar is no cause for a wider one.
            if let Some(calendar) = Calendar::of(script.placed_rules(case).map(|(_, rule)| rule)) {
                for one in new.iter_mut() {
                    if let Some(unmoved) = calendar.put_back(old, one) {
                        *one = unmoved;
                    }
                }
            }
            let answers = self.answers[&case].passes.iter().copied().zip(&*new);
            let answers = Vec::from_iter(answers.filter(|(_, one)| one.status == old.status));
            let fitting = Vec::from_iter(answers.iter().map(|(_, one)| *one));
            let mut proposals =
                (!fitting.is_empty()).then(|| response::proposals(old, &fitting, &clock))?;
            let ties = proposals
                .iter()
                .filter_map(|one| self.ids.tie(script, case, &answers, one));
            let ties = Vec::from_iter(ties);
            proposals.retain(|one| !one.is_hint);
            proposals.extend(ties);
            for Proposal { rule, .. } in &mut proposals {
                if let Part::Json(path) = &mut rule.part {
                    *path = path.with_keys(|key| numbers.show(key));
                }
                if let Constraint::Or(model) = &mut rule.demand {
                    *model = numbers.show(model);
                }
            }
            Some((case, proposals))
        });
        each.collect()
    }

    pub fn conclude(&self, document: &Document) -> Result<Learned, Invalid> {
        let script = &document.script;
        let proposed = self.proposals(script);
        let review = Review::of(script, &proposed);
        let mut caveats = BTreeMap::<_, BTreeSet<_>>::new();
        for (&case, proposals) in &proposed {
            if let Some(caveat) = caveat_of(proposals) {
                let kinds = caveats.entry(caveat).or_default();
                kinds.insert(script.cases[case].kind.clone());
            }
        }
        let Additions { shared, own } = Additions::of(script, proposed, &review);
        if script.rules.len() + shared.len() > MOST_RULES {
            return Err(Invalid::new(
                "so much varies that the script would have over 10,000 rules",
                "write a few wide ones by hand, and learn again",
            ));
        }
        let mut changes = BTreeMap::new();
        for (&case, answers) in &self.answers {
            let mut placed = script.placed_rules(case);
            let is_changed = placed.any(|(place, _)| review.changes.contains_key(&place));
            let kind = Some(&script.cases[case].kind);
            let added = shared.iter().filter(|rule| rule.kind.as_ref() == kind);
            if answers.has_mismatched || is_changed {
                let rules = review.rules_of(script, case).chain(added);
                let rules = rules.chain(own.get(&case).into_iter().flatten());
                for cause in self.causes(script, case, &Vec::from_iter(rules)) {
                    *changes.entry(cause).or_default() += 1;
                }
            }
        }
        let summary = |rule: &Rule, case: Option<usize>| RuleSummary {
            rule: case.map_or(rule.to_string(), |case| {
                format!("{rule} in {}", script.cases[case].request.line())
            }),
            blind_spot: rule.blind_spot(),
        };
        let mut added = Vec::from_iter(shared.iter().map(|rule| summary(rule, None)));
        let (mut removed, mut edits) = (Vec::new(), Vec::new());
        for (&case, rules) in &own {
            added.extend(rules.iter().map(|rule| summary(rule, Some(case))));
            edits.push(document.add_rules_to(case, rules));
        }
        let existing = |&place: &RulePlace| summary(script.rule_at(place), place.case);
        for (place, stricter) in &review.changes {
            added.extend(stricter.as_ref().map(|rule| summary(rule, place.case)));
            removed.push(existing(place).rule);
            edits.push(document.replace_rule(*place, stricter.as_ref()));
        }
        edits.push(document.add_rules(&shared));
        Ok(Learned {
            bytes: document.edited(edits),
            added,
            removed,
            blind: review.blind.iter().map(existing).collect(),
            changes,
            caveats,
        })
    }

    /// How a case's answers still differ under `rules`.
    fn causes(&self, script: &Script, case: usize, rules: &[&Rule]) -> BTreeSet<String> {
        let numbers = PlaceholderNumbers::default();
        let all = self.responses(script, case, &numbers);
        let origin = numbers.origin();
        let options = CompareOptions {
            origin: &origin,
            show: &|text| numbers.show(text),
            fill: &|text| numbers.put_in_text(text),
            most: 100,
            ..CompareOptions::plain(rules)
        };
        let differences = |new| options.differences(&all[0], new);
        let found = all[1..].iter().flat_map(differences);
        found.map(|one| one.cause).collect()
    }
}

/// In JSON, a list that was seen to push its oldest items off has a rule for that.
fn caveat_of(proposals: &[Proposal]) -> Option<Caveat> {
    let has = |demand: Constraint, part: &Part| {
        let mut rules = proposals.iter().map(|one| &one.rule);
        rules.any(|rule| rule.demand == demand && rule.part == *part)
    };
    let is_growing = |Proposal { rule, .. }: &Proposal| {
        rule.demand == Constraint::Size
            && rule.part != Part::Body
            && rule.bounds.most.is_none()
            && !has(Constraint::Window, &rule.part)
    };
    (proposals.iter().find_map(|one| one.caveat))
        .or(proposals.iter().any(is_growing).then_some(Caveat::Growing))
}

impl Additions {
    /// A rule is for a type only if its cases all need it. The date of an old order is not to vary because that of a new one does.
    fn of(script: &Script, proposed: BTreeMap<usize, Vec<Proposal>>, review: &Review) -> Self {
        let (mut peers, mut needs) = (BTreeMap::<_, usize>::new(), BTreeMap::new());
        for (number, mut proposals) in proposed {
            let case = &script.cases[number];
            *peers.entry(&case.kind).or_default() += 1;
            proposals.retain(|one| !review.is_settled(script, number, &one.rule));
            for Proposal { rule, .. } in proposals {
                let key = (&case.kind, rule.part.clone(), rule.to_string());
                let (_, cases) = needs.entry(key).or_insert((rule, BTreeSet::new()));
                cases.insert(number);
            }
        }
        let mut additions = Self::default();
        for ((kind, ..), (rule, cases)) in needs {
            // A place in a list is another item in another case.
            let has_place = matches!(&rule.part, Part::Json(path) if path.0.iter().any(|step| matches!(step, Segment::Index(_))));
            let is_common = cases.len() == peers[kind]
                || cases.len() >= MOST_OWN_RULES && cases.len() * 4 >= peers[kind] * 3;
            match is_common && !has_place {
                true => additions.shared.push(Rule {
                    kind: Some(kind.clone()),
                    ..rule
                }),
                false => cases
                    .into_iter()
                    .for_each(|case| additions.own.entry(case).or_default().push(rule.clone())),
            }
        }
        additions
    }
}
