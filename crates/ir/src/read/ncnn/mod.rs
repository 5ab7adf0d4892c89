//! ncnn `.param` files. Blobs have no batch axis, so we add one: `w,h,c` becomes `1 x c x h x w`.

mod arithmetic;
mod expression;
mod host;
mod movement;
mod parse;
#[cfg(test)]
mod tests;
mod volume;
mod weighted;

use std::collections::{HashMap, HashSet};

use super::emit::{Emitter, position, sizes, unknown_after_resize};
use super::order::{Wiring, execution_order, loose_ends};
use super::{DeclaredInput, Dim, Document, ReadError, ReadOptions, ReadResult};
use crate::{AxisOrder, DType, PoolKind, TensorId};
use parse::{Layer, ParamFile};

/// ncnn's mark for a value that is left out or worked out at run time.
const UNSET: i64 = -233;
const HINTS_ID: u8 = 30;

pub(super) fn recognises(text: &str) -> bool {
    parse::first_line(text).is_some()
}

pub(super) fn read(text: &str, name: &str, options: &ReadOptions) -> ReadResult<Document> {
    let file = parse::parse(text)?;
    let count_warning = check_count(&file)?;
    let layers = &file.layers;
    let wiring: Vec<Wiring> = layers
        .iter()
        .map(|layer| Wiring { name: layer.name, inputs: layer.inputs.clone(), outputs: layer.outputs.clone() })
        .collect();
    let wanted = options.outputs_or(|| results(layers, &wiring));
    let order: Vec<&Layer> = execution_order(&wiring, &wanted)?.into_iter().map(|index| &layers[index]).collect();

    let mut import =
        Import { emit: Emitter::new(name, AxisOrder::ChannelsFirst), blobs: HashMap::new(), resized: false };
    import.add_inputs(&order, options)?;
    for layer in order.into_iter().filter(|layer| layer.kind != "Input") {
        import
            .layer(layer)
            .map_err(|error| error.at_node(layer.name, layer.kind).at(format_args!("line {}", layer.line)))?;
    }
    let outputs: Vec<TensorId> = wanted.iter().map(|blob| import.blobs[blob]).collect();
    let mut document = import.emit.finish("ncnn", &outputs)?;
    document.warnings.extend(count_warning);
    Ok(document)
}

/// The blobs that no layer reads, other than spare copies. A Noop at the end only gathers a benchmark's results.
fn results<'a>(layers: &[Layer<'a>], wiring: &[Wiring<'a>]) -> Vec<&'a str> {
    let unread: HashSet<&str> = loose_ends(wiring).into_iter().collect();
    let mut results = Vec::new();
    for layer in layers {
        let ends = layer.outputs.iter().copied().filter(|blob| unread.contains(blob));
        match layer.kind {
            "Split" | "Input" if ends.clone().count() < layer.outputs.len() => {}
            "Noop" if ends.clone().count() > 0 => results.extend(&layer.inputs),
            _ => results.extend(ends),
        }
    }
    results
}

/// Too few layers mean a truncated file. Too many occur in real files, and earn a warning.
fn check_count(file: &ParamFile) -> ReadResult<Option<String>> {
    let found = file.layers.len();
    match file.declared_layers {
        Some(declared) if declared > found => {
            Err(ReadError::new(format!("the header declares {declared} layers, but the file ends after {found}"))
                .remedy("supply the whole .param file, or correct the count if you removed layers"))
        }
        Some(declared) if declared < found => {
            Ok(Some(format!("the header declares {declared} layers, but there are {found}; all are read")))
        }
        _ => Ok(None),
    }
}

/// Sizes from the outside in, from ncnn's `[w, h, d, c]` and a number of axes.
fn outermost_first<T: Copy>([w, h, d, c]: [T; 4], rank: usize) -> Vec<T> {
    match rank {
        0 | 1 => vec![w],
        2 => vec![h, w],
        3 => vec![c, h, w],
        _ => vec![c, d, h, w],
    }
}

impl Layer<'_> {
    /// The sizes in parameters 0, 1, 11 and 2, outermost first, of which `absent` ones do not count as axes.
    fn blob_sizes(&self, absent: i64) -> Option<Vec<i64>> {
        let [w, h, d, c] = [0, 1, 11, 2].map(|id| self.int(id, absent));
        let rank = [w, h, c, d].iter().rposition(|&size| size != absent && size != UNSET)? + 1;
        Some(outermost_first([w, h, d, c], rank))
    }

    /// The shape hint of each output, without the batch.
    fn hints(&self) -> Option<Vec<Vec<i64>>> {
        let values = self.ints(HINTS_ID);
        let group = values.len().checked_div(self.outputs.len()).filter(|&group| group > 0)?;
        let hint = |group: &[i64]| match *group {
            [rank @ 1..=3, w, h, c] => Some(outermost_first([w, h, 1, c], rank as usize)),
            [rank @ 1..=4, w, h, d, c] => Some(outermost_first([w, h, d, c], rank as usize)),
            _ => None,
        };
        values.chunks(group).take(self.outputs.len()).map(hint).collect()
    }
}

struct Import<'a> {
    emit: Emitter,
    blobs: HashMap<&'a str, TensorId>,
    /// Whether an input's size differs from the file's, so that its shape hints no longer hold.
    resized: bool,
}

impl<'a> Import<'a> {
    /// Input layers, then blobs that no layer writes, which ncnn also takes as inputs.
    fn add_inputs(&mut self, layers: &[&Layer<'a>], options: &ReadOptions) -> ReadResult<()> {
        let mut inputs: Vec<(&[&str], Option<Vec<i64>>)> = Vec::new();
        for layer in layers.iter().filter(|layer| layer.kind == "Input") {
            inputs.push((&layer.outputs, layer.blob_sizes(0).or_else(|| layer.hints()?.into_iter().next())));
        }
        let mut known: HashSet<&str> = layers.iter().flat_map(|layer| layer.outputs.iter().copied()).collect();
        let unwritten = layers.iter().flat_map(|layer| &layer.inputs).filter(|blob| known.insert(blob));
        inputs.extend(unwritten.map(|blob| (std::slice::from_ref(blob), None)));

        let dim = |&size: &i64| if size > 0 { Dim::Fixed(size as u64) } else { Dim::Unknown };
        let declare = |(blobs, sizes): &(&[&str], Option<Vec<i64>>)| DeclaredInput {
            name: blobs[0].into(),
            dims: sizes.as_ref().map(|sizes| [1].iter().chain(sizes).map(dim).collect()),
        };
        let declared: Vec<DeclaredInput> = inputs.iter().map(declare).collect();
        for ((blobs, stored), shape) in inputs.into_iter().zip(self.emit.size_inputs(&declared, options)?) {
            if !(2..=5).contains(&shape.len()) {
                return Err(ReadError::new(format!("input '{}' cannot have the shape {shape}", blobs[0]))
                    .remedy("give --input-shape a batch and then one to four sizes, such as 1x3x224x224"));
            }
            self.resized |= stored.is_some_and(|stored| sizes(&stored).ok().as_deref() != Some(&shape[1..]));
            let id = self.emit.input(blobs[0], &shape, DType::Fp32)?;
            self.blobs.extend(blobs.iter().map(|&blob| (blob, id)));
        }
        Ok(())
    }

    fn layer(&mut self, layer: &Layer<'a>) -> ReadResult<()> {
        self.emit.begin(layer.name, layer.kind, layer.outputs[0]);
        let inputs: Vec<TensorId> = layer.inputs.iter().map(|blob| self.blobs[blob]).collect();
        let results = match self.lower(layer, &inputs)? {
            Some(results) => results,
            None => self.opaque(layer, &inputs)?,
        };
        if results.len() < layer.outputs.len() {
            return Err(ReadError::new(format!(
                "npusim models {} of its {} outputs",
                results.len(),
                layer.outputs.len()
            ))
            .remedy("export the model without its state or cache outputs"));
        }
        for (&blob, id) in layer.outputs.iter().zip(results) {
            self.emit.label(id, blob, None);
            self.blobs.insert(blob, id);
        }
        Ok(())
    }

    /// The layer's results, or `None` if we do not know it.
    fn lower(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<Option<Vec<TensorId>>> {
        if layer.kind == "MemoryData" {
            let dims = [vec![1], sizes(&layer.blob_sizes(0).unwrap_or(vec![1]))?].concat();
            return Ok(Some(vec![self.emit.constant(layer.outputs[0], &dims, DType::Fp32)?]));
        }
        let Some(&input) = inputs.first() else { return Ok(None) };
        let pool = if layer.flag(0) { PoolKind::Average } else { PoolKind::Max };
        let result = match layer.kind {
            "Split" | "Noop" | "Dropout" | "Packing" | "DeepCopy" => {
                return Ok(Some(inputs.iter().copied().cycle().take(layer.outputs.len()).collect()));
            }
            "Slice" => return self.slice(layer, input).map(Some),
            "LSTM" | "GRU" | "RNN" => return self.recurrent(layer, input).map(Some),
            "Convolution"
            | "ConvolutionDepthWise"
            | "Convolution1D"
            | "ConvolutionDepthWise1D"
            | "Deconvolution"
            | "DeconvolutionDepthWise"
            | "Deconvolution1D"
            | "DeconvolutionDepthWise1D" => self.convolution(layer, inputs)?,
            "Pooling" | "Pooling1D" => self.pooling(layer, input, pool)?,
            "Pooling3D" => self.pooling_3d(layer, input, pool)?,
            "Convolution3D" | "ConvolutionDepthWise3D" | "Deconvolution3D" | "DeconvolutionDepthWise3D" => {
                self.convolution_3d(layer, input)?
            }
            "DeformableConv2D" => {
                // The host samples the input at each offset, from four neighbours.
                let steps_each = layer.pair(1, 11, 1)?.into_iter().fold(4, u64::saturating_mul);
                let sampled = self.emit.on_host(inputs, &[self.emit.dims(input)], steps_each)?;
                self.convolution(layer, &sampled)?
            }
            "SDPA" => return self.scaled_attention(layer, inputs).map(Some),
            "Einsum" => self.einsum(layer, inputs)?,
            "InnerProduct" => self.inner_product(layer, input)?,
            "Gemm" => self.gemm(layer, inputs)?,
            "MatMul" => self.matmul(layer, input, second(inputs)?)?,
            "MultiHeadAttention" => self.attention(layer, inputs)?,
            "Embed" => self.embed(layer, input)?,
            "PriorBox" => self.prior_box(layer, input)?,
            _ => {
                let result =
                    self.arithmetic(layer, inputs).transpose().or_else(|| self.movement(layer, inputs).transpose());
                return result.transpose()?.map_or_else(|| self.hosted(layer, inputs), |id| Ok(Some(vec![id])));
            }
        };
        Ok(Some(vec![result]))
    }

    fn opaque(&mut self, layer: &Layer, inputs: &[TensorId]) -> ReadResult<Vec<TensorId>> {
        let cut = || self.emit.cut(layer.inputs.iter().copied().zip(inputs.iter().copied()));
        let hints = layer.hints().ok_or_else(|| ReadError::unknown_operator(&cut()))?;
        if self.resized {
            return Err(unknown_after_resize(&cut()));
        }
        let batch = inputs.first().map_or(1, |&id| self.emit.dims(id)[0]);
        let shapes = hints.iter().map(|hint| Ok([vec![batch], sizes(hint)?].concat()));
        self.emit.unknown(inputs, &shapes.collect::<ReadResult<Vec<_>>>()?)
    }

    /// Anchors depend on sizes alone, so they are a constant: a row of boxes and a row of variances.
    fn prior_box(&mut self, layer: &Layer, input: TensorId) -> ReadResult<TensorId> {
        let [minimums, maximums, ratios] = [0, 1, 2].map(|id| layer.numbers(id).len() as u64);
        let cells: u64 = self.emit.dims(input).iter().skip(2).product();
        let (rows, per_cell) = if layer.inputs.len() == 1 && layer.int(9, 0) == UNSET && maximums == 0 {
            // MXNet's form.
            (vec![1], (minimums + ratios).saturating_sub(1))
        } else {
            (vec![1, 2], minimums * ratios * (1 + u64::from(layer.int(7, 1) != 0)) + minimums + maximums)
        };
        self.emit.operand(&[rows, vec![cells.saturating_mul(per_cell * 4)]].concat(), input)
    }

    /// Our axis for one of ncnn's, which do not count the batch.
    fn axis(&self, id: TensorId, axis: i64) -> ReadResult<usize> {
        Ok(position(axis, self.emit.rank(id) - 1)? + 1)
    }

    fn axes(&self, id: TensorId, axes: &[i64]) -> ReadResult<Vec<i64>> {
        axes.iter().map(|&axis| Ok(self.axis(id, axis)? as i64)).collect()
    }
}

fn second(inputs: &[TensorId]) -> ReadResult<TensorId> {
    inputs.get(1).copied().ok_or_else(|| ReadError::new("it needs a second input"))
}
