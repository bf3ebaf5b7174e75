//! Gets a record's picture, from the first of these places that has it:
//!
//! | Place | What is read | What the transform gets |
//! |---|---|---|
//! | The cache in memory | Nothing | Its pixels |
//! | The store on disk | Only the rows of the crop, once that is known | [`StoredRows`] |
//! | The file, if there is a cache or pictures are shrunk | All of it, which is decoded and offered to the cache | Its pixels |
//! | The file, otherwise | All of it, but only the crop is decoded | The file, with a JPEG's index if there is one |
//!
//! A cache must change no batch. So a picture gives the same pixels, or the same error, whether it is in the cache or not.

use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::cache::{CachedPicture, StoredPicture};
use super::canvas::shrunk;
use super::decode::{
    DecodeOptions, Input, Opened, Rows, read_whole, scratch_bytes_for, typical_scratch_bytes,
};
use super::jpeg_indexes::{self, MemoryIndexes};
use super::picture::{Raster, Rect};
use crate::context::StageClock;
use crate::disk_store::Key as StoreKey;
use crate::error::catch;
use crate::memory::Arena;
use crate::record::{Cache, CacheRoom, Container, Key, Record, Records, Value};
use crate::storage::Files;
use crate::{Ahead, BoxError, Context, DiskStore, SourceInfo, Stage};

const PROBED_PICTURES: usize = 5;
/// Enough for the headers of a photo, with its thumbnail and colour profile.
const PROBED_BYTES: u64 = 1 << 20;
/// Enough for those of most photos.
const HEADER_BYTES: u64 = 32 << 10;
/// Names its entries in the store. A release that gives other values must change it, or old entries would be used.
const STORED_AS: &str = "picture 1 of 0.2.0";

/// Clones share the cache and the indexes.
#[derive(Clone)]
pub(crate) struct PictureReader {
    key: Key,
    decoding: DecodeOptions,
    /// Every picture is shrunk to this first.
    pub shorter_side: Option<usize>,
    /// Whether the indexes of JPEGs are kept in memory.
    pub wants_indexes: bool,
    cache: Cache<CachedPicture>,
    indexes: Option<Arc<MemoryIndexes>>,
    index_store: Option<DiskStore>,
    scratch_bytes: OnceCell<u64>,
}

/// A picture in the store, and what it takes to decode it anew if its rows turn out damaged.
pub(super) struct StoredRows<'a> {
    picture: StoredPicture,
    reader: &'a PictureReader,
    record: Record<'a>,
    key: StoreKey,
    clock: &'a StageClock,
}

impl Rows for StoredRows<'_> {
    fn size(&self) -> (usize, usize) {
        self.picture.size
    }

    fn window<'a>(&'a self, region: Rect, arena: &'a Arena<'a>) -> Result<Raster<'a>, BoxError> {
        self.clock.switch(Some(Stage::Read));
        if let Some(found) = self.picture.window(region, arena)? {
            return Ok(found);
        }
        let opened = self.reader.open_file(self.record, arena, self.clock)?;
        let whole =
            self.reader.decode_and_cache(None, Some(self.key), opened, arena, self.clock)?;
        if (whole.width, whole.height) != self.size() {
            return Err("the file changed while it was being read".into());
        }
        Ok(whole.window(region))
    }
}

/// A file that is a value of a record.
pub(super) fn contents<'a>(value: Value<'a>, arena: &'a Arena<'a>) -> Result<&'a [u8], BoxError> {
    match value {
        Value::Bytes(bytes) => Ok(bytes),
        Value::File(files, number) => read_whole(files, number, arena),
        _ => Err("it holds no picture".into()),
    }
}

impl PictureReader {
    pub(super) fn new(key: Key, decoding: DecodeOptions, index_store: Option<DiskStore>) -> Self {
        Self {
            key,
            decoding,
            shorter_side: None,
            wants_indexes: false,
            cache: Cache::Nowhere,
            indexes: None,
            index_store,
            scratch_bytes: OnceCell::new(),
        }
    }

    /// Sets up the cache and the indexes, once the records are known.
    pub fn attach(&mut self, records: &dyn Records, room: Option<&CacheRoom>) {
        let kind = format!("{STORED_AS} {:?} {:?}", self.shorter_side, self.decoding);
        self.cache = Cache::new(room, records, &self.key, &kind);
        self.indexes = self.wants_indexes.then(|| Arc::new(MemoryIndexes::new(records.len())));
    }

    /// Learns the scratch memory of pictures that are no files of their own.
    pub fn probe(&self, container: &dyn Container) {
        let needs = container.first_values(&self.key.name, self.key.form, |value, _| match value {
            Value::Bytes(bytes) => Ok(scratch_bytes_for(bytes, bytes.len() as u64)),
            _ => Ok(0),
        });
        self.scratch_bytes.get_or_init(|| typical_scratch_bytes(needs.into_iter()));
    }

    /// Whether the two would give the same pixels of every record.
    pub fn reads_as(&self, other: &Self) -> bool {
        (&self.key.name, self.decoding, self.shorter_side)
            == (&other.key.name, other.decoding, other.shorter_side)
    }

    /// The width and height of a record's picture, which is not decoded.
    pub(super) fn size(
        &self,
        record: Record<'_>,
        cx: &Context<'_>,
    ) -> Result<(usize, usize), BoxError> {
        // All that tells a JPEG's size and orientation comes before its pixels.
        if let Value::File(files, number) = record.get(&self.key)?
            && let Ok(head) = files.open(number).and_then(|file| file.head(HEADER_BYTES))
            && head.starts_with(&[0xFF, 0xD8])
            && let Ok(opened) = Opened::new(&head, &self.decoding, cx.arena)
        {
            return Ok(opened.original.size);
        }
        Ok(self.open_file(record, cx.arena, cx.clock)?.original.size)
    }

    pub fn cached_bytes(&self) -> u64 {
        self.cache.memory().map_or(0, |cache| cache.used_bytes())
    }

    fn place_in_store(&self, record: Record<'_>) -> Option<(&DiskStore, StoreKey)> {
        self.cache.place_in_store(record, &self.key, "")
    }

    /// If the picture is in the store, `open_entry` keeps its file open for as long as the result is used.
    pub(super) fn open<'a, 's: 'a, 'c: 's>(
        &'s self,
        record: Record<'s>,
        open_entry: &'a mut Option<StoredRows<'s>>,
        cx: &Context<'c>,
    ) -> Result<Opened<'a>, BoxError> {
        if let Some(cached) = self.cache.in_memory(record) {
            return Ok(cached.opened());
        }
        cx.stage(Stage::Read);
        let (arena, clock, in_store) = (cx.arena, cx.clock, self.place_in_store(record));
        if let Some((store, key)) = in_store
            && let Some(picture) = StoredPicture::open(store, key, arena)?
        {
            let original = picture.original;
            let rows = open_entry.insert(StoredRows { picture, reader: self, record, key, clock });
            return Ok(Opened { input: Input::Rows(rows), original });
        }

        let mut opened = self.open_file(record, arena, clock)?;
        let needs_all_pixels =
            self.shorter_side.is_some() || self.cache_has_room(opened.input.size(), in_store);
        if !needs_all_pixels {
            opened.input = self.with_index(record.index, opened.input, arena)?;
            if self.may_decode_only_crop(&opened.input) {
                return Ok(opened);
            }
        }
        let store_key = in_store.map(|(_, key)| key);
        let whole = self.decode_and_cache(record.index, store_key, opened, arena, clock)?;
        Ok(Opened { input: Input::Raster(whole), ..opened })
    }

    fn cache_has_room(
        &self,
        (width, height): (usize, usize),
        in_store: Option<(&DiskStore, StoreKey)>,
    ) -> bool {
        match &self.cache {
            Cache::Nowhere => false,
            Cache::Memory(cache) => cache.has_room_for(3 * width as u64 * height as u64),
            Cache::Store { .. } => in_store.is_some_and(|(store, key)| !store.has_refused(key)),
        }
    }

    /// With a cache, which pictures find room depends on timing. One that does not must behave as if it had: damage
    /// outside the crop must fail it, unless its index shows that there is none, and the crop must not decide its scale.
    fn may_decode_only_crop(&self, file: &Input<'_>) -> bool {
        matches!(self.cache, Cache::Nowhere) || (file.has_index() && !self.decoding.reduced)
    }

    fn open_file<'a>(
        &self,
        record: Record<'a>,
        arena: &'a Arena<'a>,
        clock: &StageClock,
    ) -> Result<Opened<'a>, BoxError> {
        let bytes = contents(record.get(&self.key)?, arena)?;
        clock.switch(Some(Stage::Decode));
        Opened::new(bytes, &self.decoding, arena)
    }

    fn with_index<'a>(
        &'a self,
        index: Option<usize>,
        input: Input<'a>,
        arena: &'a Arena<'a>,
    ) -> Result<Input<'a>, BoxError> {
        match (self.indexes.as_ref().zip(index), &self.index_store) {
            (Some((indexes, index)), _) => indexes.attach(index, input, arena),
            (None, Some(store)) => jpeg_indexes::attach_from_store(store, input, arena),
            (None, None) => Ok(input),
        }
    }

    /// Decodes and shrinks the whole picture, and offers it to the cache.
    fn decode_and_cache<'a>(
        &self,
        index: Option<usize>,
        key: Option<StoreKey>,
        Opened { input, original }: Opened<'a>,
        arena: &'a Arena<'a>,
        clock: &'a StageClock,
    ) -> Result<Raster<'a>, BoxError> {
        let picture = shrunk(input, self.shorter_side, self.decoding, arena, clock)?;
        match (&self.cache, key) {
            (Cache::Memory(cache), _) if let Some(index) = index => {
                cache.offer(index, 3 * picture.pixels.len() as u64, || {
                    CachedPicture::new(&picture, original)
                })
            }
            (Cache::Store { store, .. }, Some(key)) => {
                StoredPicture::add(store, key, &picture, original, arena)?
            }
            _ => {}
        }
        Ok(picture.into_raster())
    }

    pub(super) fn fetch_ahead(&self, record: Record<'_>) -> Ahead {
        match record.get(&self.key) {
            Ok(Value::File(files, number)) if !self.cache.holds(record, &self.key, "") => {
                files.fetch_ahead(number)
            }
            _ => Ahead::default(),
        }
    }

    pub(super) fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo) {
        let files = records.and_then(|records| records.files(&self.key));
        info.scratch_bytes +=
            *self.scratch_bytes.get_or_init(|| files.map_or(0, typical_scratch_of));
        let largest = self.decoding.max_pixels.saturating_mul(3);
        let cache = self.cache.memory().map_or(0, |cache| cache.most_bytes(largest));
        let indexes = self.indexes.as_ref().map_or(0, |indexes| indexes.most_bytes());
        info.held_bytes = cache.saturating_add(indexes + info.held_bytes);
    }
}

fn typical_scratch_of(files: &Files) -> u64 {
    let spread: [_; PROBED_PICTURES] =
        std::array::from_fn(|number| number * files.len() / PROBED_PICTURES);
    let probe = |head: std::io::Result<(Vec<u8>, u64)>| {
        let (head, len) = head?;
        Ok(scratch_bytes_for(&head, len))
    };
    // A bad picture fails in its batch, where the error policy applies.
    typical_scratch_bytes(
        files.heads(&spread, PROBED_BYTES).map(|head| catch(|| probe(head)).unwrap_or(0)),
    )
}
