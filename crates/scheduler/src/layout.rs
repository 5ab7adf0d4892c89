//! Gives each value a layout and a size, inserts reformats, and lets steps share buffers.

use npusim_hw::{Chip, Kernel, Layout};
use npusim_timing::{LayoutId, Member};
use smallvec::smallvec;

use crate::context::Context;
use crate::error::{ScheduleError, check_total_bytes};
use crate::in_place;
use crate::plan::{Operand, Overwrite, Part, Plan, Step, Value, ValueId};

pub(crate) fn run(context: &Context<'_>, plan: &mut Plan) -> Result<(), ScheduleError> {
    let forms = Forms::of(context.chip);
    in_place::run(context, plan);
    choose(context, &forms, plan);
    keep_host_layout(&forms, plan);
    insert_reformats(&forms, plan);
    measure(&forms, plan)?;
    share_buffers(&forms, plan);
    Ok(())
}

/// The profile's layouts by index.
struct Forms<'a> {
    chip: &'a Chip,
    layouts: Vec<Layout>,
    default: Option<LayoutId>,
    host: Option<LayoutId>,
}

impl<'a> Forms<'a> {
    fn of(chip: &'a Chip) -> Self {
        let mut forms =
            Self { chip, layouts: chip.layout.forms.values().copied().collect(), default: None, host: None };
        [forms.default, forms.host] = [&chip.layout.default, &chip.layout.host].map(|name| forms.named(name));
        forms
    }

    fn named(&self, name: &Option<String>) -> Option<LayoutId> {
        let name = name.as_ref()?;
        self.chip.layout.forms.keys().position(|known| known == name).map(|index| LayoutId(index as u32))
    }

    fn get(&self, id: Option<LayoutId>) -> Layout {
        id.map_or(Layout { pixels: 1, channels: 1, interleaved: false }, |id| self.layouts[id.0 as usize])
    }

    fn read_by(&self, step: &Step, pairable: bool) -> Option<LayoutId> {
        let own = step.kernel().find_in(&self.chip.kernels).and_then(|format| self.named(&format.reads));
        own.filter(|_| pairable || !self.get(own).interleaved).or(self.default)
    }

    fn written_by(&self, step: &Step) -> Option<LayoutId> {
        step.kernel().find_in(&self.chip.kernels).and_then(|format| self.named(&format.writes))
    }

    fn bytes(&self, value: &Value, id: Option<LayoutId>) -> f64 {
        let Layout { pixels, channels, interleaved } = self.get(id);
        let [rows, cols, depth] = value.map;
        let padded = if cols == 1 { rows.next_multiple_of(pixels) } else { rows * cols.next_multiple_of(pixels) };
        let element_bits = value.dtype.bits() * if interleaved { 2.0 } else { 1.0 };
        (padded as f64 * depth.next_multiple_of(channels) as f64 * element_bits / 8.0).ceil()
    }
}

fn choose(context: &Context<'_>, forms: &Forms<'_>, plan: &mut Plan) {
    let uses = plan.uses();
    let on_array = |plan: &Plan, step: &usize| !plan.steps[*step].on_cpu;
    for id in 0..plan.steps.len() {
        // Two operands can alternate in one buffer if each is made on the array for this step alone.
        let own = |operand: &Operand| {
            let producer = uses.private_producer(&plan.values, operand.value).filter(|step| on_array(plan, step));
            operand.part == Part::Input && producer.is_some_and(|step| plan.steps[step].outputs.len() == 1)
        };
        let step = &plan.steps[id];
        let pairable = step.inputs.len() == 2 && step.inputs.iter().all(own);
        plan.steps[id].in_layout = forms.read_by(step, pairable).filter(|_| !step.on_cpu);
    }
    let image = forms.named(&context.chip.layout.image);
    for id in 0..plan.values.len() {
        let value = plan.values[id];
        let mut readers = uses.readers(id).iter().map(|reader| reader.step).filter(|step| on_array(plan, step));
        let wanted = readers.next().map(|step| plan.steps[step].in_layout);
        let is_image = context.graph.shape(value.tensor()).len() == 4 && value.map[2] <= forms.get(image).channels;
        plan.values[id].layout = match uses.producers[id].filter(|step| on_array(plan, step)) {
            Some(producer) => forms.written_by(&plan.steps[producer]).or(wanted.unwrap_or(forms.default)),
            None if is_image && image.is_some() && wanted.is_some() => {
                for reader in uses.readers(id) {
                    let step = &mut plan.steps[reader.step];
                    if !step.on_cpu && step.inputs.len() == 1 {
                        step.in_layout = image;
                    }
                }
                image
            }
            None => wanted.flatten(),
        };
    }
}

/// What the host gives or takes stays in its layout, where the engines can use that.
fn keep_host_layout(forms: &Forms<'_>, plan: &mut Plan) {
    let Some(host) = forms.host else { return };
    plan.values
        .iter_mut()
        .filter(|value| value.is_input || value.is_output)
        .for_each(|value| value.layout = Some(host));
    for step in &plan.steps {
        let Value { map, .. } = plan.values[step.outputs[0]];
        let is_by_value =
            matches!(step.kernel(), Kernel::Convert | Kernel::Activation | Kernel::Lookup | Kernel::Elementwise)
                && step.inputs.iter().all(|operand| plan.values[operand.value].map == map);
        let is_thin = 2 * map[2] < forms.get(forms.default).channels;
        // A fused stage is work on single values too.
        if is_thin && step.works.len() > 1 {
            plan.values[step.outputs[0]].layout = Some(host);
        }
        if step.on_cpu || is_by_value && is_thin {
            let values = step.inputs.iter().map(|operand| operand.value).chain(step.outputs.iter().copied());
            values.for_each(|value| plan.values[value].layout = Some(host));
        }
    }
    pack_uneven_joins(forms, plan, host);
    for step in plan.steps.iter_mut().filter(|step| !step.on_cpu) {
        if step.inputs.iter().all(|operand| plan.values[operand.value].layout == Some(host)) {
            step.in_layout = Some(host);
        }
    }
}

/// Parts can be written in place only if each begins an entry, or if their join is packed, as the host's layout is.
fn pack_uneven_joins(forms: &Forms<'_>, plan: &mut Plan, host: LayoutId) {
    let producers = plan.uses().producers;
    for id in (0..plan.steps.len()).rev() {
        let join = &plan.steps[id];
        let (true, [earlier @ .., _]) = (join.in_place && join.inputs.len() > 1, &join.inputs[..]) else { continue };
        let whole = plan.values[join.outputs[0]];
        let is_uneven = |part: &Operand| {
            let channels = plan.values[part.value].map[2];
            channels < whole.map[2] && !channels.is_multiple_of(forms.get(whole.layout).channels)
        };
        if whole.layout == Some(host) || earlier.iter().any(is_uneven) {
            plan.values[join.outputs[0]].layout = Some(host);
            for part in join.inputs.clone() {
                plan.values[part.value].layout = Some(host);
                let is_among_channels = plan.values[part.value].map[2] < whole.map[2];
                producers[part.value]
                    .into_iter()
                    .for_each(|step| plan.steps[step].works[0].writes_part = is_among_channels);
            }
        }
    }
}

fn insert_reformats(forms: &Forms<'_>, plan: &mut Plan) {
    // For each value, its copies in other layouts.
    let mut copies: Vec<Vec<ValueId>> = vec![Vec::new(); plan.values.len()];
    for mut step in std::mem::take(&mut plan.steps) {
        let (wanted, serves) = (step.in_layout, step.node());
        for operand in step.inputs.iter_mut().filter(|_| !step.on_cpu) {
            let (layout, tensor) = (plan.values[operand.value].layout, plan.values[operand.value].tensor());
            if layout == wanted || layout.is_some() && layout == forms.host {
                continue;
            }
            let made = &mut copies[operand.value];
            let existing = made.iter().copied().find(|&copy| plan.values[copy].layout == wanted);
            operand.value = existing.unwrap_or_else(|| {
                let member = Member::Reformat { tensor, index: made.len() as u32, serves };
                let reformat =
                    Step { in_layout: layout, ..plan.copy_step(operand.value, Kernel::Reformat, None, member) };
                let copy = reformat.outputs[0];
                plan.values[copy].layout = wanted;
                plan.steps.push(reformat);
                made.push(copy);
                copy
            });
        }
        plan.steps.push(step);
    }
}

fn measure(forms: &Forms<'_>, plan: &mut Plan) -> Result<(), ScheduleError> {
    let output = forms.named(&forms.chip.layout.output);
    let mut total = 0.0;
    for value in &mut plan.values {
        let bytes = forms.bytes(value, value.layout);
        let written_bytes = if value.is_output && output.is_some() { forms.bytes(value, output) } else { bytes };
        (value.bytes, value.written_bytes) = (bytes as u64, written_bytes as u64);
        total += bytes.max(written_bytes);
    }
    for step in &mut plan.steps {
        let sides = [step.inputs.first().map(|operand| operand.value), Some(step.outputs[0])];
        step.works[0].entry_channels =
            sides.map(|value| forms.get(value.and_then(|value| plan.values[value].layout)).channels as u16);
    }
    check_total_bytes(total, "activation bytes")
}

/// Pairs interleaved operands, and lets arithmetic on two operands overwrite one that is not needed again.
fn share_buffers(forms: &Forms<'_>, plan: &mut Plan) {
    let uses = plan.uses();
    for id in 0..plan.steps.len() {
        if let [a, b] = plan.steps[id].inputs[..]
            && forms.get(plan.steps[id].in_layout).interleaved
            && let [Some(a_made), Some(b_made)] = [a, b].map(|operand| uses.producers[operand.value])
            && plan.values[a.value].bytes == plan.values[b.value].bytes
        {
            // The later operand is written into the gaps of the earlier, which must be in SRAM by then.
            let (earlier, later) = if a_made < b_made { (a, b) } else { (b, a) };
            let filler = &mut plan.steps[a_made.max(b_made)];
            filler.inputs.push(Operand { value: earlier.value, part: Part::Result, read_as: None });
            filler.overwrites = Some(Overwrite { value: earlier.value, lead_bytes: 0 });
            filler.interleaves = Some(earlier.value);
            plan.steps[id].inputs = smallvec![later];
        }
    }
    for (id, step) in plan.steps.iter_mut().enumerate() {
        if step.kernel() == Kernel::Elementwise && step.keeps_size() {
            let needed_bytes = plan.values[step.outputs[0]].bytes;
            let spare = step.inputs.iter().find(|operand| {
                let is_spent = uses.is_spent_by(&plan.values, operand.value, id);
                is_spent && operand.part != Part::Broadcast && plan.values[operand.value].bytes >= needed_bytes
            });
            step.overwrites =
                step.overwrites.or(spare.map(|operand| Overwrite { value: operand.value, lead_bytes: 0 }));
        }
    }
}
