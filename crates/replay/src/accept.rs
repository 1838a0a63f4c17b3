//! Takes the differences of a replay as the new known good.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use testrig_plan::{Invalid, PlainPath, Segment};
use testrig_planfile::PlanError;
use testrig_protocol::replay::ReplayResults;
use testrig_protocol::units;

use crate::compare::CompareOptions;
use crate::placeholders::{self, PlaceholderNumbers, names};
use crate::record::unseal;
use crate::rules::{Link, Part, Rule};
use crate::{Document, Response, Script, json};

pub struct Acceptance {
    /// The script's file as it is to be.
    pub bytes: Vec<u8>,
    /// How many cases change.
    pub cases: usize,
    /// The causes, each with the number of cases that have it.
    pub causes: Vec<(String, usize)>,
    /// Links that requests use, and that the new responses no longer have.
    lost: Vec<String>,
}

/// Lets `work` compare a case with `answer`, both with stand-ins for their placeholders.
fn look<T>(
    script: &Script,
    case: usize,
    (answer, ignore_content): (&Response, bool),
    work: impl FnOnce(CompareOptions<'_>, [&Response; 2], &PlaceholderNumbers) -> T,
) -> T {
    let rules = Vec::from_iter(script.placed_rules(case).map(|(_, rule)| rule));
    let (case, numbers) = (&script.cases[case], PlaceholderNumbers::default());
    let answer = &unseal(answer, &case.response);
    let [old, new] = [&case.response, answer].map(|one| numbers.put_in_response(one));
    let options = CompareOptions {
        ignore_content,
        origin: &numbers.origin(),
        show: &|text| numbers.show(text),
        fill: &|text| numbers.put_in_text(text),
        ..CompareOptions::plain(&rules)
    };
    work(options, [&old, &new], &numbers)
}

impl Acceptance {
    pub fn warning(&self) -> Option<String> {
        let names = units::list(self.lost.iter().cloned(), 5);
        (!names.is_empty()).then(|| {
            format!("later cases need {names}, which a new response lacks; correct that <link>")
        })
    }
}

/// The scripts with new responses that the agents of a run have left.
pub fn answers_in(replay_results: Vec<ReplayResults>) -> Result<Vec<Script>, PlanError> {
    let texts = replay_results.into_iter().map(|one| one.answers);
    texts
        .filter(|text| !text.is_empty())
        .map(|text| Ok(Document::parse(Path::new("the run's results"), text)?.script))
        .collect()
}

/// `answers` are scripts with new responses. `cause` is one, or enough of its words to tell it from
/// the others; with none, all are taken.
pub fn accept(
    document: &Document,
    answers: &[Script],
    cause: Option<&str>,
) -> Result<Acceptance, Invalid> {
    let (script, mut by_uuid) = (&document.script, HashMap::new());
    for answer in answers {
        let ignore_content = answer.control.keys.ignorecontent.unwrap_or_default();
        for case in &answer.cases {
            by_uuid.insert(&case.uuid, (&case.response, ignore_content));
        }
    }
    let pairs = script.cases.iter().enumerate();
    let pairs = pairs.filter_map(|(number, case)| Some((number, *by_uuid.get(&case.uuid)?)));
    if !by_uuid.is_empty() && pairs.clone().next().is_none() {
        let path = document.path.display();
        let problem = format!("that replay has none of the cases of {path}");
        return Err(Invalid::new(problem, "name the script that was replayed"));
    }
    let pairs =
        Vec::from_iter(pairs.filter(|(number, (new, _))| script.cases[*number].response != **new));
    let mut causes: BTreeMap<String, usize> = BTreeMap::new();
    for &(number, answer) in &pairs {
        let found = look(script, number, answer, |options, [old, new], _| {
            options.differences(old, new)
        });
        for cause in BTreeSet::from_iter(found.into_iter().map(|one| one.cause)) {
            *causes.entry(cause).or_default() += 1;
        }
    }
    if let Some(words) = cause {
        let chosen = choose(words, &causes)?;
        causes.retain(|cause, _| *cause == chosen);
    }
    let (mut edits, mut cases, mut lost, used) = (Vec::new(), 0, Vec::new(), script.used());
    for (number, answer) in pairs {
        let mended = look(script, number, answer, |options, [old, new], numbers| {
            let is_wanted = |own: &str| cause.is_none() || causes.contains_key(own);
            let mended = options.mended(old, new, is_wanted)?;
            // Patching gives up on a body with very many edits in one place.
            let is_whole = cause.is_none() && !options.differences(&mended, new).is_empty();
            Some(if is_whole { new } else { &mended }.map(|_, text| numbers.take_out(text)))
        });
        let Some(new) = &mended else { continue };
        cases += 1;
        let old = &script.cases[number].response;
        for Link { name, .. } in &script.cases[number].links {
            let is_in = |one: &Response| one.texts().flat_map(names).any(|own| own == name);
            if used.contains(name.as_str()) && is_in(old) && !is_in(new) {
                lost.push(name.clone());
            }
        }
        for (place, rule) in script.placed_rules(number) {
            if place.case.is_some() && has_lost_its_item(rule, [old, new]) {
                edits.push(document.replace_rule(place, None));
            }
        }
        edits.extend(document.answer(number, new));
    }
    let mut causes = Vec::from_iter(causes);
    causes.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    Ok(Acceptance {
        bytes: document.edited(edits),
        cases,
        causes,
        lost,
    })
}

/// Whether a rule for one place in a list would now be for another item, and could hide a change of that.
fn has_lost_its_item(rule: &Rule, responses: [&Response; 2]) -> bool {
    let Part::Json(PlainPath(steps)) = &rule.part else {
        return false;
    };
    let placeholder_numbers = PlaceholderNumbers::default();
    let texts = responses.map(|one| placeholders::string(placeholder_numbers.put(one.bytes())));
    steps.iter().enumerate().any(|(depth, step)| {
        let (Segment::Index(at), list) = (step, PlainPath(steps[..depth].to_vec())) else {
            return false;
        };
        let [old, new] = texts
            .each_ref()
            .map(|text| json::find(&list, text).map(json::items).unwrap_or_default());
        old.get(*at) != new.get(*at)
            && (old.len() != new.len() || old.get(*at).is_some_and(|item| new.contains(item)))
    })
}

fn choose(words: &str, causes: &BTreeMap<String, usize>) -> Result<String, Invalid> {
    let plain = |text: &str| text.replace('`', "").to_lowercase();
    let (wanted, all) = (plain(words), causes.keys());
    let exact = all.clone().find(|cause| plain(cause) == wanted);
    let fitting = Vec::from_iter(all.clone().filter(|cause| plain(cause).contains(&wanted)));
    let listed = |causes: &mut dyn Iterator<Item = &String>| {
        units::list(causes.map(|cause| format!("\"{cause}\"")), 10)
    };
    match (exact, &fitting[..]) {
        (Some(cause), _) | (_, &[cause]) => Ok(cause.clone()),
        _ if causes.is_empty() => Err(Invalid::new(
            format!("no difference is left with the cause \"{words}\""),
            "the script agrees with that replay",
        )),
        (_, []) => Err(Invalid::new(
            format!("no difference has the cause \"{words}\""),
            format!("choose from {}", listed(&mut all.clone())),
        )),
        _ => Err(Invalid::new(
            format!("several causes have \"{words}\""),
            format!("choose from {}", listed(&mut fitting.into_iter())),
        )),
    }
}
