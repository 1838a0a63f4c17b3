//! Reading the Test Anything Protocol. Indented subtests are the output of the point after them.

use testrig_protocol::suite::{Case, Outcome};

use super::{Reported, keep};

pub(super) fn is_tap(text: &str) -> bool {
    let numbered = |rest: &str| rest.starts_with(|letter: char| letter.is_ascii_digit());
    let point = |line| Some(numbered(point_in(line)?.1));
    text.lines().any(|line| {
        line.starts_with("TAP version ") || plan_in(line).is_some() || point(line) == Some(true)
    })
}

fn plan_in(line: &str) -> Option<(usize, &str)> {
    let plan = line.strip_prefix("1..")?;
    let (count, remark) = plan.split_once('#').unwrap_or((plan, ""));
    Some((count.trim().parse().ok()?, remark))
}

fn point_in(line: &str) -> Option<(bool, &str)> {
    let rest = line.strip_prefix("not ");
    let after = rest.unwrap_or(line).strip_prefix("ok")?;
    (after.is_empty() || after.starts_with(' ')).then_some((rest.is_none(), after.trim()))
}

/// Adds the points of a stream. It is a fault if they are not those that were planned.
pub(super) fn read(text: &str, cases: &mut Vec<Reported>) -> Result<(), String> {
    let (first, mut plan, mut before) = (cases.len(), None, String::new());
    for line in text.lines() {
        if let Some(why) = line.strip_prefix("Bail out!") {
            return Err(format!("it bailed out: {}", why.trim()));
        } else if let Some(found) = plan_in(line) {
            plan = Some(found);
        } else if let Some((ok, rest)) = point_in(line) {
            let mut reported = point(ok, rest, cases.len() - first + 1);
            reported.case.output = std::mem::take(&mut before);
            keep(reported, cases)?;
        } else if let Some(last) = cases[first..]
            .last_mut()
            .filter(|_| before.is_empty() && !line.trim_start().starts_with("# Subtest"))
        {
            let case = &mut last.case;
            case.output.extend([line, "\n"]);
            if case.message.is_empty() && case.outcome.is_failure() && line.trim() != "---" {
                case.message = line.trim_start_matches(['#', ' ']).to_owned();
            }
        } else if !line.starts_with("TAP version") {
            before.extend([line, "\n"]);
        }
    }
    match (plan, cases.len() - first) {
        (None, _) => return Err("it has no plan, so it may have been cut short".to_owned()),
        (Some((planned, _)), ran) if planned != ran => {
            return Err(format!("it planned {planned} tests and ran {ran}"));
        }
        (Some((0, why)), _) if !why.trim().is_empty() => cases.push(Reported {
            names: vec!["all".to_owned()],
            case: Case::new(Outcome::Skipped, why.trim()),
        }),
        _ => {}
    }
    Ok(())
}

fn point(ok: bool, rest: &str, number: usize) -> Reported {
    let directive = rest.match_indices('#').find(|&(at, _)| {
        let word = rest[at + 1..]
            .trim_start()
            .get(..4)
            .unwrap_or_default()
            .to_lowercase();
        (at == 0 || rest[..at].ends_with(' ')) && ["skip", "todo"].contains(&word.as_str())
    });
    let (description, directive) = rest.split_at(directive.map_or(rest.len(), |(at, _)| at));
    let directive = directive.trim_start_matches(['#', ' ']);
    let outcome = match (ok, directive.to_lowercase().starts_with("skip")) {
        (true, false) => Outcome::Passed,
        (false, _) if directive.is_empty() => Outcome::Failed,
        _ => Outcome::Skipped,
    };
    let name = description
        .trim_start_matches(|letter: char| letter.is_ascii_digit())
        .trim();
    let name = name.strip_prefix("- ").unwrap_or(name).replace("\\#", "#");
    Reported {
        names: vec![if name.is_empty() {
            number.to_string()
        } else {
            name
        }],
        case: Case::new(outcome, directive),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_and_subtests_are_understood() {
        let tap = "TAP version 14\r\nok 1 - a \\# SKIP\nnot ok 2 b#skips\n# wanted 1\nok # skip no db\n# Subtest: d\n    not ok 1\nnot ok 4 - d # TODO\n1..4\n";
        let mut cases = Vec::new();
        read(tap, &mut cases).unwrap();
        let seen: Vec<_> = cases
            .iter()
            .map(|one| format!("{} {}", one.names[0], one.case.outcome))
            .collect();
        assert_eq!(
            seen,
            [
                "a # SKIP passed",
                "b#skips failed",
                "3 skipped",
                "d skipped"
            ]
        );
        assert_eq!(cases[1].case.message, "wanted 1");
    }

    #[test]
    fn a_stream_that_stops_early_is_a_fault() {
        for tap in ["1..2\nok 1\n", "ok 1\n", "1..1\nok 1\nBail out! no disk\n"] {
            assert!(is_tap(tap) && read(tap, &mut Vec::new()).is_err(), "{tap}");
        }
        assert!(!is_tap("okay\nok  \tshop/cart\t0.1s\n"));
    }
}
