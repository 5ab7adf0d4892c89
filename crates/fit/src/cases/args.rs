//! A row's `args` cell: model and hardware options, as they are typed on the command line.

use npusim_hw::{Value, parse_setting};
use npusim_ir::read::ReadOptions;
use npusim_ir::read::arguments::{
    parse_dim, parse_dtype, parse_input_shape, parse_phase, parse_stored_dtype, parse_tokens,
};
use npusim_scheduler::Options;

pub(super) const FLAGS: [&str; 10] =
    ["input-shape", "dim", "outputs", "dtype", "set", "weight-dtype", "kv-dtype", "prompt-tokens", "batch", "phase"];

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct CaseArgs {
    pub read: ReadOptions,
    pub schedule: Options,
    pub settings: Vec<(String, Value)>,
}

impl CaseArgs {
    pub fn parse(cell: &str) -> Result<Self, String> {
        let mut args = Self::default();
        let mut words = words(cell)?.into_iter();
        while let Some(word) = words.next() {
            let (flag, joined) = word.split_once('=').map_or((&*word, None), |(flag, value)| (flag, Some(value)));
            let mut value = || joined.map(String::from).or_else(|| words.next()).ok_or(format!("{flag} needs a value"));
            match flag.to_lowercase().as_str() {
                "--input-shape" => args.read.input_shapes.push(parse_input_shape(&value()?)?),
                "--dim" => args.read.dims.push(parse_dim(&value()?)?),
                "--outputs" => args.read.outputs.extend(value()?.split(',').map(|name| name.trim().into())),
                "--dtype" => args.schedule.dtype = Some(parse_dtype(&value()?)?),
                "--weight-dtype" => args.schedule.weight_dtype = Some(parse_stored_dtype(&value()?)?),
                "--kv-dtype" => args.schedule.kv_dtype = Some(parse_stored_dtype(&value()?)?),
                "--prompt-tokens" => args.read.text.prompt_tokens = Some(parse_tokens(&value()?)?),
                "--batch" => args.read.text.batch = Some(parse_tokens(&value()?)?),
                "--phase" => args.read.text.phase = Some(parse_phase(&value()?)?),
                "--set" => args.settings.push(parse_setting(&value()?)?),
                _ => return Err(format!("'{word}' is not one of --{}", FLAGS.join(", --"))),
            }
        }
        Ok(args)
    }
}

/// Split at spaces outside quotes.
fn words(cell: &str) -> Result<Vec<String>, String> {
    let mut words = vec![String::new()];
    let mut quote = None;
    for character in cell.chars() {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, _) if character.is_whitespace() => words.push(String::new()),
            _ => words.last_mut().expect("there is a word from the start").push(character),
        }
    }
    words.retain(|word| !word.is_empty());
    quote.map_or(Ok(words), |open| Err(format!("a {open} is never closed")))
}
