//! Chips against published figures, and mechanisms against arithmetic. One test binary, since each costs a link.

mod cortex;
mod engines;
mod ethos;
mod first_order;
mod kneron;
mod knobs;
mod language;
mod mapper;
mod mechanisms;
mod memories;
mod mistakes;
mod names;
mod neural_art;
mod partitions;
mod pins;
mod policies;
mod reference;
mod spoiled;
mod stored;
mod sweep;
mod throughput;
mod tile_array;
mod toy;
