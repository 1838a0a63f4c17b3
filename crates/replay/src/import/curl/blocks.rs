//! Follows the compound commands of a shell, whose parts may be run never, or more than once.

use super::words::{Command, Operator};

/// These commands test nothing, so what follows their `&&` is meant to run.
#[rustfmt::skip]
const HARMLESS: [&str; 13] = ["true", ":", "echo", "printf", "sleep", "cd", "mkdir", "clear", "date", "cat", "tee", "head", "jq"];

pub(super) fn is_harmless(words: &[Vec<u8>]) -> bool {
    // With `-e`, jq is a test.
    let asks_for_status = |word: &Vec<u8>| match &word[..] {
        [b'-', b'-', name @ ..] => name == b"exit-status",
        [b'-', letters @ ..] => letters.contains(&b'e'),
        _ => false,
    };
    words.split_first().is_some_and(|(name, arguments)| {
        HARMLESS.iter().any(|own| own.as_bytes() == name)
            && !(name == b"jq" && arguments.iter().any(asks_for_status))
    })
}

#[derive(Default)]
pub(super) struct Blocks {
    /// The word that ends each, and whether it is more than a group.
    open: Vec<(&'static [u8], bool)>,
    /// A function was named, and its body comes next.
    awaits_body: bool,
    /// The latest pipeline runs only if an earlier command ends in a certain way.
    is_tested: bool,
    /// Nothing says that the latest pipeline succeeds.
    may_fail: bool,
}

impl Blocks {
    /// Returns the words of `command` without the shell's own, and whether it is run exactly once.
    pub fn enter<'a>(&mut self, command: &'a Command) -> (&'a [Vec<u8>], bool) {
        let is_tested = match command.operator {
            Operator::None => false,
            Operator::Pipe => self.is_tested,
            Operator::And => self.is_tested || self.may_fail,
            Operator::Or => true,
        };
        self.is_tested = is_tested;
        self.may_fail &= command.operator == Operator::Pipe;
        let mut words = &command.words[..];
        while let Some((first, mut rest)) = words.split_first() {
            match &first[..] {
                b"if" => self.open.push((b"fi", true)),
                b"case" => self.open.push((b"esac", true)),
                b"for" | b"select" | b"while" | b"until" => self.open.push((b"done", true)),
                b"then" | b"elif" | b"else" | b"do" => {}
                b"!" => self.may_fail = true,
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
        self.may_fail |= words.is_empty();
        let is_within = self.open.iter().any(|(_, is_branch)| *is_branch);
        (words, !is_within && !is_tested)
    }

    /// Takes it that the command last entered may fail.
    pub fn doubt(&mut self) {
        self.may_fail = true;
    }
}
