//! The `preview` command.

use std::io::Write;

use batchwell::audio::Features;
use batchwell::ndarray::{Array3, Array4, Axis, Ix4, IxDyn, s};
use batchwell::open::Options;
use batchwell::{AtomicFile, Batch, DType, DynLayout, printable};

use crate::args::Preview;
use crate::console::say;
use crate::notes::Notes;
use crate::outcome::{Outcome, bad_usage};
use crate::session::{build, for_this_rank, is_sound};
use crate::{overlay, source, spectrogram};

const GAP: usize = 4;

pub fn preview(Preview { out, load }: &Preview) -> Outcome {
    let (out, notes) = (&for_this_rank(out, &load.loader)?, Notes::default());
    // A spec takes only the options of what it has.
    let as_bytes = |options: &mut Options| options.dtype = Some(DType::U8);
    let mut opened = source::open(
        load,
        &notes,
        if load.spec.is_none() { as_bytes } else { |_: &mut Options| {} },
    )?;
    crate::outputs::refuse_inputs(&opened, load, [out])?;
    let fields = opened.source().fields().to_vec();
    if is_sound(&fields) && fields[0].name() == "audio" {
        opened = source::open(load, &notes, |options| options.features = Some(Features::Fbank))?;
    } else if fields.iter().any(|field| field.name() == "image" && field.dtype() != DType::U8) {
        opened = source::open(load, &notes, as_bytes)?;
    }
    let loader = build(opened.source(), load, |builder| builder.prefetch(0))?;
    let batch = loader
        .epoch(0)
        .next()
        .transpose()?
        .filter(|batch| !batch.is_empty())
        .ok_or("the first batch has no pictures")?;
    let pictures = match is_sound(loader.fields()) {
        true => spectrogram::draw(&batch)?,
        false => pictures_of(&batch)?,
    };
    let (count, _, height, width) = pictures.dim();
    // So that the sheet is about as wide as it is high.
    let columns =
        (count as f64 / (width / height).max(1) as f64).sqrt().ceil().min(count as f64) as usize;
    let mut sheet = Array3::from_elem(
        (count.div_ceil(columns) * (height + GAP) + GAP, columns * (width + GAP) + GAP, 3),
        255,
    );
    for (number, picture) in pictures.outer_iter().enumerate() {
        let (top, left) =
            (number / columns * (height + GAP) + GAP, number % columns * (width + GAP) + GAP);
        sheet
            .slice_mut(s![top..top + height, left..left + width, ..])
            .assign(&picture.permuted_axes([1, 2, 0]));
    }
    let mut bytes = Vec::new();
    let mut encoder =
        png::Encoder::new(&mut bytes, sheet.dim().1.try_into()?, sheet.dim().0.try_into()?);
    encoder.set_color(png::ColorType::Rgb);
    encoder
        .write_header()?
        .write_image_data(sheet.as_slice().ok_or("the sheet is not contiguous")?)?;
    let mut file = AtomicFile::create(out)?;
    file.write_all(&bytes)?;
    file.commit()?;
    match load.json {
        true => notes.say_with(serde_json::json!({"samples": count, "indices": batch.indices()})),
        false => say(format_args!("drew {count} pictures in {}", printable(out.display()))),
    }
}

/// Rows × red, green and blue × height × width, with any boxes and masks drawn in.
fn pictures_of(batch: &Batch<DynLayout>) -> Outcome<Array4<u8>> {
    let field = batch.fields().next().ok_or("the batch has no fields")?;
    let pictures: Array4<u8> = match (field.array::<u8, IxDyn>(), field.array::<f32, Ix4>()) {
        (Ok(gray), _) if gray.ndim() == 3 => {
            gray.insert_axis(Axis(1)).into_dimensionality()?.to_owned()
        }
        (Ok(first), _) if matches!(first.shape(), [_, 1 | 3, _, _]) => {
            first.into_dimensionality()?.to_owned()
        }
        (Ok(last), _) if matches!(last.shape(), [_, _, _, 1 | 3]) => {
            last.into_dimensionality::<Ix4>()?.permuted_axes([0, 3, 1, 2]).to_owned()
        }
        (_, Ok(unit)) if matches!(unit.shape(), [_, 1 | 3, _, _]) => {
            unit.mapv(|value| (255.0 * value).round() as u8)
        }
        _ => {
            return Err(bad_usage(format_args!(
                "preview draws pictures and sound, but this source gives {}",
                field.spec()
            )));
        }
    };
    let (count, _, height, width) = pictures.dim();
    let in_color = pictures.broadcast((count, 3, height, width));
    let mut pictures = in_color.ok_or("the pictures are neither grey nor in colour")?.to_owned();
    overlay::draw(batch, &mut pictures);
    Ok(pictures)
}
