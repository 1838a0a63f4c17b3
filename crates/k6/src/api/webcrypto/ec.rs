//! ECDSA on the curves P-256, P-384 and P-521.

use p256::ecdsa::signature::hazmat::{PrehashSigner, PrehashVerifier};
use p256::elliptic_curve::Generate;
use p256::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey};

/// Where a key comes from.
pub enum Source<'a> {
    Random,
    Scalar(&'a [u8]),
    Point(&'a [u8]),
    Pkcs8(&'a [u8]),
    Spki(&'a [u8]),
}

pub trait EcKey {
    fn curve(&self) -> &'static str;
    /// The public key, uncompressed.
    fn point(&self) -> Vec<u8>;
    /// The private key, if this is one.
    fn scalar(&self) -> Option<Vec<u8>>;
    /// A private key in PKCS #8, or a public one in SPKI.
    fn der(&self) -> Option<Vec<u8>>;
    fn sign(&self, digest: &[u8]) -> Option<Vec<u8>>;
    fn verify(&self, digest: &[u8], signature: &[u8]) -> bool;
}

pub type ReadKey = fn(Source) -> Option<Box<dyn EcKey>>;

/// A macro spares the long bounds that a function for any curve would need.
macro_rules! curve {
    ($name:literal, $curve:ident) => {{
        use $curve::ecdsa::{Signature, SigningKey, VerifyingKey};

        struct Key(VerifyingKey, Option<SigningKey>);

        impl EcKey for Key {
            fn curve(&self) -> &'static str {
                $name
            }

            fn point(&self) -> Vec<u8> {
                self.0.to_sec1_point(false).as_bytes().to_vec()
            }

            fn scalar(&self) -> Option<Vec<u8>> {
                Some(self.1.as_ref()?.to_bytes().to_vec())
            }

            fn der(&self) -> Option<Vec<u8>> {
                Some(match &self.1 {
                    Some(key) => {
                        let der = $curve::SecretKey::from(key).to_pkcs8_der();
                        der.ok()?.as_bytes().to_vec()
                    }
                    None => ($curve::PublicKey::from(self.0).to_public_key_der().ok()?).into_vec(),
                })
            }

            fn sign(&self, digest: &[u8]) -> Option<Vec<u8>> {
                let signature: Signature = self.1.as_ref()?.sign_prehash(digest).ok()?;
                Some(signature.to_bytes().to_vec())
            }

            fn verify(&self, digest: &[u8], signature: &[u8]) -> bool {
                let signature = Signature::from_slice(signature);
                signature.is_ok_and(|signature| self.0.verify_prehash(digest, &signature).is_ok())
            }
        }

        fn read(source: Source) -> Option<Box<dyn EcKey>> {
            let private = |key: SigningKey| Key(*key.verifying_key(), Some(key));
            Some(Box::new(match source {
                Source::Random => private(SigningKey::generate_from_rng(&mut rand::rng())),
                Source::Scalar(bytes) => private(SigningKey::from_slice(bytes).ok()?),
                Source::Pkcs8(der) => private($curve::SecretKey::from_pkcs8_der(der).ok()?.into()),
                Source::Point(bytes) => Key(VerifyingKey::from_sec1_bytes(bytes).ok()?, None),
                Source::Spki(der) => {
                    let key = $curve::PublicKey::from_public_key_der(der).ok()?;
                    Key(key.into(), None)
                }
            }))
        }

        ($name, read)
    }};
}

pub const CURVES: [(&str, ReadKey); 3] = [
    curve!("P-256", p256),
    curve!("P-384", p384),
    curve!("P-521", p521),
];
