//! Follows the compound commands of a shell, whose parts may be run never, or more than once.

use super::words::Command;

#[derive(Default)]
pub(super) struct Blocks {
    /// The word that ends each, and whether it is more than a group.
    open: Vec<(&'static [u8], bool)>,
    /// A function was named, and its body comes next.
    awaits_body: bool,
    /// The line of the last command, if that was a test as in `[ -n "$A" ] && …`.
    test: Option<usize>,
}

impl Blocks {
    /// Returns the words of `command` without the shell's own, and whether it is run exactly once.
    pub fn enter<'a>(&mut self, command: &'a Command) -> (&'a [Vec<u8>], bool) {
        let is_tested = self.test == Some(command.line);
        let mut words = &command.words[..];
        while let Some((first, mut rest)) = words.split_first() {
            match &first[..] {
                b"if" => self.open.push((b"fi", true)),
                b"case" => self.open.push((b"esac", true)),
                b"for" | b"select" | b"while" | b"until" => self.open.push((b"done", true)),
                b"then" | b"elif" | b"else" | b"do" | b"!" => {}
                b"{" | b"(" => {
                    let is_branch = std::mem::take(&mut self.awaits_body) || is_tested;
                    (self.open).push((if first == b"{" { b"}" } else { b")" }, is_branch));
                }
                b"function" => {
                    self.awaits_body = true;
                    if rest.first().is_some_and(|name| !name.ends_with(b"{")) {
                        rest = &rest[1..];
                    }
                }
                word if word.starts_with(b"for((") => self.open.push((b"done", true)),
                word if word.ends_with(b"(){") => {
                    self.awaits_body = false;
                    self.open.push((b"}", true));
                }
                word if word.ends_with(b"()") && !word.contains(&b'=') => self.awaits_body = true,
                _ if rest.first().is_some_and(|next| next.starts_with(b"()")) => {}
                word if self.open.pop_if(|(end, _)| *end == word).is_some() => {}
                _ => break,
            }
            words = rest;
        }
        let is_test = (words.first()).is_some_and(|one| matches!(&one[..], b"[" | b"[[" | b"test"));
        self.test = (is_test || is_tested).then_some(command.line);
        let is_within = self.open.iter().any(|(_, is_branch)| *is_branch);
        (words, !is_within && !is_tested)
    }
}
