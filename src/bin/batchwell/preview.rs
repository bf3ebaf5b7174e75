//! The `preview` command.

use std::io::Write;

use batchwell::audio::Features;
use batchwell::ndarray::{Array3, Array4, ArrayViewD, Axis, Ix4, IxDyn, s};
use batchwell::open::{Options, OutputInfo, OutputKind};
use batchwell::{AtomicFile, Batch, DType, DynLayout, FieldSpec, FieldView, printable};

use crate::args::Preview;
use crate::console::say;
use crate::loading::{build, for_this_rank};
use crate::notes::Notes;
use crate::outcome::{Outcome, bad_usage};
use crate::{overlay, source, spectrogram, values};

const GAP: usize = 4;
const PICTURES: [OutputKind; 2] = [OutputKind::Pictures, OutputKind::PicturesInBuckets];

pub fn preview(Preview { out, load }: &Preview) -> Outcome {
    let (out, notes) = (&for_this_rank(out, &load.loader)?, Notes::default());
    // A spec takes only the options of what it has.
    let as_bytes = |options: &mut Options| options.dtype = Some(DType::U8);
    let mut opened = source::open(
        load,
        &notes,
        if load.spec.is_none() { as_bytes } else { |_: &mut Options| {} },
    )?;
    crate::overwrites::refuse_inputs(&opened, load, [out])?;
    let (source, outputs) = (opened.source(), opened.outputs());
    let some_field = |kinds: &[OutputKind], passes: fn(&FieldSpec) -> bool| {
        let is_of_kind = |field: &&FieldSpec| {
            outputs.iter().any(|own| own.name == field.name() && kinds.contains(&own.kind))
        };
        source.fields().iter().filter(is_of_kind).any(passes)
    };
    let has_waveforms = some_field(&[OutputKind::Sound], |field| field.shape().len() == 1);
    let has_floats = some_field(&PICTURES, |field| field.dtype() != DType::U8);
    if has_waveforms || has_floats {
        opened = source::open(load, &notes, |options| {
            options.features = has_waveforms.then_some(Features::Fbank).or(options.features);
            options.dtype = has_floats.then_some(DType::U8).or(options.dtype);
        })?;
    }
    let loader = build(opened.source(), load, |builder| builder.prefetch(0))?;
    let batch = loader
        .epoch(0)
        .next()
        .transpose()?
        .filter(|batch| !batch.is_empty())
        .ok_or("the first batch has no pictures")?;
    let (mut sheets, mut count, mut values) = (Vec::new(), 0, serde_json::Map::new());
    for (name, pictures) in drawn_fields(&batch, &opened.outputs())? {
        count += pictures.dim().0;
        sheets.push((name, sheet_of(&pictures)));
    }
    if outputs.iter().any(|own| own.is_named) {
        let is_drawn =
            |field: &FieldView<'_>| sheets.iter().any(|(name, _)| name == field.spec().name());
        // Masks have been drawn too.
        for field in batch.fields().filter(|field| !is_drawn(field) && field.shape().len() <= 2) {
            values.insert(field.spec().name().to_owned(), values::rows(field)?.into());
        }
    }
    if !sheets.is_empty() {
        write_png(&stacked(sheets.iter().map(|(_, sheet)| sheet)), out)?;
    }
    if load.json {
        return notes.say_with(serde_json::json!({"samples": batch.len(), "indices": batch.indices(), "values": values}));
    }
    for row in 0..batch.len() {
        for (name, rows) in &values {
            say(printable(format_args!(
                "sample {} {name} {}",
                batch.indices()[row],
                abridged(&rows[row])
            )))?;
        }
    }
    let names: Vec<_> = sheets.iter().map(|(name, _)| &**name).collect();
    match names.len() {
        0 => say("no field holds pictures or sound, so nothing was drawn"),
        1 => say(format_args!("drew {count} pictures in {}", printable(out.display()))),
        _ => say(printable(format_args!(
            "drew {count} pictures in {}; from the top: {}",
            out.display(),
            names.join(", ")
        ))),
    }
}

fn abridged(value: &serde_json::Value) -> String {
    const SHOWN: usize = 160;
    let text = value.to_string();
    text.char_indices().nth(SHOWN).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

/// The name and the pictures of each field that has any. A file of arrays has no outputs, and its first field is tried.
fn drawn_fields(
    batch: &Batch<DynLayout>,
    outputs: &[OutputInfo],
) -> Outcome<Vec<(String, Array4<u8>)>> {
    let mut drawn = Vec::new();
    for output @ OutputInfo { name, prefix, kind, .. } in outputs {
        if *kind == OutputKind::Sound {
            drawn.push((name.clone(), spectrogram::draw(batch, output)?));
        } else if PICTURES.contains(kind) {
            let mut pictures = pictures_of(batch.field(name)?)?;
            if pictures.dim().0 == batch.len() {
                overlay::draw(batch, prefix, &mut pictures);
            }
            drawn.push((name.clone(), pictures));
        }
    }
    if drawn.is_empty() && !outputs.iter().any(|own| own.is_named) {
        let first = batch.fields().next().ok_or("the batch has no fields")?;
        drawn.push((first.spec().name().to_owned(), pictures_of(first)?));
    }
    Ok(drawn)
}

/// Height × width × red, green and blue.
fn sheet_of(pictures: &Array4<u8>) -> Array3<u8> {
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
    sheet
}

fn stacked<'a>(sheets: impl Iterator<Item = &'a Array3<u8>> + Clone) -> Array3<u8> {
    let height = sheets.clone().map(|sheet| sheet.dim().0).sum();
    let width = sheets.clone().map(|sheet| sheet.dim().1).max().unwrap_or(0);
    let (mut all, mut top) = (Array3::from_elem((height, width, 3), 255), 0);
    for sheet in sheets {
        all.slice_mut(s![top..top + sheet.dim().0, ..sheet.dim().1, ..]).assign(sheet);
        top += sheet.dim().0;
    }
    all
}

fn write_png(sheet: &Array3<u8>, out: &std::path::Path) -> Outcome {
    let mut bytes = Vec::new();
    let mut encoder =
        png::Encoder::new(&mut bytes, sheet.dim().1.try_into()?, sheet.dim().0.try_into()?);
    encoder.set_color(png::ColorType::Rgb);
    encoder
        .write_header()?
        .write_image_data(sheet.as_slice().ok_or("the sheet is not contiguous")?)?;
    let mut file = AtomicFile::create(out)?;
    file.write_all(&bytes)?;
    Ok(file.commit()?)
}

/// Rows × red, green and blue × height × width. Each view of a sample is a row.
fn pictures_of(field: FieldView<'_>) -> Outcome<Array4<u8>> {
    let without_views = |all: ArrayViewD<'_, u8>| match *all.shape() {
        [rows, views, first, second, third] => {
            all.to_shape(IxDyn(&[rows * views, first, second, third])).map(|own| own.into_owned())
        }
        _ => Ok(all.to_owned()),
    };
    let bytes = field.array::<u8, IxDyn>().ok().map(without_views).transpose()?;
    let pictures: Array4<u8> = match (bytes, field.array::<f32, Ix4>()) {
        (Some(gray), _) if gray.ndim() == 3 => {
            gray.insert_axis(Axis(1)).into_dimensionality()?.to_owned()
        }
        (Some(first), _) if matches!(first.shape(), [_, 1 | 3, _, _]) => {
            first.into_dimensionality()?.to_owned()
        }
        (Some(last), _) if matches!(last.shape(), [_, _, _, 1 | 3]) => {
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
    Ok(in_color.ok_or("the pictures are neither grey nor in colour")?.to_owned())
}
