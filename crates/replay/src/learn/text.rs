//! What varies in text: gaps in its lines, each known by the words around it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::Variety;
use crate::blanks::StandIns;
use crate::compare::{hunks, in_order_of};
use crate::rules::{GAP, Part, Rule};
use crate::shapes::{Shape, TIME, UUID, regex};

/// How many bytes before and after a gap its rule quotes, at most.
const CONTEXT: [usize; 2] = [30, 12];
const LEAST_CONTEXT: usize = 3;

/// What may follow a number with no space between.
const UNIT: &str = "[mµun]?s|[kKMG]?B";

/// A gap with no text around it is the whole.
pub(super) fn gaps(old: &str, new: &[&str]) -> Vec<(Option<String>, Variety)> {
    let (lines, mut versions) = (Vec::from_iter(old.lines()), BTreeMap::<_, Vec<_>>::new());
    let mut is_shuffled = false;
    for text in new {
        let mut others = Vec::from_iter(text.lines());
        let differing = |others: &[&str]| {
            hunks(&lines, others)
                .iter()
                .map(|(left, right)| left.len() + right.len())
                .sum::<usize>()
        };
        let sorted = in_order_of(&lines, &others, |line| line);
        if others.len() == lines.len() && differing(&sorted) < differing(&others) {
            (others, is_shuffled) = (sorted, true);
        }

        for (left, right) in hunks(&lines, &others)
            .into_iter()
            .filter(|(left, right)| (left.len(), right.len()) == (1, 1))
        {
            versions
                .entry(left.start)
                .or_default()
                .push(others[right.start]);
        }
    }
    let mut found = BTreeMap::<String, (Variety, usize)>::new();
    for (number, mut versions) in versions {
        versions.resize(new.len(), lines[number]);
        for (text, variety) in of_line(lines[number], &versions) {
            let (known, count) = found.entry(text).or_insert((variety.clone(), 0));
            known.join(variety);
            *count += 1;
        }
    }
    // A rule that would cover other places too, such as every cell of a table, could hide a change.
    let is_exact = |text: &str, variety: &Variety, count: usize| {
        let rule = Rule::new(None, Part::Body, Some(text.to_owned()), variety.demand());
        let places = rule.ok().and_then(|rule| rule.text).map(|(_, pattern)| {
            lines
                .iter()
                .map(|line| pattern.regex.find_iter(line).count())
                .sum()
        });
        variety.is_evident() || places == Some(count)
    };
    let exact = found
        .into_iter()
        .filter(|(text, (variety, count))| is_exact(text, variety, *count));
    exact
        .map(|(text, (variety, _))| {
            (
                Some(text).filter(|text| text != GAP || lines.len() > 1),
                variety,
            )
        })
        .chain(is_shuffled.then_some((None, Variety::Unordered)))
        .collect()
}

fn of_line(old: &str, new: &[&str]) -> Vec<(String, Variety)> {
    static CUTTERS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let fine =
            format!(r"(?:{UUID}|{TIME}|[0-9]+\.[0-9]+(?:e-?[0-9]+|{UNIT})?)(?-u:\b)|\w+|(?s:.)");
        [regex(&fine), regex("[0-9A-Za-z_+/.~-]+=*|(?s:.)")]
    });
    static MEASURE: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!(r"^([0-9]+(?:\.[0-9]+)?)({UNIT})$")));
    let cut = |cutter: &Regex, line: &str| {
        let words = cutter.find_iter(line).map(|word| word.as_str());
        let parts = words.flat_map(|word| {
            MEASURE
                .captures(word)
                .map_or([word, ""], |found| found.extract().1)
        });
        Vec::from_iter(parts.filter(|part| !part.is_empty()).map(str::to_owned))
    };
    let cut_all = |cutter| Vec::from_iter([old].iter().chain(new).map(|line| cut(cutter, line)));
    let is_even = |all: &Vec<Vec<String>>| {
        let is_word = |word: &String| word.contains(char::is_alphanumeric);
        let fits = |words: &Vec<String>| {
            words
                .iter()
                .zip(&all[0])
                .all(|(a, b)| a == b || is_word(a) && is_word(b))
        };
        all.iter()
            .all(|words| words.len() == all[0].len() && fits(words))
    };
    let all = CUTTERS
        .iter()
        .map(cut_all)
        .find(is_even)
        .unwrap_or_else(|| as_one_gap(cut_all(&CUTTERS[0])));
    let (words, others) = (&all[0], &all[1..]);
    let differs = |at: usize| others.iter().any(|other| other[at] != words[at]);
    let context = |places: &mut dyn Iterator<Item = usize>, most: usize| {
        let fixed = places.take_while(|&at| {
            !differs(at) && !StandIns::is_in(&words[at]) && !Shape::Time.fits(&words[at])
        });
        let mut taken = 0;
        let near = fixed.take_while(|&at| {
            // A rule that quoted a price would stop holding when that is changed.
            let goes_on =
                taken < most && (taken < LEAST_CONTEXT || !Shape::Number.fits(&words[at]));
            taken += words[at].len();
            goes_on
        });
        Vec::from_iter(near.map(|at| words[at].as_str()))
    };
    let gaps = (0..words.len()).filter(|&at| differs(at)).filter_map(|at| {
        let variety = Variety::of_values(
            &words[at],
            &Vec::from_iter(others.iter().map(|other| other[at].as_str())),
        )?;
        let before = String::from_iter(context(&mut (0..at).rev(), CONTEXT[0]).into_iter().rev());
        let after = context(&mut (at + 1..words.len()), CONTEXT[1]).concat();
        let before = before.rsplit(GAP).next().unwrap_or_default();
        let margin = if before.trim().is_empty() {
            before
        } else {
            before.trim_start()
        };
        Some((format!("{margin}{GAP}{after}"), variety))
    });
    gaps.collect()
}

/// Joins the words between those that all start and end with.
fn as_one_gap(mut all: Vec<Vec<String>>) -> Vec<Vec<String>> {
    let shortest = all.iter().map(Vec::len).min().unwrap_or(0);
    let start = (0..shortest)
        .take_while(|&at| all.iter().all(|words| words[at] == all[0][at]))
        .count();
    let is_shared = |back: &usize| {
        all.iter()
            .all(|words| words[words.len() - back] == all[0][all[0].len() - back])
    };
    let end = (1..=shortest - start).take_while(is_shared).count();
    for words in &mut all {
        let middle = String::from_iter(words.drain(start..words.len() - end));
        words.insert(start, middle);
    }
    all
}
