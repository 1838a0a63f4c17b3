//! RSA signatures, with the paddings of PKCS #1 v1.5 and of PSS.

use std::cell::OnceCell;

use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RSA_PKCS1_SHA384, RSA_PKCS1_SHA512, RsaKeyPair};
use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey};
use rsa::traits::{PrivateKeyParts, PublicKeyParts};
use rsa::{BoxedUint, Pkcs1v15Sign, PrivateKey, Pss, PublicKey};

use super::algorithm::Sha;

pub const SIZES: std::ops::RangeInclusive<usize> = PublicKey::MIN_SIZE..=PublicKey::MAX_SIZE;

#[derive(Clone, Copy, PartialEq)]
pub enum Padding {
    Pkcs1,
    Pss { salt_length: usize },
}

pub struct RsaKey {
    public: PublicKey,
    private: Option<PrivateKey>,
    /// ring signs several times faster, but takes only the usual keys.
    fast: OnceCell<Option<RsaKeyPair>>,
}

/// Evaluates `$then` with `$digest` as the type of a hash.
macro_rules! with_digest {
    ($hash:expr, $digest:ident => $then:expr) => {
        with_digest!($hash, $digest => $then; Sha1 sha1, Sha256 sha2, Sha384 sha2, Sha512 sha2)
    };
    ($hash:expr, $digest:ident => $then:expr; $($name:ident $from:ident),*) => {
        match $hash {
            $(Sha::$name => {
                type $digest = $from::$name;
                $then
            })*
        }
    };
}

fn number(bytes: &[u8]) -> Option<BoxedUint> {
    let fits = (1..=SIZES.end() / 8 + 1).contains(&bytes.len());
    fits.then(|| BoxedUint::from_be_slice_vartime(bytes))
}

impl RsaKey {
    fn of_private(private: PrivateKey) -> Self {
        Self {
            private: Some(private.clone()),
            ..Self::of_public(private.to_public_key())
        }
    }

    fn of_public(public: PublicKey) -> Self {
        Self {
            public,
            private: None,
            fast: OnceCell::new(),
        }
    }

    /// This may take seconds.
    pub fn generate(bits: usize, exponent: &[u8]) -> Option<Self> {
        let exponent = number(exponent).filter(|_| exponent.last().is_some_and(|low| low % 2 == 1));
        let key = PrivateKey::new_with_exp(&mut rand::rng(), bits, exponent?);
        key.ok().map(Self::of_private)
    }

    pub fn from_pkcs8(der: &[u8]) -> Option<Self> {
        PrivateKey::from_pkcs8_der(der).ok().map(Self::of_private)
    }

    pub fn from_spki(der: &[u8]) -> Option<Self> {
        (PublicKey::from_public_key_der(der).ok()).map(Self::of_public)
    }

    /// `member` gives the bytes of a JWK's number by its name.
    pub fn from_numbers(member: impl Fn(&str) -> Option<Vec<u8>>) -> Option<Self> {
        let read = |name| number(&member(name)?);
        let public = PublicKey::new(read("n")?, read("e")?).ok()?;
        if member("d").is_none() {
            return Some(Self::of_public(public));
        }
        let primes = ["p", "q"].into_iter().filter(|name| member(name).is_some());
        let primes = primes.map(read).collect::<Option<_>>()?;
        let key = PrivateKey::from_components(read("n")?, read("e")?, read("d")?, primes);
        key.ok().map(Self::of_private)
    }

    /// The numbers of a JWK, by their names.
    pub fn numbers(&self) -> Vec<(&'static str, Vec<u8>)> {
        let (n, e) = (self.public.n().as_ref(), self.public.e());
        let mut numbers = vec![("n", Some(n.clone())), ("e", Some(e.clone()))];
        if let Some(key) = &self.private {
            let prime = |at: usize| key.primes().get(at).map(|prime| prime.as_ref().clone());
            numbers.extend([
                ("d", Some(key.d().clone())),
                ("p", prime(0)),
                ("q", prime(1)),
                ("dp", key.dp().cloned()),
                ("dq", key.dq().cloned()),
                ("qi", key.crt_coefficient()),
            ]);
        }
        let bytes = |number: BoxedUint| number.to_be_bytes_trimmed_vartime().into_vec();
        Vec::from_iter((numbers.into_iter()).filter_map(|(name, one)| Some((name, bytes(one?)))))
    }

    pub fn public_half(&self) -> Self {
        Self::of_public(self.public.clone())
    }

    pub fn is_private(&self) -> bool {
        self.private.is_some()
    }

    pub fn bits(&self) -> u32 {
        self.public.n().bit_width()
    }

    /// A private key in PKCS #8, or a public one in SPKI.
    pub fn der(&self) -> Option<Vec<u8>> {
        Some(match &self.private {
            Some(key) => key.to_pkcs8_der().ok()?.as_bytes().to_vec(),
            None => self.public.to_public_key_der().ok()?.into_vec(),
        })
    }

    pub fn sign(&self, padding: Padding, hash: Sha, message: &[u8]) -> Option<Vec<u8>> {
        if padding == Padding::Pkcs1
            && let Some(signature) = self.sign_with_ring(hash, message)
        {
            return Some(signature);
        }
        let (key, random) = (self.private.as_ref()?, &mut rand::rng());
        let digest = hash.hash().digest(message);
        let signature = with_digest!(hash, D => match padding {
            Padding::Pkcs1 => key.sign_with_rng(random, Pkcs1v15Sign::new::<D>(), &digest),
            Padding::Pss { salt_length } if salt_length > key.size() => return None,
            Padding::Pss { salt_length } => {
                key.sign_with_rng(random, Pss::<D>::new_with_salt(salt_length), &digest)
            }
        });
        signature.ok()
    }

    fn sign_with_ring(&self, hash: Sha, message: &[u8]) -> Option<Vec<u8>> {
        let padding = match hash {
            Sha::Sha1 => return None,
            Sha::Sha256 => &RSA_PKCS1_SHA256,
            Sha::Sha384 => &RSA_PKCS1_SHA384,
            Sha::Sha512 => &RSA_PKCS1_SHA512,
        };
        let read = || RsaKeyPair::from_pkcs8(&self.der()?).ok();
        let key = self.fast.get_or_init(read).as_ref()?;
        let mut signature = vec![0; key.public().modulus_len()];
        let signed = key.sign(padding, &SystemRandom::new(), message, &mut signature);
        signed.ok().map(|()| signature)
    }

    /// As in k6, a salt of length 0 stands for one of any length.
    pub fn verify(&self, padding: Padding, hash: Sha, message: &[u8], signature: &[u8]) -> bool {
        let digest = hash.hash().digest(message);
        let checked = with_digest!(hash, D => match padding {
            Padding::Pkcs1 => self.public.verify(Pkcs1v15Sign::new::<D>(), &digest, signature),
            Padding::Pss { salt_length } => {
                let salt_len = (salt_length > 0).then_some(salt_length);
                self.public.verify(Pss { salt_len, ..Pss::<D>::new() }, &digest, signature)
            }
        });
        checked.is_ok()
    }
}
