//! Random values. With a seed they are the ones that `java.util.Random` gives.

use std::fmt::Write;
use std::sync::Mutex;

use flott_runtime::{Error, lock};
use flott_table::types::Kind;

use super::{Call, Family, Param};
use crate::Result;
use crate::expr::{Args, Effect, Expr, Native};

/// The `RAND` by which `TABLESAMPLE` keeps a row.
pub const SAMPLE_DRAW: &str = "SAMPLE DRAW";

pub(super) const FUNCTIONS: Family =
    &[("RAND", rand), (SAMPLE_DRAW, rand), ("RAND_INTEGER", rand_integer), ("UUID", uuid)];

/// The 48-bit linear congruential generator that Java specifies.
struct Generator(u64);

impl Generator {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;

    fn new(seed: i64) -> Generator {
        Generator(seed as u64 ^ Generator::MULTIPLIER)
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.0 = self.0.wrapping_mul(Generator::MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1);
        self.0 >> (48 - count)
    }

    fn below(&mut self, bound: u64) -> u64 {
        loop {
            let bits = self.bits(31);
            if bound.is_power_of_two() {
                return (bound * bits) >> 31;
            }
            if bits - bits % bound + bound <= 1 << 31 {
                return bits % bound;
            }
        }
    }
}

/// A literal seed starts one sequence for all rows; any other seed starts a new one for each.
fn drawing<T: Native + 'static>(
    call: Call,
    seeded: bool,
    kind: Kind,
    draw: fn(&mut Generator, i64) -> flott_runtime::Result<T>,
) -> Result<Expr> {
    let literal = call.args.first().filter(|_| seeded).and_then(|seed| seed.as_literal()?.as_integer());
    let sequence = literal.map(|seed| Mutex::new(Generator::new(seed)));
    call.with_effect(Effect::Volatile).strict(kind, move |args: &Args| {
        let mut own = Generator::new(fastrand::i64(..));
        let mut shared = sequence.as_ref().map(|sequence| lock(sequence));
        let operands: Vec<_> = (0..args.operands.len()).map(|index| args.numbers::<i64>(index)).collect();
        args.strict().try_map(|row| {
            if seeded {
                own = Generator::new(operands[0].at(row));
            }
            draw(shared.as_deref_mut().unwrap_or(&mut own), operands.last().map_or(0, |last| last.at(row)))
                .map(Some)
        })
    })
}

fn rand(mut call: Call) -> Result<Expr> {
    call.expect(&[], &[Param::Long])?;
    let seeded = call.args.len() == 1;
    drawing(call, seeded, Kind::Double, |generator, _| {
        Ok(((generator.bits(26) << 27) + generator.bits(27)) as f64 / (1_u64 << 53) as f64)
    })
}

fn rand_integer(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Long], &[Param::Long])?;
    let seeded = call.args.len() == 2;
    drawing(call, seeded, Kind::Int, |generator, bound| match i32::try_from(bound) {
        Ok(1..) => Ok(generator.below(bound as u64) as i32),
        _ => Err(Error::bad_input(format_args!(
            "the bound of RAND_INTEGER must be a positive INT, not {bound}"
        ))),
    })
}

fn uuid(call: Call) -> Result<Expr> {
    call.arity(0..=0)?;
    call.with_effect(Effect::Volatile).strict(Kind::Char(36), |args| {
        args.every().text(|_, out| write!(out, "{}", uuid::Uuid::new_v4()).ok())
    })
}
