//! The findings of one worker's threads. They grow with the script, and never with its passes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::take;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use testrig_protocol::replay::{
    CaseResult, CaseTotals, Example, Finding, Findings, Mismatch, Reason, ReplayResults,
};

use super::{Played, Replayer};
use crate::compare::side_by_side;
use crate::record::{seal, without_secrets};
use crate::script::Body;
use crate::{Case, Control, Response, Script};

const SHARDS: usize = 32;
const MOST_DETAILS: usize = 10;
/// Beyond so many bytes of new responses, only their hashes are kept.
const MOST_KEPT: usize = 512 << 20;

#[derive(Default)]
pub(super) struct FindingsLog {
    /// Each core counts in its own shard.
    shards: [Shard; SHARDS],
    notes: Mutex<Notes>,
}

#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Tallies>);

#[derive(Default)]
struct Tallies {
    /// The totals of each type of case. These and `on_secondary` are since the last report.
    totals: Vec<CaseTotals>,
    on_secondary: u64,
    /// How far a pass has got.
    reached: usize,
}

#[derive(Default)]
struct Notes {
    unreported: Findings,
    /// The causes that have an example.
    causes: HashSet<String>,
    troubles: BTreeMap<(usize, Reason), Mismatch>,
    /// The cases that the hub is told of.
    listed: HashSet<usize>,
    answers: HashMap<usize, (Response, Option<f64>)>,
    kept: usize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

impl Replayer {
    #[inline]
    pub(super) fn record_case(&self, number: usize, played: Played) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static OWN: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);
        let mut tallies = lock(&self.findings_log.shards[OWN.with(|own| *own)].0);
        tallies
            .totals
            .resize(self.kinds.len(), CaseTotals::default());
        tallies.on_secondary += u64::from(played.on_secondary);
        tallies.reached = tallies.reached.max(number + 1);
        let case_totals = &mut tallies.totals[self.prepared_cases[number].kind];
        case_totals.counts.add(played.reason);
        case_totals.new.add(played.elapsed_ms);
        case_totals
            .old
            .add(played.elapsed_ms.and(self.script.cases[number].elapsed_ms));
        drop(tallies);
        if played.reason.is_some() || self.keeps_all {
            self.note(number, played);
        }
    }

    fn note(&self, number: usize, mut played: Played) {
        let case = &self.script.cases[number];
        let notes = &mut *lock(&self.findings_log.notes);
        if let Some(reason) = played.reason {
            if played.details.len() > MOST_DETAILS {
                let more = played.details.split_off(MOST_DETAILS).len();
                played.details.push(format!("and {more} more"));
            }
            let (mut causes, mut shown) = (BTreeMap::new(), None);
            for cause in &played.causes {
                let has_room =
                    notes.causes.len() < Findings::MOST_CAUSES || notes.causes.contains(cause);
                let cause = if has_room { cause } else { Findings::OTHER };
                causes.entry(cause).or_insert_with(|| {
                    let is_new = notes.causes.insert(cause.to_owned());
                    let make = || self.example(number, &played);
                    let example = is_new.then(|| shown.get_or_insert_with(make).clone());
                    Finding {
                        cause: cause.to_owned(),
                        reason,
                        count: 1,
                        types: [(case.kind.clone(), 1)].into(),
                        example,
                    }
                });
            }
            let mut news = Findings {
                causes: causes.into_values().collect(),
                ..Findings::default()
            };
            let (uuid, kind) = (case.uuid.clone(), case.kind.clone());
            let mismatch = Mismatch {
                number: number as u32 + 1,
                uuid,
                kind,
                reason,
                count: 1,
                details: played.details,
            };
            if reason.is_mismatch()
                && (notes.listed.len() < Findings::MOST_MISMATCHES
                    || notes.listed.contains(&number))
            {
                notes.listed.insert(number);
                // The hub stores its list again with every report, so the details stay here.
                news.mismatches.push(Mismatch {
                    details: Vec::new(),
                    ..mismatch.clone()
                });
            }
            notes.unreported.merge(news);
            let trouble = notes.troubles.entry((number, reason));
            trouble
                .and_modify(|known| known.count += 1)
                .or_insert(mismatch);
        }
        if self.keeps_all || played.answer.is_some() {
            let earlier = notes.answers.remove(&number);
            notes.kept -= earlier.map_or(0, |(old, _)| old.bytes().len());
        }
        if let Some(mut answer) = played.answer {
            if notes.kept + answer.bytes().len() > MOST_KEPT {
                answer.body = Body::Hash(testrig_files::Hash::of(answer.bytes()).to_string());
            }
            notes.kept += answer.bytes().len();
            notes.answers.insert(number, (answer, played.elapsed_ms));
        }
    }

    fn example(&self, number: usize, played: &Played) -> Example {
        let case = &self.script.cases[number];
        let answer = played.answer.iter();
        let lines = answer.flat_map(|new| {
            side_by_side(&case.response, new, &self.rules_of(number), &played.causes)
        });
        Example {
            uuid: case.uuid.clone(),
            request: case.request.line(),
            details: played.details.clone(),
            lines: lines.collect(),
        }
    }

    /// What has been found since the last call.
    pub fn collect(&self) -> Findings {
        let mut findings = take(&mut lock(&self.findings_log.notes).unreported);
        for shard in &self.findings_log.shards {
            let mut tallies = lock(&shard.0);
            findings.on_secondary += take(&mut tallies.on_secondary);
            for (kind, totals) in self.kinds.iter().zip(take(&mut tallies.totals)) {
                if totals.counts.cases > 0 {
                    let sum = findings.types.entry(kind.clone()).or_default();
                    sum.merge(&totals);
                }
            }
        }
        findings
    }

    /// The results once the threads have ended, or `None` if they played nothing.
    pub fn replay_results(&self) -> Option<ReplayResults> {
        let shards = self.findings_log.shards.iter();
        let reached = shards.map(|shard| lock(&shard.0).reached).max();
        let reached = reached.filter(|&most| most > 0)?;
        let mut notes = take(&mut *lock(&self.findings_log.notes));
        let (mut cases, mut answered) = (Vec::new(), Vec::new());
        for (number, case) in self.script.cases.iter().enumerate() {
            let answer = notes.answers.remove(&number);
            cases.push(CaseResult {
                uuid: case.uuid.clone(),
                kind: case.kind.clone(),
                request: case.request.line(),
                is_played: number < reached,
                old_ms: case.elapsed_ms,
                new_ms: answer.as_ref().and_then(|(_, time)| *time),
            });
            // A case that got no answer keeps the response that it had, with no time.
            let answer = answer.or(self.keeps_all.then(|| (case.response.clone(), None)));
            answered.extend(answer.map(|(response, elapsed_ms)| Case {
                request: without_secrets(&case.request),
                response: seal(&response),
                elapsed_ms,
                ..case.clone()
            }));
        }
        let mut control = Control {
            created: Some(format!("{:.0}", jiff::Timestamp::now())),
            ..self.script.control.clone()
        };
        (control.keys.configfile, control.keys.testnumber) = (None, None);
        control.keys.ignorecontent = Some(self.ignore_content);
        let script = Script {
            control,
            rules: self.script.rules.clone(),
            cases: answered,
        };
        Some(ReplayResults {
            cases,
            troubles: notes.troubles.into_values().collect(),
            answers: String::from_iter((!script.cases.is_empty()).then(|| script.to_string())),
        })
    }
}
