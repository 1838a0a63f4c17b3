//! What ring lacks and curl has: the curve P-521, and ECDSA with SHA-512.

use std::sync::OnceLock;

use p521::ecdsa::signature::hazmat::PrehashVerifier;
use ring::digest::{Algorithm, SHA256, SHA384, SHA512, digest};
use ring::rand::{SystemRandom, generate};
use rustls::crypto::{ActiveKeyExchange, CryptoProvider, SharedSecret, SupportedKxGroup};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};
use rustls::{Error, NamedGroup, PeerMisbehaved, SignatureScheme};

type Verifier = &'static dyn SignatureVerificationAlgorithm;

#[derive(Debug)]
struct Ecdsa {
    curve: AlgorithmIdentifier,
    hash: (AlgorithmIdentifier, &'static Algorithm),
}

const fn ecdsa(
    curve: AlgorithmIdentifier,
    id: AlgorithmIdentifier,
    hash: &'static Algorithm,
) -> Ecdsa {
    Ecdsa {
        curve,
        hash: (id, hash),
    }
}

/// TLS 1.3 takes only the first for a scheme, and its SHA-512 is with P-521.
static WITH_SHA512: [Verifier; 3] = [
    &ecdsa(alg_id::ECDSA_P521, alg_id::ECDSA_SHA512, &SHA512),
    &ecdsa(alg_id::ECDSA_P384, alg_id::ECDSA_SHA512, &SHA512),
    &ecdsa(alg_id::ECDSA_P256, alg_id::ECDSA_SHA512, &SHA512),
];
static P521_SHA384: Verifier = &ecdsa(alg_id::ECDSA_P521, alg_id::ECDSA_SHA384, &SHA384);
static P521_SHA256: Verifier = &ecdsa(alg_id::ECDSA_P521, alg_id::ECDSA_SHA256, &SHA256);

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let hash = digest(self.hash.1, message);
        macro_rules! verify {
            ($curve:ident) => {
                $curve::ecdsa::VerifyingKey::from_sec1_bytes(key).and_then(|key| {
                    let signature = $curve::ecdsa::Signature::from_der(signature)?;
                    key.verify_prehash(hash.as_ref(), &signature)
                })
            };
        }
        let verified = match self.curve {
            curve if curve == alg_id::ECDSA_P256 => verify!(p256),
            curve if curve == alg_id::ECDSA_P384 => verify!(p384),
            _ => verify!(p521),
        };
        verified.map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.curve
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.hash.0
    }
}

/// A TLS 1.2 server shows a P-521 certificate only to a client that offers this exchange.
#[derive(Debug)]
struct P521;

struct Exchange {
    secret: p521::SecretKey,
    public: Box<[u8]>,
}

impl SupportedKxGroup for P521 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let random = generate(&SystemRandom::new()).map_err(|_| Error::FailedToGetRandomBytes)?;
        let mut bytes: [u8; 66] = random.expose();
        // The mask leaves 521 bits.
        bytes[0] &= 1;
        let secret =
            p521::SecretKey::from_slice(&bytes).map_err(|_| Error::FailedToGetRandomBytes)?;
        let public = secret.public_key().to_sec1_bytes();
        Ok(Box::new(Exchange { secret, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, theirs: &[u8]) -> Result<SharedSecret, Error> {
        let theirs = p521::PublicKey::from_sec1_bytes(theirs)
            .map_err(|_| PeerMisbehaved::InvalidKeyShare)?;
        Ok(self.secret.diffie_hellman(&theirs).raw_secret_bytes()[..].into())
    }

    fn pub_key(&self) -> &[u8] {
        &self.public
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

/// The added curves come last, so a server that has a choice takes ring's.
pub(crate) fn add_to(provider: &mut CryptoProvider) {
    static ALL: OnceLock<Vec<Verifier>> = OnceLock::new();
    static MAPPING: OnceLock<Vec<(SignatureScheme, &[Verifier])>> = OnceLock::new();
    let algorithms = &mut provider.signature_verification_algorithms;
    algorithms.all =
        ALL.get_or_init(|| [algorithms.all, &WITH_SHA512, &[P521_SHA384, P521_SHA256]].concat());
    algorithms.mapping = MAPPING.get_or_init(|| {
        let extended = algorithms
            .mapping
            .iter()
            .map(|&(scheme, own)| match scheme {
                SignatureScheme::ECDSA_NISTP256_SHA256 => {
                    (scheme, &*[own, &[P521_SHA256]].concat().leak())
                }
                SignatureScheme::ECDSA_NISTP384_SHA384 => {
                    (scheme, &*[own, &[P521_SHA384]].concat().leak())
                }
                _ => (scheme, own),
            });
        extended
            .chain([(SignatureScheme::ECDSA_NISTP521_SHA512, &WITH_SHA512[..])])
            .collect()
    });
    provider.kx_groups.push(&P521);
}
