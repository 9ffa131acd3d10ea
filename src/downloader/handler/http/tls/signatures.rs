//! Remembering the signatures on certificates that have been found good.
//!
//! A few intermediates sign most of the web, and checking one's P-384 signature costs more than the rest of a
//! handshake. Only that arithmetic is spared: dates, names and constraints are checked on every connection.

use std::sync::OnceLock;

use foldhash::HashSet;
use parking_lot::Mutex;
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm};
use sha2::{Digest, Sha256};

/// For each algorithm. Most are those of sites' own certificates, so forgetting all of them now and then costs little.
const MAX_REMEMBERED: usize = 4096;

type Algorithms = &'static [&'static dyn SignatureVerificationAlgorithm];

#[derive(Debug)]
struct Remembering {
    algorithm: &'static dyn SignatureVerificationAlgorithm,
    good: Mutex<HashSet<[u8; 32]>>,
}

/// The provider's `algorithms`, each with a memory. rustls wants them to live for ever, so they are made only once.
pub fn remembering(algorithms: Algorithms) -> Algorithms {
    static WRAPPED: OnceLock<Vec<&'static dyn SignatureVerificationAlgorithm>> = OnceLock::new();
    WRAPPED.get_or_init(|| {
        let wrapped = algorithms.iter().map(|&algorithm| Remembering { algorithm, good: Mutex::default() });
        wrapped.collect::<Vec<_>>().leak().iter().map(|algorithm| algorithm as _).collect()
    })
}

impl SignatureVerificationAlgorithm for Remembering {
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let with_length = |hash: Sha256, part: &[u8]| hash.chain_update(part.len().to_le_bytes()).chain_update(part);
        let digest: [u8; 32] =
            [public_key, message, signature].into_iter().fold(Sha256::new(), with_length).finalize().into();
        if self.good.lock().contains(&digest) {
            return Ok(());
        }
        self.algorithm.verify_signature(public_key, message, signature)?;
        let mut good = self.good.lock();
        if good.len() >= MAX_REMEMBERED {
            good.clear();
        }
        good.insert(digest);
        Ok(())
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
