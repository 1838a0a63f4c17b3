//! Values that a client makes up for each request, such as `{{$guid}}`.

use jiff::{SignedDuration, Timestamp};
use rand::RngExt;
use rand::rngs::StdRng;

/// A value that was made up, and the placeholder by which a plan makes its own.
pub(super) type Generated = (String, &'static str);

pub(super) struct DynamicValues {
    pub random: StdRng,
    pub now: Timestamp,
    pub drawn: Vec<Generated>,
}

const DAY: i64 = 86_400;
/// Postman's variables of which any word will do.
#[rustfmt::skip]
const WORDS: [&str; 12] = [
    "name", "word", "words", "password", "city", "country", "title", "product", "sentence", "text", "noun", "slug",
];

impl DynamicValues {
    fn note(&mut self, value: String, placeholder: &'static str) -> String {
        self.drawn.push((value.clone(), placeholder));
        value
    }

    fn pick(&mut self, alphabet: &[u8], length: usize) -> String {
        let mut one = |_| char::from(alphabet[self.random.random_range(0..alphabet.len())]);
        (0..length).map(&mut one).collect()
    }

    fn word(&mut self) -> String {
        let word = self.pick(b"abcdefghijklmnopqrstuvwxyz", 12);
        self.note(word, "{{ random.string(12) }}")
    }

    /// Now, or so far from now as the words say: `-3 d`.
    fn moment(&self, offset: &[&str]) -> Option<Timestamp> {
        let [amount, unit] = offset else {
            return offset.is_empty().then_some(self.now);
        };
        let length = match *unit {
            "s" => 1,
            "m" => 60,
            "h" => 3600,
            "d" => DAY,
            "w" => 7 * DAY,
            "M" => 30 * DAY,
            "y" => 365 * DAY,
            _ => return None,
        };
        let shift = SignedDuration::from_secs(amount.parse::<i64>().ok()?.checked_mul(length)?);
        self.now.checked_add(shift).ok()
    }

    /// The variable, with its arguments, as Postman, VS Code or a JetBrains IDE writes it. `None` if it is not known.
    pub fn draw(&mut self, written: &str) -> Option<String> {
        let words = written.split([' ', '(', ')', ',']);
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let (name, arguments) = words.split_first()?;
        let name = name.trim_start_matches('$').replace('.', "").to_lowercase();
        let numbers = arguments.iter().map(|word| word.parse::<i64>().ok());
        let numbers = Option::<Vec<_>>::from_iter(numbers).unwrap_or_default();
        Some(match (name.as_str(), arguments, &numbers[..]) {
            ("guid" | "uuid" | "randomuuid", ..) => {
                let uuid = uuid::Builder::from_random_bytes(self.random.random()).into_uuid();
                self.note(uuid.to_string(), "{{ random.uuid }}")
            }
            ("timestamp", [], _) => self.note(self.now.as_second().to_string(), "{{ time.unix }}"),
            ("timestamp", offset, _) => self.moment(offset)?.as_second().to_string(),
            ("isotimestamp", ..) | ("datetime" | "localdatetime", ["iso8601"], _) => {
                self.note(format!("{:.3}", self.now), "{{ time.now }}")
            }
            ("datetime" | "localdatetime", ["iso8601", offset @ ..], _) => {
                format!("{:.3}", self.moment(offset)?)
            }
            ("datetime" | "localdatetime", ["rfc1123", offset @ ..], _) => {
                let moment = self.moment(offset)?;
                moment.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
            }
            ("randomint" | "randominteger", [], _) => self.random.random_range(0..1000).to_string(),
            ("randomint" | "randominteger", _, &[from, to]) if from < to => {
                self.random.random_range(from..to).to_string()
            }
            ("randomboolean", ..) => self.random.random::<bool>().to_string(),
            ("randomemail" | "randomexampleemail", ..) => format!("{}@example.com", self.word()),
            ("randomalphabetic" | "randomalphanumeric", _, [] | [0..=65_536]) => {
                let length = numbers.first().map_or(1, |&length| length as usize);
                self.pick(b"abcdefghijklmnopqrstuvwxyz", length)
            }
            ("randomhexadecimal", _, &[length @ 0..=65_536]) => {
                self.pick(b"0123456789abcdef", length as usize)
            }
            _ if name.starts_with("random") && WORDS.iter().any(|end| name.ends_with(end)) => {
                self.word()
            }
            _ => return None,
        })
    }
}
