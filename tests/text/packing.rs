//! Packing loses and repeats no token.

use batchwell::ErrorKind::Data;
use batchwell::text::{Packing, TextFiles};
use batchwell::{OnError, Rng};

use crate::support::*;

const END: char = '$';

#[test]
fn every_token_is_packed_once() {
    for case in 0..60 {
        let rng = &mut Rng::new(case);
        let (width, is_best_fit, has_end) = (rng.range(1..20usize), case % 2 == 0, rng.chance(0.5));
        // No two tokens are alike, so each tells where it came from.
        let mut unused = '\u{100}'..;
        let mut documents: Vec<String> = (0..rng.range(1..30))
            .map(|_| {
                let longest = if rng.chance(0.1) { 7 * width } else { width };
                unused.by_ref().take(rng.range(0..longest + 1)).collect()
            })
            .collect();
        documents.push("z".to_owned());
        let mut packing = if is_best_fit { Packing::best_fit() } else { Packing::concatenate() };
        packing = packing.cache([0, 100, 1 << 20][case as usize % 3]);
        packing = if has_end { packing.end_token(END.into()) } else { packing };
        let is_shuffled = rng.chance(0.5);
        packing = if is_shuffled { packing.shuffle_seed(case) } else { packing };
        let packed =
            characters().max_length(width).pack(documents.iter().collect(), packing).unwrap();
        let [ids, masks, positions, segments] =
            ["input_ids", "attention_mask", "position_ids", "segment_ids"]
                .map(|name| field(packed.clone(), name).unwrap());

        let mut pieces = Vec::new();
        for row in 0..ids.len() {
            let (mut used, tokens) = (0, ids[row].iter().take_while(|&&id| id != 0).count());
            for (segment, run) in (1..).zip(segments[row][..tokens].chunk_by(|a, b| a == b)) {
                assert_eq!(run[0], segment);
                assert_eq!(positions[row][used..][..run.len()], up_to(run.len() as i64));
                pieces.push(spell(&ids[row][used..][..run.len()]));
                used += run.len();
            }
            assert_eq!(masks[row], (0..width).map(|at| i64::from(at < used)).collect::<Vec<_>>());
            assert!(
                [&ids, &positions, &segments]
                    .iter()
                    .all(|field| field[row][used..].iter().all(|&v| v == 0))
            );
            assert!(is_best_fit || used == width || row + 1 == ids.len(), "case {case}");
        }
        documents.iter_mut().for_each(|document| document.extend(has_end.then_some(END)));
        let tokens = |texts: &[String]| sorted(texts.concat().chars().collect());
        assert_eq!(tokens(&pieces), tokens(&documents), "case {case}");
        assert!(
            pieces.iter().all(|piece| documents.iter().any(|document| document.contains(piece)))
        );
        if is_best_fit {
            let mut short =
                documents.iter().filter(|text| (1..=width).contains(&text.chars().count()));
            assert!(short.all(|document| pieces.contains(document)), "case {case}");
        } else if !is_shuffled {
            assert_eq!(pieces.concat(), documents.concat());
        }
    }
}

#[test]
fn a_bad_document_obeys_the_policy() {
    let folder = Folder::new();
    let texts =
        TextFiles::lines(folder.write("a.txt", b"ab\n\xFF\ncd\n")).unwrap().index().unwrap();
    let packed = characters().max_length(4).pack(texts.clone(), Packing::concatenate()).unwrap();
    assert_error(
        field(packed, "input_ids"),
        Data,
        &["a.txt", "line 1", "1 lines further on", "UTF-8"],
    );
    let packed = characters()
        .max_length(6)
        .pack(texts, Packing::concatenate().end_token('.'.into()))
        .unwrap();
    let read = |policy| spelled(builder(packed.clone()).on_error(policy).build()?.epoch(0));
    assert_error(read(OnError::Fail), Data, &["a.txt", "line 2", "UTF-8"]);
    assert_eq!(read(OnError::Skip).unwrap(), ["ab.cd."]);
}
