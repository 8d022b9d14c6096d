//! A `HashMap` of strings as Java serializes it, which is how Hadoop keeps queues in ZooKeeper.

use std::collections::BTreeMap;

/// The stream's header and the description of the class, which are always the same.
const START: &[u8] =
    b"\xac\xed\0\x05sr\0\x11java.util.HashMap\x05\x07\xda\xc1\xc3\x16\x60\xd1\x03\0\x02\
                       F\0\x0aloadFactorI\0\x09thresholdxp";
/// A block of eight bytes, which has the numbers of buckets and of entries.
const SIZES: [u8; 2] = [0x77, 8];
const NULL: u8 = 0x70;
const REFERENCE: u8 = 0x71;
const STRING: u8 = 0x74;
const END: u8 = 0x78;
const LONG_STRING: u8 = 0x7c;
/// The class and the map have the two handles before it.
const FIRST_STRING: usize = 0x7e_0002;

fn number(bytes: &mut &[u8], width: usize) -> Option<usize> {
    Some(bytes.split_off(..width)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}

/// `seen` has the strings so far, which a later one may refer to. A null counts as empty.
fn string(bytes: &mut &[u8], seen: &mut Vec<String>) -> Option<String> {
    let length = match *bytes.split_off_first()? {
        NULL => return Some(String::new()),
        REFERENCE => return seen.get(number(bytes, 4)?.checked_sub(FIRST_STRING)?).cloned(),
        STRING => number(bytes, 2)?,
        LONG_STRING => number(bytes, 8)?,
        _ => return None,
    };
    seen.push(cesu8::from_java_cesu8(bytes.split_off(..length)?).ok()?.into_owned());
    seen.last().cloned()
}

/// Returns `None` if the bytes are anything else.
pub(super) fn decode(bytes: &[u8]) -> Option<BTreeMap<String, String>> {
    let (mut bytes, mut seen) =
        (bytes.strip_prefix(START)?.get(8..)?.strip_prefix(&SIZES)?.get(4..)?, Vec::new());
    let entries = 0..number(&mut bytes, 4)?;
    entries
        .map(|_| Some((string(&mut bytes, &mut seen)?, string(&mut bytes, &mut seen)?)))
        .collect()
}

pub(super) fn encode(map: &BTreeMap<String, String>) -> Vec<u8> {
    // Java works the threshold and the number of buckets out anew as it reads.
    let (load_factor, threshold, buckets) = (0.75_f32, 12_u32, 16_u32);
    let mut bytes = [
        START,
        &load_factor.to_be_bytes(),
        &threshold.to_be_bytes(),
        &SIZES,
        &buckets.to_be_bytes(),
    ]
    .concat();
    bytes.extend((map.len() as u32).to_be_bytes());
    for text in
        map.iter().flat_map(|(key, value)| [key, value]).map(|text| cesu8::to_java_cesu8(text))
    {
        match u16::try_from(text.len()) {
            Ok(length) => bytes.extend([STRING].into_iter().chain(length.to_be_bytes())),
            Err(_) => {
                bytes.extend([LONG_STRING].into_iter().chain((text.len() as u64).to_be_bytes()))
            }
        }
        bytes.extend(&*text);
    }
    bytes.push(END);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_is_read_back_and_no_part_of_one_is() {
        let map = BTreeMap::from([
            ("a".to_owned(), "\0é😀".to_owned()),
            ("b".to_owned(), "x".repeat(70_000)),
        ]);
        let bytes = encode(&map);
        assert_eq!(decode(&bytes), Some(map));
        assert!((0..200).all(|length| decode(&bytes[..length]).is_none()));
    }

    #[test]
    fn a_string_may_refer_to_an_earlier_one() {
        let mut bytes = encode(&BTreeMap::from([("a".to_owned(), String::new())]));
        bytes.truncate(bytes.len() - 4);
        bytes.extend([REFERENCE, 0, 0x7e, 0, 2, END]);
        assert_eq!(decode(&bytes).unwrap()["a"], "a");
    }
}
