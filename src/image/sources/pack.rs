//! Writing a folder of pictures as WebDataset shards.

use std::io::Write;
use std::path::{Path, PathBuf};

use image::codecs::jpeg::JpegEncoder;

use super::ImageFolder;
use crate::error::require;
use crate::image::canvas::shrunk;
use crate::image::decode::{DecodeOptions, Opened, format_of, read_whole};
use crate::image::picture::DEFAULT_MAX_PIXELS;
use crate::prepare::{Task, TaskContext};
use crate::system::atomic_file::{UNFINISHED, Unfinished};
use crate::tar::ShardWriter;
use crate::{AtomicFile, BoxError, CancelHandle, Context, Error, ErrorKind, Result, Rng};

/// How [`ImageFolder::pack`] writes. Start from the default and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PackOptions {
    /// The pictures in a shard; 1000 by default.
    pub shard_samples: usize,
    /// Pictures with a longer shorter side are shrunk to this, and saved as JPEG.
    pub shorter_side: Option<usize>,
    /// The quality of those, from 1 to 100; 90 by default.
    pub quality: u8,
    /// Shuffles the pictures with this seed, so that no shard holds just one class; 0 by default.
    pub shuffle_seed: Option<u64>,
    /// A picture with more pixels is bad; 2^27 by default.
    pub max_pixels: u64,
    /// Whether a picture that is shrunk is first turned as its EXIF tag says, which it then loses.
    /// It is by default.
    pub exif_orientation: bool,
    /// Leaves bad pictures out instead of failing.
    pub skip_bad: bool,
    /// The number of threads, if not the default.
    pub threads: Option<usize>,
    /// Stops the packing.
    pub cancel: CancelHandle,
}

impl Default for PackOptions {
    fn default() -> Self {
        Self {
            shard_samples: 1000,
            shorter_side: None,
            quality: 90,
            shuffle_seed: Some(0),
            max_pixels: DEFAULT_MAX_PIXELS,
            exif_orientation: true,
            skip_bad: false,
            threads: None,
            cancel: CancelHandle::new(),
        }
    }
}

/// What [`ImageFolder::pack`] wrote.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PackReport {
    /// The shards.
    pub shards: Vec<PathBuf>,
    /// The pictures in them.
    pub samples: usize,
    /// Why the others were left out.
    pub skipped: Vec<Error>,
}

impl ImageFolder {
    /// Writes the pictures into `folder` as `shard-000000.tar` and on, then `classes.json`.
    ///
    /// A sample's key is the picture's number, and its members are the picture and any `.cls`. Each
    /// picture is decoded once, to check it. A shard gets its name only when it is whole, and a
    /// run that fails or is cancelled removes the shards that it wrote. Those of a run that is
    /// killed are refused as a source, and the next run removes them.
    ///
    /// # Errors
    /// If `folder` already has shards, a picture is bad, writing fails, or it is cancelled.
    pub fn pack(&self, folder: impl AsRef<Path>, options: &PackOptions) -> Result<PackReport> {
        let folder = folder.as_ref();
        self.0.doubt.clone().map_or(Ok(()), Err)?;
        require!(
            options.shard_samples > 0 && options.shorter_side != Some(0),
            "the shard size and the side must be at least 1"
        );
        require!(
            (1..=100).contains(&options.quality),
            "a quality of {} is not from 1 to 100",
            options.quality
        );
        let fail = |cause| Error::at(folder.display(), cause);
        std::fs::create_dir_all(folder).map_err(fail)?;
        let unfinished = prepare_folder(folder)?;

        let mut order: Vec<usize> = (0..self.0.labels.len()).collect();
        options.shuffle_seed.into_iter().for_each(|seed| Rng::new(seed).shuffle(&mut order));
        let shards: Vec<_> = order.chunks(options.shard_samples).collect();
        let mut packed = PackReport::default();
        packed
            .shards
            .extend((0..shards.len()).map(|number| folder.join(format!("shard-{number:06}.tar"))));
        let write = |number: usize, task: &TaskContext<'_>| {
            self.write_shard(&packed.shards[number], shards[number], options, task)
        };
        let task = match options.threads {
            Some(threads) => Task::with_threads("writing shards", shards.len(), threads),
            None => Task::new("writing shards", shards.len()),
        };
        let write_all = || {
            let skipped =
                task.map_to_the_end(|number| packed.shards[number].display().to_string(), write)?;
            let skipped = skipped.concat();
            if skipped.len() == order.len() {
                return Err(Error::at("every picture is bad, as the first", skipped[0].clone()));
            }
            let mut classes = AtomicFile::create(folder.join("classes.json"))?;
            writeln!(classes, "{}", serde_json::json!(self.classes())).map_err(fail)?;
            classes.commit().map(|()| skipped)
        };
        // Some of the shards would pass for the whole dataset, and stand in the next run's way.
        let written = write_all().inspect_err(|_| {
            packed.shards.iter().for_each(|shard| drop(std::fs::remove_file(shard)));
        });
        let finished = unfinished.finish();
        packed.skipped = written?;
        finished?;
        packed.samples = order.len() - packed.skipped.len();
        Ok(packed)
    }

    fn write_shard(
        &self,
        path: &Path,
        indices: &[usize],
        options: &PackOptions,
        task: &TaskContext<'_>,
    ) -> Result<Vec<Error>> {
        let (mut shard, mut skipped) = (ShardWriter::create(path)?, Vec::new());
        for (index, _fetching) in self.0.files.fetching_in_turn(indices.iter().copied()) {
            if options.cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            task.step()?;
            let added = task.sample(
                index,
                || self.path(index),
                |cx| {
                    let (extension, bytes) = self.prepare(index, options, cx)?;
                    let label = self.0.labels[index].to_string();
                    let members = [(extension, bytes), ("cls", label.as_bytes())];
                    Ok(shard.add(
                        &format!("{index:09}"),
                        &members[..1 + usize::from(self.0.has_labels)],
                    ))
                },
            );
            match added {
                Ok(written) => written?,
                Err(error) if options.skip_bad && error.kind() == ErrorKind::Data => {
                    skipped.push(error)
                }
                Err(error) => return Err(error),
            }
        }
        shard.finish().map(|()| skipped)
    }

    fn prepare<'a>(
        &self,
        index: usize,
        options: &PackOptions,
        cx: &Context<'a>,
    ) -> Result<(&'static str, &'a [u8]), BoxError> {
        let &PackOptions { max_pixels, exif_orientation, .. } = options;
        let decoding = DecodeOptions { max_pixels, exif_orientation, reduced: false };
        let bytes = read_whole(&self.0.files, index, cx.arena)?;
        let input = Opened::new(bytes, &decoding, cx.arena)?.input;
        let picture = shrunk(input, options.shorter_side, decoding, cx.arena, cx.clock)?;
        if (picture.width, picture.height) == input.size() {
            let format = format_of(bytes).ok_or("it is not a picture")?;
            return Ok((format.extensions_str()[0], bytes));
        }
        let mut jpeg = Vec::new();
        let (width, height) = (picture.width as u32, picture.height as u32);
        JpegEncoder::new_with_quality(&mut jpeg, options.quality).encode(
            &picture.to_rgb(),
            width,
            height,
            image::ExtendedColorType::Rgb8,
        )?;
        Ok(("jpg", cx.arena().alloc_slice_copy(&jpeg)))
    }
}

/// Marks the folder as unfinished, and removes what a killed run has left there.
fn prepare_folder(folder: &Path) -> Result<Unfinished> {
    let fail = |cause| Error::at(folder.display(), cause);
    let was_killed = folder.join(UNFINISHED).exists();
    let paths = std::fs::read_dir(folder).map_err(fail)?.flatten().map(|entry| entry.path());
    let shards: Vec<_> = paths.filter(|path| path.extension() == Some("tar".as_ref())).collect();
    let is_leftover = |path: &PathBuf| {
        let number = path.file_stem().and_then(|stem| stem.to_str()?.strip_prefix("shard-"));
        was_killed && number.is_some_and(|number| number.parse::<u64>().is_ok())
    };
    require!(
        shards.iter().all(is_leftover),
        "{} already holds shards, which would mix with the new ones; empty it first",
        folder.display()
    );
    let unfinished = Unfinished::begin(folder)?;
    shards.iter().try_for_each(std::fs::remove_file).map_err(fail)?;
    AtomicFile::clear_leftovers(folder);
    Ok(unfinished)
}
