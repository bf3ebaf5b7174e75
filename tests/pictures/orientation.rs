//! Orientation, wherever Pillow finds it.

use std::io::Write;

use image::{ImageEncoder, Rgb, RgbImage};

use crate::support::*;

const XMP: &[u8] = br#"<rdf:Description tiff:Orientation="6"/>"#;

/// White on the left, which a turn to the right brings to the top.
fn stored() -> RgbImage {
    RgbImage::from_fn(32, 16, |x, _| Rgb([if x < 16 { 255 } else { 0 }; 3]))
}

#[track_caller]
fn is_turned(file: &[u8]) -> bool {
    let picture = decode(file).unwrap();
    assert!(picture[(0, 0)][0] > 200);
    picture.dimensions() == (16, 32)
}

/// With one tag, whose value is of this TIFF type.
fn exif(kind: u8, orientation: u8) -> Vec<u8> {
    [
        &b"II*\0\x08\0\0\0\x01\0\x12\x01"[..],
        &[kind, 0, 1, 0, 0, 0, orientation, 0, 0, 0, 0, 0, 0, 0],
    ]
    .concat()
}

fn prefixed(exif: &[u8]) -> Vec<u8> {
    [b"Exif\0\0", exif].concat()
}

#[test]
fn a_jpeg_may_have_it_as_any_integer_or_in_xmp() {
    let with = |segments: &[&[u8]]| {
        jpeg_with(&stored(), |encoder| {
            segments.iter().for_each(|own| encoder.add_app_segment(1, own.to_vec()).unwrap())
        })
    };
    let xmp = [b"http://ns.adobe.com/xap/1.0/\0", XMP].concat();
    for kind in [3, 4, 6, 8, 9] {
        assert!(is_turned(&with(&[&prefixed(&exif(kind, 6))])), "{kind}");
    }
    assert!(is_turned(&with(&[&prefixed(&prefixed(&exif(3, 6)))])) && is_turned(&with(&[&xmp])));
    assert!(
        !is_turned(&with(&[&xmp, &prefixed(&exif(3, 1))]))
            && !is_turned(&with(&[&prefixed(&exif(3, 9))]))
    );
}

#[test]
fn a_png_may_have_it_in_text() {
    let packed = |text: &[u8]| {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text).unwrap();
        encoder.finish().unwrap()
    };
    let digits: String = prefixed(&exif(3, 6)).iter().map(|byte| format!("{byte:02x}")).collect();
    let profile = format!("\nexif\n      32\n{}\n{}\n", &digits[..20], &digits[20..]);
    for (kind, parts) in [
        (b"eXIf", [&[][..], &prefixed(&exif(3, 6))]),
        (b"tEXt", [b"Raw profile type exif\0", profile.as_bytes()]),
        (b"zTXt", [b"Raw profile type exif\0\0", &packed(profile.as_bytes())]),
        (b"iTXt", [b"XML:com.adobe.xmp\0\0\0\0\0", b"<tiff:Orientation>6</tiff:Orientation>"]),
        (b"iTXt", [b"XML:com.adobe.xmp\0\x01\0en\0\0", &packed(XMP)]),
    ] {
        let (mut file, mut sum) = (png(&stored()), flate2::Crc::new());
        let chunk = [kind, &parts.concat()[..]].concat();
        sum.update(&chunk);
        let end = file.len() - 12;
        file.splice(
            end..end,
            [&(chunk.len() as u32 - 4).to_be_bytes()[..], &chunk, &sum.sum().to_be_bytes()]
                .concat(),
        );
        assert!(is_turned(&file), "{}", chunk.escape_ascii());
    }
}

#[test]
fn a_webp_may_have_it_with_or_without_the_prefix() {
    for exif in [exif(3, 6), prefixed(&exif(3, 6))] {
        let mut file = Vec::new();
        let mut encoder = image::codecs::webp::WebPEncoder::new_lossless(&mut file);
        encoder.set_exif_metadata(exif).unwrap();
        encoder.write_image(&stored(), 32, 16, image::ExtendedColorType::Rgb8).unwrap();
        assert!(is_turned(&file));
    }
}
