//! A JSON number by its exact value, however it is spelled.

/// No name is longer, so a number that would be is not written out.
const MOST_ZEROS: i64 = 1_024;

/// It stands for `0.DIGITS` times ten to the power of `point`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Decimal {
    is_negative: bool,
    /// The digits have no zero at either end, so 0 has none.
    digits: String,
    point: i64,
}

impl Decimal {
    /// `json` must be a number in JSON's syntax.
    pub fn parse(json: &str) -> Self {
        let unsigned = json.trim_start_matches('-');
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        if significant.is_empty() {
            return Self { is_negative: false, digits: String::new(), point: 0 };
        }
        let exponent = exponent.parse().unwrap_or(if exponent.starts_with('-') { i64::MIN } else { i64::MAX });
        Self {
            is_negative: json.starts_with('-'),
            digits: significant.trim_end_matches('0').to_owned(),
            point: (significant.len() as i64 - fraction.len() as i64).saturating_add(exponent),
        }
    }

    /// Bytes that compare as the numbers do. None is the start of another.
    pub fn ordered_bytes(&self) -> Vec<u8> {
        if self.digits.is_empty() {
            return vec![1];
        }
        let point = (self.point as u64 ^ (1 << 63)).to_be_bytes();
        let size = point.into_iter().chain(self.digits.bytes()).chain([0]);
        if self.is_negative {
            [0].into_iter().chain(size.map(|byte| !byte)).collect()
        } else {
            [2].into_iter().chain(size).collect()
        }
    }

    /// With no exponent, and no zero at the end of its fraction. `None` if that is too long for a name.
    pub fn plain(&self) -> Option<String> {
        let (sign, digits) = (if self.is_negative { "-" } else { "" }, &self.digits);
        let width = self.point.unsigned_abs() as usize;
        match self.point {
            _ if digits.is_empty() => Some("0".into()),
            point if !(-MOST_ZEROS..=MOST_ZEROS).contains(&point) => None,
            ..=0 => Some(format!("{sign}0.{:0<width$}{digits}", "")),
            _ if width >= digits.len() => Some(format!("{sign}{digits:0<width$}")),
            _ => Some(format!("{sign}{}.{}", &digits[..width], &digits[width..])),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_has_one_plain_form() {
        for (json, plain) in [
            ("7.0", Some("7")),
            ("-70", Some("-70")),
            ("1.2345678E7", Some("12345678")),
            ("-12.50", Some("-12.5")),
            ("-0.0", Some("0")),
            ("0.5", Some("0.5")),
            ("-15e-4", Some("-0.0015")),
            ("1e+21", Some("1000000000000000000000")),
            ("123456789012345678901234567890", Some("123456789012345678901234567890")),
            ("1e99999999999999999999", None),
            ("1e-2000", None),
        ] {
            assert_eq!(Decimal::parse(json).plain().as_deref(), plain, "{json}");
        }
    }
}
