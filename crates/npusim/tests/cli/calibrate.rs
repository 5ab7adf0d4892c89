//! `calibrate`, on measurements whose true values are known.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_near, column, graph, number, one_convolution};

/// A chip with a structural value and two rates to fit.
const CHIP: &str = "
extends = 'kdp720'
remove = ['array.modes']
array.dispatch_us = 5
dma.getw.gb_per_s = 8
[array.modes]
all = { kernels = ['conv', 'dense', 'elementwise'], pixels = 8, in_channels = 8, out_channels = 16, cycles_per_row = 1 }
[origin]
'array.dispatch_us' = { basis = 'fitted', range = [1, 100] }
'dma.getw.gb_per_s' = { basis = 'fitted', range = [1, 16] }
'array.modes.all.cycles_per_row' = { basis = 'fitted', range = [1, 8] }
";
const BOARD: [(&str, f64); 3] =
    [("array.dispatch_us", 20.0), ("dma.getw.gb_per_s", 2.5), ("array.modes.all.cycles_per_row", 1.7)];
const MODELS: usize = 8;

/// Models bound by dispatch, arithmetic and weights, and their times on [`BOARD`] with up to `noise` of error.
fn measured(noise: f64, seed: u64) -> Sandbox {
    let dense =
        |features| graph(8, &["op = 'reshape', shape = [1, 1024]", &format!("op = 'dense', features = {features}")]);
    let convolutions = [3, 4, 12, 40, 80].map(one_convolution);
    let sandbox = Sandbox::new();
    sandbox.write("chips/chip.toml", CHIP);
    let board: String = BOARD.map(|(key, value)| format!(" --set {key}={value}")).concat();
    let mut random = fastrand::Rng::with_seed(seed);
    let mut cases = "model,latency_ms\n".to_owned();
    for (index, model) in convolutions.into_iter().chain([100, 1000, 4000].map(dense)).enumerate() {
        let ms = sandbox
            .write(&format!("m{index}.toml"), model)
            .latency_ms(&format!("m{index}.toml -p chips/chip.toml{board}"));
        cases += &format!("m{index}.toml,{}\n", ms * (1.0 + noise * (2.0 * random.f64() - 1.0)));
    }
    sandbox.write("board.csv", cases);
    sandbox
}

fn value<'a>(report: &'a Value, key: &str) -> &'a Value {
    report["values"].as_array().unwrap().iter().find(|value| value["key"] == key).unwrap()
}

#[test]
fn known_values_are_recovered_from_noisy_measurements() {
    for (seed, start) in [(1, ""), (2, ""), (3, "--from-scratch")] {
        let report = measured(0.03, seed).json(&format!("calibrate board.csv -p chips/chip.toml {start}"));
        for (key, truth) in BOARD {
            assert_near(&value(&report, key)["after"], truth, 0.05 * truth);
            assert_eq!(value(&report, key)["verdict"], "determined");
        }
        let [before, after, left_out] =
            ["before", "after", "leave_one_out"].map(|stage| number(&report["profiles"][0][stage]["mean_error_pct"]));
        assert!(before > 30.0 && after < left_out && left_out < 4.0, "{before} {after} {left_out}");
    }
}

#[test]
fn the_written_profile_repeats_the_fit_from_any_folder() {
    let sandbox = measured(0.03, 1);
    sandbox.write("out/keep", "");
    let fit = sandbox.json("calibrate board.csv -p chips/chip.toml --set clock_mhz=650 --output out/my.toml");
    let profile = sandbox.read("out/my.toml");
    assert!(profile.contains("extends = \"../chips/chip.toml\"") && profile.contains("clock_mhz = 650"), "{profile}");
    let check = sandbox.json("validate board.csv -p out/my.toml");
    assert_eq!(column(&check["cases"], "predicted_ms"), column(&fit["cases"], "after_ms"));
    let score = &check["profiles"][0];
    assert_eq!((&score["fitted_cases"], &score["evidence"]["kind"]), (&json!(MODELS), &json!("board")));
    let left_out = number(&fit["profiles"][0]["leave_one_out"]["mean_error_pct"]);
    assert_near(&score["evidence"]["leave_one_out_pct"], left_out, 0.05);
    assert_eq!(sandbox.json("run m0.toml -p out/my.toml")["evidence"]["extrapolated_keys"], json!([]));
    sandbox.assert_refuses("calibrate board.csv -p out/my.toml --output chips/chip.toml", "it is an input");
}

#[test]
fn a_case_left_out_has_no_say_in_its_own_prediction() {
    let sandbox = measured(0.03, 1);
    sandbox.stdout("calibrate board.csv -p chips/chip.toml --output my.toml");
    let first = sandbox.json("calibrate board.csv -p my.toml");
    assert_eq!(first["leave_one_out"], "from-scratch");

    // With one time doubled, and a profile that was fitted to that, the same case is predicted as before.
    let cases = sandbox.read("board.csv");
    let (others, last_ms) = cases.trim_end().rsplit_once(',').unwrap();
    sandbox.write("board.csv", format!("{others},{}", 2.0 * last_ms.parse::<f64>().unwrap()));
    sandbox.stdout("calibrate board.csv -p chips/chip.toml --output my.toml");
    let second = sandbox.json("calibrate board.csv -p my.toml");
    let [first, second] = [first, second].map(|report| report["cases"][MODELS - 1].clone());
    // It only moves the point at which the others' times are sketched.
    assert_near(&second["left_out_ms"], number(&first["left_out_ms"]), 0.005 * number(&first["left_out_ms"]));
    assert!(number(&second["after_ms"]) > 1.1 * number(&first["after_ms"]));

    let partial = sandbox.json("calibrate board.csv -p my.toml --fit clock_mhz");
    assert_eq!(
        (&partial["leave_one_out"], &partial["profiles"][0]["leave_one_out"]),
        (&json!("withheld"), &Value::Null)
    );
}

/// One network, with five times. The fit is to `host.extra_ms`, beside which the network itself takes none.
#[test]
fn a_family_counts_once_and_is_left_out_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("m.toml", one_convolution(1));
    sandbox.write("c.csv", "model,ms,Family\nm.toml,100,a\nm.toml,100,a\nm.toml,100,a\nm.toml,200,b\nm.toml,400,c");
    let report = sandbox.json("calibrate c.csv -p kdp720 --fit host.extra_ms=10:4000");
    // The geometric mean of 100, 200 and 400, and then of each two.
    assert_near(&report["values"][0]["after"], 200.0, 1.0);
    for (case, ms) in [(0, 282.8), (2, 282.8), (3, 200.0), (4, 141.4)] {
        assert_near(&report["cases"][case]["left_out_ms"], ms, 0.01 * ms);
    }
    assert_eq!(report["profiles"][0]["families"], 3);
    assert_near(&report["profiles"][0]["after"]["mean_error_pct"], (100.0 + 0.0 + 50.0) / 3.0, 0.5);
}

#[test]
fn the_likely_range_follows_the_users_own_cases() {
    let width = |noise| {
        let sandbox = measured(noise, 1);
        sandbox.stdout("calibrate board.csv -p chips/chip.toml --output my.toml");
        let range = &sandbox.json("run m3.toml -p my.toml")["summary"]["likely"]["latency_ms"];
        number(&range[1]) / number(&range[0])
    };
    let (quiet, noisy) = (width(0.01), width(0.25));
    assert!(quiet < 1.1 && (1.25..2.5).contains(&noisy), "{quiet} {noisy}");
}

#[test]
fn values_that_the_cases_cannot_determine_are_named() {
    let sandbox = measured(0.0, 0);
    for (fit, key, verdict) in [
        ("host.clock_mhz", "host.clock_mhz", "no-effect"),
        ("array.dispatch_us=1:6", "array.dispatch_us", "at-upper-bound"),
        ("array.dispatch_us=500:900", "array.dispatch_us", "at-lower-bound"),
        ("dma.rdma.startup_us=0.1:0.4,array.dispatch_us", "dma.rdma.startup_us", "weak"),
        ("array.dispatch_us=3:50,host.extra_ms=0.003:0.05", "host.extra_ms", "confounded"),
    ] {
        let report = sandbox.json(&format!("calibrate board.csv -p chips/chip.toml --quick --fit {fit}"));
        assert_eq!(value(&report, key)["verdict"], verdict, "{fit}");
    }
}

#[test]
fn whole_numbers_stay_whole_and_one_case_has_no_leave_one_out() {
    let sandbox = Sandbox::new();
    sandbox.write("chip.toml", CHIP).write("m.toml", one_convolution(66));
    let ms = sandbox.latency_ms("m.toml -p chip.toml --set array.modes.all.pixels=2");
    sandbox.write("c.csv", format!("model,ms\nm.toml,{ms}"));
    let report = sandbox.json("calibrate c.csv -p chip.toml --fit array.modes.all.pixels=1:8");
    assert_eq!((number(&report["values"][0]["after"]), &report["leave_one_out"]), (2.0, &json!("too-few-cases")));
}

#[test]
fn boards_that_inherit_a_value_can_share_their_cases() {
    let sandbox = measured(0.0, 0);
    sandbox.write("chips/twin.toml", "extends = 'chip.toml'\ndma.getw.gb_per_s = 2.5");
    // The chip's own row shows only its arithmetic; its dispatch time has to come from the twin's rows.
    let profile = |line: &str| if line.starts_with("m4") { "chips/chip.toml" } else { "chips/twin.toml" };
    let rows: Vec<String> =
        sandbox.read("board.csv").lines().skip(1).map(|line| format!("{},{line}", profile(line))).collect();
    sandbox.write("both.csv", format!("profile,model,ms\n{}", rows.join("\n")));
    let alone = sandbox.json("calibrate both.csv -p chips/chip.toml --quick");
    assert_ne!(value(&alone, "array.dispatch_us")["verdict"], "determined");
    let shared = sandbox.json("calibrate both.csv -p chips/chip.toml --quick --shared");
    assert_near(&value(&shared, "array.dispatch_us")["after"], 20.0, 0.5);
    assert_ne!(value(&shared, "dma.getw.gb_per_s")["verdict"], "determined");
}

#[test]
fn the_result_is_the_same_on_any_number_of_threads() {
    let sandbox = measured(0.03, 1);
    let line = "calibrate board.csv -p chips/chip.toml --format json";
    let [one, four] =
        ["1", "4"].map(|threads| sandbox.command(line).env("RAYON_NUM_THREADS", threads).output().unwrap());
    assert!(one.status.success() && one.stdout == four.stdout);
}

#[test]
fn what_cannot_be_fitted_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("c.csv", "model,ms,role\nautoencoder,1,context");
    for (options, message) in [
        ("-p systolic", "systolic marks no value as fitted"),
        ("-p kdp720 --fit clock", "did you mean `clock_mhz`?"),
        ("-p kdp720 --fit array.kind", "it is not a number"),
        ("-p kdp720 --fit host.extra_ms", "--fit host.extra_ms=LOW:HIGH"),
        ("-p kdp720 --fit clock_mhz=5:1", "a range must rise"),
        ("-p kdp720 --fit clock_mhz --set clock_mhz=5", "--set fixes it"),
        ("-p kdp720 --fit clock_mhz", "there is no scored case"),
    ] {
        sandbox.assert_refuses(&format!("calibrate c.csv {options}"), message);
    }
}

#[test]
fn two_profiles_of_one_name_keep_their_own_cases() {
    let sandbox = Sandbox::new();
    sandbox.write("a/chip.toml", "extends = 'kdp720'").write("b/chip.toml", "extends = 'kdp720'");
    sandbox.write("c.csv", "profile,model,ms\na/chip.toml,net.toml,1\nb/chip.toml,net.toml,2\nb/chip.toml,net.toml,3");
    let report = sandbox.json("calibrate c.csv -p a/chip.toml --shared --quick --fit clock_mhz");
    assert_eq!(column(&report["profiles"], "cases"), json!([1, 2]));
}
