//! The hash functions, each alone and as an HMAC.

use hmac::digest::common::BlockSizeUser;
use hmac::{KeyInit, Mac, SimpleHmac};
use sha2::Digest;

pub trait Hasher {
    fn update(&mut self, bytes: &[u8]);
    /// The hash of all bytes so far. More may follow.
    fn digest(&self) -> Vec<u8>;
}

struct Plain<D>(D);

impl<D: Digest + Clone> Hasher for Plain<D> {
    fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn digest(&self) -> Vec<u8> {
        self.0.clone().finalize().to_vec()
    }
}

impl<D: Digest + BlockSizeUser + Clone> Hasher for SimpleHmac<D> {
    fn update(&mut self, bytes: &[u8]) {
        Mac::update(self, bytes);
    }

    fn digest(&self) -> Vec<u8> {
        self.clone().finalize().into_bytes().to_vec()
    }
}

pub struct Hash {
    /// The name in `k6/crypto`.
    pub name: &'static str,
    pub plain: fn() -> Box<dyn Hasher>,
    pub keyed: fn(&[u8]) -> Box<dyn Hasher>,
}

pub static HASHES: [Hash; 9] = [
    Hash::of::<md4::Md4>("md4"),
    Hash::of::<md5::Md5>("md5"),
    Hash::of::<ripemd::Ripemd160>("ripemd160"),
    Hash::of::<sha1::Sha1>("sha1"),
    Hash::of::<sha2::Sha256>("sha256"),
    Hash::of::<sha2::Sha384>("sha384"),
    Hash::of::<sha2::Sha512>("sha512"),
    Hash::of::<sha2::Sha512_224>("sha512_224"),
    Hash::of::<sha2::Sha512_256>("sha512_256"),
];

impl Hash {
    const fn of<D: Digest + BlockSizeUser + Clone + 'static>(name: &'static str) -> Self {
        Self {
            name,
            plain: || Box::new(Plain(D::new())),
            keyed: |key| {
                Box::new(SimpleHmac::<D>::new_from_slice(key).expect("an HMAC takes any key"))
            },
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        HASHES.iter().find(|hash| hash.name == name)
    }

    pub fn digest(&self, bytes: &[u8]) -> Vec<u8> {
        finish((self.plain)(), bytes)
    }

    pub fn hmac(&self, key: &[u8], bytes: &[u8]) -> Vec<u8> {
        finish((self.keyed)(key), bytes)
    }
}

fn finish(mut hasher: Box<dyn Hasher>, bytes: &[u8]) -> Vec<u8> {
    hasher.update(bytes);
    hasher.digest()
}
