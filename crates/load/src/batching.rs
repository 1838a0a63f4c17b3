//! Lets responses gather when they come thick and fast, as a network card does with packets.
//!
//! A thread that is quicker than its target would otherwise go to sleep and be woken for nearly
//! every response, which costs about as much as the request. A response that arrives during a pause
//! is timed that much later, so a pause is short both in itself and beside the latency.

use std::cell::Cell;
use std::time::Duration;

const LONGEST: Duration = Duration::from_micros(100);
/// A pause is at most the latest latency divided by this.
const LATENCY_PER_PAUSE: u32 = 8;
/// A pause that is not expected to gather this many responses is not worth its timer.
const LEAST_GATHERED: u32 = 4;
/// A thread that finds this many responses at once is busy enough without help.
const GOOD_BATCH: u32 = 16;

/// The requests of one thread. The runtime's hook can reach nothing else of the thread's.
struct Traffic {
    in_flight: Cell<u32>,
    /// How many have ended since the thread last ran out of work.
    batch: Cell<u32>,
    latency: Cell<Duration>,
}

thread_local! {
    static TRAFFIC: Traffic = const {
        Traffic {
            in_flight: Cell::new(0),
            batch: Cell::new(0),
            latency: Cell::new(Duration::ZERO),
        }
    };
}

#[inline]
pub(crate) fn request_began() {
    TRAFFIC.with(|traffic| traffic.in_flight.update(|count| count + 1));
}

#[inline]
pub(crate) fn request_ended(latency: Duration) {
    TRAFFIC.with(|traffic| {
        traffic.in_flight.update(|count| count - 1);
        traffic.batch.update(|count| count.saturating_add(1));
        traffic.latency.set(latency);
    });
}

/// Pauses if that pays, when the thread has run out of work and is about to wait for the network.
pub(crate) fn consider() {
    let batching = TRAFFIC.with(|t| length(t.batch.take(), t.in_flight.get(), t.latency.get()));
    if let Some(batching) = batching {
        std::thread::sleep(batching);
    }
}

fn length(batch: u32, in_flight: u32, latency: Duration) -> Option<Duration> {
    let batching = LONGEST.min(latency / LATENCY_PER_PAUSE);
    // Responses come at a rate of `in_flight` for each `latency`.
    let gathers_enough = batching * in_flight >= latency * LEAST_GATHERED;
    ((1..GOOD_BATCH).contains(&batch) && gathers_enough).then_some(batching)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dense_stream_of_small_batches_is_napped_on() {
        let batching = |batch, in_flight, micros| {
            length(batch, in_flight, Duration::from_micros(micros))
                .map(|batching| batching.as_micros())
        };
        assert_eq!(batching(2, 64, 640), Some(80));
        assert_eq!(batching(2, 10_000, 50_000), Some(100));
        assert_eq!(
            batching(2, 31, 80),
            None,
            "few users are timed to the microsecond"
        );
        assert_eq!(batching(2, 1000, 50_000), None, "and so are slow responses");
        assert_eq!(batching(40, 64, 640), None, "a busy thread loses no time");
        assert_eq!(
            batching(0, 64, 640),
            None,
            "nor does one that was woken for a timer"
        );
    }
}
