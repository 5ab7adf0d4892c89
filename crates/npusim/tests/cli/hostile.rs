//! Users' text stays text in every output.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, csv_column, each};

const NAMES: [&str; 7] = [
    "</script>",
    "=1+1",
    "\x1b[2J\x1b]0;title\x07",
    "tab\tbed",
    "two\r\nlines",
    "\"quoted\", \u{9b}31m",
    "\u{202e}txt",
];

/// Convolutions with those names, then a CPU node, on a profile with a hostile name too.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let nodes = NAMES.map(|name| format!("{{ op = 'conv', channels = 8, name = {} }},\n", json!(name))).concat();
    let last = r#"{ op = "softmax", name = "@cpu\u001b[H" }"#;
    let input = r#"{ name = "-in\u001b[H", shape = [1, 3, 8, 8] }"#;
    sandbox.write("net.toml", format!("format = 1\ninputs = [{input}]\nnodes = [\n{nodes}{last}]"));
    sandbox.write("chip.toml", "extends = 'kdp720'\nname = \"=chip\\u001b[H\"\ndescription = \"\\u001b[2J\"");
    sandbox
}

#[track_caller]
fn assert_inert(text: &str, what: &str) {
    let active = text.chars().find(|&c| (c.is_control() && c != '\n') || c == '\u{202e}');
    assert_eq!(active, None, "{what}:\n{text}");
    assert!(!text.lines().any(|line| line.starts_with("lines")), "{what}: a name broke its line");
}

#[test]
fn no_output_has_a_character_that_a_terminal_acts_on() {
    let sandbox = sandbox();
    let formats = ["-f table", "-f json", "-f csv"];
    let one = formats.iter().chain(&["-f trace", "--dump fuse"]).map(|how| format!("run net.toml -p chip.toml {how}"));
    let several = formats.map(|how| format!("run net.toml -p chip.toml,kdp520 {how}"));
    let others = ["inspect net.toml", "inspect net.toml -f json", "convert net.toml", "profiles show chip.toml"];
    for command in one.chain(several).chain(others.map(String::from)) {
        assert_inert(&sandbox.stdout(&command), &command);
    }
}

#[test]
fn nor_has_any_message() {
    let sandbox = sandbox();
    for command in
        ["run \x1b[2J", "run net.toml -p \x07", "inspect net.toml --input-shape x=1", "run --dtype \x07\u{9b}"]
    {
        let finished = sandbox.run(command);
        assert_ne!(finished.status, 0);
        assert_inert(&finished.stderr, command);
    }
}

#[test]
fn json_and_toml_keep_names_exactly() {
    let sandbox = sandbox();
    sandbox.stdout("convert net.toml --output again.toml");
    let text = sandbox.stdout("run again.toml -p chip.toml -f json");
    assert!(!text.contains("</script>"));
    let run: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(each(&run["commands"], "name")[..NAMES.len()], NAMES);
}

#[test]
fn no_cell_is_a_formula_and_no_name_adds_a_cell() {
    let sandbox = sandbox();
    let names = csv_column(&sandbox.stdout("run net.toml -p chip.toml -f csv"), "name");
    assert_eq!(names[..2], ["</script>", "'=1+1"]);
    assert!(csv_column(&sandbox.stdout("run net.toml -p chip.toml,kdp520 -f csv"), "profile")[0].starts_with("'="));

    sandbox.stdout("run net.toml -p chip.toml -f kneron -o report.txt");
    let report = sandbox.read("report.txt");
    assert_inert(&report.replace('\t', " "), "kneron");
    assert!(!report.split(['\t', '\n']).any(|cell| cell.starts_with(['=', '+', '-', '@'])), "{report}");
    let (read, run) = (sandbox.json("inspect report.txt"), sandbox.json("run net.toml -p chip.toml"));
    let [read_back, ours] = [&read["reported"], &run].map(|json| each(&json["commands"], "mac_cycles"));
    assert_eq!(read_back[..NAMES.len()], ours[..NAMES.len()]);
}
