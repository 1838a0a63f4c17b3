//! How often the workers of a large rig speak. They leave nothing out, and say more at a time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Up to so many agents, each beats and reports every second, and a snapshot lists them all.
pub const SMALL_RIG: usize = 200;
/// A threshold that aborts a load can wait this many seconds for the last agent's figures.
const MOST_SECONDS: usize = 5;
/// How much later than usual a sample of the machine may come.
const LATE_SAMPLE: Duration = Duration::from_millis(200);

/// The seconds between two reports of a load, if nothing urgent happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ReportPace(u32);

impl Default for ReportPace {
    fn default() -> Self {
        Self(1)
    }
}

impl ReportPace {
    /// The pace at which so many `agents` report no more often than a `small` rig, if that is not too slow.
    pub fn of(agents: usize, small: usize) -> Self {
        Self(agents.div_ceil(small).clamp(1, MOST_SECONDS) as u32)
    }

    pub fn seconds(self) -> u32 {
        self.0
    }

    pub fn is_slow(self) -> bool {
        self.0 > 1
    }

    /// When the agent with this number sends what it has measured `at` into the run. The turns of
    /// any number of agents are spread evenly, so that their hub never hears them all at once.
    pub fn turn(self, at: Duration, agent: u32) -> Duration {
        if !self.is_slow() {
            return at;
        }
        let period = u64::from(self.0) * 1000;
        // This is the fraction of the number times the golden ratio.
        let phase = (u64::from(agent.wrapping_mul(0x9e37_79b9)) * period) >> 32;
        let periods = (at.as_millis() as u64)
            .saturating_sub(phase)
            .div_ceil(period);
        Duration::from_millis(phase + periods * period)
    }
}

/// The samples that a worker gathers for one heartbeat. It takes one each second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeartbeatPace(u32);

impl Default for HeartbeatPace {
    fn default() -> Self {
        Self(1)
    }
}

impl HeartbeatPace {
    /// As for reports, but at least three heartbeats fit into a `lease`.
    pub fn of(agents: usize, small: usize, lease: Duration) -> Self {
        let most = (lease / 3).saturating_sub(LATE_SAMPLE).as_secs().max(1);
        Self(most.min(ReportPace::of(agents, small).0.into()) as u32)
    }

    pub fn samples(self) -> u32 {
        self.0
    }

    /// After this time a worker beats, however few samples it has.
    pub fn longest_gap(self, lease: Duration) -> Duration {
        let usual = Duration::from_secs(self.0.into()) + LATE_SAMPLE;
        usual.min(lease / if self.0 == 1 { 4 } else { 3 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_turns_of_10_000_agents_are_spread_over_five_seconds() {
        let (pace, at) = (ReportPace::of(10_000, SMALL_RIG), Duration::from_secs(7));
        let mut tenths = [0; 50];
        for agent in 1..=10_000 {
            tenths[(pace.turn(at, agent) - at).as_millis() as usize / 100] += 1;
        }
        assert!(tenths.iter().all(|count| (190..210).contains(count)));
        assert_eq!(ReportPace::of(SMALL_RIG, SMALL_RIG).turn(at, 3), at);
    }

    #[test]
    fn a_short_lease_keeps_heartbeats_frequent() {
        for (lease, samples) in [(2, 1), (10, 3), (60, 5)] {
            let pace = HeartbeatPace::of(10_000, SMALL_RIG, Duration::from_secs(lease));
            assert_eq!(pace.samples(), samples);
        }
    }
}
