//! Boxes and masks, from the program's flags.

use crate::support::*;

fn grey(width: u32, height: u32, level: u8) -> Vec<u8> {
    let mut bytes = Vec::new();
    let samples = vec![level; (width * height) as usize];
    let encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.write_header().unwrap().write_image_data(&samples).unwrap();
    bytes
}

/// A wide picture with one box and a tall one with two, each with a mask.
fn project() -> Folder {
    let folder = Folder::new();
    for (name, width, height, class) in [("a", 40, 20, 1), ("b", 20, 40, 2)] {
        folder.write(&format!("images/{name}.png"), grey(width, height, 0));
        folder.write(&format!("masks/{name}.png"), grey(width, height, class));
    }
    folder.write("labels/a.txt", "3 0.5 0.5 0.5 0.5\n");
    folder.write("labels/b.txt", "0 0.5 0.5 1 1\n1 0.25 0.25 0.5 0.5\n");
    folder
}

#[test]
fn export_pads_the_boxes_of_all_batches_alike() {
    let flags = "--annotations labels --masks masks --size 8 --transform resize --batch-size 1";
    let export = project().export(&format!("images {flags}")).without_notes();
    assert_eq!(export.field::<i64>("box_labels"), [3, -1, 0, 1]);
    let boxes = [[2., 2., 6., 6.], [0.; 4], [0., 0., 8., 8.], [0., 0., 4., 4.]];
    assert_eq!(export.field::<f32>("boxes"), boxes.as_flattened());
    assert_eq!(export.field::<i64>("mask"), [[1; 64], [2; 64]].as_flattened());
}

#[test]
fn varying_sizes_come_with_their_true_ones() {
    let flags =
        "--masks masks --mask-fill -1 --transform varying --size 1 --max-size 9 --batch-size 1";
    let export = project().export(&format!("images {flags}")).without_notes();
    assert_eq!(export.field::<i64>("image_size"), [1, 2, 2, 1]);
    assert_eq!(export.field::<i64>("mask"), [1, 1, -1, -1, 2, -1, 2, -1]);
}

#[test]
fn preview_draws_boxes_and_masks() {
    let folder = project();
    let preview = |flags: &str| {
        let line = format!("preview images {flags} --size 16 --transform resize --out sheet.png");
        assert_eq!(folder.run(&line).0, Some(0));
        folder.sheet("sheet.png")
    };
    // The first picture starts at (4, 4).
    let (boxes, masks) = (preview("--annotations labels"), preview("--masks masks"));
    assert_eq!([(7, 7), (8, 8), (12, 12)].map(|at| boxes[at].0 != [0; 3]), [false, true, false]);
    assert_ne!(masks[(12, 12)].0, [0; 3]);
}

#[test]
fn check_names_each_bad_annotation() {
    let folder = project();
    folder.write("labels/b.txt", "0 0.5 0.5 1 1\n1 0.25 0.25\n");
    let (status, printed) = folder.run("check images --annotations labels");
    assert_eq!(status, Some(1));
    assert_mentions(printed, &["labels/b.txt: line 2", "boxes"]);
}

#[test]
fn the_default_transform_loses_no_object() {
    let folder = project();
    folder.write("labels/a.txt", "3 0.05 0.5 0.1 0.5\n");
    assert_eq!(
        folder.export("images --annotations labels").field::<i64>("box_labels"),
        [3, -1, 0, 1]
    );
}

#[test]
fn likely_mistakes_are_refused() {
    let folder = project();
    folder
        .export(". --size 4 --format images")
        .assert_fails(2, &["would be classes", "--masks or --annotations"]);
    folder.write("labels/classes.txt", "ant\nbee\ncat\ndog\n");
    let renamed = folder.export("images --annotations labels --classes bee,ant,cat,dog");
    renamed.assert_fails(2, &["calls \"ant\" is \"bee\""]);
    folder.write("masks/a.png", grey(40, 20, 0));
    folder.write("masks/b.png", grey(20, 40, 255));
    assert_mentions(
        folder.run("check images --masks masks").1,
        &["divide by it", "values {0, 255}"],
    );
}

#[test]
fn an_annotated_picture_that_is_missing_is_an_error() {
    let folder = project();
    folder.write("labels/lost.txt", "0 0.5 0.5 1 1\n");
    folder.export("images --annotations labels").assert_fails(1, &["lost.txt", "glob"]);
    assert_eq!(folder.export("images/* --annotations labels").field::<i64>("box_labels").len(), 4);
}

#[test]
fn black_and_white_masks_are_padded_with_their_background() {
    let folder = project();
    let corner = || folder.export("images --masks masks --size 8").field::<i64>("mask")[0];
    assert_eq!(corner(), 255);
    folder.write("masks/a.png", grey(40, 20, 255));
    folder.write("masks/b.png", grey(20, 40, 0));
    assert_eq!(corner(), 0);
}

#[test]
fn yolos_description_names_the_classes_and_tells_keypoints_from_polygons() {
    let folder = project();
    folder.write("labels/a.txt", "3 0.5 0.5 0.5 0.5 0.4 0.4 0.6 0.6\n");
    folder.write("data.yaml", "kpt_shape: [2, 2]\nnames:\n  0: ant\n  1: bee\n  3: 7\n");
    let source = "images --annotations labels --size 8 --transform resize";
    assert_eq!(folder.export(source).field::<f32>("boxes")[..4], [2.0, 2.0, 6.0, 6.0]);
    let classes = folder.json(&format!("check {source}"))["classes"].clone();
    assert_eq!([&classes[1]["name"], &classes[3]["name"]], ["bee", "7"]);
}

#[test]
fn only_voc_itself_counts_pixels_from_one() {
    let folder = project();
    for (database, left) in [("The VOC2012 Database", 0.0), ("Unknown", 1.0)] {
        let corners = "<xmin>1</xmin><ymin>1</ymin><xmax>40</xmax><ymax>20</ymax>";
        let object = format!("<object><name>ant</name><bndbox>{corners}</bndbox></object>");
        folder.write(
            "voc/a.xml",
            format!(
                "<annotation><source><database>{database}</database></source>{object}</annotation>"
            ),
        );
        let export = folder
            .export("images/a.png --annotations voc --transform varying --size 20 --max-size 40");
        assert_eq!(export.field::<f32>("boxes"), [left, left, 40.0, 20.0]);
    }
}
