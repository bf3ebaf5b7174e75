//! Pascal VOC's XML, a file for each picture. Only XML's own five entities and numbered characters are
//! replaced, so a file can neither read another nor grow.

use std::collections::HashMap;

use quick_xml::events::{BytesRef, Event};

use super::annotations::{Annotation, Sheet, checked_box};

const CORNERS: [&str; 4] = ["xmin", "ymin", "xmax", "ymax"];

/// The classes in the order in which they were first seen.
pub(super) type SeenClasses = HashMap<String, u32>;

/// The texts of one `<object>`.
#[derive(Default)]
struct Object {
    line: u32,
    name: String,
    difficult: String,
    corners: [String; 4],
    boxes: usize,
}

pub(super) fn read(text: &str, sheet: &mut Sheet, classes: &mut SeenClasses) -> Result<(), String> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut path, mut object, mut size) =
        (Vec::<String>::new(), Object::default(), [String::new(), String::new()]);
    let (mut line, mut counted, mut roots, mut database) = (1, 0, 0, String::new());
    loop {
        let event = reader.read_event();
        let read = if event.is_ok() { reader.buffer_position() } else { reader.error_position() };
        let passed = text.as_bytes().get(counted..read as usize).unwrap_or_default();
        line += memchr::memchr_iter(b'\n', passed).count() as u32;
        counted += passed.len();
        let event = event.map_err(|cause| format!("line {line}: broken XML: {cause}"))?;

        // Four names tell any place that is read, and no deeper path can pass for one of those.
        let names: Vec<_> = path.iter().take(5).map(String::as_str).collect();
        let place = match names[..] {
            [_, "size", "width"] => Some(&mut size[0]),
            [_, "size", "height"] => Some(&mut size[1]),
            [_, "source", "database"] => Some(&mut database),
            [_, "object", "name"] => Some(&mut object.name),
            [_, "object", "difficult"] => Some(&mut object.difficult),
            [_, "object", "bndbox", corner] => {
                CORNERS.iter().position(|known| *known == corner).map(|at| &mut object.corners[at])
            }
            _ => None,
        };
        match (event, place) {
            (Event::Text(part), Some(place)) => *place += &part.into_inner(),
            (Event::CData(part), Some(place)) => *place += &part.into_inner(),
            (Event::GeneralRef(entity), Some(place)) => {
                *place += &replacement(&entity).map_err(|cause| format!("line {line}: {cause}"))?
            }
            (Event::Start(tag), _) => {
                let name = tag.local_name().as_ref().to_ascii_lowercase();
                match (&names[..], &*name) {
                    ([], "annotation") if roots == 0 => roots = 1,
                    ([], _) => {
                        return Err(format!(
                            "line {line}: a VOC file is one <annotation>, but this has <{name}>"
                        ));
                    }
                    ([_], "object") => object = Object { line, ..Object::default() },
                    ([_, "object"], "bndbox") => object.boxes += 1,
                    ([_, _, ..], "object") => {
                        return Err(format!(
                            "line {line}: an <object> lies inside another element"
                        ));
                    }
                    _ => {}
                }
                path.push(name);
            }
            (Event::End(_), _) => {
                if let [_, "object"] = names[..] {
                    let read = annotation(&object, classes);
                    sheet
                        .objects
                        .push(read.map_err(|cause| format!("line {}: {cause}", object.line))?);
                }
                path.pop();
            }
            (Event::Eof, _) if roots == 0 => return Err("it has no <annotation>".to_owned()),
            (Event::Eof, _) if !names.is_empty() => {
                return Err(format!("line {line}: the file is cut off"));
            }
            (Event::Eof, _) => break,
            _ => {}
        }
    }
    // VOC itself counts pixels from 1, and includes the last. Other tools that write its XML give edges.
    if database.contains("VOC") {
        for corner in sheet.objects.iter_mut().flat_map(|object| &mut object.corners[..2]) {
            *corner -= corner.clamp(0.0, 1.0);
        }
    }
    // Some tools write a size of 0.
    let [width, height] =
        size.map(|side| side.trim().parse().ok().filter(|&side: &f64| side >= 1.0));
    sheet.stated_size = width.zip(height).map(|(width, height)| (width as usize, height as usize));
    Ok(())
}

fn replacement(entity: &BytesRef<'_>) -> Result<String, String> {
    let name = entity.xml10_content();
    let numbered = entity.resolve_char_ref().ok().flatten().map(String::from);
    let known = numbered.or_else(|| quick_xml::escape::resolve_xml_entity(&name).map(String::from));
    known.ok_or_else(|| format!("it uses the entity &{name}; and entities are not expanded"))
}

fn annotation(object: &Object, classes: &mut SeenClasses) -> Result<Annotation, String> {
    let name = object.name.trim();
    if name.is_empty() {
        return Err("the object has no <name>".to_owned());
    } else if name.contains(char::REPLACEMENT_CHARACTER) {
        return Err("the object's name is not UTF-8; save the file as UTF-8".to_owned());
    } else if object.boxes != 1 {
        return Err(format!("the object has {} <bndbox>, not one", object.boxes));
    }
    let mut corners = [0.0; 4];
    for ((corner, text), tag) in corners.iter_mut().zip(&object.corners).zip(CORNERS) {
        *corner = text
            .trim()
            .parse()
            .map_err(|_| format!("its <{tag}> is {:.40?}, not a number", text.trim()))?;
    }
    let (corners, next_number) = (checked_box(corners)?, classes.len() as u32);
    Ok(Annotation {
        label: *classes.entry(name.to_owned()).or_insert(next_number),
        corners,
        is_flagged: matches!(&*object.difficult.trim().to_ascii_lowercase(), "1" | "true"),
        place: object.line,
        details: None,
    })
}
