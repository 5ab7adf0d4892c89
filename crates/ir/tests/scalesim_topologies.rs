//! SCALE-Sim's topologies as people head and save them.

use npusim_ir::read::{Document, ReadOptions, Source};

const HEADER: &str = "Layer name,IFMAP Height,IFMAP Width,Filter Height,Filter Width,Channels,Num Filter,Strides";
const ROW: &str = "c,9,7,3,2,4,5,1";
/// 7x6 results in 5 channels, each of 3x2x4 terms.
const ROW_MACS: u64 = 7 * 6 * 5 * 24;

fn read(text: &str) -> Result<Document, String> {
    Source::from_bytes("net.csv", text.to_owned()).read(&ReadOptions::default()).map_err(|error| error.to_string())
}

#[track_caller]
fn macs_and_warnings(text: &str) -> (u64, String) {
    let document = read(text).unwrap();
    (document.graph.unwrap().macs(), document.warnings.join("\n"))
}

#[test]
fn columns_go_by_position_whatever_their_names() {
    for header in [
        HEADER.replace("IFMAP Height", "IFMAP Width"),
        HEADER.replace("IFMAP Height", "IFAMP Hieght"),
        HEADER.replace("Layer name", ""),
        HEADER.replace(",Num Filter,Strides", ""),
        HEADER.to_uppercase(),
        "Layer,H,W,R,S,C,M,Stride".into(),
        "Layer,,,,,,,".into(),
    ] {
        for (separator, end) in [(",", "\n"), (";", "\r\n"), ("\t", "\t\n"), (", ", ",\n")] {
            let text = format!("\u{feff}{header}\n{ROW}\n").replace(',', separator).replace('\n', end);
            assert_eq!(macs_and_warnings(&text), (ROW_MACS, String::new()), "{text}");
        }
    }
    for header in ["Layer,M,N,K", "L,M,M,K", "Layer,M,N", "Layer,,,", "Layer,K,M,N"] {
        let graph = read(&format!("{header}\ng,2,3,7,")).unwrap().graph.unwrap();
        assert_eq!((graph.macs(), &graph.shape(graph.outputs()[0])[..]), (42, &[2, 3][..]), "{header}");
    }
}

#[test]
fn a_header_in_another_order_is_warned_of() {
    let header = HEADER.replace("Channels,Num Filter", "Num Filter,Channels");
    let document = read(&format!("{header}\n{ROW}")).unwrap();
    let graph = document.graph.unwrap();
    assert_eq!(graph.shape(graph.inputs()[0])[..], [1, 4, 9, 7]);
    assert!(document.warnings[0].contains("the header's order is ignored"), "{:?}", document.warnings);
}

#[test]
fn names_decide_where_positions_cannot() {
    let reversed = |line: &str| Vec::from_iter(line.rsplit(',')).join(",");
    assert_eq!(macs_and_warnings(&format!("{}\n{}", reversed(HEADER), reversed(ROW))), (ROW_MACS, String::new()));
}

#[test]
fn titles_between_layers_are_skipped_and_named() {
    let (macs, warnings) = macs_and_warnings(&format!("{HEADER}\nStage 1,\n{ROW}\n,,,\n,Stage 2\n{HEADER}\n{ROW}"));
    assert_eq!((macs, &warnings[..]), (2 * ROW_MACS, "row 2 and 2 more have no sizes, and are skipped as titles"));
    for damaged in ["c,9,7,3", "c;9;7;3;2;4;5;1"] {
        let error = read(&format!("{HEADER}\n{ROW}\n{damaged}")).unwrap_err();
        assert!(error.contains("row 3") && error.contains("a number is missing"), "{error}");
    }
}

#[test]
fn a_batch_column_multiplies_and_other_columns_do_not() {
    for (text, macs) in [
        (format!("{HEADER},Batch Size\n{ROW},3\n{ROW},"), 4 * ROW_MACS),
        (format!("{HEADER},Notes,Cycles\n{ROW},stem,3"), ROW_MACS),
        (format!("{}\nc,3,9,7,3,2,4,5,1", HEADER.replace("name,", "name,batch size,")), 3 * ROW_MACS),
        ("Layer,M,N,K,Batch Size\ng,2,3,7,5".into(), 5 * 42),
    ] {
        assert_eq!(macs_and_warnings(&text), (macs, String::new()), "{text}");
    }
}

#[test]
fn sparsity_is_noticed_without_a_heading() {
    assert!(macs_and_warnings(&format!("{HEADER}\n{ROW},2:4,")).1.contains("sparsity is not modelled"));
}

#[test]
fn other_tables_are_no_topologies() {
    for text in [
        "model,profile,time_ms\na.onnx,kdp720,3",
        "Layer,cycles,macs,bytes\na,1,2,3",
        "Layer,n,mean,low,high\na,1,2,3,4",
        &format!("{}\n{ROW}", HEADER.replace("Height", "Height Intraline Factor")),
    ] {
        assert!(read(text).unwrap_err().contains("no format that npusim reads"), "{text}");
    }
}
