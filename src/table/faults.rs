//! Why rows of a block are bad. That is kept until they are filled, when the error policy applies.

use super::piece::{Piece, RowLocation};
use crate::Result;
use crate::memory::Reservation;

/// A row of a piece, and the cause. The cause follows the row's place in a message, so it starts
/// with a colon or a comma.
pub(super) type Fault = (usize, String);

/// Consecutive rows that are bad for one reason, as when a column is null throughout.
struct Run {
    first_row: usize,
    rows: usize,
    first_place: RowLocation,
    cause: Box<str>,
}

#[derive(Default)]
pub(super) struct Faults {
    runs: Vec<Run>,
    reservation: Reservation,
}

impl Faults {
    /// Adds faults in the order of their rows. The piece starts at row `before` of the block.
    pub fn add(&mut self, piece: &Piece, before: usize, faults: Vec<Fault>) -> Result<()> {
        for (row, cause) in faults {
            let (first_row, first_place) = (before + row, piece.place(row));
            match self.runs.last_mut() {
                Some(run)
                    if run.first_row + run.rows == first_row
                        && run.first_place.plus(run.rows) == first_place
                        && *run.cause == cause =>
                {
                    run.rows += 1;
                }
                _ => {
                    // With the allocator's own header.
                    self.reservation.grow_by((size_of::<Run>() + cause.len() + 16) as u64)?;
                    self.runs.push(Run { first_row, rows: 1, first_place, cause: cause.into() });
                }
            }
        }
        Ok(())
    }

    /// Call this after the last `add`, since threads add in any order.
    pub fn sort(&mut self) {
        self.runs.sort_unstable_by_key(|run| run.first_row);
    }

    #[inline]
    fn run_of(&self, row: usize) -> Option<&Run> {
        let before = self.runs.partition_point(|run| run.first_row <= row);
        self.runs[..before].last().filter(|run| row < run.first_row + run.rows)
    }

    #[inline]
    pub fn contains(&self, row: usize) -> bool {
        !self.runs.is_empty() && self.run_of(row).is_some()
    }

    pub fn describe(&self, row: usize) -> Option<String> {
        let run = self.run_of(row)?;
        Some(format!("{}{}", run.first_place.plus(row - run.first_row), run.cause))
    }
}
