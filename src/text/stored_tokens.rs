//! Tokens in the store on disk. Each record goes with a hash of its text, so it is never stale.

use twox_hash::XxHash3_64;

use super::bound::BoundEncoder;
use super::reader::TokenizerInput;
use super::tokens::Tokens;
use crate::disk_store::{Key, Records as StoredRecords};
use crate::order::fingerprint;
use crate::record::Records;
use crate::{BoxError, Context, DiskStore, Error, Result};

/// Names its entries in the store. A release that gives other values must change it, or old entries would be used.
const STORED_AS: &str = "tokens 1 of 0.2.0";
/// A record has the first text's length and the tokens that were lost, then the ids, then a checksum.
const HEADER_WORDS: usize = 2;
const CHECKSUM_WORDS: usize = 2;

pub(super) struct StoredTokens(StoredRecords);

impl StoredTokens {
    /// None if the store has no room.
    pub fn open(
        store: &DiskStore,
        limit: u64,
        texts: &dyn Records,
        hash_of_texts: u64,
        bound: &BoundEncoder,
    ) -> Result<Option<Self>> {
        let settings = bound.all_that_shapes_tokens().ok_or_else(|| {
            Error::config("tokens cannot be stored, since the tokenizer has no `fingerprint`")
        })?;
        // Texts from the same place replace those that were there before.
        let place = (texts.len() > 0).then(|| texts.name(0)).flatten();
        let contents = format!("{} {hash_of_texts}", texts.len());
        let subject = format!("{STORED_AS} {settings}\n{}", place.as_ref().unwrap_or(&contents));
        Ok(StoredRecords::open(store, Key::new(&subject, &contents).cached(limit), texts.len())
            .map(Self))
    }

    /// Fills empty `tokens` from the store, or else by `tokenize`, and then stores them.
    pub fn get_or_add(
        &self,
        index: usize,
        text: &TokenizerInput<'_>,
        tokens: &mut Tokens,
        cx: &Context<'_>,
        tokenize: impl FnOnce(&mut Tokens) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let parts = [
            text.text.as_bytes(),
            text.pair.as_deref().unwrap_or("").as_bytes(),
            bytemuck::cast_slice(&text.ids),
        ];
        let edges = Some(u64::from(text.edges.follows) + 2 * u64::from(text.edges.goes_on))
            .filter(|&bits| bits > 0);
        let origin = fingerprint(parts.map(XxHash3_64::oneshot).into_iter().chain(edges));
        let allocate =
            |len: usize| cx.arena.to_overwrite::<u32>(len / 4).ok().map(bytemuck::cast_slice_mut);
        let record = self.0.get(index, origin, allocate).map_or(&[][..], bytemuck::cast_slice);
        if let Some((&[first_len, lost], ids)) = record.split_first_chunk::<HEADER_WORDS>()
            && let Some((first, second)) = ids.split_at_checked(first_len as usize)
        {
            tokens.ids[0].extend_from_slice(first);
            tokens.ids[1].extend_from_slice(second);
            tokens.lost = lost;
            return Ok(());
        }
        tokenize(tokens)?;
        let [first, second] = &tokens.ids;
        let record = cx.arena.zeroed(HEADER_WORDS + first.len() + second.len() + CHECKSUM_WORDS)?;
        let words = [first.len() as u32, tokens.lost]
            .into_iter()
            .chain(first.iter().chain(second).copied());
        record.iter_mut().zip(words).for_each(|(place, word)| *place = word);
        self.0.add(index, origin, bytemuck::cast_slice_mut(record));
        Ok(())
    }
}
