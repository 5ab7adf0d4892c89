//! What an error suggests works when it is typed.

use crate::sandbox::Sandbox;

/// The options in the help of a refused command, each with its value.
fn suggested(sandbox: &Sandbox, command: &str) -> String {
    let message = sandbox.check(command, 1, "help:").stderr;
    let words = Vec::from_iter(message.split_once("help:").unwrap().1.split_whitespace());
    let options = words.windows(2).filter(|pair| pair[0].starts_with("--"));
    options.map(|pair| pair.join(" ") + " ").collect()
}

#[test]
fn a_suggested_size_or_cut_gives_some_work() {
    let sandbox = Sandbox::new();
    let tokens = "format = 1\ninputs = [{ shape = [1, 'length', 8] }]\nnodes = [{ op = 'dense', features = 4 }]";
    let conv = "Convolution conv 1 1 data map 0=4 1=3 6=108";
    sandbox.write("tokens.toml", tokens);
    sandbox.write("open.param", format!("7767517\n2 2\nInput data 0 1 data\n{conv}\n"));
    let unknown = "Mystery odd 1 1 map warped\nReLU last 1 1 warped out";
    sandbox.write("odd.param", format!("7767517\n4 4\nInput data 0 1 data 0=8 1=8 2=3\n{conv}\n{unknown}\n"));
    for file in ["tokens.toml", "open.param", "odd.param"] {
        let options = suggested(&sandbox, &format!("inspect {file}"));
        assert!(sandbox.json(&format!("inspect {file} {options}"))["macs"].as_u64().unwrap() > 0, "{options}");
    }
}

#[test]
fn no_cut_is_suggested_that_leaves_nothing() {
    let sandbox = Sandbox::new();
    let layers = "Input data 0 1 data 0=8 1=8 2=3\nMystery odd 1 1 data warped\nReLU last 1 1 warped out";
    sandbox.write("odd.param", format!("7767517\n3 3\n{layers}\n"));
    assert_eq!(suggested(&sandbox, "inspect odd.param"), "");
}

#[test]
fn a_pointer_to_a_large_file_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("model.onnx", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n");
    sandbox.assert_refuses("run model.onnx", "Git LFS pointer");
}

#[test]
fn a_file_that_is_too_large_gets_the_remedy_of_its_kind() {
    let sandbox = Sandbox::new();
    // It has no content, and so takes no room.
    std::fs::File::create(sandbox.path("huge.csv")).unwrap().set_len(5 << 30).unwrap();
    for (command, remedy) in [
        ("pareto huge.csv", "--front-only"),
        ("validate huge.csv", "rows and columns"),
        ("sweep --file huge.csv", "as ranges"),
        ("compare net.toml -p kdp720 --against huge.csv", "one run's JSON"),
        ("run huge.csv", "as ONNX"),
    ] {
        assert!(!sandbox.check(command, 1, remedy).stderr.contains("weights"), "{command}");
    }
}

#[test]
fn a_result_in_a_models_place_is_named() {
    let sandbox = Sandbox::new();
    for command in ["run net.toml -p kdp720", "sweep net.toml -p kdp720"] {
        for file in ["result.json", "result.csv"] {
            sandbox.stdout(&format!("{command} -o {file}"));
            sandbox.assert_refuses(&format!("run {file}"), "a result that npusim wrote");
        }
    }
}
