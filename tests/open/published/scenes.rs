//! Detection and segmentation. Each dataset has a picture for training with an object of class 0, and one for
//! validation with an object of class 1.

use serde_json::json;

use crate::files::program::Export;
use crate::support::*;

const SPLITS: [(&str, u8); 2] = [("train", 0), ("val", 1)];
const AS_STORED: &str = "--size 2 --transform resize --dtype u8 --grayscale";

fn coco(name: &str, class: u8) -> String {
    let object = json!({"id": 1, "image_id": 1, "category_id": class, "bbox": [0, 0, 1, 2]});
    let categories = json!([{"id": 0, "name": "ant"}, {"id": 1, "name": "bee"}]);
    json!({"images": [{"id": 1, "file_name": name}], "annotations": [object], "categories": categories}).to_string()
}

fn voc(class: u8) -> String {
    let (name, corners) = (
        ["ant", "bee"][usize::from(class)],
        "<xmin>0</xmin><ymin>0</ymin><xmax>1</xmax><ymax>2</ymax>",
    );
    format!(
        "<annotation><object><name>{name}</name><bndbox>{corners}</bndbox></object></annotation>"
    )
}

/// In a path or a text, `<S>` is the split. A picture's level is its class, and so is a mask's. `boxes` stands for
/// the annotations in the format of the path's extension.
fn dataset(files: &[(&str, &str)]) -> Folder {
    let folder = folder();
    for ((split, class), (path, text)) in
        SPLITS.into_iter().flat_map(|own| files.iter().map(move |file| (own, file)))
    {
        let path = format!("set/{}", path.replace("<S>", split));
        let contents = match (*text, path.rsplit('.').next().unwrap()) {
            (_, "png") => picture(class),
            ("boxes", "json") => coco(&format!("{split}1.png"), class).into(),
            ("boxes", "xml") => voc(class).into(),
            ("boxes", _) => format!("{class} 0.25 0.5 0.5 1\n").into(),
            _ => text.replace("<S>", split).into(),
        };
        folder.write(&path, contents);
    }
    folder
}

impl Folder {
    fn split(&self, split: &str) -> Export {
        self.export(&format!("set --split {split} {AS_STORED}"))
    }
}

const NAMES: &str = "names: [ant, bee]\n";

/// Each with a file or a folder that the validation split cannot do without.
fn with_boxes() -> Vec<(Folder, &'static str)> {
    let yaml = |rest: &str| format!("{NAMES}{rest}");
    let (above, below) = (
        [("images/<S>/a.png", ""), ("labels/<S>/a.txt", "boxes")],
        [("<S>/images/a.png", ""), ("<S>/labels/a.txt", "boxes")],
    );
    let flat =
        [("images/<S>1.png", ""), ("labels/<S>1.txt", "boxes"), ("<S>.txt", "./images/<S>1.png\n")];
    let with = |files: &[(&str, &str)], name: &str, text: &str| {
        dataset(&[files, &[(name, text)]].concat())
    };
    let of_coco = [
        ("<S>2017/<S>1.png", ""),
        ("annotations/instances_<S>2017.json", "boxes"),
        ("annotations/captions_<S>2017.json", "{}"),
    ];
    let of_voc = [
        ("VOC2012/JPEGImages/<S>1.png", ""),
        ("VOC2012/Annotations/<S>1.xml", "boxes"),
        ("VOC2012/ImageSets/Main/<S>.txt", "<S>1\n"),
        ("VOC2012/SegmentationClass/<S>1.png", ""),
    ];
    vec![
        (dataset(&of_coco), "annotations/instances_val2017.json"),
        (dataset(&of_coco), "val2017"),
        (dataset(&[("images/<S>1.png", ""), ("annotations/<S>.json", "boxes")]), "images"),
        (
            dataset(&[("<S>/<S>1.png", ""), ("<S>/_annotations.coco.json", "boxes")]),
            "val/_annotations.coco.json",
        ),
        (dataset(&of_voc), "VOC2012/Annotations/val1.xml"),
        (dataset(&of_voc), "VOC2012/Annotations"),
        (dataset(&of_voc), "VOC2012/JPEGImages"),
        (
            with(
                &above,
                "pests.yaml",
                &yaml("path: /home/ann/datasets/set\ntrain: images/train\nval: images/val\n"),
            ),
            "images/val",
        ),
        (
            with(&below, "data.yaml", &yaml("train: ../train/images\nval: [../val/images]\n")),
            "val/labels",
        ),
        (with(&flat, "data.yaml", &yaml("train: train.txt\nval: val.txt\n")), "val.txt"),
        (with(&above, "classes.txt", "ant\nbee\n"), "labels/val"),
        (with(&flat, "obj.names", "ant\nbee\n"), "images/val1.png"),
        (
            dataset(&[
                ("obj/<S>1.png", ""),
                ("obj/<S>1.txt", "boxes"),
                ("<S>.txt", "data/obj/<S>1.png\n"),
                ("obj.names", "ant\nbee\n"),
                ("obj.data", "classes = 2\n"),
            ]),
            "obj/val1.png",
        ),
        (
            dataset(&[
                ("<S>/a.png", ""),
                ("<S>/a.txt", "boxes"),
                ("<S>/_darknet.labels", "ant\nbee"),
            ]),
            "val",
        ),
    ]
}

#[test]
fn boxes_are_found_from_the_root() {
    for (folder, what) in with_boxes() {
        for (split, class) in SPLITS {
            let export = folder.export_twice(&format!("set --split {split} {AS_STORED}"));
            assert_eq!(export.levels(), [class; 4], "{what}");
            assert_eq!(export.field::<i64>("box_labels"), [i64::from(class)], "{what}");
            assert_eq!(export.field::<f32>("boxes"), [0.0, 0.0, 1.0, 2.0], "{what}");
        }
        assert_eq!(folder.classes("set --split val").last().unwrap(), "bee", "{what}");
        folder.export("set").assert_fails(2, &["--split"]);
    }
}

#[test]
fn xml_files_may_lie_among_the_pictures() {
    let folder = dataset(&[("<S>/a.png", ""), ("<S>/a.xml", "boxes")]);
    folder.write("set/train/b.png", picture(1));
    folder.write("set/train/b.xml", voc(1));
    let export = folder.export_twice(&format!("set --split val {AS_STORED}"));
    assert_eq!(export.field::<i64>("box_labels"), [1]);
}

fn with_masks() -> Vec<(Folder, &'static str, &'static str)> {
    let city = |name: &'static str| (name, "");
    let cityscapes = [
        "leftImg8bit/<S>/ulm/u_1_leftImg8bit.png",
        "gtFine/<S>/ulm/u_1_gtFine_labelIds.png",
        "gtFine/<S>/ulm/u_1_gtFine_color.png",
    ]
    .map(city);
    let of_voc = [
        ("JPEGImages/<S>1.png", ""),
        ("Annotations/<S>1.xml", "boxes"),
        ("ImageSets/Segmentation/<S>.txt", "<S>1\n"),
        ("SegmentationClass/<S>1.png", ""),
    ];
    vec![
        (dataset(&[("images/<S>/a.png", ""), ("masks/<S>/a.png", "")]), "", "masks/val"),
        (dataset(&[("<S>/images/a.png", ""), ("<S>/masks/a_mask.png", "")]), "", "val/masks"),
        (
            dataset(&[
                ("<S>/a.png", ""),
                ("<S>/a_mask.png", ""),
                ("<S>/_classes.csv", "Pixel Value, Class\n0, ant\n1, bee"),
            ]),
            "",
            "val/a_mask.png",
        ),
        (dataset(&cityscapes), "", "gtFine/val/ulm/u_1_gtFine_labelIds.png"),
        (dataset(&cityscapes), "", "gtFine"),
        (dataset(&cityscapes), "", "leftImg8bit"),
        (dataset(&of_voc), "--config segmentation", "SegmentationClass/val1.png"),
    ]
}

#[test]
fn masks_are_found_from_the_root() {
    for (folder, flags, what) in with_masks() {
        for (split, class) in SPLITS {
            let export = folder.export_twice(&format!("set --split {split} {flags} {AS_STORED}"));
            assert_eq!(
                (export.levels(), export.field::<i64>("mask")),
                (vec![class; 4], vec![class.into(); 4]),
                "{what}"
            );
        }
        folder.export(&format!("set {flags}")).assert_fails(2, &["--split"]);
    }
}

#[test]
fn a_layout_that_is_half_there_names_what_is_missing() {
    for (folder, flags, missing) in
        with_boxes().into_iter().map(|(own, missing)| (own, "", missing)).chain(with_masks())
    {
        folder.remove(&format!("set/{missing}"));
        let export = folder.export(&format!("set --split val {flags}"));
        assert_ne!(export.status, Some(0), "{missing}");
        assert_mentions(export.messages, &[missing]);
    }
}

#[test]
fn a_test_split_may_have_only_pictures() {
    for (folder, pictures) in [
        (with_boxes().swap_remove(0).0, "test2017"),
        (with_masks().swap_remove(0).0, "images/test"),
    ] {
        folder.write(&format!("set/{pictures}/a.png"), picture(9));
        assert_eq!(folder.split("test").without_labels().levels(), [9; 4]);
    }
}

fn ultralytics(more: &str, line: &str) -> Folder {
    let yaml = format!("{NAMES}train: images/train\nval: images/val\n{more}");
    dataset(&[("images/<S>/a.png", ""), ("labels/<S>/a.txt", line), ("data.yaml", &yaml)])
}

#[test]
fn polygons_and_poses_are_told_by_the_files() {
    let polygons = ultralytics("", "0 0 0 0.5 0 0.5 1 0 1\n");
    assert_eq!(
        polygons
            .export_twice(&format!("set/data.yaml --split val {AS_STORED}"))
            .field::<u8>("box_masks"),
        [1, 0, 1, 0]
    );

    let poses = ultralytics(
        "kpt_shape: [2, 3]\nflip_idx: [1, 0]\n",
        "0 0.5 0.5 1 1 0.25 0.5 2 0.9 0.9 0\n",
    );
    let line = format!("set --split val {AS_STORED}");
    assert_eq!(poses.export_twice(&line).field::<f32>("keypoints"), [0.5, 1.0, 2.0, 0.0, 0.0, 0.0]);
    let mut options = batchwell::open::Options::default();
    options.split = Some("val".into());
    options.steps = Some(batchwell::image::Transform::new().resize(2, 2).horizontal_flip(1.0));
    let flipped =
        batchwell::Loader::builder(batchwell::open(poses.root().join("set"), &options).unwrap())
            .build()
            .unwrap();
    let batch = flipped.batch_of(&[0]).unwrap();
    assert_eq!(
        batch.field("keypoints").unwrap().slice::<f32>().unwrap(),
        [0.0, 0.0, 0.0, 1.5, 1.0, 2.0]
    );
    poses.write("set/labels/val/a.txt", "0 0.5 0.5 1 1 0.25 0.5 2\n");
    poses.export(&line).assert_fails(1, &["val/a.txt: line 1", "`kpt_shape` asks for 6"]);
}

#[test]
fn a_split_may_be_several_folders() {
    let yaml = format!("{NAMES}train: [old/images, new/images]\nval: old/images\n");
    let folder = dataset(&[
        ("old/images/a.png", ""),
        ("old/labels/a.txt", "0 0.5 0.5 1 1"),
        ("new/images/a.png", ""),
        ("new/labels/a.txt", "boxes"),
        ("data.yaml", &yaml),
    ]);
    assert_eq!(folder.export_twice("set --split train").field::<i64>("box_labels"), [1, 0]);
}

#[test]
fn roboflows_table_of_classes_gives_several_labels_and_its_other_tables_are_refused() {
    let folder =
        dataset(&[("<S>/a.png", ""), ("<S>/_classes.csv", "filename, ant, bee\na.png, 0, 1\n")]);
    assert_eq!(folder.export_twice("set --split val").float_labels(), [0.0, 1.0]);
    folder.write("set/val/_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n");
    folder.split("val").assert_fails(1, &["_annotations.csv", "export the dataset as COCO"]);
}

#[test]
fn class_folders_stay_classes_beside_their_xml_and_a_format_leaves_targets_out() {
    let classes = dataset(&[
        ("ant/<S>1.png", ""),
        ("ant/<S>1.xml", "boxes"),
        ("bee/<S>1.png", ""),
        ("bee/<S>1.xml", "boxes"),
    ]);
    assert_eq!(classes.export("set").labels(), [0, 0, 1, 1]);
    assert!(!with_boxes()[0].0.export("set --split val --format images").has("boxes"));
}

#[test]
fn pythons_numbers_do_harm_only_where_they_are_read() {
    let folder = dataset(&[("<S>/<S>1.png", ""), ("<S>/_annotations.coco.json", "boxes")]);
    let plain = coco("val1.png", 1);
    folder.write(
        "set/val/_annotations.coco.json",
        plain.replace("\"bbox\"", r#""area": NaN, "note": "\\", "NaN": -Infinity, "bbox""#),
    );
    assert_eq!(folder.split("val").field::<f32>("boxes"), [0.0, 0.0, 1.0, 2.0]);
    for number in ["NaN", "Infinity"] {
        folder.write(
            "set/val/_annotations.coco.json",
            plain.replace("[0,0,1,2]", &format!("[0,0,{number},2]")),
        );
        folder.split("val").assert_fails(1, &["annotation number 1"]);
    }
}

#[test]
fn darknets_data_file_says_which_list_validates() {
    let folder = dataset(&[
        ("obj/<S>1.png", ""),
        ("obj/<S>1.txt", "boxes"),
        ("obj.names", "ant\nbee\n"),
        ("obj.data", "train = data/train.txt\nvalid = data/test.txt\n"),
        ("train.txt", "data/obj/train1.png\n"),
        ("test.txt", "data/obj/val1.png\n"),
    ]);
    assert_eq!(folder.split("valid").levels(), [1; 4]);
}

#[test]
fn ultralytics_may_have_labels_to_spare() {
    let folder = ultralytics("", "boxes");
    folder.write("set/labels/val/gone.txt", "0 0.5 0.5 1 1\n");
    assert_eq!(folder.split("val").noting(&["gone.txt"]).field::<i64>("box_labels"), [1]);
}

#[test]
fn roboflows_classes_may_be_saved_by_a_spreadsheet() {
    for table in [
        "filename, ant, bee\na.png, 0, 1\n",
        "filename;ant;bee\na.png;0;1\n",
        "\"filename\",\"ant\",\"bee\"\n\"a.png\",0,1\n",
    ] {
        assert_eq!(
            dataset(&[("<S>/a.png", ""), ("<S>/_classes.csv", table)]).split("val").float_labels(),
            [0.0, 1.0]
        );
    }
}

#[test]
fn an_empty_folder_of_masks_is_named() {
    let folder = dataset(&[("images/a.png", ""), ("masks/a.png", "")]);
    folder.remove("set/masks/a.png");
    folder.export("set").assert_fails(1, &["set/masks", "empty"]);
}
