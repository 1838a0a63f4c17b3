//! Generators as they are written, such as `random(edge_coverage(100) or time(60))`.

use std::time::Duration;

use testrig_plan::{Invalid, Period, suggest};

const LONGEST: usize = 4096;
const DEEPEST: usize = 16;

/// How the next edge is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strategy {
    Random,
    Weighted,
    Quick,
    AStar,
    Tour,
    Predefined,
}

const STRATEGIES: [(&str, Strategy); 6] = [
    ("random", Strategy::Random),
    ("weighted_random", Strategy::Weighted),
    ("quick_random", Strategy::Quick),
    ("a_star", Strategy::AStar),
    ("shortest_all_paths", Strategy::Tour),
    ("predefined_path", Strategy::Predefined),
];

/// When a generator stops. Coverage is a percentage.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stop {
    Edges(f64),
    Vertices(f64),
    Requirements(f64),
    /// All the edges with at least this dependency.
    Dependency(f64),
    Vertex(String),
    Edge(String),
    SharedState(String),
    Time(Duration),
    Length(u64),
    Never,
    EndOfPath,
    All(Vec<Stop>),
    Any(Vec<Stop>),
}

type Reader = fn(&str) -> Result<Stop, Invalid>;

const STOPS: [(&str, Reader); 13] = [
    ("edge_coverage", |text| percent(text).map(Stop::Edges)),
    ("vertex_coverage", |text| percent(text).map(Stop::Vertices)),
    ("requirement_coverage", |text| {
        percent(text).map(Stop::Requirements)
    }),
    ("dependency_edge_coverage", |text| {
        percent(text).map(Stop::Dependency)
    }),
    ("dependency_coverage", |text| {
        percent(text).map(Stop::Dependency)
    }),
    ("reached_vertex", |name| Ok(Stop::Vertex(name.to_owned()))),
    ("reached_edge", |name| Ok(Stop::Edge(name.to_owned()))),
    ("reached_shared_state", |name| {
        Ok(Stop::SharedState(name.to_owned()))
    }),
    ("time", time),
    ("time_duration", time),
    ("length", |text| {
        text.parse().map(Stop::Length).map_err(|_| {
            let advice = "write it like length(200)";
            Invalid::new(format!("`{text}` is not a length"), advice)
        })
    }),
    ("never", |_| Ok(Stop::Never)),
    ("predefined_path", |_| Ok(Stop::EndOfPath)),
];

fn percent(text: &str) -> Result<f64, Invalid> {
    match text.trim_end_matches(['%', ' ']).parse() {
        Ok(number @ 0.0..=100.0) => Ok(number),
        _ => Err(Invalid::new(
            format!("`{text}` is not a percentage"),
            "give one from 0 to 100, as in edge_coverage(100)",
        )),
    }
}

/// A bare number is seconds.
fn time(text: &str) -> Result<Stop, Invalid> {
    let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
    Ok(Stop::Time(format!("{text}{unit}").parse::<Period>()?.get()))
}

/// `RandomPath` is `random`, and `EdgeCoverage` is `edge_coverage`.
fn find<T: Copy>(word: &str, noun: &str, known: &[(&str, T)]) -> Result<T, Invalid> {
    let plain = |word: &str| {
        let joined = word.to_lowercase().replace('_', "");
        joined.trim_end_matches("path").to_owned()
    };
    let found = known.iter().find(|(name, _)| plain(name) == plain(word));
    found.map(|(_, value)| *value).ok_or_else(|| {
        let problem = match word {
            "" => format!("a {noun} is missing"),
            _ => format!("`{word}` is no {noun}"),
        };
        let names = Vec::from_iter(known.iter().map(|(name, _)| *name));
        Invalid::new(problem, suggest(word, &names))
    })
}

/// What is left to read.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn take(&mut self, sign: &str) -> bool {
        let rest = self.0.trim_start().strip_prefix(sign);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    fn expect(&mut self, sign: &str) -> Result<(), Invalid> {
        let found = self.take(sign);
        let place = match self.0.trim() {
            "" => "at the end".to_owned(),
            rest => format!("before `{rest:.20}`"),
        };
        found.then_some(()).ok_or(Invalid::new(
            format!("`{sign}` is missing {place}"),
            "write it like random(edge_coverage(100) or time(60))",
        ))
    }

    fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_');
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        self.0 = rest;
        word
    }

    fn joiner(&mut self, word: &str, sign: &str) -> bool {
        let before = self.0;
        let found = self.take(sign) || self.word().eq_ignore_ascii_case(word);
        self.0 = if found { self.0 } else { before };
        found
    }

    /// `and` binds tighter than `or`.
    fn stops(&mut self, depth: usize) -> Result<Stop, Invalid> {
        let mut any = Vec::new();
        while any.is_empty() || self.joiner("or", "||") {
            let mut all = Vec::new();
            while all.is_empty() || self.joiner("and", "&&") {
                all.push(self.stop(depth)?);
            }
            any.push(Stop::All(all));
        }
        Ok(Stop::Any(any))
    }

    fn stop(&mut self, depth: usize) -> Result<Stop, Invalid> {
        if depth < DEEPEST && self.take("(") {
            let inner = self.stops(depth + 1)?;
            return self.expect(")").map(|()| inner);
        }
        let read = find(self.word(), "stop condition", &STOPS)?;
        let mut argument = "";
        if self.take("(") {
            (argument, self.0) = self.0.split_at(self.0.find(')').unwrap_or(self.0.len()));
            self.expect(")")?;
        }
        read(argument.trim().trim_matches(['"', '\'']))
    }

    fn generator(&mut self) -> Result<(Strategy, Stop), Invalid> {
        let strategy = find(self.word(), "generator", &STRATEGIES)?;
        if strategy == Strategy::Predefined && !self.0.trim_start().starts_with('(') {
            return Ok((strategy, Stop::EndOfPath));
        }
        self.expect("(")?;
        let stop = self.stops(0)?;
        self.expect(")").map(|()| (strategy, stop))
    }
}

/// The generators in a text, which follow one another.
pub(crate) fn parse(text: &str) -> Result<Vec<(Strategy, Stop)>, Invalid> {
    if text.len() > LONGEST {
        let advice = format!("keep it to {LONGEST} bytes");
        return Err(Invalid::new("this generator is too long", advice));
    }
    let (mut parser, mut all) = (Parser(text), Vec::new());
    while all.is_empty() || !parser.0.trim().is_empty() {
        all.push(parser.generator()?);
        let _ = parser.take(",") || parser.take(";");
    }
    Ok(all)
}
