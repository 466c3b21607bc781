//! What the cells of one column could be read as.

use crate::json::Decimal;
use crate::json::written::{DecimalMark, is_null_word, plain_number};
use crate::mapping::Type;

const MARKS: [DecimalMark; 3] = [DecimalMark::Unset, DecimalMark::Point, DecimalMark::Comma];
/// A reader's floats cannot tell longer numbers apart.
const MOST_DIGITS: usize = 15;
/// The digits in a column with such a word in its name are no amount.
const CODE_WORDS: [&str; 19] = [
    "zip",
    "postal",
    "plz",
    "phone",
    "telephone",
    "tel",
    "mobile",
    "fax",
    "sku",
    "ean",
    "upc",
    "gtin",
    "isbn",
    "issn",
    "iban",
    "pin",
    "fips",
    "ssn",
    "version",
];

#[derive(Clone)]
pub struct Column {
    /// The cells that are neither blank nor a word for null.
    values: u64,
    are_booleans: bool,
    /// For each of [`MARKS`], whether all are numbers under it.
    are_numbers: [bool; 3],
    /// Whether some cell is another number under a point than under a comma.
    has_two_readings: bool,
    /// Whether each cell is spelled as its number would be in a name.
    keeps_its_spelling: bool,
}

impl Column {
    pub fn new(name: &str) -> Self {
        Self {
            values: 0,
            are_booleans: true,
            are_numbers: [!is_name_of_a_code(name); 3],
            has_two_readings: false,
            keeps_its_spelling: true,
        }
    }

    pub fn see(&mut self, text: &str) {
        let word = text.trim();
        if word.is_empty() || is_null_word(word) {
            self.keeps_its_spelling = false;
            return;
        }
        self.values += 1;
        self.are_booleans &= word.eq_ignore_ascii_case("true") || word.eq_ignore_ascii_case("false");
        if self.are_numbers.contains(&true) {
            let numbers = MARKS.map(|mark| plain_number(word, mark).filter(|json| is_an_amount(json)));
            self.are_numbers = [0, 1, 2].map(|at| self.are_numbers[at] && numbers[at].is_some());
            self.has_two_readings |= numbers[1] != numbers[2];
            self.keeps_its_spelling &=
                numbers[0].as_ref().and_then(|json| Decimal::parse(json).plain()).as_deref() == Some(text);
        }
    }

    /// The only decimal mark under which its cells are numbers.
    pub fn only_mark(&self) -> Option<DecimalMark> {
        match self.are_numbers {
            [_, true, false] => Some(DecimalMark::Point),
            [_, false, true] => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    /// Whether it has other numbers under each decimal mark. Where commas part the cells, a point is taken as it stands.
    pub fn is_ambiguous(&self, separator: u8) -> bool {
        let [unset, point, comma] = self.are_numbers;
        point && comma && self.has_two_readings && !(unset && separator == b',')
    }

    /// As numbers, the keys 1.1 and 1.10 would give one name, so a column that `is_key` must keep its spelling.
    pub fn type_under(&self, mark: DecimalMark, separator: u8, is_key: bool) -> Option<Type> {
        let fits = MARKS.iter().zip(self.are_numbers).any(|(it, fits)| *it == mark && fits);
        let is_clear = mark != DecimalMark::Unset || !self.is_ambiguous(separator);
        if self.values == 0 {
            None
        } else if is_key {
            (fits && is_clear && self.keeps_its_spelling && !self.has_two_readings).then_some(Type::Number)
        } else if fits && is_clear {
            Some(Type::Number)
        } else {
            self.are_booleans.then_some(Type::Boolean)
        }
    }
}

fn is_an_amount(json: &str) -> bool {
    !json.contains(['e', 'E'])
        && json.trim_start_matches('-').split('.').next().is_some_and(|whole| whole.len() <= MOST_DIGITS)
}

/// The words of `shipZip` and of `ship_zip5` are `ship` and `zip`.
fn is_name_of_a_code(name: &str) -> bool {
    let mut spaced = String::new();
    for (c, before) in name.chars().zip([' '].into_iter().chain(name.chars())) {
        spaced.extend((c.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.extend(c.to_lowercase());
    }
    let mut words = spaced.split(|c: char| !c.is_alphabetic());
    words.any(|word| CODE_WORDS.contains(&word) || word.ends_with("code") || word.ends_with("phone"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn type_of(name: &str, cells: &[&str], separator: u8) -> Option<Type> {
        let mut column = Column::new(name);
        cells.iter().for_each(|cell| column.see(cell));
        column.type_under(DecimalMark::Unset, separator, false)
    }

    #[test]
    fn amounts_are_numbers_and_codes_are_not() {
        for cells in [&["12", "-4.50"][..], &["NA", "1", " "], &["1.200"], &["0.30000000000000004"]] {
            assert_eq!(type_of("price", cells, b','), Some(Type::Number), "{cells:?}");
        }
        for cells in [&["007"][..], &["1E5"], &["9007199254740993"], &["$1"], &["+1"], &["NA"], &["1,200"], &["t", "f"]]
        {
            assert_eq!(type_of("price", cells, b','), None, "{cells:?}");
        }
        for name in ["zip", "shipZip", "ZIP5", "Phone number", "postcode", "EAN-13"] {
            assert_eq!(type_of(name, &["94107"], b','), None, "{name}");
        }
        assert_eq!(type_of("mean_shipping", &["94107"], b','), Some(Type::Number));
    }

    #[test]
    fn a_column_with_two_readings_gets_no_type() {
        assert_eq!(type_of("sold", &["1.200", "950"], b';'), None);
        assert_eq!(type_of("sold", &["1.200", "9.5"], b';'), Some(Type::Number));
    }
}
