//! SCALE-Sim's topology files: a list of independent convolutions or matrix products.

use super::order::{Wiring, execution_order};
use super::table::{Header, Row, Table, plain};
use super::{DeclaredInput, Dim, Document, ReadError, ReadOptions, ReadResult};
use crate::limits::{MAX_NODES, MAX_WINDOW};
use crate::{AxisOrder, Conv, DType, GraphBuilder, NodeSpec, Op, Padding, Shape, Window};

/// Where a topology's values are.
enum Columns {
    /// Input height and width, filter height and width, channels, filters, stride; then a stride across, if separate.
    Conv([usize; 7], Option<usize>),
    /// M, N, K.
    Gemm([usize; 3]),
}

impl Columns {
    fn sizes(&self) -> &[usize] {
        match self {
            Self::Conv(sizes, _) => sizes,
            Self::Gemm(sizes) => sizes,
        }
    }
}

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

fn topology(text: &str) -> Option<(Table<'_>, Columns)> {
    let table = Table::find(text, |header| columns(header).is_some())?;
    let columns = columns(table.header())?;
    Some((table, columns))
}

fn columns(header: &Header) -> Option<Columns> {
    if let [Some(m), Some(n), Some(k)] = ["m", "n", "k"].map(|name| header.column(name)) {
        return Some(Columns::Gemm([m, n, k]));
    }
    let names: Vec<String> = header.names().iter().map(|name| plain(name)).collect();
    let starting = |start: &str| names.iter().position(|name| name.starts_with(start));
    let height = starting("ifmaph")?;
    let named = ["ifmaph", "ifmapw", "filterh", "filterw", "channel", "numfilt", "stride"].map(starting);
    // SCALE-Sim goes by position, so published topologies spell their headers freely.
    let found: [usize; 7] = match named.into_iter().collect::<Option<Vec<_>>>() {
        Some(found) => found.try_into().ok()?,
        None if names.len() >= height + 7 => std::array::from_fn(|offset| height + offset),
        None => return None,
    };
    let across = names.iter().rposition(|name| name.starts_with("stride")).filter(|&column| column > found[6]);
    Some(Columns::Conv(found, across))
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
        outputs.push(output.map_err(|error| ReadError::new(error).at(format_args!("row {}", layer.line)))?);
    }
    Ok(Document {
        format: "SCALE-Sim topology",
        graph: Some(builder.finish(&outputs)?),
        warnings,
        ..Document::default()
    })
}

fn layers(table: &Table<'_>, columns: &Columns) -> ReadResult<(Vec<Layer>, Vec<String>)> {
    let names = table.header().names();
    let name_column = names.iter().position(|name| plain(name).starts_with("layer"));
    let name_column = name_column.or((!columns.sizes().contains(&0)).then_some(0));
    let sparsity = names.iter().position(|name| plain(name).starts_with("sparsity"));
    let (mut layers, mut taken, mut sparse) = (Vec::new(), std::collections::HashSet::new(), false);
    for row in table.rows().filter(|row| !row.text(0).starts_with('#')) {
        if layers.len() == MAX_NODES {
            return Err(ReadError::new(format!("the file has more than the limit of {MAX_NODES} layers")));
        }
        let given = name_column.map(|column| row.text(column)).filter(|name| !name.is_empty());
        let mut name = given.map_or_else(|| format!("layer@{}", row.line), str::to_owned);
        if matches!(plain(&name).as_str(), "total" | "totals" | "grandtotal") {
            let error = ReadError::new(format!("'{name}' looks like a spreadsheet's sum and not a layer"));
            return Err(error.remedy("delete the row, or rename the layer").at(format_args!("row {}", row.line)));
        }
        let (input, op) = operator(&row, columns, name.contains("DP"))?;
        while !taken.insert(name.clone()) {
            name = format!("{name}@{}", row.line);
        }
        sparse |= sparsity.is_some_and(|column| !matches!(row.text(column), "" | "1:1"));
        layers.push(Layer { name, line: row.line, input, op });
    }
    if layers.is_empty() {
        return Err(ReadError::new("the topology has no layers").remedy("add a row for each layer below the header"));
    }
    Ok((layers, sparse.then(|| "sparsity is not modelled: every layer is read as dense".into()).into_iter().collect()))
}

fn operator(row: &Row<'_>, columns: &Columns, depthwise: bool) -> ReadResult<(Shape, Op)> {
    let size = |column: usize| match row.count(column)? {
        0 => Err(row.locate(column, ReadError::new("a size must be at least 1"))),
        size => Ok(size),
    };
    match *columns {
        Columns::Gemm([m, n, k]) => {
            Ok(([size(m)?, size(k)?].into(), Op::Dense { out_features: size(n)?, bias: false }))
        }
        Columns::Conv([height, width, filter_height, filter_width, channels, filters, down], across) => {
            let across = across.filter(|&column| !row.text(column).is_empty()).unwrap_or(down);
            let input = [1, size(channels)?, size(height)?, size(width)?];
            let kernel = [size(filter_height)?, size(filter_width)?];
            // SCALE-Sim runs a depthwise layer as one layer per channel, each with all the row's filters.
            let groups = if depthwise { input[1] } else { 1 };
            let window = Window::new(kernel, [size(down)?, size(across)?], Padding::NONE);
            let out_channels = size(filters)?.saturating_mul(groups);
            Ok((input.into(), Op::Conv(Conv { out_channels, window, groups, bias: false })))
        }
    }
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
    execution_order(&wiring, &options.outputs.iter().map(String::as_str).collect::<Vec<_>>())
}
