//! Real files, against Pillow, torchvision and Python's `webdataset`.

use std::ffi::OsStr;
use std::sync::{Arc, Mutex};

use batchwell::image::{Affine, ImageFolder, Interpolation, PackOptions, Transform};
use batchwell::tar::Shards;
use batchwell::{Loader, from_fn};
use image::RgbImage;
use serde_json::json;

use crate::inputs::{data, python};
use crate::shards::listed;
use crate::support::*;

fn references(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<RgbImage> {
    let (printed, mut pictures) = (python("pictures.py", arguments), Vec::new());
    let mut rest = &printed[..];
    while !rest.is_empty() {
        let [width, height] =
            [(); 2].map(|()| u32::from_le_bytes(rest.split_off(..4).unwrap().try_into().unwrap()));
        let samples = rest.split_off(..(3 * width * height) as usize).unwrap();
        pictures.push(RgbImage::from_raw(width, height, samples.to_vec()).unwrap());
    }
    pictures
}

fn paths(folder: &ImageFolder) -> Vec<String> {
    (0..folder.labels().len()).map(|index| folder.path(index)).collect()
}

#[test]
#[ignore = "needs BATCHWELL_DATA and BATCHWELL_PYTHON"]
fn every_format_decodes_as_in_pillow() {
    let files = ["image-formats", "photos"]
        .map(|name| paths(&ImageFolder::open(data(name)).unwrap()))
        .concat();
    let expected = references(["decode".to_owned()].iter().chain(&files));
    assert!(files.len() > 230 && expected.len() == files.len());
    let mut wrong = Vec::new();
    for (path, expected) in files.iter().zip(&expected) {
        let bytes = std::fs::read(path).unwrap();
        let is_lossy = path.ends_with(".jpg") || path.contains("lossy");
        match decode(&bytes).map(|ours| difference(&ours, expected)) {
            Ok((_, 0)) => {}
            // Pillow cuts 16-bit colour to 8 bits, where we round.
            Ok((_, 1)) if !is_lossy && path.contains("16") => {}
            Ok((mean, largest)) if is_lossy && mean < 1.5 => {
                println!("{path}: {mean:.3}, {largest}")
            }
            other => wrong.push(format!("{path}: {other:?}")),
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[ignore = "needs BATCHWELL_DATA and BATCHWELL_PYTHON"]
fn eval_agrees_with_torchvision_on_imagenet() {
    let folder = ImageFolder::open(data("imagenet-500")).unwrap();
    let expected = references(["eval".to_owned()].into_iter().chain(paths(&folder)));
    let images = folder.transform(Transform::eval(224).channels_last(true).element());
    let ours = rows(Loader::builder(images).build().unwrap().epoch(0)).unwrap();
    assert_eq!((ours.len(), expected.len()), (500, 500));
    let mut apart: Vec<_> = (0..500)
        .map(|index| {
            let samples = ours[index].0.as_slice().unwrap().to_vec();
            let picture = RgbImage::from_raw(224, 224, samples).unwrap();
            (difference(&picture, &expected[index]), folder.path(index))
        })
        .collect();
    apart.sort_by(|a, b| b.0.0.total_cmp(&a.0.0));
    let largest = apart.iter().map(|picture| picture.0.1).max().unwrap();
    println!("median {:.3}, largest {largest}, worst {:#?}", apart[250].0.0, &apart[..3]);
    assert!(apart[0].0.0 < 1.5);
}

fn warping(set: impl FnOnce(&mut Affine)) -> Transform {
    let mut warp = Affine::default();
    set(&mut warp);
    step(move |canvas| canvas.affine(&warp))
}

#[test]
#[ignore = "needs BATCHWELL_DATA and BATCHWELL_PYTHON"]
fn each_augmentation_agrees_with_torchvision() {
    let (new, bicubic) = (Transform::new, Interpolation::Bicubic);
    let general = |warp: &mut Affine| {
        (warp.degrees, warp.translate, warp.scale, warp.shear) =
            (17.0, [9.0, -5.0], 1.2, [8.0, -6.0])
    };
    let smooth = |warp: &mut Affine| {
        general(warp);
        warp.interpolation = Interpolation::Bilinear;
    };
    // Each name is a key in the script; each number is the mean difference that is allowed.
    let cases = [
        ("resize", new().resize(333, 97), 0.3),
        ("bicubic", new().interpolation(bicubic).shorter_side(111), 0.3),
        ("nearest", new().interpolation(Interpolation::Nearest).resize(133, 97), 0.3),
        ("resized_crop", cropping([30, 20, 201, 150]).resize(64, 64), 0.3),
        ("center_crop", new().center_crop(311, 224), 0.0),
        ("fit", new().fit(100, 100), 0.3),
        ("pad", new().fill_color([1, 2, 3]).pad(5), 0.0),
        ("horizontal_flip", new().horizontal_flip(1.0), 0.0),
        ("vertical_flip", new().vertical_flip(1.0), 0.0),
        ("rotate", warping(|warp| warp.degrees = -25.0), 0.1),
        ("affine", warping(general), 0.1),
        ("affine_bilinear", warping(smooth), 0.1),
        (
            "corner_shear",
            warping(|warp| (warp.shear, warp.center) = ([0.0, 12.0], Some([0.0; 2]))),
            0.1,
        ),
        ("brightness", step(|canvas| canvas.brightness(1.4)), 0.1),
        ("contrast", step(|canvas| canvas.contrast(0.6)), 0.1),
        ("saturation", step(|canvas| canvas.saturation(1.7)), 0.1),
        ("hue", step(|canvas| canvas.hue(-0.2)), 0.6),
        ("grey", new().random_grayscale(1.0), 0.0),
        ("blur", new().gaussian_blur(9, 1.5..=1.5), 0.1),
        ("sharpness", step(|canvas| canvas.sharpness(1.8)), 0.1),
        ("posterize", step(|canvas| canvas.posterize(3)), 0.0),
        ("solarize", step(|canvas| canvas.solarize(120.0)), 0.0),
        ("autocontrast", step(|canvas| canvas.autocontrast()), 0.1),
        ("equalize", step(|canvas| canvas.equalize()), 0.0),
    ];
    let (photo, mut wrong) = (data("photos/chelsea.png"), Vec::new());
    let names = cases.iter().map(|case| case.0);
    let expected = references(["augment", photo.to_str().unwrap()].into_iter().chain(names));
    assert_eq!(expected.len(), cases.len());
    for ((name, transform, allowed), expected) in cases.into_iter().zip(expected) {
        let ours = after(&std::fs::read(&photo).unwrap(), transform).unwrap();
        let (mean, largest) = difference(&ours, &expected);
        println!("{name}: {mean:.4}, {largest}");
        wrong.extend((mean > allowed).then_some(name));
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
#[ignore = "needs BATCHWELL_DATA and BATCHWELL_PYTHON"]
fn policies_give_only_what_torchvisions_can() {
    let photo = data("photos/chelsea.png");
    let bytes = png(&after(&std::fs::read(&photo).unwrap(), cropping([150, 90, 71, 53])).unwrap());
    // Warps settle a tie between two nearest pixels differently, in a row or two.
    let is_like = |ours: &[u8], theirs: &[u8]| {
        let mut unlike =
            ours.iter().zip(theirs).filter(|(ours, theirs)| ours.abs_diff(**theirs) > 1);
        unlike.nth(ours.len() / 20).is_none()
    };
    let whole = Transform::new().center_crop(53, 71).channels_last(true).element::<u8>();
    for (name, policy) in
        [("rand", whole.clone().rand_augment(1, 9)), ("trivial", whole.trivial_augment())]
    {
        let possible = references(["policy", photo.to_str().unwrap(), name]);
        let mut is_seen = vec![false; possible.len()];
        for index in 0..300 {
            let ours = apply_and(&bytes, policy.clone(), index, |_, _| Ok(())).unwrap();
            let like = |&n: &usize| is_like(ours.as_slice().unwrap(), &possible[n]);
            let matches: Vec<_> = (0..possible.len()).filter(like).collect();
            assert!(!matches.is_empty(), "{name}: draw {index}");
            matches.into_iter().for_each(|n| is_seen[n] = true);
        }
        let seen = is_seen.iter().filter(|&&is_seen| is_seen).count();
        println!("{name}: 300 draws gave {seen} of {} outcomes", possible.len());
        assert!(seen >= possible.len().min(150));
    }
}

/// The left, top, width and height of random resized crops.
fn our_crops((width, height): (u32, u32), count: usize) -> Vec<[f64; 4]> {
    let crops = Arc::new(Mutex::new(Vec::new()));
    let (kept, pixels) =
        (crops.clone(), batchwell::ndarray::Array3::zeros((height as usize, width as usize, 1)));
    let transform =
        Transform::new().interpolation(Interpolation::Nearest).random_resized_crop(1, 1);
    let dataset = from_fn(count, transform.field("image").unwrap(), move |_, out, cx| {
        let geometry = transform.apply_to_pixels(pixels.view(), out, cx)?;
        // Where any one pixel inside the crop lands gives its place and size.
        let cells = (0..width)
            .step_by(4)
            .flat_map(|x| (0..height).step_by(4).map(move |y| (x as f32, y as f32)));
        let (x, y, [left, top, right, bottom]) = cells
            .filter_map(|(x, y)| Some((x, y, geometry.map_box([x, y, x + 1.0, y + 1.0])?)))
            .find(|(_, _, [left, top, right, bottom])| (right - left).min(bottom - top) > 1e-4)
            .ok_or("the crop holds no cell")?;
        let (across, down) = (1.0 / (right - left), 1.0 / (bottom - top));
        let crop = [x - left * across, y - top * down, across, down];
        kept.lock().unwrap().push(crop.map(|value| f64::from(value.round())));
        Ok(())
    });
    Loader::builder(dataset).build().unwrap().epoch(0).for_each(|batch| drop(batch.unwrap()));
    std::mem::take(&mut crops.lock().unwrap())
}

#[test]
#[ignore = "needs BATCHWELL_PYTHON"]
fn random_crops_have_torchvisions_distribution() {
    const COUNT: usize = 5000;
    // The second is so wide that most draws fail, and the central fallback is common.
    let sizes = [(64, 48), (160, 16)];
    let theirs: Vec<Vec<[f64; 4]>> =
        serde_json::from_slice(&python("crops.py", [COUNT.to_string(), json!(sizes).to_string()]))
            .unwrap();
    assert_eq!(theirs.len(), sizes.len());
    for (size, theirs) in sizes.into_iter().zip(theirs) {
        let ours = our_crops(size, COUNT);
        for (which, name) in ["left", "top", "width", "height"].into_iter().enumerate() {
            let share = |crops: &[[f64; 4]], limit: u32| {
                crops.iter().filter(|crop| crop[which] <= limit.into()).count() as f64
                    / COUNT as f64
            };
            let gaps =
                (0..=size.0).map(|limit| (share(&ours, limit) - share(&theirs, limit)).abs());
            let distance = gaps.fold(0.0, f64::max);
            println!("{size:?} {name}: {distance:.4}");
            // Kolmogorov and Smirnov's bound, at a level of 0.001.
            assert!(distance < 1.95 * (2.0 / COUNT as f64).sqrt());
        }
    }
}

#[test]
#[ignore = "needs BATCHWELL_DATA"]
fn webdatasets_own_shards_load() {
    let transform = Transform::new().center_crop(28, 28).grayscale(true).element();
    let stream = Shards::open(data("webdataset/sample.tgz")).unwrap().images(transform);
    let digits = rows(Loader::builder(stream).build().unwrap().epoch(0)).unwrap();
    let unzipped = |name| {
        let file = std::fs::File::open(data("mnist").join(name)).unwrap();
        let mut bytes = Vec::new();
        std::io::copy(&mut flate2::read::GzDecoder::new(file), &mut bytes).unwrap();
        bytes
    };
    let labels = unzipped("t10k-labels-idx1-ubyte.gz");
    assert!(
        digits.iter().map(|row| row.1).eq(labels[18..108].iter().map(|&label| i64::from(label)))
    );
    assert!(digits.iter().all(|row| row.0.iter().any(|&level| level > 200)));
    let texts = listed(&data("webdataset/compressed.tar")).unwrap();
    assert!(
        texts.len() == 3 && texts.iter().all(|text| text.contains(" txt.gz=\\x1f\\x8b")),
        "{texts:?}"
    );
    assert_eq!(listed(&data("webdataset/mpdata.tar")).unwrap().len(), 100);
}

#[test]
#[ignore = "needs BATCHWELL_PYTHON"]
fn python_reads_what_pack_wrote() {
    let (root, out, mut options) = (album(), tempfile::tempdir().unwrap(), PackOptions::default());
    (options.shard_samples, options.shorter_side, options.shuffle_seed) = (5, Some(30), Some(1));
    let packed = ImageFolder::open(root.path()).unwrap().pack(out.path(), &options).unwrap();
    let mut samples: Vec<(String, u32, u32, u32)> =
        serde_json::from_slice(&python("read_shards.py", packed.shards)).unwrap();
    assert!(!samples.is_sorted());
    samples.sort();
    let expected = (0..12).map(|number| {
        let (width, height) = (31 + number, 45 - 2 * number);
        let shorter = width.min(height).max(30);
        (format!("{number:09}"), number / 4, width * 30 / shorter, height * 30 / shorter)
    });
    assert_eq!(samples, expected.collect::<Vec<_>>());
}
