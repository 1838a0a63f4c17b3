//! The head and the tail of an output of any length.

use std::collections::VecDeque;
use std::fmt;

#[derive(Clone, Debug)]
pub struct Excerpt {
    most: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Default for Excerpt {
    fn default() -> Self {
        Self::new(32 << 10)
    }
}

impl Excerpt {
    /// Keeps `most` bytes. Three quarters are the tail, where the cause of a failure tends to be.
    pub fn new(most: usize) -> Self {
        Self {
            most,
            head: Vec::new(),
            tail: VecDeque::new(),
            left_out: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room = self.most / 4 - self.head.len();
        let (head, tail) = bytes.split_at(room.min(bytes.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let over = (self.head.len() + self.tail.len()).saturating_sub(self.most);
        self.tail.drain(..over);
        self.left_out += over as u64;
    }

    /// The excerpt of a whole text. One that is an excerpt already stays as it is.
    pub fn of(text: &str) -> String {
        let mut excerpt = Self::default();
        if text.len() <= excerpt.most + 100 {
            return text.to_owned();
        }
        excerpt.push(text.as_bytes());
        excerpt.to_string()
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = self.head.clone();
        if self.left_out > 0 {
            bytes.extend(format!("\n[{} bytes are left out]\n", self.left_out).bytes());
        }
        bytes.extend(&self.tail);
        f.write_str(&String::from_utf8_lossy(&bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_goes_only_when_it_must() {
        let mut excerpt = Excerpt::new(8);
        excerpt.push("aé".as_bytes());
        excerpt.push(b"45678");
        assert_eq!(excerpt.to_string(), "aé45678");
        let mut excerpt = Excerpt::new(8);
        b"0123456789abc"
            .chunks(3)
            .for_each(|part| excerpt.push(part));
        assert_eq!(excerpt.to_string(), "01\n[5 bytes are left out]\n789abc");
    }
}
