//! Gets a record's frames: from its file or its bytes, or from a cache.

use std::collections::VecDeque;
use std::sync::Arc;

use once_cell::unsync::OnceCell;
use twox_hash::XxHash3_128;

use super::cache::{Cache, CachedVideo, FrameCache, FrameStorage};
use super::decoders::decoder_bytes;
use super::decoding::decode;
use super::frame::Frame;
use super::index::Index;
use super::input::{FRONT_BYTES, VideoFile};
use crate::context::{StageClock, for_each_sample};
use crate::memory::Arena;
use crate::record::{CacheRoom, Key, Record, Records, Value};
use crate::storage::Files;
use crate::{Ahead, BoxError, Context, Error, ErrorKind, SourceInfo, Stage};

/// Names its entries in the store. A release that gives other values must change it, or old entries would be used.
const STORED_AS: &str = "frames 1 of 0.3.0";
/// A cache takes so many frames at once, since a later clip will start elsewhere.
const BLOCK_FRAMES: usize = 512;
/// A frame may refer to one that comes out of the decoder up to this many frames later, and that turns out damaged.
/// So it is cached only after so many more have come.
const HELD_BACK_FRAMES: usize = 16;
/// What the memory plan assumes of a frame, unless the first file tells its size.
const USUAL_PIXELS: u64 = 1280 * 720;

type Draw<'a> = dyn FnMut(usize, &Frame<'_>, &Arena<'_>) -> Result<(), BoxError> + 'a;

pub(super) struct VideoReader {
    pub key: Key,
    max_pixels: u64,
    /// Every frame is shrunk to this first.
    pub shorter_side: Option<usize>,
    cache: Cache,
}

/// One video, whose file is opened only if the cache lacks something.
pub(super) struct Video<'a> {
    reader: &'a VideoReader,
    value: Value<'a>,
    input: OnceCell<VideoFile<'a>>,
    cached: Arc<CachedVideo>,
    arena: &'a Arena<'a>,
    clock: &'a StageClock,
}

fn name_of(files: &Files, number: usize) -> u128 {
    XxHash3_128::oneshot(files.name_bytes(number))
}

impl VideoReader {
    pub fn new(key: Key, max_pixels: u64, shorter_side: Option<usize>) -> Self {
        Self { key, max_pixels, shorter_side, cache: Cache::new(FrameStorage::Nowhere) }
    }

    pub fn attach(&mut self, records: &dyn Records, room: Option<&CacheRoom>) {
        let Some(&CacheRoom { bytes, ref store }) = room else { return };
        let kind = format!("{STORED_AS} {:?}", self.shorter_side);
        self.cache = Cache::new(match store.as_ref().zip(records.files(&self.key)) {
            Some((store, files)) => FrameStorage::Store {
                store: crate::record::claimed(store, &kind, files),
                limit: bytes,
                kind: kind.into(),
            },
            None => FrameStorage::Memory { bytes },
        });
    }

    pub fn open<'a, 'c: 'a>(
        &'a self,
        record: Record<'a>,
        cx: &Context<'c>,
    ) -> Result<Video<'a>, BoxError> {
        cx.stage(Stage::Read);
        let (value, input) = (record.get(&self.key)?, OnceCell::new());
        let name = match value {
            Value::File(files, number) => Some(name_of(files, number)),
            _ => record.index.map(|index| index as u128),
        };
        let cached = match name.and_then(|name| self.cache.get(name)) {
            Some(cached) => cached,
            None => {
                let input = input.get_or_try_init(|| VideoFile::open(&value))?;
                self.cache.offer(name, Index::read(input, self.max_pixels, cx.arena)?, input)
            }
        };
        Ok(Video { reader: self, value, input, cached, arena: cx.arena, clock: cx.clock })
    }

    pub fn fetch_ahead(&self, record: Record<'_>) -> Ahead {
        match record.get(&self.key) {
            Ok(Value::File(files, number))
                if files.fetch_bytes() > 0 && self.cache.get(name_of(files, number)).is_none() =>
            {
                files.fetch_front(number, FRONT_BYTES)
            }
            _ => Ahead::default(),
        }
    }

    pub fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo) {
        let files = records.and_then(|records| records.files(&self.key));
        let pixels = files.and_then(|files| self.pixels_of_first(files)).unwrap_or(USUAL_PIXELS);
        info.scratch_bytes += decoder_bytes(pixels) + 8 * pixels;
        let videos = files.map_or(records.map_or(0, Records::len), Files::len);
        info.held_bytes = info.held_bytes.saturating_add(self.cache.most_bytes(videos));
    }

    /// The pixels in a frame of the first file. Only an MP4 file tells them at little cost.
    /// A bad one fails in its batch, where the error policy applies.
    fn pixels_of_first(&self, files: &Files) -> Option<u64> {
        let (input, mut pixels) =
            (VideoFile::open(&Value::File(files, (!files.is_empty()).then_some(0)?)).ok()?, None);
        let read = |_, cx: &mut Context<'_>| {
            pixels = Some(super::mp4::index(&input, self.max_pixels, cx.arena)?.stream.pixels());
            Ok(())
        };
        super::mp4::starts_so(&input.peek::<8>(0).ok()?).then(|| for_each_sample(0..1, read));
        pixels
    }
}

impl Video<'_> {
    pub fn index(&self) -> &Index {
        &self.cached.index
    }

    /// Whether another record has the same video.
    pub fn is(&self, other: &Value<'_>) -> bool {
        match (&self.value, other) {
            (&Value::File(files, own), &Value::File(_, other)) => {
                files.name_bytes(own) == files.name_bytes(other)
            }
            _ => false,
        }
    }

    /// Shows `draw` each of these frames once, with its number, and with scratch memory that is only for it.
    pub fn for_each(&self, mut wanted: Vec<usize>, draw: &mut Draw<'_>) -> Result<(), BoxError> {
        wanted.sort_unstable();
        wanted.dedup();
        let identity = || {
            if let Value::File(files, number) = self.value { files.identity(number) } else { None }
        };
        let Some(frame_cache) = self.reader.cache.frame_cache(&self.cached, identity) else {
            return self.decode(&wanted, draw);
        };
        let (mut missing, mut has_reserved) = (Vec::new(), false);
        for in_block in wanted.chunk_by(|one, next| one / BLOCK_FRAMES == next / BLOCK_FRAMES) {
            self.fill_block(
                &frame_cache,
                in_block[0] / BLOCK_FRAMES * BLOCK_FRAMES,
                &mut has_reserved,
            )?;
            for &number in in_block {
                self.arena.for_a_while(|arena| {
                    match frame_cache.get(number, arena)?.and_then(Frame::of_stored) {
                        Some(frame) => draw(number, &frame, arena),
                        None => {
                            missing.push(number);
                            Ok(())
                        }
                    }
                })?;
            }
        }
        self.decode(&missing, draw)
    }

    /// `wanted` is in order. An edit list may show one packet as several frames.
    pub fn decode(&self, wanted: &[usize], draw: &mut Draw<'_>) -> Result<(), BoxError> {
        if wanted.is_empty() {
            return Ok(());
        }
        let (index, input) =
            (self.index(), self.input.get_or_try_init(|| VideoFile::open(&self.value))?);
        let mut by_packet: Vec<_> =
            wanted.iter().map(|&number| (index.frames[number].packet, number)).collect();
        by_packet.sort_unstable();
        self.clock.switch(Some(Stage::Decode));
        decode(
            index,
            input,
            by_packet.iter().map(|own| own.0).collect(),
            self.arena,
            &mut |decoded| {
                let own = by_packet[by_packet.partition_point(|own| own.0 < decoded.packet)..]
                    .iter()
                    .take_while(|own| own.0 == decoded.packet);
                self.arena.for_a_while(|arena| {
                    let frame =
                        Frame::of(decoded, index.stream.turn, self.reader.shorter_side, arena)?;
                    own.clone().try_for_each(|&(_, number)| draw(number, &frame, arena))
                })?;
                self.clock.switch(Some(Stage::Decode));
                Ok(())
            },
        )
    }

    /// Caches the block that starts at the frame `first`, as far as it is undamaged and fits, unless that has been done.
    /// Damage is not reported here, since whether a clip fails must not depend on the cache.
    fn fill_block(
        &self,
        frame_cache: &FrameCache<'_>,
        first: usize,
        has_reserved: &mut bool,
    ) -> Result<(), BoxError> {
        let side = self.reader.shorter_side.map(|side| side as u64 * side as u64);
        let pixels = self.index().stream.pixels();
        let frame_bytes = side.map_or(pixels, |square| pixels.min(2 * square)) * 3 / 2;
        if frame_cache.has(first) || !frame_cache.has_room(first, frame_bytes) {
            return Ok(());
        }
        // Reservations last until the sample ends, and its blocks are filled one after another.
        if !std::mem::replace(has_reserved, true) {
            self.arena.reserve(HELD_BACK_FRAMES as u64 * frame_bytes)?;
        }
        let (block, mut held_back) = (
            Vec::from_iter(first..self.index().frames.len().min(first + BLOCK_FRAMES)),
            VecDeque::new(),
        );
        let filled = self.decode(&block, &mut |number, frame, _| {
            held_back.push_back((number, frame.to_stored()));
            let is_due = held_back.len() > HELD_BACK_FRAMES;
            if let Some((number, bytes)) = held_back.pop_front_if(|_| is_due) {
                frame_cache.add(number, bytes);
            }
            if is_due && !frame_cache.has_room(number, frame.stored_len() as u64) {
                Err("the cache is full".into())
            } else {
                Ok(())
            }
        });
        match filled.map_err(|cause| Error::at("the cache", cause)) {
            Ok(()) => {
                held_back.into_iter().for_each(|(number, bytes)| frame_cache.add(number, bytes))
            }
            Err(cause) if cause.kind() == ErrorKind::Data => {}
            Err(cause) => return Err(cause.into()),
        }
        Ok(())
    }
}
