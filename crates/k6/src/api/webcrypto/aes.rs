//! AES in the modes CBC, CTR and GCM.

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::consts::{U12, U16};
use aes::cipher::{
    BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, BlockSizeUser,
    InnerIvInit, KeyInit, StreamCipher,
};
use aes::{Aes128, Aes192, Aes256};
use aes_gcm::{AeadInOut, AesGcm};
use rquickjs::Result;

use super::Fault;
use super::algorithm::{Algorithm, Parameters};

pub const KEY_BITS: [usize; 3] = [128, 192, 256];
const TAG_BITS: [usize; 7] = [32, 64, 96, 104, 112, 120, 128];

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Encrypt,
    Decrypt,
}

enum Mode {
    Cbc([u8; 16]),
    /// As in k6, all bits of the counter count up.
    Ctr([u8; 16]),
    Gcm {
        iv: [u8; 12],
        additional_data: Vec<u8>,
        tag_length: usize,
    },
}

impl Mode {
    fn of(parameters: &Parameters) -> Result<Self> {
        let ctx = &parameters.ctx;
        let block = |key| {
            let bytes = parameters.required(key, Parameters::bytes)?.try_into();
            bytes.map_err(|_| Fault::Operation.throw(ctx, format!("`{key}` must have 16 bytes")))
        };
        match parameters.named()? {
            Algorithm::AesCbc => return block("iv").map(Self::Cbc),
            Algorithm::AesCtr => return block("counter").map(Self::Ctr),
            _ => {}
        }
        let tag_bits = parameters.number("tagLength")?.unwrap_or(128);
        if !TAG_BITS.contains(&tag_bits) {
            let refusal = format!("`tagLength` must be one of {TAG_BITS:?}");
            return Err(Fault::Operation.throw(ctx, refusal));
        }
        let iv = parameters.required("iv", Parameters::bytes)?.try_into();
        Ok(Self::Gcm {
            iv: iv.map_err(|_| Fault::NotSupported.throw(ctx, "`iv` must have 12 bytes"))?,
            additional_data: parameters.bytes("additionalData")?.unwrap_or_default(),
            tag_length: tag_bits / 8,
        })
    }
}

pub fn apply(
    parameters: &Parameters,
    way: Direction,
    key: &[u8],
    data: Vec<u8>,
) -> Result<Vec<u8>> {
    let mode = Mode::of(parameters)?;
    let output = match key.len() {
        16 => apply_with::<Aes128>(mode, way, key, data),
        24 => apply_with::<Aes192>(mode, way, key, data),
        _ => apply_with::<Aes256>(mode, way, key, data),
    };
    let refusal = "the data is damaged, or was encrypted with another key or other parameters";
    output.ok_or_else(|| Fault::Operation.throw(&parameters.ctx, refusal))
}

fn apply_with<C>(mode: Mode, way: Direction, key: &[u8], mut data: Vec<u8>) -> Option<Vec<u8>>
where
    C: BlockSizeUser<BlockSize = U16> + BlockCipherEncrypt + BlockCipherDecrypt + KeyInit,
{
    let cipher = C::new_from_slice(key).ok()?;
    match mode {
        Mode::Cbc(iv) if way == Direction::Encrypt => Some(
            cbc::Encryptor::inner_iv_init(cipher, &iv.into()).encrypt_padded_vec::<Pkcs7>(&data),
        ),
        Mode::Cbc(iv) => {
            let cbc = cbc::Decryptor::inner_iv_init(cipher, &iv.into());
            cbc.decrypt_padded_vec::<Pkcs7>(&data).ok()
        }
        Mode::Ctr(counter) => {
            let core = ctr::CtrCore::inner_iv_init(cipher, &counter.into());
            ctr::Ctr128BE::from_core(core).apply_keystream(&mut data);
            Some(data)
        }
        Mode::Gcm {
            iv,
            additional_data,
            tag_length,
        } => {
            let gcm = AesGcm::<C, U12>::from(cipher);
            let seal = |data: &mut [u8]| {
                let tag = gcm.encrypt_inout_detached(&iv.into(), &additional_data, data.into());
                tag.ok().map(|tag| tag[..tag_length].to_vec())
            };
            if way == Direction::Encrypt {
                let tag = seal(&mut data)?;
                return Some([data, tag].concat());
            }
            // The library wants a tag's length as a type. Sealing twice gives the plain text, and then its tag.
            let given_tag = data.split_off(data.len().checked_sub(tag_length)?);
            seal(&mut data)?;
            (seal(&mut data.clone())? == given_tag).then_some(data)
        }
    }
}
