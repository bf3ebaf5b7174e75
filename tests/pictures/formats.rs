//! The other formats, and what all formats share.

use std::io::Cursor;

use batchwell::image::Transform;
use batchwell::{ErrorKind, Rng};
use image::{ImageFormat, RgbImage};
use png::{BitDepth, ColorType};

use crate::support::*;

/// Few enough colours for a GIF to keep them.
fn poster() -> RgbImage {
    let mut picture = scene(37, 29, 1);
    picture.iter_mut().for_each(|level| *level &= 0xC0);
    picture
}

fn lossless_files() -> Vec<(ImageFormat, Vec<u8>)> {
    let encoded = |format| {
        let mut bytes = Cursor::new(Vec::new());
        poster().write_to(&mut bytes, format).unwrap();
        (format, bytes.into_inner())
    };
    let others = [ImageFormat::Bmp, ImageFormat::Gif, ImageFormat::Tiff, ImageFormat::WebP];
    others.map(encoded).into_iter().chain([(ImageFormat::Png, png(&poster()))]).collect()
}

#[test]
fn lossless_formats_give_their_pixels_in_any_crop() {
    let rng = &mut Rng::new(1);
    for (format, bytes) in lossless_files() {
        for area in (0..10).map(|_| random_part(rng, (37, 29))).chain([[0, 0, 37, 29]]) {
            assert!(after(&bytes, cropping(area)).unwrap() == part(&poster(), area), "{format:?}");
        }
    }
}

#[test]
fn a_cut_off_file_fails_whatever_the_crop() {
    for (format, bytes) in lossless_files() {
        for tenths in 1..10 {
            let result = after(&bytes[..bytes.len() * tenths / 10], cropping([0, 0, 2, 2]));
            let kind = result.err().map(|error| error.kind());
            assert_eq!(kind, Some(ErrorKind::Data), "{format:?} at {tenths} tenths");
        }
    }
}

#[test]
fn the_pixel_limit_is_exact() {
    for bytes in lossless_files().into_iter().map(|file| file.1).chain([jpeg(&poster())]) {
        after(&bytes, Transform::new().max_pixels(37 * 29)).unwrap();
        let refused = after(&bytes, Transform::new().max_pixels(37 * 29 - 1));
        assert_fails(refused, ErrorKind::Data, "37×29, over the limit of 1072 pixels");
    }
}

#[test]
fn a_huge_picture_is_refused_from_its_header() {
    let mut bytes = png(&poster());
    bytes[16..24].copy_from_slice(&[60_000u32.to_be_bytes(); 2].concat());
    assert_fails(decode(&bytes), ErrorKind::Data, "60000×60000, over the limit");
}

#[test]
fn what_is_no_picture_is_called_so() {
    assert_fails(decode(b""), ErrorKind::Data, "empty");
    assert_fails(decode(b"<html>Not found</html>"), ErrorKind::Data, "not a JPEG");
    assert_fails(decode(b"BMW and Audi are makes of car"), ErrorKind::Data, "not a JPEG");
}

#[test]
fn png_depths_palettes_and_alpha() {
    let pixels = |color, depth, samples: &[u8]| {
        let bytes = png_with((2, 1), samples, |encoder| {
            encoder.set_color(color);
            encoder.set_depth(depth);
            if color == ColorType::Indexed {
                encoder.set_palette(&[1, 2, 3, 4, 5, 6, 7, 8, 9]);
                encoder.set_trns(&[0, 9]);
            }
        });
        decode(&bytes).unwrap().into_raw()
    };
    use {BitDepth::*, ColorType::*};
    assert_eq!(pixels(Grayscale, Sixteen, &[0x40, 0x40, 0xFF, 0xFF]), [64, 64, 64, 255, 255, 255]);
    assert_eq!(pixels(Grayscale, Two, &[0b0110_0000]), [85, 85, 85, 170, 170, 170]);
    assert_eq!(pixels(GrayscaleAlpha, Eight, &[7, 0, 8, 99]), [7, 7, 7, 8, 8, 8]);
    assert_eq!(pixels(Rgba, Eight, &[1, 2, 3, 0, 4, 5, 6, 9]), [1, 2, 3, 4, 5, 6]);
    assert_eq!(pixels(Indexed, Four, &[0x20]), [7, 8, 9, 1, 2, 3]);
}

#[test]
fn a_tiff_may_have_a_palette() {
    for is_big_endian in [false, true] {
        let short = |n: u16| if is_big_endian { n.to_be_bytes() } else { n.to_le_bytes() };
        let long = |n: u32| if is_big_endian { n.to_be_bytes() } else { n.to_le_bytes() };
        for (bits, row) in [(8, [2, 15]), (4, [0x2F, 0])] {
            let mut bytes = if is_big_endian { b"MM\0*" } else { b"II*\0" }.to_vec();
            bytes.extend(long(10).into_iter().chain(row).chain(short(9)));
            let tags = [(256, 2), (257, 1), (258, bits), (259, 1), (262, 3), (273, 8), (278, 1)];
            for (tag, value) in tags.into_iter().chain([(279, bits / 4)]) {
                bytes.extend(
                    [&short(tag)[..], &short(3), &long(1), &short(value), &[0; 2]].concat(),
                );
            }
            let palette_at = bytes.len() as u32 + 16;
            bytes.extend(
                [&short(320)[..], &short(3), &long(3 << bits), &long(palette_at), &[0; 4]].concat(),
            );
            for channel in 0..3 {
                bytes.extend((0..1 << bits).flat_map(|n| short((n + 50 * channel) % 256 * 257)));
            }
            assert_eq!(decode(&bytes).unwrap().into_raw(), [2, 52, 102, 15, 65, 115]);
            assert_fails(decode(&bytes[..bytes.len() - 2]), ErrorKind::Data, "palette is damaged");
        }
    }
}

#[test]
fn a_tiff_may_be_a_bigtiff() {
    let tags = [(256, 2), (257, 1), (258, 8), (259, 1), (262, 1), (273, 16), (278, 1), (279, 2)];
    let mut bytes =
        [&b"II+\0\x08\0\0\0"[..], &18u64.to_le_bytes(), &[7, 9], &8u64.to_le_bytes()].concat();
    for (tag, value) in tags {
        bytes.extend(
            [&u16::to_le_bytes(tag)[..], &[3, 0], &1u64.to_le_bytes(), &u64::to_le_bytes(value)]
                .concat(),
        );
    }
    bytes.extend([0; 8]);
    assert_eq!(decode(&bytes).unwrap().into_raw(), [7, 7, 7, 9, 9, 9]);
}
