//! Other input sizes than the file's, and sizes that are known only at run time.

use super::*;
use crate::read::emit::testing::{assert_refused, assert_work, resized, with_dim};

fn at(size: &[u64], statements: &str) -> ReadResult<Document> {
    read(model(MAP, statements), &resized(size))
}

#[test]
fn a_fixed_resize_scales() {
    let statements = "a Resize x [] [] [1,4,16,16]; y Conv a f:2,4,1,1";
    assert_work(at(&[1, 4, 12, 20], statements), "1x2x24x40", 24 * 40 * 8);
}

#[test]
fn a_fixed_reshape_follows_the_batch() {
    for target in ["[1,256]", "[1,-1]"] {
        assert_work(at(&[3, 4, 8, 8], &format!("a Reshape x {target}; y MatMul a f:256,5")), "3x5", 3 * 256 * 5);
    }
}

#[test]
fn a_batch_that_is_merged_with_the_tokens_comes_back() {
    let statements = "a Reshape x [5,8]; b Gemm a f:8,8; c Reshape b [1,5,8]; y Add c x";
    assert_work(read(model(&[1, 5, 8], statements), &resized(&[3, 5, 8])), "3x5x8", 15 * 64);
    let steps_first = "t Transpose x perm=[1,0,2]; a Reshape t [-1,8]; b Gemm a f:8,8; c Reshape b [5,-1,8]; \
                       y Transpose c perm=[1,0,2]";
    assert_work(read(model(&[1, 5, 8], steps_first), &resized(&[3, 5, 8])), "3x5x8", 15 * 64);
}

#[test]
fn stored_positions_are_named() {
    for statements in ["y Gather x [0,2,4,6] axis=2", "y GridSample x f:1,5,5,2"] {
        assert!(at(&[1, 4, 16, 16], statements).unwrap().warnings.concat().contains("stores for 1x4x8x8"));
    }
}

#[test]
fn other_weights_are_named_and_several_rows_are_refused() {
    let document = at(&[1, 4, 16, 8], "a Flatten x; y MatMul a f:256,5");
    let warnings = document.clone().unwrap().warnings.concat();
    assert!(warnings.contains("'MatMul_1'") && warnings.contains("1x512"), "{warnings}");
    assert_work(document, "1x5", 512 * 5);
    assert_refused(at(&[1, 4, 16, 8], "a Reshape x [-1,256]; y MatMul a f:256,5"), &["several rows"]);
    assert_refused(at(&[1, 4, 16, 8], "a Reshape x [-1,16,4,4]; y Relu a"), &["several rows"]);
}

#[test]
fn a_size_that_depends_on_the_data_is_its_bound_or_given() {
    let source = model(MAP, "y NonZero x");
    let bounded = read(source.clone(), &ReadOptions::default());
    assert!(bounded.clone().unwrap().warnings[0].contains("--dim NonZero_0=256"));
    assert_work(bounded, "4x256", 0);
    assert_work(read(source.clone(), &with_dim("NonZero_0", 9)), "4x9", 0);
    assert_refused(read(source, &with_dim("other", 9)), &["--dim takes one of: NonZero_0"]);

    let boxes = model(&[1, 50, 4], "s ReduceMax x [2]; t Transpose s perm=[0,2,1]; y NonMaxSuppression x t [20]");
    assert_work(read(boxes, &ReadOptions::default()), "20x3", 0);
}
