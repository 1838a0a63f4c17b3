//! Messages as frames (RFC 6455), with their compression (RFC 7692). It does no I/O.

use std::io::{Cursor, Read, Write};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use testrig_protocol::Cause;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use crate::{KEPT_BUFFER, LARGEST_MESSAGE};

/// A compressed message lacks these last bytes of a flush.
const FLUSH: [u8; 4] = [0, 0, 0xff, 0xff];
const LAST_BLOCK: [u8; 5] = [1, 0, 0, 0xff, 0xff];
pub(super) const LARGEST_CONTROL: usize = 125;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    Text(String),
    Binary(Vec<u8>),
    Ping(Vec<u8>),
    Pong(Vec<u8>),
    Close(u16, String),
}

#[derive(Default)]
pub(super) struct Decoder {
    /// New bytes are appended here.
    pub input: Vec<u8>,
    read: usize,
    /// The first header of a message that is not yet whole, and its bytes so far.
    partial: Option<(FrameHeader, Vec<u8>)>,
    pub allows_deflate: bool,
}

impl Decoder {
    pub fn has_input(&self) -> bool {
        self.read < self.input.len()
    }

    /// The next whole message or control frame.
    pub fn next(&mut self) -> Result<Option<Frame>, Cause> {
        loop {
            let mut cursor = Cursor::new(&self.input[self.read..]);
            let Some((header, length)) =
                FrameHeader::parse(&mut cursor).or(Err(Cause::BadFrame))?
            else {
                break;
            };
            let start = self.read + cursor.position() as usize;
            self.vet(&header, length)?;
            let Some(payload) = self.input.get(start..start + length as usize) else {
                break;
            };
            self.read = start + payload.len();
            let (first, data) = match (header.opcode, &mut self.partial) {
                (OpCode::Control(kind), _) => return control(kind, payload).map(Some),
                (_, None) if header.is_final => (header, payload.to_vec()),
                (_, partial) => {
                    let is_final = header.is_final;
                    partial
                        .get_or_insert((header, Vec::new()))
                        .1
                        .extend_from_slice(payload);
                    match partial.take_if(|_| is_final) {
                        Some(whole) => whole,
                        None => continue,
                    }
                }
            };
            let data = if first.rsv1 { inflate(&data)? } else { data };
            return Ok(Some(match first.opcode {
                OpCode::Data(Data::Text) => {
                    Frame::Text(String::from_utf8(data).or(Err(Cause::BadFrame))?)
                }
                _ => Frame::Binary(data),
            }));
        }
        self.input.drain(..std::mem::take(&mut self.read));
        if self.input.is_empty() {
            self.input.shrink_to(KEPT_BUFFER);
        }
        Ok(None)
    }

    fn vet(&self, header: &FrameHeader, length: u64) -> Result<(), Cause> {
        let earlier = self.partial.as_ref().map(|partial| partial.1.len());
        let fits = match header.opcode {
            OpCode::Control(_) => {
                header.is_final && length <= LARGEST_CONTROL as u64 && !header.rsv1
            }
            _ if length > (LARGEST_MESSAGE - earlier.unwrap_or(0)) as u64 => {
                return Err(Cause::LargeMessage);
            }
            OpCode::Data(Data::Continue) => earlier.is_some() && !header.rsv1,
            OpCode::Data(_) => earlier.is_none() && (self.allows_deflate || !header.rsv1),
        };
        match fits && header.mask.is_none() && !header.rsv2 && !header.rsv3 {
            true => Ok(()),
            false => Err(Cause::BadFrame),
        }
    }
}

fn control(kind: Control, payload: &[u8]) -> Result<Frame, Cause> {
    Ok(match (kind, payload) {
        (Control::Ping, _) => Frame::Ping(payload.to_vec()),
        (Control::Pong, _) => Frame::Pong(payload.to_vec()),
        (_, []) => Frame::Close(super::NO_CODE, String::new()),
        (_, [high, low, reason @ ..])
            if let code @ 1000..5000 = u16::from_be_bytes([*high, *low]) =>
        {
            Frame::Close(code, String::from_utf8_lossy(reason).into_owned())
        }
        _ => return Err(Cause::BadFrame),
    })
}

fn inflate(packed: &[u8]) -> Result<Vec<u8>, Cause> {
    let (whole, mut plain) = (
        Read::chain(packed, &FLUSH[..]).chain(&LAST_BLOCK[..]),
        Vec::new(),
    );
    let mut decoder = DeflateDecoder::new(whole).take(LARGEST_MESSAGE as u64 + 1);
    match decoder.read_to_end(&mut plain) {
        Ok(..=LARGEST_MESSAGE) => Ok(plain),
        Ok(_) => Err(Cause::LargeMessage),
        Err(_) => Err(Cause::BadFrame),
    }
}

/// Appends a client's frame.
pub(super) fn encode(opcode: OpCode, payload: &[u8], deflates: bool, output: &mut Vec<u8>) {
    let packed = deflates.then(|| {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
        let written = encoder.write_all(payload).and_then(|()| encoder.flush());
        written.expect("memory can be written to");
        encoder
    });
    let packed = packed
        .as_ref()
        .and_then(|encoder| encoder.get_ref().strip_suffix(&FLUSH));
    let (payload, mask) = (
        packed.unwrap_or(payload),
        rand::random::<u32>().to_ne_bytes(),
    );
    let header = FrameHeader {
        opcode,
        rsv1: packed.is_some(),
        mask: Some(mask),
        ..FrameHeader::default()
    };
    (header.format(payload.len() as u64, output)).expect("memory can be written to");
    output.extend((payload.iter().enumerate()).map(|(at, byte)| byte ^ mask[at % 4]));
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn decoded(bytes: &[u8], size: usize) -> Result<Vec<Frame>, Cause> {
        let (mut decoder, mut all) = (Decoder::default(), Vec::new());
        decoder.allows_deflate = true;
        for piece in bytes.chunks(size) {
            decoder.input.extend(piece);
            while let Some(frame) = decoder.next()? {
                all.push(frame);
            }
        }
        Ok(all)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_message_is_the_sum_of_its_fragments_whatever_their_lengths(
            lengths in vec(prop_oneof![0_usize..130, 65_530_usize..65_540], 1..4),
            size in 1_usize..5000,
        ) {
            let (mut bytes, mut whole) = (Vec::new(), Vec::new());
            for (number, &length) in lengths.iter().enumerate() {
                let kind = if number == 0 { Data::Binary } else { Data::Continue };
                let frame = tungstenite::protocol::frame::Frame::message(vec![number as u8; length], OpCode::Data(kind), number + 1 == lengths.len());
                whole.extend(frame.payload());
                frame.format(&mut bytes).unwrap();
            }
            assert_eq!(decoded(&bytes, size).unwrap(), [Frame::Binary(whole)]);
        }

        /// The frames are the examples of the two RFCs.
        #[test]
        fn fragments_and_compression_are_undone_wherever_the_bytes_are_split(size in 1_usize..30) {
            let bytes = b"\x01\x03Hel\x89\x01?\x80\x02lo\xc1\x07\xf2\x48\xcd\xc9\xc9\x07\x00\x82\x00\x88\x04\x0f\xa0no";
            let hello = Frame::Text("Hello".into());
            let all = [Frame::Ping("?".into()), hello.clone(), hello, Frame::Binary(vec![]), Frame::Close(4000, "no".into())];
            assert_eq!(decoded(bytes, size).unwrap(), all);
        }

        #[test]
        fn any_bytes_give_the_same_wherever_they_are_split(bytes in vec(prop_oneof![any::<u8>(), 0_u8..3, 0x80_u8..0x8b], 0..40), size in 1_usize..9) {
            assert_eq!(decoded(&bytes, size), decoded(&bytes, 40));
        }

        #[test]
        fn tungstenite_reads_what_is_sent(payload in vec(any::<u8>(), 0..300)) {
            let mut bytes = Vec::new();
            encode(OpCode::Data(Data::Binary), &payload, false, &mut bytes);
            let role = tungstenite::protocol::Role::Server;
            let mut server = tungstenite::WebSocket::from_raw_socket(Cursor::new(bytes), role, None);
            assert_eq!(server.read().unwrap().into_data(), payload);
        }
    }

    #[test]
    fn a_frame_against_the_rules_is_refused() {
        let all: [&[u8]; 6] = [
            b"\x80\x00",
            b"\x01\x00\x81\x00",
            b"\x81\x01\xff",
            b"\x09\x00",
            b"\x81\x80abcd",
            b"\x88\x01a",
        ];
        assert_eq!(
            all.map(|bytes| decoded(bytes, 9)),
            [const { Err(Cause::BadFrame) }; 6]
        );
    }

    #[test]
    fn a_large_message_is_refused_by_its_header_or_as_it_is_inflated() {
        assert_eq!(
            decoded(b"\x82\x7f\xff\0\0\0\0\0\0\0", 99),
            Err(Cause::LargeMessage)
        );
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&vec![0; LARGEST_MESSAGE + 1]).unwrap();
        assert_eq!(
            inflate(&encoder.finish().unwrap()),
            Err(Cause::LargeMessage)
        );
    }
}
