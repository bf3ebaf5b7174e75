//! Sound files, or stretches of them, as a dataset.

use std::sync::Arc;

use super::input::Input;
use super::known::KnownRecordings;
use super::transform::Transform;
use super::window::{Crop, Samples, Stretch};
use crate::cache::Cache;
use crate::context::Length;
use crate::disk_store::Key;
use crate::label::LabeledFiles;
use crate::order::fingerprint;
use crate::source::Opaque;
use crate::{
    Ahead, BoxError, Context, Dataset, DiskStore, DynLayout, Error, Field, FieldsMut, SourceInfo,
    Stage,
};

/// Another release may decode or resample to other values.
const STORED_AS: &str = concat!("sound 1 of ", env!("CARGO_PKG_VERSION"));
/// What a second of two channels takes at 48 kHz, uncompressed. A file may have tags besides.
const BYTES_FOR_EACH_SECOND: f64 = 192_000.0;
const SMALL_FILE_BYTES: u64 = 256 << 10;
const MOST_FRONT_BYTES: u64 = 8 << 20;

/// The dataset that [`AudioFolder::transform`](super::AudioFolder::transform) makes. Clones share the cache.
///
/// With [`Buckets`](crate::Buckets), it gives its lengths from the files' headers, without decoding.
#[derive(Clone)]
pub struct Clips {
    list: LabeledFiles,
    /// One for each file, or none if all are whole.
    stretches: Arc<[Stretch]>,
    transform: Transform,
    /// An entry is a clip's length before the crop, and then its window.
    cache: Cache<Box<[u8]>>,
    known: Arc<KnownRecordings>,
}

impl Clips {
    pub(crate) fn new(list: LabeledFiles, stretches: Vec<Stretch>, transform: Transform) -> Self {
        let are_parts = transform.crop.is_some()
            || transform.max_seconds.is_some()
            || stretches.iter().any(|stretch| stretch.offset > 0.0);
        let known = Arc::new(KnownRecordings::new(if are_parts { list.len() } else { 0 }));
        Self { list, stretches: stretches.into(), transform, cache: Cache::Nowhere, known }
    }

    /// Keeps decoded and resampled clips, at four bytes a sample, until they fill `bytes`. Random steps
    /// still run anew each time, and a clip that is cropped at random is not kept.
    pub fn cache(self, bytes: u64) -> Self {
        Self { cache: Cache::in_memory(self.len(), bytes), ..self }
    }

    /// Keeps them in the store instead, for all ranks of a machine and for later runs. A file that has
    /// changed is decoded anew.
    pub fn cache_in(self, store: &DiskStore, bytes: u64) -> Self {
        let kind = format!("{STORED_AS} {}", self.transform.decoding());
        Self { cache: Cache::in_store(store, bytes, &self.list.files, &kind), ..self }
    }

    fn stretch(&self, index: usize) -> Stretch {
        self.stretches.get(index).copied().unwrap_or_default()
    }

    /// How much of a remote file's front a clip may need. That is little, if it is from the middle.
    fn front_bytes(&self, index: usize) -> u64 {
        let Stretch { offset, duration, .. } = self.stretch(index);
        let seconds =
            if offset > 0.0 { Some(0.0) } else { duration.or(self.transform.most_seconds()) };
        let bytes = seconds.map_or(u64::MAX, |seconds| (seconds * BYTES_FOR_EACH_SECOND) as u64);
        bytes.clamp(SMALL_FILE_BYTES, MOST_FRONT_BYTES)
    }

    fn place_in_store(&self, index: usize) -> Option<(&DiskStore, Key)> {
        let Stretch { offset, duration, .. } = self.stretch(index);
        let part = format_args!(" Stretch {{ offset: {offset:?}, duration: {duration:?} }}");
        self.cache.place_in_store(&self.list.files, index, part)
    }

    /// Writes the transform's fields, and leaves the rest of the row.
    pub(crate) fn fill_sound(
        &self,
        index: usize,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let (transform, stretch, arena) = (&self.transform, self.stretch(index), cx.arena);
        let is_measured = cx.length == Length::AskedFor;
        if let Some(seconds) = stretch.duration.filter(|_| is_measured) {
            return transform.write_or_measure(&Stated(transform.samples_in(seconds)), row, cx);
        }
        cx.stage(Stage::Read);
        let place = self.place_in_store(index).filter(|_| !is_measured);
        let entry = match place.and_then(|(store, key)| store.entry(key)) {
            Some(stored) => stored.part(0..stored.len(), arena)?,
            None => self.cache.memory().and_then(|cache| cache.get(index)).map(|entry| &**entry),
        };
        if let Some((len, window)) = entry.and_then(<[u8]>::split_first_chunk) {
            // It may have been stored whole and be wanted cut, or the other way round.
            let len = u64::from_le_bytes(*len);
            if let Some(window) =
                window.get(..size_of::<f32>() * transform.most_samples().min(len as usize))
            {
                return transform.write_or_measure(&Cached { len, window }, row, cx);
            }
        }
        let files = &self.list.files;
        let input = Input::of_file(files.open(index)?, self.front_bytes(index), arena)?;
        let known = self.known.entry(files, index, input.len());
        transform.with_clip(&input, known, stretch, cx, |clip, cx| {
            transform.write_or_measure(&ToCache { clip, clips: self, index, place }, row, cx)
        })
    }
}

/// A clip of which the manifest tells all that buckets need.
struct Stated(u64);

impl Samples for Stated {
    fn len(&self) -> u64 {
        self.0
    }

    fn read(&self, _: Crop, _: &mut [f32], _: &mut Context<'_>) -> Result<(), BoxError> {
        unreachable!("it is only measured")
    }
}

struct Cached<'a> {
    len: u64,
    window: &'a [u8],
}

impl Samples for Cached<'_> {
    fn len(&self) -> u64 {
        self.len
    }

    fn read(&self, _: Crop, window: &mut [f32], _: &mut Context<'_>) -> Result<(), BoxError> {
        bytemuck::cast_slice_mut(window).copy_from_slice(self.window);
        Ok(())
    }
}

/// A clip that is offered to the cache as it is read.
struct ToCache<'a> {
    clip: &'a dyn Samples,
    clips: &'a Clips,
    index: usize,
    place: Option<(&'a DiskStore, Key)>,
}

impl Samples for ToCache<'_> {
    fn len(&self) -> u64 {
        self.clip.len()
    }

    fn read(&self, crop: Crop, window: &mut [f32], cx: &mut Context<'_>) -> Result<(), BoxError> {
        self.clip.read(crop, window, cx)?;
        if !self.clips.transform.has_one_window(self.len()) {
            return Ok(());
        }
        let entry = || [&self.len().to_le_bytes(), bytemuck::cast_slice(window)].concat();
        let bytes = (size_of::<u64>() + size_of_val(window)) as u64;
        if let Some(cache) = self.clips.cache.memory() {
            cache.offer(self.index, bytes, || entry().into());
        } else if let Some((store, key)) = self.place {
            cx.reserve(bytes)?;
            store.add(key, &entry());
        }
        Ok(())
    }
}

impl Dataset for Clips {
    type Layout = DynLayout;
    type State = Opaque;

    fn len(&self) -> usize {
        self.list.len()
    }

    fn layout(&self) -> DynLayout {
        // A transform that is refused has no fields, and `info` reports it.
        let fields = self.transform.fields().into_iter().flatten();
        DynLayout::new(fields.chain([Field::<i64, _>::new("label", []).into()]))
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        index: usize,
        mut row: FieldsMut<'_>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.fill_sound(index, &mut row, cx)?;
        let label = row.next().ok_or_else(|| Error::config("the row lacks a label"))?;
        label.into_slice()?.fill(self.list.label(index));
        Ok(())
    }

    fn fetch_ahead(&self, index: usize) -> Ahead {
        let files = &self.list.files;
        // The front of a long recording would be of no use to a clip from its middle.
        if self.stretch(index).offset > 0.0
            || self.cache.holds(files, index, || self.place_in_store(index))
        {
            return Ahead::default();
        }
        files.fetch_front(index, self.front_bytes(index))
    }

    fn describe(&self, index: usize) -> Option<String> {
        let (path, offset) = (self.list.files.describe(index), self.stretch(index).offset);
        Some(if offset > 0.0 { format!("{path}, from {offset} seconds") } else { path })
    }

    fn info(&self) -> SourceInfo {
        let mut info = self.list.info();
        let numbers =
            self.stretches.iter().flat_map(|own| [own.offset, own.duration.unwrap_or(0.0)]);
        info.fingerprint = fingerprint(numbers.map(f64::to_bits).chain([info.fingerprint]));
        let largest = (self.transform.most_samples() as u64).saturating_mul(4).saturating_add(8);
        let cache = self.cache.memory().map_or(0, |cache| cache.most_bytes(largest));
        info.held_bytes = cache.saturating_add(
            info.held_bytes + size_of_val(&*self.stretches) as u64 + self.known.most_bytes,
        );
        self.transform.describe_to(&mut info);
        info
    }
}

debug_by_name!(Clips);
