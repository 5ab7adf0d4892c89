//! What the reports say of epochs.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, column, graph};

/// ResNet-8, whose closing softmax is the only operator that ST's NPU lacks.
fn report(profile: &str, format: &str) -> String {
    Sandbox::new().stdout(&format!("run resnet8 --profile {profile} --format {format}"))
}

#[test]
fn a_software_epoch_is_counted_and_has_its_reason() {
    for format in ["table", "st"] {
        assert!(report("stm32n6", format).contains("in hardware and 1 in software"), "{format}");
    }
    let text = report("stm32n6", "st");
    let software: Vec<&str> = text.lines().filter(|line| line.contains(" SW ")).collect();
    assert!(matches!(software[..], [line] if line.ends_with("the accelerator has no Softmax")), "{software:?}");
}

#[test]
fn other_chips_have_no_epochs() {
    for (profile, format) in [("kdp720", "table"), ("stm32u575", "st")] {
        assert!(!report(profile, format).contains("Epochs"), "{profile}");
    }
}

#[test]
fn a_reports_epochs_compare_by_kind() {
    let sandbox = Sandbox::new();
    let nodes = ["op = 'pad', pads = [[0, 0], [0, 8], [0, 0], [0, 0]]", "op = 'conv', channels = 8", "op = 'softmax'"];
    let epochs = ["-SW- ( Transpose )", "HW", "-SW- (Transpose)", "EC", "HW", "-SW- ( PRelu )"];
    let epochs: String = (1..).zip(epochs).map(|(id, epoch)| format!("epoch {id} {epoch}\n")).collect();
    sandbox.write("net.toml", graph(8, &nodes));
    sandbox.write(
        "report.txt",
        format!(
            "ST Edge AI Core v2.2.0\nTotal: 3 kB -- weights: 2.500 kB activations: 512 B\nEpochs details\n{epochs}"
        ),
    );
    let command = "compare net.toml -p stm32n6 --against report.txt";
    let kinds = &sandbox.json(command)["epochs"];
    assert_eq!(column(kinds, "operator"), json!([null, "PRelu", "Softmax", "Transpose"]));
    assert_eq!([column(kinds, "reference"), column(kinds, "ours")], [json!([3, 1, 0, 2]), json!([2, 0, 1, 2])]);
    assert_has(&sandbox.stdout(command), "Software: Transpose 2 2");
}
