//! Ordinary mistakes, each of which must be named rather than guessed at.

use std::path::Path;

use npusim_ir::Shape;
use npusim_ir::read::table::Table;
use npusim_ir::read::{ReadOptions, Source};
use npusim_load::Model;

fn macs_at(model: &str, shape: [u64; 4]) -> Result<u64, String> {
    let options = ReadOptions { input_shapes: vec![(None, Shape::from(shape))], ..ReadOptions::default() };
    let graph = Model::find(model, Path::new(""), options).and_then(|model| model.graph());
    graph.map(|graph| graph.macs()).map_err(|error| error.to_string())
}

#[test]
fn an_input_shape_that_cannot_be_meant_is_refused() {
    let cases = [
        ("resnet8", [1, 3, 32, 32], "NHWC"),
        ("mobilenet-v2", [1, 224, 224, 3], "NCHW"),
        ("yolov8n", [1, 3, 300, 300], "a multiple of 32"),
        ("KL720", [1, 3, 224, 224], "--profile KL720"),
    ];
    for (model, shape, remedy) in cases {
        let message = macs_at(model, shape).unwrap_err();
        assert!(message.contains(remedy), "{message}");
    }
    // Grey input is no mistake: the stem loses two of its three channels.
    assert_eq!(macs_at("mobilenet-v2", [1, 1, 224, 224]), Ok(300_774_272 - 112 * 112 * 32 * 9 * 2));
}

#[test]
fn a_legacy_code_page_is_named_as_the_cause() {
    let text = b"format = 1\ninputs = [{ shape = [1, 8] }]\nnodes\xa0= [{ op = 'relu' }]".as_slice();
    let message = Source::from_bytes("ansi.toml", text).read(&ReadOptions::default()).unwrap_err().to_string();
    assert!(message.contains("line 3 is not UTF-8"), "{message}");
}

#[test]
fn a_point_before_three_digits_is_ambiguous_among_semicolons() {
    let first = |text| {
        let table = Table::find(text, |header| header.column("us").is_some()).unwrap();
        table.rows().next().unwrap().number(1).map_err(|error| error.to_string())
    };
    assert!(first("model;us\na;23.000").unwrap_err().contains("could be 23000"));
    assert_eq!(first("model;us\na;23.000\nb;1,5"), Ok(23_000.0));
    assert_eq!(first("model;us\na;23.000\nb;1.5"), Ok(23.0));
    assert_eq!(first("model,us\na,23.000"), Ok(23.0));
}

#[test]
fn a_cell_without_a_number_is_quoted_whole() {
    let table = Table::find("model,us\na,n/a", |header| header.column("us").is_some()).unwrap();
    assert!(table.rows().next().unwrap().quantity(1).unwrap_err().to_string().contains("'n/a' is not a number"));
}
