//! COCO, VOC, YOLO and mask files, sound and bad.

use batchwell::ErrorKind::{Config, Data};
use batchwell::image::{AnnotatedFolder, Targets, Transform};
use batchwell::ndarray::{Ix4, s};
use png::{BitDepth, ColorType};
use serde_json::{Value, json};

use crate::support::*;
use crate::targets::*;

fn coco(annotations: Value) -> String {
    let images = json!([
        {"id": 8, "file_name": "b.png", "width": 40, "height": 20},
        {"id": 7, "file_name": "a.png", "width": 40, "height": 20},
    ]);
    let categories = json!([
        {"id": 1, "name": "person", "keypoints": ["nose", "left_eye", "right_eye"]},
        {"id": 3, "name": "car"},
    ]);
    json!({"annotations": annotations, "images": images, "categories": categories}).to_string()
}

fn voc(name: &str, [left, top, right, bottom]: [&str; 4]) -> String {
    format!(
        "<annotation><size><width>40</width><height>20</height></size>\n<object><name>{name}</name>\
         <part><name>hand</name><bndbox><xmin>0</xmin></bndbox></part><difficult>1</difficult>\
         <bndbox><ymin>{top}</ymin><xmin>{left}</xmin><xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox>\
         </object></annotation>"
    )
}

#[test]
fn coco_gives_boxes_crowds_and_ids_and_an_empty_picture_is_a_sample() {
    let project = Project::new(&["a.png", "b.png", "unlisted.png"]);
    let annotations = json!([
        {"image_id": 7, "category_id": 3, "bbox": [1, 2, 10, 5.5]},
        {"image_id": "7", "category_id": 1, "bbox": [30, -4, 20, 10], "iscrowd": 1},
        {"image_id": 7, "category_id": 1, "bbox": [5, 5, 0, 3]},
    ]);
    project.write("coco.json", format!("\u{FEFF}{}", coco(annotations)));
    let folder = project.annotated("coco.json").unwrap();
    assert_eq!(folder.classes(), ["0", "person", "2", "car"]);
    let notes = folder.notes().join("\n");
    assert!(notes.contains("unlisted.png") && notes.contains("1 boxes have no area"), "{notes}");

    let batch = as_they_are(&folder).unwrap();
    assert_eq!(values::<f32>(&batch, "boxes")[..8], [1.0, 2.0, 11.0, 7.5, 30.0, 0.0, 40.0, 6.0]);
    assert_eq!(values::<i64>(&batch, "box_labels"), [3, 1, -1, -1]);
    assert_eq!(values::<u8>(&batch, "box_crowd"), [0, 1, 0, 0]);
    assert_eq!(values::<i64>(&batch, "image_id"), [7, 8]);
    assert_eq!(values::<i64>(&batch, "source_size"), [20, 40, 20, 40]);
}

#[test]
fn a_polygon_and_both_run_length_forms_give_one_mask() {
    let project = Project::new(&["a.png", "b.png"]);
    // Columns 2 and 3 of rows 4 to 6. Runs go down the columns.
    let shapes = [
        json!([[2, 4, 4, 4, 4, 7, 2, 7]]),
        json!({"size": [20, 40], "counts": [44, 3, 17, 3, 733]}),
        json!({"size": [20, 40], "counts": "\\13a00\\f0"}),
    ];
    let object = |shape| json!({"image_id": 7, "category_id": 1, "bbox": [2, 4, 2, 3], "segmentation": shape});
    project.write("coco.json", coco(shapes.map(object).into()));
    let folder = project.open(|targets| {
        targets.annotations = Some("coco.json".into());
        targets.instance_masks = true;
    });
    let batch = as_they_are(&folder.unwrap()).unwrap();
    let masks = batch.array::<u8, Ix4>("box_masks").unwrap();
    assert_eq!((masks.dim(), masks.sum()), ((2, 3, 20, 40), 18));
    assert_eq!(masks.slice(s![0, .., 4..7, 2..4]).sum(), 18);
}

#[test]
fn keypoints_change_sides_in_a_mirror_and_vanish_outside_the_crop() {
    let project = Project::new(&["a.png", "b.png"]);
    let points = [35, 5, 2, 10, 6, 1, 14, 7, 2];
    let object =
        json!({"image_id": 7, "category_id": 1, "bbox": [0, 0, 40, 20], "keypoints": points});
    project.write("coco.json", coco(json!([object])));
    let folder = project.open(|targets| {
        targets.annotations = Some("coco.json".into());
        targets.keypoints = true;
    });
    let transform = cropping([0, 0, 20, 20]).resize(20, 20).horizontal_flip(1.0).element();
    let batch = whole_batch(folder.unwrap().transform(transform), 0).unwrap();
    assert_eq!(values::<f32>(&batch, "keypoints")[..9], [0., 0., 0., 6., 7., 2., 10., 6., 1.]);
}

#[test]
fn a_senseless_coco_object_makes_its_picture_bad_by_file_and_place() {
    let cases = [
        ("bbox", json!([5, 5, -2, 3]), "negative width"),
        ("bbox", json!([50, 5, 2, 3]), "outside the picture"),
        ("bbox", json!([5, 5, 2]), "not four numbers"),
        ("bbox", json!([5, 5, 1e300, 2]), "not a finite number"),
        ("category_id", json!(2), "not among the categories"),
        ("segmentation", json!([[1, 2, 3]]), "segmentation"),
        ("segmentation", json!({"size": [20, 40], "counts": [5]}), "do not add up"),
        ("segmentation", json!({"size": [1, 5], "counts": [5]}), "5×1"),
    ];
    for (key, value, cause) in cases {
        let project = Project::new(&["a.png", "b.png"]);
        let sound = json!({"image_id": 7, "category_id": 1, "bbox": [1, 1, 2, 2], "segmentation": [[1, 1, 3, 1, 3, 3]]});
        let mut bad = sound.clone();
        bad[key] = value;
        project.write("coco.json", coco(json!([sound, bad])));
        let folder = project.open(|targets| {
            targets.annotations = Some("coco.json".into());
            targets.instance_masks = true;
        });
        let folder = folder.unwrap();
        for words in ["coco.json", "annotation number 2", cause] {
            assert_fails(as_they_are(&folder), Data, words);
        }
    }
}

#[test]
fn broken_or_foreign_coco_json_is_refused_at_once() {
    let (project, sound) = (Project::new(&["a.png"]), coco(json!([])));
    let cases = [
        (&sound[..sound.len() - 9], "line 1 column"),
        ("[]", "an object with `images`"),
        (
            &coco(json!([{"image_id": 7, "caption": "a cat"}])),
            "none of its annotations has a `bbox`",
        ),
        (&sound.replace("a.png", "c.png"), "nothing there goes with a picture"),
        (&format!("{{\"images\": {}", "[".repeat(100_000)), "recursion limit"),
    ];
    for (text, words) in cases {
        project.write("coco.json", text);
        assert_fails(project.annotated("coco.json"), Data, words);
    }
}

#[test]
fn voc_classes_are_in_byte_order_unless_they_are_given() {
    let project = Project::new(&["a.png", "b.png", "c.png"]);
    project.write("voc/a.xml", voc("zebra", ["1", "2", "11.5", "30"]));
    project
        .write("voc/b.xml", voc("cat &amp; d&#111;g", ["3", "4", "5", "6"]).replace('\n', "\r\n"));
    let folder = project.annotated("voc").unwrap();
    assert_eq!(folder.classes(), ["cat & dog", "zebra"]);
    let batch = as_they_are(&folder).unwrap();
    assert_eq!(values::<f32>(&batch, "boxes")[..8], [1.0, 2.0, 11.5, 20.0, 3.0, 4.0, 5.0, 6.0]);
    assert_eq!(values::<i64>(&batch, "box_labels"), [1, 0, -1]);
    assert_eq!(values::<u8>(&batch, "box_difficult"), [1, 1, 0]);

    let mut targets = Targets::default();
    targets.annotations = Some(project.0.path().join("voc"));
    let with = |classes: &[&str]| {
        let mut targets = targets.clone();
        targets.classes = classes.iter().map(|&name| name.to_owned()).collect();
        AnnotatedFolder::open(project.0.path().join("images"), &targets)
    };
    let batch = as_they_are(&with(&["zebra", "ant", "cat & dog"]).unwrap()).unwrap();
    assert_eq!(values::<i64>(&batch, "box_labels"), [0, 2, -1]);
    assert_fails(with(&["zebra"]), Data, "cat & dog");
}

#[test]
fn a_bad_voc_file_is_a_bad_sample_and_entities_are_not_expanded() {
    let (project, corners) = (Project::new(&["a.png"]), ["1", "2", "3", "4"]);
    let declared = format!("<!DOCTYPE a [<!ENTITY own \"cat\">]>{}", voc("&own;", corners));
    let cases = [
        (declared, "line 2: it uses the entity &own;"),
        (voc("cat", ["9", "2", "3", "4"]), "line 2: the box from (9, 2) to (3, 4)"),
        (voc("cat", ["x", "2", "3", "4"]), "<xmin> is \"x\""),
        (voc("cat", corners).replace("</annotation>", ""), "cut off"),
        (voc("cat", corners).replace(">40<", ">80<"), "80×20, but the picture is 40×20"),
        (String::new(), "no <annotation>"),
    ];
    for (text, cause) in cases {
        project.write("voc/a.xml", text);
        let folder = project.annotated("voc").unwrap();
        assert_fails(as_they_are(&folder), Data, "a.xml");
        assert_fails(as_they_are(&folder), Data, cause);
    }
}

#[test]
fn yolo_keeps_its_class_numbers() {
    let project = Project::new(&["a.png", "b.png", "c.png"]);
    project.write("labels/a.txt", "\u{FEFF}5 0.5 0.5 0.5 0.5\r\n\r\n2.0\t0.9 0.5 0.4 1\r\n");
    project.write("labels/b.txt", "");
    project.write("labels/c.txt", "0 0.25 0.25 0.5 0.25 0.5 1");
    project.write("labels/classes.txt", "ant\nbee\ncat\n");
    let folder = project.annotated("labels").unwrap();
    assert_eq!(folder.classes(), ["ant", "bee", "cat", "3", "4", "5"]);
    let batch = as_they_are(&folder).unwrap();
    assert_eq!(values::<i64>(&batch, "box_labels"), [5, 2, -1, -1, 0, -1]);
    let boxes = values::<f32>(&batch, "boxes");
    assert_close(&boxes[..8], &[10., 5., 30., 15., 28., 0., 40., 20.], 1e-4);
    assert_close(&boxes[16..20], &[10., 5., 20., 20.], 1e-4);
}

#[test]
fn a_bad_yolo_line_is_named() {
    let project = Project::new(&["a.png"]);
    let cases = [
        ("cat 0.5 0.5 0.1 0.1", "the class is \"cat\""),
        ("-1 0.5 0.5 0.1 0.1", "the class is \"-1\""),
        ("0 20 10 4 4", "20 is not a share"),
        ("0 nan 0.5 0.1 0.1", "NaN is not a share"),
        ("0 0,5 0,5 0,1 0,1", "\"0,5\" is not a number"),
        ("0 0.5 0.5 0.1 0.1 0.98", "it has 5 numbers"),
        ("0 0.5 0.5 -0.1 0.1", "the box from"),
    ];
    for (line, cause) in cases {
        project.write("labels/a.txt", format!("0 0.5 0.5 0.1 0.1\n{line}\n"));
        let folder = project.annotated("labels").unwrap();
        assert_fails(as_they_are(&folder), Data, &format!("a.txt: line 2: {cause}"));
    }
}

#[test]
fn masks_of_every_depth_give_their_numbers() {
    let project = Project::new(&["deep.png", "grey.png", "palette.png", "without.png"]);
    let size = (40, 20);
    let deep = png_with(size, &[1, 44].repeat(800), |png| png.set_depth(BitDepth::Sixteen));
    let palette = png_with(size, &[0x22; 400], |png| {
        png.set_color(ColorType::Indexed);
        png.set_depth(BitDepth::Four);
        png.set_palette(vec![200; 9]);
    });
    project.write("masks/deep.png", deep);
    project.write("masks/grey.png", png_with(size, &[7; 800], |_| {}));
    project.write("masks/palette.png", palette);
    let folder = project.open(|targets| targets.masks = Some("masks".into())).unwrap();
    assert!(folder.notes()[0].contains("without.png"));
    let batch = whole_batch(folder.transform(Transform::new().fit(4, 2).element()), 0).unwrap();
    let expected = [300, 7, 2].map(|class| [255, 255, class, class, 255, 255, 255, 255]);
    assert_eq!(values::<i64>(&batch, "mask"), expected.as_flattened());

    project.write("masks/grey.png", png_with((4, 2), &[7; 8], |_| {}));
    assert_fails(as_they_are(&folder), Data, "grey.png: the mask is 4×2");
    project.write("masks/grey.png", png(&scene(40, 20, 1)));
    assert_fails(as_they_are(&folder), Data, "masks/grey.png");
}

#[test]
fn a_name_that_fits_two_pictures_is_refused() {
    let project = Project::new(&["train/a.png", "valid/a.png"]);
    project.write("labels/a.txt", "0 0.5 0.5 0.1 0.1");
    assert_fails(project.annotated("labels"), Data, "both it and");
    assert_fails(project.open(|targets| targets.keypoints = true), Config, "need annotations");
}

#[test]
fn a_mask_of_many_polygons_is_their_union() {
    let project = Project::new(&["a.png", "b.png"]);
    let square = |x: usize, y: usize| json!([x, y, x + 2, y, x + 2, y + 2, x, y + 2]);
    let corners = [(0, 0), (1, 1), (38, 18), (20, 5), (20, 5), (39, 0)];
    let object = json!({"image_id": 7, "category_id": 1, "bbox": [0, 0, 40, 20],
                        "segmentation": corners.map(|(x, y)| square(x, y))});
    project.write("coco.json", coco(json!([object])));
    let folder = project.open(|targets| {
        targets.annotations = Some("coco.json".into());
        targets.instance_masks = true;
    });
    let is_inside = |at: usize| {
        corners
            .iter()
            .any(|&(x, y)| (x..x + 2).contains(&(at % 40)) && (y..y + 2).contains(&(at / 40)))
    };
    let masks = values::<u8>(&as_they_are(&folder.unwrap()).unwrap(), "box_masks");
    assert_eq!(masks[..800], (0..800).map(|at| u8::from(is_inside(at))).collect::<Vec<_>>());
}
