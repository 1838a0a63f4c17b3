//! The seconds that a person has chosen, and the part of the run that the charts show.

use std::ops::Range;

/// The cursor crosses the charts in about this many steps.
const STEPS: u32 = 60;
const SHORTEST_AXIS: u32 = 10;

/// Each method keeps within a run's whole `seconds`. With nothing chosen, the charts are live.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Cursor {
    pub chosen: Option<Range<u32>>,
    pub zoom: Option<Range<u32>>,
}

/// A range of this length that starts as near to `start` as the run allows.
fn placed(start: i64, length: u32, seconds: u32) -> Range<u32> {
    let length = length.clamp(1, seconds.max(1));
    let start = start.clamp(0, seconds.saturating_sub(length).into()) as u32;
    start..start + length
}

fn length(range: &Range<u32>) -> u32 {
    range.end - range.start
}

impl Cursor {
    pub fn is_live(&self) -> bool {
        *self == Self::default()
    }

    pub fn shown(&self, seconds: u32) -> Range<u32> {
        self.zoom.clone().unwrap_or(0..seconds)
    }

    fn step(&self, seconds: u32) -> u32 {
        length(&self.shown(seconds)).div_ceil(STEPS).max(1)
    }

    /// Chooses these seconds, and pans to them.
    pub fn choose(&mut self, start: i64, count: u32, seconds: u32) {
        let chosen = placed(start, count, seconds);
        if let Some(zoom) = &mut self.zoom {
            let start = zoom.start.max(chosen.end.saturating_sub(length(zoom)));
            *zoom = placed(start.min(chosen.start).into(), length(zoom), seconds);
        }
        self.chosen = Some(chosen);
    }

    /// Moves one step. The first move puts the cursor at the end of what is on show.
    pub fn move_by(&mut self, is_forward: bool, seconds: u32) {
        let step = self.step(seconds);
        let start = match &self.chosen {
            Some(chosen) if is_forward => chosen.end.into(),
            Some(chosen) => i64::from(chosen.start) - i64::from(step),
            None => i64::from(self.shown(seconds).end) - i64::from(step),
        };
        self.choose(start, step, seconds);
    }

    /// Makes the window a step longer at one end.
    pub fn widen(&mut self, is_forward: bool, seconds: u32) {
        let (Some(chosen), step) = (self.chosen.clone(), self.step(seconds)) else {
            return self.move_by(is_forward, seconds);
        };
        let wider = match is_forward {
            true => chosen.start..(chosen.end + step).min(seconds),
            false => chosen.start.saturating_sub(step)..chosen.end,
        };
        self.choose(wider.start.into(), length(&wider), seconds);
    }

    /// Zooms to a window that is wider than a step, and otherwise closer around the cursor.
    pub fn zoom_in(&mut self, seconds: u32) {
        let shown = self.shown(seconds);
        match self
            .chosen
            .clone()
            .filter(|chosen| length(chosen) > self.step(seconds).max(SHORTEST_AXIS))
        {
            Some(chosen) if chosen != shown => self.zoom = Some(chosen),
            _ => self.zoom_by(0.25, self.middle(seconds), seconds),
        }
    }

    pub fn zoom_out(&mut self, seconds: u32) {
        self.zoom_by(4.0, self.middle(seconds), seconds);
    }

    fn middle(&self, seconds: u32) -> u32 {
        let around = self.chosen.as_ref().or(self.zoom.as_ref());
        around.map_or(seconds, |range| range.start.midpoint(range.end))
    }

    /// Multiplies the length of the axis, around a second.
    pub fn zoom_by(&mut self, factor: f64, middle: u32, seconds: u32) {
        let new = ((f64::from(length(&self.shown(seconds))) * factor) as u32).max(SHORTEST_AXIS);
        self.zoom =
            (new < seconds).then(|| placed(i64::from(middle) - i64::from(new / 2), new, seconds));
    }

    /// Moves the charts by half their width.
    pub fn pan(&mut self, is_forward: bool, seconds: u32) {
        if let Some(zoom) = &mut self.zoom {
            let by = i64::from(length(zoom) / 2) * if is_forward { 1 } else { -1 };
            *zoom = placed(i64::from(zoom.start) + by, length(zoom), seconds);
        }
    }
}

/// A second of a run, as `2:03` or `1:02:03`.
pub(super) fn clock(second: u32) -> String {
    match (second / 3600, second / 60 % 60, second % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_keys_take_the_cursor_or_the_axis_out_of_the_run(
            seconds in prop_oneof![1..30_u32, 1..100_000_u32],
            keys in proptest::collection::vec((0..5, any::<bool>()), 1..60),
        ) {
            let mut cursor = Cursor::default();
            for (key, is_forward) in keys {
                match key {
                    0 => cursor.move_by(is_forward, seconds),
                    1 => cursor.widen(is_forward, seconds),
                    2 => cursor.pan(is_forward, seconds),
                    3 => cursor.zoom_in(seconds),
                    _ => cursor.zoom_out(seconds),
                }
                for range in cursor.chosen.iter().chain(&cursor.zoom) {
                    prop_assert!(range.start < range.end && range.end <= seconds, "{cursor:?}");
                }
                let (shown, chosen) = (cursor.shown(seconds), cursor.chosen.clone());
                prop_assert!(key != 0 || chosen.is_some_and(|one| shown.contains(&one.start)));
            }
        }
    }
}
