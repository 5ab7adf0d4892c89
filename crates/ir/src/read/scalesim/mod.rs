//! SCALE-Sim's topology files: a list of independent convolutions or matrix products.

mod columns;

use super::order::{Wiring, execution_order};
use super::table::{Row, Table, plain};
use super::{DeclaredInput, Dim, Document, ReadError, ReadOptions, ReadResult};
use crate::limits::{MAX_NODES, MAX_WINDOW};
use crate::{AxisOrder, Conv, DType, GraphBuilder, NodeSpec, Op, Padding, Shape, Window};
use columns::{Columns, is_numeric, topology};

struct Layer {
    name: String,
    line: u64,
    input: Shape,
    op: Op,
}

pub(super) fn recognises(text: &str) -> bool {
    topology(text).is_some() || is_configuration(text)
}

fn is_configuration(text: &str) -> bool {
    text.lines().take(200).any(|line| line.trim().eq_ignore_ascii_case("[architecture_presets]"))
}

pub(super) fn read(text: &str, name: &str, options: &ReadOptions) -> ReadResult<Document> {
    let Some((table, columns)) = topology(text) else {
        return Err(ReadError::new("this is a SCALE-Sim configuration, which describes hardware and not a network")
            .remedy("pass it as --profile, and give the topology CSV as the model"));
    };
    let (layers, warnings) = layers(&table, &columns)?;
    let declare = |layer: &Layer| DeclaredInput {
        name: format!("{}_input", layer.name),
        dims: Some(layer.input.iter().copied().map(Dim::Fixed).collect()),
    };
    let inputs: Vec<DeclaredInput> = layers.iter().map(declare).collect();
    let mut shapes = options.resolve_inputs(&inputs)?;

    let mut builder = GraphBuilder::new(name);
    let mut outputs = Vec::new();
    for index in wanted(&layers, options)? {
        let (layer, shape) = (&layers[index], std::mem::take(&mut shapes[index]));
        let op = rounded_up(&layer.op, &shape);
        let source_op = op.name().to_owned();
        let output =
            builder.input(&inputs[index].name, shape, DType::Int8, AxisOrder::ChannelsFirst).and_then(|input| {
                builder.add(NodeSpec::new(&layer.name, op, &[input]).from_source(&source_op, &layer.name))
            });
        let explain = |error| columns.order_warning().into_iter().fold(ReadError::new(error), ReadError::remedy);
        outputs.push(output.map_err(|error| explain(error).at(format_args!("row {}", layer.line)))?);
    }
    Ok(Document {
        format: "SCALE-Sim topology",
        graph: Some(builder.finish(&outputs)?),
        warnings,
        ..Document::default()
    })
}

fn layers(table: &Table<'_>, columns: &Columns) -> ReadResult<(Vec<Layer>, Vec<String>)> {
    let (mut layers, mut taken, mut sparse) = (Vec::new(), std::collections::HashSet::new(), false);
    let mut skipped = Vec::new();
    for row in table.rows().filter(|row| !row.text(0).starts_with('#')) {
        if !columns.has_sizes(&row) {
            skipped.push(row.line);
            continue;
        }
        if layers.len() == MAX_NODES {
            return Err(ReadError::new(format!("the file has more than the limit of {MAX_NODES} layers")));
        }
        let given = columns.name.map(|column| row.text(column)).filter(|name| !name.is_empty());
        let mut name = given.map_or_else(|| format!("layer@{}", row.line), str::to_owned);
        if matches!(plain(&name).as_str(), "total" | "totals" | "grandtotal") {
            let error = ReadError::new(format!("'{name}' looks like a spreadsheet's sum and not a layer"));
            return Err(error.remedy("delete the row, or rename the layer").at(format_args!("row {}", row.line)));
        }
        let (input, op) = operator(&row, columns, name.contains("DP"))?;
        while !taken.insert(name.clone()) {
            name = format!("{name}@{}", row.line);
        }
        sparse |= row.cells().any(is_sparse_ratio);
        layers.push(Layer { name, line: row.line, input, op });
    }
    if layers.is_empty() {
        return Err(ReadError::new("the topology has no layers").remedy("add a row for each layer below the header"));
    }
    let warnings = [
        columns.order_warning(),
        skipped.first().map(|line| match skipped.len() - 1 {
            0 => format!("row {line} has no sizes, and is skipped as a title"),
            more => format!("row {line} and {more} more have no sizes, and are skipped as titles"),
        }),
        sparse.then(|| "sparsity is not modelled: every layer is read as dense".into()),
    ];
    Ok((layers, warnings.into_iter().flatten().collect()))
}

/// SCALE-Sim's `N:M`, for N weights kept of every M.
fn is_sparse_ratio(cell: &str) -> bool {
    cell.split_once(':').is_some_and(|(kept, of)| is_numeric(kept) && is_numeric(of) && kept.trim() != of.trim())
}

fn operator(row: &Row<'_>, columns: &Columns, depthwise: bool) -> ReadResult<(Shape, Op)> {
    let size = |column: usize| match row.count(column)? {
        0 => Err(row.locate(column, ReadError::new("a size must be at least 1"))),
        size => Ok(size),
    };
    let optional = |column: Option<usize>| column.filter(|&column| !row.text(column).is_empty()).map(size).transpose();
    let sizes: Vec<u64> = columns.sizes.iter().copied().map(size).collect::<ReadResult<_>>()?;
    let batch = optional(columns.batch)?.unwrap_or(1);
    let [height, width, filter_height, filter_width, channels, filters, down] = sizes[..] else {
        let (m, n, k) = (sizes[0], sizes[1], sizes[2]);
        return Ok(([m.saturating_mul(batch), k].into(), Op::Dense { out_features: n, bias: false }));
    };
    // SCALE-Sim runs a depthwise layer as one layer per channel, each with all the row's filters.
    let groups = if depthwise { channels } else { 1 };
    let stride = [down, optional(columns.across)?.unwrap_or(down)];
    let window = Window::new([filter_height, filter_width], stride, Padding::NONE);
    let conv = Conv { out_channels: filters.saturating_mul(groups), window, groups, bias: false };
    Ok(([batch, channels, height, width].into(), Op::Conv(conv)))
}

/// SCALE-Sim counts a last partial window, which is padding at the bottom and right.
fn rounded_up(op: &Op, input: &Shape) -> Op {
    let mut op = op.clone();
    if let Op::Conv(Conv { window, .. }) = &mut op {
        let after = |axis: usize| {
            let stride = window.stride[axis].min(MAX_WINDOW);
            [0, (stride - input[2 + axis].saturating_sub(window.kernel[axis]) % stride) % stride]
        };
        window.padding = Padding::Explicit([after(0), after(1)]);
    }
    op
}

/// Indices of the layers that `--outputs` keeps.
fn wanted(layers: &[Layer], options: &ReadOptions) -> ReadResult<Vec<usize>> {
    if options.outputs.is_empty() {
        return Ok((0..layers.len()).collect());
    }
    let wiring: Vec<Wiring<'_>> = layers
        .iter()
        .map(|layer| Wiring { name: &layer.name, inputs: Vec::new(), outputs: vec![&layer.name] })
        .collect();
    execution_order(&wiring, &options.outputs_or(Vec::new))
}
