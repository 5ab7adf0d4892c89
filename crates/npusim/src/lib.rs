//! npusim
