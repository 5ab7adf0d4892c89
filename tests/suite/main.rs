//! Chips against published figures, and mechanisms against arithmetic. One test binary, since each costs a link.

mod cortex;
mod kneron;
mod knobs;
mod mechanisms;
mod mistakes;
mod neural_art;
mod partitions;
mod reference;
mod stored;
mod sweep;
mod tile_array;
