//! The fields of a clip: `audio` or `features`, and `length`.

use std::sync::Arc;

use super::description_cache::DescriptionCache;
use super::input::AudioFile;
use super::row::ReadWindow;
use super::stretch::StretchKeys;
use super::transform::Transform;
use super::window::Stretch;
use crate::context::Length;
use crate::order::fingerprint;
use crate::record::{Cache, CacheRoom, Keeps, Key, Output, Record, Records, Value};
use crate::{Ahead, BoxError, Context, FieldSpec, FieldsMut, Result, SourceInfo, Stage};

/// Names its entries in the store. A release that gives other values must change it, or old entries would be used.
const STORED_AS: &str = "sound 1 of 0.2.0";
/// What a second of two channels takes at 48 kHz, uncompressed. A file may have tags besides.
const BYTES_FOR_EACH_SECOND: f64 = 192_000.0;
const SMALL_FILE_BYTES: u64 = 256 << 10;
const MOST_FRONT_BYTES: u64 = 8 << 20;

/// Clones share the cache.
#[derive(Clone)]
pub(crate) struct AudioOutput {
    key: Key,
    stretch: StretchKeys,
    transform: Transform,
    /// An entry is a clip's length before the crop, and then its window.
    cache: Cache<Box<[u8]>>,
    descriptions: Arc<DescriptionCache>,
}

/// Which part of a file an entry of the store is made from. The text is a part of the entry's key.
fn part_in_store(Stretch { offset, duration, channel, .. }: Stretch) -> impl std::fmt::Display {
    std::fmt::from_fn(move |f| {
        write!(f, " Stretch {{ offset: {offset:?}, duration: {duration:?} }}")?;
        channel.map_or(Ok(()), |channel| write!(f, " of channel {channel}"))
    })
}

impl AudioOutput {
    pub fn new(key: Key, stretch: StretchKeys, transform: Transform) -> Self {
        Self {
            key,
            stretch,
            transform,
            cache: Cache::Nowhere,
            descriptions: Arc::new(DescriptionCache::new(0)),
        }
    }

    /// How much of a remote file's front a clip may need. That is little, if it is from the middle.
    fn front_bytes(&self, Stretch { offset, duration, .. }: Stretch) -> u64 {
        let seconds =
            if offset > 0.0 { Some(0.0) } else { duration.or(self.transform.most_seconds()) };
        let bytes = seconds.map_or(u64::MAX, |seconds| (seconds * BYTES_FOR_EACH_SECOND) as u64);
        bytes.clamp(SMALL_FILE_BYTES, MOST_FRONT_BYTES)
    }

    /// The stretches of those records that can be had without reading a file.
    fn stretches(&self, records: &dyn Records) -> impl Iterator<Item = Stretch> {
        (0..records.len()).filter(|_| !self.stretch.is_empty()).filter_map(move |index| {
            let mut stretch = None;
            records.at_hand(index, &mut |record| stretch = self.stretch.read(record).ok());
            stretch
        })
    }

    pub(super) fn keep_in(&mut self, records: &dyn Records, room: Option<&CacheRoom>) {
        let are_parts = self.transform.crop.is_some()
            || self.transform.max_seconds.is_some()
            || self.stretches(records).any(|stretch| stretch.offset > 0.0);
        self.descriptions =
            Arc::new(DescriptionCache::new(if are_parts { records.len() } else { 0 }));
        self.cache = Cache::new(
            room,
            records,
            &self.key,
            &format!("{STORED_AS} {}", self.transform.decoding()),
        );
    }
}

impl Output for AudioOutput {
    fn fields(&self) -> Result<Vec<FieldSpec>> {
        self.transform.fields().map(Into::into)
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let (transform, stretch, arena) = (&self.transform, self.stretch.read(record)?, cx.arena);
        let is_measured = cx.length == Length::AskedFor;
        let mut write = |len, read_window: &ReadWindow<'_>, cx: &mut Context<'_>| {
            if is_measured {
                transform.measure(len, row, cx);
                return Ok(());
            }
            transform.write(len, read_window, row, cx)
        };
        let (files, number) = match record.get(&self.key)? {
            Value::File(files, number) => (files, number),
            Value::Bytes(bytes) => {
                // A table's clips have mostly been cut out already.
                let input = AudioFile::of_bytes(bytes);
                let stretch = Stretch { may_be_cut_out: true, ..stretch };
                let clip = transform.open_clip(&input, None, stretch, cx)?;
                return write(clip.len(), &|window, cx| clip.read(window, cx), cx);
            }
            _ => return Err("it holds no sound".into()),
        };
        // The manifest tells all that buckets need.
        if let Some(seconds) = stretch.duration.filter(|_| is_measured && !stretch.counts_samples) {
            transform.measure(transform.samples_in(seconds), row, cx);
            return Ok(());
        }
        cx.stage(Stage::Read);
        let place = self
            .cache
            .place_in_store(record, &self.key, part_in_store(stretch))
            .filter(|_| !is_measured);
        let entry = match place.and_then(|(store, key)| store.entry(key)) {
            Some(stored) => stored.part(0..stored.len(), arena)?,
            None => self.cache.in_memory(record).map(|entry| &**entry),
        };
        if let Some((len, window)) = entry.and_then(<[u8]>::split_first_chunk) {
            // It may have been stored whole and be wanted cut, or the other way round.
            let len = u64::from_le_bytes(*len);
            if let Some(window) =
                window.get(..size_of::<f32>() * transform.most_samples().min(len as usize))
            {
                let copy = |out: &mut [f32], _: &mut Context<'_>| {
                    bytemuck::cast_slice_mut(out).copy_from_slice(window);
                    Ok(())
                };
                return write(len, &copy, cx);
            }
        }
        let input = AudioFile::of_file(files.open(number)?, self.front_bytes(stretch), arena)?;
        let cached = self.descriptions.entry(files, number, input.len());
        let clip = transform.open_clip(&input, cached, stretch, cx)?;
        let read_and_offer = |window: &mut [f32], cx: &mut Context<'_>| {
            clip.read(window, cx)?;
            if !transform.has_one_window(clip.len()) {
                return Ok(());
            }
            let entry = || [&clip.len().to_le_bytes(), bytemuck::cast_slice(window)].concat();
            let bytes = (size_of::<u64>() + size_of_val(window)) as u64;
            if let Some((cache, index)) = self.cache.memory().zip(record.index) {
                cache.offer(index, bytes, || entry().into());
            } else if let Some((store, key)) = place {
                cx.reserve(bytes)?;
                store.add(key, &entry());
            }
            Ok(())
        };
        write(clip.len(), &read_and_offer, cx)
    }

    fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo) {
        if let Some(records) = records.filter(|records| records.files(&self.key).is_some()) {
            let are_parts =
                self.stretches(records).any(|own| own.offset > 0.0 || own.duration.is_some());
            let numbers = self.stretches(records).take_while(|_| are_parts).flat_map(|own| {
                [own.offset, own.duration.unwrap_or(0.0)]
                    .into_iter()
                    .chain(own.channel.map(f64::from))
            });
            info.fingerprint = fingerprint(numbers.map(f64::to_bits).chain([info.fingerprint]));
        }
        let largest = (self.transform.most_samples() as u64).saturating_mul(4).saturating_add(8);
        let cache = self.cache.memory().map_or(0, |cache| cache.most_bytes(largest));
        info.held_bytes =
            cache.saturating_add(info.held_bytes.saturating_add(self.descriptions.most_bytes));
        self.transform.describe_to(info);
    }

    fn check(&self, record: Record<'_>) -> Result<(), BoxError> {
        self.stretch.read(record).map(drop)
    }

    fn keeps(&self) -> Keeps {
        Keeps::DecodedFiles
    }

    fn attach(&mut self, records: &dyn Records, cache: Option<&CacheRoom>) -> Result<()> {
        self.keep_in(records, cache);
        Ok(())
    }

    fn fetch_ahead(&self, record: Record<'_>) -> Ahead {
        let stretch = self.stretch.read(record).unwrap_or_default();
        // The front of a long recording would be of no use to a clip from its middle.
        let is_wanted =
            stretch.offset == 0.0 && !self.cache.holds(record, &self.key, part_in_store(stretch));
        match record.get(&self.key) {
            Ok(Value::File(files, number)) if is_wanted => {
                files.fetch_front(number, self.front_bytes(stretch))
            }
            _ => Ahead::default(),
        }
    }

    fn part_of_file(&self, record: Record<'_>) -> Option<String> {
        let offset = self.stretch.read(record).ok()?.offset;
        (offset > 0.0).then(|| format!("from {offset} seconds"))
    }
}
