//! The Huffman code of HPACK (RFC 7541, appendix B).

/// The bits of each byte's code. The code is canonical, so these decide it.
#[rustfmt::skip]
const LENGTHS: [u8; 256] = [
    13, 23, 28, 28, 28, 28, 28, 28, 28, 24, 30, 28, 28, 30, 28, 28,
    28, 28, 28, 28, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 28,
     6, 10, 10, 12, 13,  6,  8, 11, 10, 10,  8, 11,  8,  6,  6,  6,
     5,  5,  5,  6,  6,  6,  6,  6,  6,  6,  7,  8, 15,  6, 12, 10,
    13,  6,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,
     7,  7,  7,  7,  7,  7,  7,  7,  8,  7,  8, 13, 19, 13, 14,  6,
    15,  5,  6,  5,  6,  5,  6,  6,  6,  5,  7,  7,  6,  6,  6,  5,
     6,  7,  6,  5,  5,  6,  7,  7,  7,  7,  7, 15, 11, 14, 13, 28,
    20, 22, 20, 20, 22, 22, 22, 23, 22, 23, 23, 23, 23, 23, 24, 23,
    24, 24, 22, 23, 24, 23, 23, 23, 23, 21, 22, 23, 22, 23, 23, 24,
    22, 21, 20, 22, 22, 23, 23, 21, 23, 22, 22, 24, 21, 22, 23, 23,
    21, 21, 22, 21, 23, 22, 23, 23, 20, 22, 22, 22, 23, 22, 22, 23,
    26, 26, 20, 19, 22, 23, 22, 25, 26, 26, 26, 27, 27, 26, 24, 25,
    19, 21, 26, 27, 27, 26, 27, 24, 21, 21, 26, 26, 28, 27, 27, 27,
    20, 24, 20, 21, 22, 21, 21, 23, 22, 22, 25, 25, 24, 24, 26, 23,
    26, 27, 26, 26, 27, 27, 27, 27, 27, 28, 27, 27, 27, 27, 27, 26,
];

const CODES: [u32; 256] = {
    let (mut codes, mut next, mut length) = ([0; 256], 0, 1);
    while length <= 30 {
        let mut byte = 0;
        while byte < 256 {
            if LENGTHS[byte] == length {
                codes[byte] = next;
                next += 1;
            }
            byte += 1;
        }
        (next, length) = (next << 1, length + 1);
    }
    codes
};

/// For any eight bits, the byte whose code they start with, and its length. A longer code has 0.
const SHORT: [[u8; 2]; 256] = {
    let (mut short, mut byte) = ([[0; 2]; 256], 0);
    while byte < 256 {
        let mut rest = 0;
        while LENGTHS[byte] <= 8 && rest < 1 << (8 - LENGTHS[byte]) {
            let bits = CODES[byte] << (8 - LENGTHS[byte]) | rest;
            short[bits as usize] = [byte as u8, LENGTHS[byte]];
            rest += 1;
        }
        byte += 1;
    }
    short
};

pub(super) fn encoded_length(text: &[u8]) -> usize {
    let bits = text.iter().map(|&byte| LENGTHS[byte as usize] as usize);
    bits.sum::<usize>().div_ceil(8)
}

pub(super) fn encode(text: &[u8], to: &mut Vec<u8>) {
    let (mut bits, mut count) = (0_u64, 0);
    for &byte in text {
        let length = LENGTHS[byte as usize];
        bits = bits << length | u64::from(CODES[byte as usize]);
        count += length;
        while count >= 8 {
            count -= 8;
            to.push((bits >> count) as u8);
        }
    }
    if count > 0 {
        to.push((bits << (8 - count)) as u8 | 0xff >> count);
    }
}

/// `None` if the input has the code for the end, or is not padded with fewer than eight ones.
pub(super) fn decode(mut input: &[u8], to: &mut Vec<u8>) -> Option<()> {
    // The unread bits are the highest `count`, and zeros follow them.
    let (mut bits, mut count) = (0_u64, 0);
    loop {
        if count < 30 {
            while count <= 56
                && let Some(&byte) = input.split_off_first()
            {
                bits |= u64::from(byte) << (56 - count);
                count += 8;
            }
            if count < 8 && bits.leading_ones() == count {
                return Some(());
            }
        }
        let [byte, length] = match SHORT[(bits >> 56) as usize] {
            [_, 0] => long_code(bits)?,
            short => short,
        };
        count = count.checked_sub(length.into())?;
        bits <<= length;
        to.push(byte);
    }
}

#[cold]
fn long_code(bits: u64) -> Option<[u8; 2]> {
    let byte = (0..256).find(|&byte| bits >> (64 - LENGTHS[byte]) == u64::from(CODES[byte]))?;
    Some([byte as u8, LENGTHS[byte]])
}
