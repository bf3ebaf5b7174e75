//! Each workload as a plain parallel loop on stock crates, with no loader around it.

use std::hint::black_box;

use batchwell::image::{IMAGENET_MEAN, IMAGENET_STD, ImageFolder};
use batchwell::{BoxError, Rng};
use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::DoubleType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use rayon::prelude::*;
use zune_jpeg::zune_core::bytestream::ZCursor;

use crate::support::{IMAGE_VALUES, bare_batch, huge_pages, thread_pool};
use crate::{Epoch, SYNTHETIC_SAMPLES, TINY_ROWS};

pub fn synthetic(threads: usize) -> Epoch {
    let (pool, mut buffer) = (thread_pool(threads), huge_pages(1024 * IMAGE_VALUES));
    Box::new(move |_| (0..SYNTHETIC_SAMPLES / 1024).map(|_| bare_batch(&pool, &mut buffer)).sum())
}

/// The permutation is made beforehand, and is not timed.
pub fn tiny(threads: usize) -> Epoch {
    let (pool, (rows, labels), mut order) =
        (thread_pool(threads), crate::tiny_rows(), (0..TINY_ROWS).collect::<Vec<_>>());
    Rng::new(0).shuffle(&mut order);
    Box::new(move |_| {
        let values = rows.as_slice().unwrap().as_chunks::<64>().0;
        let gather = |(x, y): &mut (Vec<[f32; 64]>, Vec<i64>), batch: &[usize]| {
            batch
                .iter()
                .enumerate()
                .for_each(|(row, &index)| (x[row], y[row]) = (values[index], labels[index]));
            black_box((x, y));
            batch.len()
        };
        pool.install(|| {
            order.par_chunks(256).map_init(|| (vec![[0.0; 64]; 256], vec![0; 256]), gather).sum()
        })
    })
}

/// What one thread reuses: a whole JPEG is decoded, cropped at random, resized and normalised.
#[derive(Default)]
pub struct StockDecoder {
    pixels: Vec<u8>,
    resizer: Resizer,
}

impl StockDecoder {
    pub fn load(&mut self, path: &str, rng: &mut Rng, out: &mut [f32]) -> Result<(), BoxError> {
        let bytes = std::fs::read(path)?;
        let mut decoder = zune_jpeg::JpegDecoder::new(ZCursor::new(&bytes));
        decoder.decode_headers()?;
        self.pixels.resize(decoder.output_buffer_size().ok_or("no header")?, 0);
        decoder.decode_into(&mut self.pixels)?;
        let (width, height) = decoder.dimensions().ok_or("no header")?;
        // torchvision's crops average 43% of an ImageNet picture's area.
        let (crop_width, crop_height, mirrored) =
            (width as f64 * 0.656, height as f64 * 0.656, rng.random::<bool>());
        let (left, top) = (
            rng.range(0.0..width as f64 - crop_width),
            rng.range(0.0..height as f64 - crop_height),
        );
        let options = ResizeOptions::new()
            .resize_alg(ResizeAlg::Convolution(FilterType::Bilinear))
            .crop(left, top, crop_width, crop_height);
        let mut small = Image::new(224, 224, PixelType::U8x3);
        self.resizer.resize(
            &ImageRef::new(width as u32, height as u32, &self.pixels, PixelType::U8x3)?,
            &mut small,
            &options,
        )?;
        for (channel, plane) in out.chunks_mut(224 * 224).enumerate() {
            let (scale, shift) = (
                1.0 / (255.0 * IMAGENET_STD[channel]),
                -IMAGENET_MEAN[channel] / IMAGENET_STD[channel],
            );
            for (row, pixels) in
                plane.chunks_mut(224).zip(small.buffer().as_chunks::<3>().0.chunks(224))
            {
                row.iter_mut()
                    .zip(pixels)
                    .for_each(|(value, pixel)| *value = f32::from(pixel[channel]) * scale + shift);
                if mirrored {
                    row.reverse();
                }
            }
        }
        Ok(())
    }
}

pub fn picture_paths(folder: &str) -> Result<Vec<String>, BoxError> {
    let folder = ImageFolder::open(folder)?;
    Ok((0..folder.labels().len()).map(|index| folder.path(index)).collect())
}

pub fn images(folder: &str, threads: usize) -> Result<Epoch, BoxError> {
    let (pool, paths) = (thread_pool(threads), picture_paths(folder)?);
    Ok(Box::new(move |epoch| {
        let start = || (StockDecoder::default(), Rng::new(epoch), vec![0.0; IMAGE_VALUES]);
        pool.install(|| {
            paths.par_iter().for_each_init(start, |(decoder, rng, out), path| {
                decoder.load(path, rng, black_box(out)).unwrap()
            })
        });
        paths.len()
    }))
}

/// Each thread reads its own share of the columns into an output of its own.
pub fn parquet(path: &str, threads: usize) -> Result<Epoch, BoxError> {
    let (pool, path) = (thread_pool(threads), path.to_owned());
    let read_share = move |thread: usize| -> Result<usize, BoxError> {
        let file = SerializedFileReader::new(std::fs::File::open(&path)?)?;
        let group = file.get_row_group(0)?;
        let open =
            |column| group.get_column_reader(column).map(get_typed_column_reader::<DoubleType>);
        let mut readers = (thread..group.num_columns())
            .step_by(threads)
            .map(open)
            .collect::<Result<Vec<_>, _>>()?;
        let (width, total) = (readers.len(), group.metadata().num_rows() as usize);
        let (mut values, mut levels, mut out) = (Vec::new(), Vec::new(), vec![0f32; 8192 * width]);
        for _ in 0..total.div_ceil(8192) {
            for (column, reader) in readers.iter_mut().enumerate() {
                values.clear();
                levels.clear();
                reader.read_records(8192, Some(&mut levels), None, &mut values)?;
                out[column..]
                    .iter_mut()
                    .step_by(width)
                    .zip(&values)
                    .for_each(|(out, &value)| *out = value as f32);
            }
            black_box(&out);
        }
        Ok(total)
    };
    Ok(Box::new(move |_| pool.broadcast(|thread| read_share(thread.index()).unwrap())[0]))
}
