//! Steps through JSON and checks it, without building anything. Each value is a slice of its text.

#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    #[inline]
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    #[inline(always)]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// The first byte of the next token.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        while matches!(self.byte()?, b' ' | b'\n' | b'\r' | b'\t') {
            self.at += 1;
        }
        self.byte()
    }

    /// Passes the next token, if it is this one.
    #[inline(always)]
    pub fn skips(&mut self, token: u8) -> bool {
        let is_there = self.peek() == Some(token);
        self.at += usize::from(is_there);
        is_there
    }

    /// Passes the next key, or the value of a member, if it is written just so.
    #[inline(always)]
    pub fn skips_text(&mut self, text: &[u8]) -> bool {
        self.peek();
        let rest = self.text.as_bytes()[self.at..].strip_prefix(text);
        let is_there = matches!(rest, Some([b':' | b',' | b'}' | ..=b' ', ..]));
        self.at += if is_there { text.len() } else { 0 };
        is_there
    }

    /// After an item or a member, whether another follows. Otherwise `end` does.
    #[inline(always)]
    pub fn goes_on(&mut self, end: u8) -> Option<bool> {
        let token = self.peek()?;
        self.at += 1;
        (token == b',' || token == end).then_some(token == b',')
    }

    /// Passes a key and its colon. The key keeps its quotes.
    #[inline(always)]
    pub fn key(&mut self) -> Option<&'a [u8]> {
        self.peek().filter(|&first| first == b'"')?;
        let start = self.at;
        self.skip_string()?;
        (self.text.as_bytes().get(start..self.at)).filter(|_| self.skips(b':'))
    }

    /// Passes a value, and gives where it has started.
    #[inline(always)]
    pub fn skip_value(&mut self) -> Option<usize> {
        let (first, start) = (self.peek()?, self.at);
        match first {
            b'{' | b'[' => self.at = self.end_of_nested()?,
            _ => self.skip_scalar(first)?,
        }
        Some(start)
    }

    #[inline(always)]
    pub fn value(&mut self) -> Option<&'a str> {
        let start = self.skip_value()?;
        self.text.get(start..self.at)
    }

    fn end_of_nested(mut self) -> Option<usize> {
        // What ends the innermost value that is open, and those around it.
        let (mut end, mut outer) = (None, Vec::new());
        loop {
            if end == Some(b'}') {
                self.key()?;
            }
            match self.peek()? {
                first @ (b'{' | b'[') => {
                    self.at += 1;
                    let own = if first == b'{' { b'}' } else { b']' };
                    if !self.skips(own) {
                        outer.extend(end.replace(own));
                        continue;
                    }
                }
                first => self.skip_scalar(first)?,
            }
            loop {
                match end {
                    None => return Some(self.at),
                    Some(own) if self.goes_on(own)? => break,
                    Some(_) => end = outer.pop(),
                }
            }
        }
    }

    #[inline(always)]
    fn skip_scalar(&mut self, first: u8) -> Option<()> {
        let rest = &self.text.as_bytes()[self.at..];
        self.at += match (first, rest) {
            (b'"', _) => return self.skip_string(),
            (_, [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..]) => 4,
            (_, [b'f', b'a', b'l', b's', b'e', ..]) => 5,
            _ => return self.skip_number(),
        };
        Some(())
    }

    #[inline(always)]
    fn skip_string(&mut self) -> Option<()> {
        const ONES: u64 = u64::MAX / 0xff;
        let bytes = self.text.as_bytes();
        self.at += 1;
        loop {
            // Eight bytes at a time, up to a quote, a backslash or a control character.
            while let Some(&chunk) = bytes.get(self.at..)?.first_chunk() {
                let word = u64::from_le_bytes(chunk);
                let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
                let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
                let found = (below(word, 0x20) | equal(b'"') | equal(b'\\')) & (ONES << 7);
                self.at += found.trailing_zeros() as usize / 8;
                if found != 0 {
                    break;
                }
            }
            self.at += match bytes.get(self.at..)? {
                [b'"', ..] => break,
                [
                    b'\\',
                    b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't',
                    ..,
                ] => 2,
                [b'\\', b'u', code @ ..] if code.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
                [] | [b'\\' | ..0x20, ..] => return None,
                _ => 1,
            };
        }
        self.at += 1;
        Some(())
    }

    #[inline(always)]
    fn skip_number(&mut self) -> Option<()> {
        self.at += usize::from(self.byte() == Some(b'-'));
        match self.byte()? {
            b'0' => self.at += 1,
            _ => self.skip_digits()?,
        }
        if self.byte() == Some(b'.') {
            self.at += 1;
            self.skip_digits()?;
        }
        if matches!(self.byte(), Some(b'e' | b'E')) {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
            self.skip_digits()?;
        }
        Some(())
    }

    #[inline(always)]
    fn skip_digits(&mut self) -> Option<()> {
        let start = self.at;
        while self.byte().is_some_and(|byte| byte.is_ascii_digit()) {
            self.at += 1;
        }
        (self.at > start).then_some(())
    }
}
