//! A language model through each command.

use crate::sandbox::{Sandbox, assert_has, assert_near, csv_column, number};

const CONFIG: &str = r#"{"model_type": "llama", "vocab_size": 1000, "hidden_size": 256, "intermediate_size": 512,
    "num_hidden_layers": 3, "num_attention_heads": 8, "num_key_value_heads": 2, "dtype": "bfloat16"}"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tiny/config.json", CONFIG);
    sandbox
}

#[test]
fn the_figures_agree_with_the_two_passes() {
    let (sandbox, run) = (sandbox(), "run tiny -p amd-stx-tuned --prompt-tokens 100 --batch 2 --kv-dtype int8");
    let llm = &sandbox.json(&format!("{run} --new-tokens 28"))["summary"]["llm"];
    let [prefill_ms, step_ms] =
        ["prefill", "decode"].map(|it| number(&sandbox.json(&format!("{run} --phase {it}"))["summary"]["latency_ms"]));
    assert_near(&llm["first_token_ms"], prefill_ms, 1e-9);
    assert_near(&llm["prefill_tokens_per_s"], 200e3 / prefill_ms, 1e-6);
    assert_near(&llm["decode_tokens_per_s"], 2e3 / step_ms, 1e-6);
    assert_eq!(llm["kv_cache_bytes"], 2 * 128 * 3 * 2 * 64);
    for figure in ["first_token_ms", "prefill_tokens_per_s", "decode_tokens_per_s"] {
        assert!([&llm["likely"][figure][0], &llm[figure], &llm["likely"][figure][1]].map(number).is_sorted());
    }
    assert!(sandbox.json("run net.toml -p systolic")["summary"]["llm"].is_null());
}

#[test]
fn reports_lead_with_tokens_and_fold_the_layers() {
    let sandbox = sandbox();
    let table = sandbox.stdout("run tiny/config.json -p systolic");
    assert!(table.lines().nth(2).unwrap().starts_with("First token") && !table.contains("layers.2.q_proj"), "{table}");
    ["a prompt of 512 tokens", "layers.0.q_proj x3", "tokens/s"].iter().for_each(|part| assert_has(&table, part));
    let explained = sandbox.stdout("explain tiny -p systolic --set dma.*.gb_per_s=0.1").replace('\n', " ");
    ["Decode is bound by bandwidth", "cache overtakes", "--weight-dtype q4_0"]
        .iter()
        .for_each(|it| assert_has(&explained, it));
    assert_has(&sandbox.stdout("run tiny -p systolic -f html"), "First token");
    assert_has(&sandbox.stdout("run tiny"), "Tokens/s");
}

#[test]
fn a_chip_whose_cases_have_no_language_model_is_in_doubt_by_a_factor_of_two() {
    let sandbox = sandbox();
    let summary = |profile: &str| sandbox.json(&format!("run tiny -p {profile}"))["summary"].take();
    let spread = |summary: &serde_json::Value| {
        number(&summary["llm"]["decode_tokens_per_s"]) / number(&summary["llm"]["likely"]["decode_tokens_per_s"][0])
    };
    let (unchecked, checked) = (summary("ethos-u65-256"), summary("amd-stx-tuned"));
    assert!(spread(&unchecked) >= 2.0 && spread(&checked) < 2.0);
    assert_has(unchecked["likely"]["reason"].as_str().unwrap(), "no language model");
}

#[test]
fn a_converted_model_is_the_same_model() {
    let sandbox = sandbox();
    sandbox.stdout("convert tiny -o tiny.toml");
    let figures = |model| sandbox.json(&format!("run {model} -p systolic --prompt-tokens 77"))["summary"].clone();
    assert_eq!(figures("tiny.toml"), figures("tiny"));
}

#[test]
fn a_sweep_row_is_a_run() {
    let sandbox = sandbox();
    let axes =
        "--vary prompt_tokens=16,300 --vary weight_dtype=Q4_0,int8 --vary kv_dtype=q8_0 --vary clock_mhz=500,900";
    let rows = sandbox.stdout(&format!("sweep tiny -p systolic --new-tokens 9 {axes} -f csv"));
    let cell = |column, row: usize| csv_column(&rows, column).swap_remove(row);
    for row in 0..8 {
        let [tokens, dtype, mhz] = ["prompt_tokens", "weight_dtype", "clock_mhz"].map(|column| cell(column, row));
        let options = format!("--prompt-tokens {tokens} --weight-dtype {dtype} --kv-dtype q8_0 --set clock_mhz={mhz}");
        let llm = &sandbox.json(&format!("run tiny -p systolic --new-tokens 9 {options}"))["summary"]["llm"];
        for figure in ["first_token_ms", "prefill_tokens_per_s", "decode_tokens_per_s", "kv_cache_bytes"] {
            assert_near(&llm[figure], cell(figure, row).parse().unwrap(), 1e-6);
        }
    }
}

#[test]
fn budgets_hold_each_phase() {
    let sandbox = sandbox();
    sandbox.check("run tiny -p systolic --min-tokens-per-s 1 --max-first-token-ms 1e6", 0, "");
    sandbox.check("run tiny -p systolic --min-tokens-per-s 1e9", 3, "tokens/s is under the budget");
    sandbox.check("run tiny -p systolic --max-first-token-ms 0.001", 3, "over the budget");
    sandbox.check("run tiny -p stm32f401 --min-tokens-per-s 1e-9", 3, "does not fit");
    sandbox.check("run net.toml -p systolic --min-tokens-per-s 1", 2, "needs a language model");
}

#[test]
fn options_of_the_other_kind_of_model_are_not_ignored() {
    let sandbox = sandbox();
    sandbox.assert_refuses("run net.toml -p systolic --batch 4", "--input-shape");
    sandbox.assert_refuses("run tiny -p systolic --dim length=4", "--prompt-tokens");
    sandbox.check("run net.toml -p systolic --kv-dtype int8", 0, "changes nothing");
    sandbox.check("run tiny -p systolic --prompt-tokens 0", 2, "from 1 to");
}

/// `tiny` with a sliding window of 64 tokens.
fn windowed() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write("tiny/config.json", CONFIG.replace(r#""llama""#, r#""mistral", "sliding_window": 64"#));
    sandbox
}

#[test]
fn a_prompt_past_the_window_still_needs_room_for_the_cache() {
    let sandbox = windowed();
    let needs = |tokens: u64| {
        let run = format!("run tiny -p amd-stx-tuned --batch 64 --set memory.dram.kib=1024 --prompt-tokens {tokens}");
        let summary = &sandbox.json(&run)["summary"];
        [&summary["peak_activation_bytes"], &summary["overflows"][0]["needed_bytes"]].map(number)
    };
    let (within, past) = (needs(64), needs(65));
    assert!(past[0] > within[0] && past[1] >= within[1], "{within:?} {past:?}");
}

#[test]
fn an_answer_takes_the_sum_of_its_steps_across_a_window() {
    let (sandbox, run) = (windowed(), "run tiny -p systolic --batch 64 --set memory.sram.kib=256");
    let step_ms =
        |past| number(&sandbox.json(&format!("{run} --phase decode --prompt-tokens {past}"))["summary"]["latency_ms"]);
    let llm = &sandbox.json(&format!("{run} --prompt-tokens 1 --new-tokens 1001"))["summary"]["llm"];
    let sum_ms = [8, 24, 40, 56].map(step_ms).iter().sum::<f64>() * 16.0 + 936.0 * step_ms(500);
    assert!(
        (number(&llm["total_ms"]) - number(&llm["first_token_ms"]) - sum_ms).abs() < 0.01 * sum_ms,
        "{llm} {sum_ms}"
    );
}

#[test]
fn another_type_of_arithmetic_leaves_packed_weights_alone() {
    let sandbox = sandbox();
    let scheme = r#""quantization_config": {"quant_method": "awq", "bits": 4, "group_size": 80}, "dtype""#;
    sandbox.write("tiny/config.json", CONFIG.replace(r#""dtype""#, scheme));
    assert_eq!(sandbox.json("run tiny -p systolic --dtype int8")["summary"]["llm"]["weight_dtype"], "4.25-bit");
    assert_has(&sandbox.stdout("run tiny -p systolic"), "mostly 4.25-bit");
}

#[test]
fn a_comparison_names_the_prompt_and_gives_the_decode() {
    let sandbox = sandbox();
    sandbox.stdout("run tiny -p systolic -o earlier.json");
    let compared = sandbox.stdout("compare tiny -p systolic --against earlier.json --prompt-tokens 2048");
    ["prompt_tokens", "Then tokens/s"].iter().for_each(|part| assert_has(&compared, part));
}

#[test]
fn merged_sweeps_keep_their_options_or_say_that_they_differ() {
    let sandbox = sandbox();
    for batch in [1, 4] {
        sandbox.stdout(&format!("sweep tiny -p systolic --vary clock_mhz=500,900 --batch {batch} -o {batch}.json"));
    }
    assert_has(&sandbox.stdout("pareto 4.json"), "--batch 4");
    let mixed = sandbox.command("pareto 1.json 4.json").output().unwrap();
    assert_has(&String::from_utf8_lossy(&mixed.stderr), "different options, '--batch 1' in 1.json and '--batch 4'");
}

#[test]
fn a_round_time_is_not_taken_for_a_published_one() {
    let sandbox = sandbox();
    sandbox.write("mine.csv", "model,latency_ms\ntiny,20\n");
    assert_eq!(sandbox.json("validate mine.csv -p amd-stx-tuned")["cases"][0]["fitted"], false);
}
