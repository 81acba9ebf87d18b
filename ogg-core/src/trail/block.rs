//! The bytes of a block: a run of records that is compressed, encrypted or both, in one frame.
//!
//! A block takes at least as many bytes as it has records, so that each has an RBA of its own.
//! An encrypted one opens only under its file's header and at its own RBA. Its nonce is random, so
//! no crash, torn tail or restored copy can make a writer use one again.

use ring::aead::{Aad, LessSafeKey, NONCE_LEN, Nonce};

use super::record::{checksum, close_frame};
use super::{Damage, FRAME_BYTES, Kind, Packing, TrailError};
use crate::position::Rba;
use crate::wallet::{self, KeyError, Wallet};

/// A longer run, which holds a very large record, is not compressed. So this is the most memory
/// that a block can ask for beyond its own size.
const INFLATED_BYTES_MAX: usize = 64 << 20;

/// The length of the run if it is compressed, and the length of what is stored.
const LENGTHS_BYTES: usize = 8;
const TAG_BYTES: usize = 16;

/// The most that a block adds to its records.
pub(super) const OVERHEAD_BYTES: usize = FRAME_BYTES + NONCE_LEN + LENGTHS_BYTES + TAG_BYTES;

/// Makes and opens the blocks of one file.
#[derive(Debug)]
pub(super) struct Codec {
    kind: Kind,
    compresses: bool,
    key: Option<LessSafeKey>,
}

impl Codec {
    /// `header` is the file's first record as it is stored. `None` for a plain file.
    pub fn new(
        packing: &Packing,
        header: &[u8],
        wallet: &Wallet,
    ) -> Result<Option<Self>, KeyError> {
        let key = packing.key().map(|id| wallet.derive(id, header)).transpose()?;

        Ok(packing.block_kind().map(|kind| Self {
            kind,
            compresses: packing.compression.is_some(),
            key: key.map(LessSafeKey::new),
        }))
    }

    /// Appends to `out` the block that holds `run` and starts at `rba`.
    pub fn pack(
        &self,
        run: &[u8],
        records: usize,
        rba: Rba,
        out: &mut Vec<u8>,
    ) -> Result<(), TrailError> {
        let start = out.len();
        let nonce = self.key.as_ref().map(|key| (key, wallet::random::<NONCE_LEN>()));
        out.extend_from_slice(&[0; FRAME_BYTES]);
        out.extend(nonce.iter().flat_map(|(_, nonce)| nonce));

        let compressed = (self.compresses && run.len() <= INFLATED_BYTES_MAX)
            .then(|| lz4_flex::block::compress(run))
            .filter(|compressed| compressed.len() < run.len());
        let (inflated, stored) = compressed.as_deref().map_or((0, run), |it| (run.len(), it));
        let too_large = |_| TrailError::RecordTooLarge(run.len());

        let content = out.len();
        for length in [inflated, stored.len()] {
            out.extend_from_slice(&u32::try_from(length).map_err(too_large)?.to_le_bytes());
        }
        out.extend_from_slice(stored);
        out.resize(out.len().max(start + records), 0);

        if let Some((key, nonce)) = nonce {
            let nonce = Nonce::assume_unique_for_key(nonce);
            let tag = key.seal_in_place_separate_tag(nonce, place(rba), &mut out[content..]);
            out.extend_from_slice(tag.expect("a block is far less than AES-GCM can take").as_ref());
        }
        close_frame(&mut out[start..], self.kind)?;
        checksum(&mut out[start..]);
        Ok(())
    }

    /// The run of records in the frame of `kind` at `rba`.
    pub fn unpack(&self, kind: Kind, body: &[u8], rba: Rba) -> Result<Vec<u8>, Damage> {
        match &self.key {
            None if kind == self.kind => inflate(body).ok_or(Damage::Malformed),
            None => Err(Damage::Malformed),
            Some(key) => {
                let content = decrypt(key, body, rba).filter(|_| kind == self.kind);
                inflate(&content.ok_or(Damage::Altered)?).ok_or(Damage::Malformed)
            }
        }
    }
}

fn place(rba: Rba) -> Aad<[u8; 8]> {
    Aad::from(rba.0.to_le_bytes())
}

fn decrypt(key: &LessSafeKey, body: &[u8], rba: Rba) -> Option<Vec<u8>> {
    let (nonce, sealed) = body.split_first_chunk()?;
    let mut content = sealed.to_vec();

    let nonce = Nonce::assume_unique_for_key(*nonce);
    let length = key.open_in_place(nonce, place(rba), &mut content).ok()?.len();
    content.truncate(length);
    Some(content)
}

fn inflate(content: &[u8]) -> Option<Vec<u8>> {
    let (inflated, rest) = content.split_first_chunk()?;
    let (stored, rest) = rest.split_first_chunk()?;
    let stored = rest.get(..u32::from_le_bytes(*stored) as usize)?;

    match u32::from_le_bytes(*inflated) as usize {
        0 => Some(stored.to_vec()),
        length @ ..=INFLATED_BYTES_MAX => {
            let mut run = vec![0; length];
            (lz4_flex::block::decompress_into(stored, &mut run).ok()? == length).then_some(run)
        }
        _ => None,
    }
}
