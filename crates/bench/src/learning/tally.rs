//! Counts the false alarms and the misses of each script, and prints the table.

use std::collections::BTreeSet;

use super::application::{Application, Way};
use super::script::Verdict;

/// The replays of one script, each with its name.
pub struct Tally {
    application: Application,
    way: Way,
    requests: usize,
    unchanged: Vec<(String, Verdict)>,
    regressed: Vec<(String, Verdict)>,
}

impl Tally {
    pub fn new(application: Application, way: Way, requests: usize) -> Self {
        Self {
            application,
            way,
            requests,
            unchanged: Vec::new(),
            regressed: Vec::new(),
        }
    }

    pub fn add_unchanged(&mut self, name: &str, verdict: Verdict) {
        self.unchanged.push((name.to_owned(), verdict));
    }

    pub fn add_regressed(&mut self, name: &str, verdict: Verdict) {
        self.regressed.push((name.to_owned(), verdict));
    }

    fn false_alarms(&self) -> Vec<String> {
        let alarms = self
            .unchanged
            .iter()
            .filter_map(|(name, verdict)| match verdict {
                Verdict::Passed => None,
                Verdict::Failed(cases) => Some(format!("{name} (failed cases: {})", cases.len())),
            });
        alarms.collect()
    }

    /// A script that always fails catches nothing. So a failure counts only in a case that passes
    /// in the last unchanged replay, which differs from a regression's in the regression alone.
    fn misses(&self) -> Vec<String> {
        let failing_anyway: Option<&BTreeSet<_>> = match self.unchanged.last() {
            Some((_, Verdict::Failed(cases))) => Some(cases),
            _ => None,
        };
        let misses = self
            .regressed
            .iter()
            .filter_map(|(name, verdict)| match verdict {
                Verdict::Passed => Some(name.clone()),
                Verdict::Failed(cases) => cases
                    .is_subset(failing_anyway?)
                    .then(|| format!("{name}, which fails only cases that fail without it")),
            });
        misses.collect()
    }
}

/// Returns the number of false alarms and misses.
pub fn print(tallies: &[Tally]) -> usize {
    println!(
        "| application | database while learning | requests | false alarms | misses | target |\n|---|---|---|---|---|---|"
    );
    let mut faults = Vec::new();
    for tally in tallies {
        let Tally {
            application,
            way,
            requests,
            ..
        } = tally;
        let (alarms, misses) = (tally.false_alarms(), tally.misses());
        let is_met = alarms.is_empty() && misses.is_empty();
        println!(
            "| {application} | {way} | {requests} | {} of {} | {} of {} | none: {} |",
            alarms.len(),
            tally.unchanged.len(),
            misses.len(),
            tally.regressed.len(),
            if is_met { "met" } else { "**missed**" }
        );
        for (kind, names) in [("false alarm", alarms), ("miss", misses)] {
            faults.extend(
                names
                    .iter()
                    .map(|name| format!("- {application}, {way}: {kind}: {name}")),
            );
        }
    }
    if !faults.is_empty() {
        println!("\n{}", faults.join("\n"));
    }
    faults.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failed(cases: &[&str]) -> Verdict {
        Verdict::Failed(cases.iter().map(|&case| case.to_owned()).collect())
    }

    #[test]
    fn regression_that_passes_is_missed() {
        let mut tally = Tally::new(Application::Django, Way::Grow, 2);
        tally.add_regressed("price", failed(&["list"]));
        tally.add_regressed("total", Verdict::Passed);
        tally.add_unchanged("again", Verdict::Passed);
        assert_eq!(tally.misses(), ["total"]);
        assert!(tally.false_alarms().is_empty());
    }

    #[test]
    fn false_alarm_catches_no_regression() {
        let mut tally = Tally::new(Application::Django, Way::Grow, 2);
        tally.add_regressed("price", failed(&["home", "list"]));
        tally.add_regressed("total", failed(&["home"]));
        tally.add_unchanged("again", failed(&["home"]));
        assert_eq!(
            tally.misses(),
            ["total, which fails only cases that fail without it"]
        );
        assert_eq!(tally.false_alarms(), ["again (failed cases: 1)"]);
    }
}
