//! However a response is split, it is read the same.
#![no_main]

use testrig_http::codec::{Decoder, Part};

fn read(wire: &[u8], to_head: bool, size: usize) -> Option<(u16, Vec<u8>)> {
    let (mut decoder, mut body) = (Decoder::new(to_head), Vec::new());
    for piece in wire.chunks(size) {
        let keep = |part: Part<'_>| {
            if let Part::Body(bytes) = part {
                body.extend(bytes)
            }
        };
        if let Some(response) = decoder.feed(piece, keep).ok()? {
            return Some((response.status, body));
        }
    }
    Some((decoder.close()?.status, body))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((&way, wire)) = input.split_first() {
        assert_eq!(
            read(wire, way & 1 == 1, usize::MAX),
            read(wire, way & 1 == 1, usize::from(way / 2) + 1)
        );
    }
});
