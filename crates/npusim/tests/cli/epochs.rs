//! What the reports say of epochs.

use crate::sandbox::Sandbox;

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
