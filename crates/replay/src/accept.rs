//! Takes the differences of a replay as the new known good.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use testrig_plan::{Invalid, PlainPath, Segment};
use testrig_planfile::PlanError;
use testrig_protocol::replay::ReplayResults;
use testrig_protocol::units;

use crate::compare::CompareOptions;
use crate::json;
use crate::placeholders::{self, PlaceholderNumbers};
use crate::record::unseal;
use crate::rules::{Part, Rule};
use crate::{Document, Response, Script};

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
    let (case, placeholder_numbers) = (&script.cases[case], PlaceholderNumbers::default());
    let answer = &unseal(answer, &case.response);
    let [old, new] = [&case.response, answer]
        .map(|response| response.map(|_, text| placeholder_numbers.put(text)));
    let options = CompareOptions {
        ignore_content,
        origin: &placeholder_numbers.origin(),
        show: &|text| placeholder_numbers.show(text),
        fill: &|text| placeholders::string(placeholder_numbers.put(text.as_bytes())),
        ..CompareOptions::plain(&rules)
    };
    work(options, [&old, &new], &placeholder_numbers)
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
    let texts = replay_results
        .into_iter()
        .map(|replay_results| replay_results.answers)
        .filter(|text| !text.is_empty());
    texts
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
        by_uuid.extend(
            answer
                .cases
                .iter()
                .map(|case| (&case.uuid, (&case.response, ignore_content))),
        );
    }
    let pairs = script
        .cases
        .iter()
        .enumerate()
        .filter_map(|(number, case)| Some((number, *by_uuid.get(&case.uuid)?)));
    if !by_uuid.is_empty() && pairs.clone().next().is_none() {
        let problem = format!(
            "that replay has none of the cases of {}",
            document.path.display()
        );
        return Err(Invalid::new(problem, "name the script that was replayed"));
    }
    let pairs =
        Vec::from_iter(pairs.filter(|(number, (new, _))| script.cases[*number].response != **new));
    let mut causes: BTreeMap<String, usize> = BTreeMap::new();
    for &(number, answer) in &pairs {
        let found = look(script, number, answer, |options, [old, new], _| {
            options.differences(old, new)
        });
        let own = std::collections::BTreeSet::from_iter(found.into_iter().map(|one| one.cause));
        own.into_iter()
            .for_each(|cause| *causes.entry(cause).or_default() += 1);
    }
    if let Some(words) = cause {
        let chosen = choose(words, &causes)?;
        causes.retain(|cause, _| *cause == chosen);
    }
    let (mut edits, mut cases, mut lost, used) = (Vec::new(), 0, Vec::new(), script.used());
    for (number, answer) in pairs {
        let mended = look(
            script,
            number,
            answer,
            |options, [old, new], placeholder_numbers| {
                let mended =
                    options.mended(old, new, |own| cause.is_none() || causes.contains_key(own))?;
                // Patching gives up on a body with very many edits in one place.
                let is_whole = cause.is_none() && !options.differences(&mended, new).is_empty();
                Some(
                    if is_whole { new } else { &mended }
                        .map(|_, text| placeholder_numbers.take_out(text)),
                )
            },
        );
        cases += usize::from(mended.is_some());
        let has = |response: &Response, name: &str| {
            response
                .texts()
                .flat_map(crate::placeholders::names)
                .any(|own| own == name)
        };
        let links = script.cases[number]
            .links
            .iter()
            .map(|link| &link.name)
            .filter(|name| used.contains(name.as_str()));
        lost.extend(
            links
                .filter(|name| {
                    has(&script.cases[number].response, name)
                        && mended.as_ref().is_some_and(|new| !has(new, name))
                })
                .cloned(),
        );
        if let Some(new) = &mended {
            let own = script
                .placed_rules(number)
                .filter(|(place, _)| place.case.is_some());
            let astray = own
                .filter(|(_, rule)| has_lost_its_item(rule, [&script.cases[number].response, new]));
            edits.extend(astray.map(|(place, _)| document.replace_rule(place, None)));
        }
        edits.extend(
            mended
                .iter()
                .flat_map(|response| document.answer(number, response)),
        );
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
