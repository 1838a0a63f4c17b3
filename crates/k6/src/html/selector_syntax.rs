//! Reads a selector in k6's dialect: CSS 3, with `:has`, `:contains`, `:matches`, `:input`, `!=` and `#=`.

use regex::Regex;

use super::document::Node;
use super::selector::{
    Combinator, Compound, EQUALS, EXISTS, HAS_WORD, OPERATORS, Operator, Selector, Test, TextOf,
    state,
};

/// Reading and matching recurse once for each compound that leads to another.
const DEEPEST: usize = 100;

impl Selector {
    /// As in k6, a selector that is not valid matches nothing.
    pub fn new(text: &str) -> Self {
        let mut reader = Reader(text);
        let selector = reader.list(0).filter(|_| reader.0.is_empty());
        selector.unwrap_or_default()
    }
}

/// The text that is still to be read.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn eat(&mut self, start: &str) -> bool {
        let rest = self.0.strip_prefix(start);
        rest.inspect(|rest| self.0 = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(length);
        taken
    }

    fn letter(&mut self) -> Option<char> {
        let letter = self.0.chars().next()?;
        self.take(letter.len_utf8());
        Some(letter)
    }

    /// Skips comments too, and tells whether there was anything to skip.
    fn skip_space(&mut self) -> bool {
        let before = self.0.len();
        self.0 = self.0.trim_ascii_start();
        while let Some((_, rest)) = (self.0.strip_prefix("/*")).and_then(|on| on.split_once("*/")) {
            self.0 = rest.trim_ascii_start();
        }
        self.0.len() < before
    }

    fn close(&mut self, bracket: &str) -> Option<()> {
        self.skip_space();
        self.eat(bracket).then_some(())
    }

    fn list(&mut self, depth: usize) -> Option<Selector> {
        let mut chains = vec![self.chain(depth)?];
        while self.eat(",") {
            chains.push(self.chain(depth)?);
        }
        Some(Selector(chains))
    }

    fn chain(&mut self, depth: usize) -> Option<Vec<Compound>> {
        let (mut chain, mut combinator) = (Vec::new(), Combinator::Descendant);
        loop {
            self.skip_space();
            let tests = self.compound(depth + chain.len())?;
            chain.push(Compound { combinator, tests });
            let has_space = self.skip_space();
            combinator = match () {
                () if self.0.is_empty() || self.0.starts_with([',', ')']) => return Some(chain),
                () if self.eat(">") => Combinator::Child,
                () if self.eat("+") => Combinator::NextSibling,
                () if self.eat("~") => Combinator::LaterSibling,
                () if has_space => Combinator::Descendant,
                () => return None,
            };
        }
    }

    fn compound(&mut self, depth: usize) -> Option<Vec<Test>> {
        let mut tests = Vec::new();
        if depth > DEEPEST {
            return None;
        }
        if !self.eat("*|*") && !self.eat("*") && !self.0.starts_with(['#', '.', '[', ':']) {
            tests.push(Test::Tag(self.identifier()?.to_ascii_lowercase()));
        }
        loop {
            match () {
                () if self.eat("#") => tests.push(exactly("id", EQUALS, self.name()?)),
                () if self.eat(".") => tests.push(exactly("class", HAS_WORD, self.identifier()?)),
                () if self.eat("[") => tests.push(self.attribute()?),
                () if self.eat(":") => tests.extend(self.pseudo_class(depth)?),
                () => return Some(tests),
            }
        }
    }

    fn identifier(&mut self) -> Option<String> {
        let first = self.0.trim_start_matches('-').chars().next()?;
        self.name().filter(|_| !first.is_ascii_digit())
    }

    fn name(&mut self) -> Option<String> {
        let is_part = |one: char| one.is_alphanumeric() || !one.is_ascii() || "-_".contains(one);
        let mut name = String::new();
        loop {
            match () {
                () if self.eat("\\") => name.push(self.escaped()?),
                () if self.0.starts_with(is_part) => name.push(self.letter()?),
                () => return (!name.is_empty()).then_some(name),
            }
        }
    }

    /// The letter that follows a backslash, or whose number does.
    fn escaped(&mut self) -> Option<char> {
        let digits = self.0.bytes().take(6).take_while(u8::is_ascii_hexdigit);
        let Ok(number) = u32::from_str_radix(self.take(digits.count()), 16) else {
            return self.letter();
        };
        self.eat(" ");
        char::from_u32(number)
    }

    /// A text in quotes, or an identifier.
    fn value(&mut self) -> Option<String> {
        if !self.0.starts_with(['"', '\'']) {
            return self.identifier();
        }
        let (quote, mut value) = (self.letter()?, String::new());
        loop {
            match self.letter()? {
                '\\' => value.push(self.escaped()?),
                letter if letter == quote => return Some(value),
                letter => value.push(letter),
            }
        }
    }

    /// A regular expression ends at the first bracket that it has not opened.
    fn pattern(&mut self) -> Option<Regex> {
        let mut open = 0;
        let length = self.0.bytes().position(|byte| {
            open += i32::from(b"([".contains(&byte)) - i32::from(b")]".contains(&byte));
            open < 0
        })?;
        Regex::new(self.take(length)).ok()
    }

    fn attribute(&mut self) -> Option<Test> {
        self.skip_space();
        let name = self.identifier()?.to_ascii_lowercase();
        if self.close("]").is_some() {
            return Some(exactly(&name, EXISTS, String::new()));
        }
        let test = if self.eat("#=") {
            self.skip_space();
            Test::AttributePattern(name, self.pattern()?)
        } else {
            let (_, operator) = OPERATORS.into_iter().find(|(sign, _)| self.eat(sign))?;
            self.skip_space();
            let value = self.value()?;
            self.skip_space();
            Test::Attribute {
                name,
                operator,
                value,
                ignores_case: self.eat("i") || self.eat("I"),
            }
        };
        self.close("]").map(|()| test)
    }

    fn pseudo_class(&mut self, depth: usize) -> Option<Vec<Test>> {
        let name = self.identifier()?.to_ascii_lowercase();
        let nth = |(step, offset), from_end| Test::Nth {
            step,
            offset,
            from_end,
            of_type: name.ends_with("of-type"),
        };
        if !self.eat("(") {
            return Some(match &*name {
                "first-child" | "first-of-type" => vec![nth((0, 1), false)],
                "last-child" | "last-of-type" => vec![nth((0, 1), true)],
                "only-child" | "only-of-type" => vec![nth((0, 1), false), nth((0, 1), true)],
                _ => vec![Test::State(state(&name)?)],
            });
        }
        self.skip_space();
        let text_of: TextOf = match name.ends_with("own") {
            true => |node| node.contents().filter_map(Node::characters).collect(),
            false => |node| node.text(),
        };
        let test = match &*name {
            "not" => Test::Not(self.list(depth + 1)?),
            "has" => Test::Has(self.list(depth + 1)?),
            "haschild" => Test::HasChild(self.list(depth + 1)?),
            "contains" | "containsown" => Test::Contains(text_of, self.value()?.to_lowercase()),
            "matches" | "matchesown" => Test::TextPattern(text_of, self.pattern()?),
            "lang" => Test::Language(self.identifier()?.to_lowercase()),
            "nth-child" | "nth-of-type" => nth(self.series()?, false),
            "nth-last-child" | "nth-last-of-type" => nth(self.series()?, true),
            _ => return None,
        };
        self.close(")").map(|()| vec![test])
    }

    /// The step and the offset of `2n + 1`, `odd` or `3`.
    fn series(&mut self) -> Option<(i64, i64)> {
        let text = self.take(self.0.find(')')?);
        let text = String::from_iter(text.split_ascii_whitespace()).to_ascii_lowercase();
        let number = |text: &str| text.parse::<i32>().ok().map(i64::from);
        Some(match (&*text, text.split_once('n')) {
            ("odd", _) => (2, 1),
            ("even", _) => (2, 0),
            (_, None) => (0, number(&text)?),
            (_, Some((step, offset))) => (
                number(step).or_else(|| number(&format!("{step}1")))?,
                if offset.is_empty() {
                    0
                } else {
                    number(offset)?
                },
            ),
        })
    }
}

fn exactly(name: &str, operator: Operator, value: String) -> Test {
    Test::Attribute {
        name: name.to_owned(),
        operator,
        value,
        ignores_case: false,
    }
}
