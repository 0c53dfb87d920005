//! Finds the values of an option in an agent CLI's command line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt as _;

/// Each value of `option`, as `--option=VALUE` or `--option VALUE`. With `takes_many`, the words after
/// such a value count too, up to the next option.
pub(super) fn values<'a>(
    command: &'a [OsString],
    option: &str,
    takes_many: bool,
) -> Vec<&'a OsStr> {
    let (mut values, mut is_value) = (Vec::new(), false);
    for word in command.iter().skip(1).take_while(|word| *word != "--") {
        match word.as_bytes().strip_prefix(option.as_bytes()) {
            Some([]) => is_value = true,
            Some([b'=', value @ ..]) => {
                values.push(OsStr::from_bytes(value));
                is_value = false;
            }
            _ if is_value && !word.as_bytes().starts_with(b"-") => {
                values.push(word.as_os_str());
                is_value = takes_many;
            }
            _ => is_value = false,
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_end_at_the_next_option_and_options_end_at_two_dashes() {
        let line = "cli --dir a b -p c --dir=d e --dirs f -- --dir g";
        let command = Vec::from_iter(line.split(' ').map(OsString::from));
        assert_eq!(values(&command, "--dir", true), ["a", "b", "d"]);
        assert_eq!(values(&command, "--dir", false), ["a", "d"]);
    }
}
