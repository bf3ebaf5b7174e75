//! COCO JSON. The file is read as a stream, and only one of its entries is held as parsed JSON at a time.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufReader, Read};

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::annotations::{
    Annotation, Annotations, Details, Format, MAX_CLASS_NUMBER, Sheet, Wanted, checked_box,
};
use super::pythons_numbers::WithoutPythonsNumbers;
use super::run_lengths;
use crate::image::outline::{Outline, corner_at};
use crate::prepare::{Loading, Progress};
use crate::record::json::shown;
use crate::{BoxError, Error, Result};

/// An entry of a table that has just doubled, and the allocator's share of a picture's name and objects.
const BYTES_FOR_EACH_ID: u64 = 160;

/// An id may be a number or a text. `7`, `7.0` and `"7"` are the same one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Id {
    Number(i64),
    Text(String),
}

impl Id {
    fn of(value: &Value) -> Option<Self> {
        let whole =
            |number: f64| (number.fract() == 0.0 && number.abs() < 1e15).then_some(number as i64);
        let number = value.as_i64().or_else(|| whole(value.as_f64()?)).or_else(|| {
            let text = value.as_str()?;
            text.parse().ok().filter(|number: &i64| number.to_string() == text)
        });
        match (number, value) {
            (Some(number), _) => Some(Self::Number(number)),
            (None, Value::String(text)) => Some(Self::Text(text.clone())),
            (None, Value::Number(large)) => Some(Self::Text(large.to_string())),
            _ => None,
        }
    }
}

impl std::fmt::Display for Id {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.write_str(text),
        }
    }
}

/// `Shape` is [`IgnoredAny`] unless outlines are wanted, since they are most of a file.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an annotation, which is an object")]
struct Entry<Shape> {
    id: Value,
    image_id: Value,
    category_id: Value,
    bbox: Value,
    iscrowd: Value,
    keypoints: Value,
    segmentation: Shape,
}

struct Category {
    name: String,
    keypoints: Vec<String>,
}

/// The three lists may come in any order, so each id gets its place when it is first seen.
struct Reader {
    wanted: Wanted,
    sheets: Vec<Sheet>,
    sheet_of: HashMap<Id, usize>,
    categories: BTreeMap<Id, Category>,
    /// Until the end, an object's label is its category's number here.
    used_categories: HashMap<Id, u32>,
    annotations: u32,
    boxes: u32,
    bytes: u64,
    loading: Loading,
    progress: Progress,
    /// Kept apart, since serde would turn it into text.
    stop: Option<Error>,
}

pub(super) fn read<R: Read>(
    open: impl Fn() -> std::io::Result<R>,
    wanted: Wanted,
) -> Result<Annotations, BoxError> {
    match parse(open()?, wanted) {
        // Replacing Python's `NaN` and `Infinity` takes time, and few files have any, so it is only the second try.
        Err(cause) if cause.is::<BrokenJson>() => {
            parse(WithoutPythonsNumbers::new(open()?), wanted)
        }
        other => other,
    }
}

#[derive(Debug)]
struct BrokenJson(serde_json::Error);

impl std::error::Error for BrokenJson {}

impl std::fmt::Display for BrokenJson {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "not usable as COCO JSON: {}", self.0)
    }
}

fn parse(text: impl Read, wanted: Wanted) -> Result<Annotations, BoxError> {
    let mut reader = Reader {
        wanted,
        sheets: Vec::new(),
        sheet_of: HashMap::new(),
        categories: BTreeMap::new(),
        used_categories: HashMap::new(),
        annotations: 0,
        boxes: 0,
        bytes: 0,
        loading: Loading::new("split the annotations into several files"),
        progress: Progress::new("reading annotations", 1),
        stop: None,
    };
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(text));
    match json.deserialize_map(&mut reader).and_then(|()| json.end()) {
        Ok(()) => reader.finish(),
        Err(cause) if cause.is_io() => Err(std::io::Error::from(cause).into()),
        Err(cause) if cause.is_syntax() => Err(BrokenJson(cause).into()),
        Err(cause) => {
            Err(reader.stop.map_or_else(|| BrokenJson(cause).to_string().into(), Into::into))
        }
    }
}

impl<'de> Visitor<'de> for &mut Reader {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object with `images`, `annotations` and `categories`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                "images" => map.next_value_seed(Each(self, Reader::add_picture))?,
                "categories" => map.next_value_seed(Each(self, Reader::add_category))?,
                "annotations" if self.wanted.outlines => {
                    map.next_value_seed(Each(self, |reader: &mut Reader, entry: Entry<Value>| {
                        reader.add_object(&entry, &entry.segmentation)
                    }))?
                }
                "annotations" => map.next_value_seed(Each(
                    self,
                    |reader: &mut Reader, entry: Entry<IgnoredAny>| {
                        reader.add_object(&entry, &Value::Null)
                    },
                ))?,
                _ => map.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }
}

/// Hands each entry of a list to a function.
struct Each<'a, T>(&'a mut Reader, fn(&mut Reader, T) -> Result<(), String>);

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for Each<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, list: D) -> Result<(), D::Error> {
        list.deserialize_seq(self)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Each<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Self(reader, add) = self;
        while let Some(entry) = list.next_element()? {
            add(reader, entry).map_err(de::Error::custom)?;
            reader.stop =
                reader.progress.step(0).and_then(|()| reader.loading.grow_to(reader.bytes)).err();
            if let Some(stop) = &reader.stop {
                return Err(de::Error::custom(stop));
            }
        }
        Ok(())
    }
}

impl Reader {
    fn sheet(&mut self, id: Id) -> &mut Sheet {
        let number = *self.sheet_of.entry(id).or_insert_with_key(|id| {
            let id = if let Id::Number(number) = id { Some(*number) } else { None };
            self.sheets.push(Sheet { id, ..Sheet::default() });
            self.bytes += size_of::<Sheet>() as u64 + BYTES_FOR_EACH_ID;
            self.sheets.len() - 1
        });
        &mut self.sheets[number]
    }

    fn add_picture(&mut self, picture: Value) -> Result<(), String> {
        let id = Id::of(&picture["id"]).ok_or("an image has no `id`")?;
        // LVIS gives only the address.
        let from_address = || picture["coco_url"].as_str()?.rsplit('/').next();
        let name =
            picture["file_name"].as_str().or_else(from_address).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| format!("the image {id} has no `file_name`"))?;
        self.bytes += name.len() as u64;
        let sheet = self.sheet(id.clone());
        if !sheet.name.is_empty() && *sheet.name != *name {
            return Err(format!("{:?} and {name:?} both have the id {id}", sheet.name));
        }
        let side =
            |key: &str| number(&picture[key]).filter(|&side| side >= 1.0).map(|side| side as usize);
        sheet.name = name.into();
        sheet.stated_size = side("width").zip(side("height"));
        Ok(())
    }

    fn add_category(&mut self, category: Value) -> Result<(), String> {
        let id = Id::of(&category["id"]).ok_or("a category has no `id`")?;
        let name = category["name"].as_str().map_or_else(|| id.to_string(), str::to_owned);
        let keypoints = category["keypoints"].as_array().into_iter().flatten();
        let keypoints = keypoints.map(|name| name.as_str().unwrap_or("").to_lowercase()).collect();
        match self.categories.insert(id.clone(), Category { name: name.clone(), keypoints }) {
            Some(earlier) if earlier.name != name => {
                Err(format!("the categories {:?} and {name:?} both have the id {id}", earlier.name))
            }
            _ => Ok(()),
        }
    }

    fn add_object<Shape>(&mut self, entry: &Entry<Shape>, shape: &Value) -> Result<(), String> {
        let picture = Id::of(&entry.image_id).ok_or("an annotation has no `image_id`")?;
        self.annotations += 1;
        self.boxes += u32::from(!entry.bbox.is_null());
        match self.object(entry, shape) {
            Ok(object) => {
                // A list that grows has room for up to twice its objects.
                self.bytes += object.held_bytes() + size_of::<Annotation>() as u64;
                let objects = &mut self.sheet(picture).objects;
                if objects.len() == objects.capacity() {
                    objects.reserve_exact(objects.len().max(1));
                }
                objects.push(object);
            }
            Err(cause) => {
                let place = Format::Coco.place(self.annotations);
                self.sheet(picture)
                    .fail(format_args!("{place} (id {}): {cause}", shown(&entry.id)));
            }
        }
        Ok(())
    }

    fn object<Shape>(&mut self, entry: &Entry<Shape>, shape: &Value) -> Result<Annotation, String> {
        let Some(&[left, top, width, height]) = numbers(&entry.bbox).as_deref() else {
            return Err(format!("its bbox is {}, not four numbers", shown(&entry.bbox)));
        };
        let category = Id::of(&entry.category_id).ok_or("it has no `category_id`")?;
        let mut details = Details::default();
        // An object may have been drawn only as a box.
        if self.wanted.outlines && !(shape.is_null() || shape.as_array().is_some_and(Vec::is_empty))
        {
            details.outline = Some(outline(shape)?);
        }
        if self.wanted.keypoints && !entry.keypoints.is_null() {
            let values = numbers(&entry.keypoints).filter(|values| values.len() % 3 == 0);
            let values =
                values.ok_or("its keypoints are not an x, a y and a visibility for each")?;
            details.keypoints =
                values.as_chunks().0.iter().map(|point| point.map(|at| at as f32)).collect();
        }
        let next_number = self.used_categories.len() as u32;
        let has_details = details.outline.is_some() || !details.keypoints.is_empty();
        Ok(Annotation {
            corners: checked_box([left, top, left + width, top + height])?,
            label: *self.used_categories.entry(category).or_insert(next_number),
            is_flagged: entry.iscrowd == true
                || number(&entry.iscrowd).is_some_and(|flag| flag != 0.0),
            place: self.annotations,
            details: has_details.then(|| Box::new(details)),
        })
    }

    fn finish(mut self) -> Result<Annotations, BoxError> {
        if self.annotations > 0 && self.boxes == 0 {
            return Err(
                "none of its annotations has a `bbox`; captions and panoptic files are not read"
                    .into(),
            );
        }
        let orphans: usize = self
            .sheets
            .extract_if(.., |sheet| sheet.name.is_empty())
            .map(|sheet| sheet.objects.len())
            .sum();
        if self.sheets.is_empty() {
            return Err("it lists no `images`".into());
        }
        let mut all = Annotations::new(Format::Coco, std::mem::take(&mut self.sheets), Vec::new());
        if orphans > 0 {
            all.notes.push(format!(
                "left out {orphans} annotations whose `image_id` is not among the images"
            ));
        }
        self.label_by_category(&mut all);
        Ok(all)
    }

    /// A label is the category's id, which is what COCO's evaluation takes, unless ids are unfit for that.
    fn label_by_category(mut self, all: &mut Annotations) {
        if self.categories.is_empty() {
            let unnamed =
                |id: &Id| (id.clone(), Category { name: id.to_string(), keypoints: Vec::new() });
            self.categories = self.used_categories.keys().map(unnamed).collect();
        }
        let as_label = |id: &Id| match *id {
            Id::Number(id) => u32::try_from(id).ok().filter(|&id| id <= MAX_CLASS_NUMBER),
            Id::Text(_) => None,
        };
        let labels = self.categories.keys().map(as_label).collect::<Option<Vec<_>>>().unwrap_or_else(|| {
            all.notes.push(format!(
                "the categories' ids are not all from 0 to {MAX_CLASS_NUMBER}, so the labels count the categories in the order of their ids"
            ));
            (0..self.categories.len() as u32).collect()
        });
        let count = labels.last().map_or(0, |last| last + 1);
        all.classes = (0..count).map(|gap| gap.to_string()).collect();
        all.mirrored_keypoints = vec![Box::default(); count as usize];
        let mut counts = HashMap::<_, usize>::new();
        self.categories.values().for_each(|own| *counts.entry(own.name.clone()).or_default() += 1);
        let mut label_of = vec![None; self.used_categories.len()];
        for ((id, category), label) in self.categories.into_iter().zip(labels) {
            all.mirrored_keypoints[label as usize] = mirrored(&category.keypoints);
            // Roboflow adds a category above all others, which may have the name of one.
            let is_twin = !self.used_categories.contains_key(&id) && counts[&category.name] > 1;
            counts.entry(category.name.clone()).and_modify(|count| *count -= usize::from(is_twin));
            if !is_twin {
                all.classes[label as usize] = category.name;
            }
            if let Some(&number) = self.used_categories.get(&id) {
                label_of[number as usize] = Some(label);
            }
        }
        for sheet in &mut all.sheets {
            if let Some(stray) =
                sheet.objects.iter().find(|own| label_of[own.label as usize].is_none())
            {
                let place = Format::Coco.place(stray.place);
                sheet.fail(format_args!("{place}: its `category_id` is not among the categories"));
                sheet.objects.clear();
            }
            sheet
                .objects
                .iter_mut()
                .for_each(|own| own.label = label_of[own.label as usize].unwrap_or(0));
            sheet.objects.shrink_to_fit();
        }
    }
}

/// Some converters write numbers as texts.
fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
        .filter(|number| number.is_finite())
}

fn numbers(list: &Value) -> Option<Vec<f64>> {
    list.as_array()?.iter().map(number).collect()
}

fn outline(shape: &Value) -> Result<Outline, &'static str> {
    let polygon = |part: &Value| {
        let values = numbers(part).filter(|values| values.len() % 2 == 0)?;
        Some(values.as_chunks().0.iter().map(|&[x, y]| corner_at(x, y)).collect())
    };
    match shape {
        Value::Object(_) => run_lengths::read(shape),
        Value::Array(parts) => {
            let parts = parts.iter().map(polygon).collect::<Option<_>>();
            parts
                .map(Outline::Polygons)
                .ok_or("its segmentation is not lists of an x and a y for each corner")
        }
        _ => Err("its segmentation is neither polygons nor a run-length mask"),
    }
}

/// The number of each keypoint's partner on the other side, found by `left` and `right` in their names.
fn mirrored(names: &[String]) -> Box<[usize]> {
    let numbers: HashMap<_, _> = names.iter().map(String::as_str).zip(0..).collect();
    let partner = |(own, name): (usize, &String)| {
        let others = [name.replace("left", "right"), name.replace("right", "left")];
        others
            .iter()
            .filter(|&other| other != name)
            .find_map(|other| numbers.get(&**other).copied())
            .unwrap_or(own)
    };
    names.iter().enumerate().map(partner).collect()
}
