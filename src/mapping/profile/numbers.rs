//! The least, mean and greatest of some numbers. They do not depend on the order in which the numbers were added.

use serde::{Deserialize, Serialize};

/// So many binary exponents share a sum. That leaves room in it for 2^42 numbers.
const EXPONENTS_IN_SUM: i32 = 32;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Numbers {
    pub count: u64,
    least: f64,
    greatest: f64,
    /// Exact sums of mantissas, each with its exponent, in the order of those. A sum of floats would be rounded.
    sums: Vec<(i32, i128)>,
}

impl Numbers {
    pub fn add(&mut self, number: f64) {
        // Adding 0 turns -0 into 0.
        let number = number.clamp(f64::MIN, f64::MAX) + 0.0;
        let (exponent, fraction) =
            ((number.abs().to_bits() >> FRACTION_BITS) as i32, number.to_bits() % (1 << FRACTION_BITS));
        let (mantissa, exponent) =
            if exponent == 0 { (fraction, 1) } else { (fraction | 1 << FRACTION_BITS, exponent) };
        let shift = exponent % EXPONENTS_IN_SUM;
        let size = i128::from(mantissa) << shift;
        self.add_sum(exponent - shift, if number < 0.0 { -size } else { size });
        self.widen(1, number, number);
    }

    pub fn merge(&mut self, other: &Self) {
        other.sums.iter().for_each(|(exponent, sum)| self.add_sum(*exponent, *sum));
        if other.count > 0 {
            self.widen(other.count, other.least, other.greatest);
        }
    }

    fn add_sum(&mut self, exponent: i32, sum: i128) {
        match self.sums.binary_search_by_key(&exponent, |(exponent, _)| *exponent) {
            Ok(at) => self.sums[at].1 = self.sums[at].1.wrapping_add(sum),
            Err(at) => self.sums.insert(at, (exponent, sum)),
        }
    }

    fn widen(&mut self, count: u64, least: f64, greatest: f64) {
        (self.least, self.greatest) =
            if self.count == 0 { (least, greatest) } else { (self.least.min(least), self.greatest.max(greatest)) };
        self.count += count;
    }

    pub fn least_mean_greatest(&self) -> Option<[f64; 3]> {
        // In two steps, since neither the smallest power nor the largest product would fit a float.
        let value = |(exponent, sum): &(i32, i128)| *sum as f64 * 2_f64.powi(-128) * 2_f64.powi(exponent - 1_075 + 64);
        let mean = self.sums.iter().map(value).sum::<f64>() / self.count as f64 * 2_f64.powi(64);
        (self.count > 0).then(|| [self.least, mean.clamp(self.least, self.greatest), self.greatest])
    }
}
