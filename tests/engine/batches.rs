//! What a batch holds, and for how long.

use std::collections::HashSet;

use batchwell::ndarray::{Ix2, array};
use batchwell::{DType, DynLayout, ErrorKind, Field, FieldSpec, f16, from_fn};

use crate::support::*;

#[test]
fn bytes_are_the_same_at_any_thread_count_and_prefetch() {
    let run = |threads, prefetch| {
        let layout = (Field::<f32, _>::new("noise", [3, 30]), Field::<u8, _>::new("label", []));
        let noise = from_fn(203, layout, |index, (noise, mut label), cx| {
            cx.rng().fill(noise.into_slice().unwrap());
            label.fill(index as u8);
            Ok(())
        });
        let loader = builder(noise, 16).shuffle(true).threads(threads).prefetch(prefetch);
        let batches = loader.build().unwrap().epochs(0..2).batches().map(Result::unwrap);
        batches.map(|b| b.fields().flat_map(|f| f.bytes().to_vec()).collect()).collect()
    };
    let expected: Vec<Vec<u8>> = run(0, 0);
    assert_eq!(expected.concat().len(), 2 * 203 * 361);
    for (threads, prefetch) in [(1, 0), (1, 5), (2, 1), (7, 0), (7, 20), (64, 3)] {
        assert!(run(threads, prefetch) == expected, "{threads} threads, prefetch {prefetch}");
    }
}

#[test]
fn each_epoch_has_every_sample_once_with_its_own_order_and_draws() {
    let loader = builder(numbers(101), 8).shuffle(true).build().unwrap();
    let epochs: Vec<_> = loader.epochs(0..3).map(|pass| collect(pass).concat()).collect();
    for epoch in &epochs {
        assert_eq!(sorted(real_ids(epoch)), up_to(101));
    }
    assert_eq!(epochs.iter().map(|epoch| real_ids(epoch)).collect::<HashSet<_>>().len(), 3);
    assert_eq!(epochs.concat().iter().map(|row| row.draw).collect::<HashSet<_>>().len(), 303);
    assert_eq!(collect(loader.epoch(2)).concat(), epochs[2]);
    let reseeded = builder(numbers(101), 8).shuffle(true).seed(1).build().unwrap();
    assert_ne!(ids(reseeded.epoch(0)), real_ids(&epochs[0]));
}

#[test]
fn the_last_batch_is_short_or_dropped() {
    for (drop_last, sizes) in [(false, vec![4, 4, 2]), (true, vec![4, 4])] {
        let loader = builder(numbers(10), 4).drop_last(drop_last).build().unwrap();
        assert_eq!(collect(loader.epoch(0)).iter().map(Vec::len).collect::<Vec<_>>(), sizes);
        assert_eq!(loader.batches_per_epoch(), Some(sizes.len() as u64));
        assert_eq!(loader.samples_per_epoch(), Some(sizes.iter().sum::<usize>() as u64));
    }
}

#[test]
fn kept_batches_never_change_and_outlive_their_loader_on_another_thread() {
    let loader = builder(numbers(200), 4).shuffle(true).build().unwrap();
    let expected = collect(loader.epoch(0));
    let kept: Vec<_> = loader.epoch(0).map(Result::unwrap).collect();
    assert_eq!(loader.epoch(1).map(Result::unwrap).count(), 50);
    drop(loader);
    let reader = std::thread::spawn(move || kept.iter().map(rows).collect::<Vec<_>>());
    assert_eq!(reader.join().unwrap(), expected);
}

#[test]
fn load_gives_the_chosen_samples_with_the_draws_of_a_plain_first_epoch() {
    let plain = collect(builder(numbers(10), 4).build().unwrap().epoch(0)).concat();
    let loader = builder(numbers(10), 4).shuffle(true).build().unwrap();
    assert_eq!(rows(&loader.batch_of(&[9, 2, 2]).unwrap()), [plain[9], plain[2], plain[2]]);
    assert!(loader.batch_of(&[]).unwrap().is_empty());
    assert_error(loader.batch_of(&[10]), ErrorKind::Config, &["no sample 10"]);
    assert_error(loader.batch_of(&[0; 5]), ErrorKind::Config, &["5 samples", "batch size of 4"]);
}

#[test]
fn a_run_time_layout_gives_aligned_slices_and_checks_their_types() {
    let fields = [FieldSpec::new("tag", DType::U8, &[3]), FieldSpec::new("x", DType::F16, &[2])];
    let data = from_fn(5, DynLayout::new(fields), |index, mut row, _| {
        row.get("tag")?.into_slice::<u8>()?.fill(index as u8);
        row.get("x")?.into_slice()?.fill(f16::from_f32(index as f32));
        Ok(())
    });
    let mut batch = builder(data, 3).build().unwrap().epoch(0).last().unwrap().unwrap();
    batch.views_mut().get("tag").unwrap().into_bytes()[0] = 9;
    assert_eq!(batch.array::<u8, Ix2>("tag").unwrap(), array![[9, 3, 3], [4, 4, 4]]);
    let x = batch.field("x").unwrap();
    assert_eq!(x.slice::<f16>().unwrap(), [3.0, 3.0, 4.0, 4.0].map(f16::from_f32));
    assert_eq!((x.shape(), x.bytes().as_ptr().addr() % 64), (vec![2, 2], 0));
    assert_error(x.slice::<f32>(), ErrorKind::Config, &["holds f16, not f32"]);
    assert_error(batch.field("y"), ErrorKind::Config, &["\"tag\", \"x\""]);
}

#[test]
#[cfg(debug_assertions)]
fn an_unwritten_element_never_shows_an_older_sample() {
    let layout = (Field::<f32, _>::new("x", [2]), Field::<u8, _>::new("n", [2]));
    let forgetful = from_fn(8, layout, |index, (mut x, mut n), _| {
        (x[0], n[0]) = (1.0, 1);
        if index < 4 {
            (x[1], n[1]) = (2.0, 2);
        }
        Ok(())
    });
    let loader = builder(forgetful, 4).prefetch(0).build().unwrap();
    let mut pass = loader.epoch(0);
    assert_eq!(pass.next().unwrap().unwrap().views().0.sum(), 12.0);
    let batch = pass.next().unwrap().unwrap();
    let (x, n) = batch.views();
    assert!(x.column(0) == array![1.0, 1.0, 1.0, 1.0] && x.column(1).iter().all(|x| x.is_nan()));
    assert_eq!(n.column(1).to_vec(), [0xA5; 4]);
}

#[test]
fn batch_steps_run_in_order_with_a_generator_for_each_batch() {
    let run = |threads| {
        let loader = builder(numbers(10), 4)
            .threads(threads)
            .edit_batch(|(mut ids, _), _| {
                ids += 100;
                Ok(())
            })
            .map_batch(Field::<u64, _>::new("wide", [2]), |(ids, _), mut out, cx| {
                let draw = cx.rng().random();
                (0..out.len()).for_each(|row| out.row(row).assign(&array![ids[row], draw]));
                Ok(())
            })
            .edit_batch(|mut wide, _| {
                wide.column_mut(0).map_inplace(|id| *id *= 2);
                Ok(())
            })
            .build()
            .unwrap();
        assert_eq!(loader.fields()[0].name(), "wide");
        loader.epochs(0..2).batches().map(|b| b.unwrap().views().to_owned()).collect::<Vec<_>>()
    };
    let batches = run(0);
    assert_eq!(batches[2].column(0), array![216, 218]);
    assert_eq!(batches.iter().map(|batch| batch[[0, 1]]).collect::<HashSet<_>>().len(), 6);
    assert_eq!(run(3), batches);
}

#[test]
fn listed_batches_get_the_draws_of_their_positions_and_substitutes_of_their_own() {
    let lists = vec![vec![3, 4, 5], vec![6], vec![], vec![7, 8]];
    for threads in [0, 3] {
        let loader = builder(numbers(20), 3).threads(threads).build().unwrap();
        let listed = collect(loader.batches_of(lists.clone(), 5, 3).unwrap());
        assert_eq!(listed.iter().map(Vec::len).collect::<Vec<_>>(), [3, 1, 0, 2]);
        assert_eq!(listed.concat(), collect(loader.epoch(5)).concat()[3..9]);
        assert_error(loader.batches_of(vec![vec![20]], 0, 0), ErrorKind::Config, &["no sample 20"]);
    }
    let replacing =
        builder(with_bad(20, |index| index == 1), 2).on_error(batchwell::OnError::Replace);
    assert_eq!(
        ids(replacing.build().unwrap().batches_of(vec![vec![1, 9]; 8], 0, 0).unwrap()),
        [9; 16]
    );
}
