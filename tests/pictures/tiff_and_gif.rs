//! TIFF and GIF pixels are Pillow's, or the error says what the file is.

use std::collections::BTreeMap;

use batchwell::ErrorKind;

use crate::inputs::python;
use crate::support::*;

const BITS: u16 = 258;
const PHOTOMETRIC: u16 = 262;
const SAMPLES: u16 = 277;
const EXTRA: u16 = 338;
const FORMAT: u16 = 339;

/// An uncompressed square, from its strips or, if it has a tile width, from its tiles.
fn tiff(side: u32, chunks: &[&[u8]], tags: &[(u16, &[u32])]) -> Vec<u8> {
    let mut tags: BTreeMap<_, _> =
        tags.iter().map(|&(tag, values)| (tag, values.to_vec())).collect();
    let (offsets, lens) = if tags.contains_key(&322) { (324, 325) } else { (273, 279) };
    let mut file = b"II*\0\0\0\0\0".to_vec();
    for chunk in chunks {
        tags.entry(offsets).or_default().push(file.len() as u32);
        tags.entry(lens).or_default().push(chunk.len() as u32);
        file.extend(*chunk);
    }
    tags.extend([(256, vec![side]), (257, vec![side])]);
    let mut directory = (tags.len() as u16).to_le_bytes().to_vec();
    for (tag, values) in tags {
        let mut shorts: Vec<_> =
            values.iter().flat_map(|&value| (value as u16).to_le_bytes()).collect();
        if shorts.len() > 4 {
            let place = file.len() as u32;
            file.extend(std::mem::replace(&mut shorts, place.to_le_bytes().to_vec()));
        }
        shorts.resize(4, 0);
        directory
            .extend([u32::from(tag) | 3 << 16, values.len() as u32].map(u32::to_le_bytes).concat());
        directory.extend(shorts);
    }
    let start = file.len() as u32;
    file[4..8].copy_from_slice(&start.to_le_bytes());
    [file, directory, vec![0; 4]].concat()
}

#[test]
fn tiles_in_planes_are_put_together() {
    let tiles: Vec<_> = (0..12).map(|number| [number; 256]).collect();
    let tiles: Vec<_> = tiles.iter().map(|tile| &tile[..]).collect();
    let tags = [
        (BITS, &[8; 3][..]),
        (PHOTOMETRIC, &[2]),
        (SAMPLES, &[3]),
        (284, &[2]),
        (322, &[16]),
        (323, &[16]),
    ];
    let picture = decode(&tiff(20, &tiles, &tags)).unwrap();
    assert_eq!(
        [(15, 15), (16, 0), (19, 19)].map(|place| picture[place].0),
        [[0, 4, 8], [1, 5, 9], [3, 7, 11]]
    );
}

#[test]
fn samples_mean_what_they_do_in_pillow() {
    let pixel = |samples: &[u8], tags: &[(u16, &[u32])]| {
        let common = [(BITS, &[8][..]), (SAMPLES, &[samples.len() as u32])];
        decode(&tiff(1, &[samples], &[&common, tags].concat())).unwrap()[(0, 0)].0
    };
    assert_eq!(pixel(&[10, 50, 100, 100], &[(PHOTOMETRIC, &[2]), (EXTRA, &[1])]), [25, 127, 255]);
    assert_eq!(
        pixel(&[10, 50, 100, 100, 7], &[(PHOTOMETRIC, &[2]), (EXTRA, &[2, 0])]),
        [10, 50, 100]
    );
    assert_eq!(pixel(&[90, 7], &[(PHOTOMETRIC, &[1]), (EXTRA, &[2])]), [90; 3]);
    assert_eq!(pixel(&[0, 100, 255, 50], &[(PHOTOMETRIC, &[5])]), [205, 125, 0]);
    assert_eq!(pixel(&[0x30], &[(PHOTOMETRIC, &[0]), (BITS, &[4])]), [204; 3]);
    assert_eq!(pixel(&[0x01], &[(PHOTOMETRIC, &[1]), (BITS, &[1]), (266, &[2])]), [255; 3]);
}

#[test]
fn other_tiffs_say_what_they_are() {
    let floats =
        |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let color = [(BITS, &[32][..]), (PHOTOMETRIC, &[2]), (SAMPLES, &[3]), (FORMAT, &[3])];
    assert_eq!(
        decode(&tiff(1, &[&floats(&[0.0, 0.5, 1.0])], &color)).unwrap()[(0, 0)].0,
        [0, 128, 255]
    );
    for (file, phrase) in [
        (tiff(1, &[&floats(&[20.0, 120.0, 240.0])], &color), "floats outside 0 to 1"),
        (
            tiff(1, &[&floats(&[0.5])], &[(BITS, &[32]), (PHOTOMETRIC, &[1]), (FORMAT, &[3])]),
            "a TIFF of 32-bit floats",
        ),
        (
            tiff(
                1,
                &[&[0; 8]],
                &[(BITS, &[8]), (PHOTOMETRIC, &[1]), (SAMPLES, &[8]), (EXTRA, &[0; 7])],
            ),
            "a TIFF of 8 bands",
        ),
        (
            tiff(1, &[&[0; 2]], &[(BITS, &[16]), (PHOTOMETRIC, &[1]), (FORMAT, &[2])]),
            "signed 16-bit",
        ),
    ] {
        let error = decode(&file).unwrap_err();
        assert!(error.kind() == ErrorKind::Data && error.to_string().contains(phrase), "{error}");
    }
}

#[test]
fn a_gif_has_a_palette_colour_around_a_small_frame() {
    for (transparent, around) in [(None, [9, 8, 7]), (Some(2), [5, 5, 5])] {
        let mut encoder =
            gif::Encoder::new(Vec::new(), 2, 1, &[9, 8, 7, 1, 2, 3, 5, 5, 5]).unwrap();
        let frame =
            gif::Frame { left: 1, ..gif::Frame::from_indexed_pixels(2, 1, [1, 2], transparent) };
        encoder.write_frame(&frame).unwrap();
        let picture = decode(&encoder.into_inner().unwrap()).unwrap();
        assert_eq!(picture.into_raw(), [around, [1, 2, 3], [5, 5, 5]].concat());
    }
}

#[test]
#[ignore = "needs BATCHWELL_PYTHON"]
fn whatever_tiff_pillow_writes_decodes_as_in_pillow() {
    let folder = tempfile::tempdir().unwrap();
    let names = String::from_utf8(python("write_tiffs.py", [folder.path()])).unwrap();
    assert!(names.lines().count() > 60);
    let mut wrong = Vec::new();
    for name in names.lines() {
        let read = |suffix| {
            decode(&std::fs::read(folder.path().join(format!("{name}.{suffix}"))).unwrap())
        };
        let allowed = if name.contains("jpeg") || name.contains("YCbCr") { 4 } else { 0 };
        match read("tif").map(|ours| difference(&ours, &read("png").unwrap()).1) {
            Ok(largest) if largest <= allowed => {}
            // Pillow's names for the fax codings and for LZMA, which the `tiff` crate lacks.
            Err(error)
                if error.to_string().contains("compression")
                    && ["group3", "ccitt", "lzma", "zstd"]
                        .iter()
                        .any(|part| name.contains(part)) => {}
            other => wrong.push(format!("{name}: {other:?}")),
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
