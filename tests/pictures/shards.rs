//! WebDataset shards: reading them, and packing a folder.

use std::io::Write;
use std::path::Path;

use batchwell::image::{ImageFolder, PackOptions, Transform};
use batchwell::ndarray::Array3;
use batchwell::tar::{ShardWriter, Shards};
use batchwell::{Checkpoint, ErrorKind, Field, Loader, Result};
use image::RgbImage;

use crate::support::*;

fn tar_of(members: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, contents) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.as_ref().len() as u64);
        builder.append_data(&mut header, name.as_ref(), contents.as_ref()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Each sample as `key extension=contents …`.
pub fn listed(source: &Path) -> Result<Vec<String>> {
    let stream =
        Shards::open(source)?.map(Field::<u8, _>::new("text", [400]), |sample, mut out, _| {
            let members =
                sample.members().map(|(name, bytes)| format!(" {name}={}", bytes.escape_ascii()));
            let text = format!("{}{}", sample.key(), members.collect::<String>());
            out.fill(b' ');
            out.iter_mut().zip(text.bytes()).for_each(|(out, byte)| *out = byte);
            Ok(())
        });
    let mut lines = Vec::new();
    for batch in Loader::builder(stream).build()?.epoch(0) {
        let text = |row: &[u8]| String::from_utf8_lossy(row).trim_end().to_owned();
        lines.extend(batch?.views().as_slice().unwrap().chunks(400).map(text));
    }
    Ok(lines)
}

fn listed_from(bytes: &[u8]) -> Result<Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "shard.tar", bytes);
    listed(folder.path())
}

fn small() -> Transform<u8> {
    Transform::new().resize(6, 6).element()
}

fn pictures(source: &Path) -> Result<Vec<(Array3<u8>, i64)>> {
    rows(Loader::builder(Shards::open(source)?.images(small())).build()?.epoch(0))
}

fn in_shards_of(shard_samples: usize) -> PackOptions {
    let mut options = PackOptions::default();
    options.shard_samples = shard_samples;
    options.shuffle_seed = None;
    options
}

#[test]
fn keys_end_at_the_first_dot_of_the_file_name() {
    let long = "n".repeat(180);
    let bytes = tar_of(&[
        ("v1.2/a.TXT", "1"),
        ("v1.2/._a.TXT", "litter"),
        ("v1.2/a.seg.png", "2"),
        ("README", "no extension"),
        (&format!("{long}.txt"), "3"),
        ("b.txt", ""),
    ]);
    let expected = ["v1.2/a txt=1 seg.png=2", &format!("{long} txt=3"), "b txt="];
    assert_eq!(listed_from(&bytes).unwrap(), expected);
    assert_eq!(listed_from(&gzip(&bytes)).unwrap(), expected);
}

#[test]
fn pax_names_and_joined_archives_are_read() {
    let mut builder = tar::Builder::new(Vec::new());
    builder.append_pax_extensions([("path", "größe.txt".as_bytes())]).unwrap();
    let mut bytes = builder.get_ref().clone();
    bytes.extend([tar_of(&[("short.txt", "1")]), tar_of(&[("next.txt", "2")])].concat());
    assert_eq!(listed_from(&bytes).unwrap(), ["größe txt=1", "next txt=2"]);
}

#[test]
fn disorder_and_damage_are_errors() {
    let torn = tar_of(&[("a.jpg", "1"), ("b.jpg", "2"), ("a.cls", "3")]);
    assert_fails(listed_from(&torn), ErrorKind::Data, "\"a.cls\" is out of order");
    assert_fails(listed_from(&tar_of(&[("a.jpg", "1"); 2])), ErrorKind::Data, "twice");
    let mut bytes = tar_of(&[("a.txt", "1"), ("b.txt", "22")]);
    for len in [0, 100, 512, 600, 1024, 1537, 2048] {
        assert_fails(listed_from(&bytes[..len]), ErrorKind::Data, "cut off");
    }
    let packed = gzip(&bytes);
    assert_fails(listed_from(&packed[..packed.len() - 3]), ErrorKind::Data, "cut off");
    bytes[1024] ^= 1;
    assert_fails(listed_from(&bytes), ErrorKind::Data, "damaged");
}

#[test]
fn braces_name_shards() {
    let folder = tempfile::tempdir().unwrap();
    for number in 8..12 {
        let mut shard =
            ShardWriter::create(folder.path().join(format!("s-{number:02}.tar"))).unwrap();
        shard.add(&format!("{}{number}", "k".repeat(120)), &[("txt", b"x")]).unwrap();
        assert_fails(shard.add("a.b", &[("txt", b"x")]), ErrorKind::Config, "dot");
        shard.finish().unwrap();
    }
    let expected = [9, 10].map(|number| format!("{}{number} txt=x", "k".repeat(120)));
    assert_eq!(listed(&folder.path().join("s-{09..10}.tar")).unwrap(), expected);
    assert_fails(listed(&folder.path().join("s-{09..12}.tar")), ErrorKind::Io, "s-12.tar");
}

#[test]
fn resuming_continues_plain_and_compressed_shards() {
    let folder = tempfile::tempdir().unwrap();
    for (name, numbers) in [("a.tar", 0..600), ("b.tgz", 600..1000), ("c.tar", 1000..1256)] {
        let members: Vec<_> = numbers.map(|n| (format!("{n:0>110}.cls"), n.to_string())).collect();
        let bytes = tar_of(&members);
        write(folder.path(), name, if name == "b.tgz" { gzip(&bytes) } else { bytes });
    }
    for shuffle in [false, true] {
        let loader = || {
            let field = Field::<u32, _>::new("number", []);
            let stream = Shards::open(folder.path()).unwrap().map(field, |sample, mut out, _| {
                out.fill(str::from_utf8(sample.get("cls")?)?.parse()?);
                Ok(())
            });
            let builder = Loader::builder(stream).batch_size(128).shuffle(shuffle);
            builder.shuffle_window(300).build().unwrap()
        };
        let batches: Vec<_> = loader().epoch(1).map(Result::unwrap).collect();
        let mut all: Vec<_> = batches.iter().flat_map(|batch| batch.views().to_vec()).collect();
        for done in [1, 2, 5, 8, 10] {
            let saved = Checkpoint::from_json(&batches[done - 1].checkpoint().to_json()).unwrap();
            let rest =
                loader().resume(&saved).unwrap().flat_map(|batch| batch.unwrap().views().to_vec());
            assert_eq!(rest.collect::<Vec<_>>(), all[all.len().min(128 * done)..]);
        }
        assert_eq!(all.is_sorted(), !shuffle);
        all.sort_unstable();
        assert!(all.into_iter().eq(0..1256));
    }
}

#[test]
fn the_picture_is_chosen_over_a_mask_beside_it() {
    let (folder, photo, mask) =
        (tempfile::tempdir().unwrap(), jpeg(&scene(9, 9, 1)), png(&scene(9, 9, 2)));
    let members =
        [("a.depth.png", &mask), ("a.png", &mask), ("a.jpg", &photo), ("b.left.jpg", &photo)];
    write(folder.path(), "shard.tar", tar_of(&members));
    assert_eq!(pictures(folder.path()).unwrap(), vec![(apply(&photo, small()).unwrap(), -1); 2]);
}

#[test]
fn a_packed_folder_gives_the_same_rows() {
    let (root, out) = (album(), tempfile::tempdir().unwrap());
    let folder = ImageFolder::open(root.path()).unwrap();
    let packed = folder.pack(out.path(), &in_shards_of(5)).unwrap();
    assert_eq!((packed.shards.len(), packed.samples), (3, 12));
    let direct = rows(Loader::builder(folder.transform(small())).build().unwrap().epoch(0));
    assert_eq!(pictures(out.path()).unwrap(), direct.unwrap());
    let classes = std::fs::read_to_string(out.path().join("classes.json")).unwrap();
    assert_eq!(classes, "[\"ant\",\"bee\",\"cat\"]\n");
    assert_fails(folder.pack(out.path(), &in_shards_of(5)), ErrorKind::Config, "already");
}

#[test]
fn labels_survive_an_empty_first_shard() {
    let (root, out, mut options) = (album(), tempfile::tempdir().unwrap(), in_shards_of(1));
    write(root.path(), "ant/00.jpg", "bad");
    options.skip_bad = true;
    let packed = ImageFolder::open(root.path()).unwrap().pack(out.path(), &options).unwrap();
    assert_eq!((packed.samples, packed.skipped[0].sample()), (11, Some(0)));
    let labels: Vec<_> = pictures(out.path()).unwrap().iter().map(|row| row.1).collect();
    assert_eq!(labels, [0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2]);
}

#[test]
fn a_failed_pack_leaves_nothing_that_passes_for_the_dataset() {
    let (root, out) = (album(), tempfile::tempdir().unwrap());
    write(root.path(), "cat/11.png", "bad");
    let packed = ImageFolder::open(root.path()).unwrap().pack(out.path(), &in_shards_of(2));
    assert_fails(packed, ErrorKind::Data, "11.png");
    assert_eq!(std::fs::read_dir(out.path()).unwrap().count(), 0);
}

/// `pack` wrote it with a shorter side of 8, from these colours; the second was large, so is a JPEG.
#[test]
fn a_stored_shard_still_opens() {
    let stored =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pictures/stored/shard-000000.tar");
    let loaded = pictures(&stored).unwrap();
    assert_eq!(loaded.iter().map(|row| row.1).collect::<Vec<_>>(), [0, 1]);
    for ((ours, _), color) in loaded.iter().zip([[200, 30, 60], [20, 120, 220]]) {
        let expected = apply(&png(&RgbImage::from_pixel(6, 6, color.into())), small()).unwrap();
        assert!(ours.iter().zip(&expected).all(|(ours, expected)| ours.abs_diff(*expected) <= 2));
    }
}

#[test]
fn labels_and_pictures_are_never_guessed() {
    let picture = png(&scene(6, 6, 1));
    let labels = |members: &[(&str, &[u8])]| {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), "a.tar", tar_of(members));
        pictures(folder.path())
    };
    let first_unlabelled = labels(&[("0.png", &picture), ("1.cls", b"3"), ("1.png", &picture)]);
    assert_fails(first_unlabelled, ErrorKind::Data, "no .cls member");
    let dotted = labels(&[("cat.0.png", &picture), ("cat.1.png", &picture)]);
    assert_fails(dotted, ErrorKind::Data, "several pictures");
}
