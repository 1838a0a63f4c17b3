//! What each lease has been ordered to make of a load, and what it may still be using.

use testrig_protocol::grant::Grant;
use testrig_protocol::record::LeaseState;
use testrig_protocol::worker::{JobEnd, Report, Share, Shares};

use super::quotas;
use crate::lease::Lease;
use crate::rig::Rig;
use crate::run::Run;

/// A lease that has been told to finish is to make nothing.
pub(super) fn ordered(lease: &Lease, schedule: usize) -> Share {
    if lease.is_staying() {
        lease.record.load.ordered.of(schedule)
    } else {
        Share::default()
    }
}

/// A lease that has ended holds only its iterations, since only its last report can say how many were not used.
pub(super) fn held(lease: &Lease, schedule: usize) -> Share {
    let held = lease.record.load.held.of(schedule);
    if lease.is_live() {
        held
    } else {
        Share {
            users: 0,
            rate: 0,
            ..held
        }
    }
}

fn larger(a: Share, b: Share) -> Share {
    Share {
        users: a.users.max(b.users),
        iterations: a.iterations.max(b.iterations),
        rate: a.rate.max(b.rate),
    }
}

/// What is added counts as held at once, and what is taken away stays held until the worker confirms it.
pub(super) fn order(
    lease: &mut Lease,
    shares: Shares,
    mix: Vec<u32>,
    grants: Vec<Grant>,
    rig: &mut Rig,
) {
    let part = &lease.record.load;
    if lease.record.state == LeaseState::Working
        && (&shares, &mix, &grants) == (&part.ordered, &part.mix, &part.grants)
    {
        return;
    }
    let recalls = grants
        .iter()
        .zip(&part.grants)
        .any(|(new, old)| new.limit < old.limit);
    let is_cut = recalls || shares.combine(&part.ordered, larger) != shares;
    let revision = lease.revise(rig);
    if is_cut {
        lease.record.lowered_in = revision;
    }
    let part = &mut lease.record.load;
    part.held = part.held.combine(&shares, larger);
    (part.ordered, part.mix, part.grants) = (shares, mix, grants);
}

/// Frees what a report shows that its worker no longer uses.
pub(crate) fn settle(run: &mut Run, report: &Report, rig: &mut Rig) {
    let (lease, progress) = (
        &mut run.leases[report.lease.number as usize],
        &report.progress,
    );
    let (is_live, is_staying, is_done) = (
        lease.is_live(),
        lease.is_staying(),
        report.end == Some(JobEnd::Done),
    );
    let confirmed = is_live && (is_done || report.revision >= lease.record.lowered_in);
    let (part, quotas) = (&mut lease.record.load, &mut run.record.load.quotas);
    let (held_before, mut has_returned) = (part.held.clone(), false);
    for (number, (grant, free)) in part.grants.iter_mut().zip(&mut *quotas).enumerate() {
        let state = progress.quotas.get(number).copied().unwrap_or_default();
        if is_done {
            grant.limit = grant.used;
        }
        run.stale |= confirmed && grant.limit < grant.held() || state.waiting;
        has_returned |= quotas::settle(grant, state.used, confirmed, free);
    }
    let using = &progress.using;
    part.peak_users = part.peak_users.max(using.users()).max(progress.peak_users);
    // An engine that has failed may have used more than it last said.
    if is_done {
        part.held = part.held.combine(using, |held, using| Share {
            iterations: using.iterations,
            ..held
        });
    } else if confirmed && report.end.is_none() {
        // A cut can arrive after its iterations have started.
        part.ordered = part.ordered.combine(using, |ordered, using| Share {
            iterations: ordered.iterations.max(using.iterations),
            ..ordered
        });
        part.held = if is_staying {
            part.ordered.combine(using, larger)
        } else {
            using.clone()
        };
    }
    run.stale |= progress.wants_more || progress.finished || part.held != held_before;
    if has_returned {
        run.store(rig);
    }
}
