//! Files of very uneven sizes: long texts, chats, packed books, sound, masks and a mix.

use std::sync::OnceLock;

use batchwell::open::{Options, PackHow};
use batchwell::{DynLayout, Loader, LoaderBuilder, Rng, Source, mix_streams};
use serde_json::{Value, json};

use crate::files::Folder;
use crate::sounds::{RATE, flac, noise, wav};

static SOURCES: OnceLock<Vec<Source<DynLayout>>> = OnceLock::new();
const SAMPLES: usize = 14;

/// The first samples are small, so they tell nothing of the rest.
fn size_of_sample(number: usize) -> usize {
    if number % 7 == 5 { 300 } else { 1 + number % 3 }
}

fn text(number: usize) -> String {
    ["to be, ", "or not. ", "é\n"][number % 3].repeat(4 * size_of_sample(number))
}

/// One of the fast implementation, one of the complete one, and one whose texts cannot be split.
fn tokenizers() -> [Value; 3] {
    let words = ["?", "to", "be", "not", "o", "##r", "▁"];
    let by_id: serde_json::Map<_, _> =
        words.iter().zip(0..).map(|(&word, id)| (word.into(), id.into())).collect();
    let pieces = json!({"type": "WordPiece", "vocab": by_id, "unk_token": "?",
                        "continuing_subword_prefix": "##", "max_input_chars_per_word": 100});
    let unigram = json!({"type": "Unigram", "unk_id": 0, "vocab": words.map(|word| (word, -1.0))});
    let marking = |splits| json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": splits});
    [
        (json!({"type": "BertPreTokenizer"}), &pieces),
        (marking(true), &unigram),
        (marking(false), &unigram),
    ]
    .map(|(splitter, model)| json!({"version": "1.0", "pre_tokenizer": splitter, "model": model}))
}

fn write_records(folder: &Folder, name: &str, record: impl Fn(usize) -> Value) {
    folder.write(
        name,
        (0..SAMPLES).map(|number| format!("{}\n", record(number))).collect::<String>(),
    );
}

fn write_pictures(folder: &Folder) {
    let (mut picture, mut images, mut annotations) = (Vec::new(), Vec::new(), Vec::new());
    let mut writer = png::Encoder::new(&mut picture, 9, 9).write_header().unwrap();
    writer.write_image_data(&[7; 81]).and_then(|()| writer.finish()).unwrap();
    for id in 0..SAMPLES {
        folder.write(&format!("pictures/{id}.png"), &picture);
        images.push(json!({"id": id, "file_name": format!("{id}.png"), "width": 9, "height": 9}));
        annotations.extend((0..size_of_sample(id).min(40)).map(|object| {
            json!({"image_id": id, "category_id": 1, "bbox": [0, 0, 9, 9], "segmentation": [[0, 0, 9, 0, object % 9, 9]]})
        }));
    }
    let categories = json!([{"id": 1, "name": "wedge"}]);
    let coco = json!({"images": images, "annotations": annotations, "categories": categories});
    folder.write("coco.json", coco.to_string());
}

/// The sources can be read for as long as the folder is kept.
pub fn open_all() -> Folder {
    let folder = Folder::new();
    write_records(&folder, "texts.jsonl", |number| json!({"text": text(number)}));
    write_records(
        &folder,
        "chats.jsonl",
        |number| json!({"messages": [{"role": "user", "content": "to be"}, {"role": "assistant", "content": text(number)}]}),
    );
    write_pictures(&folder);
    for number in 0..SAMPLES {
        let sound = noise(100 * size_of_sample(number));
        match number % 2 {
            0 => folder.write(&format!("sound/{number}.wav"), wav(RATE, &sound)),
            _ => folder.write(&format!("sound/{number}.flac"), flac(&sound)),
        };
    }
    let open = |name: &str, base: &Options, set: &dyn Fn(&mut Options)| {
        let mut options = base.clone();
        set(&mut options);
        batchwell::open(folder.root().join(name), &options).unwrap().source()
    };
    let mut sources = vec![
        open("sound", &Options::default(), &|_| ()),
        open("pictures", &Options::default(), &|own| {
            (own.annotations, own.instance_masks) = (Some(folder.root().join("coco.json")), true);
            own.size = Some(16);
        }),
    ];
    let template = folder.write(
        "chat.jinja",
        "{% for m in messages %}{{ m.role }}: {{ m.content | trim }} ? {% endfor %}",
    );
    for tokenizer in tokenizers() {
        let mut of_text = Options::default();
        of_text.tokenizer = Some(folder.write("tokenizer.json", tokenizer.to_string()));
        (of_text.pad_id, of_text.max_length) = (Some(0), Some(200));
        let packed = open("texts.jsonl", &of_text, &|own| {
            (own.pack, own.elastic) = (Some(PackHow::Concatenate), true)
        });
        let stream = open("texts.jsonl", &of_text, &|own| own.elastic = true);
        sources.extend([
            open("texts.jsonl", &of_text, &|_| ()),
            open("chats.jsonl", &of_text, &|own| own.chat_template = Some(template.clone())),
            packed,
            mix_streams([(stream.clone(), 3.0), (stream.clone(), 1.0), (stream, 2.0)]).unwrap(),
        ]);
    }
    // A source keeps its files open and its caches filled, which must not look like growth.
    for source in &sources {
        assert!(
            Loader::builder(source.clone()).build().unwrap().epoch(0).all(|batch| batch.is_ok())
        );
    }
    SOURCES.get_or_init(|| sources);
    folder
}

pub fn builder(seed: u64) -> LoaderBuilder<DynLayout> {
    let (rng, sources) = (&mut Rng::new(seed), SOURCES.get().unwrap());
    // In turn, so that a short run meets every kind.
    let source = sources[(seed / 3) as usize % sources.len()].clone();
    Loader::builder(source).batch_size(rng.range(1..9)).seed(seed).shuffle(rng.chance(0.7))
}
