//! What became of each entry of a file.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use testrig_protocol::units::{self, count};

const MOST_LINES: usize = 30;
const MOST_NAMES: usize = 50;

/// The entries that one sentence is about.
#[derive(Default)]
struct Group {
    count: usize,
    /// The names of the first few requests.
    names: Vec<String>,
}

#[derive(Default)]
struct Groups(BTreeMap<String, Group>);

impl Groups {
    fn add(&mut self, sentence: &str, name: &str, number: usize) {
        let group = self.0.entry(sentence.to_owned()).or_default();
        group.count += number;
        if !name.is_empty() && group.names.len() < MOST_NAMES {
            // A request that was given no name has its URL for one.
            let name = testrig_secrets::Mask::default().applied(name);
            group.names.push(format!("{name:.60}"));
        }
    }

    fn count(&self) -> usize {
        self.0.values().map(|group| group.count).sum()
    }

    /// The largest first. Each shows at `most` so many names. `word` is given a count and a sentence.
    fn lines(&self, most: usize, word: impl Fn(String, &str) -> String) -> Vec<String> {
        let mut groups = Vec::from_iter(&self.0);
        groups.sort_by_key(|(_, group)| Reverse(group.count));
        let rest = groups.split_off(groups.len().min(MOST_LINES));
        let lines = groups.into_iter().map(|(sentence, group)| {
            let line = word(count(group.count as u64), sentence);
            let shown = &group.names[..group.names.len().min(most)];
            match (shown.join(", "), group.count - shown.len()) {
                (names, _) if names.is_empty() => line,
                (names, 0) => format!("{line} ({names})"),
                (names, more) => format!("{line} ({names} and {} more)", count(more as u64)),
            }
        });
        let rest: usize = rest.iter().map(|(_, group)| group.count).sum();
        let rest = (rest > 0).then(|| word(count(rest as u64), "for other reasons"));
        lines.chain(rest).collect()
    }
}

/// Every entry is either kept or dropped.
#[derive(Default)]
pub struct Report {
    pub(super) kept: usize,
    /// The hosts of the requests that were kept.
    pub(super) hosts: Vec<String>,
    dropped: Groups,
    remarks: Groups,
    left_behind: Groups,
}

impl Report {
    pub(super) fn drop(&mut self, name: &str, why: &str) {
        self.dropped.add(why, name, 1);
    }

    pub(super) fn drop_many(&mut self, number: usize, why: &str) {
        self.dropped.add(why, "", number);
    }

    pub(super) fn drop_host(&mut self, number: usize, host: &str) {
        match host {
            "" => self.drop_many(number, "it names no host"),
            _ => self.drop_many(number, &format!("another host: {host:.100}")),
        }
    }

    pub(super) fn has_dropped(&self, why: &str) -> bool {
        self.dropped.0.contains_key(why)
    }

    /// About an entry that is kept. It reads on from a count, as in "3 with no body".
    pub(super) fn remark(&mut self, name: &str, remark: &str) {
        self.remarks.add(remark, name, 1);
    }

    pub(super) fn remark_on_many(&mut self, number: usize, remark: &str) {
        self.remarks.add(remark, "", number);
    }

    /// Something in the file that a script or a plan has no place for.
    pub(super) fn leave_behind(&mut self, name: &str, what: &str) {
        self.left_behind.add(what, name, 1);
    }

    /// The report's lines, of which there are none if no entry was read.
    pub fn lines(&self) -> Vec<String> {
        let all = self.kept + self.dropped.count();
        if all == 0 {
            return Vec::new();
        }
        let named = self.hosts.iter().filter(|host| !host.is_empty()).cloned();
        let hosts = match units::list(named, 5) {
            hosts if hosts.is_empty() => hosts,
            hosts => format!(", those of {hosts}"),
        };
        let [kept, all] = [self.kept, all].map(|number| count(number as u64));
        let lines = [
            vec![format!("kept {kept} of {all} entries{hosts}")],
            (self.remarks).lines(3, |number, remark| format!("  {number} {remark}")),
            (self.dropped).lines(5, |number, why| format!("dropped {number}: {why}")),
            (self.left_behind).lines(MOST_NAMES, |_, what| format!("not carried over: {what}")),
        ];
        let lines = lines.concat();
        lines.iter().map(|line| units::printable(line)).collect()
    }
}
