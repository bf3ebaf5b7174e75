//! Mistakes in a layout or a closure give compiler errors that say what is wrong.

use std::path::Path;
use std::process::Command;

/// A name, a mistake, and what the compiler's first error must say.
const MISTAKES: [(&str, &str, &str); 8] = [
    (
        "element",
        r#"Field::<String, _>::new("x", [3]);"#,
        "a batch cannot hold `std::string::String`",
    ),
    ("layout", r#"from_fn(1, [3, 224, 224], |_, _, _| Ok(()));"#, "cannot be part of a layout"),
    ("no_layout", r#"from_fn(1, "image", |_, _, _| Ok(()));"#, "`&str` is not a batch layout"),
    ("nested", r#"from_fn(1, (x(), DynLayout::new([])), |_, _, _| Ok(()));"#, "no `DynLayout`"),
    ("result", r#"Loader::builder(batchwell::concat([data()]));"#, "add `?`"),
    ("arguments", r#"from_fn(1, x(), |_, _| Ok(()));"#, "closure is expected to take 3 arguments"),
    ("fields", r#"from_fn(1, (x(), x()), |_, (_, _, _), _| Ok(()));"#, "a tuple with 2 elements"),
    (
        "value",
        r#"from_fn(1, x(), |index, mut out, _| Ok(out.fill(index)));"#,
        "expected `f32`, found `usize`",
    ),
];

const PRELUDE: &str = r#"#![allow(unused)]
use batchwell::{DynLayout, Field, FromFn, Loader, from_fn, ndarray::Ix1};
fn x() -> Field<f32, Ix1> { Field::new("x", [3]) }
fn data() -> FromFn<Field<f32, Ix1>> { from_fn(1, x(), |_, _, _| Ok(())) }
"#;

#[test]
#[ignore = "builds another project"]
fn the_first_error_names_the_mistake() {
    let (ours, project) =
        (env!("CARGO_MANIFEST_DIR"), Path::new(env!("CARGO_TARGET_TMPDIR")).join("mistakes"));
    let manifest = format!(
        "[package]\nname = 'mistakes'\nedition = '2024'\n[workspace]\n\
         [dependencies]\nbatchwell = {{ path = '{ours}', default-features = false }}\n"
    );
    std::fs::create_dir_all(project.join("src")).unwrap();
    std::fs::write(project.join("Cargo.toml"), manifest).unwrap();
    std::fs::copy(Path::new(ours).join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let check = |code: &str| {
        let program = format!("{PRELUDE}fn main() {{\n{code}\n}}");
        std::fs::write(project.join("src/main.rs"), program).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["check", "--quiet", "--offline", "--color=never", "--target-dir=target"]);
        String::from_utf8(cargo.current_dir(&project).output().unwrap().stderr).unwrap()
    };
    assert_eq!(check("Loader::builder(data());"), "");
    for (name, mistake, explanation) in MISTAKES {
        let errors = check(mistake);
        let first = errors.split("\nerror").next().unwrap();
        assert!(first.contains(explanation), "{name}:\n{errors}");
    }
}
