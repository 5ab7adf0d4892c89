//! Runs the commands of the tutorials, the architecture page and the README. After a change that moves their figures,
//! `TRYCMD=overwrite` rewrites them.
//!
//! A test binary of its own, because it changes the working directory.

use std::fs::read_to_string;

#[test]
fn the_tutorial_shows_its_files_and_what_its_commands_print() {
    std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/examples")).unwrap();
    let text = |path| read_to_string(path).unwrap().replace("\r\n", "\n");
    let shown = [
        ("../tutorial.md", "kdp720-next.toml"),
        ("../tutorial.md", "study.toml"),
        ("../size-for-tokens.md", "assistant-npu.toml"),
        ("../own-npu.md", "own-npu.toml"),
        ("../architecture.md", "block.toml"),
    ];
    for (page, example) in shown {
        assert!(text(page).contains(&text(example)), "{page} does not show {example} as it is");
    }
    trycmd::TestCases::new()
        .register_bin("npusim", std::path::Path::new(env!("CARGO_BIN_EXE_npusim")))
        .case("../tutorial.md")
        .case("../size-for-tokens.md")
        .case("../throughput.md")
        .case("../own-npu.md")
        .case("../architecture.md")
        .case("../../README.md");
}
