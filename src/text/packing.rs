//! Which tokens go in which row. Pure code on lengths.

use std::collections::BTreeSet;

use crate::Rng;

/// A stretch of one document's tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DocumentPiece {
    pub row: usize,
    pub document: usize,
    pub start: u32,
    pub len: u32,
}

/// Lays the documents end to end and cuts rows of `width`. The pieces come by row.
pub(super) fn concatenate(
    documents: impl Iterator<Item = (usize, u32)>,
    width: u32,
) -> Vec<DocumentPiece> {
    let (mut pieces, mut total) = (Vec::new(), 0u64);
    for (document, length) in documents {
        let mut start = 0;
        while start < length {
            let len = (length - start).min(width - (total % u64::from(width)) as u32);
            pieces.push(DocumentPiece {
                row: (total / u64::from(width)) as usize,
                document,
                start,
                len,
            });
            (start, total) = (start + len, total + u64::from(len));
        }
    }
    pieces
}

/// Best fit, longest first. Only a document that is longer than a row is cut. The pieces come by row.
pub(super) fn best_fit(
    documents: impl Iterator<Item = (usize, u32)>,
    width: u32,
) -> Vec<DocumentPiece> {
    let cut = |(document, length): (usize, u32)| {
        (0..length).step_by(width as usize).map(move |start| DocumentPiece {
            row: 0,
            document,
            start,
            len: width.min(length - start),
        })
    };
    let mut pieces: Vec<DocumentPiece> = documents.flat_map(cut).collect();
    pieces.sort_by_key(|piece| std::cmp::Reverse(piece.len));
    let (mut open_rows, mut rows) = (BTreeSet::<(u32, usize)>::new(), 0);
    for piece in &mut pieces {
        let tightest = open_rows.range((piece.len, 0)..).next().copied();
        let (room, row) =
            tightest.and_then(|entry| open_rows.take(&entry)).unwrap_or((width, rows));
        (piece.row, rows) = (row, rows.max(row + 1));
        open_rows.extend((room > piece.len).then_some((room - piece.len, row)));
    }
    pieces.sort_by_key(|piece| piece.row);
    pieces
}

/// Swaps pieces of like length between rows where both then fit, and shuffles each row. That gives
/// other rows, but as many, so a stream can be counted once for all its epochs.
pub(super) fn vary(pieces: &mut [DocumentPiece], width: u32, rng: &mut Rng) {
    const NEIGHBOURS: usize = 8;
    let mut room = vec![width; pieces.last().map_or(0, |last| last.row + 1)];
    pieces.iter().for_each(|piece| room[piece.row] -= piece.len);
    rng.shuffle(pieces);
    pieces.sort_by_key(|piece| piece.len);
    for shorter in 0..pieces.len() {
        let most = pieces[shorter].len + room[pieces[shorter].row];
        let fitting =
            pieces[shorter..].iter().take(NEIGHBOURS).take_while(|other| other.len <= most).count();
        let longer = shorter + rng.range(0..fitting);
        let (rows, extra) =
            ([pieces[shorter].row, pieces[longer].row], pieces[longer].len - pieces[shorter].len);
        room[rows[0]] -= extra;
        room[rows[1]] += extra;
        [pieces[longer].row, pieces[shorter].row] = rows;
    }
    rng.shuffle(pieces);
    pieces.sort_by_key(|piece| piece.row);
}

/// Where each row's pieces start, and where the last ones end.
pub(super) fn row_starts(pieces: &[DocumentPiece]) -> impl Iterator<Item = usize> {
    (0..=pieces.len())
        .filter(|&at| at == 0 || pieces.get(at).is_none_or(|piece| piece.row != pieces[at - 1].row))
}
