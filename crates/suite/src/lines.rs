//! Cutting output of any size into lines of a bounded length.

/// A longer line keeps its start and its end.
const LONGEST: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Lines(Vec<u8>);

impl Lines {
    /// Gives `read` each line that these bytes complete, without its end.
    pub fn push(&mut self, mut bytes: &[u8], mut read: impl FnMut(&str)) {
        while !bytes.is_empty() {
            let end = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
            let part;
            (part, bytes) = bytes.split_at(end);
            self.0.extend(part);
            if self.0.len() > LONGEST {
                self.0.drain(LONGEST / 2..self.0.len() - LONGEST / 2);
            }
            if part.ends_with(b"\n") {
                self.finish(&mut read);
            }
        }
    }

    /// Gives `read` what is left of an unfinished line.
    pub fn finish(&mut self, mut read: impl FnMut(&str)) {
        if !self.0.is_empty() {
            read(String::from_utf8_lossy(&self.0).trim_end_matches(['\n', '\r']));
            self.0.clear();
        }
    }
}
