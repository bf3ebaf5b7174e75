//! Where a dataset's pictures come from: the files, or a cache.

use std::ops::Range;
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::cache::{KeptPicture, StoredPicture};
use super::canvas::shrunk;
use super::decode::{
    DecodeOptions, Input, Opened, Rows, read_whole, scratch_bytes_for, typical_scratch_bytes,
};
use super::jpeg_indexes::{self, MemoryIndexes};
use super::picture::Raster;
use crate::cache::Cache;
use crate::context::StageClock;
use crate::disk_store::Key;
use crate::error::catch;
use crate::label::LabeledFiles;
use crate::memory::Arena;
use crate::{Ahead, BoxError, Context, DiskStore, Error, SourceInfo, Stage};

const PROBED_PICTURES: usize = 5;
/// Enough for the headers of a photo, with its thumbnail and colour profile.
const PROBED_BYTES: u64 = 1 << 20;
/// Another release may decode or shrink to other pixels.
const STORED_AS: &str = concat!("picture 1 of ", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
pub(super) struct Supply {
    pub list: LabeledFiles,
    decoding: DecodeOptions,
    cache: Cache<KeptPicture>,
    indexes: Option<Arc<MemoryIndexes>>,
    index_store: Option<DiskStore>,
    shorter_side: Option<usize>,
    scratch_bytes: OnceCell<u64>,
}

/// What the options of `open` ask a supply to keep, and where.
#[cfg(feature = "open")]
pub(crate) struct Keeping<'a> {
    pub cache: Option<u64>,
    pub shorter_side: Option<usize>,
    pub jpeg_index: bool,
    pub store: Option<&'a DiskStore>,
}

/// A picture in the store, and what it takes to decode it anew if its rows turn out damaged.
pub(super) struct FromStore<'a> {
    picture: StoredPicture,
    supply: &'a Supply,
    index: usize,
    key: Key,
    clock: &'a StageClock,
}

impl Rows for FromStore<'_> {
    fn size(&self) -> (usize, usize) {
        self.picture.size
    }

    fn rows<'a>(
        &'a self,
        rows: Range<usize>,
        arena: &'a Arena<'a>,
    ) -> Result<Raster<'a>, BoxError> {
        self.clock.switch(Some(Stage::Read));
        if let Some(found) = self.picture.rows(rows.clone(), arena)? {
            return Ok(found);
        }
        let opened = self.supply.open_file(self.index, arena, self.clock)?;
        let whole = self.supply.keep(self.index, Some(self.key), opened, arena, self.clock)?;
        if (whole.width, whole.height) != self.size() {
            return Err("the file changed while it was being read".into());
        }
        let samples = &whole.samples[rows.start * whole.width * whole.channels..];
        Ok(Raster { samples, height: rows.len(), ..whole })
    }
}

impl Supply {
    pub fn new(
        list: &LabeledFiles,
        decoding: DecodeOptions,
        index_store: Option<DiskStore>,
    ) -> Self {
        Self {
            list: list.clone(),
            decoding,
            cache: Cache::Nowhere,
            indexes: None,
            index_store,
            shorter_side: None,
            scratch_bytes: OnceCell::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn cached(self, bytes: u64) -> Self {
        Self { cache: Cache::in_memory(self.len(), bytes), ..self }
    }

    pub fn cached_in(self, store: &DiskStore, limit: u64) -> Self {
        Self { cache: Cache::in_store(store, limit, &self.list.files, &self.kind()), ..self }
    }

    pub fn indexed(self) -> Self {
        Self { indexes: Some(Arc::new(MemoryIndexes::new(self.len()))), ..self }
    }

    pub fn shrunk_to(mut self, shorter_side: usize) -> Self {
        self.shorter_side = Some(shorter_side);
        // What a clone has stored is of another size.
        Self { cache: self.cache.for_other_kind(&self.list.files, &self.kind()), ..self }
    }

    #[cfg(feature = "open")]
    pub fn keeping(mut self, keeping: &Keeping<'_>) -> Self {
        self.shorter_side = keeping.shorter_side;
        // With a store, the transform has been told to keep them there.
        if keeping.jpeg_index && keeping.store.is_none() {
            self = self.indexed();
        }
        match (keeping.cache, keeping.store) {
            (Some(bytes), Some(store)) => self.cached_in(store, bytes),
            (Some(bytes), None) => self.cached(bytes),
            (None, _) => self,
        }
    }

    pub fn cached_bytes(&self) -> u64 {
        self.cache.memory().map_or(0, |cache| cache.used_bytes())
    }

    fn kind(&self) -> String {
        format!("{STORED_AS} {:?} {:?}", self.shorter_side, self.decoding)
    }

    fn place_in_store(&self, index: usize) -> Option<(&DiskStore, Key)> {
        self.cache.place_in_store(&self.list.files, index, "")
    }

    /// `held` keeps the store's file open for as long as the picture is used.
    pub fn open<'a, 's: 'a, 'c: 's>(
        &'s self,
        index: usize,
        held: &'a mut Option<FromStore<'s>>,
        cx: &Context<'c>,
    ) -> Result<Opened<'a>, BoxError> {
        if let Some(hit) = self.cache.memory().and_then(|cache| cache.get(index)) {
            return Ok(hit.opened());
        }
        cx.stage(Stage::Read);
        let (arena, clock, place) = (cx.arena, cx.clock, self.place_in_store(index));
        if let Some((store, key)) = place
            && let Some(picture) = StoredPicture::open(store, key, arena)?
        {
            let original = picture.original;
            let rows = held.insert(FromStore { picture, supply: self, index, key, clock });
            return Ok(Opened { input: Input::Rows(rows), original });
        }

        let mut opened = self.open_file(index, arena, clock)?;
        let (width, height) = opened.input.size();
        let may_be_kept = match &self.cache {
            Cache::Nowhere => false,
            Cache::Memory(cache) => cache.has_room_for(3 * width as u64 * height as u64),
            Cache::Store { .. } => place.is_some_and(|(store, key)| !store.has_refused(key)),
        };
        if !may_be_kept && self.shorter_side.is_none() {
            opened.input = self.with_index(index, opened.input, arena)?;
            // A miss must give a hit's pixels, and fail or not whether the cache is full or not. So
            // it decodes the whole picture, unless an index shows that all of it is sound.
            let is_like_a_hit = opened.input.has_index() && !self.decoding.reduced;
            if is_like_a_hit || matches!(self.cache, Cache::Nowhere) {
                return Ok(opened);
            }
        }
        let whole = self.keep(index, place.map(|(_, key)| key), opened, arena, clock)?;
        Ok(Opened { input: Input::Raster(whole), ..opened })
    }

    fn open_file<'a>(
        &self,
        index: usize,
        arena: &'a Arena<'a>,
        clock: &StageClock,
    ) -> Result<Opened<'a>, BoxError> {
        let bytes = read_whole(&self.list.files, index, arena)?;
        clock.switch(Some(Stage::Decode));
        Opened::new(bytes, &self.decoding, arena)
    }

    fn with_index<'a>(
        &'a self,
        index: usize,
        input: Input<'a>,
        arena: &'a Arena<'a>,
    ) -> Result<Input<'a>, BoxError> {
        match (&self.indexes, &self.index_store) {
            (Some(indexes), _) => indexes.attach(index, input, arena),
            (None, Some(store)) => jpeg_indexes::attach_from_store(store, input, arena),
            (None, None) => Ok(input),
        }
    }

    /// Decodes and shrinks the whole picture, and offers it to the cache.
    fn keep<'a>(
        &self,
        index: usize,
        key: Option<Key>,
        Opened { input, original }: Opened<'a>,
        arena: &'a Arena<'a>,
        clock: &'a StageClock,
    ) -> Result<Raster<'a>, BoxError> {
        let picture = shrunk(input, self.shorter_side, self.decoding, arena, clock)?;
        match (&self.cache, key) {
            (Cache::Memory(cache), _) => {
                cache.offer(index, 3 * picture.pixels.len() as u64, || {
                    KeptPicture::new(&picture, original)
                })
            }
            (Cache::Store { store, .. }, Some(key)) => {
                StoredPicture::add(store, key, &picture, original, arena)?
            }
            _ => {}
        }
        Ok(picture.into_raster())
    }

    pub fn fetch_ahead(&self, index: usize) -> Ahead {
        if self.cache.holds(&self.list.files, index, || self.place_in_store(index)) {
            return Ahead::default();
        }
        self.list.files.fetch_ahead(index)
    }

    fn probe_scratch(&self) -> u64 {
        let spread: [_; PROBED_PICTURES] =
            std::array::from_fn(|number| number * self.len() / PROBED_PICTURES);
        let probe = |head: std::io::Result<(Vec<u8>, u64)>| {
            let (head, len) = head?;
            Ok(scratch_bytes_for(&head, len))
        };
        // A bad picture fails in its batch, where the error policy applies.
        let heads = self.list.files.heads(&spread, PROBED_BYTES);
        typical_scratch_bytes(heads.map(|head| catch(|| probe(head)).unwrap_or(0)))
    }

    pub fn info(&self, refusal: Option<Error>) -> SourceInfo {
        let largest = self.decoding.max_pixels.saturating_mul(3);
        let cache = self.cache.memory().map_or(0, |cache| cache.most_bytes(largest));
        let indexes = self.indexes.as_ref().map_or(0, |indexes| indexes.most_bytes());
        let list = self.list.info();
        SourceInfo {
            scratch_bytes: *self.scratch_bytes.get_or_init(|| self.probe_scratch()),
            held_bytes: cache.saturating_add(indexes + list.held_bytes),
            refusal: refusal.or(list.refusal.clone()).or_else(|| {
                (self.shorter_side == Some(0))
                    .then(|| Error::config("cannot shrink pictures to a side of 0"))
            }),
            ..list
        }
    }
}
