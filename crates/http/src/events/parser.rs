//! The format `text/event-stream`, as the HTML standard has it. It does no I/O.

use testrig_protocol::Cause;

use crate::LARGEST_MESSAGE;

/// One block of a stream, or one message of another protocol.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub name: String,
    pub id: String,
    pub comment: String,
    pub data: Option<Vec<u8>>,
}

impl Event {
    pub(crate) fn of_message(data: Vec<u8>) -> Self {
        Self {
            data: Some(data),
            ..Self::default()
        }
    }

    /// A block with neither data nor a name only keeps its connection alive.
    pub fn is_real(&self) -> bool {
        self.data.is_some() || !self.name.is_empty()
    }

    /// The event's lines, as servers usually write them.
    pub(crate) fn lines(&self) -> Vec<u8> {
        let fields = [("id: ", &self.id), ("event: ", &self.name)].into_iter();
        let fields = fields
            .filter(|one| !one.1.is_empty())
            .map(|(name, value)| (name, value.as_bytes()));
        let data = self
            .data
            .iter()
            .flat_map(|data| data.split(|&byte| byte == b'\n'));
        let all = fields.chain(data.map(|line| ("data: ", line)));
        all.flat_map(|(name, value)| [name.as_bytes(), value, b"\n"].concat())
            .collect()
    }

    fn add(&mut self, line: &[u8]) {
        let (field, rest) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = rest
            .strip_prefix(b": ")
            .or(rest.get(1..))
            .unwrap_or_default();
        let text = || String::from_utf8_lossy(value).into_owned();
        match (field, &mut self.data) {
            (b"data", Some(data)) => data.extend(b"\n".iter().chain(value)),
            (b"data", None) => self.data = Some(value.to_vec()),
            (b"event", _) => self.name = text(),
            (b"id", _) => self.id = text(),
            (b"", _) => self.comment = text(),
            _ => {}
        }
    }
}

#[derive(Default)]
pub(super) struct Parser {
    /// New bytes are appended here.
    pub input: Vec<u8>,
    /// Where the current line starts, and how far it is known to have no end.
    start: usize,
    searched: usize,
    is_after_return: bool,
    has_begun: bool,
    event: Option<Event>,
}

impl Parser {
    pub fn next(&mut self) -> Result<Option<Event>, Cause> {
        while let Some(length) = memchr::memchr2(b'\n', b'\r', &self.input[self.searched..]) {
            let end = self.searched + length;
            let (mut line, is_return) = (&self.input[self.start..end], self.input[end] == b'\r');
            (self.start, self.searched) = (end + 1, end + 1);
            if !std::mem::replace(&mut self.has_begun, true) {
                line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            }
            let was_after_return = std::mem::replace(&mut self.is_after_return, is_return);
            if !line.is_empty() {
                self.event.get_or_insert_default().add(line);
                self.vet(0)?;
            } else if (is_return || !was_after_return) && self.event.is_some() {
                return Ok(self.event.take());
            }
        }
        self.input.drain(..std::mem::take(&mut self.start));
        self.searched = self.input.len();
        if self.input.is_empty() {
            self.input.shrink_to(crate::KEPT_BUFFER);
        }
        self.vet(self.input.len()).map(|()| None)
    }

    /// A body of one line in another format is no stream that was cut.
    pub fn is_within_a_line(&self) -> bool {
        self.start < self.input.len() && (self.has_begun || self.input.starts_with(b"data"))
    }

    /// The block that the stream has ended in, if any.
    pub fn finish(&mut self) -> Result<Option<Event>, Cause> {
        self.input.extend(b"\r\r");
        self.next()
    }

    fn vet(&self, unfinished: usize) -> Result<(), Cause> {
        let data = self.event.as_ref().and_then(|event| event.data.as_ref());
        match unfinished + data.map_or(0, Vec::len) > LARGEST_MESSAGE {
            true => Err(Cause::LargeMessage),
            false => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn parsed<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Result<Vec<String>, Cause> {
        let (mut parser, mut all) = (Parser::default(), Vec::new());
        for piece in pieces {
            parser.input.extend(piece);
            while let Some(event) = parser.next()? {
                all.push(event);
            }
        }
        all.extend(parser.finish()?);
        Ok(all
            .iter()
            .map(|one| String::from_utf8(one.lines()).unwrap())
            .collect())
    }

    proptest::proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn any_text_gives_the_same_events_wherever_it_is_split(text in "(data|event|id|:| |é|\u{feff}|\r|\n){0,40}", size in 1_usize..9) {
            assert_eq!(parsed(text.as_bytes().chunks(size)), parsed([text.as_bytes()].into_iter()));
        }

        #[test]
        fn any_line_ending_and_any_split_give_the_same_events(ending in "\n|\r|\r\n", size in 1_usize..20) {
            let text = "\u{feff}data:a\ndata:  b\n\n\n: alive\n\nid: 7\nevent: x\nretry: 5\ndata\n\ndata: é:";
            let text = text.replace('\n', &ending);
            assert_eq!(
                parsed(text.as_bytes().chunks(size)).unwrap(),
                ["data: a\ndata:  b\n", "", "id: 7\nevent: x\ndata: \n", "data: é:\n"]
            );
        }
    }

    #[test]
    fn an_endless_line_or_an_endless_event_is_refused() {
        for line in [
            "x".repeat(1 << 20),
            format!("data: {}\n", "x".repeat(1 << 20)),
        ] {
            assert_eq!(
                parsed(std::iter::repeat(line.as_bytes())),
                Err(Cause::LargeMessage)
            );
        }
    }
}
