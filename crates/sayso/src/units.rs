//! Amounts as people read them.

use iso_currency::Currency;

use crate::Money;

/// Such as `1,250.00 USD` or `1,250 JPY`. With no minor unit in ISO 4217, it says what it counts.
pub fn in_units(Money { amount_minor, currency }: &Money) -> String {
    match Currency::from_code(currency).and_then(Currency::exponent) {
        None => format!("{} minor units of {currency}", grouped(*amount_minor)),
        Some(0) => format!("{} {currency}", grouped(*amount_minor)),
        Some(places) => {
            let (unit, width) = (10u64.pow(places.into()), usize::from(places));
            format!("{}.{:0width$} {currency}", grouped(amount_minor / unit), amount_minor % unit)
        }
    }
}

/// With a comma between thousands.
pub fn grouped(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}
