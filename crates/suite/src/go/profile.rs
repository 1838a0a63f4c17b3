//! Go's coverage profiles: a line for each block, such as `shop/cart.go:3.14,5.2 2 1`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

/// A block's file, its first and last line, and its place as it is written.
type Block = (String, (u32, u32), String);

#[derive(Default)]
pub(super) struct Profile {
    mode: String,
    /// How many statements each has, and how often they ran.
    blocks: BTreeMap<Block, (u64, u64)>,
}

impl Profile {
    pub fn add(&mut self, text: &str) {
        for line in text.lines() {
            match line.strip_prefix("mode: ") {
                Some(mode) => mode.clone_into(&mut self.mode),
                None => _ = self.add_block(line),
            }
        }
    }

    fn add_block(&mut self, line: &str) -> Option<()> {
        let (file, rest) = line.rsplit_once(':')?;
        let [place, statements, count] = Vec::from_iter(rest.split(' ')).try_into().ok()?;
        let line_of = |end: &str| end.split('.').next()?.parse().ok();
        let (start, end) = place.split_once(',')?;
        let key = (
            file.to_owned(),
            (line_of(start)?, line_of(end)?),
            place.to_owned(),
        );
        let block = self
            .blocks
            .entry(key)
            .or_insert((statements.parse().ok()?, 0));
        block.1 = block
            .1
            .saturating_add(count.parse().ok()?)
            .min(if self.mode == "set" { 1 } else { u64::MAX });
        Some(())
    }

    pub fn text(&self) -> String {
        let lines = self
            .blocks
            .iter()
            .map(|((file, _, place), (statements, count))| {
                format!("{file}:{place} {statements} {count}\n")
            });
        let mode = Some(self.mode.as_str())
            .filter(|mode| !mode.is_empty())
            .unwrap_or("set");
        format!("mode: {mode}\n") + &String::from_iter(lines)
    }

    /// A line for each package, as go prints it.
    pub fn summary(&self) -> String {
        let mut packages = BTreeMap::<&str, (u64, u64)>::new();
        for ((file, ..), (statements, count)) in &self.blocks {
            let (all, covered) = packages
                .entry(file.rsplit_once('/').map_or(file, |(package, _)| package))
                .or_default();
            (*all, *covered) = (
                *all + statements,
                *covered + statements * u64::from(*count > 0),
            );
        }
        let percent = |(all, covered): (u64, u64)| 100.0 * covered as f64 / all.max(1) as f64;
        let width = packages
            .keys()
            .map(|package| package.len())
            .max()
            .unwrap_or(0);
        let lines = packages.into_iter().map(|(package, sums)| {
            format!(
                "{package:width$}  coverage: {:.1}% of statements\n",
                percent(sums)
            )
        });
        lines.collect()
    }

    /// `find` gives a file's path, for its name by its package.
    pub fn lcov(&self, find: impl Fn(&str) -> Option<PathBuf>) -> String {
        let mut files = BTreeMap::<&str, BTreeMap<u32, u64>>::new();
        for ((file, (start, end), _), (_, count)) in self
            .blocks
            .iter()
            .filter(|(_, (statements, _))| *statements > 0)
        {
            for line in *start..=*end {
                let hits = files.entry(file).or_default().entry(line).or_default();
                *hits = (*hits).max(*count);
            }
        }
        let mut lcov = String::new();
        for (path, lines) in files
            .into_iter()
            .filter_map(|(file, lines)| Some((find(file)?, lines)))
        {
            let _ = writeln!(lcov, "SF:{}", path.display());
            lines
                .iter()
                .for_each(|(line, hits)| _ = writeln!(lcov, "DA:{line},{hits}"));
            lcov += "end_of_record\n";
        }
        lcov
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_covered_if_any_process_ran_it() {
        let mut profile = Profile::default();
        profile.add("mode: set\nshop/a.go:10.1,11.2 3 1\nshop/a.go:9.1,9.5 1 0\n");
        profile.add("mode: set\nshop/a.go:10.1,11.2 3 1\nshop/a.go:9.1,9.5 1 0\n");
        assert_eq!(
            profile.text(),
            "mode: set\nshop/a.go:9.1,9.5 1 0\nshop/a.go:10.1,11.2 3 1\n"
        );
        assert_eq!(profile.summary(), "shop  coverage: 75.0% of statements\n");
        assert_eq!(
            profile.lcov(|file| Some(file.into())),
            "SF:shop/a.go\nDA:9,0\nDA:10,1\nDA:11,1\nend_of_record\n"
        );
    }
}
