//! The table that is printed: one figure in each row, beside its peer's and its target.

/// How a figure is written.
pub type Unit = fn(f64) -> String;

pub const WHOLE: Unit = |count| testrig_protocol::units::count(count.round() as u64);
pub const SECONDS: Unit = |seconds| format!("{seconds:.2} s");
pub const MILLISECONDS: Unit = |ms| match ms < 100.0 {
    true => format!("{ms:.2} ms"),
    false => format!("{ms:.0} ms"),
};
pub const PERCENT: Unit = |percent| match percent < 1.0 {
    true => format!("{percent:.2}%"),
    false => format!("{percent:.1}%"),
};
pub const KILOBYTES: Unit = |bytes| format!("{:.1} KB", bytes / 1e3);
pub const MEGABYTES: Unit = |bytes| format!("{:.0} MB", bytes / 1e6);

#[derive(Clone, Copy)]
pub enum Target {
    /// A lower bound on the ratio to the peer.
    AtLeast(f64),
    AtMost(f64),
    /// An upper bound on the figure itself.
    Under(f64),
    /// No further from the peer's than this.
    Within(f64),
}

#[must_use]
pub struct Row {
    measure: String,
    ours: f64,
    unit: Unit,
    peer: Option<(String, f64)>,
    target: Option<Target>,
}

pub fn begin() {
    println!("| measure | testrig | peer | ratio | target |\n|---|---|---|---|---|");
}

pub fn row(measure: impl Into<String>, ours: f64, unit: Unit) -> Row {
    Row {
        measure: measure.into(),
        ours,
        unit,
        peer: None,
        target: None,
    }
}

impl Row {
    pub fn beside(mut self, peer: &str, theirs: f64) -> Self {
        self.peer = Some((peer.to_owned(), theirs));
        self
    }

    pub fn target(mut self, target: impl Into<Option<Target>>) -> Self {
        self.target = target.into();
        self
    }

    pub fn print(self) {
        println!("| {} |", self.cells().join(" | "));
    }

    fn cells(self) -> [String; 5] {
        let Self { ours, unit, .. } = self;
        let theirs = self.peer.as_ref().map_or(f64::NAN, |(_, theirs)| *theirs);
        let ratio = ours / theirs;
        let target = self.target.map(|target| {
            let (is_met, words) = match target {
                Target::AtLeast(least) => (ratio >= least, format!("at least {least}")),
                Target::AtMost(most) => (ratio <= most, format!("at most {most}")),
                Target::Under(most) => (ours < most, format!("under {}", unit(most))),
                Target::Within(most) => (
                    (ours - theirs).abs() <= most,
                    format!("within {}", unit(most)),
                ),
            };
            format!("{words}: {}", if is_met { "met" } else { "**missed**" })
        });
        let peer = self
            .peer
            .map(|(name, _)| [format!("{name}: {}", unit(theirs)), format!("{ratio:.2}")]);
        let [peer, ratio] = peer.unwrap_or_default();
        [
            self.measure,
            unit(ours),
            peer,
            ratio,
            target.unwrap_or_default(),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::Target::*;
    use super::*;

    #[test]
    fn each_kind_of_target_can_be_met_and_missed() {
        let judge =
            |target| row("", 12.0, WHOLE).beside("", 10.0).target(target).cells()[4].clone();
        for (met, missed) in [
            (AtLeast(1.2), AtLeast(1.21)),
            (AtMost(1.2), AtMost(1.19)),
            (Under(13.0), Under(12.0)),
            (Within(2.0), Within(1.9)),
        ] {
            assert!(judge(met).ends_with(": met"));
            assert!(judge(missed).ends_with("**missed**"));
        }
    }
}
