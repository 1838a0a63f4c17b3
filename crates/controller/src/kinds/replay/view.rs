//! A replay as people see it.

use std::cmp::Reverse;

use testrig_plan::Replay;
use testrig_protocol::replay::{Reason, ReplayView, TypeView};
use testrig_protocol::view::Latency;

use crate::run::Run;

/// The view has no list of mismatches.
pub(super) fn describe(run: &Run, replay: &Replay, latency_ms: Latency) -> ReplayView {
    let (found, total) = (&run.record.replay, run.record.replay.total());
    let types = found.types.iter().map(|(kind, totals)| TypeView {
        kind: kind.clone(),
        counts: totals.counts,
        old_ms: totals.old.mean(),
        new_ms: totals.new.mean(),
    });
    let (mut types, mut causes) = (Vec::from_iter(types), found.causes.clone());
    types.sort_by_key(|one| {
        Reverse((
            one.counts.mismatched + one.counts.errors,
            one.counts.blocked,
        ))
    });
    causes.sort_by_key(|one| (one.reason.max(Reason::Content), Reverse(one.count)));
    let ends = run
        .leases
        .iter()
        .map(|lease| lease.record.progress.last_request);
    ReplayView {
        script: replay.script.clone(),
        testname: replay.testname.clone(),
        testnumber: replay.testnumber.clone(),
        target: replay.target.base().to_owned(),
        secondary: replay.secondary.as_ref().map(|one| one.base().to_owned()),
        ignorecontent: replay.ignore_content,
        numthreads: replay.threads,
        numiterations: replay.iterations,
        asked: replay.asked(),
        counts: total.counts,
        on_secondary: found.on_secondary,
        seconds: ends.max().unwrap_or_default().as_secs_f64(),
        old_ms: total.old.mean(),
        new_ms: total.new.mean(),
        latency_ms,
        types,
        causes,
        mismatches: Vec::new(),
    }
}
