//! Texts that are tokenised as batches are made.

use super::output::TextOutput;
use super::{Encoder, Texts};
use crate::record::{CacheRoom, Output, RecordDataset, dataset_of_records};
use crate::source::Earlier;
use crate::{Dataset, DiskStore, Result};

/// The dataset that [`Encoder::dataset`] makes. Clones share the cache.
#[derive(Clone)]
pub struct Tokenized {
    texts: Texts,
    output: TextOutput,
    dataset: RecordDataset,
}

impl Encoder {
    /// The dataset of these texts, one to a row.
    ///
    /// # Errors
    /// If there is no pad token, or the settings leave no room for text.
    pub fn dataset(&self, texts: Texts) -> Result<Tokenized> {
        texts.refusal.clone().map_or(Ok(()), Err)?;
        Ok(Tokenized::new(TextOutput::new(texts.reading.text.clone(), self)?, texts))
    }
}

impl Tokenized {
    fn new(output: TextOutput, texts: Texts) -> Self {
        let mut dataset = RecordDataset::new(
            texts.records.clone(),
            &texts.reading.keys,
            texts.reading.outputs(output.clone()),
        );
        if let Some(corpus) = texts.corpus.as_ref().and_then(|corpus| corpus.as_in_0_2()) {
            let encoder = output.bound.encoder.clone();
            dataset.earlier =
                Some(Earlier::new(move || encoder.dataset(Texts::of(corpus.clone())?)));
        }
        Self { texts, output, dataset }
    }

    fn keeping(mut self, room: &CacheRoom) -> Result<Self> {
        let Texts { records, reading, .. } = &mut self.texts;
        self.output.attach(&**records, Some(room))?;
        reading.label.iter_mut().try_for_each(|label| label.attach(&**records, Some(room)))?;
        Ok(Self::new(self.output, self.texts))
    }

    /// Keeps tokens, at four bytes each, until they fill `bytes`, so that later epochs neither read
    /// nor tokenise. Each text must then depend on its index alone.
    ///
    /// # Errors
    /// If offsets are wanted, which are not kept.
    pub fn cache(self, bytes: u64) -> Result<Self> {
        self.keeping(&CacheRoom::new(bytes, None))
    }

    /// Keeps tokens in the store instead, for all ranks of a machine and for later runs, until its
    /// tokens and decoded pictures fill `bytes`. Each text is still read, to see that it is the same.
    ///
    /// # Errors
    /// If offsets are wanted, or the tokenizer has no [`fingerprint`](super::Tokenizer::fingerprint).
    pub fn cache_in(self, store: &DiskStore, bytes: u64) -> Result<Self> {
        self.keeping(&CacheRoom::new(bytes, Some(store)))
    }
}

impl Dataset for Tokenized {
    dataset_of_records!();
}

debug_by_name!(Tokenized);
