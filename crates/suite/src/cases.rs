//! Making cases, and keeping them to a size that a report can carry.

use std::collections::HashMap;
use std::time::Duration;

use testrig_files::Hash;
use testrig_os::guard::{Excerpt, Exit, Finished};
use testrig_protocol::suite::{Case, Outcome};
use testrig_protocol::units;
use testrig_secrets::Mask;

const LONGEST_ID: usize = 1000;
const LONGEST_MESSAGE: usize = 300;
/// For the cases of one attempt: their outputs, and all the rest of them.
pub(crate) const MOST_OUTPUT: usize = 512 << 10;
const MOST_BESIDES: usize = 3 << 20;
/// What a case takes on the wire, besides its texts.
const FRAME: usize = 100;
/// More than these cannot fit, so they need not be read.
pub(crate) const MOST_CASES: usize = MOST_BESIDES / FRAME;

/// The case of a process that gave no result.
pub(crate) fn unfinished(finished: Finished, limit: Duration) -> Case {
    let (outcome, message) = match finished.exit {
        None => (
            Outcome::TimedOut,
            format!(
                "it took longer than timeouts.test, which is {}",
                units::duration(limit)
            ),
        ),
        Some(exit @ Exit::Unstarted(_)) => (Outcome::Crashed, format!("its process {exit}")),
        Some(exit) => (
            Outcome::Crashed,
            format!("its process {exit} before it gave a result"),
        ),
    };
    Case {
        output: finished.output + &finished.aside,
        ..Case::new(outcome, message)
    }
}

/// The case of a process whose exit code is its result.
pub(crate) fn by_exit_code(finished: Finished, limit: Duration) -> Case {
    match finished.exit {
        Some(Exit::Code(0)) => Case::new(Outcome::Passed, ""),
        Some(Exit::Code(_)) => failed(crate::Fault::of("it", finished)),
        _ => unfinished(finished, limit),
    }
}

pub(crate) fn failed(fault: crate::Fault) -> Case {
    Case {
        output: fault.output,
        ..Case::new(Outcome::Failed, fault.why)
    }
}

/// Makes ids free of secrets, short enough to show, and distinct.
pub(crate) struct Ids {
    mask: Mask,
    seen: HashMap<String, u32>,
}

impl Ids {
    pub fn new(mask: &Mask) -> Self {
        Self {
            mask: mask.for_names(),
            seen: HashMap::new(),
        }
    }

    pub fn fit(&mut self, mut id: String) -> String {
        self.mask.apply(&mut id);
        if id.len() > LONGEST_ID {
            let hash = Hash::of(id.as_bytes());
            id = format!(
                "{}…{hash:.12}",
                &id[..id.floor_char_boundary(LONGEST_ID - 15)]
            );
        }
        let count = self.seen.entry(id.clone()).or_default();
        *count += 1;
        match *count {
            1 => id,
            count => self.fit(format!("{id} #{count}")),
        }
    }
}

/// Makes the cases of an attempt that took `time` ready to send.
pub(crate) fn tidy(mut cases: Vec<Case>, time: Duration, mask: &Mask) -> Vec<Case> {
    let (mut ids, mut output, mut besides) = (Ids::new(mask), 0, 0);
    for case in &mut cases {
        case.id = case.id.take().map(|id| ids.fit(id));
        if case.id.is_none() && case.time.is_zero() {
            case.time = time;
        }
        mask.apply(&mut case.message);
        let line = case
            .message
            .lines()
            .map(str::trim)
            .find(|line| !line.is_empty());
        case.message = line
            .unwrap_or_default()
            .chars()
            .take(LONGEST_MESSAGE)
            .collect();
        case.output = match case.outcome.is_notable() {
            true if output > MOST_OUTPUT => {
                "[the cases before this one have too much output]".to_owned()
            }
            true => Excerpt::of(&case.output),
            false => String::new(),
        };
        output += case.output.len();
        besides += FRAME + case.message.len() + case.id.as_ref().map_or(0, String::len);
    }
    if besides > MOST_BESIDES {
        let why = format!(
            "its {} results are too many for one id; list smaller parts",
            cases.len()
        );
        return vec![Case::new(
            Case::worst(&cases).max(Outcome::NotExecuted),
            why,
        )];
    }
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_stay_distinct() {
        let long = "é".repeat(LONGEST_ID);
        let given = [
            "a",
            "a #2",
            "a",
            "a",
            &format!("{long}1"),
            &format!("{long}2"),
        ]
        .map(String::from);
        let mut ids = Ids::new(&Mask::default());
        let fitted: std::collections::BTreeSet<_> =
            given.into_iter().map(|id| ids.fit(id)).collect();
        assert_eq!(fitted.len(), 6);
        assert!(fitted.iter().all(|id| id.len() <= LONGEST_ID));
    }
}
