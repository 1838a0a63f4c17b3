//! Encrypts the files of one run that hold secrets.
//!
//! The key ends with the run. A copy that a crash has left behind is then of no use, and neither is
//! its hash in the stored plan.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SystemRandom, generate};

pub struct FileKey(LessSafeKey);

impl FileKey {
    /// `secret` is random text.
    pub fn new(secret: &str) -> Self {
        let bytes = blake3::derive_key("testrig files with secrets", secret.as_bytes());
        let key = UnboundKey::new(&CHACHA20_POLY1305, &bytes).expect("the key has 32 bytes");
        Self(LessSafeKey::new(key))
    }

    pub fn encrypt(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let random = generate(&SystemRandom::new()).expect("the system has random numbers");
        let nonce: [u8; NONCE_LEN] = random.expose();
        let unique = Nonce::assume_unique_for_key(nonce);
        (self.0)
            .seal_in_place_append_tag(unique, Aad::empty(), &mut bytes)
            .expect("a file in memory is within the cipher's limit");
        bytes.extend(nonce);
        bytes
    }

    /// `None` if the bytes were not encrypted with this key.
    pub fn decrypt(&self, mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        let nonce = bytes.split_off(bytes.len().checked_sub(NONCE_LEN)?);
        let nonce = Nonce::try_assume_unique_for_key(&nonce).ok()?;
        let plain = self.0.open_in_place(nonce, Aad::empty(), &mut bytes);
        let length = plain.ok()?.len();
        bytes.truncate(length);
        Some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_key_opens_a_file_and_no_two_copies_are_alike() {
        let (key, plain) = (FileKey::new("one"), b"ann,plum".to_vec());
        let [first, second] = [(); 2].map(|()| key.encrypt(plain.clone()));
        assert_ne!(first, second);
        assert_eq!(FileKey::new("other").decrypt(second), None);
        assert_eq!(key.decrypt(first), Some(plain));
        assert_eq!(key.decrypt(Vec::new()), None);
    }
}
