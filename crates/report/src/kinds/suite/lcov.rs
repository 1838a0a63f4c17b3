//! Merging the lcov files of agents into one.

use std::collections::BTreeMap;
use std::fmt;

use testrig_protocol::units;

#[derive(Debug)]
pub struct Coverage {
    /// LLVM counts how often a line ran. coverage.py gives 1 for any number of times.
    counted: bool,
    files: BTreeMap<String, File>,
}

#[derive(Debug, Default)]
struct File {
    /// Each function's place and count, by its name.
    functions: BTreeMap<String, (String, u64)>,
    lines: BTreeMap<u32, u64>,
    /// The count of each branch, or `None` if its line never ran.
    branches: BTreeMap<(u32, String), Option<u64>>,
}

impl Coverage {
    pub fn new(counted: bool) -> Self {
        let files = BTreeMap::new();
        Self { counted, files }
    }

    pub fn add(&mut self, lcov: &str) {
        let mut path = String::new();
        for (key, value) in lcov.lines().filter_map(|line| line.split_once(':')) {
            if key == "SF" {
                value.clone_into(&mut path);
            }
            let merge = match self.counted {
                true => u64::saturating_add,
                false => u64::max,
            };
            let file = self.files.entry(path.clone()).or_default();
            file.add(key, value, merge);
        }
    }

    /// A text such as `87.5% of 1,200 lines`.
    pub fn in_words(&self) -> String {
        let lines = || self.files.values().flat_map(|file| file.lines.values());
        let hit = lines().filter(|&&count| count > 0).count() as u64;
        let all = lines().count() as u64;
        format!(
            "{} of {}",
            units::share(hit, all),
            units::counted(all, "line")
        )
    }
}

impl File {
    /// Totals are left out, because they are counted anew.
    fn add(&mut self, key: &str, value: &str, merge: fn(u64, u64) -> u64) -> Option<()> {
        let (first, rest) = value.split_once(',')?;
        match key {
            "DA" => {
                let count = self.lines.entry(first.parse().ok()?).or_default();
                *count = merge(*count, rest.split(',').next()?.parse().ok()?);
            }
            "FN" => {
                // The line that it ends on is optional.
                let name = rest
                    .split_once(',')
                    .filter(|(end, _)| end.parse::<u32>().is_ok())
                    .map_or(rest, |(_, name)| name);
                value[..value.len() - name.len()]
                    .clone_into(&mut self.functions.entry(name.to_owned()).or_default().0);
            }
            "FNDA" => {
                let (_, count) = self.functions.entry(rest.to_owned()).or_default();
                *count = merge(*count, first.parse().ok()?);
            }
            "BRDA" => {
                let (branch, taken) = rest.rsplit_once(',')?;
                let count = self
                    .branches
                    .entry((first.parse().ok()?, branch.to_owned()))
                    .or_default();
                *count = [*count, taken.parse().ok()]
                    .into_iter()
                    .flatten()
                    .reduce(merge);
            }
            _ => {}
        }
        Some(())
    }
}

fn totals(
    f: &mut fmt::Formatter<'_>,
    kind: &str,
    counts: impl ExactSizeIterator<Item = u64>,
) -> fmt::Result {
    match counts.len() {
        0 if kind != "L" => Ok(()),
        all => writeln!(
            f,
            "{kind}F:{all}\n{kind}H:{}",
            counts.filter(|&count| count > 0).count()
        ),
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (path, file) in &self.files {
            writeln!(f, "SF:{path}")?;
            for (name, (place, _)) in &file.functions {
                writeln!(f, "FN:{place}{name}")?;
            }
            for (name, (_, count)) in &file.functions {
                writeln!(f, "FNDA:{count},{name}")?;
            }
            totals(f, "FN", file.functions.values().map(|(_, count)| *count))?;
            for ((line, branch), taken) in &file.branches {
                let taken = taken.map_or("-".to_owned(), |count| count.to_string());
                writeln!(f, "BRDA:{line},{branch},{taken}")?;
            }
            let taken = file.branches.values().map(|taken| taken.unwrap_or(0));
            totals(f, "BR", taken)?;
            for (line, count) in &file.lines {
                writeln!(f, "DA:{line},{count}")?;
            }
            totals(f, "L", file.lines.values().copied())?;
            writeln!(f, "end_of_record")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_merged_and_totals_made_anew() {
        let merged = |counted| {
            let mut coverage = Coverage::new(counted);
            coverage.add("SF:a\nFN:1,2,f\nFNDA:0,f\nBRDA:2,0,to 3,-\nDA:1,1\nDA:2,0\nLF:2\nLH:1\nend_of_record\n");
            coverage.add("SF:a\nFN:1,2,f\nFNDA:1,f\nBRDA:2,0,to 3,1\nDA:1,1\nDA:2,1\nLF:2\nLH:2\nend_of_record\n");
            coverage.to_string().replace('\n', " ")
        };
        let expected = "SF:a FN:1,2,f FNDA:1,f FNF:1 FNH:1 BRDA:2,0,to 3,1 BRF:1 BRH:1 DA:1,1 DA:2,1 LF:2 LH:2 end_of_record ";
        assert_eq!(merged(false), expected);
        assert_eq!(merged(true), expected.replace(" DA:1,1", " DA:1,2"));
    }
}
