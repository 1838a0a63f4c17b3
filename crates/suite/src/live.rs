//! What a running test has printed so far. It stays on the worker until a viewer asks for it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use testrig_protocol::units::without_colour;
use testrig_secrets::Mask;

/// This many bytes are kept of the end of each stream.
const KEPT: usize = 40 << 10;
/// A stream that has lost its start may begin within a secret, so this much more is dropped after masking.
const MARGIN: usize = 8 << 10;

/// The output of the process that a slot is running.
#[derive(Clone, Debug, Default)]
pub(crate) struct LiveOutput(Arc<Mutex<Sources>>);

#[derive(Clone, Debug, Default)]
struct Sources {
    /// The streams are kept apart, or a piece of one could fall within a secret in the other.
    streams: [Tail; 2],
    /// The files that the framework captures output in, each with a title.
    files: Vec<(&'static str, PathBuf)>,
    note: Option<&'static str>,
}

#[derive(Clone, Debug, Default)]
struct Tail {
    bytes: VecDeque<u8>,
    is_cut: bool,
}

impl Tail {
    fn of_file(path: &Path) -> io::Result<Self> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        let start = file.metadata()?.len().saturating_sub(KEPT as u64);
        file.seek(SeekFrom::Start(start))?;
        file.take(KEPT as u64).read_to_end(&mut bytes)?;
        Ok(Self {
            bytes: bytes.into(),
            is_cut: start > 0,
        })
    }

    fn masked(mut self, mask: &Mask) -> String {
        let text = without_colour(&String::from_utf8_lossy(self.bytes.make_contiguous()));
        let text = mask.applied(mask.settled_part(&text));
        if !self.is_cut {
            return text;
        }
        let rest = &text[text.ceil_char_boundary(MARGIN)..];
        let rest = rest.split_once('\n').map_or(rest, |(_, lines)| lines);
        format!("[earlier output is left out]\n{rest}")
    }
}

impl LiveOutput {
    fn sources(&self) -> MutexGuard<'_, Sources> {
        self.0.lock().expect("no holder panics")
    }

    /// Forgets all output. `note` tells a viewer what cannot be shown.
    pub fn restart(&self, files: &[(&'static str, PathBuf)], note: Option<&'static str>) {
        *self.sources() = Sources {
            streams: Default::default(),
            files: files.to_vec(),
            note,
        };
    }

    pub fn push(&self, is_aside: bool, bytes: &[u8]) {
        let tail = &mut self.sources().streams[usize::from(is_aside)];
        tail.bytes.extend(bytes);
        let over = tail.bytes.len().saturating_sub(KEPT);
        tail.bytes.drain(..over);
        tail.is_cut |= over > 0;
    }

    /// Forgets all but the last `count` bytes, which must begin a line.
    pub fn keep_last(&self, count: usize) {
        let tail = &mut self.sources().streams[0];
        if let Some(over) = tail.bytes.len().checked_sub(count) {
            tail.bytes.drain(..over);
            tail.is_cut = false;
        }
    }

    /// Reads and masks all sources. It blocks, but holds no lock meanwhile.
    pub fn read(&self, mask: &Mask) -> String {
        let sources = self.sources().clone();
        let files = sources.files.iter();
        let files = files.filter_map(|(title, path)| Some((*title, Tail::of_file(path).ok()?)));
        let streams = ["output", "stderr"].into_iter().zip(sources.streams);
        let parts = files.chain(streams);
        let mut parts = Vec::from_iter(parts.map(|(title, tail)| (title, tail.masked(mask))));
        parts.retain(|(_, text)| !text.trim().is_empty());
        let text = match &parts[..] {
            [(_, only)] => only.clone(),
            _ => String::from_iter(
                (parts.iter())
                    .map(|(title, text)| format!("--- {title} ---\n{}\n", text.trim_end())),
            ),
        };
        String::from_iter(sources.note.map(|note| format!("[{note}]\n"))) + &text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask_of(secret: &str) -> Mask {
        let mut mask = Mask::default();
        mask.add(secret);
        mask
    }

    #[test]
    fn no_part_of_a_secret_shows_wherever_it_is_split() {
        for secret in ["QZQZ-JXJX-QZQZ", "QZQZ JXJX QZQZ", "QZQZ\nJXJX\nQZQZ"] {
            let (output, mask) = (LiveOutput::default(), mask_of(secret));
            for byte in format!("using {secret} and password=\"JXJX QZ JX\" now\n").bytes() {
                output.push(false, &[byte]);
                output.push(true, b"other\n");
                let text = output.read(&mask);
                assert!(!text.contains(['Q', 'Z', 'J', 'X']), "{text}");
            }
            assert!(
                output
                    .read(&mask)
                    .contains("using *** and password=\"***\" now\n")
            );
        }
    }

    #[test]
    fn a_flood_leaves_a_bounded_tail_that_begins_within_no_secret() {
        let (output, mask) = (LiveOutput::default(), mask_of("QZQZ\nJXJX\nQZQZ"));
        output.push(false, "QZQZ\nJXJX\nQZQZ\n".repeat(9000).as_bytes());
        for _ in 0..15 {
            output.push(false, b"\n");
            let text = output.read(&mask);
            assert!(text.starts_with("[earlier") && text.len() < KEPT && !text.contains('Z'));
        }
        output.push(false, b"last\nwaiting for ");
        assert!(output.read(&mask).ends_with("last\nwaiting for "));
    }
}
