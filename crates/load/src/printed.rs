//! The lines that one thread's users print, at a bounded rate.

use std::time::Instant;

use testrig_protocol::console::{Console, ConsoleLine, Level};

/// After a first burst of a whole console, lines may count for this much each second.
const SIZE_PER_SECOND: f64 = 20_000.0;

pub(crate) struct Printed {
    pub console: Console,
    allowance: f64,
    since: Instant,
}

impl Printed {
    pub fn new(now: Instant) -> Self {
        Self {
            console: Console::default(),
            allowance: Console::LARGEST as f64,
            since: now,
        }
    }

    /// Returns whether there is room for a line, and counts it as skipped if not.
    pub fn admits(&mut self, now: Instant) -> bool {
        let earned =
            (now - std::mem::replace(&mut self.since, now)).as_secs_f64() * SIZE_PER_SECOND;
        self.allowance = (self.allowance + earned).min(Console::LARGEST as f64);
        self.console.skipped += u64::from(self.allowance <= 0.0);
        self.allowance > 0.0
    }

    pub fn add(&mut self, level: Level, mut text: String) {
        if let Some((end, _)) = text.char_indices().nth(ConsoleLine::LONGEST) {
            text.replace_range(end.., "…");
            text.shrink_to_fit();
        }
        let line = ConsoleLine { level, text };
        self.allowance -= line.size() as f64;
        self.console.lines.push(line);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_flood_is_cut_to_a_burst_and_then_a_rate() {
        let start = Instant::now();
        let mut printed = Printed::new(start);
        for now in [start, start + Duration::from_secs(1)] {
            for _ in 0..5_000 {
                if printed.admits(now) {
                    printed.add(Level::Info, "x".repeat(100));
                }
            }
        }
        let console = printed.console;
        assert_eq!((console.lines.len(), console.skipped), (1_100, 8_900));
    }
}
