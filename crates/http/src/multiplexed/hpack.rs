//! HPACK, the compression of header fields (RFC 7541).

use std::collections::VecDeque;

use super::huffman;

/// The size of a table that is not agreed otherwise. Neither side's is ever larger.
const TABLE_SIZE: usize = 4096;
/// An entry counts this much, besides its name and value.
const OVERHEAD: usize = 32;

#[rustfmt::skip]
const STATIC: [[&str; 2]; 61] = [
    [":authority", ""], [":method", "GET"], [":method", "POST"], [":path", "/"], [":path", "/index.html"],
    [":scheme", "http"], [":scheme", "https"], [":status", "200"], [":status", "204"], [":status", "206"],
    [":status", "304"], [":status", "400"], [":status", "404"], [":status", "500"], ["accept-charset", ""],
    ["accept-encoding", "gzip, deflate"], ["accept-language", ""], ["accept-ranges", ""], ["accept", ""],
    ["access-control-allow-origin", ""], ["age", ""], ["allow", ""], ["authorization", ""], ["cache-control", ""],
    ["content-disposition", ""], ["content-encoding", ""], ["content-language", ""], ["content-length", ""],
    ["content-location", ""], ["content-range", ""], ["content-type", ""], ["cookie", ""], ["date", ""], ["etag", ""],
    ["expect", ""], ["expires", ""], ["from", ""], ["host", ""], ["if-match", ""], ["if-modified-since", ""],
    ["if-none-match", ""], ["if-range", ""], ["if-unmodified-since", ""], ["last-modified", ""], ["link", ""],
    ["location", ""], ["max-forwards", ""], ["proxy-authenticate", ""], ["proxy-authorization", ""], ["range", ""],
    ["referer", ""], ["refresh", ""], ["retry-after", ""], ["server", ""], ["set-cookie", ""],
    ["strict-transport-security", ""], ["transfer-encoding", ""], ["user-agent", ""], ["vary", ""], ["via", ""],
    ["www-authenticate", ""],
];

/// A name and a value.
type Field<'a> = [&'a [u8]; 2];

/// The dynamic table.
struct Table {
    /// The texts of the entries, after those of some that were evicted.
    bytes: Vec<u8>,
    /// Where each entry's name starts, its value starts, and that ends. The newest is first.
    entries: VecDeque<[u16; 3]>,
    size: usize,
    limit: usize,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            entries: VecDeque::new(),
            size: 0,
            limit: TABLE_SIZE,
        }
    }
}

impl Table {
    #[inline]
    fn field(&self, entry: &[u16; 3]) -> Field<'_> {
        let [name, value, end] = entry.map(usize::from);
        [&self.bytes[name..value], &self.bytes[value..end]]
    }

    /// Indexes start at 1, with the static table.
    #[inline]
    fn get(&self, index: usize) -> Option<Field<'_>> {
        match STATIC.get(index.checked_sub(1)?) {
            Some([name, value]) => Some([name.as_bytes(), value.as_bytes()]),
            None => Some(self.field(self.entries.get(index - 1 - STATIC.len())?)),
        }
    }

    fn evict_to(&mut self, size: usize) {
        while self.size > size
            && let Some([start, _, end]) = self.entries.pop_back()
        {
            self.size -= usize::from(end - start) + OVERHEAD;
        }
    }

    fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
        self.evict_to(limit);
    }

    /// An entry that is larger than the table empties it.
    fn insert(&mut self, [name, value]: Field<'_>) {
        let size = name.len() + value.len() + OVERHEAD;
        self.evict_to(self.limit.saturating_sub(size));
        if size > self.limit {
            return;
        }
        if self.bytes.len() + size > TABLE_SIZE {
            let evicted = (self.entries.back()).map_or(self.bytes.len() as u16, |oldest| oldest[0]);
            self.bytes.drain(..usize::from(evicted));
            for entry in &mut self.entries {
                *entry = entry.map(|at| at - evicted);
            }
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(name);
        self.bytes.extend_from_slice(value);
        let entry = [start, start + name.len(), self.bytes.len()];
        self.entries.push_front(entry.map(|at| at as u16));
        self.size += size;
    }
}

#[derive(Default)]
pub(super) struct Encoder {
    table: Table,
    /// The lowest limit of the table since the last block, if it has changed.
    lowest_limit: Option<usize>,
}

impl Encoder {
    /// Follows the peer's setting for the size of the table.
    pub fn limit_table(&mut self, size: usize) {
        let limit = size.min(TABLE_SIZE);
        if limit != self.table.limit {
            self.lowest_limit = Some(self.lowest_limit.unwrap_or(limit).min(limit));
            self.table.set_limit(limit);
        }
    }

    pub fn begin_block(&mut self, to: &mut Vec<u8>) {
        if let Some(lowest) = self.lowest_limit.take() {
            write_integer(0x20, 5, lowest, to);
            if lowest != self.table.limit {
                write_integer(0x20, 5, self.table.limit, to);
            }
        }
    }

    /// `name` is in small letters.
    pub fn encode(&mut self, name: &[u8], value: &[u8], to: &mut Vec<u8>) {
        let table = &mut self.table;
        let is_it = |entry| table.field(entry) == [name, value];
        if let Some(place) = table.entries.iter().position(is_it) {
            return write_integer(0x80, 7, STATIC.len() + 1 + place, to);
        }
        let named = STATIC.iter().position(|[own, _]| own.as_bytes() == name);
        // No name that a request has is in the static table more than twice.
        let mut namesakes = named.iter().flat_map(|&at| at..STATIC.len().min(at + 2));
        if let Some(at) = namesakes.find(|&at| STATIC[at].map(str::as_bytes) == [name, value]) {
            return write_integer(0x80, 7, at + 1, to);
        }
        // What differs from request to request, or is large, would only push the rest out.
        let is_kept = !matches!(name, b":path" | b"content-length")
            && name.len() + value.len() + OVERHEAD <= table.limit / 2;
        let (flag, bits) = if is_kept { (0x40, 6) } else { (0, 4) };
        write_integer(flag, bits, named.map_or(0, |at| at + 1), to);
        if named.is_none() {
            write_string(name, to);
        }
        write_string(value, to);
        if is_kept {
            table.insert([name, value]);
        }
    }
}

#[derive(Default)]
pub(super) struct Decoder {
    table: Table,
    literal: Vec<u8>,
}

impl Decoder {
    /// Passes each field of a whole block on. After `None`, no later block can be decoded.
    pub fn decode(&mut self, mut block: &[u8], mut pass: impl FnMut(&[u8], &[u8])) -> Option<()> {
        let Self { table, literal } = self;
        while let [0x20..0x40, ..] = block {
            table.set_limit(read_integer(5, &mut block).filter(|&size| size <= TABLE_SIZE)?);
        }
        while let Some(&first) = block.first() {
            let [name, value] = match first {
                0x80.. => table.get(read_integer(7, &mut block)?)?,
                0x20..0x40 => return None,
                _ => {
                    let is_kept = first >= 0x40;
                    literal.clear();
                    match read_integer(if is_kept { 6 } else { 4 }, &mut block)? {
                        0 => read_string(&mut block, literal)?,
                        index => literal.extend_from_slice(table.get(index)?[0]),
                    }
                    let length = literal.len();
                    read_string(&mut block, literal)?;
                    let field = literal.split_at(length).into();
                    if is_kept {
                        table.insert(field);
                    }
                    field
                }
            };
            pass(name, value);
        }
        literal.clear();
        literal.shrink_to(crate::KEPT_BUFFER);
        Some(())
    }
}

/// The first byte has the `flag`, and so many `bits` of the number.
fn write_integer(flag: u8, bits: u32, number: usize, to: &mut Vec<u8>) {
    let full = (1 << bits) - 1;
    to.push(flag | number.min(full) as u8);
    if let Some(mut rest) = number.checked_sub(full) {
        while rest >= 0x80 {
            to.push(0x80 | rest as u8);
            rest >>= 7;
        }
        to.push(rest as u8);
    }
}

#[inline]
fn read_integer(bits: u32, from: &mut &[u8]) -> Option<usize> {
    let full = (1 << bits) - 1;
    let mut number = usize::from(*from.split_off_first()?) & full;
    if number < full {
        return Some(number);
    }
    for shift in [0, 7, 14, 21] {
        let byte = usize::from(*from.split_off_first()?);
        number += (byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn write_string(text: &[u8], to: &mut Vec<u8>) {
    match huffman::encoded_length(text) {
        length if length < text.len() => {
            write_integer(0x80, 7, length, to);
            huffman::encode(text, to);
        }
        _ => {
            write_integer(0, 7, text.len(), to);
            to.extend_from_slice(text);
        }
    }
}

fn read_string(from: &mut &[u8], to: &mut Vec<u8>) -> Option<()> {
    let is_coded = *from.first()? >= 0x80;
    let length = read_integer(7, from)?;
    let text = from.split_off(..length)?;
    match is_coded {
        true => huffman::decode(text, to)?,
        false => to.extend_from_slice(text),
    }
    Some(())
}
