//! Windows over flat files of tokens.

use batchwell::DType;
use batchwell::ErrorKind::{Config, Data};
use batchwell::text::TokenFile;

use crate::support::*;

#[test]
fn windows_overlap_by_the_stride() {
    let folder = Folder::new();
    let narrow = folder.write("a.bin", [1u16, 2, 3, 4, 65_535, 6].map(u16::to_le_bytes).concat());
    let wide = folder.write("b.bin", [1, u32::MAX, 3].map(u32::to_le_bytes).concat());
    let read = |path, dtype, window, stride| {
        field(TokenFile::open(path, dtype, window, stride)?, "input_ids")
    };
    assert_eq!(read(&narrow, DType::U16, 3, 2).unwrap(), [[1, 2, 3], [3, 4, 65_535]]);
    assert_eq!(read(&wide, DType::U32, 3, 3).unwrap(), [[1, u32::MAX.into(), 3]]);
    assert_error(read(&wide, DType::U32, 4, 1), Data, &["b.bin", "window of 4"]);
    assert_error(read(&wide, DType::F32, 1, 1), Config, &["u16 or u32"]);
    let odd = folder.write("c.bin", [0; 5]);
    assert_error(read(&odd, DType::U16, 1, 1), Data, &["c.bin", "5 bytes"]);
}
