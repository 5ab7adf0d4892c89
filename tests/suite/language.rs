//! Attention, its cache and experts, against arithmetic done by hand.

use npusim_hw::Profile;
use npusim_ir::{DType, Graph};
use npusim_sim::{Llm, Options, Outcome};
use npusim_tests::{assert_within, changed, checked, checker, decoder, graph};
use npusim_timing::{Data, Program};

use crate::toy::{toy, traffic};

const SEPARATE: &str = "operators.supported=['MatMul','Softmax']";
const FUSED: &str = "operators.supported=['MatMul','Softmax'] compiler.attention.fused=true";
const SKIPS: &str = "compiler.attention.skip_masked=true";

/// Two heads of 8 that share their keys, on 64 tokens.
fn attention(more: &str) -> Graph {
    let input = |name, features| format!("{{ name = '{name}', shape = [1, 64, {features}], dtype = 'int8' }}");
    let inputs = [input("q", 16), input("k", 8), input("v", 8)].join(", ");
    let node = format!("op = 'attention', name = 'it', in = ['q', 'k', 'v'], heads = 2, kv_heads = 1{more}");
    graph(&format!("inputs = [{inputs}]\nnodes = [{{ {node} }}]"))
}

fn on_toy(graph: &Graph, settings: &str) -> Outcome {
    checked(graph, &toy(settings), &Options::default())
}

#[test]
fn a_mask_saves_work_only_where_the_policy_skips_it() {
    // Each product takes 128 rows x 64 keys x 8 at 64 a cycle, and the softmax 128 x 64 at 8.
    let cycles = |more, settings: &str| on_toy(&attention(more), settings).summary.mac_cycles;
    assert_eq!([cycles("", FUSED), cycles(", window = 4", FUSED)], [3072; 2]);
    let (causal, windowed) = (64 * 65 / 2, 1 + 2 + 3 + 61 * 4);
    let skipping = format!("{FUSED} {SKIPS}");
    assert_eq!(
        [cycles("", &skipping), cycles(", window = 4", &skipping)],
        [causal, windowed].map(|it: u64| (3072 * it).div_ceil(4096))
    );
    assert_eq!(
        [attention("").macs(), attention(", window = 4").macs()],
        [causal, windowed].map(|pairs| pairs * 2 * 16)
    );
}

#[test]
fn only_scores_that_are_not_fused_leave_the_chip() {
    let moved = |policy| traffic(&on_toy(&attention(""), &format!("{policy} memory.sram.kib=6")));
    assert_eq!(moved(FUSED), [1024 + 2 * 512, 1024, 0]);
    assert_eq!(moved(SEPARATE), [1024 + 2 * 512 + 2 * 8192, 1024 + 2 * 8192, 0]);
}

#[test]
fn each_tile_reads_only_the_keys_that_it_sees() {
    let tiles = format!("{FUSED} pins.a.node=it pins.a.tile.rows=16 pins.a.tile.depth=8");
    let read = |more, skips| on_toy(&attention(more), &format!("{tiles} {skips}")).summary.read_bytes - 1024;
    assert_eq!(read("", ""), 4 * 64 * 16);
    assert_eq!(read("", SKIPS), (16 + 32 + 48 + 64) * 16);
    assert_eq!(read(", window = 4", SKIPS), (16 + 3 * 19) * 16);
}

#[test]
fn a_head_is_no_faster_than_its_own_stream() {
    let outcome = on_toy(&attention(""), &format!("{FUSED} array.head_bytes_per_cycle=0.5 array.attention_cycles=900"));
    let step = &outcome.generation.as_ref().unwrap().outcome;
    assert_eq!(step.summary.mac_cycles, 65 * 16 * 2);
    assert_eq!([&outcome, step].map(|it| it.summary.time.setup_ms), [0.9, 0.0]);
}

const SMALL: &str = r#""model_type": "llama", "vocab_size": 1000, "hidden_size": 256, "intermediate_size": 512,
    "num_hidden_layers": 3, "num_attention_heads": 8, "num_key_value_heads": 2"#;
const MATRICES: u64 = 3 * 256 * (2 * 256 + 2 * 64 + 3 * 512) + 256 * 1000;
/// Keys and values of one token.
const CACHED: u64 = 3 * 2 * 64;

fn generate(graph: &Graph, settings: &str, options: Options) -> (Outcome, Outcome, Llm) {
    let mut prefill = checked(graph, &changed(&Profile::load("systolic").unwrap(), settings).unwrap(), &options);
    let generation = prefill.generation.take().unwrap();
    (prefill, generation.outcome, generation.figures)
}

#[test]
fn a_step_reads_each_weight_and_the_cache_once_and_appends_one_token() {
    let options = Options {
        weight_dtype: Some(DType::Q4_0),
        kv_dtype: Some(DType::Q8_0),
        new_tokens: Some(24),
        ..Options::default()
    };
    let (_, step, llm) = generate(&decoder(SMALL, 2, 1000), "memory.sram.persistent=false", options);
    assert_eq!(llm.kv_cache_bytes, 2 * 1024 * CACHED * 34 / 32);
    // Beside them: seven norms and two rows of the embedding, two token numbers, and two rows of logits.
    let expected = [2 * 1001 * CACHED * 34 / 32 + 8, 2 * CACHED * 34 / 32 + 2000, MATRICES * 18 / 32 + 7 * 256 + 512];
    assert_eq!(traffic(&step), expected);
    assert!(llm.token_ms[0] < llm.token_ms[1]);
}

#[test]
fn the_cache_overtakes_the_weights_where_their_bytes_are_equal() {
    let outcome = checked(&decoder(SMALL, 1, 64), &Profile::load("systolic").unwrap(), &Options::default());
    assert_eq!(outcome.generation.unwrap().crossover_tokens(), Some((MATRICES + 8 * 256).div_ceil(CACHED)));
}

#[test]
fn a_window_bounds_the_cache() {
    let windowed = SMALL.replace("llama", "mistral") + r#", "sliding_window": 100"#;
    let of = |tokens| generate(&decoder(&windowed, 1, tokens), "", Options::default()).2;
    assert_eq!([of(50), of(100), of(5000)].map(|llm| llm.kv_cache_bytes / CACHED), [50, 100, 100]);
    assert_eq!(of(100).token_ms, of(5000).token_ms);
}

#[test]
fn a_cache_that_fits_beside_the_weights_stays_on_the_chip() {
    let read = |settings| generate(&decoder(SMALL, 1, 1000), settings, Options::default()).1.summary.read_bytes;
    assert_eq!(read("memory.sram.kib=8192"), 4);
    assert_eq!(read("memory.sram.kib=8192 memory.sram.persistent=false"), 4 + 1001 * CACHED);
}

#[test]
fn the_answer_needs_room_too() {
    let options = |tokens| Options { new_tokens: Some(tokens), ..Options::default() };
    let fits = |tokens| generate(&decoder(SMALL, 1, 16), "memory.dram.kib=4096", options(tokens)).0.summary.fits;
    let spare_tokens = (4096 * 1024 - MATRICES - 256 * 1000) / CACHED;
    assert_eq!([fits(spare_tokens - 100), fits(spare_tokens)], [true, false]);
}

#[test]
fn a_step_reads_only_the_experts_that_it_chooses() {
    let experts = SMALL.replace("llama", "mixtral") + r#", "num_local_experts": 8, "num_experts_per_tok": 2"#;
    let (prefill, step, _) = generate(&decoder(&experts, 1, 64), "memory.sram.persistent=false", Options::default());
    let (expert, others) = (3 * 3 * 256 * 512, 3 * 256 * 8 + 7 * 256);
    assert_eq!(step.summary.weight_bytes, MATRICES + expert + others + 256);
    let stored = [&prefill, &step].map(|it| it.program.stored_weight_bytes);
    assert_eq!(stored, [MATRICES + 7 * expert + others + 256 * 1000; 2]);
}

#[test]
fn a_70b_model_at_a_million_tokens_is_within_the_limits() {
    let large = r#""model_type": "llama", "vocab_size": 128256, "hidden_size": 8192, "intermediate_size": 28672,
        "num_hidden_layers": 80, "num_attention_heads": 64, "num_key_value_heads": 8"#;
    let outcome =
        npusim_sim::simulate(&decoder(large, 1, 1 << 20), &Profile::load("systolic").unwrap(), &Options::default());
    let outcome = outcome.unwrap();
    assert!(!outcome.summary.fits);
    assert_within(outcome.summary.macs as f64, 80.0 * 2f64.powi(20) * (855.6e6 + 8192.0 * 2f64.powi(20)), 1e-3);
}

#[test]
fn the_checker_objects_to_lost_scores_and_a_lost_cache() {
    let objection = |policy: &str, spoil: fn(&mut Program)| {
        let (graph, profile) = (attention(""), toy(&format!("{policy} memory.sram.kib=6")));
        let mut program = checked(&graph, &profile, &Options::default()).program;
        spoil(&mut program);
        checker::check_program(&graph, &profile, &program).unwrap_err()
    };
    let no_room = |program: &mut Program| program.buffers.retain(|buffer| !matches!(buffer.data, Data::Scores(_)));
    assert!(objection(FUSED, no_room).contains("B of scores"));
    let half_way = |program: &mut Program| {
        let scores = program.transfers.iter_mut().filter(|moved| moved.bytes == 8192.0);
        scores.take(1).for_each(|moved| moved.bytes /= 2.0);
    };
    assert!(objection(SEPARATE, half_way).contains("not fused"));

    let (graph, profile) = (decoder(SMALL, 1, 16), Profile::load("systolic").unwrap());
    let mut program = checked(&graph, &profile, &Options::default()).program;
    let is_cache = |data| matches!(data, Data::Value(value) if program.values[value].is_cache);
    let end = program.commands.len();
    let kept = program.buffers.iter_mut().filter(|buffer| is_cache(buffer.data) && buffer.commands.end == end);
    kept.for_each(|buffer| buffer.commands.end -= 1);
    let objection = checker::check_program(&graph, &profile, &program).unwrap_err();
    assert!(objection.contains("not kept"), "{objection}");
}
